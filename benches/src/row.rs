//! A row: what is measured, for whom, and what Valir should reach.

use std::time::Duration;

use crate::{
    contender::{self, Entrant},
    setup::{Feature, Setup, Store},
    trial::{Length, Trial},
};

#[derive(Clone)]
pub struct Row {
    pub name: String,
    pub group: Group,
    pub trial: Trial,
    pub setup: Setup,
    pub length: Length,
    pub entrants: Vec<Entrant>,
    /// One for each of the trial's figures, in their order.
    pub targets: Vec<Target>,
}

#[derive(Clone, Copy)]
pub enum Group {
    /// Valir against its peers.
    Main,
    /// Jobs that use a feature, against the peers that have it.
    Features,
    /// Valir alone, under other conditions.
    Extra,
}

/// Valir's figure is divided by the reference, and the bound applies to that ratio.
#[derive(Clone)]
pub struct Target {
    pub bound: Bound,
    pub reference: Reference,
}

#[derive(Clone, Copy)]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
    /// The ratio is shown and not judged.
    Open,
}

#[derive(Clone)]
pub enum Reference {
    /// The bound is in the figure's own unit.
    Absolute,
    BestPeer,
    /// Valir's figure in the row of this name.
    Row(String),
}

impl Bound {
    pub fn absolute(self) -> Target {
        Target { bound: self, reference: Reference::Absolute }
    }

    pub fn times_best_peer(self) -> Target {
        Target { bound: self, reference: Reference::BestPeer }
    }

    pub fn times_row(self, name: &str) -> Target {
        Target { bound: self, reference: Reference::Row(name.to_owned()) }
    }
}

impl Row {
    pub fn main(name: &str, trial: Trial, setup: Setup) -> Self {
        Self {
            group: Group::Main,
            entrants: contender::ALL.to_vec(),
            ..Self::extra(name, trial, setup)
        }
    }

    /// A row for Valir and for each peer that has the setup's feature.
    pub fn features(name: &str, trial: Trial, setup: Setup) -> Self {
        let has_it =
            |entrant: &Entrant| entrant.is_valir() || (entrant.way)(setup.feature).is_some();
        Self {
            group: Group::Features,
            entrants: contender::ALL.into_iter().filter(has_it).collect(),
            ..Self::extra(name, trial, setup)
        }
    }

    pub fn extra(name: &str, trial: Trial, setup: Setup) -> Self {
        Self {
            name: name.to_owned(),
            group: Group::Extra,
            trial,
            setup,
            length: trial.length(),
            entrants: contender::ALL.into_iter().filter(Entrant::is_valir).collect(),
            targets: Vec::new(),
        }
    }

    /// The same trial for Valir alone, called `<prefix>-<name>` and compared with this row.
    pub fn variant(&self, prefix: &str) -> Self {
        Self {
            targets: vec![Bound::Open.times_row(&self.name); self.trial.figures().len()],
            ..Self::extra(&format!("{prefix}-{}", self.name), self.trial, self.setup)
        }
    }

    pub fn store(mut self, store: Store) -> Self {
        self.setup.store = store;
        self
    }

    pub fn feature(mut self, feature: Feature) -> Self {
        self.setup.feature = feature;
        self
    }

    pub fn length(mut self, length: Length) -> Self {
        self.length = length;
        self
    }

    pub fn payload_bytes(mut self, bytes: usize) -> Self {
        self.setup.payload_bytes = bytes;
        self
    }

    pub fn handler_time(mut self, time: Duration) -> Self {
        self.setup.handler_time = time;
        self
    }

    pub fn targets(mut self, targets: impl Into<Vec<Target>>) -> Self {
        self.targets = targets.into();
        assert_eq!(
            self.targets.len(),
            self.trial.figures().len(),
            "{} needs one target for each figure",
            self.name
        );
        self
    }

    /// Asks each figure to be at least as good as its reference.
    pub fn no_worse(mut self) -> Self {
        for (target, figure) in self.targets.iter_mut().zip(self.trial.figures()) {
            target.bound =
                if figure.unit.more_is_better() { Bound::AtLeast(1.0) } else { Bound::AtMost(1.0) };
        }
        self
    }

    pub fn matches(&self, pattern: &str) -> bool {
        match (pattern, self.group) {
            ("all", _)
            | ("main", Group::Main)
            | ("features", Group::Features)
            | ("extra", Group::Extra) => true,
            _ => self
                .name
                .strip_prefix(pattern)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('-')),
        }
    }

    /// The rows that this one is compared with.
    pub fn baselines(&self) -> impl Iterator<Item = String> {
        self.targets.iter().filter_map(|target| match &target.reference {
            Reference::Row(name) => Some(name.clone()),
            Reference::Absolute | Reference::BestPeer => None,
        })
    }
}

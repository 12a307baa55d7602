//! Goes through the shelves that a filter names, one bounded step at a time.

use std::collections::VecDeque;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::{Filter, Inspector};
use crate::{
    backend::inspect::{First, Listed, Position, Scan, Shelf},
    model::{Error, QueueStats},
};

/// How many jobs a step of a search reads. Redis takes a millisecond or two over them.
pub(super) const SEARCH_STEP: usize = 500;

/// One shelf of one queue in one partition. A walk takes them in their order.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Stop {
    /// Its place among the filter's shelves.
    shelf: usize,
    queue: String,
    partition: u8,
}

pub(super) type Place = (Stop, Position);

pub(super) struct Walk {
    first: First,
    stops: VecDeque<(Stop, Shelf)>,
    /// At the first of the stops.
    position: Position,
    /// How many jobs were on all its shelves when it was planned.
    pub total: u64,
}

impl Walk {
    pub async fn plan(
        inspector: &Inspector,
        filter: &Filter,
        shelves: &[Shelf],
        first: First,
    ) -> Result<Self, Error> {
        let (partitions, mut walk) = (
            inspector.partitions().await?,
            Self { first, stops: VecDeque::new(), position: Position::default(), total: 0 },
        );
        let mut add = |index, queue: &str| {
            let stop = |partition| Stop { shelf: index, queue: queue.into(), partition };
            let numbers = (0..=u8::MAX).take(partitions.len());
            walk.stops.extend(numbers.map(|number| (stop(number), shelves[index])));
        };
        let total = match shelves {
            [Shelf::Cause(cause)] => {
                add(0, "");
                let counts = partitions.iter().map(|partition| partition.count_cause(*cause));
                try_join_all(counts).await?.into_iter().sum()
            }
            [Shelf::Pending] => {
                add(0, "");
                inspector.valir.backend().partition(0).count_pending().await?
            }
            _ => {
                let (queues, mut total) = (inspector.counts(filter.queue.as_deref()).await?, 0);
                for (index, shelf) in shelves.iter().enumerate() {
                    for (queue, stats) in queues.iter().filter(|(_, it)| count(*shelf, it) > 0) {
                        add(index, queue);
                        total += if *shelf == Shelf::Due { 0 } else { count(*shelf, stats) };
                    }
                }
                total
            }
        };
        Ok(Self { total, ..walk })
    }

    /// Returns whether that place is still on the walk. If not, it goes on with the next.
    pub fn resume(&mut self, (stop, position): &Place) -> bool {
        self.stops.retain(|(own, _)| own >= stop);
        let is_there = self.stops.front().is_some_and(|(own, _)| own == stop);
        if is_there {
            self.position = position.clone();
        }
        is_there
    }

    /// Where the next step starts, unless the walk is over.
    pub fn place(&self) -> Option<Place> {
        Some((self.stops.front()?.0.clone(), self.position.clone()))
    }

    pub fn is_over(&self) -> bool {
        self.stops.is_empty()
    }

    pub async fn step(&mut self, inspector: &Inspector, jobs: usize) -> Result<Vec<Listed>, Error> {
        let Some((stop, kind)) = self.stops.front() else { return Ok(Vec::new()) };
        let scan = Scan {
            shelf: *kind,
            queue: &stop.queue,
            first: self.first,
            from: &self.position,
            jobs,
        };
        let stretch = inspector.valir.backend().partition(stop.partition).scan(scan).await?;
        if stretch.next.is_none() {
            self.stops.pop_front();
        }
        self.position = stretch.next.unwrap_or_default();
        Ok(stretch.jobs)
    }
}

/// The ready jobs are those of two shelves together.
fn count(shelf: Shelf, stats: &QueueStats) -> u64 {
    match shelf {
        Shelf::Running => stats.running,
        Shelf::Dead => stats.dead,
        Shelf::Held => stats.held,
        Shelf::Lines | Shelf::Due => stats.ready,
        Shelf::Parked => stats.unhandled,
        Shelf::Scheduled => stats.scheduled,
        Shelf::Pending | Shelf::Cause(_) => 0,
    }
}

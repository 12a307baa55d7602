//! Keys, and the rules that hang on them: idempotency, merging and gates.

use std::{fmt::Write as _, time::Duration};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    Codecs, Error, GroupId, Limit, LimitSpec, Line, Part, Subscription, Window, limits, sealed,
};

/// Text that names one window, slot or gate in a namespace.
pub(crate) type Key = String;

/// Everything about a job that depends on other jobs. A plain job has none.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Rules {
    /// Later submissions with this key get this job's id, for this long.
    pub idempotency: Option<(Key, Duration)>,
    /// Until this job is claimed, later submissions with this key merge into it.
    pub slot: Option<Key>,
    /// With one, the slot closes when the gates admit the job, and not when it is claimed.
    pub window: Option<Window>,
    /// In the order in which they are passed. Every job uses one order, so none deadlocks.
    pub gates: Vec<Gate>,
    /// The schedule that it is a tick of.
    pub schedule: Option<String>,
    /// The group that it is a member or a callback of.
    pub group: Option<GroupId>,
}

/// Some permits and a line. A job joins when it is due, and is ready once it has a permit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Gate {
    pub key: Key,
    pub permits: u32,
    pub hold: Hold,
}

/// When a permit returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Hold {
    /// When the job succeeds, dies or is cancelled. It is kept between retries.
    UntilEnd,
    /// When its run ends, however that went.
    UntilSettle,
    /// The same, for a `concurrency`.
    Concurrency,
    /// This long after its run started.
    Rate(Duration),
}

impl Gate {
    /// A limit's line is ordered by priority, and its size is the last one that a job gave.
    pub fn is_limit(&self) -> bool {
        matches!(self.hold, Hold::Concurrency | Hold::Rate(_))
    }
}

impl Rules {
    pub fn only_limits(mut self) -> Self {
        self.gates.retain(Gate::is_limit);
        Self { gates: self.gates, ..Self::default() }
    }
}

/// The keys that a job's type computes from its payload. The code that `#[job]` generates fills
/// this in.
#[derive(Default)]
#[doc(hidden)]
pub struct Keys {
    job: &'static str,
    serial: Option<(Line, String)>,
    unique: Option<String>,
    window: Option<(Window, String)>,
    /// A `concurrency` before a `rate`.
    limits: Vec<(Limit, String)>,
    /// An event's key, which each subscription uses in its own way.
    event: Option<String>,
}

impl Keys {
    pub(crate) fn new(job: &'static str) -> Self {
        Self { job, ..Self::default() }
    }

    pub fn serial<K: Serialize + ?Sized>(
        &mut self,
        line: Option<&'static str>,
        key: &K,
    ) -> Result<(), Error> {
        self.serial = Some((line.into(), self.text(key)?));
        Ok(())
    }

    pub fn unique<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<(), Error> {
        self.unique = Some(self.text(key)?);
        Ok(())
    }

    pub fn window<K: Serialize + ?Sized>(&mut self, window: Window, key: &K) -> Result<(), Error> {
        self.window = Some((window, self.text(key)?));
        Ok(())
    }

    pub fn limit<K: Serialize + ?Sized>(
        &mut self,
        spec: LimitSpec,
        size: Option<u32>,
        key: &K,
    ) -> Result<(), Error> {
        self.limits.push((Limit::new(self.job, spec, size, true)?, self.text(key)?));
        Ok(())
    }

    pub fn event<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<(), Error> {
        self.event = Some(self.text(key)?);
        Ok(())
    }

    /// All that an event's keys hold.
    pub(crate) fn event_key(&self) -> Option<&str> {
        self.event.as_deref()
    }

    pub(crate) fn of_event(key: Option<String>) -> Self {
        Self { event: key, ..Self::default() }
    }

    /// Replaces the type's window, if it has one. The type still decides whether calls collect.
    pub(crate) fn choose_window(&mut self, window: Window, key: String) {
        let collect = self.window.as_ref().is_some_and(|(own, _)| own.collect);
        self.window = Some((Window { collect, ..window }, key));
    }

    /// What an event's key means to one subscription. Events without a key share one.
    pub(crate) fn of_delivery(&self, subscription: &Subscription) -> Self {
        let text = || self.event.clone().unwrap_or_else(|| NO_KEY.into());
        let limit = |it: &Limit| (it.clone(), if it.keyed { text() } else { NO_KEY.into() });
        Self {
            serial: subscription.serial.clone().map(|line| (line, text())),
            window: subscription.window.map(|window| (window, text())),
            limits: subscription.limits.iter().map(limit).collect(),
            ..Self::default()
        }
    }

    fn text<K: Serialize + ?Sized>(&self, key: &K) -> Result<String, Error> {
        canonical(Part::Key(self.job), key, limits::KEY)
    }

    /// The gates and the slot of a job with these keys, under its sealed contexts.
    pub(crate) fn rules(
        &self,
        job: &str,
        contexts: &[u8],
        codecs: &Codecs,
    ) -> Result<Rules, Error> {
        let line = |key| Gate { key, permits: 1, hold: Hold::UntilEnd };
        let mut rules = Rules::default();
        match &self.serial {
            Some((Line::Named(name), text)) => {
                rules.gates.push(line(key("line", name, text, contexts)?));
            }
            Some((Line::Own, text)) => rules.gates.push(line(key("serial", job, text, contexts)?)),
            None => {}
        }
        if let Some(text) = &self.unique {
            let key = key("unique", job, text, contexts)?;
            // A merged job keeps its place in line, so only jobs of the same line may merge.
            let mut slot = key.clone();
            rules.gates.iter().for_each(|gate| push_part(&mut slot, &gate.key));
            rules.slot = Some(slot);
            rules.gates.push(line(key));
        }
        if let Some((window, text)) = &self.window {
            if !rules.gates.is_empty() {
                return Err(Error::Invalid(format!(
                    "{job:?} is `serial` or `unique`, so it cannot be debounced or throttled as well"
                )));
            }
            let key = key(WINDOW, job, text, contexts)?;
            rules.gates.push(Gate { key: key.clone(), permits: 1, hold: Hold::UntilSettle });
            (rules.slot, rules.window) = (Some(key), Some(*window));
        }
        for (limit, text) in &self.limits {
            rules.gates.push(limit_gate(limit, job, text, contexts, codecs)?);
        }
        Ok(rules)
    }
}

/// How `()` is written.
const NO_KEY: &str = "null";

/// A limit guards something that tenants share, so no context is part of its key unless it asks.
fn limit_gate(
    limit: &Limit,
    job: &str,
    text: &str,
    contexts: &[u8],
    codecs: &Codecs,
) -> Result<Gate, Error> {
    let mut key = Key::from(limit.kind());
    if limit.name.is_some() {
        key.push_str("-name");
    }
    push_part(&mut key, limit.name.as_deref().unwrap_or(job));
    push_part(&mut key, text);
    if let Some(context) = &limit.per {
        push_part(&mut key, &sealed::identity(contexts, context, codecs)?);
    }
    Ok(Gate { key, permits: limit.size, hold: limit.window.map_or(Hold::Concurrency, Hold::Rate) })
}

pub(crate) fn idempotency_key(job: &str, text: &str, contexts: &[u8]) -> Result<Key, Error> {
    limits::check_key("the idempotency key", text)?;
    key("once", job, text, contexts)
}

const WINDOW: &str = "window";

pub(crate) fn window_key(job: &str, value: &impl Serialize, contexts: &[u8]) -> Result<Key, Error> {
    key(WINDOW, job, &canonical(Part::Key(job), value, limits::KEY)?, contexts)
}

fn key(kind: &str, owner: &str, text: &str, contexts: &[u8]) -> Result<Key, Error> {
    let mut key = String::with_capacity(kind.len() + owner.len() + text.len() + 16);
    key.push_str(kind);
    push_part(&mut key, owner);
    push_part(&mut key, text);
    for (name, identity) in sealed::isolation(contexts)? {
        push_part(&mut key, name);
        push_part(&mut key, &identity);
    }
    Ok(key)
}

/// Each part carries its length, so that no text in one can pass for another.
fn push_part(key: &mut Key, part: &str) {
    let _infallible = write!(key, ":{}:{part}", part.len());
}

/// A key's kind and its parts.
pub(crate) fn key_parts(key: &str) -> (&str, Vec<&str>) {
    let (kind, mut rest) = key.split_at(key.find(':').unwrap_or(key.len()));
    let next_part = || {
        let (length, after) = rest.strip_prefix(':')?.split_once(':')?;
        let part;
        (part, rest) = after.split_at_checked(length.parse().ok()?)?;
        Some(part)
    };
    (kind, std::iter::from_fn(next_part).collect())
}

/// JSON with its objects sorted, so that equal values give equal text; hashed past `limit` bytes.
pub(super) fn canonical<T: Serialize + ?Sized>(
    part: Part,
    value: &T,
    limit: usize,
) -> Result<String, Error> {
    part.check(value)?;
    let mut text = serde_json::to_string(value).map_err(|error| part.encode_error(error))?;
    // Numbers beyond 64 bits do not fit a `Value`; such keys keep the order they were written in.
    if text.contains('{')
        && let Ok(mut tree) = serde_json::to_value(value)
    {
        tree.sort_all_objects();
        text = tree.to_string();
    }
    Ok(if text.len() > limit { format!("#{:x}", Sha256::digest(text)) } else { text })
}

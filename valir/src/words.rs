//! How the dashboard and the command say things to people.

use std::{
    borrow::Cow,
    time::{Duration, SystemTime},
};

use crate::{
    inspect::{JobSummary, KeyInfo, QueueSummary, Wait},
    model::JobStatus,
};

/// A value as a person would write it.
pub(crate) trait Words {
    fn words(&self) -> String;
}

impl Words for u64 {
    fn words(&self) -> String {
        match self / 1000 {
            0 => self.to_string(),
            thousands => format!("{},{:03}", thousands.words(), self % 1000),
        }
    }
}

impl Words for usize {
    fn words(&self) -> String {
        (*self as u64).words()
    }
}

impl Words for Duration {
    fn words(&self) -> String {
        let seconds = self.as_secs_f64();
        let (amount, unit) = match seconds {
            ..0.001 => return format!("{} µs", self.as_micros()),
            ..0.9995 => (seconds * 1000.0, "ms"),
            ..90.0 => (seconds, "s"),
            ..5400.0 => (seconds / 60.0, "min"),
            ..172_800.0 => (seconds / 3600.0, "h"),
            _ => (seconds / 86_400.0, "days"),
        };
        format!("{} {unit}", amount.words())
    }
}

impl Words for f64 {
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "only for show")]
    fn words(&self) -> String {
        match *self {
            ..0.095 if *self > 0.0 => format!("{self:.2}"),
            ..9.95 => format!("{self:.1}").trim_end_matches(".0").into(),
            _ => (self.round() as u64).words(),
        }
    }
}

impl Words for SystemTime {
    fn words(&self) -> String {
        let whole = |time: Duration| Duration::from_secs(time.as_secs()).words();
        match self.elapsed().map_err(|ahead| ahead.duration()) {
            Ok(time) | Err(time) if time.as_secs() == 0 => "now".into(),
            Ok(past) => format!("{} ago", whole(past)),
            Err(ahead) => format!("in {}", whole(ahead)),
        }
    }
}

impl<T: Words> Words for Option<T> {
    fn words(&self) -> String {
        self.as_ref().map_or_else(|| "–".into(), T::words)
    }
}

impl Words for JobStatus {
    fn words(&self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Words for KeyInfo {
    fn words(&self) -> String {
        let Self { kind, owner, value } = self;
        let kind = if kind == "window" { "debounce or throttle" } else { kind };
        let value = if value.is_empty() { String::new() } else { format!(" ({value})") };
        format!("the {kind} key of {owner}{value}")
    }
}

impl Words for Wait {
    fn words(&self) -> String {
        match self {
            Self::Delay { until } => {
                format!("It is scheduled for later, and due {}.", until.words())
            }
            Self::Backoff { until } => {
                format!("It failed, and its next attempt is due {}.", until.words())
            }
            Self::Window { key, until } => {
                format!(
                    "Later calls with {} merge into it. It is due {}.",
                    key.words(),
                    until.words()
                )
            }
            Self::Key { key, permits, ahead, .. } => format!(
                "It is held behind {}, which admits {}. {}",
                key.words(),
                counted((*permits).into(), "job"),
                match ahead {
                    0 => "It is next in line.".into(),
                    _ => format!("It is number {} in line.", (ahead + 1).words()),
                }
            ),
            Self::Paused => "Its queue is paused.".into(),
            Self::NoWorker => {
                "No live worker serves its queue. Start one, or add the queue to one.".into()
            }
            Self::Unhandled => {
                "No worker that met it knows its name. Deploy one with its handler, or cancel it."
                    .into()
            }
            Self::Turn { ready, workers } => format!(
                "It waits for its turn: its queue has {} ready, and {}.",
                counted(*ready, "job"),
                counted(*workers as u64, "worker")
            ),
        }
    }
}

/// What is out of the ordinary about a queue.
pub(crate) fn trouble(queue: &QueueSummary) -> Option<&'static str> {
    match queue {
        _ if queue.stats.paused => Some("paused"),
        _ if queue.is_unserved() => Some("no worker"),
        _ if queue.stats.unhandled > 0 => Some("unknown names"),
        _ => None,
    }
}

/// What a job's `time` is the time of.
pub(crate) fn event(job: &JobSummary) -> &'static str {
    match job.status {
        JobStatus::Dead => "died",
        JobStatus::Running => "started",
        _ => "due",
    }
}

pub(crate) fn counted(count: u64, thing: &str) -> String {
    format!("{} {thing}{}", count.words(), if count == 1 { "" } else { "s" })
}

pub(crate) fn utc(time: SystemTime) -> String {
    // The format has four digits for the year, and none for times before the epoch.
    let last = SystemTime::UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_millis(time.clamp(SystemTime::UNIX_EPOCH, last)).to_string()
}

/// At most `most` characters of it, and a mark if there were more.
pub(crate) fn clip(text: &str, most: usize) -> Cow<'_, str> {
    text.char_indices()
        .nth(most)
        .map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}

/// Whether it could move a terminal's cursor, or reorder or hide the text around it.
fn is_unruly(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out each unruly character but those in `kept`, as JSON does.
pub(crate) fn tame<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let needs_it = |character: char| is_unruly(character) && !kept.contains(&character);
    if !text.contains(needs_it) {
        return text.into();
    }
    let spell = |character: char| match character {
        _ if !needs_it(character) => character.to_string(),
        '\n' | '\r' | '\t' => character.escape_default().to_string(),
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    text.chars().map(spell).collect()
}

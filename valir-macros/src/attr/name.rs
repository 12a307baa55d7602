//! The attributes, and the names of the options that each takes.

/// One of this crate's attributes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Macro {
    Job,
    Debounce,
    Throttle,
    Event,
    EventHandler,
    Context,
    Scoped,
}

impl Macro {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Job => "job",
            Self::Debounce => "debounce",
            Self::Throttle => "throttle",
            Self::Event => "event",
            Self::EventHandler => "event_handler",
            Self::Context => "context",
            Self::Scoped => "scoped",
        }
    }

    pub(crate) fn is_window(self) -> bool {
        matches!(self, Self::Debounce | Self::Throttle)
    }

    pub(super) fn options(self) -> &'static [&'static str] {
        match self {
            Self::Job => &[
                "name",
                "alias",
                "queue",
                "priority",
                "max_attempts",
                "backoff",
                "max_backoff",
                "timeout",
                "blocking",
                "unique",
                "serial",
                "concurrency",
                "rate",
                "expires",
                "cron",
                "timezone",
                "every",
                "missed",
                "requires",
                "on_error",
                "output",
                "handlers",
                "handles",
                "order",
                "derive",
                "crate",
            ],
            Self::Debounce => &["key", "leading", "max_wait", "collect", "crate"],
            Self::Throttle => &["key", "leading", "collect", "crate"],
            Self::Event => &["topic", "key", "crate"],
            Self::EventHandler => &[
                "subscription",
                "order",
                "name",
                "alias",
                "max_attempts",
                "backoff",
                "max_backoff",
                "timeout",
                "on_error",
                "serial",
                "concurrency",
                "rate",
                "expires",
                "broadcast",
                "blocking",
                "crate",
            ],
            Self::Context => {
                &["name", "alias", "isolate", "shared", "capture", "rehydrate", "crate"]
            }
            Self::Scoped => &["crate"],
        }
    }

    /// Why this attribute lacks an option that another has, and what to do about it.
    pub(super) fn objection(self, option: &str) -> Option<&'static str> {
        let belongs_to = |other: Self| other.options().contains(&option);
        Some(match (self, option) {
            (Self::Throttle, "max_wait") => {
                "is for `#[debounce]`, since new calls never put off a throttled run; remove it"
            }
            (Self::Debounce | Self::Throttle, _) if belongs_to(Self::Job) => {
                "does not describe the window; move it to a `#[job]` or `#[event_handler]` on this item"
            }
            (Self::Job | Self::EventHandler, "retry" | "retries" | "max_retries") => {
                "is called `max_attempts` here, and counts the first run too"
            }
            (Self::Event, "derive") => "is not needed; put `#[derive(…)]` below `#[event]`",
            (Self::Event, "name") => "is called `topic` for an event",
            (Self::Event, _) if belongs_to(Self::EventHandler) => {
                "describes a subscription; move it to an `#[event_handler]`"
            }
            (Self::EventHandler, "topic" | "key") => {
                "describes the event, not one of its handlers; move it to the type's `#[event]`"
            }
            (Self::EventHandler, "queue") => {
                "is for a job; a subscription is a queue of its own, which `subscription` names"
            }
            _ => return None,
        })
    }
}

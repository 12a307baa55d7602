//! Debouncing and throttling.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Error, Part, keys, limits};

/// How the calls under one key are thinned out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Window {
    pub kind: WindowKind,
    pub interval: Duration,
    /// Whether the first call after a quiet interval runs at once.
    pub leading: bool,
    /// How long steady calls can put off a debounce.
    pub max_wait: Option<Duration>,
    /// Whether a run gets every call's elements, and not only the last call's.
    pub collect: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub enum WindowKind {
    Debounce,
    Throttle,
}

/// A window that was chosen at run time, with its key's text.
#[derive(Clone)]
pub(crate) struct Chosen {
    pub window: Window,
    key: Result<String, Error>,
}

impl Chosen {
    fn new(kind: WindowKind, interval: Duration, key: &impl Serialize) -> Self {
        let window = Window { kind, interval, leading: false, max_wait: None, collect: false };
        Self { window, key: keys::canonical(Part::Key("a window"), key, limits::KEY) }
    }

    pub fn checked(self) -> Result<(Window, String), Error> {
        let Window { interval, max_wait, .. } = self.window;
        if interval.is_zero() {
            return Err(Error::Invalid(
                "the interval of a debounce or throttle must not be zero".into(),
            ));
        }
        if max_wait.is_some_and(|max_wait| max_wait < interval) {
            return Err(Error::Invalid(format!(
                "`max_wait` must be at least the interval, {interval:?}"
            )));
        }
        Ok((self.window, self.key?))
    }
}

/// What [`#[debounce]`](macro@crate::debounce) does, chosen at run time: the last call under a
/// key runs once the calls have stopped for an interval.
///
/// ```
/// use std::time::Duration;
/// use valir::{Debounce, Valir, job};
///
/// #[job]
/// async fn save(user: u64, text: String) {}
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// # let valir = Valir::in_memory();
/// for text in ["h", "he", "hey"] {
///     let debounce = Debounce::new(Duration::from_secs(1), 7);
///     valir.enqueue(Save { user: 7, text: text.into() }).debounce(debounce).await?;
/// }
/// assert_eq!(valir.queue("default").len().await?, 1);
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Debounce(pub(crate) Chosen);

impl Debounce {
    /// The key is anything that serializes. Each job type has keys of its own.
    pub fn new(interval: Duration, key: impl Serialize) -> Self {
        Self(Chosen::new(WindowKind::Debounce, interval, &key))
    }

    /// Also runs the first call after a quiet interval, at once.
    pub fn leading(mut self) -> Self {
        self.0.window.leading = true;
        self
    }

    /// Runs no later than this after the first pending call, however many follow.
    pub fn max_wait(mut self, max_wait: Duration) -> Self {
        self.0.window.max_wait = Some(max_wait);
        self
    }
}

/// What [`#[throttle]`](macro@crate::throttle) does, chosen at run time: runs under a key start
/// at least an interval apart, each with the latest call. It is used like [`Debounce`].
#[derive(Clone)]
#[must_use]
pub struct Throttle(pub(crate) Chosen);

impl Throttle {
    /// The key is anything that serializes. Each job type has keys of its own.
    pub fn new(interval: Duration, key: impl Serialize) -> Self {
        Self(Chosen::new(WindowKind::Throttle, interval, &key))
    }

    /// Runs a call at once if the last run started an interval ago, instead of an interval later.
    pub fn leading(mut self) -> Self {
        self.0.window.leading = true;
        self
    }
}

//! The memory backend's time, which is virtual when tokio's is.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime},
};

use tokio::{runtime::Handle, time::Instant};

use crate::{
    backend::background,
    model::{Timestamp, micros},
};

pub(super) struct Clock {
    /// The application's runtime. Its clock is the one that counts, from any thread.
    runtime: OnceLock<Handle>,
    started: (Instant, Timestamp),
    /// How many microseconds it is ahead of that.
    skipped: AtomicU64,
}

impl Default for Clock {
    fn default() -> Self {
        let clock = Self {
            runtime: OnceLock::new(),
            started: (Instant::now(), SystemTime::now().into()),
            skipped: AtomicU64::new(0),
        };
        clock.now();
        clock
    }
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        let _entered = if background::is_current() {
            self.runtime.get().map(Handle::enter)
        } else {
            if let (None, Ok(runtime)) = (self.runtime.get(), Handle::try_current()) {
                self.runtime.get_or_init(|| runtime);
            }
            None
        };
        let skipped = Duration::from_micros(self.skipped.load(Ordering::Relaxed));
        self.started.1 + self.started.0.elapsed() + skipped
    }

    pub fn skip(&self, duration: Duration) {
        self.skipped.fetch_add(micros(duration), Ordering::Relaxed);
    }
}

//! The local layer, which takes a value only if its key has not changed since it was asked for.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    backend::cache::{Audience, Changed, Origin},
    model::micros,
};

pub(super) struct Local<T> {
    /// Each with the instant at which it expires. Changed only under the lock of `state`.
    values: moka::sync::Cache<String, (T, Instant), foldhash::fast::RandomState>,
    state: Mutex<State>,
}

struct State {
    is_connected: bool,
    /// This instance's writes carry it.
    origin: Origin,
    /// The keys that have calls in flight.
    watched: HashMap<String, Watched>,
}

#[derive(Default)]
struct Watched {
    trips: usize,
    changes: u64,
}

impl<T: Clone + Send + Sync + 'static> Local<T> {
    pub fn new(max_items: u64) -> Self {
        let values = moka::sync::Cache::builder().max_capacity(max_items);
        let state = State { is_connected: false, origin: Origin::new(), watched: HashMap::new() };
        Self {
            values: values.support_invalidation_closures().build_with_hasher(<_>::default()),
            state: Mutex::new(state),
        }
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<T> {
        let (value, expires) = self.values.get(key)?;
        (Instant::now() < expires).then_some(value)
    }

    pub fn len(&self) -> u64 {
        self.values.run_pending_tasks();
        self.values.entry_count()
    }

    /// Call it before asking the store about `key`.
    pub fn trip<'a>(&'a self, key: &'a str) -> Trip<'a, T> {
        let mut state = self.state.lock();
        let watched = state.watched.entry(key.into()).or_default();
        watched.trips += 1;
        let changes = watched.changes;
        Trip { local: self, key, changes, began: Instant::now(), unanswered_write: false }
    }

    fn forget(&self, state: &mut State, what: Changed) {
        match what {
            Changed::Key(key) => {
                state.watched.get_mut(key).into_iter().for_each(|watched| watched.changes += 1);
                self.values.invalidate(key);
            }
            Changed::Prefix(prefix) => {
                let watched = state.watched.iter_mut().filter(|(key, _)| key.starts_with(prefix));
                watched.for_each(|(_, watched)| watched.changes += 1);
                // moka drops a predicate once it has tried it on the entries that it has filed, which
                // on another thread may lack the newest.
                self.values.run_pending_tasks();
                let owned = prefix.to_owned();
                let matches = move |key: &String, _: &_| key.starts_with(&owned);
                if prefix.is_empty() || self.values.invalidate_entries_if(matches).is_err() {
                    self.values.invalidate_all();
                }
            }
        }
    }

    fn set_connected(&self, is_connected: bool) {
        let mut state = self.state.lock();
        state.is_connected = is_connected;
        self.forget(&mut state, Changed::Prefix(""));
    }
}

impl<T: Clone + Send + Sync + 'static> Audience for Local<T> {
    fn changed(&self, what: Changed<'_>, origin: Origin) {
        let mut state = self.state.lock();
        if origin != state.origin {
            self.forget(&mut state, what);
        }
    }

    fn disconnected(&self) {
        self.set_connected(false);
    }

    fn connected(&self) {
        self.set_connected(true);
    }
}

/// One call to the store about one key.
pub(super) struct Trip<'a, T: Clone + Send + Sync + 'static> {
    local: &'a Local<T>,
    key: &'a str,
    /// How often the key had changed when the call began.
    changes: u64,
    began: Instant,
    unanswered_write: bool,
}

impl<T: Clone + Send + Sync + 'static> Trip<'_, T> {
    /// The store had `value`, with `ttl` left.
    pub fn has_read(self, value: T, ttl: Duration) {
        let state = self.local.state.lock();
        if self.is_current(&state) {
            self.keep(value, ttl);
        }
    }

    /// Returns the origin for the write to carry.
    pub fn begin_write(&mut self) -> Origin {
        self.unanswered_write = true;
        self.local.state.lock().origin
    }

    /// The store has answered the write, and `stored` is what it then had, if that is known.
    pub fn has_written(mut self, stored: Option<(T, Duration)>) {
        self.unanswered_write = false;
        let mut state = self.local.state.lock();
        let stored = stored.filter(|_| self.is_current(&state));
        self.local.forget(&mut state, Changed::Key(self.key));
        if let Some((value, ttl)) = stored {
            self.keep(value, ttl);
        }
    }

    fn is_current(&self, state: &State) -> bool {
        state.is_connected
            && state.watched.get(self.key).is_some_and(|it| it.changes == self.changes)
    }

    /// The time counts from before the call, so the copy expires before the original.
    fn keep(&self, value: T, ttl: Duration) {
        let expires = self.began + Duration::from_micros(micros(ttl));
        self.local.values.insert(self.key.into(), (value, expires));
    }
}

impl<T: Clone + Send + Sync + 'static> Drop for Trip<'_, T> {
    fn drop(&mut self) {
        let mut state = self.local.state.lock();
        if self.unanswered_write {
            // It may yet take effect. Under a new origin, its echo is heeded like anyone's.
            state.origin = Origin::new();
            self.local.forget(&mut state, Changed::Key(self.key));
        }
        match state.watched.get_mut(self.key) {
            Some(watched) if watched.trips > 1 => watched.trips -= 1,
            _ => drop(state.watched.remove(self.key)),
        }
    }
}

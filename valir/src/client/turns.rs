//! Lets the tasks of one process take turns by key, in the order in which they came.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

/// Whoever holds it has the turn, and finds the `T` that the turn before left.
type Line<T> = Arc<tokio::sync::Mutex<T>>;

/// The lines, and how many stand in each. One that is empty takes no room.
#[derive(Default)]
pub(super) struct Turns<T>(Mutex<HashMap<String, (Line<T>, usize)>>);

impl<T: Default> Turns<T> {
    pub fn join<'a>(&'a self, key: &'a str) -> Place<'a, T> {
        let mut lines = self.0.lock();
        let (line, places) = lines.entry(key.into()).or_default();
        *places += 1;
        Place { turns: self, key, line: line.clone() }
    }
}

pub(super) struct Place<'a, T> {
    turns: &'a Turns<T>,
    key: &'a str,
    line: Line<T>,
}

impl<T> Place<'_, T> {
    pub async fn turn(&self) -> tokio::sync::MutexGuard<'_, T> {
        self.line.lock().await
    }
}

impl<T> Drop for Place<'_, T> {
    fn drop(&mut self) {
        let mut lines = self.turns.0.lock();
        match lines.get_mut(self.key) {
            Some((_, places)) if *places > 1 => *places -= 1,
            _ => drop(lines.remove(self.key)),
        }
    }
}

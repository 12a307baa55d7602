//! A map whose entries have a time to live.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    hash::Hash,
};

use crate::model::Timestamp;

pub(super) struct Expiring<K, V> {
    entries: HashMap<K, (V, Timestamp), foldhash::fast::RandomState>,
    deadlines: BinaryHeap<Reverse<(Timestamp, K)>>,
}

impl<K: Clone + Hash + Ord, V> Expiring<K, V> {
    pub fn new() -> Self {
        Self { entries: HashMap::default(), deadlines: BinaryHeap::new() }
    }

    pub fn insert(&mut self, key: K, value: V, until: Timestamp) {
        self.deadlines.push(Reverse((until, key.clone())));
        self.entries.insert(key, (value, until));
    }

    pub fn get(&mut self, key: &K) -> Option<&mut V> {
        self.entries.get_mut(key).map(|(value, _)| value)
    }

    pub fn remove(&mut self, key: &K) {
        self.entries.remove(key);
    }

    pub fn expire(&mut self, now: Timestamp) {
        while self.deadlines.peek().is_some_and(|Reverse((until, _))| *until <= now) {
            let Some(Reverse((_, key))) = self.deadlines.pop() else { break };
            // The key may have been inserted again since.
            if self.entries.get(&key).is_some_and(|(_, until)| *until <= now) {
                self.entries.remove(&key);
            }
        }
    }
}

//! A record of what happened, which several processes write and which outlives them.

use std::{fs::File, io::Write, marker::PhantomData, path::PathBuf};

use serde::{Serialize, de::DeserializeOwned};

/// A file with one entry on each line. It is not in Redis, so no fault of Redis touches it.
pub struct Journal<T> {
    path: PathBuf,
    file: File,
    entry: PhantomData<fn(T) -> T>,
}

impl<T: Serialize + DeserializeOwned> Journal<T> {
    /// Makes the file, or joins those who are writing it.
    pub fn open(path: PathBuf) -> Self {
        let file = File::options().create(true).append(true).open(&path).unwrap();
        Self { path, file, entry: PhantomData }
    }

    /// One write to the end of the file, so that entries do not interleave.
    pub fn write(&self, entry: &T) {
        // The newline comes first, which keeps what a kill cut short apart from the next entry.
        let line = format!("\n{}", serde_json::to_string(entry).unwrap());
        (&self.file).write_all(line.as_bytes()).unwrap();
    }

    /// The entries that are whole, oldest first.
    pub fn read(&self) -> Vec<T> {
        let text = std::fs::read_to_string(&self.path).unwrap();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Grows with each entry, and costs nothing to ask for.
    pub fn bytes(&self) -> u64 {
        self.file.metadata().unwrap().len()
    }
}

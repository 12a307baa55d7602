//! A record of what happened, which several processes write and which outlives them.

use std::{
    fs::File,
    io::Write,
    marker::PhantomData,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Serialize, de::DeserializeOwned};
use tempfile::{NamedTempFile, TempPath};

/// A file with one entry on each line. It is not in Redis, so no fault of Redis touches it.
#[derive(Clone)]
pub struct Journal<T> {
    path: PathBuf,
    file: Arc<File>,
    _deleted_on_drop: Option<Arc<TempPath>>,
    entry: PhantomData<fn(T) -> T>,
}

impl<T: Serialize + DeserializeOwned> Journal<T> {
    /// An empty one, which lasts as long as its clones.
    pub fn temporary() -> Self {
        let path = NamedTempFile::new().unwrap().into_temp_path();
        let journal = Self::open(&path);
        Self { _deleted_on_drop: Some(Arc::new(path)), ..journal }
    }

    /// Joins one that another process made.
    pub fn open(path: &Path) -> Self {
        let file = Arc::new(File::options().append(true).open(path).unwrap());
        Self { path: path.into(), file, _deleted_on_drop: None, entry: PhantomData }
    }

    /// For [`open`](Self::open).
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// One write to the end of the file, so that entries do not interleave.
    pub fn write(&self, entry: &T) {
        // The newline comes first, which keeps what a kill cut short apart from the next entry.
        let line = format!("\n{}", serde_json::to_string(entry).unwrap());
        self.file.as_ref().write_all(line.as_bytes()).unwrap();
    }

    /// The entries that are whole, oldest first.
    pub fn read(&self) -> Vec<T> {
        let text = std::fs::read_to_string(&self.path).unwrap();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

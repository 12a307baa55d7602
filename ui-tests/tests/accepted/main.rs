//! Programs that the macros must accept without a warning, and what they do when run.

#![deny(missing_docs, unused, unused_lifetimes, unused_qualifications)]
#![deny(clippy::all, clippy::pedantic, clippy::nursery)]
#![forbid(unsafe_code)]

pub mod chains;
pub mod contexts;
pub mod events;
pub mod fields;
pub mod hygiene;
pub mod keys;
pub mod options;
pub mod parameters;
pub mod returns;
pub mod scoped;
pub mod windows;

use std::sync::{Arc, Mutex};

use valir::{Job, Valir, Worker};

/// Worker state in which handlers write down what they were given.
#[derive(Default)]
pub struct Log(Mutex<Vec<String>>);

impl Log {
    fn note(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }
}

/// Starts a worker that has all the state which these tests borrow.
async fn start(valir: &Valir) -> (Worker, Arc<Log>) {
    let log = Arc::new(Log::default());
    let worker = valir
        .worker()
        .shared_state(log.clone())
        .shared_state::<dyn parameters::Greeter>(Arc::new(()))
        .shared_state::<dyn Fn(&str) -> String + Send + Sync>(Arc::new(str::to_uppercase));
    (worker.start().await.unwrap(), log)
}

/// Runs whatever waits in `valir`, and returns what the handlers wrote down.
async fn drain(valir: &Valir) -> Vec<String> {
    let (worker, log) = start(valir).await;
    worker.stop().await.unwrap();
    log.0.lock().unwrap().clone()
}

async fn result<J: Job>(job: J) -> Result<J::Output, valir::Error> {
    let valir = Valir::in_memory();
    let (worker, _) = start(&valir).await;
    let result = valir.enqueue(job).track().await.unwrap().result().await;
    worker.stop().await.unwrap();
    result
}

async fn run(job: impl Job) -> Vec<String> {
    let valir = Valir::in_memory();
    valir.enqueue(job).await.unwrap();
    drain(&valir).await
}

fn json(value: &impl own_serde::Serialize) -> String {
    serde_json::to_string(value).unwrap()
}

//! The workers of a namespace, and among them those that this client started.

use std::{any::Any, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;

use super::Valir;
use crate::model::{Error, WorkerInfo};

impl Valir {
    /// The live workers of this namespace, in any process, by id.
    ///
    /// Each reports at a third of its [lease](crate::Builder::lease), and at most every two
    /// seconds. One that was killed is listed until it has missed three reports.
    ///
    /// ```standalone_crate
    /// # #[valir::job(queue = "mail")] async fn send() {}
    /// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
    /// # let valir = valir::Valir::in_memory();
    /// let worker = valir.worker().start().await?;
    /// assert_eq!(valir.workers().await?[0].queues, ["mail"]);
    /// # Ok(()) }
    /// ```
    pub async fn workers(&self) -> Result<Vec<WorkerInfo>, Error> {
        let own = || self.crew().members().iter().map(|member| member.info()).collect();
        let mut workers = self.backend().workers().await?.unwrap_or_else(own);
        workers.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(workers)
    }
}

/// A worker in this process, as its client sees it.
#[async_trait]
pub(crate) trait Member: Any + Send + Sync {
    fn info(&self) -> WorkerInfo;

    /// Returns once each of its loops has answered, or with false if one has ended. It needs
    /// nothing of the store.
    async fn pulse(&self) -> bool;
}

#[derive(Default)]
pub(crate) struct Crew(Mutex<Roll>);

#[derive(Default)]
struct Roll {
    members: Vec<Arc<dyn Member>>,
    /// The ids of those that ended without being stopped, since the last one joined.
    failed: Vec<String>,
}

impl Crew {
    pub fn members(&self) -> Vec<Arc<dyn Member>> {
        self.0.lock().members.clone()
    }

    pub fn failed(&self) -> Vec<String> {
        self.0.lock().failed.clone()
    }
}

/// Dropping it without [`leave`](Self::leave) marks the worker as failed.
pub(crate) struct Membership {
    valir: Valir,
    member: Arc<dyn Member>,
}

impl Membership {
    /// A new worker is taken to replace those that failed.
    pub fn new(valir: &Valir, member: Arc<dyn Member>) -> Self {
        let mut roll = valir.crew().0.lock();
        roll.members.push(member.clone());
        roll.failed.clear();
        Self { valir: valir.clone(), member }
    }

    /// False if it had left before.
    pub fn leave(&self) -> bool {
        let members = &mut self.valir.crew().0.lock().members;
        members.extract_if(.., |member| Arc::ptr_eq(member, &self.member)).count() > 0
    }

    pub fn fail(&self) {
        if self.leave() {
            let id = self.member.info().id;
            self.valir.crew().0.lock().failed.push(id);
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.fail();
    }
}

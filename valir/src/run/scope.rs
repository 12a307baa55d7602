//! What a handler's borrowed parameters give it, for code that has no such parameters.

use std::any::{TypeId, type_name};

use super::JobContext;
use crate::model::Error;

/// The state, contexts, scoped services and cancellation of one run or closure.
///
/// Scoped services are built on first need, and dropped with the last clone.
///
/// ```standalone_crate
/// use valir::Valir;
///
/// struct Db(&'static str);
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// let worker = Valir::in_memory().worker().state(Db("shop")).without_queues().start().await?;
/// let scope = worker.scope();
/// assert_eq!(scope.get::<Db>().await?.0, "shop");
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Scope(pub(crate) JobContext);

impl Scope {
    /// What a `&T` parameter would get.
    pub async fn get<T: ?Sized + 'static>(&self) -> Result<&T, Error> {
        let source = self.0.host().wiring.source(TypeId::of::<T>());
        let source = source.ok_or(Error::NotProvided(type_name::<T>()))?;
        // The caller may be in another scope by now, and a provider must not see that one.
        let prepared = self.0.contexts().clone().scope(source.prepare(&self.0)).await;
        prepared.map_err(|error| match error.downcast_ref::<Error>() {
            Some(own) => own.clone(),
            None => Error::Failed { name: type_name::<T>().into(), error: error.report() },
        })?;
        source.get(&self.0)
    }

    /// See [`JobContext::cancelled`].
    pub async fn cancelled(&self) {
        self.0.cancelled().await;
    }

    /// See [`JobContext::check_cancelled`].
    pub fn check_cancelled(&self) -> Result<(), Error> {
        self.0.check_cancelled()
    }
}

//! One thread for the work that must go on while handlers block the application's runtime.

use std::{
    cell::Cell,
    sync::{LazyLock, mpsc},
};

use tokio::runtime::{Builder, Handle};

use crate::model::Error;

thread_local! {
    static IS_CURRENT: Cell<bool> = const { Cell::new(false) };
}

static RUNTIME: LazyLock<Result<Handle, Error>> = LazyLock::new(|| {
    let start = || {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let thread = std::thread::Builder::new().name("valir".into());
        thread.spawn(move || {
            IS_CURRENT.set(true);
            runtime.block_on(std::future::pending::<()>());
        })?;
        Ok(handle)
    };
    start().map_err(|error: std::io::Error| {
        Error::Invalid(format!("cannot start Valir's background thread: {error}"))
    })
});

pub fn runtime() -> Result<&'static Handle, Error> {
    RUNTIME.as_ref().map_err(Error::clone)
}

pub fn is_current() -> bool {
    IS_CURRENT.get()
}

/// Runs `work` there and blocks this thread, whatever kind it is, until it is done.
pub fn block_on<T: Send + 'static>(
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<T, Error> {
    let (sender, receiver) = mpsc::sync_channel(1);
    runtime()?.spawn(async move { sender.send(work.await) });
    receiver.recv().unwrap_or(Err(Error::Stopped))
}

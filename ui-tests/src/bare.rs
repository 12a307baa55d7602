//! A module with nothing in scope, in which `valir` goes by another name.

#![no_implicit_prelude]

use ::core::result::Result::Ok;
use ::valir as renamed;

/// A context.
#[renamed::context(crate = renamed, shared)]
pub struct BareContext(pub u8);

/// A service.
pub struct BareService(u8);

#[renamed::scoped(crate = renamed)]
fn bare_service(context: &BareContext) -> renamed::JobResult<BareService> {
    Ok(BareService(context.0))
}

/// A job whose field has no docs of its own.
///
/// # Errors
///
/// Never.
#[renamed::job(crate = renamed, timeout = "1s", serial(key = id), unique, derive(Debug))]
pub async fn bare_job(id: u8, #[cfg(true)] service: &BareService) -> renamed::JobResult<(u8, u8)> {
    Ok((id, service.0))
}

/// A job without fields.
#[renamed::job(crate = renamed)]
pub struct BareUnit;

/// A job that is made by its window.
#[renamed::debounce("1s", crate = renamed, key = id, max_wait = "2s", collect = parts)]
pub async fn bare_debounced(id: u8, #[cfg(true)] parts: ::std::vec::Vec<u8>) {
    let _ = (id, parts);
}

/// An event.
#[renamed::event(crate = renamed, key = self.0)]
pub struct BareEvent(pub u8);

/// A handler, for which one of its attributes names the crate.
#[renamed::throttle("1s", leading)]
#[renamed::event_handler(crate = renamed, timeout = "1s", on_error = "continue")]
pub async fn bare_handler(_event: BareEvent) {}

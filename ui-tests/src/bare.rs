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

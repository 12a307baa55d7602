//! Tests of Valir's macros, from a user's side.
//!
//! - `tests/accepted` holds programs that must compile under strict lints, and runs them.
//! - `tests/misuse` holds mistakes, each file beside the errors that it must give. After changing a
//!   message, run the tests with `TRYBUILD=overwrite` and read the difference.
//! - This library depends on `valir` alone, and exports generated items, because `missing_docs` does
//!   not look at tests.

#![deny(missing_docs, rust_2018_idioms, unreachable_pub, unused)]
#![deny(clippy::all, clippy::pedantic, clippy::nursery)]

pub mod bare;

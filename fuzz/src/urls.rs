//! No URL makes the parser panic, or gets its password into an error. Nothing is ever dialled.

#![no_main]

use arbitrary::Arbitrary;
use valir::Valir;

const SCHEMES: [&str; 8] = [
    "",
    "redis://",
    "rediss://",
    "redis+unix://",
    "redis+sentinel://",
    "rediss+sentinel://",
    "redis+cluster://",
    "memory://",
];

/// The fuzzer can learn this from the comparisons, so a URL that holds it elsewhere proves nothing.
const SECRET: &str = "hunter2";

#[derive(Debug, Arbitrary)]
struct Url<'a> {
    scheme: u8,
    /// A user, and what stands before and after the secret in the password, none of it encoded.
    login: Option<[&'a str; 3]>,
    rest: &'a str,
}

libfuzzer_sys::fuzz_target!(|url: Url| {
    let scheme = SCHEMES[usize::from(url.scheme) % SCHEMES.len()];
    let with = |secret| match url.login {
        Some([user, before, after]) => {
            format!("{scheme}{user}:{before}{secret}{after}@{}", url.rest)
        }
        None => format!("{scheme}{}", url.rest),
    };
    let shown = match Valir::builder().connect_lazy(with(SECRET)) {
        Ok(valir) => format!("{valir:?}"),
        Err(error) => error.to_string(),
    };
    assert!(!shown.contains(SECRET) || with("-").contains(SECRET), "{shown}");
});

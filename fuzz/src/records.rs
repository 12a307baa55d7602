//! Whatever bytes are stored, reading them does not panic.

#![no_main]

use std::collections::BTreeMap;

/// A context that a record can name.
#[valir::context(isolate)]
struct Tenant(u64);

#[valir::job]
struct Sample {
    text: String,
    numbers: Vec<f64>,
    inner: Option<BTreeMap<String, (i8, char)>>,
}

libfuzzer_sys::fuzz_target!(|input: ([u8; 2], &[u8])| {
    let (place_in_pack, stored) = input;
    valir::read_stored::<Sample>(place_in_pack, stored);
});

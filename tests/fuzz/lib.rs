//! What every fuzz target demands of a parser, beyond not crashing.

use tenuis_core::{ErrorKind, Result, memory};
use tenuis_io::{Limits, Sink, Source};
use tenuis_sparse::prelude::*;

/// Far more than an input of a few kilobytes justifies.
const MOST_BYTES: usize = 16 << 20;

/// Reads `bytes`, which must not take much memory, and returns the result if they are accepted.
pub fn read<T>(bytes: &[u8], read: impl FnOnce(Source<'_>) -> Result<T>) -> Option<T> {
    let limits = Limits::new().header_bytes(1 << 20).decompressed_bytes(1 << 20);
    memory::reset_peak();
    let result = read(Source::reader(bytes).limits(limits));
    // The fuzzer watches the heap, but not the pool.
    assert!(memory::usage().peak < MOST_BYTES);
    result.inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Memory, "{error}")).ok()
}

/// Checks that the arrays are valid, and that a checkpoint of them loads as the same bytes.
pub fn check(arrays: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Array>)>) {
    let (mut first, mut second) = (Vec::new(), Vec::new());
    let mut arrays: Vec<_> =
        arrays.into_iter().map(|(name, array)| (name.as_ref().to_owned(), array.into())).collect();
    arrays.sort_by(|(a, _), (b, _)| a.cmp(b));
    tenuis_io::save(Sink::writer(&mut first), arrays).unwrap();
    // Loading validates every sparse array in full.
    let loaded = tenuis_io::load(Source::reader(&first[..])).unwrap();
    tenuis_io::save(Sink::writer(&mut second), loaded).unwrap();
    assert!(first == second);
}

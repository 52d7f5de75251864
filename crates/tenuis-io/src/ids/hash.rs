//! Feature hashing. Saved models depend on these values, so they never change.

use std::num::NonZeroUsize;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The 64-bit key of an id: XXH3 of its UTF-8 bytes, with the seed 0, as a signed integer.
///
/// It is the same on every machine and in every release. Of `n` ids, two share a key with a chance
/// of about `n² / 2⁶⁵`. A missing id has the key of the empty text.
///
/// ```
/// assert_eq!(tenuis_io::ids::key(""), 0x2d06_8005_38d3_94c2);
/// ```
#[inline]
pub fn key(id: &str) -> i64 {
    xxh3_64(id.as_bytes()).cast_signed()
}

/// Which of so many buckets an id falls in: the unsigned XXH3 of its UTF-8 bytes with this seed,
/// modulo their number.
///
/// Give each of the columns that share a table its own seed, so that their equal ids part.
#[inline]
pub fn bucket(id: &str, buckets: NonZeroUsize, seed: u64) -> usize {
    (xxh3_64_with_seed(id.as_bytes(), seed) % buckets.get() as u64) as usize
}

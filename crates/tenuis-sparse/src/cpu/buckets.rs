//! The first half of sorting many entries by a key.
//!
//! Scattering them straight to their places would miss the cache on every entry. So they are first
//! dealt, in their order, into buckets by the high bits of the key. A bucket then fits the cache,
//! and its entries need only the low bits, which usually leaves them eight bytes each.

use std::ops::Range;
use std::slice::IterMut;

use bytemuck::Pod;
use tenuis_core::Result;
use tenuis_core::kernel::simd::prefetch;
use tenuis_core::kernel::tuning::{
    BUCKET_CHUNK, BUCKET_ENTRIES, CACHE_LINE, ENOUGH_TASKS, L1_BYTES, MOST_BUCKETS,
};
use tenuis_core::kernel::{Buffer, parallel};

/// So many keys are worked out at a time.
const TILE: usize = L1_BYTES / 64;

/// The low bits of an entry's key, and a word that travels with it.
pub(super) trait Entry: Pod + Send + Sync {
    fn new(key: u64, word: i32) -> Self;
    fn key(self) -> u64;
    fn word(self) -> i32;
}

impl Entry for [u32; 2] {
    #[inline(always)]
    fn new(key: u64, word: i32) -> Self {
        [key as u32, word as u32]
    }

    #[inline(always)]
    fn key(self) -> u64 {
        self[0].into()
    }

    #[inline(always)]
    fn word(self) -> i32 {
        self[1] as i32
    }
}

impl Entry for [u32; 3] {
    #[inline(always)]
    fn new(key: u64, word: i32) -> Self {
        [key as u32, (key >> 32) as u32, word as u32]
    }

    #[inline(always)]
    fn key(self) -> u64 {
        u64::from(self[1]) << 32 | u64::from(self[0])
    }

    #[inline(always)]
    fn word(self) -> i32 {
        self[2] as i32
    }
}

/// The bits that every position on an axis of this length fits.
pub(super) fn bits_for(len: usize) -> u32 {
    usize::BITS - len.saturating_sub(1).leading_zeros()
}

/// How keys are cut in two: the bits from `shift` on number the bucket.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub(super) shift: u32,
    buckets: usize,
}

impl Cut {
    /// For so much `work` on keys below `limit`, of which the `whole` low bits are not to be cut.
    pub(super) fn new(work: usize, limit: usize, whole: u32) -> Self {
        let wanted = (work / BUCKET_ENTRIES).clamp(1, MOST_BUCKETS);
        let mut shift = bits_for(limit.div_ceil(wanted));
        // More buckets cost less than longer entries.
        if limit >> u32::BITS < MOST_BUCKETS.min(4 * wanted) {
            shift = shift.min(u32::BITS);
        }
        let shift = shift.max(whole);
        Self { shift, buckets: limit.div_ceil(1 << shift).max(1) }
    }

    /// Whether the low bits of a key fit a word.
    pub(super) fn is_short(self) -> bool {
        self.shift <= u32::BITS
    }

    /// The bits of a key that differ within a bucket.
    #[inline(always)]
    pub(super) fn low(self, key: u64) -> u64 {
        key & ((1 << self.shift) - 1)
    }
}

/// Writes the keys of the entries from a given one on.
pub(super) type Keys<'a> = &'a (dyn Fn(usize, &mut [u64]) + Sync);

pub(super) struct Buckets<E> {
    entries: Buffer<E>,
    /// How many entries each has.
    pub(super) lens: Vec<usize>,
}

impl<E: Entry> Buckets<E> {
    /// Deals out `len` entries, each with its word or else with its number.
    pub(super) fn deal(len: usize, cut: Cut, keys: Keys, words: Option<&[i32]>) -> Result<Self> {
        let entry = |key: u64, number: usize| {
            E::new(cut.low(key), words.map_or(number as i32, |words| words[number]))
        };
        let mut entries = Buffer::<E>::scratch(len)?;
        if cut.buckets == 1 {
            for_each_tile(0..len, keys, |first, keys| {
                for ((slot, &key), number) in entries[first..].iter_mut().zip(keys).zip(first..) {
                    *slot = entry(key, number);
                }
            });
            return Ok(Self { entries, lens: vec![len] });
        }

        let chunks = parallel::ranges(len, BUCKET_CHUNK.max(len / ENOUGH_TASKS));
        let counts = parallel::map(chunks.clone(), |chunk| {
            let mut counts = vec![0_usize; cut.buckets];
            for_each_tile(chunk, keys, |_, keys| {
                keys.iter().for_each(|key| counts[(key >> cut.shift) as usize] += 1);
            });
            counts
        });
        // In each bucket, each chunk has a stretch of its own.
        let mut stretches: Vec<Vec<IterMut<E>>> =
            counts.iter().map(|_| Vec::with_capacity(cut.buckets)).collect();
        let (mut rest, mut lens) = (&mut *entries, vec![0; cut.buckets]);
        for (bucket, len) in lens.iter_mut().enumerate() {
            for (stretches, counts) in stretches.iter_mut().zip(&counts) {
                let stretch;
                (stretch, rest) = rest.split_at_mut(counts[bucket]);
                *len += stretch.len();
                stretches.push(stretch.iter_mut());
            }
        }
        parallel::for_each(chunks.zip(stretches), |(chunk, mut stretches)| {
            for_each_tile(chunk, keys, |first, keys| {
                for (&key, number) in keys.iter().zip(first..) {
                    if let Some(slot) = stretches[(key >> cut.shift) as usize].next() {
                        // The hardware follows fewer streams than there are buckets.
                        prefetch((&raw const *slot).wrapping_byte_add(2 * CACHE_LINE));
                        *slot = entry(key, number);
                    }
                }
            });
        });
        Ok(Self { entries, lens })
    }

    /// The entries of each bucket.
    pub(super) fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [E]> {
        parallel::split_mut(&mut self.entries, self.lens.iter().copied())
    }
}

#[inline(always)]
fn for_each_tile(entries: Range<usize>, keys: Keys, mut visit: impl FnMut(usize, &[u64])) {
    let mut tile = [0; TILE];
    for first in entries.clone().step_by(TILE) {
        let tile = &mut tile[..TILE.min(entries.end - first)];
        keys(first, tile);
        visit(first, tile);
    }
}

//! The first half of sorting many entries by a key.
//!
//! Scattering them straight to their places would miss the cache on every entry. So they are first
//! dealt, in their order, into buckets by the high bits of the key. A bucket then fits the cache,
//! and its entries need only the low bits, which usually leaves them eight bytes each.

use std::ops::Range;
use std::slice::IterMut;

use bytemuck::{Pod, Zeroable};
use tenuis_core::Result;
use tenuis_core::kernel::simd::prefetch;
use tenuis_core::kernel::tuning::{
    BUCKET_CHUNK, BUCKET_ENTRIES, CACHE_LINE, ENOUGH_TASKS, L1_BYTES, MOST_BUCKETS,
};
use tenuis_core::kernel::{Buffer, parallel};
use tenuis_dense::prelude::*;

/// So many keys are worked out at a time.
const TILE: usize = L1_BYTES / 64;

/// Four or eight bytes, as a number.
pub(super) trait Word: Pod + From<u32> + Into<u64> + Send + Sync {
    fn from_low_bits(bits: u64) -> Self;
}

impl Word for u32 {
    #[inline(always)]
    fn from_low_bits(bits: u64) -> Self {
        bits as Self
    }
}

impl Word for u64 {
    #[inline(always)]
    fn from_low_bits(bits: u64) -> Self {
        bits
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Entry<K, W> {
    key: K,
    /// What travels with the key.
    pub(super) word: W,
}

impl<K: Word, W: Word> Entry<K, W> {
    /// The bits of its key that differ within a bucket.
    #[inline(always)]
    pub(super) fn key(self) -> u64 {
        { self.key }.into()
    }
}

/// Whether these values can travel with their entries through a sort.
pub(crate) fn are_words(values: &Dense) -> bool {
    values.ndim() == 1 && matches!(values.dtype().size(), 4 | 8)
}

/// Calls a function that is generic over the [`Word`]s of a cut's keys and of values of a dtype.
macro_rules! with_words {
    ($cut:expr, $dtype:expr, $function:ident $arguments:tt) => {
        match ($cut.shift <= u32::BITS, $dtype.size() == size_of::<u32>()) {
            (true, true) => $function::<u32, u32> $arguments,
            (true, false) => $function::<u32, u64> $arguments,
            (false, true) => $function::<u64, u32> $arguments,
            (false, false) => $function::<u64, u64> $arguments,
        }
    };
}
pub(super) use with_words;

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

    #[inline(always)]
    fn bucket(self, key: u64) -> usize {
        (key >> self.shift) as usize
    }

    #[inline(always)]
    fn entry<K: Word, W>(self, key: u64, word: W) -> Entry<K, W> {
        Entry { key: K::from_low_bits(key & ((1 << self.shift) - 1)), word }
    }
}

/// Writes the keys of the entries from a given one on.
pub(super) type Keys<'a> = &'a (dyn Fn(usize, &mut [u64]) + Sync);

pub(super) struct Buckets<K, W> {
    entries: Buffer<Entry<K, W>>,
    /// How many entries each has.
    pub(super) lens: Vec<usize>,
}

impl<K: Word, W: Word> Buckets<K, W> {
    /// Deals out `len` entries, each with its contiguous value or else with its number. They are
    /// counted by `rough_keys`, which need only the bits that number the bucket.
    pub(super) fn deal(
        len: usize,
        cut: Cut,
        [rough_keys, keys]: [Keys; 2],
        values: Option<&Dense>,
    ) -> Result<Self> {
        let words = values.map(|values| values.flat().as_slice::<W>());
        let mut entries = Buffer::<Entry<K, W>>::scratch(len)?;
        if cut.buckets == 1 {
            for_each_tile(0..len, keys, words, |first, keys, words| {
                for ((slot, &key), &word) in entries[first..].iter_mut().zip(keys).zip(words) {
                    *slot = Entry { key: K::from_low_bits(key), word };
                }
            });
            return Ok(Self { entries, lens: vec![len] });
        }

        let chunks = parallel::ranges(len, BUCKET_CHUNK.max(len / ENOUGH_TASKS));
        let counts = parallel::map(chunks.clone(), |chunk| {
            let mut counts = vec![0; cut.buckets];
            for_each_tile(chunk, rough_keys, words, |_, keys, _| count(cut, keys, &mut counts));
            counts
        });
        // In each bucket, each chunk has a stretch of its own.
        let mut stretches: Vec<Vec<_>> =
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
            for_each_tile(chunk, keys, words, |_, keys, words| {
                scatter(cut, keys, words, &mut stretches);
            });
        });
        Ok(Self { entries, lens })
    }

    /// The entries of each bucket.
    pub(super) fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [Entry<K, W>]> {
        parallel::split_mut(&mut self.entries, self.lens.iter().copied())
    }
}

#[inline(always)]
fn for_each_tile<W: Word>(
    entries: Range<usize>,
    keys: Keys,
    words: Option<&[W]>,
    mut visit: impl FnMut(usize, &[u64], &[W]),
) {
    let (mut tile, mut numbers) = ([0; TILE], [W::zeroed(); TILE]);
    for first in entries.clone().step_by(TILE) {
        let tile = &mut tile[..TILE.min(entries.end - first)];
        keys(first, tile);
        if words.is_none() {
            (0..TILE).for_each(|at| numbers[at] = W::from((first + at) as u32));
        }
        visit(first, tile, words.map_or(&numbers, |words| &words[first..]));
    }
}

#[inline(never)]
fn count(cut: Cut, keys: &[u64], counts: &mut [usize]) {
    keys.iter().for_each(|&key| counts[cut.bucket(key)] += 1);
}

#[inline(never)]
fn scatter<K: Word, W: Word>(
    cut: Cut,
    keys: &[u64],
    words: &[W],
    stretches: &mut [IterMut<Entry<K, W>>],
) {
    for (&key, &word) in keys.iter().zip(words) {
        if let Some(slot) = stretches[cut.bucket(key)].next() {
            // The hardware follows fewer streams than there are buckets.
            prefetch((&raw const *slot).wrapping_byte_add(2 * CACHE_LINE));
            *slot = cut.entry(key, word);
        }
    }
}

//! The first half of sorting many entries by lane.
//!
//! Scattering straight to the lanes would miss the cache on every entry. So each chunk of the input
//! is first sorted, within the cache, into buckets of neighbouring lanes. A bucket, read from all
//! the chunks in turn, then fits the cache too, and keeps its entries in their first order.

use std::ops::Range;

use bytemuck::Pod;
use tenuis_core::Result;
use tenuis_core::kernel::tuning::{BUCKET_CHUNK, BUCKET_ENTRIES, MOST_BUCKETS};
use tenuis_core::kernel::{Buffer, Index, parallel};
use tenuis_dense::kernel::counts_to_starts;

pub(super) struct Buckets<E> {
    entries: Buffer<E>,
    /// For each chunk, where in it each bucket's entries start, and where the last one's end.
    starts: Buffer<usize>,
    lanes: usize,
    /// A bucket has `1 << bits` lanes.
    pub(super) bits: u32,
}

impl<E: Pod + Send + Sync> Buckets<E> {
    /// Sorts the entries that `entries` gives for each range of positions, by their `keys`.
    pub(super) fn new<I: Index, Entries: Iterator<Item = E>>(
        keys: &[I],
        lanes: usize,
        entries: impl Fn(Range<usize>) -> Entries + Sync,
    ) -> Result<Self> {
        let wanted = (keys.len() / BUCKET_ENTRIES).clamp(1, MOST_BUCKETS);
        let bits = lanes.div_ceil(wanted).next_power_of_two().ilog2();
        let mut sorted = Buffer::scratch(keys.len())?;
        let chunks =
            parallel::ranges(keys.len(), BUCKET_CHUNK).zip(sorted.chunks_mut(BUCKET_CHUNK));
        let bounds = lanes.div_ceil(1 << bits) + 1;
        let mut starts = Buffer::<usize>::zeros(chunks.len() * bounds)?;
        parallel::for_each(chunks.zip(starts.chunks_mut(bounds)), |((chunk, out), starts)| {
            let buckets = || keys[chunk.clone()].iter().map(|key| key.position() >> bits);
            // Each bucket's start moves on to its end, which is the start of the next.
            let next = &mut starts[1..];
            buckets().for_each(|bucket| next[bucket] += 1);
            counts_to_starts(next);
            for (bucket, entry) in buckets().zip(entries(chunk.clone())) {
                out[next[bucket]] = entry;
                next[bucket] += 1;
            }
        });
        Ok(Self { entries: sorted, starts, lanes, bits })
    }

    /// The lanes of each bucket.
    pub(super) fn lanes(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + use<E> {
        parallel::ranges(self.lanes, 1 << self.bits)
    }

    /// The entries of the bucket that has these lanes, in pieces.
    pub(super) fn pieces(&self, lanes: &Range<usize>) -> impl Iterator<Item = &[E]> + Clone {
        let (bucket, bounds) = (lanes.start >> self.bits, self.lanes().len() + 1);
        let chunks = self.entries.chunks(BUCKET_CHUNK).zip(self.starts.chunks(bounds));
        chunks.map(move |(entries, starts)| &entries[starts[bucket]..starts[bucket + 1]])
    }

    /// How many entries each bucket has.
    pub(super) fn lens(&self) -> Vec<usize> {
        self.lanes().map(|lanes| self.pieces(&lanes).map(<[E]>::len).sum()).collect()
    }
}

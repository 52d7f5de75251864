//! From rows to columns, or back: a stable counting sort by place.

use tenuis_core::Result;
use tenuis_core::kernel::simd::{prefetch, vectorize};
use tenuis_core::kernel::tuning::CACHE_LINE;
use tenuis_core::kernel::{Index, Storage, parallel};
use tenuis_dense::kernel::counts_to_starts;
use tenuis_dense::prelude::*;

use super::buckets::{Buckets, Cut, Entry, Word, bits_for, with_words};
use super::offsets::fill_runs;
use super::{Lanes, Output};
use crate::pattern::{Compressed, Ragged};

/// The pattern with lanes and places swapped, and in its order the `values`, which [`are_words`](super::are_words),
/// or else the numbers of the entries.
pub(crate) fn regroup(
    pattern: &Compressed,
    values: Option<&Dense>,
) -> Result<Option<(Compressed, Dense)>> {
    let Some(narrow) = pattern.narrowed()? else { return Ok(None) };
    let (values, lane_bits) =
        (values.map(Dense::contiguous).transpose()?, bits_for(narrow.lanes()));
    let cut = Cut::new(narrow.len() + narrow.places, narrow.places << lane_bits, lane_bits);
    let dtype = values.as_ref().map_or(DType::I32, Dense::dtype);
    let [indptr, indices, moved] = with_words!(cut, dtype, sort(&narrow, cut, values.as_ref()))?;
    let index = pattern.indices.dtype();
    Ok(Some((Compressed::new(indptr.cast(index)?, indices.cast(index)?, narrow.lanes()), moved)))
}

/// An entry's key is its place and then its lane.
fn sort<K: Word, W: Word>(
    pattern: &Ragged,
    cut: Cut,
    values: Option<&Dense>,
) -> Result<[Dense; 3]> {
    let (old, len, lane_bits) =
        (Lanes::<i32>::of(pattern), pattern.len(), bits_for(pattern.lanes()));
    let places = |first, keys: &mut [u64]| {
        keys.fill(0);
        add_places(keys, &old.indices[first..], lane_bits);
    };
    let keys = |first, keys: &mut [u64]| {
        vectorize(
            #[inline(always)]
            |_| fill_runs(old.indptr, first, keys, |lane| lane as u64),
        );
        add_places(keys, &old.indices[first..], lane_bits);
    };
    let mut buckets = Buckets::<K, W>::deal(len, cut, [&places, &keys], values)?;

    let (mut indptr, mut indices) =
        (Output::<i32>::new(pattern.places + 1)?, Output::<i32>::new(len)?);
    let mut moved = Storage::scratch(values.map_or(DType::I32, Dense::dtype), len, &Device::cpu())?;
    let (lens, mut firsts) = (buckets.lens.clone(), buckets.lens.clone());
    counts_to_starts(&mut firsts);
    indptr.slice()[0] = 0;
    let ends = indptr.slice()[1..].chunks_mut(1 << (cut.shift - lane_bits));
    let parts = parallel::split_mut(indices.slice(), lens.iter().copied())
        .zip(parallel::split_mut(moved.as_mut_slice(), lens.iter().copied()));
    let tasks = buckets.iter_mut().zip(firsts).zip(ends.zip(parts));
    parallel::for_each(tasks, |((entries, first), (ends, (indices, words)))| {
        sort_bucket(entries, lane_bits, ends, indices, words);
        ends.iter_mut().for_each(|end| *end += first as i32);
    });
    Ok([indptr.finish(), indices.finish(), Dense::from_storage(moved, len)])
}

fn add_places(keys: &mut [u64], places: &[i32], lane_bits: u32) {
    vectorize(
        #[inline(always)]
        move |_| {
            for (key, &place) in keys.iter_mut().zip(places) {
                *key |= (place as u64) << lane_bits;
            }
        },
    );
}

/// Leaves in `next` where the entries of each place end.
#[inline(never)]
fn sort_bucket<K: Word, W: Word>(
    entries: &[Entry<K, W>],
    lane_bits: u32,
    next: &mut [i32],
    lanes: &mut [i32],
    words: &mut [W],
) {
    let (line, words) = (CACHE_LINE / size_of::<W>(), &mut words[..lanes.len()]);
    next.fill(0);
    for (start, entries) in (0..).step_by(line).zip(entries.chunks(line)) {
        // Lines come into the cache sooner in order than as the scatter reaches them.
        prefetch(lanes.as_ptr().wrapping_add(start));
        prefetch(words.as_ptr().wrapping_add(start));
        entries.iter().for_each(|entry| next[(entry.key() >> lane_bits) as usize] += 1);
    }
    counts_to_starts(next);
    for &entry in entries {
        let next = &mut next[(entry.key() >> lane_bits) as usize];
        let at = std::mem::replace(next, *next + 1).position();
        (lanes[at], words[at]) = ((entry.key() & ((1 << lane_bits) - 1)) as i32, entry.word);
    }
}

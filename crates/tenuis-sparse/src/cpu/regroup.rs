//! From rows to columns, or back: a stable counting sort by place.

use tenuis_core::Result;
use tenuis_core::kernel::{Index, Storage, parallel};
use tenuis_dense::kernel::counts_to_starts;
use tenuis_dense::prelude::*;

use super::buckets::Buckets;
use super::{Lanes, Output};
use crate::pattern::Compressed;

/// The pattern with lanes and places swapped, and `values` in its order, if each is four bytes.
pub(crate) fn regroup(pattern: &Compressed, values: &Dense) -> Result<Option<(Compressed, Dense)>> {
    let are_words = values.ndim() == 1 && values.dtype().size() == size_of::<i32>();
    if !are_words || !values.device().is_cpu() || pattern.indices.dtype() != DType::I32 {
        return Ok(None);
    }
    let (old, values) = (Lanes::<i32>::of(pattern), values.contiguous()?);
    let words: &[i32] = values.flat().as_slice();
    let buckets = Buckets::new(old.indices, pattern.places, |entries| {
        let mut lane = old.indptr.partition_point(|start| start.position() <= entries.start) - 1;
        entries.map(move |entry| {
            while old.indptr[lane + 1].position() <= entry {
                lane += 1;
            }
            [old.indices[entry], lane as i32, words[entry]]
        })
    })?;

    let mut indptr = Output::<i32>::new(pattern.places + 1)?;
    let mut indices = Output::<i32>::new(pattern.len())?;
    let mut moved = Storage::scratch(values.dtype(), pattern.len(), &Device::cpu())?;
    let lens = buckets.lens();
    let mut firsts = lens.clone();
    counts_to_starts(&mut firsts);
    indptr.slice()[0] = 0;
    let ends = indptr.slice()[1..].chunks_mut(1 << buckets.bits);
    let [index_parts, word_parts] = [indices.slice(), moved.as_mut_slice()]
        .map(|out| parallel::split_mut(out, lens.iter().copied()));
    let tasks = buckets.lanes().zip(firsts).zip(ends.zip(index_parts.zip(word_parts)));
    parallel::for_each(tasks, |((lanes, first), (next, (indices, words)))| {
        // Lines come into the cache sooner in order than one by one, as the scatter reaches them.
        indices.fill(0);
        words.fill(0);
        let entries = || buckets.pieces(&lanes).flatten();
        next.fill(0);
        entries().for_each(|[lane, ..]| next[lane.position() - lanes.start] += 1);
        counts_to_starts(next);
        entries().for_each(|&[lane, place, word]| {
            let next = &mut next[lane.position() - lanes.start];
            (indices[next.position()], words[next.position()]) = (place, word);
            *next += 1;
        });
        next.iter_mut().for_each(|end| *end += first as i32);
    });
    let regrouped = Compressed::new(indptr.finish(), indices.finish(), old.count());
    Ok(Some((regrouped, Dense::from_storage(moved, pattern.len()))))
}

//! From rows to columns, or back: a stable counting sort by place.

use tenuis_core::Result;
use tenuis_core::internal::{Index, parallel};
use tenuis_dense::internal::counts_to_starts;
use tenuis_dense::prelude::*;

use super::buckets::Buckets;
use super::{Lanes, Output};
use crate::pattern::Compressed;

/// The pattern with lanes and places swapped, and which old entry each new one is.
pub(crate) fn regroup(pattern: &Compressed) -> Result<Option<(Compressed, Dense)>> {
    if !pattern.indices.device().is_cpu() || pattern.indices.dtype() != DType::I32 {
        return Ok(None);
    }
    let old = Lanes::<i32>::of(pattern);
    let buckets = Buckets::new(old.indices, pattern.places, |entries| {
        let mut lane = old.indptr.partition_point(|start| start.position() <= entries.start) - 1;
        entries.map(move |entry| {
            while old.indptr[lane + 1].position() <= entry {
                lane += 1;
            }
            [old.indices[entry], lane as i32, entry as i32]
        })
    })?;

    let mut indptr = Output::<i32>::new(pattern.places + 1)?;
    let (mut indices, mut order) = (Output::new(pattern.len())?, Output::new(pattern.len())?);
    let lens = buckets.lens();
    let mut firsts = lens.clone();
    counts_to_starts(&mut firsts);
    indptr.slice()[0] = 0;
    let ends = indptr.slice()[1..].chunks_mut(1 << buckets.bits);
    let [index_parts, order_parts] = [&mut indices, &mut order]
        .map(|out| parallel::split_mut(out.slice(), lens.iter().copied()));
    let tasks = buckets.lanes().zip(firsts).zip(ends.zip(index_parts.zip(order_parts)));
    parallel::for_each(tasks, |((lanes, first), (next, (indices, order)))| {
        let entries = || buckets.pieces(&lanes).flatten();
        next.fill(0);
        entries().for_each(|[lane, ..]| next[lane.position() - lanes.start] += 1);
        counts_to_starts(next);
        entries().for_each(|&[lane, place, entry]| {
            let next = &mut next[lane.position() - lanes.start];
            (indices[next.position()], order[next.position()]) = (place, entry);
            *next += 1;
        });
        next.iter_mut().for_each(|end| *end += first as i32);
    });
    Ok(Some((Compressed::new(indptr.finish(), indices.finish(), old.count()), order.finish())))
}

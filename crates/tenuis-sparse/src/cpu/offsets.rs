//! From the offsets of runs to the run of each item, and back.

use std::ops::Range;

use tenuis_core::kernel::{Index, parallel};
use tenuis_core::{Result, with_index};
use tenuis_dense::prelude::*;

use super::{Output, cut};

/// The coordinates of each entry of compressed lanes, with a row for each of `lens`, which the lanes
/// run through in row-major order, and a last row of `places`, if those are given.
pub(crate) fn coordinates(
    indptr: &Dense,
    lens: &[usize],
    places: Option<&Dense>,
    dtype: DType,
) -> Result<Dense> {
    let indptr = indptr.packed(dtype)?;
    let places = places.map(|places| places.packed(dtype)).transpose()?;
    with_index!(dtype, |I| {
        let places = places.as_ref().map(|places| places.flat().as_slice());
        list::<I>(indptr.flat().as_slice(), lens, places)
    })
}

fn list<I: Index>(indptr: &[I], lens: &[usize], places: Option<&[I]>) -> Result<Dense> {
    let len = indptr[indptr.len() - 1].position();
    let mut out = Output::<I>::new([lens.len() + usize::from(places.is_some()), len])?;
    for (axis, row) in out.slice().chunks_mut(len.max(1)).enumerate() {
        parallel::for_each_rows(row, 1, 1, |first, out| match (&lens[axis..], places) {
            ([], Some(places)) => out.copy_from_slice(&places[first..][..out.len()]),
            _ if lens.len() == 1 => fill_runs(indptr, first, out, I::at),
            (lens, _) => {
                let step: usize = lens[1..].iter().product();
                fill_runs(indptr, first, out, |lane| I::at(lane / step % lens[0]));
            }
        });
    }
    Ok(out.finish())
}

/// Writes `of_run` of its run for each item from `first` on.
#[inline(always)]
pub(super) fn fill_runs<I: Index, T: Copy>(
    offsets: &[I],
    first: usize,
    out: &mut [T],
    of_run: impl Fn(usize) -> T,
) {
    /// Writing so many, wanted or not, saves most runs a mispredicted loop.
    const AT_ONCE: usize = 16;
    let (mut run, mut at) = (offsets.partition_point(|start| start.position() <= first), 0);
    while at < out.len() {
        let (value, end) = (of_run(run - 1), (offsets[run].position() - first).min(out.len()));
        match out[at..].first_chunk_mut::<AT_ONCE>() {
            Some(chunk) if end - at <= AT_ONCE => *chunk = [value; AT_ONCE],
            _ => out[at..end].fill(value),
        }
        (run, at) = (run + 1, end);
    }
}

/// Where each of so many runs starts, and where the last one ends, given each item's ascending run.
pub(crate) fn offsets(owners: &Dense, runs: usize, dtype: DType) -> Result<Dense> {
    let owners = owners.packed(dtype)?;
    with_index!(dtype, |I| bounds::<I>(owners.flat().as_slice(), runs))
}

fn bounds<I: Index>(owners: &[I], runs: usize) -> Result<Dense> {
    let mut out = Output::<I>::new(runs.saturating_add(1))?;
    let start_of = |run: usize| owners.partition_point(|owner| owner.position() < run);
    let tasks = cut(runs, parallel::TASK_COST, |run| run + start_of(run));
    out.slice()[0] = I::at(0);
    let parts = parallel::split_mut(&mut out.slice()[1..], tasks.iter().map(Range::len));
    parallel::for_each(tasks.iter().zip(parts), |(runs, ends)| {
        let own = start_of(runs.start)..start_of(runs.end);
        write_ends(&owners[own.clone()], [own.start, runs.start], ends);
    });
    Ok(out.finish())
}

/// A run's last item leaves its end, and an empty run ends where the one before does.
fn write_ends<I: Index>(owners: &[I], [first_item, first_run]: [usize; 2], ends: &mut [I]) {
    let mut last = I::at(first_item);
    ends.fill(last);
    let mut note = |item: usize, owner: I| ends[owner.position() - first_run] = I::at(item + 1);
    let (groups, rest) = owners.as_chunks::<4>();
    for (first, group) in (first_item..).step_by(4).zip(groups) {
        (0..4).for_each(|at| note(first + at, group[at]));
    }
    (first_item + 4 * groups.len()..).zip(rest).for_each(|(item, &owner)| note(item, owner));
    for end in ends {
        last = last.max(*end);
        *end = last;
    }
}

//! Writing a compressed matrix in parallel when only a bound on each task's entries is known.

use std::ops::Range;

use bytemuck::Pod;
use tenuis_core::kernel::{Index, parallel};
use tenuis_core::{Element, Result};
use tenuis_dense::prelude::*;

use super::{Output, Real, accumulate};
use crate::pattern::Compressed;

/// Where one task writes its lanes.
pub(super) struct Piece<'a, T, I> {
    pub(super) lanes: Range<usize>,
    /// The number of entries in each lane.
    pub(super) lens: &'a mut [I],
    pub(super) indices: &'a mut [I],
    pub(super) values: &'a mut [T],
}

/// Lets `write` fill a piece for each run of lanes, with room for `bounds` entries, which add up
/// to a number that `I` holds. It returns how many it wrote.
pub(super) fn write_pieces<T: Real, I: Index>(
    tasks: &[Range<usize>],
    bounds: &[usize],
    places: usize,
    write: impl Fn(Piece<'_, T, I>) -> Result<usize> + Sync,
) -> Result<(Compressed, Dense)> {
    let room: usize = bounds.iter().sum();
    let mut indptr = Output::<I>::new(tasks.last().map_or(0, |lanes| lanes.end) + 1)?;
    let (mut indices, mut values) = (Output::<I>::new(room)?, Output::<T>::new(room)?);
    let pieces = tasks
        .iter()
        .zip(parallel::split_mut(&mut indptr.slice()[1..], tasks.iter().map(Range::len)))
        .zip(parallel::split_mut(indices.slice(), bounds.iter().copied()))
        .zip(parallel::split_mut(values.slice(), bounds.iter().copied()))
        .map(|(((lanes, lens), indices), values)| Piece {
            lanes: lanes.clone(),
            lens,
            indices,
            values,
        });
    let used = parallel::map(pieces, write).into_iter().collect::<Result<Vec<_>>>()?;
    if accumulate(indptr.slice()) < room {
        (indices, values) =
            (close_gaps(indices, bounds, &used)?, close_gaps(values, bounds, &used)?);
    }
    Ok((Compressed::new(indptr.finish(), indices.finish(), places), values.finish()))
}

fn close_gaps<T: Element + Pod>(
    mut spaced: Output<T>,
    bounds: &[usize],
    used: &[usize],
) -> Result<Output<T>> {
    let total: usize = used.iter().sum();
    let mut packed = Output::<T>::new(total)?;
    let sources = parallel::split_mut(spaced.slice(), bounds.iter().copied());
    let targets = parallel::split_mut(packed.slice(), used.iter().copied());
    parallel::for_each(sources.zip(targets), |(from, to)| {
        to.copy_from_slice(&from[..to.len()]);
    });
    Ok(packed)
}

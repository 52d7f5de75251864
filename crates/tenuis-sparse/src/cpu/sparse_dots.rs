//! A product of sparse factors at the entries of a pattern: the intersection of two lanes for each.

use std::ops::Range;

use tenuis_core::Result;
use tenuis_core::kernel::tuning::SPARSE_DOT_COST;
use tenuis_core::kernel::{Index, parallel};
use tenuis_dense::prelude::*;

use super::{Lanes, Output, Real, dispatch};
use crate::pattern::Compressed;
use crate::sparse::Sparse;

/// The factors are CSR, with a row for each lane and for each place. The dtype is a tuned one.
pub(crate) fn sparse_dots(
    pattern: &Compressed,
    factors: [&Sparse; 2],
    dtype: DType,
) -> Result<Option<Dense>> {
    let index = pattern.indices.dtype();
    let patterns = factors.map(|x| x.matrix_pattern().filter(|_| x.index_dtype() == index));
    let [Some(by_lane), Some(by_place)] = patterns else { return Ok(None) };
    let values = [factors[0].values().packed(dtype)?, factors[1].values().packed(dtype)?];
    dispatch!(dtype, index, dots(pattern, [(by_lane, &values[0]), (by_place, &values[1])]))
        .map(Some)
}

fn dots<T: Real, I: Index>(
    pattern: &Compressed,
    factors: [(&Compressed, &Dense); 2],
) -> Result<Dense> {
    let lanes = Lanes::<I>::of(pattern);
    let factors =
        factors.map(|(pattern, values)| (Lanes::<I>::of(pattern), values.flat().as_slice::<T>()));
    let line = |factor: usize, at: usize| {
        let (lanes, values) = factors[factor];
        (&lanes.indices[lanes.entries(at)], &values[lanes.entries(at)])
    };
    let (mut out, tasks) = (Output::<T>::new(pattern.len())?, lanes.tasks(SPARSE_DOT_COST));
    let lens = tasks.iter().map(|run| lanes.entries_of(run).len());
    let parts = parallel::split_mut(out.slice(), lens);
    parallel::for_each(tasks.iter().zip(parts), |(run, out): (&Range<usize>, _)| {
        let cells =
            run.clone().flat_map(|lane| lanes.entries(lane).map(move |entry| (lane, entry)));
        for ((lane, entry), out) in cells.zip(out) {
            *out = dot([line(0, lane), line(1, lanes.indices[entry].position())]);
        }
    });
    Ok(out.finish())
}

/// Goes along the shorter line and gallops through the longer, whose length counts only by its
/// logarithm. The sum is kept in `f64`, so it does not drift.
fn dot<T: Real, I: Index>(mut lines: [(&[I], &[T]); 2]) -> T {
    lines.sort_by_key(|(places, _)| places.len());
    let [(short, own), (long, others)] = lines;
    let (mut at, mut sum) = (0, 0.0);
    for (place, &value) in short.iter().map(|place| place.position()).zip(own) {
        let mut reach = 1;
        while long.get(at + reach).is_some_and(|other| other.position() < place) {
            (at, reach) = (at + reach, 2 * reach);
        }
        let near = &long[at..long.len().min(at + reach)];
        at += near.partition_point(|other| other.position() < place);
        if long.get(at).is_some_and(|other| other.position() == place) {
            sum += (value * others[at]).to_f64().unwrap_or(f64::NAN);
        }
    }
    T::from(sum).unwrap_or_else(T::nan)
}

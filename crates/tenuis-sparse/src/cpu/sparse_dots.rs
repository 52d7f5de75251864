//! A product of sparse factors at the entries of a pattern: the intersection of two lines for each.
//!
//! A lane's own line is spread over a dense row once, and each of its cells looks its partner's
//! entries up there. A cell whose partner is much the longer is left to a second pass, over the
//! transposed pattern. So a cell costs its shorter line, and a hub is read once, not once a cell.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use tenuis_core::Result;
use tenuis_core::kernel::simd::prefetch;
use tenuis_core::kernel::tuning::SPARSE_DOT_COST;
use tenuis_core::kernel::{Buffer, Index, parallel};
use tenuis_dense::prelude::*;

use super::{Lanes, Output, Real, dispatch};
use crate::pattern::Compressed;
use crate::sparse::Sparse;

/// A step of a search through a line costs about as much as spreading so many entries.
const SEARCH_COST: usize = 8;
/// How many cells ahead a partner's line is prefetched.
const AHEAD: usize = 4;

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
    let factors = [(by_lane, &*values[0]), (by_place, &*values[1])];
    dispatch!(dtype, index, dots(pattern, factors)).map(Some)
}

/// The places and values of a row or column.
type Line<'a, T, I> = (&'a [I], &'a [T]);

#[derive(Clone, Copy)]
struct Factor<'a, T, I> {
    lanes: Lanes<'a, I>,
    values: &'a [T],
}

impl<'a, T, I: Index> Factor<'a, T, I> {
    #[inline(always)]
    fn line(&self, lane: usize) -> Line<'a, T, I> {
        let entries = self.lanes.entries(lane);
        (&self.lanes.indices[entries.clone()], &self.values[entries])
    }
}

fn dots<T: Real, I: Index>(
    pattern: &Compressed,
    factors: [(&Compressed, &Dense); 2],
) -> Result<Dense> {
    let inner = factors[0].0.places;
    let [by_lane, by_place] = factors.map(|(pattern, values)| Factor {
        lanes: Lanes::<I>::of(pattern),
        values: values.flat().as_slice::<T>(),
    });
    // A few cells repay neither a dense row nor the transposed pattern.
    if inner.max(pattern.places) / SPARSE_DOT_COST > pattern.len() {
        return Ok(pass(pattern, [by_lane, by_place], None, &|_, _| true)?.0);
    }
    let suits_lane = |of_lane: usize, of_place: usize| of_place <= 2 * of_lane + SPARSE_DOT_COST;
    let (first, is_partial) = pass(pattern, [by_lane, by_place], Some(inner), &suits_lane)?;
    if !is_partial {
        return Ok(first);
    }
    let (turned, is_left) = (pattern.regrouped()?, |own, partner| !suits_lane(partner, own));
    let (second, _) = pass(turned, [by_place, by_lane], Some(inner), &is_left)?;
    first.try_add(turned.regrouped_values(&second)?)
}

/// The cells that `takes` accepts by the lengths of their lines, with 0 for the rest, and whether
/// there is a rest. Lines are spread over rows of `width`, if there is one.
fn pass<T: Real, I: Index>(
    pattern: &Compressed,
    [own, partners]: [Factor<'_, T, I>; 2],
    width: Option<usize>,
    takes: &(impl Fn(usize, usize) -> bool + Sync),
) -> Result<(Dense, bool)> {
    let lanes = Lanes::<I>::of(pattern);
    let (mut out, tasks) = (Output::<T>::new(pattern.len())?, lanes.tasks(SPARSE_DOT_COST));
    let lens = tasks.iter().map(|run| lanes.entries_of(run).len());
    let parts = parallel::split_mut(out.slice(), lens);
    let (zeroed_rows, is_partial) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    let zeroed_rows = || zeroed_rows.lock().unwrap_or_else(PoisonError::into_inner);
    parallel::try_for_each(tasks.iter().zip(parts), |(run, out): (&Range<usize>, _)| {
        let spare = zeroed_rows().pop();
        let mut row = spare.map_or_else(|| Buffer::<T>::zeros(width.unwrap_or(0)), Ok)?;
        let (mut out, mut skips) = (out.iter_mut(), false);
        for lane in run.clone() {
            let (line, cells) = (own.line(lane), lanes.entries(lane));
            let partner = |cell: usize| partners.line(lanes.indices[cell].position());
            let lens = cells.clone().map(|cell| partner(cell).0.len());
            let lookups: usize = lens.filter(|&len| takes(line.0.len(), len)).sum();
            let spreads = width.is_some() && lookups > line.0.len() / SEARCH_COST;
            if spreads {
                line.0.iter().zip(line.1).for_each(|(at, &value)| row[at.position()] = value);
            }
            for (cell, out) in cells.zip(&mut out) {
                if cell + AHEAD < lanes.indices.len() {
                    let (places, values) = partner(cell + AHEAD);
                    prefetch(places.as_ptr());
                    prefetch(values.as_ptr());
                }
                let other = partner(cell);
                if !takes(line.0.len(), other.0.len()) {
                    (*out, skips) = (T::zero(), true);
                    continue;
                }
                // An absent entry is 0 even against ∞ or NaN, which a zero in the row is not.
                let quick = spreads.then(|| dot_with_row(&row, other)).filter(|x| x.is_finite());
                *out = quick.unwrap_or_else(|| dot([line, other]));
            }
            if spreads {
                line.0.iter().for_each(|at| row[at.position()] = T::zero());
            }
        }
        is_partial.fetch_or(skips, Ordering::Relaxed);
        zeroed_rows().push(row);
        Ok(())
    })?;
    Ok((out.finish(), is_partial.into_inner()))
}

#[inline(always)]
fn dot_with_row<T: Real, I: Index>(row: &[T], (places, values): Line<'_, T, I>) -> T {
    let term = |at: &I, &value: &T| (row[at.position()] * value).to_f64().unwrap_or(f64::NAN);
    let ((places, last_places), (values, last_values)) =
        (places.as_chunks::<4>(), values.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (places, values) in places.iter().zip(values) {
        for (at, sum) in sums.iter_mut().enumerate() {
            *sum += term(&places[at], &values[at]);
        }
    }
    let last = last_places.iter().zip(last_values).fold(0.0, |sum, (at, x)| sum + term(at, x));
    T::from(sums.iter().sum::<f64>() + last).unwrap_or_else(T::nan)
}

/// Goes along the shorter line and gallops through the longer, whose length counts only by its
/// logarithm. The sum is kept in `f64`, so it does not drift.
fn dot<T: Real, I: Index>(mut lines: [Line<'_, T, I>; 2]) -> T {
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

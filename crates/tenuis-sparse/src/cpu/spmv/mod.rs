//! CSR × vector.
//!
//! Rows of uneven length defeat the branch predictor, and each wrong guess throws away the reads of
//! the vector that were under way. So the terms of many rows are first written out in one straight
//! loop, and each row is then added up under a mask.
//!
//! A large pattern is also inspected once, for either of two ways to read less memory.

mod hot_columns;
mod stencil;

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use hot_columns::HotColumns;
use stencil::Stencil;
use tenuis_core::kernel::simd::{Simd, prefetch};
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::tuning::{SPARSE_PREFETCH_ENTRIES, SPMV_INSPECT_FROM};
use tenuis_core::kernel::{Index, parallel};
use tenuis_core::{Result, with_vectors};

use super::strip::{WIDEST_VECTOR, add_terms};
use super::{Lanes, Real};
use crate::pattern::{Ragged, cached};

/// How many terms are written out at a time.
const WINDOW: usize = LONGEST_RUN;

/// What is known of a pattern's structure.
#[derive(Default)]
pub(crate) struct Inspection {
    stencil: OnceLock<Option<Stencil>>,
    /// Finding hot columns costs several products, so it waits for the second. It changes no bit.
    was_used: AtomicBool,
    hot_columns: OnceLock<Option<HotColumns>>,
}

impl Inspection {
    #[cfg(test)]
    pub(crate) fn finding(&self) -> Option<&'static str> {
        let stencil = self.stencil.get()?.as_ref().map(|_| "stencil");
        stencil.or_else(|| self.hot_columns.get()?.as_ref().map(|_| "hot columns"))
    }
}

pub(super) fn spmv<T: Real, I: Index>(
    pattern: &Ragged,
    values: &[T],
    vector: &[T],
    out: &mut [T],
) -> Result<()> {
    let (lanes, inspection) = (Lanes::<I>::of(pattern), &pattern.inspection);
    let is_large = pattern.len() >= SPMV_INSPECT_FROM;
    if is_large && let Some(stencil) = cached(&inspection.stencil, || Stencil::find(lanes))? {
        for_each_task(lanes, out, |rows, out| stencil.product(lanes, values, vector, rows, out));
    } else if is_large
        && inspection.was_used.swap(true, Ordering::Relaxed)
        && let Some(hot) =
            cached(&inspection.hot_columns, || HotColumns::find(lanes, pattern.places))?
    {
        let (lanes, vector) = (hot.renumbered(lanes), &*hot.gather(vector)?);
        for_each_task(lanes, out, |rows, out| product(lanes, values, vector, rows, out));
    } else {
        for_each_task(lanes, out, |rows, out| product(lanes, values, vector, rows, out));
    }
    Ok(())
}

fn for_each_task<T: Send, I: Index>(
    lanes: Lanes<I>,
    out: &mut [T],
    work: impl Fn(Range<usize>, &mut [T]) + Sync,
) {
    // Counting each entry as one unit of work keeps a training batch in one task. That runs on the
    // calling thread, whose cache still holds the weights that the optimizer has just updated.
    let tasks = lanes.tasks(1);
    let parts = parallel::split_mut(out, tasks.iter().map(Range::len));
    parallel::for_each(tasks.iter().zip(parts), |(rows, out)| work(rows.clone(), out));
}

fn product<T: Real, I: Index>(
    lanes: Lanes<I>,
    values: &[T],
    vector: &[T],
    rows: Range<usize>,
    out: &mut [T],
) {
    with_vectors!(|simd| product_with(simd, lanes, values, vector, rows, out));
}

#[inline(always)]
fn product_with<T: Real, I: Index, S: Simd>(
    simd: S,
    lanes: Lanes<I>,
    values: &[T],
    vector: &[T],
    rows: Range<usize>,
    out: &mut [T],
) {
    let (all, mut terms) = (lanes.entries_of(&rows), [T::zero(); WINDOW + WIDEST_VECTOR]);
    let mut window = all.start..all.start;
    for (row, out) in rows.zip(out) {
        let mut entries = lanes.entries(row);
        if entries.end <= window.end {
            *out = sum(simd, &terms, entries.start - window.start..entries.end - window.start);
            continue;
        }
        // Each window's part of the row is a run.
        let mut total = 0.0;
        while entries.end > window.end {
            total += sum(simd, &terms, entries.start - window.start..window.len()).to_total();
            window = window.end..all.end.min(window.end + WINDOW);
            let values = &values[window.clone()];
            gather(&lanes.indices[window.clone()], vector, values, &mut terms);
            terms.iter_mut().zip(values).for_each(|(term, &value)| *term = *term * value);
            entries.start = window.start;
        }
        *out = T::from_total(total + sum(simd, &terms, 0..entries.end - window.start).to_total());
    }
}

#[inline(always)]
fn sum<T: Real, S: Simd>(simd: S, terms: &[T], own: Range<usize>) -> T {
    T::total(simd, add_terms(simd, terms, own, T::splat(simd, T::zero())))
}

/// Copies the vector's element at each place, and prefetches the values that will multiply them.
///
/// It is kept from the wide instruction sets, whose gathers are slower than these loads.
#[inline(never)]
fn gather<T: Real, I: Index>(places: &[I], vector: &[T], values: &[T], out: &mut [T]) {
    const LINE: usize = 16;
    let (lines, rest) = places.as_chunks::<LINE>();
    for (line, (out, places)) in out.as_chunks_mut::<LINE>().0.iter_mut().zip(lines).enumerate() {
        prefetch(places.as_ptr().wrapping_add(SPARSE_PREFETCH_ENTRIES));
        prefetch(values.as_ptr().wrapping_add(line * LINE));
        for (out, place) in out.iter_mut().zip(places) {
            *out = vector[place.position()];
        }
    }
    for (out, place) in out[lines.len() * LINE..].iter_mut().zip(rest) {
        *out = vector[place.position()];
    }
}

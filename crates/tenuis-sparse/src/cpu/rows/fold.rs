//! Reducing the stored values along lanes, and across them.

use std::ops::Range;

use bytemuck::{Pod, cast};
use tenuis_core::backend::ReduceOp;
use tenuis_core::kernel::simd::{Simd, vectorize};
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::{Index, parallel};
use tenuis_core::{Element, Result, with_index, with_type, with_vectors};
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_dense::prelude::*;

use super::{Rows, host};
use crate::cpu::strip::{add_terms, keep_first};
use crate::cpu::{Lanes, Output, Real, dispatch, is_tuned};
use crate::pattern::Ragged;

impl Rows {
    /// The `Sum`, `Prod`, `Max` or `Min` of each lane's values. An empty lane's extreme is arbitrary.
    pub(crate) fn fold_along(&self, op: ReduceOp) -> Result<Dense> {
        let (indptr, values) = (&self.pattern.indptr, self.values.contiguous()?);
        if self.pattern.lanes() == 1 && self.len() > 0 {
            let fold = Primitive::Reduce { op, axes: [0].into_iter().collect(), keep: true };
            return Dense::apply(fold, &[&values]);
        }
        if values.ndim() == 1 && is_tuned(values.dtype(), values.device()) && op != ReduceOp::Prod {
            let lanes = &*self.pattern;
            let folded = dispatch!(values.dtype(), self.index_dtype(), along(op, lanes, &values))?;
            if let Some(folded) = folded {
                return Ok(folded);
            }
        }
        Dense::apply(Primitive::Segment(op), &[&values, indptr])
    }

    /// The `Sum`, `Max` or `Min` of the values at each place of each lane, whose places may repeat
    /// and be in any order. Gives `[lanes, places]` in `f32`, `f64` or `i64`, or `None` for values
    /// that it does not serve. The extreme of no values is the type's other end.
    pub(crate) fn fold_across(&self, op: ReduceOp) -> Result<Option<Dense>> {
        let dtype = self.values.dtype();
        if self.values.ndim() != 1 || dtype.is_complex() {
            return Ok(None);
        }
        let wide = if dtype.is_float() { dtype.widened() } else { DType::I64 };
        let values = self.values.packed(wide)?;
        let folded = match (op, wide) {
            (ReduceOp::Sum, DType::F32) => {
                self.across(host(&values), 0.0, |sum, term: f32| sum + f64::from(term))?.sum(1)
            }
            (ReduceOp::Sum, DType::F64) => {
                self.across(host(&values), 0.0, |sum: f64, term: f64| sum + term)?.sum(1)
            }
            (ReduceOp::Sum, _) => self.across(host(&values), 0, i64::wrapping_add)?.sum(1),
            (ReduceOp::Max, _) => with_type!(wide in [F32, F64, I64], |T| {
                self.across(host::<T>(&values), T::LOWEST, better::<T, true>)?.max(1)
            }),
            (ReduceOp::Min, _) => with_type!(wide in [F32, F64, I64], |T| {
                self.across(host::<T>(&values), T::HIGHEST, better::<T, false>)?.min(1)
            }),
            _ => return Ok(None),
        };
        folded?.cast(wide).map(Some)
    }

    /// As [`fold_across`](Self::fold_across), the number of entries at each place.
    pub(crate) fn count_across(&self) -> Result<Dense> {
        with_index!(self.index_dtype(), |I| {
            let one_more = |count: I, _: I| I::at(count.position() + 1);
            self.across(host(&self.pattern.indices), I::at(0), one_more)?.sum(1)
        })
    }

    /// `[lanes, parts, places]`: each lane is cut into parts, and each part folded by one task.
    fn across<T: Copy + Sync, A: Element + Pod>(
        &self,
        values: &[T],
        start: A,
        fold: impl Fn(A, T) -> A + Sync,
    ) -> Result<Dense> {
        /// A part should have so many entries for each place of its table.
        const CROWDING: usize = 6;
        const MOST_PARTS: usize = 16;
        let (lanes, places) = (self.pattern.lanes(), self.pattern.places);
        let part_len = places.saturating_mul(CROWDING).max(parallel::task_len(2));
        let parts = 1 << (self.len() / lanes.max(1) / part_len).clamp(1, MOST_PARTS).ilog2();
        let mut out = Output::<A>::new([lanes, parts, places])?;
        let cost = places + 2 * self.len() / (lanes * parts).max(1);
        parallel::for_each_rows(out.slice(), places, cost, |first, tables| {
            for (number, table) in (first..).zip(tables.chunks_mut(places)) {
                table.fill(start);
                with_index!(self.index_dtype(), |I| {
                    let lanes = Lanes::<I>::of(&self.pattern);
                    let own = lanes.entries(number / parts);
                    let bound = |part: usize| own.start + own.len() * part / parts;
                    let part = bound(number % parts)..bound(number % parts + 1);
                    for (place, &value) in lanes.indices[part.clone()].iter().zip(&values[part]) {
                        table[place.position()] = fold(table[place.position()], value);
                    }
                });
            }
        });
        Ok(out.finish())
    }

    /// The `i64` place of each lane's first `Max` or `Min`, or its first NaN. Absent zeros count.
    pub(crate) fn places_of_extremes(&self, op: ReduceOp) -> Result<Dense> {
        let dtype = self.values.dtype();
        let wide = if dtype.is_float() { dtype.widened() } else { DType::I64 };
        let (lanes, values) = (&*self.pattern, &*self.values.packed(wide)?);
        dispatch!(wide => [F32, F64, I64], self.index_dtype(), places_of_extremes(op, lanes, values))
    }
}

/// A type that extremes are found in.
trait Ordered: Element + Pod + PartialOrd {
    const LOWEST: Self;
    const HIGHEST: Self;

    #[inline(always)]
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

/// A float whose vectors have extremes. They are not told of NaN.
trait Extremes: Real + Ordered {
    fn better<S: Simd, const MAX: bool>(simd: S, pair: [Self::Vector<S>; 2]) -> Self::Vector<S>;
    fn best<S: Simd, const MAX: bool>(simd: S, vector: Self::Vector<S>) -> Self;
}

impl Ordered for i64 {
    const LOWEST: Self = Self::MIN;
    const HIGHEST: Self = Self::MAX;
}

macro_rules! extremes {
    ($($type:ty: $vector:ident $max:ident $min:ident $highest:ident $lowest:ident;)*) => {$(
        impl Ordered for $type {
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;
        }

        impl Extremes for $type {
            #[inline(always)]
            fn better<S: Simd, const MAX: bool>(simd: S, [a, b]: [S::$vector; 2]) -> S::$vector {
                if MAX { simd.$max(a, b) } else { simd.$min(a, b) }
            }

            #[inline(always)]
            fn best<S: Simd, const MAX: bool>(simd: S, vector: S::$vector) -> Self {
                if MAX { simd.$highest(vector) } else { simd.$lowest(vector) }
            }
        }
    )*};
}

extremes! {
    f32: f32s max_f32s min_f32s reduce_max_f32s reduce_min_f32s;
    f64: f64s max_f64s min_f64s reduce_max_f64s reduce_min_f64s;
}

/// The larger if `MAX` and else the smaller, or NaN if either is.
#[inline(always)]
fn better<T: Ordered, const MAX: bool>(best: T, value: T) -> T {
    let wins = if MAX { value > best } else { value < best };
    let ordered = if wins { value } else { best };
    if value.is_unordered() { value } else { ordered }
}

/// Has `fold` write the results of each task's lanes, which it is given the offsets of.
fn for_each_task<I: Index, R: Element + Pod>(
    lanes: Lanes<'_, I>,
    fold: impl Fn(&[I], &mut [R]) -> bool + Sync,
) -> Result<Option<Dense>> {
    let (mut out, tasks) = (Output::<R>::new(lanes.count())?, lanes.tasks(4));
    let parts = parallel::split_mut(out.slice(), tasks.iter().map(Range::len));
    let tasks = tasks.iter().zip(parts);
    let done = parallel::map(tasks, |(run, out)| fold(&lanes.indptr[run.start..=run.end], out));
    Ok(done.into_iter().all(|is_done| is_done).then(|| out.finish()))
}

/// `None` for the extremes of values that have a NaN.
fn along<T: Extremes, I: Index>(
    op: ReduceOp,
    pattern: &Ragged,
    values: &Dense,
) -> Result<Option<Dense>> {
    let values = host::<T>(values);
    for_each_task(Lanes::<I>::of(pattern), |offsets, out: &mut [T]| {
        let own = &values[offsets[0].position()..offsets[out.len()].position()];
        if op != ReduceOp::Sum && has_nan(own) {
            return false;
        }
        let entries = offsets.array_windows().map(|[start, end]| start.position()..end.position());
        let lanes = out.iter_mut().zip(entries);
        with_vectors!(|simd| for (out, own) in lanes {
            *out = match op {
                ReduceOp::Max => extreme::<T, _, true>(simd, values, own),
                ReduceOp::Min => extreme::<T, _, false>(simd, values, own),
                _ => sum(simd, values, own),
            };
        });
        true
    })
}

fn has_nan<T: Ordered>(values: &[T]) -> bool {
    vectorize(
        #[inline(always)]
        |_| values.iter().fold(false, |any, value| any | value.is_unordered()),
    )
}

/// No branch tells an empty lane from a short one.
#[inline(always)]
fn sum<T: Real, S: Simd>(simd: S, values: &[T], own: Range<usize>) -> T {
    // A long lane is added by halves, so errors grow with the logarithm of its length.
    if own.end - own.start > LONGEST_RUN {
        sum_by_halves(values, own)
    } else if own.end + T::lanes::<S>() <= values.len() {
        T::total(simd, add_terms(simd, values, own, T::splat(simd, T::zero())))
    } else {
        values[own].iter().fold(T::zero(), |sum, &value| sum + value)
    }
}

#[inline(never)]
fn sum_by_halves<T: Real>(values: &[T], own: Range<usize>) -> T {
    let middle = own.start.midpoint(own.end);
    with_vectors!(|simd| sum(simd, values, own.start..middle) + sum(simd, values, middle..own.end))
}

#[inline(always)]
fn extreme<T: Extremes, S: Simd, const MAX: bool>(
    simd: S,
    values: &[T],
    mut own: Range<usize>,
) -> T {
    let worst = if MAX { T::LOWEST } else { T::HIGHEST };
    if own.end + T::lanes::<S>() > values.len() {
        return values[own].iter().copied().fold(worst, better::<T, MAX>);
    }
    let (worst, mut best) = (T::splat(simd, worst), T::splat(simd, worst));
    while own.end - own.start > T::lanes::<S>() {
        best = T::better::<S, MAX>(simd, [best, T::load::<S>(&values[own.start..])]);
        own.start += T::lanes::<S>();
    }
    // What is zeroed between the two flips becomes the worst.
    let flipped = flip::<T, S>(simd, T::load::<S>(&values[own.start..]), worst);
    let last = flip::<T, S>(simd, keep_first::<T, S>(simd, flipped, own.end - own.start), worst);
    T::best::<S, MAX>(simd, T::better::<S, MAX>(simd, [best, last]))
}

#[inline(always)]
fn flip<T: Real, S: Simd>(simd: S, vector: T::Vector<S>, bits: T::Vector<S>) -> T::Vector<S> {
    cast(simd.xor_u32s(cast(vector), cast(bits)))
}

fn places_of_extremes<T: Ordered, I: Index>(
    op: ReduceOp,
    pattern: &Ragged,
    values: &Dense,
) -> Result<Dense> {
    let (lanes, values) = (Lanes::<I>::of(pattern), host::<T>(values));
    let found = for_each_task(lanes, |offsets, out: &mut [i64]| {
        for (out, [start, end]) in out.iter_mut().zip(offsets.array_windows()) {
            let own = start.position()..end.position();
            let (indices, values) = (&lanes.indices[own.clone()], &values[own]);
            *out = match op {
                ReduceOp::Max => place_of_extreme::<T, I, true>(indices, values, pattern.places),
                _ => place_of_extreme::<T, I, false>(indices, values, pattern.places),
            } as i64;
        }
        true
    })?;
    Ok(found.expect("every task is done"))
}

#[inline(always)]
fn place_of_extreme<T: Ordered, I: Index, const MAX: bool>(
    indices: &[I],
    values: &[T],
    places: usize,
) -> usize {
    let beats = |a: T, b: T| if MAX { a > b } else { a < b };
    let Some(&(mut best)) = values.first() else { return 0 };
    let mut winner = 0;
    for (entry, &value) in values.iter().enumerate() {
        if value.is_unordered() {
            return indices[entry].position();
        }
        winner = std::hint::select_unpredictable(beats(value, best), entry, winner);
        best = if beats(value, best) { value } else { best };
    }
    let (stored, zero) = (indices[winner].position(), T::default());
    if beats(best, zero) || values.len() == places {
        return stored;
    }
    let absent = indices.iter().zip(0..).take_while(|&(place, n)| place.position() == n).count();
    if best == zero { absent.min(stored) } else { absent }
}

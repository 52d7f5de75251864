//! The inner loops that reductions, segments and softmax share.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tenuis_core::backend::ReduceOp;
use tenuis_core::kernel::tuning::{SHORT_ROW, WIDENED_HALVES};
use tenuis_core::kernel::{Workspace, parallel};
use tenuis_core::{DType, Element, c64, c128, with_type};

use super::long_runs;
use super::map::cast;
use super::nonzero::count_true;
use super::number::{Number, Ordered, convert};

/// Independent partial results in a run: enough to fill the vector units, on any level, so that
/// the order of additions is the same on all.
pub(super) const LANES: usize = 32;

/// The partial results that a run ends with. They fill the widest vector of `f32`.
pub(super) const HALF: usize = LANES / 2;

/// The lanes of this many runs are folded together, which fills the vectors to the last step.
const RUNS: std::ops::RangeInclusive<usize> = 8..=64;

/// From this length on, a single run repays a call.
pub(super) const LONG_RUN: usize = 4 * LANES;

/// A way to combine values of type `A`.
pub(super) trait Fold<A> {
    const OP: ReduceOp;
    const START: A;
    fn combine(total: A, value: A) -> A;
}

macro_rules! folds {
    ($($name:ident for $bound:ident: $start:ident, |$total:ident, $value:ident| $body:expr;)*) => {$(
        pub(super) struct $name;

        impl<A: $bound> Fold<A> for $name {
            const OP: ReduceOp = ReduceOp::$name;
            const START: A = A::$start;

            #[inline(always)]
            fn combine($total: A, $value: A) -> A {
                $body
            }
        }
    )*};
}

folds! {
    Sum for Number: ZERO, |total, value| total.plus(value);
    Prod for Number: ONE, |total, value| total.times(value);
    Max for Ordered: LOWEST, |total, value| unless_nan(value, if value > total { value } else { total });
    Min for Ordered: HIGHEST, |total, value| unless_nan(value, if value < total { value } else { total });
}

/// Only the new value is tested, so the next step waits for just one instruction. Giving that value
/// itself would have the compiler join the two tests, in a form that it does not vectorise.
#[inline(always)]
fn unless_nan<A: Ordered>(value: A, extreme: A) -> A {
    if value.is_unordered() { A::NAN } else { extreme }
}

/// The two loops of one reduction of one dtype, over bytes. All that drives them is compiled once.
#[derive(Clone, Copy)]
pub(super) struct Loops {
    /// `(values, len, out)` folds each run of `len` neighbours into one element of `out`.
    pub(super) runs: fn(&[u8], usize, &mut [u8]),
    /// `(values, count, stride, out)`, as in [`fold_rows`].
    pub(super) rows: fn(&[u8], usize, usize, &mut [u8]),
}

impl Loops {
    /// Those that read `dtype`, and write the dtype of the result, or `f32` for halves.
    pub(super) fn new(op: ReduceOp, dtype: DType) -> Self {
        match op {
            ReduceOp::Sum if dtype == DType::Bool => {
                Self { runs: count_runs, ..Self::total::<Sum>(dtype) }
            }
            ReduceOp::Sum => Self::total::<Sum>(dtype),
            ReduceOp::Prod => Self::total::<Prod>(dtype),
            ReduceOp::Max | ReduceOp::Any => Self::extreme::<Max>(dtype),
            ReduceOp::Min | ReduceOp::All => Self::extreme::<Min>(dtype),
        }
    }

    fn total<F>(dtype: DType) -> Self
    where
        F: Fold<i64> + Fold<f32> + Fold<f64> + Fold<c64> + Fold<c128>,
    {
        match dtype {
            DType::Bool => Self::of::<u8, i64, F>(),
            DType::C64 => Self::of::<c64, c64, F>(),
            DType::C128 => Self::of::<c128, c128, F>(),
            _ => with_type!(dtype in [U8, I8, I16, I32, I64], |T| Self::of::<T, i64, F>(),
                else Self::float::<F>(dtype)),
        }
    }

    fn extreme<F>(dtype: DType) -> Self
    where
        F: Fold<u8> + Fold<i8> + Fold<i16> + Fold<i32> + Fold<i64> + Fold<f32> + Fold<f64>,
    {
        match dtype {
            DType::Bool => Self::of::<u8, u8, F>(),
            _ => with_type!(dtype in [U8, I8, I16, I32, I64], |T| Self::of::<T, T, F>(),
                else Self::float::<F>(dtype)),
        }
    }

    fn float<F: Fold<f32> + Fold<f64>>(dtype: DType) -> Self {
        with_type!(dtype in [F16, BF16], |T| Self::widening::<T, F>(),
            else with_type!(dtype in [F32, F64], |T| Self::of::<T, T, F>()))
    }

    /// Those of `f32`, on parts of halves.
    fn widening<T: Element, F: Fold<f32>>() -> Self {
        Self {
            runs: |values, len, out| {
                widened_runs(Self::of::<f32, f32, F>(), T::DTYPE, values, len, out);
            },
            rows: |values, count, stride, out| {
                widened_rows(Self::of::<f32, f32, F>(), T::DTYPE, values, count, stride, out);
            },
        }
    }

    fn of<T: Element + Pod, A: Number, F: Fold<A>>() -> Self {
        Self {
            runs: |values, len, out| {
                vectorize_if_hot::<T, _>(
                    #[inline(always)]
                    || fold_runs::<T, A, F>(cast_slice(values), len, cast_slice_mut(out)),
                );
            },
            rows: |values, count, stride, out| {
                vectorize_if_hot::<T, _>(
                    #[inline(always)]
                    || fold_rows::<T, A, F>(cast_slice(values), count, stride, cast_slice_mut(out)),
                );
            },
        }
    }
}

fn count_runs(flags: &[u8], len: usize, out: &mut [u8]) {
    for (number, out) in cast_slice_mut::<u8, i64>(out).iter_mut().enumerate() {
        *out = count_true(&flags[number * len..][..len]) as i64;
    }
}

fn widened_runs(wide: Loops, dtype: DType, values: &[u8], len: usize, out: &mut [u8]) {
    let (widen, mut copy) = (cast(dtype, DType::F32), Workspace::default());
    for runs in parallel::ranges(out.len() / 4, WIDENED_HALVES.div_ceil(len.max(1))) {
        let copy = copy.first(4 * len * runs.len());
        widen(&values[2 * len * runs.start..2 * len * runs.end], copy);
        (wide.runs)(copy, len, &mut out[4 * runs.start..4 * runs.end]);
    }
}

fn widened_rows(
    wide: Loops,
    dtype: DType,
    values: &[u8],
    count: usize,
    stride: usize,
    out: &mut [u8],
) {
    let (widen, mut copy, width) = (cast(dtype, DType::F32), Workspace::default(), out.len() / 4);
    (wide.rows)(cast_slice::<f32, u8>(&[]), 0, width, out);
    for rows in parallel::ranges(count, (WIDENED_HALVES / width).max(8) - 1) {
        // The totals so far are one more row.
        let copy = copy.first(out.len() * (1 + rows.len()));
        let (totals, rest) = copy.split_at_mut(out.len());
        totals.copy_from_slice(out);
        let piece = if stride == width { rest.len() } else { out.len() };
        for (row, wide) in rows.clone().zip(rest.chunks_exact_mut(piece)) {
            widen(&values[2 * row * stride..][..piece / 2], wide);
        }
        (wide.rows)(copy, 1 + rows.len(), width, out);
    }
}

/// Folds each run of `len` neighbours into one element of `out`, as [`fold_run`] does.
#[inline(always)]
pub(super) fn fold_runs<T: Element + Pod, A: Number, F: Fold<A>>(
    values: &[T],
    len: usize,
    out: &mut [A],
) {
    if const { is_hot(T::DTYPE) } && len == 1 {
        out.fill(F::START);
        fold_row::<T, A, F>(out, values);
    } else if const { is_hot(T::DTYPE) } && has_lanes::<T>(len) && out.len() >= *RUNS.start() {
        let mut memory = Workspace::new(2 * RUNS.end() * size_of::<[A; HALF]>());
        let (lanes, spare) = cast_slice_mut::<u8, [A; HALF]>(&mut memory).split_at_mut(*RUNS.end());
        for (first, out) in (0..).step_by(lanes.len()).zip(out.chunks_mut(lanes.len())) {
            partial_results::<T, A, F>(&values[first * len..], len, &mut lanes[..out.len()]);
            fold_lanes_of_many::<A, F>(lanes.as_flattened_mut(), spare.as_flattened_mut(), out);
        }
    } else {
        for (number, out) in out.iter_mut().enumerate() {
            *out = fold_start::<T, A, F>(&values[number * len..], len);
        }
    }
}

/// Folds neighbouring values.
#[inline(always)]
pub(super) fn fold_run<T: Element + Pod, A: Number, F: Fold<A>>(values: &[T]) -> A {
    fold_start::<T, A, F>(values, values.len())
}

/// Folds the first `len` values.
#[inline(always)]
fn fold_start<T: Element + Pod, A: Number, F: Fold<A>>(values: &[T], len: usize) -> A {
    if has_lanes::<T>(len) {
        return fold_lanes::<A, F>(lanes_of::<T, A, F>(values, len));
    }
    values[..len].iter().fold(F::START, |total, &value| F::combine(total, convert(value)))
}

/// Whether a run is folded in lanes. The compiler may reorder integers, and does best left alone.
#[inline(always)]
fn has_lanes<T: Element>(len: usize) -> bool {
    T::DTYPE.is_inexact() && len >= if is_hot(T::DTYPE) { SHORT_ROW } else { LANES }
}

/// The partial results of the first `len` values.
#[inline(always)]
fn lanes_of<T: Element + Pod, A: Number, F: Fold<A>>(values: &[T], len: usize) -> [A; HALF] {
    let mut lanes = [[F::START; HALF]];
    if const { is_hot(T::DTYPE) } && len >= LONG_RUN {
        partial_results::<T, A, F>(values, len, &mut lanes);
        return lanes[0];
    }
    let ([mut lanes], mut wide) = (lanes, [F::START; LANES]);
    let (groups, rest) = values[..len].as_chunks::<LANES>();
    for group in groups {
        fold_row::<T, A, F>(&mut wide, group);
    }
    for at in 0..HALF {
        lanes[at] = F::combine(wide[at], wide[at + HALF]);
    }
    let (half, few) = rest.as_chunks::<HALF>();
    if let [half] = half {
        fold_row::<T, A, F>(&mut lanes, half);
    }
    if let Some(&last) = last_few(&values[len - few.len()..], few.len(), &mut None) {
        for at in 0..HALF {
            let combined = F::combine(lanes[at], convert(last[at]));
            lanes[at] = if (at as u32) < few.len() as u32 { combined } else { lanes[at] };
        }
    }
    lanes
}

/// [`lanes_of`] each run of `len` neighbours, which are hot, and so of the type of their totals.
#[inline(always)]
fn partial_results<T: Element + Pod, A: Number, F: Fold<A>>(
    values: &[T],
    len: usize,
    lanes: &mut [[A; HALF]],
) {
    let dtype = A::DTYPE;
    with_type!(dtype in [F32, F64], |W| {
        let start = cast_slice::<A, W>(&[F::START])[0];
        long_runs::partial_results(F::OP, start, cast_slice(values), len, cast_slice_mut(lanes));
    });
}

/// The first `count` values, if there are any, and anything after them. Reading past a run spares
/// a loop over its last few.
#[inline(always)]
pub(super) fn last_few<'a, T: Copy>(
    values: &'a [T],
    count: usize,
    spare: &'a mut Option<[T; HALF]>,
) -> Option<&'a [T; HALF]> {
    match values.first_chunk() {
        _ if count == 0 => None,
        None => Some(spare.insert(padded(values))),
        whole => whole,
    }
}

#[inline(never)]
fn padded<T: Copy>(few: &[T]) -> [T; HALF] {
    let mut all = [few[0]; HALF];
    all[..few.len()].copy_from_slice(few);
    all
}

/// Out of line, or the compiler vectorises the loop before it at the width of the last step here.
#[inline(never)]
fn fold_lanes<A: Number, F: Fold<A>>(mut lanes: [A; HALF]) -> A {
    for half in [8, 4, 2, 1] {
        for at in 0..half {
            lanes[at] = F::combine(lanes[2 * at], lanes[2 * at + 1]);
        }
    }
    lanes[0]
}

/// [`fold_lanes`] for each of `out`. The lanes are overwritten.
#[inline(never)]
fn fold_lanes_of_many<A: Number, F: Fold<A>>(lanes: &mut [A], spare: &mut [A], out: &mut [A]) {
    vectorize_if_hot::<A, _>(
        #[inline(always)]
        || {
            let (mut from, mut to) = (lanes, spare);
            for half in [8, 4, 2, 1] {
                for (to, &[a, b]) in to[..half * out.len()].iter_mut().zip(from.as_chunks().0) {
                    *to = F::combine(a, b);
                }
                (from, to) = (to, from);
            }
            out.copy_from_slice(&from[..out.len()]);
        },
    );
}

/// [`fold_row`] in steps of fixed lengths, since a short row would not reach the compiler's loop of
/// several vectors.
#[inline(always)]
pub(super) fn fold_short_row<A: Number, F: Fold<A>>(totals: &mut [A], values: &[A]) {
    #[inline(always)]
    fn step<A: Number, F: Fold<A>, const LEN: usize>(
        totals: &mut &mut [A],
        values: &mut &[A],
    ) -> bool {
        let Some((&group, rest)) = values.split_first_chunk::<LEN>() else { return false };
        let own;
        (own, *totals) = std::mem::take(totals).split_at_mut(LEN);
        fold_row::<A, A, F>(own, &group);
        *values = rest;
        true
    }
    let (totals, values) = (&mut &mut totals[..values.len()], &mut &*values);
    while step::<A, F, HALF>(totals, values) {}
    step::<A, F, 8>(totals, values);
    step::<A, F, 4>(totals, values);
    step::<A, F, 2>(totals, values);
    step::<A, F, 1>(totals, values);
}

/// Combines each total with the value at its position.
#[inline(always)]
pub(super) fn fold_row<T: Element, A: Number, F: Fold<A>>(totals: &mut [A], values: &[T]) {
    for (total, &value) in totals.iter_mut().zip(values) {
        *total = F::combine(*total, convert(value));
    }
}

/// Folds `count` rows, which start `stride` apart and are as long as `out`.
#[inline(always)]
pub(super) fn fold_rows<T: Element, A: Number, F: Fold<A>>(
    values: &[T],
    count: usize,
    stride: usize,
    out: &mut [A],
) {
    let width = out.len();
    let row = |number: usize| &values[number * stride..][..width];
    out.fill(F::START);
    // Four rows at a time make a quarter of the stores. They come from the four quarters, as the
    // prefetcher does best on long streams.
    let groups = if const { is_hot(T::DTYPE) } { count / 4 } else { 0 };
    for first in 0..groups {
        let (a, b, c, d) =
            (row(first), row(first + groups), row(first + 2 * groups), row(first + 3 * groups));
        fold_four::<T, A, F>(out, [a, b, c, d]);
    }
    for number in groups * 4..count {
        fold_row::<T, A, F>(out, row(number));
    }
}

/// Combines each total with the four values at its position.
#[inline(always)]
fn fold_four<T: Element, A: Number, F: Fold<A>>(totals: &mut [A], [a, b, c, d]: [&[T]; 4]) {
    for at in 0..totals.len() {
        let upper = F::combine(convert(a[at]), convert(b[at]));
        let lower = F::combine(convert(c[at]), convert(d[at]));
        totals[at] = F::combine(totals[at], F::combine(upper, lower));
    }
}

/// Whether a dtype is worth the build time of tuned loops.
const fn is_hot(dtype: DType) -> bool {
    matches!(dtype, DType::F32 | DType::F64)
}

/// Runs a loop over `T`, compiled for each instruction set if `T` is hot or holds indices.
#[inline(always)]
pub(super) fn vectorize_if_hot<T: Element, R>(kernel: impl FnOnce() -> R) -> R {
    if const { is_hot(T::DTYPE) || matches!(T::DTYPE, DType::I32 | DType::I64) } {
        tenuis_core::kernel::simd::vectorize(
            #[inline(always)]
            |_| kernel(),
        )
    } else {
        kernel()
    }
}

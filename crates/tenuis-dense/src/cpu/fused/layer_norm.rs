//! `layer_norm` and its gradient. Each row is read from memory once, and then from the cache.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tenuis_core::kernel::parallel;
use tenuis_core::kernel::simd::Simd;
use tenuis_core::{Result, with_vectors};

use super::row::{Cursor, Spread, Vector, pass, rough_mean};
use super::{Float, elements, for_float, row_len, written};
use crate::composite::LayerNorm;
use crate::prelude::*;
use crate::primitive::Type;

/// What standardises one row.
#[derive(Clone, Copy)]
struct Standard<T> {
    mean: (T, T),
    /// One over the deviation.
    factor: T,
}

impl<T: Float> Standard<T> {
    #[inline(always)]
    fn apply<S: Simd>(self, at: Cursor<S>, row: &[T]) -> Vector<S, T> {
        (at.load(row) - at.fill(self.mean.0) - at.fill(self.mean.1)) * at.splat(self.factor)
    }
}

/// Calls `visit` with the number of each row and what standardises it. Gives `false` as soon as a
/// variance is out of range.
#[inline(always)]
fn each_row<S: Simd, T: Float>(
    simd: S,
    x: &[T],
    len: usize,
    &LayerNorm { eps, rms }: &LayerNorm,
    mut visit: impl FnMut(usize, Standard<T>),
) -> bool {
    // Each step for a short row waits for the one before, so several rows take each step together.
    const MOST_ROWS: usize = 16;
    let batch = (1024 / len).clamp(1, MOST_ROWS);
    for (first, rows) in (0..).step_by(batch).zip(x.chunks(batch * len)) {
        let (count, row) = (rows.len() / len, |at: usize| &rows[at * len..][..len]);
        let (mut pivots, mut factors) = ([T::ZERO; MOST_ROWS], [T::ZERO; MOST_ROWS]);
        let mut spreads = [Spread { mean: 0.0, squares: 0.0 }; MOST_ROWS];
        for (at, pivot) in pivots[..if rms { 0 } else { count }].iter_mut().enumerate() {
            *pivot = rough_mean(simd, row(at));
        }
        for (at, spread) in spreads[..count].iter_mut().enumerate() {
            *spread = Spread::of(simd, row(at), (!rms).then_some(pivots[at]));
        }
        for (factor, spread) in factors[..count].iter_mut().zip(&spreads) {
            *factor = T::of(1.0 / (spread.squares * (1.0 / len as f64) + eps).sqrt());
        }
        for (at, &factor) in factors[..count].iter().enumerate() {
            if !(factor >= T::min_positive_value() && factor.is_finite()) {
                return false;
            }
            visit(first + at, Standard { mean: spreads[at].split_mean(), factor });
        }
    }
    true
}

pub(crate) fn forward(op: &LayerNorm, [x, scale, shift]: [&Dense; 3]) -> Result<Option<Dense>> {
    fn run<T: Float>(op: &LayerNorm, [x, scale, shift]: [&Dense; 3]) -> Result<Option<Dense>> {
        let (len, ty, declines) = (row_len(x), Type::of(x), AtomicBool::new(false));
        let [x, scale, shift] = [x, scale, shift].map(elements::<T>);
        let y = written(ty, |out: &mut [T]| {
            parallel::for_each_rows(out, len, 2 * len, |first, out| {
                let x = &x[first * len..][..out.len()];
                let is_in_range = with_vectors!(|simd| each_row(
                    simd,
                    x,
                    len,
                    op,
                    #[inline(always)]
                    |number, standard| {
                        let place = number * len..(number + 1) * len;
                        row_forward(
                            simd,
                            standard,
                            [&x[place.clone()], scale, shift],
                            &mut out[place],
                        );
                    },
                ));
                if !is_in_range {
                    declines.store(true, Relaxed);
                }
            });
        })?;
        Ok((!declines.into_inner()).then_some(y))
    }
    for_float!(x, run(op, [&x.contiguous()?, &scale.contiguous()?, &shift.contiguous()?]))
}

#[inline(always)]
fn row_forward<S: Simd, T: Float>(
    simd: S,
    standard: Standard<T>,
    [row, scale, shift]: [&[T]; 3],
    out: &mut [T],
) {
    let (scale, shift) = (&scale[..row.len()], &shift[..row.len()]);
    pass::<_, T, 0>(
        simd,
        row.len(),
        #[inline(always)]
        |at| {
            at.store(out, standard.apply(at, row).mul_add(at.load(scale), at.load(shift)));
            []
        },
    );
}

pub(crate) fn gradient(op: &LayerNorm, [x, scale, g]: [&Dense; 3]) -> Result<Option<[Dense; 3]>> {
    fn run<T: Float>(op: &LayerNorm, [x, scale, g]: [&Dense; 3]) -> Result<Option<[Dense; 3]>> {
        let (len, ty, declines) = (row_len(x), Type::of(x), AtomicBool::new(false));
        let [x, scale, g] = [x, scale, g].map(elements::<T>);
        // Each task has its own sums for the scale and the shift. Enough rows keep those small
        // beside the input, and few enough keep them from drifting.
        let task_len = len * parallel::task_len(2 * len).clamp(16, 512);
        let mut sums = Dense::zeros([x.len().div_ceil(task_len), 2, len], T::DTYPE)?;
        let of_tasks = sums.storage_mut()?.as_mut_slice::<T>().chunks_exact_mut(2 * len);
        let of_x = written(ty, |out: &mut [T]| {
            let inputs = x.chunks(task_len).zip(g.chunks(task_len));
            let tasks = inputs.zip(out.chunks_mut(task_len)).zip(of_tasks);
            parallel::for_each(tasks, |(((x, g), out), sums)| {
                let is_in_range = with_vectors!(|simd| each_row(
                    simd,
                    x,
                    len,
                    op,
                    #[inline(always)]
                    |number, standard| {
                        let place = number * len..(number + 1) * len;
                        let inputs = [&x[place.clone()], scale, &g[place.clone()]];
                        row_gradient(simd, standard, op.rms, inputs, &mut out[place], sums);
                    },
                ));
                if !is_in_range {
                    declines.store(true, Relaxed);
                }
            });
        })?;
        let sums = sums.sum(0)?;
        let [of_scale, of_shift] = [0, 1].map(|at| sums.select(at, 0)?.copied(T::DTYPE));
        Ok((!declines.into_inner()).then_some([of_x, of_scale?, of_shift?]))
    }
    for_float!(x, run(op, [&x.contiguous()?, &scale.contiguous()?, &g.contiguous()?]))
}

/// Writes a row's gradient, and adds its shares to those of the scale and the shift in `sums`.
#[inline(always)]
fn row_gradient<S: Simd, T: Float>(
    simd: S,
    standard: Standard<T>,
    rms: bool,
    [row, scale, g]: [&[T]; 3],
    out: &mut [T],
    sums: &mut [T],
) {
    let len = row.len();
    let ((of_scale, of_shift), scale) = (sums[..2 * len].split_at_mut(len), &scale[..len]);
    let [shift, stretch] = pass(
        simd,
        len,
        #[inline(always)]
        |at| {
            let (y, g) = (standard.apply(at, row), at.load(g));
            at.store(of_scale, g.mul_add(y, at.load(of_scale)));
            at.store(of_shift, g + at.load(of_shift));
            let scaled = g * at.load(scale);
            [scaled, scaled * y]
        },
    );
    let share = 1.0 / len as f64;
    let shift = Vector::splat(simd, T::of(if rms { 0.0 } else { shift * share }));
    let stretch = Vector::splat(simd, T::of(stretch * share));
    pass::<_, T, 0>(
        simd,
        len,
        #[inline(always)]
        |at| {
            let rest =
                at.load(g) * at.load(scale) - standard.apply(at, row).mul_add(stretch, shift);
            at.store(out, rest * at.splat(standard.factor));
            []
        },
    );
}

//! `layer_norm` and its gradient. Each row is read from memory once, and then from the cache.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tenuis_core::internal::parallel;
use tenuis_core::internal::simd::Simd;
use tenuis_core::{Result, with_vectors};

use super::row::{Cursor, Spread, Vector, pass};
use super::{Float, elements, for_float, row_len, written};
use crate::prelude::*;
use crate::primitive::Type;

/// What standardises one row.
struct Standard<S: Simd, T: Float> {
    mean: (T, T),
    /// One over the deviation.
    factor: Vector<S, T>,
}

impl<S: Simd, T: Float> Standard<S, T> {
    /// `None` if the variance is out of range.
    #[inline(always)]
    fn of(simd: S, row: &[T], eps: f64) -> Option<Self> {
        let spread = Spread::of(simd, row, true);
        let factor = T::of(1.0 / (spread.squares * (1.0 / row.len() as f64) + eps).sqrt());
        let mean = spread.split_mean();
        factor.is_normal().then_some(Self { mean, factor: Vector::splat(simd, factor) })
    }

    #[inline(always)]
    fn apply(&self, at: Cursor<S>, row: &[T]) -> Vector<S, T> {
        (at.load(row) - at.fill(self.mean.0) - at.fill(self.mean.1)) * self.factor
    }
}

pub(crate) fn forward([x, scale, shift]: [&Dense; 3], eps: f64) -> Result<Option<Dense>> {
    fn run<T: Float>(x: &Dense, scale: &Dense, shift: &Dense, eps: f64) -> Result<Option<Dense>> {
        let (len, ty, declines) = (row_len(x), Type::of(x), AtomicBool::new(false));
        let [x, scale, shift] = [x, scale, shift].map(elements::<T>);
        let y = written(ty, |out: &mut [T]| {
            parallel::for_each_rows(out, len, 2 * len, |first, out| {
                with_vectors!(|simd| {
                    let rows = x[first * len..].chunks_exact(len);
                    for (row, out) in rows.zip(out.chunks_exact_mut(len)) {
                        let Some(standard) = Standard::of(simd, row, eps) else {
                            declines.store(true, Relaxed);
                            break;
                        };
                        pass::<_, T, 0>(
                            simd,
                            len,
                            #[inline(always)]
                            |at| {
                                let y = standard.apply(at, row);
                                at.store(out, y.mul_add(at.load(scale), at.load(shift)));
                                []
                            },
                        );
                    }
                });
            });
        })?;
        Ok((!declines.into_inner()).then_some(y))
    }
    for_float!(x, run(&x.contiguous()?, &scale.contiguous()?, &shift.contiguous()?, eps))
}

pub(crate) fn gradient([x, scale, g]: [&Dense; 3], eps: f64) -> Result<Option<[Dense; 3]>> {
    fn run<T: Float>(x: &Dense, scale: &Dense, g: &Dense, eps: f64) -> Result<Option<[Dense; 3]>> {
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
                with_vectors!(|simd| {
                    let rows = x.chunks_exact(len).zip(g.chunks_exact(len));
                    for ((row, g), out) in rows.zip(out.chunks_exact_mut(len)) {
                        let Some(standard) = Standard::of(simd, row, eps) else {
                            declines.store(true, Relaxed);
                            break;
                        };
                        row_gradient(simd, &standard, [row, scale, g], out, sums);
                    }
                });
            });
        })?;
        let sums = sums.sum(0)?;
        let [of_scale, of_shift] = [0, 1].map(|at| sums.select(at, 0)?.copied(T::DTYPE));
        Ok((!declines.into_inner()).then_some([of_x, of_scale?, of_shift?]))
    }
    for_float!(x, run(&x.contiguous()?, &scale.contiguous()?, &g.contiguous()?, eps))
}

/// Writes a row's gradient, and adds its shares to those of the scale and the shift in `sums`.
#[inline(always)]
fn row_gradient<S: Simd, T: Float>(
    simd: S,
    standard: &Standard<S, T>,
    [row, scale, g]: [&[T]; 3],
    out: &mut [T],
    sums: &mut [T],
) {
    let len = row.len();
    let (of_scale, of_shift) = sums.split_at_mut(len);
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
    let shift = Vector::splat(simd, T::of(shift * share));
    let stretch = Vector::splat(simd, T::of(stretch * share));
    pass::<_, T, 0>(
        simd,
        len,
        #[inline(always)]
        |at| {
            let rest =
                at.load(g) * at.load(scale) - standard.apply(at, row).mul_add(stretch, shift);
            at.store(out, rest * standard.factor);
            []
        },
    );
}

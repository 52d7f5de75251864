//! The softmax of rows, its gradients, and `logsumexp`.

use tenuis_core::backend::ReduceOp;
use tenuis_core::kernel::simd::{Isa, prefetch, vectorize};
use tenuis_core::kernel::tuning::{SOFTMAX_BATCH, TRANSCENDENTAL_COST};
use tenuis_core::kernel::{Buffer, parallel};
use tenuis_core::{Result, with_vectors};

use super::row::{Vector, overwrite, pass, update};
use super::{Float, elements, for_float, row_len, written};
use crate::Dense;
use crate::cpu::fold::{Fold, Sum, fold_run, fold_runs};
use crate::cpu::number::Ordered;
use crate::primitive::Type;

const BATCH_ROWS: usize = 64;

/// Neighbouring rows whose exponentials have been taken.
pub(super) struct Batch<'a, T> {
    /// The position of the first among all rows.
    pub(super) first: usize,
    pub(super) values: &'a [T],
    pub(super) maxima: &'a [T],
    /// The sums of `exp(value - max)`.
    pub(super) totals: &'a mut [T],
}

impl<T: Float> Batch<'_, T> {
    /// Replaces the totals by their logarithms.
    pub(super) fn take_logarithms(&mut self) {
        vectorize(
            #[inline(always)]
            |isa| {
                for total in &mut *self.totals {
                    *total = T::fast_log(isa, *total);
                }
            },
        );
    }
}

pub(crate) fn forward(x: &Dense, log: bool) -> Result<Dense> {
    fn run<T: Float>(x: &Dense, log: bool) -> Result<Dense> {
        let len = row_len(x);
        map_rows(x, |mut batch: Batch<T>, out| {
            if !log {
                batch.totals.iter_mut().for_each(|total| *total = total.recip());
                return scale_rows(out, batch.totals);
            }
            batch.take_logarithms();
            with_vectors!(|simd| {
                for (at, out) in out.chunks_exact_mut(len).enumerate() {
                    let max = Vector::splat(simd, batch.maxima[at]);
                    let log_total = Vector::splat(simd, batch.totals[at]);
                    update(
                        simd,
                        out,
                        &batch.values[at * len..],
                        #[inline(always)]
                        |_, x| x - max - log_total,
                    );
                }
            });
        })
    }
    for_float!(x, run(&x.contiguous()?, log))
}

/// Multiplies each row by its factor.
pub(super) fn scale_rows<T: Float>(rows: &mut [T], factors: &[T]) {
    let len = rows.len() / factors.len();
    with_vectors!(|simd| {
        for (row, &factor) in rows.chunks_exact_mut(len).zip(factors) {
            let factor = Vector::splat(simd, factor);
            overwrite(
                simd,
                row,
                #[inline(always)]
                |_, x| x * factor,
            );
        }
    });
}

/// `y` is the result of the forward pass.
pub(crate) fn gradient(y: &Dense, g: &Dense, log: bool) -> Result<Dense> {
    let (y, g) = (&y.contiguous()?, &g.contiguous()?);
    if log { for_float!(g, of_log(y, g)) } else { for_float!(g, of_softmax(y, g)) }
}

fn of_softmax<T: Float>(y: &Dense, g: &Dense) -> Result<Dense> {
    let (len, ty, y, g) = (row_len(y), Type::of(y), elements::<T>(y), elements::<T>(g));
    written(ty, |out: &mut [T]| {
        parallel::for_each_rows(out, len, 2 * len, |first, out| {
            with_vectors!(|simd| {
                for (number, out) in (first..).zip(out.chunks_exact_mut(len)) {
                    let (y, g) = (&y[number * len..][..len], &g[number * len..][..len]);
                    let [mean] = pass(
                        simd,
                        len,
                        #[inline(always)]
                        |at| [at.load(y) * at.load(g)],
                    );
                    let mean = Vector::splat(simd, T::of(mean));
                    pass::<_, T, 0>(
                        simd,
                        len,
                        #[inline(always)]
                        |at| {
                            at.store(out, at.load(y) * (at.load(g) - mean));
                            []
                        },
                    );
                }
            });
        });
    })
}

fn of_log<T: Float>(y: &Dense, g: &Dense) -> Result<Dense> {
    let (len, ty, y, g) = (row_len(y), Type::of(y), elements::<T>(y), elements::<T>(g));
    written(ty, |out: &mut [T]| {
        parallel::for_each_rows(out, len, TRANSCENDENTAL_COST * len, |first, out| {
            let size = batch_rows(len) * len;
            for (start, out) in (first * len..).step_by(size).zip(out.chunks_mut(size)) {
                let (y, g, mut totals) =
                    (&y[start..], &g[start..][..out.len()], [T::ZERO; BATCH_ROWS]);
                vectorize(
                    #[inline(always)]
                    |isa| {
                        row_sums(g, len, &mut totals);
                        for (out, &y) in out.iter_mut().zip(y) {
                            *out = T::fast_exp(isa, y);
                        }
                    },
                );
                with_vectors!(|simd| {
                    for (at, out) in out.chunks_exact_mut(len).enumerate() {
                        let factor = Vector::splat(simd, -totals[at]);
                        update(
                            simd,
                            out,
                            &g[at * len..],
                            #[inline(always)]
                            |power, g| power.mul_add(factor, g),
                        );
                    }
                });
            }
        });
    })
}

pub(crate) fn logsumexp(x: &Dense, result: &Type) -> Result<Dense> {
    fn run<T: Float>(x: &Dense, result: Type) -> Result<Dense> {
        reduce_rows(x, result, |values, _, max: T, log_total| {
            let has_limit = max.is_infinite() && !values.iter().any(|x| x.is_nan());
            if has_limit { max } else { max + log_total }
        })
    }
    for_float!(x, run(&x.contiguous()?, result.clone()))
}

/// An array like `x`, which is contiguous. `finish` makes rows from `exp(value - max)`.
pub(super) fn map_rows<T: Float>(
    x: &Dense,
    finish: impl Fn(Batch<T>, &mut [T]) + Sync,
) -> Result<Dense> {
    let (len, input) = (row_len(x), elements::<T>(x));
    written(Type::of(x), |out: &mut [T]| {
        parallel::for_each_rows(out, len, TRANSCENDENTAL_COST * len, |first, out| {
            let (rows, count) = (&input[first * len..][..out.len()], batch_rows(len));
            let batches = rows.chunks(count * len).zip(out.chunks_mut(count * len));
            for (first, (rows, out)) in (first..).step_by(count).zip(batches) {
                exponentiate_rows(rows, len, first, out, &mut &finish);
            }
        });
    })
}

/// One number from each row of `x`, which is contiguous. `finish` gets its values, its position, its
/// maximum, and the logarithm of the sum of `exp(value - max)`.
pub(super) fn reduce_rows<T: Float>(
    x: &Dense,
    result: Type,
    finish: impl Fn(&[T], usize, T, T) -> T + Sync,
) -> Result<Dense> {
    let (len, input) = (row_len(x), elements::<T>(x));
    let (count, task_rows) = (batch_rows(len), parallel::task_len(TRANSCENDENTAL_COST * len));
    Dense::compute(result, |out| {
        let tasks = out.as_mut_slice::<T>().chunks_mut(task_rows).enumerate();
        let outcomes = parallel::map(tasks, |(task, out)| {
            let mut powers = Buffer::<T>::scratch(count.min(out.len()) * len)?;
            for (first, out) in (task * task_rows..).step_by(count).zip(out.chunks_mut(count)) {
                let rows = &input[first * len..][..out.len() * len];
                exponentiate_rows(
                    rows,
                    len,
                    first,
                    &mut powers[..rows.len()],
                    &mut |mut batch, _| {
                        batch.take_logarithms();
                        for (at, (out, row)) in
                            out.iter_mut().zip(rows.chunks_exact(len)).enumerate()
                        {
                            *out = finish(row, first + at, batch.maxima[at], batch.totals[at]);
                        }
                    },
                );
            }
            Ok(())
        });
        outcomes.into_iter().collect()
    })
}

fn batch_rows(len: usize) -> usize {
    (SOFTMAX_BATCH / len).clamp(1, BATCH_ROWS)
}

fn exponentiate_rows<T: Float>(
    input: &[T],
    len: usize,
    first: usize,
    powers: &mut [T],
    finish: &mut dyn FnMut(Batch<T>, &mut [T]),
) {
    let (mut maxima, mut totals) = ([T::ZERO; BATCH_ROWS], [T::ZERO; BATCH_ROWS]);
    let (maxima, totals) = (&mut maxima[..input.len() / len], &mut totals[..input.len() / len]);
    vectorize(
        #[inline(always)]
        |_| fold_runs::<T, T, MaxOfNumbers>(input, len, maxima),
    );
    // With the maximum taken off, the exponential cannot overflow.
    with_vectors!(|simd| {
        for (at, powers) in powers.chunks_exact_mut(len).enumerate() {
            let max = Vector::splat(simd, maxima[at]);
            update(
                simd,
                powers,
                &input[at * len..],
                #[inline(always)]
                |_, x| x - max,
            );
        }
    });
    vectorize(
        #[inline(always)]
        |isa| {
            exponentiate(isa, powers, input.as_ptr_range().end);
            row_sums(powers, len, totals);
        },
    );
    finish(Batch { first, values: input, maxima, totals }, powers);
}

/// Writes the sum of each row of a batch to the start of `totals`.
#[inline(always)]
fn row_sums<T: Float>(values: &[T], len: usize, totals: &mut [T]) {
    match values.len() / len {
        1 => totals[0] = long_sum(values),
        count => fold_runs::<T, T, Sum>(values, len, &mut totals[..count]),
    }
}

/// A sum that does not drift with its length.
#[inline(always)]
pub(super) fn long_sum<T: Float>(values: &[T]) -> T {
    let mut total = 0.0;
    for piece in values.chunks(2 * SOFTMAX_BATCH) {
        total += fold_run::<T, T, Sum>(piece).wide();
    }
    T::of(total)
}

/// The maximum in one instruction. It may pass over NaN, which reaches the row's sum anyway.
struct MaxOfNumbers;

impl<T: Ordered> Fold<T> for MaxOfNumbers {
    const OP: ReduceOp = ReduceOp::Max;
    const START: T = T::LOWEST;

    #[inline(always)]
    fn combine(max: T, value: T) -> T {
        if max < value { value } else { max }
    }
}

/// This waits for no memory, so it prefetches the next batch meanwhile: as many elements from `next`
/// on, and as many after `values`.
#[inline(always)]
fn exponentiate<T: Float>(isa: Isa, values: &mut [T], next: *const T) {
    const GROUP: usize = 32;
    let next = [next, values.as_ptr_range().end];
    let (groups, rest) = values.as_chunks_mut::<GROUP>();
    for (number, group) in groups.iter_mut().enumerate() {
        for line in 0..size_of_val(group) / 64 {
            for next in next {
                prefetch(next.wrapping_add(number * GROUP).wrapping_byte_add(64 * line));
            }
        }
        for x in group {
            *x = T::fast_exp(isa, *x);
        }
    }
    for x in rest {
        *x = T::fast_exp(isa, *x);
    }
}

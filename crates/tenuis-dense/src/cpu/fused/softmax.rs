//! The softmax of rows, its gradients, and `logsumexp`.

use tenuis_core::kernel::simd::{Isa, prefetch, vectorize};
use tenuis_core::kernel::tuning::{SOFTMAX_BATCH, TRANSCENDENTAL_COST};
use tenuis_core::kernel::{Buffer, parallel};
use tenuis_core::{Result, with_vectors};

use super::row::{Vector, pass};
use super::{Float, elements, for_float, row_len, written};
use crate::Dense;
use crate::cpu::fold::{Fold, Sum, fold_run, fold_runs};
use crate::cpu::number::Ordered;
use crate::primitive::Type;

const BATCH_ROWS: usize = 64;

/// A row whose exponentials have been taken.
pub(super) struct Row<'a, T> {
    /// Its position among all rows.
    pub(super) number: usize,
    pub(super) values: &'a [T],
    pub(super) max: T,
    /// The sum of `exp(value - max)`.
    pub(super) total: T,
}

pub(crate) fn forward(x: &Dense, log: bool) -> Result<Dense> {
    fn run<T: Float>(x: &Dense, log: bool) -> Result<Dense> {
        map_rows(
            x,
            #[inline(always)]
            |Row { values, max, total, .. }: Row<T>, out| {
                if log {
                    let log_total = total.ln();
                    out.iter_mut().zip(values).for_each(|(out, &x)| *out = x - max - log_total);
                } else {
                    let scale = total.recip();
                    out.iter_mut().for_each(|out| *out = *out * scale);
                }
            },
        )
    }
    for_float!(x, run(&x.contiguous()?, log))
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
            vectorize(
                #[inline(always)]
                |isa| {
                    for (number, out) in (first..).zip(out.chunks_exact_mut(len)) {
                        let (y, g) = (&y[number * len..][..len], &g[number * len..][..len]);
                        let total = long_sum(g);
                        for ((out, &y), &g) in out.iter_mut().zip(y).zip(g) {
                            *out = isa.mul_add(T::fast_exp(isa, y), -total, g);
                        }
                    }
                },
            );
        });
    })
}

pub(crate) fn logsumexp(x: &Dense, result: &Type) -> Result<Dense> {
    fn run<T: Float>(x: &Dense, result: Type) -> Result<Dense> {
        reduce_rows(x, result, |Row { values, max, total, .. }: Row<T>| {
            let has_limit = max.is_infinite() && !values.iter().any(|x| x.is_nan());
            if has_limit { max } else { max + total.ln() }
        })
    }
    for_float!(x, run(&x.contiguous()?, result.clone()))
}

/// An array like `x`, which is contiguous. `finish` makes each row from `exp(value - max)`.
pub(super) fn map_rows<T: Float>(
    x: &Dense,
    finish: impl Fn(Row<T>, &mut [T]) + Sync,
) -> Result<Dense> {
    let (len, input) = (row_len(x), elements::<T>(x));
    written(Type::of(x), |out: &mut [T]| {
        parallel::for_each_rows(out, len, TRANSCENDENTAL_COST * len, |first, out| {
            let (rows, count) = (&input[first * len..][..out.len()], batch_rows(len));
            let batches = rows.chunks(count * len).zip(out.chunks_mut(count * len));
            for (first, (rows, out)) in (first..).step_by(count).zip(batches) {
                exponentiate_rows(rows, len, first, out, &finish);
            }
        });
    })
}

/// One number from each row of `x`, which is contiguous.
pub(super) fn reduce_rows<T: Float>(
    x: &Dense,
    result: Type,
    finish: impl Fn(Row<T>) -> T + Sync,
) -> Result<Dense> {
    let (len, input) = (row_len(x), elements::<T>(x));
    let (count, task_rows) = (batch_rows(len), parallel::task_len(TRANSCENDENTAL_COST * len));
    Dense::compute(result, |out| {
        let tasks = out.as_mut_slice::<T>().chunks_mut(task_rows).enumerate();
        let outcomes = parallel::map(tasks, |(task, out)| {
            let mut powers = Buffer::<T>::scratch(count.min(out.len()) * len)?;
            for (first, out) in (task * task_rows..).step_by(count).zip(out.chunks_mut(count)) {
                let rows = &input[first * len..][..out.len() * len];
                exponentiate_rows(rows, len, first, &mut powers[..rows.len()], |row, _| {
                    let at = row.number - first;
                    out[at] = finish(row);
                });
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
    mut finish: impl FnMut(Row<T>, &mut [T]),
) {
    vectorize(
        #[inline(always)]
        |isa| {
            // With the maximum taken off, the exponential cannot overflow.
            let (rows, count) = (|| input.chunks_exact(len), input.len() / len);
            let (mut maxima, mut totals) = ([T::ZERO; BATCH_ROWS], [T::ZERO; BATCH_ROWS]);
            fold_runs::<T, T, MaxOfNumbers>(input, len, &mut maxima[..count]);
            for ((powers, row), &max) in powers.chunks_exact_mut(len).zip(rows()).zip(&maxima) {
                powers.iter_mut().zip(row).for_each(|(out, &x)| *out = x - max);
            }
            exponentiate(isa, powers, input.as_ptr_range().end);
            if count > 1 {
                fold_runs::<T, T, Sum>(powers, len, &mut totals[..count]);
            } else {
                totals[0] = long_sum(powers);
            }
            for (at, (powers, values)) in powers.chunks_exact_mut(len).zip(rows()).enumerate() {
                let (number, max, total) = (first + at, maxima[at], totals[at]);
                finish(Row { number, values, max, total }, powers);
            }
        },
    );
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

/// The maximum in one instruction. It passes over NaN, which reaches the row's sum anyway.
struct MaxOfNumbers;

impl<T: Ordered> Fold<T> for MaxOfNumbers {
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

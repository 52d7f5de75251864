//! The softmax of rows.

use bytemuck::cast_slice_mut;
use tenuis_core::internal::simd::{Isa, prefetch, vectorize};
use tenuis_core::internal::{Flat, Sink, Storage, parallel};
use tenuis_core::{Result, with_type};

use super::fold::{Fold, Sum, fold_run, fold_runs};
use super::number::Ordered;
use crate::math::Real;

/// Short rows go through the exponential together, about this many elements at a time.
const BATCH: usize = 2048;
const BATCH_ROWS: usize = 64;

/// The work for one element, in additions.
const COST: usize = 4;

pub(super) fn softmax(input: Flat<'_>, row_len: usize, log: bool, out: &mut Storage) -> Result<()> {
    super::with_widened(input, |input| {
        let dtype = input.dtype();
        super::through(dtype, out, |out| {
            with_type!(dtype in [F32, F64], |T| {
                softmax_as::<T>(input.as_slice(), row_len, log, out.as_mut_slice());
            });
            Ok(())
        })
    })
}

pub(super) fn softmax_as<T: Real + Ordered>(input: &[T], row_len: usize, log: bool, out: &mut [T]) {
    if row_len == 1 {
        let whole = if log { T::ZERO } else { T::ONE };
        // Zero times a number that is not finite is NaN, as its row would be otherwise.
        return parallel::for_each_rows(out, 1, 1, |first, out| {
            out.iter_mut().zip(&input[first..]).for_each(|(out, &x)| *out = x * T::ZERO + whole);
        });
    }
    let (batch, result_bytes) =
        (row_len * (BATCH / row_len).clamp(1, BATCH_ROWS), size_of_val(out));
    parallel::for_each_rows(out, row_len, COST * row_len, |first, out| {
        let input = &input[first * row_len..][..out.len()];
        let mut sink = Sink::new(cast_slice_mut(out), result_bytes);
        for (start, rows) in (0..).step_by(batch * size_of::<T>()).zip(input.chunks(batch)) {
            sink.write(start..start + size_of_val(rows), |out| {
                softmax_rows(rows, row_len, log, cast_slice_mut(out));
            });
        }
    });
}

fn softmax_rows<T: Real + Ordered>(input: &[T], row_len: usize, log: bool, out: &mut [T]) {
    vectorize(
        #[inline(always)]
        |isa| {
            // With the maximum taken off, the exponential cannot overflow.
            let mut maxima = [T::ZERO; BATCH_ROWS];
            let rows = || input.chunks_exact(row_len);
            let count = input.len() / row_len;
            fold_runs::<T, T, MaxOfNumbers>(input, row_len, &mut maxima[..count]);
            for ((out, row), &max) in out.chunks_exact_mut(row_len).zip(rows()).zip(&maxima) {
                out.iter_mut().zip(row).for_each(|(out, &x)| *out = x - max);
            }
            exponentiate(isa, out, input.as_ptr_range().end);
            let mut totals = [T::ZERO; BATCH_ROWS];
            if count > 1 {
                fold_runs::<T, T, Sum>(out, row_len, &mut totals[..count]);
            } else {
                for piece in out.chunks(2 * BATCH) {
                    totals[0] = totals[0] + fold_run::<T, T, Sum>(piece);
                }
            }
            let folded = maxima.iter().zip(&totals);
            for ((out, row), (&max, &total)) in
                out.chunks_exact_mut(row_len).zip(rows()).zip(folded)
            {
                if log {
                    let log_total = total.ln();
                    out.iter_mut().zip(row).for_each(|(out, &x)| *out = x - max - log_total);
                } else {
                    let scale = total.recip();
                    out.iter_mut().for_each(|out| *out = *out * scale);
                }
            }
        },
    );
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

/// Meanwhile the memory has nothing to do, so it is asked for as many elements from `next` on.
#[inline(always)]
fn exponentiate<T: Real>(isa: Isa, values: &mut [T], next: *const T) {
    const GROUP: usize = 32;
    let (groups, rest) = values.as_chunks_mut::<GROUP>();
    for (number, group) in groups.iter_mut().enumerate() {
        for line in 0..size_of_val(group) / 64 {
            prefetch(next.wrapping_add(number * GROUP).wrapping_byte_add(64 * line));
        }
        for x in group {
            *x = T::fast_exp(isa, *x);
        }
    }
    for x in rest {
        *x = T::fast_exp(isa, *x);
    }
}

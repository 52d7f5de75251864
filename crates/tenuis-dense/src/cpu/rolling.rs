//! The sums of sliding windows.
//!
//! As many neighbouring windows as each is long share one boundary. Each is a sum backwards from
//! there plus one forwards, so nothing is ever subtracted (van Herk, 1992).

use bytemuck::cast_slice_mut;
use tenuis_core::device::{Flat, Lanes};
use tenuis_core::kernel::tuning::COLUMN_STRIPE;
use tenuis_core::kernel::{Storage, Workspace, parallel};
use tenuis_core::with_type;

use super::fold::{Sum, fold_row, vectorize_if_hot};
use super::number::Number;

/// The dtype is `i64`, `f32` or `f64`.
pub(crate) fn rolling_sum(input: Flat<'_>, lanes: Lanes, window: usize, out: &mut Storage) {
    let dtype = input.dtype();
    with_type!(dtype in [I64, F32, F64], |T| sums::<T>(input.as_slice(), lanes, window, out.as_mut_slice()));
}

fn sums<T: Number>(input: &[T], Lanes { len, inner, .. }: Lanes, window: usize, out: &mut [T]) {
    let (count, rows) = (len - window + 1, parallel::task_len(2 * inner).next_multiple_of(window));
    parallel::for_each(out.chunks_mut(rows * inner).enumerate(), |(task, mut out)| {
        let (mut block, mut start) = (task * rows / count, task * rows % count);
        let mut workspace = Workspace::new(inner.min(COLUMN_STRIPE) * size_of::<T>());
        while let Some(part) = out.split_off_mut(..out.len().min((count - start) * inner))
            && !part.is_empty()
        {
            let values = input[(block * len + start) * inner..].chunks(window * inner);
            let neighbours = values.clone().zip(values.skip(1).chain([&[][..]]));
            let groups = part.chunks_mut(window * inner).zip(neighbours);
            match inner {
                1 => groups.for_each(|(out, (before, after))| of_numbers(before, after, out)),
                _ => vectorize_if_hot::<T, _>(
                    #[inline(always)]
                    || {
                        for (out, (before, after)) in groups {
                            of_rows([before, after], inner, cast_slice_mut(&mut workspace), out);
                        }
                    },
                ),
            }
            (block, start) = (block + 1, 0);
        }
    });
}

/// The windows that start `before` a boundary, which is one window long.
#[inline]
fn of_numbers<T: Number>(before: &[T], after: &[T], out: &mut [T]) {
    let (own, shared) = before.split_at(out.len());
    let mut total = shared.iter().rfold(T::ZERO, |total, &value| total.plus(value));
    for (out, &value) in out.iter_mut().zip(own).rev() {
        total = total.plus(value);
        *out = total;
    }
    total = T::ZERO;
    for (out, &value) in out[1..].iter_mut().zip(after) {
        total = total.plus(value);
        *out = out.plus(total);
    }
}

/// The same for rows of `width`, with room for the `totals` of a stripe of columns.
#[inline(always)]
fn of_rows<T: Number>([before, after]: [&[T]; 2], width: usize, totals: &mut [T], out: &mut [T]) {
    for stripe in parallel::ranges(width, totals.len()) {
        let totals = &mut totals[..stripe.len()];
        let starts = |len: usize| (stripe.start..len).step_by(width);
        totals.fill(T::ZERO);
        for start in starts(before.len()).rev() {
            match out.get_mut(start..start + totals.len()) {
                Some(out) => take_in(totals, &before[start..], out, |_, total| total),
                None => fold_row::<T, T, Sum>(totals, &before[start..]),
            }
        }
        totals.fill(T::ZERO);
        for start in starts(out.len() - width) {
            take_in(totals, &after[start..], &mut out[start + width..], T::plus);
        }
    }
}

#[inline(always)]
fn take_in<T: Number>(totals: &mut [T], values: &[T], out: &mut [T], update: impl Fn(T, T) -> T) {
    for ((total, &value), out) in totals.iter_mut().zip(values).zip(out) {
        *total = total.plus(value);
        *out = update(*out, *total);
    }
}

//! Sorting the elements themselves, which needs no positions.

use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::{cast, cast_slice_mut};
use tenuis_core::device::Flat;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::tuning::QUICKSORT_TASK;
use tenuis_core::kernel::{Storage, parallel};
use tenuis_core::{Result, with_type};

use super::{Keyed, keyed_dtype, sort};
use crate::cpu::{through, with_cast};

/// Writes each row in ascending order, with the bits that a stable sort gives.
pub(crate) fn sort_values(input: Flat<'_>, row_len: usize, out: &mut Storage) -> Result<()> {
    let dtype = keyed_dtype(input.dtype());
    with_cast(input, dtype, |input| {
        through(dtype, out, |out| {
            let task_len = QUICKSORT_TASK.next_multiple_of(row_len);
            with_type!(dtype in [I32, I64, F32, F64], |T| {
                let tasks = input.as_slice().chunks(task_len).zip(out.as_mut_slice().chunks_mut(task_len));
                parallel::for_each(tasks, |(values, out)| sort_rows::<T>(values, row_len, out));
            });
            Ok(())
        })
    })
}

fn sort_rows<T: Keyed>(values: &[T], row_len: usize, keys: &mut [T::Key]) {
    let loses_bits = AtomicBool::new(false);
    parallel::for_each_rows(keys, 1, 1, |first, keys| {
        let is_lossy = vectorize(
            #[inline(always)]
            |_| {
                let mut lost = T::Key::default();
                for (key, &value) in keys.iter_mut().zip(&values[first..]) {
                    *key = value.key();
                    lost = lost | (cast::<T, T::Key>(T::from_key(*key)) ^ cast(value));
                }
                lost != T::Key::default()
            },
        );
        loses_bits.fetch_or(is_lossy, Ordering::Relaxed);
    });
    keys.chunks_mut(row_len).for_each(|row| sort(row, row_len));
    parallel::for_each_rows(keys, 1, 1, |_, keys| {
        vectorize(
            #[inline(always)]
            |_| keys.iter_mut().for_each(|key| *key = cast(T::from_key(*key))),
        );
    });
    if loses_bits.into_inner() {
        for (values, sorted) in values.chunks(row_len).zip(cast_slice_mut(keys).chunks_mut(row_len))
        {
            restore(values, T::Key::default(), sorted);
            restore(values, num_traits::Bounded::max_value(), sorted);
        }
    }
}

/// Puts back the elements that share a key, as zeros and NaNs do, in their first order.
fn restore<T: Keyed>(values: &[T], key: T::Key, sorted: &mut [T]) {
    let mut next = sorted.partition_point(|value| value.key() < key);
    let end = sorted.partition_point(|value| value.key() <= key);
    for &value in values {
        // Every element is written and only the wanted ones are kept, which needs no branch.
        let Some(slot) = sorted[..end].get_mut(next) else { break };
        *slot = value;
        next += usize::from(value.key() == key);
    }
}

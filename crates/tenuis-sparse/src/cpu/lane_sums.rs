//! The sum of each lane's values.

use std::ops::Range;

use tenuis_core::kernel::simd::Simd;
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::{Index, parallel};
use tenuis_core::{Result, with_vectors};
use tenuis_dense::prelude::*;

use super::strip::add_terms;
use super::{Lanes, Output, Real, dispatch, is_tuned};
use crate::pattern::Compressed;

pub(crate) fn lane_sums(pattern: &Compressed, values: &Dense) -> Result<Option<Dense>> {
    if values.ndim() != 1 || !is_tuned(values.dtype(), values.device()) {
        return Ok(None);
    }
    let values = values.contiguous()?;
    dispatch!(values.dtype(), pattern.indices.dtype(), sums(pattern, &values)).map(Some)
}

fn sums<T: Real, I: Index>(pattern: &Compressed, values: &Dense) -> Result<Dense> {
    let (lanes, values) = (Lanes::<I>::of(pattern), values.flat().as_slice::<T>());
    let (mut out, tasks) = (Output::<T>::new(lanes.count())?, lanes.tasks(4));
    let parts = parallel::split_mut(out.slice(), tasks.iter().map(Range::len));
    parallel::for_each(tasks.iter().zip(parts), |(run, out)| {
        let offsets = lanes.indptr[run.start..].array_windows();
        with_vectors!(|simd| for (out, [start, end]) in out.iter_mut().zip(offsets) {
            *out = sum(simd, values, start.position()..end.position());
        });
    });
    Ok(out.finish())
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

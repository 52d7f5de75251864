//! Running sums and products.

use tenuis_core::internal::sum::LONGEST_RUN;
use tenuis_core::internal::{Flat, Lanes, ReduceOp, Storage, Workspace, parallel};
use tenuis_core::{DType, c64, c128, with_type};

use super::fold::{Fold, Prod, Sum, vectorize_if_hot};
use super::number::{Number, convert};

/// The most neighbouring lanes that are scanned together, so that their totals stay in the cache.
const STRIPE: usize = 4096;

/// Fewer lanes than this do not fill the widest vectors' loop, and only pay for entering it.
const NARROW: usize = 32;

pub(super) fn scan(op: ReduceOp, input: Flat<'_>, lanes: Lanes, out: &mut Storage) {
    let (dtype, is_long) = (input.dtype(), lanes.len > LONGEST_RUN);
    let scan = match (op, dtype) {
        (ReduceOp::Sum, DType::F32) if is_long => scan_as::<f32, f64, Sum>,
        (ReduceOp::Sum, DType::C64) if is_long => scan_as::<c64, c128, Sum>,
        _ => with_type!(dtype in [I64, F32, F64, C64, C128], |T| match op {
            ReduceOp::Prod => scan_as::<T, T, Prod>,
            _ => scan_as::<T, T, Sum>,
        }),
    };
    scan(input, lanes, out);
}

/// Scans elements of type `T`, with totals of type `A`.
fn scan_as<T: Number, A: Number, F: Fold<A>>(input: Flat<'_>, lanes: Lanes, out: &mut Storage) {
    let (input, inner, block) = (input.as_slice::<T>(), lanes.inner, lanes.len * lanes.inner);
    parallel::for_each_rows(out.as_mut_slice::<T>(), block, block, |first, out| {
        let mut workspace = Workspace::default();
        for (out, values) in out.chunks_exact_mut(block).zip(input[first * block..].chunks(block)) {
            out[..inner].copy_from_slice(&values[..inner]);
            if inner == 1 {
                let mut total = convert(values[0]);
                for (out, &value) in out.iter_mut().zip(values).skip(1) {
                    *out = take_in::<T, A, F>(&mut total, value);
                }
                continue;
            }
            for stripe in parallel::ranges(inner, STRIPE) {
                let totals: &mut [A] =
                    bytemuck::cast_slice_mut(workspace.first(stripe.len() * size_of::<A>()));
                for (total, &value) in totals.iter_mut().zip(&values[stripe.start..]) {
                    *total = convert(value);
                }
                let rows = (&values[stripe.start..], &mut out[stripe.start..]);
                if stripe.len() < NARROW {
                    scan_rows::<T, A, F>(totals, rows, inner);
                } else {
                    vectorize_if_hot::<T>(
                        #[inline(always)]
                        || scan_rows::<T, A, F>(totals, rows, inner),
                    );
                }
            }
        }
    });
}

/// Takes in each row after the first. They start `stride` apart.
#[inline(always)]
fn scan_rows<T: Number, A: Number, F: Fold<A>>(
    totals: &mut [A],
    (values, out): (&[T], &mut [T]),
    stride: usize,
) {
    for start in (stride..out.len()).step_by(stride) {
        for (total, (out, &value)) in
            totals.iter_mut().zip(out[start..].iter_mut().zip(&values[start..]))
        {
            *out = take_in::<T, A, F>(total, value);
        }
    }
}

#[inline(always)]
fn take_in<T: Number, A: Number, F: Fold<A>>(total: &mut A, value: T) -> T {
    *total = F::combine(*total, convert(value));
    convert(*total)
}

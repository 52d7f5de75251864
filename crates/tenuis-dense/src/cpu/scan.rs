//! Running sums and products.

use tenuis_core::backend::ReduceOp;
use tenuis_core::device::{Flat, Lanes};
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::tuning::{COLUMN_STRIPE, NARROW_ROW, SCAN_BLOCK};
use tenuis_core::kernel::{Storage, Workspace, parallel};
use tenuis_core::{DType, c64, c128, with_type};

use super::fold::{Fold, Prod, Sum, vectorize_if_hot};
use super::number::{Number, convert};

/// The running sums of this many neighbours fill one vector of `f64`.
const GROUP: usize = 8;

pub(super) fn scan(op: ReduceOp, input: Flat<'_>, lanes: Lanes, out: &mut Storage) {
    let (dtype, is_long) = (input.dtype(), lanes.len > LONGEST_RUN);
    let scan = match (op, dtype) {
        (ReduceOp::Sum, DType::F32) if is_long && lanes.inner == 1 => long_sums::<f32, f64>,
        (ReduceOp::Sum, DType::C64) if is_long && lanes.inner == 1 => long_sums::<c64, c128>,
        (ReduceOp::Sum, DType::F64) if is_long && lanes.inner == 1 => long_sums::<f64, f64>,
        (ReduceOp::Sum, DType::I64) if is_long && lanes.inner == 1 => long_sums::<i64, i64>,
        (ReduceOp::Sum, DType::F32) if is_long => scan_as::<f32, f64, Sum>,
        (ReduceOp::Sum, DType::C64) if is_long => scan_as::<c64, c128, Sum>,
        _ => with_type!(dtype in [I64, F32, F64, C64, C128], |T| match op {
            ReduceOp::Prod => scan_as::<T, T, Prod>,
            _ => scan_as::<T, T, Sum>,
        }),
    };
    scan(input, lanes, out);
}

/// Running sums along contiguous lanes, with totals of the wider type `A`.
///
/// A lane is cut into blocks, each of which is scanned from the total of those before it. If threads
/// share a lane, a first pass finds those totals. It adds in the order of the scan, so sharing
/// changes no bit, and the sums of terms that are not negative never fall.
fn long_sums<T: Number, A: Number>(input: Flat<'_>, lanes: Lanes, out: &mut Storage) {
    let (input, len) = (input.as_slice::<T>(), lanes.len);
    let is_shared = lanes.outer < parallel::threads() && len > SCAN_BLOCK;
    parallel::for_each_rows(out.as_mut_slice::<T>(), len, len, |first, out| {
        for (out, values) in out.chunks_exact_mut(len).zip(input[first * len..].chunks(len)) {
            let (blocks, mut before) = (values.chunks(SCAN_BLOCK), A::ZERO);
            let tasks = blocks.clone().zip(out.chunks_mut(SCAN_BLOCK));
            if !is_shared {
                tasks.for_each(|(values, out)| before = scan_block(before, values, out));
                continue;
            }
            let mut starts = parallel::map(blocks, block_total::<T, A>);
            for start in &mut starts {
                (*start, before) = (before, before.plus(*start));
            }
            parallel::for_each(tasks.zip(starts), |((values, out), before)| {
                scan_block(before, values, out);
            });
        }
    });
}

/// The total of a block's whole groups. Only the last block of a lane has more.
fn block_total<T: Number, A: Number>(values: &[T]) -> A {
    vectorize(
        #[inline(always)]
        |_| {
            let mut total = A::ZERO;
            for group in values.as_chunks().0 {
                total = total.plus(group_sums::<T, A>(group)[GROUP - 1]);
            }
            total
        },
    )
}

/// Writes the running sums that follow `before`, and returns the last.
fn scan_block<T: Number, A: Number>(before: A, values: &[T], out: &mut [T]) -> A {
    vectorize(
        #[inline(always)]
        |_| {
            // A local copy cannot overlap the output, which lets the stores be vectorised.
            let (before, mut total) = (before, A::ZERO);
            let ((groups, rest), (out, last)) = (values.as_chunks(), out.as_chunks_mut::<GROUP>());
            for (out, group) in out.iter_mut().zip(groups) {
                let sums = group_sums::<T, A>(group);
                for at in 0..GROUP {
                    out[at] = convert(before.plus(total.plus(sums[at])));
                }
                total = total.plus(sums[GROUP - 1]);
            }
            for (out, &value) in last.iter_mut().zip(rest) {
                total = total.plus(convert(value));
                *out = convert(before.plus(total));
            }
            before.plus(total)
        },
    )
}

/// The running sums within a group. They do not wait for the groups before, so groups overlap.
#[inline(always)]
fn group_sums<T: Number, A: Number>(group: &[T; GROUP]) -> [A; GROUP] {
    let mut sums = [convert::<T, A>(group[0]); GROUP];
    for at in 1..GROUP {
        sums[at] = sums[at - 1].plus(convert(group[at]));
    }
    sums
}

/// Scans elements of type `T`, with totals of type `A`.
fn scan_as<T: Number, A: Number, F: Fold<A>>(input: Flat<'_>, lanes: Lanes, out: &mut Storage) {
    let (input, inner, block) = (input.as_slice::<T>(), lanes.inner, lanes.len * lanes.inner);
    parallel::for_each_rows(out.as_mut_slice::<T>(), block, block, |first, out| {
        if inner == 1 {
            return scan_runs::<T, A, F>(&input[first * block..][..out.len()], block, out);
        }
        let mut workspace = Workspace::default();
        for (out, values) in out.chunks_exact_mut(block).zip(input[first * block..].chunks(block)) {
            out[..inner].copy_from_slice(&values[..inner]);
            for stripe in parallel::ranges(inner, COLUMN_STRIPE) {
                let totals: &mut [A] =
                    bytemuck::cast_slice_mut(workspace.first(stripe.len() * size_of::<A>()));
                for (total, &value) in totals.iter_mut().zip(&values[stripe.start..]) {
                    *total = convert(value);
                }
                let rows = (&values[stripe.start..], &mut out[stripe.start..]);
                if stripe.len() < NARROW_ROW {
                    scan_rows::<T, A, F>(totals, rows, inner);
                } else {
                    vectorize_if_hot::<T, _>(
                        #[inline(always)]
                        || scan_rows::<T, A, F>(totals, rows, inner),
                    );
                }
            }
        }
    });
}

/// Each step of a run waits for the one before, so four runs take their steps together.
fn scan_runs<T: Number, A: Number, F: Fold<A>>(values: &[T], len: usize, out: &mut [T]) {
    #[inline(always)]
    fn together<T: Number, A: Number, F: Fold<A>, const RUNS: usize>(
        values: &[T],
        len: usize,
        out: &mut [T],
    ) {
        let mut runs = out.chunks_exact_mut(len).zip(values.chunks_exact(len));
        while runs.len() >= RUNS {
            let mut group: [_; RUNS] = std::array::from_fn(|_| {
                let (out, values) = runs.next().expect("they were counted");
                out[0] = values[0];
                (convert::<T, A>(values[0]), &values[..len], &mut out[..len])
            });
            for at in 1..len {
                for (total, values, out) in &mut group {
                    out[at] = take_in::<T, A, F>(total, values[at]);
                }
            }
        }
    }
    let grouped = out.len() / (4 * len) * (4 * len);
    together::<T, A, F, 4>(values, len, &mut out[..grouped]);
    together::<T, A, F, 1>(&values[grouped..], len, &mut out[grouped..]);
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

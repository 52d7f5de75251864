//! The position of each lane's extreme.
//!
//! The extremes are found first, by the reduction, and then searched for. Both passes vectorise,
//! which one pass that tracks value and position does not.

use tenuis_core::backend::ReduceOp;
use tenuis_core::device::{Flat, Lanes};
use tenuis_core::kernel::tuning::{ARG_SEARCH_BLOCK, ARG_STRIPE};
use tenuis_core::kernel::{Storage, parallel};
use tenuis_core::{DType, Device, Result, with_type};

use super::fold::vectorize_if_hot;
use super::number::Ordered;

pub(super) fn arg_reduce(op: ReduceOp, input: Flat, lanes: Lanes, out: &mut [i64]) -> Result<()> {
    if lanes.len == 1 {
        parallel::for_each(out.chunks_mut(parallel::TASK_COST), |out| out.fill(0));
        return Ok(());
    }
    super::with_cast(input, input.dtype().widened(), |input| {
        let dtype = if input.dtype() == DType::Bool { DType::U8 } else { input.dtype() };
        let mut extremes = Storage::scratch(dtype, out.len(), &Device::cpu())?;
        super::reduce::reduce(op, input, lanes, &mut extremes)?;
        let task_len = parallel::task_len(lanes.len).max(lanes.inner.min(ARG_STRIPE));
        parallel::for_each(out.chunks_mut(task_len).enumerate(), |(task, out)| {
            let first = task * task_len;
            with_type!(dtype in [U8, I8, I16, I32, I64, F32, F64], |T| {
                let extremes = &extremes.flat().as_slice()[first..];
                search::<T>(input.as_slice(), lanes, first, extremes, out);
            });
        });
        Ok(())
    })
}

/// Searches the lanes from number `first` on.
fn search<T: Ordered>(input: &[T], lanes: Lanes, first: usize, extremes: &[T], out: &mut [i64]) {
    let Lanes { len, inner, .. } = lanes;
    vectorize_if_hot::<T>(
        #[inline(always)]
        || {
            if inner == 1 {
                let runs = input[first * len..].chunks_exact(len);
                for ((out, run), &extreme) in out.iter_mut().zip(runs).zip(extremes) {
                    *out = search_run(run, extreme) as i64;
                }
                return;
            }
            let mut done = 0;
            while done < out.len() {
                let (block, column) = ((first + done) / inner, (first + done) % inner);
                let part = done..out.len().min(done + inner - column);
                let rows = input[block * len * inner..][..len * inner].chunks_exact(inner);
                // From the last row up, so that the first match is written last.
                for (position, row) in rows.enumerate().rev() {
                    let pairs = row[column..].iter().zip(&extremes[part.clone()]);
                    for (out, (&value, &extreme)) in out[part.clone()].iter_mut().zip(pairs) {
                        *out = if matches(value, extreme) { position as i64 } else { *out };
                    }
                }
                done = part.end;
            }
        },
    );
}

/// A lane that holds a NaN has NaN as its extreme.
#[inline(always)]
fn matches<T: Ordered>(value: T, extreme: T) -> bool {
    (value == extreme) | value.is_unordered()
}

#[inline(always)]
fn search_run<T: Ordered>(run: &[T], extreme: T) -> usize {
    for (number, stretch) in run.chunks(ARG_SEARCH_BLOCK).enumerate() {
        let mut found = u32::MAX;
        for (&value, position) in stretch.iter().zip(0..ARG_SEARCH_BLOCK as u32) {
            found = found.min(if matches(value, extreme) { position } else { u32::MAX });
        }
        if found != u32::MAX {
            return number * ARG_SEARCH_BLOCK + found as usize;
        }
    }
    unreachable!("a lane holds its extreme")
}

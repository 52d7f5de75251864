//! The position of each lane's extreme.
//!
//! The extremes are found first, by the reduction, and then searched for. Both passes vectorise,
//! which one pass that tracks value and position does not.

use bytemuck::{cast_slice, cast_slice_mut};
use tenuis_core::backend::ReduceOp;
use tenuis_core::device::{Flat, Lanes};
use tenuis_core::kernel::tuning::{ARG_LONG_RUN, ARG_STRIPE};
use tenuis_core::kernel::{Buffer, Storage, parallel};
use tenuis_core::{DType, Device, Result, with_type};

use super::fold::{Loops, vectorize_if_hot};
use super::number::Ordered;

/// So many elements are tested without a branch, which vectorises.
const GROUP: usize = 32;

pub(super) fn arg_reduce(op: ReduceOp, input: Flat, lanes: Lanes, out: &mut [i64]) -> Result<()> {
    if lanes.len == 1 {
        parallel::for_each(out.chunks_mut(parallel::TASK_COST), |out| out.fill(0));
        return Ok(());
    }
    super::with_cast(input, input.dtype().widened(), |input| {
        let dtype = if input.dtype() == DType::Bool { DType::U8 } else { input.dtype() };
        if lanes.inner == 1 && lanes.len > ARG_LONG_RUN {
            return with_type!(dtype in [U8, I8, I16, I32, I64, F32, F64], |T| {
                search_long::<T>(Loops::new(op, dtype), input.as_slice(), lanes.len, out)
            });
        }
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

/// A long run is read once for the extreme of each block. Then one block is left to search.
fn search_long<T: Ordered>(loops: Loops, input: &[u8], len: usize, out: &mut [i64]) -> Result<()> {
    let fold = |values: &[T]| {
        let mut extreme = [T::ZERO];
        (loops.runs)(cast_slice(values), values.len(), cast_slice_mut(&mut extreme));
        extreme[0]
    };
    parallel::try_for_each_rows(out, 1, len, |first, out| {
        let mut extremes = Buffer::<T>::scratch(len.div_ceil(ARG_LONG_RUN))?;
        for (out, run) in out.iter_mut().zip(cast_slice::<u8, T>(input)[first * len..].chunks(len))
        {
            parallel::for_each_rows(&mut extremes, 1, ARG_LONG_RUN, |first, extremes| {
                let blocks = run[first * ARG_LONG_RUN..].chunks(ARG_LONG_RUN);
                extremes.iter_mut().zip(blocks).for_each(|(extreme, block)| *extreme = fold(block));
            });
            let extreme = fold(&extremes);
            let start = ARG_LONG_RUN * search_run(&extremes, extreme);
            *out = (start + search_run(&run[start..], extreme)) as i64;
        }
        Ok(())
    })
}

/// Searches the lanes from number `first` on.
fn search<T: Ordered>(input: &[T], lanes: Lanes, first: usize, extremes: &[T], out: &mut [i64]) {
    let Lanes { len, inner, .. } = lanes;
    vectorize_if_hot::<T, _>(
        #[inline(always)]
        || {
            if inner == 1 {
                for ((number, out), &extreme) in (first..).zip(out).zip(extremes) {
                    *out = search_run(&input[number * len..], extreme) as i64;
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

/// The position of the first match, of which there is one. The values may go on past their lane.
#[inline(always)]
fn search_run<T: Ordered>(values: &[T], extreme: T) -> usize {
    let (groups, rest) = values.as_chunks::<GROUP>();
    for (number, group) in groups.iter().enumerate() {
        let mut found = 0_u32;
        for (bit, &value) in group.iter().enumerate() {
            found |= u32::from(matches(value, extreme)) << bit;
        }
        if found != 0 {
            return number * GROUP + found.trailing_zeros() as usize;
        }
    }
    values.len() - rest.len() + rest.iter().take_while(|&&value| !matches(value, extreme)).count()
}

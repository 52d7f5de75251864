//! Elementwise functions of small contiguous operands, for which a plan would cost more than the
//! arithmetic.

use bytemuck::{bytes_of, cast_slice_mut};
use tenuis_core::device::{Input, View};
use tenuis_core::kernel::tuning::REPEATED_ROW_BYTES;
use tenuis_core::kernel::tuning::{MAP_LONG_LINE, MAP_TILE};
use tenuis_core::kernel::{Layout, Storage, Stored, Workspace, parallel};
use tenuis_core::{BinaryOp, DType, with_type};

use super::binary;
use super::traverse::{Loop, MOST_INPUTS};
use crate::cpu::strided::repeat;

/// Whether [`small_pair`] takes operands of these sizes in bytes.
#[inline]
pub(crate) fn is_small_pair(whole: usize, row: usize) -> bool {
    whole > 0 && whole <= if row == whole { parallel::TASK_COST } else { REPEATED_ROW_BYTES }
}

/// A function of `whole` and of `row` repeated to its length, both in the dtype of the loop.
#[inline(always)]
pub(crate) fn small_pair(op: BinaryOp, dtype: DType, whole: &[u8], row: &[u8], out: &mut [u8]) {
    if row.len() == whole.len() {
        return binary::kernel(op, dtype)(whole, row, out);
    }
    let mut rows = [0_u128; REPEATED_ROW_BYTES / size_of::<u128>()];
    let rows = &mut cast_slice_mut(&mut rows)[..whole.len()];
    repeat(row, rows);
    binary::kernel(op, dtype)(whole, rows, out);
}

/// Runs the loop without a plan, if that can be done. One input may be a scalar or a repeated row,
/// and one the output itself.
#[inline(always)]
pub(super) fn run(
    function: &Loop,
    inputs: &[Input],
    out: &mut Storage,
    layout: &Layout,
) -> Option<()> {
    let size = layout.size();
    let is_one_task = size.saturating_mul(function.cost) <= parallel::TASK_COST;
    if !is_one_task || !layout.is_contiguous() || out.dtype() != function.writes {
        return None;
    }
    let element = function.writes.size();
    let out = &mut out.as_mut_slice()[layout.offset() * element..][..size * element];
    let (mut repeated, mut saved) = (Workspace::default(), Workspace::default());
    let (mut for_repeats, mut for_output) = (Some(&mut repeated), Some(&mut saved));
    let (mut slices, mut line) = ([&[][..]; MOST_INPUTS], size);
    for ((slice, input), &dtype) in slices.iter_mut().zip(inputs).zip(function.reads) {
        *slice = match input {
            Input::Array(view) if view.storage.dtype() == dtype => {
                let period = period(view.layout, layout)?;
                let bytes = first_bytes(view, period);
                if period == size {
                    bytes
                } else if period >= MAP_LONG_LINE {
                    line = for_repeats.take().and(Some(period))?;
                    bytes
                } else {
                    let copies = for_repeats.take().filter(|_| size <= MAP_TILE)?;
                    let copies = copies.first(size * dtype.size());
                    repeat(bytes, copies);
                    copies
                }
            }
            Input::Scalar(value) => {
                line = size.min(MAP_TILE / 4);
                let copies = for_repeats.take()?.first(line * dtype.size());
                with_type!(dtype, |T| repeat(bytes_of(&T::from_scalar(*value)), copies));
                copies
            }
            Input::Output if size <= MAP_TILE && dtype == function.writes => {
                let copy = for_output.take()?.first(out.len());
                copy.copy_from_slice(out);
                copy
            }
            _ => return None,
        };
    }
    if line == size {
        (function.kernel)(&slices, out);
    } else {
        run_by_lines(function, &slices[..inputs.len()], line, out);
    }
    Some(())
}

/// The input that is only `line` elements long starts again with each line.
fn run_by_lines(function: &Loop, inputs: &[&[u8]], line: usize, out: &mut [u8]) {
    let element = function.writes.size();
    let mut slices = [&[][..]; MOST_INPUTS];
    for (start, out) in (0..).step_by(line).zip(out.chunks_mut(line * element)) {
        for ((slice, input), dtype) in slices.iter_mut().zip(inputs).zip(function.reads) {
            let start = if input.len() == line * dtype.size() { 0 } else { start };
            *slice = &input[start * dtype.size()..][..out.len() / element * dtype.size()];
        }
        (function.kernel)(&slices, out);
    }
}

#[inline(always)]
fn first_bytes<'a>(view: &View<'a>, count: usize) -> &'a [u8] {
    let size = view.storage.dtype().size();
    &view.storage.bytes()[view.layout.offset() * size..][..count * size]
}

/// How many neighbouring elements, repeated end to end, make up an input once it is broadcast.
#[inline(always)]
fn period(own: &Layout, whole: &Layout) -> Option<usize> {
    if !own.is_contiguous() {
        return own.is_constant().then_some(1);
    }
    (own.size() == whole.size() || is_row_of(own.shape(), whole.shape())).then_some(own.size())
}

/// Whether an array of shape `part` broadcasts to `whole` by being repeated end to end.
#[inline]
fn is_row_of(part: &[usize], whole: &[usize]) -> bool {
    let leading_ones = part.iter().take_while(|&&len| len == 1).count();
    part[leading_ones..].iter().rev().zip(whole.iter().rev()).all(|(a, b)| a == b)
}

//! Reductions along one axis.
//!
//! A lane is cut into pieces that are folded on their own, and the partial results are then reduced
//! the same way. That is a tree, so rounding errors grow with the logarithm of the length, and its
//! pieces are the tasks, so the threads do not change the order of additions.

use tenuis_core::backend::ReduceOp;
use tenuis_core::device::{Flat, Lanes};
use tenuis_core::kernel::tuning::{COLUMN_STRIPE, NARROW_ROW, REDUCE_DEPTH};
use tenuis_core::kernel::{Buffer, Storage, Workspace, parallel};
use tenuis_core::{DType, Result};

use super::fold::Loops;
use super::prepared::Routine;

/// The bytes of neighbouring elements.
#[derive(Clone, Copy)]
struct Values<'a> {
    dtype: DType,
    bytes: &'a [u8],
}

pub(super) fn reduce(op: ReduceOp, input: Flat<'_>, lanes: Lanes, out: &mut Storage) -> Result<()> {
    let input = Values { dtype: input.dtype(), bytes: input.as_slice() };
    fold_tree(op, input, lanes, out.dtype(), out.as_mut_slice())
}

/// [`reduce`] from one dtype to another, ready to be called on bytes.
pub(super) fn routine(op: ReduceOp, from: DType, lanes: Lanes, to: DType) -> Routine {
    let is_one_task = lanes.outer * lanes.len <= parallel::TASK_COST;
    if lanes.inner == 1 && lanes.len <= piece_len(lanes) && is_one_task {
        let runs = Loops::new(op, from).runs;
        return Box::new(move |inputs, out| {
            runs(inputs[0], lanes.len, out);
            Ok(())
        });
    }
    Box::new(move |inputs, out| {
        fold_tree(op, Values { dtype: from, bytes: inputs[0] }, lanes, to, out)
    })
}

/// Writes the results, which are of `dtype`.
fn fold_tree(
    op: ReduceOp,
    input: Values,
    lanes: Lanes,
    dtype: DType,
    out: &mut [u8],
) -> Result<()> {
    let pieces = lanes.len.div_ceil(piece_len(lanes));
    if pieces == 1 {
        fold_pieces(op, input, lanes, dtype, out);
        return Ok(());
    }
    let mut partial = Buffer::scratch(out.len() * pieces)?;
    fold_pieces(op, input, lanes, dtype, &mut partial);
    fold_tree(op, Values { dtype, bytes: &partial }, Lanes { len: pieces, ..lanes }, dtype, out)
}

/// How many rows are joined into one.
fn joined(lanes: Lanes) -> usize {
    NARROW_ROW.div_ceil(lanes.inner)
}

fn piece_len(lanes: Lanes) -> usize {
    REDUCE_DEPTH * joined(lanes)
}

/// Writes the `[outer, pieces, inner]` partial results.
fn fold_pieces(op: ReduceOp, input: Values, lanes: Lanes, dtype: DType, out: &mut [u8]) {
    let size = dtype.size();
    let results = parallel::long_task_len(out.len() / size, lanes.len.min(piece_len(lanes)));
    let results = if lanes.inner <= COLUMN_STRIPE {
        results.next_multiple_of(lanes.inner)
    } else {
        COLUMN_STRIPE
    };
    let tasks = out.chunks_mut(results * size).enumerate();
    parallel::for_each(tasks, |(task, out)| {
        fold_task(op, input, lanes, task * results, dtype, out);
    });
}

/// Writes the partial results, which are of `dtype`, from number `first` on.
fn fold_task(
    op: ReduceOp,
    input: Values,
    lanes: Lanes,
    first: usize,
    dtype: DType,
    mut out: &mut [u8],
) {
    let (Lanes { len, inner, .. }, piece_len, joined) = (lanes, piece_len(lanes), joined(lanes));
    let (loops, values) = (Loops::new(op, input.dtype), input.bytes);
    let (value_size, size) = (input.dtype.size(), dtype.size());
    if inner == 1 && len <= piece_len {
        return (loops.runs)(&values[first * len * value_size..], len, out);
    }
    let pieces = len.div_ceil(piece_len);
    let (row, mut column) = (first / inner, first % inner);
    let (mut lane_start, mut start) = (row / pieces * len, row % pieces * piece_len);
    let mut workspace = Workspace::default();
    while !out.is_empty() {
        let count = piece_len.min(len - start);
        let piece = &values[((lane_start + start) * inner + column) * value_size..];
        let results;
        // The whole pieces of one lane are neighbouring runs.
        let together = if inner == 1 { (len - start) / count } else { 1 };
        let bytes = out.len().min(together * (inner - column) * size);
        (results, out) = std::mem::take(&mut out).split_at_mut(bytes);
        if inner == 1 {
            (loops.runs)(piece, count, results);
        } else if joined > 1 && count > 4 * joined {
            // The totals of the joined rows, and one of those left over, are rows to fold in turn.
            let (totals, wide_rows) = (workspace.first((joined + 1) * bytes), count / joined);
            let (wide, last) = totals.split_at_mut(joined * bytes);
            (loops.rows)(piece, wide_rows, joined * inner, wide);
            let left_over = &piece[wide_rows * joined * inner * value_size..];
            (loops.rows)(left_over, count % joined, inner, last);
            (Loops::new(op, dtype).rows)(totals, joined + 1, inner, results);
        } else {
            (loops.rows)(piece, count, inner, results);
        }
        (column, start) = (0, start + together * count);
        if start >= len {
            (lane_start, start) = (lane_start + len, 0);
        }
    }
}

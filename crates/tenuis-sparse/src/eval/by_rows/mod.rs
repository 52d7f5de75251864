//! The operations, expressed in the CPU's general kernels over [`Rows`].
//!
//! Each function gives `None` for what it leaves to the general definition: arrays on a device,
//! lists of coordinates with far more lanes than entries, and what touches dense axes alone.

mod elementwise;
mod filter;
mod index;
mod layout;
mod listed;
mod reduce;
#[cfg(test)]
mod tests;

pub(super) use elementwise::{add_to, read};
pub(crate) use filter::nonzero_positions;
pub(super) use filter::{diagonal, retain, without_zeros};
pub(super) use reduce::softmax;
use tenuis_core::Result;
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_dense::prelude::*;

use super::convert::restructure;
use crate::Array;
use crate::cpu::rows::Rows;
use crate::format::{Format, Signature, Structure};
use crate::sparse::Sparse;

/// The value in an `Option`, or else the function gives `Ok(None)`.
macro_rules! served {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => return Ok(None),
        }
    };
}
use served;

/// A dense primitive whose first operand is sparse.
pub(super) fn primitive(
    op: &Primitive,
    inputs: &[&Array],
    result: &Signature,
) -> Result<Option<Array>> {
    use Primitive::*;
    let x = served!(inputs[0].as_sparse().filter(|x| x.values().device().is_cpu()));
    let sparse = match op {
        Reduce { op, axes, .. } => return reduce::reduce(*op, x, axes, result),
        ArgReduce { op, axis } => return reduce::arg_reduce(*op, x, *axis, result),
        &ArgSort { descending, keep } => {
            return reduce::first_positions(x, descending, keep, result);
        }
        _ if !result.is_sparse() || result.structure.is_semi_structured() => None,
        _ if result.structure.indexed == 0 || result.ty.shape.contains(&0) => None,
        _ if let Some(listed) = listed::primitive(op, x, inputs, result)? => Some(listed),
        Reshape(_) | Permute(_) if let Some(cells) = by_cells(op, x, result)? => Some(cells),

        Binary(op) => elementwise::binary(*op, x, served!(inputs[1].as_sparse()), result)?,
        Concat { axis } => layout::concat(inputs, *axis, result)?,
        Reshape(_) => layout::reshape(x, result)?,
        Permute(order) => layout::permute(x, order, result)?,
        Broadcast(_) => layout::broadcast(x, result)?,
        Triangle { upper, offset } => filter::triangle(x, *upper, *offset)?,
        Slice(spans) => index::slice(x, spans, result)?,
        SetSlice(spans) => index::set_slice(x, spans, inputs[1])?,
        Take { axis } => index::take(x, &inputs[1].elements()?, *axis, result)?,
        IndexAdd { axis } => index::index_add(x, inputs[1], inputs[2], *axis)?,
        _ => None,
    };
    Ok(sparse.map(Array::from))
}

/// A rearrangement that takes the rows of a row-sparse matrix apart. CSR is the quickest way there.
fn by_cells(op: &Primitive, x: &Sparse, result: &Signature) -> Result<Option<Sparse>> {
    let is_rows = x.format() == Format::RowSparse && x.shape.len() == 2 && x.suits(Format::Csr);
    if !is_rows || result.structure != Structure::plain(Format::Coo, result.ty.shape.len()) {
        return Ok(None);
    }
    let moved = Array::apply(op.clone(), &[&restructure(x, Structure::CSR)?.into()])?;
    restructure(served!(moved.as_sparse()), result.structure).map(Some)
}

/// Which axis of [`Rows`] an axis of the array is, or the reverse.
fn stored_axis(Structure { format, indexed }: Structure, axis: usize) -> usize {
    match indexed.checked_sub(2) {
        Some(row) if (row..indexed).contains(&axis) => format.orient([row, row + 1])[axis - row],
        _ => axis,
    }
}

fn is_by_columns(structure: Structure) -> bool {
    structure.format.orient([false, true])[0]
}

/// How many cells of the array one position on an axis of [`Rows`] stands for.
fn block_side(structure: Structure, axis: usize) -> usize {
    let within = (stored_axis(structure, axis) + 2).checked_sub(structure.indexed);
    structure.format.block().zip(within).map_or(1, |(block, within)| block[within])
}

/// The array with the cells of its blocks as entries.
fn unblocked(x: &Sparse) -> Result<Sparse> {
    restructure(x, Structure { format: x.format().ungrouped().unblocked(), ..x.structure })
}

fn finished(rows: Rows, result: &Signature) -> Result<Option<Sparse>> {
    rows.into_sparse(&result.ty.shape, result.structure).map(Some)
}

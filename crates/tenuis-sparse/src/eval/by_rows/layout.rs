//! Joins and rearrangements.

use tenuis_core::backend::element_count;
use tenuis_core::{Result, Shape};
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_dense::prelude::*;

use super::{block_side, finished, restructure, served, stored_axis};
use crate::Array;
use crate::cpu::rows::{Rows, is_affordable};
use crate::format::{Format, Signature, Structure};
use crate::sparse::Sparse;

pub(super) fn concat(parts: &[&Array], axis: usize, result: &Signature) -> Result<Option<Sparse>> {
    let Signature { ty, structure } = result;
    structure.ensure_holds(&ty.shape)?;
    let (sparse, mut rows) = (parts.iter().filter_map(|part| part.as_sparse()), Vec::new());
    let average = sparse.clone().map(Sparse::stored).sum::<usize>() / parts.len();
    for part in sparse {
        if axis >= structure.indexed || structure.ensure_holds(&part.shape).is_err() {
            return Ok(None);
        }
        let part = served!(Rows::beside(&restructure(part, *structure)?, average)?);
        rows.push(part.holding(part.values.cast(ty.dtype)?));
    }
    finished(Rows::join(&rows, stored_axis(*structure, axis))?, result)
}

/// To COO, whose entries are those of CSR in the same order.
pub(super) fn reshape(x: &Sparse, result: &Signature) -> Result<Option<Sparse>> {
    let (shape, indexed) = (&result.ty.shape, result.structure.indexed);
    let slice = |shape: &[usize], indexed: usize| element_count(&shape[indexed..]).ok();
    if result.structure.format != Format::Coo
        || slice(shape, indexed) != slice(&x.shape, x.structure.indexed)
        || element_count(&shape[..indexed]).is_err()
    {
        return Ok(None);
    }
    let rows = served!(row_major(x)?);
    let values = rows.values.reshape([&[rows.len()], &shape[indexed..]].concat())?;
    finished(rows.holding(values), result)
}

/// The cells in row-major order.
pub(super) fn row_major(x: &Sparse) -> Result<Option<Rows>> {
    match x.format().ungrouped().is_compressed() {
        true if x.format() != Format::Csr && !x.suits(Format::Csr) => Ok(None),
        true => Rows::of(&restructure(x, Structure { format: Format::Csr, ..x.structure })?),
        false => Rows::of(x),
    }
}

/// Of the axes that number the lanes.
pub(super) fn permute(x: &Sparse, order: &[usize], result: &Signature) -> Result<Option<Sparse>> {
    let (Structure { format, indexed }, rank) = (x.structure, order.len());
    let kept = if format.is_compressed() && result.structure.format != Format::Coo { 2 } else { 1 };
    let stays = |axis: usize| order[axis] == axis;
    if indexed <= kept || !(indexed - kept..rank).all(stays) {
        return Ok(None);
    }
    let rows = served!(if kept == 2 { Rows::of(x)? } else { row_major(x)? });
    let order = Primitive::Permute(order[..indexed - 1].into());
    finished(rows.rearranged(|numbers| Dense::apply(order, &[&numbers]))?, result)
}

/// Along the axes that number the lanes, and the dense ones.
pub(super) fn broadcast(x: &Sparse, result: &Signature) -> Result<Option<Sparse>> {
    let Signature { ty, structure } = result;
    let (added, last) = (ty.shape.len() - x.shape.len(), structure.indexed - 1);
    let is_stretched = |axis: usize| axis < added || x.shape[axis - added] != ty.shape[axis];
    let has_blocks = x.format().block().is_some();
    if structure.format != x.format()
        || is_stretched(stored_axis(*structure, last))
        || has_blocks && is_stretched(stored_axis(*structure, last - 1))
    {
        return Ok(None);
    }
    let len = |axis| ty.shape[stored_axis(*structure, axis)] / block_side(*structure, axis);
    let (rows, grid): (_, Shape) = (served!(Rows::of(x)?), (0..last).map(len).collect());
    let copies = served!(element_count(&grid).ok()) / rows.pattern.lanes();
    if !structure.format.is_compressed()
        && !is_affordable(copies * rows.pattern.lanes(), copies.saturating_mul(rows.len()))
    {
        return Ok(None);
    }
    let rows = rows.rearranged(|numbers| numbers.broadcast_to(grid))?;
    let leading = &rows.values.shape()[..if has_blocks { 3 } else { 1 }];
    let values = rows.values.broadcast_to([leading, &ty.shape[last + 1..]].concat())?;
    finished(rows.holding(values.contiguous()?), result)
}

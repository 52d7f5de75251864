//! The entries that a test keeps.

use tenuis_core::backend::{Dims, Span, element_count};
use tenuis_core::kernel::Buffer;
use tenuis_core::{BinaryOp, Result};
use tenuis_dense::backend::iota;
use tenuis_dense::prelude::*;

use super::layout::row_major;
use super::{block_side, finished, is_by_columns, served, stored_axis, unblocked};
use crate::cpu::rows::{List, Marks, Rows, Source, is_affordable};
use crate::format::{Format, Signature, Structure};
use crate::sparse::Sparse;

/// The marked entries of a coalesced array. If that is all, they keep their pattern.
fn kept(x: &Sparse, marks: &Marks) -> Result<Option<Sparse>> {
    if marks.are_all_set() {
        return Ok(Some(x.clone()));
    }
    match List::of(x)? {
        Some(list) => list.keep_in_place(marks, x).map(Some),
        None => served!(Rows::of(x)?).kept(marks)?.into_sparse(&x.shape, x.structure).map(Some),
    }
}

/// Marks the entries from one diagonal up to another. All axes are indexed, and there are no blocks.
fn mark_diagonals(x: &Sparse, bounds: [i64; 2]) -> Result<Option<Marks>> {
    match List::of(x)? {
        Some(list) => list.mark_diagonals(bounds).map(Some),
        None => {
            served!(Rows::of(x)?).mark_between(&diagonal_weights(x.structure), bounds).map(Some)
        }
    }
}

/// The weights that give the number of the diagonal that an entry is on, or a block's corner.
fn diagonal_weights(structure: Structure) -> Vec<isize> {
    let weight = |axis: usize| match structure.indexed - stored_axis(structure, axis) {
        1 => block_side(structure, axis) as isize,
        2 => -(block_side(structure, axis) as isize),
        _ => 0,
    };
    (0..structure.indexed).map(weight).collect()
}

pub(super) fn triangle(x: &Sparse, upper: bool, offset: isize) -> Result<Option<Sparse>> {
    let (x, rank, offset) = (&*x.coalesced()?, x.shape.len(), offset as i64);
    let ramp = |len: usize| iota::<Dense>(len, &Device::cpu());
    // The diagonal of each item's corner, and that of each of its cells from there.
    let (weights, within) = match (x.format().block(), rank - x.structure.indexed) {
        (None, 0) => {
            let bounds = if upper { [offset, i64::MAX] } else { [i64::MIN, offset] };
            return kept(x, &served!(mark_diagonals(x, bounds)?));
        }
        (None, 1) => {
            let weight = |axis: usize| -isize::from(stored_axis(x.structure, axis) + 2 == rank);
            ((0..rank - 1).map(weight).collect(), ramp(x.shape[rank - 1])?)
        }
        (Some([height, width]), 0) => {
            (diagonal_weights(x.structure), ramp(width)?.try_sub(ramp(height)?.unsqueeze(1)?)?)
        }
        _ => return Ok(None),
    };
    let (rows, keeps) =
        (served!(Rows::of(x)?), if upper { BinaryOp::GreaterEqual } else { BinaryOp::LessEqual });
    let corners = rows.weighted(&weights, 0, DType::I64)?;
    let [nearest, furthest] = match upper {
        true => [within.min(..)?, within.max(..)?],
        false => [within.max(..)?, within.min(..)?],
    };
    let has_cell =
        |cell: Dense, corners: &Dense| Marks::of(&corners.try_add(cell)?.binary(keeps, offset)?);
    let marks = has_cell(furthest, &corners)?;
    let (mut rows, corners) = (rows.kept(&marks)?, marks.select(&corners)?);

    let are_cut = has_cell(nearest, &corners)?.inverted()?;
    if are_cut.count() > 0 {
        let mut column = Dims::from_elem(1, rows.values.ndim());
        column[0] = are_cut.count();
        let limits = are_cut.select(&corners)?.binary_reversed(BinaryOp::Sub, offset)?;
        let is_kept = within.binary(keeps, limits.reshape(&column[..])?)?;
        let cut = is_kept.if_else(are_cut.select(&rows.values)?, false)?;
        are_cut.overwrite(&mut rows.values, &cut)?;
    }
    rows.into_sparse(&x.shape, x.structure).map(Some)
}

pub(in crate::eval) fn diagonal(
    x: &Sparse,
    offset: isize,
    result: &Signature,
) -> Result<Option<Sparse>> {
    let (x, Signature { ty, structure }) = (&*x.coalesced()?, result);
    let (last, bounds) = (ty.shape.len() - 1, [offset as i64; 2]);
    if ty.shape.contains(&0) {
        return Ok(None);
    }
    if let Some([height, width]) = x.format().block() {
        let rows = served!(Rows::of(x)?);
        let corners = [bounds[0] - width as i64 + 1, bounds[1] + height as i64 - 1];
        let band = served!(kept(x, &rows.mark_between(&diagonal_weights(x.structure), corners)?)?);
        return diagonal(&unblocked(&band)?, offset, result);
    }
    // A row has at most one entry on the diagonal, so its number tells which that is.
    let skipped =
        if (offset < 0) == is_by_columns(x.structure) { 0 } else { offset.unsigned_abs() };
    let marks = served!(mark_diagonals(x, bounds)?);
    let Some(list) = List::of(x)? else {
        let rows = served!(Rows::of(x)?).kept(&marks)?;
        return finished(rows.lanes_as_places(skipped, ty.shape[last])?, result);
    };
    let along = Source::Within(last, Span::run(skipped, ty.shape[last]));
    let sources = Vec::from_iter((0..last).map(|axis| Source::shifted(axis, 0)).chain([along]));
    list.kept(&marks)?.into_sparse(&sources, &ty.shape, *structure).map(Some)
}

/// The entries at these positions of axis 0 of a coalesced array.
pub(in crate::eval) fn retain(x: &Sparse, rows: &Dense) -> Result<Option<Sparse>> {
    let is_served = x.format() != Format::RowSparse && rows.device().is_cpu();
    if !is_served || !is_affordable(x.shape[0], x.stored() + rows.shape()[0]) {
        return Ok(None);
    }
    let (axis, flags) = (stored_axis(x.structure, 0), &mut *Buffer::<u8>::zeros(x.shape[0])?);
    rows.contiguous()?.as_slice::<i64>()?.iter().for_each(|&row| flags[row as usize] = 1);
    let side = x.format().block().filter(|_| x.structure.indexed == 2).map_or(1, |block| block[0]);
    let (flags, of_blocks) =
        (&*flags, Vec::from_iter(flags.chunks(side).map(|it| it.contains(&1))));
    let Some(list) = List::of(x)? else {
        let own = served!(Rows::of(x)?);
        let mut own = own.kept(&own.mark_on(axis, |at| of_blocks[at])?)?;
        if side > 1 {
            let weights = [axis == 0, axis == 1].map(isize::from);
            let mut lens = Dims::from_elem(1, own.values.ndim());
            (lens[0], lens[1]) = (of_blocks.len(), side);
            let is_kept = Dense::new(flags)?.cast(DType::Bool)?.reshape(&lens[..])?;
            let is_kept = is_kept.take(&own.weighted(&weights, 0, DType::I64)?, 0)?;
            own.values = is_kept.if_else(&own.values, false)?;
        }
        return own.into_sparse(&x.shape, x.structure).map(Some);
    };
    kept(x, &list.mark_on(0, |at| of_blocks[at])?)
}

/// The array without the items that are all zero.
pub(in crate::eval) fn without_zeros(x: &Sparse) -> Result<Option<Sparse>> {
    let x = &*x.coalesced()?;
    let flags = match x.values().ndim() {
        _ if !x.values().device().is_cpu() => return Ok(None),
        1 => x.values().clone(),
        rank => x.values().any(Vec::from_iter(1..rank as isize))?,
    };
    kept(x, &Marks::of(&flags)?)
}

/// The `i64` row-major positions of the elements that are not zero.
pub(crate) fn nonzero_positions(x: &Sparse) -> Result<Option<Dense>> {
    let (lens, slice) = x.shape.split_at(x.structure.indexed);
    element_count(&x.shape)?;
    let (positions, values) = match List::of(x)? {
        Some(list) => (list.positions(lens)?, list.values),
        None if x.values().device().is_cpu() => {
            let rows = served!(row_major(x)?);
            (rows.positions()?, rows.values)
        }
        None => return Ok(None),
    };
    let cells = match element_count(slice)? {
        1 => positions,
        size => {
            positions.try_mul(size)?.unsqueeze(1)?.try_add(iota::<Dense>(size, &Device::cpu())?)?
        }
    };
    Marks::of(&values)?.select(&cells.flatten()?).map(Some)
}

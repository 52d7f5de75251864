//! Rearrangements, which move coordinates and leave values alone.

use tenuis_core::backend::element_count;
use tenuis_core::{BinaryOp, Result, Shape};
use tenuis_dense::backend::{Type, sliced_diagonal};
use tenuis_dense::prelude::*;

use super::by_rows;
use super::convert::restructure;
use super::index::rows_at;
use crate::Array;
use crate::entries::{Cells, Entries, unravel};
use crate::format::{Signature, Structure};
use crate::pattern::{Compressed, Listed, Pattern};
use crate::sparse::Sparse;

pub(super) fn zeros(ty: &Type, structure: Structure) -> Result<Array> {
    let Structure { format, indexed } = structure;
    if !structure.is_sparse() || structure.is_semi_structured() {
        return Entries::none(ty, indexed)?.build(structure);
    }
    let (lens, slice) = ty.shape.split_at(indexed);
    let zeros =
        |shape: &[usize], longest| Dense::zeros(shape, (DType::index_for(longest), &ty.device));
    let pattern: Pattern = if format.is_compressed() {
        let [lanes, places] = structure.lanes(&ty.shape);
        let lanes = element_count(&[&lens[..indexed - 2], &[lanes]].concat())?;
        let [indptr, indices] = [lanes + 1, 0].map(|len| zeros(&[len], lanes.max(places)));
        Compressed::new(indptr?, indices?, places).into()
    } else {
        Listed::new(zeros(&[indexed, 0], lens.iter().copied().fold(0, usize::max))?, true).into()
    };
    let shape = [0].into_iter().chain(format.block().into_iter().flatten()).chain(slice.to_vec());
    let values = Dense::zeros(Shape::from_iter(shape), (ty.dtype, &ty.device))?;
    Ok(Sparse::new(&ty.shape, structure, pattern, values).into())
}

pub(super) fn reshape(x: &Sparse, result: &Signature) -> Result<Array> {
    let (shape, indexed) = (&result.ty.shape, result.structure.indexed);
    if shape.contains(&0) {
        return zeros(&result.ty, result.structure);
    }
    let slice = |shape: &[usize], indexed: usize| element_count(&shape[indexed..]).ok();
    let keeps_slices = slice(shape, indexed) == slice(&x.shape, x.structure.indexed);
    if keeps_slices && result.structure.format == x.format() && x.format() != crate::Format::Coo {
        let leading = x.values().ndim() - (x.shape.len() - x.structure.indexed);
        let values =
            x.values().reshape([&x.values().shape()[..leading], &shape[indexed..]].concat())?;
        return Ok(Sparse::new(shape, result.structure, x.pattern.clone(), values).into());
    }
    let old = x.entries()?.deepen(if keeps_slices { 0 } else { x.shape.len() })?;
    let coords = recut(&old.cells, &shape[..indexed])?;
    let cells = Cells { shape: shape.clone(), coords, ..old.cells };
    Entries { values: old.values.reshape(cells.values_shape())?, cells, ..old }
        .build(result.structure)
}

/// The coordinates of the same row-major positions in other axes.
fn recut(cells: &Cells, lens: &[usize]) -> Result<Vec<Dense>> {
    let is_long = |len: &&usize| **len != 1;
    if !cells.lens().iter().filter(is_long).eq(lens.iter().filter(is_long)) {
        return unravel(&cells.ravel()?, lens);
    }
    // Only axes of length 1 come and go, which works at any size.
    let mut long = cells.coords.iter().zip(cells.lens()).filter(|(_, len)| is_long(len));
    let mut next = |len| if len == 1 { None } else { long.next() };
    lens.iter()
        .map(|&len| next(len).map_or_else(|| cells.zeros(), |(at, _)| Ok(at.clone())))
        .collect()
}

pub(super) fn permute(x: &Sparse, order: &[usize], result: &Signature) -> Result<Array> {
    let last = x.structure.indexed.saturating_sub(1);
    let swaps_matrix = |(new, &old): (usize, &usize)| match new {
        _ if new == last => old + 1 == last,
        _ if new + 1 == last => old == last,
        _ => old == new,
    };
    let is_transpose = order.iter().enumerate().all(swaps_matrix);
    match &x.pattern {
        Pattern::Compressed(_) | Pattern::Grouped(_) if is_transpose => Ok(x.transposed()?.into()),
        Pattern::Listed(_) if is_transpose && x.structure.indexed == 2 => {
            Ok(x.transposed()?.into())
        }
        _ => x.entries()?.permute(order)?.build(result.structure),
    }
}

pub(super) fn triangle(x: &Sparse, upper: bool, offset: isize) -> Result<Array> {
    let rank = x.shape.len();
    if x.structure.indexed + 2 <= rank {
        let values = if upper { x.values().triu(offset)? } else { x.values().tril(offset)? };
        return Ok(x.holding(values).into());
    }
    let entries = x.entries()?.deepen(rank)?;
    let diagonal = entries.cells.coords[rank - 1].try_sub(&entries.cells.coords[rank - 2])?;
    let keeps = if upper { BinaryOp::GreaterEqual } else { BinaryOp::LessEqual };
    entries.filter(&diagonal.binary(keeps, offset as i64)?)?.build(x.structure)
}

/// The array without the entries, blocks or rows that are all zero.
pub(crate) fn without_zeros(x: &Sparse) -> Result<Sparse> {
    by_rows::without_zeros(x)?.map_or_else(|| without_zero_entries(x), Ok)
}

pub(super) fn without_zero_entries(x: &Sparse) -> Result<Sparse> {
    let entries = x.entries()?;
    let dense_axes: Vec<isize> = (1..entries.values.ndim() as isize).collect();
    entries.filter(&entries.values.any(dense_axes)?)?.build_sparse(x.structure)
}

pub(super) fn diagonal(x: &Sparse, offset: isize, result: &Signature) -> Result<Array> {
    match by_rows::diagonal(&*x.ungrouped()?, offset, result)? {
        Some(diagonal) => Ok(diagonal.into()),
        None => sliced_diagonal(&Array::from(x.clone()), offset),
    }
}

pub(super) fn concat(parts: &[&Array], axis: usize, result: &Signature) -> Result<Array> {
    if let Some(matrix) = join_lanes(parts, axis, result)? {
        return Ok(matrix.into());
    }
    if axis > 0 && result.structure == Structure::ROWS {
        return join_slices(parts, axis, result).map(Array::from);
    }
    let (indexed, mut start) = (result.structure.indexed.max(axis + 1), 0);
    let place = |&part: &&Array| {
        let mut entries = Entries::of(part, indexed)?;
        entries.cells.coords[axis] = entries.cells.coords[axis].try_add(start)?;
        entries.cells.shape = result.ty.shape.clone();
        start += part.shape()[axis];
        Ok(entries)
    };
    result.structure.ensure_holds(&result.ty.shape)?;
    Entries::concat(parts.iter().map(place).collect::<Result<_>>()?)?.build(result.structure)
}

/// Joins row-sparse arrays along a dense axis, with zeros for the rows that a part lacks.
fn join_slices(parts: &[&Array], axis: usize, result: &Signature) -> Result<Sparse> {
    let parts = parts.iter().filter_map(|part| part.as_sparse());
    let parts = parts.map(|part| restructure(part, Structure::ROWS)).collect::<Result<Vec<_>>>()?;
    let rows = Vec::from_iter(parts.iter().map(|part| part.pattern.indices()));
    let rows = Dense::concat(&rows, 1)?.flatten()?.unique()?.values;
    let slices = parts.iter().map(|part| match part.values().shape()[0] == rows.shape()[0] {
        true => Ok(part.values().clone()),
        false => rows_at(part, &rows),
    });
    let values = Dense::concat(&slices.collect::<Result<Vec<_>>>()?, axis as isize)?;
    Sparse::from_rows(&result.ty.shape, &rows, values)
}

/// Joins compressed matrices along their major axis, where their parts just follow one another.
fn join_lanes(parts: &[&Array], axis: usize, result: &Signature) -> Result<Option<Sparse>> {
    let Signature { ty, structure } = result;
    let matrices = parts.iter().map(|part| {
        let part = part.as_sparse().filter(|part| part.structure == *structure)?;
        Some((part.matrix_pattern()?, part.values()))
    });
    let matrices = matrices.collect::<Option<Vec<_>>>();
    let Some(matrices) = matrices.filter(|_| structure.format.orient([0, 1])[0] == axis) else {
        return Ok(None);
    };
    let (mut ends, mut len) = (vec![Dense::zeros(1, (DType::I64, &ty.device))?], 0);
    for (pattern, _) in &matrices {
        ends.push(pattern.indptr.slice(s![1..])?.cast(DType::I64)?.try_add(len)?);
        len += pattern.len();
    }
    let (indices, values): (Vec<_>, Vec<_>) =
        matrices.iter().map(|&(pattern, values)| (&pattern.indices, values)).unzip();
    let ([lanes, places], indices) = (structure.lanes(&ty.shape), Dense::concat(&indices, 0)?);
    let dtype = DType::index_for(len.max(lanes)).promote(indices.dtype());
    let pattern =
        Compressed::new(Dense::concat(&ends, 0)?.cast(dtype)?, indices.cast(dtype)?, places);
    Ok(Some(Sparse::new(&ty.shape, *structure, pattern, Dense::concat(&values, 0)?)))
}

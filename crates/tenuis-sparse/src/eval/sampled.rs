//! Parts of a matrix product: its values at given positions, and its extreme terms.

use tenuis_core::Result;
use tenuis_core::internal::ReduceOp;
use tenuis_dense::internal::{Backend, Primitive};
use tenuis_dense::prelude::*;

use super::convert::restructure;
use super::elementwise::at_stored;
use super::matmul::lanes_of;
use crate::array::{Array, Parts};
use crate::entries::{Cells, Pairs, sample};
use crate::format::{Format, Structure};
use crate::sparse::Sparse;
use crate::{Products, cpu, device};

/// `lhs @ rhs` at the positions of a coalesced pattern (SDDMM).
pub(super) fn sampled_matmul(
    pattern: &Sparse,
    lhs: &Array,
    rhs: &Array,
    dtype: DType,
) -> Result<Array> {
    // Half the cells are wanted, so the whole product is the quicker.
    if pattern.groups().is_some() {
        let product = lhs.matmul_as(rhs, Format::Dense)?.cast(dtype)?;
        return at_stored(pattern, &Primitive::Detach, &[&product]);
    }
    let wide = dtype.widened();
    let values = match (lhs.parts(), rhs.parts()) {
        (Parts::Dense(a), Parts::Dense(b)) if let Some(values) = tuned(pattern, a, b, dtype)? => {
            values
        }
        _ => by_cells(pattern, lhs, rhs, wide)?,
    };
    pattern.holding_cells(&values.cast(dtype)?).map(Array::from)
}

fn tuned(pattern: &Sparse, lhs: &Dense, rhs: &Dense, dtype: DType) -> Result<Option<Dense>> {
    let is_plain = pattern.shape.len() == 2 && lhs.ndim() == 2 && rhs.ndim() == 2;
    let (wide, on_device) = (dtype.widened(), device::is_tuned(dtype, lhs.device()));
    if !is_plain || !(on_device || cpu::is_tuned(wide, lhs.device())) {
        return Ok(None);
    }
    let matrix = match pattern.format() {
        Format::Csr | Format::Csc => pattern.clone(),
        Format::Coo if pattern.structure.indexed == 2 => restructure(pattern, Structure::CSR)?,
        _ => return Ok(None),
    };
    let [by_lane, by_place] = matrix.format().orient([lhs.clone(), rhs.t()?]);
    if on_device {
        return device::sddmm(lanes_of(&matrix), &by_lane, &by_place, dtype);
    }
    let stored = if lhs.dtype() == rhs.dtype() && lhs.dtype().widened() == wide {
        lhs.dtype()
    } else {
        wide
    };
    // Converting or packing a table costs more than gathering a few rows of it.
    let is_costly = |x: &Dense| {
        (x.dtype() != stored || !x.is_contiguous()) && x.shape()[0] > lanes_of(&matrix).len()
    };
    if is_costly(&by_lane) || is_costly(&by_place) {
        return Ok(None);
    }
    cpu::sddmm(lanes_of(&matrix), &*by_lane.packed(stored)?, &*by_place.packed(stored)?).map(Some)
}

pub(super) fn by_cells(pattern: &Sparse, lhs: &Array, rhs: &Array, dtype: DType) -> Result<Dense> {
    let (stored, rank) = (pattern.cells()?, pattern.shape.len());
    let (cells, inner) = (stored.deepen(rank)?, lhs.shape()[lhs.ndim() - 1]);
    // Each factor is read as `[batch…, row or column, inner]`.
    let lines = |axis: usize| {
        let lines = cells.project((0..rank - 2).chain([axis]));
        Cells { shape: [&lines.shape[..], &[inner]].concat().into(), ..lines }
    };
    let (rows, columns) = ((lhs, &lines(rank - 2)), (&rhs.t()?, &lines(rank - 1)));
    let dots = match (rows.0.as_sparse(), columns.0.as_sparse()) {
        (_, Some(sparse)) => sparse_dots((sparse, columns.1), rows, dtype)?,
        (Some(sparse), _) => sparse_dots((sparse, rows.1), columns, dtype)?,
        _ => {
            let read = |(x, lines)| sample(x, lines)?.values.cast(dtype);
            read(rows)?.try_mul(read(columns)?)?.broadcast_to([cells.len, inner])?.sum(1)?
        }
    };
    dots.cast(dtype)?.reshape(stored.values_shape())
}

/// The dot product of each line of a sparse factor with the matching line of the other.
fn sparse_dots(
    (sparse, lines): (&Sparse, &Cells),
    (other, other_lines): (&Array, &Cells),
    dtype: DType,
) -> Result<Dense> {
    let inner_axis = lines.indexed();
    let entries = sparse.entries()?.deepen(sparse.shape.len())?.broadcast(&lines.shape)?;
    let [table, probes] = entries.cells.project(0..inner_axis).joint_keys(lines)?;
    let pairs = Pairs::matching(&table, &probes)?;
    let mut partners = other_lines.take(&pairs.probes)?;
    partners.coords.push(entries.cells.coords[inner_axis].take(&pairs.items, 0)?);
    let found = sample(other, &partners)?;
    let mut terms = entries.values.take(&pairs.items, 0)?.cast(dtype)?.try_mul(found.values)?;
    if let Some(is_stored) = found.is_stored {
        terms = is_stored.if_else(terms, false)?;
    }
    Dense::apply(Primitive::Segment(ReduceOp::Sum), &[&terms, &pairs.offsets])
}

pub(super) fn extreme_term(op: ReduceOp, matrix: &Sparse, rhs: &Array) -> Result<Array> {
    let by_rows = restructure(matrix, Structure::CSR)?;
    let (pattern, rhs) = (lanes_of(&by_rows), rhs);
    let terms = by_rows
        .values()
        .unsqueeze(1)?
        .try_mul(rhs.take(&Array::from(&pattern.indices), 0)?.into_dense()?)?;
    let fold = |op, x: &Dense| Dense::apply(Primitive::Segment(op), &[x, &pattern.indptr]);
    let best = fold(op, &terms)?.take(&pattern.lane_of_each()?, 0)?;
    let is_best = terms.equal(best)?.logical_or(terms.isnan()?)?;
    let places = is_best.if_else(pattern.indices.unsqueeze(1)?, pattern.places)?;
    fold(ReduceOp::Min, &places)?.cast(DType::I64).map(Array::from)
}

//! Operations along axes: group the entries that share a lane, and account for its absent zeros.

use tenuis_core::backend::{Dims, ReduceOp};
use tenuis_core::{BinaryOp, Result, UnaryOp};
use tenuis_dense::backend::{Backend, Primitive, iota};
use tenuis_dense::prelude::*;

use super::by_rows;
use crate::Array;
use crate::api::softmax_of_dense;
use crate::entries::{Cells, Entries, Groups};
use crate::format::Signature;
use crate::sparse::Sparse;

pub(super) fn reduce(
    op: ReduceOp,
    x: &Sparse,
    axes: &[usize],
    result: &Signature,
) -> Result<Array> {
    let Signature { ty, structure } = result;
    if axes.iter().any(|&axis| x.shape[axis] == 0) {
        return Array::full(&ty.shape, op.identity().unwrap_or(0.into()), (ty.dtype, &ty.device));
    }
    let (x, indexed) = (x.coalesced()?, x.structure.indexed);
    let (sparse_axes, dense_axes) = axes.split_at(axes.partition_point(|&axis| axis < indexed));
    let within = dense_axes.iter().map(|axis| axis - indexed + 1).collect();
    let keep = ty.shape.len() == x.shape.len();
    let values = x.cell_values()?.cast(op.promote(x.values().dtype())?.result.widened())?;
    let values = match dense_axes {
        [] => values,
        _ => Dense::apply(Primitive::Reduce { op, axes: within, keep }, &[&values])?,
    };
    if sparse_axes.is_empty() && structure.is_sparse() {
        let leading = &x.values().shape()[..x.values().ndim() + indexed - x.shape.len()];
        let values = values.cast(ty.dtype)?.reshape([leading, &ty.shape[indexed..]].concat())?;
        return x.ungrouped()?.with_values(values).map(Array::from);
    }
    if op == ReduceOp::Sum
        && let Some(sums) = sum_in_place(&x, &values, sparse_axes)?
    {
        return sums.cast(ty.dtype)?.reshape(ty.shape.clone()).map(Array::from);
    }

    let cells = x.cells()?;
    let lanes = cells.project((0..indexed).filter(|axis| !sparse_axes.contains(axis)));
    let (lanes, values) = if op == ReduceOp::Sum && !structure.is_sparse() {
        (lanes, values)
    } else {
        let groups = Groups::of(&lanes.keys()?)?;
        let lane_len =
            sparse_axes.iter().fold(1_usize, |len, &axis| len.saturating_mul(x.shape[axis]));
        let (folded, lens) = (groups.fold(fold_of(op), &values)?, [lane_len, values.shape()[0]]);
        (groups.distinct(&lanes)?, with_zeros(op, folded, lens, || groups.sizes())?)
    };
    let mut cells = Cells { shape: ty.shape.clone(), ..lanes };
    for &axis in sparse_axes.iter().filter(|_| keep) {
        cells.coords.insert(axis, cells.zeros()?);
    }
    Entries { cells, values, least_index: x.index_dtype() }.build(*structure)?.cast(ty.dtype)
}

/// The sums whose terms are already side by side: of everything, or of each compressed lane.
fn sum_in_place(x: &Sparse, values: &Dense, axes: &[usize]) -> Result<Option<Dense>> {
    if axes.len() == x.structure.indexed {
        return values.sum(0).map(Some);
    }
    let is_minor = x.format().block().is_none() && axes == [x.format().orient([0, 1])[1]];
    let Some(pattern) = x.matrix_pattern().filter(|_| is_minor) else { return Ok(None) };
    Dense::apply(Primitive::Segment(ReduceOp::Sum), &[values, &pattern.indptr]).map(Some)
}

/// The fold that gives a reduction of values that have its result's dtype.
pub(super) fn fold_of(op: ReduceOp) -> ReduceOp {
    match op {
        ReduceOp::Any => ReduceOp::Max,
        ReduceOp::All => ReduceOp::Min,
        other => other,
    }
}

/// Folds a zero into the results of the lanes whose `sizes` fall short of their length. They have so
/// many entries in all.
pub(super) fn with_zeros(
    op: ReduceOp,
    folded: Dense,
    [lane_len, entries]: [usize; 2],
    sizes: impl FnOnce() -> Result<Dense>,
) -> Result<Dense> {
    let with_zero = match op {
        ReduceOp::Sum => return Ok(folded),
        ReduceOp::Any => return folded.maximum(false),
        ReduceOp::Prod | ReduceOp::All => folded.zeros_like()?,
        ReduceOp::Max => folded.maximum(false)?,
        ReduceOp::Min => folded.minimum(false)?,
    };
    if entries < lane_len {
        return Ok(with_zero);
    }
    let is_full = sizes()?.equal(lane_len)?;
    let mut column = Dims::from_elem(1, folded.ndim());
    column[0] = folded.shape()[0];
    is_full.reshape(&column[..])?.if_else(folded, with_zero)
}

pub(super) fn arg_reduce(
    op: ReduceOp,
    x: &Sparse,
    axis: usize,
    result: &Signature,
) -> Result<Array> {
    let (rank, len) = (x.shape.len(), x.shape[axis]);
    let others = (0..rank).filter(|&other| other != axis);
    let entries = x.entries()?.deepen(rank)?;
    let entries =
        entries.take(&entries.cells.project(others.clone().chain([axis])).keys()?.argsort(0)?)?;
    let (lanes, at, values) =
        (entries.cells.project(others), &entries.cells.coords[axis], &entries.values);
    let groups = Groups::of(&lanes.keys()?)?;
    let (ids, best) = (groups.ids()?, groups.fold(op, values)?);

    let is_best = values.equal(best.take(&ids, 0)?)?.logical_or(values.isnan()?)?;
    let first_best = groups.fold(ReduceOp::Min, &is_best.if_else(at, len)?)?;
    // The first absent position is the first that an entry's rank in its lane falls short of.
    let ranks = iota::<Dense>(lanes.len, &lanes.device)?.try_sub(groups.starts.take(&ids, 0)?)?;
    let gaps = groups.fold(ReduceOp::Min, &at.equal(&ranks)?.if_else(len, ranks)?)?;
    let first_absent = gaps.minimum(groups.sizes()?)?;

    let loses = if op == ReduceOp::Max { BinaryOp::Less } else { BinaryOp::Greater };
    let zero_wins = best.binary(loses, false)?.logical_and(first_absent.less(len)?)?;
    let ties = best.equal(false)?.if_else(first_absent.minimum(&first_best)?, first_best)?;
    let winners = Entries::new(groups.distinct(&lanes)?, zero_wins.if_else(first_absent, ties)?);
    winners.build(result.structure)?.reshape(result.ty.shape.clone())
}

pub(super) fn softmax(x: &Sparse, axis: usize, log: bool) -> Result<Array> {
    let indexed = x.structure.indexed;
    if axis >= indexed {
        let result = softmax_of_dense(&x.cell_values()?, (axis - indexed + 1) as isize, log)?;
        return x.holding_cells(&result).map(Array::from);
    }
    by_rows::softmax(x, axis, log)?
        .map_or_else(|| softmax_by_groups(x, axis, log), Ok)
        .map(Array::from)
}

pub(super) fn softmax_by_groups(x: &Sparse, axis: usize, log: bool) -> Result<Sparse> {
    let others: Dims = (0..x.structure.indexed).filter(|&other| other != axis).collect();
    let groups = Groups::of(&x.cells()?.project(others.into_iter()).keys()?)?;
    let (ids, fold) = (groups.ids()?, |op, values: &Dense| groups.fold(op, values));
    x.holding_cells(&normalized(&x.cell_values()?, log, &fold, &|results| results.take(&ids, 0))?)
}

/// The softmax of values, given how to `fold` each lane's, and to `spread` the results over them.
pub(super) fn normalized(
    values: &Dense,
    log: bool,
    fold: &dyn Fn(ReduceOp, &Dense) -> Result<Dense>,
    spread: &dyn Fn(&Dense) -> Result<Dense>,
) -> Result<Dense> {
    let dtype = values.dtype().inexact();
    let values = values.cast(dtype.widened())?;
    // A lane of -∞ alone counts as empty: it is not shifted, and its zeros are divided by 1.
    let largest = fold(ReduceOp::Max, &values)?;
    let is_empty = largest.equal(f64::NEG_INFINITY)?;
    let shifts = spread(&is_empty.if_else(0, largest)?)?;
    let shifted = shifts.apply_owned(Primitive::Binary(BinaryOp::Sub), &[&values], &[])?;
    let totals = |powers: &Dense| is_empty.if_else(1, fold(ReduceOp::Sum, powers)?);
    let (mut result, op, totals) = if log {
        let totals = totals(&shifted.exp()?)?.log()?;
        (shifted, BinaryOp::Sub, totals)
    } else {
        let powers = shifted.apply_owned(Primitive::Unary(UnaryOp::Exp), &[], &[])?;
        let totals = totals(&powers)?;
        (powers, BinaryOp::Div, totals)
    };
    result.apply_assign(Primitive::Binary(op), &[&spread(&totals)?])?;
    result.cast(dtype)
}

/// The sum of all elements, if that is what `op` takes. It needs no pattern.
pub(super) fn sum_of_all(op: &Primitive, x: &Array, result: &Signature) -> Result<Option<Dense>> {
    let (Primitive::Reduce { op: ReduceOp::Sum, axes, .. }, Some(x)) = (op, x.as_sparse()) else {
        return Ok(None);
    };
    // Duplicates of other dtypes round, wrap or saturate as they are merged.
    let is_plain = x.is_coalesced() || matches!(x.values().dtype(), DType::F32 | DType::F64);
    let total = || x.values().sum(..)?.cast(result.ty.dtype)?.reshape(result.ty.shape.clone());
    (is_plain && axes.len() == x.shape.len() && !result.is_sparse()).then(total).transpose()
}

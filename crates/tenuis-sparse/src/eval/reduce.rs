//! Operations along axes: group the entries that share a lane, and account for its absent zeros.

use tenuis_core::backend::{Dims, ReduceOp};
use tenuis_core::{BinaryOp, Result};
use tenuis_dense::backend::{Backend, Primitive, iota};
use tenuis_dense::prelude::*;

use crate::api::softmax_of_dense;
use crate::entries::{Cells, Entries, Groups};
use crate::format::Signature;
use crate::sparse::Sparse;
use crate::{Array, cpu};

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
        (groups.distinct(&lanes)?, fold_with_zeros(op, &groups, &values, lane_len)?)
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
    let by_segments =
        || Dense::apply(Primitive::Segment(ReduceOp::Sum), &[values, &pattern.indptr]);
    cpu::lane_sums(pattern, values)?.map_or_else(by_segments, Ok).map(Some)
}

/// Folds each group, and a zero with those that have fewer than `lane_len` items.
fn fold_with_zeros(
    op: ReduceOp,
    groups: &Groups,
    values: &Dense,
    lane_len: usize,
) -> Result<Dense> {
    let fold = match op {
        ReduceOp::Any => ReduceOp::Max,
        ReduceOp::All => ReduceOp::Min,
        other => other,
    };
    let folded = groups.fold(fold, values)?;
    let with_zero = match op {
        ReduceOp::Sum | ReduceOp::Any => return Ok(folded),
        ReduceOp::Prod | ReduceOp::All => folded.zeros_like()?,
        ReduceOp::Max => folded.maximum(false)?,
        ReduceOp::Min => folded.minimum(false)?,
    };
    let is_full = groups.sizes()?.equal(lane_len.min(values.shape()[0] + 1))?;
    let column: Vec<_> = [groups.count()].into_iter().chain(vec![1; folded.ndim() - 1]).collect();
    is_full.reshape(column)?.if_else(folded, with_zero)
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
    let (values, indexed) = (x.cell_values()?, x.structure.indexed);
    let dtype = values.dtype().inexact();
    if axis >= indexed {
        let result = softmax_of_dense(&values, (axis - indexed + 1) as isize, log)?;
        return x.holding_cells(&result).map(Array::from);
    }
    let others: Dims = (0..indexed).filter(|&other| other != axis).collect();
    let groups = Groups::of(&x.cells()?.project(others.into_iter()).keys()?)?;
    let (ids, values) = (groups.ids()?, values.cast(dtype.widened())?);
    // A lane of -∞ alone counts as empty: it is not shifted, and its zeros are divided by 1.
    let largest = groups.fold(ReduceOp::Max, &values)?;
    let is_empty = largest.equal(f64::NEG_INFINITY)?;
    let shifted = values.try_sub(is_empty.if_else(0, largest)?.take(&ids, 0)?)?;
    let powers = shifted.exp()?;
    let totals = is_empty.if_else(1, groups.fold(ReduceOp::Sum, &powers)?)?;
    let result = match log {
        true => shifted.try_sub(totals.log()?.take(&ids, 0)?)?,
        false => powers.try_div(totals.take(&ids, 0)?)?,
    };
    x.holding_cells(&result.cast(dtype)?).map(Array::from)
}

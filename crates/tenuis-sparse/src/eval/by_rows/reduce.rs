//! Operations along the places of lanes, or across lanes.

use tenuis_core::backend::{Dims, ReduceOp, element_count};
use tenuis_core::{Result, Shape};
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_dense::prelude::*;

use super::{block_side, restructure, served, stored_axis, unblocked};
use crate::Array;
use crate::cpu::rows::{List, Marks, Rows, is_affordable, unravel};
use crate::eval::reduce::{fold_of, normalized, with_zeros};
use crate::format::{Format, Signature, Structure};
use crate::pattern::Listed;
use crate::sparse::Sparse;

/// Rows whose lanes are each all the entries that are folded together, or `across` places.
struct Folding {
    rows: Rows,
    is_across: bool,
    /// How many items, stored or not, go into each result.
    len: usize,
}

impl Folding {
    /// Of neighbouring axes of the rows that include the last or the one before.
    fn of(x: &Sparse, axes: &[usize]) -> Result<Option<Self>> {
        let (&first, &last) = served!(axes.first().zip(axes.last()));
        let places = x.structure.indexed - 1;
        if last + 1 < places || last - first >= axes.len() || x.shape.contains(&0) {
            return Ok(None);
        }
        let lens = axes
            .iter()
            .map(|&axis| x.shape[stored_axis(x.structure, axis)] / block_side(x.structure, axis));
        let rows = match if first == 0 { List::of(x)? } else { None } {
            Some(list) => list.as_one_lane(places, x.shape[places])?,
            None => served!(Rows::of(x)?).joined(first)?,
        };
        Ok(Some(Self { rows, is_across: last < places, len: lens.fold(1, usize::saturating_mul) }))
    }

    /// The fold of each result's stored values, on axis 0.
    fn fold(&self, op: ReduceOp, values: &Dense) -> Result<Option<Dense>> {
        let rows = self.rows.holding(values.clone());
        if !self.is_across {
            return rows.fold_along(op).map(Some);
        }
        if let Some(folded) = rows.fold_across(op)? {
            return folded.flatten().map(Some);
        }
        if op != ReduceOp::Sum {
            return Ok(None);
        }
        let zeros =
            Dense::zeros(Shape::from(values.shape()).with(0, self.count()?), values.dtype())?;
        zeros.index_add(&self.targets()?, values, 0).map(Some)
    }

    /// How many results there are.
    fn count(&self) -> Result<usize> {
        let (lanes, places) = (self.rows.pattern.lanes(), self.rows.pattern.places);
        element_count(&[lanes, if self.is_across { places } else { 1 }])
    }

    /// How many entries each result has.
    fn sizes(&self) -> Result<Dense> {
        if self.is_across { self.rows.count_across()?.flatten() } else { self.rows.sizes() }
    }

    /// The result that each entry goes into across lanes.
    fn targets(&self) -> Result<Dense> {
        match self.rows.pattern.lanes() {
            1 => Ok(self.rows.pattern.indices.clone()),
            _ => self.rows.positions(),
        }
    }

    /// Each entry's item of the results.
    fn spread(&self, results: &Dense) -> Result<Dense> {
        if self.is_across { results.take(&self.targets()?, 0) } else { self.rows.spread(results) }
    }

    /// The number of marked entries that each result has.
    fn count_marked(&self, marks: &Marks) -> Result<Dense> {
        let nothing = Dense::zeros([self.rows.len(), 0], DType::U8)?;
        Self { rows: self.rows.holding(nothing).kept(marks)?, ..*self }.sizes()
    }
}

pub(super) fn reduce(
    op: ReduceOp,
    x: &Sparse,
    axes: &[usize],
    result: &Signature,
) -> Result<Option<Array>> {
    let (Signature { ty, structure }, indexed) = (result, x.structure.indexed);
    let (sparse_axes, dense_axes) = axes.split_at(axes.partition_point(|&axis| axis < indexed));
    let mut stored: Dims = sparse_axes.iter().map(|&axis| stored_axis(x.structure, axis)).collect();
    stored.sort_unstable();
    let folding = served!(Folding::of(x, &stored)?);
    let rows = &folding.rows;
    if structure.is_sparse() && !is_affordable(served!(folding.count().ok()), rows.len()) {
        return Ok(None);
    }

    let leading = if x.format().block().is_some() { 3 } else { 1 };
    let in_blocks = sparse_axes.iter().filter(|&&axis| leading == 3 && axis + 2 >= indexed);
    let within: Dims = (in_blocks.map(|axis| axis + 3 - indexed))
        .chain(dense_axes.iter().map(|axis| axis + leading - indexed))
        .collect();
    let counts = matches!(op, ReduceOp::Any | ReduceOp::All)
        || op == ReduceOp::Sum && rows.values.dtype() == DType::Bool;
    let folded = if counts && rows.values.ndim() == 1 {
        let count = folding.count_marked(&Marks::of(&rows.values)?)?;
        if op == ReduceOp::All { count.equal(folding.len.min(rows.len() + 1))? } else { count }
    } else {
        let mut values = rows.values.cast(op.promote(rows.values.dtype())?.result.widened())?;
        if !within.is_empty() {
            values = Dense::apply(Primitive::Reduce { op, axes: within, keep: false }, &[&values])?;
        }
        let Some(folded) = folding.fold(fold_of(op), &values)? else {
            return if leading == 3 { reduce(op, &unblocked(x)?, axes, result) } else { Ok(None) };
        };
        with_zeros(op, folded, [folding.len, rows.len()], || folding.sizes())?
    };

    if !structure.is_sparse() {
        return Ok(Some(folded.cast(ty.dtype)?.reshape(ty.shape.clone())?.into()));
    }
    let (lens, slice) = ty.shape.split_at(structure.indexed);
    let has_entries = Marks::of(&folding.sizes()?)?;
    let values = has_entries.select(&folded)?.cast(ty.dtype)?;
    let values = values.reshape([&[has_entries.count()], slice].concat())?;
    let longest = lens.iter().copied().fold(has_entries.count(), usize::max);
    let index = DType::index_for(longest).promote(x.index_dtype());
    let pattern = Listed::new(unravel(&has_entries.positions()?, lens, index)?, true);
    Ok(Some(Sparse::new(&ty.shape, *structure, pattern, values).into()))
}

pub(super) fn arg_reduce(
    op: ReduceOp,
    x: &Sparse,
    axis: usize,
    result: &Signature,
) -> Result<Option<Array>> {
    let places = served!(lanes_along(x, axis)?).places_of_extremes(op)?;
    Ok(Some(places.reshape(result.ty.shape.clone())?.into()))
}

/// The first `keep` of the positions that sort along the last axis, unless that is all.
pub(super) fn first_positions(
    x: &Sparse,
    descending: bool,
    keep: usize,
    result: &Signature,
) -> Result<Option<Array>> {
    let last = served!(x.shape.len().checked_sub(1).filter(|&last| keep < x.shape[last]));
    let places = served!(lanes_along(x, last)?).first_places(descending, keep)?;
    Ok(Some(places.reshape(result.ty.shape.clone())?.into()))
}

/// The elements in lanes along one of the last two axes, for a result that has something of each lane.
fn lanes_along(x: &Sparse, axis: usize) -> Result<Option<Rows>> {
    let rank = x.shape.len();
    let format = match rank - axis {
        _ if x.shape.contains(&0) => return Ok(None),
        1 if rank == 1 => Format::Coo,
        1 => Format::Csr,
        2 => Format::Csc,
        _ => return Ok(None),
    };
    Rows::of(&restructure(x, Structure { format, indexed: rank })?)
}

/// Along an indexed axis of a coalesced array.
pub(in crate::eval) fn softmax(x: &Sparse, axis: usize, log: bool) -> Result<Option<Sparse>> {
    if x.format().block().is_some() && x.values().device().is_cpu() {
        let cells = served!(softmax(&unblocked(x)?, axis, log)?);
        return Ok(Some(x.holding(restructure(&cells, x.structure)?.values().clone())));
    }
    let folding = served!(Folding::of(x, &[stored_axis(x.structure, axis)])?);
    let (rows, count) = (&folding.rows, served!(folding.count().ok()));
    if folding.is_across && (rows.values.ndim() > 1 || !is_affordable(count, rows.len())) {
        return Ok(None);
    }
    let fold = |op, values: &Dense| {
        folding.fold(op, values).map(|folded| folded.expect("floats fold across lanes"))
    };
    let values = normalized(&rows.values, log, &fold, &|results| folding.spread(results))?;
    x.holding_cells(&values).map(Some)
}

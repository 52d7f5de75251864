//! Sums of bags of rows, and the row-sparse gradients of those and of plain gathers.
//!
//! Both are products with the bags as [`Ragged`] lanes.

use tenuis_core::backend::{Span, element_count};
use tenuis_core::kernel::tuning::TRANSPOSE_FROM_TERMS;
use tenuis_core::{Result, ensure};
use tenuis_dense::backend::{Backend, Primitive, iota};
use tenuis_dense::kernel::true_positions;
use tenuis_dense::prelude::*;

use super::matmul::spmm;
use crate::array::{Array, ArrayRef};
use crate::bags::BagOp;
use crate::entries::Groups;
use crate::pattern::Ragged;
use crate::sparse::Sparse;
use crate::{cpu, device};

pub(super) fn evaluate(op: BagOp, inputs: &[&Array]) -> Result<Array> {
    let (matrix, dtype) = (inputs[0], inputs[0].dtype().widened());
    match op {
        BagOp::Offsets { len } => checked_offsets(&matrix.elements()?, len).map(Array::from),
        BagOp::Sum { padding } => {
            let bags = Bags::of(&inputs[1..], matrix.shape()[0], padding)?;
            let ArrayRef::Dense(table) = matrix.to_ref() else {
                let table = matrix.take(&Array::from(&bags.ids), 0)?.into_dense()?;
                let rows = table.shape()[0];
                let bags = Bags { ids: iota(rows, table.device())?, rows, ..bags };
                return bags.sum(&table, dtype).map(Array::from);
            };
            bags.sum(table, dtype).map(Array::from)
        }
        BagOp::Spread { rows, padding } => {
            let bags = Bags::of(&inputs[1..], rows, padding)?;
            let (stored, sums) = bags.spread(&matrix.elements()?, dtype)?;
            Sparse::from_rows([rows, matrix.shape()[1]], &stored, sums).map(Array::from)
        }
    }
}

fn checked_offsets(offsets: &Dense, len: usize) -> Result<Dense> {
    let offsets = offsets.cast(DType::I64)?;
    // A device sends one flag. Its offsets come to the host only to word an error.
    let rises = offsets.slice(s![1..])?.greater_equal(offsets.slice(s![..-1])?)?.all(..)?;
    let spans = offsets.select(0, 0)?.equal(0)?.logical_and(offsets.select(-1, 0)?.equal(len)?)?;
    if rises.logical_and(spans)?.item()? {
        return Ok(offsets);
    }
    let host = offsets.to_vec::<i64>()?;
    let (first, last) = (host[0], host[host.len() - 1]);
    ensure!(
        (first, last) == (0, len as i64),
        Value,
        "offsets go from {first} to {last}, but must start at 0 and end at the number of ids, {len}"
    );
    for (bag, [start, end]) in host.array_windows().enumerate() {
        ensure!(start <= end, Value, "bag {bag} starts at offset {start}, after its end at {end}");
    }
    Ok(offsets)
}

/// Adds up float `values`, which have a slice for each of `picks`, into a row-sparse array like
/// `empty`. Neighbouring picks whose slices are one broadcast slice are read as a bag.
pub(super) fn merge_rows(empty: &Sparse, picks: &Dense, values: &Dense) -> Result<Sparse> {
    let (shape, rank) = (values.shape(), values.ndim() + 1 - empty.shape.len());
    let own =
        values.strides()[..rank].iter().rposition(|&stride| stride != 0).map_or(0, |axis| axis + 1);
    let span = |(axis, &len)| Span::run(0, if (own..rank).contains(&axis) { 1 } else { len });
    let (count, width) = (element_count(&shape[..own])?, element_count(&shape[rank..])?);
    let distinct =
        Dense::apply(Primitive::Slice(shape.iter().enumerate().map(span).collect()), &[values])?;

    let (device, dtype) = (values.device(), values.dtype());
    let offsets = iota::<Dense>(count + 1, device)?.try_mul(element_count(&shape[own..rank])?)?;
    let ones = Dense::ones(picks.shape(), (dtype.widened(), device))?;
    let bags = Bags { offsets, ids: picks.clone(), weights: ones, rows: empty.shape[0] };
    let (stored, sums) = bags.spread(&distinct.reshape([count, width])?, dtype)?;
    let stored = stored.cast(stored.dtype().promote(empty.index_dtype()))?;
    let sums = sums.reshape(empty.shape.clone().with(0, stored.shape()[0]))?;
    Sparse::from_rows(&empty.shape, &stored, sums)
}

struct Bags {
    offsets: Dense,
    ids: Dense,
    weights: Dense,
    /// How many the table has.
    rows: usize,
}

impl Bags {
    /// A lane for each bag, and a place for each row, with indices no narrower than `least`.
    fn pattern(&self, least: DType) -> Result<Ragged> {
        let Self { offsets, ids, rows, .. } = self;
        let dtype =
            DType::index_for(ids.shape()[0].max(offsets.shape()[0]).max(*rows)).promote(least);
        let [offsets, ids] = [offsets, ids].map(|indices| indices.cast(dtype)?.contiguous());
        Ok(Ragged::new(offsets?, ids?, *rows))
    }

    /// For each bag, the weighted sum of its rows of `table`.
    fn sum(&self, table: &Dense, dtype: DType) -> Result<Dense> {
        // The CPU reads each id about once, so narrowing them first would only add a pass.
        let least = if table.device().is_cpu() { self.ids.dtype() } else { DType::I32 };
        spmm(&self.pattern(least)?, &self.weights, table, dtype)
    }

    /// From the ids, offsets and weights of an operation.
    fn of(parts: &[&Array], rows: usize, padding: Option<i64>) -> Result<Self> {
        let (mut ids, mut offsets) = (parts[0].elements()?, parts[1].elements()?);
        let mut weights = parts[2].elements()?;
        if let Some(padding) = padding {
            let kept = true_positions(&ids.cast(DType::I64)?.not_equal(padding)?)?;
            (ids, weights) = (ids.take(&kept, 0)?, weights.take(&kept, 0)?);
            offsets = kept.searchsorted(&offsets, Side::Left)?;
        }
        let ids =
            Dense::apply(Primitive::Positions { op: "ids", len: rows, wrap: false }, &[&ids])?;
        Ok(Self { offsets, ids, weights, rows })
    }

    /// The rows that are in a bag, and for each the weighted sum of its bags' rows of `matrix`.
    fn spread(&self, matrix: &Dense, dtype: DType) -> Result<(Dense, Dense)> {
        let (pattern, weights, is_cpu) =
            (&self.pattern(DType::I32)?, &self.weights, matrix.device().is_cpu());
        if !is_cpu || pattern.len().saturating_mul(matrix.shape()[1]) < TRANSPOSE_FROM_TERMS {
            let scatter = if is_cpu { cpu::scatter_matmul } else { device::scatter_matmul };
            if let Some(found) = scatter(pattern, weights, matrix, dtype)? {
                return Ok(found);
            }
        }
        let (groups, index) = (Groups::of(&pattern.indices)?, pattern.indices.dtype());
        let bags = groups.sorted(&pattern.lane_of_each()?)?.cast(index)?.contiguous()?;
        let by_row = Ragged::new(groups.starts.cast(index)?, bags, pattern.lanes());
        let firsts = groups.starts.narrow(0, groups.count(), 0)?;
        let rows = groups.sorted(&pattern.indices)?.take(&firsts, 0)?;
        Ok((rows, spmm(&by_row, &groups.sorted(weights)?, matrix, dtype)?))
    }
}

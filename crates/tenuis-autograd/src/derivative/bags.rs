//! Sums of bags of rows. `Sum` and `Spread` are each other's transpose.

use tenuis_core::Result;
use tenuis_dense::backend::iota;
use tenuis_sparse::backend::{BagOp, SparseOp};
use tenuis_sparse::prelude::*;

use super::{Needs, SavedValues};
use crate::Ops;

const WEIGHTS: usize = 3;

pub(super) fn needs(position: usize) -> Needs {
    Needs::only(1) | Needs::only(2) | Needs::only(if position == WEIGHTS { 0 } else { WEIGHTS })
}

pub(super) fn derivative<V: Ops>(
    op: BagOp,
    saved: &SavedValues<V>,
    position: usize,
    g: &V,
) -> Result<V> {
    let input = |position: usize| saved.inputs[position].value();
    let (ids, offsets, rows) = (input(1), input(2), saved.inputs[0].shape()[0]);
    let (transpose, padding) = match op {
        BagOp::Sum { padding } => (BagOp::Spread { rows, padding }, padding),
        BagOp::Spread { padding, .. } => (BagOp::Sum { padding }, padding),
        BagOp::Offsets { .. } => unreachable!("no gradient flows to offsets"),
    };
    if position != WEIGHTS {
        return V::apply_sparse(SparseOp::Bags(transpose), &[g, ids, offsets, input(WEIGHTS)]);
    }
    let (table, bags) = if matches!(op, BagOp::Sum { .. }) { (input(0), g) } else { (g, input(0)) };
    let owners =
        offsets.searchsorted(&iota(ids.shape()[0], g.device())?, Side::Right)?.try_sub(1)?;
    rows_at(table, ids, padding)?.try_mul(bags.take(&owners, 0)?)?.sum(1)
}

/// The row of each of a vector of ids, widened, and zeros for padding.
pub(crate) fn rows_at<V: Ops>(table: &V, ids: &V, padding: Option<i64>) -> Result<V> {
    let (len, device) = (ids.shape()[0], table.device());
    let ones = V::ones(len, (table.dtype().widened(), device))?;
    let op = SparseOp::Bags(BagOp::Sum { padding });
    V::apply_sparse(op, &[table, ids, &iota(len + 1, device)?, &ones])
}

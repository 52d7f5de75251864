//! Sums of bags of rows. Each of `Sum`, `Spread` and `Dots` has the other two as its derivatives.

use tenuis_core::Result;
use tenuis_dense::backend::iota;
use tenuis_sparse::backend::{BagOp, SparseOp};

use super::{Needs, SavedValues};
use crate::Ops;

const WEIGHTS: usize = 3;

pub(super) fn needs(op: BagOp, position: usize) -> Option<Needs> {
    let other = Needs::only(if position == WEIGHTS { 0 } else { WEIGHTS });
    (!matches!(op, BagOp::Members { .. })).then(|| Needs::only(1) | Needs::only(2) | other)
}

pub(super) fn derivative<V: Ops>(
    op: BagOp,
    saved: &SavedValues<V>,
    position: usize,
    g: &V,
) -> Result<V> {
    let input = |position: usize| saved.inputs[position].value();
    let rows = saved.inputs[0].shape()[0];
    let (op, first, last) = match (op, position) {
        (BagOp::Sum { padding }, 0) => (BagOp::Spread { rows, padding }, g, input(WEIGHTS)),
        (BagOp::Sum { padding }, _) => (BagOp::Dots { padding }, input(0), g),
        (BagOp::Spread { padding, .. }, 0) => (BagOp::Sum { padding }, g, input(WEIGHTS)),
        (BagOp::Spread { padding, .. }, _) => (BagOp::Dots { padding }, g, input(0)),
        (BagOp::Dots { padding }, 0) => (BagOp::Spread { rows, padding }, input(WEIGHTS), g),
        (BagOp::Dots { padding }, _) => (BagOp::Sum { padding }, input(0), g),
        (BagOp::Offsets { .. } | BagOp::Members { .. }, _) => unreachable!("it has no gradient"),
    };
    V::apply_sparse(SparseOp::Bags(op), &[first, input(1), input(2), last])
}

/// The row of each of a vector of ids, widened, and zeros for padding.
pub(crate) fn rows_at<V: Ops>(table: &V, ids: &V, padding: Option<i64>) -> Result<V> {
    let (len, device) = (ids.shape()[0], table.device());
    let ones = V::ones(len, (table.dtype().widened(), device))?;
    let op = SparseOp::Bags(BagOp::Sum { padding });
    V::apply_sparse(op, &[table, ids, &iota(len + 1, device)?, &ones])
}

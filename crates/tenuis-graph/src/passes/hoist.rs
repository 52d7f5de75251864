//! Moving out of a loop what is the same in every step.

use tenuis_core::BinaryOp;
use tenuis_dense::backend::Primitive;
use tenuis_sparse::prelude::*;

use crate::ir::{LoopDraft, Op, Stop};
use crate::symbol::Node;

pub(super) fn hoist(draft: &mut LoopDraft) {
    let runs = draft.schedule.stop == Stop::Never && draft.schedule.steps > 0;
    let fixed = draft.region().fixed(|x| draft.is_outside(x), |node| runs || cannot_fail(node));
    draft.hoisted.extend(fixed);
}

/// Whether it may run although the loop perhaps takes no step.
fn cannot_fail(node: &Node) -> bool {
    use Primitive::*;
    let is_dense = !node.operands.iter().any(Formats::is_sparse);
    match node.op.as_primitive() {
        Some(Positions { .. } | Take { .. } | IndexAdd { .. }) => false,
        Some(Binary(BinaryOp::Pow) | WithScalar { op: BinaryOp::Pow, .. }) => {
            is_dense && node.results[0].ty.dtype.is_inexact()
        }
        Some(Permute(_) | MatMul) => true,
        Some(_) => is_dense,
        None => matches!(node.op, Op::Constant(_)),
    }
}

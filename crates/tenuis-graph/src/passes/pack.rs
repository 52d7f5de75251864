//! Laying a right factor out once, as the product's kernel reads it.

use smallvec::smallvec;
use tenuis_core::Result;
use tenuis_dense::backend::Primitive;
use tenuis_dense::kernel::prepared;
use tenuis_sparse::prelude::*;

use super::fold::constant;
use super::hoist::hoist;
use crate::ir::{Body, LoopDraft, Op, Rewrite};
use crate::symbol::{Symbol, Symbols};

/// The packing is made of ordinary nodes, which are then hoisted like any others.
pub(super) struct Pack {
    /// Whether it may hoist. Otherwise it packs only constants.
    pub(super) hoists: bool,
}

impl Rewrite for Pack {
    fn record(&self, op: &Op, operands: Symbols, loop_start: Option<u64>) -> Result<Symbols> {
        if let (Some(Primitive::MatMul), [lhs, rhs]) = (op.as_primitive(), &operands[..])
            && gains(lhs, rhs)
        {
            let is_fixed = self.hoists && loop_start.is_some_and(|start| rhs.node.number < start);
            let panels = match constant(rhs) {
                Some(weights) => Some(prepared::pack(weights)?.into()),
                None => is_fixed.then(|| prepared::pack(rhs)).transpose()?,
            };
            if let Some(panels) = panels {
                return Symbol::record(
                    Op::PanelProduct { columns: rhs.shape()[1] },
                    smallvec![lhs.clone(), panels],
                );
            }
        }
        Symbol::record(op.clone(), operands)
    }

    fn close(&self, mut draft: LoopDraft) -> Result<Symbols> {
        if self.hoists {
            hoist(&mut draft);
        }
        draft.finish()
    }
}

/// Whether there is anything for it to look at.
pub(super) fn has_products(body: &Body) -> bool {
    let has = |op: &Op| {
        op.as_primitive() == Some(&Primitive::MatMul) || op.bodies().iter().any(has_products)
    };
    body.nodes.iter().any(|node| has(&node.op))
}

fn gains(lhs: &Symbol, rhs: &Symbol) -> bool {
    let &[inner, columns] = rhs.shape() else { return false };
    let is_plain = |x: &Symbol| !x.is_sparse() && x.device().is_cpu() && x.dtype() == rhs.dtype();
    let rows = lhs.size().unwrap_or(0) / inner.max(1);
    matches!(rhs.dtype(), DType::F32 | DType::F64)
        && is_plain(lhs)
        && is_plain(rhs)
        && prepared::is_worth_packing(rows, inner, columns)
}

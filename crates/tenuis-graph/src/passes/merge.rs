//! Computing equal nodes once.

use std::collections::HashMap;
use std::sync::Arc;

use smallvec::SmallVec;
use tenuis_core::backend::element_count;

use super::fold::SMALL;
use crate::ir::{Body, BodyNode, Op};

pub(super) fn merge(old: &Body) -> Body {
    let mut new = Body::taking(old.input_signatures().iter().cloned());
    let (mut renamed, mut known): (Vec<_>, _) = ((0..old.inputs).collect(), HashMap::new());
    for node in &old.nodes {
        let operands: SmallVec<[_; 3]> =
            node.operands.iter().map(|&value| renamed[value]).collect();
        let mut push = || {
            let op = match &node.op {
                Op::Loop(it) => Op::Loop(Arc::new(it.with_body(merge(&it.body)))),
                Op::Cond(branches) => Op::Cond(Arc::new(branches.each_ref().map(merge))),
                op => op.clone(),
            };
            new.push(op, operands.iter().copied(), old.values[node.results.clone()].iter().cloned())
        };
        renamed.extend(match identity(old, node) {
            Some(identity) => {
                known.entry((identity, operands.clone())).or_insert_with(push).clone()
            }
            None => push(),
        });
    }
    new.outputs = old.outputs.iter().map(|&value| renamed[value]).collect();
    new
}

/// A key that is equal for nodes that do the same. Unlike `==`, the text tells 0 from -0.
fn identity(body: &Body, node: &BodyNode) -> Option<String> {
    let is_small =
        || element_count(&body.values[node.results.start].ty.shape).is_ok_and(|size| size <= SMALL);
    match &node.op {
        // Large zeros are there to be written over, which sharing them would turn into a copy.
        Op::Basic(op) => (!node.operands.is_empty() || is_small()).then(|| format!("{op:?}")),
        Op::Composite(op) => Some(format!("{op:?}")),
        Op::Draw(op) => Some(format!("{op:?}")),
        Op::DropoutMask(rate) => Some(format!("dropout {rate}")),
        _ => None,
    }
}

//! Whether two bodies compute the same. Methods skip a step that would change nothing, as a sum
//! over one row, so such steps do not count.

use std::collections::HashSet;

use serde_json::Value;
use tenuis_core::backend::{ReduceOp, Span};
use tenuis_dense::backend::Primitive;

use super::formula::are_close;
use crate::ir::{Body, BodyNode, Op};
use crate::json;

/// The name of an operation of `due` at which the other body differs.
pub(super) fn difference<'a>(given: &Body, due: &'a Body) -> Option<&'a str> {
    if (given.inputs, given.outputs.len()) != (due.inputs, due.outputs.len()) {
        return Some("the inputs or outputs");
    }
    let mut unseen = Vec::from_iter(given.outputs.iter().copied().zip(due.outputs.iter().copied()));
    let mut seen = HashSet::new();
    while let Some((x, y)) = unseen.pop() {
        let name = due.source(y).map_or("an input", |at| due.nodes[at].op.name());
        if given.values[x] != due.values[y] {
            return Some(name);
        }
        match (origin(given, x), origin(due, y)) {
            ((x, None), (y, None)) if x == y => {}
            ((x, Some(a)), (y, Some(b))) if x - a.results.start == y - b.results.start => {
                if !seen.insert((a.results.start, b.results.start)) {
                    continue;
                }
                if a.operands.len() != b.operands.len() || !are_alike([(given, a), (due, b)]) {
                    return Some(b.op.name());
                }
                let mut inner = a.op.bodies().iter().zip(b.op.bodies());
                if let Some(name) = inner.find_map(|(given, due)| difference(given, due)) {
                    return Some(name);
                }
                unseen.extend(a.operands.iter().copied().zip(b.operands.iter().copied()));
            }
            _ => return Some(name),
        }
    }
    None
}

/// The first value that has the same elements in the same order, and its node.
fn origin(body: &Body, mut value: usize) -> (usize, Option<&BodyNode>) {
    loop {
        match body.source(value).map(|at| &body.nodes[at]) {
            Some(node) if changes_nothing(body, node) => value = node.operands[0],
            node => return (value, node),
        }
    }
}

fn changes_nothing(body: &Body, node: &BodyNode) -> bool {
    let (Some(op), &[operand]) = (node.op.as_primitive(), &node.operands[..]) else { return false };
    let [x, y] = [operand, node.results.start].map(|value| &body.values[value].ty);
    let is_long = |len: &&usize| **len != 1;
    match op {
        Primitive::Reshape(_) | Primitive::Contiguous => true,
        Primitive::Broadcast(_) | Primitive::Reduce { op: ReduceOp::Sum, .. } => {
            x.dtype == y.dtype && x.shape.iter().filter(is_long).eq(y.shape.iter().filter(is_long))
        }
        Primitive::Permute(order) => order.iter().filter(|&&axis| x.shape[axis] != 1).is_sorted(),
        Primitive::Slice(spans) => {
            spans.iter().zip(&*x.shape).all(|(&span, &len)| span == Span::run(0, len))
        }
        _ => false,
    }
}

/// Whether two nodes do the same, but for their subgraphs.
fn are_alike([given, due]: [(&Body, &BodyNode); 2]) -> bool {
    let summed = |(body, node): (&Body, &BodyNode)| match node.op.as_primitive()? {
        Primitive::Reduce { op: ReduceOp::Sum, axes, .. } => {
            let shape = &body.values[node.operands[0]].ty.shape;
            Some(Vec::from_iter(axes.iter().copied().filter(|&axis| shape[axis] != 1)))
        }
        _ => None,
    };
    let device =
        |(body, node): (&Body, &BodyNode)| body.values[node.results.start].ty.device.clone();
    let fields = |op: &Op| json::fields_of(op).ok();
    given.1.op.is_same_as(&due.1.op)
        || summed(given).is_some_and(|axes| summed(due) == Some(axes))
        || (device(given) == device(due)
            && fields(&given.1.op).zip(fields(&due.1.op)).is_some_and(|(a, b)| agree(&a, &b)))
}

fn agree(given: &Value, due: &Value) -> bool {
    match (given, due) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| agree(a, b))
        }
        _ => are_close(given, due),
    }
}

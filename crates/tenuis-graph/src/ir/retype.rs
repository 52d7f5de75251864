//! Typing a body again, for other inputs and with other operations in its nodes.

use std::sync::Arc;

use smallvec::SmallVec;
use tenuis_core::{Result, ensure};
use tenuis_sparse::backend::Signature;

use super::{Body, BodyNode, Loop, Op};

/// Gives the operation for a node, from the node's body and the new one as far as it has come. It
/// meets a loop or a branch before the nodes inside.
pub(crate) type Change<'a> = &'a mut dyn FnMut(&BodyNode, &Body, &Body) -> Result<Op>;

impl Body {
    pub(crate) fn retyped(&self, inputs: Vec<Signature>, change: Change<'_>) -> Result<Self> {
        let mut new = Self::taking(inputs);
        new.reserve(self.nodes.len());
        for node in &self.nodes {
            let given: SmallVec<[_; 3]> =
                node.operands.iter().map(|&value| new.values[value].clone()).collect();
            let op = match change(node, self, &new)? {
                Op::Loop(it) => {
                    let body = it.body.retyped(it.inputs_for(&given), change)?;
                    Op::Loop(Arc::new(it.with_body(body)))
                }
                Op::Cond(branches) => {
                    let [yes, no] =
                        branches.each_ref().map(|it| it.retyped(given[1..].to_vec(), change));
                    Op::Cond(Arc::new([yes?, no?]))
                }
                op => op,
            };
            let results = op.results(&given)?;
            let (count, due) = (results.len(), node.results.len());
            ensure!(count == due, Value, "{}: it has {count} results, not {due}", op.name());
            new.push(op, node.operands.iter().copied(), results);
        }
        new.outputs.clone_from(&self.outputs);
        Ok(new)
    }

    /// Whether it has the other's nodes and values, with any operations and lengths.
    pub(crate) fn is_wired_like(&self, other: &Self) -> bool {
        fn kind(x: &Signature) -> impl PartialEq {
            (x.ty.shape.len(), x.ty.dtype, &x.ty.device, x.structure)
        }
        let are_alike = |(a, b): (&BodyNode, &BodyNode)| {
            let (own, others) = (a.op.bodies(), b.op.bodies());
            (&a.operands, &a.results, own.len()) == (&b.operands, &b.results, others.len())
                && own.iter().zip(others).all(|(own, other)| own.is_wired_like(other))
        };
        (self.inputs, self.nodes.len()) == (other.inputs, other.nodes.len())
            && self.outputs == other.outputs
            && self.nodes.iter().zip(&other.nodes).all(are_alike)
            && self.values.iter().zip(&other.values).all(|(a, b)| kind(a) == kind(b))
    }
}

impl Loop {
    pub(crate) fn with_body(&self, body: Body) -> Self {
        Self { body, gathered: self.gathered.clone(), ..*self }
    }

    /// What its body takes, given the operands.
    fn inputs_for(&self, operands: &[Signature]) -> Vec<Signature> {
        let mut inputs = operands[..self.body.inputs].to_vec();
        let rows = inputs.iter_mut().zip(&self.body.values).skip(self.carried).take(self.scanned);
        for (row, old) in rows {
            (row.ty.shape, row.structure) = (row.ty.shape[1..].into(), old.structure);
        }
        inputs
    }
}

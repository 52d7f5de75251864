//! Checks of operands' values, which a type rule cannot make. The methods that record a node ensure
//! valid values, but nodes that are read from a file bypass those methods.

use std::sync::Arc;

use tenuis_autograd::backend::BasicOp;
use tenuis_core::Result;
use tenuis_dense::backend::Primitive;
use tenuis_sparse::backend::{BagOp, SparseOp};

use crate::ir::{Body, BodyNode, Op};

/// Offsets are known only in a run. So they pass through a node that checks them then.
pub(crate) fn with_checked_offsets(old: Body) -> Result<Body> {
    if !lacks_a_check(&old) {
        return Ok(old);
    }
    let mut new = Body::taking(old.input_signatures().iter().cloned());
    let mut renamed = Vec::from_iter(0..old.inputs);
    for node in &old.nodes {
        let mut operands = Vec::from_iter(node.operands.iter().map(|&value| renamed[value]));
        if let Some((position, check)) = missing_check(&old, node) {
            let (check, offsets) = (Op::Basic(BasicOp::Sparse(check)), operands[position]);
            let results = check.results(&new.values[offsets..=offsets])?;
            operands[position] = new.push(check, [offsets], results).start;
        }
        let op = match &node.op {
            Op::Loop(it) => {
                Op::Loop(Arc::new(it.with_body(with_checked_offsets(it.body.clone())?)))
            }
            Op::Cond(branches) => {
                let [yes, no] = (**branches).clone().map(with_checked_offsets);
                Op::Cond(Arc::new([yes?, no?]))
            }
            op => op.clone(),
        };
        renamed.extend(new.push(op, operands, old.values[node.results.clone()].iter().cloned()));
    }
    new.outputs = old.outputs.iter().map(|&value| renamed[value]).collect();
    Ok(new)
}

fn lacks_a_check(body: &Body) -> bool {
    let lacks = |node: &BodyNode| {
        missing_check(body, node).is_some() || node.op.bodies().iter().any(lacks_a_check)
    };
    body.nodes.iter().any(lacks)
}

/// The position of an operand whose values must rise from 0 to some length, and the check for that,
/// unless it is the result of one.
fn missing_check(
    body: &Body,
    BodyNode { op, operands, .. }: &BodyNode,
) -> Option<(usize, SparseOp)> {
    let (offsets, rows) = match op {
        Op::Basic(BasicOp::Primitive(op)) => of_primitive(op),
        Op::Basic(BasicOp::Sparse(op)) => of_sparse(op),
        Op::Variable(_) | Op::Key(_) | Op::Argument | Op::Constant(_) | Op::Composite(_) => None,
        Op::Draw(_) | Op::DropoutMask(_) | Op::SplitKey | Op::Update { .. } | Op::Custom(_) => None,
        Op::Loop(_) | Op::Cond(_) | Op::PanelProduct { .. } | Op::Fused(_) => None,
        Op::Stored(_) | Op::Open { .. } => None,
    }?;
    let check = SparseOp::Bags(BagOp::Offsets { len: body.values[operands[rows]].ty.shape[0] });
    let source = body.source(operands[offsets]).and_then(|at| body.nodes[at].op.as_sparse());
    (source != Some(&check)).then_some((offsets, check))
}

/// The positions of the offsets, and of the operand whose rows they mark off.
fn of_primitive(op: &Primitive) -> Option<(usize, usize)> {
    use Primitive::*;
    match op {
        Segment(_) => Some((1, 0)),
        Full(..) | Iota(_) | Detach | Contiguous | Cast(_) | Transfer(_) => None,
        Unary(_) | Binary(_) | WithScalar { .. } | Select | Root(_) | Triangle { .. } => None,
        Reshape(_) | Permute(_) | Broadcast(_) | Slice(_) | SetSlice(_) | Concat { .. } => None,
        Reduce { .. } | ArgReduce { .. } | Scan { .. } | ArgSort { .. } => None,
        SearchSorted(_) | Positions { .. } | Take { .. } | IndexAdd { .. } | MatMul => None,
    }
}

fn of_sparse(op: &SparseOp) -> Option<(usize, usize)> {
    use SparseOp::*;
    match op {
        Bags(BagOp::Sum { .. } | BagOp::Spread { .. }) => Some((2, 1)),
        Bags(BagOp::Dots { .. } | BagOp::Members { .. }) => Some((2, 1)),
        Bags(BagOp::Offsets { .. }) | MatMul(_) | SampledMatMul | ExtremeTerm(_) => None,
        Diagonal(_) | Extreme(_) | ChosenTerms(_) => None,
        Zeros(..) | Convert(_) | StoreAll(_) | StoreLike | Prune(_) | Mask | AtStored(_) => None,
        AddAll | Retain | Softmax { .. } | Values | WithValues | ValuesAt => None,
        Kron => None,
    }
}

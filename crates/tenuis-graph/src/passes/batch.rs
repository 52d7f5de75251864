//! Finding that a loop's step treats the rows of a batch apart, and the step for some of those rows.
//!
//! Only operations count whose bits in one row do not depend on how many rows there are. So cutting
//! the batch changes no result, and may depend on the number of threads.

use std::ops::Range;

use tenuis_autograd::backend::BasicOp;
use tenuis_core::Result;
use tenuis_core::backend::{Span, element_count};
use tenuis_dense::backend::composite::Composite;
use tenuis_dense::backend::{Primitive, Type};

use crate::ir::{Body, BodyNode, Op};

/// The values of a step that have the batch as their axis 0.
pub(crate) struct Batch {
    pub(crate) len: usize,
    /// For each value. The others are the same for all rows.
    pub(crate) is_cut: Vec<bool>,
}

impl Batch {
    /// That of a step whose outputs are so many states, and then rows to stack.
    pub(crate) fn of(step: &Body, carried: usize) -> Option<Self> {
        let shapes = step.output_signatures().map(|output| &output.ty.shape);
        let len = *shapes.max_by_key(|shape| element_count(shape).ok())?.first()?;
        let has_rows = |value: usize| step.values[value].ty.shape.first() == Some(&len);

        // A length may equal the batch's by chance, so each value's readers say what it must be.
        let mut verdicts = vec![None; step.values.len()];
        let decide = |verdict: &mut Option<bool>, is_cut| {
            (*verdict.get_or_insert(is_cut) == is_cut).then_some(())
        };
        for (position, &output) in step.outputs.iter().enumerate() {
            decide(&mut verdicts[output], has_rows(output))?;
            if position < carried {
                decide(&mut verdicts[position], has_rows(output))?;
            } else if !has_rows(output) {
                return None;
            }
        }
        for node in step.nodes.iter().rev() {
            let is_cut = node.results.clone().any(|result| verdicts[result] == Some(true));
            let is_plain = node.op.as_primitive().is_some() || matches!(node.op, Op::Constant(_));
            if !(if is_cut { keeps_rows_apart(step, node) } else { is_plain }) {
                return None;
            }
            node.results.clone().try_for_each(|result| decide(&mut verdicts[result], is_cut))?;
            let rank = |value: usize| step.values[value].ty.shape.len();
            for (position, &operand) in node.operands.iter().enumerate() {
                let has_batch = match (&node.op, node.op.as_primitive()) {
                    (Op::PanelProduct { .. }, _) => position == 0,
                    (_, Some(Primitive::Reshape(_))) => true,
                    _ => rank(operand) == rank(node.results.start) && has_rows(operand),
                };
                decide(&mut verdicts[operand], is_cut && has_batch)?;
            }
        }
        let is_cut = Vec::from_iter(verdicts.into_iter().map(|verdict| verdict == Some(true)));
        let is_dense = step.values.iter().all(|value| !value.is_sparse());
        is_dense.then_some(Self { len, is_cut })
    }

    /// The step for these rows.
    pub(crate) fn narrowed(&self, step: &Body, rows: Range<usize>) -> Result<Body> {
        use Primitive::*;
        let mut inputs = step.input_signatures().to_vec();
        for (input, _) in inputs.iter_mut().zip(&self.is_cut).filter(|(_, is_cut)| **is_cut) {
            input.ty.shape = input.ty.shape.clone().with(0, rows.len());
        }
        step.retyped(inputs, &mut |node, _, _| {
            let is_cut = self.is_cut[node.results.start];
            let mut op = match (&node.op, node.op.as_primitive()) {
                (Op::Constant(all), _) if is_cut => {
                    return all.narrow(rows.start, rows.len(), 0).map(Op::Constant);
                }
                (_, Some(op)) if is_cut => op.clone(),
                (op, _) => return Ok(op.clone()),
            };
            match &mut op {
                Full(Type { shape, .. }, _) | Reshape(shape) | Broadcast(shape) => {
                    *shape = shape.clone().with(0, rows.len());
                }
                Slice(spans) | SetSlice(spans) => spans[0] = Span::run(0, rows.len()),
                _ => {}
            }
            Ok(Op::Basic(BasicOp::Primitive(op)))
        })
    }
}

/// Whether each row of a node's results, along axis 0, follows from that row of its operands.
fn keeps_rows_apart(step: &Body, node: &BodyNode) -> bool {
    use Composite::{GruCell, GruCellGradient, LstmCell, LstmCellGradient};
    use Primitive::*;
    let shape = &step.values[node.results.start].ty.shape;
    let keeps_len = || step.values[node.operands[0]].ty.shape.first() == shape.first();
    match (&node.op, node.op.as_primitive()) {
        (Op::Constant(_), _) => true,
        (Op::PanelProduct { .. }, _) => shape.len() > 1,
        (Op::Composite(LstmCell(_) | LstmCellGradient(_) | GruCell(_) | GruCellGradient(_)), _) => {
            shape.len() > 1
        }
        (_, Some(Unary(_) | Binary(_) | WithScalar { .. } | Select | Cast(_))) => true,
        (_, Some(Full(..) | Broadcast(_) | Detach | Contiguous)) => true,
        (_, Some(Reshape(_))) => keeps_len(),
        (_, Some(Permute(order))) => order[0] == 0,
        (_, Some(Slice(spans) | SetSlice(spans))) => {
            keeps_len() && spans.first() == Some(&Span::run(0, shape[0]))
        }
        (_, Some(&Concat { axis })) => axis > 0,
        _ => false,
    }
}

//! Running one node that has no subgraph.

use smallvec::{SmallVec, smallvec};
use tenuis_autograd::backend::{BasicOp, dropout_mask};
use tenuis_core::{Result, ensure};
use tenuis_dense::backend::{Backend, Primitive, Type};
use tenuis_dense::kernel::{Chain, prepared};
use tenuis_sparse::backend::{Signature, SparseBackend};
use tenuis_sparse::prelude::*;

use super::keys::{self, bits};
use super::plan::Values;
use super::value::{Rows, Value};
use crate::ir::{Custom, Described, Op, Stored};

type Arrays = SmallVec<[Array; 2]>;

pub(super) fn evaluate(op: &Op, operands: Values, results: &[Signature]) -> Result<Values> {
    if op.is_addition()
        && let Some(sum) = Value::sum_of_stacks(&operands, &results[0])?
    {
        return Ok(smallvec![sum]);
    }
    match (op, &operands[..]) {
        (Op::SplitKey, [key]) => keys::split(key).map(Values::from),
        (Op::Custom(op), [key, inputs @ ..]) => {
            let run = || custom(op, inputs).map_err(|error| error.context(op.op.name()));
            let results = if let Value::Memo(memo) = key { memo.results(run) } else { run() };
            Ok(results?.into_iter().map(Value::Array).collect())
        }
        // Zeros shaped like the output of a loop with a huge limit may not fit in memory. Then they
        // become a stack with no rows, which also reads as zeros.
        (_, []) if op.gives_zeros() && !results[0].ty.shape.is_empty() => {
            let no_rows = |_| smallvec![Value::stack(&results[0], Rows::Listed(Vec::new()))];
            Ok(on_arrays(op, operands, results).unwrap_or_else(no_rows))
        }
        _ => on_arrays(op, operands, results),
    }
}

fn on_arrays(op: &Op, operands: Values, results: &[Signature]) -> Result<Values> {
    let mut operands = operands.into_iter().map(Value::into_array).collect::<Result<Arrays>>()?;
    let arrays: Arrays = match op {
        Op::Constant(value) => smallvec![value.clone()],
        Op::Basic(BasicOp::Primitive(op)) => {
            smallvec![primitive(op.clone(), operands, &results[0])?]
        }
        Op::Basic(BasicOp::Sparse(op)) => {
            smallvec![Array::apply_sparse(op.clone(), &borrowed(&operands))?]
        }
        Op::Stored(it) => smallvec![stored(*it, &operands, &results[0])?],
        Op::Composite(op) => {
            let operands = operands.iter().map(Array::densified).collect::<Result<Arrays>>()?;
            Array::apply_composite(op.clone(), &borrowed(&operands))?.into_iter().collect()
        }
        Op::Draw(op) => op.evaluate(bits(&operands[0])?, &borrowed(&operands[1..]))?.into(),
        Op::DropoutMask(rate) => smallvec![dropout_mask(bits(&operands[0])?, &operands[1], *rate)?],
        Op::Update { op, targets } => {
            let (changed, inputs) = operands.split_at_mut(*targets);
            op.evaluate(&mut changed.iter_mut().collect::<Vec<_>>(), &borrowed(inputs))?;
            operands.truncate(*targets);
            operands
        }
        Op::PanelProduct { columns } => smallvec![panel_product(&operands, *columns, &results[0])?],
        Op::Fused(it) => smallvec![fused(&it.chain, operands, &results[0])?],
        _ => unreachable!("{} is not a plain node", op.name()),
    };
    Ok(arrays.into_iter().map(Value::Array).collect())
}

fn borrowed<T>(arrays: &[T]) -> SmallVec<[&T; 3]> {
    arrays.iter().collect()
}

/// Writes over an operand that nothing else holds, where the operation can.
fn primitive(op: Primitive, mut operands: Arrays, result: &Signature) -> Result<Array> {
    use Primitive::*;
    let is_spare = |x: &Array| x.as_dense().is_some_and(|x| can_hold(x, result));
    match (&op, operands.iter().position(is_spare)) {
        (Unary(_) | Binary(_) | WithScalar { .. } | Select, Some(position)) => {
            let spare = operands.remove(position);
            let (before, after) = operands.split_at(position);
            spare.apply_owned(op, &borrowed(before), &borrowed(after))
        }
        (SetSlice(_), Some(0)) => {
            let mut target = operands.remove(0);
            target.apply_assign(op, &borrowed(&operands)).map(|()| target)
        }
        _ => Array::apply(op, &borrowed(&operands)),
    }
}

fn stored(it: Stored, operands: &[Array], due: &Signature) -> Result<Array> {
    if let (Stored::WithValues, [pattern, values]) = (it, operands) {
        return pattern.with_values(values);
    }
    let result = Array::apply_sparse(it.op(), &borrowed(operands))?;
    let (given, due) = (result.shape(), &*due.ty.shape);
    ensure!(
        given == due,
        Shape,
        "values: they are {given:?}, but the graph was built for {due:?}; use `compile`, or \
         `Variable::varying_entries`"
    );
    Ok(result)
}

fn fused(chain: &Chain, operands: Arrays, result: &Signature) -> Result<Array> {
    let operands = operands.into_iter().map(Array::into_dense);
    let mut operands: SmallVec<[_; 4]> = operands.collect::<Result<_>>()?;
    let Some(position) = operands.iter().position(|x| can_hold(x, result)) else {
        return chain.apply(&borrowed(&operands)).map(Array::from);
    };
    let spare = operands.remove(position);
    let (before, after) = operands.split_at(position);
    chain.apply_owned(spare, &borrowed(before), &borrowed(after)).map(Array::from)
}

/// Whether the result can be written over an operand, unseen by anyone.
fn can_hold(x: &Dense, result: &Signature) -> bool {
    x.owns_storage() && x.dtype() == result.ty.dtype && *x.shape() == *result.ty.shape
}

fn panel_product(operands: &[Array], columns: usize, result: &Signature) -> Result<Array> {
    let (lhs, panels) = (operands[0].elements()?.contiguous()?, operands[1].elements()?);
    let routine = prepared::panel_product(&Type::of(&lhs), &Type::of(&panels), columns);
    let factors = [&lhs, &panels].map(|factor| factor.flat().as_slice());
    Dense::compute(result.ty.clone(), |out| routine(&factors, out.as_mut_slice())).map(Array::from)
}

fn custom(Custom { op, results: due }: &Custom, inputs: &[Value]) -> Result<Vec<Array>> {
    let inputs = inputs.iter().cloned().map(Value::into_array).collect::<Result<Arrays>>()?;
    let results = op.forward(&borrowed(&inputs))?;
    ensure!(
        results.len() == due.len(),
        Shape,
        "it gave {} results, not {}",
        results.len(),
        due.len()
    );
    for (position, (result, due)) in results.iter().zip(due).enumerate() {
        Described(&Signature::of(result)).ensure_is(due, format_args!("result {position}"))?;
    }
    Ok(results)
}

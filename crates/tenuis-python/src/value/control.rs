//! Gradients, loops and branches on values. Their closures take and give values too.

use std::sync::Arc;

use tenuis::prelude::*;
use tenuis_autograd::backend::{
    Branch, Differentiable, DynCustomOp, LoopResults, LoopSpec, UpdateOp,
};

use super::backend::{are_traced, refs, symbols, values};
use super::{Value, is_tracing};

/// One of the two types that a value holds.
trait Held: Ops + Into<Value> {
    fn of(value: &Value) -> Result<Self>;

    fn of_each<'a>(values: impl IntoIterator<Item = &'a Value>) -> Result<Vec<Self>> {
        values.into_iter().map(Self::of).collect()
    }
}

impl Held for Tensor {
    fn of(value: &Value) -> Result<Self> {
        value.tensor()
    }
}

impl Held for Symbol {
    fn of(value: &Value) -> Result<Self> {
        value.symbol()
    }
}

impl Differentiable for Value {
    fn apply_custom(op: Arc<dyn DynCustomOp<Self>>, inputs: &[&Self]) -> Result<Vec<Self>> {
        if are_traced(inputs) { custom::<Symbol>(op, inputs) } else { custom::<Tensor>(op, inputs) }
    }

    fn apply_update(op: UpdateOp, targets: &mut [&mut Self], inputs: &[&Self]) -> Result<()> {
        if !(are_traced(inputs) || targets.iter().any(|target| target.is_traced())) {
            let inputs = Tensor::of_each(inputs.iter().copied())?;
            let mut targets: Vec<_> =
                targets.iter_mut().map(|target| target.tensor_mut()).collect::<Result<_>>()?;
            return Tensor::apply_update(op, &mut targets, &Vec::from_iter(&inputs));
        }
        let mut updated = Symbol::of_each(targets.iter().map(|target| &**target))?;
        Symbol::apply_update(op, &mut Vec::from_iter(&mut updated), &refs(&symbols(inputs)?))?;
        targets.iter_mut().zip(updated).for_each(|(target, symbol)| **target = symbol.into());
        Ok(())
    }

    fn fresh_dropout_mask(&self, rate: f64) -> Result<Self> {
        match is_tracing() || self.is_traced() {
            true => self.symbol()?.fresh_dropout_mask(rate).map(Self::Traced),
            false => self.peek()?.fresh_dropout_mask(rate).map(Self::Eager),
        }
    }

    fn run_loop(spec: LoopSpec<'_, Self>) -> Result<LoopResults<Self>> {
        match is_tracing() || spec.scanned.iter().chain(&spec.state).any(Self::is_traced) {
            true => run_loop::<Symbol>(spec),
            false => run_loop::<Tensor>(spec),
        }
    }

    fn branch(predicate: &Self, branches: [Branch<'_, Self>; 2]) -> Result<Vec<Self>> {
        match is_tracing() || predicate.is_traced() {
            true => branch::<Symbol>(predicate, branches),
            false => branch::<Tensor>(predicate, branches),
        }
    }

    fn at_hand(&self) -> Option<&Dense> {
        self.eager().ok()?.at_hand()
    }

    fn differentiate(y: &Self, wrt: &[&Self]) -> Result<Vec<Self>> {
        if y.is_traced() {
            differentiate::<Symbol>(y, wrt)
        } else {
            differentiate::<Tensor>(y, wrt)
        }
    }
}

fn run_loop<V: Held>(spec: LoopSpec<'_, Value>) -> Result<LoopResults<Value>> {
    let test = spec.test.map(|test| move |state: Vec<V>| V::of(&test(values(state))?));
    let body = |rows: Vec<V>, state: Vec<V>| {
        let (outputs, next) = (spec.body)(values(rows), values(state))?;
        Ok((V::of_each(&outputs)?, V::of_each(&next)?))
    };
    let LoopResults { outputs, state, steps } = V::run_loop(LoopSpec {
        name: spec.name,
        steps: spec.steps,
        scanned: V::of_each(&spec.scanned)?,
        state: V::of_each(&spec.state)?,
        test: test.as_ref().map(|test| test as _),
        body: &body,
        has_no_outputs: spec.has_no_outputs,
    })?;
    Ok(LoopResults { outputs: values(outputs), state: values(state), steps: steps.into() })
}

fn branch<V: Held>(predicate: &Value, branches: [Branch<'_, Value>; 2]) -> Result<Vec<Value>> {
    let [yes, no] = branches.map(|branch| move || V::of_each(&branch()?));
    V::branch(&V::of(predicate)?, [&yes, &no]).map(values)
}

fn differentiate<V: Held>(y: &Value, wrt: &[&Value]) -> Result<Vec<Value>> {
    let wrt = V::of_each(wrt.iter().copied())?;
    V::differentiate(&V::of(y)?, &Vec::from_iter(&wrt)).map(values)
}

fn custom<V: Held>(op: Arc<dyn DynCustomOp<Value>>, inputs: &[&Value]) -> Result<Vec<Value>> {
    let inputs = V::of_each(inputs.iter().copied())?;
    V::apply_custom(Arc::new(OnValues(op)), &Vec::from_iter(&inputs)).map(values)
}

/// A custom operation on values, as one on what they hold.
struct OnValues(Arc<dyn DynCustomOp<Value>>);

impl<V: Held> DynCustomOp<V> for OnValues {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        self.0.forward(inputs)
    }

    fn results_like(&self, inputs: &[V]) -> Result<Option<Vec<V>>> {
        self.0.results_like(&values(inputs.to_vec()))?.map(|models| V::of_each(&models)).transpose()
    }

    fn backward(&self, inputs: &[V], outputs: &[V], grads: &[Option<V>]) -> Result<Vec<Option<V>>> {
        let grads = Vec::from_iter(grads.iter().map(|grad| grad.clone().map(V::into)));
        let results =
            self.0.backward(&values(inputs.to_vec()), &values(outputs.to_vec()), &grads)?;
        results.iter().map(|result| result.as_ref().map(V::of).transpose()).collect()
    }
}

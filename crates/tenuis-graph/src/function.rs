//! A compiled body as one operation on tensors.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tenuis_autograd::Tensor;
use tenuis_autograd::internal::{Differentiable, Erased, records};
use tenuis_core::Result;
use tenuis_sparse::Array;

use crate::Options;
use crate::exec::{Clock, Plan, Value};
use crate::ir::Body;
use crate::passes::optimize;
use crate::pullback::Pullback;

/// For each input or output, whether it has a gradient.
type Choice = Vec<bool>;

pub(crate) struct Function {
    body: Arc<Body>,
    options: Options,
    plan: Plan,
    /// By the choice of inputs.
    pullbacks: Mutex<HashMap<Choice, Pullbacks>>,
}

/// Which outputs get a gradient is known only in the backward pass. A call expects those that did
/// last time, and if it was wrong runs forward again.
#[derive(Default)]
struct Pullbacks {
    by_outputs: HashMap<Choice, Arc<Pullback>>,
    latest: Option<Arc<Pullback>>,
}

impl Function {
    pub(crate) fn new(body: Arc<Body>, options: Options) -> Result<Arc<Self>> {
        let plan = Plan::new(optimize(&body, options)?, options)?;
        Ok(Arc::new(Self { body, options, plan, pullbacks: Mutex::default() }))
    }

    pub(crate) fn run(
        &self,
        inputs: impl Iterator<Item = Array>,
        clock: &mut Clock,
    ) -> Result<Vec<Array>> {
        self.plan.run(inputs.map(Value::Array), clock)?.into_iter().map(Value::into_array).collect()
    }

    pub(crate) fn call(self: &Arc<Self>, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let inputs: Vec<_> = inputs.iter().collect();
        if !records(&inputs) {
            let results = self.run(inputs.into_iter().map(Array::from), &mut Clock::off())?;
            return Ok(results.into_iter().map(Tensor::from).collect());
        }
        let wanted: Choice = inputs.iter().map(|input| input.requires_grad()).collect();
        let expected = self.pullbacks().get(&wanted).and_then(|known| known.latest.clone());
        let call = Call { function: Arc::clone(self), wanted, expected, kept: OnceLock::new() };
        Tensor::apply_custom(Arc::new(call), &inputs)
    }

    fn pullbacks(&self) -> MutexGuard<'_, HashMap<Choice, Pullbacks>> {
        self.pullbacks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pullback(&self, wanted: &Choice, seeded: Choice) -> Result<Arc<Pullback>> {
        let known = self.pullbacks().get(wanted).and_then(|it| it.by_outputs.get(&seeded).cloned());
        let make = || Pullback::new(&self.body, wanted, &seeded, self.options).map(Arc::new);
        let pullback = known.map_or_else(make, Ok)?;
        let mut pullbacks = self.pullbacks();
        let Pullbacks { by_outputs, latest } = pullbacks.entry(wanted.clone()).or_default();
        Ok(Arc::clone(latest.insert(Arc::clone(by_outputs.entry(seeded).or_insert(pullback)))))
    }
}

/// One recorded call.
struct Call {
    function: Arc<Function>,
    wanted: Choice,
    expected: Option<Arc<Pullback>>,
    /// What the backward part of `expected` reads.
    kept: OnceLock<Vec<Value>>,
}

impl Erased<Tensor> for Call {
    fn name(&self) -> &str {
        "a compiled graph"
    }

    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        let inputs = inputs.iter().copied().cloned();
        let Some(expected) = &self.expected else {
            return self.function.run(inputs, &mut Clock::off());
        };
        let (outputs, kept) = expected.forward(inputs)?;
        self.kept.get_or_init(|| kept);
        outputs.into_iter().map(Value::into_array).collect()
    }

    fn results_like(&self, _: &[Tensor]) -> Result<Option<Vec<Tensor>>> {
        Ok(None)
    }

    fn backward(
        &self,
        inputs: &[Tensor],
        _: &[Tensor],
        grads: &[Option<Tensor>],
    ) -> Result<Vec<Option<Tensor>>> {
        let pullback =
            self.function.pullback(&self.wanted, grads.iter().map(Option::is_some).collect())?;
        let arguments: Vec<_> = inputs.iter().chain(grads.iter().flatten()).collect();
        let found = if records(&arguments) {
            pullback.whole()?.call(&arguments.into_iter().cloned().collect::<Vec<_>>())?
        } else {
            let was_expected = self.expected.as_ref().is_some_and(|it| Arc::ptr_eq(it, &pullback));
            let kept = match self.kept.get().filter(|_| was_expected) {
                Some(kept) => kept.clone(),
                None => pullback.forward(inputs.iter().map(Array::from))?.1,
            };
            pullback.backward(kept, grads.iter().flatten().map(Array::from))?
        };
        let mut shares = vec![None; inputs.len()];
        pullback.reached.iter().zip(found).for_each(|(&at, g)| shares[at] = Some(g));
        Ok(shares)
    }
}

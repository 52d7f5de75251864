//! A compiled body as one operation on tensors.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tenuis_autograd::Tensor;
use tenuis_autograd::backend::{Differentiable, DynCustomOp, records, zeros};
use tenuis_core::Result;
use tenuis_random::backend::trial;
use tenuis_sparse::Array;

use crate::Pass;
use crate::compiler::Compiler;
use crate::exec::{Clock, Plan, Slot, Straight, Value};
use crate::ir::Body;
use crate::pullback::Pullback;

/// For each input or output, whether it has a gradient.
type Choice = Vec<bool>;

pub(crate) struct Function {
    body: Arc<Body>,
    compiler: Arc<Compiler>,
    plan: Plan,
    straight: Option<Straight>,
    /// By the choice of inputs.
    pullbacks: Mutex<HashMap<Choice, Pullbacks>>,
}

/// Which outputs get a gradient is known only in the backward pass. A call expects those that did
/// last time, and if it was wrong runs forward again, on the same keys.
#[derive(Default)]
struct Pullbacks {
    by_outputs: HashMap<Choice, Arc<Pullback>>,
    latest: Option<Arc<Pullback>>,
}

impl Function {
    pub(crate) fn new(body: Arc<Body>, compiler: &Arc<Compiler>) -> Result<Arc<Self>> {
        let (optimised, options) = (compiler.optimize(&body)?, compiler.options);
        let flat = options.has(Pass::Flatten).then(|| Straight::new(&optimised, options));
        let straight = flat.transpose()?.flatten();
        let (plan, compiler) = (Plan::new(optimised, options)?, Arc::clone(compiler));
        Ok(Arc::new(Self { body, compiler, plan, straight, pullbacks: Mutex::default() }))
    }

    /// Its body takes the inputs, and then the keys.
    pub(crate) fn run<'a>(
        &'a self,
        inputs: impl Iterator<Item = Slot<'a>>,
        keys: Vec<Value>,
        clock: &mut Clock,
    ) -> Result<Vec<Array>> {
        self.plan
            .run(inputs.chain(keys.into_iter().map(Slot::Own)), clock)?
            .into_iter()
            .map(Value::into_array)
            .collect()
    }

    /// The outputs, through which no gradient flows.
    pub(crate) fn evaluate(&self, inputs: &[&Tensor], keys: Vec<Value>) -> Result<Vec<Tensor>> {
        if let Some(straight) = self.straight.as_ref().filter(|_| keys.is_empty())
            && let Some(outputs) = straight.run(inputs)?
        {
            return Ok(outputs);
        }
        let results = self.run(arrays(inputs), keys, &mut Clock::off())?;
        Ok(results.into_iter().map(Tensor::from).collect())
    }

    pub(crate) fn call(
        self: &Arc<Self>,
        inputs: &[&Tensor],
        keys: Vec<Value>,
    ) -> Result<Vec<Tensor>> {
        if !records(inputs) && !trial::is_on() {
            return self.evaluate(inputs, keys);
        }
        let wanted: Choice = inputs.iter().map(|input| input.requires_grad()).collect();
        let expected = self.pullbacks().get(&wanted).and_then(|known| known.latest.clone());
        let (function, kept) = (Arc::clone(self), OnceLock::new());
        Tensor::apply_custom(
            Arc::new(RecordedCall { function, keys, wanted, expected, kept }),
            inputs,
        )
    }

    fn pullbacks(&self) -> MutexGuard<'_, HashMap<Choice, Pullbacks>> {
        self.pullbacks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pullback(&self, wanted: &Choice, seeded: Choice) -> Result<Arc<Pullback>> {
        let known = self.pullbacks().get(wanted).and_then(|it| it.by_outputs.get(&seeded).cloned());
        let make = || Pullback::new(&self.body, wanted, &seeded, &self.compiler).map(Arc::new);
        let pullback = known.map_or_else(make, Ok)?;
        let mut pullbacks = self.pullbacks();
        let Pullbacks { by_outputs, latest } = pullbacks.entry(wanted.clone()).or_default();
        Ok(Arc::clone(latest.insert(Arc::clone(by_outputs.entry(seeded).or_insert(pullback)))))
    }
}

pub(crate) fn arrays<'a>(tensors: &[&'a Tensor]) -> impl Iterator<Item = Slot<'a>> {
    tensors.iter().map(|&tensor| Slot::Lent(tensor.as_array()))
}

/// One recorded call.
struct RecordedCall {
    function: Arc<Function>,
    keys: Vec<Value>,
    wanted: Choice,
    expected: Option<Arc<Pullback>>,
    /// What the backward part of `expected` reads.
    kept: OnceLock<Vec<Value>>,
}

impl DynCustomOp<Tensor> for RecordedCall {
    fn name(&self) -> &str {
        "a compiled graph"
    }

    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        let inputs = inputs.iter().copied().map(Slot::Lent);
        let Some(expected) = &self.expected else {
            return self.function.run(inputs, self.keys.clone(), &mut Clock::off());
        };
        let (outputs, kept) = expected.forward(inputs, &self.keys)?;
        self.kept.get_or_init(|| kept);
        outputs.into_iter().map(Value::into_array).collect()
    }

    fn results_like(&self, _: &[Tensor]) -> Result<Option<Vec<Tensor>>> {
        self.function.body.output_signatures().map(zeros).collect::<Result<_>>().map(Some)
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
            pullback.whole(&arguments, &self.keys)?
        } else {
            let (inputs, grads) = arguments.split_at(inputs.len());
            let was_expected = self.expected.as_ref().is_some_and(|it| Arc::ptr_eq(it, &pullback));
            let kept = match self.kept.get().filter(|_| was_expected) {
                Some(kept) => kept.clone(),
                None => pullback.forward(arrays(inputs), &self.keys)?.1,
            };
            pullback.backward(kept, arrays(grads))?
        };
        pullback.gradients(found)
    }
}

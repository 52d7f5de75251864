//! Optimizers, update operators and checkpoints, as a training loop uses them.

mod checkpoints;
mod formulas;
mod groups;
mod halves;
mod models;
mod operators;
mod own_rules;
mod schedules;
mod steps;

use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_io::{Sink, Source};
use tenuis_optim::{Checkpoint, Optimizer, Parameters, SavedRun};

/// Calls a function with an optimizer of each rule, and with and without weight decay.
macro_rules! for_each_optimizer {
    ($test:expr) => {{
        use tenuis_optim::*;
        for decay in [0.0, 0.125] {
            $test(Sgd::new(0.1).weight_decay(decay))?;
            $test(Sgd::new(0.1).momentum(0.5).nesterov(true).weight_decay(decay))?;
            $test(Adagrad::new(0.1).weight_decay(decay))?;
            $test(Adagrad::new(0.1).row_wise(true).weight_decay(decay))?;
            $test(RmsProp::new(0.1).weight_decay(decay))?;
            $test(Adam::new(0.1).weight_decay(decay))?;
            $test(AdamW::new(0.1).weight_decay(decay))?;
            $test(Ftrl::new(0.1).weight_decay(decay))?;
            $test(RuleOptimizer::new(crate::own_rules::LION, 0.1).weight_decay(decay))?;
        }
        Ok(())
    }};
}
use for_each_optimizer;

/// Values from -1 to 1 that differ for each seed.
fn waves(shape: &[usize], seed: usize, dtype: DType) -> Result<Tensor> {
    let count = Tensor::arange(0, shape.iter().product::<usize>(), 1, DType::F64)?;
    (count * 1.37 + seed as f64 + 0.5).sin()?.reshape(shape)?.cast(dtype)
}

/// A row-sparse gradient for `w` that stores every third row, from row `seed % 3` on.
fn some_rows(w: &Tensor, seed: usize) -> Result<Tensor> {
    let rows = Vec::from_iter((seed % 3..w.shape()[0]).step_by(3));
    waves(w.shape(), seed, w.dtype())?.to_row_sparse()?.retain(rows)
}

fn step(optimizer: &mut impl Optimizer, w: &mut Tensor, gradient: &Tensor) -> Result<()> {
    let mut grads = Gradients::default();
    grads.set(w, gradient)?;
    optimizer.step([w], &grads)
}

fn scalars<const N: usize>(values: [f64; N]) -> [Tensor; N] {
    values.map(|value| Tensor::param(Tensor::new(value).unwrap()))
}

/// The bytes of a checkpoint.
fn saved(model: &impl Parameters, optimizer: &impl Optimizer) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Checkpoint::new(model).optimizer(optimizer).save(Sink::writer(&mut bytes))?;
    Ok(bytes)
}

fn opened(bytes: &[u8]) -> Result<SavedRun> {
    SavedRun::load(Source::reader(bytes))
}

fn kind<T: std::fmt::Debug>(result: Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

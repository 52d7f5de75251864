//! Tables as a training loop uses them.

mod checkpoints;
mod growing;
mod joined;

use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_io::{Sink, Source};
use tenuis_nn::Mode;
use tenuis_optim::*;
use tenuis_tables::GrowingTable;

const WIDTH: usize = 3;

/// Counts its steps in a state, even for a row without a gradient.
#[derive(Debug)]
struct Counting;

impl Rule for Counting {
    fn states(&self) -> &'static [&'static str] {
        &["age"]
    }

    fn step<V: Ops>(&self, w: &V, g: &V, states: &mut [V], lr: &V, _: &V) -> Result<V> {
        states[0] = &states[0] + 1;
        Ok(w - g * lr / &states[0])
    }
}

/// Each rule, with steps that skip absent rows and with steps that do not.
fn optimizers() -> Vec<Box<dyn Optimizer>> {
    let all = || -> [Box<dyn Optimizer>; 9] {
        [
            Box::new(Sgd::new(0.1)),
            Box::new(Sgd::new(0.1).momentum(0.5).weight_decay(0.125)),
            Box::new(Adagrad::new(0.1)),
            Box::new(Adagrad::new(0.1).row_wise(true)),
            Box::new(RmsProp::new(0.1)),
            Box::new(Adam::new(0.1)),
            Box::new(AdamW::new(0.1)),
            Box::new(Ftrl::new(0.1)),
            Box::new(RuleOptimizer::new(Counting, 0.1)),
        ]
    };
    all().map(Optimizer::lazy).into_iter().chain(all()).collect()
}

/// The ids of a step, from a range that widens, and spread over all 64 bits.
fn batch(step: u64) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(step);
    (0..24).map(|_| random.u64(..8 + 12 * step).wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect()
}

fn loss(rows: &Tensor) -> Result<Tensor> {
    (rows.cast(DType::F32)? - 1).square()?.sum(..)
}

fn step(table: &mut GrowingTable, optimizer: &mut impl Optimizer, ids: &[u64]) -> Result<()> {
    let grads = loss(&table.forward(ids, Mode::Train)?)?.backward()?;
    optimizer.step(table.parameters_mut(), &grads)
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

#[track_caller]
fn assert_error<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{:?}: {error}",
        error.kind()
    );
}

//! A graph convolutional network (Kipf and Welling, 2017) that labels the nodes of a graph.
//!
//! `gcn PREFIX` reads the files that the module `nodes` describes.

mod common;
mod nodes;

use std::num::NonZeroU64;

use anyhow::Result;
use clap::Parser;
use indicatif::ProgressIterator;
use nodes::Task;
use tenuis::edges::{Edges, Gcn, Normalization};
use tenuis::nn::{Dropout, Mode};
use tenuis::prelude::*;

/// Training stops once the validation loss is above its mean over this many epochs before.
const PATIENCE: usize = 10;

/// Trains a two-layer graph network from several seeds, and tests each.
#[derive(Parser)]
struct Settings {
    /// What the names of the graph's files start with
    prefix: String,
    /// How many networks to train
    #[arg(long, default_value = "10")]
    seeds: NonZeroU64,
    /// The most steps for each
    #[arg(long, default_value_t = 200)]
    epochs: usize,
    /// The width of the hidden layer
    #[arg(long, default_value_t = 16)]
    hidden: usize,
    /// The share of inputs that each layer drops
    #[arg(long, default_value_t = 0.5)]
    dropout: f64,
    /// Adam's learning rate
    #[arg(long, default_value_t = 0.01)]
    lr: f64,
    /// The L2 penalty on the first layer
    #[arg(long, default_value_t = 5e-4)]
    weight_decay: f64,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: String,
}

struct Network {
    first: Gcn,
    second: Gcn,
    dropout: Dropout,
}
parameters!(Network { first, second, dropout });

impl Network {
    fn new(task: &Task, &Settings { hidden, dropout, .. }: &Settings) -> Result<Self> {
        let first = Gcn::new(task.features.shape()[1], hidden)?.without_bias();
        let second = Gcn::new(hidden, task.classes)?.without_bias();
        let mut network = Self { first, second, dropout: Dropout::new(dropout) };
        network.move_to(task.features.device())?;
        Ok(network)
    }

    fn logits(&self, features: &Tensor, edges: &Edges, mode: Mode) -> Result<Tensor> {
        let drop = |x: &Tensor| self.dropout.forward(x, mode);
        let hidden = self.first.forward(&drop(features)?, edges)?.relu()?;
        Ok(self.second.forward(&drop(&hidden)?, edges)?)
    }

    fn predict(&self, task: &Task, edges: &Edges) -> Result<Tensor> {
        no_grad(|| self.logits(&task.features, edges, Mode::Eval))
    }
}

fn train(task: &Task, edges: &Edges, settings: &Settings, seed: u64) -> Result<Network> {
    random::seed(seed);
    let mut network = Network::new(task, settings)?;
    let (mut optimizer, mut history) = (Adam::new(settings.lr), Vec::new());
    for _ in (0..settings.epochs).progress() {
        let penalty = |network: &Network| -> Result<_> {
            Ok(network.first.linear.weight.square()?.sum(..)? * (settings.weight_decay / 2.0))
        };
        let logits = network.logits(&task.features, edges, Mode::Train)?;
        let grads = (task.train.loss(&logits)? + penalty(&network)?).backward()?;
        optimizer.step(network.parameters_mut(), &grads)?;

        let loss: f64 =
            (task.validation.loss(&network.predict(task, edges)?)? + penalty(&network)?).item()?;
        let recent = history.last_chunk::<PATIENCE>();
        if recent.is_some_and(|recent| loss > recent.iter().sum::<f64>() / PATIENCE as f64) {
            break;
        }
        history.push(loss);
    }
    Ok(network)
}

fn main() -> Result<()> {
    let settings = Settings::parse();
    let task = Task::read(&settings.prefix, &common::device(&settings.device)?)?;
    let edges = Edges::from_matrix(&task.links)?.normalized(Normalization::Symmetric)?;
    task.test_seeds(settings.seeds.get(), |seed| {
        train(&task, &edges, &settings, seed)?.predict(&task, &edges)
    })
}

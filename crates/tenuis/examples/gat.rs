//! A graph attention network (Veličković et al., 2018) that labels the nodes of a graph, and then
//! says which links matter most.
//!
//! `gat PREFIX` reads the files that the module `nodes` describes. Scores, attention and their
//! gradients all have the graph's pattern, so an epoch costs its links.

mod common;
mod nodes;

use std::num::{NonZeroU64, NonZeroUsize};

use anyhow::Result;
use clap::Parser;
use indicatif::ProgressIterator;
use nodes::Task;
use tenuis::prelude::*;
use tenuis::random::{dropout, glorot_uniform};

/// Trains a two-layer attention network from several seeds, and tests each.
#[derive(Parser)]
struct Settings {
    /// What the names of the graph's files start with
    prefix: String,
    /// How many networks to train
    #[arg(long, default_value = "1")]
    seeds: NonZeroU64,
    /// The steps for each; the network with the least validation loss is kept
    #[arg(long, default_value_t = 500)]
    epochs: usize,
    /// The heads of the hidden layer
    #[arg(long, default_value = "8")]
    heads: NonZeroUsize,
    /// The width of each
    #[arg(long, default_value_t = 8)]
    hidden: usize,
    /// The share of inputs, messages and links that each head drops
    #[arg(long, default_value_t = 0.6)]
    dropout: f64,
    /// Adam's learning rate
    #[arg(long, default_value_t = 0.005)]
    lr: f64,
    /// The L2 penalty
    #[arg(long, default_value_t = 5e-4)]
    weight_decay: f64,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: String,
}

#[derive(Clone)]
struct Head {
    weight: Tensor,
    /// What a node adds to the scores of the links into it, and of those out of it.
    receiving: Tensor,
    sending: Tensor,
}
parameters!(Head { weight, receiving, sending });

impl Head {
    fn new(inputs: usize, outputs: usize, device: &Device) -> Result<Self> {
        let param = |rows, columns| {
            glorot_uniform(rows, columns).on(device).sample([rows, columns]).map(Tensor::param)
        };
        let weight = param(inputs, outputs)?;
        Ok(Self { weight, receiving: param(outputs, 1)?, sending: param(outputs, 1)? })
    }

    /// The mean of each node's neighbours, weighted by the link's weight times `exp(score)`.
    fn attend(&self, log_weights: &Tensor, x: &Tensor, rate: f64) -> Result<Tensor> {
        let messages = dropout(x, rate)?.matmul(&self.weight)?;
        // r[i] + s[j] is the product of [r, 1] and [1, s]ᵀ, which is taken at the links alone.
        let r = messages.matmul(&self.receiving)?.pad([(0, 0), (0, 1)], 1)?;
        let s = messages.matmul(&self.sending)?.pad([(0, 0), (1, 0)], 1)?;
        let scores = log_weights.sampled_matmul(&r, &s.t()?)?.leaky_relu(0.2)?;
        let attention = (scores + log_weights).sparse_softmax(1)?;
        Ok(dropout(&attention, rate)?.matmul(&dropout(&messages, rate)?)?)
    }
}

#[derive(Clone)]
struct Network {
    hidden: Vec<Head>,
    output: Head,
}
parameters!(Network { hidden, output });

impl Network {
    fn new(task: &Task, heads: usize, width: usize) -> Result<Self> {
        let (inputs, device) = (task.features.shape()[1], task.features.device());
        Ok(Self {
            hidden: (0..heads).map(|_| Head::new(inputs, width, device)).collect::<Result<_>>()?,
            output: Head::new(heads * width, task.classes, device)?,
        })
    }

    fn logits(&self, links: &Tensor, features: &Tensor, rate: f64) -> Result<Tensor> {
        // `links.log()` would make the absent ones -∞, and so the matrix dense.
        let log_weights = links.with_values(&links.values()?.log()?)?;
        let heads = self.hidden.iter().map(|head| head.attend(&log_weights, features, rate));
        let hidden = Tensor::hstack(&heads.collect::<Result<Vec<_>>>()?)?.elu(1.0)?;
        self.output.attend(&log_weights, &hidden, rate)
    }

    fn predict(&self, task: &Task) -> Result<Tensor> {
        no_grad(|| self.logits(&task.links, &task.features, 0.0))
    }
}

fn train(task: &Task, settings: &Settings) -> Result<Network> {
    let mut network = Network::new(task, settings.heads.get(), settings.hidden)?;
    let mut optimizer = Adam::new(settings.lr).weight_decay(settings.weight_decay);
    let (mut best, mut least) = (network.clone(), f64::INFINITY);
    for _ in (0..settings.epochs).progress() {
        let logits = network.logits(&task.links, &task.features, settings.dropout)?;
        optimizer.step(network.parameters_mut(), &task.train.loss(&logits)?.backward()?)?;
        let loss: f64 = task.validation.loss(&network.predict(task)?)?.item()?;
        if loss < least {
            (best, least) = (network.clone(), loss);
        }
    }
    Ok(best)
}

/// Finds the link on whose weight the validation loss depends most.
fn print_steepest_link(network: &Network, task: &Task) -> Result<()> {
    let links = Tensor::param(&task.links);
    let loss = task.validation.loss(&network.logits(&links, &task.features, 0.0)?)?;
    let slopes = grad(&loss, &[&links])?.remove(0);
    let steepest = slopes.values()?.abs()?.argmax(0)?;
    let ends = slopes.coordinates()?.take(&steepest, 1)?.to_vec::<i64>()?;
    let slope: f64 = slopes.values()?.take(&steepest, 0)?.item()?;
    println!("steepest link: into {} from {}, slope {slope:.2e}", ends[0], ends[1]);
    Ok(())
}

fn main() -> Result<()> {
    let settings = Settings::parse();
    let task = Task::read(&settings.prefix, &common::device(&settings.device)?)?;
    task.test_seeds(settings.seeds.get(), |seed| {
        random::seed(seed);
        let network = train(&task, &settings)?;
        print_steepest_link(&network, &task)?;
        network.predict(&task)
    })
}

//! A graph attention network (Veličković et al., 2018) that labels the nodes of a graph, and then
//! says which links matter most.
//!
//! `gat PREFIX` reads the files that the module `nodes` describes.

mod common;
mod nodes;

use std::num::{NonZeroU64, NonZeroUsize};

use anyhow::Result;
use clap::Parser;
use indicatif::ProgressIterator;
use nodes::Task;
use tenuis::edges::{Edges, Gat};
use tenuis::nn::{Dropout, Mode};
use tenuis::prelude::*;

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
    /// The share of inputs and links that each layer drops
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
struct Network {
    hidden: Gat,
    output: Gat,
    dropout: Dropout,
}
parameters!(Network { hidden, output, dropout });

impl Network {
    fn new(
        task: &Task,
        &Settings { heads, hidden: width, dropout, .. }: &Settings,
    ) -> Result<Self> {
        let hidden = Gat::new(task.features.shape()[1], heads.get(), width)?.dropout(dropout);
        let output = Gat::new(heads.get() * width, 1, task.classes)?.dropout(dropout);
        let mut network = Self { hidden, output, dropout: Dropout::new(dropout) };
        network.move_to(task.features.device())?;
        Ok(network)
    }

    fn logits(&self, features: &Tensor, edges: &Edges, mode: Mode) -> Result<Tensor> {
        let drop = |x: &Tensor| self.dropout.forward(x, mode);
        let hidden = self.hidden.forward(&drop(features)?, edges, mode)?.elu(1.0)?;
        Ok(self.output.forward(&drop(&hidden)?, edges, mode)?)
    }

    fn predict(&self, task: &Task, edges: &Edges) -> Result<Tensor> {
        no_grad(|| self.logits(&task.features, edges, Mode::Eval))
    }
}

fn train(task: &Task, edges: &Edges, settings: &Settings) -> Result<Network> {
    let mut network = Network::new(task, settings)?;
    let mut optimizer = Adam::new(settings.lr).weight_decay(settings.weight_decay);
    let (mut best, mut least) = (network.clone(), f64::INFINITY);
    for _ in (0..settings.epochs).progress() {
        let logits = network.logits(&task.features, edges, Mode::Train)?;
        optimizer.step(network.parameters_mut(), &task.train.loss(&logits)?.backward()?)?;
        let loss: f64 = task.validation.loss(&network.predict(task, edges)?)?.item()?;
        if loss < least {
            (best, least) = (network.clone(), loss);
        }
    }
    Ok(best)
}

/// Finds the link on whose weight the validation loss depends most.
fn print_steepest_link(network: &Network, task: &Task, edges: &Edges) -> Result<()> {
    let weights = Tensor::param(task.links.values()?);
    let logits =
        network.logits(&task.features, &edges.with_values(&weights.log()?)?, Mode::Eval)?;
    let slopes = grad(&task.validation.loss(&logits)?, &[&weights])?.remove(0);
    let steepest = slopes.abs()?.argmax(0)?;
    let end = |nodes: &Tensor| nodes.take(&steepest, 0)?.item::<i64>();
    let (into, from) = (end(edges.targets())?, end(edges.sources())?);
    let slope: f64 = slopes.take(&steepest, 0)?.item()?;
    println!("steepest link: into {into} from {from}, slope {slope:.2e}");
    Ok(())
}

fn main() -> Result<()> {
    let settings = Settings::parse();
    let task = Task::read(&settings.prefix, &common::device(&settings.device)?)?;
    // The values are added to the scores, so a link's weight multiplies its attention.
    let edges = Edges::from_matrix(&task.links)?.with_values(&task.links.values()?.log()?)?;
    task.test_seeds(settings.seeds.get(), |seed| {
        random::seed(seed);
        let network = train(&task, &edges, &settings)?;
        print_steepest_link(&network, &task, &edges)?;
        network.predict(&task, &edges)
    })
}

//! The model of `classify`, trained by several processes: `mpirun -n 3 distributed TRAIN TEST`.
//!
//! Each rank takes its share of every batch, so their number changes the time and not the result.

mod common;
mod labelled;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use labelled::{Examples, Recipe, Task};
use tenuis::mpi::{Group, ShardedTable};
use tenuis::optim::Checkpoint;
use tenuis::prelude::*;

/// How a batch is cut decides how its sums round. In `f32` that could tip a close guess.
const DTYPE: DType = DType::F64;

/// Trains a linear classifier on one LibSVM file and tests it on another, under mpirun or srun.
#[derive(Parser)]
struct Settings {
    #[command(flatten)]
    recipe: Recipe,
    /// Spread the weights over the ranks, in place of a copy on each
    #[arg(long)]
    sharded: bool,
    /// A folder to save in after each epoch, and to resume from if it has a checkpoint
    #[arg(long)]
    checkpoint: Option<PathBuf>,
}

/// It has the weights in one of the two forms.
struct Model {
    replicated: Option<Tensor>,
    sharded: Option<ShardedTable>,
    bias: Tensor,
}
parameters!(Model { replicated, sharded, bias });

impl Model {
    fn new(group: &Group, shape: [usize; 2], is_sharded: bool, device: &Device) -> Result<Self> {
        let zeros = |shape: &[usize]| Tensor::zeros(shape, (DTYPE, device)).map(Tensor::param);
        let table = || ShardedTable::zeros(group, shape, (DTYPE, device));
        Ok(Self {
            replicated: (!is_sharded).then(|| zeros(&shape)).transpose()?,
            sharded: is_sharded.then(table).transpose()?,
            bias: zeros(&shape[1..])?,
        })
    }

    fn logits(&self, examples: &Examples) -> Result<Tensor> {
        let (x, bias) = (&examples.features, Some(&self.bias));
        Ok(match (&self.replicated, &self.sharded) {
            (Some(weights), _) => nn::linear(x, weights, bias)?,
            (_, Some(table)) => table.linear(x, bias)?,
            (None, None) => unreachable!("a model has weights"),
        })
    }

    /// The mean loss and the number of right guesses, to which each rank adds those of its share.
    fn scores(&self, group: &Group, all: &Examples) -> Result<(f64, i64)> {
        let own = all.take(group.share(&Vec::from_iter(0..all.count())))?;
        let logits = no_grad(|| self.logits(&own))?;
        // The mean of no losses is NaN.
        let loss = if own.count() > 0 { own.loss(&logits)?.item()? } else { 0.0 };
        let sums = [Tensor::new(loss * own.count() as f64)?, own.count_right(&logits)?];
        let sums = group.all_reduce_many(&sums, Aggregation::Sum)?;
        Ok((sums[0].item::<f64>()? / all.count() as f64, sums[1].item()?))
    }
}

fn train(group: &Group, model: &mut Model, task: &Task, settings: &Settings) -> Result<()> {
    let Settings { recipe, checkpoint, .. } = settings;
    let (order, mut optimizer, mut done) = (task.order(), recipe.optimizer(), 0);
    group.broadcast_parameters(model)?;
    if let Some(folder) = checkpoint
        && let Some(saved) = group.load(model, folder)?
    {
        done = saved.extra("epoch")?.item::<i64>()?;
        saved.restore(model, &mut optimizer)?;
        report(group, format_args!("resumed after epoch {done}"));
    }
    for epoch in done + 1..=recipe.epochs as i64 {
        for rows in order.chunks(recipe.batch_size.get()) {
            let batch = task.training.take(group.share(rows))?;
            let mut grads = batch.loss(&model.logits(&batch)?)?.backward()?;
            group.average_gradients(model, &mut grads, batch.count())?;
            optimizer.step(model.parameters_mut(), &grads)?;
        }
        if let Some(folder) = checkpoint {
            let run = Checkpoint::new(model).optimizer(&optimizer);
            group.save(run.extra("epoch", Tensor::new(epoch)?), folder)?;
        }
        let (loss, _) = model.scores(group, &task.training)?;
        report(group, format_args!("epoch {epoch}: train loss {loss:.4}"));
    }
    Ok(())
}

fn report(group: &Group, line: std::fmt::Arguments) {
    if group.rank() == 0 {
        println!("{line}");
    }
}

fn main() -> Result<()> {
    let (settings, group) = (Settings::parse(), Group::world()?);
    let device = common::device(&settings.recipe.device)?;
    let task = settings.recipe.read(&device)?;
    let (examples, shape, ranks) = (task.training.count(), task.weights_shape(), group.size());
    report(&group, format_args!("{examples} examples, {} features, {ranks} ranks", shape[0]));

    let mut model = Model::new(&group, shape, settings.sharded, &device)?;
    train(&group, &mut model, &task, &settings)?;
    let (loss, right) = model.scores(&group, &task.testing)?;
    report(&group, format_args!("test loss {loss:.4}"));
    report(&group, format_args!("test accuracy {:.4}", right as f64 / task.tests as f64));
    Ok(())
}

//! Trains a small network, prunes its hidden layer to 2:4, and fine-tunes what is left.
//!
//! `prune TRAIN TEST` takes any pair of LibSVM files. With no arguments it takes BANKING77 from the
//! folder that `TENUIS_DATA` names, by default `../shared/data`, or else two Jane Austen novels.

mod common;
#[expect(dead_code, reason = "a network needs its batches shuffled, not in the shared order")]
mod labelled;

use std::env;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Parser;
use indicatif::ProgressIterator;
use labelled::{Recipe, Task};
use tenuis::prelude::*;
use tenuis::random::{Distribution, dropout, he_uniform, normal, permutation};

/// The share of an example's features that a step leaves out.
const DROPOUT: f64 = 0.25;

/// Reports a network's accuracy, and its hidden layer's size and time, before and after pruning.
#[derive(Parser)]
#[command(mut_args(|arg| match arg.get_id().as_str() {
    "train" => arg.help("The training file [default: BANKING77, if it is at hand]"),
    "lr" => arg.default_value("0.01"),
    _ => arg,
}))]
struct Settings {
    #[command(flatten)]
    recipe: Recipe,
    /// The inputs and the outputs of the hidden layer
    #[arg(long, default_value = "512")]
    hidden: NonZeroUsize,
    /// Passes over the training file after pruning
    #[arg(long, default_value_t = 1)]
    fine_tuning: usize,
}

struct Network {
    /// A row for each feature.
    table: Tensor,
    hidden: Tensor,
    bias: Tensor,
    output: Tensor,
}

impl Network {
    fn new([features, logits]: [usize; 2], width: usize, device: &Device) -> Result<Self> {
        let param =
            |law: &Distribution<Tensor>, shape| law.sample(shape)?.to(device).map(Tensor::param);
        let (small, he) = (normal(0, 0.01), he_uniform(width));
        Ok(Self {
            table: param(&small, [features, width])?,
            hidden: param(&he, [width, width])?,
            output: param(&he, [width, logits])?,
            bias: Tensor::param(Tensor::zeros([width], (DType::F32, device))?),
        })
    }

    /// The hidden layer works in `dtype`.
    fn logits(&self, features: &Tensor, dtype: DType) -> Result<Tensor> {
        let x = features.matmul(&self.table)?.cast(dtype)?;
        let x = nn::linear(&x, &self.hidden.cast(dtype)?, Some(&self.bias.cast(dtype)?))?;
        Ok(x.relu()?.matmul(&self.output)?)
    }

    /// A step moves the stored values of a sparse weight alone, so a pruned layer stays pruned.
    fn train(
        &mut self,
        task: &Task,
        recipe: &Recipe,
        optimizer: &mut Adagrad,
        epochs: usize,
    ) -> Result<()> {
        for _ in 0..epochs {
            let order = permutation(task.training.count()).sample([])?.to_vec::<usize>()?;
            for rows in order.chunks(recipe.batch_size.get()).progress() {
                let batch = task.training.take(rows)?;
                let features = dropout(&batch.features, DROPOUT)?;
                let grads = batch.loss(&self.logits(&features, DType::F32)?)?.backward()?;
                let Self { table, hidden, bias, output } = self;
                optimizer.step([table, hidden, bias, output], &grads)?;
            }
        }
        Ok(())
    }

    fn report(&self, stage: &str, task: &Task, dtype: DType) -> Result<()> {
        let logits = no_grad(|| self.logits(&task.testing.features, dtype))?;
        let accuracy = task.testing.count_right(&logits)?.item::<i64>()? as f64 / task.tests as f64;
        let layer = self.hidden.detach().cast(dtype)?;
        let (name, bytes) = (format!("{stage} {dtype}:"), layer.nbytes());
        let [one, many] = [time(&layer, 1)?, time(&layer, 256)?];
        println!(
            "{name:15} accuracy {accuracy:.4}  bytes {bytes:<8} batch 1 in {one:<8.1?} batch 256 in {many:.1?}"
        );
        Ok(())
    }
}

/// The median time of a product with a batch.
fn time(layer: &Tensor, batch: usize) -> Result<Duration> {
    let x = Tensor::ones([batch, layer.shape()[0]], (layer.dtype(), layer.device()))?;
    let once = |_| {
        let start = Instant::now();
        x.matmul(layer)?.device().synchronize()?;
        Ok(start.elapsed())
    };
    let mut times = (0..15).map(once).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[times.len() / 2])
}

fn banking77() -> Option<[Option<PathBuf>; 2]> {
    let folder = PathBuf::from(env::var_os("TENUIS_DATA").unwrap_or("../shared/data".into()));
    let files =
        ["train", "test"].map(|part| folder.join(format!("libsvm/banking77.{part}.libsvm")));
    files[0].exists().then(|| files.map(Some))
}

fn main() -> Result<()> {
    let Settings { mut recipe, hidden, fine_tuning } = Settings::parse();
    if let (None, Some(files)) = (&recipe.train, banking77()) {
        [recipe.train, recipe.test] = files;
    }
    random::seed(0);
    let device = common::device(&recipe.device)?;
    let task = recipe.read(&device)?;
    let (examples, [features, _]) = (task.training.count(), task.weights_shape());
    println!("{examples} examples, {features} features, {} classes", task.classes.size()?);
    println!("bytes and times are those of the {hidden} × {hidden} hidden layer");

    let mut network = Network::new(task.weights_shape(), hidden.get(), &device)?;
    let mut optimizer = recipe.optimizer();
    network.train(&task, &recipe, &mut optimizer, recipe.epochs)?;
    network.report("dense", &task, DType::F32)?;
    network.report("dense", &task, DType::F16)?;

    // Pruning halves keeps two of four, and that pattern outlasts the cast back for training.
    let pruned = network.hidden.detach().cast(DType::F16)?.prune(Format::SemiStructuredT)?;
    network.hidden = Tensor::param(pruned.cast(DType::F32)?);
    network.report("pruned", &task, DType::F16)?;
    network.train(&task, &recipe, &mut optimizer, fine_tuning)?;
    network.report("fine-tuned", &task, DType::F16)
}

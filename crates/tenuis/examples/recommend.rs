//! A factorization machine that predicts ratings, trained at the cost of each batch's users and items.
//!
//! `recommend FILE` reads a table of user, item and rating: CSV, TSV, lines of `user::item::rating`,
//! or Parquet with the feature `parquet`. Every tenth rating is kept for testing.

mod common;
mod ratings;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use indicatif::ProgressIterator;
use tenuis::io::ids::Vocabulary;
use tenuis::optim::{Checkpoint, SavedRun};
use tenuis::prelude::*;
use tenuis::random::{Generator, normal};

/// Learns to predict ratings, and tests that after each epoch.
#[derive(Parser)]
struct Settings {
    #[command(flatten)]
    input: ratings::Input,
    /// Passes over the training part, those of a resumed run included
    #[arg(long, default_value_t = 8)]
    epochs: usize,
    /// Factors for each user and item
    #[arg(short = 'k', long, default_value_t = 16)]
    factors: usize,
    /// Ratings in each step
    #[arg(long, default_value = "512")]
    batch_size: NonZeroUsize,
    /// AdamW's learning rate
    #[arg(long, default_value_t = 0.01)]
    lr: f64,
    /// The decay of each row, in the steps that use it
    #[arg(long, default_value_t = 1.0)]
    weight_decay: f64,
    /// What decides the first factors and the order of the ratings
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Writes a checkpoint to this file after each epoch
    #[arg(long)]
    save: Option<PathBuf>,
    /// Goes on from this checkpoint, at its learning rate
    #[arg(long, conflicts_with_all = ["lr", "seed"])]
    resume: Option<PathBuf>,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: String,
}

struct Ratings {
    /// The feature of the user and that of the item, for each rating.
    features: Tensor,
    values: Tensor,
}

impl Ratings {
    /// Also gives the users and items, whose rows are the features.
    fn read(input: &ratings::Input) -> Result<(Self, Vocabulary)> {
        let (ids, values) = input.read()?;
        let (vocabulary, count) = (Vocabulary::of(&ids)?, values.len());
        ensure!(
            count >= 10,
            "{}: it has {count} ratings, and it takes 10 to have one for testing",
            input.file.display()
        );
        let features = vocabulary.rows(&ids)?.reshape([count, 2])?.into();
        Ok((Self { features, values: values.into() }, vocabulary))
    }

    /// The training part and the test part.
    fn split(&self, device: &Device) -> Result<[Self; 2]> {
        let is_test =
            Tensor::arange(0, self.values.size()?, 1, DType::I64)?.remainder(10)?.equal(9)?;
        let part = |mask: &Tensor| -> Result<Self> {
            let pick = |all: &Tensor| all.masked_select(mask)?.to(device);
            Ok(Self { features: pick(&self.features)?, values: pick(&self.values)? })
        };
        Ok([part(&is_test.logical_not()?)?, part(&is_test)?])
    }

    fn take(&self, rows: &Tensor) -> Result<Self> {
        Ok(Self { features: self.features.take(rows, 0)?, values: self.values.take(rows, 0)? })
    }
}

struct Machine {
    mean: Tensor,
    linear: Tensor,
    factors: Tensor,
}
parameters!(Machine { mean, linear, factors });

impl Machine {
    fn new(train: &Ratings, shape: [usize; 2], generator: &mut Generator) -> Result<Self> {
        let device = train.values.device();
        Ok(Self {
            mean: train.values.mean(..)?,
            linear: Tensor::param(Tensor::zeros(shape[0], (DType::F32, device))?),
            factors: Tensor::param(generator.sample(&normal(0.0, 0.01).on(device), shape)?),
        })
    }

    fn squared_error(&self, Ratings { features, values }: &Ratings) -> Result<Tensor> {
        // The sum over all pairs of features is half the square of the sum, less the squares.
        let factors = nn::embedding(&self.factors, features, None)?;
        let pairs = (factors.sum(1)?.square()? - factors.square()?.sum(1)?).sum(1)? * 0.5;
        Ok(nn::mse_loss(&(pairs + self.linear.take(features, 0)?.sum(1)? + &self.mean), values)?)
    }
}

struct Run {
    vocabulary: Vocabulary,
    machine: Machine,
    optimizer: AdamW,
    generator: Generator,
    /// The test error after each epoch so far.
    errors: Vec<f64>,
}

impl Run {
    fn epoch(&mut self, train: &Ratings, test: &Ratings, batch_size: usize) -> Result<f64> {
        let (count, device) = (train.values.size()?, train.values.device());
        let order = self.generator.shuffle(&Tensor::arange(0, count, 1, (DType::I64, device))?)?;
        for start in (0..count).step_by(batch_size).progress() {
            let batch = train.take(&order.narrow(start, batch_size.min(count - start), 0)?)?;
            let grads = self.machine.squared_error(&batch)?.backward()?;
            self.optimizer.step(self.machine.parameters_mut(), &grads)?;
        }
        let error = no_grad(|| self.machine.squared_error(test))?.item::<f64>()?.sqrt();
        self.errors.push(error);
        Ok(error)
    }

    fn save(&self, path: &Path) -> Result<()> {
        let checkpoint =
            Checkpoint::new(&self.machine).optimizer(&self.optimizer).generator(&self.generator);
        let checkpoint = checkpoint.extra("vocabulary", self.vocabulary.to_array()?);
        Ok(checkpoint.extra("errors", Dense::from(self.errors.clone())).save(path)?)
    }

    fn resume(&mut self, path: &Path) -> Result<()> {
        let saved = SavedRun::load(path)?;
        if let Ok(vocabulary) = saved.extra("vocabulary") {
            ensure!(
                Vocabulary::from_array(vocabulary)? == self.vocabulary,
                "it was trained on other users and items, or met them in another order"
            );
        }
        (self.generator, self.errors) = (saved.generator()?, saved.extra("errors")?.to_vec()?);
        Ok(saved.restore(&mut self.machine, &mut self.optimizer)?)
    }
}

fn main() -> Result<()> {
    let settings = Settings::parse();
    let (ratings, vocabulary) = Ratings::read(&settings.input)?;
    let features = vocabulary.ids().len();
    let [train, test] = ratings.split(&common::device(&settings.device)?)?;
    println!("{} ratings, {features} users and items", ratings.values.size()?);

    let mut generator = Generator::new(settings.seed);
    let machine = Machine::new(&train, [features, settings.factors], &mut generator)?;
    let optimizer = AdamW::new(settings.lr).weight_decay(settings.weight_decay).lazy();
    let mut run = Run { vocabulary, machine, optimizer, generator, errors: Vec::new() };
    if let Some(path) = &settings.resume {
        run.resume(path).with_context(|| format!("cannot resume from {}", path.display()))?;
    }
    for epoch in run.errors.len() + 1..=settings.epochs {
        println!(
            "epoch {epoch}: test rmse {:.4}",
            run.epoch(&train, &test, settings.batch_size.get())?
        );
        settings.save.as_deref().map_or(Ok(()), |path| run.save(path))?;
    }
    let best = run.errors.into_iter().reduce(f64::min).context("no epoch was run")?;
    println!("best test rmse {best:.4}");
    Ok(())
}

//! A wide and deep model of clicks (Cheng et al., 2016), trained on a stream and served by threads.
//!
//!     clicks train TRAIN MODEL
//!     clicks serve TEST MODEL
//!
//! The files are LibSVM, with a label above 0 for a click. Neither has to fit in memory. Training
//! takes the rows in their order, so they should have been shuffled.

mod common;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;

use anyhow::{Result, ensure};
use clap::Parser;
use tenuis::io::libsvm::{Dataset, ReadOptions};
use tenuis::optim::{Checkpoint, SavedRun};
use tenuis::prelude::*;
use tenuis::random::{he_normal, normal};

/// The length of a feature's embedding, and the widths of the layers after it.
const WIDTHS: [usize; 4] = [16, 32, 16, 1];

/// Learns to predict clicks, or predicts them.
#[derive(Parser)]
enum Command {
    /// Trains a model on a file, and saves it
    Train {
        #[command(flatten)]
        job: Job,
        /// The largest index that a feature may have
        #[arg(long, default_value_t = 1 << 18)]
        features: usize,
        /// Passes over the file
        #[arg(long, default_value = "3")]
        epochs: NonZeroUsize,
    },
    /// Loads a model, and tests it on a file as on a queue of requests
    Serve {
        #[command(flatten)]
        job: Job,
        /// How many threads share the model
        #[arg(long, default_value = "4")]
        threads: NonZeroUsize,
    },
}

#[derive(clap::Args)]
struct Job {
    /// A LibSVM file
    file: PathBuf,
    /// The model's safetensors file
    model: PathBuf,
    /// Rows in each step or request
    #[arg(long, default_value = "64")]
    batch_size: NonZeroUsize,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: String,
}

impl Job {
    fn batches(&self, features: usize) -> Result<impl Iterator<Item = tenuis::Result<Dataset>>> {
        Ok(ReadOptions::new().width(features).batches(&self.file, self.batch_size.get())?)
    }
}

struct Model {
    wide: Tensor,
    table: Tensor,
    /// Each one's weight and bias.
    layers: Vec<(Tensor, Tensor)>,
}
parameters!(Model { wide, table, layers });

impl Model {
    fn new(features: usize, device: &Device) -> Result<Self> {
        let zeros = |len| Tensor::zeros(len, (DType::F32, device)).map(Tensor::param);
        let layer = |&[inputs, outputs]: &[usize; 2]| {
            let weight = he_normal(inputs).on(device).sample([inputs, outputs])?;
            Ok((Tensor::param(weight), zeros(outputs)?))
        };
        Ok(Self {
            wide: zeros(features)?,
            table: Tensor::param(normal(0.0, 0.01).on(device).sample([features, WIDTHS[0]])?),
            layers: WIDTHS.array_windows().map(layer).collect::<Result<_>>()?,
        })
    }

    fn logits(&self, x: &Tensor) -> Result<Tensor> {
        let ((weight, bias), later) = (&self.layers[0], &self.layers[1..]);
        let mut deep = nn::linear(&x.matmul(&self.table)?, weight, Some(bias))?;
        for (weight, bias) in later {
            deep = nn::linear(&deep.relu()?, weight, Some(bias))?;
        }
        Ok(x.matmul(&self.wide)? + deep.squeeze(1)?)
    }

    /// The mean loss of a batch, which is also added to the tally.
    fn loss(&self, batch: Dataset, tally: &Mutex<Tally>) -> Result<Tensor> {
        let device = self.wide.device();
        let logits = self.logits(&Tensor::from(batch.features).to(device)?)?;
        let clicks = Tensor::from(batch.labels).greater(0)?.to(device)?;
        let loss = nn::binary_cross_entropy_with_logits(&logits, &clicks)?;
        let right: i64 = logits.greater(0)?.equal(&clicks)?.sum(..)?.item()?;
        let (rows, mean) = (clicks.size()?, loss.item::<f64>()?);

        let mut tally = tally.lock().expect("no thread panics");
        tally.rows += rows;
        tally.right += right;
        tally.loss += mean * rows as f64;
        tally.dropped += batch.dropped_entries;
        Ok(loss)
    }
}

#[derive(Default)]
struct Tally {
    rows: usize,
    right: i64,
    loss: f64,
    dropped: usize,
}

impl Tally {
    fn print(&self, job: &Job, title: &str) -> Result<()> {
        let Self { rows, right, loss, dropped } = *self;
        ensure!(rows > 0, "{} has no rows", job.file.display());
        let (loss, accuracy) = (loss / rows as f64, right as f64 / rows as f64);
        println!("{title}: {rows} rows, loss {loss:.4} and accuracy {accuracy:.4}");
        if dropped > 0 {
            println!("{dropped} entries were beyond the model's --features, and left out");
        }
        Ok(())
    }
}

fn train(job: &Job, features: usize, epochs: usize) -> Result<()> {
    random::seed(0);
    let mut model = Model::new(features, &common::device(&job.device)?)?;
    // Both skip the rows of features that a batch lacks.
    let mut optimizer = Adagrad::new(0.02).group([&model.wide], Ftrl::new(0.1));
    for epoch in 1..=epochs {
        let tally = Mutex::default();
        for batch in job.batches(features)? {
            let grads = model.loss(batch?, &tally)?.backward()?;
            optimizer.step(model.parameters_mut(), &grads)?;
        }
        tally.into_inner()?.print(job, &format!("epoch {epoch}"))?;
    }
    Ok(Checkpoint::new(&model).extra("features", Tensor::new(features)?).save(&job.model)?)
}

fn serve(job: &Job, threads: usize) -> Result<()> {
    let saved = SavedRun::load(&job.model)?;
    let features = saved.extra("features")?.item::<i64>()?.try_into()?;
    let mut model = Model::new(features, &common::device(&job.device)?)?;
    saved.restore_model(&mut model)?;

    let (requests, tally) = (Mutex::new(job.batches(features)?), Mutex::default());
    let next_request = || requests.lock().expect("no thread panics").next();
    // The model needs no lock. `no_grad` holds for one thread, so each calls it.
    let work = || -> Result<()> {
        while let Some(batch) = next_request() {
            no_grad(|| model.loss(batch?, &tally))?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("no thread panics"))
    })?;
    tally.into_inner()?.print(job, "test")
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Train { job, features, epochs } => train(&job, features, epochs.get()),
        Command::Serve { job, threads } => serve(&job, threads.get()),
    }
}

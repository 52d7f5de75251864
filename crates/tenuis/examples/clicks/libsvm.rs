//! The model of a LibSVM file, whose features are numbered already.

use std::sync::Mutex;

use anyhow::{Result, ensure};
use tenuis::io::libsvm::{Dataset, ReadOptions};
use tenuis::optim::{Checkpoint, SavedRun};
use tenuis::prelude::*;
use tenuis::random::{he_normal, normal};

use crate::{Job, answer_all, common};

/// The length of a feature's embedding, and the widths of the layers after it.
const WIDTHS: [usize; 4] = [16, 32, 16, 1];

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

pub(crate) fn train(job: &Job, features: usize, epochs: usize) -> Result<()> {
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

pub(crate) fn serve(job: &Job, saved: SavedRun, features: usize, threads: usize) -> Result<()> {
    let mut model = Model::new(features, &common::device(&job.device)?)?;
    saved.restore_model(&mut model)?;
    let tally = Mutex::default();
    answer_all(job.batches(features)?, threads, |batch| model.loss(batch, &tally).map(drop))?;
    tally.into_inner()?.print(job, "test")
}

//! The task of `classify` and `distributed`: its files, its batches and its scores.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use tenuis::io::libsvm::{Dataset, ReadOptions};
use tenuis::prelude::*;

pub(crate) const AUSTEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/austen/austen");

#[derive(clap::Args)]
pub(crate) struct Recipe {
    /// The training file [default: paragraphs of two Austen novels]
    #[arg(requires = "test")]
    pub(crate) train: Option<PathBuf>,
    /// The test file
    pub(crate) test: Option<PathBuf>,
    /// Passes over the training file
    #[arg(long, default_value_t = 5)]
    pub(crate) epochs: usize,
    /// Rows in each step
    #[arg(long, default_value = "64")]
    pub(crate) batch_size: NonZeroUsize,
    /// Adagrad's learning rate
    #[arg(long, default_value_t = 0.1)]
    lr: f64,
    /// Feature indices start at 0, not at 1
    #[arg(long)]
    zero_based: bool,
    /// Where to compute: cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    pub(crate) device: String,
}

impl Recipe {
    pub(crate) fn optimizer(&self) -> Adagrad {
        Adagrad::new(self.lr).eps(1e-7)
    }

    pub(crate) fn read(&self, device: &Device) -> Result<Task> {
        let [train, test] = [(&self.train, "train"), (&self.test, "test")]
            .map(|(path, part)| path.clone().unwrap_or(format!("{AUSTEN}.{part}.libsvm").into()));
        let options = ReadOptions::new().zero_based(self.zero_based);
        let data = options.read(&train)?;
        let (width, classes) = (data.features.shape()[1], data.labels.unique()?.values);
        ensure!(classes.size()? > 1, "{} has fewer than two classes", train.display());
        let training = Examples::new(&data, &classes, device)?;
        let data = options.width(width).read(&test)?;
        let testing = Examples::new(&data, &classes, device)?;
        ensure!(testing.count() > 0, "{} has none of the training labels", test.display());
        Ok(Task { classes, training, testing, tests: data.labels.size()? })
    }
}

pub(crate) struct Task {
    /// The training labels, ascending.
    pub(crate) classes: Dense,
    pub(crate) training: Examples,
    pub(crate) testing: Examples,
    /// The examples of the test file, also those whose label is not a class.
    pub(crate) tests: usize,
}

impl Task {
    /// The features and the logits. Two classes share one logit, which speaks for the larger label.
    /// More have one each.
    pub(crate) fn weights_shape(&self) -> [usize; 2] {
        let classes = self.classes.shape()[0];
        [self.training.features.shape()[1], if classes == 2 { 1 } else { classes }]
    }

    /// The rows of an epoch. A prime stride mixes files that are sorted by class, the same way in
    /// every run.
    pub(crate) fn order(&self) -> Vec<usize> {
        let count = self.training.count();
        let stride = if count.is_multiple_of(7919) { 7927 } else { 7919 };
        (0..count).map(|position| position * stride % count).collect()
    }
}

pub(crate) struct Examples {
    /// CSR, with a row for each example.
    pub(crate) features: Tensor,
    /// The position of each example's label among the classes.
    labels: Tensor,
}

impl Examples {
    /// Those whose label is one of the classes.
    fn new(data: &Dataset, classes: &Dense, device: &Device) -> Result<Self> {
        let positions = classes.searchsorted(&data.labels, Side::Left)?;
        let is_known =
            Tensor::from(positions.less(classes.searchsorted(&data.labels, Side::Right)?)?);
        Ok(Self {
            features: Tensor::from(data.features.clone()).compress(&is_known, 0)?.to(device)?,
            labels: Tensor::from(positions).compress(&is_known, 0)?.to(device)?,
        })
    }

    pub(crate) fn count(&self) -> usize {
        self.labels.shape()[0]
    }

    pub(crate) fn take(&self, rows: &[usize]) -> Result<Self> {
        Ok(Self { features: self.features.take(rows, 0)?, labels: self.labels.take(rows, 0)? })
    }

    pub(crate) fn loss(&self, logits: &Tensor) -> Result<Tensor> {
        Ok(match logits.shape() {
            [_, 1] => nn::binary_cross_entropy_with_logits(&logits.squeeze(1)?, &self.labels)?,
            _ => nn::cross_entropy(logits, &self.labels)?,
        })
    }

    pub(crate) fn count_right(&self, logits: &Tensor) -> Result<Tensor> {
        let guesses = match logits.shape() {
            [_, 1] => logits.squeeze(1)?.greater(0)?,
            _ => logits.argmax(1)?,
        };
        Ok(guesses.equal(&self.labels)?.sum(..)?)
    }
}

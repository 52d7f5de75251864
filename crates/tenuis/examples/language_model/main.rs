//! A word-level LSTM with sampled softmax. It is trained as a compiled graph, validated by the same
//! code on tensors, and then writes sentences in a compiled `while_loop`.

#[path = "../common/mod.rs"]
mod common;
mod corpus;
mod model;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use indicatif::ProgressIterator;
use tenuis::graph::CompiledModel;
use tenuis::prelude::*;

use self::corpus::{Corpus, Streams, UNKNOWN};
use self::model::{Model, State};

/// Learns to predict the next word of a text, and then writes some of its own.
#[derive(Parser)]
struct Settings {
    /// A text in UTF-8
    text: PathBuf,
    /// Passes over the training part
    #[arg(long, default_value = "3")]
    epochs: NonZeroUsize,
    /// The width of the embedding and of the LSTM
    #[arg(long, default_value = "64")]
    width: NonZeroUsize,
    /// Parts of the text that are read side by side
    #[arg(long, default_value = "32")]
    streams: NonZeroUsize,
    /// Words that a gradient reaches back over
    #[arg(long, default_value = "20")]
    steps: NonZeroUsize,
    /// Words that stand in for the vocabulary in each step
    #[arg(long, default_value = "256")]
    samples: NonZeroUsize,
    /// Adagrad's learning rate
    #[arg(long, default_value_t = 0.1)]
    lr: f64,
    /// How many sentences to write
    #[arg(long, default_value_t = 5)]
    sentences: usize,
    /// What decides the first weights and all that is sampled
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: String,
}

struct Trainer {
    model: Model,
    /// From a window and a state to the loss and the next state.
    loss: CompiledModel<(Tensor, State)>,
    optimizer: Adagrad,
    streams: Streams,
    steps: usize,
}

impl Trainer {
    fn new(model: Model, streams: Streams, settings: &Settings) -> Result<Self> {
        let steps = settings.steps.get().min(streams.len());
        let example = (streams.window(0, steps)?, model.first_state(streams.count())?);
        let loss = CompiledModel::new(&model, example, |model, (window, state)| {
            model.sampled_loss(&window, &state, settings.samples.get())
        })?;
        Ok(Self { model, loss, optimizer: Adagrad::new(settings.lr).eps(1e-7), streams, steps })
    }

    /// The mean of its losses.
    fn epoch(&mut self) -> Result<f64> {
        let (mut state, mut total) = (self.model.first_state(self.streams.count())?, 0.0);
        let windows = self.streams.len() / self.steps;
        for number in (0..windows).progress() {
            let window = self.streams.window(number * self.steps, self.steps)?;
            let (loss, (hidden, cell)) = self.loss.run(&self.model, (window, state))?;
            (total, state) = (total + loss.item::<f64>()?, (hidden.detach(), cell.detach()));

            let mut grads = loss.backward()?;
            let mut recurrent = grads.split_off(self.model.lstm.parameters());
            recurrent.clip_norm(1.0)?;
            grads.accumulate(recurrent)?;
            self.optimizer.step(self.model.parameters_mut(), &grads)?;
        }
        Ok(total / windows as f64)
    }
}

fn perplexity(model: &Model, streams: &Streams, steps: usize) -> Result<f64> {
    let (mut state, mut total) = (model.first_state(streams.count())?, 0.0);
    for start in (0..streams.len()).step_by(steps) {
        let window = streams.window(start, steps)?;
        let (loss, next) = no_grad(|| model.full_loss(&window, &state))?;
        state = next;
        total += loss.item::<f64>()? * window[0].shape()[0] as f64;
    }
    Ok((total / streams.len() as f64).exp())
}

fn write(model: &Model, corpus: &Corpus, sentences: usize) -> Result<()> {
    const LONGEST: usize = 60;
    let (stop, unknown) = (corpus.id(".").unwrap_or(0), corpus.id(UNKNOWN).unwrap_or(0));
    let sentence =
        CompiledModel::new(model, (), |model, ()| model.sentence(stop, unknown, LONGEST))?;
    for _ in 0..sentences {
        let (words, len) = no_grad(|| sentence.run(model, ()))?;
        println!("> {}", corpus.text(&words.to_vec()?[..len.item()?]));
    }
    Ok(())
}

fn main() -> Result<()> {
    let settings = Settings::parse();
    let read = || Corpus::new(&std::fs::read_to_string(&settings.text)?);
    let corpus = read().with_context(|| settings.text.display().to_string())?;
    let Corpus { words, training, validation } = &corpus;
    println!(
        "{} training and {} validation tokens, {} words",
        training.len(),
        validation.len(),
        words.len()
    );

    random::seed(settings.seed);
    let device = common::device(&settings.device)?;
    let streams = |ids| Streams::new(ids, settings.streams.get(), settings.steps.get(), &device);
    let mut model = Model::new(words.len(), settings.width.get())?;
    model.move_to(&device)?;
    let (mut trainer, validation) =
        (Trainer::new(model, streams(training)?, &settings)?, streams(validation)?);
    let mut last = f64::NAN;
    for epoch in 1..=settings.epochs.get() {
        let loss = trainer.epoch()?;
        last = perplexity(&trainer.model, &validation, trainer.steps)?;
        println!("epoch {epoch}: sampled loss {loss:.3}, perplexity {last:.1}");
    }
    println!("validation perplexity {last:.1}");
    write(&trainer.model, &corpus, settings.sentences)
}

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
use tenuis::graph::Compiled;
use tenuis::prelude::*;
use tenuis::random::Generator;

use self::corpus::{Corpus, Streams, UNKNOWN};
use self::model::Model;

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
    model: Model<Tensor>,
    /// From the parameters, a window and a state to the loss and the next state.
    loss: Compiled,
    optimizer: Adagrad,
    streams: Streams,
    steps: usize,
}

impl Trainer {
    fn new(model: Model<Tensor>, streams: Streams, settings: &Settings) -> Result<Self> {
        let steps = settings.steps.get().min(streams.len());
        let ([words, next], [hidden, cell]) =
            (streams.window(0, steps)?, model.first_state(streams.count())?);
        let window = [Symbol::variable_like("words", &words), Symbol::variable_like("next", &next)];
        let state =
            [Symbol::variable_like("hidden", &hidden), Symbol::variable_like("cell", &cell)];
        let (symbolic, parameters) = model.to_symbols();
        let (loss, [hidden, cell]) =
            symbolic.sampled_loss(&window, &state, settings.samples.get())?;
        let inputs: Vec<_> = parameters.iter().chain(&window).chain(&state).collect();
        let loss = Graph::new(&inputs, &[&loss, &hidden, &cell])?.compile()?;
        Ok(Self { model, loss, optimizer: Adagrad::new(settings.lr).eps(1e-7), streams, steps })
    }

    /// The mean of its losses.
    fn epoch(&mut self, generator: &mut Generator) -> Result<f64> {
        let (mut state, mut total) = (self.model.first_state(self.streams.count())?, 0.0);
        let windows = self.streams.len() / self.steps;
        for number in (0..windows).progress() {
            let window = self.streams.window(number * self.steps, self.steps)?;
            let inputs: Vec<_> =
                self.model.parameters().into_iter().chain(&window).chain(&state).collect();
            let outputs = self.loss.run_with(&inputs, generator)?;
            (total, state) =
                (total + outputs[0].item::<f64>()?, [outputs[1].detach(), outputs[2].detach()]);

            let mut grads = outputs[0].backward()?;
            let Model { from_input, from_hidden, gate_bias, .. } = &self.model;
            let mut recurrent = grads.split_off([from_input, from_hidden, gate_bias]);
            recurrent.clip_norm(1.0)?;
            grads.accumulate(recurrent)?;
            self.optimizer.step(self.model.parameters_mut(), &grads)?;
        }
        Ok(total / windows as f64)
    }
}

fn perplexity(model: &Model<Tensor>, streams: &Streams, steps: usize) -> Result<f64> {
    let (mut state, mut total) = (model.first_state(streams.count())?, 0.0);
    for start in (0..streams.len()).step_by(steps) {
        let window = streams.window(start, steps)?;
        let (loss, next) = no_grad(|| model.full_loss(&window, &state))?;
        state = next;
        total += loss.item::<f64>()? * window[0].shape()[0] as f64;
    }
    Ok((total / streams.len() as f64).exp())
}

fn write(
    model: &Model<Tensor>,
    corpus: &Corpus,
    sentences: usize,
    generator: &mut Generator,
) -> Result<()> {
    const LONGEST: usize = 60;
    let (stop, unknown) = (corpus.id(".").unwrap_or(0), corpus.id(UNKNOWN).unwrap_or(0));
    let (symbolic, parameters) = model.to_symbols();
    let (words, len) = symbolic.sentence(stop, unknown, LONGEST)?;
    let sentence =
        Graph::new(&parameters.iter().collect::<Vec<_>>(), &[&words, &len])?.compile()?;
    for _ in 0..sentences {
        let outputs = no_grad(|| sentence.run_with(&model.parameters(), generator))?;
        let len = outputs[1].item::<usize>()?;
        println!("> {}", corpus.text(&outputs[0].to_vec()?[..len]));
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

    let (device, mut generator) =
        (common::device(&settings.device)?, Generator::new(settings.seed));
    let streams = |ids| Streams::new(ids, settings.streams.get(), settings.steps.get(), &device);
    let model = Model::new(words.len(), settings.width.get(), &device, &mut generator)?;
    let (mut trainer, validation) =
        (Trainer::new(model, streams(training)?, &settings)?, streams(validation)?);
    let mut last = f64::NAN;
    for epoch in 1..=settings.epochs.get() {
        let loss = trainer.epoch(&mut generator)?;
        last = perplexity(&trainer.model, &validation, trainer.steps)?;
        println!("epoch {epoch}: sampled loss {loss:.3}, perplexity {last:.1}");
    }
    println!("validation perplexity {last:.1}");
    write(&trainer.model, &corpus, settings.sentences, &mut generator)
}

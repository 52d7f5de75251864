//! A wide and deep model of clicks (Cheng et al., 2016), trained on a stream and served by threads.
//!
//!     clicks train TRAIN MODEL
//!     clicks serve TEST MODEL
//!
//! The files are LibSVM, or TSV or CSV as Criteo's logs are: a label, 13 counts and 26 ids. A
//! label above 0 is a click. Neither file has to fit in memory. Training takes the rows in their
//! order, so they should have been shuffled.

#[path = "../common/mod.rs"]
mod common;
mod criteo;
mod libsvm;
mod scores;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tenuis::optim::SavedRun;
use tenuis::prelude::*;

/// Learns to predict clicks, or predicts them.
#[derive(Parser)]
enum Command {
    /// Trains a model on a file, and saves it
    Train {
        #[command(flatten)]
        job: Job,
        /// Passes over the file [default: 3 for LibSVM, 1 for a log]
        #[arg(long)]
        epochs: Option<NonZeroUsize>,
        /// The largest index that a feature of LibSVM may have
        #[arg(long, default_value_t = 1 << 18)]
        features: usize,
        /// How many of a log's ids may have a row; past that, the rarest are evicted
        #[arg(long, default_value = "1000000")]
        ids: NonZeroUsize,
        /// The file is a log, which cannot be told of a pipe
        #[arg(long)]
        log: bool,
        /// Another log, to test the trained model on
        #[arg(long)]
        test: Option<PathBuf>,
    },
    /// Loads a model, and tests it on a file as on a queue of requests
    Serve {
        #[command(flatten)]
        job: Job,
        /// How many threads share the model
        #[arg(long, default_value = "4")]
        threads: NonZeroUsize,
        /// The bits of each number in the tables of a log's model: 4, 8 or 32
        #[arg(long, default_value_t = 8)]
        bits: u32,
    },
}

#[derive(clap::Args)]
struct Job {
    /// A LibSVM file, or a log of 40 columns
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

/// Has so many threads answer a queue of requests.
fn answer_all<T>(
    requests: impl Iterator<Item = tenuis::Result<T>> + Send,
    threads: usize,
    answer: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let requests = Mutex::new(requests);
    let next_request = || requests.lock().expect("no thread panics").next();
    // A model needs no lock. `no_grad` holds for one thread, so each calls it.
    let work = || -> Result<()> {
        while let Some(request) = next_request() {
            no_grad(|| answer(request?))?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("no thread panics"))
    })
}

fn main() -> Result<()> {
    random::seed(0);
    let command = Command::parse();
    // A mistyped path should not come to light only after hours of training.
    if let Command::Train { job, test, .. } = &command {
        let folder = job.model.parent().filter(|folder| !folder.as_os_str().is_empty());
        for path in [Some(&*job.file), folder, test.as_deref()].into_iter().flatten() {
            path.metadata().with_context(|| path.display().to_string())?;
        }
    }
    match command {
        Command::Train { job, epochs, ids, log, test, .. } if log || criteo::is_log(&job.file) => {
            criteo::train(&job, epochs.map_or(1, NonZeroUsize::get), ids.get(), test.as_deref())
        }
        Command::Train { job, epochs, features, test, .. } => {
            ensure!(test.is_none(), "--test is for logs; test a model of LibSVM with `serve`");
            libsvm::train(&job, features, epochs.map_or(3, NonZeroUsize::get))
                .context("training on LibSVM; if the file is a log, say --log")
        }
        Command::Serve { job, threads, bits } => {
            let saved = SavedRun::load(&job.model)?;
            match saved.extra("features") {
                Ok(features) => {
                    libsvm::serve(&job, saved, features.item::<i64>()?.try_into()?, threads.get())
                }
                Err(_) => criteo::serve(&job, saved, bits, threads.get()),
            }
        }
    }
}

//! Logistic regression on sparse features.
//!
//! With no arguments it learns which of two Jane Austen novels a paragraph is from. Any other pair
//! of LibSVM files will do too: `classify TRAIN TEST`.

mod common;
mod labelled;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use indicatif::ProgressIterator;
use labelled::{AUSTEN, Examples, Recipe, Task};
use tenuis::nn::Linear;
use tenuis::prelude::*;

/// Trains a linear classifier on one LibSVM file, and tests it on another.
#[derive(Parser)]
struct Settings {
    #[command(flatten)]
    recipe: Recipe,
    /// A file whose lines name the features
    #[arg(long)]
    vocabulary: Option<PathBuf>,
}

fn zeroed([features, logits]: [usize; 2], device: &Device) -> Result<Linear> {
    let zeros = |shape: &[usize]| Tensor::zeros(shape, (DType::F32, device)).map(Tensor::param);
    Ok(Linear::from_parts(zeros(&[features, logits])?, Some(zeros(&[logits])?)))
}

fn loss(model: &Linear, examples: &Examples) -> Result<Tensor> {
    examples.loss(&model.forward(&examples.features)?)
}

fn train(model: &mut Linear, task: &Task, recipe: &Recipe) -> Result<()> {
    let (order, mut optimizer) = (task.order(), recipe.optimizer());
    for epoch in 1..=recipe.epochs {
        for rows in order.chunks(recipe.batch_size.get()).progress() {
            // The weights' gradient is row-sparse, so the step touches this batch's features alone.
            let grads = loss(model, &task.training.take(rows)?)?.backward()?;
            optimizer.step(model.parameters_mut(), &grads)?;
        }
        println!("epoch {epoch}: train loss {:.4}", no_grad(|| loss(model, &task.training))?);
    }
    Ok(())
}

fn print_strongest(model: &Linear, classes: &Dense, names: &[String]) -> Result<()> {
    let (weights, is_binary) = (model.weight.detach(), model.weight.shape()[1] == 1);
    let evidence = if is_binary { Tensor::hstack(&[-&weights, weights])? } else { weights };
    let (_, strongest) = evidence.t()?.top_k(names.len().min(5), 1)?;
    for (class, label) in (0..).zip(classes.to_vec::<f64>()?) {
        let features = strongest.select(class, 0)?.to_vec::<usize>()?;
        let words: Vec<_> = features.iter().map(|&feature| &*names[feature]).collect();
        println!("strongest for class {label}: {}", words.join(", "));
    }
    Ok(())
}

fn main() -> Result<()> {
    let Settings { recipe, vocabulary } = Settings::parse();
    let device = common::device(&recipe.device)?;
    let task = recipe.read(&device)?;
    let (Task { classes, training, testing, tests }, [width, _]) = (&task, task.weights_shape());
    let austen = recipe.train.is_none().then(|| format!("{AUSTEN}.vocab.txt").into());
    let names = vocabulary.or(austen).map(|path| read_names(&path, width)).transpose()?;
    println!("{} examples, {width} features, {} classes", training.count(), classes.size()?);

    let mut model = zeroed(task.weights_shape(), &device)?;
    train(&mut model, &task, &recipe)?;
    println!("test loss {:.4}", loss(&model, testing)?);
    if let unseen @ 1.. = tests - testing.count() {
        println!("{unseen} test examples have a label that training lacks, and count as wrong");
    }
    let right: i64 = testing.count_right(&model.forward(&testing.features)?)?.item()?;
    println!("test accuracy {:.4}", right as f64 / *tests as f64);
    names.map_or(Ok(()), |names| print_strongest(&model, classes, &names))
}

fn read_names(path: &Path, width: usize) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(path).with_context(|| path.display().to_string())?;
    let names: Vec<_> = text.lines().take(width).map(String::from).collect();
    ensure!(names.len() == width, "{} names fewer than {width} features", path.display());
    Ok(names)
}

//! `train_stream`: from the text of a file to a model, in one pass.

use std::path::Path;

use tenuis::io::libsvm::ReadOptions;
use tenuis::prelude::*;
use tenuis_benches::{Suite, check, input};

use crate::{RATE, clicks, step};

const BATCH: usize = 256;

pub(crate) fn add(suite: &mut Suite) {
    suite.tenuis("train_stream", || {
        let (path, (x, y)) = (input("clicks.libsvm")?, clicks()?);
        let features = x.shape()[1];
        let (streamed, rows) = train(&path, features)?;
        // The file has the first rows of the matrix, and `train_logistic` checks the step itself.
        let (mut w, mut optimizer) = untrained(features)?;
        for start in (0..rows).step_by(BATCH) {
            let len = BATCH.min(rows - start);
            step(&x.narrow(start, len, 0)?, &y.narrow(start, len, 0)?, &mut w, &mut optimizer)?;
        }
        check(&streamed.to_vec()?, w.to_vec::<f64>()?, 1e-6)?;
        Ok(move || train(&path, features))
    });
}

fn untrained(features: usize) -> Result<(Tensor, Adagrad)> {
    Ok((Tensor::param(Tensor::zeros([features], DType::F32)?), Adagrad::new(RATE)))
}

/// The weights, and the number of rows.
fn train(path: &Path, features: usize) -> Result<(Tensor, usize)> {
    let ((mut w, mut optimizer), mut rows) = (untrained(features)?, 0);
    for batch in ReadOptions::new().zero_based(true).width(features).batches(path, BATCH)? {
        let batch = batch?;
        rows += batch.features.shape()[0];
        step(&batch.features.into(), &batch.labels.into(), &mut w, &mut optimizer)?;
    }
    Ok((w, rows))
}

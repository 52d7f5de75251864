//! Measures of a model's quality that add up over batches.
//!
//! Each takes tensors on any device, records no gradient, and sums in `f64`. The result is that of
//! all the examples at once, however they were cut into batches. A batch that is refused adds
//! nothing, and `merge` adds what another thread has measured.
//!
//! ```
//! use tenuis_autograd::prelude::*;
//! use tenuis_nn::metrics::{Accuracy, RocAuc};
//!
//! let (mut accuracy, mut auc) = (Accuracy::new(), RocAuc::new());
//! for (logits, labels) in [([2.0, -1.0], [1, 1]), ([-3.0, 0.5], [0, 0])] {
//!     let (logits, labels) = (Tensor::new(logits)?, Tensor::new(labels)?);
//!     accuracy.add(&logits, &labels)?;
//!     auc.add(&logits, &labels)?;
//! }
//! assert_eq!((accuracy.value()?, auc.value()?), (0.5, 0.75));
//! # Ok::<(), tenuis_autograd::Error>(())
//! ```

mod auc;
mod means;
mod ranking;

use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::ensure;

pub use auc::RocAuc;
pub use means::{Accuracy, LogLoss, Rmse};
pub use ranking::Ranking;

/// The mean of `count` terms, of which there must be some.
fn mean(metric: &str, total: f64, count: usize) -> Result<f64> {
    ensure!(count > 0, Empty, "{metric}: nothing has been added to measure");
    Ok(total / count as f64)
}

fn ensure_alike(predictions: &Tensor, targets: &Tensor) -> Result<()> {
    let (own, due) = (Tuple(predictions.shape()), Tuple(targets.shape()));
    ensure!(own.0 == due.0, Shape, "predictions {own} and targets {due} differ in shape");
    Ok(())
}

/// A NaN has no place in an order, and would pass for the best or the worst.
fn ensure_ordered(scores: &Tensor) -> Result<()> {
    ensure!(!scores.dtype().is_complex(), DType, "the scores are complex");
    ensure!(!scores.isnan()?.any(..)?.item::<bool>()?, Value, "a score is NaN");
    Ok(())
}

/// Which labels are 1, if all the others are 0.
fn positives(labels: &Tensor) -> Result<Tensor> {
    let labels = labels.detach().to_dense()?;
    let is_positive = labels.cast(DType::Bool)?;
    ensure!(
        labels.equal(&is_positive)?.all(..)?.item()?,
        Value,
        "a label is neither 0 nor 1; turn labels of -1 and 1 into `labels.greater(0)`"
    );
    Ok(is_positive)
}

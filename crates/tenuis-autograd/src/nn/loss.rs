//! Losses as means. Each demands equal shapes: `[B, 1]` broadcast against `[B]` trains nothing.

use tenuis_core::backend::{Tuple, named};
use tenuis_core::{DType, Result, bail, ensure};
use tenuis_dense::backend::composite::{CrossEntropy, LossWeights};
use tenuis_dense::backend::{Primitive, apply_composite, widened};

use super::Loss;
use crate::Ops;

/// The mean of `|predictions - targets|²`.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) if the shapes differ.
pub fn mse_loss<V: Ops>(predictions: &V, targets: &V) -> Result<V> {
    Loss::Mse.mean(predictions, targets)
}

/// The mean of `|predictions - targets|`.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) if the shapes differ.
pub fn l1_loss<V: Ops>(predictions: &V, targets: &V) -> Result<V> {
    Loss::L1.mean(predictions, targets)
}

/// The mean of [`Loss::Huber`], which is squared up to `delta` and linear from there.
///
/// # Errors
/// As [`Loss::mean`].
pub fn huber_loss<V: Ops>(predictions: &V, targets: &V, delta: f64) -> Result<V> {
    Loss::Huber { delta }.mean(predictions, targets)
}

/// The mean of `-log σ(positives - negatives)`, which ranks each positive score above its negative.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) if the shapes differ.
pub fn bpr_loss<V: Ops>(positives: &V, negatives: &V) -> Result<V> {
    Loss::Bpr.mean(positives, negatives)
}

/// The mean of `-y log σ(x) - (1 - y) log(1 - σ(x))` for logits `x` and targets `y` from 0 to 1.
///
/// It is accurate for logits of any size. Turn labels of -1 and 1, as many LibSVM files have, into
/// `labels.greater(0)`.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) if the shapes differ, and [`Value`](crate::ErrorKind::Value)
/// for a target that is not from 0 to 1.
pub fn binary_cross_entropy_with_logits<V: Ops>(logits: &V, targets: &V) -> Result<V> {
    Loss::BinaryCrossEntropy.mean(logits, targets)
}

/// The mean of `-log softmax(logits)[label]`, with the classes on the last axis.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let logits = Tensor::new([[0.0, 0.0], [1000.0, 0.0]])?;
/// let loss = nn::cross_entropy(&logits, &Tensor::new([1, 0])?)?;
/// assert_eq!(loss.item::<f64>()?, 2.0_f64.ln() / 2.0);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) unless there is one label for each row of logits,
/// [`DType`](crate::ErrorKind::DType) unless labels are integers, and
/// [`Index`](crate::ErrorKind::Index) for a label that is negative or not a class.
pub fn cross_entropy<V: Ops>(logits: &V, labels: &V) -> Result<V> {
    Loss::CrossEntropy { smoothing: 0.0 }.mean(logits, labels)
}

/// [`cross_entropy`] as a weighted mean, with a number or a `bool` for each label.
///
/// Where the weight is 0 or `false`, the label and the logits may be anything. If all are, the loss
/// is 0. To weigh by class, pass `class_weights.take(&labels, 0)`.
///
/// # Errors
/// As [`cross_entropy`]; [`Shape`](crate::ErrorKind::Shape) if labels and weights differ in shape;
/// and [`Value`](crate::ErrorKind::Value) for a weight that is negative or not finite.
pub fn weighted_cross_entropy<V: Ops>(logits: &V, labels: &V, weights: &V) -> Result<V> {
    const OP: &str = "weighted_cross_entropy";
    named(OP, || {
        let classes = classes_of(logits, labels)?;
        ensure_alike([("labels", labels), ("weights", weights)])?;
        let x = widened(&logits.densified()?)?;
        let mut weights = weights.to_dense()?;
        if weights.dtype() != DType::Bool {
            ensure!(!weights.dtype().is_complex(), DType, "the weights are complex");
            weights = apply_composite(LossWeights, &[&widened(&weights)?])?;
        }
        let counts = weights.not_equal(0)?;
        let (x, labels) = (counts.unsqueeze(-1)?.if_else(x, 0)?, counts.if_else(labels, 0)?);
        let losses = row_losses(OP, &x, &labels, classes)?;
        // The sum of narrower weights fits `f64`, and so does that of weights up to 1.
        if weights.dtype() == DType::F64 && weights.size()? > 0 {
            let largest = V::apply(Primitive::Detach, &[&weights])?.max(..)?;
            weights = weights.try_div(largest.maximum(1)?)?;
        }
        let weights = weights.cast(DType::F64)?;
        let total = weights.sum(..)?;
        let shares = weights.try_div(total.equal(0)?.if_else(1, &total)?)?;
        losses.try_mul(shares)?.sum(..)?.cast(logits.dtype().inexact())
    })
}

/// `-log softmax(logits)[label]` for each row, widened.
pub(super) fn row_losses<V: Ops>(
    op: &'static str,
    logits: &V,
    labels: &V,
    classes: usize,
) -> Result<V> {
    let labels = V::apply(Primitive::Positions { op, len: classes, wrap: false }, &[labels])?;
    apply_composite(CrossEntropy, &[&widened(&logits.densified()?)?, &labels])
}

pub(super) fn classes_of<V: Ops>(logits: &V, labels: &V) -> Result<usize> {
    let (logits, labels) = (Tuple(logits.shape()), Tuple(labels.shape()));
    match logits.0 {
        [rows @ .., classes] if rows == labels.0 => Ok(*classes),
        _ => bail!(Shape, "labels {labels} are not one for each row of logits {logits}"),
    }
}

pub(super) fn ensure_alike<V: Ops>(
    [(name, x), (other_name, other)]: [(&str, &V); 2],
) -> Result<()> {
    let (x, other) = (Tuple(x.shape()), Tuple(other.shape()));
    ensure!(
        x.0 == other.0,
        Shape,
        "{name} {x} and {other_name} {other} differ in shape; `reshape` one"
    );
    Ok(())
}

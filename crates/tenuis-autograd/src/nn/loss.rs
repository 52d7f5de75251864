//! Losses. Each is a mean, and demands equal shapes: `[B, 1]` broadcast against `[B]` trains nothing.

use tenuis_core::internal::Tuple;
use tenuis_core::{BinaryOp, Result, bail, ensure};
use tenuis_dense::internal::Primitive;

use crate::Ops;

/// The mean of `(predictions - targets)²`.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) if the shapes differ.
pub fn mse_loss<V: Ops>(predictions: &V, targets: &V) -> Result<V> {
    ensure_alike("mse_loss", [("predictions", predictions), ("targets", targets)])?;
    let dtype = predictions.dtype().inexact();
    let errors = predictions.cast(dtype.widened())?.try_sub(targets.cast(dtype.widened())?)?;
    errors.square()?.mean(..)?.cast(dtype)
}

/// The mean of `-y log σ(x) - (1 - y) log(1 - σ(x))` for logits `x` and targets `y` from 0 to 1.
///
/// It is accurate for logits of any size. Targets are not checked: turn labels of -1 and 1, as many
/// LibSVM files have, into `labels.greater(0)`.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) if the shapes differ.
pub fn binary_cross_entropy_with_logits<V: Ops>(logits: &V, targets: &V) -> Result<V> {
    ensure_alike("binary_cross_entropy_with_logits", [("logits", logits), ("targets", targets)])?;
    let dtype = logits.dtype().inexact();
    let (x, y) = (logits.cast(dtype.widened())?, targets.to_dense()?.cast(dtype.widened())?);
    let if_positive = y.try_mul(x.try_neg()?.softplus()?)?;
    let if_negative = y.binary_reversed(BinaryOp::Sub, 1)?.try_mul(x.softplus()?)?;
    if_positive.try_add(if_negative)?.mean(..)?.cast(dtype)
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
    let classes = classes_of("cross_entropy", logits, labels)?;
    let likelihoods = log_likelihoods("cross_entropy", logits, labels, classes)?;
    likelihoods.mean(..)?.try_neg()?.cast(logits.dtype().inexact())
}

/// [`cross_entropy`] as a weighted mean, with a number or a `bool` for each label.
///
/// Where the weight is 0 or `false`, the label and the logits may be anything. If all are, the loss
/// is 0. To weigh by class, pass `class_weights.take(&labels, 0)`.
///
/// # Errors
/// As [`cross_entropy`], and [`Shape`](crate::ErrorKind::Shape) if labels and weights differ in shape.
pub fn weighted_cross_entropy<V: Ops>(logits: &V, labels: &V, weights: &V) -> Result<V> {
    const OP: &str = "weighted_cross_entropy";
    let classes = classes_of(OP, logits, labels)?;
    ensure_alike(OP, [("labels", labels), ("weights", weights)])?;
    let dtype = logits.dtype().inexact();
    let weights = weights.to_dense()?.cast(dtype.widened())?;
    let counts = weights.not_equal(0)?;
    let (logits, labels) = (counts.unsqueeze(-1)?.if_else(logits, 0)?, counts.if_else(labels, 0)?);
    let likelihoods = log_likelihoods(OP, &logits, &labels, classes)?.squeeze(-1)?;
    let total = weights.sum(..)?;
    let divisor = total.equal(0)?.if_else(1, &total)?;
    likelihoods.try_neg()?.try_mul(weights)?.sum(..)?.try_div(divisor)?.cast(dtype)
}

/// `log softmax(logits)[label]`, widened, with a last axis of length 1.
fn log_likelihoods<V: Ops>(op: &'static str, logits: &V, labels: &V, classes: usize) -> Result<V> {
    let labels = V::apply(Primitive::Positions { op, len: classes, wrap: false }, &[labels])?;
    let log_probabilities = logits.cast(logits.dtype().inexact().widened())?.log_softmax(-1)?;
    log_probabilities.gather(&labels.unsqueeze(-1)?, -1)
}

fn classes_of<V: Ops>(op: &str, logits: &V, labels: &V) -> Result<usize> {
    let (logits, labels) = (Tuple(logits.shape()), Tuple(labels.shape()));
    match logits.0 {
        [rows @ .., classes] if rows == labels.0 => Ok(*classes),
        _ => bail!(Shape, "{op}: labels {labels} are not one for each row of logits {logits}"),
    }
}

fn ensure_alike<V: Ops>(op: &str, [(name, x), (other_name, other)]: [(&str, &V); 2]) -> Result<()> {
    let (x, other) = (Tuple(x.shape()), Tuple(other.shape()));
    ensure!(
        x.0 == other.0,
        Shape,
        "{op}: {name} {x} and {other_name} {other} differ in shape; `reshape` one"
    );
    Ok(())
}

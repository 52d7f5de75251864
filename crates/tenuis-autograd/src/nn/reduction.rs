//! Losses as values, with a choice of how their terms are reduced.

use tenuis_core::backend::named;
use tenuis_core::{DType, Result, ensure};
use tenuis_dense::backend::composite::{BinaryCrossEntropy, Distance};
use tenuis_dense::backend::{apply_composite, widened};

use super::layers::beside;
use super::loss::{classes_of, ensure_alike, row_losses};
use crate::Ops;

/// A loss of two arrays, to be taken as a [`mean`](Self::mean), a [`sum`](Self::sum), or for
/// [`each`](Self::each) example. The result has the first array's dtype, made a real float.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let (predictions, targets) = (Tensor::new([0.5, 4.0])?, Tensor::new([0.0, 1.0])?);
/// let huber = nn::Loss::Huber { delta: 1.0 };
/// assert_eq!(huber.each(&predictions, &targets)?, Tensor::new([0.125, 2.5])?);
/// assert_eq!(huber.sum(&predictions, &targets)?.item::<f64>()?, 2.625);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Loss {
    /// `|prediction - target|²`, as in [`mse_loss`](super::mse_loss).
    Mse,
    /// `|prediction - target|`.
    L1,
    /// Half the square of a distance `d` up to `delta`, and `delta (d - delta / 2)` from there.
    Huber {
        /// A finite number above 0.
        delta: f64,
    },
    /// Of logits and targets, as in
    /// [`binary_cross_entropy_with_logits`](super::binary_cross_entropy_with_logits).
    BinaryCrossEntropy,
    /// Of logits and labels, as in [`cross_entropy`](super::cross_entropy).
    CrossEntropy {
        /// The share, from 0 to 1, of the label's probability that is spread over all classes.
        smoothing: f64,
    },
    /// `-log σ(positive - negative)` of the scores of a preferred item and of another (Rendle et
    /// al., 2009).
    Bpr,
}

impl Loss {
    /// The mean of the terms, which is NaN if there are none.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if the shapes differ, [`Value`](crate::ErrorKind::Value)
    /// for a setting out of range, and those of the function that the variant names.
    pub fn mean<V: Ops>(self, x: &V, y: &V) -> Result<V> {
        self.finish(x, || self.wide(x, y, false))
    }

    /// The sum of the terms. It fails as [`mean`](Self::mean) does.
    pub fn sum<V: Ops>(self, x: &V, y: &V) -> Result<V> {
        self.finish(x, || self.wide(x, y, true)?.sum(..))
    }

    /// The terms, in the shape of `y`. It fails as [`mean`](Self::mean) does.
    pub fn each<V: Ops>(self, x: &V, y: &V) -> Result<V> {
        self.finish(x, || self.wide(x, y, true))
    }

    fn finish<V: Ops>(self, x: &V, wide: impl FnOnce() -> Result<V>) -> Result<V> {
        named(self.name(), || wide()?.cast(x.dtype().inexact().real()))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Mse => "mse_loss",
            Self::L1 => "l1_loss",
            Self::Huber { .. } => "huber_loss",
            Self::BinaryCrossEntropy => "binary_cross_entropy_with_logits",
            Self::CrossEntropy { .. } => "cross_entropy",
            Self::Bpr => "bpr_loss",
        }
    }

    /// `each` term, or else their mean, in a wide dtype.
    fn wide<V: Ops>(self, x: &V, y: &V, each: bool) -> Result<V> {
        let reduced = |terms: V| if each { Ok(terms) } else { terms.mean(..) };
        match self {
            Self::Mse => distance(Distance { squared: true, delta: 0.0, each }, x, y),
            Self::L1 => distance(Distance { squared: false, delta: 0.0, each }, x, y),
            Self::Huber { delta } => {
                ensure!(delta > 0.0 && delta.is_finite(), Value, "delta is {delta}, not above 0");
                distance(Distance { squared: true, delta, each }, x, y)
            }
            Self::BinaryCrossEntropy => {
                ensure_alike([("logits", x), ("targets", y)])?;
                let x = widened(&x.densified()?)?;
                apply_composite(BinaryCrossEntropy { each }, &[&x, &beside(&x, "targets", y)?])
            }
            Self::CrossEntropy { smoothing } => reduced(smoothed_losses(x, y, smoothing)?),
            Self::Bpr => {
                ensure_alike([("positive scores", x), ("negative ones", y)])?;
                reduced(widened(y)?.try_sub(widened(x)?)?.densified()?.softplus()?)
            }
        }
    }
}

fn distance<V: Ops>(op: Distance, predictions: &V, targets: &V) -> Result<V> {
    ensure_alike([("predictions", predictions), ("targets", targets)])?;
    // Integers would wrap, and `f32` would not tell large ones apart.
    let own = predictions.dtype();
    let dtype = if own.is_inexact() { own.widened() } else { DType::F64 }.promote(targets.dtype());
    let (x, y) = (predictions.cast(dtype)?, targets.cast(dtype)?);
    if dtype.is_complex() {
        let magnitudes = x.try_sub(y)?.abs()?;
        return apply_composite(op, &[&magnitudes, &magnitudes.zeros_like()?]);
    }
    apply_composite(op, &[&x, &y])
}

fn smoothed_losses<V: Ops>(logits: &V, labels: &V, smoothing: f64) -> Result<V> {
    ensure!((0.0..=1.0).contains(&smoothing), Value, "smoothing is {smoothing}, not from 0 to 1");
    let (classes, logits) = (classes_of(logits, labels)?, widened(&logits.densified()?)?);
    let losses = row_losses("cross_entropy", &logits, labels, classes)?;
    if smoothing == 0.0 {
        return Ok(losses);
    }
    // The mean loss of all classes exceeds the label's by the label's lead over the mean logit.
    let leads =
        logits.gather(&labels.unsqueeze(-1)?, -1)?.squeeze(-1)?.try_sub(logits.mean(-1)?)?;
    // A label whose logit is -∞ has no lead, and its loss stays infinite.
    losses.try_add(leads.masked_fill(&losses.isinf()?, 0)?.try_mul(smoothing)?)
}

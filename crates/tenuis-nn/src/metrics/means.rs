//! Metrics that follow from the mean of a number for each example.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::{Tuple, named};
use tenuis_core::{bail, ensure};
use tenuis_dense::backend::{Backend, Primitive};

use super::{ensure_alike, ensure_ordered, mean, positives};

/// Defines a metric whose value is a function of the mean of its examples' terms.
macro_rules! mean_metric {
    ($(#[$doc:meta])* $name:ident, $of_mean:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default)]
        pub struct $name {
            total: f64,
            count: usize,
        }

        impl $name {
            /// With no examples yet.
            pub fn new() -> Self {
                Self::default()
            }

            /// Adds the examples of another.
            pub fn merge(&mut self, other: &Self) {
                (self.total, self.count) = (self.total + other.total, self.count + other.count);
            }

            /// How many examples it has.
            pub fn count(&self) -> usize {
                self.count
            }

            /// The metric of all examples so far.
            ///
            /// # Errors
            /// [`Empty`](tenuis_core::ErrorKind::Empty) if there are none.
            pub fn value(&self) -> Result<f64> {
                mean(stringify!($name), self.total, self.count).map($of_mean)
            }

            /// Adds an example for each of `targets`, given the sum of their terms.
            fn add_terms(&mut self, targets: &Tensor, sum: impl FnOnce() -> Result<f64>) -> Result<()> {
                let batch = || Ok(Self { total: sum()?, count: targets.size()? });
                named(stringify!($name), batch).map(|batch| self.merge(&batch))
            }
        }
    };
}

mean_metric! {
    /// The share of examples whose class is guessed right.
    Accuracy, |share| share
}

impl Accuracy {
    /// Adds a batch, whose predictions have one of three forms:
    ///
    /// | Predictions | Guess |
    /// |---|---|
    /// | logits with a last axis for the classes | the first of the largest |
    /// | a logit for each label, which is 0 or 1 | 1 if it is above 0 |
    /// | an integer or a `bool` for each label | itself |
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) for any other form,
    /// [`Index`](tenuis_core::ErrorKind::Index) for a label that is not one of the classes, and
    /// [`Value`](tenuis_core::ErrorKind::Value) for one that is not 0 or 1, or a logit that is NaN.
    pub fn add(&mut self, predictions: &Tensor, labels: &Tensor) -> Result<()> {
        self.add_terms(labels, || {
            let predictions = predictions.detach().to_dense()?;
            ensure_ordered(&predictions)?;
            let is_right = match classes_of(&predictions, labels)? {
                Some(len) => {
                    let check = Primitive::Positions { op: "labels", len, wrap: false };
                    predictions.argmax(-1)?.equal(Tensor::apply(check, &[labels])?)?
                }
                None if predictions.dtype().is_float() => {
                    predictions.greater(0)?.equal(positives(labels)?)?
                }
                None => predictions.equal(labels.to_dense()?)?,
            };
            Ok(is_right.sum(..)?.item::<i64>()? as f64)
        })
    }
}

mean_metric! {
    /// The mean of `-ln p`, where `p` is the probability that the logits give the label.
    LogLoss, |loss| loss
}

impl LogLoss {
    /// Adds a batch of logits with a last axis for the classes, or of one logit for each label from
    /// 0 to 1.
    ///
    /// # Errors
    /// Those of [`cross_entropy`](crate::cross_entropy) and
    /// [`binary_cross_entropy_with_logits`](crate::binary_cross_entropy_with_logits).
    pub fn add(&mut self, logits: &Tensor, labels: &Tensor) -> Result<()> {
        self.add_terms(labels, || {
            // The mean comes in the dtype of the logits, and that of halves is too coarse.
            let wide = logits.detach().cast(logits.dtype().inexact().widened())?;
            let loss = match classes_of(logits, labels)? {
                Some(_) => nn::cross_entropy(&wide, labels)?,
                None => nn::binary_cross_entropy_with_logits(&wide, &labels.detach())?,
            };
            // The mean of no losses is NaN.
            let count = labels.size()?;
            Ok(if count > 0 { loss.item::<f64>()? * count as f64 } else { 0.0 })
        })
    }
}

mean_metric! {
    /// The root of the mean squared error.
    Rmse, f64::sqrt
}

impl Rmse {
    /// Adds a batch, each of whose elements is an example.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if the shapes differ.
    pub fn add(&mut self, predictions: &Tensor, targets: &Tensor) -> Result<()> {
        self.add_terms(targets, || {
            ensure_alike(predictions, targets)?;
            let dtype = predictions.dtype();
            let wide = if dtype.is_inexact() { dtype.widened() } else { DType::F64 };
            let errors = predictions.detach().cast(wide)?.try_sub(targets.detach())?;
            Ok(errors.norm(2.0, ..)?.item::<f64>()?.powi(2))
        })
    }
}

/// The length of the axis of classes, or `None` if there is one prediction for each label.
fn classes_of(predictions: &Tensor, labels: &Tensor) -> Result<Option<usize>> {
    let (own, due) = (Tuple(predictions.shape()), Tuple(labels.shape()));
    match own.0 {
        shape if shape == due.0 => Ok(None),
        [rows @ .., classes] if rows == due.0 => {
            ensure!(
                *classes > 1,
                Shape,
                "logits {own} have no two classes; `squeeze` a lone logit"
            );
            Ok(Some(*classes))
        }
        _ => bail!(Shape, "predictions {own} are not one, or one row, for each of labels {due}"),
    }
}

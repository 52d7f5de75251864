//! The area under the ROC curve.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;
use tenuis_core::ensure;

use super::{ensure_alike, ensure_ordered, positives};

/// The chance that a positive example scores above a negative one, with a tie counting half.
///
/// It is exact, and for that keeps 8 bytes for each example.
#[derive(Clone, Debug, Default)]
pub struct RocAuc {
    /// The scores of the negative examples and of the positive ones.
    scores: [Vec<f64>; 2],
}

impl RocAuc {
    /// With no examples yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a batch of scores, such as logits or probabilities, and their labels of 0 and 1.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if the shapes differ, and
    /// [`Value`](tenuis_core::ErrorKind::Value) for another label or a score that is NaN.
    pub fn add(&mut self, scores: &Tensor, labels: &Tensor) -> Result<()> {
        named("RocAuc", || {
            ensure_alike(scores, labels)?;
            let scores = scores.detach().to_dense()?;
            ensure_ordered(&scores)?;
            let (scores, labels) =
                (scores.cast(DType::F64)?.to_vec()?, positives(labels)?.to_vec::<bool>()?);
            let positive = labels.iter().filter(|&&label| label).count();
            self.reserve([labels.len() - positive, positive])?;
            for (score, label) in scores.into_iter().zip(labels) {
                self.scores[usize::from(label)].push(score);
            }
            Ok(())
        })
    }

    /// Adds the examples of another.
    ///
    /// # Errors
    /// [`Memory`](tenuis_core::ErrorKind::Memory) if there is no room for them.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.reserve(other.scores.each_ref().map(Vec::len))?;
        self.scores.iter_mut().zip(&other.scores).for_each(|(own, added)| own.extend(added));
        Ok(())
    }

    /// The area for all examples so far.
    ///
    /// # Errors
    /// [`Empty`](tenuis_core::ErrorKind::Empty) unless there are examples of both labels.
    pub fn value(&self) -> Result<f64> {
        named("RocAuc", || {
            let [n, p] = self.scores.each_ref().map(Vec::len);
            ensure!(n > 0 && p > 0, Empty, "it needs both labels, but has {n} of 0 and {p} of 1");
            let sorted = |scores: &[f64]| Dense::from_slice(scores, scores.len())?.sort(0);
            let (negatives, positives) = (sorted(&self.scores[0])?, sorted(&self.scores[1])?);
            let half_wins = half_wins(positives.as_slice()?, negatives.as_slice()?);
            Ok(half_wins as f64 / (2.0 * n as f64 * p as f64))
        })
    }

    fn reserve(&mut self, counts: [usize; 2]) -> Result<()> {
        Ok(self.scores.iter_mut().zip(counts).try_for_each(|(own, more)| own.try_reserve(more))?)
    }
}

/// Two for each pair in which the positive is larger, and one for each tie. Both lists ascend.
fn half_wins(positives: &[f64], negatives: &[f64]) -> u128 {
    let (mut below, mut up_to) = (0, 0);
    let wins = positives.iter().map(|&score| {
        below += negatives[below..].iter().take_while(|&&other| other < score).count();
        up_to += negatives[up_to..].iter().take_while(|&&other| other <= score).count();
        (below + up_to) as u128
    });
    wins.sum()
}

//! The binary cross-entropy and its gradient, with one exponential for each logit.

use tenuis_core::Result;
use tenuis_core::kernel::tuning::LOGISTIC_LOSS_COST;

use super::pairwise::Pairwise;
use super::{Float, for_float};
use crate::Dense;
use crate::composite::BinaryCrossEntropy;

/// A term is NaN if its target is out of range, or an infinite logit is right.
pub(crate) fn forward(
    op: &BinaryCrossEntropy,
    logits: &Dense,
    targets: &Dense,
) -> Result<Option<Dense>> {
    fn run<T: Float>(each: bool, logits: &Dense, targets: &Dense) -> Result<Option<Dense>> {
        Pairwise::new(
            LOGISTIC_LOSS_COST,
            each,
            #[inline(always)]
            |isa, x: T, y: T| {
                let wrong_side = if x < T::ZERO { y } else { T::ONE - y };
                let of_right_side = T::fast_log1p(isa, T::fast_exp(isa, -x.abs()));
                let is_valid = (y >= T::ZERO) & (y <= T::ONE);
                if is_valid { of_right_side + wrong_side * x.abs() } else { T::nan() }
            },
        )
        .loss(logits, targets)
    }
    for_float!(logits, run(op.each, logits, targets))
}

pub(crate) fn gradient(op: &BinaryCrossEntropy, operands: [&Dense; 3]) -> Result<Dense> {
    fn run<T: Float>(each: bool, operands: [&Dense; 3]) -> Result<Dense> {
        Pairwise::new(
            LOGISTIC_LOSS_COST,
            each,
            #[inline(always)]
            |isa, x: T, y: T| {
                let lesser = T::fast_sigmoid(isa, -x.abs());
                if x < T::ZERO { lesser - y } else { T::ONE - y - lesser }
            },
        )
        .gradient(operands)
    }
    for_float!(operands[0], run(op.each, operands))
}

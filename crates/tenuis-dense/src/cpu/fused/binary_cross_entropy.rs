//! The binary cross-entropy and its gradient, with one exponential for each logit.

use tenuis_core::Result;
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::tuning::LOGISTIC_LOSS_COST;

use super::softmax::long_sum;
use super::{Float, elements, for_float, written};
use crate::Dense;
use crate::primitive::Type;

pub(crate) fn forward(logits: &Dense, targets: &Dense) -> Result<Option<Dense>> {
    fn run<T: Float>(logits: &Dense, targets: &Dense) -> Result<Option<Dense>> {
        let (x, y) = (elements::<T>(logits), elements::<T>(targets));
        let tasks = parallel::ranges(x.len(), parallel::task_len(LOGISTIC_LOSS_COST));
        let sums = parallel::map(tasks, |part| total(&x[part.clone()], &y[part]));
        let mean = sums.iter().sum::<f64>() / x.len() as f64;
        if mean.is_nan() {
            return Ok(None);
        }
        written(Type::of(logits).with_shape([]), |out| out[0] = T::of(mean)).map(Some)
    }
    for_float!(logits, run(&logits.contiguous()?, &targets.contiguous()?))
}

/// NaN if a target is out of range, or an infinite logit is right.
fn total<T: Float>(logits: &[T], targets: &[T]) -> f64 {
    const PIECE: usize = 512;
    vectorize(
        #[inline(always)]
        |isa| {
            let (mut losses, mut total) = ([T::ZERO; PIECE], 0.0);
            for (logits, targets) in logits.chunks(PIECE).zip(targets.chunks(PIECE)) {
                for ((loss, &x), &y) in losses.iter_mut().zip(logits).zip(targets) {
                    let wrong_side = if x < T::ZERO { y } else { T::ONE - y };
                    let of_right_side = T::fast_log1p(isa, T::fast_exp(isa, -x.abs()));
                    let is_valid = (y >= T::ZERO) & (y <= T::ONE);
                    *loss = if is_valid { of_right_side + wrong_side * x.abs() } else { T::nan() };
                }
                total += long_sum(&losses[..logits.len()]).wide();
            }
            total
        },
    )
}

pub(crate) fn gradient([logits, targets, g]: [&Dense; 3]) -> Result<Dense> {
    fn run<T: Float>(logits: &Dense, targets: &Dense, g: &Dense) -> Result<Dense> {
        let (x, y) = (elements::<T>(logits), elements::<T>(targets));
        let share = T::of(elements::<T>(g)[0].wide() / x.len() as f64);
        written(Type::of(logits), |out| {
            parallel::for_each_rows(out, 1, LOGISTIC_LOSS_COST, |first, out: &mut [T]| {
                vectorize(
                    #[inline(always)]
                    |isa| {
                        for ((out, &x), &y) in out.iter_mut().zip(&x[first..]).zip(&y[first..]) {
                            let lesser = T::fast_sigmoid(isa, -x.abs());
                            let slope = if x < T::ZERO { lesser - y } else { T::ONE - y - lesser };
                            *out = slope * share;
                        }
                    },
                );
            });
        })
    }
    for_float!(logits, run(&logits.contiguous()?, &targets.contiguous()?, &g.contiguous()?))
}

//! Losses at their edges.

use tenuis_autograd::prelude::*;
use tenuis_core::ErrorKind::{Index, Shape, Value};
use tenuis_nn::{Loss, bpr_loss, huber_loss, l1_loss};

use crate::support::assert_fails;

const ELEMENTWISE: [Loss; 5] =
    [Loss::Mse, Loss::L1, Loss::Huber { delta: 1.0 }, Loss::BinaryCrossEntropy, Loss::Bpr];

#[test]
fn no_loss_broadcasts_and_no_terms_sum_to_zero() -> Result<()> {
    let (column, none) = (Tensor::ones([2, 1], DType::F32)?, Tensor::zeros(0, DType::F16)?);
    for loss in ELEMENTWISE {
        assert_fails(loss.each(&column, &column.flatten()?), Shape, "");
        assert_eq!(loss.sum(&none, &none)?, Tensor::zeros([], DType::F16)?);
    }
    Ok(())
}

#[test]
fn bad_values_are_refused_under_every_reduction() -> Result<()> {
    let (x, signs) = (Tensor::new([0.5, 1.0])?, Tensor::new([1, -1])?);
    let (logits, smoothed) = (x.tile([2, 1])?, |smoothing| Loss::CrossEntropy { smoothing });
    for reduce in [Loss::mean, Loss::sum, Loss::each] {
        assert_fails(reduce(Loss::BinaryCrossEntropy, &x, &signs), Value, "binary_cross_entropy");
        assert_fails(reduce(smoothed(0.1), &logits, &signs), Index, "cross_entropy: ");
        assert_fails(reduce(smoothed(1.5), &logits, &signs.abs()?), Value, "cross_entropy: smooth");
    }
    assert_fails(huber_loss(&x, &x, 0.0), Value, "huber_loss: delta");
    Ok(())
}

#[test]
fn extremes_give_their_limits() -> Result<()> {
    let (large, zero) = (Tensor::param(Tensor::new([1e30_f32])?), Tensor::new([0.0_f32])?);
    assert_eq!(bpr_loss(&large, &zero)?.item::<f32>()?, 0.0);
    for loss in [bpr_loss(&zero, &large)?, huber_loss(&large, &zero, 1.0)?, l1_loss(&zero, &large)?]
    {
        assert_eq!(loss.item::<f32>()?, 1e30);
        assert_eq!(loss.backward()?.get(&large), Some(&Tensor::new([1.0_f32])?));
    }
    let (logits, labels) = (Tensor::new([[0.0, f64::NEG_INFINITY]; 2])?, Tensor::new([0, 1])?);
    let smoothed = Loss::CrossEntropy { smoothing: 0.1 }.each(&logits, &labels)?;
    assert_eq!(smoothed.to_vec::<f64>()?, [f64::INFINITY; 2]);
    assert_eq!(l1_loss(&Tensor::new([0_u8])?, &Tensor::new([3_u8])?)?.item::<f32>()?, 3.0);
    Ok(())
}

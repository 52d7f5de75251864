//! Layers and losses.

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::{Generator, normal};
use tenuis_autograd::{ErrorKind, gradcheck};

fn noise<const N: usize>(shapes: [&[usize]; N]) -> [Tensor; N] {
    let mut generator = Generator::new(0);
    shapes.map(|shape| generator.sample(&normal(0.0, 1.0).dtype(DType::F64), shape).unwrap())
}

#[test]
fn a_linear_layer_on_sparse_input_has_a_row_sparse_gradient() -> Result<()> {
    let x = Tensor::new([[0.0, 2.0, 0.0]])?.to_csr()?;
    let [w, b] = noise([&[3, 2], &[2]]).map(Tensor::param);
    let y = nn::linear(&x, &w, Some(&b))?;
    assert_eq!(y.select(0, 0)?, w.select(1, 0)? * 2.0 + &b);
    assert_eq!(y.sum(..)?.backward()?.get(&w).unwrap().stored()?, 1);
    assert_eq!(nn::linear(&x, &w.t()?, None).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(nn::linear(&x, &w, Some(&w)).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

#[test]
fn layer_norm_standardises_each_row() -> Result<()> {
    let (x, scale) = (Tensor::new([[1000.0, 1600.0], [7.0, 7.0]])?, Tensor::new([2.0, 3.0])?);
    let y = nn::layer_norm(&x.cast(DType::F16)?, Some(&scale), Some(&scale), 1e-5)?;
    assert!(
        y.allclose(&Tensor::new([[0.0, 6.0], [2.0, 3.0]])?, 0.0, 1e-3)? && y.dtype() == DType::F16
    );
    gradcheck(
        |x| nn::layer_norm(&x[0], Some(&x[1]), Some(&x[2]), 1e-5),
        &noise([&[2, 4], &[4], &[4]]),
    )
}

#[test]
fn mean_squared_error_demands_equal_shapes() -> Result<()> {
    let (x, y) = (Tensor::new([1.0, 5.0])?, Tensor::new([2, 2])?);
    assert_eq!(nn::mse_loss(&x, &y)?.item::<f64>()?, 5.0);
    assert_eq!(nn::mse_loss(&x.unsqueeze(1)?, &y).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

#[test]
fn masked_rows_may_hold_anything() -> Result<()> {
    let logits = Tensor::param(Tensor::new([[0.5, 2.0], [f64::NAN, 0.0], [1.0, -1.0]])?);
    let (labels, mask) = (Tensor::new([1, -1, 1])?, Tensor::new([true, false, true])?);
    let of_rows =
        |rows: &[usize]| nn::cross_entropy(&logits.take(rows, 0)?, &labels.take(rows, 0)?);
    for (weights, rows) in
        [(mask.clone(), &[0, 2][..]), (Tensor::new([0.5, 0.0, 1.0])?, &[0, 2, 2])]
    {
        let (loss, want) =
            (nn::weighted_cross_entropy(&logits, &labels, &weights)?, of_rows(rows)?);
        assert!(loss.allclose(&want, 1e-14, 0.0)?);
        assert!(grad(&loss, &[&logits])?[0].allclose(&grad(&want, &[&logits])?[0], 1e-14, 0.0)?);
    }
    assert_eq!(
        nn::weighted_cross_entropy(&logits, &labels, &mask.zeros_like()?)?.item::<f64>()?,
        0.0
    );
    let all = nn::weighted_cross_entropy(&logits, &labels, &mask.ones_like()?);
    assert_eq!(all.unwrap_err().kind(), ErrorKind::Index);
    Ok(())
}

#[test]
fn sampled_softmax_corrects_for_counts_and_masks_hits() -> Result<()> {
    let (inputs, labels) = (noise([&[3, 2], &[40, 2], &[40]]), Tensor::new([0, 31, 1])?);
    let candidates = Generator::new(1).rand_zipfian(&labels, 20, 40)?;
    let classes = candidates.classes.to_vec::<i64>()?;
    assert!(classes.contains(&0));
    let loss =
        |x: &[Tensor]| nn::sampled_softmax_loss(&x[0], &x[1], Some(&x[2]), &labels, &candidates);

    let (logits, mut want) = (inputs[0].matmul(&inputs[1].t()?)? + &inputs[2], 0.0);
    for (row, label) in labels.to_vec::<i64>()?.into_iter().enumerate() {
        let odds = |class: i64| {
            let expected = 20.0 * (1.0 / (class as f64 + 1.0)).ln_1p() / 41.0_f64.ln();
            logits.get::<f64>([row, class as usize]).unwrap().exp() / expected
        };
        let others: f64 =
            classes.iter().filter(|&&class| class != label).map(|&class| odds(class)).sum();
        want += (others / odds(label)).ln_1p() / 3.0;
    }
    assert!((loss(&inputs)?.item::<f64>()? - want).abs() < 1e-12);
    gradcheck(loss, &inputs)?;

    let params = inputs.map(Tensor::param);
    let grads = loss(&params)?.backward()?;
    assert!(
        params[1..].iter().all(|param| grads.get(param).unwrap().format() == Format::RowSparse)
    );
    Ok(())
}

#[test]
fn leaky_relu_and_elu_have_pytorchs_values_and_slopes() -> Result<()> {
    let x = Tensor::param(Tensor::new([-2.0, 0.0, 1000.0, f64::INFINITY])?);
    let e = (-2.0_f64).exp();
    for (y, values, slopes) in [
        (x.leaky_relu(3.0)?, [-6.0, 0.0, 1000.0, f64::INFINITY], [3.0, 3.0, 1.0, 1.0]),
        (x.elu(0.5)?, [(e - 1.0) / 2.0, 0.0, 1000.0, f64::INFINITY], [e / 2.0, 0.5, 1.0, 1.0]),
    ] {
        assert!(y.allclose(&Tensor::new(values)?, 1e-14, 0.0)?, "{y}");
        assert!(grad(&y.sum(..)?, &[&x])?[0].allclose(&Tensor::new(slopes)?, 1e-14, 0.0)?);
    }
    Ok(())
}

#[test]
fn leaky_relu_and_elu_keep_a_pattern_with_its_zeros() -> Result<()> {
    let pattern = Tensor::new([[1.0, 0.0, 1.0], [0.0, 1.0, 0.0]])?;
    for format in [Format::Coo, Format::Csr, Format::Csc] {
        let x = pattern.to_format(format)?.with_values(&Tensor::new([-2.0, 0.0, 3.0])?)?;
        let y = x.leaky_relu(0.2)?.elu(1.0)?;
        assert_eq!((y.format(), y.stored()?), (format, 3));
        assert_eq!(y.to_dense()?, x.to_dense()?.leaky_relu(0.2)?.elu(1.0)?);
        gradcheck(|x| x[0].leaky_relu(0.2)?.elu(1.0), &[x.with_values(&(x.values()? + 0.5))?])?;
    }
    Ok(())
}

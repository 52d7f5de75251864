//! Results that are ordinary, although a plain formula would overflow, underflow or cancel on the
//! way to them, or meet ∞ · 0.

use DType::{BF16, F16, F32, F64, I64};
use tenuis_autograd::prelude::*;
use tenuis_autograd::{ErrorKind, GradCheck};

const INF: f64 = f64::INFINITY;
const FORMATS: [Format; 5] =
    [Format::Dense, Format::Csr, Format::Csc, Format::Coo, Format::RowSparse];

fn vector(values: &[f64], dtype: DType) -> Tensor {
    Tensor::from_slice(values, values.len()).unwrap().cast(dtype).unwrap()
}

/// A matrix of one row.
fn row(values: &[f64], dtype: DType, format: Format) -> Tensor {
    vector(values, dtype).unsqueeze(0).unwrap().to_format(format).unwrap()
}

/// The gradient of the sum of the results.
fn gradient(x: &Tensor, function: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let x = Tensor::param(x.clone());
    let y = function(&x)?;
    Ok(y.cast(y.dtype().promote(F32))?.sum(..)?.backward()?.get(&x).unwrap().clone())
}

/// Within a few roundings of the result's dtype. Only 0 is near to 0.
#[track_caller]
fn assert_near(got: Result<Tensor>, due: &[f64]) {
    let got = got.unwrap();
    let tolerance = match got.dtype() {
        F64 => 1e-12,
        F32 => 2e-6,
        _ => 1e-2,
    };
    let values = got.to_dense().unwrap().cast(F64).unwrap().to_vec::<f64>().unwrap();
    let is_near = |(got, due): (&f64, &f64)| {
        got == due || (got.is_nan() && due.is_nan()) || ((got - due) / due).abs() <= tolerance
    };
    assert!(
        values.len() == due.len() && values.iter().zip(due).all(is_near),
        "{got:?}, not {due:?}"
    );
}

const SCALES: [(DType, f64); 7] =
    [(F16, 1e4), (BF16, 1e30), (F32, 1e30), (F32, 1e-30), (F64, 1e300), (F64, 1e-300), (F32, 1.0)];

#[test]
fn norms_at_any_scale() {
    for ((dtype, scale), format) in SCALES.into_iter().flat_map(|it| FORMATS.map(|f| (it, f))) {
        let x = row(&[3.0 * scale, 0.0, -4.0 * scale], dtype, format);
        for p in [2.0_f64, 0.5, 3.0, 100.0] {
            let norm = (3.0_f64.powf(p) + 4.0_f64.powf(p)).powf(p.recip());
            if norm * scale < 65_000.0 || dtype != F16 {
                assert_near(x.norm(p, 1), &[norm * scale]);
            }
            if p < 100.0 {
                let slopes = [(3.0 / norm).powf(p - 1.0), 0.0, -(4.0 / norm).powf(p - 1.0)];
                assert_near(gradient(&x, |x| x.norm(p, 1)), &slopes);
            }
        }
        assert_near(x.norm(-2.0, 1), &[0.0]);
        assert_near(row(&[3.0 * scale, 4.0 * scale], dtype, format).norm(-2.0, 1), &[2.4 * scale]);
    }
}

#[test]
fn norms_have_their_limits() {
    for format in FORMATS {
        for p in [2.0, 3.0] {
            assert_near(row(&[1.0, -INF], F32, format).norm(p, 1), &[INF]);
            assert_near(gradient(&row(&[1.0, -INF], F32, format), |x| x.norm(p, 1)), &[0.0, -1.0]);
            assert_near(gradient(&row(&[0.0, 0.0], F32, format), |x| x.norm(p, 1)), &[0.0, 0.0]);
        }
    }
}

#[test]
fn deviations_at_any_scale() {
    for ((dtype, scale), format) in SCALES.into_iter().flat_map(|it| FORMATS.map(|f| (it, f))) {
        let x = row(&[4.0 * scale, 0.0, 4.0 * scale, 0.0], dtype, format);
        assert_near(x.std(1, 0), &[2.0 * scale]);
        assert_near(x.t().unwrap().std(0, 0), &[2.0 * scale]);
        let at_entries = gradient(&x, |x| x.std(1, 0)).and_then(|g| g.slice(s![.., ..;2]));
        assert_near(at_entries, &[0.25, 0.25]);
        assert_near(nn::layer_norm(&x, None, None, 0.0), &[1.0, -1.0, 1.0, -1.0]);
    }
    let x = vector(&[1e30, -1e30, 0.0], F32);
    let first = |x: &Tensor| nn::layer_norm(x, None, None, 1e-5)?.select(0, 0);
    let slope = 1.5_f64.sqrt() / 6.0 * 1e-30;
    assert_near(gradient(&x, first), &[slope, slope, -2.0 * slope]);
}

#[test]
fn equal_elements_have_no_deviation() -> Result<()> {
    for (dtype, format) in [F32, F64].into_iter().flat_map(|it| FORMATS.map(|f| (it, f))) {
        for (value, len) in [(0.1, 3), (0.1, 7), (14.62, 1000), (1e10 / 3.0, 39), (1e30, 5000)] {
            let x = row(&vec![value; len], dtype, format);
            assert_near(x.std(1, 0), &[0.0]);
            assert_near(x.broadcast_to([3, len])?.t()?.contiguous()?.var(0, 1), &[0.0; 3]);
            assert_near(nn::layer_norm(&x, None, None, 1e-5)?.abs()?.max(..), &[0.0]);
        }
    }
    Ok(())
}

#[test]
fn a_large_mean_does_not_cancel_a_small_deviation() -> Result<()> {
    let third = (2.0_f64 / 9.0).sqrt();
    for format in FORMATS {
        let x = row(&[16e6, 16e6, 16e6 + 1.0], F32, format);
        assert_near(x.std(1, 0), &[third]);
        assert_near(
            nn::layer_norm(&x, None, None, 0.0),
            &[-1.0, -1.0, 2.0].map(|d| d / 3.0 / third),
        );
    }
    let stamps = Tensor::new([1_700_000_000_i64, 1_700_000_002])?;
    assert_near(nn::layer_norm(&stamps, None, None, 0.0), &[-1.0, 1.0]);
    Ok(())
}

#[test]
fn sparse_reductions_cost_their_entries() -> Result<()> {
    // A dense copy of this would take 4 TB.
    const SIDE: usize = 1_000_000;
    let share = 1.0 / SIDE as f64;
    for (format, dtype) in [(Format::Csr, F32), (Format::Csc, F64), (Format::Coo, F32)] {
        let diagonal = Tensor::new([[0, 1], [0, 1]])?;
        let x = Tensor::from_coordinates(&diagonal, &Tensor::ones(2, dtype)?, [SIDE, SIDE])?;
        let x = x.to_format(format)?;
        let (first, variance) = (|y: Tensor| y.narrow(0, 3, 0), share * (1.0 - share));
        assert_near(first(x.var(0, 0)?), &[variance, variance, 0.0]);
        assert_near(x.std(.., 0), &[(2.0 - 4.0 * share * share).sqrt() * share]);
        let [stored, empty] = [SIDE as f64 - 1.0 + 1.0_f64.exp(), SIDE as f64].map(f64::ln);
        assert_near(first(x.logsumexp(1)?), &[stored, stored, empty]);
        assert_near(gradient(&x, |x| x.var(1, 0))?.values(), &[2.0 * variance; 2]);
        assert_near(gradient(&x, |x| x.logsumexp(0))?.values(), &[(1.0 - stored).exp(); 2]);
    }
    Ok(())
}

#[test]
fn sparse_reductions_agree_with_dense_ones() -> Result<()> {
    let dense = Tensor::new([
        [0.5, 0.0, -2.0, 0.0],
        [0.0; 4],
        [1.5, 3.0, 0.25, -1.0],
        [0.0, 4.0, 0.0, 0.0],
    ])?;
    let functions: [fn(&Tensor, isize) -> Result<Tensor>; 5] = [
        |x, axis| x.var(axis, 1),
        |x, axis| x.std(keepdims(axis), 0),
        |x, axis| x.norm(2.0, axis),
        |x, axis| x.norm(3.0, axis),
        |x, axis| x.logsumexp(axis),
    ];
    for format in FORMATS.into_iter().chain([Format::Bsr([2, 2])]) {
        let x = dense.to_format(format)?;
        for (function, axis) in functions.into_iter().flat_map(|it| [(it, 0), (it, 1)]) {
            assert!(function(&x, axis)?.allclose(&function(&dense, axis)?, 1e-14, 0.0)?);
            let due = gradient(&dense, |x| function(x, axis))?;
            let due = if x.is_sparse() { due.sparse_mask(&x)? } else { due };
            assert!(gradient(&x, |x| function(x, axis))?.allclose(&due, 1e-12, 1e-15)?);
        }
    }
    for format in FORMATS {
        assert_near(row(&[0.0, 1.0], F32, format).var(0, 1), &[f64::NAN; 2]);
    }
    Ok(())
}

#[test]
fn logsumexp_has_its_limits() {
    for format in FORMATS {
        let nested = |x: &Tensor| {
            let masked = x.narrow(0, 2, 1)?.logsumexp(1)?;
            Tensor::concat(&[masked, x.select(2, 1)?.to_dense()?], 0)?.logsumexp(..)
        };
        let x = row(&[-INF, -INF, 2.0], F32, format);
        assert_near(nested(&x), &[2.0]);
        assert_near(gradient(&x, nested), &[0.0, 0.0, 1.0]);
        let x = row(&[1.0, INF], F32, format);
        assert_near(x.logsumexp(1), &[INF]);
        assert_near(gradient(&x, |x| x.logsumexp(1)), &[0.0, 1.0]);
    }
}

#[test]
fn activations_have_their_limits() {
    for dtype in [F16, F32, F64] {
        let x = vector(&[INF, -INF], dtype);
        assert_near(x.leaky_relu(0.0), &[INF, 0.0]);
        for function in [Tensor::gelu, Tensor::silu, Tensor::softplus, |x: &Tensor| x.elu(1.0)] {
            assert_near(gradient(&x, function), &[1.0, 0.0]);
        }
        assert_near(gradient(&x, |y| y.atan2(1)), &[0.0, 0.0]);
        assert_near(gradient(&vector(&[-1.0], dtype), |p| x.narrow(0, 1, 0)?.pow(p)), &[0.0]);
    }
}

#[test]
fn derivatives_of_halves_are_those_of_f32() -> Result<()> {
    type Function = fn(&Tensor) -> Result<Tensor>;
    let cases: [(Function, &[f64]); 8] = [
        (|x| x.atan2(x.detach()), &[300.0, 2e-3, 1e-4]),
        (|x| x.reciprocal()?.try_mul(1e-3), &[1e-3]),
        (|x| x.rsqrt()?.try_mul(1e-3), &[1e-4]),
        (|x| x.atan()?.try_mul(1000), &[300.0]),
        (|x| x.square()?.try_mul(0.25), &[40_000.0]),
        (Tensor::sigmoid, &[7.0]),
        (Tensor::tanh, &[3.5]),
        (|x| x.cumprod(0)?.select(-1, 0), &[1e-4, 300.0, 300.0, 1e-2]),
    ];
    for ((function, values), dtype) in cases.into_iter().flat_map(|it| [(it, F16), (it, BF16)]) {
        let x = vector(values, dtype);
        let due = gradient(&x.cast(F64)?, function)?.to_vec::<f64>()?;
        assert_near(gradient(&x, function), &due);
    }
    let long = gradient(&Tensor::zeros(100_000, F16)?, |x| x.log_softmax(0))?;
    assert!(long.abs()?.max(..)?.item::<f32>()? < 1e-6);
    for scale in [1e25, 1e-25] {
        assert_near(gradient(&vector(&[scale], F32), |y| y.atan2(scale)), &[0.5 / scale]);
    }
    Ok(())
}

#[test]
fn the_gradient_of_a_product_outlives_the_product() {
    for format in FORMATS {
        let slopes = |values: &[f64], dtype| gradient(&row(values, dtype, format), |x| x.prod(1));
        assert_near(slopes(&[1e-30, -1e-30, 2.0], F32), &[-2e-30, 2e-30, 0.0]);
        assert_near(slopes(&[1e-4, 1e-4], F16), &[1e-4, 1e-4]);
        assert_near(slopes(&[1e-200, 1e-200, 2.0], F64), &[2e-200, 2e-200, 0.0]);
        assert_near(slopes(&[1e200, -1e200, 2.0], F64), &[-2e200, 2e200, -INF]);
        assert_near(slopes(&[INF, 1.0], F32), &[1.0, INF]);
        assert_near(slopes(&[1e200, 1e200, 0.0], F64).and_then(|g| g.narrow(0, 2, 1)), &[0.0, 0.0]);
    }
    assert_near(gradient(&vector(&[300.0, 300.0, 0.0], F16), |x| x.prod(0)), &[0.0, 0.0, INF]);
}

#[test]
fn integers_are_not_rounded_before_they_meet_floats() -> Result<()> {
    for format in FORMATS {
        let stamps = Tensor::arange(1_700_000_000, 1_700_000_100, 1, I64)?;
        let stamps = stamps.unsqueeze(0)?.to_format(format)?;
        assert_eq!(stamps.greater(1_700_000_049.5)?.sum(..)?.item::<i64>()?, 50);
        assert_eq!(stamps.equal(vector(&[1.7e9], F32))?.sum(..)?.item::<i64>()?, 1);
        assert_near(stamps.try_sub(1.7e9)?.max(..), &[99.0]);
        assert_near(stamps.remainder(60.0)?.narrow(0, 2, 1), &[20.0, 21.0]);
    }
    let stamps = Tensor::arange(1_700_000_000, 1_700_000_200, 1, I64)?;
    let limit = vector(&[1_700_000_128.0], F32);
    assert_eq!(stamps.searchsorted(&limit, Side::Left)?.item::<i64>()?, 128);
    assert_eq!(stamps.isclose(&limit, 0.0, 0.5)?.sum(..)?.item::<i64>()?, 1);
    let nanoseconds = Tensor::new([1_700_000_000_000_000_000_i64, 1_700_000_000_000_000_001])?;
    assert_eq!(nanoseconds.greater(1.7e18)?, Tensor::new([false, true])?);
    assert_eq!(Tensor::new([7_u8])?.less(7.000_000_01)?, Tensor::new([true])?);
    Ok(())
}

#[test]
fn binary_cross_entropy_has_its_limits() {
    let loss = |x: &Tensor, y: f64| nn::binary_cross_entropy_with_logits(x, &vector(&[y], F32));
    for (logit, target, due, slope) in [
        (-INF, 0.0, 0.0, 0.0),
        (INF, 1.0, 0.0, 0.0),
        (-INF, 0.75, INF, -0.75),
        (INF, 0.0, INF, 1.0),
        (30.0, 1.0, (-30.0_f64).exp(), -(-30.0_f64).exp()),
    ] {
        assert_near(loss(&vector(&[logit], F32), target), &[due]);
        assert_near(gradient(&vector(&[logit], F32), |x| loss(x, target)), &[slope]);
    }
}

#[test]
fn losses_refuse_targets_and_weights_out_of_range() -> Result<()> {
    let (logits, labels) = (Tensor::param(Tensor::zeros([2, 2], F32)?), Tensor::new([0, 1])?);
    for (bad, dtype) in [(-1.0, I64), (2.0, I64), (f64::NAN, F32), (1.0 + 1e-6, F64)] {
        let targets = vector(&[1.0, bad], dtype);
        let error =
            nn::binary_cross_entropy_with_logits(&logits.select(0, 0)?, &targets).unwrap_err();
        assert!(error.kind() == ErrorKind::Value && error.to_string().contains("greater(0)"));
    }
    for bad in [-1.0, f64::NAN, INF] {
        let error =
            nn::weighted_cross_entropy(&logits, &labels, &vector(&[1.0, bad], F32)).unwrap_err();
        assert!(
            error.to_string().starts_with(&format!("weighted_cross_entropy: a weight is {bad}"))
        );
    }
    for weight in [3e38, 1e-44] {
        let loss = nn::weighted_cross_entropy(&logits, &labels, &vector(&[weight; 2], F32));
        assert_near(loss, &[2.0_f64.ln()]);
    }
    let turned = Tensor::new([tenuis_core::c128::I])?;
    assert_near(nn::mse_loss(&turned, &turned.zeros_like()?), &[1.0]);
    Ok(())
}

#[test]
fn composites_have_second_derivatives() -> Result<()> {
    let x = Tensor::new([[0.5, -1.25, 2.0], [1.5, 0.75, -0.25]])?;
    let inputs = [x.clone(), x.select(0, 0)?, x.sigmoid()?];
    let labels = Tensor::new([2, 0])?;
    type Function<'a> = &'a dyn Fn(&[Tensor]) -> Result<Tensor>;
    let functions: [Function; 7] = [
        &|x| nn::layer_norm(&x[0], Some(&x[1]), Some(&x[1]), 1e-3),
        &|x| nn::binary_cross_entropy_with_logits(&x[0], &x[2]),
        &|x| nn::cross_entropy(&x[0], &labels),
        &|x| nn::weighted_cross_entropy(&x[0], &labels, &x[2].select(0, 1)?),
        &|x| x[0].softmax(0)?.try_add(x[0].log_softmax(1)?),
        &|x| x[0].var(0, 1)?.try_add(x[0].std(.., 0)?)?.try_add(x[0].norm(2.0, 0)?),
        &|x| x[0].gelu()?.silu()?.logsumexp(1),
    ];
    functions.into_iter().try_for_each(|function| GradCheck::new().order(2).run(function, &inputs))
}

#[test]
fn a_softmax_that_rounds_to_one_in_halves_keeps_its_gradient() -> Result<()> {
    let (first, rest) = (vector(&[1.0, 0.0], F32), 1.0 / (1.0 + 8_f64.exp()));
    for (dtype, format) in [F16, BF16].into_iter().flat_map(|it| FORMATS.map(|f| (it, f))) {
        let x = row(&[9.0, 1.0], dtype, format);
        let slope = rest * (1.0 - rest);
        assert_near(gradient(&x, |x| x.softmax(1)?.try_mul(&first)), &[slope, -slope]);
        assert_near(gradient(&x, |x| x.sparse_softmax(1)?.try_mul(&first)), &[slope, -slope]);
        assert_near(gradient(&x, |x| x.sparse_log_softmax(1)?.try_mul(&first)), &[rest, -rest]);
    }
    let long = row(&[1.0; 3000], BF16, Format::Csr);
    assert!(gradient(&long, |x| x.sparse_log_softmax(1))?.abs()?.max(..)?.item::<f32>()? < 1e-5);
    Ok(())
}

#[test]
fn a_weighted_loss_is_the_same_at_any_scale_of_the_weights() -> Result<()> {
    let (logits, labels) = (Tensor::zeros([2, 2], F64)?, Tensor::new([0, 1])?);
    for weight in [1e-308, 1.0, 1e308] {
        let loss = nn::weighted_cross_entropy(&logits, &labels, &vector(&[weight; 2], F64));
        assert_near(loss, &[2_f64.ln()]);
    }
    Ok(())
}

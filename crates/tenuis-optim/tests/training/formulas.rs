//! What each optimizer computes.

use tenuis_autograd::prelude::*;
use tenuis_optim::{Adagrad, Adam, AdamW, Ftrl, Optimizer, RmsProp, Sgd};

use crate::{for_each_optimizer, some_rows, step, waves};

fn ends_at(mut optimizer: impl Optimizer, want: [f64; 2]) -> Result<()> {
    let mut w = Tensor::param(Tensor::new([2.0, -1.0])?);
    for gradient in [[0.0, 0.5], [1.5, 0.0], [-0.25, -2.0]] {
        step(&mut optimizer, &mut w, &Tensor::new(gradient)?)?;
    }
    assert!(w.allclose(&Tensor::new(want)?, 0.0, 1e-11)?, "{w} is not {want:?}");
    Ok(())
}

/// The numbers are from PyTorch 2.16. The first gradient of 0 shows where weight decay enters.
#[test]
fn three_steps_end_where_pytorch_does() -> Result<()> {
    ends_at(Sgd::new(0.1).weight_decay(0.1), [1.817098000000, -0.819304000000])?;
    ends_at(Sgd::new(0.1).momentum(0.9).dampening(0.25), [1.805000000000, -0.985500000000])?;
    ends_at(
        Sgd::new(0.1).momentum(0.9).nesterov(true).weight_decay(0.1),
        [1.488202882000, -0.707729236000],
    )?;
    ends_at(Adagrad::new(0.1), [1.916439898736, -1.002985749970])?;
    ends_at(
        Adagrad::new(0.1).lr_decay(0.5).initial_accumulator(0.2).weight_decay(0.1),
        [1.896839483812, -1.006969082857],
    )?;
    ends_at(RmsProp::new(0.1).weight_decay(0.1), [0.161164523323, -0.571484032843])?;
    ends_at(Adam::new(0.1), [1.879354886551, -1.117578633079])?;
    ends_at(
        Adam::new(0.1).betas([0.5, 0.75]).eps(0.1).weight_decay(0.1),
        [1.802732759070, -1.017907459319],
    )?;
    ends_at(AdamW::new(0.1), [1.873435298232, -1.114314726260])
}

#[test]
fn ftrl_makes_weak_weights_zero() -> Result<()> {
    let mut w = Tensor::param(Tensor::zeros(2, DType::F64)?);
    step(&mut Ftrl::new(0.5).l1(1.0).weight_decay(2.0), &mut w, &Tensor::new([0.75, 3.0])?)?;
    assert_eq!(w.to_vec::<f64>()?, [0.0, (1.0 - 3.0) / ((1.0 + 3.0) / 0.5 + 2.0)]);
    Ok(())
}

#[test]
fn row_wise_adagrad_divides_by_the_rows_mean_square() -> Result<()> {
    let mut optimizer = Adagrad::new(1.0).eps(0.0).row_wise(true);
    let mut w = Tensor::param(Tensor::zeros([2, 2], DType::F64)?);
    for row in [[1.0, 7.0], [12.0, -12.0]] {
        step(&mut optimizer, &mut w, &Tensor::new([[0.0, 0.0], row])?.to_row_sparse()?)?;
    }
    assert_eq!(w, Tensor::new([[0.0, 0.0], [-0.2 - 12.0 / 13.0, -1.4 + 12.0 / 13.0]])?);
    Ok(())
}

#[test]
fn row_wise_adagrad_follows_its_formula_at_any_width() -> Result<()> {
    for width in [1, 5, 8, 43] {
        let mut optimizer =
            Adagrad::new(0.5).row_wise(true).weight_decay(0.1).initial_accumulator(0.2).eps(0.3);
        let mut want = waves(&[6, width], 9, DType::F64)?;
        let (mut w, mut sums) = (Tensor::param(&want), Tensor::zeros([6, 1], DType::F64)?);
        for seed in [1, 2] {
            let gradient = some_rows(&w, seed)?;
            step(&mut optimizer, &mut w, &gradient)?;
            let g = gradient.to_dense()? + &want * 0.1;
            sums += g.square()?.mean(keepdims(1))?;
            want -= g * 0.5 / ((&sums + 0.2).sqrt()? + 0.3);
        }
        assert!(w.allclose(&want, 0.0, 1e-14)?, "width {width}");
    }
    Ok(())
}

/// The larger shapes take several tasks.
const CASES: [(&[usize], DType); 7] = [
    (&[7], DType::F64),
    (&[7, 0], DType::F32),
    (&[7, 2, 9], DType::F64),
    (&[7, 11], DType::BF16),
    (&[70_000], DType::F32),
    (&[1800, 19], DType::F32),
    (&[1800, 19], DType::F16),
];

fn as_dense_gradients(optimizer: impl Optimizer + Clone) -> Result<()> {
    for (shape, dtype) in CASES {
        let trained = |format| {
            let (mut optimizer, mut w) =
                (optimizer.clone(), Tensor::param(waves(shape, 9, dtype)?));
            for seed in [1, 2, 4] {
                let gradient = some_rows(&w, seed)?.to_format(format)?;
                step(&mut optimizer, &mut w, &gradient)?;
            }
            let none = Tensor::zeros_in(format, shape, dtype)?;
            step(&mut optimizer, &mut w, &none).map(|()| w)
        };
        assert!(trained(Format::RowSparse)? == trained(Format::Dense)?, "{optimizer:?}: {shape:?}");
    }
    Ok(())
}

#[test]
fn row_sparse_gradients_give_the_dense_result() -> Result<()> {
    for_each_optimizer!(as_dense_gradients)
}

fn as_the_rows_alone(optimizer: impl Optimizer + Clone) -> Result<()> {
    for (shape, dtype) in CASES {
        let (first, rows) = (waves(shape, 9, dtype)?, Vec::from_iter((1..shape[0]).step_by(3)));
        let (mut whole, mut part) = (Tensor::param(&first), Tensor::param(first.take(&rows, 0)?));
        let [mut lazy, mut eager] = [optimizer.clone().lazy(), optimizer.clone()];
        for seed in [1, 4] {
            let gradient = some_rows(&whole, seed)?;
            step(&mut lazy, &mut whole, &gradient)?;
            step(&mut eager, &mut part, &gradient.take(&rows, 0)?)?;
        }
        assert!(whole.take(&rows, 0)? == part, "{optimizer:?}: {shape:?}");
        assert!(whole.slice(s![..;3])? == first.slice(s![..;3])?, "{optimizer:?}: {shape:?}");
    }
    Ok(())
}

#[test]
fn a_lazy_step_is_a_step_of_the_stored_rows_alone() -> Result<()> {
    for_each_optimizer!(as_the_rows_alone)
}

fn as_its_values(optimizer: impl Optimizer + Clone) -> Result<()> {
    let pattern = waves(&[4, 6], 0, DType::F64)?.relu()?;
    for format in [Format::Coo, Format::Csr, Format::Bsc([2, 2]), Format::RowSparse] {
        let (x, mut a) = (waves(&[6], 1, DType::F64)?, Tensor::param(pattern.to_format(format)?));
        let mut values = Tensor::param(a.values()?);
        let [mut of_matrix, mut of_values] = [optimizer.clone(), optimizer.clone()];
        for _ in 0..2 {
            let grads = a.matmul(&x)?.square()?.sum(..)?.backward()?;
            step(&mut of_values, &mut values, &grads.get(&a).unwrap().values()?)?;
            of_matrix.step([&mut a], &grads)?;
        }
        assert_eq!((a.format(), a.values()?), (format, values));
    }
    Ok(())
}

#[test]
fn a_sparse_parameter_trains_its_stored_values() -> Result<()> {
    for_each_optimizer!(as_its_values)
}

#[test]
fn a_row_too_long_for_a_kernels_copy_takes_the_same_step() -> Result<()> {
    let first = Tensor::ones([2, (1 << 20) + 1], DType::BF16)?;
    let mut w = Tensor::param(&first);
    step(&mut Sgd::new(0.5).weight_decay(0.5), &mut w, &first.to_row_sparse()?.retain([1])?)?;
    assert_eq!(w, first * Tensor::new([[0.75], [0.25]])?.cast(DType::BF16)?);
    Ok(())
}

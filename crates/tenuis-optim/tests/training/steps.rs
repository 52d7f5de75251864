//! What a step touches, and the steps that are refused.

use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_optim::{Adagrad, Adam, AdamW, Ftrl, Optimizer, RmsProp, Sgd};

use crate::{for_each_optimizer, kind, saved, scalars, some_rows, step, waves};

#[test]
fn a_step_writes_in_place() -> Result<()> {
    let (mut w, mut optimizer) =
        (Tensor::param(Tensor::new([1.0, 1.0])?), Adagrad::new(0.5).eps(1.0));
    let address = |w: &Tensor| w.as_array().as_dense().unwrap().as_slice::<f64>().unwrap().as_ptr();
    let before = address(&w);
    for slope in [3.0, 4.0] {
        let grads = (w.take([1], 0)? * slope).backward()?;
        optimizer.step([&mut w], &grads)?;
    }
    assert_eq!(w.to_vec::<f64>()?, [1.0, 1.0 - 0.5 * (3.0 / 4.0) - 0.5 * (4.0 / 6.0)]);
    assert_eq!(address(&w), before);
    Ok(())
}

#[test]
fn a_refused_step_changes_neither_parameters_nor_states() -> Result<()> {
    let [mut a, mut b, mut twin] = scalars([1.0, 2.0, 1.0]);
    let (grads, mut optimizer) = ((&a * &b).backward()?, Adam::new(0.1).eps(1.0));
    assert_eq!(kind(optimizer.step([&mut a, &mut b.detach()], &grads)), ErrorKind::Gradient);
    assert_eq!(kind(optimizer.step([&mut b.clone(), &mut b], &grads)), ErrorKind::Gradient);
    Sgd::new(1.0).step([&mut b], &grads)?;
    assert_eq!(kind(optimizer.step([&mut a, &mut b], &grads)), ErrorKind::Gradient);
    assert_eq!((a.item::<f64>()?, b.item::<f64>()?), (1.0, 1.0));

    step(&mut optimizer, &mut a, &Tensor::new(5.0)?)?;
    step(&mut Adam::new(0.1).eps(1.0), &mut twin, &Tensor::new(5.0)?)?;
    assert_eq!(a, twin);
    Ok(())
}

#[test]
fn a_bad_setting_is_named() {
    fn refusal(mut optimizer: impl Optimizer) -> String {
        optimizer.step([], &Gradients::default()).unwrap_err().to_string()
    }
    assert!(refusal(Sgd::new(f64::NAN)).contains("lr is NaN"));
    assert!(refusal(Sgd::new(0.1).nesterov(true)).contains("nesterov"));
    assert!(refusal(AdamW::new(0.1).betas([0.9, 1.0])).contains("beta2 is 1"));
    assert!(refusal(Sgd::new(0.1).group([], Adam::new(0.1).eps(-1.0))).contains("eps is -1"));
    assert!(refusal(Ftrl::new(0.0)).contains("lr above 0"));
}

#[test]
fn ftrl_steps_every_row_again_once_its_rate_changes() -> Result<()> {
    let trained = |format| {
        let (mut w, mut optimizer) = (Tensor::param(Tensor::ones(2, DType::F64)?), Ftrl::new(0.1));
        step(&mut optimizer, &mut w, &Tensor::new([1.0, 1.0])?)?;
        optimizer.set_lr(0.2);
        step(&mut optimizer, &mut w, &Tensor::new([0.0, 1.0])?.to_format(format)?).map(|()| w)
    };
    assert_eq!(trained(Format::RowSparse)?, trained(Format::Dense)?);
    Ok(())
}

fn starts_afresh(optimizer: impl Optimizer + Clone) -> Result<()> {
    let before = Tensor::new([[5.0_f32, 0.0], [0.0, 0.0]])?;
    let after = Tensor::new([[0.0_f32, 0.0], [0.0, 7.0]])?;
    for format in [Format::Coo, Format::Csr, Format::Csc, Format::Bsr([1, 2]), Format::RowSparse] {
        for dtype in [DType::F32, DType::BF16] {
            let [before, after] = [&before, &after].map(|x| x.cast(dtype)?.to_format(format));
            let (mut w, after, mut used) = (Tensor::param(before?), after?, optimizer.clone());
            let gradient = Tensor::ones([2, 2], dtype)?;
            step(&mut used, &mut w, &gradient)?;
            no_grad(|| w.copy_from(&after))?;
            let file = tenuis_io::load(tenuis_io::Source::reader(&saved(&w, &used)?[..]))?;
            assert_eq!(Vec::from_iter(file.names()), ["", "optimizer/lr", "optimizer/steps"]);

            let mut fresh = Tensor::param(after);
            step(&mut used, &mut w, &gradient)?;
            step(&mut optimizer.clone(), &mut fresh, &gradient)?;
            assert_eq!(w, fresh, "{used:?}");
        }
    }
    Ok(())
}

#[test]
fn a_state_ends_with_its_pattern() -> Result<()> {
    for_each_optimizer!(starts_afresh)
}

#[test]
fn a_state_outlasts_an_assignment_of_the_same_pattern_but_not_another_shape() -> Result<()> {
    let matrix = |x: f64| Tensor::new([[x, 0.0]])?.to_csr();
    let (mut w, mut optimizer) = (Tensor::param(matrix(5.0)?), Sgd::new(1.0).momentum(0.5));
    step(&mut optimizer, &mut w, &matrix(2.0)?)?;
    no_grad(|| w.copy_from(&matrix(9.0)?))?;
    step(&mut optimizer, &mut w, &matrix(2.0)?)?;
    assert_eq!(w, matrix(6.0)?);

    no_grad(|| w.resize([2, 2]))?;
    step(&mut optimizer, &mut w, &Tensor::ones([2, 2], DType::F64)?)?;
    assert_eq!(w.get::<f64>([0, 0])?, 5.0);
    Ok(())
}

/// Everything here shrinks by about a half in each step, so it passes the subnormals in 150.
#[test]
fn idle_rows_reach_zero_without_becoming_subnormal() -> Result<()> {
    let optimizers: [Box<dyn Optimizer>; 6] = [
        Box::new(Sgd::new(1.0).weight_decay(0.4)),
        Box::new(Sgd::new(0.5).momentum(0.3).weight_decay(0.4)),
        Box::new(Sgd::new(0.1).momentum(0.6)),
        Box::new(RmsProp::new(0.1).alpha(0.6).eps(0.0)),
        Box::new(AdamW::new(1.0).betas([0.6, 0.6]).weight_decay(0.4)),
        Box::new(tenuis_optim::RuleOptimizer::new(crate::own_rules::Lion(0.5, 0.6), 0.1)),
    ];
    for mut optimizer in optimizers {
        let mut w = Tensor::param(Tensor::ones([2, 9], DType::F32)?);
        let mut gradient = w.detach();
        for _ in 0..250 {
            step(&mut optimizer, &mut w, &gradient)?;
            gradient = Tensor::zeros_in(Format::RowSparse, [2, 9], DType::F32)?;
            let file = tenuis_io::load(tenuis_io::Source::reader(&saved(&w, &optimizer)?[..]))?;
            for (name, array) in file.iter().filter(|(_, array)| array.ndim() == 2) {
                let x: f32 = array.get([1, 8])?;
                assert!(x == 0.0 || x.is_normal(), "{name} is {x:e} in {optimizer:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_state_and_a_master_copy_follow_resize() -> Result<()> {
    fn check(optimizer: impl Optimizer + Clone) -> Result<()> {
        for dtype in [DType::F32, DType::F16] {
            let (mut ours, mut theirs) = (optimizer.clone().lazy(), optimizer.clone().lazy());
            let [mut resized, mut whole] =
                [(); 2].map(|()| Tensor::param(waves(&[6, 4], 0, dtype).unwrap()));
            no_grad(|| whole.resize([9, 4]))?;
            for seed in 0..3 {
                let gradient = some_rows(&resized, seed)?;
                step(&mut ours, &mut resized, &gradient)?;
                // The last of the six rows is lost on the way, and must come back as new.
                let mut gradient = gradient.narrow(0, 5, 0)?;
                gradient.resize([9, 4])?;
                step(&mut theirs, &mut whole, &gradient)?;
            }
            no_grad(|| resized.resize([5, 4]).and_then(|()| resized.resize([9, 4])))?;
            no_grad(|| whole.assign(s![5], 0))?;
            let gradient = waves(&[9, 4], 7, dtype)?;
            step(&mut ours, &mut resized, &gradient)?;
            step(&mut theirs, &mut whole, &gradient)?;
            assert!(saved(&resized, &ours)? == saved(&whole, &theirs)?, "{ours:?}");
        }
        Ok(())
    }
    for_each_optimizer!(check)
}

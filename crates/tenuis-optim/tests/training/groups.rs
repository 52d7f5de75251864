//! Several rules and rates in one optimizer.

use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_optim::{Adagrad, Adam, Optimizer, Parameters, Sgd};

use crate::{kind, opened, saved, scalars, step};

/// The parameters after a step in which each has the gradient 1.
fn stepped<const N: usize>(
    optimizer: &mut impl Optimizer,
    params: &mut [Tensor; N],
) -> Result<Vec<f64>> {
    let grads = Tensor::stack(params, 0)?.sum(..)?.backward()?;
    optimizer.step(params.parameters_mut(), &grads)?;
    Tensor::stack(params, 0)?.to_vec()
}

#[test]
fn each_group_has_its_own_rule_and_rate() -> Result<()> {
    let mut params = scalars([0.0; 3]);
    let [a, b, c] = &params;
    let mut optimizer = Sgd::new(1.0).group([b, c], Adagrad::new(8.0).eps(1.0));
    optimizer.set_lr(0.5);
    optimizer.set_lr_of(b, 0.25);
    assert_eq!((optimizer.lr(), optimizer.lr_of(a), optimizer.lr_of(c)), (0.5, 0.5, 0.25));
    assert_eq!(stepped(&mut optimizer, &mut params)?, [-0.5, -0.125, -0.125]);
    Ok(())
}

#[test]
fn a_group_keeps_the_groups_and_the_states_of_its_optimizer() -> Result<()> {
    let mut params = scalars([0.0; 3]);
    let mut inner = Sgd::new(1.0).momentum(0.5).group([&params[1]], Sgd::new(0.0));
    step(&mut inner, &mut params[0], &Tensor::new(4.0)?)?;
    let mut optimizer = Sgd::new(0.25).group(&params[..2], inner);
    assert_eq!(stepped(&mut optimizer, &mut params)?, [-4.0 - 3.0, 0.0, -0.25]);
    Ok(())
}

#[test]
fn a_parameter_that_changes_its_rule_gets_a_new_state() -> Result<()> {
    let (mut params, mut optimizer) = (scalars([0.0]), Sgd::new(1.0).momentum(0.5));
    stepped(&mut optimizer, &mut params)?;
    let mut optimizer = optimizer.group(&params, Adagrad::new(1.0).eps(1.0));
    assert_eq!(stepped(&mut optimizer, &mut params)?, [-1.5]);
    Ok(())
}

#[test]
fn a_group_of_what_is_no_parameter_is_refused() -> Result<()> {
    let mut params = scalars([1.0]);
    let copy = params[0].cast(DType::F32)?;
    let direct = Sgd::new(1.0).group([&copy], Sgd::new(0.0));
    let mut by_rate = Sgd::new(1.0);
    by_rate.set_lr_of(&copy, 0.0);
    for mut optimizer in [Sgd::new(1.0).group([], direct.clone()), direct, by_rate] {
        assert_eq!(kind(stepped(&mut optimizer, &mut params)), ErrorKind::Gradient);
        assert_eq!(kind(saved(&params, &optimizer)), ErrorKind::Gradient);
    }
    assert_eq!(params, scalars([1.0]));
    Ok(())
}

#[test]
fn restoring_finds_each_group_by_its_parameters() -> Result<()> {
    let mut params = scalars([0.0; 4]);
    let with_groups = |params: &[Tensor; 4], groups: &[(&[usize], f64)]| {
        groups.iter().fold(Adam::new(0.1), |optimizer, &(members, lr)| {
            optimizer.group(members.iter().map(|&at| &params[at]), Adam::new(lr))
        })
    };
    let bytes = saved(&params, &with_groups(&params, &[(&[0, 1], 1.0), (&[2], 2.0)]))?;
    let mut optimizer = with_groups(&params, &[(&[2], 9.0), (&[], 9.0), (&[1, 0], 9.0)]);
    opened(&bytes)?.restore(&mut params, &mut optimizer)?;
    assert_eq!(params.each_ref().map(|param| optimizer.lr_of(param)), [1.0, 1.0, 2.0, 0.1]);

    for (groups, complaint) in [
        (&[(&[0, 2][..], 9.0), (&[1], 9.0)], r#""0" and "1" share a group in the file"#),
        (&[(&[0, 1, 2][..], 9.0), (&[], 9.0)], r#""0" and "2" share a group in the optimizer"#),
    ] {
        let mut optimizer = with_groups(&params, groups);
        let error = opened(&bytes)?.restore(&mut params, &mut optimizer).unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
        assert_eq!(optimizer.lr_of(&params[0]), 9.0);
    }
    Ok(())
}

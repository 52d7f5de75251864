//! Each pass does what it is for, as the profile shows.

use tenuis_autograd::prelude::*;
use tenuis_graph::{Options, Pass};

use crate::compare::{Model, model, noise, refs};

/// For each node of this name that ran, its depth and how often it ran.
fn runs(
    model: &Model,
    inputs: &[Tensor],
    without: &[Pass],
    name: &str,
) -> Result<Vec<(usize, usize)>> {
    let hiding = [Pass::Fuse, Pass::Flatten, Pass::Pack];
    let options =
        hiding.iter().chain(without).fold(Options::new(), |options, &pass| options.without(pass));
    let profile = model.graph(inputs)?.compile_with(options)?.profile(&refs(inputs))?;
    assert!(profile.to_string().ends_with("in all"));
    Ok(profile
        .nodes()
        .iter()
        .filter(|node| node.name == name)
        .map(|node| (node.depth, node.calls))
        .collect())
}

#[track_caller]
fn assert_changes(
    model: &Model,
    pass: Pass,
    name: &str,
    off: &[(usize, usize)],
    on: &[(usize, usize)],
) -> Result<()> {
    let inputs = [noise(0, &[5, 2, 3]), noise(1, &[3, 3])];
    assert_eq!(runs(model, &inputs, &[pass], name)?, off);
    assert_eq!(runs(model, &inputs, &[], name)?, on);
    Ok(())
}

#[test]
fn constants_are_folded() -> Result<()> {
    let model = model!(|[_, w]| [cond(
        &V::new(2)?.greater(1)?,
        || Ok(w + V::new(2.0)?.exp()?),
        || w.sin()
    )?]);
    assert_changes(&model, Pass::Fold, "exp", &[(1, 1)], &[])?;
    assert_changes(&model, Pass::Fold, "cond", &[(0, 1)], &[])
}

#[test]
fn equal_nodes_are_merged_but_not_zero_and_its_negative() -> Result<()> {
    let model = model!(|[_, w]| [w.exp()? * 0.0, (w.exp()? * -0.0).signbit()?]);
    assert_changes(&model, Pass::Merge, "exp", &[(0, 1); 2], &[(0, 1)])?;
    model.check(&[noise(0, &[1]), noise(1, &[3])])
}

#[test]
fn unused_states_are_pruned() -> Result<()> {
    let model =
        model!(|[xs, w]| [foreach(xs, (w, w), |x, (a, b)| Ok(((), (a + x.sum(..)?, b.exp()?))))?
            .1
            .0]);
    assert_changes(&model, Pass::Prune, "exp", &[(1, 5)], &[])
}

#[test]
fn what_never_changes_is_hoisted_through_all_loops() -> Result<()> {
    let model = model!(|[xs, w]| [foreach(xs, (), |x, ()| foreach(x, (), |x, ()| Ok((
        x * w.exp()?,
        ()
    ))))?
    .0]);
    assert_changes(&model, Pass::Hoist, "exp", &[(2, 10)], &[(0, 1)])
}

#[test]
fn a_recurrence_keeps_one_product_in_each_direction_and_runs_forward_once() -> Result<()> {
    let model = model!(|[xs, w]| {
        let (u, start) = (w.sin()?, V::zeros([2, 3], DType::F64)?);
        let step = |x: V, h: V| (x.matmul(&u)? + h.matmul(w)?).tanh().map(|h| (h.clone(), h));
        let loss = foreach(xs, start, step)?.0.square()?.sum(..)?;
        grad(&loss, &[xs, w])?
    });
    let lifted = [(0, 1), (1, 5), (1, 5), (0, 1), (0, 1), (0, 1)];
    assert_changes(&model, Pass::Lift, "matmul", &[(1, 5); 6], &lifted)?;
    assert_changes(&model, Pass::Lift, "foreach", &[(0, 1); 2], &[(0, 1); 2])
}

#[test]
fn a_weights_gradient_is_lifted_when_the_last_step_has_no_share() -> Result<()> {
    let model = model!(|[xs, w]| {
        let step = |x: V, h: V| Ok((h.sin()?, (h.matmul(w)? + x).tanh()?));
        grad(&foreach(xs, V::ones([2, 3], DType::F64)?, step)?.0.sum(..)?, &[w])?
    });
    assert_changes(&model, Pass::Lift, "matmul", &[(1, 5); 3], &[(1, 5), (1, 5), (0, 1)])?;
    model.check(&[noise(0, &[5, 2, 3]), noise(1, &[3, 3])])
}

#[test]
fn lookups_and_their_gradient_are_lifted() -> Result<()> {
    let model = model!(|[xs, w]| {
        let step = |ids: V, h: V| Ok(((), (nn::embedding(w, &ids, None)? + h).tanh()?));
        grad(&foreach(xs.argmax(2)?, V::zeros([2, 3], DType::F64)?, step)?.1.sum(..)?, &[w])?
    });
    assert_changes(&model, Pass::Lift, "take", &[(1, 5)], &[(0, 1)])?;
    assert_changes(&model, Pass::Lift, "index_add", &[(1, 5)], &[(0, 1)])
}

#[test]
fn a_bias_that_is_also_a_factor_gets_both_parts_of_its_gradient() -> Result<()> {
    let inputs = [noise(0, &[5, 3, 1]), noise(1, &[3, 4]), noise(2, &[4, 4]), noise(3, &[1, 4])];
    for is_bias_first in [false, true] {
        let model = model!(|[xs, start, w, b]| {
            let step = |x: V, h: V| {
                let h = match is_bias_first {
                    true => (h.matmul(w)? + b).tanh()? + (x * h.sum(..)?).matmul(b)?.sin()?,
                    false => (x * h.sum(..)?).matmul(b)?.sin()? + (h.matmul(w)? + b).tanh()?,
                };
                Ok((h.clone(), h))
            };
            [foreach(xs, start, step)?.0]
        });
        model.check_some(&inputs, &[2, 3], 1, &[Options::new()])?;
    }
    Ok(())
}

#[test]
fn lifting_makes_no_sum_of_halves_overflow() -> Result<()> {
    // The part from either use is too large for `f16`, but their sum is not.
    let model = model!(|[xs, w, b]| {
        let step = |x: V, ()| Ok(((x.matmul(w)? + b, x.abs()?.matmul(w)? + b), ()));
        let ((ys, zs), ()) = foreach(xs, (), step)?;
        let total = |x: V| x.cast(DType::F32)?.sum(..);
        grad(&(total(ys)? * 1536 - total(zs)? * 1024), &[w, b])?
    });
    let ones = |shape: &[usize]| Tensor::ones(shape, DType::F16);
    let inputs = [ones(&[40, 2, 3])?, ones(&[3, 4])?, ones(&[4])?];
    let due = [&inputs[1] * 40960, &inputs[2] * 40960];
    assert_eq!((model.eager)(&inputs.each_ref().map(Tensor::param))?, due);
    let graph = model.graph(&inputs)?;
    for options in [Options::new().without(Pass::Lift), Options::new()] {
        assert_eq!(graph.compile_with(options)?.run(&refs(&inputs))?, due, "{options:?}");
    }
    Ok(())
}

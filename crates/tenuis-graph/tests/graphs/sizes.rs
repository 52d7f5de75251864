//! Very long graphs and loops, and limits that are never reached.

use tenuis_autograd::prelude::*;
use tenuis_graph::{Graph, Options, Pass, Symbol};

use crate::compare::{assert_close, model, noise, refs};

#[test]
fn a_million_nodes_are_built_run_and_dropped_on_a_small_stack() {
    let work = || -> Result<f64> {
        let x = Symbol::variable("x", [], DType::F64);
        let y = (0..1_000_000).fold(x, |y, _| y + 1.0);
        Graph::of(&[&y])?.compile()?.run(&[&Tensor::new(0.5)?])?[0].item()
    };
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap();
    assert_eq!(thread.join().unwrap().unwrap(), 1_000_000.5);
}

#[test]
fn a_recurrence_of_100_000_steps_is_differentiated_and_dropped() -> Result<()> {
    let model =
        model!(|[xs, a]| grad(&foreach(xs, V::new(0.0)?, |x, s| Ok(((), s * a + x)))?.1, &[a])?);
    let inputs = [Tensor::ones(100_000, DType::F64)?, Tensor::new(1.0)?];
    let due = [Tensor::new(99_999.0 * 50_000.0)?];
    assert_close(&(model.eager)(&inputs.each_ref().map(Tensor::param))?, &due, "eager");
    for options in [Options::new(), Options::new().without(Pass::Flatten)] {
        assert_close(
            &model.graph(&inputs)?.compile_with(options)?.run(&refs(&inputs))?,
            &due,
            options,
        );
    }
    Ok(())
}

/// Anything that followed the limit would not fit in memory, or never end.
#[test]
fn a_loop_costs_its_steps_and_not_its_limit_to_second_order() -> Result<()> {
    model!(|[x, w]| {
        let test = |(i, _): &(V, V)| i.less(2);
        [while_loop((V::new(0)?, x), 1 << 60, test, |(i, s)| {
            Ok(((), (i + 1, (s.sin()? * w).exp()?)))
        })?
        .1
        .1]
    })
    .check(&[noise(0, &[100]), noise(1, &[100])])
}

#[test]
fn many_small_outputs_keep_their_order_and_their_gradients() -> Result<()> {
    model!(|[xs]| [foreach(xs, (), |x, ()| Ok((x.sin()?, ())))?.0]).check_some(
        &[noise(0, &[2049, 2])],
        &[0],
        1,
        &[Options::new()],
    )
}

#[test]
fn outputs_past_the_steps_are_zero() -> Result<()> {
    model!(|[x]| {
        let (ys, _, steps) =
            while_loop(x, 1 << 20, |s| s.abs()?.max(..)?.less(3), |s| Ok((s.sin()?, s * 2.0)))?;
        [ys.narrow(0, 5, 0)?, ys.select(-1, 0)?, steps]
    })
    .check_some(&[Tensor::new([1.0, 0.5])?], &[0], 1, &[Options::new()])
}

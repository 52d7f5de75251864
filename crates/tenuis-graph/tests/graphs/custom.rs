//! Custom operations that do not repeat their results.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tenuis_autograd::CustomOp;
use tenuis_autograd::prelude::*;
use tenuis_graph::{Graph, Options, Symbol, grad_recomputing};

use crate::compare::{Model, assert_close, every_setting, model, noise, refs, variables};

/// Multiplies by another factor at each call, as a noise layer does, and counts its calls.
#[derive(Clone, Default)]
struct Noisy(Arc<AtomicUsize>);

impl Noisy {
    fn of<V: Ops>(&self, x: &V) -> Result<V> {
        Ok(V::custom(self.clone(), &[x])?.remove(0))
    }

    /// The calls since the last count. It then starts its factors anew.
    fn count(&self) -> usize {
        self.0.swap(0, SeqCst)
    }
}

impl CustomOp for Noisy {
    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        Ok(vec![inputs[0].try_mul(1.0 + self.0.fetch_add(1, SeqCst) as f64 / 16.0)?])
    }

    fn results_like<V: Ops>(&self, inputs: &[V]) -> Result<Option<Vec<V>>> {
        Ok(Some(inputs.to_vec()))
    }

    fn backward<V: Ops>(&self, x: &[V], y: &[V], g: &[V]) -> Result<Vec<Option<V>>> {
        Ok(vec![Some(&g[0] * (&y[0] / &x[0]).detach())])
    }
}

/// Asserts that every way to take a gradient runs `noisy` as often as code on tensors does.
fn check(noisy: &Noisy, model: &Model) -> Result<()> {
    let inputs = [noise(0, &[5, 2]), noise(1, &[])];
    let params = inputs.each_ref().map(Tensor::param);
    let y = (model.eager)(&params)?.remove(0);
    let (due, calls) = ([vec![y.clone()], grad(&y, &refs(&params))?].concat(), noisy.count());

    let symbols = variables(&inputs);
    let y = (model.symbolic)(&symbols)?.remove(0);
    // Each of the two gradients extends the loops in its own way.
    let slopes = [grad(&y, &[&symbols[0]])?, grad_recomputing(&y, &[&symbols[1]])?].concat();
    let whole = Graph::new(&refs(&symbols), &[&y, &slopes[0], &slopes[1]])?;
    for options in every_setting().into_iter().chain([Options::new().recomputing()]) {
        assert_close(&whole.compile_with(options)?.run(&refs(&inputs))?, &due, options);
        assert_eq!(noisy.count(), calls, "{options:?}");
        let compiled = model.graph(&inputs)?.compile_with(options)?;
        for _ in 0..2 {
            let y = compiled.run(&refs(&params))?.remove(0);
            assert_close(&grad(&y, &refs(&params))?, &due[1..], options);
            let grads = y.backward()?;
            assert_close(
                &params.each_ref().map(|x| grads.get(x).unwrap().clone()),
                &due[1..],
                options,
            );
            assert_eq!(noisy.count(), calls, "{options:?}");
        }
    }
    Ok(())
}

#[test]
fn no_backward_pass_runs_one_again() -> Result<()> {
    let noisy = Noisy::default();
    check(&noisy, &model!(|[xs, w]| [noisy.of(&(xs * w))?.sum(..)?]))?;
    check(
        &noisy,
        &model!(|[xs, w]| [cond(&w.less(9)?, || noisy.of(&(xs * w))?.sum(..), || w.sin())?]),
    )?;
    let nested = model!(|[xs, w]| {
        let step = |x: V, h: V| cond(&x.less(0)?, || noisy.of(&(&h * w + &x)), || h.cos());
        let inner = |row: V, h: V| foreach(row, h, |x, h| Ok(((), step(x, h)?)));
        [foreach(xs, w, inner)?.1]
    });
    check(&noisy, &nested)
}

#[test]
fn one_whose_input_never_changes_runs_in_each_step() -> Result<()> {
    let noisy = Noisy::default();
    let model = model!(|[xs, w]| {
        [foreach(xs, (), |x, ()| Ok(((x * noisy.of(w)?).sin()?, ())))?.0.sum(..)?]
    });
    check(&noisy, &model)
}

#[test]
fn a_loop_of_no_steps_runs_none() -> Result<()> {
    let (noisy, rows) = (Noisy::default(), [noise(0, &[0, 2])]);
    let model = model!(|[xs]| [foreach(xs, (), |x, ()| Ok((noisy.of(&x)?, ())))?.0]);
    assert_close(&(model.eager)(&rows)?, &rows, "eager");
    assert_close(&model.graph(&rows)?.compile()?.run(&refs(&rows))?, &rows, "compiled");
    assert_eq!(noisy.count(), 0);
    Ok(())
}

#[test]
fn a_derivative_may_apply_one_in_each_step() -> Result<()> {
    struct NoisySlope(Noisy);

    impl CustomOp for NoisySlope {
        fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
            Ok(vec![inputs[0].clone()])
        }

        fn backward<V: Ops>(&self, _: &[V], _: &[V], g: &[V]) -> Result<Vec<Option<V>>> {
            Ok(vec![Some(self.0.of(&g[0])?)])
        }
    }

    let (noisy, xs) = (Noisy::default(), Tensor::param(noise(0, &[3])));
    let step = |x, ()| Ok((Symbol::custom(NoisySlope(noisy.clone()), &[&x])?.remove(0), ()));
    let (ys, ()) = foreach(Symbol::variable_like("xs", &xs), (), step)?;
    let grads = Graph::of(&[&ys])?.compile()?.run(&[&xs])?[0].sum(..)?.backward()?;
    assert_eq!(grads.get(&xs).unwrap().to_vec::<f64>()?, [1.125, 1.0625, 1.0]);
    Ok(())
}

#[test]
fn the_results_of_a_long_loop_are_dropped_on_a_small_stack() {
    let work = || -> Result<usize> {
        let (noisy, xs) = (Noisy::default(), Tensor::param(noise(0, &[20_000])));
        let (ys, ()) =
            foreach(Symbol::variable_like("xs", &xs), (), |x, ()| Ok((noisy.of(&x)?, ())))?;
        Graph::of(&[&ys])?.compile()?.run(&[&xs])?;
        Ok(noisy.count())
    };
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap();
    assert_eq!(thread.join().unwrap().unwrap(), 20_000);
}

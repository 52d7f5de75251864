//! Rules that users write. Lion also takes every test of `for_each_optimizer!`.

use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_optim::{Adam, Optimizer, Rule, RuleOptimizer, Sgd};

use crate::{kind, scalars, step};

pub(crate) const LION: Lion = Lion(0.9, 0.99);

#[derive(Debug)]
pub(crate) struct Lion(pub(crate) f64, pub(crate) f64);

impl Rule for Lion {
    fn states(&self) -> &'static [&'static str] {
        &["exp_avg"]
    }

    fn step<V: Ops>(&self, w: &V, g: &V, states: &mut [V], lr: &V, _count: &V) -> Result<V> {
        let mean = |beta: f64| &states[0] * beta + g * (1.0 - beta);
        let direction = mean(self.0).sign()?;
        states[0] = mean(self.1);
        Ok(w - direction * lr)
    }
}

#[test]
fn lion_follows_its_paper() -> Result<()> {
    let ([mut w], mut optimizer) =
        (scalars([2.0]), RuleOptimizer::new(LION, 0.1).weight_decay(0.5));
    let (mut due, mut mean) = (2.0, 0.0);
    for g in [3.0_f64, -0.2, -0.2, -1.0, 0.0] {
        step(&mut optimizer, &mut w, &Tensor::new(g)?)?;
        due -= 0.1 * ((0.9 * mean + 0.1 * g).signum() + 0.5 * due);
        mean = 0.99 * mean + 0.01 * g;
        assert!((w.item::<f64>()? - due).abs() < 1e-12);
    }
    Ok(())
}

#[test]
fn an_optimizer_is_chosen_at_run_time() -> Result<()> {
    let choices: [Box<dyn Optimizer>; 3] = [
        Box::new(Sgd::new(0.125)),
        Box::new(Adam::new(0.25).eps(0.0)),
        Box::new(RuleOptimizer::new(LION, 0.25)),
    ];
    for optimizer in choices {
        let [mut w] = scalars([1.0]);
        let grads = (&w * 2.0).backward()?;
        optimizer.lazy().step([&mut w], &grads)?;
        assert!((w.item::<f64>()? - 0.75).abs() < 1e-12);
    }
    Ok(())
}

#[test]
fn a_faulty_rule_changes_nothing() -> Result<()> {
    #[derive(Debug)]
    struct Flattening(&'static [&'static str]);

    impl Rule for Flattening {
        fn states(&self) -> &'static [&'static str] {
            self.0
        }

        fn step<V: Ops>(&self, w: &V, _: &V, _: &mut [V], _: &V, _: &V) -> Result<V> {
            w.flatten()
        }
    }
    for (states, due) in [(&["a"][..], ErrorKind::Shape), (&["step"], ErrorKind::Value)] {
        let [mut a, mut b] = scalars([1.0, 2.0]);
        let grads = (&a * &b).backward()?;
        let mut optimizer = Sgd::new(1.0).group([&b], RuleOptimizer::new(Flattening(states), 1.0));
        assert_eq!(kind(optimizer.step([&mut a, &mut b], &grads)), due);
        assert_eq!(([a, b], optimizer.steps()), (scalars([1.0, 2.0]), 0));
    }
    Ok(())
}

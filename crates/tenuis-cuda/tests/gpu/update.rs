//! Optimizers' steps, which must leave what they do on the CPU.

use tenuis_autograd::prelude::*;
use tenuis_optim::update::{Moments, Step, mp_adamw_update, sgd_mom_update};
use tenuis_optim::{Adagrad, AdamW, Ftrl, Optimizer, RmsProp, Rule, RuleOptimizer, Sgd};

use crate::compare::{Within, check};
use crate::inputs::{FLOATS, fractions, misaligned};

const WITHIN: Within = Within::RoundingOf(16.0);

/// A rule that has no kernel.
#[derive(Debug)]
struct Averaged;

impl Rule for Averaged {
    fn states(&self) -> &'static [&'static str] {
        &["sum"]
    }

    fn step<V: Ops>(&self, w: &V, g: &V, states: &mut [V], lr: &V, count: &V) -> Result<V> {
        states[0] = &states[0] + g;
        Ok(w - &states[0] / count * lr)
    }
}

const OPTIMIZERS: [fn() -> Box<dyn Optimizer>; 8] = [
    || Box::new(Sgd::new(0.5).weight_decay(0.1)),
    || Box::new(Sgd::new(0.5).momentum(0.5).dampening(0.25)),
    || Box::new(Sgd::new(0.5).momentum(0.5).nesterov(true)),
    || Box::new(RmsProp::new(0.5).alpha(0.9).eps(0.25)),
    || Box::new(Adagrad::new(0.5).row_wise(true).initial_accumulator(0.5).weight_decay(0.1)),
    || Box::new(AdamW::new(0.5).betas([0.5, 0.75]).eps(0.25).weight_decay(0.1)),
    || Box::new(Ftrl::new(0.5).l1(0.125).weight_decay(0.25)),
    || Box::new(RuleOptimizer::new(Averaged, 0.5).weight_decay(0.1)),
];

/// The weight after so many steps with one gradient.
fn trained(mut optimizer: impl Optimizer, w: Dense, g: &Tensor, steps: usize) -> Result<Dense> {
    let mut w = Tensor::param(w);
    for _ in 0..steps {
        let mut grads = Gradients::default();
        grads.set(&w, g)?;
        optimizer.step([&mut w], &grads)?;
    }
    w.elements()
}

fn in_rows(rows: Dense, values: Dense, of: &Dense) -> Result<Tensor> {
    RowSparse::new(rows, values, of.shape()).map(Tensor::from)
}

#[test]
fn every_optimizer_on_whole_weights_and_on_rows() -> Result<()> {
    let rows = Dense::arange(1, 100, 3, DType::I32)?;
    for (make, dtype) in OPTIMIZERS.into_iter().flat_map(|each| FLOATS.map(|dtype| (each, dtype))) {
        for (width, is_lazy) in [(1, false), (5, true), (8, false), (40, true)] {
            let (weight, some) = (fractions([101, width], dtype), fractions([33, width], dtype));
            let (all, case) = (weight.flip(0)?.contiguous()?, format!("{:?}", make()));
            for (all, some, is_lazy) in
                [(misaligned(&all), misaligned(&some), is_lazy), (all, some, !is_lazy)]
            {
                let fresh = || if is_lazy { make().lazy() } else { make() };
                check(&case, WITHIN, [&weight, &all], |[w, g]| trained(fresh(), w, &g.into(), 2));
                check(&case, WITHIN, [&weight, &some, &rows], |[w, g, rows]| {
                    trained(fresh(), w.clone(), &in_rows(rows, g, &w)?, 2)
                });
            }
        }
    }
    Ok(())
}

#[test]
fn halves_are_rounded_by_the_same_draws() {
    let (weight, some) = (fractions([9, 40], DType::BF16), fractions([2, 40], DType::BF16));
    check("rounding", Within::Nothing, [&weight, &some, &vec![1, 7].into()], |[w, g, rows]| {
        let optimizer = Sgd::new(1.0 / 512.0).stochastic_rounding(1);
        trained(optimizer, w.clone(), &in_rows(rows, g, &w)?, 3)
    });
}

#[test]
fn an_operator_scales_and_clips_and_leaves_no_subnormals() {
    let velocity = |step: Step, [w, g, u]: [Dense; 3]| {
        let (mut w, mut u) = (Tensor::from(w), Tensor::from(u.cast(u.dtype().widened())?));
        sgd_mom_update(&mut w, &g.into(), &mut u, 0.5, step)?;
        Tensor::concat(&[u.cast(w.dtype())?, w], 0)?.elements()
    };
    let step = Step::new(0.5).wd(0.1).rescale_grad(0.75).clip_gradient(0.6);
    for x in FLOATS.map(|dtype| fractions([11, 5], dtype)) {
        check("velocity", WITHIN, [&x, &x, &x], |operands| velocity(step, operands));
    }
    let [zero, least] = [0.0, f32::MIN_POSITIVE].map(|x| Dense::from(vec![x]));
    check("an idle row", Within::Nothing, [&zero, &zero, &least], |all| velocity(step, all));
}

#[test]
fn a_scale_on_the_device_may_skip_the_step() {
    let weight = fractions([9, 4], DType::F16);
    for (scale, has_rows) in
        [0.5, 0.0, f64::NAN, f64::NEG_INFINITY].into_iter().zip([false, true].repeat(2))
    {
        check(scale, WITHIN, [&weight, &vec![scale].into()], |[w, scale]| {
            let (mut w, moments) = (Tensor::from(w), Moments::new(0.5, 0.75, 0.25));
            let g = if has_rows { w.to_row_sparse()?.retain([2])? } else { w.clone() };
            let [mut m, mut v, mut master] = [(); 3].map(|()| w.cast(DType::F32).unwrap());
            v = v.abs()?;
            let states = [&mut m, &mut v, &mut master];
            mp_adamw_update(&mut w, &g, states, &scale.into(), 1.0, moments, Step::new(0.5))?;
            Tensor::concat(&[m, v, master, w], 0)?.cast(DType::F16)?.elements()
        });
    }
}

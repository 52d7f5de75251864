//! Whole training steps in a graph.

use tenuis_autograd::prelude::*;
use tenuis_graph::{OptimizerStep, TrainingStep};
use tenuis_optim::update::{Moments, Step, adamw_update, mp_adamw_update, sgd_update};
use tenuis_optim::{Adam, Optimizer, Schedule, Sgd};

use crate::compare::{assert_close, every_setting, model, noise, refs};

/// From a table, its two moments, a step counter and some ids, to the next four and the loss.
fn step<V: Ops>([table, m, v, count, ids]: [&V; 5]) -> Result<[V; 5]> {
    let loss = (nn::embedding(table, ids, None)? - 1.0).square()?.sum(..)?;
    let (gradient, [mut table, mut m, mut v]) =
        (grad(&loss, &[table])?.remove(0), [table, m, v].map(V::detach));
    let (scale, settings) = (V::new(0.5)?, Step::new(0.1).wd(0.01).lazy());
    adamw_update(
        &mut table,
        &gradient,
        [&mut m, &mut v],
        &scale,
        1.0,
        Moments::default(),
        settings,
    )?;
    Ok([table, m, v, count + 1, loss])
}

fn address(x: &Tensor) -> *const f64 {
    x.as_array().as_dense().unwrap().as_slice::<f64>().unwrap().as_ptr()
}

#[test]
fn a_step_updates_its_state_in_place_as_eager_code_would() -> Result<()> {
    let zeros = || Tensor::zeros([50, 3], DType::F64);
    let mut due =
        vec![noise(0, &[50, 3]), zeros()?, zeros()?, Tensor::new(0)?, Tensor::new([0, 0])?];
    let [mut table, mut m, mut v, mut count] =
        [Tensor::param(noise(0, &[50, 3])), zeros()?, zeros()?, Tensor::new(0)?];
    let graph = model!(|[table, m, v, count, ids]| step([table, m, v, count, ids])?).graph(&due)?;
    let (compiled, places) = (TrainingStep::new(&graph, 4)?, [&table, &m, &v].map(address));
    for ids in [[3, 7], [7, 7], [49, 0]] {
        let ids = Tensor::new(ids)?;
        due = step([&Tensor::param(&due[0]), &due[1], &due[2], &due[3], &ids])?.into();
        let loss = compiled.run(&mut [&mut table, &mut m, &mut v, &mut count], &[&ids])?.remove(0);
        assert_close(&[table.clone(), m.clone(), v.clone(), count.clone(), loss], &due, &ids);
    }
    assert!(table.is_param() && [&table, &m, &v].map(address) == places);

    let failure =
        compiled.run(&mut [&mut table, &mut m, &mut v, &mut count], &[&Tensor::new([1, 50])?]);
    assert!(failure.unwrap_err().to_string().contains("50"));
    assert_close(&[table, m, v, count], &due[..4], "after a failure");
    Ok(())
}

#[test]
fn updates_are_pure_and_run_in_loops() -> Result<()> {
    let model = model!(|[gradients, w]| {
        let zeros = w.zeros_like()?;
        let state = [w.cast(DType::F16)?, zeros.clone(), zeros, w.clone(), w.clone()];
        foreach(gradients, state, |g, [mut half, mut m, mut v, mut master, mut plain]| {
            let (moments, step) = (Moments::default(), Step::new(0.1));
            let states = [&mut m, &mut v, &mut master];
            mp_adamw_update(
                &mut half,
                &g.cast(DType::F16)?,
                states,
                &V::new(1.0)?,
                1.0,
                moments,
                step,
            )?;
            sgd_update(&mut plain, &g, step)?;
            Ok(((), [half, m, v, master, plain]))
        })?
        .1
    });
    let inputs = [noise(0, &[4, 5]).cast(DType::F32)?, noise(1, &[5]).cast(DType::F32)?];
    let due = (model.eager)(&inputs)?;
    for options in every_setting() {
        assert_eq!(model.graph(&inputs)?.compile_with(options)?.run(&refs(&inputs))?, due);
    }
    assert_eq!(inputs[1], noise(1, &[5]).cast(DType::F32)?);
    Ok(())
}

#[test]
fn small_steps_of_a_half_add_up_from_run_to_run() -> Result<()> {
    let mut w = Tensor::ones(2, DType::BF16)?;
    let model = model!(|[w]| {
        let mut next = w.clone();
        sgd_update(&mut next, &w.ones_like()?, Step::new(1.0 / 1024.0))?;
        [next]
    });
    let step = TrainingStep::new(&model.graph(std::slice::from_ref(&w))?, 1)?;
    for _ in 0..512 {
        step.run(&mut [&mut w], &[])?;
    }
    assert_eq!(w.to_vec::<f32>()?, [0.5; 2]);
    Ok(())
}

#[test]
fn a_compiled_step_follows_an_optimizer_as_eager_code_does() -> Result<()> {
    let model = model!(|[table, scale, _unused, ids]| {
        [(nn::embedding(table, ids, None)? * scale).square()?.sum(..)?]
    });
    let [(mut params, mut optimizer), (mut due, mut eager)] = [(); 2].map(|()| {
        let half = Tensor::ones(3, DType::BF16).unwrap();
        let params = [noise(0, &[50, 3]), half, noise(1, &[2])].map(Tensor::param);
        let adam = Adam::new(0.1).weight_decay(0.5).lazy().group([&params[1]], Sgd::new(1e-3));
        (params, adam.schedule(Schedule::cosine(4, 0.5).after_warm_up(2)))
    });
    let with_ids = |params: &[Tensor], ids: [i32; 2]| [params, &[ids.to_vec().into()]].concat();
    let step = OptimizerStep::new(&model.graph(&with_ids(&params, [0, 0]))?, 3)?;
    let place = address(&params[0]);
    for ids in [[3, 7], [7, 7], [49, 0], [3, 0], [7, 8]] {
        let loss = (model.eager)(&with_ids(&due, ids))?;
        eager.step(&mut due, &loss[0].backward()?)?;
        assert_close(
            &step.run(&mut optimizer, &mut params, &[&Tensor::new(ids)?])?,
            &loss,
            &Tensor::new(ids)?,
        );
        assert_close(&params, &due, "the parameters");
    }
    assert!(address(&params[0]) == place && params[1].get::<f32>([0])? < 1.0);
    Ok(())
}

//! The `graph_*` workloads, which run graphs that were compiled beforehand.

use anyhow::{Result, ensure};
use tenuis::graph::Compiled;
use tenuis::prelude::*;
use tenuis_benches::{Suite, check, compile, noise};

fn main() {
    let mut suite = Suite::from_args();
    suite.tenuis("graph_fused_chain", fused_chain);
    suite.tenuis("graph_foreach_rnn", foreach_rnn);
    suite.tenuis("graph_lstm_grad", lstm_grad);
    suite.tenuis("graph_while_loop", long_while_loop);
    suite.tenuis("graph_lstm_compile", || {
        let inputs = lstm_inputs()?;
        check_lstm(&compile(shapes(&inputs), lstm_gradients)?, &inputs)?;
        Ok(move || compile(shapes(&inputs), lstm_gradients))
    });
}

type Outputs = tenuis::Result<Vec<Tensor>>;

fn shapes<const N: usize>(inputs: &[Tensor; N]) -> [&[usize]; N] {
    inputs.each_ref().map(Tensor::shape)
}

/// Noise of a shape, over a divisor.
fn scaled(shape: &[usize], divisor: f32) -> Result<Tensor> {
    Ok((noise(shape)? / divisor).into())
}

fn values(x: &Tensor) -> Result<Vec<f64>> {
    Ok(x.cast(DType::F64)?.to_vec()?)
}

fn fused_chain() -> Result<impl Fn() -> Outputs> {
    let operand = || noise(1 << 22).map(Tensor::from);
    let inputs = [operand()?, operand()?, operand()?];
    let compiled =
        compile(shapes(&inputs), |[a, b, c]| Ok(vec![(a * b + c).tanh()? * (a - b) + c * 0.5]))?;

    let (a, b, c) = (values(&inputs[0])?, values(&inputs[1])?, values(&inputs[2])?);
    let plain = (0..a.len()).map(|i| (a[i] * b[i] + c[i]).tanh() * (a[i] - b[i]) + c[i] * 0.5);
    check(&compiled.run(&inputs.each_ref())?[0].to_vec()?, plain, 1e-5)?;
    Ok(move || compiled.run(&inputs.each_ref()))
}

fn foreach_rnn() -> Result<impl Fn() -> Outputs> {
    const UNITS: usize = 32;
    let weights = || scaled(&[UNITS, UNITS], 6.0);
    let inputs =
        [noise([2000, 1, UNITS])?.into(), weights()?, weights()?, noise([1, UNITS])?.into()];
    let compiled = compile(shapes(&inputs), |[xs, u, w, start]| {
        let (all, last) = foreach(xs, start, |x, h| {
            let h = (x.matmul(u)? + h.matmul(w)?).tanh()?;
            Ok((h.clone(), h))
        })?;
        Ok(vec![all, last])
    })?;

    let (u, w, mut h) = (values(&inputs[1])?, values(&inputs[2])?, values(&inputs[3])?);
    let mut plain = Vec::new();
    for x in values(&inputs[0])?.chunks(UNITS) {
        let term = |i: usize, j: usize| x[i] * u[i * UNITS + j] + h[i] * w[i * UNITS + j];
        h = (0..UNITS).map(|j| (0..UNITS).map(|i| term(i, j)).sum::<f64>().tanh()).collect();
        plain.extend_from_slice(&h);
    }
    check(&compiled.run(&inputs.each_ref())?[0].to_vec()?, plain, 1e-4)?;
    Ok(move || compiled.run(&inputs.each_ref()))
}

fn lstm_inputs() -> Result<[Tensor; 4]> {
    let weights = || scaled(&[128, 512], 11.0);
    Ok([weights()?, weights()?, noise(512)?.into(), noise([100, 32, 128])?.into()])
}

/// The gradients in the weights of the sum of all outputs.
fn lstm_gradients<V: Ops>([u, w, b, xs]: [&V; 4]) -> tenuis::Result<Vec<V>> {
    let (batch, units) = (xs.shape()[1], w.shape()[0]);
    let zeros = V::zeros([batch, units], xs.dtype())?;
    let (hs, _) = foreach(xs, (&zeros, &zeros), |x, (h, c)| {
        let gates = (x.matmul(u)? + h.matmul(w)? + b).split([units; 4], 1)?;
        let c = gates[1].sigmoid()? * c + gates[0].sigmoid()? * gates[2].tanh()?;
        let h = gates[3].sigmoid()? * c.tanh()?;
        Ok((h.clone(), (h, c)))
    })?;
    grad(&hs.sum(..)?, &[u, w, b])
}

/// The reference is the same code, run step by step in `f64`.
fn check_lstm(compiled: &Compiled, inputs: &[Tensor; 4]) -> Result<()> {
    let [u, w, b, xs] = inputs.each_ref().map(|x| x.cast(DType::F64).map(Tensor::param));
    let plain = lstm_gradients([&u?, &w?, &b?, &xs?.detach()])?;
    for (ours, plain) in compiled.run(&inputs.each_ref())?.iter().zip(&plain) {
        check(&ours.to_vec()?, values(plain)?, 1e-3)?;
    }
    Ok(())
}

fn lstm_grad() -> Result<impl Fn() -> Outputs> {
    let inputs = lstm_inputs()?;
    let compiled = compile(shapes(&inputs), lstm_gradients)?;
    check_lstm(&compiled, &inputs)?;
    Ok(move || compiled.run(&inputs.each_ref()))
}

fn long_while_loop() -> Result<impl Fn() -> Outputs> {
    const STEPS: i32 = 100_000;
    let inputs = [noise(64)?.into(), noise(64)?.into()];
    let compiled = compile(shapes(&inputs), |[s, v]| {
        let test = |(i, _): &(Symbol, Symbol)| i.less(STEPS);
        let step = |(i, s): (Symbol, Symbol)| Ok(((), (i + 1, s * 0.999 + v)));
        let ((), (i, s), _) = while_loop((Symbol::new(0)?, s), usize::MAX >> 1, test, step)?;
        Ok(vec![i, s])
    })?;

    let outputs = compiled.run(&inputs.each_ref())?;
    ensure!(outputs[0].item::<i32>()? == STEPS, "the loop took {} steps", outputs[0]);
    let pairs = inputs[0].to_vec::<f32>()?.into_iter().zip(inputs[1].to_vec::<f32>()?);
    let plain = pairs.map(|(s, v)| (0..STEPS).fold(s, |s, _| s * 0.999 + v).into());
    check(&outputs[1].to_vec()?, plain, 1e-6)?;
    Ok(move || compiled.run(&inputs.each_ref()))
}

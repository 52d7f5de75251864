//! The `graph_*` workloads, which run graphs that were compiled beforehand, with the feature `jit`.

use anyhow::{Result, ensure};
use tenuis::graph::Compiled;
use tenuis::prelude::*;
use tenuis_benches::{Suite, check, compile, noise};

fn main() {
    let mut suite = Suite::from_args();
    suite.tenuis("graph_fused_chain", fused_chain);
    suite.tenuis("graph_fused_sum", fused_sum);
    suite.tenuis("graph_foreach_rnn", foreach_rnn);
    suite.tenuis("graph_lstm_grad", lstm_grad);
    suite.tenuis("graph_while_loop", long_while_loop);
    suite.tenuis("graph_ode", || small_loop::<Predators>(false));
    suite.tenuis("graph_ode_grad", || small_loop::<Predators>(true));
    suite.tenuis("graph_kalman", || small_loop::<Kalman>(false));
    suite.tenuis("graph_kalman_grad", || small_loop::<Kalman>(true));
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

fn fused_sum() -> Result<impl Fn() -> Outputs> {
    let inputs = [noise([4096, 1000])?.into(), noise([4096, 1000])?.into()];
    let compiled = compile(shapes(&inputs), |[a, b]| Ok(vec![(a - b).square()?.sum(1)?]))?;

    let (a, b) = (values(&inputs[0])?, values(&inputs[1])?);
    let distance = |(a, b): (&[f64], &[f64])| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum();
    let plain = a.chunks(1000).zip(b.chunks(1000)).map(distance);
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

/// A loss that a long loop computes from parameters, a first state and observations.
trait SmallLoop {
    fn inputs() -> Result<[Tensor; 3]>;
    fn loss<V: Ops>(inputs: [&V; 3]) -> tenuis::Result<V>;
}

/// The loss, and perhaps its gradients. The reference is the same code, run step by step in `f64`.
fn small_loop<L: SmallLoop>(has_gradients: bool) -> Result<impl Fn() -> Outputs> {
    fn outputs<L: SmallLoop, V: Ops>(
        inputs: [&V; 3],
        has_gradients: bool,
    ) -> tenuis::Result<Vec<V>> {
        let loss = L::loss(inputs)?;
        let gradients = if has_gradients { grad(&loss, &inputs[..2])? } else { Vec::new() };
        Ok([vec![loss], gradients].concat())
    }
    let inputs = L::inputs()?;
    let compiled = compile(shapes(&inputs), |inputs| outputs::<L, _>(inputs, has_gradients))?;

    let [a, b, c] = inputs.each_ref().map(|x| x.cast(DType::F64).map(Tensor::param));
    let plain = outputs::<L, _>([&a?, &b?, &c?.detach()], has_gradients)?;
    for (ours, plain) in compiled.run(&inputs.each_ref())?.iter().zip(&plain) {
        check(&ours.to_vec()?, values(plain)?, 1e-3)?;
    }
    Ok(move || compiled.run(&inputs.each_ref()))
}

/// Three species that follow the Lotka-Volterra equations, integrated by the Runge-Kutta method.
struct Predators;

impl SmallLoop for Predators {
    fn inputs() -> Result<[Tensor; 3]> {
        let rates = Tensor::new([[-0.1_f32, -1.0, 0.5], [1.0, -0.1, -0.7], [-0.5, 0.7, -0.1]])?;
        Ok([rates, Tensor::new([1.5_f32, 0.8, 0.6])?, noise([5000, 3])?.into()])
    }

    fn loss<V: Ops>([rates, start, seen]: [&V; 3]) -> tenuis::Result<V> {
        const DT: f64 = 0.002;
        let slope = |y: &V| Ok::<_, tenuis::Error>(rates.matmul(&(y - 1.0))? * y);
        let (path, _) = foreach(seen, start, |_, y| {
            let k1 = slope(&y)?;
            let k2 = slope(&(&k1 * (DT / 2.0) + &y))?;
            let k3 = slope(&(&k2 * (DT / 2.0) + &y))?;
            let k4 = slope(&(&k3 * DT + &y))?;
            let y = (k1 + (k2 + k3) * 2.0 + k4) * (DT / 6.0) + y;
            Ok((y.clone(), y))
        })?;
        (path - seen).square()?.mean(..)
    }
}

/// A Kalman filter with four hidden numbers, of which it sees the first. Its loss is twice the mean
/// negative log-likelihood, up to a constant.
struct Kalman;

impl SmallLoop for Kalman {
    fn inputs() -> Result<[Tensor; 3]> {
        Ok([scaled(&[4, 4], 2.5)?, noise(4)?.into(), noise(5000)?.into()])
    }

    fn loss<V: Ops>([transition, start, seen]: [&V; 3]) -> tenuis::Result<V> {
        let identity = V::eye(4, start.dtype())?;
        let (sensor, drift) = (identity.select(0, 0)?, &identity * 0.1);
        let (losses, _) = foreach(seen, (start, &identity), |z, (x, p)| {
            let x = transition.matmul(&x)?;
            let p = transition.matmul(&p)?.matmul(&transition.t()?)? + &drift;
            let (error, shared) = (z - sensor.matmul(&x)?, p.matmul(&sensor)?);
            let variance = sensor.matmul(&shared)? + 0.5;
            let gain = &shared / &variance;
            let loss = error.square()? / &variance + variance.log()?;
            Ok((loss, (x + &gain * error, p - gain.reshape([4, 1])? * shared)))
        })?;
        losses.mean(..)
    }
}

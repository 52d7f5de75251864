//! The `fused_*` workloads: one composite operation, forward and backward.

use anyhow::{Result, ensure};
use tenuis::CustomOp;
use tenuis::prelude::*;
use tenuis_benches::{Suite, noise};

const SHAPE: [usize; 2] = [4096, 768];

fn main() {
    let mut suite = Suite::from_args();
    let row = &SHAPE[1..];
    time(&mut suite, "fused_softmax", [&SHAPE], |[x]| x.softmax(1));
    time(&mut suite, "fused_log_softmax", [&SHAPE], |[x]| x.log_softmax(1));
    time(&mut suite, "fused_layer_norm", [&SHAPE, row, row], |[x, scale, shift]| {
        nn::layer_norm(x, Some(scale), Some(shift), 1e-5)
    });
    time(&mut suite, "fused_var", [&SHAPE], |[x]| x.var(1, 1));
    time(&mut suite, "fused_std", [&SHAPE], |[x]| x.std(0, 1));
    let labels = random::randint(0, SHAPE[1]).sample(SHAPE[0]).expect("the range is not empty");
    time(&mut suite, "fused_cross_entropy", [&SHAPE], |[x]| nn::cross_entropy(x, &labels));
    let targets = random::uniform(0, 1).sample(SHAPE).expect("the range is not empty");
    time(&mut suite, "fused_binary_cross_entropy", [&SHAPE], |[x]| {
        nn::binary_cross_entropy_with_logits(x, &targets)
    });
    time(&mut suite, "fused_gelu", [&SHAPE], |[x]| x.gelu());
    time(&mut suite, "fused_silu", [&SHAPE], |[x]| x.silu());
}

/// A loss that costs nothing, and hands its operand the second as its gradient. It is what
/// `grad_outputs` is to PyTorch.
struct Seed;

impl CustomOp for Seed {
    fn forward(&self, inputs: &[&Array]) -> tenuis::Result<Vec<Array>> {
        Ok(vec![Array::zeros([], inputs[0].dtype())?])
    }

    fn backward<V: Ops>(&self, inputs: &[V], _: &[V], _: &[V]) -> tenuis::Result<Vec<Option<V>>> {
        Ok(vec![Some(inputs[1].clone()), None])
    }
}

fn time<const N: usize>(
    suite: &mut Suite,
    workload: &str,
    shapes: [&[usize]; N],
    function: impl Fn(&[Tensor; N]) -> tenuis::Result<Tensor>,
) {
    suite.tenuis(workload, || {
        let params = shapes.iter().map(|&shape| Ok(Tensor::param(noise(shape)?)));
        let params: [_; N] = params.collect::<Result<Vec<_>>>()?.try_into().expect("one a shape");
        let upstream = Tensor::from(noise(function(&params)?.shape())?);
        let first = params[0].clone();
        let difference = difference_along(&function, &params, &upstream)?;
        let step = move || Tensor::custom(Seed, &[&function(&params)?, &upstream])?[0].backward();

        let gradient = step()?.get(&first).expect("the result depends on it").cast(DType::F64)?;
        let slope: f64 = (gradient * direction(&first)?).sum(..)?.item()?;
        let is_close = (slope - difference).abs() <= 1e-3 * (1e-3 + difference.abs());
        ensure!(is_close, "the slope is {slope}, but central differences give {difference}");
        Ok(step)
    });
}

fn direction(x: &Tensor) -> tenuis::Result<Tensor> {
    (x.detach().cast(DType::F64)? * 5.0).sin()
}

/// The slope of the weighted result as the first operand moves in its [`direction`], in `f64`.
fn difference_along<const N: usize>(
    function: impl Fn(&[Tensor; N]) -> tenuis::Result<Tensor>,
    operands: &[Tensor; N],
    weights: &Tensor,
) -> Result<f64> {
    const STEP: f64 = 1e-5;
    let at = |step: f64| {
        let mut moved = operands.each_ref().map(Tensor::detach);
        moved[0] = &moved[0] + direction(&moved[0])? * step;
        (function(&moved)? * weights).sum(..)?.item::<f64>()
    };
    Ok((at(STEP)? - at(-STEP)?) / (2.0 * STEP))
}

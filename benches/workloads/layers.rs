//! The `layers_*` workloads: the operations that specialised kernels serve elsewhere.

use anyhow::Result;
use tenuis::nn::{Attend, Conv};
use tenuis::prelude::*;
use tenuis_benches::{Suite, check, noise};

fn main() {
    let mut suite = Suite::from_args();
    suite.tenuis("layers_attention", attention);
    suite.tenuis("layers_convolution", convolution);
}

fn attention() -> Result<impl FnMut() -> tenuis::Result<Gradients>> {
    let draw = || noise([32, 4, 256, 32]).map(Tensor::param);
    let [q, k, v] = [draw()?, draw()?, draw()?];

    // The last head in plain operations.
    let head = |x: &Tensor| x.slice(s![-1, -1])?.cast(DType::F64);
    let is_later = Tensor::ones([256, 256], DType::Bool)?.triu(1)?;
    let scores = head(&q)?.matmul(&head(&k)?.t()?)? / 32_f64.sqrt();
    let plain = scores.masked_fill(&is_later, f64::NEG_INFINITY)?.softmax(1)?.matmul(&head(&v)?)?;
    let (due, params) = (plain.square()?.sum(..)?.backward()?, [&q, &k, &v].map(Tensor::clone));

    let step =
        move || nn::attention(&q, &k, &v, Attend::causal(), 0.0)?.square()?.sum(..)?.backward();
    let got = step()?;
    for param in &params {
        let [got, due] = [&got, &due].map(|grads| head(grads.get(param).expect("it is used")));
        check(&got?.cast(DType::F32)?.to_vec()?, due?.to_vec::<f64>()?, 1e-4)?;
    }
    Ok(step)
}

fn convolution() -> Result<impl FnMut() -> tenuis::Result<Tensor>> {
    let [images, weight] = [noise([8, 64, 56, 56])?, noise([64, 64, 3, 3])?].map(Tensor::from);

    // The last image as a sum of products, one for each tap.
    let padded = images.select(7, 0)?.cast(DType::F64)?.pad([(0, 0), (1, 1), (1, 1)], 0)?;
    let mut due = Tensor::zeros([64, 56 * 56], DType::F64)?;
    for (row, column) in (0..9).map(|tap| (tap / 3, tap % 3)) {
        let shifted = padded.narrow(row, 56, 1)?.narrow(column, 56, 2)?.reshape([64, 56 * 56])?;
        due += weight.slice(s![.., .., row, column])?.matmul(&shifted)?;
    }

    let convolve = move || nn::conv2d(&images, &weight, None, Conv::new().padding(1));
    check(&convolve()?.select(7, 0)?.to_vec()?, due.to_vec::<f64>()?, 1e-4)?;
    Ok(convolve)
}

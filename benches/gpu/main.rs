//! Our side of the GPU workloads, which `peers/peers_gpu.py` defines and compares.
//!
//! Takes the folder that `peers/inputs_gpu.py` wrote, and prints a line of JSON for each workload.

use std::cell::RefCell;
use std::env;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, ensure};
use tenuis::io::{npy, npz};
use tenuis::prelude::*;

fn main() -> anyhow::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).context("name the folder of inputs")?);
    let dense = |name| npy::read(folder.join(format!("{name}.npy"))).map(Tensor::from);
    let sparse = |name| npz::read_sparse(folder.join(format!("{name}.npz"))).map(Tensor::from);
    let (a, b) = (dense("a")?, dense("b")?);

    time("dense_add", [&a, &b], |[a, b]| a.try_add(b))?;
    time("dense_exp", [&a], |[a]| a.exp())?;
    time("dense_sum", [&a], |[a]| a.sum(..))?;
    time("dense_sum_axis0", [&a], |[a]| a.sum(0))?;
    time("dense_sum_axis1", [&a], |[a]| a.sum(1))?;
    time("dense_softmax", [&a], |[a]| a.softmax(1))?;
    let square = [a.shape()[0] / 4; 2];
    time("dense_matmul", [&first(&a, &square)?, &first(&b, &square)?], |[a, b]| a.matmul(b))?;

    for (name, law) in [("uniform", random::uniform(0, 1)), ("normal", random::normal(0, 1))] {
        time(&format!("random_{name}"), [&a], |[a]| {
            random::Generator::new(0).sample(&law.clone().on(a.device()), a.shape())
        })?;
    }

    let (stencil, graph, clicks) = (sparse("stencil")?, sparse("graph")?, sparse("clicks")?);
    let matrices = [("stencil", &stencil, 64), ("graph", &graph, 64), ("clicks", &clicks, 16)];
    for (name, matrix, width) in matrices {
        let columns = matrix.shape()[1];
        let (vector, table) = (first(&a, &[columns])?, first(&a, &[columns, width])?);
        time(&format!("sparse_spmv_{name}"), [matrix, &vector], |[m, x]| m.matmul(x))?;
        time(&format!("sparse_spmm_{name}"), [matrix, &table], |[m, x]| m.matmul(x))?;
    }
    let x = first(&a, &[clicks.shape()[0], 16])?;
    time("sparse_transposed_mm", [&clicks, &x], |[m, x]| m.transposed_matmul(x))?;
    let blocks = sparse("blocks")?.to_bsr([32, 32])?;
    let x = first(&a, &[blocks.shape()[1], 256])?;
    time("sparse_bsr_mm", [&blocks, &x], |[m, x]| m.matmul(x))?;
    let tall = [graph.shape()[0], 64];
    let (u, v) = (first(&a, &tall)?, first(&b, &tall)?);
    time("sparse_sddmm", [&graph, &u, &v], |[m, u, v]| m.sampled_matmul(u, &v.t()?))?;

    let side = a.shape()[0] / 2;
    let layers = [
        ("large", side, side),
        ("medium", side / 4, side / 4),
        ("batch128", side, 128),
        ("batch1", side, 1),
    ];
    for (name, side, batch) in layers {
        let [x, w] =
            [(&a, batch), (&b, side)].map(|(x, rows)| first(x, &[rows, side])?.cast(DType::F16));
        let w = w?.prune(Format::SemiStructured)?.t()?;
        time(&format!("sparse_semi_{name}"), [&x?, &w], |[x, w]| x.matmul(w))?;
    }

    time("train_logistic", [&clicks, &dense("labels")?], |[x, y]| logistic_epoch(x, y))?;
    let (table, lazy) = (first(&a, &[a.size()? / 256, 64])?, Adam::new(1e-3).lazy());
    time_step("train_embedding", [&dense("ids")?], [table], lazy, |[ids], [table]| {
        nn::embedding_bag(table, nn::Bags::new(ids), Aggregation::Sum)?.square()?.mean(..)
    })?;
    let classes = Tensor::arange(0, tall[0], 1, DType::I64)?.remainder(16)?;
    let layers = [first(&b, &[64, 64])? / 64, first(&b, &[64, 16])? / 64];
    time_step(
        "train_gcn",
        [&graph, &u, &classes],
        layers,
        AdamW::new(1e-3),
        |[a, x, y], [w1, w2]| {
            nn::cross_entropy(&a.matmul(&a.matmul(&x.matmul(w1)?)?.relu()?.matmul(w2)?)?, y)
        },
    )
}

/// [`time`] for one step of training, whose result is its loss.
fn time_step<const N: usize, const M: usize>(
    workload: &str,
    operands: [&Tensor; N],
    weights: [Tensor; M],
    optimizer: impl Optimizer + Clone,
    loss: impl Fn([&Tensor; N], &[Tensor; M]) -> Result<Tensor>,
) -> anyhow::Result<()> {
    let start = |device: Device| -> Result<_> {
        let params = weights.iter().map(|weight| weight.to(&device).map(Tensor::param));
        let params: [Tensor; M] =
            params.collect::<Result<Vec<_>>>()?.try_into().expect("M of them");
        Ok(RefCell::new((params, optimizer.clone())))
    };
    let (on_cpu, on_gpu) = (start(Device::cpu())?, start(Device::cuda(0)?)?);
    time(workload, operands, |operands| {
        let run = if operands[0].device().is_cpu() { &on_cpu } else { &on_gpu };
        let (params, optimizer) = &mut *run.borrow_mut();
        let loss = loss(operands, params)?;
        optimizer.step(params, &loss.backward()?)?;
        Ok(loss.detach())
    })
}

/// The first elements of an array, in another shape.
fn first(x: &Tensor, shape: &[usize]) -> Result<Tensor> {
    x.flatten()?.narrow(0, shape.iter().product(), 0)?.reshape(shape)
}

fn logistic_epoch(x: &Tensor, y: &Tensor) -> Result<Tensor> {
    const BATCH: usize = 1024;
    let (rows, features) = (x.shape()[0], x.shape()[1]);
    let mut w = Tensor::param(Tensor::zeros([features], (DType::F32, x.device()))?);
    let mut optimizer = Sgd::new(0.1);
    for start in (0..rows).step_by(BATCH) {
        let len = BATCH.min(rows - start);
        let logits = x.narrow(start, len, 0)?.matmul(&w)?;
        let loss = nn::binary_cross_entropy_with_logits(&logits, &y.narrow(start, len, 0)?)?;
        optimizer.step([&mut w], &loss.backward()?)?;
    }
    Ok(w.detach())
}

/// Checks the GPU's result against the CPU's, then prints the median time of a call.
fn time<const N: usize>(
    workload: &str,
    operands: [&Tensor; N],
    run: impl Fn([&Tensor; N]) -> Result<Tensor>,
) -> anyhow::Result<()> {
    let gpu = Device::cuda(0)?;
    let moved = operands.iter().map(|x| x.to(&gpu)).collect::<Result<Vec<_>>>()?;
    let on_gpu = || run(std::array::from_fn(|i| &moved[i]));

    let (expected, found) = (run(operands)?, on_gpu()?.to(&Device::cpu())?);
    let largest = |x: Tensor| x.abs()?.max(..)?.cast(DType::F32)?.item::<f32>();
    let error = largest(found.try_sub(&expected)?)? / largest(expected)?;
    ensure!(error < 1e-3, "{workload}: the result differs from the CPU's by {error} of its size");

    let batch = |calls: u32| {
        let start = Instant::now();
        (0..calls).try_for_each(|_| on_gpu().map(drop))?;
        gpu.synchronize().map(|()| start.elapsed().as_secs_f64() / f64::from(calls))
    };
    let calls = (0.02 / batch(1)?).ceil() as u32;
    let mut times = (0..5).map(|_| batch(calls)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    println!(r#"{{"workload": "{workload}", "seconds": {}}}"#, times[2]);
    Ok(())
}

//! Our side of `peers/cliffs.py`, which starts this program and sends it one case on each line.
//!
//! A case reads `operation dtype variant file…`. The answer is the median seconds of a call, and
//! the sum of the result's magnitudes, by which the script checks it.

use std::io::stdin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tenuis::io::{npy, npz};
use tenuis::nn::Bags;
use tenuis::prelude::*;

const BUDGET: Duration = Duration::from_millis(150);

fn main() -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().build()?;
    for line in stdin().lines() {
        let line = line?;
        let [name, dtype, variant, files @ ..] = &line.split(' ').collect::<Vec<_>>()[..] else {
            bail!("{line:?} is no case");
        };
        let dtype = DType::ALL.iter().find(|it| it.name() == *dtype).context("no such dtype")?;
        let operands = files.iter().map(|file| operand(file, *dtype, variant));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let run = || apply(name, &operands);
        let result = run()?;
        let values = if result.is_sparse() { result.values()? } else { result };
        let total: f64 = values.cast(DType::F64)?.abs()?.sum(..)?.item()?;
        drop(values);
        let time = if *variant == "pool" { pool.install(|| median(run)) } else { median(run) }?;
        println!("{} {total}", time.as_secs_f64());
    }
    Ok(())
}

fn operand(file: &str, dtype: DType, variant: &str) -> Result<Tensor> {
    if file.ends_with(".npz") {
        let indices = if variant == "i64" { DType::I64 } else { DType::I32 };
        let matrix = Csr::try_from(npz::read_sparse(file)?.cast(dtype)?)?;
        return Ok(matrix.with_index_dtype(indices)?.into());
    }
    let x = Tensor::from(npy::read(file)?);
    Ok(match variant {
        _ if x.dtype().is_integer() => x,
        "strided" => x.cast(dtype)?.repeat(2, -1)?.slice(s![.., ..;2])?,
        "transposed" => x.cast(dtype)?.t()?.contiguous()?.t()?,
        _ => x.cast(dtype)?,
    })
}

fn apply(name: &str, operands: &[Tensor]) -> Result<Tensor> {
    Ok(match (name, operands) {
        ("add", [a, b]) => a.try_add(b),
        ("exp", [x]) => x.exp(),
        ("tanh", [x]) => x.tanh(),
        ("sum0", [x]) => x.sum(0),
        ("sum1", [x]) => x.sum(1),
        ("max1", [x]) => x.max(1),
        ("argmax1", [x]) => x.argmax(1),
        ("softmax", [x]) => x.softmax(1),
        ("take", [x, rows]) => x.take(rows, 0),
        ("bag", [x, ids]) => nn::embedding_bag(x, Bags::new(ids), Aggregation::Sum),
        ("matmul" | "spmm" | "spgemm", [a, b]) => a.matmul(b),
        ("spmm_t", [a, b]) => a.t()?.matmul(b),
        ("sddmm", [a, x, y]) => a.sampled_matmul(x, &y.t()?),
        ("sparse_add", [a, b]) => a.try_add(b),
        ("sparse_sum1", [a]) => a.sum(1),
        ("sparse_take", [a, rows]) => a.take(rows, 0),
        _ => bail!("there is no operation {name} of {} operands", operands.len()),
    }?)
}

fn median(run: impl Fn() -> Result<Tensor>) -> Result<Duration> {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed() < BUDGET {
        let call = Instant::now();
        run()?;
        times.push(call.elapsed());
    }
    times.sort_unstable();
    Ok(times[times.len() / 2])
}

//! The samples a second of `train_embedding`, with the table sharded and a batch for each rank.
//!
//! A single rank also times a plain table, which is the faster of the two that more ranks must beat.

use std::time::{Duration, Instant};

use anyhow::Result;
use tenuis::mpi::{Group, ShardedTable};
use tenuis::prelude::*;
use tenuis_benches::{check, noise};

const TABLE: [usize; 2] = [1_000_000, 64];
const BATCH: [usize; 2] = [4096, 26];
const WARM_UP: usize = 10;
const STEPS: usize = 50;

fn main() -> Result<()> {
    let group = Group::world()?;
    let ids = log_uniform(group.rank() as u64)?;
    let bags = || nn::Bags::new(&ids);
    let report = |table: &str, step: Duration| {
        let rate = (group.size() * BATCH[0]) as f64 / step.as_secs_f64();
        println!("{table} table, {} ranks: {step:.2?} a step, {rate:.0} samples/s", group.size());
    };

    if group.size() == 1 {
        let (mut table, mut optimizer) = (Tensor::param(noise(TABLE)?), Adam::new(1e-3).lazy());
        let step = median_time(|| {
            let sums = nn::embedding_bag(&table, bags(), Aggregation::Sum)?;
            optimizer.step([&mut table], &sums.square()?.mean(..)?.backward()?)
        })?;
        report("plain", step);
    }

    let mut table = ShardedTable::from_fn(&group, TABLE, DType::F32, |rows| {
        Dense::from_fn([rows.len(), TABLE[1]], |at| element(rows.start + at[0], at[1]))
    })?;
    check_sums(&table.embedding_bag(bags(), Aggregation::Sum)?, &ids)?;
    let (mut optimizer, before) = (Adam::new(1e-3).lazy(), group.bytes_sent());
    let step = median_time(|| {
        let sums = table.embedding_bag(bags(), Aggregation::Sum)?;
        let mut grads = sums.square()?.mean(..)?.backward()?;
        group.average_gradients(&table, &mut grads, BATCH[0])?;
        optimizer.step(table.parameters_mut(), &grads)
    })?;
    if group.rank() == 0 {
        report("sharded", step);
        let sent = (group.bytes_sent() - before) / (WARM_UP + STEPS) as u64;
        let distinct = ids.unique()?.values.size()?;
        println!("rank 0 looks up {distinct} distinct rows and sends {sent} bytes a step");
    }
    Ok(())
}

/// Ids by the law of `ids.npy`, which is one batch only: ranks that shared it would touch fewer rows.
fn log_uniform(seed: u64) -> Result<Tensor> {
    let (mut generator, rows) = (fastrand::Rng::with_seed(seed), TABLE[0] as f64);
    Ok(Tensor::from_fn(BATCH, |_| (((rows + 1.0).powf(generator.f64()) - 1.0) % rows) as i64)?)
}

/// A value of the table, in [-1, 1), that any rank can work out.
fn element(row: usize, column: usize) -> f32 {
    2.0 * fastrand::Rng::with_seed((row * TABLE[1] + column) as u64).f32() - 1.0
}

fn check_sums(sums: &Tensor, ids: &Tensor) -> Result<()> {
    let sum = |bag: &[i64], column| bag.iter().map(|&id| element(id as usize, column) as f64).sum();
    let ids = ids.to_vec::<i64>()?;
    let want = ids.chunks(BATCH[1]).flat_map(|bag| (0..TABLE[1]).map(|column| sum(bag, column)));
    check(&sums.to_vec()?, want, 1e-5)
}

fn median_time(mut step: impl FnMut() -> tenuis::Result<()>) -> Result<Duration> {
    let timed = |_| {
        let start = Instant::now();
        step().map(|()| start.elapsed())
    };
    let mut times = (0..WARM_UP + STEPS).map(timed).collect::<Result<Vec<_>, _>>()?;
    Ok(*times[WARM_UP..].select_nth_unstable(STEPS / 2).1)
}

//! Sharded tables that grow.

use std::ops::Range;

use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_mpi::{Group, ShardedGrowingTable};
use tenuis_nn::Mode;
use tenuis_optim::{Adam, Checkpoint, Optimizer, Parameters};
use tenuis_tables::{GrowingTable, Usage};

use crate::{assert_close, in_jobs, on_ranks, pick};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/version-2-growing");

fn empty(seed: u64) -> Result<GrowingTable> {
    let mut table = GrowingTable::new(2, seed)?.columns(2).padding(0);
    table.cast_to(DType::F64).map(|()| table)
}

fn id(number: usize) -> i64 {
    (number as i64).wrapping_mul(0x7e37_79b9_7f4a_7c15)
}

fn ids(pairs: &[[i64; 2]]) -> Result<Tensor> {
    Tensor::from_slice(pairs.as_flattened(), [pairs.len(), 2])
}

fn batch(step: usize) -> Vec<[i64; 2]> {
    (0..[1, 7, 30, 2][step % 4]).map(|at| [id(at * step % 40), id((at + step) % 9)]).collect()
}

fn stays(usage: &Usage) -> bool {
    usage.count > 1 || usage.idle < 2
}

/// The rows of all ids after so many steps in one process.
fn alone(steps: usize) -> Result<Tensor> {
    let (mut table, mut optimizer) = (empty(0)?, Adam::new(0.125).lazy());
    for step in 0..steps {
        let ids = ids(&batch(step))?;
        let rows = table.forward(&ids, Mode::Train)?;
        let again =
            table.forward_bags(nn::Bags::new(&ids.unsqueeze(2)?), Aggregation::Sum, Mode::Eval)?;
        let grads = (rows + again - 1).square()?.mean(..)?.backward()?;
        optimizer.step(table.parameters_mut(), &grads)?;
        table.retain(stays)?;
    }
    table.evaluate(&all_ids()?)
}

fn all_ids() -> Result<Tensor> {
    ids(&Vec::from_iter((0..45).map(|number| [id(number); 2])))
}

fn train(
    group: &Group,
    table: &mut ShardedGrowingTable,
    optimizer: &mut Adam,
    steps: Range<usize>,
) -> Result<()> {
    for step in steps {
        let ids = ids(group.share(&batch(step)))?;
        let rows = table.forward(&ids, Mode::Train)?;
        let again =
            table.forward_bags(nn::Bags::new(&ids.unsqueeze(2)?), Aggregation::Sum, Mode::Eval)?;
        let mut grads = (rows + again - 1).square()?.mean(..)?.backward()?;
        group.average_gradients(table, &mut grads, ids.shape()[0])?;
        optimizer.step(table.parameters_mut(), &grads)?;
        table.retain(stays)?;
    }
    Ok(())
}

/// Each job goes on from the one before, and the first from nothing.
#[test]
fn any_number_of_ranks_trains_and_resumes_as_one_process() {
    in_jobs(&[3, 2, 1, 3], |group, folder| {
        let (mut optimizer, mut fresh) = (Adam::new(0.125).lazy(), Adam::new(1.0).lazy());
        let mut table = ShardedGrowingTable::new(group, &empty(0)?)?;
        if let Some(saved) = group.load(&table, folder)? {
            saved.restore(&mut table, &mut optimizer)?;
        }
        let done = optimizer.steps() as usize;
        train(group, &mut table, &mut optimizer, done..done + 3)?;
        assert_close(&table.evaluate(&all_ids()?)?, &alone(done + 3)?);
        group.save(Checkpoint::new(&table).optimizer(&optimizer), folder)?;

        let mut resumed = ShardedGrowingTable::new(group, &empty(1)?)?;
        group.load(&resumed, folder)?.unwrap().restore(&mut resumed, &mut fresh)?;
        train(group, &mut table, &mut optimizer, done + 3..done + 6)?;
        train(group, &mut resumed, &mut fresh, done + 3..done + 6)?;
        assert_eq!(resumed.shard().values()?, table.shard().values()?);
        assert_eq!(resumed.shard().usage()?, table.shard().usage()?);
        Ok(())
    });
}

#[test]
fn the_sample_of_the_format_resumes() {
    in_jobs(&[2], |group, _| {
        let (mut table, mut optimizer) =
            (ShardedGrowingTable::new(group, &empty(1)?)?, Adam::new(1.0).lazy());
        group.load(&table, SAMPLE)?.unwrap().restore(&mut table, &mut optimizer)?;
        train(group, &mut table, &mut optimizer, 3..5)?;
        assert_close(&table.evaluate(&all_ids()?)?, &alone(5)?);
        Ok(())
    });
}

#[test]
fn ranks_share_the_ids_evenly_and_must_agree() {
    on_ranks(|group| {
        let mut table = ShardedGrowingTable::new(group, &GrowingTable::new(1, 0)?)?;
        table.forward(Vec::from_iter((0..3000).map(|number| number * 6)), Mode::Train)?;
        assert!(table.shard().len().abs_diff(3000 / group.size()) < 150);
        assert_eq!(table.retain(|usage| usage.id < 600)?, 2900);

        let error = group.average_gradients(&empty(0)?, &mut Gradients::default(), 1).unwrap_err();
        assert!(error.to_string().contains("make it a `ShardedGrowingTable`"), "{error}");
        if group.size() > 1 {
            let other_seed = ShardedGrowingTable::new(group, &empty(pick(group, 0, 1))?);
            assert_eq!(other_seed.unwrap_err().kind(), ErrorKind::Value);
            let other_mode = table.forward([-1], pick(group, Mode::Train, Mode::Eval));
            assert_eq!(other_mode.unwrap_err().kind(), ErrorKind::Value);
            assert_eq!(table.retain(|_| false)?, 100);
        }
        Ok(())
    });
}

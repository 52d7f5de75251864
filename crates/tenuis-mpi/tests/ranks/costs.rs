//! What is sent and what is held, counted.

use tenuis_autograd::prelude::*;
use tenuis_mpi::{Group, ShardedTable};
use tenuis_optim::{Adam, Checkpoint, Optimizer, Parameters};

use crate::{in_jobs, on_ranks};

const WIDTH: usize = 16;

/// What a step may send to each other rank beside rows and ids.
const OVERHEAD: u64 = 600;

/// So many distinct ids, each so many times, of which every rank holds the same number.
fn ids(distinct: usize, repeats: usize) -> Result<Tensor> {
    (Tensor::arange(0, distinct, 1, DType::I64)? * 7).tile([repeats])
}

/// The bytes that all ranks send in a step.
fn step_bytes(group: &Group, rows: usize, ids: &Tensor, is_sharded: bool) -> Result<u64> {
    let plain = Tensor::param(Tensor::zeros([rows, WIDTH], DType::F32)?);
    let table = ShardedTable::zeros(group, [rows, WIDTH], DType::F32)?;
    let before = group.bytes_sent();
    if is_sharded {
        let mut grads = table.embedding(ids, None)?.sum(..)?.backward()?;
        group.average_gradients(&table, &mut grads, 1)?;
    } else {
        let mut grads = nn::embedding(&plain, ids, None)?.sum(..)?.backward()?;
        group.average_gradients(&plain, &mut grads, 1)?;
    }
    let sent = Tensor::new((group.bytes_sent() - before) as i64)?;
    Ok(group.all_reduce(&sent, Aggregation::Sum)?.item::<i64>()? as u64)
}

#[test]
fn bytes_follow_the_distinct_rows_whatever_the_tables_size() {
    on_ranks(|group| {
        let (ranks, others) = (group.size() as u64, group.size() as u64 - 1);
        for is_sharded in [true, false] {
            for distinct in [60, 6000] {
                let bytes = step_bytes(group, 50_000, &ids(distinct, 1)?, is_sharded)?;
                assert_eq!(step_bytes(group, 20_000_000, &ids(distinct, 1)?, is_sharded)?, bytes);
                assert_eq!(step_bytes(group, 50_000, &ids(distinct, 9)?, is_sharded)?, bytes);
                // A row and its id go there and back, but for the share that is at home.
                let rows = 2 * others * (distinct * (4 * WIDTH + 4)) as u64;
                let most = rows + OVERHEAD * ranks * others;
                assert!(
                    (rows..=most).contains(&bytes),
                    "{bytes} for {rows}, sharded: {is_sharded}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn each_rank_holds_its_share_of_a_table_and_its_state() {
    on_ranks(|group| {
        for rows in [13, 1000, 100_001] {
            let mut table = ShardedTable::zeros(group, [rows, WIDTH], DType::F32)?;
            let mut grads = table.embedding(&ids(2, 1)?, None)?.sum(..)?.backward()?;
            let mut optimizer = Adam::new(0.1).lazy();
            group.average_gradients(&table, &mut grads, 1)?;
            optimizer.step(table.parameters_mut(), &grads)?;

            let entries = Checkpoint::new(&table).optimizer(&optimizer).into_entries()?;
            let arrays =
                entries.of_tensors.concat().into_iter().filter(|(_, array)| array.ndim() > 0);
            let (held, all) =
                (arrays.map(|(_, array)| array.nbytes()).sum::<usize>(), 3 * rows * WIDTH * 4);
            assert!(held as f64 <= 1.2 * all as f64 / group.size() as f64);
            let total = group.all_reduce(&Tensor::new(held as i64)?, Aggregation::Sum)?;
            assert_eq!(total.item::<i64>()?, all as i64);
        }
        Ok(())
    });
}

#[test]
fn small_arrays_travel_together() {
    in_jobs(&[3], |group, _| {
        let messages = |count: usize| {
            let dtype = |at: usize| if at.is_multiple_of(2) { DType::F32 } else { DType::I64 };
            let arrays = (0..count).map(|at| Tensor::full([at % 5], at, dtype(at)));
            let (mut arrays, before) = (arrays.collect::<Result<Vec<_>>>()?, group.messages_sent());
            let sums = group.all_reduce_many(&arrays, Aggregation::Sum)?;
            assert_eq!(sums, Vec::from_iter(arrays.iter().map(|array| array * 3)));
            group.broadcast_parameters(&mut arrays).map(|()| group.messages_sent() - before)
        };
        assert_eq!(messages(200)?, messages(2)?);
        Ok(())
    });
}

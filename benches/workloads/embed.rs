//! A step on a table that grows, beside the same step on plain tables.

use tenuis::nn::{Embedding, Mode};
use tenuis::prelude::*;
use tenuis::random::{Generator, randint};
use tenuis::tables::{GrowingTable, JoinedTables};
use tenuis_benches::Suite;

const COLUMNS: usize = 26;
const BATCHES: usize = 16;

/// Spreads small numbers over all 64 bits, as a hash does.
const ODD_MULTIPLIER: i64 = 0x7e37_79b9_7f4a_7c15;

fn main() {
    let mut suite = Suite::from_args();
    // The rows of each column, their width, and the examples of a step.
    for (size, [rows, width, batch]) in
        [("small", [400, 8, 64]), ("narrow", [40_000, 16, 4096]), ("wide", [40_000, 64, 4096])]
    {
        let batches = move |spread: &dyn Fn(Tensor) -> Result<Tensor>| {
            let mut generator = Generator::new(0);
            let ids = randint(0, rows).dtype(DType::I64);
            let batch = |_| spread(generator.sample(&ids, [batch, COLUMNS])?);
            (0..BATCHES).map(batch).collect::<Result<Vec<_>>>()
        };
        suite.tenuis(&format!("embed_plain_{size}"), || {
            let starts = Tensor::arange(0, COLUMNS * rows, rows, DType::I64)?;
            let batches = batches(&|ids| ids.try_add(&starts))?;
            Ok(steps(Embedding::new(COLUMNS * rows, width)?, batches, |it, ids| it.forward(ids)))
        });
        suite.tenuis(&format!("embed_joined_{size}"), || {
            let tables = JoinedTables::new(&[rows; COLUMNS], width)?;
            Ok(steps(tables, batches(&Ok)?, |it, ids| it.forward(ids)))
        });
        suite.tenuis(&format!("embed_apart_{size}"), || {
            let tables = (0..COLUMNS).map(|_| Embedding::new(rows, width));
            Ok(steps(tables.collect::<Result<Vec<_>>>()?, batches(&Ok)?, |tables, ids| {
                let rows = (0..).zip(&*tables).map(|(at, it)| it.forward(&ids.select(at, 1)?));
                Tensor::concat(&rows.collect::<Result<Vec<_>>>()?, 1)
            }))
        });
        suite.tenuis(&format!("embed_growing_{size}"), || {
            let mut table = GrowingTable::new(width, 0)?.columns(COLUMNS);
            let all = Tensor::arange(0, rows, 1, DType::I64)?.unsqueeze(1)? * ODD_MULTIPLIER;
            table.forward(&all.broadcast_to([rows, COLUMNS])?, Mode::Train)?;
            let batches = batches(&|ids| ids.try_mul(ODD_MULTIPLIER))?;
            Ok(steps(table, batches, |it, ids| it.forward(ids, Mode::Train)))
        });
    }
    suite.tenuis("embed_new_row", || {
        let (mut table, mut optimizer) = (GrowingTable::new(16, 0)?, Adam::new(0.01).lazy());
        table.forward(Vec::from_iter(0..1_000_000), Mode::Train)?;
        Ok(move || {
            let grads = table.forward([table.len()], Mode::Train)?.sum(..)?.backward()?;
            optimizer.step(table.parameters_mut(), &grads)
        })
    });
}

/// Each call takes a step of Adagrad on the next batch.
fn steps<T: Parameters>(
    mut model: T,
    batches: Vec<Tensor>,
    forward: impl Fn(&mut T, &Tensor) -> Result<Tensor>,
) -> impl FnMut() -> Result<()> {
    let (mut optimizer, mut batches) = (Adagrad::new(0.01), batches.into_iter().cycle());
    move || {
        let rows = forward(&mut model, &batches.next().expect("they cycle"))?;
        optimizer.step(model.parameters_mut(), &rows.square()?.sum(..)?.backward()?)
    }
}

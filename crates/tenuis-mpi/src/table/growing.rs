//! A table that grows, with its ids spread over the ranks by their hash.
//!
//! A lookup first asks each id's rank for its row. From there on it is a lookup in an ordinary
//! sharded table, which has room for the most rows that every rank could have.

use std::fmt::{self, Display};
use std::rc::Rc;

use tenuis_autograd::backend::{Visit, Visitor};
use tenuis_autograd::nn::Bags;
use tenuis_autograd::prelude::*;
use tenuis_core::{ErrorKind, ensure};
use tenuis_dense::backend::Type;
use tenuis_nn::Mode;
use tenuis_tables::backend::{Keys, MOST_ROWS, NO_ROW};
use tenuis_tables::{GrowingTable, Ids, Usage};

use super::Sharding;
use crate::Group;
use crate::call::CollectiveCall;
use crate::payload::Payload;

/// A [`GrowingTable`] of which each rank holds some ids, and the optimizer's state for those alone.
///
/// ```no_run
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_mpi::{Group, ShardedGrowingTable};
/// # use tenuis_nn::Mode;
/// # use tenuis_optim::{Adagrad, Optimizer, Parameters};
/// # use tenuis_tables::GrowingTable;
/// let group = Group::world()?;
/// let mut table = ShardedGrowingTable::new(&group, &GrowingTable::new(16, 0)?)?;
///
/// let rows = table.forward([7, u64::MAX, 7], Mode::Train)?;
/// let mut grads = (rows - 1).square()?.mean(..)?.backward()?;
/// group.average_gradients(&table, &mut grads, 3)?;
/// Adagrad::new(0.1).step(table.parameters_mut(), &grads)?;
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// It is used as a [`ShardedTable`](crate::ShardedTable) is, and any number of ranks can resume its
/// checkpoint.
///
/// # Errors
/// Each method fails as that of [`GrowingTable`] does, and as a [collective call](Group#errors).
pub struct ShardedGrowingTable {
    group: Group,
    sharding: Rc<Sharding>,
    shard: GrowingTable,
}

impl ShardedGrowingTable {
    /// With the settings, the dtype and the device of an empty table.
    ///
    /// # Errors
    /// Also [`Value`](ErrorKind::Value) if that has rows, or the ranks' settings differ.
    pub fn new(group: &Group, like: &GrowingTable) -> Result<Self> {
        let tables = &group.0.tables;
        let (sharding, shard) = group.call("ShardedGrowingTable::new", |call| {
            call.require_same(ErrorKind::Value, "the settings", like.settings()?);
            ensure!(
                like.is_empty(),
                Value,
                "the table has {} rows; shard an empty one",
                like.len()
            );
            let shape = [call.size() * MOST_ROWS, like.weight().shape()[1]];
            let ty = Type::of(like.weight()).with_shape(shape);
            Ok((Sharding::new(call, tables, &ty)?, like.to_shard()?))
        })?;
        Ok(Self { group: group.clone(), sharding: tables.enrol(shard.weight(), sharding), shard })
    }

    /// This rank's part: its ids, their usage, and the parameter for an optimizer's group.
    pub fn shard(&self) -> &GrowingTable {
        &self.shard
    }

    /// [`GrowingTable::forward`].
    pub fn forward(&mut self, ids: impl Ids, mode: Mode) -> Result<Tensor> {
        self.group.clone().call("forward", |call| {
            let keys = self.shard.scheme().keys(ids)?;
            let rows = self.train_or_find(call, &keys, mode)?;
            self.embed(call, &rows)
        })
    }

    /// [`GrowingTable::evaluate`].
    pub fn evaluate(&self, ids: impl Ids) -> Result<Tensor> {
        self.group.call("evaluate", |call| {
            let keys = self.shard.scheme().keys(ids)?;
            let rows = ask(call, &self.sharding, &keys, |keys| self.shard.find(keys))?;
            self.embed(call, &rows)
        })
    }

    /// [`GrowingTable::forward_bags`].
    pub fn forward_bags(
        &mut self,
        bags: Bags<'_, Tensor>,
        how: Aggregation,
        mode: Mode,
    ) -> Result<Tensor> {
        self.group.clone().call("forward_bags", |call| {
            let keys = self.shard.scheme().keys_of_bags(&bags)?;
            let rows = self.train_or_find(call, &keys, mode)?;
            self.pool(call, &rows, bags, how)
        })
    }

    /// [`GrowingTable::evaluate_bags`].
    pub fn evaluate_bags(&self, bags: Bags<'_, Tensor>, how: Aggregation) -> Result<Tensor> {
        self.group.call("evaluate_bags", |call| {
            let keys = self.shard.scheme().keys_of_bags(&bags)?;
            let rows = ask(call, &self.sharding, &keys, |keys| self.shard.find(keys))?;
            self.pool(call, &rows, bags, how)
        })
    }

    /// [`GrowingTable::retain`], where each rank is asked about its own ids. It tells how many all
    /// ranks have evicted.
    pub fn retain(&mut self, keep: impl FnMut(&Usage) -> bool) -> Result<usize> {
        self.group.call("retain", |call| {
            self.sharding.require_same(call);
            call.handshake()?;
            let counts = call.gather([Dense::new(self.shard.retain(keep)? as i64)?].into())?;
            let counts = counts.into_iter().map(|mut payload| payload.take().item::<i64>());
            counts.sum::<Result<i64>>().map(|count| count as usize)
        })
    }

    fn train_or_find(
        &mut self,
        call: &mut CollectiveCall,
        keys: &Keys,
        mode: Mode,
    ) -> Result<Tensor> {
        call.require_same(ErrorKind::Value, "the mode", format_args!("{mode:?}"));
        ask(call, &self.sharding, keys, |keys| self.shard.rows_of(keys, mode))
    }

    fn embed(&self, call: &mut CollectiveCall, rows: &Tensor) -> Result<Tensor> {
        let (table, positions, padding) = self.fetch(call, rows)?;
        self.shard.scheme().embed(&table, &positions, padding)
    }

    fn pool(
        &self,
        call: &mut CollectiveCall,
        rows: &Tensor,
        bags: Bags<'_, Tensor>,
        how: Aggregation,
    ) -> Result<Tensor> {
        call.require_same(ErrorKind::Value, "the aggregation", format_args!("{how:?}"));
        let (table, positions, padding) = self.fetch(call, rows)?;
        self.shard.scheme().pool(&table, (&positions, padding), bags, how)
    }

    /// A small table of some rows, the position of each in it, and the position that is padding.
    fn fetch(
        &self,
        call: &mut CollectiveCall,
        rows: &Tensor,
    ) -> Result<(Tensor, Tensor, Option<i64>)> {
        let shard = self.shard.weight();
        let (table, positions) =
            self.sharding.fetch(call, shard, &rows.to(shard.device())?, Some(NO_ROW))?;
        let padding = Some(table.shape()[0] as i64);
        Ok((table, positions, padding))
    }
}

/// The row of the whole table for each key. Meanwhile `answer` gives this rank's rows for the keys
/// that all ranks have sent it, in the order of the ranks.
fn ask(
    call: &mut CollectiveCall,
    sharding: &Sharding,
    keys: &Keys,
    answer: impl FnOnce(&Keys) -> Result<Dense>,
) -> Result<Tensor> {
    sharding.require_same(call);
    let (positions, parts) = (keys.by_shard(call.size())?, [&keys.ids, &keys.columns]);
    let question = |positions: &Dense| {
        let [ids, columns] = parts.map(|part| part.flatten()?.take(positions, 0));
        Ok(Payload::from([ids?, columns?]))
    };
    let mut questions = call.exchange(positions.iter().map(question).collect::<Result<_>>()?)?;
    let [ids, columns] = [(); 2].map(|()| Vec::from_iter(questions.iter_mut().map(Payload::take)));

    let own = answer(&Keys { ids: Dense::concat(&ids, 0)?, columns: Dense::concat(&columns, 0)? })?;
    let (mut start, mut answers) = (0, Vec::new());
    for len in ids.iter().map(|ids| ids.shape()[0]) {
        answers.push(Payload::from([own.narrow(start, len, 0)?]));
        start += len;
    }

    let mut whole = Dense::full(keys.ids.shape(), NO_ROW, DType::I64)?;
    let rows = whole.as_mut_slice::<i64>()?;
    for (rank, (mut answer, positions)) in
        call.exchange(answers)?.into_iter().zip(positions).enumerate()
    {
        let answer = answer.take();
        for (at, held) in positions.iter::<i64>()?.zip(answer.iter::<i64>()?) {
            if held != NO_ROW {
                rows[at as usize] = sharding.partition.row(rank, held as usize) as i64;
            }
        }
    }
    Ok(whole.into())
}

impl Visit<Tensor> for ShardedGrowingTable {
    fn visit<'a>(&'a self, path: &dyn Display, visitor: Visitor<'_, 'a, Tensor>) {
        self.shard.visit(path, visitor);
    }

    fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut Tensor>) {
        self.shard.list_mut(list);
    }
}

impl fmt::Debug for ShardedGrowingTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ShardedGrowingTable({:?} in {:?})", self.shard, self.group)
    }
}

//! From the ids of a call to keys, and from the keys' rows to its result.

use tenuis_autograd::nn::Bags;
use tenuis_autograd::prelude::*;
use tenuis_core::{Shape, ensure};

use super::ids::{Ids, Sealed};
use super::map::{Key, NO_ROW};
use crate::columns::{columns_in, ensure_columns, ensure_integers, join, join_bags};

/// The column of a key that is padding.
const NO_COLUMN: i32 = -1;

/// How a table reads ids.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scheme {
    pub(super) columns: Option<usize>,
    pub(super) padding: Option<i64>,
}

/// Ids with their columns. Both are contiguous and on the host, and have one shape.
#[derive(Debug)]
pub struct Keys {
    /// Of `i64`.
    pub ids: Dense,
    /// Of `i32`.
    pub columns: Dense,
}

impl Keys {
    /// Each key, or `None` for padding.
    pub(super) fn list(&self) -> Result<impl Fn(usize) -> Option<Key> + Copy + Sync> {
        let (ids, columns) = (self.ids.as_slice::<i64>()?, self.columns.as_slice::<i32>()?);
        Ok(move |at: usize| Some(Key { id: ids[at], column: columns[at].try_into().ok()? }))
    }

    /// For each of so many shards, the flat positions of its keys. Padding is in none.
    pub fn by_shard(&self, shards: usize) -> Result<Vec<Dense>> {
        let (key, mut positions) = (self.list()?, vec![Vec::new(); shards]);
        for at in 0..self.ids.size()? {
            key(at).into_iter().for_each(|key| positions[key.place(0, shards)].push(at as i64));
        }
        Ok(positions.into_iter().map(Dense::from).collect())
    }
}

impl Scheme {
    /// The keys of a lookup.
    pub fn keys(self, ids: impl Ids) -> Result<Keys> {
        let ids = ids.into_tensor(Sealed)?;
        let Some(count) = self.columns else { return self.keys_in(&ids, &Tensor::new(0)?, None) };
        ensure_columns(ids.shape(), count)?;
        self.keys_in(&ids, &numbered(count, &Device::cpu())?, None)
    }

    /// The keys of some bags.
    pub fn keys_of_bags(self, bags: &Bags<'_, Tensor>) -> Result<Keys> {
        let (ids, padding) = bags.ids();
        let columns = match self.columns {
            Some(count) => columns_in(bags, &numbered(count, ids.device())?)?,
            None => Tensor::new(0)?,
        };
        // Bags that cannot be pooled must add no row.
        bags.layout().and(bags.flat_weights(DType::F32))?;
        self.keys_in(ids, &columns, padding)
    }

    /// The result of a lookup, given the row of `table` for each key.
    pub fn embed(self, table: &Tensor, rows: &Tensor, padding: Option<i64>) -> Result<Tensor> {
        let rows = nn::embedding(table, &rows.to(table.device())?, padding)?;
        if self.columns.is_some() { join(rows) } else { Ok(rows) }
    }

    /// The same for bags.
    pub fn pool(
        self,
        table: &Tensor,
        (rows, padding): (&Tensor, Option<i64>),
        bags: Bags<'_, Tensor>,
        how: Aggregation,
    ) -> Result<Tensor> {
        let rows = rows.to(table.device())?;
        let pooled = nn::embedding_bag(table, bags.clone().with_ids(&rows, padding), how)?;
        match self.columns {
            Some(count) => join_bags(pooled, &bags, count),
            None => Ok(pooled),
        }
    }

    fn keys_in(self, ids: &Tensor, columns: &Tensor, padding: Option<i64>) -> Result<Keys> {
        ensure_integers(ids)?;
        let on_host = |x: &Tensor, dtype| x.elements()?.to(&Device::cpu())?.cast(dtype);
        let (ids, mut columns) = (on_host(ids, DType::I64)?, on_host(columns, DType::I32)?);
        for id in padding.into_iter().chain(self.padding) {
            columns = ids.equal(id)?.if_else(NO_COLUMN, columns)?;
        }
        let columns = columns.broadcast_to(Shape::from(ids.shape()))?.contiguous()?;
        Ok(Keys { ids: ids.contiguous()?, columns })
    }
}

/// The padding of a lookup of these rows. One without any is quicker.
pub(super) fn padding_of(rows: &Dense) -> Result<Option<i64>> {
    Ok(rows.as_slice()?.contains(&NO_ROW).then_some(NO_ROW))
}

fn numbered(columns: usize, device: &Device) -> Result<Tensor> {
    let fits = (1..=i32::MAX as usize).contains(&columns);
    ensure!(fits, Value, "a table has 1 to {} columns, not {columns}", i32::MAX);
    Tensor::arange(0, columns, 1, (DType::I32, device))
}

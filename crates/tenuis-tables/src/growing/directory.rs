//! All that a table knows of its rows but their values. `docs/recommenders.md` has its saved form.

use std::any::Any;
use std::sync::Arc;

use tenuis_autograd::backend::{RowKeys, TakeArray};
use tenuis_autograd::prelude::*;
use tenuis_core::kernel::simd::prefetch;
use tenuis_core::kernel::{reserve, try_collect};
use tenuis_core::{bail, ensure, error};

use super::map::{Key, LOOKAHEAD, Map};
use super::scheme::Keys;

/// The most rows that a table can have.
pub const MOST_ROWS: usize = i32::MAX as usize;

/// The name of the saved ids.
pub const IDS: &str = "ids";
/// The name of their columns.
pub const COLUMNS: &str = "columns";

const VERSION: i64 = 1;

/// How training has used a row of a [`GrowingTable`](crate::GrowingTable).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Its id.
    pub id: i64,
    /// Its column, which is 0 in a table without [columns](crate::GrowingTable::columns).
    pub column: usize,
    /// How often the id has occurred since its row was added.
    pub count: u64,
    /// How many lookups training has made since the last one that had the id.
    pub idle: u64,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    count: u64,
    /// The number of the latest lookup that had the id.
    last: u64,
}

#[derive(Clone)]
pub(super) struct Directory {
    pub(super) seed: u64,
    /// How many columns the table reads. It is not saved, but a file's ids must fit it.
    pub(super) columns: usize,
    /// How many lookups training has made.
    lookups: u64,
    map: Map,
    tallies: Vec<Tally>,
}

impl Directory {
    pub(super) fn new(seed: u64) -> Result<Self> {
        Ok(Self { seed, columns: 1, lookups: 0, map: Map::new(0)?, tallies: Vec::new() })
    }

    /// With its settings, but no rows.
    pub(super) fn emptied(&self) -> Result<Self> {
        Ok(Self { columns: self.columns, ..Self::new(self.seed)? })
    }

    fn with_rows(&self, keys: &[Key], tallies: Vec<Tally>) -> Result<Self> {
        let mut map = Map::new(keys.len())?;
        map.insert(keys, |_, _| ())?;
        Ok(Self { map, tallies, ..*self })
    }

    /// That of a table's tensor. Through `parameters_mut`, a user could have replaced it.
    pub(super) fn of(tensor: &Tensor) -> Result<&Self> {
        let directory = tensor.keys().and_then(|keys| (keys as &dyn Any).downcast_ref::<Self>());
        let is_whole = |it: &&Self| matches!(*tensor.shape(), [rows, _] if rows >= it.rows());
        directory.filter(is_whole).ok_or_else(|| {
            error!(Value, "the table's weight was replaced or cut short; `copy_from` keeps its ids")
        })
    }

    pub(super) fn of_mut(tensor: &mut Tensor) -> Result<&mut Self> {
        Self::of(tensor)?;
        Ok(tensor.keys_mut().expect("it has a directory"))
    }

    /// The row of each key, in their shape.
    pub(super) fn find(&self, keys: &Keys) -> Result<Dense> {
        self.map.find(keys.ids.size()?, keys.list()?)?.reshape(keys.ids.shape())
    }

    /// Gives the next rows to distinct keys that it lacks. A failure adds none.
    pub(super) fn add(&mut self, keys: &[Key]) -> Result<()> {
        reserve(&mut self.tallies, keys.len())?;
        self.map.reserve(keys.len())?;
        self.map.insert(keys, |_, _| self.tallies.push(Tally::default()))
    }

    /// Notes a lookup of these rows.
    pub(super) fn count(&mut self, rows: &[i64]) {
        self.lookups += 1;
        let (tallies, last) = (&mut self.tallies[..], self.lookups);
        for (at, &row) in rows.iter().enumerate() {
            if let Some(&ahead) = rows.get(at + LOOKAHEAD) {
                prefetch(tallies.as_ptr().wrapping_add(ahead as usize));
            }
            if let Some(tally) = tallies.get_mut(row as usize) {
                *tally = Tally { count: tally.count + 1, last };
            }
        }
    }

    /// That of each row.
    pub(super) fn usage(&self) -> Result<Vec<Usage>> {
        let usage = |(Key { id, column }, &Tally { count, last })| {
            Ok(Usage { id, column: column as usize, count, idle: self.lookups - last })
        };
        try_collect(self.keys()?.into_iter().zip(&self.tallies).map(usage))
    }

    /// With only these rows.
    pub(super) fn keeping(&self, rows: &[i64]) -> Result<Self> {
        let keys = self.keys()?;
        let keys = try_collect(rows.iter().map(|&row| Ok(keys[row as usize])))?;
        let tallies = try_collect(rows.iter().map(|&row| Ok(self.tallies[row as usize])))?;
        self.with_rows(&keys, tallies)
    }

    fn keys(&self) -> Result<Vec<Key>> {
        let mut keys = try_collect((0..self.rows()).map(|_| Ok(Key::default())))?;
        self.map.write_keys(&mut keys);
        Ok(keys)
    }
}

impl RowKeys for Directory {
    fn rows(&self) -> usize {
        self.map.len()
    }

    fn to_arrays(&self) -> Result<Vec<(&'static str, Dense)>> {
        let (keys, tallies) = (self.keys()?, &self.tallies);
        let by_row = |part: &dyn Fn(usize) -> i64| {
            try_collect((0..self.rows()).map(|row| Ok(part(row)))).map(Dense::from)
        };
        Ok(vec![
            ("version", Dense::new(VERSION)?),
            ("seed", Dense::new(self.seed.cast_signed())?),
            ("lookups", Dense::new(self.lookups.cast_signed())?),
            (IDS, by_row(&|row| keys[row].id)?),
            (COLUMNS, by_row(&|row| keys[row].column.into())?.cast(DType::I32)?),
            ("counts", by_row(&|row| tallies[row].count.cast_signed())?),
            ("last_lookups", by_row(&|row| tallies[row].last.cast_signed())?),
        ])
    }

    fn restored(&self, rows: usize, take: TakeArray<'_>) -> Result<Arc<dyn RowKeys>> {
        let mut number = |name| take(name, &[], DType::I64)?.item::<i64>();
        let version = number("version")?;
        ensure!(version == VERSION, Unsupported, "table version {version} needs a newer tenuis");
        ensure!(rows <= MOST_ROWS, Value, "a table has at most {MOST_ROWS} rows, not {rows}");
        let (seed, lookups) = (number("seed")?.cast_unsigned(), number("lookups")?);
        ensure!(lookups >= 0, Parse, "it has made {lookups} lookups");

        let keys = {
            let (ids, columns) =
                (take(IDS, &[rows], DType::I64)?, take(COLUMNS, &[rows], DType::I32)?);
            try_collect(ids.iter()?.zip(columns.iter::<i32>()?).map(|(id, column)| {
                ensure!(column >= 0, Parse, "id {id} is in column {column}");
                Ok(Key { id, column: column as u32 })
            }))?
        };
        let (saved, own) = (keys.iter().map(|key| key.column as usize + 1).max(), self.columns);
        if let Some(saved) = saved.filter(|&saved| saved > own) {
            bail!(Shape, "the file has ids in {saved} columns, the table {own}; set its `columns`");
        }
        let tallies = {
            let [counts, lasts] =
                ["counts", "last_lookups"].map(|name| take(name, &[rows], DType::I64));
            try_collect(counts?.iter::<i64>()?.zip(lasts?.iter::<i64>()?).map(|(count, last)| {
                ensure!(count >= 0, Parse, "an id has the count {count}");
                let is_past = (0..=lookups).contains(&last);
                ensure!(is_past, Parse, "an id was last in lookup {last} of {lookups}");
                Ok(Tally { count: count as u64, last: last as u64 })
            }))?
        };
        let restored = Self { seed, lookups: lookups as u64, ..self.with_rows(&keys, tallies)? };
        ensure!(restored.rows() == rows, Parse, "two of its rows have one id");
        Ok(Arc::new(restored))
    }
}

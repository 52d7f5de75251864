//! A table that adds a row for each id that training meets.
//!
//! It is one dense parameter with spare rows at its end. The parameter itself carries the
//! [`Directory`] of its rows, so optimizers, checkpoints and moves to a device need only that tensor.

mod directory;
mod ids;
mod index;
mod map;
mod scheme;

use std::cmp::Reverse;
use std::fmt::{self, Display};
use std::sync::Arc;

use rand_core::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;
use tenuis_autograd::backend::{RowKeys, Visit, Visitor};
use tenuis_autograd::nn::Bags;
use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;
use tenuis_core::ensure;
use tenuis_core::kernel::{parallel, reserve, try_collect};
use tenuis_nn::Mode;

use self::directory::Directory;
pub use self::directory::{COLUMNS, IDS, MOST_ROWS, Usage};
pub use self::ids::Ids;
pub use self::index::IdIndex;
pub use self::map::NO_ROW;
use self::map::{Key, Map};
use self::scheme::padding_of;
pub use self::scheme::{Keys, Scheme};

const NAME: &str = "GrowingTable";

/// An embedding table for any 64-bit ids. Training adds a row when it first meets an id, in
/// amortised constant time, and every optimizer starts that row's state at zero.
///
/// It can be a field of a model in `parameters!`. A checkpoint keeps its ids, and a table of the
/// same width and no fewer columns takes them back, whatever rows it had.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_nn::Mode;
/// let mut table = tenuis_tables::GrowingTable::new(8, 0)?.columns(2);
/// let features = table.forward(&Tensor::new([[7, 7], [7, -3]])?, Mode::Train)?;
/// assert_eq!((features.shape(), table.len()), (&[2, 2 * 8][..], 3));
///
/// table.retain(|usage| usage.count > 1)?;
/// assert_eq!(table.len(), 1);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone)]
pub struct GrowingTable {
    weight: Tensor,
    scheme: Scheme,
    bound: f64,
}

impl GrowingTable {
    /// An empty table of `f32` on the CPU. A row's first value depends on the seed and its id alone.
    pub fn new(width: usize, seed: u64) -> Result<Self> {
        named(NAME, || {
            let mut weight = Tensor::param(Tensor::zeros([0, width], DType::F32)?);
            weight.set_keys(Arc::new(Directory::new(seed)?));
            Ok(Self { weight, scheme: Scheme::default(), bound: 0.05 })
        })
    }

    /// Makes it so many tables in one, with one gradient and one update. Ids are then
    /// `[…, count]`, an id has a row of its own in each column, and results are `[…, count * width]`.
    #[must_use]
    pub fn columns(mut self, count: usize) -> Self {
        self.scheme.columns = Some(count);
        if let Ok(directory) = Directory::of_mut(&mut self.weight) {
            directory.columns = count;
        }
        self
    }

    /// With an id that gives zeros and gets no row.
    #[must_use]
    pub fn padding(mut self, id: i64) -> Self {
        self.scheme.padding = Some(id);
        self
    }

    /// New rows are uniform within `±bound`. The default is `0.05`, and `0.0` gives zeros.
    #[must_use]
    pub fn init_bound(self, bound: f64) -> Self {
        Self { bound, ..self }
    }

    /// How many ids have a row.
    pub fn len(&self) -> usize {
        self.weight.keys().map_or(0, RowKeys::rows)
    }

    /// Whether none has.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The parameter, as for an optimizer's group. Its first [`len`](Self::len) rows are in use.
    pub fn weight(&self) -> &Tensor {
        &self.weight
    }

    /// From ids of any shape to `[…, width]`. In training, new ids get rows first.
    ///
    /// # Errors
    /// As [`evaluate`](Self::evaluate), and [`Value`](tenuis_core::ErrorKind::Value) if it would
    /// have more than 2³¹ - 1 rows or the [bound](Self::init_bound) is negative or not finite.
    pub fn forward(&mut self, ids: impl Ids, mode: Mode) -> Result<Tensor> {
        named(NAME, || {
            let rows = self.rows_of(&self.scheme.keys(ids)?, mode)?;
            self.embed(rows)
        })
    }

    /// [`forward`](Self::forward) in evaluation, which changes nothing. An unknown id gives zeros.
    ///
    /// # Errors
    /// [`DType`](tenuis_core::ErrorKind::DType) unless the ids are integers, and
    /// [`Shape`](tenuis_core::ErrorKind::Shape) unless they have the table's columns.
    pub fn evaluate(&self, ids: impl Ids) -> Result<Tensor> {
        named(NAME, || self.embed(self.find(&self.scheme.keys(ids)?)?))
    }

    /// The sum, mean or extreme of the rows in each bag. In training, new ids get rows first.
    ///
    /// With [columns](Self::columns), bags of one size have ids `[…, columns, size]`, and ragged
    /// bag `b` is for column `b % columns`.
    ///
    /// # Errors
    /// As [`forward`](Self::forward), and those of [`nn::embedding_bag`].
    pub fn forward_bags(
        &mut self,
        bags: Bags<'_, Tensor>,
        how: Aggregation,
        mode: Mode,
    ) -> Result<Tensor> {
        named(NAME, || {
            let rows = self.rows_of(&self.scheme.keys_of_bags(&bags)?, mode)?;
            self.pool(rows, bags, how)
        })
    }

    /// [`forward_bags`](Self::forward_bags) in evaluation. An unknown id counts as padding.
    ///
    /// # Errors
    /// As [`evaluate`](Self::evaluate), and those of [`nn::embedding_bag`].
    pub fn evaluate_bags(&self, bags: Bags<'_, Tensor>, how: Aggregation) -> Result<Tensor> {
        named(NAME, || self.pool(self.find(&self.scheme.keys_of_bags(&bags)?)?, bags, how))
    }

    /// The id of each row, and how training has used it.
    pub fn usage(&self) -> Result<Vec<Usage>> {
        named(NAME, || Directory::of(&self.weight)?.usage())
    }

    /// The rows in use, without a copy or a gradient. A step copies the table while they are held.
    pub fn values(&self) -> Result<Tensor> {
        named(NAME, || self.weight.detach().narrow(0, self.len(), 0))
    }

    /// Which of the [`values`](Self::values) each id has now.
    pub fn index(&self) -> Result<IdIndex> {
        named(NAME, || IdIndex::new(Directory::of(&self.weight)?, self.scheme))
    }

    /// Evicts the ids that `keep` refuses, with their optimizer's state, and tells how many. One
    /// that comes back starts afresh.
    ///
    /// It takes the time of a pass over the table. Call it between steps, since a gradient from
    /// before it is refused.
    pub fn retain(&mut self, mut keep: impl FnMut(&Usage) -> bool) -> Result<usize> {
        let (usage, mut rows) = (self.usage()?, Vec::new());
        named(NAME, || reserve(&mut rows, usage.len()))?;
        rows.extend((0..).zip(usage).filter(|(_, usage)| keep(usage)).map(|(row, _)| row));
        self.keep_rows(rows)
    }

    /// [Evicts](Self::retain) all but the `count` most frequent ids. Of equally frequent ones, the
    /// more recent stay.
    pub fn keep_most_frequent(&mut self, count: usize) -> Result<usize> {
        if count >= self.len() {
            return Ok(0);
        }
        let usage = self.usage()?;
        let mut rows = named(NAME, || try_collect((0..usage.len()).map(|row| Ok(row as i64))))?;
        rows.select_nth_unstable_by_key(count, |&row| {
            let Usage { count, idle, .. } = usage[row as usize];
            (Reverse(count), idle, row)
        });
        drop(usage);
        rows.truncate(count);
        rows.sort_unstable();
        self.keep_rows(rows)
    }

    fn keep_rows(&mut self, rows: Vec<i64>) -> Result<usize> {
        let evicted = self.len() - rows.len();
        named(NAME, || {
            if evicted > 0 {
                let directory = Directory::of(&self.weight)?.keeping(&rows)?;
                self.weight.keep_rows(rows.into(), Arc::new(directory))?;
            }
            Ok(evicted)
        })
    }

    fn embed(&self, rows: Dense) -> Result<Tensor> {
        let padding = padding_of(&rows)?;
        self.scheme.embed(&self.weight, &rows.into(), padding)
    }

    fn pool(&self, rows: Dense, bags: Bags<'_, Tensor>, how: Aggregation) -> Result<Tensor> {
        let padding = padding_of(&rows)?;
        self.scheme.pool(&self.weight, (&rows.into(), padding), bags, how)
    }

    /// Adds the keys that have no row yet, and writes their rows.
    fn add_missing(&mut self, keys: &Keys, rows: &mut [i64]) -> Result<()> {
        let (key, mut positions, mut missing) = (keys.list()?, Vec::new(), Vec::new());
        let most = rows.iter().filter(|&&row| row == NO_ROW).count();
        reserve(&mut positions, most).and(reserve(&mut missing, most))?;
        for at in (0..if most > 0 { rows.len() } else { 0 }).filter(|&at| rows[at] == NO_ROW) {
            positions.extend(key(at).map(|_| at));
            missing.extend(key(at));
        }
        if missing.is_empty() {
            return Ok(());
        }
        // The table takes the keys only once their rows are written, so a failure adds nothing.
        let (first, mut new) = (self.len(), Map::new(missing.len())?);
        new.insert(&missing, |at, row| rows[positions[at]] = (first + row) as i64)?;
        missing.truncate(new.len());
        new.write_keys(&mut missing);
        let fits = first + missing.len() <= MOST_ROWS;
        ensure!(fits, Value, "a table has at most {MOST_ROWS} rows; evict some, or shard it");
        self.weight.put_spare_rows(first, &self.first_values(&missing)?)?;
        Directory::of_mut(&mut self.weight)?.add(&missing)
    }

    fn first_values(&self, keys: &[Key]) -> Result<Dense> {
        let (seed, width) = (Directory::of(&self.weight)?.seed, self.weight.shape()[1]);
        let bound = self.bound as f32;
        let is_size = bound.is_finite() && bound >= 0.0;
        ensure!(is_size, Value, "init_bound is {}, not a finite number from 0 up", self.bound);
        let mut values = Dense::zeros([keys.len(), width], DType::F32)?;
        if bound > 0.0 && width > 0 {
            parallel::for_each_rows(
                values.as_mut_slice::<f32>()?,
                width,
                4 * width,
                |first, rows| {
                    for (row, key) in rows.chunks_exact_mut(width).zip(&keys[first..]) {
                        let mut bits = SplitMix64::seed_from_u64(key.hash(seed));
                        let unit = |bits: u64| (bits.cast_signed() >> 40) as f32 / (1 << 23) as f32;
                        row.fill_with(|| bound * unit(bits.next_u64()));
                    }
                },
            );
        }
        Ok(values)
    }
}

/// What a table that is spread over processes needs.
#[doc(hidden)]
impl GrowingTable {
    /// How it reads ids.
    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// Its settings, in words.
    pub fn settings(&self) -> Result<String> {
        let (seed, Self { scheme, bound, .. }) = (Directory::of(&self.weight)?.seed, self);
        Ok(format!("seed {seed}, bound {bound}, {scheme:?}"))
    }

    /// An empty table with the same settings, that is one rank's part of a larger one.
    pub fn to_shard(&self) -> Result<Self> {
        let mut weight = Tensor::shard_param(self.weight.as_array().narrow(0, 0, 0)?);
        weight.set_keys(Arc::new(Directory::of(&self.weight)?.emptied()?));
        Ok(Self { weight, ..*self })
    }

    /// The row of each key, or [`NO_ROW`].
    pub fn find(&self, keys: &Keys) -> Result<Dense> {
        Directory::of(&self.weight)?.find(keys)
    }

    /// The same, but training first adds the keys that it lacks, and counts them all.
    pub fn rows_of(&mut self, keys: &Keys, mode: Mode) -> Result<Dense> {
        let mut rows = self.find(keys)?;
        if mode == Mode::Train {
            self.add_missing(keys, rows.as_mut_slice()?)?;
            Directory::of_mut(&mut self.weight)?.count(rows.as_slice()?);
        }
        Ok(rows)
    }
}

impl Visit<Tensor> for GrowingTable {
    fn visit<'a>(&'a self, path: &dyn Display, visitor: Visitor<'_, 'a, Tensor>) {
        self.weight.visit(&format_args!("{path}.weight"), visitor);
    }

    fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut Tensor>) {
        list.push(&mut self.weight);
    }
}

impl fmt::Debug for GrowingTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (width, dtype) = (self.weight.shape().last().unwrap_or(&0), self.weight.dtype());
        write!(f, "GrowingTable({dtype} [{}, {width}])", self.len())
    }
}

//! The best items for each query, without the matrix of all scores.
//!
//! A kernel, or the definition, gives each query a list of candidates. The results are made of those.

mod definition;
mod dense;
mod items;
mod score;
mod shortlist;
mod sparse;
#[cfg(test)]
mod tests;
mod tiles;

pub use items::Items;
use shortlist::{Candidate, Rules};
use tenuis_autograd::prelude::*;
use tenuis_core::backend::{Tuple, named};
use tenuis_core::kernel::reserve;
use tenuis_core::{bail, ensure};

use crate::check::{ensure_on, matrix_shape};
use crate::entries::Entries;

/// Finds the `k` largest of each row of `queries @ items.t()`, exactly, and never holds them all.
///
/// Both matrices may have any format, and the items may be a
/// [`QuantizedTable`](crate::QuantizedTable). Of equal scores the lower item ranks first, on any
/// number of threads. An item that scores -∞ is not ranked. Halves are scored in `f32`, and integers
/// in `f64`. The scores have no gradient.
///
/// ```
/// use tenuis_autograd::prelude::*;
/// use tenuis_rank::Retrieval;
///
/// let users = Tensor::new([[1.0, 0.0], [0.0, 1.0]])?;
/// let items = Tensor::new([[3.0, 0.0], [2.0, 5.0], [1.0, 4.0]])?;
/// let seen = Tensor::new([[1, 0, 0], [1, 1, 0]])?.to_csr()?;
/// let best = Retrieval::top(2).excluding(&seen).search(&users, &items)?;
/// assert_eq!(best.items, Tensor::new([[1_i64, 2], [2, -1]])?);
/// assert_eq!(best.scores.to_vec::<f64>()?, [2.0, 1.0, 4.0, f64::NEG_INFINITY]);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Retrieval {
    k: usize,
    excluded: Option<Array>,
}

/// A row for each query, from its best item down. There are `k` columns, or one for each item if
/// that is fewer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Best {
    /// The items' numbers, as `i64`. A query that runs out of items has -1 in its last places.
    pub items: Tensor,
    /// Their scores, and -∞ in those places.
    pub scores: Tensor,
}

impl Retrieval {
    /// Of the best `k` items.
    pub fn top(k: usize) -> Self {
        Self { k, excluded: None }
    }

    /// Leaves out each query's entries of a `[queries, items]` matrix. The entries of CSR, CSC and
    /// COO are what they store, even a 0; those of any other format are its non-zeros.
    pub fn excluding(self, seen: &Tensor) -> Self {
        Self { excluded: Some(seen.into()), ..self }
    }

    /// The best items for each query, in order.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value), naming the query and the item, for a score that is
    /// NaN and not excluded; [`Shape`](tenuis_core::ErrorKind::Shape) if the matrices do not fit;
    /// [`Device`](tenuis_core::ErrorKind::Device) if they are on different devices; and
    /// [`DType`](tenuis_core::ErrorKind::DType) for complex numbers.
    pub fn search<'a>(&self, queries: &Tensor, items: impl Into<Items<'a>>) -> Result<Best> {
        let items = items.into();
        named("Retrieval", || {
            let job = Job::new(self, queries.as_array(), items, false)?;
            job.padded(&job.run()?)
        })
    }

    /// A `[queries, items]` CSR matrix of each query's best scores other than 0. Between sparse
    /// matrices, only items that share a column with the query can be its neighbours.
    ///
    /// ```
    /// # use tenuis_autograd::prelude::*;
    /// # use tenuis_rank::Retrieval;
    /// let fans = Tensor::new([[1.0, 1.0, 0.0], [2.0, 0.0, 0.0], [0.0, 0.0, 1.0]])?.to_csr()?;
    /// let itself = Tensor::eye_in(Format::Csr, 3, DType::Bool)?;
    /// let alike = Retrieval::top(2).excluding(&itself).neighbors(&fans, &fans)?;
    /// assert_eq!(alike.to_vec::<f64>()?, [0.0, 2.0, 0.0, 2.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    /// assert_eq!(alike.stored()?, 2);
    /// # Ok::<(), tenuis_autograd::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`search`](Self::search).
    pub fn neighbors<'a>(&self, queries: &Tensor, items: impl Into<Items<'a>>) -> Result<Tensor> {
        let items = items.into();
        named("Retrieval", || {
            let job = Job::new(self, queries.as_array(), items, true)?;
            job.compressed(job.run()?)
        })
    }
}

/// The candidates of each query, best first.
type Lists = Vec<Vec<Candidate>>;

/// The lists of some runs of queries, one after another.
fn joined(runs: Vec<Result<Lists>>) -> Result<Lists> {
    runs.into_iter().try_fold(Lists::new(), |mut lists, run| {
        let run = run?;
        reserve(&mut lists, run.len())?;
        lists.extend(run);
        Ok(lists)
    })
}

/// A retrieval whose operands have been checked.
struct Job<'a> {
    queries: &'a Array,
    items: Items<'a>,
    excluded: Option<&'a Array>,
    /// The numbers of queries and of items.
    shape: [usize; 2],
    /// At most the number of items.
    k: usize,
    skips_zeros: bool,
    /// That of the scores: `f32` or `f64`.
    dtype: DType,
}

impl<'a> Job<'a> {
    fn new(
        settings: &'a Retrieval,
        queries: &'a Array,
        items: Items<'a>,
        skips_zeros: bool,
    ) -> Result<Self> {
        let ([rows, depth], [count, width]) =
            (matrix_shape("the queries", queries.shape())?, items.shape()?);
        ensure!(depth == width, Shape, "the queries have {depth} columns, but the items {width}");
        ensure_on(queries.device(), "the items", items.device())?;
        let (shape, excluded) = ([rows, count], settings.excluded.as_ref());
        if let Some(excluded) = excluded {
            let (own, due) = (Tuple(excluded.shape()), Tuple(&shape));
            ensure!(own.0 == due.0, Shape, "what is excluded is {own}, but the scores are {due}");
            ensure_on(queries.device(), "the excluded items", excluded.device())?;
        }
        let dtype = match queries.dtype().promote(items.dtype()) {
            dtype if dtype.is_complex() => bail!(DType, "scores of {dtype} have no order"),
            dtype if dtype.is_float() => dtype.widened(),
            _ => DType::F64,
        };
        Ok(Self { queries, items, excluded, shape, k: settings.k.min(count), skips_zeros, dtype })
    }

    fn run(&self) -> Result<Lists> {
        let lists = match self.by_kernel()? {
            Some(lists) => lists,
            None => definition::search(self)?,
        };
        // NaN ranks above all numbers, so a query that has one shows it first.
        for (query, list) in lists.iter().enumerate() {
            if let Some(first) = list.first().filter(|first| first.score().is_nan()) {
                bail!(Value, "query {query} scores NaN with item {}", first.item());
            }
        }
        Ok(lists)
    }

    fn by_kernel(&self) -> Result<Option<Lists>> {
        if !self.queries.device().is_cpu() || self.k == 0 || self.queries.shape().contains(&0) {
            return Ok(None);
        }
        let entries = self.excluded.map(Entries::of).transpose()?;
        let excluded = entries.as_ref().map_or(Ok(Vec::new()), Entries::rows)?;
        let rules = Rules { k: self.k, excluded: &excluded, skips_zeros: self.skips_zeros };
        match (self.queries.is_sparse(), self.items.sparse()) {
            (false, None) => dense::search(self, rules).map(Some),
            (true, Some(items)) => sparse::search(self, items, rules).map(Some),
            _ => Ok(None),
        }
    }

    fn padded(&self, lists: &Lists) -> Result<Best> {
        let (shape, device) = ([lists.len(), self.k], self.queries.device());
        let mut items = Dense::full(shape, -1, DType::I64)?;
        let mut scores = Dense::full(shape, f64::NEG_INFINITY, DType::F64)?;
        let (all_items, all_scores) = (items.as_mut_slice()?, scores.as_mut_slice()?);
        for (query, list) in lists.iter().enumerate() {
            for (place, candidate) in (query * self.k..).zip(list) {
                (all_items[place], all_scores[place]) =
                    (candidate.item() as i64, candidate.score());
            }
        }
        let (items, scores) = (items.to(device)?, scores.cast(self.dtype)?.to(device)?);
        Ok(Best { items: items.into(), scores: scores.into() })
    }

    fn compressed(&self, lists: Lists) -> Result<Tensor> {
        let stored = lists.iter().map(Vec::len).sum();
        let (mut offsets, mut items, mut scores) = (vec![0], Vec::new(), Vec::new());
        reserve(&mut items, stored)?;
        reserve(&mut scores, stored)?;
        for mut list in lists {
            list.sort_unstable_by_key(|candidate| candidate.item());
            items.extend(list.iter().map(|candidate| candidate.item() as i64));
            scores.extend(list.iter().map(|candidate| candidate.score()));
            offsets.push(items.len() as i64);
        }
        let index = DType::index_for(stored.max(self.shape[0]).max(self.shape[1]));
        let [offsets, items] = [offsets, items].map(|part| Dense::from(part).cast(index));
        let matrix = Csr::new(offsets?, items?, Dense::from(scores).cast(self.dtype)?, self.shape)?;
        matrix.to(self.queries.device()).map(Tensor::from)
    }
}

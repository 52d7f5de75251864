//! How well the best `k` items for each query match those that are relevant to it.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::{Tuple, named};
use tenuis_core::{bail, ensure};

use super::{ensure_ordered, mean};

/// Recall, hit rate, NDCG and MRR at `k`, each a mean over the queries that have a relevant item.
///
/// What is *relevant* is a vector with one item's number for each query, or a `[queries, items]`
/// matrix of any format that is above 0 at the relevant items. Of equal scores the lower item ranks
/// first, so a model gains nothing by ties. An item that scores -∞ is not ranked.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_nn::metrics::Ranking;
/// let scores = Tensor::new([[0.9, 0.5, 0.7, 0.1], [0.2, 0.4, 0.6, 0.8]])?;
/// let seen = Tensor::new([[1, 0, 0, 0], [0, 0, 0, 0]])?.to_csr()?;
/// let mut ranking = Ranking::at(2);
/// ranking.add_excluding(&scores, &Tensor::new([1, 0])?, &seen)?;
/// assert_eq!((ranking.hit_rate()?, ranking.mrr()?), (0.5, 0.25));
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ranking {
    k: usize,
    queries: usize,
    // Sums over the queries.
    recall: f64,
    hits: f64,
    ndcg: f64,
    reciprocal_ranks: f64,
}

impl Ranking {
    /// Of the best `k` items, with no queries yet.
    pub fn at(k: usize) -> Self {
        Self { k, queries: 0, recall: 0.0, hits: 0.0, ndcg: 0.0, reciprocal_ranks: 0.0 }
    }

    /// Adds a batch of queries, given their `[queries, items]` scores.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if the shapes do not fit,
    /// [`Index`](tenuis_core::ErrorKind::Index) for a relevant item that is none of the items, and
    /// [`Value`](tenuis_core::ErrorKind::Value) for a score that is NaN or a `k` of 0.
    pub fn add(&mut self, scores: &Tensor, relevant: &Tensor) -> Result<()> {
        named("Ranking", || self.add_scored(scores, relevant, None))
    }

    /// As [`add`](Self::add), but ranks no item where `seen`, a `[queries, items]` matrix of any
    /// format, is not 0.
    pub fn add_excluding(
        &mut self,
        scores: &Tensor,
        relevant: &Tensor,
        seen: &Tensor,
    ) -> Result<()> {
        named("Ranking", || self.add_scored(scores, relevant, Some(seen)))
    }

    /// Adds a batch of queries, given a row of item numbers for each, from the best down. A negative
    /// number is an empty place, and an item that is repeated counts once.
    ///
    /// # Errors
    /// As [`add`](Self::add), and [`DType`](tenuis_core::ErrorKind::DType) unless they are integers.
    pub fn add_ranked(&mut self, ranked: &Tensor, relevant: &Tensor) -> Result<()> {
        named("Ranking", || {
            let dtype = ranked.dtype();
            ensure!(
                dtype.is_integer(),
                DType,
                "the ranked items are {dtype}; for scores use `add`"
            );
            let [queries, places] = matrix_shape("ranked items", ranked)?;
            let relevant = Relevant::new(relevant, queries, None)?;
            self.add_queries(&ranked.narrow(0, places.min(self.k), 1)?, &relevant)
        })
    }

    /// Adds the queries of another.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if its `k` differs.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        ensure!(
            self.k == other.k,
            Value,
            "Ranking: one is at {}, the other at {}",
            self.k,
            other.k
        );
        self.queries += other.queries;
        self.recall += other.recall;
        self.hits += other.hits;
        self.ndcg += other.ndcg;
        self.reciprocal_ranks += other.reciprocal_ranks;
        Ok(())
    }

    /// How many queries had a relevant item.
    pub fn count(&self) -> usize {
        self.queries
    }

    /// The share of a query's relevant items that are among its best `k`.
    ///
    /// # Errors
    /// [`Empty`](tenuis_core::ErrorKind::Empty) if no query counts, as for the other three.
    pub fn recall(&self) -> Result<f64> {
        mean("Ranking", self.recall, self.queries)
    }

    /// The share of queries with a relevant item among their best `k`.
    pub fn hit_rate(&self) -> Result<f64> {
        mean("Ranking", self.hits, self.queries)
    }

    /// The sum of `1 / log2(rank + 1)` over the relevant items among the best `k`, as a share of
    /// the most that it could be. Ranks count from 1.
    pub fn ndcg(&self) -> Result<f64> {
        mean("Ranking", self.ndcg, self.queries)
    }

    /// One over the rank of the first relevant item, or 0 if that is past `k`.
    pub fn mrr(&self) -> Result<f64> {
        mean("Ranking", self.reciprocal_ranks, self.queries)
    }

    fn add_scored(
        &mut self,
        scores: &Tensor,
        relevant: &Tensor,
        seen: Option<&Tensor>,
    ) -> Result<()> {
        let [queries, items] = matrix_shape("scores", scores)?;
        let relevant = Relevant::new(relevant, queries, Some(items))?;
        let dtype = if scores.dtype().is_inexact() { scores.dtype() } else { DType::F64 };
        let mut scores = scores.detach().to_dense()?.cast(dtype)?;
        if let Some(seen) = seen {
            let (own, due) = (Tuple(seen.shape()), Tuple(scores.shape()));
            ensure!(own.0 == due.0, Shape, "the seen items are {own}, the scores {due}");
            let is_seen = seen.to(scores.device())?.not_equal(0)?.to_dense()?;
            scores = scores.masked_fill(&is_seen, f64::NEG_INFINITY)?;
        }
        // A NaN sorts above all numbers, so a row that has one shows it here.
        let (best, ranked) = scores.top_k(self.k.min(items), 1)?;
        ensure_ordered(&best)?;
        self.add_queries(&best.equal(f64::NEG_INFINITY)?.if_else(-1, ranked)?, &relevant)
    }

    fn add_queries(&mut self, ranked: &Tensor, relevant: &Relevant) -> Result<()> {
        ensure!(self.k > 0, Value, "k is 0");
        let (places, ranked) = (ranked.shape()[1], ranked.to_vec::<i64>()?);
        let gain = |place: usize| (place as f64 + 2.0).log2().recip();
        let mut is_found = vec![false; relevant.items.len()];
        for (query, &[start, end]) in relevant.offsets.array_windows().enumerate() {
            let (mut hits, mut gains, mut first) = (0.0, 0.0, None);
            for (place, item) in ranked[query * places..][..places].iter().enumerate() {
                if let Ok(at) = relevant.items[start..end].binary_search(item)
                    && !std::mem::replace(&mut is_found[start + at], true)
                {
                    (hits, gains, first) = (hits + 1.0, gains + gain(place), first.or(Some(place)));
                }
            }
            self.queries += usize::from(end > start);
            if let Some(first) = first {
                self.recall += hits / (end - start) as f64;
                self.hits += 1.0;
                self.ndcg += gains / (0..self.k.min(end - start)).map(gain).sum::<f64>();
                self.reciprocal_ranks += (first as f64 + 1.0).recip();
            }
        }
        Ok(())
    }
}

/// Each query's relevant items, ascending, as the rows of a CSR matrix have them.
struct Relevant {
    offsets: Vec<usize>,
    items: Vec<i64>,
}

impl Relevant {
    fn new(given: &Tensor, queries: usize, count: Option<usize>) -> Result<Self> {
        match *given.shape() {
            [rows] if rows == queries => {
                let dtype = given.dtype();
                ensure!(dtype.is_integer(), DType, "the relevant items are {dtype}; `cast` them");
                let items = given.to_vec::<i64>()?;
                let is_item =
                    |item| usize::try_from(item).is_ok_and(|at| count.is_none_or(|n| at < n));
                if let Some(item) = items.iter().find(|&&item| !is_item(item)) {
                    bail!(Index, "the relevant item {item} is negative or past the scores");
                }
                Ok(Self { offsets: (0..=queries).collect(), items })
            }
            [rows, columns] if rows == queries && count.is_none_or(|count| count == columns) => {
                let marks = given.greater(0)?.to_csr()?.drop_zeros()?;
                Ok(Self { offsets: marks.indptr()?.to_vec()?, items: marks.indices()?.to_vec()? })
            }
            _ => bail!(
                Shape,
                "what is relevant has shape {}, but must have an item, or a row over all items, \
                 for each of {queries} queries",
                Tuple(given.shape())
            ),
        }
    }
}

fn matrix_shape(role: &str, x: &Tensor) -> Result<[usize; 2]> {
    let Ok(shape) = x.shape().try_into() else {
        bail!(Shape, "the {role} have shape {}, not a row for each query", Tuple(x.shape()))
    };
    Ok(shape)
}

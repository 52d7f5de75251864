//! `LightGCN` (He et al., 2020): embeddings of users and items, smoothed over the graph of who likes
//! what, and trained to score a liked item above one that is drawn at random.
//!
//! `lightgcn PREFIX` reads the files that the module `likes` describes.

#[path = "../common/mod.rs"]
mod common;
mod likes;

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use indicatif::ProgressIterator;
use likes::Likes;
use tenuis::CustomOp;
use tenuis::nn::metrics::Ranking;
use tenuis::prelude::*;
use tenuis::rank::{NegativeSampler, Retrieval};

const WIDTH: usize = 64;
const LAYERS: usize = 2;
const BATCH: usize = 2048;
const RATE: f64 = 0.005;
const PENALTY: f64 = 1e-4;
const TOP: usize = 20;

/// Trains a recommender on a graph of users and items, and tests the 20 best items for each user.
#[derive(Parser)]
struct Settings {
    /// What the names of PREFIX.train.txt and PREFIX.test.txt start with
    prefix: String,
    /// The passes over the training pairs
    #[arg(long, default_value_t = 40)]
    epochs: usize,
    /// Decides the first weights, the batches and the drawn items
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: String,
}

/// `x + A x + A² x + …`, a term for each layer.
fn smooth<V: SparseOps>(x: &V, links: &V) -> tenuis::Result<V> {
    (0..LAYERS).try_fold(x.clone(), |sum, _| {
        let mut next = links.matmul(&sum)?;
        next.try_add_assign(x)?;
        Ok(next)
    })
}

/// [`smooth`] as one operation. The links are symmetric, so it is its own derivative. That one stays
/// dense, which is quicker here: two steps from a batch reach most of the graph.
struct Smooth;

impl CustomOp for Smooth {
    fn forward(&self, inputs: &[&Array]) -> tenuis::Result<Vec<Array>> {
        Ok(vec![smooth(inputs[0], inputs[1])?])
    }

    fn backward<V: Ops>(
        &self,
        inputs: &[V],
        _: &[V],
        grads: &[V],
    ) -> tenuis::Result<Vec<Option<V>>> {
        Ok(vec![Some(smooth(&grads[0].to_dense()?, &inputs[1])?), None])
    }
}

struct LightGcn {
    /// A row for each user, and then one for each item.
    table: Tensor,
    /// The links between those rows, each divided by the roots of its ends' degrees.
    links: Tensor,
    users: usize,
}

impl LightGcn {
    fn new(seen: &Tensor) -> Result<Self> {
        let (users, items, device) = (seen.shape()[0], seen.shape()[1], seen.device());
        let one_way = seen.cast(DType::F32)?.pad([(0, items), (users, 0)], 0)?;
        let links = &one_way + one_way.t()?.to_csr()?;
        let scale = links.sum(keepdims(1))?.maximum(1)?.pow(-0.5)?;
        let table = random::normal(0.0, 0.1).on(device).sample([users + items, WIDTH])?;
        Ok(Self { table: Tensor::param(table), links: &scale * links * scale.t()?, users })
    }

    /// The embeddings times the number of their terms, since it is cheaper to divide the scores.
    fn smoothed(&self) -> Result<Tensor> {
        Ok(Tensor::custom(Smooth, &[&self.table, &self.links])?.remove(0))
    }

    /// The loss of Bayesian personalised ranking, for rows of users, liked items and other items.
    fn loss(&self, ids: &Tensor) -> Result<Tensor> {
        let smoothed = self.smoothed()?;
        let rows = |role| smoothed.take(&ids.select(role, 0)?, 0);
        let margins = (rows(0)? * (rows(2)? - rows(1)?)).sum(1)? / (LAYERS + 1).pow(2);
        let penalty = self.table.take(ids, 0)?.square()?.sum(..)? / (2 * ids.shape()[1]);
        Ok(margins.softplus()?.mean(..)? + PENALTY * penalty)
    }

    fn train(&mut self, seen: &Tensor, epochs: usize) -> Result<()> {
        // A user who likes everything has no other item to learn from.
        let (pairs, device) = (seen.coordinates()?.cast(DType::I64)?, seen.device());
        let has_others = seen.count_nonzero(1)?.less(seen.shape()[1])?;
        let pairs = pairs.compress(&has_others.take(&pairs.select(0, 0)?, 0)?, 1)?;
        let count = pairs.shape()[1];
        ensure!(count > 0, "every user who likes an item likes them all");

        let (sampler, mut optimizer) = (NegativeSampler::uniform(seen)?, Adam::new(RATE));
        for _ in (0..epochs).progress() {
            let pairs = pairs.take(&random::permutation(count).on(device).sample([])?, 1)?;
            let (users, liked) = (pairs.select(0, 0)?, pairs.select(1, 0)?);
            let others = sampler.sample(&users, [])?;
            let ids = Tensor::stack(&[users, liked + self.users, others + self.users], 0)?;
            for start in (0..count).step_by(BATCH) {
                let grads =
                    self.loss(&ids.narrow(start, BATCH.min(count - start), 1)?)?.backward()?;
                optimizer.step([&mut self.table], &grads)?;
            }
        }
        // A device may still be at work. Reading a number waits for it.
        self.table.get::<f32>([0, 0])?;
        Ok(())
    }

    fn test(&self, likes: &Likes) -> Result<Ranking> {
        let rows = no_grad(|| self.smoothed())?;
        let (users, items) = (rows.slice(s![..self.users])?, rows.slice(s![self.users..])?);
        let best = Retrieval::top(TOP).excluding(&likes.train).search(&users, &items)?;
        let mut ranking = Ranking::at(TOP);
        ranking.add_ranked(&best.items, &likes.test)?;
        Ok(ranking)
    }
}

fn main() -> Result<()> {
    let settings = Settings::parse();
    let likes = Likes::read(&settings.prefix, &common::device(&settings.device)?)?;
    let (shape, pairs) = (likes.train.shape(), likes.train.stored()?);
    println!("{} users, {} items, {pairs} training pairs", shape[0], shape[1]);

    random::seed(settings.seed);
    let (mut model, start) = (LightGcn::new(&likes.train)?, Instant::now());
    model.train(&likes.train, settings.epochs)?;
    println!("training took {:.2} s", start.elapsed().as_secs_f64());

    let ranking = model.test(&likes)?;
    println!("test recall@{TOP} {:.4}, ndcg@{TOP} {:.4}", ranking.recall()?, ranking.ndcg()?);
    Ok(())
}

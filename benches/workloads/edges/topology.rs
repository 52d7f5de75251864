//! The `edges_*` workloads that sample a graph or find something out about it.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use tenuis::edges::{Edges, NeighborSampler, RandomWalks};
use tenuis::io::npz;
use tenuis::prelude::*;
use tenuis_benches::{Suite, check, input};

/// The triangles of so many rows are checked against the whole product.
const CHECKED: usize = 500;

fn graph() -> Result<Tensor> {
    Ok(npz::read_sparse(input("graph.npz")?)?.into())
}

/// The graph in both directions, and the first nodes that have a neighbour.
fn graph_and_seeds(count: usize) -> Result<(Edges, Tensor)> {
    let edges = Edges::from_matrix(&graph()?)?.without_values().symmetrized(Aggregation::Sum)?;
    let seeds = edges.in_degrees()?.nonzero()?.flatten()?.narrow(0, count, 0)?;
    Ok((edges, seeds))
}

fn pairs(
    sources: &Tensor,
    targets: &Tensor,
) -> Result<impl Iterator<Item = (usize, usize)> + use<>> {
    Ok(sources.to_vec()?.into_iter().zip(targets.to_vec()?))
}

pub(crate) fn add(suite: &mut Suite) {
    suite.tenuis("edges_sample", || {
        let (edges, seeds) = graph_and_seeds(1024)?;
        let sampler = NeighborSampler::uniform(&edges, [15, 10])?;

        let sample = sampler.sample(&seeds)?;
        let (block, due) = (&sample.blocks[0], edges.take(&sample.edge_ids)?);
        ensure!(sample.nodes.take(block.sources(), 0)? == *due.sources(), "wrong sources");
        ensure!(sample.nodes.take(block.targets(), 0)? == *due.targets(), "wrong targets");
        let drew = sample.nodes.narrow(0, block.target_count(), 0)?;
        let fanouts = Tensor::from_fn(drew.shape(), |at| if at[0] < 1024 { 15_i64 } else { 10 })?;
        let counts = edges.in_degrees()?.take(&drew, 0)?.minimum(fanouts)?;
        ensure!(block.in_degrees()? == counts, "wrong numbers of neighbours");
        Ok(move || sampler.sample(&seeds))
    });
    suite.tenuis("edges_walks", || {
        let (edges, seeds) = graph_and_seeds(100_000)?;
        let walker = RandomWalks::uniform(&edges)?;

        let all: HashSet<_> = pairs(edges.sources(), edges.targets())?.collect();
        let walks = walker.sample(&seeds, 40)?;
        let mut steps = pairs(&walks.slice(s![.., ..40])?, &walks.slice(s![.., 1..])?)?;
        ensure!(steps.all(|step| all.contains(&step)), "a step follows no edge");
        Ok(move || walker.sample(&seeds, 40))
    });
    suite.tenuis("edges_triangles", || {
        let a = graph()?.abs()?;
        let lower = (&a + a.t()?).tril(-1)?.sign()?;

        let last = lower.narrow(lower.shape()[0] - CHECKED, CHECKED, 0)?;
        let due = (last.matmul(&lower)? * &last).sum(1)?;
        let found =
            lower.sampled_matmul(&lower, &lower)?.sum(1)?.slice(s![-(CHECKED as isize)..])?;
        check(&found.to_vec()?, due.to_vec()?, 1e-7)?;
        Ok(move || lower.sampled_matmul(&lower, &lower)?.values()?.cast(DType::I64)?.sum(..))
    });
    suite.tenuis("edges_components", || {
        let edges = Edges::from_matrix(&graph()?)?;
        let (sources, targets) = (edges.sources().clone(), edges.targets().clone());
        let nodes = edges.target_count();

        // Each node takes the lowest number among its neighbours until nothing changes.
        let mut lowest = Vec::from_iter(0..nodes);
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for (source, target) in pairs(&sources, &targets)? {
                is_settled &= lowest[source] == lowest[target];
                let least = lowest[source].min(lowest[target]);
                (lowest[source], lowest[target]) = (least, least);
            }
        }
        ensure!(
            edges.components()?.labels == Tensor::new(lowest)?.unique()?.inverse,
            "wrong labels"
        );
        Ok(move || Edges::new(&sources, &targets, nodes)?.components())
    });
}

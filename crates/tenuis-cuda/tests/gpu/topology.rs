//! Samples and everyday work on graphs, which must leave the CPU's results on the device.

use tenuis_autograd::prelude::*;
use tenuis_edges::{Edges, NegativeEdges, NeighborSampler, Normalization, RandomWalks};

use crate::layers::{check, ids, reals};

/// 90 weighted edges among 40 nodes, of which half have none.
fn graph(device: &Device) -> Result<Edges> {
    let ends = ids(180, 20, device)?;
    let weights = Tensor::param(reals(&[90], device)?.abs()?);
    Edges::new(&ends.narrow(0, 90, 0)?, &ends.narrow(90, 90, 0)?, 40)?.with_values(&weights)
}

fn parts(edges: &Edges) -> impl Iterator<Item = Tensor> {
    [edges.sources(), edges.targets()].into_iter().chain(edges.values()).cloned()
}

#[test]
fn everyday_work() -> Result<()> {
    check(|device| {
        let graph = graph(device)?;
        let laplacian = graph.laplacian(Some(Normalization::Symmetric))?;
        let mut results = grad(&laplacian.sin()?.sum(..)?, &Vec::from_iter(graph.values()))?;
        results.extend([laplacian.to_dense()?, graph.components()?.labels]);
        results.push(laplacian.sampled_matmul(&laplacian, &laplacian)?.values()?);
        let changed = [
            graph.without_values().with_self_loops()?.normalized(Normalization::ByBoth)?,
            graph.symmetrized(Aggregation::Max)?,
            graph.top_k(2)?,
        ];
        results.extend(changed.iter().flat_map(parts));
        Ok(results)
    })
}

#[test]
fn samples() -> Result<()> {
    check(|device| {
        let (graph, seeds) = (graph(device)?, ids(7, 20, device)?);
        let sample = NeighborSampler::weighted(&graph, [2, 2])?.sample(&seeds)?;
        let walks = RandomWalks::uniform(&graph)?.sample(&seeds, 4)?;
        let mut drawn = sample.blocks;
        drawn.push(NegativeEdges::new(&graph)?.sample(30)?);
        drawn.extend([graph.subgraph([3, 1])?.edges, graph.subgraph([9, 2, 4, 0, 7])?.edges]);
        Ok(drawn.iter().flat_map(parts).chain([sample.nodes, sample.edge_ids, walks]).collect())
    })
}

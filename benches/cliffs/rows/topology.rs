//! Everyday work on a graph's edges, and sampling. Each call starts from the unsorted ids.

use tenuis::edges::{Edges, NegativeEdges, NeighborSampler, Normalization, RandomWalks};
use tenuis::prelude::*;

use super::{Row, Table, n};

pub(super) const TABLES: &[Table] = &[
    Table::of(&[Format::Coo], EVERYDAY),
    Table::of(&[Format::Coo], SAMPLES).unchecked(),
    Table::of(&[Format::Csr], OF_MATRICES).reusing_patterns(),
];

const EVERYDAY: &[Row] = rows! {
    "Edges in_degrees": (fixed_vector, pairs) graph(fixed_vector, pairs)?.in_degrees(), "np.bincount(pairs[0], minlength=n)", "pairs[0].bincount(minlength=n)";
    "Edges out_degrees": (fixed_vector, pairs, weights) weighted(fixed_vector, pairs, weights)?.out_degrees(), "np.bincount(pairs[1], weights, n)", "weights.new_zeros(n).index_add(0, pairs[1], weights)";
    "Edges normalized": (fixed_vector, pairs, weights) weighted(fixed_vector, pairs, &weights.abs()?)?.normalized(Normalization::Symmetric).map(parts), "[pairs, (w := abs(weights)) * (d := np.nan_to_num(np.bincount(pairs[0], w, n) ** -0.5, posinf=0))[pairs[0]] * d[pairs[1]]]", "[pairs, (w := weights.abs()) * (d := w.new_zeros(n).index_add(0, pairs[0], w).rsqrt().nan_to_num(posinf=0))[pairs[0]] * d[pairs[1]]]";
    "Edges with_self_loops": (fixed_vector, pairs, weights) weighted(fixed_vector, pairs, weights)?.with_self_loops().map(parts), "[np.hstack([pairs, np.tile(np.arange(n), (2, 1))]), np.hstack([weights, np.ones(n, weights.dtype)])]", "[torch.hstack([pairs, torch.arange(n).repeat(2, 1)]), torch.hstack([weights, weights.new_ones(n)])]";
    "Edges without_self_loops": (fixed_vector, pairs, weights) weighted(fixed_vector, pairs, weights)?.without_self_loops().map(parts), "[pairs.compress(kept := pairs[0] != pairs[1], 1), weights[kept]]", "[pairs[:, (kept := pairs[0] != pairs[1])], weights[kept]]";
    "Edges filter": (fixed_vector, pairs, weights) weighted(fixed_vector, pairs, weights)?.filter(&weights.greater(0)?).map(parts), "[pairs.compress(kept := weights > 0, 1), weights.compress(kept)]", "[pairs[:, (kept := weights > 0)], weights[kept]]";
    "Edges coalesced": (fixed_vector, pairs, weights) weighted(fixed_vector, pairs, weights)?.coalesced(Aggregation::Sum).map(parts), "[*(a := sp.csr_array((weights, pairs), (n, n)).tocoo()).coords, a.data]", "[(a := torch.sparse_coo_tensor(pairs, weights, (n, n)).coalesce()).indices(), a.values()]";
    "Edges symmetrized": (fixed_vector, pairs, weights) weighted(fixed_vector, pairs, weights)?.symmetrized(Aggregation::Sum).map(parts), "[*(b := ((a := sp.csr_array((weights, pairs), (n, n))) + a.T).tocoo()).coords, b.data]", "[(a := torch.sparse_coo_tensor(torch.hstack([pairs, pairs.flip(0)]), weights.repeat(2), (n, n)).coalesce()).indices(), a.values()]";
    "Edges to_matrix": (fixed_vector, pairs, weights) weighted(fixed_vector, pairs, weights)?.to_matrix(), "sp.csr_array((weights, pairs), (n, n))", "";
    "Edges reversed": (fixed_vector, pairs) graph(fixed_vector, pairs)?.reversed().map(parts), "pairs[::-1].astype(int)", "pairs.flip(0).long()";
    "Edges laplacian": (fixed_vector, pairs, weights) weighted(fixed_vector, pairs, weights)?.laplacian(None), "sp.csgraph.laplacian(sp.coo_array((weights, pairs), (n, n)), use_out_degree=True).tocsr()", "";
    "Edges components": (fixed_vector, pairs, fixed_weights) graph(fixed_vector, pairs)?.components().map(|found| found.labels), "sp.csgraph.connected_components(sp.csr_array((fixed_weights, pairs), (n, n)), connection='weak')[1]", "";
    "Edges top_k": (fixed_vector, pairs, weights) weighted(fixed_vector, pairs, weights)?.top_k(3).map(values), "weights[(order := np.lexsort([-weights, pairs[0]]))][np.arange(len(order)) - (rows := pairs[0][order]).searchsorted(rows) < 3]", "";
    "Edges subgraph": (order, pairs, weights) weighted(order, pairs, weights)?.subgraph(&order.narrow(0, n(order) / 4, 0)?).map(|found| values(found.edges)), "weights[np.isin(pairs, order[: n // 4], kind='table').all(0)]", "weights[torch.zeros(n, dtype=bool).index_fill(0, order[: n // 4], True)[pairs].all(0)]";
};

const SAMPLES: &[Row] = rows! {
    "NeighborSampler uniform": (fixed_vector, pairs, nodes) NeighborSampler::uniform(&graph(fixed_vector, pairs)?, [5, 5])?.sample(nodes).map(|found| found.nodes), "", "";
    "NeighborSampler weighted": (fixed_vector, pairs, fixed_weights, nodes) NeighborSampler::weighted(&weighted(fixed_vector, pairs, &fixed_weights.abs()?)?, [5, 5])?.sample(nodes).map(|found| found.nodes), "", "";
    "RandomWalks uniform": (fixed_vector, pairs, nodes) RandomWalks::uniform(&graph(fixed_vector, pairs)?)?.sample(nodes, 20), "", "";
    "RandomWalks weighted": (fixed_vector, pairs, fixed_weights, nodes) RandomWalks::weighted(&weighted(fixed_vector, pairs, &fixed_weights.abs()?)?)?.sample(nodes, 20), "", "";
    "NegativeEdges": (fixed_vector, pairs) NegativeEdges::new(&graph(fixed_vector, pairs)?)?.sample(n(fixed_vector)).map(parts), "np.divmod((cells := rng.integers(n * n, size=n))[~np.isin(cells, pairs[0].astype(int) * n + pairs[1])], n)", "";
};

const OF_MATRICES: &[Row] = rows! {
    "sampled_matmul sparse": (few) few.sampled_matmul(few, few), "(few @ few).multiply(few.astype(bool))", "";
};

/// Edges from the second row of `pairs` to the first, among as many nodes as `nodes` has elements.
fn graph(nodes: &Tensor, pairs: &Tensor) -> Result<Edges> {
    Edges::new(&pairs.select(1, 0)?, &pairs.select(0, 0)?, n(nodes))
}

fn weighted(nodes: &Tensor, pairs: &Tensor, weights: &Tensor) -> Result<Edges> {
    graph(nodes, pairs)?.with_values(weights)
}

fn values(edges: Edges) -> Vec<Tensor> {
    Vec::from_iter(edges.values().cloned())
}

fn parts(edges: Edges) -> Vec<Tensor> {
    [edges.sources(), edges.targets()].into_iter().chain(edges.values()).cloned().collect()
}

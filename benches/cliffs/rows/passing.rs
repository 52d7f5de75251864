//! Message passing. Each call starts from the unsorted ids, so it pays for their sort.

use tenuis::edges::Edges;
use tenuis::prelude::*;

use super::{Row, Table, m, n};

pub(super) const TABLES: &[Table] = &[Table::of(&[Format::Coo], ROWS)];

const ROWS: &[Row] = rows! {
    "Edges aggregate sum": (factor, sources, targets, weights) graph(factor, sources, targets)?.with_values(weights)?.aggregate(factor, Aggregation::Sum), "sp.coo_array((weights, (targets, sources)), (n, n)) @ factor", "torch.zeros_like(factor).index_add(0, targets, factor.index_select(0, sources) * weights[:, None])";
    "Edges aggregate mean": (factor, sources, targets) graph(factor, sources, targets)?.aggregate(factor, Aggregation::Mean), "", "torch.zeros_like(factor).index_add(0, targets, factor.index_select(0, sources)) / targets.bincount(minlength=n).clamp(1)[:, None]";
    "Edges aggregate max": (factor, sources, targets) graph(factor, sources, targets)?.aggregate(factor, Aggregation::Max), "", "torch.zeros_like(factor).scatter_reduce(0, targets.long()[:, None].expand(-1, m), factor.index_select(0, sources), 'amax', include_self=False)";
    "Edges aggregate heads": (heads, sources, targets, scores) graph(heads, sources, targets)?.with_values(scores)?.aggregate(heads, Aggregation::Sum), "", "torch.zeros_like(heads).index_add(0, targets, heads.index_select(0, sources) * scores[..., None])";
    "Edges collect": (fixed_vector, sources, targets, scores) graph(fixed_vector, sources, targets)?.collect(scores, Aggregation::Sum), "", "scores.new_zeros(n, 4).index_add(0, targets, scores)";
    "Edges dot": (factor, other_factor, sources, targets) graph(factor, sources, targets)?.dot(factor, other_factor), "np.einsum('ij,ij->i', factor[sources], other_factor[targets])", "(factor.index_select(0, sources) * other_factor.index_select(0, targets)).sum(1)";
    "Edges dot heads": (heads, other_heads, sources, targets) graph(heads, sources, targets)?.dot(heads, other_heads), "", "(heads.index_select(0, sources) * other_heads.index_select(0, targets)).sum(2)";
    "Edges softmax": (fixed_vector, sources, targets, scores) graph(fixed_vector, sources, targets)?.softmax(scores), "", "edge_softmax(scores, targets, n)";
    "Edges attention": (heads, other_heads, sources, targets) graph(heads, sources, targets)?.attention(heads, other_heads, other_heads, 1.0 / m(heads) as f64), "", "torch.zeros_like(heads).index_add(0, targets, (keys := other_heads.index_select(0, sources)) * edge_softmax((keys * heads.index_select(0, targets)).sum(2) / m, targets, n)[..., None])";
};

/// With a node for each row of `like`.
fn graph(like: &Tensor, sources: &Tensor, targets: &Tensor) -> Result<Edges> {
    Edges::new(sources, targets, n(like))
}

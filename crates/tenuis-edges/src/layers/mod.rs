//! Layers for graphs.
//!
//! Each takes a row for each source and gives one for each target. In a block, which has more sources
//! than targets, the targets are the first sources. No layer changes its edges, so loops are added and
//! weights are normalised once, and not at each step.

mod gat;
mod gcn;
mod gin;
mod sage;

pub use gat::Gat;
pub use gcn::Gcn;
pub use gin::Gin;
pub use sage::Sage;
use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::ensure;
use tenuis_nn::Linear;

use crate::Edges;

fn ensure_features<V: Ops>(x: &V, edges: &Edges<V>) -> Result<()> {
    ensure!(x.ndim() == 2, Shape, "the features {} are not [nodes, width]", Tuple(x.shape()));
    edges.ensure_rows("the features", x, edges.source_count(), "sources")
}

/// The targets' rows of an array with a row for each source.
fn of_targets<V: Ops>(x: &V, edges: &Edges<V>) -> Result<V> {
    let (sources, targets) = (edges.source_count(), edges.target_count());
    ensure!(
        targets <= sources,
        Shape,
        "the {targets} targets must be the first of the sources, but there are only {sources}"
    );
    if targets == sources { Ok(x.clone()) } else { x.narrow(0, targets, 0) }
}

/// A linear layer of the aggregate. If that is linear too, it takes the cheaper order.
fn projected<V: Ops>(layer: &Linear<V>, x: &V, edges: &Edges<V>, how: Aggregation) -> Result<V> {
    let commutes = has_scalar_weights(edges) && matches!(how, Aggregation::Sum | Aggregation::Mean);
    let is_narrower = matches!(layer.weight.shape(), [inputs, outputs] if outputs <= inputs);
    // In a block, projecting first would multiply the many sources in place of the few targets.
    let is_block = edges.source_count() > edges.target_count();
    if !(commutes && (x.is_sparse() || (is_narrower && !is_block))) {
        return layer.forward(&edges.aggregate(x, how)?);
    }
    projected_first(layer, x, |x| edges.aggregate(x, how))
}

/// `layer` of `mix(x)`, for a `mix` that takes weighted sums of rows.
fn projected_first<V: Ops>(layer: &Linear<V>, x: &V, mix: impl Fn(&V) -> Result<V>) -> Result<V> {
    let sums = mix(&nn::linear(x, &layer.weight, None)?)?;
    layer.bias.iter().try_fold(sums, |sums, bias| sums.try_add(bias))
}

/// Whether an edge weighs all of a row alike.
fn has_scalar_weights<V: Ops>(edges: &Edges<V>) -> bool {
    edges.values().is_none_or(|values| values.ndim() == 1)
}

/// A parameter as Glorot and Bengio draw it.
fn glorot(shape @ [rows, columns]: [usize; 2]) -> Result<Tensor> {
    random::glorot_uniform(rows, columns).sample(shape).map(Tensor::param)
}

fn zeros(len: usize) -> Result<Tensor> {
    Tensor::zeros(len, DType::F32).map(Tensor::param)
}

//! Message passing.

use anyhow::Result;
use tenuis::edges::Edges;
use tenuis::io::npz;
use tenuis::prelude::*;
use tenuis_benches::{Suite, check, input, noise};

fn graph(file: &str) -> Result<Edges> {
    Ok(Edges::from_matrix(&npz::read_sparse(input(file)?)?.into())?.without_values())
}

/// The gradients of the sum of squares of `y`.
fn gradients<const N: usize>(y: &Tensor, params: [&Tensor; N]) -> tenuis::Result<Vec<Tensor>> {
    let grads = y.square()?.sum(..)?.backward()?;
    Ok(params.iter().filter_map(|param| grads.get(param)).cloned().collect())
}

fn check_each(found: &[Tensor], due: &[Tensor]) -> Result<()> {
    let mut pairs = found.iter().zip(due);
    pairs.try_for_each(|(found, due)| check(&found.to_vec()?, due.to_vec()?, 1e-3))
}

pub(crate) fn add(suite: &mut Suite) {
    suite.tenuis("edges_attention", || {
        let edges = graph("small_graph.npz")?;
        let (from, into, nodes) = (edges.sources(), edges.targets(), edges.target_count());
        let rows = || noise([nodes, 8, 8]).map(Tensor::param);
        let (q, k, v) = (rows()?, rows()?, rows()?);

        let weights = (q.take(into, 0)? * k.take(from, 0)?).sum(keepdims(2))?.exp()?;
        let weights = &weights / weights.segment_sum(into, nodes)?.take(into, 0)?;
        let due = gradients(&(weights * v.take(from, 0)?).segment_sum(into, nodes)?, [&q, &k, &v])?;
        let step = move || gradients(&edges.attention(&q, &k, &v, 1.0)?, [&q, &k, &v]);
        check_each(&step()?, &due)?;
        Ok(step)
    });
    suite.tenuis("edges_max", || {
        let edges = graph("graph.npz")?;
        let x = Tensor::param(noise([edges.source_count(), 64])?);

        let pattern = Tensor::from(npz::read_sparse(input("graph.npz")?)?);
        let pattern = pattern.with_values(&pattern.values()?.ones_like()?)?;
        let due = gradients(&pattern.aggregate(&x, Aggregation::Max)?, [&x])?;
        let step = move || gradients(&edges.aggregate(&x, Aggregation::Max)?, [&x]);
        check_each(&step()?, &due)?;
        Ok(step)
    });
}

//! Matrix products: `g @ bᴴ` for the left factor and `aᴴ @ g` for the right, each computed in the
//! sparsest form that its input can take.

use tenuis_core::backend::ReduceOp;
use tenuis_core::{Result, broadcast_shapes};
use tenuis_sparse::backend::{SparseOp, Unknown};
use tenuis_sparse::prelude::*;

use super::{Contribution, Contributions, Needs, SavedInput, SavedValues, conform, conj};
use crate::Ops;

pub(super) fn needs(position: usize) -> Needs {
    Needs::only(1 - position)
}

pub(super) fn derivative<V: Ops>(saved: &SavedValues<V>, position: usize, g: &V) -> Result<V> {
    let (input, other) = (&saved.inputs[position], conj(saved.inputs[1 - position].value())?);
    // The axis that each factor would be given if it were a vector.
    let added = [-2, -1];
    let is_vector = |position: usize| saved.inputs[position].shape().len() == 1;
    let as_matrix = |x: &V, position: usize| {
        if is_vector(position) { x.unsqueeze(added[position]) } else { Ok(x.clone()) }
    };

    let (g, other) = (as_matrix(&as_matrix(g, 1)?, 0)?, as_matrix(&other, 1 - position)?);
    let grad = if input.signature.is_sparse() {
        let (lhs, rhs) = if position == 0 { (g, other.t()?) } else { (other.t()?, g) };
        sampled(&as_matrix(&input.value().detach(), position)?, &lhs, &rhs)?
    } else if position == 1 {
        transposed_product(&other, &g, input)?
    } else if is_vector(0) && other.ndim() == 2 {
        // A vector is a column as much as a row, and as a column it can be row-sparse.
        return transposed_product(&other.t()?, &g.t()?, input)?.squeeze(-1);
    } else {
        dense_product(&g, &other.t()?)?
    };
    if is_vector(position) { grad.squeeze(added[position]) } else { Ok(grad) }
}

fn sampled<V: Ops>(pattern: &V, lhs: &V, rhs: &V) -> Result<V> {
    let [own, left, right] = [pattern, lhs, rhs].map(|x| x.shape().split_at(x.ndim() - 2));
    if own.0.is_empty()
        && !left.0.is_empty()
        && left.0 == right.0
        && !lhs.is_sparse()
        && !rhs.is_sparse()
    {
        // A matrix that the batch shares: one product sums over the batch too.
        let inner = right.0.iter().product::<usize>() * right.1[0];
        let stacked = |x: &V| x.reshape([inner, x.shape()[x.ndim() - 1]]);
        return pattern.sampled_matmul(&stacked(&lhs.t()?)?.t()?, &stacked(rhs)?);
    }
    let batch = broadcast_shapes(&[own.0, left.0, right.0])?;
    pattern.broadcast_to([&batch[..], own.1].concat())?.sampled_matmul(lhs, rhs)
}

/// `lhsᵀ @ rhs`, as the gradient of a dense input.
fn transposed_product<V: Ops>(lhs: &V, rhs: &V, input: &SavedInput<V>) -> Result<V> {
    let is_shared = input.shape().len() <= 2 && lhs.ndim() > 2 && lhs.ndim() == rhs.ndim();
    if is_shared
        && !lhs.shape().contains(&0)
        && lhs.shape()[..lhs.ndim() - 1] == rhs.shape()[..rhs.ndim() - 1]
    {
        // One product over the rows of the whole batch, rather than the sum of one for each matrix.
        let rows: usize = lhs.shape()[..lhs.ndim() - 1].iter().product();
        let stacked = |x: &V| x.reshape([rows, x.shape()[x.ndim() - 1]]);
        return transposed_product(&stacked(lhs)?, &stacked(rhs)?, input);
    }
    if input.takes_rows && lhs.is_sparse() && lhs.ndim() == 2 && rhs.ndim() == 2 {
        return lhs.transposed_matmul(rhs);
    }
    dense_product(&lhs.t()?, rhs)
}

/// The gradient of a dense input is as large as that, so the fallback policy has no say in it.
fn dense_product<V: Ops>(lhs: &V, rhs: &V) -> Result<V> {
    if lhs.is_sparse() && (rhs.is_sparse() || lhs.dense_dim() > 0) {
        lhs.matmul_as(rhs, Format::Dense)
    } else {
        lhs.matmul(rhs)
    }
}

/// The gradients of both factors share the choice of terms.
pub(super) fn extreme<V: Ops>(
    op: ReduceOp,
    saved: &SavedValues<V>,
    g: &V,
    wanted: &[bool],
) -> Result<Contributions<V>> {
    let [lhs, rhs] = [0, 1].map(|position| saved.inputs[position].value());
    let chosen = V::apply_sparse(SparseOp::ExtremeTerm(op), &[lhs, rhs])?;
    let rules: [(_, &[&V]); 2] =
        [(Unknown::Lhs, &[lhs, &chosen, rhs, g]), (Unknown::Rhs, &[lhs, &chosen, g])];
    let rules = rules.into_iter().enumerate().filter(|&(position, _)| wanted[position]);
    rules
        .map(|(position, (unknown, inputs))| {
            let grad = V::apply_sparse(SparseOp::ChosenTerms(unknown), inputs)?;
            Ok((position, Contribution::Whole(conform(grad, &saved.inputs[position])?)))
        })
        .collect()
}

pub(super) fn chosen_terms_needs(unknown: Unknown, position: usize) -> Option<Needs> {
    let is_pattern = unknown == Unknown::Lhs && position == 0;
    let others = (0..4).filter(|&other| other != position).map(Needs::only);
    (position != 1 && !is_pattern).then(|| others.fold(Needs::NOTHING, |all, one| all | one))
}

/// Each of the three is linear in its inputs, and has the other two as its derivatives.
pub(super) fn chosen_terms<V: Ops>(
    unknown: Unknown,
    saved: &SavedValues<V>,
    position: usize,
    g: &V,
) -> Result<V> {
    use Unknown::*;
    let x = |position: usize| saved.inputs[position].value();
    let (unknown, inputs): (_, &[&V]) = match (unknown, position) {
        (Product, 0) => (Lhs, &[x(0), x(1), x(2), g]),
        (Product, _) => (Rhs, &[x(0), x(1), g]),
        (Rhs, 0) => (Lhs, &[x(0), x(1), g, x(2)]),
        (Rhs, _) => (Product, &[x(0), x(1), g]),
        (Lhs, 2) => (Rhs, &[g, x(1), x(3)]),
        (Lhs, _) => (Product, &[g, x(1), x(2)]),
    };
    V::apply_sparse(SparseOp::ChosenTerms(unknown), inputs)
}

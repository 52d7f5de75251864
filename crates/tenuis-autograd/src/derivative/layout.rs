//! Operations that only move elements: the gradient moves back.

use tenuis_core::backend::element_count;
use tenuis_core::{Result, Shape};
use tenuis_dense::backend::{Primitive, inverse_permutation};
use tenuis_sparse::Format;
use tenuis_sparse::backend::{Signature, Structure};

use super::pieces::Picks;
use super::{Contribution, SavedValues, zeros};
use crate::Ops;

pub(super) fn derivative<V: Ops>(
    op: &Primitive,
    saved: &SavedValues<V>,
    position: usize,
    g: &V,
) -> Result<V> {
    use Primitive::*;
    let (x, indices) = (&saved.inputs[0], || saved.inputs[1].value());
    match (op, position) {
        (Contiguous | Cast(_) | Broadcast(_), _) | (IndexAdd { .. }, 0) => Ok(g.clone()),
        (Transfer(_), _) => g.to(&x.signature.ty.device),
        (Triangle { .. }, _) => V::apply(op.clone(), &[g]),
        (Reshape(_), _) => reshaped(g, x.shape()),
        (Permute(order), _) => V::apply(Permute(inverse_permutation(order)), &[g]),
        (SetSlice(_), 0) => V::apply(op.clone(), &[g, &V::zeros([], (g.dtype(), g.device()))?]),
        (SetSlice(spans), _) => V::apply(Slice(spans.clone()), &[g]),
        (&IndexAdd { axis }, _) => V::apply(Take { axis }, &[g, indices()]),
        _ => unreachable!("no gradient flows through {}", op.name()),
    }
}

/// The gradient of the array that a `Slice` or a `Take` read from, at the cost of what it read.
pub(super) fn of_source<V: Ops>(
    op: &Primitive,
    saved: &SavedValues<V>,
    g: &V,
) -> Result<Contribution<V>> {
    /// A table has more elements than this. Below it, keeping track of rows costs more than it
    /// saves.
    const SMALL: usize = 4096;
    /// Gathered rows stay row-sparse if the whole array has this many times as many rows.
    const FEW: usize = 16;
    let x = &saved.inputs[0];
    let Signature { ty, structure } = &x.signature;
    let is_large = || element_count(&ty.shape).map(|size| size > SMALL);
    let structure = match op {
        _ if structure.format == Format::RowSparse => Structure::ROWS,
        _ if structure.is_sparse() => Structure { format: Format::Coo, ..*structure },
        Primitive::Slice(_) if g.is_sparse() => Structure::ROWS,
        Primitive::Slice(spans) => {
            let is_table = x.takes_rows && is_large()?;
            let kind = if is_table && spans[0].len < ty.shape[0] {
                Contribution::Rows
            } else {
                Contribution::Slice
            };
            return Ok(kind(ty.clone(), spans.clone(), g.clone()));
        }
        Primitive::Take { axis: 0 } if x.takes_rows => Structure::ROWS,
        Primitive::Take { axis: 0 }
            if is_large()? && g.size()?.saturating_mul(FEW) < element_count(&ty.shape)? =>
        {
            Structure::ROWS
        }
        &Primitive::Take { axis } => {
            let picks =
                Picks { axis, indices: saved.inputs[1].value().clone(), are_elements: false };
            return Ok(Contribution::Picked(ty.clone(), picks, g.clone()));
        }
        _ => unreachable!("{} is neither a slice nor a gather", op.name()),
    };
    let empty = zeros(&Signature { ty: ty.clone(), structure })?;
    let grad = match *op {
        Primitive::Slice(ref spans) => V::apply(Primitive::SetSlice(spans.clone()), &[&empty, g])?,
        Primitive::Take { axis } => {
            V::apply(Primitive::IndexAdd { axis }, &[&empty, saved.inputs[1].value(), g])?
        }
        _ => unreachable!("{} is neither a slice nor a gather", op.name()),
    };
    Ok(match x.signature.is_sparse() {
        true => Contribution::Unmasked { grad, pattern: x.value().clone() },
        false if grad.is_sparse() && !x.takes_rows => Contribution::FewRows(grad),
        false => Contribution::Whole(grad),
    })
}

/// `reshape`, for shapes of any size.
pub(super) fn reshaped<V: Ops>(x: &V, shape: &Shape) -> Result<V> {
    if *x.shape() == **shape {
        Ok(x.clone())
    } else {
        V::apply(Primitive::Reshape(shape.clone()), &[x])
    }
}

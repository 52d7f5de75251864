//! Adding up the shares of one gradient.

use tenuis_core::{DType, Result};
use tenuis_dense::internal::{Primitive, Spans, Type};
use tenuis_sparse::internal::SparseOp;

use crate::Ops;

/// One share of a gradient.
#[derive(Debug)]
pub enum Part<V> {
    /// One with the gradient's shape.
    Whole(V),
    /// One for some positions of a dense array of this type.
    Slice(Type, Spans, V),
}

/// A gradient that is being collected. Each share costs its own size: dense ones are added in
/// place, and sparse ones are kept and merged once.
#[derive(Debug)]
pub struct Sum<V> {
    dense: Option<V>,
    /// The dtype of halves, whose dense sum is kept in `f32`.
    narrow: Option<DType>,
    sparse: Vec<V>,
}

impl<V> Default for Sum<V> {
    fn default() -> Self {
        Self { dense: None, narrow: None, sparse: Vec::new() }
    }
}

impl<V: Ops> Sum<V> {
    /// Adds a share.
    pub fn add(&mut self, part: Part<V>) -> Result<()> {
        if let Some(total) =
            self.dense.as_mut().filter(|total| total.dtype() != total.dtype().widened())
        {
            self.narrow = Some(total.dtype());
            *total = total.cast(total.dtype().widened())?;
        }
        match (part, &mut self.dense) {
            (Part::Whole(share), _) if share.is_sparse() => self.sparse.push(share),
            (Part::Whole(share), None) => self.dense = Some(share),
            (Part::Whole(share), Some(total)) => total.try_add_assign(share)?,
            (Part::Slice(_, spans, share), Some(total)) => {
                let part = V::apply(Primitive::Slice(spans.clone()), &[total])?.try_add(&share)?;
                total.apply_assign(Primitive::SetSlice(spans), &[&part])?;
            }
            (Part::Slice(ty, spans, share), None) => {
                let total = self.dense.insert(V::zeros(ty.shape, (ty.dtype, &ty.device))?);
                total.apply_assign(Primitive::SetSlice(spans), &[&share])?;
            }
        }
        Ok(())
    }

    /// The sum, unless there was no share.
    pub fn total(mut self) -> Result<Option<V>> {
        let sparse = match self.sparse.len() {
            0 | 1 => self.sparse.pop(),
            _ => Some(V::apply_sparse(SparseOp::AddAll, &self.sparse.iter().collect::<Vec<_>>())?),
        };
        let total = match (self.dense, sparse) {
            (Some(mut total), Some(sparse)) => {
                total.try_add_assign(sparse).map(|()| Some(total))?
            }
            (dense, sparse) => dense.or(sparse),
        };
        total.map(|total| total.cast(self.narrow.unwrap_or(total.dtype()))).transpose()
    }
}

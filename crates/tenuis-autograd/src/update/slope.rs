//! A gradient in the form that the kernels take.

use smallvec::SmallVec;
use tenuis_core::Result;
use tenuis_core::internal::{UpdateGradient, UpdateRows, UpdateRule};
use tenuis_dense::internal::kernels;
use tenuis_sparse::prelude::*;

/// The gradient of a dense weight, or of the stored values of a sparse one. Its arrays are
/// contiguous.
#[derive(Debug)]
pub struct Slope {
    /// A slice for each of `rows`, or the whole gradient.
    pub values: Dense,
    /// The ascending rows that it stores, unless it is dense.
    pub rows: Option<Dense>,
    /// Whether a step skips the other rows.
    pub is_lazy: bool,
    /// One more factor, whose being 0 or not finite skips the step.
    pub scale: Option<Dense>,
}

impl Slope {
    /// From a gradient of any format.
    pub fn of(gradient: &Array, is_lazy: bool) -> Result<Self> {
        let (values, rows) = match gradient {
            Array::RowSparse(gradient) => (gradient.values().clone(), Some(gradient.indices())),
            _ if gradient.is_sparse() && gradient.ndim() > 0 => {
                return Self::of(&gradient.to_row_sparse()?, is_lazy);
            }
            _ => (gradient.elements()?, None),
        };
        Ok(Self { values: values.contiguous()?, rows, is_lazy, scale: None })
    }

    /// Steps a weight, its states and its master copy, which come in that order. Those that share
    /// their memory are copied first; if none does, only a device's fault is an error.
    pub fn descend<'a>(
        &self,
        rule: UpdateRule,
        targets: impl IntoIterator<Item = &'a mut Dense>,
    ) -> Result<()> {
        let targets = targets.into_iter().map(Dense::storage_mut);
        let mut targets = targets.collect::<Result<SmallVec<[_; 4]>>>()?;
        let (weight, states) = targets.split_first_mut().expect("there is a weight");
        let values = self.values.flat();
        if weight.is_empty() || (self.is_lazy && values.len == 0) {
            return Ok(());
        }
        let rows = self.rows.as_ref().map(|rows| UpdateRows {
            positions: rows.flat(),
            width: self.values.shape()[1..].iter().product(),
            is_lazy: self.is_lazy,
        });
        let gradient = UpdateGradient { values, rows, scale: self.scale.as_ref().map(Dense::flat) };
        kernels(self.values.device()).update(rule, gradient, weight, states)
    }
}

//! A gradient in the form that a step takes.

use tenuis_autograd::prelude::*;
use tenuis_core::device::{UpdateGradient, UpdateRows};

use super::row_len;

/// The gradient of a dense weight, or of the stored values of a sparse one. Its arrays are
/// contiguous.
pub(crate) struct StepGradient {
    /// A slice for each of `rows`, or the whole gradient.
    pub(crate) values: Dense,
    /// The ascending rows that it stores, unless it is dense.
    pub(crate) rows: Option<Dense>,
    /// Whether the step skips the other rows.
    pub(crate) is_lazy: bool,
    /// One more factor. If it is 0 or not finite, the step is skipped.
    pub(crate) factor: Option<Dense>,
}

impl StepGradient {
    /// From a gradient of any format.
    pub(crate) fn of(gradient: &Array, is_lazy: bool) -> Result<Self> {
        let (values, rows) = match gradient {
            Array::RowSparse(gradient) => (gradient.values().clone(), Some(gradient.indices())),
            _ if gradient.is_sparse() && gradient.ndim() > 0 => {
                return Self::of(&gradient.to_row_sparse()?, is_lazy);
            }
            _ => (gradient.elements()?, None),
        };
        Ok(Self { values: values.contiguous()?, rows, is_lazy, factor: None })
    }

    /// The factor on the host, or `None` if the step is skipped.
    pub(super) fn read_factor(&self) -> Result<Option<f64>> {
        let factor = self.factor.as_ref().map_or(Ok(1.0), Dense::item::<f64>)?;
        Ok((factor != 0.0 && factor.is_finite()).then_some(factor))
    }

    pub(super) fn for_kernel(&self) -> UpdateGradient<'_> {
        let (width, is_lazy) = (row_len(&self.values), self.is_lazy);
        UpdateGradient {
            values: self.values.flat(),
            rows: self.rows.as_ref().map(|rows| UpdateRows {
                positions: rows.flat(),
                width,
                is_lazy,
            }),
            factor: self.factor.as_ref().map(Dense::flat),
        }
    }
}

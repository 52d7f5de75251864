//! The catalogue that is searched.

use std::ops::Range;

use tenuis_autograd::prelude::*;

use crate::QuantizedTable;
use crate::check::matrix_shape;

/// A row for each item. A reference to a [`Tensor`] or to a [`QuantizedTable`] converts to it.
#[derive(Clone, Copy, Debug)]
pub struct Items<'a>(Kind<'a>);

#[derive(Clone, Copy, Debug)]
enum Kind<'a> {
    Plain(&'a Array),
    Quantized(&'a QuantizedTable),
}

impl<'a> From<&'a Tensor> for Items<'a> {
    fn from(items: &'a Tensor) -> Self {
        items.as_array().into()
    }
}

impl<'a> From<&'a Array> for Items<'a> {
    fn from(items: &'a Array) -> Self {
        Self(Kind::Plain(items))
    }
}

impl<'a> From<&'a QuantizedTable> for Items<'a> {
    fn from(items: &'a QuantizedTable) -> Self {
        Self(Kind::Quantized(items))
    }
}

impl<'a> Items<'a> {
    pub(super) fn shape(self) -> Result<[usize; 2]> {
        match self.0 {
            Kind::Plain(items) => matrix_shape("the items", items.shape()),
            Kind::Quantized(table) => Ok(table.shape()),
        }
    }

    pub(super) fn dtype(self) -> DType {
        match self.0 {
            Kind::Plain(items) => items.dtype(),
            Kind::Quantized(_) => DType::F32,
        }
    }

    pub(super) fn device(self) -> &'a Device {
        match self.0 {
            Kind::Plain(items) => items.device(),
            Kind::Quantized(table) => table.device(),
        }
    }

    /// The matrix, if it is sparse.
    pub(super) fn sparse(self) -> Option<&'a Array> {
        match self.0 {
            Kind::Plain(items) if items.is_sparse() => Some(items),
            _ => None,
        }
    }

    /// Some of the rows in a dtype. Converting them a block at a time spares a copy of all.
    pub(super) fn block(self, rows: Range<usize>, dtype: DType) -> Result<Array> {
        match self.0 {
            Kind::Plain(items) => items.narrow(rows.start, rows.len(), 0)?.cast(dtype),
            Kind::Quantized(table) => table.block(rows)?.cast(dtype).map(Array::from),
        }
    }
}

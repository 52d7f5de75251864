//! Lanes of places in any order, which is all that a product with a dense factor needs.

use tenuis_core::Result;
use tenuis_core::device::CsrParts;
use tenuis_dense::kernel::true_positions;
use tenuis_dense::prelude::*;

use crate::cpu;
use crate::entries::owners_of;

/// Lanes in which a place may repeat, as an id may in a bag. No array has this as its pattern:
/// that is a [`Compressed`](super::Compressed), whose places ascend.
pub(crate) struct Ragged {
    /// Where each lane starts in `indices`, from 0, and where the last one ends.
    pub(crate) indptr: Dense,
    /// The place of each entry in its lane.
    pub(crate) indices: Dense,
    /// How many places a lane has.
    pub(crate) places: usize,
    /// What products with vectors on the CPU have learnt of it.
    pub(crate) inspection: cpu::Inspection,
}

impl Ragged {
    pub(crate) fn new(indptr: Dense, indices: Dense, places: usize) -> Self {
        Self { indptr, indices, places, inspection: cpu::Inspection::default() }
    }

    pub(crate) fn lanes(&self) -> usize {
        self.indptr.shape()[0] - 1
    }

    pub(crate) fn len(&self) -> usize {
        self.indices.shape()[0]
    }

    /// The `i64` lane of each entry.
    pub(crate) fn lane_of_each(&self) -> Result<Dense> {
        owners_of(&self.indptr, self.len())
    }

    /// The lanes that have entries, and the pattern of just those.
    pub(crate) fn without_empty_lanes(&self) -> Result<(Dense, Self)> {
        let (starts, ends) = (self.indptr.slice(s![..-1])?, self.indptr.slice(s![1..])?);
        let lanes = true_positions(&starts.less(&ends)?)?;
        let indptr = ends.take(&lanes, 0)?.pad([(1, 0)], 0)?;
        Ok((lanes, Self::new(indptr, self.indices.clone(), self.places)))
    }

    /// What a kernel takes; `values` are contiguous.
    pub(crate) fn parts<'a>(&'a self, values: &'a Dense) -> CsrParts<'a> {
        CsrParts { indptr: self.indptr.flat(), indices: self.indices.flat(), values: values.flat() }
    }
}

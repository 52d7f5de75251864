//! Lanes of places in any order, which is all that a product with a dense factor needs.

use std::sync::Arc;

use tenuis_core::Result;
use tenuis_core::device::CsrParts;
use tenuis_dense::backend::iota;
use tenuis_dense::kernel::true_positions;
use tenuis_dense::prelude::*;

use super::{Compressed, Listed};
use crate::cpu;
use crate::entries::owners_of;

/// Lanes in which a place may repeat, as an id may in a bag. No array has this as its pattern:
/// that is a [`Compressed`], whose places ascend.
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
        self.lane_of_each_as(DType::I64)
    }

    /// The same in an index dtype that is no narrower than its own.
    pub(crate) fn lane_of_each_as(&self, dtype: DType) -> Result<Dense> {
        match self.indptr.device().is_cpu() {
            true => cpu::coordinates(&self.indptr, &[self.lanes()], None, dtype)?.flatten(),
            false => owners_of(&self.indptr, self.len())?.cast(dtype),
        }
    }

    /// The pattern in `i32`, if it is on the host and fits. Narrowing costs less than a sort or a
    /// product gains by it, and leaves such kernels one index type to be compiled for.
    pub(crate) fn narrowed(&self) -> Result<Option<Self>> {
        let longest = self.len().max(self.lanes()).max(self.places);
        if !self.indices.device().is_cpu() || DType::index_for(longest) != DType::I32 {
            return Ok(None);
        }
        let [indptr, indices] = [&self.indptr, &self.indices].map(|x| x.cast(DType::I32));
        Ok(Some(Self::new(indptr?, indices?, self.places)))
    }

    /// The lanes that have entries, and the pattern of just those.
    pub(crate) fn without_empty_lanes(&self) -> Result<(Dense, Self)> {
        let (starts, ends) = (self.indptr.slice(s![..-1])?, self.indptr.slice(s![1..])?);
        let lanes = true_positions(&starts.less(&ends)?)?;
        let indptr = ends.take(&lanes, 0)?.pad([(1, 0)], 0)?;
        Ok((lanes, Self::new(indptr, self.indices.clone(), self.places)))
    }

    /// The places that have entries, a lane for each with the lanes of those, and their `values` in
    /// that order. The cost is free of the other places.
    pub(crate) fn by_occupied_places(&self, values: &Dense) -> Result<(Dense, Self, Dense)> {
        let (listed, index) =
            (Listed::new(self.indices.unsqueeze(0)?, false), self.indices.dtype());
        let (places, merge) = listed.coalesced(&[self.places])?;
        let each_alone = || iota(self.len() + 1, self.indices.device());
        let starts = merge.starts.clone().map_or_else(each_alone, Ok)?.cast(index)?;
        let lanes = Self::new(starts, merge.sorted(&self.lane_of_each_as(index)?)?, self.lanes());
        Ok((places.indices.flatten()?, lanes, merge.sorted(values)?))
    }

    /// The lanes with their places in order, and each once.
    pub(crate) fn distinct(&self) -> Result<Arc<Compressed>> {
        let (lanes, lens) =
            (self.lane_of_each_as(self.indices.dtype())?, [self.lanes(), self.places]);
        let listed = Listed::new(Dense::stack(&[&lanes, &self.indices], 0)?, false);
        listed.coalesced(&lens)?.0.by_rows(lens).cloned()
    }

    /// What a kernel takes; `values` are contiguous.
    pub(crate) fn parts<'a>(&'a self, values: &'a Dense) -> CsrParts<'a> {
        CsrParts { indptr: self.indptr.flat(), indices: self.indices.flat(), values: values.flat() }
    }
}

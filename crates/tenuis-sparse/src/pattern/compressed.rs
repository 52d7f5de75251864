//! Entries grouped by row or by column.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use tenuis_core::Result;
use tenuis_dense::prelude::*;

use super::{Ragged, cached};
use crate::cpu;
use crate::entries::offsets_of;

/// A list of lanes, which are rows or columns, of entries or of blocks. The lanes of a batch of
/// matrices follow one another.
pub(crate) struct Compressed {
    /// In each, the places strictly ascend.
    lanes: Ragged,
    regrouped: OnceLock<Arc<Compressed>>,
    /// Which of these entries each of the regrouped ones is.
    order: OnceLock<Dense>,
}

impl Deref for Compressed {
    type Target = Ragged;

    fn deref(&self) -> &Ragged {
        &self.lanes
    }
}

impl Compressed {
    pub(crate) fn new(indptr: Dense, indices: Dense, places: usize) -> Self {
        let (regrouped, order) = Default::default();
        Self { lanes: Ragged::new(indptr, indices, places), regrouped, order }
    }

    /// From the lane and the place of each entry, sorted and distinct.
    pub(crate) fn from_sorted(
        [lane, place]: [&Dense; 2],
        [lanes, places]: [usize; 2],
        least_index: DType,
    ) -> Result<Self> {
        let dtype = DType::index_for(lanes.max(places).max(lane.shape()[0])).promote(least_index);
        let indptr = offsets_of(lane, lanes)?.cast(dtype)?;
        Ok(Self::new(indptr, place.packed(dtype)?.into_owned(), places))
    }

    /// The same entries with lanes and places swapped.
    pub(crate) fn regrouped(&self) -> Result<&Arc<Self>> {
        cached(&self.regrouped, || Ok(Arc::new(self.regroup()?.0)))
    }

    /// Its entries' `values`, in the order of [`regrouped`](Self::regrouped).
    pub(crate) fn regrouped_values(&self, values: &Dense) -> Result<Dense> {
        let keep = |(pattern, moved)| {
            self.regrouped.get_or_init(|| Arc::new(pattern));
            moved
        };
        // The first values travel with their entries. Only later ones are worth keeping the order.
        if self.regrouped.get().is_none()
            && let Some(found) = cpu::regroup(self, values)?
        {
            return Ok(keep(found));
        }
        values.take(cached(&self.order, || self.regroup().map(keep))?, 0)
    }

    /// The regrouped pattern, and which of these entries each of its own is.
    fn regroup(&self) -> Result<(Self, Dense)> {
        if self.indices.device().is_cpu() && self.indices.dtype() == DType::I32 {
            let entries = Dense::arange(0, self.len() as i64, 1, DType::I32)?;
            if let Some(found) = cpu::regroup(self, &entries)? {
                return Ok(found);
            }
        }
        self.regroup_by_sorting()
    }

    pub(crate) fn regroup_by_sorting(&self) -> Result<(Self, Dense)> {
        let order = self.indices.argsort(0)?;
        let (lane, place) = (self.indices.take(&order, 0)?, self.lane_of_each()?.take(&order, 0)?);
        Ok((Self::from_sorted([&lane, &place], [self.places, self.lanes()], lane.dtype())?, order))
    }
}

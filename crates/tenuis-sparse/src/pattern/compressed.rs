//! Entries grouped by row or by column.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use tenuis_core::Result;
use tenuis_core::backend::element_count;
use tenuis_dense::backend::iota;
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
    /// A number of matrices, and the pattern that has as many along its diagonal.
    diagonal: OnceLock<(usize, Arc<Compressed>)>,
}

impl Deref for Compressed {
    type Target = Ragged;

    fn deref(&self) -> &Ragged {
        &self.lanes
    }
}

impl Compressed {
    pub(crate) fn new(indptr: Dense, indices: Dense, places: usize) -> Self {
        let (regrouped, order, diagonal) = Default::default();
        Self { lanes: Ragged::new(indptr, indices, places), regrouped, order, diagonal }
    }

    /// From the lane and the place of each entry, sorted and distinct.
    pub(crate) fn from_sorted(
        [lane, place]: [&Dense; 2],
        [lanes, places]: [usize; 2],
        least_index: DType,
    ) -> Result<Self> {
        let dtype = DType::index_for(lanes.max(places).max(lane.shape()[0])).promote(least_index);
        let indptr = match lane.device().is_cpu() {
            true => cpu::offsets(lane, lanes, dtype)?,
            false => offsets_of(lane, lanes)?.cast(dtype)?,
        };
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
            && cpu::are_words(values)
            && let Some(found) = cpu::regroup(self, Some(values))?
        {
            return Ok(keep(found));
        }
        values.take(cached(&self.order, || self.regroup().map(keep))?, 0)
    }

    /// The regrouped pattern, and which of these entries each of its own is.
    fn regroup(&self) -> Result<(Self, Dense)> {
        cpu::regroup(self, None)?.map_or_else(|| self.regroup_by_sorting(), Ok)
    }

    pub(crate) fn regroup_by_sorting(&self) -> Result<(Self, Dense)> {
        let order = self.indices.argsort(0)?;
        let (lane, place) = (self.indices.take(&order, 0)?, self.lane_of_each()?.take(&order, 0)?);
        Ok((Self::from_sorted([&lane, &place], [self.places, self.lanes()], lane.dtype())?, order))
    }

    /// The lanes as those of so many matrices, which are moved onto the diagonal of one.
    pub(crate) fn diagonal(self: &Arc<Self>, matrices: usize) -> Result<Arc<Self>> {
        if matrices == 1 {
            return Ok(Arc::clone(self));
        }
        let spread = || {
            let places = element_count(&[matrices, self.places])?;
            self.shifted(matrices, self.places as i64, places).map(Arc::new)
        };
        match cached(&self.diagonal, || Ok((matrices, spread()?)))? {
            (known, diagonal) if *known == matrices => Ok(Arc::clone(diagonal)),
            _ => spread(),
        }
    }

    /// The reverse of [`diagonal`](Self::diagonal).
    pub(crate) fn off_diagonal(&self, matrices: usize) -> Result<Self> {
        let places = self.places / matrices;
        self.shifted(matrices, -(places as i64), places)
    }

    /// With the places of each of so many matrices moved by `step` more than those before.
    fn shifted(&self, matrices: usize, step: i64, places: usize) -> Result<Self> {
        let dtype = DType::index_for(places).promote(self.indices.dtype());
        let bounds = iota::<Dense>(matrices + 1, self.indptr.device())?;
        let bounds = self.indptr.take(&bounds.try_mul(self.lanes() / matrices)?, 0)?;
        let mut indices = Ragged::new(bounds, self.indices.clone(), 0).lane_of_each_as(dtype)?;
        indices.try_mul_assign(step)?;
        indices.try_add_assign(&self.indices)?;
        Ok(Self::new(self.indptr.cast(dtype)?, indices, places))
    }
}

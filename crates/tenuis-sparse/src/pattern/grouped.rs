//! Two entries in each group of four places.

use std::sync::{Arc, OnceLock};

use tenuis_core::Result;
use tenuis_dense::backend::{Backend, Primitive, iota};
use tenuis_dense::prelude::*;

use super::{Compressed, cached};
use crate::cpu;

/// The places of a group.
pub(crate) const GROUP: usize = 4;

/// The codes in a byte, and the places that they choose from.
pub(crate) const SLOTS_PER_BYTE: usize = 4;
pub(crate) const PLACES_PER_BYTE: usize = 2 * GROUP;

/// Lanes, which are rows or columns, with two slots for each group.
///
/// 1. A slot has a code of two bits, which is its place in its group. The first is in the low bits.
/// 2. The two codes of a group ascend.
/// 3. The first `kept` slots of a lane are its entries. The others lie past its last place.
///
/// One entry in each two places is a special case, and is stored in the same way.
pub(crate) struct Grouped {
    /// `u8`, of shape `[lanes, places.div_ceil(PLACES_PER_BYTE)]`.
    pub(crate) codes: Dense,
    pub(crate) places: usize,
    pub(crate) kept: usize,
    compressed: OnceLock<Arc<Compressed>>,
}

/// The place in its lane that a slot has, given the byte that holds its code.
#[inline(always)]
pub(crate) fn place_of(slot: usize, byte: u8) -> usize {
    slot / 2 * GROUP + usize::from(byte >> (2 * (slot % SLOTS_PER_BYTE)) & 3)
}

impl Grouped {
    pub(crate) fn new(codes: Dense, places: usize, kept: usize) -> Self {
        Self { codes, places, kept, compressed: OnceLock::new() }
    }

    /// How many of a lane's places are kept, if half of each `run` is. A short last run keeps as
    /// many as a whole one, if it has them.
    pub(crate) fn kept_of(places: usize, run: usize) -> usize {
        places / run * (run / 2) + (places % run).min(run / 2)
    }

    /// Keeps the higher half of each `run` of 2 or 4 scores, which are signed and not negative.
    /// The first wins a tie, and NaN is highest.
    pub(crate) fn highest(scores: &Dense, run: usize) -> Result<Self> {
        let &[lanes, places] = scores.shape() else { unreachable!("the scores are a matrix") };
        let codes = match scores.device().is_cpu() {
            true => cpu::semi::highest(scores, run)?,
            false => Self::codes_by_sorting(scores, [lanes, places], run)?,
        };
        Ok(Self::new(codes, places, Self::kept_of(places, run)))
    }

    fn codes_by_sorting(scores: &Dense, [lanes, places]: [usize; 2], run: usize) -> Result<Dense> {
        let bytes = places.div_ceil(PLACES_PER_BYTE);
        let padded = scores.pad([(0, 0), (0, bytes * PLACES_PER_BYTE - places)], -1)?;
        let runs = padded.reshape([lanes, bytes * PLACES_PER_BYTE / run, run])?;
        let best = Dense::apply(Primitive::ArgSort { descending: true, keep: run / 2 }, &[&runs])?;
        let pairs = best.cast(DType::U8)?.reshape([lanes, bytes, 2, 2])?;
        let (a, b) = (pairs.select(0, -1)?, pairs.select(1, -1)?);
        let (first, second) =
            if run == GROUP { (a.minimum(&b)?, a.maximum(&b)?) } else { (a, b.try_add(run)?) };
        let groups = second.try_mul(4)?.try_add(first)?;
        groups.select(1, -1)?.try_mul(16)?.try_add(groups.select(0, -1)?)?.contiguous()
    }

    pub(crate) fn lanes(&self) -> usize {
        self.codes.shape()[0]
    }

    /// The same entries, in the same order, with an index for each.
    pub(crate) fn compressed(&self) -> Result<&Arc<Compressed>> {
        cached(&self.compressed, || {
            let (lanes, device) = (self.lanes(), self.codes.device());
            let dtype = DType::index_for(self.places.max(lanes).max(lanes * self.kept));
            let indices = match device.is_cpu() && dtype == DType::I32 {
                true => cpu::semi::places(self)?,
                false => self.places_by_division(dtype)?,
            };
            let indptr = iota::<Dense>(lanes + 1, device)?.try_mul(self.kept)?.cast(dtype)?;
            Ok(Arc::new(Compressed::new(indptr, indices, self.places)))
        })
    }

    fn places_by_division(&self, dtype: DType) -> Result<Dense> {
        let shifted = [1, 4, 16, 64].map(|unit| self.codes.floor_divide(unit)?.remainder(4));
        let codes = Dense::stack(&shifted.into_iter().collect::<Result<Vec<_>>>()?, -1)?;
        let slots = self.codes.shape()[1] * SLOTS_PER_BYTE;
        let codes = codes.reshape([self.lanes(), slots])?.narrow(0, self.kept, 1)?;
        let starts = iota::<Dense>(self.kept, codes.device())?.floor_divide(2)?.try_mul(GROUP)?;
        starts.cast(dtype)?.try_add(codes)?.flatten()?.contiguous()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_agree_with_their_definitions() -> Result<()> {
        let mut random = fastrand::Rng::with_seed(1);
        for (places, dtype) in [(0, DType::F64), (3, DType::I8), (29, DType::F16), (70, DType::F32)]
        {
            let kinds = [0.0, 0.0, 1.0, 2.0, if dtype.is_float() { f32::NAN } else { 3.0 }];
            let scores =
                Dense::from_fn([200, places], |_| kinds[random.usize(..5)])?.cast(dtype)?;
            for run in [2, GROUP] {
                let want = Grouped::codes_by_sorting(&scores, [200, places], run)?;
                assert_eq!(cpu::semi::highest(&scores, run)?, want);
                let pattern = Grouped::highest(&scores, run)?;
                assert_eq!(cpu::semi::places(&pattern)?, pattern.places_by_division(DType::I32)?);
            }
        }
        Ok(())
    }
}

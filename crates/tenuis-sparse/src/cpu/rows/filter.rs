//! Keeping some entries, and renumbering their places.

use tenuis_core::backend::Span;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::{Buffer, Index, parallel};
use tenuis_core::{Result, with_index};
use tenuis_dense::kernel::counts_to_starts;
use tenuis_dense::prelude::*;

use super::divisor::Divisor;
use super::spread::repeated;
use super::{Marks, Rows, host};
use crate::cpu::Output;

impl Rows {
    /// The marked entries.
    pub(crate) fn kept(&self, marks: &Marks) -> Result<Self> {
        if marks.are_all_set() {
            return Ok(self.clone());
        }
        let parts = [marks.ranks(&self.pattern.indptr)?, marks.select(&self.pattern.indices)?];
        Ok(self.with_entries(parts, self.pattern.places, marks.select(&self.values)?))
    }

    /// Marks the entries whose coordinate on an axis is in a span that does not step backwards.
    pub(crate) fn mark_within(&self, axis: usize, span: Span) -> Result<Marks> {
        Marks::within(&self.coordinate(axis)?, span)
    }

    /// Marks the entries whose coordinate on an axis passes a test.
    pub(crate) fn mark_on(
        &self,
        axis: usize,
        test: impl Fn(usize) -> bool + Sync,
    ) -> Result<Marks> {
        Marks::of_positions(&self.coordinate(axis)?, test)
    }

    /// The places of a span that does not step backwards.
    pub(crate) fn slice_places(&self, span: Span) -> Result<Self> {
        let (start, divisor) = (span.start, Divisor::new(span.step.unsigned_abs()));
        if span.len == self.pattern.places {
            return Ok(self.clone());
        }
        let kept = self.kept(&self.mark_within(self.grid.len(), span)?)?;
        match (start, span.step) {
            (0, 1) => Ok(kept.with_places(kept.pattern.indices.clone(), span.len)),
            (_, 1) => kept.renumbered(span.len, move |place| place - start),
            _ => kept.renumbered(span.len, move |place| divisor.quotient(place - start)),
        }
    }

    /// The entries at the places that `new` gives them, of so many. Unless it keeps their order,
    /// they are yet to be [sorted](Self::sorted).
    pub(crate) fn renumbered(
        &self,
        places: usize,
        new: impl Fn(usize) -> usize + Copy + Sync,
    ) -> Result<Self> {
        let pattern = self.pattern_in(DType::index_for(places).promote(self.index_dtype()))?;
        let indices = with_index!(pattern.indices.dtype(), |I| {
            let mut indices = Output::<I>::new(self.len())?;
            renumber(host(&pattern.indices), indices.slice(), new);
            indices.finish()
        });
        Ok(self.with_entries([pattern.indptr.clone(), indices], places, self.values.clone()))
    }

    fn with_places(&self, indices: Dense, places: usize) -> Self {
        self.with_entries([self.pattern.indptr.clone(), indices], places, self.values.clone())
    }

    /// The places that a vector of positions picks, in its order and as often as it does.
    pub(crate) fn take_places(&self, picks: &Dense) -> Result<Self> {
        let picks = picks.packed(DType::I64)?;
        let (picks, places) = (host::<i64>(&picks), self.pattern.places);
        let mut flags = Buffer::<u8>::zeros(places)?;
        let (is_picked, mut distinct) = (&mut *flags, 0);
        for pick in picks {
            distinct += usize::from(std::mem::replace(&mut is_picked[pick.position()], 1) == 0);
        }
        let kept = match distinct == places {
            true => self.clone(),
            false => self.kept(&self.mark_on(self.grid.len(), |place| is_picked[place] != 0)?)?,
        };
        let takers = with_index!(DType::index_for(picks.len()), |I| self.takers::<I>(picks))?;
        let taken = if distinct == picks.len() {
            let firsts = takers.pattern.indptr.narrow(0, places, 0)?;
            let new = takers.pattern.indices.pad([(0, 1)], 0)?.take(&firsts, 0)?;
            let dtype = new.dtype().promote(kept.index_dtype());
            let indices = new.cast(dtype)?.take(&kept.pattern.indices, 0)?;
            let indptr = kept.pattern.indptr.cast(dtype)?;
            kept.with_entries([indptr, indices], picks.len(), kept.values.clone())
        } else {
            // Each entry becomes as many as its place has takers.
            let copies = takers.take_lanes(&kept.pattern.indices)?.pattern;
            let indptr = copies.indptr.take(&kept.pattern.indptr, 0)?;
            let values = repeated(&kept.values, &copies.indptr, copies.len())?;
            kept.with_entries([indptr, copies.indices.clone()], picks.len(), values)
        };
        if picks.is_sorted() { Ok(taken) } else { taken.sorted() }
    }

    /// A lane for each place, which lists the picks that name it.
    fn takers<I: Index + std::ops::AddAssign>(&self, picks: &[i64]) -> Result<Self> {
        let places = self.pattern.places;
        let (mut indptr, mut indices) = (Output::<I>::new(places + 1)?, Output::new(picks.len())?);
        let (offsets, numbers) = (indptr.slice(), indices.slice());
        offsets.fill(I::at(0));
        // Each lane's start moves on to its end, which is the start of the next.
        let next = &mut offsets[1..];
        picks.iter().for_each(|pick| next[pick.position()] += I::at(1));
        counts_to_starts(next);
        for (number, pick) in picks.iter().enumerate() {
            numbers[next[pick.position()].position()] = I::at(number);
            next[pick.position()] += I::at(1);
        }
        let nothing = Dense::zeros([picks.len(), 0], DType::U8)?;
        let takers = self.with_entries([indptr.finish(), indices.finish()], picks.len(), nothing);
        Ok(Self { grid: places.into(), ..takers })
    }
}

/// Writes the position that `new` gives for each old one.
pub(super) fn renumber<I: Index>(
    old: &[I],
    out: &mut [I],
    new: impl Fn(usize) -> usize + Copy + Sync,
) {
    parallel::for_each_rows(out, 1, 1, |first, out| {
        vectorize(
            #[inline(always)]
            move |_| {
                for (position, old) in out.iter_mut().zip(&old[first..]) {
                    *position = I::at(new(old.position()));
                }
            },
        );
    });
}

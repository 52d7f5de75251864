//! Putting each lane's entries back in order.
//!
//! A task sorts all its entries by place, within the cache, and then deals them out to their lanes.
//! That costs the same whether the lanes are short or long.

use tenuis_core::backend::element_count;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::{Buffer, Index, Storage, parallel};
use tenuis_core::{Result, with_index};
use tenuis_dense::backend::iota;
use tenuis_dense::kernel::radix_sort;
use tenuis_dense::prelude::*;

use super::spread::fill;
use super::{Marks, Rows, host, item_size, with_size};
use crate::cpu::{Lanes, Output, offsets};

impl Rows {
    /// The entries of each lane by ascending place. Those at one place keep their order.
    pub(crate) fn sorted(&self) -> Result<Self> {
        with_index!(self.index_dtype(), |I| self.sort::<I>())
    }

    fn sort<I: Index>(&self) -> Result<Self> {
        const COST: usize = 16;
        let (lanes, old) = (Lanes::<I>::of(&self.pattern), self.values.contiguous()?);
        let (size, bits) = (item_size(&old), self.pattern.places.next_power_of_two().ilog2());
        let mut indices = Output::<I>::new(self.len())?;
        let mut values = Storage::scratch(old.dtype(), element_count(old.shape())?, old.device())?;
        let tasks = lanes.tasks(COST);
        let lens = tasks.iter().map(|run| lanes.entries_of(run).len());
        let index_parts = parallel::split_mut(indices.slice(), lens.clone());
        let value_parts =
            parallel::split_mut(values.as_mut_slice::<u8>(), lens.map(|it| it * size));
        let tasks = tasks.iter().zip(index_parts.zip(value_parts));
        parallel::try_for_each(tasks, |(run, (indices, values))| {
            let (entries, offsets) = (lanes.entries_of(run), &lanes.indptr[run.start..=run.end]);
            let mut room = Buffer::<I>::scratch(5 * entries.len() + run.len())?;
            let (pairs, rest) = room.split_at_mut(4 * entries.len());
            let (owners, next) = rest.split_at_mut(entries.len());
            let (pairs, spare) = pairs.as_chunks_mut().0.split_at_mut(entries.len());
            vectorize(
                #[inline(always)]
                |_| {
                    fill(offsets, entries.start, owners, I::at);
                    for (next, offset) in next.iter_mut().zip(offsets) {
                        *next = I::at(offset.position() - entries.start);
                    }
                    let places = lanes.indices[entries.clone()].iter().enumerate();
                    for (pair, (entry, &place)) in pairs.iter_mut().zip(places) {
                        *pair = [place, I::at(entry)];
                    }
                },
            );
            let by_place = radix_sort(pairs, spare, bits, |[place, _]| place.position() as u64);
            let from = &host::<u8>(&old)[entries.start * size..];
            with_size!(size, {
                for &[place, entry] in &*by_place {
                    let (entry, next) =
                        (entry.position(), &mut next[owners[entry.position()].position()]);
                    let at = next.position();
                    (indices[at], *next) = (place, I::at(at + 1));
                    values[at * size..(at + 1) * size]
                        .copy_from_slice(&from[entry * size..(entry + 1) * size]);
                }
            });
            Ok(())
        })?;
        let parts = [self.pattern.indptr.clone(), indices.finish()];
        Ok(self.with_entries(parts, self.pattern.places, Dense::from_storage(values, old.shape())))
    }

    /// Each lane added to the one of another grid that has its number in `targets`.
    pub(crate) fn moved_to_lanes(&self, grid: &[usize], targets: &Dense) -> Result<Self> {
        let (order, lanes) = (targets.argsort(0)?, element_count(grid)?);
        let (gathered, targets) = (self.take_lanes(&order)?, targets.take(&order, 0)?);
        let firsts = offsets(&targets, lanes, DType::I64)?;
        let moved = gathered.recut(grid, gathered.pattern.indptr.take(&firsts, 0)?);
        let are_distinct = host::<i64>(&targets).array_windows().all(|[a, b]| a != b);
        if are_distinct { Ok(moved) } else { moved.sorted()?.summed() }
    }

    /// Adds up the entries of a sorted lane that have one place.
    pub(crate) fn summed(&self) -> Result<Self> {
        let (indptr, indices) = (&self.pattern.indptr, &self.pattern.indices);
        let Some(pairs) = self.len().checked_sub(1) else { return Ok(self.clone()) };
        let differ = indices.narrow(1, pairs, 0)?.not_equal(indices.narrow(0, pairs, 0)?)?;
        let firsts = Marks::of(&differ.pad([(1, 0)], true)?)?;
        let firsts = with_index!(self.index_dtype(), |I| firsts.with::<I>(host(indptr)))?;
        let (distinct, repeats) = (self.kept(&firsts)?, firsts.inverted()?);
        if repeats.count() == 0 {
            return Ok(distinct);
        }
        let earlier = iota::<Dense>(repeats.count(), &Device::cpu())?.try_add(1)?;
        let (targets, terms) =
            (repeats.positions()?.try_sub(earlier)?, repeats.select(&self.values)?);
        Ok(distinct.holding(distinct.values.index_add(&targets, &terms, 0)?))
    }
}

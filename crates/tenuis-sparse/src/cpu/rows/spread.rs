//! Handing each entry something of its lane: a value, or its part of a position.

use std::ops::Range;

use tenuis_core::backend::element_count;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::{Index, Workspace, parallel};
use tenuis_core::{Result, with_index};
use tenuis_dense::backend::Type;
use tenuis_dense::prelude::*;

use super::marks::{between, test_items};
use super::{Marks, Rows, host, items_like, unravel};
use crate::cpu::Lanes;
use crate::entries::owners_of;

/// Writes to `out`, for the entries from `first` on, the value of each one's lane.
///
/// A lane is written in whole vectors, which the next lanes overwrite, so that no branch tells an
/// empty lane from a short one.
#[inline(always)]
pub(super) fn fill<I: Index, T: Copy>(
    offsets: &[I],
    first: usize,
    out: &mut [T],
    value: impl Fn(usize) -> T,
) {
    const AT_ONCE: usize = 16;
    let lane = offsets.partition_point(|offset| offset.position() <= first) - 1;
    let mut start = 0;
    for (group, ends) in (lane..).step_by(AT_ONCE).zip(offsets[lane + 1..].chunks(AT_ONCE)) {
        if ends[ends.len() - 1].position() == first + start {
            continue;
        }
        for (lane, end) in (group..).zip(ends) {
            let (end, value) = (end.position() - first, value(lane));
            loop {
                let Some(slots) = out[start..].first_chunk_mut::<AT_ONCE>() else {
                    out[start..].fill(value);
                    break;
                };
                (*slots, start) = ([value; AT_ONCE], start + AT_ONCE);
                if start >= end {
                    break;
                }
            }
            if end >= out.len() {
                return;
            }
            start = end;
        }
    }
}

/// So many entries make a task, if a lane costs as much as an entry.
fn task_len(entries: usize, lanes: usize) -> usize {
    parallel::task_len(1 + 2 * lanes / entries.max(1))
}

fn fill_all<I: Index, T: Copy + Send>(
    offsets: &[I],
    out: &mut [T],
    value: impl Fn(usize) -> T + Sync,
) {
    let step = task_len(out.len(), offsets.len());
    parallel::for_each(out.chunks_mut(step).enumerate(), |(task, out)| {
        vectorize(
            #[inline(always)]
            |_| fill(offsets, task * step, out, &value),
        );
    });
}

/// Repeats each item on axis 0 as often as its run has entries, given the runs' offsets from 0.
pub(super) fn repeated(items: &Dense, offsets: &Dense, len: usize) -> Result<Dense> {
    let is_word = items.ndim() == 1 && !items.dtype().is_complex();
    if !is_word || items.dtype().size() < size_of::<i32>() {
        return items.take(&owners_of(offsets, len)?, 0);
    }
    let items = items.packed(items.dtype())?;
    items_like(&items, len, |out, size| {
        with_index!(if size == size_of::<i32>() { DType::I32 } else { DType::I64 }, |Word| {
            let (words, out) = (host::<Word>(&items), bytemuck::cast_slice_mut(out));
            with_index!(offsets.dtype(), |I| fill_all(host::<I>(offsets), out, |run| words[run]));
        });
        Ok(())
    })
}

/// A weighted sum of an entry's coordinates.
#[derive(Clone, Copy)]
struct Form<'a> {
    grid: &'a [usize],
    /// One for each axis of the grid, and one for the places.
    weights: &'a [isize],
    constant: usize,
}

impl Form<'_> {
    #[inline(always)]
    fn of_lane(self, mut lane: usize) -> usize {
        let mut sum = self.constant;
        for axis in (1..self.grid.len()).rev() {
            sum = sum.wrapping_add((lane % self.grid[axis]).wrapping_mul(self.weights[axis] as _));
            lane /= self.grid[axis];
        }
        sum.wrapping_add(lane.wrapping_mul(self.weights[0] as usize))
    }

    /// Writes the sums of some entries.
    fn write<I: Index, O: Index>(self, lanes: Lanes<'_, I>, entries: Range<usize>, out: &mut [O]) {
        let (of_grid, weight) = (&self.weights[..self.grid.len()], self.weights[self.grid.len()]);
        vectorize(
            #[inline(always)]
            |_| {
                if of_grid.iter().all(|&weight| weight == 0) {
                    out.fill(O::at(self.constant));
                } else {
                    fill(lanes.indptr, entries.start, out, |lane| O::at(self.of_lane(lane)));
                }
                if weight != 0 {
                    for (sum, place) in out.iter_mut().zip(&lanes.indices[entries]) {
                        let term = place.position().wrapping_mul(weight as usize);
                        *sum = O::at(sum.position().wrapping_add(term));
                    }
                }
            },
        );
    }
}

impl Rows {
    /// Each entry's item of `items`, which has one for each lane.
    pub(crate) fn spread(&self, items: &Dense) -> Result<Dense> {
        repeated(items, &self.pattern.indptr, self.len())
    }

    /// For each entry, `constant` plus its coordinates times their `weights`. `dtype` holds these.
    pub(crate) fn weighted(
        &self,
        weights: &[isize],
        constant: usize,
        dtype: DType,
    ) -> Result<Dense> {
        let form = Form { grid: &self.grid, weights, constant };
        Dense::compute(Type::of(&self.values).with_shape(self.len()).with_dtype(dtype), |out| {
            with_index!(dtype, |O| self.write_sums::<O>(form, out.as_mut_slice()));
            Ok(())
        })
    }

    /// The `i64` row-major position of each entry.
    pub(crate) fn positions(&self) -> Result<Dense> {
        let lens = self.lens();
        element_count(&lens)?;
        let stride = |axis: usize| {
            lens[axis + 1..].iter().fold(1, |all: isize, &len| all.wrapping_mul(len as isize))
        };
        self.weighted(&Vec::from_iter((0..lens.len()).map(stride)), 0, DType::I64)
    }

    /// The entries' coordinates in axes that have as many cells, with a row for each.
    pub(super) fn coordinates(&self, lens: &[usize], dtype: DType) -> Result<Dense> {
        let (own, is_long) = (self.lens(), |len: &&usize| **len != 1);
        if !own.iter().filter(is_long).eq(lens.iter().filter(is_long)) {
            return unravel(&self.positions()?, lens, dtype);
        }
        let mut long_axes = (0..own.len()).filter(|&axis| own[axis] != 1);
        let axes = lens.iter().map(|&len| if len == 1 { None } else { long_axes.next() });
        self.coordinates_on(&Vec::from_iter(axes), dtype)
    }

    /// A row with the entries' coordinates for each of some axes, or with zeros.
    pub(crate) fn coordinates_on(&self, axes: &[Option<usize>], dtype: DType) -> Result<Dense> {
        let result = Type::of(&self.values).with_shape([axes.len(), self.len()]).with_dtype(dtype);
        Dense::compute(result, |out| {
            with_index!(dtype, |O| {
                for (row, &axis) in out.as_mut_slice::<O>().chunks_mut(self.len()).zip(axes) {
                    let weights = &self.weights_of(axis);
                    self.write_sums(Form { grid: &self.grid, weights, constant: 0 }, row);
                }
            });
            Ok(())
        })
    }

    /// The last axis of the grid as the places, of which there are `len` after the `skipped` ones.
    /// No lane has two entries.
    pub(crate) fn lanes_as_places(&self, skipped: usize, len: usize) -> Result<Self> {
        let last = self.grid.len() - 1;
        let dtype = DType::index_for(len).promote(self.index_dtype());
        let indices = self.weighted(&self.weights_of(Some(last)), skipped.wrapping_neg(), dtype)?;
        let joined = self.joined(last)?;
        let parts = [joined.pattern.indptr.cast(dtype)?, indices];
        Ok(joined.with_entries(parts, len, self.values.clone()))
    }

    /// Each entry's coordinate on an axis.
    pub(super) fn coordinate(&self, axis: usize) -> Result<Dense> {
        match self.grid.get(axis) {
            Some(&len) => self.weighted(&self.weights_of(Some(axis)), 0, DType::index_for(len)),
            None => Ok(self.pattern.indices.clone()),
        }
    }

    /// Marks the entries for which the difference of two coordinates, each times its weight, is from
    /// one bound up to the other.
    pub(crate) fn mark_between(&self, weights: &[isize], bounds: [i64; 2]) -> Result<Marks> {
        let form = Form { grid: &self.grid, weights, constant: 0 };
        let reach = |(len, weight): (&usize, &isize)| len * weight.unsigned_abs();
        let longest = self.lens().iter().zip(weights).map(reach).fold(0, usize::max);
        let pattern = self.pattern_in(DType::index_for(longest).promote(self.index_dtype()))?;
        let step = task_len(2 * self.len(), pattern.lanes()) / 4;
        with_index!(pattern.indices.dtype(), |I| {
            Marks::in_tasks(self.len(), step.max(1), &|entries, words| {
                let mut room = Workspace::new(entries.len() * size_of::<I>());
                let sums: &mut [I] = bytemuck::cast_slice_mut(&mut room);
                form.write(Lanes::<I>::of(&pattern), entries, sums);
                test_items(sums, words, between(bounds));
            })
        })
    }

    /// The weights that give the coordinate on an axis, or 0.
    fn weights_of(&self, axis: Option<usize>) -> Vec<isize> {
        (0..=self.grid.len()).map(|other| isize::from(Some(other) == axis)).collect()
    }

    fn write_sums<O: Index>(&self, form: Form<'_>, out: &mut [O]) {
        let step = task_len(self.len(), self.pattern.lanes()).div_ceil(2);
        let tasks = parallel::ranges(out.len(), step).zip(out.chunks_mut(step));
        parallel::for_each(tasks, |(entries, out)| {
            with_index!(self.index_dtype(), |I| {
                form.write(Lanes::<I>::of(&self.pattern), entries, out);
            });
        });
    }
}

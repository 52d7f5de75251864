//! Picking lanes and joining them, at the cost of what is copied.

use std::ops::Range;

use tenuis_core::backend::{Span, element_count};
use tenuis_core::kernel::simd::{prefetch, vectorize};
use tenuis_core::kernel::tuning::{CACHE_LINE, PREFETCH_ROWS, RANDOM_ACCESS_COST};
use tenuis_core::kernel::{Buffer, Index, Storage, parallel, try_collect};
use tenuis_core::{BinaryOp, Result, Shape, with_index};
use tenuis_dense::backend::{Backend, Primitive, iota};
use tenuis_dense::prelude::*;

use super::{Rows, host, item_size};
use crate::cpu::{Lanes, Output, accumulate};

impl Rows {
    /// Neighbouring positions of the first axis of the grid, as views.
    pub(crate) fn view_lanes(&self, start: usize, len: usize) -> Result<Self> {
        let inner = element_count(&self.grid[1..])?;
        let indptr = self.pattern.indptr.narrow(start * inner, len * inner + 1, 0)?;
        let [first, end] = [0, len * inner]
            .map(|lane| with_index!(indptr.dtype(), |I| host::<I>(&indptr)[lane].position()));
        let run = |items: &Dense| items.narrow(first, end - first, 0);
        let indptr = if first == 0 { indptr } else { indptr.try_sub(first)? };
        let parts = [indptr, run(&self.pattern.indices)?];
        let view = self.with_entries(parts, self.pattern.places, run(&self.values)?);
        Ok(Self { grid: self.grid.clone().with(0, len), ..view })
    }

    /// The lanes as a dense operation rearranges their numbers, which it is given as a grid.
    pub(crate) fn rearranged(
        &self,
        rearrange: impl FnOnce(Dense) -> Result<Dense>,
    ) -> Result<Self> {
        let numbers = iota::<Dense>(self.pattern.lanes(), &Device::cpu())?;
        self.take_lanes(&rearrange(numbers.reshape(self.grid.clone())?)?)
    }

    /// The lanes with these numbers, whose shape is the new grid.
    pub(crate) fn take_lanes(&self, picks: &Dense) -> Result<Self> {
        let (grid, picks) = (picks.shape().into(), picks.packed(DType::I64)?);
        let taken = with_index!(self.index_dtype(), |I| self.gather::<I>(host(&picks)))?;
        let Some(taken) = taken else {
            let wide = Self { pattern: self.pattern_in(DType::I64)?, ..self.clone() };
            return wide.take_lanes(&picks);
        };
        Ok(Self { grid, ..taken })
    }

    /// `None` if `I` cannot count the result's entries.
    fn gather<I: Index>(&self, picks: &[i64]) -> Result<Option<Self>> {
        let values = self.values.contiguous()?;
        let source = Source::<I>::new(Lanes::of(&self.pattern), &values, 0);
        let (mut starts, mut indptr) =
            (Buffer::<I>::scratch(picks.len())?, Output::<I>::new(picks.len() + 1)?);
        let step = parallel::task_len(RANDOM_ACCESS_COST);
        let bounds = starts.chunks_mut(step).zip(indptr.slice()[1..].chunks_mut(step));
        let totals = parallel::map(picks.chunks(step).zip(bounds), |(picks, (starts, lens))| {
            let mut total = 0_usize;
            for (pick, (start, len)) in picks.iter().zip(starts.iter_mut().zip(lens)) {
                let entries = source.lanes.entries(pick.position());
                (*start, *len) = (I::at(entries.start), I::at(entries.end - entries.start));
                total = total.saturating_add(entries.end - entries.start);
            }
            total
        });
        let total = totals.into_iter().fold(0, usize::saturating_add);
        if DType::index_for(total).promote(I::DTYPE) != I::DTYPE {
            return Ok(None);
        }
        accumulate(indptr.slice());
        let (indptr, starts) = (indptr.finish(), &*starts);
        let offsets = host::<I>(&indptr);
        let (indices, values) = write_lanes(offsets, &values, |lanes, writer| {
            vectorize(
                #[inline(always)]
                |_| {
                    for lane in lanes {
                        if let Some(ahead) = starts.get(lane + PREFETCH_ROWS) {
                            source.prefetch(ahead.position(), writer.size);
                        }
                        let len = offsets[lane + 1].position() - offsets[lane].position();
                        writer.push(&source, starts[lane].position(), len);
                    }
                },
            );
        })?;
        Ok(Some(self.with_entries([indptr, indices], self.pattern.places, values)))
    }

    /// Joins arrays along an axis. Their values have one dtype.
    pub(crate) fn join(parts: &[Self], axis: usize) -> Result<Self> {
        let total = |count: &dyn Fn(&Self) -> usize| parts.iter().map(count).sum::<usize>();
        let mut lens = parts[0].lens().with(axis, total(&|part| part.lens()[axis]));
        let least_index = parts.iter().fold(DType::I32, |all, part| all.promote(part.least_index));
        let places = lens[lens.len() - 1];
        let dtype = DType::index_for(total(&Self::len).max(places)).promote(least_index);
        let parts = try_collect(parts.iter().map(|part| {
            let (pattern, values) = (part.pattern_in(dtype)?, part.values.contiguous()?);
            Ok(Self { grid: part.grid.clone(), pattern, values, least_index })
        }))?;
        lens = lens[..lens.len() - 1].into();
        if axis == lens.len() {
            return with_index!(dtype, |I| Self::side_by_side::<I>(&parts, places));
        }
        let chained = with_index!(dtype, |I| Self::end_to_end::<I>(&parts))?;
        if lens[..axis].iter().all(|&len| len == 1) {
            return Ok(Self { grid: lens, ..chained });
        }
        chained.rearranged(|numbers| {
            let runs =
                numbers.split(Vec::from_iter(parts.iter().map(|it| it.pattern.lanes())), 0)?;
            let grids = runs.iter().zip(&parts).map(|(run, part)| run.reshape(part.grid.clone()));
            Dense::concat(&try_collect(grids)?, axis as isize)
        })
    }

    /// The lanes of all the parts, one part after the other.
    fn end_to_end<I: Index>(parts: &[Self]) -> Result<Self> {
        let lens = parts.iter().map(|part| part.pattern.lanes());
        let grid = Shape::from(lens.clone().sum::<usize>());
        let (mut indptr, mut before) = (Output::<I>::new(grid[0] + 1)?, 0);
        indptr.slice()[0] = I::at(0);
        for (part, ends) in parts.iter().zip(parallel::split_mut(&mut indptr.slice()[1..], lens)) {
            let own = &host::<I>(&part.pattern.indptr)[1..];
            parallel::for_each_rows(ends, 1, 1, |first, ends| {
                for (end, own) in ends.iter_mut().zip(&own[first..]) {
                    *end = I::at(before + own.position());
                }
            });
            before += part.len();
        }
        let (indices, values): (Vec<_>, Vec<_>) =
            parts.iter().map(|part| (&part.pattern.indices, &part.values)).unzip();
        let (first, values) = (&parts[0], Dense::concat(&values, 0)?);
        let arrays = [indptr.finish(), Dense::concat(&indices, 0)?];
        Ok(Self { grid, ..first.with_entries(arrays, first.pattern.places, values) })
    }

    /// Each lane of the first part, followed by the same lane of the others.
    fn side_by_side<I: Index>(parts: &[Self], places: usize) -> Result<Self> {
        let (mut sources, mut shift) = (Vec::new(), 0);
        for part in parts {
            sources.push(Source::<I>::new(Lanes::of(&part.pattern), &part.values, shift));
            shift += part.pattern.places;
        }
        let first = &parts[0];
        let mut indptrs = parts.iter().map(|part| &part.pattern.indptr).skip(1);
        let indptr = indptrs.try_fold(first.pattern.indptr.clone(), |mut sum, indptr| {
            sum.try_add_assign(indptr).map(|()| sum)
        })?;
        let offsets = host::<I>(&indptr);
        let (indices, values) = write_lanes(offsets, &first.values, |lanes, writer| {
            vectorize(
                #[inline(always)]
                |_| {
                    for lane in lanes {
                        for source in &sources {
                            let entries = source.lanes.entries(lane);
                            writer.push(source, entries.start, entries.end - entries.start);
                        }
                    }
                },
            );
        })?;
        Ok(first.with_entries([indptr, indices], places, values))
    }

    /// The lanes in reverse order, and the places of each too.
    pub(crate) fn reversed(&self) -> Result<Self> {
        let last = self.pattern.places.saturating_sub(1);
        let turned =
            |x: &Dense, last: usize| x.flip(0)?.binary_reversed(BinaryOp::Sub, last)?.contiguous();
        let parts =
            [turned(&self.pattern.indptr, self.len())?, turned(&self.pattern.indices, last)?];
        Ok(self.with_entries(parts, self.pattern.places, self.values.flip(0)?.contiguous()?))
    }

    /// The lanes in a larger grid, in their order. `place` writes their sizes to its zeros.
    pub(crate) fn embedded(
        &self,
        grid: &[usize],
        place: impl FnOnce(&mut Dense, &Dense) -> Result<()>,
    ) -> Result<Self> {
        let mut sizes = Dense::zeros(grid, self.index_dtype())?;
        place(&mut sizes, &self.sizes()?.reshape(self.grid.clone())?)?;
        let indptr = with_index!(self.index_dtype(), |I| {
            let mut indptr = Output::<I>::new(sizes.size()? + 1)?;
            indptr.slice()[1..].copy_from_slice(host(&sizes));
            accumulate(indptr.slice());
            indptr.finish()
        });
        Ok(self.recut(grid, indptr))
    }

    /// The grid's axes from `first` on as one lane, in which the places start again and again.
    pub(crate) fn joined(&self, first: usize) -> Result<Self> {
        let (grid, joined) = self.grid.split_at(first);
        if joined.is_empty() {
            return Ok(self.clone());
        }
        let (step, len) = (element_count(joined)? as isize, element_count(grid)? + 1);
        let every = Primitive::Slice([Span { start: 0, step, len }].into_iter().collect());
        Ok(self.recut(grid, Dense::apply(every, &[&self.pattern.indptr])?.contiguous()?))
    }

    /// The same entries in other lanes, whose offsets are a contiguous vector like its own.
    pub(super) fn recut(&self, grid: &[usize], indptr: Dense) -> Self {
        let parts = [indptr, self.pattern.indices.clone()];
        let recut = self.with_entries(parts, self.pattern.places, self.values.clone());
        Self { grid: grid.into(), ..recut }
    }

    /// How many entries each lane has.
    pub(crate) fn sizes(&self) -> Result<Dense> {
        let bounds = |shift: usize| self.pattern.indptr.narrow(shift, self.pattern.lanes(), 0);
        bounds(1)?.try_sub(bounds(0)?)
    }
}

/// Entries to copy, and what is added to their places.
struct Source<'a, I> {
    lanes: Lanes<'a, I>,
    values: &'a [u8],
    shift: usize,
}

impl<'a, I: Index> Source<'a, I> {
    fn new(lanes: Lanes<'a, I>, values: &'a Dense, shift: usize) -> Self {
        Self { lanes, values: host(values), shift }
    }

    #[inline(always)]
    fn prefetch(&self, entry: usize, size: usize) {
        for offset in [0, CACHE_LINE] {
            prefetch(self.lanes.indices.as_ptr().wrapping_add(entry).wrapping_byte_add(offset));
            prefetch(self.values.as_ptr().wrapping_add(entry * size + offset));
        }
    }
}

/// Where one task writes its entries, whose values have `size` bytes.
struct Writer<'a, I> {
    indices: &'a mut [I],
    values: &'a mut [u8],
    size: usize,
    written: usize,
}

impl<I: Index> Writer<'_, I> {
    /// Appends `len` entries of a source, from `start` on.
    #[inline(always)]
    fn push(&mut self, source: &Source<'_, I>, start: usize, len: usize) {
        let (at, size, shift) = (self.written, self.size, source.shift);
        let (to, from) = (&mut self.indices[at..], &source.lanes.indices[start..]);
        copy_ahead::<I, 16>(to, from, len, |place| I::at(place.position().wrapping_add(shift)));
        if size > 0 {
            let (to, from) = (&mut self.values[at * size..], &source.values[start * size..]);
            copy_ahead::<u8, 64>(to, from, len * size, |byte| byte);
        }
        self.written += len;
    }
}

/// Copies at least `len` items, `STEP` at a time where there is room. What comes next overwrites the
/// excess, and no branch tells short runs apart.
#[inline(always)]
fn copy_ahead<T: Copy, const STEP: usize>(
    to: &mut [T],
    from: &[T],
    len: usize,
    change: impl Fn(T) -> T,
) {
    let mut done = 0;
    for (to, from) in to.as_chunks_mut::<STEP>().0.iter_mut().zip(from.as_chunks::<STEP>().0) {
        let mut items = *from;
        for item in &mut items {
            *item = change(*item);
        }
        (*to, done) = (items, done + STEP);
        if done >= len {
            return;
        }
    }
    for (to, &from) in to[done..len].iter_mut().zip(&from[done..len]) {
        *to = change(from);
    }
}

/// The indices and the values of lanes with these offsets, which `write` makes a run at a time.
fn write_lanes<I: Index>(
    offsets: &[I],
    like: &Dense,
    write: impl Fn(Range<usize>, &mut Writer<'_, I>) + Sync,
) -> Result<(Dense, Dense)> {
    let (target, size) = (Lanes { indptr: offsets, indices: &[] }, item_size(like));
    let shape = Shape::from(like.shape()).with(0, offsets[target.count()].position());
    let mut indices = Output::<I>::new(shape[0])?;
    let mut values = Storage::scratch(like.dtype(), element_count(&shape)?, like.device())?;
    let tasks = target.tasks(2 + size / 4);
    let lens = tasks.iter().map(|lanes| target.entries_of(lanes).len());
    let index_parts = parallel::split_mut(indices.slice(), lens.clone());
    let value_parts = parallel::split_mut(values.as_mut_slice(), lens.map(|len| len * size));
    let tasks = tasks.iter().zip(index_parts.zip(value_parts));
    parallel::for_each(tasks, |(lanes, (indices, values))| {
        write(lanes.clone(), &mut Writer { indices, values, size, written: 0 });
    });
    Ok((indices.finish(), Dense::from_storage(values, shape)))
}

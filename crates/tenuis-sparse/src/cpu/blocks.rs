//! From single entries to blocks, and back.

use std::ops::Range;

use bytemuck::Pod;
use tenuis_core::backend::element_count;
use tenuis_core::kernel::tuning::{SORT_COST, SPGEMM_PLACES_PER_TERM};
use tenuis_core::kernel::{Buffer, Index, Storage, parallel};
use tenuis_core::{Result, with_bytes};
use tenuis_dense::prelude::*;

use super::{Lanes, Output, accumulate, cut};
use crate::format::Format;
use crate::pattern::{Compressed, Ragged};

/// The blocks of `format` that hold these entries, whose lanes run the same way.
pub(crate) fn into_blocks(
    pattern: &Compressed,
    values: &Dense,
    format: Format,
) -> Result<Option<(Compressed, Dense)>> {
    let (Some(block), Some(narrow)) = (format.block(), pattern.narrowed()?) else {
        return Ok(None);
    };
    let [height, width] = format.orient(block);
    let places = pattern.places / width;
    // Each task has a table with a slot for each place.
    if values.ndim() > 1 || places / SPGEMM_PLACES_PER_TERM > pattern.len() + pattern.lanes() {
        return Ok(None);
    }
    let (lanes, strides) = (Lanes::of(&narrow), format.orient([block[1], 1]));
    let source =
        Source { lanes, height, width, places, strides, reciprocal: u64::MAX / width as u64 };
    let work = parallel::task_len(SORT_COST / 8).max(places / 4);
    let work_before = |lane: usize| lanes.indptr[lane * height].position() + lane;
    let tasks = cut(lanes.count() / height, work, work_before);
    let (indptr, indices) = source.pattern(&tasks)?;
    let blocked = Ragged::new(indptr, indices, places);

    let (values, shape) = (values.contiguous()?, [blocked.len(), block[0], block[1]]);
    let mut blocks = Storage::scratch(values.dtype(), element_count(&shape)?, &Device::cpu())?;
    with_bytes!(values.dtype(), |T| {
        source.fill::<T>(
            &tasks,
            Lanes::of(&blocked),
            values.flat().as_slice(),
            blocks.as_mut_slice(),
        )
    })?;
    let [indptr, indices] =
        [blocked.indptr, blocked.indices].map(|x| x.cast(pattern.indices.dtype()));
    Ok(Some((Compressed::new(indptr?, indices?, places), Dense::from_storage(blocks, shape))))
}

/// Single entries, seen as lanes of blocks.
#[derive(Clone, Copy)]
struct Source<'a> {
    lanes: Lanes<'a, i32>,
    /// The lanes and the places of a block.
    height: usize,
    width: usize,
    /// How many blocks a lane of them has room for.
    places: usize,
    /// How far apart a block keeps its lanes, and its places.
    strides: [usize; 2],
    reciprocal: u64,
}

impl Source<'_> {
    fn entries_of(self, lanes: &Range<usize>) -> Range<usize> {
        self.lanes.entries_of(&(lanes.start * self.height..lanes.end * self.height))
    }

    /// `place / width`, which is exact for any 32-bit place, without a division.
    #[inline(always)]
    fn block_of(self, place: i32) -> usize {
        ((u128::from(self.reciprocal) * (place as u128 + 1)) >> 64) as usize
    }

    /// The `indptr` and the `indices` of the blocks.
    fn pattern(self, tasks: &[Range<usize>]) -> Result<(Dense, Dense)> {
        let mut indptr = Output::<i32>::new(self.lanes.count() / self.height + 1)?;
        let mut spaced = Buffer::<i32>::scratch(self.lanes.indices.len())?;
        let bounds = tasks.iter().map(|lanes| self.entries_of(lanes).len());
        let lens = parallel::split_mut(&mut indptr.slice()[1..], tasks.iter().map(Range::len));
        let parts = tasks.iter().zip(lens).zip(parallel::split_mut(&mut spaced, bounds));
        let lists = parallel::map(parts, |((lanes, lens), list)| self.list(lanes, lens, list));
        let lists = lists.into_iter().collect::<Result<Vec<_>>>()?;
        let mut indices = Output::<i32>::new(accumulate(indptr.slice()))?;
        let parts = parallel::split_mut(indices.slice(), lists.iter().map(|list| list.len()));
        parallel::for_each(parts.zip(&lists), |(out, list)| out.copy_from_slice(list));
        Ok((indptr.finish(), indices.finish()))
    }

    /// Lists the places of the blocks of some lanes, and counts those of each.
    fn list<'a>(
        self,
        lanes: &Range<usize>,
        lens: &mut [i32],
        list: &'a mut [i32],
    ) -> Result<&'a [i32]> {
        let (is_listed, mut count) = (&mut *Buffer::<u8>::zeros(self.places)?, 0);
        for (lane, len) in lanes.clone().zip(lens) {
            let start = count;
            for &place in &self.lanes.indices[self.entries_of(&(lane..lane + 1))] {
                let block = self.block_of(place);
                list[count] = block as i32;
                count += usize::from(std::mem::replace(&mut is_listed[block], 1) == 0);
            }
            list[start..count].iter().for_each(|block| is_listed[block.position()] = 0);
            list[start..count].sort_unstable();
            *len = (count - start) as i32;
        }
        Ok(&list[..count])
    }

    fn fill<T: Pod + Send + Sync>(
        self,
        tasks: &[Range<usize>],
        blocked: Lanes<i32>,
        values: &[T],
        out: &mut [T],
    ) -> Result<()> {
        let (size, [lane_stride, place_stride]) = (self.height * self.width, self.strides);
        let lens = tasks.iter().map(|lanes| blocked.entries_of(lanes).len() * size);
        parallel::try_for_each(tasks.iter().zip(parallel::split_mut(out, lens)), |(lanes, out)| {
            let numbers = &mut *Buffer::<u32>::scratch(self.places)?;
            let lens = lanes.clone().map(|lane| blocked.entries(lane).len() * size);
            for (lane, out) in lanes.clone().zip(parallel::split_mut(out, lens)) {
                bytemuck::fill_zeroes(out);
                for (place, number) in blocked.indices[blocked.entries(lane)].iter().zip(0..) {
                    numbers[place.position()] = number;
                }
                for line in 0..self.height {
                    let own = self.lanes.entries(lane * self.height + line);
                    for (&place, &value) in self.lanes.indices[own.clone()].iter().zip(&values[own])
                    {
                        let block = self.block_of(place);
                        let within = (place.position() - block * self.width) * place_stride;
                        out[numbers[block] as usize * size + line * lane_stride + within] = value;
                    }
                }
            }
            Ok(())
        })
    }
}

/// Each cell of the blocks of `format` as an entry, in lanes that run the same way.
pub(crate) fn out_of_blocks(
    pattern: &Compressed,
    blocks: &Dense,
    format: Format,
) -> Result<Option<(Compressed, Dense)>> {
    let (Some(block), Some(narrow)) = (format.block(), pattern.narrowed()?) else {
        return Ok(None);
    };
    let [height, width] = format.orient(block);
    let (lanes, places) = (pattern.lanes().saturating_mul(height), pattern.places * width);
    let len = blocks.layout().size();
    if blocks.ndim() > 3 || DType::index_for(len.max(lanes).max(places)) != DType::I32 {
        return Ok(None);
    }
    let blocks = if matches!(format, Format::Bsc(_)) { &blocks.transpose(1, 2)? } else { blocks };
    let (blocked, blocks) = (Lanes::<i32>::of(&narrow), blocks.contiguous()?);
    let (mut indptr, mut indices) = (Output::<i32>::new(lanes + 1)?, Output::<i32>::new(len)?);
    let mut values = Storage::scratch(blocks.dtype(), len, &Device::cpu())?;
    indptr.slice()[0] = 0;
    with_bytes!(blocks.dtype(), |T| {
        let out = (&mut indptr.slice()[1..], indices.slice(), values.as_mut_slice());
        write_cells::<T>(blocked, blocks.flat().as_slice(), [height, width], out);
    });
    let [indptr, indices] = [indptr, indices].map(|x| x.finish().cast(pattern.indices.dtype()));
    Ok(Some((Compressed::new(indptr?, indices?, places), Dense::from_storage(values, len))))
}

fn write_cells<T: Pod + Send + Sync>(
    blocked: Lanes<i32>,
    blocks: &[T],
    [height, width]: [usize; 2],
    (ends, indices, values): (&mut [i32], &mut [i32], &mut [T]),
) {
    let (size, tasks) = (height * width, blocked.tasks(2 * height * width));
    let lens = tasks.iter().map(|lanes| blocked.entries_of(lanes).len() * size);
    let parts = parallel::split_mut(ends, tasks.iter().map(|lanes| lanes.len() * height))
        .zip(parallel::split_mut(indices, lens.clone()).zip(parallel::split_mut(values, lens)));
    parallel::for_each(tasks.iter().zip(parts), |(lanes, (ends, (indices, values)))| {
        let out = (ends, indices, values);
        // A loop over so few columns would cost more than its body, unless their number is known.
        match width {
            2 => write_lanes(blocked, lanes, blocks, [height, 2], out),
            4 => write_lanes(blocked, lanes, blocks, [height, 4], out),
            8 => write_lanes(blocked, lanes, blocks, [height, 8], out),
            _ => write_lanes(blocked, lanes, blocks, [height, width], out),
        }
    });
}

#[inline(always)]
fn write_lanes<T: Copy>(
    blocked: Lanes<i32>,
    lanes: &Range<usize>,
    blocks: &[T],
    [height, width]: [usize; 2],
    (ends, indices, values): (&mut [i32], &mut [i32], &mut [T]),
) {
    let (first, mut at) = (blocked.entries_of(lanes).start * height * width, 0);
    for (lane, ends) in lanes.clone().zip(ends.chunks_exact_mut(height)) {
        let own = blocked.entries(lane);
        for (line, end) in ends.iter_mut().enumerate() {
            for (entry, &place) in own.clone().zip(&blocked.indices[own.clone()]) {
                for (index, within) in indices[at..][..width].iter_mut().zip(0..width as i32) {
                    *index = place * width as i32 + within;
                }
                let cells = &blocks[(entry * height + line) * width..][..width];
                values[at..][..width].copy_from_slice(cells);
                at += width;
            }
            *end = (first + at) as i32;
        }
    }
}

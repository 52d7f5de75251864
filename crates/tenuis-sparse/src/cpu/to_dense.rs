//! From lanes to a dense array. A task clears its part and writes its entries while that is in the
//! cache, so memory is passed over once.

use std::ops::Range;

use tenuis_core::kernel::tuning::L2_BYTES;
use tenuis_core::kernel::{Index, parallel};
use tenuis_core::{Result, Shape, with_index};
use tenuis_dense::backend::Type;
use tenuis_dense::prelude::*;

use super::Lanes;
use crate::pattern::Compressed;

/// The array of this shape, from lanes that are rows, or else the columns of one matrix. An entry's
/// values are `height` equal parts, which lie one below another.
pub(crate) fn to_dense(
    pattern: &Compressed,
    values: &Dense,
    (are_rows, height): (bool, usize),
    shape: &Shape,
) -> Result<Dense> {
    let values = values.contiguous()?;
    Dense::compute(Type::of(&values).with_shape(shape), |out| {
        let (out, values) = (out.as_mut_slice::<u8>(), values.flat().as_slice());
        let (lanes, places) = (pattern.lanes(), pattern.places);
        let size = out.len() / (lanes * height * places);
        let mut step = (L2_BYTES / 2).div_ceil(size);
        if !are_rows {
            // Each task searches all columns for its rows, so it has many of those.
            let tasks = (pattern.len() / (8 * lanes)).max(parallel::threads());
            step = step.max(places * height * lanes / tasks).next_multiple_of(height * lanes);
        }
        parallel::for_each(out.chunks_mut(step * size).enumerate(), |(task, out)| {
            let cells = task * step..task * step + out.len() / size;
            out.fill(0);
            with_index!(pattern.indices.dtype(), |I| {
                let source =
                    Source { lanes: Lanes::<I>::of(pattern), values, are_rows, height, places };
                // A copy of a known size is a move, and any other a call.
                match size {
                    1 => source.write(cells, 1, out),
                    2 => source.write(cells, 2, out),
                    4 => source.write(cells, 4, out),
                    8 => source.write(cells, 8, out),
                    16 => source.write(cells, 16, out),
                    _ => source.write(cells, size, out),
                }
            });
        });
        Ok(())
    })
}

#[derive(Clone, Copy)]
struct Source<'a, I> {
    lanes: Lanes<'a, I>,
    values: &'a [u8],
    are_rows: bool,
    height: usize,
    places: usize,
}

impl<I: Index> Source<'_, I> {
    /// Writes the entries among some neighbouring cells, which have `size` bytes each.
    #[inline(always)]
    fn write(self, cells: Range<usize>, size: usize, out: &mut [u8]) {
        if self.are_rows {
            self.by_rows(cells, size, out);
        } else {
            self.by_columns(cells, size, out);
        }
    }

    #[inline(always)]
    fn by_rows(self, cells: Range<usize>, size: usize, out: &mut [u8]) {
        let Self { lanes, values, height, places, .. } = self;
        for row in cells.start / places..cells.end.div_ceil(places) {
            let (origin, line, mut own) = (row * places, row % height, lanes.entries(row / height));
            if origin < cells.start || origin + places > cells.end {
                let indices = &lanes.indices[own.clone()];
                let before = |cell| indices.partition_point(|at| origin + at.position() < cell);
                own = own.start + before(cells.start)..own.start + before(cells.end);
            }
            for (entry, place) in own.clone().zip(&lanes.indices[own]) {
                let value = &values[(entry * height + line) * size..][..size];
                out[(origin + place.position() - cells.start) * size..][..size]
                    .copy_from_slice(value);
            }
        }
    }

    /// The cells are whole rows of entries.
    #[inline(always)]
    fn by_columns(self, cells: Range<usize>, size: usize, out: &mut [u8]) {
        let (Self { lanes, values, height, places, .. }, columns) = (self, self.lanes.count());
        let [first, end] = [cells.start, cells.end].map(|cell| cell / (height * columns));
        for column in 0..columns {
            let mut own = lanes.entries(column);
            if end - first < places {
                let before =
                    |row| lanes.indices[own.clone()].partition_point(|at| at.position() < row);
                own = own.start + before(first)..own.start + before(end);
            }
            for line in 0..height {
                for (entry, place) in own.clone().zip(&lanes.indices[own.clone()]) {
                    let value = &values[(entry * height + line) * size..][..size];
                    let row = (place.position() - first) * height + line;
                    out[(row * columns + column) * size..][..size].copy_from_slice(value);
                }
            }
        }
    }
}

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

/// The array of this shape, in which each lane is `height` rows. An entry's values are as many
/// equal parts, one for each of them.
pub(crate) fn to_dense(
    pattern: &Compressed,
    values: &Dense,
    height: usize,
    shape: &Shape,
) -> Result<Dense> {
    let values = values.contiguous()?;
    Dense::compute(Type::of(&values).with_shape(shape), |out| {
        let (out, values) = (out.as_mut_slice::<u8>(), values.flat().as_slice());
        let (places, size) =
            (pattern.places, out.len() / (pattern.lanes() * height * pattern.places));
        let step = (L2_BYTES / 2).div_ceil(size);
        parallel::for_each(out.chunks_mut(step * size).enumerate(), |(task, out)| {
            let cells = task * step..task * step + out.len() / size;
            out.fill(0);
            with_index!(pattern.indices.dtype(), |I| {
                let rows = Rows { lanes: Lanes::<I>::of(pattern), values, height, places };
                // A copy of a known size is a move, and any other a call.
                match size {
                    1 => rows.write(cells, 1, out),
                    2 => rows.write(cells, 2, out),
                    4 => rows.write(cells, 4, out),
                    8 => rows.write(cells, 8, out),
                    16 => rows.write(cells, 16, out),
                    _ => rows.write(cells, size, out),
                }
            });
        });
        Ok(())
    })
}

#[derive(Clone, Copy)]
struct Rows<'a, I> {
    lanes: Lanes<'a, I>,
    values: &'a [u8],
    height: usize,
    places: usize,
}

impl<I: Index> Rows<'_, I> {
    /// Writes the entries among some neighbouring cells, which have `size` bytes each.
    #[inline(always)]
    fn write(self, cells: Range<usize>, size: usize, out: &mut [u8]) {
        let Self { lanes, values, height, places } = self;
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
}

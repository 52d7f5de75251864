//! The product with many columns, whose time goes into arithmetic.
//!
//! A vector holds neighbouring columns of the dense factor, and a value's code picks the row that it
//! scales. So each multiplication needs a load, and the dense factor is cut into panels small enough
//! for the first-level cache. A task decodes a slice of its rows, and meets each panel with it.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use tenuis_core::Result;
use tenuis_core::kernel::simd::{Simd, Vectors};
use tenuis_core::kernel::{Workspace, parallel};
use tenuis_dense::prelude::*;

use super::{Rows, Weight};
use crate::cpu::decode::{Decode, with_decoder};
use crate::cpu::strip::{add_strip, load_strip};
use crate::padding::padded_to;
use crate::pattern::{PLACES_PER_BYTE, SLOTS_PER_BYTE, place_of};

/// The rows and the columns of a panel.
const DEPTH: usize = 64;
const WIDTH: usize = 64;

/// The rows and the most columns of a task's part of the result.
const TILE: (usize, usize) = (64, 4 * WIDTH);

/// The rows and the vectors of the sums that stay in registers.
const HEIGHT: usize = 2;
const STRIP: usize = 4;

type Panel = [[f32; WIDTH]; DEPTH];

/// The entries of one row that meet a panel, followed by zeros.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slice {
    values: [f32; DEPTH / 2],
    codes: [u8; DEPTH / PLACES_PER_BYTE],
}

pub(super) fn multiply<W: Weight>(rows: Rows<W>, x: &Dense, out: &mut [W::Sum]) -> Result<()> {
    let width = x.shape()[1];
    for columns in parallel::ranges(width, TILE.1) {
        let (panels, across) = pack(&x.narrow(columns.start, columns.len(), 1)?)?;
        let panels: &[Panel] = cast_slice(panels.flat().as_slice::<f32>());
        let height = parallel::task_len(rows.slots.len() * across * STRIP).next_multiple_of(TILE.0);
        parallel::for_each(out.chunks_mut(height * width).enumerate(), |(task, out)| {
            for (number, out) in out.chunks_mut(TILE.0 * width).enumerate() {
                let rows = rows.part(task * height + number * TILE.0, out.len() / width);
                let mut sums = Workspace::new(across * TILE.0 * WIDTH * size_of::<W::Sum>());
                sums.fill(0);
                let sums = cast_slice_mut(&mut sums);
                with_decoder!(|decoder| add_tile(decoder, rows, panels, sums));
                for (row, out) in out.chunks_exact_mut(width).enumerate() {
                    for (out, sums) in out[columns.clone()].chunks_mut(WIDTH).zip(&*sums) {
                        out.copy_from_slice(&sums[row][..out.len()]);
                    }
                }
            }
        });
    }
    Ok(())
}

/// The panels, one row of them after another, and how many such a row has.
fn pack(x: &Dense) -> Result<(Dense, usize)> {
    let x = padded_to(x, [DEPTH, WIDTH], 0)?;
    let (down, across) = (x.shape()[0] / DEPTH, x.shape()[1] / WIDTH);
    let panels = x.reshape([down, DEPTH, across, WIDTH])?.transpose(1, 2)?;
    Ok((panels.copied(DType::F32)?, across))
}

#[inline(always)]
fn add_tile<D: Decode, W: Weight>(
    decoder: D,
    rows: Rows<W>,
    panels: &[Panel],
    sums: &mut [[[W::Sum; WIDTH]; TILE.0]],
) {
    let (mut slices, height) = ([Slice::zeroed(); TILE.0], rows.iter().count());
    for (number, panels) in panels.chunks_exact(sums.len()).enumerate() {
        for (slice, (values, codes)) in slices.iter_mut().zip(rows.iter()) {
            let slot = number * DEPTH / 2;
            slice.decode(decoder, &values[slot..], &codes[slot / SLOTS_PER_BYTE..]);
        }
        let slices = slices[..height.next_multiple_of(HEIGHT)].as_chunks().0;
        for (panel, sums) in panels.iter().zip(&mut *sums) {
            for (slices, sums) in slices.iter().zip(sums.as_chunks_mut().0) {
                add_rows::<_, W>(decoder.simd(), slices, panel, sums);
            }
        }
    }
}

impl Slice {
    #[inline(always)]
    fn decode<D: Decode, W: Weight>(&mut self, decoder: D, values: &[W], codes: &[u8]) {
        let values: [W; DEPTH / 2] = zero_extended(values);
        for slot in (0..DEPTH / 2).step_by(f32::lanes::<D::Simd>()) {
            f32::store::<D::Simd>(&mut self.values[slot..], decoder.widen(&values[slot..]));
        }
        self.codes = zero_extended(codes);
    }
}

#[inline(always)]
fn zero_extended<T: Pod, const N: usize>(items: &[T]) -> [T; N] {
    if let Some(first) = items.first_chunk() {
        return *first;
    }
    let mut extended = [T::zeroed(); N];
    extended[..items.len()].copy_from_slice(items);
    extended
}

#[inline(always)]
fn add_rows<S: Simd, W: Weight>(
    simd: S,
    slices: &[Slice; HEIGHT],
    panel: &Panel,
    sums: &mut [[W::Sum; WIDTH]; HEIGHT],
) {
    let len = STRIP * f32::lanes::<S>();
    for left in (0..WIDTH).step_by(len) {
        let mut parts = [[S::f32s::zeroed(); STRIP]; HEIGHT];
        for (byte, choices) in panel.as_chunks::<PLACES_PER_BYTE>().0.iter().enumerate() {
            for slot in 0..SLOTS_PER_BYTE {
                for (slice, part) in slices.iter().zip(&mut parts) {
                    let row = &choices[place_of(slot, slice.codes[byte])][left..];
                    let value = slice.values[byte * SLOTS_PER_BYTE + slot];
                    add_strip(simd, value, load_strip::<f32, S, STRIP>(simd, row, len), part);
                }
            }
        }
        for (sums, part) in sums.iter_mut().zip(&parts) {
            for (sum, &part) in sums[left..].iter_mut().zip(cast_slice::<_, f32>(part)) {
                *sum = W::add(*sum, part);
            }
        }
    }
}

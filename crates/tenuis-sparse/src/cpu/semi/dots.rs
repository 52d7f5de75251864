//! The product with a few columns, whose time goes into reading the matrix.
//!
//! A vector holds neighbouring values of one row, and their codes permute the column to meet them.

use bytemuck::Zeroable;
use tenuis_core::Result;
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::simd::{Vectors, prefetch};
use tenuis_core::kernel::tuning::SEMI_PREFETCH_BYTES;
use tenuis_dense::prelude::*;

use super::{EXACT_TERMS, Rows, Weight};
use crate::cpu::decode::{Decode, Vector, with_decoder};
use crate::pattern::{SLOTS_PER_BYTE, place_of};

/// Sums that grow side by side, so that none waits for its last addition.
const CHAINS: usize = 2;

pub(super) fn multiply<W: Weight>(rows: Rows<W>, x: &Dense, out: &mut [W::Sum]) -> Result<()> {
    let (&[places, width], columns) = (x.shape(), x.t()?) else { unreachable!("it is a matrix") };
    let columns = columns.packed(DType::F32)?;
    let columns: &[f32] = columns.flat().as_slice();
    // A task's rows stay in the cache while the columns take turns.
    parallel::for_each_rows(out, width, rows.slots.len() / 2, |first, out| {
        let rows = rows.part(first, out.len() / width);
        with_decoder!(|decoder| for (at, column) in columns.chunks_exact(places).enumerate() {
            for ((values, codes), out) in rows.iter().zip(out.chunks_exact_mut(width)) {
                out[at] = dot(decoder, values, codes, column);
            }
        });
    });
    Ok(())
}

#[inline(always)]
fn dot<D: Decode, W: Weight>(decoder: D, values: &[W], codes: &[u8], column: &[f32]) -> W::Sum {
    let (most, mut sum) =
        (if W::DTYPE.is_float() { values.len() } else { EXACT_TERMS }, W::Sum::zeroed());
    for (number, values) in values.chunks(most).enumerate() {
        let start = number * most;
        let part =
            short_dot(decoder, values, &codes[start / SLOTS_PER_BYTE..], &column[2 * start..]);
        sum = W::add(sum, part);
    }
    sum
}

#[inline(always)]
fn short_dot<D: Decode, W: Weight>(decoder: D, values: &[W], codes: &[u8], column: &[f32]) -> f32 {
    let (simd, lanes) = (decoder.simd(), f32::lanes::<D::Simd>());
    let (step, mut sums) = (CHAINS * lanes, [Vector::<D>::zeroed(); CHAINS]);
    let steps = values.chunks_exact(step).zip(codes.chunks_exact(step / SLOTS_PER_BYTE));
    let steps = steps.zip(column.chunks_exact(2 * step));
    let done = steps.len() * step;
    for ((values, codes), places) in steps {
        prefetch(values.as_ptr().wrapping_byte_add(SEMI_PREFETCH_BYTES));
        for (chain, sum) in sums.iter_mut().enumerate() {
            let slot = chain * lanes;
            let chosen = decoder.choose(&codes[slot / SLOTS_PER_BYTE..], &places[2 * slot..]);
            *sum = f32::vector_mul_add(simd, [decoder.widen(&values[slot..]), chosen], *sum);
        }
    }
    let mut total = f32::total(simd, f32::vector_add(simd, sums[0], sums[1]));
    for (slot, &value) in values.iter().enumerate().skip(done) {
        total += Into::<f32>::into(value) * column[place_of(slot, codes[slot / SLOTS_PER_BYTE])];
    }
    total
}

//! Marking and collecting the non-zeros in one pass.

use std::arch::x86_64::__m512i;

use bytemuck::{cast, cast_slice, cast_slice_mut};
use tenuis_core::Result;
use tenuis_core::kernel::simd::{Level, level, once};
use tenuis_core::kernel::tuning::FROM_DENSE_PIECE;
use tenuis_core::kernel::{Workspace, reserve};

use super::Word;

const LANES: usize = 16;

/// [`collect`](super::collect) for long lanes of four-byte elements, by the instruction that packs the
/// chosen elements of a vector.
pub(super) fn collect<T: Word>(
    (dense, significant): (&[T], T),
    places: usize,
    lens: &mut [i32],
) -> Result<Option<(Vec<i32>, Vec<T>)>> {
    let Level::Avx512(simd) = level() else { return Ok(None) };
    if size_of::<T>() != size_of::<i32>() || places < 4 * LANES {
        return Ok(None);
    }
    let (mut indices, mut values) =
        (Vec::with_capacity(FROM_DENSE_PIECE), Vec::with_capacity(FROM_DENSE_PIECE));
    let mut stage = Workspace::new(2 * FROM_DENSE_PIECE * size_of::<i32>());
    let (new_indices, new_values) =
        cast_slice_mut::<u8, i32>(&mut stage).split_at_mut(FROM_DENSE_PIECE);
    for (lane, len) in cast_slice::<T, i32>(dense).chunks(places).zip(lens) {
        let before = indices.len();
        for (first, piece) in (0..).step_by(FROM_DENSE_PIECE).zip(lane.chunks(FROM_DENSE_PIECE)) {
            let count = simd.vectorize(once(
                #[inline(always)]
                || pack(simd, first, (piece, cast(significant)), [new_indices, new_values]),
            ));
            reserve(&mut indices, count)?;
            reserve(&mut values, count)?;
            indices.extend_from_slice(&new_indices[..count]);
            values.extend_from_slice(cast_slice(&new_values[..count]));
        }
        *len = (indices.len() - before) as i32;
    }
    Ok(Some((indices, values)))
}

/// Writes the places, from `first` on, and the bits of the non-zeros, and returns their number.
#[inline(always)]
fn pack(
    simd: pulp::x86::V4,
    first: usize,
    (bits, significant): (&[i32], i32),
    [indices, values]: [&mut [i32]; 2],
) -> usize {
    let (avx, (runs, rest), mut last) = (simd.avx512f, bits.as_chunks::<LANES>(), [0; LANES]);
    last[..rest.len()].copy_from_slice(rest);
    let offsets: __m512i = cast(std::array::from_fn::<_, LANES, _>(|offset| offset as i32));
    let (significant, mut count) = (avx._mm512_set1_epi32(significant), 0);
    for number in 0..bits.len().div_ceil(LANES) {
        let run = cast(*runs.get(number).unwrap_or(&last));
        let start = avx._mm512_set1_epi32((first + number * LANES) as i32);
        let places = avx._mm512_add_epi32(start, offsets);
        let chosen = avx._mm512_test_epi32_mask(run, significant);
        let packed = [
            avx._mm512_mask_compress_epi32(places, chosen, places),
            avx._mm512_mask_compress_epi32(run, chosen, run),
        ];
        indices[count..][..LANES].copy_from_slice(cast_slice(&packed[..1]));
        values[count..][..LANES].copy_from_slice(cast_slice(&packed[1..]));
        count += chosen.count_ones() as usize;
    }
    count
}

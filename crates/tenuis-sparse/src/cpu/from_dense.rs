//! From a dense matrix to CSR or CSC: a task marks its non-zeros in bits, then collects them from
//! the cache. AVX-512 does both at once.

use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::{Buffer, parallel, reserve, try_collect};
use tenuis_core::{Result, with_type};
use tenuis_dense::prelude::*;

use super::bits::list_bits;
use super::{Output, Real, accumulate, is_tuned};
use crate::format::Structure;
use crate::pattern::Compressed;
use crate::sparse::Sparse;

pub(crate) fn from_dense(x: &Dense, structure: Structure) -> Result<Option<Sparse>> {
    let (dtype, size) = (x.dtype(), x.layout().size());
    let is_matrix = x.ndim() == 2 && [Structure::CSR, Structure::CSC].contains(&structure);
    let is_modest = size > 0 && DType::index_for(size) == DType::I32 && !x.layout().is_broadcast();
    if !is_matrix || !is_modest || !is_tuned(dtype, x.device()) {
        return Ok(None);
    }
    let lanes = if structure == Structure::CSR { x.contiguous()? } else { x.t()?.contiguous()? };
    let (pattern, values) = with_type!(dtype in [F32, F64], |T| compress::<T>(lanes.flat().as_slice(), lanes.shape()[1]))?;
    Ok(Some(Sparse::new(x.shape(), structure, pattern, values)))
}

fn compress<T: Real>(dense: &[T], places: usize) -> Result<(Compressed, Dense)> {
    let (mut indptr, step) =
        (Output::<i32>::new(dense.len() / places + 1)?, parallel::task_len(places));
    let tasks = dense.chunks(step * places).zip(indptr.slice()[1..].chunks_mut(step));
    let pieces = parallel::map(tasks, |(dense, lens)| collect(dense, places, lens));
    let pieces = try_collect(pieces.into_iter())?;

    let total = accumulate(indptr.slice());
    let (mut indices, mut values) = (Output::new(total)?, Output::new(total)?);
    let lens = pieces.iter().map(|(indices, _)| indices.len());
    let parts = parallel::split_mut(indices.slice(), lens.clone())
        .zip(parallel::split_mut(values.slice(), lens));
    parallel::for_each(pieces.iter().zip(parts), |(piece, (indices, values))| {
        indices.copy_from_slice(&piece.0);
        values.copy_from_slice(&piece.1);
    });
    Ok((Compressed::new(indptr.finish(), indices.finish(), places), values.finish()))
}

/// The places and values of the non-zeros of some lanes, whose counts go to `lens`.
fn collect<T: Real>(dense: &[T], places: usize, lens: &mut [i32]) -> Result<(Vec<i32>, Vec<T>)> {
    #[cfg(target_arch = "x86_64")]
    if let Some(found) = avx512::collect(dense, places, lens)? {
        return Ok(found);
    }
    let words = places.div_ceil(64);
    let marks = &mut *Buffer::<u64>::scratch(lens.len() * words)?;
    vectorize(
        #[inline(always)]
        |_| {
            for ((lane, marks), len) in
                dense.chunks(places).zip(marks.chunks_mut(words)).zip(&mut *lens)
            {
                let (whole, rest) = lane.as_chunks::<64>();
                marks[words - 1] = nonzero_bits(rest);
                for (mark, run) in marks.iter_mut().zip(whole) {
                    *mark = nonzero_bits(run);
                }
                *len = marks.iter().map(|mark| mark.count_ones() as i32).sum();
            }
            let total = lens.iter().sum::<i32>() as usize;
            let (mut indices, mut values) = (Vec::new(), Vec::new());
            reserve(&mut indices, total + SPARE)?;
            reserve(&mut values, total)?;
            indices.resize(total + SPARE, 0);
            for (lane, marks) in dense.chunks(places).zip(marks.chunks(words)) {
                let found = list_bits::<i32, SPARE>(marks, &mut indices[values.len()..]);
                values.extend(found.iter().map(|&place| lane[place as usize]));
            }
            indices.truncate(total);
            Ok((indices, values))
        },
    )
}

/// How far past its end a list of bits may be written.
const SPARE: usize = 8;

#[inline(always)]
fn nonzero_bits<T: Real>(run: &[T]) -> u64 {
    run.iter().zip(0..).fold(0, |bits, (&value, bit)| bits | u64::from(value != T::zero()) << bit)
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::__m512i;

    use bytemuck::{cast, cast_slice, cast_slice_mut};
    use tenuis_core::kernel::simd::{Level, level, once};
    use tenuis_core::kernel::tuning::FROM_DENSE_PIECE;
    use tenuis_core::kernel::{Workspace, reserve};
    use tenuis_core::{DType, Result};

    use super::Real;

    const LANES: usize = 16;

    /// [`collect`](super::collect) for long lanes of `f32`, by the instruction that packs the
    /// chosen elements of a vector.
    pub(super) fn collect<T: Real>(
        dense: &[T],
        places: usize,
        lens: &mut [i32],
    ) -> Result<Option<(Vec<i32>, Vec<T>)>> {
        let Level::Avx512(simd) = level() else { return Ok(None) };
        if T::DTYPE != DType::F32 || places < 4 * LANES {
            return Ok(None);
        }
        let (mut indices, mut values) =
            (Vec::with_capacity(FROM_DENSE_PIECE), Vec::with_capacity(FROM_DENSE_PIECE));
        let mut stage = Workspace::new(2 * FROM_DENSE_PIECE * size_of::<i32>());
        let (new_indices, new_values) =
            cast_slice_mut::<u8, i32>(&mut stage).split_at_mut(FROM_DENSE_PIECE);
        for (lane, len) in cast_slice::<T, i32>(dense).chunks(places).zip(lens) {
            let before = indices.len();
            for (first, piece) in (0..).step_by(FROM_DENSE_PIECE).zip(lane.chunks(FROM_DENSE_PIECE))
            {
                let count = simd.vectorize(once(
                    #[inline(always)]
                    || pack(simd, first, piece, [new_indices, new_values]),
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
        bits: &[i32],
        [indices, values]: [&mut [i32]; 2],
    ) -> usize {
        let (avx, (runs, rest), mut last) = (simd.avx512f, bits.as_chunks::<LANES>(), [0; LANES]);
        last[..rest.len()].copy_from_slice(rest);
        let offsets: __m512i = cast(std::array::from_fn::<_, LANES, _>(|offset| offset as i32));
        let (all_but_sign, mut count) = (avx._mm512_set1_epi32(i32::MAX), 0);
        for number in 0..bits.len().div_ceil(LANES) {
            let run = cast(*runs.get(number).unwrap_or(&last));
            let start = avx._mm512_set1_epi32((first + number * LANES) as i32);
            let places = avx._mm512_add_epi32(start, offsets);
            let chosen = avx._mm512_test_epi32_mask(run, all_but_sign);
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
}

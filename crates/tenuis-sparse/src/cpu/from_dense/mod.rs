//! From a dense matrix to CSR or CSC: a task marks its non-zeros in bits, then collects them from
//! the cache. AVX-512 does both at once.

#[cfg(target_arch = "x86_64")]
mod avx512;

use bytemuck::Pod;
use num_traits::PrimInt;
use tenuis_core::Result;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::{Buffer, Storage, parallel, reserve, try_collect};
use tenuis_dense::prelude::*;

use super::bits::list_bits;
use super::{Output, accumulate};
use crate::format::{Format, Structure};
use crate::pattern::Compressed;
use crate::sparse::Sparse;

/// The bits of an element.
trait Word: Pod + PrimInt + Send + Sync {}

impl<T: Pod + PrimInt + Send + Sync> Word for T {}

/// The non-zeros as CSR or CSC, whichever way they lie in memory, if `goal` has no dense axes.
pub(crate) fn from_dense(x: &Dense, goal: Structure) -> Result<Option<Sparse>> {
    let (dtype, size, rank) = (x.dtype(), x.layout().size(), x.ndim());
    let is_modest = size > 0 && DType::index_for(size) == DType::I32 && !x.layout().is_broadcast();
    if rank < 2 || goal.indexed < rank || !is_modest || dtype.is_complex() || !x.device().is_cpu() {
        return Ok(None);
    }
    let (format, lanes) = match x.t()? {
        columns if columns.is_contiguous() && !x.is_contiguous() => (Format::Csc, columns),
        _ => (Format::Csr, x.contiguous()?),
    };
    let (pattern, values) = match dtype.size() {
        1 => compress::<u8>(&lanes),
        2 => compress::<u16>(&lanes),
        4 => compress::<u32>(&lanes),
        _ => compress::<u64>(&lanes),
    }?;
    Ok(Some(Sparse::new(x.shape(), Structure { format, indexed: rank }, pattern, values)))
}

fn compress<T: Word>(lanes: &Dense) -> Result<(Compressed, Dense)> {
    let (dense, places) = (lanes.flat().as_slice::<T>(), lanes.shape()[lanes.ndim() - 1]);
    // A float's sign does not keep it from being zero.
    let significant = T::max_value() >> usize::from(lanes.dtype().is_float());
    let (mut indptr, step) =
        (Output::<i32>::new(dense.len() / places + 1)?, parallel::task_len(places));
    let tasks = dense.chunks(step * places).zip(indptr.slice()[1..].chunks_mut(step));
    let pieces = parallel::map(tasks, |(dense, lens)| collect((dense, significant), places, lens));
    let pieces = try_collect(pieces.into_iter())?;

    let total = accumulate(indptr.slice());
    let mut indices = Output::new(total)?;
    let mut values = Storage::scratch(lanes.dtype(), total, lanes.device())?;
    let lens = pieces.iter().map(|(indices, _)| indices.len());
    let parts = parallel::split_mut(indices.slice(), lens.clone())
        .zip(parallel::split_mut(values.as_mut_slice::<T>(), lens));
    parallel::for_each(pieces.iter().zip(parts), |(piece, (indices, values))| {
        indices.copy_from_slice(&piece.0);
        values.copy_from_slice(&piece.1);
    });
    Ok((
        Compressed::new(indptr.finish(), indices.finish(), places),
        Dense::from_storage(values, total),
    ))
}

/// The places and values of the non-zeros of some lanes, whose counts go to `lens`.
fn collect<T: Word>(
    (dense, significant): (&[T], T),
    places: usize,
    lens: &mut [i32],
) -> Result<(Vec<i32>, Vec<T>)> {
    #[cfg(target_arch = "x86_64")]
    if let Some(found) = avx512::collect((dense, significant), places, lens)? {
        return Ok(found);
    }
    let words = places.div_ceil(64);
    let marks = &mut *Buffer::<u64>::scratch(lens.len() * words)?;
    vectorize(
        #[inline(always)]
        move |_| {
            for ((lane, marks), len) in
                dense.chunks(places).zip(marks.chunks_mut(words)).zip(&mut *lens)
            {
                let (whole, rest) = lane.as_chunks::<64>();
                marks[words - 1] = nonzero_bits(rest, significant);
                for (mark, run) in marks.iter_mut().zip(whole) {
                    *mark = nonzero_bits(run, significant);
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
fn nonzero_bits<T: Word>(run: &[T], significant: T) -> u64 {
    run.iter()
        .zip(0..)
        .fold(0, |bits, (&value, bit)| bits | u64::from(value & significant != T::zero()) << bit)
}

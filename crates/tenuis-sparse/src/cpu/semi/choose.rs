//! Choosing which places of each group to keep.

use std::array::from_fn;

use bytemuck::Pod;
use tenuis_core::Result;
use tenuis_core::kernel::parallel;
use tenuis_dense::prelude::*;

use crate::cpu::Output;
use crate::pattern::{GROUP, PLACES_PER_BYTE};

/// The codes of the higher half of each `run` of a matrix of scores, which have no sign bit. Their
/// bits then compare as they do, and NaN is highest.
pub(crate) fn highest(scores: &Dense, run: usize) -> Result<Dense> {
    let scores = &scores.contiguous()?;
    match scores.dtype().size() {
        1 => codes::<u8>(scores, run),
        2 => codes::<u16>(scores, run),
        4 => codes::<u32>(scores, run),
        _ => codes::<u64>(scores, run),
    }
}

fn codes<T: Pod + Ord + Sync>(scores: &Dense, run: usize) -> Result<Dense> {
    let (lanes, places) = (scores.shape()[0], scores.shape()[1]);
    let (scores, bytes) = (scores.flat().as_slice::<T>(), places.div_ceil(PLACES_PER_BYTE));
    let mut out = Output::<u8>::new([lanes, bytes])?;
    parallel::for_each_rows(out.slice(), bytes, 2 * places, move |first, out| {
        for (codes, lane) in out.chunks_mut(bytes).zip(scores[first * places..].chunks(places)) {
            let (whole, rest) = lane.as_chunks::<PLACES_PER_BYTE>();
            // The first wins a tie, so these zeros lose.
            let last = from_fn(|at| rest.get(at).copied().unwrap_or(T::zeroed()));
            codes[bytes - 1] = byte_of(last, run);
            codes.iter_mut().zip(whole).for_each(|(code, &scores)| *code = byte_of(scores, run));
        }
    });
    Ok(out.finish())
}

#[inline(always)]
fn byte_of<T: Ord + Copy>([a, b, c, d, e, f, g, h]: [T; PLACES_PER_BYTE], run: usize) -> u8 {
    pair_of([a, b, c, d], run) | pair_of([e, f, g, h], run) << 4
}

/// The two codes of a group.
#[inline(always)]
fn pair_of<T: Ord + Copy>(scores: [T; GROUP], run: usize) -> u8 {
    let beats = |later: usize, earlier: usize| u8::from(scores[later] > scores[earlier]);
    if run < GROUP {
        return beats(1, 0) | (2 + beats(3, 2)) << 2;
    }
    let is_kept = |at: usize| {
        let earlier: u8 = (0..at).map(|other| 1 - beats(at, other)).sum();
        u8::from(earlier + (at + 1..GROUP).map(|other| beats(other, at)).sum::<u8>() < 2)
    };
    let [a, b, c, d] = from_fn(is_kept);
    let (first, second) = ((1 - a) * (2 - b), 3 - (1 - d) * (2 - c));
    first | second << 2
}

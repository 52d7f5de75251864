//! The place of each entry, as an index.

use tenuis_core::Result;
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::simd::vectorize;
use tenuis_dense::prelude::*;

use crate::cpu::Output;
use crate::pattern::{GROUP, Grouped, SLOTS_PER_BYTE, place_of};

/// The slots whose codes fill a word.
const SLOTS: usize = 4 * SLOTS_PER_BYTE;

/// The `i32` places of the entries of all lanes.
pub(crate) fn places(pattern: &Grouped) -> Result<Dense> {
    let (codes, kept) = (pattern.codes.contiguous()?, pattern.kept);
    let (bytes, codes) = (codes.shape()[1], codes.flat().as_slice::<u8>());
    let mut out = Output::<i32>::new(pattern.lanes() * kept)?;
    parallel::for_each_rows(out.slice(), kept, kept, |first, out| {
        vectorize(
            #[inline(always)]
            |_| {
                for (out, codes) in out.chunks_mut(kept).zip(codes[first * bytes..].chunks(bytes)) {
                    decode_lane(codes, out);
                }
            },
        );
    });
    Ok(out.finish())
}

#[inline(always)]
fn decode_lane(codes: &[u8], out: &mut [i32]) {
    let (runs, rest) = out.as_chunks_mut::<SLOTS>();
    let (done, mut start) = (runs.len() * SLOTS, 0);
    for (run, &word) in runs.iter_mut().zip(codes.as_chunks().0) {
        // Hiding the word keeps the compiler from vectorising across words, which needs scatters.
        let word = std::hint::black_box(u32::from_le_bytes(word));
        for (slot, place) in run.iter_mut().enumerate() {
            *place = start + (slot / 2 * GROUP) as i32 + (word >> (2 * slot) & 3) as i32;
        }
        start += (SLOTS / 2 * GROUP) as i32;
    }
    for (slot, place) in (done..).zip(rest) {
        *place = place_of(slot, codes[slot / SLOTS_PER_BYTE]) as i32;
    }
}

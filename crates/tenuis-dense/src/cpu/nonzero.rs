//! Where a mask is true.

use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::tuning::RANDOM_ACCESS_COST;
use tenuis_core::kernel::{Storage, parallel};
use tenuis_core::{DType, Device, Result};

use super::bits::SET_BITS_FIRST;

/// The flags that are turned into the bits of one word.
const WORD: usize = u64::BITS as usize;

pub(super) fn nonzero(mask: &[u8]) -> Result<Storage> {
    let pieces = || mask.chunks(parallel::TASK_COST);
    let counts = parallel::map(pieces(), count_true);
    let mut out = Storage::scratch(DType::I64, counts.iter().sum(), &Device::cpu())?;
    let parts = parallel::split_mut(out.as_mut_slice::<i64>(), counts.iter().copied());
    parallel::for_each(parts.zip(pieces()).enumerate(), |(task, (out, piece))| {
        vectorize(
            #[inline(always)]
            |_| list(piece, (task * parallel::TASK_COST) as i64, out),
        );
    });
    Ok(out)
}

/// How many of the flags, each 0 or 1, are 1.
#[inline]
pub(super) fn count_true(flags: &[u8]) -> usize {
    /// Adds the four pairs of bytes of a word into its top pair.
    const TOTAL: u64 = 0x0001_0001_0001_0001;
    const EVEN: u64 = 0xff * TOTAL;
    let (words, rest) = flags.as_chunks::<8>();
    let mut count = rest.iter().filter(|&&flag| flag != 0).count();
    // No byte of so many words' sum overflows.
    for words in words.chunks(128) {
        let sums = words.iter().fold(0, |sums, &word| sums + u64::from_ne_bytes(word));
        count += (((sums & EVEN) + (sums >> 8 & EVEN)).wrapping_mul(TOTAL) >> 48) as usize;
    }
    count
}

/// Writes the positions of the true flags, the first of which is at `start`.
#[inline(always)]
fn list(mut flags: &[u8], mut start: i64, mut out: &mut [i64]) {
    while let Some((word, rest)) = flags.split_first_chunk::<WORD>()
        && !out.is_empty()
    {
        let (mut bits, mut found) = (as_bits(word), 0);
        if bits.count_ones() <= 4 || out.len() < WORD {
            while bits != 0 {
                out[found] = start + i64::from(bits.trailing_zeros());
                (bits, found) = (bits & (bits - 1), found + 1);
            }
        } else {
            // Eight positions are written and only the wanted ones are kept, which needs no branch.
            for (byte, first) in bits.to_le_bytes().into_iter().zip((start..).step_by(8)) {
                let places = &SET_BITS_FIRST[usize::from(byte)];
                let positions: [i64; 8] = std::array::from_fn(|at| first + i64::from(places[at]));
                out[found..][..8].copy_from_slice(&positions);
                found += byte.count_ones() as usize;
            }
        }
        (flags, start, out) = (rest, start + WORD as i64, &mut out[found..]);
    }
    let positions = (start..).zip(flags).filter(|&(_, &flag)| flag != 0);
    out.iter_mut().zip(positions).for_each(|(out, (position, _))| *out = position);
}

#[inline(always)]
fn as_bits(flags: &[u8; WORD]) -> u64 {
    /// Moves the lowest bit of each byte to the top byte.
    const COLLECT: u64 = 0x0102_0408_1020_4080;
    let mut bits = 0;
    for (number, &eight) in flags.as_chunks::<8>().0.iter().enumerate() {
        bits |= u64::from_le_bytes(eight).wrapping_mul(COLLECT) >> 56 << (8 * number);
    }
    bits
}

/// Writes the coordinates in `shape`, which has two axes or more, of ascending positions.
pub(crate) fn unravel(positions: &[i64], shape: &[usize], out: &mut [i64]) {
    let (rank, width) = (shape.len(), shape[shape.len() - 1] as i64);
    parallel::for_each_rows(out, rank, RANDOM_ACCESS_COST, |first, mut out| {
        let mut positions = &positions[first..][..out.len() / rank];
        // Those of one row share all other coordinates, which spares their divisions.
        while let Some(&position) = positions.first() {
            let mut rest = position as usize;
            for (coordinate, &len) in out[..rank].iter_mut().zip(shape).rev() {
                (*coordinate, rest) = ((rest % len) as i64, rest / len);
            }
            let row_start = position - out[rank - 1];
            let count = positions.iter().take_while(|&&other| other - row_start < width).count();
            let row;
            (row, out) = std::mem::take(&mut out).split_at_mut(count * rank);
            for axis in 0..rank - 1 {
                let shared = row[axis];
                row.chunks_exact_mut(rank).for_each(|coordinates| coordinates[axis] = shared);
            }
            for (coordinates, position) in row.chunks_exact_mut(rank).zip(positions) {
                coordinates[rank - 1] = position - row_start;
            }
            positions = &positions[count..];
        }
    });
}

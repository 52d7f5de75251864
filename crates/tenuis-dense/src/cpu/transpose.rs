//! Gathering a tile whose columns lie side by side, in squares that fit the registers.

use bytemuck::Pod;
use tenuis_core::kernel::Workspace;
#[cfg(target_arch = "x86_64")]
use tenuis_core::kernel::simd::{Level, level};
use tenuis_core::kernel::tuning::PREFETCH_ROWS;

use super::strided::{prefetch_start, step};

/// The side of a square.
pub(super) const SQUARE: usize = 8;

type Square<T> = [[T; SQUARE]; SQUARE];

/// The tile has at least [`SQUARE`] rows and columns. The columns lie along any number of axes.
pub(super) fn transpose<T: Pod>(
    source: &[T],
    offset: usize,
    axes: &[(usize, isize)],
    out: &mut [T],
) {
    let columns: usize = axes.iter().map(|axis| axis.0).product();
    let mut workspace = Workspace::new(columns * size_of::<usize>());
    let starts: &mut [usize] = bytemuck::cast_slice_mut(&mut workspace);
    let (&(mut known, stride), outer) = axes.split_last().expect("there are columns");
    (0..known).for_each(|column| starts[column] = step(offset, column, stride));
    for &(len, stride) in outer.iter().rev() {
        let (first, rest) = starts.split_at_mut(known);
        for (number, copy) in (1..len).zip(rest.chunks_exact_mut(known)) {
            copy.iter_mut()
                .zip(&*first)
                .for_each(|(copy, &start)| *copy = step(start, number, stride));
        }
        known *= len;
    }
    #[cfg(target_arch = "x86_64")]
    if const { size_of::<T>() == 4 } {
        let simd = match level() {
            Level::Portable => None,
            Level::Avx2(simd) => Some(simd),
            Level::Avx512(simd) => Some(*simd),
        };
        if let Some(simd) = simd {
            return simd.vectorize(
                #[inline(always)]
                || {
                    by_squares(
                        source,
                        starts,
                        out,
                        #[inline(always)]
                        |square| turn_words(simd, square),
                    );
                },
            );
        }
    }
    by_squares(source, starts, out, |square| {
        std::array::from_fn(|row| std::array::from_fn(|column| square[column][row]))
    });
}

#[inline(always)]
fn by_squares<T: Pod>(
    source: &[T],
    starts: &[usize],
    out: &mut [T],
    turn: impl Fn(Square<T>) -> Square<T>,
) {
    let (rows, columns) = (out.len() / starts.len(), starts.len());
    // The last square of a line overlaps the one before it.
    let corners = |len: usize| (0..len).step_by(SQUARE).map(move |start| start.min(len - SQUARE));
    for left in corners(columns) {
        let mut lines = [source; SQUARE];
        for (column, line) in (left..).zip(&mut lines) {
            *line = &source[starts[column]..][..rows];
            if let Some(&ahead) = starts.get(column + PREFETCH_ROWS) {
                prefetch_start(source.as_ptr().wrapping_add(ahead), rows);
            }
        }
        for top in corners(rows) {
            let mut square = [[T::zeroed(); SQUARE]; SQUARE];
            for (column, line) in square.iter_mut().zip(lines) {
                column.copy_from_slice(&line[top..][..SQUARE]);
            }
            let out = &mut out[top * columns + left..];
            for (row, values) in turn(square).iter().enumerate() {
                out[row * columns..][..SQUARE].copy_from_slice(values);
            }
        }
    }
}

/// Transposes 4-byte elements by interleaving single ones, then pairs, then halves of a line.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn turn_words<T: Pod>(simd: pulp::x86::V3, square: Square<T>) -> Square<T> {
    let avx = simd.avx;
    let mut lines: [std::arch::x86_64::__m256; SQUARE] = bytemuck::cast(square);
    for half in lines.as_chunks_mut().0 {
        let [a, b, c, d] = *half;
        let (ab_low, ab_high) = (avx._mm256_unpacklo_ps(a, b), avx._mm256_unpackhi_ps(a, b));
        let (cd_low, cd_high) = (avx._mm256_unpacklo_ps(c, d), avx._mm256_unpackhi_ps(c, d));
        *half = [
            avx._mm256_shuffle_ps::<0x44>(ab_low, cd_low),
            avx._mm256_shuffle_ps::<0xee>(ab_low, cd_low),
            avx._mm256_shuffle_ps::<0x44>(ab_high, cd_high),
            avx._mm256_shuffle_ps::<0xee>(ab_high, cd_high),
        ];
    }
    for line in 0..SQUARE / 2 {
        let (upper, lower) = (lines[line], lines[line + SQUARE / 2]);
        lines[line] = avx._mm256_permute2f128_ps::<0x20>(upper, lower);
        lines[line + SQUARE / 2] = avx._mm256_permute2f128_ps::<0x31>(upper, lower);
    }
    bytemuck::cast(lines)
}

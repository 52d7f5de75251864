//! Copies that move runs of bytes: joining arrays, and triangles of matrices.

use std::ops::Range;

use tenuis_core::kernel::parallel;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::tuning::{COPY_TASK_BYTES, JOINED_ROWS, L1_BYTES};

use super::strided::step;

/// Evaluates a body with `$copy` as a function that copies `$bytes`. A call of the library's would
/// cost a short row more than its bytes do.
macro_rules! with_row_copy {
    ($bytes:expr, |$copy:ident| $body:expr) => {
        with_row_copy!($bytes, $copy, $body; 1..=2 => 1, 3..=4 => 2, 5..=8 => 4, 9..=16 => 8,
            17..=32 => 16, 33..=64 => 32, 65..=128 => 64)
    };
    ($bytes:expr, $copy:ident, $body:expr; $($lens:pat => $end:literal),*) => {
        match $bytes {
            $($lens => {
                let $copy = $crate::cpu::rows::copy_ends::<$end>;
                $body
            })*
            _ => {
                let $copy = <[u8]>::copy_from_slice;
                $body
            }
        }
    };
}
pub(super) use with_row_copy;

/// Copies `END` to twice as many bytes.
#[inline(always)]
pub(super) fn copy_ends<const END: usize>(out: &mut [u8], row: &[u8]) {
    let last = row.len() - END;
    out[..END].copy_from_slice(&row[..END]);
    out[last..][..END].copy_from_slice(&row[last..][..END]);
}

/// What one array gives to each row of a joined one. All lengths are in bytes.
pub(crate) struct Band<'a> {
    pub(crate) bytes: &'a [u8],
    /// Where its first row starts in those, and the step to the next.
    pub(crate) offset: usize,
    pub(crate) stride: isize,
    /// Its place in a joined row, which is not empty.
    pub(crate) columns: Range<usize>,
}

/// Writes the bands, which fill a row from left to right.
pub(crate) fn join(bands: &[Band], out: &mut [u8]) {
    let width = bands[bands.len() - 1].columns.end;
    if width > COPY_TASK_BYTES / 4 && (out.len() == width || width / bands.len() > 256) {
        let tasks = out.chunks_mut(COPY_TASK_BYTES).enumerate();
        return parallel::for_each(tasks, |(task, out)| {
            join_run(bands, task * COPY_TASK_BYTES, out);
        });
    }
    // Each band passes over a block of rows, which stays in the cache.
    let block = (L1_BYTES / 2 / width).max(JOINED_ROWS);
    let rows = (COPY_TASK_BYTES / width).max(1).next_multiple_of(block);
    parallel::for_each(out.chunks_mut(rows * width).enumerate(), |(task, out)| {
        let words = bands.iter().all(|band| band.columns.len() == 4 && band.stride == 4);
        match bands.len() {
            2 if words => return interleave::<2>(bands, task * rows, out),
            3 if words => return interleave::<3>(bands, task * rows, out),
            4 if words => return interleave::<4>(bands, task * rows, out),
            _ => {}
        }
        for (first, out) in (task * rows..).step_by(block).zip(out.chunks_mut(block * width)) {
            for Band { bytes, offset, stride, columns } in bands {
                let (len, mut start) = (columns.len(), step(*offset, first, *stride));
                with_row_copy!(len, |copy| for out in out.chunks_exact_mut(width) {
                    copy(&mut out[columns.start..][..len], &bytes[start..][..len]);
                    start = start.wrapping_add_signed(*stride);
                });
            }
        }
    });
}

/// Rows of one word from each band, from row `first` on, which shuffles make many at a time.
fn interleave<const BANDS: usize>(bands: &[Band], first: usize, out: &mut [u8]) {
    vectorize(
        #[inline(always)]
        |_| {
            let rows = out.as_chunks_mut::<4>().0.as_chunks_mut::<BANDS>().0;
            let mut words = [&[][..]; BANDS];
            for (words, band) in words.iter_mut().zip(bands) {
                *words = &band.bytes[band.offset..].as_chunks::<4>().0[first..][..rows.len()];
            }
            for (number, row) in rows.iter_mut().enumerate() {
                for (out, words) in row.iter_mut().zip(words) {
                    *out = words[number];
                }
            }
        },
    );
}

/// Writes the result's bytes from number `first` on, in their order.
fn join_run(bands: &[Band], first: usize, mut out: &mut [u8]) {
    let width = bands[bands.len() - 1].columns.end;
    let (mut row, mut column) = (first / width, first % width);
    let mut number = bands.partition_point(|band| band.columns.end <= column);
    while !out.is_empty() {
        let Band { bytes, offset, stride, columns } = &bands[number];
        let (len, run);
        len = out.len().min(columns.end - column);
        (run, out) = std::mem::take(&mut out).split_at_mut(len);
        run.copy_from_slice(&bytes[step(*offset, row, *stride) + column - columns.start..][..len]);
        (row, column, number) =
            if columns.end == width { (row + 1, 0, 0) } else { (row, columns.end, number + 1) };
    }
}

/// Copies matrices of elements of `size` bytes, with zeros below a diagonal if `upper`, else above
/// it. The diagonal's `offset` is at most a side of the matrices.
pub(crate) fn triangle(
    input: &[u8],
    [rows, columns, size]: [usize; 3],
    upper: bool,
    offset: isize,
    out: &mut [u8],
) {
    let width = columns * size;
    parallel::for_each_rows(out, width, columns, |first, out| {
        let lines = out.chunks_exact_mut(width).zip(input[first * width..].chunks_exact(width));
        let mut row = first % rows;
        for (out, values) in lines {
            let cut = row.saturating_add_signed(offset + isize::from(!upper)).min(columns) * size;
            let (kept, cleared) = if upper { (cut..width, 0..cut) } else { (0..cut, cut..width) };
            out[cleared].fill(0);
            out[kept.clone()].copy_from_slice(&values[kept]);
            row = if row + 1 < rows { row + 1 } else { 0 };
        }
    });
}

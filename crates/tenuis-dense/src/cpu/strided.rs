//! Copies between a strided tile and a row-major buffer. A tile is an offset and `steps`: the
//! length and stride of each axis, outermost first.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use smallvec::SmallVec;
use tenuis_core::kernel::simd::{prefetch, vectorize};
use tenuis_core::kernel::tuning::{CACHE_LINE, PREFETCH_ROWS, SHORT_ROW};
use tenuis_core::{DType, with_bytes};

use super::rows::with_row_copy;
use super::transpose::{SQUARE, transpose};

/// The length and stride of some axes, outermost first.
pub(crate) type StridedAxes = SmallVec<[(usize, isize); 4]>;

/// Appends axes, merged where their strides allow.
#[inline]
pub(super) fn append_merged(axes: impl Iterator<Item = (usize, isize)>, steps: &mut StridedAxes) {
    for (len, stride) in axes.filter(|&(len, _)| len > 1) {
        match steps.last_mut() {
            Some(outer) if outer.1 == stride * len as isize => *outer = (outer.0 * len, stride),
            _ => steps.push((len, stride)),
        }
    }
}

pub(super) fn gather(
    dtype: DType,
    source: &[u8],
    offset: usize,
    steps: &[(usize, isize)],
    out: &mut [u8],
) {
    with_bytes!(dtype, |T| gather_as::<T>(cast_slice(source), offset, steps, cast_slice_mut(out)));
}

pub(super) fn scatter(
    dtype: DType,
    values: &[u8],
    target: &mut [u8],
    offset: usize,
    steps: &[(usize, isize)],
) {
    with_bytes!(dtype, |T| {
        scatter_as::<T>(cast_slice(values), cast_slice_mut(target), offset, steps);
    });
}

/// Fills `out` with copies of `pattern`, whose length divides its own.
#[inline]
pub(super) fn repeat(pattern: &[u8], out: &mut [u8]) {
    match pattern.len() {
        1 => fill::<1>(pattern, out),
        2 => fill::<2>(pattern, out),
        4 => fill::<4>(pattern, out),
        8 => fill::<8>(pattern, out),
        16 => fill::<16>(pattern, out),
        32 => fill::<32>(pattern, out),
        64 => fill::<64>(pattern, out),
        len => {
            out[..len].copy_from_slice(pattern);
            repeat_start(out, len);
        }
    }
}

fn fill<const LEN: usize>(pattern: &[u8], out: &mut [u8]) {
    let (pattern, (copies, _)) = (pattern.as_chunks::<LEN>().0[0], out.as_chunks_mut());
    if size_of_val(copies) <= 256 {
        return copies.fill(pattern);
    }
    vectorize(
        #[inline(always)]
        move |_| copies.fill(pattern),
    );
}

/// Fills `out` with copies of its first `filled` elements.
#[inline]
fn repeat_start<T: Copy>(out: &mut [T], mut filled: usize) {
    while filled < out.len() {
        let count = filled.min(out.len() - filled);
        out.copy_within(..count, filled);
        filled += count;
    }
}

#[inline(always)]
pub(super) fn step(offset: usize, count: usize, stride: isize) -> usize {
    offset.wrapping_add_signed(count as isize * stride)
}

/// Asks for the first cache lines of `len` elements; the processor sees longer runs coming.
#[inline(always)]
pub(super) fn prefetch_start<T>(start: *const T, len: usize) {
    for byte in (0..(len * size_of::<T>()).min(256)).step_by(64) {
        prefetch(start.wrapping_byte_add(byte));
    }
}

fn gather_as<T: Pod>(source: &[T], offset: usize, steps: &[(usize, isize)], out: &mut [T]) {
    match *steps {
        [] | [(_, 0)] => out.fill(source[offset]),
        [(len, 1)] => out.copy_from_slice(&source[offset..][..len]),
        // Every other element, as the parts of complex numbers are, can be had by shuffles.
        [(len @ 1.., 2)] => {
            let pairs = source[offset..][..2 * (len - 1)].as_chunks::<2>().0;
            vectorize(
                #[inline(always)]
                |_| out.iter_mut().zip(pairs).for_each(|(out, pair)| *out = pair[0]),
            );
            out[len - 1] = source[offset + 2 * (len - 1)];
        }
        [(len, -1)] => reverse(&source[offset + 1 - len..=offset], out),
        [(_, stride)] => {
            for (position, out) in out.iter_mut().enumerate() {
                *out = source[step(offset, position, stride)];
            }
        }
        [(len, 0), ref inner @ ..] => {
            let first = out.len() / len;
            gather_as(source, offset, inner, &mut out[..first]);
            repeat_start(out, first);
        }
        [(_, down), (columns, 1)] => {
            gather_rows(source, offset, [(1, 0), (out.len() / columns, down)], out);
        }
        [outer, inner, (_, 1)] => gather_rows(source, offset, [outer, inner], out),
        [(rows, 1), (2, 0)] => {
            let pairs = out.as_chunks_mut::<2>().0.iter_mut().zip(&source[offset..][..rows]);
            pairs.for_each(|(pair, &value)| *pair = [value; 2]);
        }
        [(_, down), (columns, across)] if columns < SHORT_ROW => {
            for column in 0..columns {
                let top = step(offset, column, across);
                for (row, out) in out.chunks_exact_mut(columns).enumerate() {
                    out[column] = source[step(top, row, down)];
                }
            }
        }
        [(_, down), (columns, 0)] => {
            for (row, out) in out.chunks_exact_mut(columns).enumerate() {
                let copies = [source[step(offset, row, down)]; SHORT_ROW];
                out.as_chunks_mut().0.fill(copies);
                out[columns - SHORT_ROW..].copy_from_slice(&copies);
            }
        }
        [(_, down), (columns, -1)] => {
            for (row, out) in out.chunks_exact_mut(columns).enumerate() {
                reverse(&source[step(offset, row, down) + 1 - columns..][..columns], out);
            }
        }
        [(rows @ SQUARE.., 1), ref columns @ ..] if out.len() >= rows * SQUARE => {
            transpose(source, offset, columns, out);
        }
        [(len, stride), ref inner @ ..] => {
            for (position, out) in out.chunks_exact_mut(out.len() / len).enumerate() {
                gather_as(source, step(offset, position, stride), inner, out);
            }
        }
    }
}

/// The baseline's shuffles keep up with the caches.
#[inline(always)]
fn reverse<T: Copy>(values: &[T], out: &mut [T]) {
    out.iter_mut().zip(values.iter().rev()).for_each(|(out, &value)| *out = value);
}

/// Rows whose elements lie side by side, on two outer axes.
#[inline]
fn gather_rows<T: Pod>(source: &[T], offset: usize, steps: [(usize, isize); 2], out: &mut [T]) {
    let steps = steps.map(|(len, stride)| (len, stride * size_of::<T>() as isize));
    copy_rows(cast_slice(source), offset * size_of::<T>(), steps, cast_slice_mut(out));
}

fn copy_rows(
    source: &[u8],
    offset: usize,
    [outer, (rows, down)]: [(usize, isize); 2],
    out: &mut [u8],
) {
    let len = out.len() / (outer.0 * rows);
    // The processor follows rows that are near each other.
    let prefetched = if down.unsigned_abs() > len + CACHE_LINE { len } else { 0 };
    with_row_copy!(len, |copy| for block in 0..outer.0 {
        let top = step(offset, block, outer.1);
        for row in 0..rows {
            prefetch_start(
                source.as_ptr().wrapping_add(step(top, row + PREFETCH_ROWS, down)),
                prefetched,
            );
            copy(
                &mut out[(block * rows + row) * len..][..len],
                &source[step(top, row, down)..][..len],
            );
        }
    });
}

fn scatter_as<T: Pod>(values: &[T], target: &mut [T], offset: usize, steps: &[(usize, isize)]) {
    match *steps {
        [] | [(_, 1)] => target[offset..][..values.len()].copy_from_slice(values),
        [(len, stride @ 2..)] => {
            let (last, stride) = (step(offset, len - 1, stride), stride.unsigned_abs());
            let places = target[offset..last].chunks_exact_mut(stride);
            places.zip(values).for_each(|(place, &value)| place[0] = value);
            target[last] = values[len - 1];
        }
        [(_, stride)] => {
            for (position, &value) in values.iter().enumerate() {
                target[step(offset, position, stride)] = value;
            }
        }
        [(_, down), (columns, across)] if columns < SHORT_ROW => {
            for column in 0..columns {
                let top = step(offset, column, across);
                for (row, values) in values.chunks_exact(columns).enumerate() {
                    target[step(top, row, down)] = values[column];
                }
            }
        }
        [(_, down), (columns, 1)] => {
            let (size, len) = (size_of::<T>(), columns * size_of::<T>());
            place_rows(
                cast_slice(values),
                len,
                cast_slice_mut(target),
                offset * size,
                down * size as isize,
            );
        }
        [(len, stride), ref inner @ ..] => {
            for (position, values) in values.chunks_exact(values.len() / len).enumerate() {
                scatter_as(values, target, step(offset, position, stride), inner);
            }
        }
    }
}

fn place_rows(values: &[u8], len: usize, target: &mut [u8], offset: usize, down: isize) {
    with_row_copy!(len, |copy| for (row, values) in values.chunks_exact(len).enumerate() {
        prefetch_start(target.as_ptr().wrapping_add(step(offset, row + PREFETCH_ROWS, down)), len);
        copy(&mut target[step(offset, row, down)..][..len], values);
    });
}

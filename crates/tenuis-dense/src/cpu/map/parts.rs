//! Calls of an elementwise function's loop, on parts of the lines of a tile.

use std::ops::Range;

use tenuis_core::DType;
use tenuis_core::kernel::Workspace;
use tenuis_core::kernel::simd::prefetch;
use tenuis_core::kernel::tuning::{CACHE_LINE, MAP_PART_BYTES};

use super::cast::cast;
use super::traverse::Loop;

/// Where the lines of a tile start, in elements. Those of one line lie side by side.
#[derive(Clone, Copy)]
pub(super) struct Lines {
    first: usize,
    step: isize,
}

impl Lines {
    /// The lines of `len` elements of a tile with these steps, if it has such.
    pub(super) fn of(first: usize, steps: &[(usize, isize)], len: usize) -> Option<Self> {
        match *steps {
            [] | [(_, 1)] => Some(Self { first, step: len as isize }),
            [(_, step), (columns, 1)] if columns == len => Some(Self { first, step }),
            _ => None,
        }
    }

    /// Lines of `len` elements with no gaps between them.
    pub(super) fn packed(len: usize) -> Self {
        Self { first: 0, step: len as isize }
    }

    /// The bytes of part of a line.
    #[inline]
    pub(super) fn bytes(self, line: usize, part: &Range<usize>, dtype: DType) -> Range<usize> {
        let start = self.first.wrapping_add_signed(line as isize * self.step);
        (start + part.start) * dtype.size()..(start + part.end) * dtype.size()
    }
}

/// Where the loop finds an input of a tile.
#[derive(Clone, Copy)]
pub(super) enum TileInput<'a> {
    Lines(&'a [u8], Lines),
    /// One value, repeated to the length of any part.
    Repeated(&'a [u8]),
    /// In the bytes that it is about to overwrite.
    Target,
}

impl<'a> TileInput<'a> {
    /// Part of a line of an input that is not the target.
    #[inline]
    fn bytes(self, line: usize, part: &Range<usize>, dtype: DType) -> &'a [u8] {
        match self {
            Self::Lines(bytes, lines) => &bytes[lines.bytes(line, part, dtype)],
            Self::Repeated(bytes) => &bytes[..part.len() * dtype.size()],
            Self::Target => unreachable!("one input is the output"),
        }
    }
}

/// The function over parts of the lines of one tile.
pub(super) struct LineParts<'a, const OPERANDS: usize> {
    pub(super) function: &'a Loop<'a>,
    pub(super) sources: [Option<TileInput<'a>>; OPERANDS],
    /// The dtype of the output.
    pub(super) dtype: DType,
    /// Room for a part of the output as it was, and for one in the dtype of the loop.
    pub(super) saved: &'a mut Workspace,
    pub(super) unconverted: &'a mut Workspace,
}

impl<const OPERANDS: usize> LineParts<'_, OPERANDS> {
    #[inline]
    pub(super) fn compute(&mut self, line: usize, part: &Range<usize>, target: &mut [u8]) {
        let Loop { kernel, in_place, reads, writes, .. } = *self.function;
        if let (Some(kernel), [Some(TileInput::Target), Some(operand), ..]) =
            (in_place, &self.sources[..])
        {
            return kernel(operand.bytes(line, part, reads[1]), target);
        }
        let (mut slices, mut saved) = ([&[][..]; OPERANDS], Some(&mut *self.saved));
        for ((slice, source), &dtype) in slices.iter_mut().zip(&self.sources).zip(reads) {
            *slice = match source {
                Some(TileInput::Target) => {
                    let copy = saved.take().expect("one input is the output").first(target.len());
                    copy.copy_from_slice(target);
                    prefetch_bytes(target.as_ptr_range().end, target.len().min(MAP_PART_BYTES / 4));
                    copy
                }
                Some(input) => input.bytes(line, part, dtype),
                None => break,
            };
        }
        if writes == self.dtype {
            return kernel(&slices, target);
        }
        let unconverted = self.unconverted.first(part.len() * writes.size());
        kernel(&slices, unconverted);
        cast(writes, self.dtype)(unconverted, target);
    }
}

#[inline]
pub(super) fn prefetch_bytes(start: *const u8, len: usize) {
    (0..len).step_by(CACHE_LINE).for_each(|at| prefetch(start.wrapping_add(at)));
}

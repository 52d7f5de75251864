//! The patches of a tile of outputs, laid out so that every tap meets one run of memory.
//!
//! Writing out each tap's run would copy the input once for every tap. But taps that lie a whole
//! number of strides below each other meet the same rows, shifted, so they share a *strip* (Cho and
//! Brand, 2017). A 3 × 3 window then takes three copies, and one along a single axis takes one.

use std::ops::Range;

use smallvec::SmallVec;
use tenuis_core::Result;
use tenuis_core::kernel::Buffer;
use tenuis_core::kernel::simd::vectorize;

use crate::composite::Slide;
use crate::cpu::matmul::Lane;

/// A run can be read up to a multiple of so many elements, which fill whole vectors.
pub(super) const GROUP: usize = 16;

/// A window on planes: its slides down and across.
pub(super) type Slides = [Slide; 2];

/// Some outputs of neighbouring images. In a run they lie by row, then by image, then by column.
#[derive(Clone)]
pub(super) struct Tile {
    pub(super) images: usize,
    pub(super) rows: Range<usize>,
    pub(super) columns: Range<usize>,
}

impl Tile {
    /// The length of a row of a run.
    pub(super) fn pitch(&self) -> usize {
        self.images * self.columns.len()
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len() * self.pitch()
    }
}

/// The patches of some channels, and how to fill them from the input.
pub(super) struct Patches<T> {
    /// Where each tap's run starts within a channel.
    pub(super) taps: SmallVec<[usize; 9]>,
    /// The elements from one channel to the next.
    pub(super) channel_len: usize,
    /// How many channels there is room for.
    pub(super) channels: usize,
    /// The part of each strip that is no padding.
    blocks: SmallVec<[Block; 6]>,
    /// The steps in the input and in the patches from one image to the next, and their number.
    images: ([usize; 2], usize),
    plane: usize,
    buffer: Buffer<T>,
}

/// Rows to copy from a plane to a strip. Each pair is for the one and for the other.
#[derive(Clone, Copy)]
struct Block {
    starts: [usize; 2],
    downs: [usize; 2],
    rows: usize,
    len: usize,
    /// The step along a row of the plane.
    across: usize,
}

impl Slide {
    /// Which of `count` outputs from `start` on have this tap inside the input, and where it is for
    /// the first of them.
    fn inside(&self, tap: usize, start: usize, count: usize) -> (Range<usize>, usize) {
        let first = self.first + (start * self.stride + tap * self.dilation) as isize;
        let before = |place: usize| {
            ((place as isize - first).max(0) as usize).div_ceil(self.stride).min(count)
        };
        let inside = before(0)..before(self.input);
        let place = first.wrapping_add_unsigned(inside.start * self.stride) as usize;
        (inside, place)
    }

    /// Taps that are `.0` apart meet what outputs that are `.1` apart do.
    pub(super) fn period(&self) -> (usize, usize) {
        let (mut common, mut rest) = (self.stride, self.dilation);
        while rest > 0 {
            (common, rest) = (rest, common % rest);
        }
        (self.stride / common, self.dilation / common)
    }
}

impl<T: Lane> Patches<T> {
    /// With room for as many channels as fit `bytes`: at least one, and at most `channels`. Images
    /// lie `image_step` apart in the input.
    pub(super) fn new(
        [down, across]: Slides,
        tile: &Tile,
        image_step: usize,
        (channels, bytes): (usize, usize),
        padding: T,
    ) -> Result<Self> {
        let (rows, columns, pitch) = (tile.rows.len(), tile.columns.len(), tile.pitch());
        let (period, shift) =
            Some(down.period()).filter(|&(_, shift)| shift < rows).unwrap_or((down.taps, 0));
        let rows_from = |tap: usize| rows + (down.taps - 1 - tap) / period * shift;
        let strip_len = (rows_from(0) * pitch).next_multiple_of(GROUP);
        let (mut blocks, mut taps) = (SmallVec::new(), SmallVec::new());
        let mut is_padded = false;
        for i in 0..down.taps {
            for j in 0..across.taps {
                let strip = (i % period * across.taps + j) * strip_len;
                taps.push(strip + i / period * shift * pitch);
                if i >= period {
                    continue;
                }
                let (own_rows, row) = down.inside(i, tile.rows.start, rows_from(i));
                let (own_columns, column) = across.inside(j, tile.columns.start, columns);
                is_padded |= own_rows.len() < rows_from(i) || own_columns.len() < columns;
                if !own_rows.is_empty() && !own_columns.is_empty() {
                    let block = Block {
                        starts: [
                            row * across.input + column,
                            strip + own_rows.start * pitch + own_columns.start,
                        ],
                        downs: [down.stride.min(down.input) * across.input, pitch],
                        rows: own_rows.len(),
                        len: own_columns.len(),
                        across: across.stride,
                    };
                    blocks.push(block.merged());
                }
            }
        }
        let channel_len = period.min(down.taps) * across.taps * strip_len;
        let channels = (bytes / size_of::<T>() / channel_len).clamp(1, channels);
        let mut buffer = Buffer::scratch(channels * channel_len + GROUP)?;
        if is_padded {
            buffer.fill(padding);
        }
        let (images, plane) = (([image_step, columns], tile.images), down.input * across.input);
        Ok(Self { taps, channel_len, channels, blocks, images, plane, buffer })
    }

    /// The patches of the first planes of `input`.
    pub(super) fn fill(&mut self, input: &[T], channels: usize) {
        let (steps, (image_steps, images)) = ([self.plane, self.channel_len], self.images);
        let (blocks, target) = (&self.blocks[..], &mut *self.buffer);
        vectorize(
            #[inline(always)]
            |_| {
                for channel in 0..channels {
                    for image in 0..images {
                        let start = |side: usize| channel * steps[side] + image * image_steps[side];
                        for block in blocks {
                            block.copy(&input[start(0)..], &mut target[start(1)..]);
                        }
                    }
                }
            },
        );
    }

    /// The patches from a channel on.
    pub(super) fn from(&self, channel: usize) -> &[T] {
        &self.buffer[channel * self.channel_len..]
    }
}

impl Block {
    /// The same as one row, if its rows follow each other.
    fn merged(self) -> Self {
        let across = if self.len == 1 { self.downs[0] } else { self.across };
        match self.downs == [self.len * across, self.len] {
            true => Self { rows: 1, len: self.rows * self.len, across, ..self },
            false => self,
        }
    }

    #[inline(always)]
    fn copy<T: Copy>(&self, source: &[T], target: &mut [T]) {
        let (source, target) = (&source[self.starts[0]..], &mut target[self.starts[1]..]);
        // Pieces are loaded whole, with the gap after their last element.
        let end = (self.rows - 1) * self.downs[0] + self.len * self.across;
        match (self.across, self.len) {
            (1, 16..) => self.in_pieces::<T, 16, 1>(source, target),
            (1, 8..) => self.in_pieces::<T, 8, 1>(source, target),
            (1, 4..) => self.in_pieces::<T, 4, 1>(source, target),
            (2, 16..) if end <= source.len() => self.in_pieces::<T, 16, 2>(source, target),
            (2, 4..) if end <= source.len() => self.in_pieces::<T, 4, 2>(source, target),
            _ => {
                for row in 0..self.rows {
                    let source = &source[row * self.downs[0]..];
                    for (at, out) in
                        target[row * self.downs[1]..][..self.len].iter_mut().enumerate()
                    {
                        *out = source[at * self.across];
                    }
                }
            }
        }
    }

    /// Copies each row in pieces of `LEN`, of which the last overlaps the one before.
    #[inline(always)]
    fn in_pieces<T: Copy, const LEN: usize, const STEP: usize>(
        &self,
        source: &[T],
        target: &mut [T],
    ) {
        for row in 0..self.rows {
            let source = &source[row * self.downs[0]..][..self.len * STEP];
            let target = &mut target[row * self.downs[1]..][..self.len];
            let (source, mut done) = (source.as_chunks::<STEP>().0, 0);
            while done < self.len {
                let start = done.min(self.len - LEN);
                let (source, mut piece) = (&source[start..][..LEN], [source[0][0]; LEN]);
                for at in 0..LEN {
                    piece[at] = source[at][0];
                }
                target[start..][..LEN].copy_from_slice(&piece);
                done += LEN;
            }
        }
    }
}

//! Copying short rows, for which a call or a loop's tail would cost more than the elements.

use bytemuck::{Pod, bytes_of, cast_slice, pod_read_unaligned};
use tenuis_core::kernel::tuning::PREFETCH_ROWS;

use crate::cpu::strided::prefetch_start;

/// Rows to copy from a plane to a strip. Each pair is for the one and for the other.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub(super) starts: [usize; 2],
    pub(super) downs: [usize; 2],
    pub(super) rows: usize,
    pub(super) len: usize,
    /// The step along a row of the plane.
    pub(super) across: usize,
}

impl Block {
    /// The same as one row, if its rows follow each other.
    pub(super) fn merged(self) -> Self {
        let across = if self.len == 1 { self.downs[0] } else { self.across };
        match self.downs == [self.len * across, self.len] {
            true => Self { rows: 1, len: self.rows * self.len, across, ..self },
            false => self,
        }
    }

    /// Writes one value where a copy would write.
    pub(super) fn fill<T: Pod>(self, target: &mut [T], value: T) {
        for row in 0..self.rows {
            target[self.starts[1] + row * self.downs[1]..][..self.len].fill(value);
        }
    }

    #[inline(always)]
    pub(super) fn copy<T: Pod>(self, source: &[T], target: &mut [T]) {
        let (source, target) = (&source[self.starts[0]..], &mut target[self.starts[1]..]);
        // Pieces are loaded whole, with the gap after their last element.
        let has_room = (self.rows - 1) * self.downs[0] + self.len * self.across <= source.len();
        match (self.across, self.len) {
            (1, 16..) => self.in_pieces::<T, 16, 1>(source, target),
            (1, 8..) => self.in_pieces::<T, 8, 1>(source, target),
            (1, 4..) => self.in_pieces::<T, 4, 1>(source, target),
            (2, 16..) if has_room => self.in_pieces::<T, 16, 2>(source, target),
            (2, 8..) if has_room => self.in_pieces::<T, 8, 2>(source, target),
            (2, 4..) if has_room => self.in_pieces::<T, 4, 2>(source, target),
            (3, 8..) if has_room => self.in_pieces::<T, 8, 3>(source, target),
            (4, 8..) if has_room => self.in_pieces::<T, 8, 4>(source, target),
            _ => {
                for row in 0..self.rows {
                    let (source, target) =
                        (&source[row * self.downs[0]..], &mut target[row * self.downs[1]..]);
                    for (at, out) in target[..self.len].iter_mut().enumerate() {
                        *out = source[at * self.across];
                    }
                }
            }
        }
    }

    /// As [`copy`](Self::copy), to elements that lie `step` apart.
    #[inline(never)]
    pub(super) fn spread<T: Pod>(self, source: &[T], target: &mut [T], step: usize) {
        for row in 0..self.rows {
            let source = &source[self.starts[0] + row * self.downs[0]..][..self.len];
            let target = &mut target[self.starts[1] + row * self.downs[1]..];
            for (at, &value) in source.iter().enumerate() {
                target[at * step] = value;
            }
        }
    }

    /// Copies each row in pieces of `LEN`, of which the last overlaps the one before.
    #[inline(always)]
    fn in_pieces<T: Pod, const LEN: usize, const STEP: usize>(
        self,
        source: &[T],
        target: &mut [T],
    ) {
        for row in 0..self.rows {
            let source = source[row * self.downs[0]..][..self.len * STEP].as_chunks::<STEP>().0;
            let target = &mut target[row * self.downs[1]..][..self.len];
            if STEP > 1 {
                // The processor does not see so short and so slow reads coming.
                prefetch_start(
                    source.as_ptr().cast::<T>().wrapping_add(PREFETCH_ROWS * self.downs[0]),
                    self.len * STEP,
                );
            }
            let mut start = 0;
            while start + LEN < self.len {
                piece::<T, LEN, STEP>(&source[start..], &mut target[start..]);
                start += LEN;
            }
            piece::<T, LEN, STEP>(&source[self.len - LEN..], &mut target[self.len - LEN..]);
        }
    }
}

#[inline(always)]
fn piece<T: Pod, const LEN: usize, const STEP: usize>(source: &[[T; STEP]], target: &mut [T]) {
    let (source, mut piece) = (&source[..LEN], [T::zeroed(); LEN]);
    for at in 0..LEN {
        piece[at] = if const { STEP == 2 && size_of::<T>() == 4 && cfg!(target_endian = "little") }
        {
            // As the low half of a word it takes whole loads, and not slow masked ones.
            let word: u64 = pod_read_unaligned(cast_slice(&source[at]));
            pod_read_unaligned(bytes_of(&(word as u32)))
        } else {
            source[at][0]
        };
    }
    target[..LEN].copy_from_slice(&piece);
}

//! Where the elements of a strided view lie in its storage.

use smallvec::SmallVec;

use crate::Shape;
use crate::shape::{collected, copied};

/// The step in storage, in elements, along each axis.
pub type Strides = SmallVec<[isize; 4]>;

/// The positions `start`, `start + step`, and so on, `len` in all, along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first position; 0 if there is none.
    pub start: usize,
    /// The distance between positions; 1 if there are fewer than two.
    pub step: isize,
    /// The number of positions.
    pub len: usize,
}

impl Span {
    /// `len` neighbouring positions.
    pub fn run(start: usize, len: usize) -> Self {
        Self { start: if len == 0 { 0 } else { start }, step: 1, len }
    }
}

/// Element `[i, j, …]` lies at `offset + i * strides[0] + j * strides[1] + …`.
///
/// Every method maps the view into the elements that it had before, so a layout that starts
/// inside its storage stays there. Arguments are checked by the operations' type rules.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    shape: Shape,
    strides: Strides,
    offset: usize,
    /// These two follow from the rest, but every operation asks for them several times.
    size: usize,
    is_contiguous: bool,
}

impl Clone for Layout {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self { shape: self.shape.clone(), strides: copied(&self.strides), ..*self }
    }
}

impl Layout {
    /// The row-major layout of a shape that passes [`element_count`](crate::shape::element_count).
    #[inline]
    pub fn contiguous(shape: Shape) -> Self {
        let mut strides = match shape.len() {
            rank @ ..=4 => Strides::from_buf_and_len([0; 4], rank),
            rank => Strides::from_elem(0, rank),
        };
        let mut step = 1;
        for (stride, &len) in strides.iter_mut().zip(shape.iter()).rev() {
            *stride = step;
            step *= len as isize;
        }
        Self { shape, strides, offset: 0, size: step as usize, is_contiguous: true }
    }

    /// Any layout of a shape that passes [`element_count`](crate::shape::element_count), with a
    /// stride for each axis.
    #[inline(always)]
    pub fn strided(shape: Shape, strides: Strides, offset: usize) -> Self {
        assert_eq!(shape.len(), strides.len(), "each axis has a stride");
        let (mut size, mut is_contiguous) = (1, true);
        for (&len, &stride) in shape.iter().zip(&strides).rev() {
            is_contiguous &= len == 1 || stride == size as isize;
            size *= len;
        }
        Self { shape, strides, offset, size, is_contiguous: is_contiguous || size == 0 }
    }

    /// The row-major layout of the same shape.
    #[inline(always)]
    #[must_use]
    pub fn packed(&self) -> Self {
        if self.is_contiguous {
            Self { offset: 0, ..self.clone() }
        } else {
            Self::contiguous(self.shape.clone())
        }
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The step along each axis. It is 0 on a broadcast axis and negative on a reversed one.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// Where the first element lies.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of elements.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline]
    fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// Whether the elements lie side by side in row-major order.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.is_contiguous
    }

    /// Whether every element lies in a storage of `len` elements.
    #[inline]
    pub fn is_within(&self, len: usize) -> bool {
        self.shape.contains(&0) || is_within(self.offset, self.axes(), len)
    }

    /// Whether several elements share one place, so that the view cannot be written.
    #[inline]
    pub fn is_broadcast(&self) -> bool {
        !self.is_contiguous && self.axes().any(|(len, stride)| len > 1 && stride == 0)
    }

    /// Whether all elements share one place.
    #[inline]
    pub fn is_constant(&self) -> bool {
        self.axes().all(|(len, stride)| len == 1 || stride == 0)
    }

    /// The step along `axis` once the view is broadcast to `rank` axes.
    #[inline]
    pub fn broadcast_stride(&self, axis: usize, rank: usize) -> isize {
        match (axis + self.shape.len()).checked_sub(rank) {
            Some(own) if self.shape[own] != 1 => self.strides[own],
            _ => 0,
        }
    }

    /// Where the element lies that comes `position`th in row-major order.
    pub fn offset_of(&self, mut position: usize) -> usize {
        self.axes().rev().fold(self.offset, |offset, (len, stride)| {
            let along = position % len;
            position /= len;
            offset.wrapping_add_signed(along as isize * stride)
        })
    }

    /// The view repeated to a shape that it broadcasts to.
    #[must_use]
    pub fn broadcast(&self, shape: Shape) -> Self {
        let stride = |axis| self.broadcast_stride(axis, shape.len());
        let strides = collected((0..shape.len()).map(stride));
        Self::strided(shape, strides, self.offset)
    }

    /// The view whose axis `i` is this one's axis `order[i]`. An axis left out stays at position 0.
    #[inline]
    #[must_use]
    pub fn permute(&self, order: &[usize]) -> Self {
        let shape = order.iter().map(|&axis| self.shape[axis]).collect();
        Self::strided(shape, collected(order.iter().map(|&axis| self.strides[axis])), self.offset)
    }

    /// The view of some positions of one axis.
    #[must_use]
    pub fn slice(mut self, axis: usize, span: Span) -> Self {
        self.offset = self.offset.wrapping_add_signed(span.start as isize * self.strides[axis]);
        self.shape[axis] = span.len;
        self.strides[axis] *= span.step;
        if self.shape.contains(&0) {
            Self::contiguous(self.shape)
        } else {
            Self::strided(self.shape, self.strides, self.offset)
        }
    }

    /// The view of some positions of every axis.
    #[inline]
    #[must_use]
    pub fn slices(&self, spans: &[Span]) -> Self {
        let (shape, axes) =
            (spans.iter().map(|span| span.len).collect(), spans.iter().zip(self.strides()));
        if spans.iter().any(|span| span.len == 0) {
            return Self::contiguous(shape);
        }
        let start = axes.clone().map(|(span, stride)| span.start as isize * stride).sum();
        let strides = collected(axes.map(|(span, stride)| span.step * stride));
        Self::strided(shape, strides, self.offset.wrapping_add_signed(start))
    }

    /// The same elements under another shape of the same size, if strides can express it.
    #[inline]
    pub fn reshape(&self, shape: Shape) -> Option<Self> {
        let packed = Self { offset: self.offset, ..Self::contiguous(shape) };
        if self.is_contiguous() { Some(packed) } else { self.restride(packed) }
    }

    /// Gives a layout of this size the strides with which it has these elements.
    fn restride(&self, mut result: Self) -> Option<Self> {
        // From the back, cut each new axis off an evenly spaced run of the old elements.
        let mut old = self.axes().filter(|&(len, _)| len != 1).rev();
        let (mut remaining, mut step) = (1, 0);
        for (stride, &len) in result.strides.iter_mut().zip(result.shape.iter()).rev() {
            while remaining % len != 0 {
                let (old_len, old_stride) = old.next()?;
                if remaining == 1 {
                    step = old_stride;
                } else if old_stride != step * remaining as isize {
                    return None;
                }
                remaining *= old_len;
            }
            *stride = step;
            step *= len as isize;
            remaining /= len;
        }
        Some(Self::strided(result.shape, result.strides, result.offset))
    }
}

/// Whether all that the axes, each a length above 0 and a stride, reach from `offset` is in
/// `0..len`. Unchecked reads rest on this, so no overflow can make it true.
#[inline(always)]
pub fn is_within(
    offset: usize,
    axes: impl IntoIterator<Item = (usize, isize)>,
    len: usize,
) -> bool {
    let (mut back, mut last) = (0_usize, offset);
    for (count, stride) in axes {
        let reach = count.wrapping_sub(1).saturating_mul(stride.unsigned_abs());
        if stride < 0 {
            back = back.saturating_add(reach);
        } else {
            last = last.saturating_add(reach);
        }
    }
    back <= offset && last < len
}

//! Shapes, axes and the broadcasting rule.

use std::fmt;
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use crate::{Result, bail, error};

/// One number for each axis, without an allocation at common ranks.
pub type Dims = SmallVec<[usize; 4]>;

/// `SmallVec`'s own ways to copy are a loop or a library call, which shows on tiny arrays.
#[inline(always)]
pub(crate) fn copied<T: Copy + Default>(items: &[T]) -> SmallVec<[T; 4]> {
    if items.len() > 4 {
        return SmallVec::from_slice(items);
    }
    let inline = std::array::from_fn(|at| items.get(at).copied().unwrap_or_default());
    SmallVec::from_buf_and_len(inline, items.len())
}

/// `collect`, which for a few items stays in registers.
#[inline(always)]
pub fn collected<T: Copy + Default>(items: impl IntoIterator<Item = T>) -> SmallVec<[T; 4]> {
    let (mut items, mut inline) = (items.into_iter(), [T::default(); 4]);
    for len in 0..inline.len() {
        let Some(item) = items.next() else { return SmallVec::from_buf_and_len(inline, len) };
        inline[len] = item;
    }
    let mut all = SmallVec::from_buf(inline);
    items.for_each(|item| all.push(item));
    all
}

/// The length of each axis of an array. It derefs to `[usize]`.
///
/// Functions take `impl Into<Shape>`: `[2, 3]`, a slice, a `Vec`, one length, or `[]` for 0-d.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Shape(Dims);

#[doc(hidden)]
impl Shape {
    /// The same shape with another length on `axis`.
    #[must_use]
    pub fn with(mut self, axis: usize, len: usize) -> Self {
        self.0[axis] = len;
        self
    }

    /// The same shape with any number of axes in the place of `axis`.
    #[must_use]
    pub fn splice(mut self, axis: usize, lens: &[usize]) -> Self {
        self.0.remove(axis);
        self.0.insert_from_slice(axis, lens);
        self
    }

    /// The shape to which this and `other` broadcast.
    #[inline]
    pub fn broadcast(&self, other: &[usize]) -> Result<Self> {
        let covers = |(&own, &other): (&usize, &usize)| own == other || other == 1;
        if self.len() >= other.len() && self.iter().rev().zip(other.iter().rev()).all(covers) {
            return Ok(self.clone());
        }
        broadcast_shapes(&[self, other])
    }
}

/// The shape that arrays of these shapes broadcast to, by NumPy's rule.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape), naming two shapes and the axis on which they clash.
pub fn broadcast_shapes(shapes: &[&[usize]]) -> Result<Shape> {
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
    let mut result = Dims::from_elem(1, rank);
    for (from_end, common) in result.iter_mut().rev().enumerate() {
        let mut origin: &[usize] = &[];
        for &shape in shapes {
            match shape.iter().nth_back(from_end) {
                None | Some(1) => {}
                Some(&len) if *common == 1 || *common == len => (*common, origin) = (len, shape),
                Some(len) => bail!(
                    Shape,
                    "shapes {} and {} do not broadcast: axis -{} has lengths {common} and {len}, \
                     which must be equal unless one is 1",
                    Tuple(origin),
                    Tuple(shape),
                    from_end + 1,
                ),
            }
        }
    }
    Ok(Shape(result))
}

/// The number of elements of a dense array. The lengths other than 0 must multiply to an `isize`,
/// so that no stride or partial product can overflow either.
#[inline]
pub fn element_count(shape: &[usize]) -> Result<usize> {
    let nonzero = shape.iter().try_fold(1_usize, |count, &len| count.checked_mul(len.max(1)));
    match nonzero {
        Some(count) if isize::try_from(count).is_ok() => {
            Ok(if shape.iter().all(|&len| len > 0) { count } else { 0 })
        }
        _ => bail!(Memory, "shape {} has more elements than memory can address", Tuple(shape)),
    }
}

/// Turns a position that may count from the end into one below `len`.
#[inline(always)]
pub fn resolve_position(position: i64, len: usize) -> Option<usize> {
    let wrapped = (position as usize).wrapping_add(if position < 0 { len } else { 0 });
    (wrapped < len).then_some(wrapped)
}

/// Turns an axis that may count from the end into one below `rank`.
#[inline]
pub fn resolve_axis(op: &str, axis: isize, rank: usize) -> Result<usize> {
    resolve_position(axis as i64, rank)
        .ok_or_else(|| error!(Axis, "{op}: axis {axis} is out of range for {rank} axes"))
}

/// Prints lengths or positions the way they are written in a call: `[2, 3]`.
#[derive(Debug)]
pub struct Tuple<'a>(pub &'a [usize]);

impl fmt::Display for Tuple<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Tuple(self).fmt(f)
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Clone for Shape {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self::from(&**self)
    }
}

impl Deref for Shape {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl DerefMut for Shape {
    #[inline]
    fn deref_mut(&mut self) -> &mut [usize] {
        &mut self.0
    }
}

impl From<&[usize]> for Shape {
    #[inline(always)]
    fn from(lens: &[usize]) -> Self {
        Self(copied(lens))
    }
}

impl<const RANK: usize> From<[usize; RANK]> for Shape {
    fn from(lens: [usize; RANK]) -> Self {
        Self::from(&lens[..])
    }
}

impl From<Vec<usize>> for Shape {
    fn from(lens: Vec<usize>) -> Self {
        Self::from(&lens[..])
    }
}

impl From<usize> for Shape {
    fn from(len: usize) -> Self {
        Self::from([len])
    }
}

impl From<&Shape> for Shape {
    fn from(shape: &Shape) -> Self {
        shape.clone()
    }
}

impl FromIterator<usize> for Shape {
    #[inline]
    fn from_iter<I: IntoIterator<Item = usize>>(lens: I) -> Self {
        Self(collected(lens))
    }
}

impl<const RANK: usize> PartialEq<[usize; RANK]> for Shape {
    fn eq(&self, lens: &[usize; RANK]) -> bool {
        **self == *lens
    }
}

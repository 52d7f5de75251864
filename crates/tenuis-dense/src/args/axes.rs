//! Sets of axes, and shapes with a length left open.

use std::ops::RangeFull;

use smallvec::SmallVec;
use tenuis_core::backend::{Dims, Tuple, collected, element_count, resolve_axis};
use tenuis_core::{Result, Shape, ensure, error};

use super::Integer;

/// The axes that an operation runs over: `0`, `[0, -1]`, or `..` for all.
///
/// Negative axes count from the end. See [`keepdims`] for keeping reduced axes.
#[derive(Clone, Debug)]
pub struct Axes {
    /// `None` stands for all.
    listed: Option<SmallVec<[isize; 4]>>,
    pub(crate) keep: bool,
}

/// Keeps the reduced axes with length 1, so that the result broadcasts against the input.
///
/// ```
/// # use tenuis_dense::prelude::*;
/// let x = Dense::new([[1.0, 3.0], [2.0, 6.0]])?;
/// assert_eq!(&x / x.sum(keepdims(1))?, Dense::new([[0.25, 0.75], [0.25, 0.75]])?);
/// # Ok::<(), tenuis_dense::Error>(())
/// ```
pub fn keepdims(axes: impl Into<Axes>) -> Axes {
    Axes { keep: true, ..axes.into() }
}

impl Axes {
    /// The axes of an array of this rank, ascending.
    #[doc(hidden)]
    #[inline]
    pub fn resolve(&self, op: &str, rank: usize) -> Result<Dims> {
        let Some(listed) = &self.listed else { return Ok(collected(0..rank)) };
        listed.iter().try_for_each(|&axis| resolve_axis(op, axis, rank).map(drop))?;
        let mut axes = collected(listed.iter().map(|&axis| from_start(axis, rank)));
        axes.sort_unstable();
        ensure!(axes.is_sorted_by(|a, b| a < b), Axis, "{op}: {listed:?} names an axis twice");
        Ok(axes)
    }

    /// Axes that are already resolved.
    #[doc(hidden)]
    pub fn resolved(axes: &[usize]) -> Self {
        Self { listed: Some(collected(axes.iter().map(|&axis| axis as isize))), keep: false }
    }

    pub(crate) fn is_all(&self) -> bool {
        self.listed.is_none()
    }
}

/// An axis that is known to be in range, counted from the first.
#[inline]
pub(crate) fn from_start(axis: isize, rank: usize) -> usize {
    if axis < 0 { rank.wrapping_add_signed(axis) } else { axis.unsigned_abs() }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self { listed: None, keep: false }
    }
}

impl From<&[isize]> for Axes {
    #[inline]
    fn from(axes: &[isize]) -> Self {
        Self { listed: Some(collected(axes.iter().copied())), keep: false }
    }
}

impl From<isize> for Axes {
    #[inline]
    fn from(axis: isize) -> Self {
        Self::from([axis])
    }
}

impl<const N: usize> From<[isize; N]> for Axes {
    fn from(axes: [isize; N]) -> Self {
        Self::from(&axes[..])
    }
}

impl From<Vec<isize>> for Axes {
    fn from(axes: Vec<isize>) -> Self {
        Self::from(&axes[..])
    }
}

/// A shape for `reshape`: an array, slice or `Vec` of integers, of which one may be -1 and is then
/// worked out; or `()` for 0-d.
#[derive(Clone, Debug)]
pub struct NewShape(SmallVec<[i64; 4]>);

impl NewShape {
    /// The shape with as many elements as `old`.
    #[inline]
    pub(crate) fn resolve(&self, old: &[usize]) -> Result<Shape> {
        let (lens, size) = (&self.0, element_count(old)?);
        let mismatch = || error!(Shape, "reshape: shape {} cannot become {lens:?}", Tuple(old));
        let open = lens.iter().position(|&len| len == -1);
        let given =
            |(axis, &len)| if Some(axis) == open { Some(1) } else { usize::try_from(len).ok() };
        let mut shape =
            lens.iter().enumerate().map(given).collect::<Option<Shape>>().ok_or_else(mismatch)?;
        if let Some(axis) = open {
            shape[axis] = size.checked_div(element_count(&shape)?).ok_or_else(mismatch)?;
        }
        if element_count(&shape).ok() == Some(size) { Ok(shape) } else { Err(mismatch()) }
    }
}

impl<T: Integer> From<&[T]> for NewShape {
    fn from(lens: &[T]) -> Self {
        Self(collected(lens.iter().map(|len| len.to_i64())))
    }
}

impl<T: Integer, const RANK: usize> From<[T; RANK]> for NewShape {
    fn from(lens: [T; RANK]) -> Self {
        Self::from(&lens[..])
    }
}

impl<T: Integer> From<Vec<T>> for NewShape {
    fn from(lens: Vec<T>) -> Self {
        Self::from(&lens[..])
    }
}

impl From<Shape> for NewShape {
    fn from(shape: Shape) -> Self {
        Self::from(&*shape)
    }
}

impl From<()> for NewShape {
    fn from((): ()) -> Self {
        Self(SmallVec::new())
    }
}

//! NumPy's basic indexing.

use std::convert::Infallible;
use std::ops::{
    Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

use tenuis_core::backend::{Dims, Span, Tuple, resolve_position};
use tenuis_core::device::index_error;
use tenuis_core::{Result, Shape, ensure};

use super::Integer;
use crate::primitive::Spans;

/// Writes subscripts as NumPy does, for `slice` and `assign`.
///
/// | NumPy | tenuis |
/// |---|---|
/// | `x[2, -1]` | `s![2, -1]` |
/// | `x[1:4, :]` | `s![1..4, ..]` |
/// | `x[::2, 5:1:-1]` | `s![..;2, 5..1;-1]` |
/// | `x[:, None]` | `s![.., None]` |
/// | `x[..., 0]` | `s![..., 0]` |
///
/// ```
/// # use tenuis_dense::prelude::*;
/// let x = Dense::new([[1, 2, 3], [4, 5, 6]])?;
/// assert_eq!(x.slice(s![-1, ..;-2])?, Dense::new([6, 4])?);
/// assert_eq!(x.slice(s![..., None])?.shape(), [2, 3, 1]);
/// # Ok::<(), tenuis_dense::Error>(())
/// ```
#[macro_export]
macro_rules! s {
    (@[$($done:expr),*]) => {{
        // `1..-1` and `5..1;-1` are empty in Rust, but not here.
        #[allow(clippy::reversed_empty_ranges)]
        let subscripts: [$crate::Subscript; _] = [$($done),*];
        subscripts
    }};
    (@[$($done:expr),*] ... $(, $($rest:tt)*)?) => {
        $crate::s!(@[$($done,)* $crate::Subscript::ELLIPSIS] $($($rest)*)?)
    };
    (@[$($done:expr),*] $item:expr $(; $step:expr)? $(, $($rest:tt)*)?) => {
        $crate::s!(@[$($done,)* $crate::Subscript::from($item)$(.step($step))?] $($($rest)*)?)
    };
    ($($items:tt)*) => {
        $crate::s!(@[] $($items)*)
    };
}

/// One item of [`s!`]: a position, a range, `None` for a new axis, or the ellipsis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subscript {
    item: Item,
    step: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Item {
    Position(i64),
    Range(Bound<i64>, Bound<i64>),
    NewAxis,
    Ellipsis,
}

impl Subscript {
    /// As many whole axes as the other subscripts leave.
    pub const ELLIPSIS: Self = Self::of(Item::Ellipsis);

    /// A range from optional ends, as in Python's `slice(start, stop)`.
    pub fn range(start: Option<i64>, stop: Option<i64>) -> Self {
        let start = start.map_or(Bound::Unbounded, Bound::Included);
        Self::of(Item::Range(start, stop.map_or(Bound::Unbounded, Bound::Excluded)))
    }

    /// Takes every `step`th position of a range. A negative step walks back from its start.
    #[must_use]
    pub fn step(self, step: impl Integer) -> Self {
        Self { step: Some(step.to_i64()), ..self }
    }

    const fn of(item: Item) -> Self {
        Self { item, step: None }
    }

    fn takes_axis(&self) -> bool {
        matches!(self.item, Item::Position(_) | Item::Range(..))
    }
}

impl<T: Integer> From<T> for Subscript {
    fn from(position: T) -> Self {
        Self::of(Item::Position(position.to_i64()))
    }
}

impl From<Option<Infallible>> for Subscript {
    fn from(_: Option<Infallible>) -> Self {
        Self::of(Item::NewAxis)
    }
}

impl From<RangeFull> for Subscript {
    fn from(_: RangeFull) -> Self {
        Self::range(None, None)
    }
}

macro_rules! ranges {
    ($($range:ident),*) => {$(
        impl<T: Integer> From<$range<T>> for Subscript {
            fn from(range: $range<T>) -> Self {
                let widen = |bound: Bound<&T>| bound.map(|position| position.to_i64());
                Self::of(Item::Range(widen(range.start_bound()), widen(range.end_bound())))
            }
        }
    )*};
}

ranges!(Range, RangeFrom, RangeTo, RangeInclusive, RangeToInclusive);

/// The positions that subscripts choose on each axis, and the shape of the result.
pub(crate) fn resolve_subscripts(
    subscripts: &[Subscript],
    shape: &[usize],
) -> Result<(Spans, Shape)> {
    let taken = subscripts.iter().filter(|subscript| subscript.takes_axis()).count();
    let ellipses = subscripts.iter().filter(|subscript| subscript.item == Item::Ellipsis).count();
    ensure!(taken <= shape.len(), Index, "{taken} subscripts are too many for {}", Tuple(shape));
    ensure!(ellipses <= 1, Index, "there can be only one `...`");

    let (mut spans, mut result) = (Spans::new(), Dims::new());
    let implied = (ellipses == 0).then_some(&Subscript::ELLIPSIS);
    for &Subscript { item, step } in subscripts.iter().chain(implied) {
        let axis = spans.len();
        ensure!(
            step.is_none() || matches!(item, Item::Range(..)),
            Value,
            "only a range has a step"
        );
        match item {
            Item::Position(position) => {
                spans.push(Span::run(position_on(axis, position, shape)?, 1));
            }
            Item::Range(start, stop) => {
                spans.push(span(start, stop, step.unwrap_or(1), shape[axis])?);
                result.push(spans[axis].len);
            }
            Item::NewAxis => result.push(1),
            Item::Ellipsis => {
                let whole = &shape[axis..][..shape.len() - taken];
                spans.extend(whole.iter().map(|&len| Span::run(0, len)));
                whole.iter().for_each(|&len| result.push(len));
            }
        }
    }
    Ok((spans, result[..].into()))
}

/// A position that may count from the end, as one from the start.
#[inline]
pub(crate) fn position_on(axis: usize, position: i64, shape: &[usize]) -> Result<usize> {
    resolve_position(position, shape[axis])
        .ok_or_else(|| index_error(position, shape[axis]).context(format_args!("axis {axis}")))
}

/// Python's rule: ends may count from the back, and are clipped to the axis.
fn span(start: Bound<i64>, stop: Bound<i64>, step: i64, len: usize) -> Result<Span> {
    ensure!(step != 0, Value, "the step of a range cannot be 0");
    let (len, step) = (len as i128, i128::from(step));
    let (first, past) = if step > 0 { (0, len) } else { (len - 1, -1) };
    let wrap = |end: i64| i128::from(end) + if end < 0 { len } else { 0 };
    let clip = |end: i128| if step > 0 { end.clamp(0, len) } else { end.clamp(-1, len - 1) };
    let start = if let Bound::Included(start) = start { clip(wrap(start)) } else { first };
    let stop = match stop {
        Bound::Excluded(stop) => clip(wrap(stop)),
        Bound::Included(last) => clip(wrap(last) + step.signum()),
        Bound::Unbounded => past,
    };
    let count =
        (((stop - start) * step.signum()).max(0) as u64).div_ceil(step.unsigned_abs() as u64);
    let run = Span::run(start as usize, count as usize);
    Ok(if count > 1 { Span { step: step as isize, ..run } } else { run })
}

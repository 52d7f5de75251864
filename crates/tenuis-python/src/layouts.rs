//! The layouts of the commonest views, worked out in one pass.
//!
//! The general way checks its arguments in several layers, which takes longer than all of a call
//! of NumPy's. So these give `None` for anything unusual or wrong, and leave that to it.

use pyo3::prelude::*;
use pyo3::types::{PyInt, PySlice, PyTuple};
use tenuis::Shape;
use tenuis_core::backend::{Span, collected, resolve_position};
use tenuis_core::kernel::Layout;
use tenuis_dense::backend::Spans;

/// The most axes that a layout holds without allocating.
const MOST_AXES: usize = 4;

/// Tells what a key of integers and slices picks on each axis, and whether the axis stays.
#[inline(always)]
fn for_each_axis(
    key: &Bound<'_, PyAny>,
    shape: &[usize],
    mut visit: impl FnMut(usize, Span, bool),
) -> Option<()> {
    let items = key.cast_exact::<PyTuple>().ok();
    let count = items.map_or(1, PyTupleMethods::len);
    if count > shape.len() || shape.len() > MOST_AXES || shape.contains(&0) {
        return None;
    }
    for (axis, &len) in shape.iter().enumerate() {
        let item = match items {
            _ if axis >= count => {
                visit(axis, Span { start: 0, step: 1, len }, true);
                continue;
            }
            Some(items) => items.get_borrowed_item(axis).ok()?,
            None => key.as_borrowed(),
        };
        if item.is_exact_instance_of::<PyInt>() {
            let start = resolve_position(item.extract().ok()?, len)?;
            visit(axis, Span { start, step: 1, len: 1 }, false);
        } else {
            let range = item.cast_exact::<PySlice>().ok()?.indices(len as isize).ok()?;
            let len = Some(range.slicelength).filter(|&len| len > 0)?;
            let step = if len > 1 { range.step } else { 1 };
            visit(axis, Span { start: range.start as usize, step, len }, true);
        }
    }
    Some(())
}

/// The part that a key picks.
#[inline(always)]
pub(crate) fn sliced(layout: &Layout, key: &Bound<'_, PyAny>) -> Option<Layout> {
    let (mut lens, mut steps) = ([0; MOST_AXES], [0; MOST_AXES]);
    let (mut rank, mut offset, strides) = (0, layout.offset(), layout.strides());
    for_each_axis(key, layout.shape(), |axis, span, stays| {
        offset = offset.wrapping_add_signed(span.start as isize * strides[axis]);
        (lens[rank], steps[rank]) = (span.len, span.step * strides[axis]);
        rank += usize::from(stays);
    })?;
    Some(Layout::strided(lens[..rank].into(), collected(steps[..rank].iter().copied()), offset))
}

/// The spans that a key picks, if a value of this shape broadcasts to them as it does to the part.
#[inline]
pub(crate) fn spans_for(value: &[usize], key: &Bound<'_, PyAny>, shape: &[usize]) -> Option<Spans> {
    let (mut spans, mut fits) = (Spans::new(), value.len() <= shape.len());
    for_each_axis(key, shape, |axis, span, stays| {
        let beside = (axis + value.len()).checked_sub(shape.len());
        fits &= beside.is_none_or(|own| stays && value[own] == span.len);
        spans.push(span);
    })?;
    fits.then_some(spans)
}

/// With the axes in reverse order.
#[inline(always)]
pub(crate) fn reversed(layout: &Layout) -> Option<Layout> {
    let shape = layout.shape().iter().rev().copied().collect();
    let strides = collected(layout.strides().iter().rev().copied());
    (layout.size() > 0).then(|| Layout::strided(shape, strides, layout.offset()))
}

/// Under a shape that has no -1, if that takes no copy.
#[inline(always)]
pub(crate) fn reshaped(layout: &Layout, lens: &[isize]) -> Option<Layout> {
    let size =
        lens.iter().try_fold(1_usize, |size, &len| size.checked_mul(len.try_into().ok()?))?;
    if size != layout.size() || size == 0 {
        return None;
    }
    layout.reshape(lens.iter().map(|&len| len as usize).collect::<Shape>())
}

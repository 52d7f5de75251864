//! Primitives that rearrange elements.

use smallvec::SmallVec;
use tenuis_core::backend::{Dims, Span, element_count};
use tenuis_core::device::{Input, MapFn};
use tenuis_core::kernel::{Layout, Storage};
use tenuis_core::{Result, Shape};

use super::elementwise::write;
use crate::Dense;
use crate::cpu::rows::{self, Band};
use crate::primitive::{Primitive, Type};

/// A `Reshape`, `Permute` or `Slice`. The general bookkeeping would take longer than these do.
#[inline]
pub(super) fn view(op: &Primitive, x: &Dense) -> Result<Dense> {
    op.ensure_view_of(x.layout().shape())?;
    match op {
        Primitive::Permute(order) => Ok(x.with_part(x.layout().permute(order))),
        Primitive::Slice(spans) => Ok(x.with_part(x.layout().slices(spans))),
        Primitive::Reshape(shape) => reshape(x, shape.clone()),
        _ => unreachable!("{} is no view", op.name()),
    }
}

/// A view if strides can express it, else a copy.
#[inline]
pub(super) fn reshape(x: &Dense, shape: Shape) -> Result<Dense> {
    element_count(&shape)?;
    Ok(match x.layout().reshape(shape.clone()) {
        Some(layout) => x.with_part(layout),
        None => x.copied(x.dtype())?.with_layout(Layout::contiguous(shape)),
    })
}

pub(super) fn set_slice(target: &mut Dense, spans: &[Span], value: &Dense) -> Result<()> {
    let (out, layout) = target.view_mut()?;
    write(MapFn::Identity, out.dtype(), &[Input::Array(value.view())], out, &layout.slices(spans))
}

pub(super) fn concat(parts: &[&Dense], axis: usize, result: Type) -> Result<Dense> {
    let shape = result.shape.clone();
    Dense::compute(result, |out| {
        if let Some(bands) = bands(parts, axis, out) {
            rows::join(&bands, out.as_mut_slice());
            return Ok(());
        }
        let (whole, mut start) = (Layout::contiguous(shape), 0);
        for part in parts {
            let len = part.shape()[axis];
            let place = whole.clone().slice(axis, Span::run(start, len));
            write(MapFn::Identity, out.dtype(), &[Input::Array(part.view())], out, &place)?;
            start += len;
        }
        Ok(())
    })
}

/// The parts as runs of bytes, if they are such and need no conversion for `out`.
fn bands<'a>(parts: &[&'a Dense], axis: usize, out: &Storage) -> Option<SmallVec<[Band<'a>; 4]>> {
    let (size, mut end) = (out.dtype().size(), 0);
    let rows = out.device().is_cpu().then(|| parts[0].shape()[..axis].iter().product::<usize>())?;
    let band = |part: &&'a Dense| {
        let (layout, len) = (part.layout(), part.shape()[axis..].iter().product::<usize>());
        let stride = match layout.is_contiguous() {
            true => len as isize,
            false => match *layout.reshape([rows, len].into())?.strides() {
                [stride, step] if step == 1 || len == 1 => stride,
                _ => return None,
            },
        };
        end += len * size;
        (part.dtype() == out.dtype()).then(|| Band {
            bytes: part.view().storage.bytes(),
            offset: layout.offset() * size,
            stride: stride * size as isize,
            columns: end - len * size..end,
        })
    };
    parts.iter().filter(|part| part.layout().size() > 0).map(band).collect()
}

/// A contiguous array with the elements of `x`, and which axis of `x` each of its axes is. A
/// transposed view is turned back rather than copied.
pub(super) fn in_memory_order(x: &Dense) -> Result<(Dense, Dims)> {
    turned_back(x).map_or_else(|| Ok((x.copied(x.dtype())?, (0..x.ndim()).collect())), Ok)
}

/// [`in_memory_order`], if that takes no copy.
pub(super) fn turned_back(x: &Dense) -> Option<(Dense, Dims)> {
    let mut order: Dims = (0..x.ndim()).collect();
    if x.is_contiguous() {
        return Some((x.clone(), order));
    }
    order.sort_by_key(|&axis| -x.strides()[axis]);
    let turned = x.with_layout(x.layout().permute(&order));
    turned.is_contiguous().then_some((turned, order))
}

/// Undoes [`in_memory_order`] on a result with the same axes.
pub(super) fn in_natural_order(x: &Dense, order: &[usize]) -> Dense {
    x.with_layout(x.layout().permute(&inverse_permutation(order)))
}

/// The order that undoes a permutation of axes.
pub fn inverse_permutation(order: &[usize]) -> Dims {
    let mut inverse = Dims::from_elem(0, order.len());
    for (position, &axis) in order.iter().enumerate() {
        inverse[axis] = position;
    }
    inverse
}

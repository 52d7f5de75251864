//! What keeps the order of a list of coordinates. Such a list needs no lanes, so its shape may be vast.

use tenuis_core::Result;
use tenuis_core::backend::{Span, element_count};
use tenuis_dense::backend::{Backend, Primitive, Spans};
use tenuis_dense::prelude::*;

use super::index::is_whole;
use super::{restructure, served};
use crate::Array;
use crate::cpu::rows::{List, Marks, Source, unravel};
use crate::eval::index::{positions, reach};
use crate::format::{Format, Signature};
use crate::pattern::Listed;
use crate::sparse::Sparse;

/// A dense primitive whose first operand is `x`, and whose result has elements and an indexed axis.
pub(super) fn primitive(
    op: &Primitive,
    x: &Sparse,
    inputs: &[&Array],
    result: &Signature,
) -> Result<Option<Sparse>> {
    use Primitive::*;
    if x.format().ungrouped().is_compressed() {
        return Ok(None);
    }
    match op {
        Slice(spans) => slice(x, spans, None, result),
        Take { axis } if inputs[1].ndim() == 0 && *axis < x.structure.indexed => {
            let at = positions("indices", &inputs[1].elements()?, x.shape[*axis])?.item()?;
            let mut spans: Spans = x.shape.iter().map(|&len| Span::run(0, len)).collect();
            spans[*axis] = Span::run(at, 1);
            slice(x, &spans, Some(*axis), result)
        }
        SetSlice(spans) if x.stored() == 0 => placed(x, spans, inputs[1]),
        Concat { axis } => concat(inputs, *axis, result),
        Reshape(_) if result.structure.format == Format::Coo => reshape(x, result),
        _ => Ok(None),
    }
}

/// The result lacks the `dropped` axis, which has one position.
fn slice(
    x: &Sparse,
    spans: &[Span],
    dropped: Option<usize>,
    result: &Signature,
) -> Result<Option<Sparse>> {
    let (own, dense_spans) = spans.split_at(x.structure.indexed);
    let mut cut = (0..own.len()).filter(|&axis| own[axis].len < x.shape[axis]).peekable();
    let is_rare =
        |&axis: &usize| axis > 0 && x.is_searched_often(reach(own[axis]).len(), x.shape[axis]);
    if own.iter().any(|span| span.step < 0) || cut.peek().is_some_and(is_rare) {
        return Ok(None);
    }
    let mut list = served!(List::of(x)?).between(reach(own[0]))?;
    let mut inside: Option<Marks> = None;
    for axis in cut.filter(|&axis| axis > 0 || own[0].step > 1) {
        let marks = list.mark_within(axis, own[axis])?;
        inside = Some(if let Some(others) = &inside { marks.and(others)? } else { marks });
    }
    if !is_whole(dense_spans, &x.shape[own.len()..]) {
        let spans = [Span::run(0, list.len())].iter().chain(dense_spans).copied().collect();
        list.values = Dense::apply(Primitive::Slice(spans), &[&list.values])?;
    }
    if let Some(inside) = inside {
        list = list.kept(&inside)?;
    }
    let axes = (0..own.len()).filter(|&axis| Some(axis) != dropped);
    let sources = Vec::from_iter(axes.map(|axis| Source::Within(axis, own[axis])));
    list.into_sparse(&sources, &result.ty.shape, result.structure).map(Some)
}

/// A sparse value in a slice of `x`, which has no entries.
fn placed(x: &Sparse, spans: &[Span], value: &Array) -> Result<Option<Sparse>> {
    let (own, dense_spans) = spans.split_at(x.structure.indexed);
    let fills = value.shape().iter().copied().eq(spans.iter().map(|span| span.len));
    let value = served!(value.as_sparse().filter(|_| fills));
    if own.iter().any(|span| span.step < 0) || !is_whole(dense_spans, &x.shape[own.len()..]) {
        return Ok(None);
    }
    let mut list = served!(List::of(&restructure(value, x.structure)?)?);
    list.values = list.values.cast(x.values().dtype())?;
    let sources =
        Vec::from_iter(own.iter().enumerate().map(|(axis, &it)| Source::Placed(axis, it)));
    list.widened(x.index_dtype())?.into_sparse(&sources, &x.shape, x.structure).map(Some)
}

fn concat(parts: &[&Array], axis: usize, result: &Signature) -> Result<Option<Sparse>> {
    let Signature { ty, structure } = result;
    let is_first = axis < structure.indexed && ty.shape[..axis].iter().all(|&len| len == 1);
    if !is_first || structure.format.is_compressed() {
        return Ok(None);
    }
    structure.ensure_holds(&ty.shape)?;
    let (mut lists, mut start) = (Vec::new(), 0);
    for part in parts.iter().filter_map(|part| part.as_sparse()) {
        let mut list = served!(List::of(&restructure(part, *structure)?)?);
        list.values = list.values.cast(ty.dtype)?;
        let source = |other| Source::shifted(other, if other == axis { start } else { 0 });
        lists.push((list, (0..structure.indexed).map(source).collect()));
        start += part.shape[axis];
    }
    List::join(&lists, &ty.shape, *structure).map(Some)
}

fn reshape(x: &Sparse, result: &Signature) -> Result<Option<Sparse>> {
    let Signature { ty, structure } = result;
    let ((old, old_slice), (lens, slice)) =
        (x.shape.split_at(x.structure.indexed), ty.shape.split_at(structure.indexed));
    if element_count(old_slice).ok() != element_count(slice).ok() {
        return Ok(None);
    }
    let mut list = served!(List::of(x)?);
    list.values = list.values.reshape([&[list.len()], slice].concat())?;
    let is_long = |len: &&usize| **len != 1;
    if !old.iter().filter(is_long).eq(lens.iter().filter(is_long)) {
        element_count(old)?;
        let longest = lens.iter().copied().fold(list.len(), usize::max);
        let dtype = DType::index_for(longest).promote(x.index_dtype());
        let pattern = Listed::new(unravel(&list.positions(old)?, lens, dtype)?, true);
        return Ok(Some(Sparse::new(&ty.shape, *structure, pattern, list.values)));
    }
    // Only axes of length 1 come and go.
    let mut long = (0..old.len()).filter(|&axis| old[axis] != 1);
    let source = |&len: &usize| match if len == 1 { None } else { long.next() } {
        Some(axis) => Source::shifted(axis, 0),
        None => Source::Constant(0),
    };
    list.into_sparse(&Vec::from_iter(lens.iter().map(source)), &ty.shape, *structure).map(Some)
}

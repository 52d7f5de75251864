//! Reading and writing at chosen positions.

use tenuis_core::backend::Span;
use tenuis_core::{BinaryOp, Result, Shape};
use tenuis_dense::backend::{Backend, Primitive, Spans, iota};
use tenuis_dense::prelude::*;

use super::{block_side, finished, is_by_columns, restructure, served, stored_axis, unblocked};
use crate::Array;
use crate::cpu::rows::{Marks, Rows, is_affordable};
use crate::eval::convert;
use crate::eval::index::{positions, reach};
use crate::format::{Format, Signature, Structure};
use crate::sparse::Sparse;

pub(super) fn slice(x: &Sparse, spans: &[Span], result: &Signature) -> Result<Option<Sparse>> {
    finished(served!(sliced(x, spans, result.structure.format.block().is_some())?), result)
}

fn sliced(x: &Sparse, spans: &[Span], keeps_blocks: bool) -> Result<Option<Rows>> {
    if x.format().block().is_some() && !keeps_blocks {
        // Only the blocks that the slice reaches are taken apart.
        let (mut around, mut within) = (Spans::from_slice(spans), Spans::from_slice(spans));
        for (axis, (around, within)) in around.iter_mut().zip(&mut within).enumerate() {
            let side = match axis < x.structure.indexed {
                true => block_side(x.structure, stored_axis(x.structure, axis)),
                false => 1,
            };
            let (start, end) = (reach(*within).start / side * side, reach(*within).end);
            *around = Span::run(start, end.next_multiple_of(side) - start);
            within.start -= start;
        }
        let shape: Shape = around.iter().map(|span| span.len).collect();
        let blocks = served!(sliced(x, &around, true)?).into_sparse(&shape, x.structure)?;
        return sliced(&unblocked(&blocks)?, &within, false);
    }
    let (indexed, mut rows) = (x.structure.indexed, served!(Rows::of(x)?));
    let mut own = stored_spans(x.structure, spans);
    let places = own.remove(indexed - 1);
    if own.iter().zip(&*rows.grid).all(|(span, &len)| span.len == len)
        && rows.pattern.lanes() > 1
        && x.is_searched_often(reach(places).len(), rows.pattern.places)
    {
        return Ok(None);
    }
    if let Some(first) = own.first_mut() {
        let reach = reach(*first);
        rows = rows.view_lanes(reach.start, reach.len())?;
        first.start -= reach.start;
    }
    if places.step < 0 {
        rows = rows.slice_places(forwards(places))?.reversed()?;
        for (span, &len) in own.iter_mut().zip(&*rows.grid) {
            (span.start, span.step) =
                (len - 1 - span.start, if span.len > 1 { -span.step } else { 1 });
        }
    }
    if !is_whole(&own, &rows.grid) {
        rows = rows.rearranged(|numbers| Dense::apply(Primitive::Slice(own), &[&numbers]))?;
    }
    if places.step > 0 {
        rows = rows.slice_places(places)?;
    }
    if !is_whole(&spans[indexed..], &x.shape[indexed..]) {
        let leading = &rows.values.shape()[..rows.values.ndim() + indexed - spans.len()];
        let spans = leading.iter().map(|&len| Span::run(0, len)).chain(spans[indexed..].to_vec());
        rows.values = Dense::apply(Primitive::Slice(spans.collect()), &[&rows.values])?;
    }
    Ok(Some(rows))
}

/// The spans of the indexed axes as those of [`Rows`]. They cut no block.
fn stored_spans(structure: Structure, spans: &[Span]) -> Spans {
    let stored = |axis: usize| {
        let (span, side) = (spans[stored_axis(structure, axis)], block_side(structure, axis));
        Span { start: span.start / side, len: span.len / side, ..span }
    };
    (0..structure.indexed).map(stored).collect()
}

pub(super) fn is_whole(spans: &[Span], lens: &[usize]) -> bool {
    spans.iter().zip(lens).all(|(&span, &len)| span == Span::run(0, len))
}

/// The same positions, ascending.
fn forwards(span: Span) -> Span {
    Span { start: reach(span).start, step: span.step.abs(), ..span }
}

pub(super) fn set_slice(x: &Sparse, spans: &[Span], value: &Array) -> Result<Option<Sparse>> {
    let (structure, indexed) = (x.structure, x.structure.indexed);
    let lens: Shape = spans.iter().map(|span| span.len).collect();
    if !is_whole(&spans[indexed..], &x.shape[indexed..]) || lens.contains(&0) {
        return Ok(None);
    }
    if crate::rule::sliced(structure, spans) != structure {
        let cells = served!(set_slice(&unblocked(x)?, spans, value)?);
        return restructure(&cells, structure).map(Some);
    }
    let mut old = served!(Rows::beside(x, value.as_sparse().map_or(0, Sparse::stored))?);
    let backwards = (0..indexed).filter(|&axis| spans[axis].step < 0).map(|axis| axis as isize);
    let value = value.cast(x.values().dtype())?.broadcast_to(lens)?;
    let value = convert(&value.flip(Vec::from_iter(backwards))?, structure)?;
    let new = served!(Rows::beside(served!(value.as_sparse()), old.pattern.lanes())?);
    let mut own: Spans = stored_spans(structure, spans).into_iter().map(forwards).collect();

    let mut inside: Option<Marks> = None;
    for (axis, (&span, &len)) in own.iter().zip(&*old.lens()).enumerate() {
        if span.len < len || axis == 0 && is_whole(&own, &old.lens()) {
            let marks = old.mark_within(axis, span)?;
            inside = Some(if let Some(others) = &inside { marks.and(others)? } else { marks });
        }
    }
    old = old.kept(&served!(inside).inverted()?)?;
    if new.len() > 0 {
        let (places, Span { start, step, len }) = (old.pattern.places, own.remove(indexed - 1));
        let mut new = if len == places {
            new
        } else {
            new.renumbered(places, |at| start + at * step as usize)?
        };
        if new.grid != old.grid {
            let place = Primitive::SetSlice(own);
            new = new.embedded(&old.grid, |all, sizes| all.apply_assign(place, &[sizes]))?;
        }
        old = old.overlaid(&new)?;
    }
    old.into_sparse(&x.shape, structure).map(Some)
}

pub(super) fn take(
    x: &Sparse,
    indices: &Dense,
    axis: usize,
    result: &Signature,
) -> Result<Option<Sparse>> {
    let (structure, keeps_format) = (x.structure, result.structure.format == x.format());
    if axis >= structure.indexed || indices.ndim() > 1 && is_by_columns(structure) && !keeps_format
    {
        return Ok(None);
    }
    let picks = positions("indices", indices, x.shape[axis])?;
    if indices.ndim() == 0 {
        let mut spans: Spans = x.shape.iter().map(|&len| Span::run(0, len)).collect();
        spans[axis] = Span::run(picks.item()?, 1);
        return finished(served!(sliced(x, &spans, keeps_format)?), result);
    }
    if x.format().block().is_some() && !keeps_format {
        return take(&unblocked(x)?, indices, axis, result);
    }
    let (rows, axis) = (served!(Rows::of(x)?), stored_axis(structure, axis));
    let (count, places) = (picks.shape()[0], rows.pattern.places);
    let taken = match rows.grid.len() {
        1 if axis == 0 => rows.take_lanes(&picks)?,
        last if axis < last => rows.rearranged(|numbers| numbers.take(&picks, axis as isize))?,
        0 if !is_affordable(places.max(rows.len()), count) => return Ok(None),
        _ if !is_affordable(places, rows.len() + count) => return Ok(None),
        _ if x.is_searched_often(count, places) => return Ok(None),
        _ => rows.take_places(&picks)?,
    };
    finished(taken, result)
}

pub(super) fn index_add(
    x: &Sparse,
    indices: &Array,
    values: &Array,
    axis: usize,
) -> Result<Option<Sparse>> {
    let structure = x.structure;
    let values = served!(values.as_sparse().filter(|it| it.structure.indexed == structure.indexed));
    // Rows of many values are quick to add as they are.
    if indices.ndim() != 1 || axis >= structure.indexed || x.format() == Format::RowSparse {
        return Ok(None);
    }
    if x.format().block().is_some() {
        let cells = served!(index_add(&unblocked(x)?, indices, &values.clone().into(), axis)?);
        return restructure(&cells, structure).map(Some);
    }
    let picks = positions("indices", &indices.elements()?, x.shape[axis])?.contiguous()?;
    let old = served!(Rows::beside(x, values.stored())?);
    let new = served!(Rows::beside(&restructure(values, structure)?, old.pattern.lanes())?);
    let (new, axis) =
        (new.holding(new.values.cast(old.values.dtype())?), stored_axis(structure, axis));
    let new = if axis == old.grid.len() {
        let picks = picks.as_slice::<i64>()?;
        new.renumbered(old.pattern.places, |place| picks[place] as usize)?.sorted()?.summed()?
    } else {
        let numbers = iota::<Dense>(old.pattern.lanes(), &Device::cpu())?;
        let targets = numbers.reshape(old.grid.clone())?.take(&picks, axis as isize)?;
        new.moved_to_lanes(&old.grid, &targets.flatten()?)?
    };
    let sum = if old.len() == 0 { old.overlaid(&new)? } else { old.union(&new, BinaryOp::Add)? };
    sum.into_sparse(&x.shape, structure).map(Some)
}

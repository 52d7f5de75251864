//! Adding up the shares of one gradient.

use tenuis_autograd::internal::{Part, Sum};
use tenuis_core::Result;
use tenuis_core::internal::Span;
use tenuis_dense::Join;

use crate::Symbol;

pub(super) fn total(parts: Vec<Part<Symbol>>) -> Result<Option<Symbol>> {
    if let Some((axis, pieces)) = tiling(&parts) {
        return Symbol::concat(&pieces, axis as isize).map(Some);
    }
    let mut sum = Sum::default();
    parts.into_iter().try_for_each(|part| sum.add(part))?;
    sum.total()
}

/// The axis along which the shares fill their array end to end, as those of a `split` do, and the
/// shares in that order. Joining them writes each element once.
fn tiling(parts: &[Part<Symbol>]) -> Option<(usize, Vec<&Symbol>)> {
    let Part::Slice(ty, spans, _) = parts.first()? else { return None };
    let is_whole = |spans: &[Span], axis: usize| spans[axis] == Span::run(0, ty.shape[axis]);
    let axis = (0..spans.len()).find(|&axis| !is_whole(spans, axis))?;
    let mut pieces = Vec::new();
    for part in parts {
        let Part::Slice(_, spans, share) = part else { return None };
        let is_band = (0..spans.len()).all(|other| other == axis || is_whole(spans, other));
        pieces.push(is_band.then_some((spans[axis], share))?);
    }
    pieces.sort_by_key(|(span, _)| span.start);
    let follow = |end: usize, (span, _): &(Span, _)| {
        (*span == Span::run(end, span.len)).then(|| end + span.len)
    };
    let fills = pieces.iter().try_fold(0, follow) == Some(ty.shape[axis]);
    fills.then(|| (axis, pieces.into_iter().map(|(_, share)| share).collect()))
}

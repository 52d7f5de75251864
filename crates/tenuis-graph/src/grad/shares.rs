//! Adding up the shares of one gradient.

use tenuis_autograd::internal::{Part, Sum};
use tenuis_core::Result;
use tenuis_core::internal::Span;
use tenuis_dense::Join;

use super::presence::{Gradient, Presence};
use crate::Symbol;

pub(super) type Share = Gradient<Part<Symbol>>;

/// The sum, which exists whenever one of its shares does.
pub(super) fn total(shares: Vec<Share>) -> Result<Option<Gradient>> {
    let presence = Presence::any(shares.iter().map(|share| &share.presence))?;
    let rows = if let [only] = &shares[..] { only.rows.clone() } else { None };
    let is_clean = shares.iter().all(|share| share.is_clean || share.presence != presence);
    let part = |share: Share| match share.value {
        part if share.is_clean || share.presence == presence => Ok(part),
        part => part.try_map(|value| share.presence.mask(value)),
    };
    let value = sum(shares.into_iter().map(part).collect::<Result<_>>()?)?;
    Ok(value.map(|value| Gradient { value, presence, is_clean, rows }))
}

fn sum(parts: Vec<Part<Symbol>>) -> Result<Option<Symbol>> {
    if let Some((axis, pieces)) = tiling(&parts) {
        return Symbol::concat(&pieces, axis as isize).map(Some);
    }
    // Symbols hold no values, so none is merged early.
    let mut sum = Sum::new(|_| 0);
    parts.into_iter().try_for_each(|part| sum.add(part))?;
    sum.total()
}

/// The axis along which the shares fill their array end to end, as those of a `split` do, and the
/// shares in that order. Joining them writes each element once.
fn tiling(parts: &[Part<Symbol>]) -> Option<(usize, Vec<&Symbol>)> {
    let (Part::Slice(ty, spans, _) | Part::Rows(ty, spans, _)) = parts.first()? else {
        return None;
    };
    let is_whole = |spans: &[Span], axis: usize| spans[axis] == Span::run(0, ty.shape[axis]);
    let axis = (0..spans.len()).find(|&axis| !is_whole(spans, axis))?;
    let mut pieces = Vec::new();
    for part in parts {
        let (Part::Slice(_, spans, share) | Part::Rows(_, spans, share)) = part else {
            return None;
        };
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

//! The gradients of slices and gathers, which wait until they are worth a pass over their array.

use tenuis_core::backend::Span;
use tenuis_core::{Result, Shape};
use tenuis_dense::backend::{Spans, Type, added_to_zeros};
use tenuis_sparse::prelude::*;

/// The positions along an axis that a `take` or a `gather` read.
#[derive(Clone, Debug)]
pub struct Picks<V> {
    pub(super) axis: usize,
    pub(super) indices: V,
    /// Whether each index names one element, as in `gather`, rather than a slice.
    pub(super) are_elements: bool,
}

/// Contributions to parts of the gradient of a dense array.
#[derive(Clone, Debug)]
pub(super) struct Pieces<V> {
    pub(super) whole: Type,
    pub(super) slices: Vec<(Spans, V)>,
    /// The picks of one group can be joined along their axis.
    pub(super) groups: Vec<Vec<(Picks<V>, V)>>,
    /// The values that all of them hold.
    held: usize,
}

impl<V: ArrayOps> Pieces<V> {
    pub(super) fn of(whole: Type) -> Self {
        Self { whole, slices: Vec::new(), groups: Vec::new(), held: 0 }
    }

    pub(super) fn push_slice(&mut self, spans: Spans, grad: V) {
        self.held = self.held.saturating_add(size(grad.shape()));
        self.slices.push((spans, grad));
    }

    pub(super) fn push_picks(&mut self, picks: Picks<V>, grad: V) {
        self.held = self.held.saturating_add(size(grad.shape()));
        let kind = |picks: &Picks<V>, grad: &V| {
            (picks.axis, picks.are_elements.then(|| Shape::from(grad.shape()).with(picks.axis, 1)))
        };
        match self
            .groups
            .iter_mut()
            .find(|group| kind(&group[0].0, &group[0].1) == kind(&picks, &grad))
        {
            Some(group) => group.push((picks, grad)),
            None => self.groups.push(vec![(picks, grad)]),
        }
    }

    /// Whether they are as large as their array.
    pub(super) fn is_due(&self) -> bool {
        self.held >= size(&self.whole.shape)
    }

    /// The slices as one array, if they fill it end to end as those of a `split` do. Joining them
    /// writes each element once.
    pub(super) fn joined_slices(&self) -> Option<Result<V>> {
        let shape = &self.whole.shape;
        let is_whole = |spans: &[Span], axis: usize| spans[axis] == Span::run(0, shape[axis]);
        let first = &self.slices.first()?.0;
        let axis = (0..shape.len()).find(|&axis| !is_whole(first, axis))?;
        let mut bands = Vec::with_capacity(self.slices.len());
        for (spans, grad) in &self.slices {
            let is_band = (0..shape.len()).all(|other| other == axis || is_whole(spans, other));
            bands.push(is_band.then_some((spans[axis], grad))?);
        }
        bands.sort_by_key(|(span, _)| span.start);
        let follow = |end: usize, (span, _): &(Span, _)| {
            (*span == Span::run(end, span.len)).then(|| end + span.len)
        };
        let fills = bands.iter().try_fold(0, follow) == Some(shape[axis]);
        fills.then(|| V::concat(&Vec::from_iter(bands.iter().map(|band| band.1)), axis as isize))
    }
}

/// The sum of a group, as an array of type `whole`.
pub(super) fn scattered<V: ArrayOps>(whole: &Type, group: &[(Picks<V>, V)]) -> Result<V> {
    let Picks { axis, are_elements, .. } = group[0].0;
    let (indices, grads) = match group {
        [(picks, grad)] => (picks.indices.clone(), grad.clone()),
        _ => {
            let aligned = |(Picks { indices, .. }, grad): &(Picks<V>, V)| match are_elements {
                true => Ok((indices.broadcast_to(grad.shape())?, grad.clone())),
                false => {
                    let rows = whole.shape.clone().with(axis, indices.size()?);
                    Ok((indices.flatten()?, grad.reshape(rows)?))
                }
            };
            let (indices, grads): (Vec<_>, Vec<_>) =
                group.iter().map(aligned).collect::<Result<_>>()?;
            let along = if are_elements { axis as isize } else { 0 };
            (V::concat(&indices, along)?, V::concat(&grads, axis as isize)?)
        }
    };
    if !are_elements {
        return added_to_zeros(whole.clone(), &indices, &grads, axis);
    }
    let zeros = V::zeros([], (whole.dtype, &whole.device))?.broadcast_to(&whole.shape)?;
    zeros.scatter_add(&indices, &grads, axis as isize)
}

/// The stack of a loop may have more elements than an integer counts.
fn size(shape: &[usize]) -> usize {
    shape.iter().fold(1, |size, &len| size.saturating_mul(len))
}

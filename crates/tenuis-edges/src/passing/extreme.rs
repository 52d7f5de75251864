//! The largest or the smallest term among each target's edges.

use tenuis_autograd::prelude::*;
use tenuis_core::with_type;
use tenuis_dense::backend::Type;

use super::cpu::{self, Rows};
use super::pass::{
    Counts, Ends, Operands, Pass, Step, band_of, heads_and_width, is_tracked, with_rows,
};
use super::product::Product;
use crate::pattern::Pattern;

/// From optional weights and the sources' rows to the extremes. For a gradient it also gives the
/// number of the edge that each comes from, as `i32`.
pub(super) struct Extreme {
    is_largest: bool,
    head_axes: usize,
    chooses: bool,
}

impl Extreme {
    pub(super) fn new<V: Ops>(is_largest: bool, head_axes: usize, operands: Operands<&V>) -> Self {
        Self { is_largest, head_axes, chooses: operands.into_iter().any(is_tracked) }
    }
}

fn weights_and_rows<V>([weights, x, ..]: Operands<&V>) -> (Option<&V>, &V) {
    (weights, x.expect("the rows are given"))
}

impl Pass for Extreme {
    fn result_types<V: ArrayLike>(&self, counts: Counts, operands: Operands<&V>) -> Vec<Type> {
        let (_, x) = weights_and_rows(operands);
        let extremes = with_rows(x, counts.targets, x.ndim() - 1);
        let chosen = self.chooses.then(|| extremes.clone().with_dtype(DType::I32));
        [extremes].into_iter().chain(chosen).collect()
    }

    fn define(
        &self,
        ends: &Ends,
        operands: Operands<&Dense>,
        types: &[Type],
    ) -> Result<Vec<Dense>> {
        let ((weights, x), Ends { sources, targets, counts }) = (weights_and_rows(operands), ends);
        let row @ [heads, _] = heads_and_width(x, self.head_axes);
        let (mut extremes, mut chosen) = (Vec::new(), Vec::new());
        for band in ends.bands(row) {
            let mut terms = band_of(x, row, &band)?.take(sources, 0)?;
            if let Some(weights) = weights {
                terms = terms.try_mul(weights.reshape([counts.edges, heads, 1])?)?;
            }
            let best = match self.is_largest {
                true => terms.segment_max(targets, counts.targets)?,
                false => terms.segment_min(targets, counts.targets)?,
            };
            if self.chooses {
                let wins = terms.equal(best.take(targets, 0)?)?.logical_or(terms.isnan()?)?;
                let winners = wins.if_else(ends.numbers()?, counts.edges as i64)?;
                chosen.push(winners.segment_min(targets, counts.targets)?);
            }
            extremes.push(best);
        }
        let joined = |(parts, ty): (Vec<Dense>, &Type)| {
            Dense::concat(&parts, -1)?.reshape(&ty.shape[..])?.cast(ty.dtype)
        };
        [extremes, chosen].into_iter().zip(types).map(joined).collect()
    }

    fn cpu_kernel(
        &self,
        pattern: &Pattern,
        operands: Operands<&Dense>,
        types: &[Type],
    ) -> Result<Option<Vec<Dense>>> {
        let (weights, x) = weights_and_rows(operands);
        let dtype = types[0].dtype;
        with_type!(dtype in [F32, F64], |T| {
            let rows = Rows::<T>::of(x, heads_and_width(x, self.head_axes));
            let weights = weights.map(cpu::elements);
            cpu::extremes(pattern.by_target()?, weights, rows, self.is_largest, types).map(Some)
        })
    }

    fn derivative<V: Ops>(&self, step: Step<'_, V>) -> Result<Operands<V>> {
        let (weights, x) = weights_and_rows(step.operands);
        let factors = [weights, Some(x), step.grads[0].as_ref(), step.results.get(1)];
        Product::at_targets(self.head_axes).gradients(step.route, factors, step.wanted)
    }
}

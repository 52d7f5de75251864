//! The softmax over each target's edges.

use tenuis_autograd::prelude::*;
use tenuis_core::with_type;
use tenuis_dense::backend::Type;

use super::cpu;
use super::pass::{Counts, Ends, Operands, Pass, Step};
use super::product::Product;
use crate::pattern::Pattern;

/// From scores to weights.
pub(super) struct Softmax;

/// From the weights and their gradient to that of the scores.
pub(super) struct SoftmaxGradient;

fn given<V>(operands: Operands<&V>, place: usize) -> &V {
    operands[place].expect("it is not optional")
}

/// For each edge, the sum over its target's edges.
fn totals(ends: &Ends, x: &Dense) -> Result<Dense> {
    x.segment_sum(&ends.targets, ends.counts.targets)?.take(&ends.targets, 0)
}

pub(super) fn define(ends: &Ends, scores: &Dense) -> Result<Dense> {
    let largest = scores.segment_max(&ends.targets, ends.counts.targets)?;
    let largest = largest.masked_fill(&largest.equal(f64::NEG_INFINITY)?, 0)?;
    let weights = scores.try_sub(largest.take(&ends.targets, 0)?)?.exp()?;
    let totals = totals(ends, &weights)?;
    weights.try_div(totals.masked_fill(&totals.equal(0)?, 1)?)
}

impl Pass for Softmax {
    fn result_types<V: ArrayLike>(&self, _: Counts, operands: Operands<&V>) -> Vec<Type> {
        vec![Type::of(given(operands, 0))]
    }

    fn define(&self, ends: &Ends, operands: Operands<&Dense>, _: &[Type]) -> Result<Vec<Dense>> {
        Ok(vec![define(ends, given(operands, 0))?])
    }

    fn cpu_kernel(
        &self,
        pattern: &Pattern,
        operands: Operands<&Dense>,
        types: &[Type],
    ) -> Result<Option<Vec<Dense>>> {
        let dtype = types[0].dtype;
        with_type!(dtype in [F32, F64], |T| {
            let scores = cpu::elements::<T>(given(operands, 0));
            Ok(Some(vec![cpu::softmax(pattern.by_target()?, scores, types[0].clone())?]))
        })
    }

    fn derivative<V: Ops>(&self, step: Step<'_, V>) -> Result<Operands<V>> {
        let operands = [step.results.first(), step.grads[0].as_ref(), None, None];
        Ok([Some(step.route.apply_one(SoftmaxGradient, operands)?), None, None, None])
    }
}

impl Pass for SoftmaxGradient {
    fn result_types<V: ArrayLike>(&self, counts: Counts, operands: Operands<&V>) -> Vec<Type> {
        Softmax.result_types(counts, operands)
    }

    fn define(&self, ends: &Ends, operands: Operands<&Dense>, _: &[Type]) -> Result<Vec<Dense>> {
        let (weights, g) = (given(operands, 0), given(operands, 1));
        Ok(vec![g.try_sub(totals(ends, &weights.try_mul(g)?)?)?.try_mul(weights)?])
    }

    fn cpu_kernel(
        &self,
        pattern: &Pattern,
        operands: Operands<&Dense>,
        types: &[Type],
    ) -> Result<Option<Vec<Dense>>> {
        let dtype = types[0].dtype;
        with_type!(dtype in [F32, F64], |T| {
            let operands = [0, 1].map(|place| cpu::elements::<T>(given(operands, place)));
            Ok(Some(vec![cpu::softmax_gradient(pattern.by_target()?, operands, types[0].clone())?]))
        })
    }

    fn derivative<V: Ops>(&self, step: Step<'_, V>) -> Result<Operands<V>> {
        let Step { route, operands, grads: [Some(outer)], .. } = step else {
            unreachable!("its one result has a gradient")
        };
        let (weights, g) = (given(operands, 0), given(operands, 1));
        let weighted_totals = |x: &V| {
            let terms = [None, Some(&weights.try_mul(x)?), None, None];
            route.deliveries().apply_one(Product::at_targets(0), terms)?.take(route.targets(), 0)
        };
        let centred = outer.try_mul(g.try_sub(weighted_totals(g)?)?)?;
        let of_weights = centred.try_sub(g.try_mul(weighted_totals(outer)?)?)?;
        let of_g = route.apply_one(Self, [Some(weights), Some(outer), None, None])?;
        Ok([Some(of_weights), Some(of_g), None, None])
    }
}

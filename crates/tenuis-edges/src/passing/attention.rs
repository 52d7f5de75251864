//! Attention over each target's edges.

use tenuis_autograd::prelude::*;
use tenuis_core::with_type;
use tenuis_dense::backend::Type;

use super::cpu::{self, Rows};
use super::pass::{Counts, Ends, Operands, Pass, Step, heads_and_width, is_tracked, with_rows};
use super::product::Product;
use super::softmax::{self, SoftmaxGradient};
use crate::pattern::Pattern;

/// From an optional bias, queries, keys and messages to the weighted messages. For a gradient it also
/// gives the weights.
pub(super) struct Attention {
    scale: f64,
    keeps_weights: bool,
}

impl Attention {
    pub(super) fn new<V: Ops>(scale: f64, operands: Operands<&V>) -> Self {
        Self { scale, keeps_weights: operands.into_iter().any(is_tracked) }
    }
}

fn split<V>([bias, rest @ ..]: Operands<&V>) -> (Option<&V>, [&V; 3]) {
    (bias, rest.map(|x| x.expect("only the bias is optional")))
}

impl Pass for Attention {
    fn result_types<V: ArrayLike>(&self, counts: Counts, operands: Operands<&V>) -> Vec<Type> {
        let (_, [.., messages]) = split(operands);
        let mixed = with_rows(messages, counts.targets, messages.ndim() - 1);
        let weights = with_rows(messages, counts.edges, messages.ndim() - 2);
        [mixed].into_iter().chain(self.keeps_weights.then_some(weights)).collect()
    }

    fn define(
        &self,
        ends: &Ends,
        operands: Operands<&Dense>,
        types: &[Type],
    ) -> Result<Vec<Dense>> {
        let (bias, [queries, keys, messages]) = split(operands);
        let product = |product: Product, factors: Operands<&Dense>| -> Result<Dense> {
            let types = product.result_types(ends.counts, factors);
            Ok(product.define(ends, factors, &types)?.swap_remove(0))
        };
        let head_axes = keys.ndim() - 2;
        let dots = product(Product::on_edges(head_axes), [None, Some(keys), Some(queries), None])?;
        let scores = bias.into_iter().try_fold(dots.try_mul(self.scale)?, |a, b| a.try_add(b))?;
        let weights = softmax::define(ends, &scores)?;
        let factors = [Some(&weights), Some(messages), None, None];
        let mixed = product(Product::at_targets(head_axes), factors)?;
        Ok([mixed, weights].into_iter().take(types.len()).collect())
    }

    fn cpu_kernel(
        &self,
        pattern: &Pattern,
        operands: Operands<&Dense>,
        types: &[Type],
    ) -> Result<Option<Vec<Dense>>> {
        let (bias, at_nodes) = split(operands);
        let dtype = types[0].dtype;
        with_type!(dtype in [F32, F64], |T| {
            let rows = at_nodes.map(|x| Rows::<T>::of(x, heads_and_width(x, x.ndim() - 2)));
            let bias = bias.map(cpu::elements);
            cpu::attention(pattern.by_target()?, rows, self.scale, bias, types).map(Some)
        })
    }

    fn derivative<V: Ops>(&self, step: Step<'_, V>) -> Result<Operands<V>> {
        let Step { route, operands, results: [_, weights], grads: [of_mixed, of_weights], wanted } =
            step
        else {
            // With no weights kept, no operand is tracked.
            return Ok([const { None }; 4]);
        };
        let (_, [queries, keys, messages]) = split(operands);
        let [_, wants_queries, wants_keys, wants_messages] = wanted;
        let product = Product::at_targets(keys.ndim() - 2);

        let factors = [Some(weights), Some(messages), of_mixed.as_ref(), None];
        let due = [wanted[..3].contains(&true), wants_messages, false, false];
        let [through_mixed, of_messages, ..] =
            product.gradients(route, factors, due.map(|is_due| is_due && of_mixed.is_some()))?;
        // The weights have a gradient of their own in a second derivative.
        let terms = through_mixed.into_iter().chain(of_weights.clone()).map(Ok);
        let Some(of_weights) = terms.reduce(|a, b| a?.try_add(b?)).transpose()? else {
            return Ok([None, None, None, of_messages]);
        };

        let of_scores =
            route.apply_one(SoftmaxGradient, [Some(weights), Some(&of_weights), None, None])?;
        let of_dots =
            if self.scale == 1.0 { &of_scores } else { &of_scores.try_mul(self.scale)? };
        let factors = [Some(of_dots), Some(keys), Some(queries), None];
        let [_, of_keys, of_queries, _] =
            product.gradients(route, factors, [false, wants_keys, wants_queries, false])?;
        Ok([Some(of_scores), of_queries, of_keys, of_messages])
    }
}

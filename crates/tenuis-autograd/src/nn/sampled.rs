//! A softmax over a sample of the classes.

use tenuis_core::backend::{Tuple, named};
use tenuis_core::{Result, bail, ensure};
use tenuis_dense::backend::Primitive;
use tenuis_random::Candidates;

use super::layers::ensure_vector;
use crate::Ops;

/// What [`cross_entropy`](super::cross_entropy) of `hidden @ tableᵀ + bias` is when each label meets
/// only the candidates, at a cost that the number of classes plays no part in.
///
/// The table is `[classes, width]`; it and the bias get row-sparse gradients. Draw the candidates
/// for these labels with `rand_zipfian`. Each logit is lowered by the logarithm of its class's
/// expected count, and a candidate that happens to be the label is left out. It is for training:
/// evaluate with the full softmax.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) if the shapes do not fit, and
/// [`Index`](crate::ErrorKind::Index) for a label or a candidate that is not a class.
pub fn sampled_softmax_loss<V: Ops>(
    hidden: &V,
    table: &V,
    bias: Option<&V>,
    labels: &V,
    candidates: &Candidates<V>,
) -> Result<V> {
    named("sampled_softmax_loss", || {
        const OP: &str = "sampled_softmax_loss";
        let (len, rows) = match (table.shape(), hidden.shape()) {
            (&[len, width], [rows @ .., own]) if *own == width => (len, Tuple(rows)),
            (table, hidden) => {
                let (table, hidden) = (Tuple(table), Tuple(hidden));
                bail!(
                    Shape,
                    "{OP}: the table {table} is not [classes, width] for hidden states {hidden}"
                )
            }
        };
        let (given, drawn_for) =
            (Tuple(labels.shape()), Tuple(candidates.true_expected_counts.shape()));
        ensure!(
            given.0 == rows.0,
            Shape,
            "{OP}: labels {given} are not one for each of {rows} states"
        );
        ensure!(
            given.0 == drawn_for.0,
            Shape,
            "{OP}: the candidates are for labels {drawn_for}, not {given}"
        );
        bias.map_or(Ok(()), |bias| ensure_vector(OP, "bias", bias, len))?;

        let dtype = hidden.dtype().promote(table.dtype()).inexact();
        let (wide, check) = (dtype.widened(), Primitive::Positions { op: OP, len, wrap: false });
        let (labels, others) =
            (V::apply(check.clone(), &[labels])?, V::apply(check, &[&candidates.classes])?);
        let offset = |classes: &V, expected_counts: &V| {
            let correction = expected_counts.log()?.try_neg()?.cast(wide)?;
            bias.map_or(Ok(correction.clone()), |bias| correction.try_add(bias.take(classes, 0)?))
        };
        let hidden = hidden.cast(wide)?;
        let right = hidden.try_mul(table.take(&labels, 0)?)?.sum(-1)?;
        let right = right.try_add(offset(&labels, &candidates.true_expected_counts)?)?;
        let wrong = hidden.matmul(&table.take(&others, 0)?.cast(wide)?.t()?)?;
        let wrong = wrong.try_add(offset(&others, &candidates.sampled_expected_counts)?)?;
        let wrong = labels.unsqueeze(-1)?.equal(&others)?.if_else(f64::NEG_INFINITY, wrong)?;
        let logits = V::concat(&[right.unsqueeze(-1)?, wrong], -1)?;
        logits.log_softmax(-1)?.select(0, -1)?.mean(..)?.try_neg()?.cast(dtype)
    })
}

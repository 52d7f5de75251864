//! A softmax over a sample of the classes.

use tenuis_core::backend::{Tuple, named};
use tenuis_core::{Result, bail, ensure};
use tenuis_dense::backend::composite::ContrastiveLoss;
use tenuis_dense::backend::{Primitive, apply_composite};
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
            let Some(bias) = bias else { return Ok(correction) };
            correction.try_add(bias.take(classes, 0)?.cast(wide)?)
        };
        let hidden = hidden.densified()?.cast(wide)?;
        let own = hidden.try_mul(table.take(&labels, 0)?)?.sum(-1)?;
        let own = own.try_add(offset(&labels, &candidates.true_expected_counts)?)?;
        let operands = [
            hidden.reshape([labels.size()?, table.shape()[1]])?,
            table.take(&others, 0)?.densified()?.cast(wide)?,
            own.flatten()?,
            offset(&others, &candidates.sampled_expected_counts)?,
            labels.flatten()?,
            others,
        ];
        apply_composite(ContrastiveLoss, &operands.each_ref())?.mean(..)?.cast(dtype)
    })
}

//! The cross-entropy of one right answer among candidates that all queries share.

use std::ops::Range;

use smallvec::smallvec;
use tenuis_core::{BinaryOp, Result, bail};

use super::{Few, Rules, Saved, bands, ensure_type, ensure_wide, exactly, one, only};
use crate::cpu::fused;
use crate::prelude::*;
use crate::primitive::Type;

/// For each query, `-log softmax` of its own logit among its logits `query · candidate + bias`.
///
/// The operands are queries `[n, d]`, candidates `[m, d]`, own logits `[n]`, biases `[m]`, and `i64`
/// ids `[n]` and `[m]`. A query leaves out the candidates that have its id.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ContrastiveLoss;

fn loss_type(operands: &[Type]) -> Result<Type> {
    let [queries, candidates, own, biases, own_ids, ids] = exactly(operands)?;
    let (&[n, depth], &[m, _]) = (&*queries.shape, &*candidates.shape) else {
        bail!(
            Shape,
            "queries {} and candidates {} are not matrices",
            queries.shape,
            candidates.shape
        )
    };
    ensure_wide(queries)?;
    ensure_type("array of candidates", candidates, &queries.with_shape([m, depth]))?;
    for (len, logits, ids) in [(n, own, own_ids), (m, biases, ids)] {
        ensure_type("list of logits", logits, &queries.with_shape(len))?;
        ensure_type("list of ids", ids, &queries.with_shape(len).with_dtype(DType::I64))?;
    }
    Ok(own.clone())
}

/// The logits of some queries, each with its own first.
fn logits<V: ArrayOps>(operands: &[V], rows: &Range<usize>) -> Result<V> {
    let [queries, candidates, own, biases, own_ids, ids] = exactly(operands)?;
    let others = band(queries, rows)?.matmul(&candidates.t()?)?.try_add(biases)?;
    let is_hit = band(own_ids, rows)?.unsqueeze(1)?.equal(ids)?;
    V::concat(&[band(own, rows)?.unsqueeze(1)?, is_hit.if_else(f64::NEG_INFINITY, others)?], 1)
}

fn band<V: ArrayOps>(x: &V, rows: &Range<usize>) -> Result<V> {
    x.narrow(rows.start, rows.len(), 0)
}

fn densified<V: ArrayOps>(operands: &[&V]) -> Result<Vec<V>> {
    operands.iter().map(|x| x.densified()).collect()
}

impl Rules for ContrastiveLoss {
    fn key(&self) -> &'static str {
        "contrastive_loss"
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        one(loss_type(operands)?)
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let all = densified(operands)?;
        let logs = bands(all[0].shape()[0], &all[1].shape()[..1])
            .map(|rows| logits(&all, &rows)?.log_softmax(1)?.select(0, 1));
        // Negating would make a loss of 0 print as -0.
        one(V::concat(&logs.collect::<Result<Vec<_>>>()?, 0)?.binary_reversed(BinaryOp::Sub, 0)?)
    }

    fn saved(&self) -> Option<Saved> {
        Some(Saved::Operands)
    }

    fn derivative<V: ArrayOps>(
        &self,
        saved: &[&V],
        grads: &[Option<V>],
        _: &[bool],
    ) -> Result<Few<Option<V>>> {
        let operands = [saved, &[only(grads)]].concat();
        let grads = V::apply_composite(ContrastiveLossGradient.into(), &operands)?;
        Ok(grads.into_iter().map(Some).collect())
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        one(fused::contrastive::forward(exactly(operands)?)?).map(Some)
    }
}

/// From the operands of [`ContrastiveLoss`] and the gradient of its result to those of its first four
/// operands. It works the logits out again.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ContrastiveLossGradient;

impl Rules for ContrastiveLossGradient {
    fn key(&self) -> &'static str {
        "contrastive_loss_gradient"
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [operands @ .., g] = exactly::<7, _>(operands)?;
        ensure_type("gradient", g, &loss_type(operands)?)?;
        Ok(operands[..4].into())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let all = densified(operands)?;
        let [operands @ .., g] = exactly::<7, _>(&all)?;
        let [queries, candidates, _, biases, ..] = operands;
        let zeros = |x: &V| V::zeros(x.shape(), (DType::F64, x.device()));
        let (mut of_queries, mut of_own) = (Vec::new(), Vec::new());
        let (mut of_candidates, mut of_biases) = (zeros(candidates)?, zeros(biases)?);
        for rows in bands(queries.shape()[0], biases.shape()) {
            let shares = logits(operands, &rows)?.softmax(1)?.narrow(1, biases.shape()[0], 1)?;
            let of_logits = shares.try_mul(band(g, &rows)?.unsqueeze(1)?)?;
            of_queries.push(of_logits.matmul(candidates)?);
            of_own.push(of_logits.sum(1)?.try_neg()?);
            of_candidates =
                of_candidates.try_add(of_logits.t()?.matmul(&band(queries, &rows)?)?)?;
            of_biases = of_biases.try_add(of_logits.sum(0)?)?;
        }
        Ok(smallvec![
            V::concat(&of_queries, 0)?,
            of_candidates.cast(g.dtype())?,
            V::concat(&of_own, 0)?,
            of_biases.cast(g.dtype())?,
        ])
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        let [operands @ .., g] = exactly::<7, _>(operands)?;
        Ok(Some(fused::contrastive::gradients(operands, g)?.into_iter().collect()))
    }
}

//! The cross-entropy of rows of logits, without an array of probabilities.

use tenuis_core::Result;

use super::softmax::{Batch, map_rows, reduce_rows, scale_rows};
use super::{Float, elements, for_float, row_len};
use crate::Dense;
use crate::cpu::are_positions;
use crate::primitive::Type;

pub(crate) fn forward(logits: &Dense, labels: &Dense) -> Result<Option<Dense>> {
    fn run<T: Float>(logits: &Dense, labels: &Dense) -> Result<Dense> {
        let (losses, labels) = (Type::of(labels).with_dtype(T::DTYPE), elements::<i64>(labels));
        reduce_rows(logits, losses, |values: &[T], row, max, log_total| {
            log_total - (values[labels[row] as usize] - max)
        })
    }
    let Some(labels) = valid(labels, logits)? else { return Ok(None) };
    for_float!(logits, run(&logits.contiguous()?, &labels)).map(Some)
}

pub(crate) fn gradient([logits, labels, g]: [&Dense; 3]) -> Result<Option<Dense>> {
    fn run<T: Float>(logits: &Dense, labels: &[i64], g: &Dense) -> Result<Dense> {
        let (g, len) = (elements::<T>(g), row_len(logits));
        map_rows(logits, |Batch { first, totals, .. }: Batch<T>, out| {
            for ((row, out), total) in (first..).zip(out.chunks_exact_mut(len)).zip(&mut *totals) {
                let label = labels[row] as usize;
                (out[label], *total) = (out[label] - *total, g[row] / *total);
            }
            scale_rows(out, totals);
        })
    }
    let Some(labels) = valid(labels, logits)? else { return Ok(None) };
    for_float!(logits, run(&logits.contiguous()?, elements(&labels), &g.contiguous()?)).map(Some)
}

/// The labels, contiguous, if each is a class.
fn valid(labels: &Dense, logits: &Dense) -> Result<Option<Dense>> {
    let labels = labels.contiguous()?;
    Ok(are_positions(elements(&labels), row_len(logits)).then_some(labels))
}

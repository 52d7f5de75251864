//! `logsumexp`.

use smallvec::smallvec;
use tenuis_core::Result;
use tenuis_core::backend::Dims;
use tenuis_core::device::{Attribute, Attributes};

use super::deviations::{kept_type, lane_len};
use super::{Few, Rules, Saved, exactly, one, only};
use crate::Axes;
use crate::api::{OnPattern, detached};
use crate::cpu::fused;
use crate::prelude::*;
use crate::primitive::Type;

/// `log(sum(exp(x)))` over ascending axes, which stay with length 1.
///
/// Where all elements are -∞ none gets a gradient, and where some are +∞ those share it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogSumExp {
    pub(crate) axes: Dims,
}

impl LogSumExp {
    fn lane(&self) -> Axes {
        keepdims(Axes::resolved(&self.axes))
    }
}

impl Rules for LogSumExp {
    fn key(&self) -> &'static str {
        "logsumexp"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![("axes", Attribute::Axes(&mut self.axes))]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x] = exactly(operands)?;
        one(kept_type(x, &self.axes)?)
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let (x, len) = (operands[0], lane_len(operands[0].shape(), &self.axes));
        if len == 0.0 {
            return one(x.sum(self.lane())?.log()?);
        }
        let (peaks, entries) = (x.max(self.lane())?.densified()?, OnPattern::of(x));
        let is_finite = peaks.isfinite()?;
        let shifts = is_finite.if_else(detached(&peaks)?, 0)?;
        // The limit bites only beside +∞, whose lanes take their maximum instead.
        let powers = entries(x).try_sub(entries(&shifts))?.minimum(0)?.exp()?;
        let mut totals = powers.into_inner().sum(self.lane())?;
        if let Some(stored) = super::deviations::stored_counts(x, &self.axes)? {
            let absent = V::full(peaks.shape(), len, (DType::F64, x.device()))?.try_sub(stored)?;
            let of_zero = shifts.try_neg()?.minimum(0)?.exp()?;
            totals = of_zero.try_mul(absent.cast(x.dtype())?)?.try_add(totals)?;
        }
        let limits = peaks.isneginf()?.if_else(f64::NEG_INFINITY, peaks)?;
        one(is_finite.if_else(is_finite.if_else(totals, 1)?.log()?.try_add(shifts)?, limits)?)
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
        if saved[0].shape().contains(&0) {
            return one(None);
        }
        let largest = if saved[0].dtype() == DType::F32 { f32::MAX.into() } else { f64::MAX };
        let x = saved[0].minimum(largest)?;
        let powers = x.try_sub(detached(&x)?.max(self.lane())?.maximum(-largest)?)?.exp()?;
        let shares = only(grads).try_div(powers.sum(self.lane())?.maximum(1)?)?;
        one(Some(powers.try_mul(shares)?))
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        if self.axes[..] != [operands[0].ndim().wrapping_sub(1)] {
            return Ok(None);
        }
        one(fused::softmax::logsumexp(operands[0], &results[0])?).map(Some)
    }
}

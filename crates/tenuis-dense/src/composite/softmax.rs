//! `softmax` and `log_softmax`.

use smallvec::smallvec;
use tenuis_core::device::{Attribute, Attributes};
use tenuis_core::{Result, ensure};

use super::{
    Few, Rules, Saved, apply_composite, ensure_type, ensure_wide, exactly, last_axis, one, only,
};
use crate::api::{detached, widened};
use crate::cpu::fused;
use crate::prelude::*;
use crate::primitive::Type;

/// The softmax along the last axis, or its logarithm.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Softmax {
    pub(crate) log: bool,
}

impl Rules for Softmax {
    fn key(&self) -> &'static str {
        "softmax"
    }

    fn name(&self) -> &'static str {
        if self.log { "log_softmax" } else { "softmax" }
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![("log", Attribute::Flag(&mut self.log))]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x] = exactly(operands)?;
        last_axis(x)?;
        ensure!(!x.dtype.is_complex(), DType, "{} values have no order", x.dtype);
        one(x.clone().with_dtype(x.dtype.inexact()))
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let (x, dtype) = (operands[0].densified()?, operands[0].dtype().inexact());
        // A sparse array's absent zeros are elements like any other, so the result is dense.
        if operands[0].has_pattern() {
            return one(apply_composite(self.clone(), &[&x])?);
        }
        if x.shape().contains(&0) {
            return one(x.cast(dtype)?);
        }
        // With the maximum taken off, the exponential cannot overflow.
        let x = widened(&x)?;
        let shifted = x.try_sub(detached(&x)?.max(keepdims(-1))?)?;
        let powers = shifted.exp()?;
        let totals = powers.sum(keepdims(-1))?;
        one(if self.log { shifted.try_sub(totals.log()?)? } else { powers.try_div(totals)? }
            .cast(dtype)?)
    }

    fn saved(&self) -> Option<Saved> {
        Some(Saved::Results)
    }

    fn derivative<V: ArrayOps>(
        &self,
        saved: &[&V],
        grads: &[Option<V>],
        _: &[bool],
    ) -> Result<Few<Option<V>>> {
        let operands = [&widened(saved[0])?, &widened(only(grads))?];
        one(Some(apply_composite(SoftmaxGradient { log: self.log }, &operands)?))
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        let y = fused::softmax::forward(&widened(operands[0])?, self.log)?;
        one(y.cast(results[0].dtype)?).map(Some)
    }
}

/// The gradient of [`Softmax`], from its result and the gradient of that.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SoftmaxGradient {
    log: bool,
}

impl Rules for SoftmaxGradient {
    fn key(&self) -> &'static str {
        "softmax_gradient"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![("log", Attribute::Flag(&mut self.log))]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [y, g] = exactly(operands)?;
        last_axis(y)?;
        ensure_wide(y)?;
        ensure_type("gradient", g, y)?;
        one(y.clone())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[y, g] = exactly(operands)?;
        one(match self.log {
            true => g.try_sub(y.exp()?.try_mul(g.sum(keepdims(-1))?)?)?,
            false => y.try_mul(g.try_sub(g.try_mul(y)?.sum(keepdims(-1))?)?)?,
        })
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        one(fused::softmax::gradient(operands[0], operands[1], self.log)?).map(Some)
    }
}

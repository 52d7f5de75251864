//! The backward passes of `gelu` and the other activations, each in one pass over memory.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use smallvec::smallvec;
use tenuis_core::device::{Attribute, Attributes};
use tenuis_core::{BinaryOp, Result, UnaryOp, ensure};

use super::{Few, Rules, ensure_type, exactly, one};
use crate::api::OnPattern;
use crate::cpu::fused;
use crate::prelude::*;
use crate::primitive::Type;

/// The gradient of an activation's input, from that of its result and from the value that its
/// slope follows from: the result of `relu`, `sigmoid` and `tanh`, and the input of the others.
#[derive(Clone, Debug, PartialEq)]
pub struct ActivationGradient(pub UnaryOp);

impl Default for ActivationGradient {
    fn default() -> Self {
        Self(UnaryOp::Relu)
    }
}

impl ActivationGradient {
    fn formula<E: Elementwise>(&self, g: &E, at: &E) -> Result<E> {
        let one_less = |x: &E| x.binary_reversed(BinaryOp::Sub, 1);
        // Beyond this the slopes have reached their limits, which ∞ · 0 would turn into NaN.
        let finite = || at.clamp(-1000, 1000);
        let slope = match self.0 {
            UnaryOp::Relu => return at.greater(0)?.if_else(g, 0),
            UnaryOp::Sigmoid => at.try_mul(one_less(at)?)?,
            UnaryOp::Tanh => one_less(&at.square()?)?,
            UnaryOp::Softplus => at.sigmoid()?,
            UnaryOp::Silu => {
                let x = finite()?;
                x.sigmoid()?.try_add(x.silu()?.try_mul(x.try_neg()?.sigmoid()?)?)?
            }
            _ => {
                let x = finite()?;
                let distribution = x.try_mul(FRAC_1_SQRT_2)?.erf()?.try_add(1)?.try_mul(0.5)?;
                let density = x.square()?.try_mul(-0.5)?.exp()?.try_div((2.0 * PI).sqrt())?;
                distribution.try_add(x.try_mul(density)?)?
            }
        };
        g.try_mul(slope)
    }
}

impl Rules for ActivationGradient {
    fn key(&self) -> &'static str {
        "activation_gradient"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![("function", Attribute::Function(&mut self.0))]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        use UnaryOp::{Gelu, Relu, Sigmoid, Silu, Softplus, Tanh};
        let ([g, at], function) = (exactly(operands)?, self.0);
        let is_activation = matches!(function, Relu | Sigmoid | Tanh | Softplus | Silu | Gelu);
        ensure!(is_activation, Value, "{function} is no activation");
        ensure!(at.dtype.is_inexact(), DType, "{} has no gradient", at.dtype);
        ensure_type("gradient", g, at)?;
        one(at.clone())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[g, at] = exactly(operands)?;
        let entries = OnPattern::of(if g.has_pattern() { g } else { at });
        one(self.formula(&entries(g), &entries(at))?.into_inner())
    }

    fn is_inlined(&self) -> bool {
        !matches!(self.0, UnaryOp::Gelu | UnaryOp::Silu)
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        fused::activation::gradient(self.0, operands[0], operands[1])?.map(one).transpose()
    }
}

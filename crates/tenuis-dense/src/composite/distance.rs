//! The losses that follow from the difference of a prediction and its target.

use smallvec::smallvec;
use tenuis_core::Result;
use tenuis_core::device::{Attribute, Attributes};

use super::{Few, Rules, Saved, apply_composite, ensure_type, ensure_wide, exactly, one, only};
use crate::cpu::fused;
use crate::prelude::*;
use crate::primitive::Type;

/// The mean of a function of the differences of two arrays: their magnitude, their square, or
/// Huber's loss.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Distance {
    /// Whether a term is a square, at least near 0.
    pub squared: bool,
    /// If above 0, the square is halved, and goes on as a line from a magnitude of this.
    pub delta: f64,
    /// Whether the result is each term instead.
    pub each: bool,
}

impl Distance {
    fn loss_type(&self, x: &Type, y: &Type) -> Result<Type> {
        ensure_wide(x)?;
        ensure_type("list of targets", y, x)?;
        Ok(if self.each { x.clone() } else { x.with_shape([]) })
    }
}

impl Rules for Distance {
    fn key(&self) -> &'static str {
        "distance"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![
            ("squared", Attribute::Flag(&mut self.squared)),
            ("delta", Attribute::Real(&mut self.delta)),
            ("each", Attribute::Flag(&mut self.each)),
        ]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x, y] = exactly(operands)?;
        one(self.loss_type(x, y)?)
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let differences = operands[0].try_sub(operands[1])?;
        let terms = match (self.squared, self.delta > 0.0) {
            (false, _) => differences.abs()?,
            (true, false) => differences.square()?,
            (true, true) => {
                let slopes = differences.clamp(-self.delta, self.delta)?;
                differences.try_sub(slopes.try_mul(0.5)?)?.try_mul(slopes)?
            }
        };
        one(if self.each { terms } else { terms.mean(..)? })
    }

    fn saved(&self) -> Option<Saved> {
        Some(Saved::Operands)
    }

    fn derivative<V: ArrayOps>(
        &self,
        saved: &[&V],
        grads: &[Option<V>],
        wanted: &[bool],
    ) -> Result<Few<Option<V>>> {
        // The loss is symmetric in its operands.
        let gradient = |at: usize| {
            let operands = [saved[at], saved[1 - at], only(grads)];
            wanted[at]
                .then(|| apply_composite(DistanceGradient(self.clone()), &operands))
                .transpose()
        };
        (0..2).map(gradient).collect()
    }

    fn is_inlined(&self) -> bool {
        true
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        fused::distance::forward(self, operands[0], operands[1])?.map(one).transpose()
    }
}

/// The gradient of [`Distance`]'s first operand, from both and the gradient of its result.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DistanceGradient(Distance);

impl Rules for DistanceGradient {
    fn key(&self) -> &'static str {
        "distance_gradient"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        self.0.attributes()
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x, y, g] = exactly(operands)?;
        ensure_type("gradient", g, &self.0.loss_type(x, y)?)?;
        one(x.clone())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let (&[x, y, g], Self(op)) = (exactly(operands)?, self);
        let differences = x.try_sub(y)?;
        let slopes = match (op.squared, op.delta > 0.0) {
            (false, _) => differences.sign()?,
            (true, false) => differences.try_mul(2)?,
            (true, true) => differences.clamp(-op.delta, op.delta)?,
        };
        one(if op.each { slopes.try_mul(g)? } else { slopes.try_mul(g.try_div(x.size()?)?)? })
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        one(fused::distance::gradient(&self.0, *exactly(operands)?)?).map(Some)
    }
}

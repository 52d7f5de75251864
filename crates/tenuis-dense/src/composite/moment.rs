//! `var`, `std` and Euclid's norm.

use smallvec::smallvec;
use tenuis_core::Result;
use tenuis_core::backend::Dims;
use tenuis_core::device::{Attribute, Attributes};

use super::deviations::{Deviations, kept_type, lane_len};
use super::{Few, Rules, Saved, apply_composite, ensure_type, exactly, one, only};
use crate::Axes;
use crate::api::{Backend, OnPattern};
use crate::cpu::fused;
use crate::prelude::*;
use crate::primitive::{Primitive, Type};

/// A sum of squares over ascending axes, which stay with length 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Moment {
    pub(crate) axes: Dims,
    /// Whether they are of the distances from the mean, and divided by their count less `ddof`.
    pub(crate) centred: bool,
    pub(crate) ddof: usize,
    /// Whether the result is the square root, whose slope at 0 is taken to be 0.
    pub(crate) root: bool,
}

impl Moment {
    pub(crate) fn divisor(&self, shape: &[usize]) -> f64 {
        if self.centred { (lane_len(shape, &self.axes) - self.ddof as f64).max(0.0) } else { 1.0 }
    }

    fn is_norm(&self) -> bool {
        self.root && !self.centred
    }

    fn lane(&self) -> Axes {
        keepdims(Axes::resolved(&self.axes))
    }

    fn of<V: ArrayOps>(&self, x: &V) -> Result<V> {
        let divisor = self.divisor(x.shape());
        let Deviations { squares, unit, .. } = Deviations::of(x, &self.axes, self.centred, 0.0)?;
        if divisor == 0.0 {
            // An absent zero over 0 would stay absent, where NaN is due.
            return squares.densified()?.try_div(0)?.cast(x.dtype());
        }
        let lanes = OnPattern::of(&squares);
        let (mean, unit) = (lanes(&squares).try_div(divisor)?, lanes(&unit));
        let once = match self.root {
            true => Backend::apply(Primitive::Root(2.0), &[&mean])?,
            false => mean.try_mul(&unit)?,
        };
        Ok(once.try_mul(unit)?.cast(x.dtype())?.into_inner())
    }
}

impl Rules for Moment {
    fn key(&self) -> &'static str {
        "moment"
    }

    fn name(&self) -> &'static str {
        match (self.centred, self.root) {
            (true, false) => "var",
            (true, true) => "std",
            (false, _) => "norm",
        }
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![
            ("axes", Attribute::Axes(&mut self.axes)),
            ("centred", Attribute::Flag(&mut self.centred)),
            ("ddof", Attribute::Count(&mut self.ddof)),
            ("root", Attribute::Flag(&mut self.root)),
        ]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x] = exactly(operands)?;
        one(kept_type(x, &self.axes)?)
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let x = operands[0];
        if !(self.is_norm() && x.has_pattern()) {
            return one(self.of(x)?);
        }
        // This is what gets differentiated, so infinite entries must keep out of the squares.
        let entries = OnPattern::of(x)(x);
        let is_infinite = entries.isinf()?;
        let norms = self.of(is_infinite.if_else(0, &entries)?.inner())?;
        let limits = is_infinite.if_else(entries.abs()?, 0)?.inner().sum(self.lane())?;
        let lanes = OnPattern::of(&norms);
        let has_limit = lanes(&limits).isinf()?.logical_and(lanes(&norms).isfinite()?)?;
        one(has_limit.if_else(lanes(&limits), lanes(&norms))?.into_inner())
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
        one(Some(apply_composite(MomentGradient(self.clone()), &[saved[0], only(grads)])?))
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        fused::moment::forward(self, operands[0], &results[0])?.map(one).transpose()
    }
}

/// The gradient of a [`Moment`], from its operand and the gradient of its result.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MomentGradient(Moment);

impl Rules for MomentGradient {
    fn key(&self) -> &'static str {
        "moment_gradient"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        self.0.attributes()
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x, g] = exactly(operands)?;
        ensure_type("gradient", g, &kept_type(x, &self.0.axes)?)?;
        one(x.clone())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let (&[x, g], Self(op)) = (exactly(operands)?, self);
        let (g, divisor) = (g.cast(DType::F64)?, op.divisor(x.shape()));
        let mut x = x.clone();
        if op.is_norm() {
            // In the limit, the direction of a lane is that of its infinite elements.
            let is_infinite = x.isinf()?;
            let has_limit = is_infinite.any(op.lane())?;
            x = has_limit.if_else(x.sign()?.try_mul(is_infinite)?, &x)?;
        }
        let Deviations { distances, squares, unit } =
            Deviations::of(&x, &op.axes, op.centred, 0.0)?;
        let factors = if op.root {
            let is_flat = squares.equal(0)?;
            let lengths = is_flat.if_else(1, squares)?.try_mul(divisor)?.sqrt()?;
            is_flat.if_else(0, g.try_div(lengths)?)?
        } else {
            g.try_mul(2.0 / divisor)?.try_mul(unit)?
        };
        one(distances.try_mul(factors)?.cast(x.dtype())?)
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        fused::moment::gradient(&self.0, operands[0], operands[1])?.map(one).transpose()
    }
}

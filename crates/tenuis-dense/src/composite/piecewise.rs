//! `leaky_relu`, `elu`, and `clamp` between numbers: functions that are put together from pieces.

use smallvec::smallvec;
use tenuis_core::Result;
use tenuis_core::device::{Attribute, Attributes};

use super::{Few, Rules, Saved, ensure_wide, exactly, one};
use crate::api::Deferred;
use crate::cpu::fused;
use crate::prelude::*;
use crate::primitive::Type;

/// A function of each element, with the numbers that shape it.
#[derive(Clone, Debug, PartialEq)]
pub enum Piecewise {
    /// The slope of the negative side.
    LeakyRelu(f64),
    /// The factor of the negative side.
    Elu(f64),
    /// The least and the greatest value.
    Clamp(f64, f64),
}

impl Default for Piecewise {
    fn default() -> Self {
        Self::LeakyRelu(1.0)
    }
}

impl Piecewise {
    /// The function of an array of any dtype. Graphs hold its steps, and never the composite.
    pub(crate) fn of<V: Elementwise>(self, x: &V) -> Result<V> {
        match x.dtype() {
            DType::F32 | DType::F64 => super::apply_composite(self, &[x]),
            _ => self.formula(x),
        }
    }

    fn formula<V: Elementwise>(&self, x: &V) -> Result<V> {
        match *self {
            Self::LeakyRelu(slope) => x.minimum(0)?.try_mul(slope)?.try_add(x.relu()?),
            Self::Elu(alpha) => x.minimum(0)?.expm1()?.try_mul(alpha)?.try_add(x.relu()?),
            Self::Clamp(min, max) => x.maximum(min)?.minimum(max),
        }
    }
}

impl Rules for Piecewise {
    fn key(&self) -> &'static str {
        match self {
            Self::LeakyRelu(_) => "leaky_relu",
            Self::Elu(_) => "elu",
            Self::Clamp(..) => "clamp",
        }
    }

    fn attributes(&mut self) -> Attributes<'_> {
        match self {
            Self::LeakyRelu(factor) | Self::Elu(factor) => {
                smallvec![("factor", Attribute::Real(factor))]
            }
            Self::Clamp(min, max) => {
                smallvec![("min", Attribute::Real(min)), ("max", Attribute::Real(max))]
            }
        }
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x] = exactly(operands)?;
        ensure_wide(x)?;
        one(x.clone())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[x] = exactly(operands)?;
        one(self.formula(x)?)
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
        let Some(g) = &grads[0] else { return one(None) };
        let [g, x] = [g, saved[0]].map(|value| Deferred::new(value.clone()));
        let grad = match *self {
            Self::LeakyRelu(slope) => x.greater(0)?.if_else(&g, g.try_mul(slope)?),
            Self::Elu(alpha) => {
                let slope = x.minimum(0)?.exp()?.try_mul(alpha)?;
                x.greater(0)?.if_else(&g, g.try_mul(slope)?)
            }
            Self::Clamp(min, max) => {
                x.less(min)?.logical_or(x.maximum(min)?.greater(max)?)?.if_else(0, g)
            }
        };
        one(Some(grad?.finish()?))
    }

    fn is_inlined(&self) -> bool {
        true
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        one(fused::activation::piecewise(self, operands[0])?).map(Some)
    }
}

//! Elementwise formulas that are worked out at the entries of one pattern alone.
//!
//! The derivative of `sin` is `cos`, which would fill a sparse array in. But only its values under
//! the gradient's entries matter, so the same formula serves dense and sparse operands.

use tenuis_core::Result;

use super::{Backend, assign_anew};
use crate::composite::{Composite, Few};
use crate::prelude::*;
use crate::primitive::Primitive;

/// A value whose elementwise functions are computed at the stored positions of a pattern. Of
/// several operands, the first that has a pattern decides.
#[derive(Clone, Debug)]
pub struct OnPattern<'a, V> {
    value: V,
    /// `None` in a dense formula, and for constants.
    pattern: Option<&'a V>,
}

impl<'a, V: ArrayLike> OnPattern<'a, V> {
    /// Wraps values that broadcast to `pattern`, which is ignored if it is dense.
    pub fn of(pattern: &'a V) -> impl Fn(&V) -> Self + Copy {
        let pattern = pattern.has_pattern().then_some(pattern);
        move |value| Self { value: value.clone(), pattern }
    }

    /// The value.
    pub fn inner(&self) -> &V {
        &self.value
    }

    /// The value, unwrapped.
    pub fn into_inner(self) -> V {
        self.value
    }

    /// Another function of the value, such as a reduction, on the same pattern.
    pub fn map(&self, function: impl FnOnce(&V) -> Result<V>) -> Result<Self> {
        Ok(Self { value: function(&self.value)?, pattern: self.pattern })
    }
}

fn values<'a, V>(operands: &[&'a OnPattern<'_, V>]) -> Few<&'a V> {
    operands.iter().map(|operand| &operand.value).collect()
}

impl<V: ArrayLike> Backend for OnPattern<'_, V> {
    fn apply(op: Primitive, inputs: &[&Self]) -> Result<Self> {
        let pattern = inputs.iter().find_map(|input| input.pattern);
        let value = match pattern {
            Some(pattern) => pattern.apply_at_stored(op, &values(inputs))?,
            None => V::apply(op, &values(inputs))?,
        };
        Ok(Self { value, pattern })
    }

    fn constant(value: Dense) -> Self {
        Self { value: V::constant(value), pattern: None }
    }

    fn apply_owned(self, op: Primitive, before: &[&Self], after: &[&Self]) -> Result<Self> {
        if before.iter().chain(after).chain([&&self]).any(|input| input.pattern.is_some()) {
            return Self::apply(op, &[before, &[&self], after].concat());
        }
        let value = self.value.apply_owned(op, &values(before), &values(after))?;
        Ok(Self { value, pattern: None })
    }

    fn apply_assign(&mut self, op: Primitive, others: &[&Self]) -> Result<()> {
        assign_anew(self, op, others)
    }

    /// A definition sees to patterns by itself.
    fn apply_composite(op: Composite, operands: &[&Self]) -> Result<Few<Self>> {
        let pattern = operands.iter().find_map(|operand| operand.pattern);
        let results = V::apply_composite(op, &values(operands))?;
        Ok(results.into_iter().map(|value| Self { value, pattern }).collect())
    }
}

impl<V: ArrayLike> ArrayLike for OnPattern<'_, V> {
    fn shape(&self) -> &[usize] {
        self.value.shape()
    }

    fn dtype(&self) -> DType {
        self.value.dtype()
    }

    fn device(&self) -> &Device {
        self.value.device()
    }

    fn as_plain(&self) -> Option<&Dense> {
        self.value.as_plain().filter(|_| self.pattern.is_none())
    }
}

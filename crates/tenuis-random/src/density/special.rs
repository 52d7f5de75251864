//! Terms of densities that the plain formula gets wrong at an edge.
//!
//! Here and in the densities, each of two ways is given only arguments that suit it. The way not
//! taken would otherwise put `0 × ∞` into the gradient.

use tenuis_dense::{ArrayOps, DType, Result, keepdims};

use crate::range::Range;

/// A number that is not negative, with its logarithm, which survives where a product underflows.
pub(super) struct Logged<V> {
    pub(super) value: V,
    /// Finite, and meaningless where the number is 0.
    pub(super) log: V,
    pub(super) is_zero: V,
}

impl<V: ArrayOps> Logged<V> {
    pub(super) fn of(x: &V) -> Result<Self> {
        let is_zero = x.equal(0)?;
        Ok(Self { value: x.clone(), log: is_zero.if_else(1, x)?.log()?, is_zero })
    }

    /// `1 + x`.
    pub(super) fn one_plus(x: &V) -> Result<Self> {
        let is_zero = x.equal(-1)?;
        Ok(Self { value: x.try_add(1)?, log: is_zero.if_else(0, x)?.log1p()?, is_zero })
    }

    /// `1 - x`.
    pub(super) fn complement(x: &V) -> Result<Self> {
        Self::one_plus(&x.try_neg()?)
    }

    pub(super) fn times(&self, other: &Self) -> Result<Self> {
        let (value, log) = (self.value.try_mul(&other.value)?, self.log.try_add(&other.log)?);
        Ok(Self { value, log, is_zero: self.is_zero.logical_or(&other.is_zero)? })
    }

    /// The quotient by a number that is not 0.
    pub(super) fn over(&self, other: &Self) -> Result<Self> {
        let (value, log) = (self.value.try_div(&other.value)?, self.log.try_sub(&other.log)?);
        Ok(Self { value, log, is_zero: self.is_zero.clone() })
    }

    /// `a ln x`. At `x = 0` it is the limit, which has no gradient.
    pub(super) fn log_power(&self, a: &V) -> Result<V> {
        let limit = a.less(0)?.if_else(f64::INFINITY, a.try_mul(0)?)?;
        let limit = a.greater(0)?.if_else(f64::NEG_INFINITY, limit)?;
        self.is_zero.if_else(limit, a.try_mul(&self.log)?)
    }
}

/// The polynomial with these two or more coefficients, the constant one first.
pub(super) fn polynomial<V: ArrayOps>(x: &V, coefficients: &[f64]) -> Result<V> {
    let [lower @ .., next, highest] = coefficients else { unreachable!("too few coefficients") };
    let start = x.try_mul(*highest)?.try_add(*next)?;
    lower.iter().try_rfold(start, |sum, &coefficient| sum.try_mul(x)?.try_add(coefficient))
}

/// `ln total(1)`, where `total(factor)` is a sum of terms that were each multiplied by `factor`.
/// The sum itself may overflow.
pub(super) fn log_total<V: ArrayOps>(total: impl Fn(f64) -> Result<V>) -> Result<V> {
    const SHRINK: f64 = 1.0 / (1_u64 << 60) as f64;
    let plain = total(1.0)?;
    let overflows = plain.isinf()?;
    let log = overflows.if_else(total(SHRINK)?, plain)?.log()?;
    overflows.if_else(log.try_sub(SHRINK.ln())?, &log)
}

/// By how much rows that were given as `dtype` sum to more than 1. Where rounding explains that, it
/// counts as 0 and keeps its gradient: a large count would multiply it.
pub(super) fn surplus<V: ArrayOps>(rows: &V, dtype: DType) -> Result<V> {
    const UNIT: f64 = f64::EPSILON / 2.0;
    let epsilon = Range::of(dtype).epsilon;
    let surplus = rows.sum(keepdims(-1))?.try_sub(1)?;
    // It is a multiple of the unit, so `round` changes nothing but to stop the gradient.
    let constant = surplus.try_div(UNIT)?.round()?.try_mul(UNIT)?;
    surplus.abs()?.greater(4.0 * epsilon)?.if_else(&surplus, surplus.try_sub(constant)?)
}

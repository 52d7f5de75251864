//! The saddle-point form of probabilities (Loader, 2000).
//!
//! With large counts or shapes, the terms of the usual formulas are far larger than their sum. Each
//! of those densities is a ratio of Poisson probabilities, though, and those can be written in the
//! gap between count and mean, so that nothing cancels in a value or in its gradient.

use std::f64::consts::TAU;

use tenuis_dense::{ArrayOps, Result};

use super::special::{Logged, polynomial};

/// From this count on, [`stirling_error`] is exact to rounding. Below it, little cancels.
pub(super) const LARGE: f64 = 16.0;

/// The `x` of `mean^x / x!`, which is any number above -1.
pub(super) struct Count<V> {
    pub(super) value: V,
    /// Kept apart, since `(shape - 1) + 1` loses a tiny shape.
    successor: V,
}

impl<V: ArrayOps> Count<V> {
    pub(super) fn of(x: &V) -> Result<Self> {
        Ok(Self { value: x.clone(), successor: x.try_add(1)? })
    }

    pub(super) fn before(shape: &V) -> Result<Self> {
        Ok(Self { value: shape.try_sub(1)?, successor: shape.clone() })
    }

    /// `ln(mean^x e^-mean / x!)`.
    pub(super) fn log_poisson(&self, mean: &Logged<V>) -> Result<V> {
        self.log_poisson_at(mean, &self.value.try_sub(&mean.value)?)
    }

    /// The same, given `x - mean` more exactly than that difference would be.
    pub(super) fn log_poisson_at(&self, mean: &Logged<V>, gap: &V) -> Result<V> {
        let is_small = self.value.less(LARGE)?.logical_or(&mean.is_zero)?;
        let (x, gap) = (is_small.if_else(LARGE, &self.value)?, is_small.if_else(0, gap)?);
        let fall = deviance(&gap, &gap.try_div(&x)?, &x.log()?.try_sub(&mean.log)?)?;
        is_small.if_else(self.plain_log_poisson(mean)?, stirling_peak(&x)?.try_sub(fall)?)
    }

    fn plain_log_poisson(&self, mean: &Logged<V>) -> Result<V> {
        mean.log_power(&self.value)?.try_sub(&mean.value)?.try_sub(self.successor.lgamma()?)
    }
}

/// The logarithm of the Poisson probability of `x` where that is the mean too.
pub(super) fn log_peak<V: ArrayOps>(x: &Logged<V>) -> Result<V> {
    let (is_small, plain) = (x.value.less(LARGE)?, Count::of(&x.value)?.plain_log_poisson(x)?);
    is_small.if_else(plain, stirling_peak(&is_small.if_else(LARGE, &x.value)?)?)
}

/// `ln(p^x q^y n^-extra n! / (x! y!))`, where `p + q = 1` and `n = x + y + extra`.
pub(super) fn log_binomial<V: ArrayOps>(
    [x, y]: [Count<V>; 2],
    [p, q]: [&Logged<V>; 2],
    n: &Logged<V>,
    extra: i32,
) -> Result<V> {
    // This is `x - n p`, with errors in proportion to the smaller count.
    let gap = x.value.try_mul(&q.value)?.try_sub(y.value.try_add(extra)?.try_mul(&p.value)?)?;
    let first = x.log_poisson_at(&n.times(p)?, &gap)?;
    let second = y.log_poisson_at(&n.times(q)?, &gap.try_add(extra)?.try_neg()?)?;
    first.try_add(second)?.try_sub(log_peak(n)?)
}

/// `x ln(x / mean) + mean - x`, from `gap = x - mean`, `gap / x` and `ln(x / mean)`.
pub(super) fn deviance<V: ArrayOps>(gap: &V, share: &V, log_ratio: &V) -> Result<V> {
    /// Those of `(atanh v - v) / v³` in `v²`.
    const SERIES: [f64; 7] = [1. / 3., 1. / 5., 1. / 7., 1. / 9., 1. / 11., 1. / 13., 1. / 15.];
    let is_near = share.abs()?.less(0.2)?;
    let (near, far) = (is_near.if_else(share, 0)?, is_near.if_else(1, share)?);
    let v = near.try_div(near.try_neg()?.try_add(2)?)?;
    let rest = polynomial(&v.square()?, &SERIES)?.try_mul(&v)?.try_mul(v.try_add(1)?)?;
    let near = rest.try_add(1)?.try_mul(v)?;
    gap.try_mul(is_near.if_else(near, log_ratio.try_div(far)?.try_sub(1)?)?)
}

/// [`log_peak`] of a large count.
fn stirling_peak<V: ArrayOps>(x: &V) -> Result<V> {
    x.log()?.try_add(TAU.ln())?.try_mul(-0.5)?.try_sub(stirling_error(&x.reciprocal()?)?)
}

/// By how much `ln x!` exceeds Stirling's formula, from `1 / x`.
pub(super) fn stirling_error<V: ArrayOps>(reciprocal: &V) -> Result<V> {
    const SERIES: [f64; 5] = [1. / 12., -1. / 360., 1. / 1260., -1. / 1680., 1. / 1188.];
    polynomial(&reciprocal.square()?, &SERIES)?.try_mul(reciprocal)
}

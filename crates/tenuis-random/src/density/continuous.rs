//! The log-densities of real numbers. A support includes its ends.

use std::f64::consts::TAU;

use tenuis_dense::{ArrayOps, DType, Result, keepdims};

use super::on_support;
use super::saddle::{Count, log_binomial, log_peak};
use super::special::{Logged, log_total, surplus};
use crate::draw::check::sum_tolerance;

/// Whether `x` is negative, or so far out that the logarithm of its density overflows.
fn is_off_scale<V: ArrayOps>(x: &V, scale: &V) -> Result<V> {
    x.less(0)?.logical_or(x.try_div(scale)?.isinf()?)
}

pub(super) fn uniform<V: ArrayOps>(x: &V, low: &V, high: &V) -> Result<V> {
    let log_span = log_total(|factor| high.try_mul(factor)?.try_sub(low.try_mul(factor)?))?;
    // The product keeps a NaN in `x`, and gives it a gradient.
    on_support(x, &x.less(low)?.logical_or(x.greater(high)?)?, 0, |x| {
        x.try_mul(0)?.try_sub(log_span)
    })
}

pub(super) fn normal<V: ArrayOps>(x: &V, mean: &V, std: &V) -> Result<V> {
    // With half the gap, nothing overflows before the result does.
    let half = x.try_mul(0.5)?.try_sub(mean.try_mul(0.5)?)?;
    let constant = std.log()?.try_add(0.5 * TAU.ln())?;
    on_support(&half, &half.try_div(std)?.isinf()?, 0, |half| {
        half.try_div(std)?.square()?.try_mul(-2)?.try_sub(constant)
    })
}

pub(super) fn log_normal<V: ArrayOps>(x: &V, mean: &V, std: &V) -> Result<V> {
    on_support(x, &x.less_equal(0)?.logical_or(x.isinf()?)?, 1, |x| {
        let log = x.log()?;
        normal(&log, mean, std)?.try_sub(log)
    })
}

pub(super) fn exponential<V: ArrayOps>(x: &V, scale: &V) -> Result<V> {
    on_support(x, &is_off_scale(x, scale)?, 0, |x| {
        x.try_div(scale)?.try_add(scale.log()?)?.try_neg()
    })
}

pub(super) fn gamma<V: ArrayOps>(x: &V, shape: &V, scale: &V) -> Result<V> {
    on_support(x, &is_off_scale(x, scale)?, scale, |x| {
        let scale = Logged::of(scale)?;
        Count::before(shape)?.log_poisson(&Logged::of(x)?.over(&scale)?)?.try_sub(scale.log)
    })
}

pub(super) fn beta<V: ArrayOps>(x: &V, a: &V, b: &V) -> Result<V> {
    let (counts, total) = ([Count::before(a)?, Count::before(b)?], Logged::of(&a.try_add(b)?)?);
    on_support(x, &x.less(0)?.logical_or(x.greater(1)?)?, 0.5, |x| {
        log_binomial(counts, [&Logged::of(x)?, &Logged::complement(x)?], &total, 2)?
            .try_add(&total.log)
    })
}

/// A row counts as on the simplex if its sum is close to 1 for `dtype`, in which it was given.
pub(super) fn dirichlet<V: ArrayOps>(x: &V, concentrations: &V, dtype: DType) -> Result<V> {
    let is_off = x.sum(keepdims(-1))?.try_sub(1)?.abs()?.greater(sum_tolerance(dtype))?;
    let is_outside = is_off.logical_or(x.less(0)?.any(keepdims(-1))?)?;
    let (x, classes) = (is_outside.if_else(1, x)?, x.shape()[x.ndim() - 1]);
    let total = Logged::of(&concentrations.sum(keepdims(-1))?)?;
    let terms = Count::before(concentrations)?.log_poisson(&total.times(&Logged::of(&x)?)?)?;
    let constant = total.log.try_mul(classes as f64 - 1.0)?.try_sub(log_peak(&total)?)?;
    let rest = total.value.try_mul(surplus(&x, dtype)?)?.try_add(constant)?;
    is_outside.if_else(f64::NEG_INFINITY, terms.sum(keepdims(-1))?.try_add(rest)?)?.squeeze(-1)
}

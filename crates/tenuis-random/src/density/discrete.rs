//! The log-probabilities of whole numbers.

use statrs::function::factorial::ln_factorial;
use tenuis_dense::backend::iota;
use tenuis_dense::{ArrayOps, DType, Result, Shape, keepdims};

use super::on_support;
use super::saddle::{Count, LARGE, deviance, log_binomial, log_peak, stirling_error};
use super::special::{Logged, log_total, surplus};

/// It is false for NaN, which the formulas pass on.
fn is_no_count<V: ArrayOps>(x: &V) -> Result<V> {
    x.less(0)?.logical_or(x.floor()?.less(x)?)?.logical_or(x.isinf()?)
}

pub(super) fn bernoulli<V: ArrayOps>(x: &V, p: &V) -> Result<V> {
    on_support(x, &is_no_count(x)?.logical_or(x.greater(1)?)?, p, |x| {
        let failure = Logged::complement(p)?.log_power(&x.try_neg()?.try_add(1)?)?;
        Logged::of(p)?.log_power(x)?.try_add(failure)
    })
}

pub(super) fn binomial<V: ArrayOps>(x: &V, trials: &V, p: &V) -> Result<V> {
    on_support(x, &is_no_count(x)?.logical_or(x.greater(trials)?)?, trials.try_mul(p)?, |x| {
        let counts = [Count::of(x)?, Count::of(&trials.try_sub(x)?)?];
        log_binomial(counts, [&Logged::of(p)?, &Logged::complement(p)?], &Logged::of(trials)?, 0)
    })
}

pub(super) fn poisson<V: ArrayOps>(x: &V, rate: &V) -> Result<V> {
    on_support(x, &is_no_count(x)?, 0, |x| Count::of(x)?.log_poisson(&Logged::of(rate)?))
}

pub(super) fn negative_binomial<V: ArrayOps>(x: &V, k: &V, p: &V) -> Result<V> {
    on_support(x, &is_no_count(x)?, 0, |x| {
        failures(x, k, [&Logged::of(p)?, &Logged::complement(p)?])
    })
}

/// The log-probability of `x` failures before success `k`. The chance of success comes first.
fn failures<V: ArrayOps>(x: &V, k: &V, chances: [&Logged<V>; 2]) -> Result<V> {
    let trials = Logged::of(&x.try_add(k)?)?;
    // The last trial must be a success, which `k / trials` of the orders have.
    let is_few = x.less(k)?;
    let few = is_few.if_else(x, 0)?.try_div(k)?.log1p()?;
    let log_orders = is_few.if_else(few, trials.log.try_sub(k.log()?)?)?;
    log_binomial([Count::of(k)?, Count::of(x)?], chances, &trials, 0)?.try_sub(log_orders)
}

pub(super) fn generalized_negative_binomial<V: ArrayOps>(
    x: &V,
    mean: &V,
    dispersion: &V,
) -> Result<V> {
    let is_small = dispersion.less(LARGE.recip())?;
    let (small, k) =
        (is_small.if_else(dispersion, 0)?, is_small.if_else(1, dispersion)?.reciprocal()?);
    let sum = Logged::of(&k.try_add(mean)?)?;
    let chances = [&Logged::of(&k)?.over(&sum)?, &Logged::of(mean)?.over(&sum)?];
    on_support(x, &is_no_count(x)?, 0, |x| {
        is_small.if_else(nearly_poisson(x, mean, &small)?, failures(x, &k, chances)?)
    })
}

/// [`failures`] for a large `k`, written in `dispersion = 1 / k`. Its value and gradient pass
/// smoothly into Poisson's at 0.
fn nearly_poisson<V: ArrayOps>(x: &V, mean: &V, dispersion: &V) -> Result<V> {
    let seen = Logged::one_plus(&x.try_mul(dispersion)?)?;
    let expected = Logged::one_plus(&mean.try_mul(dispersion)?)?;
    let (ratio, gap) = (seen.over(&expected)?, mean.try_sub(x)?.try_div(&expected.value)?);
    let of_x = Count::of(x)?.log_poisson_at(&Logged::of(mean)?.times(&ratio)?, &gap.try_neg()?)?;
    let of_k = deviance(&gap, &gap.try_mul(dispersion)?, &ratio.log.try_neg()?)?;
    let errors =
        stirling_error(&dispersion.try_div(&seen.value)?)?.try_sub(stirling_error(dispersion)?)?;
    of_x.try_sub(of_k)?.try_sub(seen.log.try_mul(0.5)?)?.try_add(errors)
}

/// `x` in `i64`, and where it is not a whole number.
fn as_integers<V: ArrayOps>(x: &V) -> Result<(V, V)> {
    let integers = x.cast(DType::I64)?;
    let is_broken = integers.cast(x.dtype())?.not_equal(x)?;
    Ok((integers, is_broken))
}

pub(super) fn randint<V: ArrayOps>(x: &V, low: &V, high: &V) -> Result<V> {
    let (x, is_broken) = as_integers(x)?;
    let is_outside = is_broken.logical_or(x.less(low)?)?.logical_or(x.greater_equal(high)?)?;
    let wrapped = high.try_sub(low)?.cast(DType::F64)?;
    let span = wrapped.less(0)?.if_else(wrapped.try_add(2_f64.powi(64))?, &wrapped)?;
    is_outside.if_else(f64::NEG_INFINITY, span.log()?.try_neg()?)
}

/// `ln weights[x]`.
pub(super) fn class<V: ArrayOps>(x: &V, weights: &V) -> Result<V> {
    let (&classes, rows) = weights.shape().split_last().expect("weights have an axis of classes");
    let (x, is_broken) = as_integers(x)?;
    let is_outside = is_broken.logical_or(x.less(0)?)?.logical_or(x.greater_equal(classes)?)?;
    // One gather from the flat weights, whose gradient is one scatter.
    let starts = iota::<V>(rows.iter().product(), x.device())?.try_mul(classes)?;
    let positions = starts.reshape(Shape::from(rows))?.try_add(is_outside.if_else(0, &x)?)?;
    let picked = weights.flatten()?.take(&positions, 0)?;
    on_support(&picked, &is_outside.logical_or(picked.equal(0)?)?, 1, V::log)
}

pub(super) fn choice<V: ArrayOps>(x: &V, weights: &V) -> Result<V> {
    class(x, weights)?.try_sub(log_total(|factor| weights.try_mul(factor)?.sum(-1))?)
}

/// `dtype` is that in which `p` was given.
pub(super) fn class_counts<V: ArrayOps>(x: &V, trials: &V, p: &V, dtype: DType) -> Result<V> {
    let trials = Logged::of(&trials.unsqueeze(-1)?)?;
    let is_off = x.sum(keepdims(-1))?.try_sub(&trials.value)?.abs()?.greater(0)?;
    let is_outside = is_no_count(x)?.any(keepdims(-1))?.logical_or(is_off)?;
    let rest = trials.value.try_mul(surplus(p, dtype)?)?.try_sub(log_peak(&trials)?)?;
    let rows = on_support(x, &is_outside, 0, |x| {
        Count::of(x)?.log_poisson(&trials.times(&Logged::of(p)?)?)?.sum(keepdims(-1))?.try_add(rest)
    });
    rows?.squeeze(-1)
}

pub(super) fn permutation<V: ArrayOps>(x: &V, len: usize) -> Result<V> {
    let is_one = x.sort(-1)?.equal(iota::<V>(len, x.device())?)?.all(-1)?;
    is_one.cast(DType::F64)?.log()?.try_sub(ln_factorial(len as u64))
}

//! Operations along axes.

use tenuis_core::backend::ReduceOp;
use tenuis_core::{Result, Shape, bail};
use tenuis_dense::Axes;
use tenuis_dense::backend::{Backend, OnPattern, Primitive, iota};
use tenuis_dense::prelude::*;

use super::layout::reshaped;
use super::{Needs, SavedValues, conj};
use crate::Ops;

pub(super) fn needs(op: ReduceOp) -> Needs {
    if op == ReduceOp::Sum { Needs::NOTHING } else { Needs::FIRST | Needs::OUTPUT }
}

pub(super) fn reduce<V: Ops>(
    op: ReduceOp,
    axes: &[usize],
    saved: &SavedValues<V>,
    g: &V,
) -> Result<V> {
    let input = &saved.inputs[0];
    let kept: Shape = axes.iter().fold(input.shape().clone(), |shape, &axis| shape.with(axis, 1));
    let g = reshaped(g, &kept)?;
    if op == ReduceOp::Sum {
        return if input.signature.is_sparse() {
            g.sparse_mask(input.value())
        } else {
            g.broadcast_to(input.shape())
        };
    }
    let wrap = OnPattern::of(input.value());
    let (x, g, lane) = (wrap(input.value()), wrap(&g), || keepdims(Axes::resolved(axes)));
    let grad = if op == ReduceOp::Prod {
        let x = conj(&x.cast(x.dtype().promote(DType::F64))?)?;
        let whole = if input.signature.is_sparse() { None } else { Some(x.prod(lane())?) };
        match whole {
            Some(whole) if is_surely_moderate(whole.inner())? => g.try_mul(whole.try_div(x)?)?,
            _ => g.try_mul(products_of_others(&x, &lane())?)?,
        }
    } else {
        // Equal extremes share the gradient, and absent zeros are among them.
        let y = wrap(&reshaped(saved.output(), &kept)?);
        let is_extreme = x.equal(&y)?.logical_or(x.isnan()?)?;
        let mut ties = sum(&is_extreme, lane())?;
        if input.signature.is_sparse() {
            let len: f64 = axes.iter().map(|&axis| input.shape()[axis] as f64).product();
            let others = sum(&is_extreme.logical_not()?, lane())?.cast(DType::F64)?;
            ties = y.equal(0)?.if_else(others.try_neg()?.try_add(len)?, ties)?;
        }
        is_extreme.if_else(g.try_div(ties)?, 0)?
    };
    Ok(grad.into_inner())
}

/// Whether all magnitudes are known to be so far from 0 and ∞ that two of them have a product in `f64`.
fn is_surely_moderate<V: Ops>(x: &V) -> Result<bool> {
    let Some(x) = x.at_hand().filter(|x| !x.shape().contains(&0)) else { return Ok(false) };
    let sizes = x.abs()?;
    Ok(sizes.min(..)?.item::<f64>()? > 1e-150 && sizes.max(..)?.item::<f64>()? < 1e150)
}

/// For each element, the product of the others in its lane.
fn products_of_others<'a, V: Ops>(x: &OnPattern<'a, V>, lane: &Axes) -> Result<OnPattern<'a, V>> {
    let prod = |x: &OnPattern<'a, V>| x.map(|x| x.prod(lane.clone()));
    let others = |x: &OnPattern<'a, V>| sum(x, lane.clone())?.try_sub(x);
    let is_zero = x.equal(0)?;
    let (factors, zeros) = (is_zero.if_else(1, x)?, is_zero.if_else(x, 0)?);

    // A quotient is exact where the whole product is in range, and logarithms serve elsewhere.
    // An infinite factor gets a logarithm that is large enough, and can be taken off again.
    let (whole, signs) = (prod(&factors)?, factors.sign()?);
    let size = Backend::apply(Primitive::Detach, &[&whole])?.abs()?;
    let is_in_range = size.greater_equal(f64::MIN_POSITIVE)?.logical_and(size.isfinite()?)?;
    let (sign, logs) = (prod(&signs)?, others(&factors.abs()?.log()?.minimum(1e5)?)?);
    // The sign is 0 beside an absent element.
    let is_settled = is_in_range.logical_or(sign.equal(0)?)?;
    let by_logs = is_settled.if_else(0, logs)?.exp()?.try_mul(sign.try_div(signs)?)?;
    let products =
        is_in_range.if_else(is_in_range.if_else(whole, 1)?.try_div(factors)?, by_logs)?;

    // A lone other zero enters as itself, not as a constant, so that the second derivative sees it.
    let other_zeros = others(&is_zero)?;
    let is_lone = other_zeros.equal(1)?.logical_and(products.isfinite()?)?;
    let beside_zero = is_lone.if_else(&products, 0)?.try_mul(others(&zeros)?)?;
    other_zeros.equal(0)?.if_else(products, beside_zero)
}

fn sum<'a, V: Ops>(terms: &OnPattern<'a, V>, axes: Axes) -> Result<OnPattern<'a, V>> {
    terms.map(|terms| {
        // The sums of a compressed array are dense, which a vast one cannot afford.
        let is_vast = terms.is_sparse() && terms.shape().iter().any(|&len| len > 1 << 24);
        if is_vast { terms.to_coo()?.sum(axes) } else { terms.sum(axes) }
    })
}

pub(super) fn scan<V: Ops>(op: ReduceOp, axis: isize, saved: &SavedValues<V>, g: &V) -> Result<V> {
    if op == ReduceOp::Sum {
        return g.flip(axis)?.cumsum(axis)?.flip(axis);
    }
    // Double precision keeps the products on the way from overflowing before the gradient does.
    let (wide, len) = (g.dtype().promote(DType::F64), g.shape()[axis as usize]);
    let x = conj(&saved.inputs[0].value().to_dense()?.cast(wide)?)?;
    if len < 2 {
        return Ok(g.clone());
    }
    // Any single-precision gradient is moderate or 0. With no factor of 0, each can be divided out.
    let y = x.cumprod(axis)?;
    if is_surely_moderate(&y)?
        && (g.dtype() != wide || is_surely_moderate(&g.equal(0)?.if_else(1, g)?)?)
    {
        return y.try_mul(g)?.flip(axis)?.cumsum(axis)?.flip(axis)?.try_div(x);
    }
    // The gradient is y[i - 1] · s[i], where s[i] = g[i] + x[i + 1] · s[i + 1]. Each round doubles
    // the reach of that recurrence. Nothing is divided, so zeros need no case of their own.
    let part = |x: &V, start: usize, len: usize| x.narrow(start, len, axis);
    let (mut sums, mut factors, mut reach) = (g.cast(wide)?, part(&x, 1, len - 1)?, 1);
    while reach < len {
        let (rest, next) = (len - reach, len.saturating_sub(2 * reach));
        let head = part(&sums, 0, rest)?.try_add(part(&sums, reach, rest)?.try_mul(&factors)?)?;
        sums = V::concat(&[head, part(&sums, rest, reach)?], axis)?;
        factors = part(&factors, 0, next)?.try_mul(part(&factors, rest - next, next)?)?;
        reach *= 2;
    }
    let later = part(&sums, 1, len - 1)?.try_mul(part(&y, 0, len - 1)?)?;
    V::concat(&[part(&sums, 0, 1)?, later], axis)
}

pub(super) fn segment<V: Ops>(op: ReduceOp, saved: &SavedValues<V>, g: &V) -> Result<V> {
    let (input, offsets) = (&saved.inputs[0], saved.inputs[1].value());
    let rows = iota::<V>(input.shape()[0], g.device())?;
    let segments = offsets.searchsorted(&rows, Side::Right)?.try_sub(1)?;
    match op {
        ReduceOp::Sum => g.take(&segments, 0),
        ReduceOp::Max | ReduceOp::Min => {
            let x = input.value();
            let is_extreme = x.equal(saved.output().take(&segments, 0)?)?.logical_or(x.isnan()?)?;
            let flags = is_extreme.cast(DType::I64)?;
            let ties = V::apply(Primitive::Segment(ReduceOp::Sum), &[&flags, offsets])?;
            is_extreme.if_else(g.try_div(ties.maximum(1)?)?.take(&segments, 0)?, 0)
        }
        _ => bail!(Unsupported, "tenuis does not have it"),
    }
}

/// That of `sparse_softmax`, from its result.
pub(super) fn softmax<V: Ops>(axis: isize, log: bool, y: &V, g: &V) -> Result<V> {
    let widened = |x: &V| OnPattern::of(y)(x).cast(x.dtype().widened());
    let (y, g) = (widened(y)?, widened(g)?);
    let grad = match log {
        true => g.try_sub(sum(&g, keepdims(axis))?.try_mul(y.exp()?)?)?,
        false => y.try_mul(g.try_sub(sum(&g.try_mul(&y)?, keepdims(axis))?)?)?,
    };
    Ok(grad.into_inner())
}

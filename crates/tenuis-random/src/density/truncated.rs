//! The log-density of a truncated normal.
//!
//! Far from the mean, or between close bounds, the logarithms of the normal density and of the mass
//! between the bounds cancel. So both are taken relative to the normal density at an *anchor*: the
//! nearer bound in the first case, the lower one in the second, and otherwise the mean.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use tenuis_dense::{ArrayOps, Result};

use super::on_support;

/// A bound further than this many deviations is no bound, and its square would overflow.
const REACH: f64 = 1e100;
/// From here on, so many levels of Laplace's continued fraction are better than `1 - erf`.
const TAIL: (f64, i32) = (4.0, 24);
/// Between bounds this close, the density changes so little that a short series gives the mass.
const NARROW: f64 = 0.02;

pub(super) fn normal<V: ArrayOps>(x: &V, mean: &V, std: &V, low: &V, high: &V) -> Result<V> {
    let reach = std.try_mul(REACH)?;
    let standard = |gap: &V| gap.clamp(reach.try_neg()?, &reach)?.try_div(std);
    let (a, b) = (standard(&low.try_sub(mean)?)?, standard(&high.try_sub(mean)?)?);
    let (centre, span) = (a.try_add(&b)?.try_mul(0.5)?, high.try_sub(low)?);
    let width = standard(&span)?;
    let is_narrow = centre.abs()?.try_add(1)?.try_mul(&width)?.less(NARROW)?;

    // The mass is a difference of tails, taken on the side where they are small.
    let is_left = centre.less(0)?;
    let near = Tail::beyond(&is_left.if_else(b.try_neg()?, &a)?)?;
    let far = Tail::beyond(&is_left.if_else(a.try_neg()?, &b)?)?;
    let steps = near.is_far.if_else(&width, &far.anchor)?;
    let log_ratio = far.log_mass.try_sub(&near.log_mass)?.try_sub(fall(&near.anchor, &steps)?)?;
    // Stopping at e⁻⁷⁰⁰ changes no value, and keeps the gradient of a far bound finite.
    let share = is_narrow.if_else(-1, log_ratio)?.maximum(-700)?.expm1()?.try_neg()?;
    let wide = share.log()?.try_add(near.log_mass)?.try_add(std.log()?)?;

    let span = is_narrow.if_else(span, 1)?;
    let narrow = log_mean_height(&centre, &is_narrow.if_else(width, 0)?)?.try_add(span.log()?)?;
    let anchor = near.is_far.if_else(is_left.if_else(high, low)?, mean)?;
    let anchor = is_narrow.if_else(low, anchor)?;
    let log_mass = is_narrow.if_else(narrow, wide)?;
    on_support(x, &x.less(low)?.logical_or(x.greater(high)?)?, &anchor, |x| {
        let (from, steps) = (anchor.try_sub(mean)?, x.try_sub(&anchor)?);
        fall(&standard(&from)?, &steps.try_div(std)?)?.try_add(log_mass)?.try_neg()
    })
}

/// By how much the logarithm of the standard normal density falls from `z` to `z + steps`.
fn fall<V: ArrayOps>(z: &V, steps: &V) -> Result<V> {
    steps.try_mul(0.5)?.try_add(z)?.try_mul(steps)
}

/// The logarithm of the standard normal's mean density in a narrow interval, over that at its lower
/// end. The series is in Hermite polynomials.
fn log_mean_height<V: ArrayOps>(centre: &V, width: &V) -> Result<V> {
    let half = width.try_mul(0.5)?;
    let (tilt, bend) = (half.try_mul(centre)?.square()?, half.square()?);
    let second = tilt.try_sub(&bend)?;
    let fourth =
        second.square()?.try_sub(tilt.try_mul(4)?.try_sub(bend.try_mul(2)?)?.try_mul(bend)?)?;
    let at_centre = second.try_div(6)?.try_add(fourth.try_div(120)?)?.log1p()?;
    at_centre.try_add(fall(centre, &half.try_neg()?)?)
}

/// The standard normal's mass beyond some `z`.
struct Tail<V> {
    is_far: V,
    /// `z` if it is far, and otherwise 0.
    anchor: V,
    /// The logarithm of the mass over the density at the anchor.
    log_mass: V,
}

impl<V: ArrayOps> Tail<V> {
    fn beyond(z: &V) -> Result<Self> {
        let is_far = z.greater(TAIL.0)?;
        let (near, far) = (is_far.if_else(0, z)?, is_far.if_else(z, TAIL.0)?);
        let mut fraction = far.clone();
        for level in (1..=TAIL.1).rev() {
            fraction = fraction.reciprocal()?.try_mul(level)?.try_add(&far)?;
        }
        let near = near.try_mul(FRAC_1_SQRT_2)?.erf()?.try_sub(1)?.try_mul(-0.5 * TAU.sqrt())?;
        let log_mass = is_far.if_else(fraction.log()?.try_neg()?, near.log()?)?;
        Ok(Self { anchor: is_far.if_else(z, 0)?, is_far, log_mass })
    }
}

//! How the variances and the norms come down to [`Moment`]s and powers.

use tenuis_core::Result;
use tenuis_core::backend::Dims;

use super::reduce::precise;
use super::{Backend, OnPattern, detached};
use crate::Axes;
use crate::composite::{Moment, apply_composite};
use crate::prelude::*;
use crate::primitive::Primitive;

/// The variance, or its `root`. The axes stay with length 1, here and below.
pub(super) fn variance<V: Reduce>(x: &V, axes: &Dims, ddof: usize, root: bool) -> Result<V> {
    if !x.dtype().is_complex() {
        let op = Moment { axes: axes.clone(), centred: true, ddof, root };
        return apply_composite(op, &[&precise(x)?]);
    }
    let [real, imag] = [x.real()?, x.imag()?].map(|part| variance(&part, axes, ddof, root));
    if root { V::stack(&[real?, imag?], 0)?.norm(2.0, 0) } else { real?.try_add(imag?) }
}

pub(super) fn norm<V: Reduce>(x: &V, p: f64, axes: &Dims) -> Result<V> {
    let (x, lane) = (precise(x)?, keepdims(Axes::resolved(axes)));
    let magnitudes = if p == 2.0 && x.dtype().is_float() { x } else { x.abs()? };
    match p {
        0.0 => magnitudes.count_nonzero(lane),
        1.0 => magnitudes.sum(lane),
        2.0 => {
            let op = Moment { axes: axes.clone(), centred: false, ddof: 0, root: true };
            apply_composite(op, &[&magnitudes])
        }
        f64::INFINITY => magnitudes.max(lane),
        f64::NEG_INFINITY => magnitudes.min(lane),
        _ if axes.iter().any(|&axis| magnitudes.shape()[axis] == 0) => {
            V::apply(Primitive::Root(p), &[&magnitudes.sum(lane)?])
        }
        _ => power_norm(&magnitudes, p, lane),
    }
}

/// In units of the magnitude that has the largest power, no power overflows and one is 1.
fn power_norm<V: Reduce>(magnitudes: &V, p: f64, lane: Axes) -> Result<V> {
    let extremes =
        if p > 0.0 { magnitudes.max(lane.clone()) } else { magnitudes.min(lane.clone()) }?;
    let (entries, lanes) = (OnPattern::of(magnitudes), OnPattern::of(&extremes));
    let units = lanes(&detached(&extremes)?);
    let has_unit = is_ordinary(&units)?;
    let units = has_unit.if_else(units, 1)?;

    // The slope of a power at 0 or ∞ may be infinite, so those take no part in it.
    let ratios = entries(magnitudes).try_div(entries(units.inner()))?;
    let counts = is_ordinary(&ratios)?.logical_and(entries(has_unit.inner()))?;
    let powers = counts.if_else(counts.if_else(ratios, 1)?.pow(p)?, 0)?;
    let roots = Backend::apply(Primitive::Root(p), &[&lanes(&powers.inner().sum(lane)?)])?;
    Ok(has_unit.if_else(roots.try_mul(units)?, lanes(&extremes))?.into_inner())
}

fn is_ordinary<E: Elementwise>(magnitudes: &E) -> Result<E> {
    magnitudes.greater(0)?.logical_and(magnitudes.isfinite()?)
}

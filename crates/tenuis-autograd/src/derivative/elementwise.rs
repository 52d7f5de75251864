//! Functions of each element.

use tenuis_core::{BinaryOp, Result, Scalar, UnaryOp};
use tenuis_dense::backend::{Backend, Deferred, OnPattern, Primitive};
use tenuis_dense::prelude::*;

use super::unary::{self, Formula, unless_zero};
use super::{Needs, SavedValues, conj};
use crate::Ops;

pub(super) fn needs(op: &Primitive, position: usize) -> Needs {
    match *op {
        Primitive::Unary(op) => unary::needs(op),
        Primitive::Binary(op) => binary_needs(op, position),
        Primitive::WithScalar { op, reversed, .. } => {
            let position = usize::from(reversed);
            let needs = binary_needs(op, position);
            Needs { inputs: needs.input(position).into(), ..needs }
        }
        Primitive::Select => Needs::FIRST,
        _ => Needs::FIRST | Needs::ROUNDED_OUTPUT,
    }
}

fn binary_needs(op: BinaryOp, position: usize) -> Needs {
    use BinaryOp::*;
    match (op, position) {
        (Add | Sub | FloorDivide, _) | (Remainder, 0) => Needs::NOTHING,
        (Mul, _) => Needs::only(1 - position),
        (Div, 0) => Needs::SECOND,
        (Div, _) => Needs::SECOND | Needs::ROUNDED_OUTPUT,
        (Pow, 1) => Needs::FIRST | Needs::ROUNDED_OUTPUT,
        _ => Needs::FIRST | Needs::SECOND,
    }
}

pub(super) fn derivative<V: Ops>(
    op: &Primitive,
    saved: &SavedValues<V>,
    position: usize,
    g: &V,
) -> Result<Option<V>> {
    // A gradient matters where the result has entries, and else where the input has.
    let input = &saved.inputs[position];
    let own = input.value.as_ref().filter(|_| **input.shape() == *g.shape());
    let on_pattern = OnPattern::of(own.filter(|_| !g.is_sparse()).unwrap_or(g));
    let wrap = |x: &V| Deferred::new(on_pattern(x));
    // Halves are widened, since an intermediate value may overflow where the gradient does not.
    let widens = rounds_twice(op, position, **input.shape() != *g.shape());
    let operand = |x: &V| wrap(x).cast(if widens { x.dtype().widened() } else { x.dtype() });
    let y = || {
        if !widens || g.dtype() == g.dtype().widened() {
            return conj(&wrap(saved.output()));
        }
        let inputs = saved.inputs.iter().map(|input| operand(input.value()));
        Backend::apply(op.clone(), &Vec::from_iter(&inputs.collect::<Result<Vec<_>>>()?))
    };
    let (g, x) = (operand(g)?, |position: usize| conj(&operand(saved.inputs[position].value())?));
    let grad = match *op {
        Primitive::Unary(op) => match unary::formula(op) {
            Formula::Zero => None,
            Formula::Linear(formula) => Some(formula(&g)?),
            Formula::OfInput(formula) => Some(formula(&g, &x(0)?)?),
            Formula::OfOutput(formula) => Some(formula(&g, &y()?)?),
        },
        Primitive::Binary(op) => binary(op, position, &g, |at| x(at)?.cast(g.dtype()), y)?,
        Primitive::WithScalar { op, scalar, reversed } => {
            with_scalar(op, scalar, reversed, &g, || x(0), y)?
        }
        Primitive::Select if position == 1 => Some(x(0)?.if_else(g, 0)?),
        Primitive::Select => Some(x(0)?.if_else(0, g)?),
        Primitive::Root(p) => {
            Some(unless_zero(&x(0)?, |x| g.try_mul(y()?)?.try_div(x.try_mul(p)?))?)
        }
        _ => unreachable!("{} is not elementwise", op.name()),
    };
    grad.map(|grad| grad.finish().map(OnPattern::into_inner)).transpose()
}

/// Whether a gradient of halves would be rounded more than once, the sum over a broadcast included.
fn rounds_twice(op: &Primitive, position: usize, is_broadcast: bool) -> bool {
    use BinaryOp::{Add, Div, Mul, Sub};
    match *op {
        Primitive::Unary(op) => !matches!(op, UnaryOp::Neg | UnaryOp::Relu),
        Primitive::Binary(Add | Sub) | Primitive::Select => false,
        Primitive::Binary(Mul) => is_broadcast,
        Primitive::Binary(Div) => is_broadcast || position == 1,
        Primitive::WithScalar { op: Add | Sub | Mul, .. } => false,
        Primitive::WithScalar { op: Div, reversed, .. } => reversed,
        _ => true,
    }
}

/// The gradient of operand `position` in `y = x(0) ∘ x(1)`. Both come conjugated.
fn binary<E: Elementwise>(
    op: BinaryOp,
    position: usize,
    g: &E,
    x: impl Fn(usize) -> Result<E>,
    y: impl Fn() -> Result<E>,
) -> Result<Option<E>> {
    use BinaryOp::*;
    let grad = match (op, position) {
        (Add, _) | (Sub | Remainder, 0) => Ok(g.clone()),
        (Sub, _) => g.try_neg(),
        (Mul, _) => g.try_mul(x(1 - position)?),
        (Div, 0) => g.try_div(x(1)?),
        (Div, _) => g.try_mul(y()?.try_div(x(1)?)?)?.try_neg(),
        (Remainder, _) => g.try_mul(x(0)?.floor_divide(x(1)?)?)?.try_neg(),
        (Pow, 0) => {
            // 0⁰ has slope 0, not 0 · 0⁻¹.
            let (base, power) = (x(0)?, x(1)?);
            let is_flat = base.equal(0)?.logical_and(power.equal(0)?)?;
            g.try_mul(is_flat.if_else(1, base)?.pow(power.try_sub(1)?)?.try_mul(power)?)
        }
        (Pow, _) => {
            // A power of 0 stays 0, however far the logarithm of its base goes.
            let (base, y) = (x(0)?, y()?);
            let base = y.equal(0)?.if_else(0, base)?;
            unless_zero(&base, |base| g.try_mul(y.try_mul(base.log()?)?))
        }
        (Maximum | Minimum, _) => {
            let (own, other) = (x(position)?, x(1 - position)?);
            let loses = own.binary(if op == Maximum { Less } else { Greater }, &other)?;
            loses.if_else(0, own.equal(other)?.if_else(g.try_mul(0.5)?, g)?)
        }
        (Atan2, _) => {
            // In units of the longer side, the squares neither overflow nor underflow.
            let (rise, run) = (x(0)?, x(1)?);
            let unit = E::apply(Primitive::Detach, &[&rise.abs()?.maximum(run.abs()?)?])?;
            let is_flat = unit.equal(0)?.logical_or(unit.isinf()?)?;
            let unit = is_flat.if_else(1, unit)?;
            let in_units = |side: E| is_flat.if_else(1, side)?.try_div(&unit);
            let (rise, run) = (in_units(rise)?, in_units(run)?);
            let radius_squared = rise.square()?.try_add(run.square()?)?;
            let across = if position == 0 { run } else { rise.try_neg()? };
            is_flat.if_else(0, g.try_mul(across.try_div(radius_squared)?)?.try_div(&unit)?)
        }
        _ => return Ok(None),
    };
    grad.map(Some)
}

fn with_scalar<E: Elementwise>(
    op: BinaryOp,
    scalar: Scalar,
    reversed: bool,
    g: &E,
    x: impl Fn() -> Result<E>,
    y: impl Fn() -> Result<E>,
) -> Result<Option<E>> {
    use BinaryOp::*;
    let scalar = if let Scalar::Complex(value) = scalar { value.conj().into() } else { scalar };
    let grad = match (op, scalar, reversed) {
        (Mul, ..) | (Div, _, false) => g.binary(op, scalar),
        (Pow, _, false) if scalar.is_zero() => return Ok(None),
        (Pow, Scalar::Int(power), false) => {
            g.try_mul(x()?.pow(power as f64 - 1.0)?.try_mul(power)?)
        }
        (Pow, Scalar::Float(power), false) => g.try_mul(x()?.pow(power - 1.0)?.try_mul(power)?),
        // A scalar limit takes no gradient, so at a tie all of it goes to `x`, as in `clamp`.
        (Maximum, ..) => x()?.less(scalar)?.if_else(0, g),
        (Minimum, ..) => x()?.greater(scalar)?.if_else(0, g),
        _ => {
            let position = usize::from(reversed);
            let constant = || E::full([], scalar, (g.dtype(), g.device()));
            return binary(op, position, g, |at| if at == position { x() } else { constant() }, y);
        }
    };
    grad.map(Some)
}

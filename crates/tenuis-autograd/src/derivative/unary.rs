//! A line for each row of the unary table.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

use tenuis_core::{BinaryOp, Result, UnaryOp, c128, error};
use tenuis_dense::backend::apply_composite;
use tenuis_dense::backend::composite::ActivationGradient;
use tenuis_dense::prelude::*;

use super::{Needs, conj};

/// The gradient of the input, from the gradient `g` of the result and from the input `x` or the
/// result `y`. Those come conjugated, which is what a holomorphic function's formula needs.
pub(super) enum Formula<E> {
    Zero,
    Linear(fn(&E) -> Result<E>),
    OfInput(fn(&E, &E) -> Result<E>),
    OfOutput(fn(&E, &E) -> Result<E>),
}

pub(super) fn needs(op: UnaryOp) -> Needs {
    match formula::<Dense>(op) {
        Formula::Zero | Formula::Linear(_) => Needs::NOTHING,
        Formula::OfInput(_) => Needs::FIRST,
        Formula::OfOutput(_) if op == UnaryOp::Relu => Needs::OUTPUT,
        Formula::OfOutput(_) => Needs::ROUNDED_OUTPUT,
    }
}

pub(super) fn formula<E: Elementwise>(op: UnaryOp) -> Formula<E> {
    use Formula::*;
    use UnaryOp::*;
    match op {
        Neg => Linear(E::try_neg),
        Conj => Linear(conj),
        Real => Linear(|g| Ok(g.clone())),
        Imag => Linear(|g| g.try_mul(c128::I)),
        Rad2Deg => Linear(E::rad2deg),
        Deg2Rad => Linear(E::deg2rad),
        Abs => OfInput(|g, x| g.try_mul(conj(x)?.sign()?)),
        Sign => OfInput(sign),
        Angle => OfInput(|g, x| unless_zero(x, |x| g.try_mul(c128::I)?.try_div(x))),
        Square => OfInput(|g, x| g.try_mul(x.try_mul(2)?)),
        Relu => OfOutput(|g, y| activation(Relu, g, y)),

        Sqrt => OfOutput(|g, y| g.try_div(y.try_mul(2)?)),
        Rsqrt => OfOutput(|g, y| g.try_mul(-0.5)?.try_mul(y)?.try_mul(y)?.try_mul(y)),
        Reciprocal => OfOutput(|g, y| g.try_neg()?.try_mul(y)?.try_mul(y)),
        Exp => OfOutput(|g, y| g.try_mul(y)),
        Expm1 => OfInput(|g, x| g.try_mul(x.exp()?)),
        Log => OfInput(|g, x| g.try_div(x)),
        Log1p => OfInput(|g, x| g.try_div(x.try_add(1)?)),
        Log2 => OfInput(|g, x| g.try_div(x.try_mul(LN_2)?)),
        Log10 => OfInput(|g, x| g.try_div(x.try_mul(LN_10)?)),

        Sin => OfInput(|g, x| g.try_mul(x.cos()?)),
        Cos => OfInput(|g, x| g.try_mul(x.sin()?.try_neg()?)),
        Tan => OfOutput(|g, y| g.try_mul(y.square()?.try_add(1)?)),
        Asin => OfInput(|g, x| g.try_mul(one_less_square(x)?.rsqrt()?)),
        Acos => OfInput(|g, x| g.try_mul(one_less_square(x)?.rsqrt()?.try_neg()?)),
        Atan => OfInput(|g, x| g.try_div(x.square()?.try_add(1)?)),
        Sinh => OfInput(|g, x| g.try_mul(x.cosh()?)),
        Cosh => OfInput(|g, x| g.try_mul(x.sinh()?)),
        Tanh => OfOutput(|g, y| activation(Tanh, g, y)),
        Asinh => OfOutput(|g, y| g.try_div(y.cosh()?)),
        Acosh => OfOutput(|g, y| g.try_div(y.sinh()?)),
        Atanh => OfInput(|g, x| g.try_div(one_less_square(x)?)),

        Sigmoid => OfOutput(|g, y| activation(Sigmoid, g, y)),
        Softplus => OfInput(|g, x| activation(Softplus, g, x)),
        Silu => OfInput(|g, x| activation(Silu, g, x)),
        Gelu => OfInput(|g, x| activation(Gelu, g, x)),
        Erf => OfInput(|g, x| g.try_mul(x.square()?.try_neg()?.exp()?.try_mul(FRAC_2_SQRT_PI)?)),
        Erfinv => OfOutput(|g, y| g.try_mul(y.square()?.exp()?.try_div(FRAC_2_SQRT_PI)?)),
        Lgamma => OfInput(|g, x| g.try_mul(x.digamma()?)),
        Digamma => OfInput(|g, x| g.try_mul(x.trigamma()?)),
        Ceil | Floor | Trunc | Round => Zero,
        // The tests give `bool`, and are never recorded.
        _ => Linear(|_| Err(error!(Unsupported, "tenuis does not have it"))),
    }
}

fn activation<E: Elementwise>(function: UnaryOp, g: &E, at: &E) -> Result<E> {
    apply_composite(ActivationGradient(function), &[g, at])
}

/// `1 - x²`, which does not cancel near ±1.
fn one_less_square<E: Elementwise>(x: &E) -> Result<E> {
    x.binary_reversed(BinaryOp::Sub, 1)?.try_mul(x.try_add(1)?)
}

/// `formula(x)`, but 0 where `x` is. It never sees a zero, so no order of derivative is NaN.
pub(super) fn unless_zero<E: Elementwise>(
    x: &E,
    formula: impl FnOnce(&E) -> Result<E>,
) -> Result<E> {
    let is_zero = x.equal(0)?;
    is_zero.if_else(0, formula(&is_zero.if_else(1, x)?)?)
}

/// Only the part of the gradient that turns a complex number moves its sign.
fn sign<E: Elementwise>(g: &E, x: &E) -> Result<E> {
    if !x.dtype().is_complex() {
        return x.equal(x)?.if_else(0, x);
    }
    unless_zero(x, |x| g.try_mul(x.sign()?)?.imag()?.try_mul(c128::I)?.try_div(x))
}

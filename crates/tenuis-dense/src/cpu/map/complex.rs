//! The loops of both tables for complex numbers.
//!
//! `num_complex` has the textbook formulas. Those that overflow or cancel at ordinary arguments
//! are replaced here; the inverse functions follow Kahan, "Branch Cuts for Complex Elementary
//! Functions" (1987).

use bytemuck::Pod;
use num_complex::Complex;
use tenuis_core::kernel::simd::{Isa, vectorize};
use tenuis_core::{BinaryOp, UnaryOp};

use super::loops::{Binary, Unary, each, pairwise, singly, wide_pairwise, wide_singly};
use crate::math::Real;

pub(super) fn unary<T: Real>(op: UnaryOp) -> Unary
where
    Complex<T>: Pod,
{
    use UnaryOp::*;
    /// The functions share one loop for each type of result.
    #[inline(never)]
    fn looped<T: Pod, U: Pod>(x: &[u8], out: &mut [u8], function: fn(T) -> U) {
        each(x, out, function);
    }
    macro_rules! call {
        ($function:expr) => {
            |x, out| looped::<Complex<T>, _>(x, out, $function)
        };
    }
    match op {
        Abs => wide_singly!(|isa, z: Complex<T>| magnitude(isa, z)),
        Real => wide_singly!(|_, z: Complex<T>| z.re),
        Imag => wide_singly!(|_, z: Complex<T>| z.im),
        Angle => wide_singly!(|isa, z: Complex<T>| T::fast_atan2(isa, z.im, z.re)),
        IsNan => call!(|z| u8::from(z.re.is_nan() || z.im.is_nan())),
        IsInf => call!(|z| u8::from(z.re.is_infinite() || z.im.is_infinite())),
        IsFinite => call!(|z| u8::from(z.re.is_finite() && z.im.is_finite())),
        Neg => singly!(|z: Complex<T>| -z),
        Sign => call!(|z| if z.norm() == T::zero() { z } else { z.unscale(z.norm()) }),
        Square => singly!(|z: Complex<T>| z * z),
        Conj => wide_singly!(|_, z: Complex<T>| z.conj()),
        Sqrt => call!(sqrt),
        Rsqrt => call!(|z| divide(T::one().into(), sqrt(z))),
        Reciprocal => call!(|z| divide(T::one().into(), z)),
        Exp => call!(Complex::exp),
        Expm1 => call!(expm1),
        Log => call!(Complex::ln),
        Log1p => call!(log1p),
        Log2 => call!(Complex::log2),
        Log10 => call!(Complex::log10),
        Sin => call!(Complex::sin),
        Cos => call!(Complex::cos),
        Tan => call!(|z| rotated(z, tanh)),
        Asin => call!(asin),
        Acos => call!(acos),
        Atan => call!(|z| rotated(z, atanh)),
        Sinh => call!(Complex::sinh),
        Cosh => call!(Complex::cosh),
        Tanh => call!(tanh),
        Asinh => call!(|z| rotated(z, asin)),
        Acosh => call!(acosh),
        Atanh => call!(atanh),
        _ => unreachable!("{op} does not take complex numbers"),
    }
}

pub(super) fn binary<T: Real>(op: BinaryOp) -> Binary
where
    Complex<T>: Pod,
{
    use BinaryOp::*;
    match op {
        Add => pairwise!(|a: Complex<T>, b| a + b),
        Sub => pairwise!(|a: Complex<T>, b| a - b),
        Mul => wide_pairwise!(|_, a: Complex<T>, b| a * b),
        Div => pairwise!(divide::<T>),
        Pow => pairwise!(pow::<T>),
        Equal => pairwise!(|a: Complex<T>, b| u8::from(a == b)),
        NotEqual => pairwise!(|a: Complex<T>, b| u8::from(a != b)),
        _ => unreachable!("{op} does not take complex numbers"),
    }
}

fn two<T: Real>() -> T {
    T::one() + T::one()
}

/// C's `hypot` without a branch. A power of two keeps the squares in range, and rounds nothing.
#[inline(always)]
fn magnitude<T: Real>(isa: Isa, z: Complex<T>) -> T {
    let (re, im) = (z.re.abs(), z.im.abs());
    let limit = T::min_positive_value().sqrt() / T::epsilon();
    let shrink = T::min_positive_value().sqrt() * T::epsilon();
    let scale = if (re < limit) & (im < limit) { shrink.recip() } else { T::one() };
    let scale = if (re > limit.recip()) | (im > limit.recip()) { shrink } else { scale };
    let (across, up) = (re * scale, im * scale);
    let size = isa.mul_add(across, across, up * up).sqrt() / scale;
    if (re == T::infinity()) | (im == T::infinity()) { T::infinity() } else { size }
}

fn real_asinh<T: Real>(x: T) -> T {
    vectorize(|isa| T::fast_asinh(isa, x))
}

/// `-i f(i z)`, which turns a hyperbolic function into its circular twin and back.
fn rotated<T: Real>(z: Complex<T>, function: fn(Complex<T>) -> Complex<T>) -> Complex<T> {
    let w = function(Complex::new(-z.im, z.re));
    Complex::new(w.im, -w.re)
}

/// Smith's method, which never squares the divisor.
fn divide<T: Real>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    if b.im == T::zero() {
        a.unscale(b.re)
    } else if b.re.abs() >= b.im.abs() {
        let ratio = b.im / b.re;
        Complex::new(a.re + a.im * ratio, a.im - a.re * ratio).unscale(b.re + b.im * ratio)
    } else {
        let ratio = b.re / b.im;
        Complex::new(a.re * ratio + a.im, a.im * ratio - a.re).unscale(b.re * ratio + b.im)
    }
}

fn pow<T: Real>(base: Complex<T>, exponent: Complex<T>) -> Complex<T> {
    let whole = exponent.im == T::zero() && exponent.re.fract() == T::zero();
    match exponent.re.to_i8() {
        Some(power @ 0..) if whole => base.powu(power as u32),
        Some(power) if whole => divide(T::one().into(), base.powu(power.unsigned_abs().into())),
        _ if base.norm() == T::zero() && exponent.re > T::zero() => T::zero().into(),
        _ => (exponent * base.ln()).exp(),
    }
}

fn sqrt<T: Real>(z: Complex<T>) -> Complex<T> {
    if z.im.is_infinite() {
        return Complex::new(T::infinity(), z.im);
    }
    let larger = (z.re.abs() / two() + z.norm() / two()).sqrt();
    let smaller = if larger == T::zero() { larger } else { z.im.abs() / (larger + larger) };
    let (re, im) = if z.re >= T::zero() { (larger, smaller) } else { (smaller, larger) };
    Complex::new(re, im.copysign(z.im))
}

fn expm1<T: Real>(z: Complex<T>) -> Complex<T> {
    if z.re.abs() > T::one() {
        return z.exp() - T::one();
    }
    let cos_less_one = -two::<T>() * (z.im / two()).sin().powi(2);
    Complex::new(z.re.exp_m1() * z.im.cos() + cos_less_one, z.re.exp() * z.im.sin())
}

fn log1p<T: Real>(z: Complex<T>) -> Complex<T> {
    let shifted = z + T::one();
    if z.norm() * two() > T::one() {
        return shifted.ln();
    }
    Complex::new((z.re * (z.re + two()) + z.im * z.im).ln_1p() / two(), shifted.arg())
}

fn tanh<T: Real>(z: Complex<T>) -> Complex<T> {
    let (sinh, tan) = (z.re.sinh(), z.im.tan());
    let secant_squared = T::one() + tan * tan;
    let divisor = T::one() + secant_squared * sinh * sinh;
    if divisor.is_infinite() {
        return Complex::new(z.re.signum(), T::zero().copysign(tan));
    }
    Complex::new(secant_squared * sinh * z.re.cosh(), tan).unscale(divisor)
}

/// The roots of `1 - z` and of `1 + z`.
fn roots_about_one<T: Real>(z: Complex<T>) -> (Complex<T>, Complex<T>) {
    (sqrt(-z + T::one()), sqrt(z + T::one()))
}

fn asin<T: Real>(z: Complex<T>) -> Complex<T> {
    let (below, above) = roots_about_one(z);
    Complex::new(z.re.atan2((below * above).re), real_asinh((below.conj() * above).im))
}

fn acos<T: Real>(z: Complex<T>) -> Complex<T> {
    let (below, above) = roots_about_one(z);
    Complex::new(below.re.atan2(above.re) * two(), real_asinh((above.conj() * below).im))
}

fn acosh<T: Real>(z: Complex<T>) -> Complex<T> {
    let (below, above) = (sqrt(z - T::one()), sqrt(z + T::one()));
    Complex::new(real_asinh((below.conj() * above).re), below.im.atan2(above.re) * two())
}

fn atanh<T: Real>(z: Complex<T>) -> Complex<T> {
    (log1p(z) - log1p(-z)).unscale(two())
}

//! Activations that are made of pieces, and a gradient times the slope of any.

use tenuis_core::kernel::parallel;
use tenuis_core::kernel::simd::{Isa, vectorize};
use tenuis_core::{DType, Result, UnaryOp};

use super::{Float, elements, for_float, written};
use crate::Dense;
use crate::composite::Piecewise;
use crate::cpu::number::convert;
use crate::primitive::Type;

pub(crate) fn gradient(function: UnaryOp, g: &Dense, at: &Dense) -> Result<Option<Dense>> {
    if !matches!(at.dtype(), DType::F32 | DType::F64) {
        return Ok(None);
    }
    for_float!(at, run(function, &g.contiguous()?, &at.contiguous()?)).map(Some)
}

fn run<T: Float>(function: UnaryOp, g: &Dense, at: &Dense) -> Result<Dense> {
    macro_rules! each {
        ($cost:literal, |$isa:pat_param, $g:ident, $at:ident| $body:expr) => {
            map(
                g,
                at,
                $cost,
                #[inline(always)]
                |$isa, $g: T, $at: T| $body,
            )
        };
    }
    match function {
        UnaryOp::Relu => each!(1, |_, g, y| if y > T::ZERO { g } else { T::ZERO }),
        UnaryOp::Sigmoid => each!(1, |_, g, y| g * (y * (T::ONE - y))),
        UnaryOp::Tanh => each!(1, |_, g, y| g * (T::ONE - y * y)),
        UnaryOp::Softplus => each!(4, |isa, g, x| g * T::fast_sigmoid(isa, x)),
        UnaryOp::Silu => each!(4, |isa, g, x| g * T::silu_slope(isa, x)),
        UnaryOp::Gelu => each!(4, |isa, g, x| g * T::gelu_slope(isa, x)),
        _ => unreachable!("{function} is no activation"),
    }
}

pub(crate) fn piecewise(function: &Piecewise, x: &Dense) -> Result<Dense> {
    for_float!(x, by_pieces(function, &x.contiguous()?))
}

fn by_pieces<T: Float>(function: &Piecewise, x: &Dense) -> Result<Dense> {
    macro_rules! each {
        ($cost:literal, |$isa:pat_param, $x:ident| $body:expr) => {
            map(
                x,
                x,
                $cost,
                #[inline(always)]
                move |$isa, _, $x: T| $body,
            )
        };
    }
    match *function {
        Piecewise::LeakyRelu(slope) => {
            let slope: T = convert(slope);
            each!(1, |_, x| x.smaller(T::ZERO) * slope + T::ZERO.larger(x))
        }
        Piecewise::Elu(alpha) => {
            let alpha: T = convert(alpha);
            each!(4, |isa, x| T::fast_expm1(isa, x.smaller(T::ZERO)) * alpha + T::ZERO.larger(x))
        }
        Piecewise::Clamp(min, max) => {
            let (min, max): (T, T) = (convert(min), convert(max));
            each!(1, |_, x| x.larger(min).smaller(max))
        }
    }
}

/// `cost` is the work for one element, in additions.
fn map<T: Float>(
    g: &Dense,
    at: &Dense,
    cost: usize,
    function: impl Fn(Isa, T, T) -> T + Sync,
) -> Result<Dense> {
    let (ty, g, at) = (Type::of(at), elements::<T>(g), elements::<T>(at));
    written(ty, |out| {
        parallel::for_each_rows(out, 1, cost, |first, out: &mut [T]| {
            vectorize(
                #[inline(always)]
                |isa| {
                    for ((out, &g), &at) in out.iter_mut().zip(&g[first..]).zip(&at[first..]) {
                        *out = function(isa, g, at);
                    }
                },
            );
        });
    })
}

//! The loops of the unary table.

use bytemuck::{cast_slice, cast_slice_mut};
use tenuis_core::kernel::simd::specialize_unary;
use tenuis_core::{DType, UnaryOp, with_type};

use super::loops::{Unary, copy, singly, wide_singly};
use super::{TRANSCENDENTAL_COST, complex};
use crate::cpu::number::{Ordered, sign};
use crate::math::Real;

/// The dtype that the loop writes when it reads `compute`.
pub(super) fn natural_dtype(op: UnaryOp, compute: DType) -> DType {
    op.promote(compute).map_or(compute, |promotion| promotion.result)
}

pub(super) fn cost(op: UnaryOp) -> usize {
    // The functions that turn integers into floats are the ones that take real work.
    if natural_dtype(op, DType::I32) == DType::F32 { TRANSCENDENTAL_COST } else { 1 }
}

pub(super) fn kernel(op: UnaryOp, dtype: DType) -> Unary {
    match dtype {
        DType::Bool => wide_singly!(|_, x: u8| x ^ 1),
        DType::F32 => float::<f32>(op),
        DType::F64 => float::<f64>(op),
        DType::C64 => complex::unary::<f32>(op),
        DType::C128 => complex::unary::<f64>(op),
        _ => with_type!(dtype in [U8, I8, I16, I32, I64], |T| integer::<T>(op)),
    }
}

fn integer<T: Ordered + num_traits::WrappingNeg>(op: UnaryOp) -> Unary {
    use UnaryOp::*;
    match op {
        Neg => singly!(|x: T| x.wrapping_neg()),
        Abs => singly!(|x: T| if x < T::ZERO { x.wrapping_neg() } else { x }),
        Sign => singly!(|x: T| if x < T::ZERO { T::ONE.wrapping_neg() } else { x.smaller(T::ONE) }),
        Square => singly!(|x: T| x.times(x)),
        Relu => singly!(|x: T| x.larger(T::ZERO)),
        BitwiseNot => wide_singly!(|_, x: u8| !x),
        Imag => |_, out| out.fill(0),
        Ceil | Floor | Trunc | Round | Conj | Real => copy,
        _ => unreachable!("{op} converts integers first"),
    }
}

fn float<T: Real + Ordered + RoundEven>(op: UnaryOp) -> Unary {
    use UnaryOp::*;
    macro_rules! wide {
        (|$isa:pat_param, $x:ident| $body:expr) => {
            wide_singly!(|$isa, $x: T| $body)
        };
    }
    macro_rules! by_slice {
        ($function:path) => {
            specialize_unary(
                #[inline(always)]
                |isa, input, out| $function(isa, cast_slice(input), cast_slice_mut(out)),
            )
        };
    }
    match op {
        Neg => wide!(|_, x| -x),
        Abs => wide!(|_, x| x.abs()),
        // Adding zero makes -0 positive.
        Sign => wide!(|_, x| sign(x) + T::ZERO),
        Square => wide!(|_, x| x * x),
        Relu => wide!(|_, x| if x < T::ZERO { T::ZERO } else { x }),
        Ceil => wide!(|_, x| x.ceil()),
        Floor => wide!(|_, x| x.floor()),
        Trunc => wide!(|_, x| x.trunc()),
        Round => wide!(|_, x| x.round_even()),
        Conj | Real => copy,
        Imag => |_, out| out.fill(0),
        Angle => singly!(|x: T| T::ZERO.atan2(x)),
        Sqrt => wide!(|_, x| x.sqrt()),
        Rsqrt => wide!(|_, x| T::ONE / x.sqrt()),
        Reciprocal => wide!(|_, x| T::ONE / x),
        Exp => wide!(|isa, x| T::fast_exp(isa, x)),
        Expm1 => wide!(|isa, x| T::fast_expm1(isa, x)),
        Log => wide!(|isa, x| T::fast_log(isa, x)),
        Log1p => wide!(|isa, x| T::fast_log1p(isa, x)),
        Log2 => wide!(|isa, x| T::fast_log2(isa, x)),
        Log10 => wide!(|isa, x| T::fast_log10(isa, x)),
        Sin => by_slice!(T::sin_slice),
        Cos => by_slice!(T::cos_slice),
        Tan => by_slice!(T::tan_slice),
        Asin => wide!(|isa, x| T::fast_asin(isa, x)),
        Acos => wide!(|isa, x| T::fast_acos(isa, x)),
        Atan => wide!(|isa, x| T::fast_atan(isa, x)),
        Sinh => wide!(|isa, x| T::fast_sinh(isa, x)),
        Cosh => wide!(|isa, x| T::fast_cosh(isa, x)),
        Tanh => wide!(|isa, x| T::fast_tanh(isa, x)),
        Asinh => wide!(|isa, x| T::fast_asinh(isa, x)),
        Acosh => wide!(|isa, x| T::fast_acosh(isa, x)),
        Atanh => wide!(|isa, x| T::fast_atanh(isa, x)),
        Rad2Deg => wide!(|_, x| x.to_degrees()),
        Deg2Rad => wide!(|_, x| x.to_radians()),
        Sigmoid => wide!(|isa, x| T::fast_sigmoid(isa, x)),
        Softplus => wide!(|isa, x| T::fast_softplus(isa, x)),
        Silu => wide!(|isa, x| x.larger(T::min_value()) * T::fast_sigmoid(isa, x)),
        Gelu => wide!(|isa, x| T::fast_gelu(isa, x)),
        Erf => wide!(|isa, x| T::fast_erf(isa, x)),
        Erfinv => wide!(|isa, x| T::fast_erfinv(isa, x)),
        Lgamma => by_slice!(T::lgamma_slice),
        Digamma => by_slice!(T::digamma_slice),
        Trigamma => by_slice!(T::trigamma_slice),
        Signbit => wide!(|_, x| u8::from(x.is_sign_negative())),
        IsNan => wide!(|_, x| u8::from(x.is_nan())),
        IsInf => wide!(|_, x| u8::from(x.abs() == T::HIGHEST)),
        IsFinite => wide!(|_, x| u8::from(x.abs() < T::HIGHEST)),
        IsPosInf => wide!(|_, x| u8::from(x == T::HIGHEST)),
        IsNegInf => wide!(|_, x| u8::from(x == T::LOWEST)),
        _ => unreachable!("{op} does not read floats"),
    }
}

/// The one float method that `num_traits` lacks.
trait RoundEven {
    fn round_even(self) -> Self;
}

impl RoundEven for f32 {
    #[inline(always)]
    fn round_even(self) -> Self {
        self.round_ties_even()
    }
}

impl RoundEven for f64 {
    #[inline(always)]
    fn round_even(self) -> Self {
        self.round_ties_even()
    }
}

//! The loops of the binary table.

use num_traits::{Float, PrimInt, WrappingSub};
use tenuis_core::kernel::simd::{Isa, specialize_binary};
use tenuis_core::{BinaryOp, DType, with_type};

use super::complex;
use super::loops::{Binary, each_pair, each_pair_wide, pairwise};
use crate::cpu::number::{Ordered, convert};
use crate::math::Real;

/// A loop that is compiled for each instruction set.
macro_rules! wide {
    (|$isa:pat_param, $a:ident: $type:ty, $b:ident| $body:expr) => {
        specialize_binary(
            #[inline(always)]
            |$isa, left, right, out| {
                each_pair_wide(
                    left,
                    right,
                    out,
                    #[inline(always)]
                    |$a: $type, $b| $body,
                )
            },
        )
    };
}

#[inline]
pub(super) fn kernel(op: BinaryOp, dtype: DType) -> Binary {
    match dtype {
        DType::Bool => bitwise(op),
        DType::F32 if op == BinaryOp::Pow => wide!(|isa, a: f32, b| single_pow(isa, a, b)),
        DType::F32 => float::<f32>(op),
        DType::F64 => float::<f64>(op),
        DType::C64 => complex::binary::<f32>(op),
        DType::C128 => complex::binary::<f64>(op),
        _ => with_type!(dtype in [U8, I8, I16, I32, I64], |T| integer::<T>(op)),
    }
}

/// A loop over bytes serves `bool` and integers of every width.
fn bitwise(op: BinaryOp) -> Binary {
    use BinaryOp::*;
    match op {
        LogicalAnd | BitwiseAnd => pairwise!(|a: u8, b| a & b),
        LogicalOr | BitwiseOr => pairwise!(|a: u8, b| a | b),
        LogicalXor | BitwiseXor => pairwise!(|a: u8, b| a ^ b),
        _ => unreachable!("{op} reads bool as u8"),
    }
}

fn integer<T: Ordered + PrimInt + WrappingSub>(op: BinaryOp) -> Binary {
    use BinaryOp::*;
    /// These have no vector instructions, so one definition in `i64` serves every width.
    #[inline(never)]
    fn call<T: Ordered>(a: &[u8], b: &[u8], out: &mut [u8], function: fn(i64, i64) -> i64) {
        each_pair(a, b, out, |a: T, b| convert::<i64, T>(function(convert(a), convert(b))));
    }
    match op {
        Add => pairwise!(T::plus),
        Sub => pairwise!(|a: T, b| a.wrapping_sub(&b)),
        Mul => pairwise!(T::times),
        FloorDivide => |a, b, out| call::<T>(a, b, out, |a, b| integer_div_mod(a, b).0),
        Remainder => |a, b, out| call::<T>(a, b, out, |a, b| integer_div_mod(a, b).1),
        Pow => |a, b, out| call::<T>(a, b, out, integer_pow),
        Maximum => pairwise!(T::larger),
        Minimum => pairwise!(T::smaller),
        Equal => pairwise!(|a: T, b| u8::from(a == b)),
        NotEqual => pairwise!(|a: T, b| u8::from(a != b)),
        Less => pairwise!(|a: T, b| u8::from(a < b)),
        LessEqual => pairwise!(|a: T, b| u8::from(a <= b)),
        Greater => pairwise!(|a: T, b| u8::from(a > b)),
        GreaterEqual => pairwise!(|a: T, b| u8::from(a >= b)),
        BitwiseAnd | BitwiseOr | BitwiseXor => bitwise(op),
        LeftShift => wide!(|_, a: T, b| shift_count(b).map_or(T::ZERO, |count| a << count)),
        RightShift => wide!(|_, a: T, b| match shift_count(b) {
            Some(count) => a >> count,
            None => a >> (8 * size_of::<T>() - 1) >> 1,
        }),
        _ => unreachable!("{op} does not read integers"),
    }
}

/// The count, unless a shift by it moves out every bit.
#[inline(always)]
fn shift_count<T: Ordered>(count: T) -> Option<usize> {
    let width: T = convert(8 * size_of::<T>() as u8);
    ((count >= T::ZERO) & (count < width)).then_some(convert::<T, i64>(count) as usize)
}

fn float<T: Ordered + Float>(op: BinaryOp) -> Binary {
    use BinaryOp::*;
    match op {
        Add => wide!(|_, a: T, b| a + b),
        Sub => wide!(|_, a: T, b| a - b),
        Mul => wide!(|_, a: T, b| a * b),
        Div => wide!(|_, a: T, b| a / b),
        FloorDivide => pairwise!(|a: T, b| float_div_mod(a, b).0),
        Remainder => pairwise!(|a: T, b| float_div_mod(a, b).1),
        Pow => pairwise!(T::powf),
        Maximum => wide!(|_, a: T, b| a.larger(b)),
        Minimum => wide!(|_, a: T, b| a.smaller(b)),
        Atan2 => pairwise!(T::atan2),
        Equal => wide!(|_, a: T, b| u8::from(a == b)),
        NotEqual => wide!(|_, a: T, b| u8::from(a != b)),
        Less => wide!(|_, a: T, b| u8::from(a < b)),
        LessEqual => wide!(|_, a: T, b| u8::from(a <= b)),
        Greater => wide!(|_, a: T, b| u8::from(a > b)),
        GreaterEqual => wide!(|_, a: T, b| u8::from(a >= b)),
        _ => unreachable!("{op} does not read floats"),
    }
}

/// The quotient rounded down and its remainder; both 0 for a divisor of 0, as in NumPy.
fn integer_div_mod(a: i64, b: i64) -> (i64, i64) {
    if b == 0 {
        return (0, 0);
    }
    let (quotient, remainder) = (a.wrapping_div(b), a.wrapping_rem(b));
    if remainder != 0 && (remainder < 0) != (b < 0) {
        (quotient - 1, remainder + b)
    } else {
        (quotient, remainder)
    }
}

fn integer_pow(mut base: i64, mut exponent: i64) -> i64 {
    let mut power = 1_i64;
    while exponent > 0 {
        if exponent & 1 == 1 {
            power = power.wrapping_mul(base);
        }
        base = base.wrapping_mul(base);
        exponent >>= 1;
    }
    power
}

/// C's `powf` without a branch. The spare bits of `f64` absorb the error of the logarithm.
#[inline(always)]
fn single_pow(isa: Isa, base: f32, exponent: f32) -> f32 {
    let log = f64::fast_log(isa, base.abs().into());
    let size = f64::fast_exp(isa, f64::from(exponent) * log) as f32;
    let size = if (exponent == 0.0) | (base.abs() == 1.0) { 1.0 } else { size };
    let is_whole = exponent.trunc() == exponent;
    let is_odd = is_whole & ((exponent * 0.5).trunc() != exponent * 0.5);
    let is_undefined = !is_whole & (base < 0.0) & base.is_finite();
    let power = if is_odd { size.copysign(base) } else { size };
    if is_undefined { f32::NAN } else { power }
}

/// The quotient comes from the exact remainder, since `floor(a / b)` can be one too large.
fn float_div_mod<T: Float>(a: T, b: T) -> (T, T) {
    let (zero, remainder) = (T::zero(), a % b);
    if b == zero {
        return (a / b, remainder);
    }
    let quotient = ((a - remainder) / b).round();
    let (quotient, remainder) = if remainder == zero {
        (quotient, zero.copysign(b))
    } else if (remainder < zero) != (b < zero) {
        (quotient - T::one(), remainder + b)
    } else {
        (quotient, remainder)
    };
    (if quotient == zero { zero.copysign(a / b) } else { quotient }, remainder)
}

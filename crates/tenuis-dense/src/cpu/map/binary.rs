//! The loops of the binary table.

use bytemuck::{cast_slice, cast_slice_mut};
use num_traits::{PrimInt, WrappingSub};
use tenuis_core::kernel::simd::{specialize_binary, specialize_unary};
use tenuis_core::{BinaryOp, DType, with_type};

use super::loops::{
    Binary, Unary, all_pass, each_pair_wide, each_wide, pairwise, wide_pairwise as wide,
};
use super::{complex, division};
use crate::cpu::number::{Ordered, convert};
use crate::math::Real;

#[inline]
pub(super) fn kernel(op: BinaryOp, dtype: DType) -> Binary {
    match dtype {
        DType::Bool => bitwise(op),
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
        LogicalAnd | BitwiseAnd => wide!(|_, a: u8, b| a & b),
        LogicalOr | BitwiseOr => wide!(|_, a: u8, b| a | b),
        LogicalXor | BitwiseXor => wide!(|_, a: u8, b| a ^ b),
        _ => unreachable!("{op} reads bool as u8"),
    }
}

fn integer<T: Ordered + PrimInt + WrappingSub>(op: BinaryOp) -> Binary {
    use BinaryOp::*;
    match op {
        Add => pairwise!(T::plus),
        Sub => pairwise!(|a: T, b| a.wrapping_sub(&b)),
        Mul => pairwise!(T::times),
        FloorDivide => division::of_integers::<false, T>(),
        Remainder => division::of_integers::<true, T>(),
        Pow => pairwise!(|a: T, b| convert::<i64, T>(integer_pow(convert(a), convert(b)))),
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

fn float<T: Ordered + Real>(op: BinaryOp) -> Binary {
    use BinaryOp::*;
    match op {
        Add => wide!(|_, a: T, b| a + b),
        Sub => wide!(|_, a: T, b| a - b),
        Mul => wide!(|_, a: T, b| a * b),
        Div => wide!(|_, a: T, b| a / b),
        FloorDivide => division::of_floats::<false, T>(),
        Remainder => division::of_floats::<true, T>(),
        Pow => power::<T>(),
        Maximum => wide!(|_, a: T, b| a.larger(b)),
        Minimum => wide!(|_, a: T, b| a.smaller(b)),
        Atan2 => wide!(|isa, a: T, b| T::fast_atan2(isa, a, b)),
        Equal => wide!(|_, a: T, b| u8::from(a == b)),
        NotEqual => wide!(|_, a: T, b| u8::from(a != b)),
        Less => wide!(|_, a: T, b| u8::from(a < b)),
        LessEqual => wide!(|_, a: T, b| u8::from(a <= b)),
        Greater => wide!(|_, a: T, b| u8::from(a > b)),
        GreaterEqual => wide!(|_, a: T, b| u8::from(a >= b)),
        _ => unreachable!("{op} does not read floats"),
    }
}

/// A cube is two products. Where all exponents are 3, nothing else need be worked out.
fn power<T: Ordered + Real>() -> Binary {
    specialize_binary(
        #[inline(always)]
        |isa, bases, exponents, out| {
            let three = T::ONE + T::ONE + T::ONE;
            if all_pass(cast_slice(exponents).iter(), |&exponent: &T| exponent == three) {
                return each_wide(bases, out, |x: T| x * x * x);
            }
            each_pair_wide(
                bases,
                exponents,
                out,
                #[inline(always)]
                |x: T, exponent| {
                    let power = T::fast_pow(isa, x, exponent);
                    if exponent == three { x * x * x } else { power }
                },
            );
        },
    )
}

/// The loop of `out = op(out, operand)`, for the functions that are cheaper than copying `out` aside.
pub(super) fn in_place(op: BinaryOp, dtype: DType) -> Option<Unary> {
    macro_rules! assign {
        ($type:ty, $operator:tt) => {
            Some(specialize_unary(
                #[inline(always)]
                |_, operand, out| {
                    let out: &mut [$type] = cast_slice_mut(out);
                    out.iter_mut().zip(cast_slice(operand)).for_each(|(a, b): (_, &$type)| *a $operator b);
                },
            ))
        };
    }
    with_type!(dtype in [F32, F64], |T| match op {
        BinaryOp::Add => assign!(T, +=),
        BinaryOp::Sub => assign!(T, -=),
        BinaryOp::Mul => assign!(T, *=),
        BinaryOp::Div => assign!(T, /=),
        _ => None,
    }, else None)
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

//! The loops of `floor_divide` and `remainder`.
//!
//! Neither has a vector instruction. But while all quotients of a slice are short, a division of
//! floats gives the same results as the definitions here.

use bytemuck::{Pod, cast_slice};
use num_traits::Float;
use tenuis_core::kernel::simd::specialize_binary;

use super::loops::{Binary, all_pass, each_pair, each_pair_wide};
use crate::cpu::number::{Ordered, SHORT, convert, short_to_float, to_short};

/// Which of the two results a loop writes.
#[inline(always)]
fn pick<const IS_REMAINDER: bool, T>((quotient, remainder): (T, T)) -> T {
    if IS_REMAINDER { remainder } else { quotient }
}

pub(super) fn of_integers<const IS_REMAINDER: bool, T: Ordered>() -> Binary {
    specialize_binary(
        #[inline(always)]
        |_, a, b, out| {
            let is_short = |&x: &T| convert::<T, i64>(x).unsigned_abs() < SHORT;
            if !(all_pass(cast_slice(a).iter(), is_short)
                && all_pass(cast_slice(b).iter(), is_short))
            {
                return slowly(a, b, out, |a: T, b: T| {
                    convert(pick::<IS_REMAINDER, _>(integer_div_mod(convert(a), convert(b))))
                });
            }
            each_pair_wide(
                a,
                b,
                out,
                #[inline(always)]
                |a: T, b| {
                    let (a, b) = (short_to_float(convert(a)), short_to_float(convert(b)));
                    let quotient = (a / b).floor();
                    let result = pick::<IS_REMAINDER, _>((quotient, a - quotient * b));
                    convert::<i64, T>(to_short(if b == 0.0 { 0.0 } else { result }))
                },
            );
        },
    )
}

pub(super) fn of_floats<const IS_REMAINDER: bool, T: Float + Pod>() -> Binary {
    specialize_binary(
        #[inline(always)]
        |isa, a, b, out| {
            let two = T::one() + T::one();
            let is_short = |(a, b): (&T, &T)| {
                (a.abs() * (T::epsilon() * two * two) < b.abs()) & (b.abs() < T::infinity())
            };
            if !(isa.has_fma() && all_pass(cast_slice(a).iter().zip(cast_slice(b)), is_short)) {
                return slowly(a, b, out, |a: T, b| pick::<IS_REMAINDER, _>(float_div_mod(a, b)));
            }
            each_pair_wide(
                a,
                b,
                out,
                #[inline(always)]
                |a: T, b| pick::<IS_REMAINDER, _>(short_div_mod(a, b)),
            );
        },
    )
}

#[inline(never)]
fn slowly<T: Pod>(a: &[u8], b: &[u8], out: &mut [u8], function: fn(T, T) -> T) {
    each_pair(a, b, out, function);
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

/// [`float_div_mod`] where the quotient is short. A fused multiply-add then tells exactly whether
/// it is one too large.
#[inline(always)]
fn short_div_mod<T: Float>(a: T, b: T) -> (T, T) {
    let (zero, estimate) = (T::zero(), (a / b).floor());
    let left = (-estimate).mul_add(b, a);
    let is_over = (left != zero) & ((left < zero) != (b < zero));
    let quotient = if is_over { estimate - T::one() } else { estimate };
    (quotient, (-quotient).mul_add(b, a).copysign(b))
}

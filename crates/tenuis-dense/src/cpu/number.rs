//! The arithmetic that generic kernels need.

use bytemuck::Pod;
use tenuis_core::{Element, c64, c128};

/// A type that arithmetic is done in. Integers wrap.
pub(crate) trait Number: Element + Pod {
    const ZERO: Self;
    const ONE: Self;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

/// A real [`Number`].
pub(crate) trait Ordered: Number + PartialOrd {
    const LOWEST: Self;
    const HIGHEST: Self;
    /// Any value, for a type that has none.
    const NAN: Self;

    #[inline(always)]
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// The larger, or NaN if either is.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if (self > other) | self.is_unordered() { self } else { other }
    }

    /// The smaller, or NaN if either is.
    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if (self < other) | self.is_unordered() { self } else { other }
    }
}

/// Converts an element as a cast does. Once inlined it is a plain `as`.
#[inline(always)]
pub(crate) fn convert<T: Element, U: Element>(value: T) -> U {
    U::from_scalar(value.into())
}

/// Integers below this in magnitude are *short*. Adding a constant moves them between `i64` and
/// `f64`, for which AVX2 has no instruction.
pub(crate) const SHORT: u64 = 1 << 51;
const SHORT_BIAS: f64 = (3 * SHORT) as f64;

#[inline(always)]
pub(crate) fn short_to_float(short: i64) -> f64 {
    f64::from_bits(SHORT_BIAS.to_bits().wrapping_add_signed(short)) - SHORT_BIAS
}

/// The integer that a whole, short float is.
#[inline(always)]
pub(crate) fn to_short(whole: f64) -> i64 {
    (whole + SHORT_BIAS).to_bits().wrapping_sub(SHORT_BIAS.to_bits()) as i64
}

macro_rules! numbers {
    ($($type:ty),+: $zero:expr, $one:expr, $plus:path, $times:path) => {$(
        impl Number for $type {
            const ZERO: Self = $zero;
            const ONE: Self = $one;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
        }
    )+};
}

macro_rules! ordered {
    ($($type:ty),+: $lowest:ident, $highest:ident, $nan:ident) => {$(
        impl Ordered for $type {
            const LOWEST: Self = Self::$lowest;
            const HIGHEST: Self = Self::$highest;
            const NAN: Self = Self::$nan;
        }
    )+};
}

numbers!(u8, i8, i16, i32, i64: 0, 1, Self::wrapping_add, Self::wrapping_mul);
numbers!(f32, f64: 0.0, 1.0, std::ops::Add::add, std::ops::Mul::mul);
numbers!(c64, c128: Self::new(0.0, 0.0), Self::new(1.0, 0.0), std::ops::Add::add, std::ops::Mul::mul);
ordered!(u8, i8, i16, i32, i64: MIN, MAX, MAX);
ordered!(f32, f64: NEG_INFINITY, INFINITY, NAN);

/// 1 or -1. Zero and NaN stay. Unlike `signum`, it vectorises.
#[inline(always)]
pub(crate) fn sign<T: num_traits::Float>(x: T) -> T {
    if x.abs() > T::zero() { T::one().copysign(x) } else { x }
}

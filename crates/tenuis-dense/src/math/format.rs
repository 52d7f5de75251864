//! What the kernels need to know of a binary float format, and the steps that they share.

use num_traits::{Float, FloatConst, PrimInt, WrappingAdd, WrappingSub};
use tenuis_core::kernel::simd::Isa;

/// The layout of `f32` or `f64`, so that one kernel serves both.
pub(super) trait Format: Float + FloatConst + 'static {
    type Bits: PrimInt + WrappingAdd + WrappingSub;

    const FRACTION_BITS: usize;
    const EXPONENT_BIAS: Self;
    /// Adding this rounds a small number to an integer, and leaves it in the sum's lowest bits.
    const ROUNDER: Self;
    /// ln 2 in two parts. The first is so short that its product with any exponent is exact.
    const LN_2_PARTS: (Self, Self);

    fn of(value: f64) -> Self;
    fn to_bits(self) -> Self::Bits;
    fn from_bits(bits: Self::Bits) -> Self;
}

macro_rules! impl_format {
    ($float:ident, $bits:ty, $ln_2_parts:expr) => {
        impl Format for $float {
            type Bits = $bits;

            const FRACTION_BITS: usize = $float::MANTISSA_DIGITS as usize - 1;
            const EXPONENT_BIAS: Self = ($float::MAX_EXP - 1) as Self;
            const ROUNDER: Self = 1.5 / $float::EPSILON;
            const LN_2_PARTS: (Self, Self) = $ln_2_parts;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn to_bits(self) -> $bits {
                $float::to_bits(self)
            }

            #[inline(always)]
            fn from_bits(bits: $bits) -> Self {
                $float::from_bits(bits)
            }
        }
    };
}

impl_format!(f32, u32, (0.69314575, 1.4286068e-6));
impl_format!(f64, u64, (0.6931471805598903, 5.497923018708371e-14));

/// The float whose exponent field is the lowest bits of `bits`: a power of two, or 0.
#[inline(always)]
pub(super) fn power_of_two<T: Format>(bits: T::Bits) -> T {
    T::from_bits(bits << T::FRACTION_BITS)
}

/// Raises `x` to `low`. Unlike `max`, this keeps NaN, and it is one instruction on x86.
#[inline(always)]
pub(super) fn at_least<T: Float>(low: T, x: T) -> T {
    if x < low { low } else { x }
}

/// Lowers `x` to `high`, and keeps NaN.
#[inline(always)]
pub(super) fn at_most<T: Float>(high: T, x: T) -> T {
    if x > high { high } else { x }
}

/// Evaluates a polynomial at `x`. `coefficients` starts with the constant term.
///
/// This is Horner's rule in `x²` over pairs of terms. Latency limits the kernels more than the
/// count of operations does, and pairs halve the chain.
#[inline(always)]
pub(super) fn polynomial<T: Float>(isa: Isa, x: T, coefficients: &[T]) -> T {
    let (mut sum, mut rest) = match *coefficients {
        [ref rest @ .., low, high] if rest.len() % 2 == 0 => (isa.mul_add(high, x, low), rest),
        [ref rest @ .., last] => (last, rest),
        [] => return T::zero(),
    };
    while let [ref lower @ .., low, high] = *rest {
        sum = isa.mul_add(sum, x * x, isa.mul_add(high, x, low));
        rest = lower;
    }
    sum
}

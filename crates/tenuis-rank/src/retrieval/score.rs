//! The floats that kernels score in, and comparing a vector of them at once.

use std::ops::{AddAssign, Mul};

use tenuis_core::Element;
use tenuis_core::kernel::simd::Vectors;
use tenuis_core::kernel::sum::Summand;

use crate::vectors::Level;

/// `f32` or `f64`.
pub(super) trait Score:
    Element + Vectors + Summand + PartialOrd + AddAssign + Mul<Output = Self>
{
    /// As [`Level::above_f32`].
    fn above<S: Level>(simd: S, scores: Self::Vector<S>, floors: Self::Vector<S>) -> u64;
}

impl Score for f32 {
    #[inline(always)]
    fn above<S: Level>(simd: S, scores: S::f32s, floors: S::f32s) -> u64 {
        simd.above_f32(scores, floors)
    }
}

impl Score for f64 {
    #[inline(always)]
    fn above<S: Level>(simd: S, scores: S::f64s, floors: S::f64s) -> u64 {
        simd.above_f64(scores, floors)
    }
}

/// The positions of the bits that are set, ascending.
#[inline(always)]
pub(super) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

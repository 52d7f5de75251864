//! Two arithmetic functions in one loop, which spares storing and loading the first one's result.
//!
//! Each is rounded as it would be alone: there is no fused multiply-add.

use bytemuck::Pod;
use num_traits::Float;
use tenuis_core::device::MapFn;
use tenuis_core::kernel::simd::specialize_ternary;
use tenuis_core::{BinaryOp, DType, with_type};

use super::loops::each_triple_wide;
use super::{Kernel, Map, Ternary};

impl Map {
    /// The loop of `second(first(a, b), c)`, or of `second(c, first(a, b))` if `is_right`.
    pub(crate) fn pair(first: MapFn, second: MapFn, is_right: bool, dtype: DType) -> Option<Self> {
        let (MapFn::Binary(first), MapFn::Binary(second)) = (first, second) else { return None };
        let kernel =
            with_type!(dtype in [F32, F64], |T| kernel::<T>(first, second, is_right), else None)?;
        Some(Self {
            kernel: Kernel::Ternary(kernel),
            reads: [dtype; 3],
            writes: dtype,
            scalar: None,
        })
    }
}

fn kernel<T: Float + Pod>(first: BinaryOp, second: BinaryOp, is_right: bool) -> Option<Ternary> {
    use BinaryOp::{Add, Div, Mul, Sub};
    macro_rules! wide {
        ($function:expr) => {
            Some(specialize_ternary(
                #[inline(always)]
                |_, a, b, c, out| each_triple_wide::<T>(a, b, c, out, $function),
            ))
        };
    }
    macro_rules! after {
        ($first:tt) => {
            match (second, is_right) {
                (Add, _) => wide!(|a, b, c| (a $first b) + c),
                (Mul, _) => wide!(|a, b, c| (a $first b) * c),
                (Sub, false) => wide!(|a, b, c| (a $first b) - c),
                (Sub, true) => wide!(|a, b, c| c - (a $first b)),
                (Div, false) => wide!(|a, b, c| (a $first b) / c),
                _ => None,
            }
        };
    }
    match first {
        Add => after!(+),
        Sub => after!(-),
        Mul => after!(*),
        _ => None,
    }
}

//! The fused kernels of the composite operations, for `f32` and `f64`.
//!
//! A kernel that returns `None` has declined, and the definition runs in its place. So a kernel may
//! use plain arithmetic, as long as it notices when that overflows or underflows.

pub(crate) mod activation;
pub(crate) mod attention;
pub(crate) mod batch_norm;
pub(crate) mod binary_cross_entropy;
pub(crate) mod contrastive;
pub(crate) mod cross_entropy;
pub(crate) mod distance;
pub(crate) mod layer_norm;
pub(crate) mod moment;
mod pairwise;
pub(crate) mod recurrent;
mod row;
mod scores;
pub(crate) mod softmax;

use tenuis_core::kernel::simd::Vectors;
use tenuis_core::{Element, Result};

use super::number::{Ordered, convert};
use crate::Dense;
use crate::math::Real;
use crate::primitive::Type;

/// `f32` or `f64`.
trait Float: Real + Ordered + Vectors {
    #[inline(always)]
    fn of(value: f64) -> Self {
        convert(value)
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        convert(self)
    }
}

impl Float for f32 {}
impl Float for f64 {}

/// Calls a function that is generic in its [`Float`] with that of an array.
macro_rules! for_float {
    ($array:expr, $kernel:ident($($argument:expr),*)) => {
        match crate::ArrayLike::dtype($array) {
            crate::DType::F32 => $kernel::<f32>($($argument),*),
            _ => $kernel::<f64>($($argument),*),
        }
    };
}
use for_float;

/// The elements of a contiguous array.
fn elements<T: Element>(x: &Dense) -> &[T] {
    x.flat().as_slice()
}

/// A new array, all of whose elements `kernel` writes.
fn written<T: Float>(ty: Type, kernel: impl FnOnce(&mut [T])) -> Result<Dense> {
    Dense::compute(ty, |out| {
        kernel(out.as_mut_slice());
        Ok(())
    })
}

fn row_len(x: &Dense) -> usize {
    x.shape()[x.ndim() - 1]
}

//! The types that let a call read as it does in NumPy.

mod axes;
mod nested;
mod operand;
mod subscript;

use tenuis_core::{DType, Device, Shape};

use crate::primitive::Type;

pub(crate) use axes::from_start;
pub use axes::{Axes, NewShape, keepdims};
pub use nested::Nested;
pub use operand::{Arg, Indices, Operand};
pub use subscript::Subscript;
pub(crate) use subscript::{position_on, resolve_subscripts};

/// A dtype and a device for a new array: `DType::F32` on the CPU, or `(DType::F32, &device)`.
#[derive(Clone, Debug)]
pub struct Placement {
    pub(crate) dtype: DType,
    pub(crate) device: Device,
}

impl Placement {
    #[doc(hidden)]
    pub fn with_shape(self, shape: Shape) -> Type {
        Type { shape, dtype: self.dtype, device: self.device }
    }
}

impl From<DType> for Placement {
    fn from(dtype: DType) -> Self {
        Self { dtype, device: Device::cpu() }
    }
}

impl From<(DType, &Device)> for Placement {
    fn from((dtype, device): (DType, &Device)) -> Self {
        Self { dtype, device: device.clone() }
    }
}

mod sealed {
    /// Keeps other crates from adding to what can be an argument, for arrays of type `V`.
    pub trait Sealed<V = ()> {}
}

/// A Rust integer that can stand for a position or a length.
pub trait Integer: Copy + sealed::Sealed {
    /// The value, or the largest `i64` if it is larger still.
    #[doc(hidden)]
    fn to_i64(self) -> i64;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl sealed::Sealed for $type {}

        impl Integer for $type {
            #[inline]
            fn to_i64(self) -> i64 {
                i64::try_from(self).unwrap_or(i64::MAX)
            }
        }
    )*};
}

integers!(i32, u32, i64, u64, isize, usize);

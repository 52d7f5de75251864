//! Conversion between any two dtypes.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use tenuis_core::internal::simd::specialize_unary;
use tenuis_core::{DType, Element, bf16, f16, with_type};

use super::loops::{Unary, copy, each_wide, singly};
use crate::cpu::number::convert;

/// The loop that converts elements as a cast does.
pub fn cast(from: DType, to: DType) -> Unary {
    match (from, to) {
        _ if from == to => copy,
        // Halves take this way in and out of every operation.
        (DType::F16, DType::F32) => {
            |x, out| cast_slice::<u8, f16>(x).convert_to_f32_slice(cast_slice_mut(out))
        }
        (DType::F32, DType::F16) => {
            |x, out| cast_slice_mut::<u8, f16>(out).convert_from_f32_slice(cast_slice(x))
        }
        (DType::BF16, DType::F32) => singly!(|bits: u16| u32::from(bits) << 16),
        (DType::F32, DType::BF16) => singly!(bf16::from_f32),
        (DType::Bool, _) => cast(DType::U8, to),
        _ => with_type!(from in [U8, I8, I16, I32, I64, F16, BF16, F32, F64, C64, C128], |T| {
            with_type!(to, |U| cast_as::<T, U>())
        }),
    }
}

fn cast_as<T: Element + Pod, U: Element>() -> Unary {
    if const { is_frequent(T::DTYPE, U::DTYPE) } {
        specialize_unary(
            #[inline(always)]
            |_, x, out| each_wide(x, out, |value| convert::<T, U>(value).into_raw()),
        )
    } else {
        singly!(|value| convert::<T, U>(value).into_raw())
    }
}

/// Whether a conversion is worth compiling for each instruction set.
const fn is_frequent(from: DType, to: DType) -> bool {
    use DType::{Bool, F32, F64, I32, I64, U8};
    matches!((from, to), (U8 | I32 | I64 | F64, F32) | (F32, Bool | F64) | (I32, I64) | (I64, I32))
}

//! Conversion between any two dtypes.

use bytemuck::{Pod, cast_slice};
use tenuis_core::kernel::simd::specialize_unary;
use tenuis_core::{DType, Element, with_type};

use super::halves::{narrow_bf16, narrow_f16, widen_bf16, widen_f16};
use super::loops::{Unary, all_pass, copy, each, each_wide, singly};
use crate::cpu::number::{Ordered, SHORT, convert, to_short};

/// The loop that converts elements as a cast does.
pub fn cast(from: DType, to: DType) -> Unary {
    match (from, to) {
        _ if from == to => copy,
        (DType::F16, DType::F32) => widen_f16,
        (DType::F32, DType::F16) => narrow_f16,
        (DType::BF16, DType::F32) => specialize_unary(
            #[inline(always)]
            |_, x, out| each_wide(x, out, widen_bf16),
        ),
        (DType::F32, DType::BF16) => specialize_unary(
            #[inline(always)]
            |_, x, out| each_wide(x, out, narrow_bf16),
        ),
        (DType::F32 | DType::F64, DType::U8 | DType::I8 | DType::I16 | DType::I32 | DType::I64) => {
            with_type!(from in [F32, F64], |T| {
                with_type!(to in [U8, I8, I16, I32, I64], |U| truncate::<T, U>())
            })
        }
        (DType::Bool, _) => cast(DType::U8, to),
        _ => with_type!(from in [U8, I8, I16, I32, I64, F16, BF16, F32, F64, C64, C128], |T| {
            with_type!(to, |U| cast_as::<T, U>())
        }),
    }
}

/// From floats to integers. The compiler would convert them one by one, since `as` saturates.
fn truncate<T: Ordered, U: Ordered>() -> Unary {
    specialize_unary(
        #[inline(always)]
        |_, x, out| {
            // Adding this moves a small whole `f32` into the low bits.
            const BIAS: f32 = (3 << 22) as f32;
            let is_small = |&x: &f32| x.abs() < BIAS / 3.0;
            if (T::DTYPE, U::DTYPE) == (DType::F32, DType::I32)
                && all_pass(cast_slice(x).iter(), is_small)
            {
                return each_wide(
                    x,
                    out,
                    #[inline(always)]
                    |x: f32| (x.trunc() + BIAS).to_bits().wrapping_sub(BIAS.to_bits()),
                );
            }
            let is_short = |&x: &T| convert::<T, f64>(x).abs() < SHORT as f64;
            if !all_pass(cast_slice(x).iter(), is_short) {
                return each(x, out, convert::<T, U>);
            }
            let (least, greatest): (f64, f64) = (convert(U::LOWEST), convert(U::HIGHEST));
            each_wide(
                x,
                out,
                #[inline(always)]
                |x: T| {
                    let whole = convert::<T, f64>(x).trunc().larger(least).smaller(greatest);
                    convert::<i64, U>(to_short(whole))
                },
            );
        },
    )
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
    matches!(
        (from, to),
        (U8 | I32 | I64 | F64, F32) | (F32, Bool | F64) | (I64, F64) | (I32, I64) | (I64, I32)
    )
}

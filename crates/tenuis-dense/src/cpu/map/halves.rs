//! Conversions between halves and `f32`, which halves take in and out of every operation.

use bytemuck::{cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use tenuis_core::f16;
#[cfg(target_arch = "x86_64")]
use tenuis_core::kernel::simd::{Level, level};

/// How many `f32` fill an AVX-512 register.
#[cfg(target_arch = "x86_64")]
const GROUP: usize = 16;

#[inline(always)]
pub(super) fn widen_bf16(bits: u16) -> u32 {
    u32::from(bits) << 16
}

/// Rounds to nearest, and ties to even, with no branch. A NaN stays one.
#[inline(always)]
pub(super) fn narrow_bf16(value: f32) -> u16 {
    let bits = value.to_bits();
    let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
    (if value.is_nan() { bits | 0x40_0000 } else { rounded } >> 16) as u16
}

pub(super) fn widen_f16(x: &[u8], out: &mut [u8]) {
    let (x, out) = (cast_slice::<u8, f16>(x), cast_slice_mut::<u8, f32>(out));
    #[cfg(target_arch = "x86_64")]
    if let Level::Avx512(simd) = level()
        && x.len() >= GROUP
    {
        return simd.vectorize(
            #[inline(always)]
            || {
                in_groups(x, out, |x| {
                    bytemuck::cast(simd.avx512f._mm512_cvtph_ps(bytemuck::cast(x)))
                });
            },
        );
    }
    x.convert_to_f32_slice(out);
}

pub(super) fn narrow_f16(x: &[u8], out: &mut [u8]) {
    let (x, out) = (cast_slice::<u8, f32>(x), cast_slice_mut::<u8, f16>(out));
    #[cfg(target_arch = "x86_64")]
    if let Level::Avx512(simd) = level()
        && x.len() >= GROUP
    {
        use std::arch::x86_64::_MM_FROUND_TO_NEAREST_INT as NEAREST;
        return simd.vectorize(
            #[inline(always)]
            || {
                in_groups(x, out, |x| {
                    bytemuck::cast(simd.avx512f._mm512_cvtps_ph::<NEAREST>(bytemuck::cast(x)))
                });
            },
        );
    }
    out.convert_from_f32_slice(x);
}

/// There is at least one group. The last overlaps the one before.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn in_groups<T: Copy, U>(x: &[T], out: &mut [U], convert: impl Fn([T; GROUP]) -> [U; GROUP]) {
    for (out, &x) in out.as_chunks_mut().0.iter_mut().zip(x.as_chunks().0) {
        *out = convert(x);
    }
    if let (Some(out), Some(&x)) = (out.last_chunk_mut(), x.last_chunk()) {
        *out = convert(x);
    }
}

//! Conversions between halves and `f32`, which halves take in and out of every operation.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT as NEAREST, _mm256_cvtph_ps, _mm256_cvtps_ph};

#[cfg(target_arch = "x86_64")]
use bytemuck::cast;
use bytemuck::{cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use tenuis_core::f16;
#[cfg(target_arch = "x86_64")]
use tenuis_core::kernel::simd::Level;
use tenuis_core::kernel::simd::level;

/// How many `f32` fill an AVX-512 register.
#[cfg(target_arch = "x86_64")]
const GROUP: usize = 16;

#[cfg(target_arch = "x86_64")]
pulp::simd_type! {
    /// AVX2 with the conversion of halves, which pulp's level leaves out.
    #[allow(missing_docs)]
    pub struct F16c {
        avx2: "avx2",
        bmi2: "bmi2",
        fma: "fma",
        f16c: "f16c",
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code)]
impl F16c {
    /// Eight halves as `f32`.
    #[inline(always)]
    pub fn widen(self, x: [f16; 8]) -> [f32; 8] {
        // SAFETY: `self` exists only where the processor has the instruction.
        cast(unsafe { _mm256_cvtph_ps(cast(x)) })
    }

    #[inline(always)]
    fn narrow(self, x: [f32; 8]) -> [f16; 8] {
        // SAFETY: as in `widen`.
        cast(unsafe { _mm256_cvtps_ph::<NEAREST>(cast(x)) })
    }
}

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
    match level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(simd) if x.len() >= GROUP => simd.vectorize(
            #[inline(always)]
            || in_groups::<_, _, GROUP>(x, out, |x| cast(simd.avx512f._mm512_cvtph_ps(cast(x)))),
        ),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_)
            if x.len() >= GROUP
                && let Some(simd) = F16c::try_new() =>
        {
            simd.vectorize(
                #[inline(always)]
                || in_groups(x, out, |x| simd.widen(x)),
            );
        }
        _ => x.convert_to_f32_slice(out),
    }
}

pub(super) fn narrow_f16(x: &[u8], out: &mut [u8]) {
    let (x, out) = (cast_slice::<u8, f32>(x), cast_slice_mut::<u8, f16>(out));
    match level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(simd) if x.len() >= GROUP => simd.vectorize(
            #[inline(always)]
            || {
                in_groups::<_, _, GROUP>(x, out, |x| {
                    cast(simd.avx512f._mm512_cvtps_ph::<NEAREST>(cast(x)))
                });
            },
        ),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_)
            if x.len() >= GROUP
                && let Some(simd) = F16c::try_new() =>
        {
            simd.vectorize(
                #[inline(always)]
                || in_groups(x, out, |x| simd.narrow(x)),
            );
        }
        _ => out.convert_from_f32_slice(x),
    }
}

/// There is at least one group. The last overlaps the one before.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn in_groups<T: Copy, U, const LEN: usize>(
    x: &[T],
    out: &mut [U],
    convert: impl Fn([T; LEN]) -> [U; LEN],
) {
    for (out, &x) in out.as_chunks_mut().0.iter_mut().zip(x.as_chunks().0) {
        *out = convert(x);
    }
    if let (Some(out), Some(&x)) = (out.last_chunk_mut(), x.last_chunk()) {
        *out = convert(x);
    }
}

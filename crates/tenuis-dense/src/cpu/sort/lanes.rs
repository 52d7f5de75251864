//! The vector instructions that sorting is made of, for AVX2 and AVX-512.

#![expect(unsafe_code)]

use std::arch::x86_64::{
    __m256i, __m512i, _mm256_maskload_epi32, _mm256_maskstore_epi32, _mm512_mask_loadu_epi32,
    _mm512_mask_storeu_epi32,
};

use bytemuck::{Pod, cast};
use pulp::x86::{V3, V4};

use super::Key;
use crate::cpu::bits::SET_BITS_FIRST;

/// An instruction set whose vectors hold keys of type `K`.
pub(super) trait Lanes<K: Key>: Copy {
    type Vector: Pod;

    /// The keys of a vector.
    const LANES: usize = size_of::<Self::Vector>() / size_of::<K>();

    /// The 32-bit words of a key.
    const WORDS: usize = size_of::<K>() / 4;

    /// Runs `kernel`, whose inlined code gets these instructions.
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn splat(self, key: K) -> Self::Vector;

    /// The first keys, with the greatest possible one in the lanes past their end.
    fn load_part(self, keys: &[K]) -> Self::Vector;

    /// Overwrites the first keys, as far as they go.
    fn store_part(self, keys: &mut [K], vector: Self::Vector);

    /// The lesser and the greater key of each lane.
    fn order(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];

    /// Lane `i` of the result is lane `i ^ bits`.
    fn swap(self, vector: Self::Vector, bits: usize) -> Self::Vector;

    /// The second vector in the lanes whose number has `bit`, and the first in the others.
    fn blend(self, vectors: [Self::Vector; 2], bit: usize) -> Self::Vector;

    /// Moves the keys that are below the pivot to the front, and counts them.
    fn split(self, vector: Self::Vector, pivot: Self::Vector) -> (Self::Vector, usize);
}

impl<K: Key> Lanes<K> for V3 {
    type Vector = __m256i;

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.vectorize(kernel)
    }

    #[inline(always)]
    fn load_part(self, keys: &[K]) -> __m256i {
        let mask = first_of_8_words(self, keys);
        // SAFETY: `self` proves AVX2, and the mask covers only words of the slice.
        let part = unsafe { _mm256_maskload_epi32(keys.as_ptr().cast(), mask) };
        self.avx2._mm256_blendv_epi8(self.splat(K::max_value()), part, mask)
    }

    #[inline(always)]
    fn store_part(self, keys: &mut [K], vector: __m256i) {
        let mask = first_of_8_words(self, keys);
        // SAFETY: as above, and any bits make a key.
        unsafe { _mm256_maskstore_epi32(keys.as_mut_ptr().cast(), mask, vector) }
    }

    #[inline(always)]
    fn splat(self, key: K) -> __m256i {
        match size_of::<K>() {
            4 => self.avx._mm256_set1_epi32(key.into() as i32),
            _ => self.avx._mm256_set1_epi64x(key.into()),
        }
    }

    #[inline(always)]
    fn order(self, a: __m256i, b: __m256i) -> [__m256i; 2] {
        let avx2 = self.avx2;
        if size_of::<K>() == 4 {
            return [avx2._mm256_min_epi32(a, b), avx2._mm256_max_epi32(a, b)];
        }
        let is_reversed = avx2._mm256_cmpgt_epi64(a, b);
        [avx2._mm256_blendv_epi8(a, b, is_reversed), avx2._mm256_blendv_epi8(b, a, is_reversed)]
    }

    #[inline(always)]
    fn swap(self, vector: __m256i, bits: usize) -> __m256i {
        let bits = self.avx._mm256_set1_epi32((bits * <Self as Lanes<K>>::WORDS) as i32);
        let sources = self.avx2._mm256_xor_si256(cast(const { counting::<8>() }), bits);
        self.avx2._mm256_permutevar8x32_epi32(vector, sources)
    }

    #[inline(always)]
    fn blend(self, [a, b]: [__m256i; 2], bit: usize) -> __m256i {
        let bit = self.avx._mm256_set1_epi32((bit * <Self as Lanes<K>>::WORDS) as i32);
        let found = self.avx2._mm256_and_si256(cast(const { counting::<8>() }), bit);
        self.avx2._mm256_blendv_epi8(a, b, self.avx2._mm256_cmpeq_epi32(found, bit))
    }

    #[inline(always)]
    fn split(self, vector: __m256i, pivot: __m256i) -> (__m256i, usize) {
        let is_below = match size_of::<K>() {
            4 => self.avx2._mm256_cmpgt_epi32(pivot, vector),
            _ => self.avx2._mm256_cmpgt_epi64(pivot, vector),
        };
        let words = self.avx._mm256_movemask_ps(cast(is_below)) as u8;
        let sources = cast([SET_BITS_FIRST[usize::from(words)], [0; 8]]);
        let sources = self.avx2._mm256_cvtepu8_epi32(sources);
        let count = words.count_ones() as usize / <Self as Lanes<K>>::WORDS;
        (self.avx2._mm256_permutevar8x32_epi32(vector, sources), count)
    }
}

impl<K: Key> Lanes<K> for V4 {
    type Vector = __m512i;

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.vectorize(kernel)
    }

    #[inline(always)]
    fn load_part(self, keys: &[K]) -> __m512i {
        let (padding, mask) = (self.splat(K::max_value()), first_of_16_words(keys));
        // SAFETY: `self` proves AVX-512, and the mask covers only words of the slice.
        unsafe { _mm512_mask_loadu_epi32(padding, mask, keys.as_ptr().cast()) }
    }

    #[inline(always)]
    fn store_part(self, keys: &mut [K], vector: __m512i) {
        let mask = first_of_16_words(keys);
        // SAFETY: as above, and any bits make a key.
        unsafe { _mm512_mask_storeu_epi32(keys.as_mut_ptr().cast(), mask, vector) }
    }

    #[inline(always)]
    fn splat(self, key: K) -> __m512i {
        match size_of::<K>() {
            4 => self.avx512f._mm512_set1_epi32(key.into() as i32),
            _ => self.avx512f._mm512_set1_epi64(key.into()),
        }
    }

    #[inline(always)]
    fn order(self, a: __m512i, b: __m512i) -> [__m512i; 2] {
        let avx = self.avx512f;
        match size_of::<K>() {
            4 => [avx._mm512_min_epi32(a, b), avx._mm512_max_epi32(a, b)],
            _ => [avx._mm512_min_epi64(a, b), avx._mm512_max_epi64(a, b)],
        }
    }

    #[inline(always)]
    fn swap(self, vector: __m512i, bits: usize) -> __m512i {
        let avx = self.avx512f;
        let bits = avx._mm512_set1_epi32((bits * <Self as Lanes<K>>::WORDS) as i32);
        let sources = avx._mm512_xor_si512(cast(const { counting::<16>() }), bits);
        avx._mm512_permutexvar_epi32(sources, vector)
    }

    #[inline(always)]
    fn blend(self, [a, b]: [__m512i; 2], bit: usize) -> __m512i {
        let lanes = [0xaaaa, 0xcccc, 0xf0f0, 0xff00][bit.trailing_zeros() as usize];
        match size_of::<K>() {
            4 => self.avx512f._mm512_mask_blend_epi32(lanes, a, b),
            _ => self.avx512f._mm512_mask_blend_epi64(lanes as u8, a, b),
        }
    }

    #[inline(always)]
    fn split(self, vector: __m512i, pivot: __m512i) -> (__m512i, usize) {
        let avx = self.avx512f;
        if size_of::<K>() == 4 {
            let below = avx._mm512_cmplt_epi32_mask(vector, pivot);
            let others = avx._mm512_maskz_compress_epi32(!below, vector);
            let others = Lanes::<K>::swap(self, others, 15);
            return (
                avx._mm512_mask_compress_epi32(others, below, vector),
                below.count_ones() as usize,
            );
        }
        let below = avx._mm512_cmplt_epi64_mask(vector, pivot);
        let sources = avx._mm512_cvtepu8_epi64(cast([SET_BITS_FIRST[usize::from(below)], [0; 8]]));
        (avx._mm512_permutexvar_epi64(sources, vector), below.count_ones() as usize)
    }
}

/// A mask of the words that the keys fill.
#[inline(always)]
fn first_of_8_words<K>(simd: V3, keys: &[K]) -> __m256i {
    let words = simd.avx._mm256_set1_epi32((size_of_val(keys) / 4).min(8) as i32);
    simd.avx2._mm256_cmpgt_epi32(words, cast(const { counting::<8>() }))
}

#[inline(always)]
fn first_of_16_words<K>(keys: &[K]) -> u16 {
    ((1_u32 << (size_of_val(keys) / 4).min(16)) - 1) as u16
}

/// 0, 1, 2, …
const fn counting<const LEN: usize>() -> [u32; LEN] {
    let (mut numbers, mut at) = ([0; LEN], 0);
    while at < LEN {
        numbers[at] = at as u32;
        at += 1;
    }
    numbers
}

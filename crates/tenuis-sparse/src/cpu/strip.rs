//! A strip is `W` vectors of a row that stay in registers. One of a single vector may be shorter.

use std::ops::Range;

use bytemuck::{cast, pod_read_unaligned};
use tenuis_core::kernel::simd::Simd;

use super::Real;

/// In bytes.
pub(super) const WIDEST_VECTOR: usize = 64;

#[inline(always)]
pub(super) fn load_strip<T: Real, S: Simd, const W: usize>(
    simd: S,
    row: &[T],
    len: usize,
) -> [T::Vector<S>; W] {
    let lanes = T::lanes::<S>();
    // A whole vector is quicker to load, and its spare lanes are never stored.
    if W == 1 && row.len() < lanes {
        return [T::load_part(simd, &row[..len]); W];
    }
    pod_read_unaligned(bytemuck::cast_slice(&row[..W * lanes]))
}

#[inline(always)]
pub(super) fn store_strip<T: Real, S: Simd, const W: usize>(
    simd: S,
    row: &mut [T],
    len: usize,
    strip: [T::Vector<S>; W],
) {
    let lanes = T::lanes::<S>();
    if W == 1 && len < lanes {
        return T::store_part(simd, &mut row[..len], strip[0]);
    }
    for (part, vector) in row[..W * lanes].chunks_exact_mut(lanes).zip(strip) {
        T::store::<S>(part, vector);
    }
}

/// `sums += scale * terms`.
#[inline(always)]
pub(super) fn add_strip<T: Real, S: Simd, const W: usize>(
    simd: S,
    scale: T,
    terms: [T::Vector<S>; W],
    sums: &mut [T::Vector<S>; W],
) {
    let scale = T::splat(simd, scale);
    for (sum, &term) in sums.iter_mut().zip(&terms) {
        *sum = T::vector_mul_add(simd, [scale, term], *sum);
    }
}

/// Adds some of the terms, which can be read for a whole vector past them.
#[inline(always)]
pub(super) fn add_terms<T: Real, S: Simd>(
    simd: S,
    terms: &[T],
    mut own: Range<usize>,
    mut sum: T::Vector<S>,
) -> T::Vector<S> {
    while own.end - own.start > T::lanes::<S>() {
        sum = T::vector_add(simd, sum, T::load::<S>(&terms[own.start..]));
        own.start += T::lanes::<S>();
    }
    let last = keep_first::<T, S>(simd, T::load::<S>(&terms[own.start..]), own.end - own.start);
    T::vector_add(simd, sum, last)
}

/// Zeroes the other lanes. `load_part` jumps through a table of lengths, which is mispredicted as
/// often as a loop.
#[inline(always)]
pub(super) fn keep_first<T: Real, S: Simd>(
    simd: S,
    vector: T::Vector<S>,
    len: usize,
) -> T::Vector<S> {
    static ONES_THEN_ZEROS: [[u8; WIDEST_VECTOR]; 2] =
        [[u8::MAX; WIDEST_VECTOR], [0; WIDEST_VECTOR]];
    let mask = &ONES_THEN_ZEROS.as_flattened()[WIDEST_VECTOR - len * size_of::<T>()..];
    cast(simd.and_u32s(cast(vector), pod_read_unaligned(&mask[..size_of::<S::u32s>()])))
}

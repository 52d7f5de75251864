//! Batcher's bitonic sort of the keys that fit the registers.
//!
//! Each step orders the pairs of keys whose places differ in some bits. A place's bits number a
//! vector and a lane. Pairs in two vectors cost a third of pairs in one, and the low bits have most
//! of the steps. So during the sort the low bits number the vectors, and a transposition ends it.

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};

use super::Key;
use super::lanes::Lanes;

/// The most vectors that are sorted at once.
pub(super) const MOST_VECTORS: usize = 16;

/// Sorts up to [`MOST_VECTORS`] of keys.
#[inline(never)]
pub(super) fn sort<K: Key, S: Lanes<K>>(simd: S, keys: &mut [K]) {
    simd.run(
        #[inline(always)]
        || match keys.len().div_ceil(S::LANES) {
            ..=1 => sort_vectors::<K, S, 1>(simd, keys),
            2 => sort_vectors::<K, S, 2>(simd, keys),
            3..=4 => sort_vectors::<K, S, 4>(simd, keys),
            5..=8 => sort_vectors::<K, S, 8>(simd, keys),
            _ => sort_vectors::<K, S, MOST_VECTORS>(simd, keys),
        },
    );
}

#[inline(always)]
fn sort_vectors<K: Key, S: Lanes<K>, const N: usize>(simd: S, keys: &mut [K]) {
    let mut vectors = [simd.splat(K::zero()); N];
    for (number, vector) in vectors.iter_mut().enumerate() {
        *vector = match number * S::LANES {
            start if number < N / 2 => load::<K, S>(&keys[start..]),
            start => simd.load_part(&keys[start.min(keys.len())..]),
        };
    }

    // Written out, so that all lane numbers are constants.
    macro_rules! merges {
        ($($top:literal: $($bit:literal)*;)*) => {$(
            if const { 1 << $top < N * S::LANES } {
                step::<K, S, N>(simd, &mut vectors, const { Step::new((2 << $top) - 1, N, S::LANES) });
                $(step::<K, S, N>(simd, &mut vectors, const { Step::new(1 << $bit, N, S::LANES) });)*
            }
        )*};
    }
    merges!(0: ; 1: 0; 2: 1 0; 3: 2 1 0; 4: 3 2 1 0; 5: 4 3 2 1 0; 6: 5 4 3 2 1 0; 7: 6 5 4 3 2 1 0;);
    transpose::<K, S, N, 1>(simd, &mut vectors);
    transpose::<K, S, N, 2>(simd, &mut vectors);
    transpose::<K, S, N, 4>(simd, &mut vectors);
    transpose::<K, S, N, 8>(simd, &mut vectors);

    for (number, &vector) in vectors.iter().enumerate() {
        if number < N / 2 {
            store::<K, S>(&mut keys[number * S::LANES..], vector);
        } else {
            let start = keys.len().min(number * S::LANES);
            simd.store_part(&mut keys[start..], vector);
        }
    }
}

/// Some bits of a key's place, as bits of the numbers of its vector and its lane.
#[derive(Clone, Copy)]
struct Place {
    vector: usize,
    lane: usize,
}

impl Place {
    const fn new(bits: usize, vectors: usize, lanes: usize) -> Self {
        let (vector, lane) = (bits / lanes, bits % lanes);
        let traded = (vector ^ lane) & (vectors - 1) & (lanes - 1);
        Self { vector: vector ^ traded, lane: lane ^ traded }
    }
}

#[derive(Clone, Copy)]
struct Step {
    /// The bits in which the places of a pair differ.
    partner: Place,
    /// The highest of them, which the greater key's place gets.
    greater: Place,
}

impl Step {
    const fn new(bits: usize, vectors: usize, lanes: usize) -> Self {
        let greater = Place::new(1 << bits.ilog2(), vectors, lanes);
        Self { partner: Place::new(bits, vectors, lanes), greater }
    }
}

#[inline(always)]
fn step<K: Key, S: Lanes<K>, const N: usize>(
    simd: S,
    vectors: &mut [S::Vector; N],
    Step { partner, greater }: Step,
) {
    let before = *vectors;
    for (number, vector) in vectors.iter_mut().enumerate() {
        let pair =
            simd.order(*vector, simd.swap(before[(number ^ partner.vector) % N], partner.lane));
        *vector = match greater.lane {
            0 => pair[usize::from(number & greater.vector != 0)],
            bit => simd.blend(pair, bit),
        };
    }
}

/// Trades a bit of the vectors' numbers for the same bit of the lanes', if both have it.
#[inline(always)]
fn transpose<K: Key, S: Lanes<K>, const N: usize, const BIT: usize>(
    simd: S,
    vectors: &mut [S::Vector; N],
) {
    if const { BIT < N && BIT < S::LANES } {
        let before = *vectors;
        for (number, vector) in vectors.iter_mut().enumerate() {
            let other = simd.swap(before[number ^ BIT], BIT);
            let pair = if number & BIT == 0 { [*vector, other] } else { [other, *vector] };
            *vector = simd.blend(pair, BIT);
        }
    }
}

#[inline(always)]
pub(super) fn load<K: Key, S: Lanes<K>>(keys: &[K]) -> S::Vector {
    pod_read_unaligned(cast_slice(&keys[..S::LANES]))
}

#[inline(always)]
pub(super) fn store<K: Key, S: Lanes<K>>(keys: &mut [K], vector: S::Vector) {
    cast_slice_mut(&mut keys[..S::LANES]).copy_from_slice(bytemuck::bytes_of(&vector));
}

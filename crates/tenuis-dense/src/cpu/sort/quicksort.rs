//! Quicksort of integers, in vectors.

use super::lanes::Lanes;
use super::network::{self, MOST_VECTORS};
use super::partition::partition;
use super::{Key, Piece};

/// Sorts as much of a piece as is wanted.
pub(super) fn sort<K: Key, S: Lanes<K>>(simd: S, mut piece: Piece<K>) {
    while piece.wanted > 0 {
        let [left, right] = divide(simd, piece);
        if left.wanted > 0 {
            sort(simd, left);
        }
        piece = right;
    }
}

/// Cuts a piece in two, with no key of the first above one of the second, or else finishes it.
#[inline]
pub(super) fn divide<K: Key, S: Lanes<K>>(simd: S, piece: Piece<K>) -> [Piece<K>; 2] {
    let keys = &mut *piece.keys;
    if keys.len() <= MOST_VECTORS * S::LANES {
        network::sort(simd, keys);
        return Default::default();
    }
    if piece.cuts_left == 0 {
        keys.sort_unstable();
        return Default::default();
    }
    let pivot = pivot(simd, keys);
    let below = partition(simd, keys, pivot);
    if below > 0 {
        return piece.split_at(below);
    }
    // The pivot is the least key. Its copies go to the front, and are then in order.
    let copies =
        pivot.checked_add(&K::one()).map_or(keys.len(), |next| partition(simd, keys, next));
    let [_, rest] = piece.split_at(copies);
    [Piece::default(), rest]
}

/// The median of a sample.
#[inline]
fn pivot<K: Key, S: Lanes<K>>(simd: S, keys: &[K]) -> K {
    let mut sample = [K::zero(); 64];
    let sample = &mut sample[..if keys.len() > 1 << 13 { 64 } else { S::LANES.max(8) }];
    // An odd step does not fall into the rhythm of a power of two.
    let step = (keys.len() / sample.len() - 1) | 1;
    for (number, key) in sample.iter_mut().enumerate() {
        *key = keys[number * step + step / 2];
    }
    network::sort(simd, sample);
    sample[sample.len() / 2]
}

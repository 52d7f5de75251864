//! Quicksort's partition, in place and a vector at a time (Blacher, Giesen and Kühne, 2021).

use super::Key;
use super::lanes::Lanes;
use super::network::{MOST_VECTORS, load, store};

/// So many vectors are read from one end, before the end is chosen again.
const BLOCK: usize = MOST_VECTORS / 2;

/// Moves the keys below `pivot` to the front, and counts them. There are at least two blocks.
#[inline(never)]
pub(super) fn partition<K: Key, S: Lanes<K>>(simd: S, keys: &mut [K], pivot: K) -> usize {
    simd.run(
        #[inline(always)]
        || {
            let (block, pivots) = (BLOCK * S::LANES, simd.splat(pivot));
            // With a block from each end set aside, there is always room to write the next one.
            let mut unread = block..keys.len() - block;
            let held = [read(simd, keys), read(simd, &keys[unread.end..])];
            let mut gap = Gap { start: 0, end: keys.len() };
            while unread.len() >= block {
                let is_left = unread.start - gap.start <= gap.end - unread.end;
                let start = if is_left { unread.start } else { unread.end - block };
                unread = if is_left { start + block..unread.end } else { unread.start..start };
                for vector in read(simd, &keys[start..]) {
                    gap.fill(simd, keys, vector, pivots);
                }
            }
            let rest = read(simd, &keys[unread.start..]);
            let (whole, odd) = (unread.len() / S::LANES, unread.len() % S::LANES);
            for &key in &bytemuck::cast_slice::<_, K>(&rest[whole..])[..odd] {
                (keys[gap.start], keys[gap.end - 1]) = (key, key);
                gap.start += usize::from(key < pivot);
                gap.end -= usize::from(key >= pivot);
            }
            for &vector in &rest[..whole] {
                gap.fill(simd, keys, vector, pivots);
            }
            for &vector in held.as_flattened() {
                gap.fill(simd, keys, vector, pivots);
            }
            gap.start
        },
    )
}

#[inline(always)]
fn read<K: Key, S: Lanes<K>>(simd: S, keys: &[K]) -> [S::Vector; BLOCK] {
    let (keys, mut vectors) = (&keys[..BLOCK * S::LANES], [simd.splat(K::zero()); BLOCK]);
    for (number, vector) in vectors.iter_mut().enumerate() {
        *vector = load::<K, S>(&keys[number * S::LANES..]);
    }
    vectors
}

/// What lies between the keys that are known to be below the pivot and those known not to be.
struct Gap {
    start: usize,
    end: usize,
}

impl Gap {
    /// Writes the whole vector at both ends, each of which keeps its own part.
    #[inline(always)]
    fn fill<K: Key, S: Lanes<K>>(
        &mut self,
        simd: S,
        keys: &mut [K],
        vector: S::Vector,
        pivots: S::Vector,
    ) {
        let (vector, below) = simd.split(vector, pivots);
        self.end -= S::LANES;
        store::<K, S>(&mut keys[self.start..], vector);
        store::<K, S>(&mut keys[self.end..], vector);
        self.start += below;
        self.end += below;
    }
}

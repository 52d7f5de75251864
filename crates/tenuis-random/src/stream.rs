//! The random words behind every draw. They are a promise: no release changes them.
//!
//! A draw is cut into blocks of [`BLOCK`] elements, and a block is dealt out in turn to [`LANES`]
//! xoshiro128++ generators. A lane is a SIMD lane on the CPU and a thread on a GPU. Its state is
//! the Threefry hash of its number under the draw's key, so any block can be made without the
//! others.
//!
//! A sampler takes a fixed number of words from the lane for each element. If it rejects them, the
//! element tries again on a generator of its own, hashed from its position and the round. So no
//! element's fate shifts another's words.

use tenuis_core::device::Key;
use tenuis_core::kernel::simd::vectorize;

pub(crate) const LANES: usize = 32;
pub(crate) const BLOCK: usize = 32 * LANES;

/// One word for each element of a block.
pub(crate) type Plane = Aligned<[u32; BLOCK]>;

/// Keeps vectors from straddling cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Aligned<T>(pub(crate) T);

/// What a hash is for. It is part of the counter, so that no two uses share a value.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Lane = 0,
    /// The key of a generator's next draw.
    Draw = 1,
    /// The key of one part of a draw that is made of several.
    Part = 2,
    /// The seed of a generator that is split off.
    Child = 3,
    /// The state behind a generator's single words.
    Words = 4,
    /// The keys of the steps of a loop in a graph.
    Step = 5,
}

/// A key that is independent of `key`, and of those for other purposes and numbers.
pub(crate) fn derive(key: Key, purpose: Purpose, number: u64) -> Key {
    threefry(key, counter(number, 0, purpose))
}

/// The key of a draw in one step of a loop, and the key from which the later steps' come.
pub fn split_key(key: Key) -> [Key; 2] {
    [0, 1].map(|number| derive(key, Purpose::Step, number))
}

/// Gives the first `len` elements of a block one word in each plane, and pads to whole lanes.
pub(crate) fn first_words(key: Key, block: usize, len: usize, planes: &mut [Plane]) {
    vectorize(
        #[inline(always)]
        |_| {
            let mut lanes =
                Lanes::new(key, 0, block * LANES, &std::array::from_fn(|lane| lane as u16));
            for step in 0..len.div_ceil(LANES) {
                lanes.deal(planes, step);
            }
        },
    );
}

/// The words of a later round, from 1 on, for the elements at `offsets` in a block.
pub(crate) fn retry_words(
    key: Key,
    block: usize,
    round: u32,
    offsets: &[u16],
    planes: &mut [Plane],
) {
    vectorize(
        #[inline(always)]
        |_| {
            for (step, offsets) in offsets.chunks(LANES).enumerate() {
                let mut padded = [0; LANES];
                padded[..offsets.len()].copy_from_slice(offsets);
                Lanes::new(key, round, block * BLOCK, &padded).deal(planes, step);
            }
        },
    );
}

/// The states of xoshiro128++ generators, with each state word in a row of its own.
#[repr(align(64))]
struct Lanes([[u32; LANES]; 4]);

impl Lanes {
    /// The generators numbered `first + offset`. No such sum carries beyond 32 bits.
    #[inline(always)]
    fn new(key: Key, round: u32, first: usize, offsets: &[u16; LANES]) -> Self {
        let [low, high, round, purpose] = counter(first as u64, round, Purpose::Lane);
        let mut rows = [[0; LANES]; 4];
        for (lane, &offset) in offsets.iter().enumerate() {
            let state = threefry(key, [low + u32::from(offset), high, round, purpose]);
            for (row, word) in rows.iter_mut().zip(state) {
                row[lane] = word;
            }
        }
        Self(rows)
    }

    /// Writes the words of one element for each lane.
    #[inline(always)]
    fn deal(&mut self, planes: &mut [Plane], step: usize) {
        let [a, b, c, d] = &mut self.0;
        for plane in planes {
            let mut words = [0; LANES];
            for lane in 0..LANES {
                words[lane] = a[lane].wrapping_add(d[lane]).rotate_left(7).wrapping_add(a[lane]);
                let (ac, bd) = (a[lane] ^ c[lane], b[lane] ^ d[lane]);
                c[lane] = ac ^ (b[lane] << 9);
                d[lane] = bd.rotate_left(11);
                a[lane] ^= bd;
                b[lane] ^= ac;
            }
            plane.0.as_chunks_mut().0[step] = words;
        }
    }
}

#[inline(always)]
fn counter(number: u64, round: u32, purpose: Purpose) -> [u32; 4] {
    [number as u32, (number >> 32) as u32, round, purpose as u32]
}

/// Threefry-4x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").
#[inline(always)]
fn threefry(key: Key, counter: [u32; 4]) -> [u32; 4] {
    const EVEN: [[u32; 2]; 4] = [[10, 26], [11, 21], [13, 27], [23, 5]];
    const ODD: [[u32; 2]; 4] = [[6, 20], [17, 11], [25, 10], [18, 20]];
    let [a, b, c, d] = key;
    let e = 0x1bd1_1bda ^ a ^ b ^ c ^ d;
    // Written out, because a loop that stays a loop keeps the lanes from vectorising.
    let x = inject(counter, [a, b, c, d], 0);
    let x = inject(four_rounds(x, EVEN), [b, c, d, e], 1);
    let x = inject(four_rounds(x, ODD), [c, d, e, a], 2);
    let x = inject(four_rounds(x, EVEN), [d, e, a, b], 3);
    let x = inject(four_rounds(x, ODD), [e, a, b, c], 4);
    inject(four_rounds(x, EVEN), [a, b, c, d], 5)
}

#[inline(always)]
fn four_rounds(mut x: [u32; 4], rotations: [[u32; 2]; 4]) -> [u32; 4] {
    for [first, second] in rotations {
        let (a, c) = (x[0].wrapping_add(x[1]), x[2].wrapping_add(x[3]));
        x = [a, x[3].rotate_left(second) ^ c, c, x[1].rotate_left(first) ^ a];
    }
    x
}

#[inline(always)]
fn inject([a, b, c, d]: [u32; 4], key: Key, count: u32) -> [u32; 4] {
    let last = key[3].wrapping_add(count);
    [a.wrapping_add(key[0]), b.wrapping_add(key[1]), c.wrapping_add(key[2]), d.wrapping_add(last)]
}

#[cfg(test)]
mod tests {
    use rand_core::{Rng, SeedableRng};
    use rand_xoshiro::Xoshiro128PlusPlus;

    use super::*;

    const KEY: Key = [0xa4093822, 0x299f31d0, 0x082efa98, 0xec4e6c89];

    fn plain_lane(number: usize, round: u32) -> Xoshiro128PlusPlus {
        let state = threefry(KEY, counter(number as u64, round, Purpose::Lane));
        Xoshiro128PlusPlus::from_seed(bytemuck::cast(state.map(u32::to_le_bytes)))
    }

    #[test]
    fn threefry_gives_the_known_answers_of_random123() {
        assert_eq!(threefry([0; 4], [0; 4]), [0x9c6ca96a, 0xe17eae66, 0xfc10ecd4, 0x5256a7d8]);
        assert_eq!(threefry([!0; 4], [!0; 4]), [0x2a881696, 0x57012287, 0xf6c7446e, 0xa16a6732]);
        assert_eq!(
            threefry(KEY, [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344]),
            [0x59cd1dbb, 0xb8879579, 0x86b5d00c, 0xac8b6d84]
        );
    }

    #[test]
    fn a_block_interleaves_xoshiro_generators() {
        let mut planes = [Aligned([0; BLOCK]); 3];
        first_words(KEY, 5, BLOCK, &mut planes);
        let mut lanes: Vec<_> = (0..LANES).map(|lane| plain_lane(5 * LANES + lane, 0)).collect();
        for element in 0..BLOCK {
            for plane in &planes {
                assert_eq!(plane.0[element], lanes[element % LANES].next_u32());
            }
        }
    }

    #[test]
    fn a_rejected_element_has_a_generator_of_its_own() {
        let (mut planes, offsets) =
            ([Aligned([0; BLOCK]); 2], Vec::from_iter((3..700).step_by(17)));
        retry_words(KEY, 5, 2, &offsets, &mut planes);
        for (slot, &offset) in offsets.iter().enumerate() {
            let mut own = plain_lane(5 * BLOCK + usize::from(offset), 2);
            assert_eq!([planes[0].0[slot], planes[1].0[slot]], [own.next_u32(), own.next_u32()]);
        }
    }
}

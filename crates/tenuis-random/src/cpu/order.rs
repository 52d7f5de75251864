//! The order that sorts uniformly random keys, in time proportional to their number.
//!
//! A permutation is defined as that order, because a device can find it with its ordinary sort.
//! Here the keys' top bits deal them into piles that fit the cache, the next bits all but sort each
//! pile, and an insertion sort settles the rest.

use tenuis_core::Result;
use tenuis_core::kernel::{Buffer, parallel, reserve, try_collect};
use tenuis_dense::kernel::radix_sort;

/// About how many keys make a pile, as a power of two.
const PILE_BITS: u32 = 13;

/// More piles than this would scatter to more pages than the processor keeps track of.
const MAX_PILES_BITS: u32 = 10;

/// Writes the positions of `keys` in ascending order of key, and of position among equal keys.
pub(crate) fn sorting_order(keys: &[i64], order: &mut [i64]) -> Result<()> {
    let position_bits = keys.len().next_power_of_two().ilog2();
    let pile_bits = position_bits.saturating_sub(PILE_BITS).min(MAX_PILES_BITS);
    let items = Items { keys, position_mask: (1 << position_bits) - 1 };
    let order: &mut [u64] = bytemuck::cast_slice_mut(order);
    let piles = items.deal(pile_bits, order)?;
    let piles = parallel::split_mut(order, piles.into_iter());
    parallel::try_for_each(piles, |pile| items.sort(pile_bits, pile))
}

/// An item is a key, made unsigned, whose low bits have given way to its position.
#[derive(Clone, Copy)]
struct Items<'a> {
    keys: &'a [i64],
    position_mask: u64,
}

impl Items<'_> {
    #[inline(always)]
    fn item(self, key: i64, position: usize) -> u64 {
        (key ^ i64::MIN) as u64 & !self.position_mask | position as u64
    }

    /// Writes the items to `out` pile by pile, and returns the piles' lengths.
    fn deal(self, pile_bits: u32, out: &mut [u64]) -> Result<Vec<usize>> {
        let (piles, step) = (1 << pile_bits, parallel::TASK_COST);
        let pile_of = |item: u64| (item >> 1 >> (63 - pile_bits)) as usize;
        let tasks = self.keys.len().div_ceil(step);
        let counts = &mut *Buffer::<usize>::zeros(tasks * piles)?;
        parallel::for_each(
            self.keys.chunks(step).zip(counts.chunks_mut(piles)),
            |(keys, counts)| {
                keys.iter().for_each(|&key| counts[pile_of(self.item(key, 0))] += 1);
            },
        );
        let lens = (0..piles * tasks).map(|part| counts[part % tasks * piles + part / tasks]);
        let mut slots = try_collect((0..tasks).map(|_| {
            let mut slots = Vec::new();
            reserve(&mut slots, piles).map(|()| slots)
        }))?;
        for (part, slice) in parallel::split_mut(out, lens).enumerate() {
            slots[part % tasks].push(slice.iter_mut());
        }
        parallel::for_each(
            self.keys.chunks(step).zip(slots).enumerate(),
            |(task, (keys, mut slots))| {
                for (position, &key) in (task * step..).zip(keys) {
                    let item = self.item(key, position);
                    *slots[pile_of(item)].next().expect("the pile's items were counted") = item;
                }
            },
        );
        Ok((0..piles).map(|pile| counts.iter().skip(pile).step_by(piles).sum()).collect())
    }

    /// Sorts a pile, and leaves the positions alone in it.
    fn sort(self, pile_bits: u32, pile: &mut [u64]) -> Result<()> {
        // With this many bits, few neighbours share them all.
        let bits =
            (pile.len().max(1).ilog2() + 5).min(self.position_mask.leading_zeros() - pile_bits);
        let (mut first, mut second) = (Buffer::scratch(pile.len())?, Buffer::scratch(pile.len())?);
        first.copy_from_slice(pile);
        let items =
            radix_sort(&mut first, &mut second, bits, |item| item << pile_bits >> (64 - bits));
        for next in 1..items.len() {
            let mut at = next;
            while at > 0 && self.precedes(items[at], items[at - 1]) {
                items.swap(at, at - 1);
                at -= 1;
            }
        }
        for (out, item) in pile.iter_mut().zip(items) {
            *out = *item & self.position_mask;
        }
        Ok(())
    }

    #[inline(always)]
    fn precedes(self, item: u64, other: u64) -> bool {
        let in_full = |item: u64| (self.keys[(item & self.position_mask) as usize], item);
        if item ^ other > self.position_mask {
            item < other
        } else {
            in_full(item) < in_full(other)
        }
    }
}

#[cfg(test)]
mod tests {
    use rand_core::Rng;

    use super::*;
    use crate::Generator;

    #[test]
    fn it_agrees_with_a_stable_sort() {
        let mut generator = Generator::new(1);
        for len in [1, 2, 3, 100, 8192, 8193, 150_000] {
            let mut keys: Vec<_> = (0..len).map(|_| generator.next_u64() as i64).collect();
            // Keys that are equal, or differ only in the bits that an item drops.
            for at in (0..len / 2).step_by(7) {
                keys[len - 1 - at] = keys[at] ^ (at as i64 % 3);
            }
            let (mut order, mut expected) = (vec![0; len], Vec::from_iter(0..len as i64));
            sorting_order(&keys, &mut order).unwrap();
            expected.sort_by_key(|&position| keys[position as usize]);
            assert_eq!(order, expected, "{len} keys");
        }
    }
}

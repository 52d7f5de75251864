//! A hash table from keys to rows.
//!
//! A batch's keys are known at once, so their slots can be asked for ahead of time, which no
//! general map offers. With open addressing, a key then costs one cache line that is already on
//! its way.

use std::hash::{BuildHasher, RandomState};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use tenuis_autograd::prelude::*;
use tenuis_core::kernel::simd::prefetch;
use tenuis_core::kernel::{Storage, parallel};

/// The row of padding, and of an id that a table lacks.
pub const NO_ROW: i64 = -1;

/// How many keys ahead their slots are asked for.
pub(super) const LOOKAHEAD: usize = 24;

/// A map has at least so many slots for each key, and is rebuilt with so many.
const LEAST_SLOTS: usize = 2;
const FRESH_SLOTS: usize = 4;

/// What finding a key costs, in additions.
const FIND_COST: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) column: u32,
    pub(super) id: i64,
}

impl Key {
    /// Saved runs rely on this, for first values and for shards, so it must never change.
    #[inline]
    pub(super) fn hash(self, seed: u64) -> u64 {
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        let column = mix(seed.wrapping_add(GOLDEN.wrapping_mul(u64::from(self.column) + 1)));
        mix(column ^ self.id as u64)
    }

    /// One of so many places.
    #[inline]
    pub(super) fn place(self, seed: u64, places: usize) -> usize {
        ((u128::from(self.hash(seed)) * places as u128) >> 64) as usize
    }
}

/// The output function of `SplitMix64` (Steele, Lea and Flood, 2014).
#[inline]
fn mix(x: u64) -> u64 {
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    id: i64,
    column: u32,
    /// One more than the key's row, and 0 in an empty slot.
    row_after: u32,
}

impl Slot {
    fn key(self) -> Key {
        Key { column: self.column, id: self.id }
    }

    fn row(self) -> i64 {
        i64::from(self.row_after) + NO_ROW
    }
}

/// Numbers keys from 0, in the order in which they come.
#[derive(Clone)]
pub(super) struct Map {
    /// In an array for its huge pages, and so that a clone copies nothing until it is written.
    slots: Dense,
    len: usize,
    /// Random, so that nobody can choose ids that collide. No result depends on it.
    seed: u64,
}

impl Map {
    /// With room for so many keys.
    pub(super) fn new(keys: usize) -> Result<Self> {
        Self::with_slots(keys * LEAST_SLOTS, RandomState::new().hash_one(()))
    }

    fn with_slots(slots: usize, seed: u64) -> Result<Self> {
        Ok(Self { slots: Dense::zeros([slots.max(1), 2], DType::I64)?, len: 0, seed })
    }

    /// The row of each of `count` keys, or [`NO_ROW`].
    pub(super) fn find(
        &self,
        count: usize,
        key: impl Fn(usize) -> Option<Key> + Sync,
    ) -> Result<Dense> {
        const BLOCK: usize = 256;
        let (slots, seed) = (self.slots(), self.seed);
        let mut rows = Storage::scratch(DType::I64, count, &Device::cpu())?;
        parallel::for_each_rows(rows.as_mut_slice::<i64>(), 1, FIND_COST, |first, rows| {
            for (first, rows) in (first..).step_by(BLOCK).zip(rows.chunks_mut(BLOCK)) {
                // Until its row is known, a key's place holds its first slot.
                for (at, row) in (first..).zip(&mut *rows) {
                    let home = key(at).map_or(0, |key| key.place(seed, slots.len()));
                    prefetch(slots.as_ptr().wrapping_add(home));
                    *row = home as i64;
                }
                for (at, row) in (first..).zip(rows) {
                    *row =
                        key(at).map_or(NO_ROW, |key| slots[probe(slots, *row as usize, key)].row());
                }
            }
        });
        Ok(Dense::from_storage(rows, count))
    }

    /// Makes room for more keys. [`insert`](Self::insert) then needs no memory.
    pub(super) fn reserve(&mut self, more: usize) -> Result<()> {
        let needed = (self.len + more) * LEAST_SLOTS;
        if needed <= self.slots().len() {
            return self.slots.storage_mut().map(drop);
        }
        // The seed stays, so the slots are read and written in the same order.
        let mut larger = Self::with_slots(needed.max(self.len * FRESH_SLOTS), self.seed)?;
        let slots: &mut [Slot] = cast_slice_mut(larger.slots.as_mut_slice::<i64>()?);
        for &slot in self.slots().iter().filter(|slot| slot.row() != NO_ROW) {
            slots[probe(slots, slot.key().place(self.seed, slots.len()), slot.key())] = slot;
        }
        self.slots = larger.slots;
        Ok(())
    }

    /// Gives each key that it lacks the next row, and tells `found` the position and the row of
    /// every key. There must be room for them.
    pub(super) fn insert(
        &mut self,
        keys: &[Key],
        mut found: impl FnMut(usize, usize),
    ) -> Result<()> {
        let slots: &mut [Slot] = cast_slice_mut(self.slots.as_mut_slice::<i64>()?);
        assert!((self.len + keys.len()) * LEAST_SLOTS <= slots.len(), "room was made");
        for (at, &key) in keys.iter().enumerate() {
            if let Some(ahead) = keys.get(at + LOOKAHEAD) {
                prefetch(slots.as_ptr().wrapping_add(ahead.place(self.seed, slots.len())));
            }
            let slot = &mut slots[probe(slots, key.place(self.seed, slots.len()), key)];
            if slot.row() == NO_ROW {
                self.len += 1;
                *slot = Slot { id: key.id, column: key.column, row_after: self.len as u32 };
            }
            found(at, slot.row() as usize);
        }
        Ok(())
    }

    /// Writes each key at its row.
    pub(super) fn write_keys(&self, keys: &mut [Key]) {
        let used = self.slots().iter().filter(|slot| slot.row() != NO_ROW);
        used.for_each(|slot| keys[slot.row() as usize] = slot.key());
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    fn slots(&self) -> &[Slot] {
        cast_slice(self.slots.flat().as_slice::<i64>())
    }
}

/// The slot that has a key, or else the empty one where it belongs. There always is one.
#[inline]
fn probe(slots: &[Slot], home: usize, key: Key) -> usize {
    let mut at = home;
    while slots[at].row() != NO_ROW && slots[at].key() != key {
        at = if at + 1 == slots.len() { 0 } else { at + 1 };
    }
    at
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn it_numbers_keys_as_a_plain_map_does() -> Result<()> {
        let (mut random, mut map, mut plain) =
            (fastrand::Rng::with_seed(1), Map::new(0)?, HashMap::new());
        for round in 0..60 {
            let id =
                |random: &mut fastrand::Rng| random.i64(-300..300).wrapping_shl(round % 3 * 30);
            let keys = (0..random.usize(..700))
                .map(|_| Key { column: random.u32(..3), id: id(&mut random) });
            let keys = Vec::from_iter(keys);
            let known = keys
                .iter()
                .map(|key| plain.get(&(key.column, key.id)).map_or(NO_ROW, |&row| row as i64));
            assert_eq!(map.find(keys.len(), |at| Some(keys[at]))?, Vec::from_iter(known).into());
            map.reserve(keys.len())?;
            map.insert(&keys, |at, row| {
                let next = plain.len();
                assert_eq!(row, *plain.entry((keys[at].column, keys[at].id)).or_insert(next));
            })?;
        }
        assert_eq!(map.len(), plain.len());
        Ok(())
    }
}

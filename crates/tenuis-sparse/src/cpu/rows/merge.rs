//! Pairing up the entries of two arrays, for their union or their intersection.
//!
//! Merging lane by lane would wait for each comparison before the next load, and mispredict the
//! end of every lane. So each entry of a run of lanes gets a key, made of its lane, its place and
//! its side, and the two lists of keys are merged whole, a vector at a time. All that is kept of
//! that is three bits for each key, from which the [`Marks`] follow that move indices and values.

use std::ops::Range;

use tenuis_core::kernel::simd::{Level, level, vectorize};
use tenuis_core::kernel::{Buffer, Index, parallel, reserve, try_collect};
use tenuis_core::{BinaryOp, Result, with_index};
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_dense::kernel::prepared::{self, Kernel};
use tenuis_dense::prelude::*;

use super::marks::{WORD, word_of};
use super::spread::fill;
use super::{Marks, Rows, host};
use crate::cpu::{Lanes, cut};

/// How many keys one step of the merge takes from both lists together, and may read past the end of
/// either.
const STEP: usize = 16;

impl Rows {
    /// A function of both operands' values at the entries of either.
    pub(crate) fn union(&self, other: &Self, op: BinaryOp) -> Result<Self> {
        let Some(merge) = Merge::of(self, other)? else {
            return Ok(self.joint(other, self.values.binary(op, &other.values)?));
        };
        self.united(other, &merge, |[left, right]| {
            let (function, dtypes) = (Primitive::Binary(op), [left.1.dtype(), right.1.dtype()]);
            let dtype = op.promote(dtypes[0].promote(dtypes[1]))?.result;
            if let Some(map) = prepared::map(&function, &dtypes)
                && let Kernel::Binary(kernel) = map.kernel
                && (left.1.ndim(), &map.reads[..2], map.writes) == (1, &dtypes[..], dtype)
            {
                return Marks::combine([left, right], kernel, dtype);
            }
            left.0.place(left.1)?.apply_owned(function, &[], &[&right.0.place(right.1)?])
        })
    }

    /// The entries of either, with the value of `other` where it has one. Both have one dtype.
    pub(crate) fn overlaid(&self, other: &Self) -> Result<Self> {
        let merge = if self.len() == 0 { None } else { Merge::of(self, other)? };
        match merge {
            Some(merge) => self.united(other, &merge, Marks::weave),
            None => Ok(other.joint(self, other.values.clone())),
        }
    }

    /// A function of both operands' values at the entries of both.
    pub(crate) fn intersection(&self, other: &Self, op: BinaryOp) -> Result<Self> {
        let (both, others) = match Merge::of(self, other)? {
            Some(merge) => {
                (self.kept(&merge.paired(LEFT)?)?, merge.paired(RIGHT)?.select(&other.values)?)
            }
            None => (self.clone(), other.values.clone()),
        };
        Ok(both.joint(other, others.apply_owned(Primitive::Binary(op), &[&both.values], &[])?))
    }

    /// These entries, holding values that were made from those of `other` too.
    fn joint(&self, other: &Self, values: Dense) -> Self {
        Self { least_index: self.least_index.promote(other.least_index), ..self.holding(values) }
    }

    /// What `other` holds at each of these entries, which is zero where it has none.
    pub(crate) fn read(&self, other: &Self) -> Result<Dense> {
        let Some(merge) = Merge::of(self, other)? else { return Ok(other.values.clone()) };
        merge.paired(LEFT)?.place(&merge.paired(RIGHT)?.select(&other.values)?)
    }

    /// The entries of either. `combine` is given each side's values, and which entries they are.
    fn united(
        &self,
        other: &Self,
        merge: &Merge,
        combine: impl FnOnce([(&Marks, &Dense); 2]) -> Result<Dense>,
    ) -> Result<Self> {
        let own = self.index_dtype().promote(other.index_dtype());
        let dtype = DType::index_for(self.len() + other.len()).promote(own);
        let (a, b) = (self.pattern_in(dtype)?, other.pattern_in(dtype)?);
        let paired = merge.paired(LEFT)?;
        let len = self.len() + other.len() - paired.count();
        let [left, right] = [merge.in_union(LEFT, len)?, merge.in_union(RIGHT, len)?];
        let alone = paired.inverted()?.ranks(&a.indptr)?;
        let indptr = alone.apply_owned(Primitive::Binary(BinaryOp::Add), &[], &[&b.indptr])?;
        let indices = Marks::weave([(&left, &a.indices), (&right, &b.indices)])?;
        let values = combine([(&left, &self.values), (&right, &other.values)])?;
        Ok(self.with_entries([indptr, indices], a.places, values.clone()).joint(other, values))
    }
}

const LEFT: usize = 0;
const RIGHT: usize = 1;

/// The entries of both sides in order. Of two at one position, the left comes first.
struct Merge {
    tasks: Vec<Vec<Stretch>>,
    lens: [usize; 2],
}

/// A bit for each of up to a word of neighbours in a merge.
#[derive(Clone, Copy)]
struct Stretch {
    /// The entries of each side.
    sides: [u64; 2],
    /// Those that the other side has too.
    paired: u64,
}

impl Merge {
    /// `None` if both have the same entries.
    fn of(a: &Rows, b: &Rows) -> Result<Option<Self>> {
        let dtype = a.index_dtype().promote(b.index_dtype());
        let (a, b) = (a.pattern_in(dtype)?, b.pattern_in(dtype)?);
        let are_equal = |a: &Dense, b: &Dense| {
            let (a, b) = (host::<u8>(a), host::<u8>(b));
            std::ptr::eq(a, b) || a == b
        };
        if are_equal(&a.indices, &b.indices) && are_equal(&a.indptr, &b.indptr) {
            return Ok(None);
        }
        /// Shorter runs of lanes would not repay the keys' being narrow.
        const FEW_LANES: usize = 64;
        let is_narrow = lanes_per_run::<i32>(a.places) >= a.lanes().min(FEW_LANES);
        let tasks = with_index!(dtype, |I| {
            let sides = [Lanes::<I>::of(&a), Lanes::of(&b)];
            if is_narrow {
                merge::<I, i32>(sides, a.places)
            } else {
                merge::<I, i64>(sides, a.places)
            }
        })?;
        Ok(Some(Self { tasks, lens: [a.len(), b.len()] }))
    }

    /// Marks the entries of a side that the other has too.
    fn paired(&self, side: usize) -> Result<Marks> {
        self.marks(self.lens[side], |stretch| [stretch.paired, stretch.sides[side]])
    }

    /// Marks those of the union's `len` entries that a side has.
    fn in_union(&self, side: usize, len: usize) -> Result<Marks> {
        self.marks(len, |Stretch { sides, paired }| {
            [sides[side] | paired, sides[LEFT] | sides[RIGHT] & !paired]
        })
    }

    /// `choose` gives a stretch's bits, and which of them count.
    fn marks(&self, len: usize, choose: impl Fn(Stretch) -> [u64; 2]) -> Result<Marks> {
        let (chosen, level) = (self.tasks.iter().flatten().map(|&it| choose(it)), level());
        vectorize(
            #[inline(always)]
            |_| {
                Marks::from_runs(
                    len,
                    chosen.map(
                        #[inline(always)]
                        |[bits, mask]| (extract(level, bits, mask), mask.count_ones()),
                    ),
                )
            },
        )
    }
}

/// The bits under a mask, side by side.
#[inline(always)]
fn extract(level: Level, bits: u64, mask: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if !matches!(level, Level::Portable) {
        #[expect(unsafe_code)]
        // SAFETY: both wider levels include BMI2, and a level is one that this machine has.
        return unsafe { std::arch::x86_64::_pext_u64(bits, mask) };
    }
    let (_, mut rest, mut extracted) = (level, mask, 0);
    for position in 0..mask.count_ones() {
        extracted |= (bits >> rest.trailing_zeros() & 1) << position;
        rest &= rest - 1;
    }
    extracted
}

/// How many lanes of so many places the keys can tell apart. The two largest keys end the lists.
fn lanes_per_run<K: Index>(places: usize) -> usize {
    (largest::<K>() / places.max(1)).min(u32::MAX as usize)
}

fn largest<K: Index>() -> usize {
    usize::MAX >> (usize::BITS as usize + 1 - 8 * size_of::<K>())
}

fn merge<I: Index, K: Index>(sides: [Lanes<'_, I>; 2], places: usize) -> Result<Vec<Vec<Stretch>>> {
    let [a, b] = sides;
    let work_before = |lane: usize| a.indptr[lane].position() + b.indptr[lane].position() + lane;
    let tasks = cut(a.count(), parallel::task_len(4), work_before);
    let merged = parallel::map(tasks.into_iter(), |lanes| {
        let len = a.entries_of(&lanes).len() + b.entries_of(&lanes).len();
        let (mut room, mut stretches) = (Buffer::<K>::scratch(2 * len + 4 * WORD)?, Vec::new());
        for run in parallel::ranges(lanes.len(), lanes_per_run::<K>(places)) {
            let run = lanes.start + run.start..lanes.start + run.end;
            let lens = sides.map(|side| side.entries_of(&run).len());
            let len = lens[LEFT] + lens[RIGHT];
            if len == 0 {
                continue;
            }
            let (left, rest) = room.split_at_mut(lens[LEFT] + STEP);
            let (right, merged) = rest.split_at_mut(lens[RIGHT] + STEP);
            write_keys(a, &run, places, LEFT, left);
            write_keys(b, &run, places, RIGHT, right);
            // The first key has nothing before it, and the last is followed by the left list's end.
            merged[0] = K::at(largest::<K>());
            merge_keys(left, right, &mut merged[1..][..(len + 1).next_multiple_of(STEP)]);
            reserve(&mut stretches, len.div_ceil(WORD))?;
            read_stretches(merged, len, &mut stretches);
        }
        Ok(stretches)
    });
    try_collect(merged.into_iter())
}

/// Writes the keys of a run of lanes, from the lowest `K` on, and fills up with larger ones.
fn write_keys<I: Index, K: Index>(
    lanes: Lanes<'_, I>,
    run: &Range<usize>,
    places: usize,
    side: usize,
    out: &mut [K],
) {
    let (entries, lowest) = (lanes.entries_of(run), largest::<K>() + 1 + side);
    let (keys, end) = out.split_at_mut(entries.len());
    vectorize(
        #[inline(always)]
        |_| {
            let first_key = |lane: usize| K::at(lowest.wrapping_add(2 * lane * places));
            fill(&lanes.indptr[run.start..=run.end], entries.start, keys, first_key);
            for (key, place) in keys.iter_mut().zip(&lanes.indices[entries]) {
                *key = K::at(key.position().wrapping_add(2 * place.position()));
            }
            end.fill(K::at(largest::<K>() - 1 + side));
        },
    );
}

/// Fills `out`, which is whole steps, with the lowest keys of both lists.
fn merge_keys<K: Index>(left: &[K], right: &[K], out: &mut [K]) {
    #[cfg(target_arch = "x86_64")]
    if K::DTYPE == DType::I32 {
        use bytemuck::{cast_slice, cast_slice_mut};
        let simd = match level() {
            Level::Portable => None,
            Level::Avx2(simd) => Some(simd),
            Level::Avx512(simd) => Some(*simd),
        };
        if let Some(simd) = simd {
            return avx2::merge_keys(
                simd,
                cast_slice(left),
                cast_slice(right),
                cast_slice_mut(out),
            );
        }
    }
    let (mut i, mut j) = (0, 0);
    for key in out {
        let (a, b) = (left[i], right[j]);
        (*key, i, j) = (a.min(b), i + usize::from(a < b), j + usize::from(a >= b));
    }
}

/// `keys` has one before the `len` merged ones, and a word of others after them.
fn read_stretches<K: Index>(keys: &[K], len: usize, stretches: &mut Vec<Stretch>) {
    vectorize(
        #[inline(always)]
        |_| {
            for start in (0..len).step_by(WORD) {
                let window = |shift: usize| keys[start + shift..][..WORD].iter();
                let are_pair = |a: &K, b: &K| K::at(a.position() ^ b.position()) == K::at(1);
                let neighbours = window(0).zip(window(1)).zip(window(2));
                let paired = word_of(neighbours.map(|((a, b), c)| are_pair(a, b) | are_pair(b, c)));
                let right = word_of(window(1).map(|key| key.position() & 1 == RIGHT));
                let all = u64::MAX >> WORD.saturating_sub(len - start);
                stretches
                    .push(Stretch { sides: [!right & all, right & all], paired: paired & all });
            }
        },
    );
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::__m256i;

    use bytemuck::{cast, cast_slice, pod_read_unaligned};
    use pulp::x86::V3;
    use tenuis_core::kernel::simd::once;

    use super::STEP;

    /// The lower of each key of one window and its mirror image in the other are the lowest of both
    /// windows. They rise and then fall, so four rounds of exchanges sort them (Batcher, 1968), and
    /// the next step need not wait for those.
    pub(super) fn merge_keys(simd: V3, left: &[i32], right: &[i32], out: &mut [i32]) {
        simd.vectorize(once(
            #[inline(always)]
            || {
                let (avx, mut i, mut j) = (simd.avx2, 0, 0);
                let backwards = cast([7, 6, 5, 4, 3, 2, 1, 0]);
                for out in out.as_chunks_mut::<STEP>().0 {
                    let a: [__m256i; 2] = pod_read_unaligned(cast_slice(&left[i..i + STEP]));
                    let b: [__m256i; 2] = pod_read_unaligned(cast_slice(&right[j..j + STEP]));
                    let first = avx._mm256_permutevar8x32_epi32(b[1], backwards);
                    let second = avx._mm256_permutevar8x32_epi32(b[0], backwards);
                    let from_left = wins(simd, a[0], first) + wins(simd, a[1], second);
                    (i, j) = (i + from_left, j + STEP - from_left);
                    let first = avx._mm256_min_epi32(a[0], first);
                    let second = avx._mm256_min_epi32(a[1], second);
                    let low = sorted(simd, avx._mm256_min_epi32(first, second));
                    *out = cast([low, sorted(simd, avx._mm256_max_epi32(first, second))]);
                }
            },
        ));
    }

    /// In how many places `a` is the lower.
    #[inline(always)]
    fn wins(simd: V3, a: __m256i, b: __m256i) -> usize {
        simd.avx._mm256_movemask_ps(cast(simd.avx2._mm256_cmpgt_epi32(b, a))).count_ones() as usize
    }

    /// Sorts keys that are a rotation of a rise and a fall.
    #[inline(always)]
    fn sorted(simd: V3, keys: __m256i) -> __m256i {
        let avx = simd.avx2;
        let keys = exchange::<0xF0>(simd, keys, avx._mm256_permute2x128_si256::<1>(keys, keys));
        let keys = exchange::<0xCC>(simd, keys, avx._mm256_shuffle_epi32::<0x4E>(keys));
        exchange::<0xAA>(simd, keys, avx._mm256_shuffle_epi32::<0xB1>(keys))
    }

    /// The higher of each key and its partner in the places of `HIGH`, and the lower elsewhere.
    #[inline(always)]
    fn exchange<const HIGH: i32>(simd: V3, keys: __m256i, partners: __m256i) -> __m256i {
        let (low, high) = (
            simd.avx2._mm256_min_epi32(keys, partners),
            simd.avx2._mm256_max_epi32(keys, partners),
        );
        simd.avx2._mm256_blend_epi32::<HIGH>(low, high)
    }
}

//! A bit for each item of a list, and moving the items that have theirs set.
//!
//! Marks know how many of them stand before any position. So every task knows where its output
//! goes, results are made at their exact size, and a lane's new offset takes no loop over the lane.

use std::ops::Range;

use tenuis_core::backend::Span;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::{Buffer, Index, Workspace, parallel};
use tenuis_core::{Result, with_index};
use tenuis_dense::backend::Type;
use tenuis_dense::kernel::prepared::Binary;
use tenuis_dense::prelude::*;

use super::divisor::Divisor;
use super::packing::{pack, unpack};
use super::{host, item_size, items_like};
use crate::cpu::Output;

/// The bits of a word.
pub(super) const WORD: usize = u64::BITS as usize;

pub(crate) struct Marks {
    /// The first item has the lowest bit. Position `len` has a word too, and no bit from it on is set.
    words: Buffer<u64>,
    /// How many marks stand before each word, and after the last.
    before: Buffer<usize>,
    len: usize,
}

impl Marks {
    /// Marks the elements of a vector that are not zero.
    pub(crate) fn of(flags: &Dense) -> Result<Self> {
        Self::testing(host::<u8>(&*flags.packed(DType::Bool)?), |flag| flag != 0)
    }

    /// Marks those of a contiguous vector of positions that pass a test.
    pub(super) fn of_positions(
        positions: &Dense,
        test: impl Fn(usize) -> bool + Sync,
    ) -> Result<Self> {
        with_index!(positions.dtype(), |I| Self::testing(host(positions), |at: I| test(
            at.position()
        )))
    }

    /// Marks those that are in a span, which has some and does not step backwards.
    pub(super) fn within(positions: &Dense, Span { start, step, len }: Span) -> Result<Self> {
        if step == 1 {
            let bounds = [start as i64, (start + len) as i64 - 1];
            return with_index!(positions.dtype(), |I| Self::testing(
                host(positions),
                between::<I>(bounds)
            ));
        }
        let (step, divisor) = (step.unsigned_abs(), Divisor::new(step.unsigned_abs()));
        Self::of_positions(positions, move |at| {
            let steps = divisor.quotient(at.saturating_sub(start));
            (steps < len) & (start + steps * step == at)
        })
    }

    /// Marks the items that pass a test.
    fn testing<T: Copy + Sync>(
        items: &[T],
        test: impl Fn(T) -> bool + Copy + Sync,
    ) -> Result<Self> {
        Self::in_tasks(items.len(), parallel::task_len(1), &|range, words| {
            test_items(&items[range], words, test);
        })
    }

    /// Has `write` make the words for each run of about `task_len` items.
    pub(super) fn in_tasks(
        len: usize,
        task_len: usize,
        write: &(dyn Fn(Range<usize>, &mut [u64]) + Sync),
    ) -> Result<Self> {
        let (mut words, step) = (Buffer::scratch(len / WORD + 1)?, task_len.div_ceil(WORD));
        words[len / WORD] = 0;
        let tasks = parallel::ranges(len, step * WORD).zip(words.chunks_mut(step));
        parallel::for_each(tasks, |(range, words)| write(range, words));
        Self::new(words, len)
    }

    /// From runs of at most a word, each with its number of bits. They have `len` in all.
    #[inline(always)]
    pub(super) fn from_runs(len: usize, runs: impl Iterator<Item = (u64, u32)>) -> Result<Self> {
        let mut buffer = Buffer::scratch(len / WORD + 1)?;
        let (words, mut at, mut open) = (&mut *buffer, 0, 0);
        for (bits, count) in runs {
            let joined = u128::from(open) | u128::from(bits) << (at % WORD);
            words[at / WORD] = joined as u64;
            let is_full = at % WORD + count as usize >= WORD;
            open = if is_full { (joined >> WORD) as u64 } else { joined as u64 };
            at += count as usize;
        }
        words[len / WORD] = open;
        Self::new(buffer, len)
    }

    fn new(words: Buffer<u64>, len: usize) -> Result<Self> {
        let mut before = Buffer::scratch(words.len() + 1)?;
        before[0] = 0;
        vectorize(
            #[inline(always)]
            |_| {
                let mut total = 0;
                for (after, word) in before[1..].iter_mut().zip(&*words) {
                    total += word.count_ones() as usize;
                    *after = total;
                }
            },
        );
        Ok(Self { words, before, len })
    }

    /// How many items are marked.
    pub(crate) fn count(&self) -> usize {
        self.before[self.words.len()]
    }

    pub(crate) fn are_all_set(&self) -> bool {
        self.count() == self.len
    }

    /// Marks the other items.
    pub(crate) fn inverted(mut self) -> Result<Self> {
        self.words.iter_mut().for_each(|word| *word = !*word);
        self.words[self.len / WORD] &= (1 << (self.len % WORD)) - 1;
        Self::new(self.words, self.len)
    }

    /// Marks the items that both mark.
    pub(crate) fn and(mut self, other: &Self) -> Result<Self> {
        self.words.iter_mut().zip(&*other.words).for_each(|(word, other)| *word &= other);
        Self::new(self.words, self.len)
    }

    /// Also marks the items at those of the `positions` that name one.
    pub(super) fn with<I: Index>(mut self, positions: &[I]) -> Result<Self> {
        for at in positions.iter().map(|at| at.position()).filter(|&at| at < self.len) {
            self.words[at / WORD] |= 1 << (at % WORD);
        }
        Self::new(self.words, self.len)
    }

    /// How many marks stand before each of a contiguous vector of positions.
    pub(super) fn ranks(&self, positions: &Dense) -> Result<Dense> {
        with_index!(positions.dtype(), |I| self.ranks_of::<I>(host(positions)))
    }

    fn ranks_of<I: Index>(&self, positions: &[I]) -> Result<Dense> {
        let (mut out, words, before) = (Output::new(positions.len())?, &*self.words, &*self.before);
        parallel::for_each_rows(out.slice(), 1, 2, |first, out| {
            vectorize(
                #[inline(always)]
                |_| {
                    for (rank, at) in out.iter_mut().zip(&positions[first..]) {
                        let (word, bit) = (at.position() / WORD, at.position() % WORD);
                        let earlier = words[word] & ((1 << bit) - 1);
                        *rank = I::at(before[word] + earlier.count_ones() as usize);
                    }
                },
            );
        });
        Ok(out.finish())
    }

    /// The `i64` positions of the marks.
    pub(crate) fn positions(&self) -> Result<Dense> {
        let (mut out, tasks) = (Output::<i64>::new(self.count())?, self.tasks(size_of::<i64>()));
        let parts = parallel::split_mut(out.slice(), tasks.clone().map(|it| self.among(&it).len()));
        parallel::for_each(tasks.zip(parts), |(words, out)| {
            let mut slots = out.iter_mut();
            for (number, &word) in words.clone().zip(&self.words[words]) {
                let found = Ones(word).map(|bit| (number * WORD + bit) as i64);
                found.zip(&mut slots).for_each(|(position, slot)| *slot = position);
            }
        });
        Ok(out.finish())
    }

    /// The marked ones of the items on axis 0.
    pub(crate) fn select(&self, items: &Dense) -> Result<Dense> {
        if self.are_all_set() {
            return Ok(items.clone());
        }
        let items = items.packed(items.dtype())?;
        items_like(&items, self.count(), |out, _| {
            self.pack(&items, out);
            Ok(())
        })
    }

    /// [`select`](Self::select) of contiguous vectors, as the rows of a matrix.
    pub(super) fn select_each(&self, vectors: &[Dense]) -> Result<Dense> {
        let (result, size) = (Type::of(&vectors[0]), item_size(&vectors[0]));
        Dense::compute(result.with_shape([vectors.len(), self.count()]), |out| {
            let rows = out.as_mut_slice().chunks_mut(self.count() * size);
            vectors.iter().zip(rows).for_each(|(vector, row)| self.pack(vector, row));
            Ok(())
        })
    }

    /// Replaces the marked ones of the items on axis 0.
    pub(crate) fn overwrite(&self, items: &mut Dense, new: &Dense) -> Result<()> {
        let (new, size) = (new.contiguous()?, item_size(items));
        let out = items.storage_mut()?.as_mut_slice();
        self.for_each_block(out, size, &|words, out| self.unpack(&words, &new, out));
        Ok(())
    }

    /// The reverse of [`select`](Self::select), with zeros for the other items.
    pub(crate) fn place(&self, items: &Dense) -> Result<Dense> {
        if self.are_all_set() { Ok(items.clone()) } else { Self::weave([(self, items)]) }
    }

    /// Puts each list of items where its marks are, which are equally long. The last list wins, and
    /// an item that none marks is zero.
    pub(super) fn weave<const N: usize>(lists: [(&Self, &Dense); N]) -> Result<Dense> {
        let packed = lists.map(|(_, items)| items.packed(items.dtype()));
        let packed = packed.into_iter().collect::<Result<Vec<_>>>()?;
        let (first, like) = lists[0];
        items_like(like, first.len, |out, size| {
            first.for_each_block(out, size, &|words, out| {
                out.fill(0);
                for ((marks, _), items) in lists.iter().zip(&packed) {
                    marks.unpack(&words, items, out);
                }
            });
            Ok(())
        })
    }

    /// A dense kernel's result, of `dtype`, for two vectors that are each [placed](Self::place).
    /// They are never written out whole.
    pub(super) fn combine(
        [(left, a), (right, b)]: [(&Self, &Dense); 2],
        kernel: Binary,
        dtype: DType,
    ) -> Result<Dense> {
        let (a, b) = (a.packed(a.dtype())?, b.packed(b.dtype())?);
        Dense::compute(Type::of(&*a).with_shape(left.len).with_dtype(dtype), |out| {
            left.for_each_block(out.as_mut_slice(), dtype.size(), &|words, out| {
                let [a, b] = [(left, &a), (right, &b)].map(|(marks, items)| {
                    let mut placed = Workspace::new(out.len() / dtype.size() * item_size(items));
                    placed.fill(0);
                    marks.unpack(&words, items, &mut placed);
                    placed
                });
                kernel(&a, &b, out);
            });
            Ok(())
        })
    }

    /// Runs of words whose items, of `size` bytes, are each a task's worth.
    fn tasks(&self, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + use<> {
        parallel::ranges(self.len.div_ceil(WORD), parallel::task_len(WORD * size.div_ceil(2)))
    }

    /// Calls `work` on runs of words and their items in `out`, which stay in the first-level cache.
    fn for_each_block(
        &self,
        out: &mut [u8],
        size: usize,
        work: &(dyn Fn(Range<usize>, &mut [u8]) + Sync),
    ) {
        const BLOCKS_PER_TASK: usize = 16;
        let tasks = self.tasks(size);
        let task_words = tasks.clone().next().map_or(1, |words| words.len());
        let block_words = (task_words / BLOCKS_PER_TASK).max(BLOCKS_PER_TASK.min(task_words));
        parallel::for_each(tasks.zip(out.chunks_mut(task_words * WORD * size)), |(words, out)| {
            let blocks = out.chunks_mut(block_words * WORD * size);
            for (block, out) in parallel::ranges(words.len(), block_words).zip(blocks) {
                work(words.start + block.start..words.start + block.end, out);
            }
        });
    }

    /// Which of the marks some words hold.
    fn among(&self, words: &Range<usize>) -> Range<usize> {
        self.before[words.start]..self.before[words.end]
    }

    /// Writes the marked ones of contiguous items.
    fn pack(&self, items: &Dense, out: &mut [u8]) {
        let size = item_size(items);
        let tasks = self.tasks(size);
        let parts = parallel::split_mut(out, tasks.clone().map(|it| self.among(&it).len() * size));
        parallel::for_each(tasks.zip(parts), |(words, out)| {
            let from = &host::<u8>(items)[words.start * WORD * size..];
            pack(&self.words[words], size, from, out);
        });
    }

    /// Writes the items of some words' marks to their positions in `out`, which starts at the first.
    fn unpack(&self, words: &Range<usize>, items: &Dense, out: &mut [u8]) {
        let size = item_size(items);
        let from = &host::<u8>(items)[self.before[words.start] * size..];
        unpack(&self.words[words.clone()], size, from, out);
    }
}

/// The positions of a word's set bits.
pub(super) struct Ones(pub(super) u64);

impl Iterator for Ones {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let word = self.0;
        self.0 &= word.wrapping_sub(1);
        (word != 0).then_some(word.trailing_zeros() as usize)
    }
}

/// The test of whether a number is from one bound up to the other, in the numbers' own width.
pub(super) fn between<I: Index>([low, high]: [i64; 2]) -> impl Fn(I) -> bool + Copy {
    let most = i64::MAX >> (64 - 8 * size_of::<I>());
    let is_empty = low > most || high < -most;
    let bounds = if is_empty { [1, 0] } else { [low.max(-most), high.min(most)] };
    let [low, high] = bounds.map(|bound| I::at(bound as usize));
    move |number| (low <= number) & (number <= high)
}

/// Sets a bit in `words` for each item that passes the test, and clears the others.
#[inline(always)]
pub(super) fn test_items<T: Copy>(items: &[T], words: &mut [u64], test: impl Fn(T) -> bool) {
    vectorize(
        #[inline(always)]
        |_| {
            let (whole, rest) = items.as_chunks::<WORD>();
            for (word, items) in words.iter_mut().zip(whole) {
                *word = word_of(items.iter().map(|&item| test(item)));
            }
            if !rest.is_empty() {
                words[whole.len()] = word_of(rest.iter().map(|&item| test(item)));
            }
        },
    );
}

/// Up to a word of flags, as bits. They are written as bytes first, which vectorises.
#[inline(always)]
pub(super) fn word_of(flags: impl Iterator<Item = bool>) -> u64 {
    /// Moves the low bit of each byte to the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut bytes = [0; WORD];
    for (byte, flag) in bytes.iter_mut().zip(flags) {
        *byte = u8::from(flag);
    }
    let mut word = [0; 8];
    for (bits, &eight) in word.iter_mut().zip(bytes.as_chunks().0) {
        *bits = (u64::from_le_bytes(eight).wrapping_mul(GATHER) >> 56) as u8;
    }
    u64::from_le_bytes(word)
}

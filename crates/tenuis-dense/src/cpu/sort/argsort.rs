//! The positions that sort each row, or its least few elements.

use tenuis_core::device::Flat;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::tuning::{QUICKSORT_TASK, TOP_K_BLOCK};
use tenuis_core::kernel::{Buffer, parallel};
use tenuis_core::{Result, with_type};

use super::{Keyed, keyed_dtype, sort};
use crate::cpu::with_cast;

pub(in crate::cpu) fn argsort(
    input: Flat<'_>,
    row_len: usize,
    descending: bool,
    keep: usize,
    out: &mut [i64],
) -> Result<()> {
    let dtype = keyed_dtype(input.dtype());
    with_cast(input, dtype, |input| {
        with_type!(dtype in [I32, I64, F32, F64], |T| {
            Elements::<T> { values: input.as_slice(), descending }.argsort(row_len, keep, out)
        })
    })
}

#[derive(Clone, Copy)]
struct Elements<'a, T> {
    values: &'a [T],
    descending: bool,
}

impl<T: Keyed> Elements<'_, T> {
    #[inline(always)]
    fn key(self, value: T) -> T::Key {
        if self.descending { !value.key() } else { value.key() }
    }

    fn argsort(self, row_len: usize, keep: usize, out: &mut [i64]) -> Result<()> {
        let keeps_few = row_len / keep >= 4 * TOP_K_BLOCK;
        let rows =
            if keeps_few { parallel::task_len(row_len) } else { QUICKSORT_TASK.div_ceil(row_len) };
        let tasks = self.values.chunks(rows * row_len).zip(out.chunks_mut(rows * keep));
        parallel::try_for_each(tasks, |(values, out)| {
            if keeps_few {
                let mut rows = values.chunks(row_len).zip(out.chunks_mut(keep));
                return rows.try_for_each(|(values, out)| Self { values, ..self }.least_few(out));
            }
            if keep == row_len {
                Self { values, ..self }.order_rows(row_len, keep, out);
                return Ok(());
            }
            let mut all = Buffer::scratch(values.len())?;
            Self { values, ..self }.order_rows(row_len, keep, &mut all);
            for (out, row) in out.chunks_mut(keep).zip(all.chunks(row_len)) {
                out.copy_from_slice(&row[..keep]);
            }
            Ok(())
        })
    }

    /// The least `k` elements lie in the `k` blocks with the least minima, so only those are sorted.
    fn least_few(self, out: &mut [i64]) -> Result<()> {
        let mut minima = Buffer::<T::Key>::scratch(self.values.len().div_ceil(TOP_K_BLOCK))?;
        parallel::for_each_rows(&mut minima, 1, TOP_K_BLOCK, |first, minima| {
            vectorize(
                #[inline(always)]
                |_| {
                    let blocks = self.values[first * TOP_K_BLOCK..].chunks(TOP_K_BLOCK);
                    for (least, block) in minima.iter_mut().zip(blocks) {
                        *least = self.range_of(block)[0];
                    }
                },
            );
        });
        let (keep, mut blocks) = (out.len(), Buffer::scratch(out.len())?);
        Elements { values: &minima, descending: false }.argsort(minima.len(), keep, &mut blocks)?;
        sort(&mut blocks, keep);

        let (mut candidates, mut count) = (Buffer::scratch(keep * TOP_K_BLOCK)?, 0);
        for &block in &*blocks {
            let rest = &self.values[block as usize * TOP_K_BLOCK..];
            let len = rest.len().min(TOP_K_BLOCK);
            candidates[count..][..len].copy_from_slice(&rest[..len]);
            count += len;
        }
        Elements { values: &candidates[..count], ..self }.argsort(count, keep, out)?;
        for position in out {
            let (block, within) =
                (*position as usize / TOP_K_BLOCK, *position as usize % TOP_K_BLOCK);
            *position = blocks[block] * TOP_K_BLOCK as i64 + within as i64;
        }
        Ok(())
    }

    /// The least and the greatest key.
    #[inline(always)]
    fn range_of(self, values: &[T]) -> [T::Key; 2] {
        let (mut least, mut most) = (self.key(values[0]), self.key(values[0]));
        for &value in values {
            (least, most) = (least.min(self.key(value)), most.max(self.key(value)));
        }
        [least, most]
    }

    /// Writes the first `keep` positions to the start of each row of `entries`.
    fn order_rows(self, row_len: usize, keep: usize, entries: &mut [i64]) {
        let range = match size_of::<T>() {
            4 => [i32::MIN.into(), i32::MAX.into()],
            _ => vectorize(
                #[inline(always)]
                |_| self.range_of(self.values).map(Into::into),
            ),
        };
        let packing = Packing::new(range, entries.len().ilog2() + 1);
        parallel::for_each_rows(entries, 1, 1, |first, entries| {
            vectorize(
                #[inline(always)]
                move |_| {
                    for (at, (entry, &value)) in
                        entries.iter_mut().zip(&self.values[first..]).enumerate()
                    {
                        *entry = packing.entry(self.key(value).into(), first + at);
                    }
                },
            );
        });
        for (number, row) in entries.chunks_mut(row_len).enumerate() {
            self.order(row, packing, keep);
            let unpack =
                |entry: &mut i64| *entry = (packing.place(*entry) - number * row_len) as i64;
            match &mut row[..keep] {
                kept if keep <= parallel::TASK_COST => kept.iter_mut().for_each(unpack),
                kept => {
                    parallel::for_each_rows(kept, 1, 1, |_, part| part.iter_mut().for_each(unpack));
                }
            }
        }
    }

    /// Sorts entries, and then those again whose keys agree in the bits that were packed.
    fn order(self, entries: &mut [i64], packing: Packing, keep: usize) {
        sort(entries, keep);
        if packing.dropped_bits == 0 {
            return;
        }
        let are_tied = |a: &i64, b: &i64| (a ^ b) >> packing.place_bits == 0;
        let mut end = keep;
        for at in keep..entries.len() {
            if are_tied(&entries[at], &entries[keep - 1]) {
                entries.swap(at, end);
                end += 1;
            }
        }
        for tied in entries[..end].chunk_by_mut(are_tied).filter(|tied| tied.len() > 1) {
            let key = |entry: i64| -> i64 { self.key(self.values[packing.place(entry)]).into() };
            let widen = |[least, most]: [i64; 2], key: i64| [least.min(key), most.max(key)];
            let range = tied.iter().map(|&entry| key(entry)).fold([i64::MAX, i64::MIN], widen);
            let finer = Packing::new(range, packing.place_bits);
            for entry in &mut *tied {
                *entry = finer.entry(key(*entry), packing.place(*entry));
            }
            self.order(tied, finer, tied.len());
        }
    }
}

/// How an entry holds the high bits of a key above the place of its element.
#[derive(Clone, Copy)]
struct Packing {
    least: i64,
    dropped_bits: u32,
    place_bits: u32,
}

impl Packing {
    fn new([least, most]: [i64; 2], place_bits: u32) -> Self {
        let key_bits = u64::BITS - most.abs_diff(least).leading_zeros();
        Self {
            least,
            dropped_bits: (key_bits + place_bits).saturating_sub(i64::BITS - 1),
            place_bits,
        }
    }

    #[inline(always)]
    fn entry(self, key: i64, place: usize) -> i64 {
        let high_bits = key.wrapping_sub(self.least).cast_unsigned() >> self.dropped_bits;
        (high_bits << self.place_bits | place as u64).cast_signed()
    }

    #[inline(always)]
    fn place(self, entry: i64) -> usize {
        (entry & ((1 << self.place_bits) - 1)) as usize
    }
}

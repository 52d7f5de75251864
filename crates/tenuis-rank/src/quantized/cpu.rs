//! Rows of a quantised table, decoded as they are read.

use std::ops::Range;

use tenuis_autograd::prelude::*;
use tenuis_core::kernel::simd::{Isa, prefetch, vectorize};
use tenuis_core::kernel::sum::{LONGEST_RUN, in_runs};
use tenuis_core::kernel::tuning::{CACHE_LINE, RANDOM_ACCESS_COST};
use tenuis_core::kernel::{Index, parallel};
use tenuis_core::{Error, error};
use tenuis_dense::backend::Type;

use super::QuantizedTable;

/// How many ids ahead rows are prefetched. Each takes only a few cycles to add.
const PREFETCH_IDS: usize = 24;

/// The row of each of `ids`, which are a contiguous vector of `i32` or `i64`.
pub(super) fn lookup(table: &QuantizedTable, ids: &Dense, padding: Option<i64>) -> Result<Dense> {
    let rows = Rows::of(table)?;
    rows.matrix(ids.size()?, 1, |first, out| match ids.dtype() {
        DType::I32 => rows.decode_listed(&ids.as_slice::<i32>()?[first..], padding, out),
        _ => rows.decode_listed(&ids.as_slice::<i64>()?[first..], padding, out),
    })
}

/// Bags whose offsets have been checked.
#[derive(Clone, Copy)]
pub(super) struct Bags<'a> {
    pub(super) ids: &'a Dense,
    pub(super) offsets: &'a [usize],
    pub(super) weights: Option<&'a [f32]>,
    pub(super) padding: Option<i64>,
    pub(super) averages: bool,
}

/// The sum or mean of each bag.
pub(super) fn pool(table: &QuantizedTable, bags: Bags<'_>) -> Result<Dense> {
    let (rows, count) = (Rows::of(table)?, bags.offsets.len() - 1);
    rows.matrix(count, bags.ids.size()? / count.max(1), |first, out| match bags.ids.dtype() {
        DType::I32 => rows.pool::<i32>(bags, first, out),
        _ => rows.pool::<i64>(bags, first, out),
    })
}

/// A table on the CPU.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    codes: &'a [u8],
    scalings: &'a [[f32; 2]],
    /// The bytes and the numbers of a row.
    bytes: usize,
    width: usize,
    has_nibbles: bool,
}

impl<'a> Rows<'a> {
    pub(crate) fn of(table: &'a QuantizedTable) -> Result<Self> {
        Ok(Self {
            codes: table.codes.as_slice()?,
            scalings: table.scalings.as_slice()?.as_chunks().0,
            bytes: table.codes.shape()[1],
            width: table.width,
            has_nibbles: table.bits == 4,
        })
    }

    /// Writes the numbers of a row.
    #[inline(always)]
    pub(crate) fn decode(self, row: usize, out: &mut [f32]) {
        let [scale, offset] = self.scalings[row];
        let codes = &self.codes[row * self.bytes..][..self.bytes];
        // Unfused, a row reads the same on every processor.
        let number = |code: u8| f32::from(code) * scale + offset;
        if self.has_nibbles {
            let (low, high) = out.split_at_mut(self.bytes);
            low.iter_mut().zip(codes).for_each(|(out, code)| *out = number(code & 15));
            high.iter_mut().zip(codes).for_each(|(out, code)| *out = number(code >> 4));
        } else {
            out.iter_mut().zip(codes).for_each(|(out, &code)| *out = number(code));
        }
    }

    /// A matrix of `count` rows, each made of about `terms` of the table's. `write` gets runs of them.
    fn matrix(
        self,
        count: usize,
        terms: usize,
        write: impl Fn(usize, &mut [f32]) -> Result<()> + Sync,
    ) -> Result<Dense> {
        let (shape, device) = ([count, self.width].into(), Device::cpu());
        let cost = self.width + terms * (RANDOM_ACCESS_COST + self.width / 4);
        Dense::compute(Type { shape, dtype: DType::F32, device }, |out| {
            parallel::try_for_each_rows(out.as_mut_slice(), self.width, cost, write)
        })
    }

    fn decode_listed<I: Index>(
        self,
        ids: &[I],
        padding: Option<i64>,
        out: &mut [f32],
    ) -> Result<()> {
        vectorize(
            #[inline(always)]
            |_| {
                for (at, out) in out.chunks_exact_mut(self.width).enumerate() {
                    self.prefetch(ids, at, 0..self.bytes.min(4 * CACHE_LINE));
                    match ids[at] {
                        id if Some(id.into()) == padding => out.fill(0.0),
                        id if id.position() < self.scalings.len() => {
                            self.decode(id.position(), out);
                        }
                        id => return Err(self.stray(id.into())),
                    }
                }
                Ok(())
            },
        )
    }

    /// Writes the bags from number `first` on.
    fn pool<I: Index>(self, bags: Bags<'_>, first: usize, out: &mut [f32]) -> Result<()> {
        let ids = bags.ids.as_slice::<I>()?;
        let bounds = bags.offsets[first..].array_windows();
        for (&[start, end], out) in bounds.zip(out.chunks_exact_mut(self.width)) {
            in_runs(start..end, LONGEST_RUN, &mut [&mut *out], |terms, out| {
                vectorize(
                    #[inline(always)]
                    |isa| self.sum(isa, bags, ids, terms, out[0]),
                )
            })?;
            if bags.averages {
                let real = ids[start..end].iter().filter(|&&id| Some(id.into()) != bags.padding);
                let size = real.count().max(1) as f32;
                out.iter_mut().for_each(|sum| *sum /= size);
            }
        }
        Ok(())
    }

    /// Writes the sum of some terms, in strips of columns whose sums stay in registers.
    #[inline(always)]
    fn sum<I: Index>(
        self,
        isa: Isa,
        bags: Bags<'_>,
        ids: &[I],
        terms: Range<usize>,
        out: &mut [f32],
    ) -> Result<()> {
        let mut left = 0;
        while left < self.bytes {
            let strip = Strip { rows: self, isa, bags, ids, terms: terms.clone(), left };
            left += match (self.has_nibbles, self.bytes - left) {
                (false, 33..) => strip.write::<64, false>(out)?,
                (false, 17..) => strip.write::<32, false>(out)?,
                (false, _) => strip.write::<16, false>(out)?,
                (true, 17..) => strip.write::<32, true>(out)?,
                (true, _) => strip.write::<16, true>(out)?,
            };
        }
        Ok(())
    }

    /// Asks for some bytes of a row that comes up after the one `at` this place.
    #[inline(always)]
    fn prefetch<I: Index>(self, ids: &[I], at: usize, bytes: Range<usize>) {
        let row = ids[(at + PREFETCH_IDS).min(ids.len() - 1)].position();
        let codes = self.codes.as_ptr().wrapping_add(row.wrapping_mul(self.bytes));
        for line in 0..bytes.len().div_ceil(CACHE_LINE) {
            prefetch(codes.wrapping_add(bytes.start + line * CACHE_LINE));
        }
        prefetch(codes.wrapping_add(bytes.end - 1));
        prefetch(self.scalings.as_ptr().wrapping_add(row));
    }

    #[cold]
    fn stray(self, id: i64) -> Error {
        error!(Index, "id {id} is out of range for a table of {} rows", self.scalings.len())
    }
}

/// Some terms of a bag, from the byte `left` of their rows on.
struct Strip<'a, I> {
    rows: Rows<'a>,
    isa: Isa,
    bags: Bags<'a>,
    ids: &'a [I],
    terms: Range<usize>,
    left: usize,
}

impl<I: Index> Strip<'_, I> {
    /// Writes the sums of the columns that `BYTES` bytes hold, and returns that number.
    #[inline(always)]
    fn write<const BYTES: usize, const NIBBLES: bool>(self, out: &mut [f32]) -> Result<usize> {
        let Self { rows, isa, bags, ids, terms, left } = self;
        let (mut low, mut high, mut offsets) = ([0.0; BYTES], [0.0; BYTES], 0.0);
        let mut last_row = [0; BYTES];
        for at in terms {
            rows.prefetch(ids, at, left..left + BYTES);
            let id = ids[at];
            if Some(id.into()) == bags.padding {
                continue;
            }
            let Some(&[scale, offset]) = rows.scalings.get(id.position()) else {
                return Err(rows.stray(id.into()));
            };
            let weight = bags.weights.map_or(1.0, |weights| weights[at]);
            offsets += weight * offset;
            // A strip may reach into the next row. The sums of those bytes are not written.
            let rest = &rows.codes[id.position() * rows.bytes + left..];
            let codes = match rest.first_chunk::<BYTES>() {
                Some(codes) => codes,
                None => padded(rest, &mut last_row),
            };
            for byte in 0..BYTES {
                let code = if NIBBLES { codes[byte] & 15 } else { codes[byte] };
                low[byte] = isa.mul_add(code.into(), weight * scale, low[byte]);
            }
            for byte in 0..if NIBBLES { BYTES } else { 0 } {
                high[byte] = isa.mul_add((codes[byte] >> 4).into(), weight * scale, high[byte]);
            }
        }
        let (first_half, second_half) = out.split_at_mut(rows.bytes);
        store(low, offsets, &mut first_half[left..]);
        if NIBBLES {
            store(high, offsets, &mut second_half[left..]);
        }
        Ok(BYTES)
    }
}

#[cold]
fn padded<'a, const N: usize>(codes: &[u8], room: &'a mut [u8; N]) -> &'a [u8; N] {
    room[..codes.len()].copy_from_slice(codes);
    room
}

/// Writes as many of the sums as there is room for, each with the sum of the offsets.
#[inline(always)]
fn store<const N: usize>(sums: [f32; N], offsets: f32, out: &mut [f32]) {
    let mut totals = [0.0; N];
    for at in 0..N {
        totals[at] = sums[at] + offsets;
    }
    match out.first_chunk_mut() {
        Some(out) => *out = totals,
        None => out.copy_from_slice(&totals[..out.len()]),
    }
}

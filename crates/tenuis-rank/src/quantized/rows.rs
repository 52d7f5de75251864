//! Rows of a quantised table, decoded as they are read.

use std::ops::Range;

use tenuis_autograd::prelude::*;
use tenuis_core::kernel::simd::{prefetch, vectorize};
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

/// Some neighbouring rows.
pub(super) fn block(table: &QuantizedTable, block: Range<usize>) -> Result<Dense> {
    let rows = Rows::of(table)?;
    rows.matrix(block.len(), 0, |first, out| {
        vectorize(
            #[inline(always)]
            |_| {
                for (row, out) in (block.start + first..).zip(out.chunks_exact_mut(rows.width)) {
                    rows.decode(row, out);
                }
            },
        );
        Ok(())
    })
}

/// A table on the CPU.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub(super) codes: &'a [u8],
    pub(super) scalings: &'a [[f32; 2]],
    /// The bytes and the numbers of a row.
    pub(super) bytes: usize,
    pub(super) width: usize,
    pub(super) has_nibbles: bool,
}

impl<'a> Rows<'a> {
    pub(super) fn of(table: &'a QuantizedTable) -> Result<Self> {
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
    fn decode(self, row: usize, out: &mut [f32]) {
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
    pub(super) fn matrix(
        self,
        count: usize,
        terms: usize,
        write: impl Fn(usize, &mut [f32]) -> Result<()> + Sync,
    ) -> Result<Dense> {
        let (shape, device) = ([count, self.width].into(), Device::cpu());
        let cost = self.width + terms * (RANDOM_ACCESS_COST + self.width / 8);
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
                    self.prefetch(ids, at, self.bytes.min(4 * CACHE_LINE));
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

    /// Asks for the first bytes of a row that comes up after the one `at` this place.
    #[inline(always)]
    pub(super) fn prefetch<I: Index>(self, ids: &[I], at: usize, bytes: usize) {
        let Some(row) = ids.get(at + PREFETCH_IDS).map(|id| id.position()) else { return };
        let codes = self.codes.as_ptr().wrapping_add(row.wrapping_mul(self.bytes));
        for line in 0..bytes.div_ceil(CACHE_LINE) {
            prefetch(codes.wrapping_add(line * CACHE_LINE));
        }
        // Rows of other sizes do not keep to the lines, and may end in one more.
        if !self.bytes.is_power_of_two() {
            prefetch(codes.wrapping_add(bytes - 1));
        }
        prefetch(self.scalings.as_ptr().wrapping_add(row));
    }

    #[cold]
    pub(super) fn stray(self, id: i64) -> Error {
        error!(Index, "id {id} is out of range for a table of {} rows", self.scalings.len())
    }
}

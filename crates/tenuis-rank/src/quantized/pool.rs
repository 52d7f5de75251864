//! Sums of bags of quantised rows, which are decoded in registers.

use std::ops::Range;

use bytemuck::Zeroable;
use tenuis_autograd::prelude::*;
use tenuis_core::kernel::Index;
use tenuis_core::kernel::simd::Vectors;
use tenuis_core::kernel::sum::{LONGEST_RUN, in_runs};
use tenuis_core::with_vectors;

use super::QuantizedTable;
use super::rows::Rows;
use crate::vectors::Level;

/// The bytes of the widest strip.
const WIDEST: usize = 128;

/// Bags whose offsets have been checked.
#[derive(Clone, Copy)]
pub(super) struct Bags<'a> {
    /// A contiguous vector of `i32` or `i64`.
    pub(super) ids: &'a Dense,
    pub(super) offsets: &'a [i64],
    pub(super) weights: Option<&'a [f32]>,
    pub(super) padding: Option<i64>,
    pub(super) averages: bool,
}

/// The sum or mean of each bag.
pub(super) fn pool(table: &QuantizedTable, bags: Bags<'_>) -> Result<Dense> {
    let (rows, count) = (Rows::of(table)?, bags.offsets.len() - 1);
    let write = if bags.ids.dtype() == DType::I32 { write::<i32> } else { write::<i64> };
    rows.matrix(count, bags.ids.size()? / count.max(1), |first, out| {
        let offsets = &bags.offsets[first..=first + out.len() / rows.width];
        write(rows, Bags { offsets, ..bags }, out)
    })
}

fn write<I: Index>(rows: Rows<'_>, bags: Bags<'_>, out: &mut [f32]) -> Result<()> {
    let Bags { offsets, weights, padding, .. } = bags;
    let (ids, mut tail) = (bags.ids.as_slice::<I>()?, [0; 2 * WIDEST]);
    let last = &rows.codes[rows.codes.len().saturating_sub(WIDEST)..];
    tail[WIDEST - last.len()..WIDEST].copy_from_slice(last);
    let terms = Terms { rows, tail: &tail, ids, weights, padding };

    let ranges = offsets.array_windows().map(|&[start, end]| start.position()..end.position());
    if ranges.clone().all(|bag| bag.len() <= LONGEST_RUN) {
        terms.sum(offsets, out)?;
    } else {
        for (bag, out) in ranges.clone().zip(out.chunks_exact_mut(rows.width)) {
            in_runs(bag, LONGEST_RUN, &mut [out], |run, out| {
                terms.sum(&[run.start, run.end].map(i64::at), out[0])
            })?;
        }
    }
    if bags.averages {
        for (bag, out) in ranges.zip(out.chunks_exact_mut(rows.width)) {
            let size = ids[bag].iter().filter(|&&id| Some(id.into()) != padding).count().max(1);
            out.iter_mut().for_each(|sum| *sum /= size as f32);
        }
    }
    Ok(())
}

/// The rows that bags add up, in order.
#[derive(Clone, Copy)]
struct Terms<'a, I> {
    rows: Rows<'a>,
    /// The table's last bytes and then as many zeros, for the strips that reach past its end.
    tail: &'a [u8; 2 * WIDEST],
    ids: &'a [I],
    weights: Option<&'a [f32]>,
    padding: Option<i64>,
}

impl<I: Index> Terms<'_, I> {
    /// Writes the sums between neighbouring offsets.
    fn sum(self, offsets: &[i64], out: &mut [f32]) -> Result<()> {
        with_vectors!(|simd| self.in_strips(simd, offsets, out))
    }

    /// Takes as many columns at a time as have room in the registers.
    #[inline(always)]
    fn in_strips<S: Level>(self, simd: S, offsets: &[i64], out: &mut [f32]) -> Result<()> {
        let mut left = 0;
        while left < self.rows.bytes {
            let vectors = (self.rows.bytes - left).div_ceil(f32::lanes::<S>());
            left += match (self.rows.has_nibbles, vectors) {
                (false, 5..) => self.strip::<S, 8, false>(simd, left, offsets, out)?,
                (false, 3..) => self.strip::<S, 4, false>(simd, left, offsets, out)?,
                (false, _) => self.strip::<S, 2, false>(simd, left, offsets, out)?,
                (true, 3..) => self.strip::<S, 4, true>(simd, left, offsets, out)?,
                (true, _) => self.strip::<S, 2, true>(simd, left, offsets, out)?,
            };
        }
        Ok(())
    }

    /// Writes the columns that the rows hold from the byte `left` on, a byte to each lane of `WIDTH`
    /// vectors. Returns how many bytes that is.
    #[inline(always)]
    fn strip<S: Level, const WIDTH: usize, const NIBBLES: bool>(
        self,
        simd: S,
        left: usize,
        offsets: &[i64],
        out: &mut [f32],
    ) -> Result<usize> {
        let rows = Rows { codes: self.rows.codes.get(left..).unwrap_or(&[]), ..self.rows };
        let bytes = WIDTH * f32::lanes::<S>();
        if self.weights.is_none() && self.padding.is_none() && rows.bytes == bytes {
            // The usual case gets a copy of the loop in which those are constants.
            let usual = Self { rows: Rows { bytes, ..rows }, weights: None, padding: None, ..self };
            usual.bags::<S, WIDTH, NIBBLES>(simd, 0, offsets, out)?;
        } else {
            Self { rows, ..self }.bags::<S, WIDTH, NIBBLES>(simd, left, offsets, out)?;
        }
        Ok(bytes)
    }

    #[inline(always)]
    fn bags<S: Level, const WIDTH: usize, const NIBBLES: bool>(
        self,
        simd: S,
        left: usize,
        offsets: &[i64],
        out: &mut [f32],
    ) -> Result<()> {
        for (&[start, end], out) in
            offsets.array_windows().zip(out.chunks_exact_mut(self.rows.width))
        {
            let (low, high) = out.split_at_mut(self.rows.bytes);
            let out = [&mut low[left..], if NIBBLES { &mut high[left..] } else { high }];
            self.bag::<S, WIDTH, NIBBLES>(simd, start.position()..end.position(), out)?;
        }
        Ok(())
    }

    /// Writes one bag's sums of the first bytes of the rows, or of their low and their high halves.
    #[inline(always)]
    fn bag<S: Level, const WIDTH: usize, const NIBBLES: bool>(
        self,
        simd: S,
        bag: Range<usize>,
        [low_out, high_out]: [&mut [f32]; 2],
    ) -> Result<()> {
        let (Self { rows, tail, ids, weights, padding }, lanes) = (self, f32::lanes::<S>());
        let ([mut low, mut high], mut offsets) = ([[S::f32s::zeroed(); WIDTH]; 2], 0.0);
        for (at, &id) in (bag.start..).zip(&ids[bag]) {
            rows.prefetch(ids, at, WIDTH * lanes);
            if Some(id.into()) == padding {
                continue;
            }
            let Some(&[scale, offset]) = rows.scalings.get(id.position()) else {
                return Err(rows.stray(id.into()));
            };
            let weight = weights.map_or(1.0, |weights| weights[at]);
            let scale = f32::splat(simd, weight * scale);
            offsets += weight * offset;
            // A strip may reach into the next row. The sums of those bytes are not written.
            let start = id.position() * rows.bytes;
            let codes = match rows.codes.windows(WIDTH * lanes).nth(start) {
                Some(codes) => codes,
                None => &tail[WIDEST + start - rows.codes.len()..][..WIDTH * lanes],
            };
            for at in 0..WIDTH {
                let codes = &codes[at * lanes..];
                let numbers = simd.widen(codes, if NIBBLES { 0x0f } else { 0xff });
                low[at] = f32::vector_mul_add(simd, [numbers, scale], low[at]);
                if NIBBLES {
                    high[at] =
                        f32::vector_mul_add(simd, [simd.widen(codes, 0xf0), scale], high[at]);
                }
            }
        }
        store(simd, low, [1.0, offsets], low_out);
        if NIBBLES {
            store(simd, high, [1.0 / 16.0, offsets], high_out);
        }
        Ok(())
    }
}

/// Writes `sums * factor + offset`, as far as there is room.
#[inline(always)]
fn store<S: Level, const WIDTH: usize>(
    simd: S,
    sums: [S::f32s; WIDTH],
    [factor, offset]: [f32; 2],
    out: &mut [f32],
) {
    let (factor, offset, lanes) =
        (f32::splat(simd, factor), f32::splat(simd, offset), f32::lanes::<S>());
    // The compiler would not unroll a loop, and the sums would leave their registers.
    macro_rules! vectors {
        ($($at:literal)*) => {$(
            if let (Some(&sum), Some(out)) = (sums.get($at), out.get_mut($at * lanes..)) {
                let total = f32::vector_mul_add(simd, [sum, factor], offset);
                if out.len() >= lanes { f32::store::<S>(out, total) } else { f32::store_part(simd, out, total) }
            }
        )*};
    }
    vectors!(0 1 2 3 4 5 6 7);
}

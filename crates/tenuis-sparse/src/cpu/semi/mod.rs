//! Semi-structured matrices: products that sum along the groups, and moves from and to dense rows.
//!
//! A product reads the values in their own type and multiplies in `f32`. That is exact for `i8`
//! too, as long as no more than [`EXACT_TERMS`] are added before the sum goes on in `i32`.

mod choose;
mod dots;
mod moves;
mod panels;
mod places;

use std::ops::Range;

use bytemuck::{Pod, cast_slice_mut};
pub(crate) use choose::highest;
pub(crate) use moves::{gather, spread};
pub(crate) use places::places;
use tenuis_core::kernel::sum::{LONGEST_RUN, in_runs};
use tenuis_core::kernel::tuning::SEMI_FEW_COLUMNS;
use tenuis_core::{Element, Result, bf16, f16, with_type};
use tenuis_dense::prelude::*;

use super::Output;
use super::decode::Narrow;
use crate::pattern::{Grouped, SLOTS_PER_BYTE};

/// So many products of two `i8` add up to at most 2²⁴.
const EXACT_TERMS: usize = 1 << 10;

/// The places of a run. Half of them have a term, and at least eight sums share those.
const RUN: usize = 16 * LONGEST_RUN;

/// A type of values that the products are compiled for.
trait Weight: Narrow {
    type Sum: Element + Pod;

    fn add(sum: Self::Sum, part: f32) -> Self::Sum;
}

macro_rules! float_weights {
    ($($type:ty),*) => {$(
        impl Weight for $type {
            type Sum = f32;

            #[inline(always)]
            fn add(sum: f32, part: f32) -> f32 {
                sum + part
            }
        }
    )*};
}

float_weights!(f16, bf16, f32);

impl Weight for i8 {
    type Sum = i32;

    #[inline(always)]
    fn add(sum: i32, part: f32) -> i32 {
        // Adding this leaves a whole number in the low bits. Unlike `as`, that vectorises.
        const SHIFT: f64 = (3_u64 << 51) as f64;
        sum.wrapping_add((f64::from(part) + SHIFT).to_bits() as i32)
    }
}

/// Neighbouring rows of a matrix that has entries.
#[derive(Clone, Copy)]
struct Rows<'a, W> {
    values: &'a [W],
    codes: &'a [u8],
    /// The values and the bytes of codes in a row.
    row_lens: [usize; 2],
    /// The slots of each row that count, from the start of a byte on.
    slots: &'a Range<usize>,
}

impl<'a, W> Rows<'a, W> {
    fn part(self, first: usize, count: usize) -> Self {
        let [values, codes] = self.row_lens.map(|len| first * len..(first + count) * len);
        Self { values: &self.values[values], codes: &self.codes[codes], ..self }
    }

    #[inline(always)]
    fn iter(self) -> impl Iterator<Item = (&'a [W], &'a [u8])> {
        let Self { values, codes, row_lens, slots } = self;
        let rows = values.chunks_exact(row_lens[0]).zip(codes.chunks_exact(row_lens[1]));
        rows.map(move |(values, codes)| {
            (&values[slots.clone()], &codes[slots.start / SLOTS_PER_BYTE..])
        })
    }
}

/// The lanes times a matrix at any strides, in `dtype` widened. That is `f32`, or `i32` if both
/// factors are `i8`. Neither is empty.
pub(crate) fn matmul(pattern: &Grouped, values: &Dense, x: &Dense, dtype: DType) -> Result<Dense> {
    let own = if dtype.is_float() && !values.dtype().is_float() { dtype } else { values.dtype() };
    let values = values.packed(own)?;
    with_type!(own in [F16, BF16, F32, I8], |W| product::<W>(pattern, values.flat().as_slice(), x))
}

fn product<W: Weight>(pattern: &Grouped, values: &[W], x: &Dense) -> Result<Dense> {
    let row_lens = [pattern.kept, pattern.codes.shape()[1]];
    let codes = pattern.codes.flat().as_slice();
    let mut out = Output::<W::Sum>::new([pattern.lanes(), x.shape()[1]])?;
    let kernel = if x.shape()[1] <= SEMI_FEW_COLUMNS { dots::multiply } else { panels::multiply };
    let multiply = |places: Range<usize>, out: &mut [W::Sum]| {
        let end = if places.end == pattern.places { pattern.kept } else { places.end / 2 };
        let rows = Rows { values, codes, row_lens, slots: &(places.start / 2..end) };
        kernel(rows, &x.narrow(places.start, places.len(), 0)?, out)
    };
    if W::DTYPE.is_float() {
        let sums: &mut [f32] = cast_slice_mut(out.slice());
        in_runs(0..pattern.places, RUN, &mut [sums], |run, out| {
            multiply(run, cast_slice_mut(out[0]))
        })?;
    } else {
        multiply(0..pattern.places, out.slice())?;
    }
    Ok(out.finish())
}

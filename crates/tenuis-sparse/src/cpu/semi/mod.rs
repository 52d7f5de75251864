//! Semi-structured matrices: products that sum along the groups, and moves from and to dense rows.
//!
//! A product reads the values in their own type and multiplies in `f32`. That is exact for `i8`
//! too, as long as no more than [`EXACT_TERMS`] are added before the sum goes on in `i32`.

mod dots;
mod moves;
mod panels;

use bytemuck::Pod;
pub(crate) use moves::{gather, spread};
use tenuis_core::{Element, Result, bf16, f16, with_type};
use tenuis_dense::prelude::*;

use super::Output;
use super::decode::Narrow;
use crate::pattern::Grouped;

/// So many products of two `i8` add up to at most 2²⁴.
const EXACT_TERMS: usize = 1 << 10;

/// Up to this many columns are taken one by one, which beats a panel that is mostly empty.
const FEW_COLUMNS: usize = 16;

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
}

impl<'a, W> Rows<'a, W> {
    fn part(self, first: usize, count: usize) -> Self {
        let [values, codes] = self.row_lens.map(|len| first * len..(first + count) * len);
        Self { values: &self.values[values], codes: &self.codes[codes], ..self }
    }

    #[inline(always)]
    fn iter(self) -> impl Iterator<Item = (&'a [W], &'a [u8])> {
        self.values.chunks_exact(self.row_lens[0]).zip(self.codes.chunks_exact(self.row_lens[1]))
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
    let rows = Rows { values, codes: pattern.codes.flat().as_slice(), row_lens };
    let mut out = Output::<W::Sum>::new([pattern.lanes(), x.shape()[1]])?;
    let kernel = if x.shape()[1] <= FEW_COLUMNS { dots::multiply } else { panels::multiply };
    kernel(rows, x, out.slice())?;
    Ok(out.finish())
}

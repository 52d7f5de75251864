//! Reading rows of a dense factor in its own dtype. Halves are widened as they are loaded.

use bytemuck::Pod;
use tenuis_core::kernel::simd::Vectors;
use tenuis_core::{Element, bf16, f16};
use tenuis_dense::prelude::*;

use super::Real;
use super::decode::Decode;

/// Whether a product in `dtype` reads this factor where it lies, and so only the rows it needs.
pub(crate) fn is_readable(table: &Dense, dtype: DType) -> bool {
    table.is_contiguous() && table.dtype() == stored_dtype(table, dtype)
}

/// The dtype that a product in `dtype` reads this factor in.
pub(super) fn stored_dtype(table: &Dense, dtype: DType) -> DType {
    if table.dtype().widened() == dtype.widened() { table.dtype() } else { dtype.widened() }
}

pub(super) type Vector<T, D> = <<T as Item>::Wide as Vectors>::Vector<<D as Decode>::Simd>;

/// An element of a dense factor.
pub(super) trait Item: Element + Pod + Into<Self::Wide> {
    /// What it is multiplied and added as.
    type Wide: Real;

    /// The first values, as a vector.
    fn load_wide<D: Decode>(decoder: D, row: &[Self]) -> Vector<Self, D>;

    /// The first `len` values, which a vector has room for, and then any.
    #[inline(always)]
    fn load_wide_part<D: Decode>(decoder: D, row: &[Self], len: usize) -> Vector<Self, D> {
        if row.len() < Self::Wide::lanes::<D::Simd>() {
            return Self::load_wide(decoder, &padded(&row[..len]));
        }
        Self::load_wide(decoder, row)
    }
}

impl<T: Real> Item for T {
    type Wide = T;

    #[inline(always)]
    fn load_wide<D: Decode>(_: D, row: &[T]) -> Vector<T, D> {
        T::load::<D::Simd>(row)
    }
}

macro_rules! half_items {
    ($($type:ty),*) => {$(
        impl Item for $type {
            type Wide = f32;

            #[inline(always)]
            fn load_wide<D: Decode>(decoder: D, row: &[Self]) -> Vector<Self, D> {
                decoder.widen(row)
            }
        }
    )*};
}

half_items!(f16, bf16);

/// The end of a table, and zeros to fill any vector.
#[cold]
fn padded<T: Pod>(end: &[T]) -> [T; 16] {
    let mut padded = [T::zeroed(); 16];
    padded[..end.len()].copy_from_slice(end);
    padded
}

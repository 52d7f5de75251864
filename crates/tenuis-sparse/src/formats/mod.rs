//! A type for each sparse format, which checks its parts on the way in and shows them as they are.

mod check;
mod compressed;
mod listed;
mod semi;

use std::fmt;

pub use compressed::{Bsc, Bsr, Csc, Csr};
pub use listed::{Coo, RowSparse};
pub use semi::SemiStructured;
use tenuis_core::{Element, Error, Result, Shape, ensure, error};
use tenuis_dense::prelude::*;

use crate::sparse::Sparse;
use crate::{Array, Format};

/// The shape of a new sparse array: anything that makes a [`Shape`], or `None` for the smallest
/// that holds its entries.
#[derive(Clone, Debug)]
pub struct SparseShape(Option<Shape>);

impl From<Option<Shape>> for SparseShape {
    fn from(shape: Option<Shape>) -> Self {
        Self(shape)
    }
}

macro_rules! given_shapes {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<$($generics)*> From<$type> for SparseShape {
            fn from(shape: $type) -> Self {
                Self(Some(shape.into()))
            }
        }
    )*};
}

given_shapes! {
    [const RANK: usize] [usize; RANK];
    [] &[usize];
    [] Vec<usize>;
    [] Shape;
    [] &Shape;
}

/// How much `check_format` looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Check {
    /// The shapes, dtypes and devices of the parts, in constant time.
    Quick,
    /// Also every index.
    Full,
}

/// Conversions from [`Dense`] and from each sparse type to any other; see
/// [`Formats`](crate::Formats).
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) if the format cannot hold the shape.
pub trait ToFormat: Clone + Into<Array> + sealed::Sealed {
    /// The array with its zeros filled in.
    fn to_dense(&self) -> Result<Dense> {
        self.clone().into().into_dense()
    }

    /// The array as coalesced COO.
    fn to_coo(&self) -> Result<Coo> {
        self.clone().into().to_coo()?.try_into()
    }

    /// The array as CSR.
    fn to_csr(&self) -> Result<Csr> {
        self.clone().into().to_csr()?.try_into()
    }

    /// The array as CSC.
    fn to_csc(&self) -> Result<Csc> {
        self.clone().into().to_csc()?.try_into()
    }

    /// The array as BSR, with blocks of so many rows and columns.
    fn to_bsr(&self, block: [usize; 2]) -> Result<Bsr> {
        self.clone().into().to_bsr(block)?.try_into()
    }

    /// The array as BSC, with blocks of so many rows and columns.
    fn to_bsc(&self, block: [usize; 2]) -> Result<Bsc> {
        self.clone().into().to_bsc(block)?.try_into()
    }

    /// The array as row-sparse.
    fn to_row_sparse(&self) -> Result<RowSparse> {
        self.clone().into().to_row_sparse()?.try_into()
    }

    /// The matrix as semi-structured, with groups along its rows. If one has too many non-zero
    /// elements, a [`Format`](crate::ErrorKind::Format) error names it.
    fn to_semi_structured(&self) -> Result<SemiStructured> {
        self.clone().into().to_semi_structured()?.try_into()
    }
}

mod sealed {
    pub trait Sealed {}
}

impl sealed::Sealed for Dense {}
impl ToFormat for Dense {}

impl From<&Dense> for Array {
    fn from(dense: &Dense) -> Self {
        Self::Dense(dense.clone())
    }
}

/// A dense vector that takes over the buffer.
impl<T: Element> From<Vec<T>> for Array {
    fn from(values: Vec<T>) -> Self {
        Self::Dense(values.into())
    }
}

impl From<&Array> for Array {
    fn from(array: &Array) -> Self {
        array.clone()
    }
}

fn with_index_dtype(x: &Sparse, dtype: DType) -> Result<Sparse> {
    let longest =
        x.shape[..x.structure.indexed].iter().copied().fold(x.values().shape()[0], usize::max);
    ensure!(
        [DType::index_for(longest), DType::I64].contains(&dtype),
        DType,
        "with_index_dtype: positions up to {longest} cannot be {dtype}; indices are i32 or i64"
    );
    let pattern = x.pattern.map_arrays(|array| array.cast(dtype))?;
    Ok(Sparse::new(&x.shape, x.structure, pattern, x.values().clone()))
}

macro_rules! sparse_types {
    ($($type:ident),*) => {$(
        impl $type {
            /// The length of each axis.
            pub fn shape(&self) -> &[usize] {
                &self.0.shape
            }

            /// The type of the values.
            pub fn dtype(&self) -> DType {
                self.values().dtype()
            }

            /// Where the parts are.
            pub fn device(&self) -> &Device {
                self.values().device()
            }

            /// The format.
            pub fn format(&self) -> Format {
                self.0.format()
            }

            /// The number of entries, blocks or rows as they are stored, duplicates included.
            pub fn stored(&self) -> usize {
                self.0.stored()
            }

            /// The values: `[stored, block…, dense axes…]`, or `[rows, columns / 2]` if it is
            /// semi-structured.
            pub fn values(&self) -> &Dense {
                self.0.values()
            }

            /// The same pattern, shared, holding other values. Their dtype and dense axes may differ.
            ///
            /// # Errors
            /// [`Shape`](crate::ErrorKind::Shape) unless there is a value for each entry.
            pub fn with_values(&self, values: Dense) -> Result<Self> {
                self.0.with_values(values).map(Self).map_err(|error| error.context("with_values"))
            }

            /// The array on a device.
            ///
            /// # Errors
            /// [`Memory`](crate::ErrorKind::Memory) or [`Device`](crate::ErrorKind::Device).
            pub fn to(&self, device: &Device) -> Result<Self> {
                Array::from(self).to(device)?.try_into()
            }

            /// Checks the format's invariants, which only an unchecked constructor can break.
            ///
            /// # Errors
            /// [`Format`](crate::ErrorKind::Format), naming the first entry at fault.
            pub fn check_format(&self, depth: Check) -> Result<()> {
                check::check(&self.0, depth)
            }
        }

        impl sealed::Sealed for $type {}
        impl ToFormat for $type {}

        impl From<$type> for Array {
            fn from(sparse: $type) -> Self {
                Self::$type(sparse)
            }
        }

        impl From<&$type> for Array {
            fn from(sparse: &$type) -> Self {
                Self::$type(sparse.clone())
            }
        }

        /// Takes the array as it is, and fails if it has another format.
        impl TryFrom<Array> for $type {
            type Error = Error;

            fn try_from(array: Array) -> Result<Self> {
                match array {
                    Array::$type(sparse) => Ok(sparse),
                    _ => Err(error!(Format, "the array is {}, not {}; use `to_format`", array.format(), stringify!($type))),
                }
            }
        }

        impl MatMul<Dense> for $type {
            type Output = Dense;

            fn matmul(&self, rhs: &Dense) -> Result<Dense> {
                Array::from(self).matmul(&rhs.into())?.into_dense()
            }
        }

        impl MatMul<$type> for Dense {
            type Output = Dense;

            fn matmul(&self, rhs: &$type) -> Result<Dense> {
                Array::from(self).matmul(&rhs.into())?.into_dense()
            }
        }

        /// Arrays are equal if their shapes, dtypes, devices and elements are.
        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                Array::from(self) == Array::from(other)
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }
    )*};
}

sparse_types!(Coo, Csr, Csc, Bsr, Bsc, RowSparse, SemiStructured);

macro_rules! indexed_types {
    ($($type:ident),*) => {$(
        impl $type {
            /// The type of the indices: `i32` or `i64`.
            pub fn index_dtype(&self) -> DType {
                self.0.index_dtype()
            }

            /// The array with `i32` or `i64` indices.
            ///
            /// # Errors
            /// [`DType`](crate::ErrorKind::DType) for another dtype, or one too narrow.
            pub fn with_index_dtype(&self, dtype: DType) -> Result<Self> {
                with_index_dtype(&self.0, dtype).map(Self)
            }
        }
    )*};
}

indexed_types!(Coo, Csr, Csc, Bsr, Bsc, RowSparse);

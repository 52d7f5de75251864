//! Sparse arrays that go through the same operations as dense ones.
//!
//! [`Coo`], [`Csr`], [`Csc`], [`Bsr`], [`Bsc`], [`RowSparse`] and [`SemiStructured`] check and hold
//! the parts of one format each. [`Array`] is any of them or a dense array: it has every operation,
//! and picks the kernel and the format of the result.
//!
//! ```
//! use tenuis_sparse::prelude::*;
//!
//! let (rows, columns) = (Dense::new([0, 1, 1])?, Dense::new([2, 0, 2])?);
//! let links = Csr::from_triplets(&rows, &columns, &Dense::new([1.0, 1.0, 3.0])?, [2, 3])?;
//! let links = Array::from(links);
//!
//! let shares = &links / links.sum(keepdims(1))?;
//! assert_eq!((shares.format(), shares.stored()?), (Format::Csr, 3));
//! let scores = shares.matmul(&Array::new([4.0, 0.0, 8.0])?)?;
//! assert_eq!(scores.to_vec::<f64>()?, [8.0, 7.0]);
//! # Ok::<(), tenuis_sparse::Error>(())
//! ```

// The docs of forwarded methods link to their traits by this name.
extern crate self as tenuis_sparse;

mod api;
mod array;
pub mod backend;
mod bags;
mod components;
mod cpu;
mod device;
mod entries;
mod eval;
pub mod fallback;
mod format;
mod formats;
pub mod kernel;
mod lookup;
mod notes;
mod op;
mod padding;
mod pattern;
mod print;
mod rule;
#[cfg(feature = "serde")]
mod serialize;
mod sparse;
#[cfg(feature = "sprs")]
mod with_sprs;
mod zeros_template;

pub use api::{Aggregation, Formats, Products, SparseOps, StoredValues};
pub use array::Array;
pub use format::Format;
pub use formats::{
    Bsc, Bsr, Check, Coo, Csc, Csr, RowSparse, SemiStructured, SparseShape, ToFormat,
};
pub use tenuis_core::{Error, ErrorKind, Result};

/// The arrays, and all that calling their methods takes.
pub mod prelude {
    pub use tenuis_dense::prelude::*;

    pub use crate::{
        Aggregation, Array, Bsc, Bsr, Coo, Csc, Csr, Format, Formats, Products, RowSparse,
        SemiStructured, SparseOps, StoredValues, ToFormat,
    };
}

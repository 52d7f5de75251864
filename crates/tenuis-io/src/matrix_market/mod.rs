//! The Matrix Market exchange format, in which the SuiteSparse collection comes.
//!
//! A coordinate file is read as COO, with its entries in the file's order, and an array file as a
//! dense matrix. Values are `f64`, `i64` or `c128`, and 1.0 for a pattern. The half that a symmetry
//! leaves out is filled in; the diagonal stays as it is written. A file with a symmetry that
//! lists both an entry and the one across the diagonal is refused.
//!
//! ```
//! use tenuis_dense::prelude::*;
//! use tenuis_io::{Source, matrix_market};
//!
//! let text = "%%MatrixMarket matrix coordinate integer symmetric\n2 2 2\n1 1 4\n2 1 -1\n";
//! let matrix = matrix_market::read(Source::reader(text.as_bytes()))?;
//! assert_eq!(matrix.to_vec::<i64>()?, [4, -1, -1, 0]);
//! # Ok::<(), tenuis_core::Error>(())
//! ```

mod header;
mod read;
mod value;
mod write;

pub use self::header::Symmetry;
pub use self::read::read;
pub use self::write::{WriteOptions, write};

const COMMENT: u8 = b'%';

//! The LibSVM or SVMlight text format: a label and a sparse row of features on each line.
//!
//! ```text
//! # label, then an optional query id, then index:value for each feature that is not zero
//! +1 qid:7 1:0.5 4:2
//! -1 qid:7 3:1e-3
//! ```
//!
//! Features may come in any order, and repeated ones add up. A line with a label alone is a row of
//! zeros. Comments, blank lines, tabs, any line ending and a byte order mark are all allowed.
//! A line that looks like two rows joined is refused: see [`ReadOptions::any_order`].
//!
//! ```
//! use tenuis_dense::prelude::*;
//! use tenuis_io::Source;
//! use tenuis_io::libsvm::{self, ReadOptions};
//!
//! let train = libsvm::read(Source::reader("+1 1:0.5 4:2\n-1 3:1\n".as_bytes()))?;
//! assert_eq!(train.features.shape(), [2, 4]);
//!
//! // A test file gets the width of its training file.
//! let test = ReadOptions::new().width(4).read(Source::reader("-1 2:1 9:1\n".as_bytes()))?;
//! assert_eq!(test.features.shape(), [1, 4]);
//! assert_eq!(test.dropped_entries, 1);
//! # Ok::<(), tenuis_core::Error>(())
//! ```

mod assemble;
mod batches;
mod grammar;
mod joins;
mod read;
mod rows;
mod write;

use tenuis_dense::Dense;
use tenuis_sparse::Csr;

pub use self::batches::Batches;
pub use self::read::{ReadOptions, read};
pub use self::write::{WriteOptions, write};

/// The contents of a file. Its labels are a [`Csr`] if it was read as
/// [`multilabel`](ReadOptions::multilabel).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dataset<Labels = Dense> {
    /// A row for each example. Zeros that the file spells out are stored.
    pub features: Csr,
    /// A vector of the labels as the file has them, in the dtype of the features. If that would
    /// change a whole number, as `f32` does to 16777217, it is `f64`, so classes never merge.
    pub labels: Labels,
    /// A vector of each row's `qid` as `i64`, if the file has them.
    pub query_ids: Option<Dense>,
    /// How many entries were left out for lying beyond the [`width`](ReadOptions::width).
    pub dropped_entries: usize,
}

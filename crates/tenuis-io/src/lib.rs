//! Reads and writes arrays in the files that people have. The `tenuis` crate offers it as
//! `tenuis::io`.
//!
//! [`save`] and [`load`] keep named arrays of any format in a checkpoint. Each other kind of file
//! has a module with `read` and `write`. Readers take a path or a [`Source`], and writers a path or
//! a [`Sink`]. [`records`] reads tables, and [`ids`] turns their ids into rows.
//!
//! ```
//! use tenuis_sparse::prelude::*;
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("model.safetensors");
//! let links = Array::eye(3, DType::F32)?.to_format(Format::Csr)?;
//! tenuis_io::save(&path, [("links", &links)])?;
//! assert_eq!(tenuis_io::load(&path)?.get("links")?, &links);
//! # Ok::<(), tenuis_core::Error>(())
//! ```

mod arrays;
mod binary;
mod compression;
mod convert;
mod counted;
pub mod edge_list;
mod fallible;
pub mod ids;
pub mod libsvm;
mod limits;
pub mod matrix_market;
pub mod mxnet;
pub mod npy;
pub mod npz;
pub mod records;
pub mod safetensors;
mod sink;
mod source;
mod spy;
mod text;

pub use arrays::Arrays;
pub use limits::Limits;
pub use safetensors::{load, save};
pub use sink::Sink;
pub use source::Source;
pub use spy::{Spy, spy};

//! MXNet's `.params` files, as `mx.nd.save` and `save_checkpoint` write them.
//!
//! Every layout since 2015 is read: dense, CSR and row-sparse arrays, in a list or under names.
//! Names stay as they are written, with their `arg:` or `aux:`.
//!
//! ```
//! use tenuis_dense::prelude::*;
//! use tenuis_io::{Sink, Source, mxnet};
//!
//! let mut bytes = Vec::new();
//! mxnet::write(Sink::writer(&mut bytes), [("arg:bias", Dense::new([1, 2])?)])?;
//! let params = mxnet::read(Source::reader(&bytes[..]))?.into_named();
//! assert_eq!(params.get("arg:bias")?.to_vec::<i32>()?, [1, 2]);
//! # Ok::<(), tenuis_core::Error>(())
//! ```

mod read;
mod write;

use tenuis_core::{DType, Result};
use tenuis_sparse::Array;

use crate::arrays::named;
use crate::binary::Encoding;
use crate::{Arrays, Sink, Source};

const FILE_MAGIC: u64 = 0x112;
/// Starts an array whose lengths are 64 bits wide. Older arrays start with their rank.
const VERSION_1: u32 = 0xf993_fac8;
/// Adds the storage type.
const VERSION_2: u32 = 0xf993_fac9;
/// Has NumPy's shapes, in which no axes mean a scalar rather than no array.
const VERSION_3: u32 = 0xf993_faca;

const DENSE: i32 = 0;
const ROW_SPARSE: i32 = 1;
const CSR: i32 = 2;

/// The dtypes, each at the position that is its flag.
const TYPES: [Encoding; 13] = [
    Encoding::of(DType::F32),
    Encoding::of(DType::F64),
    Encoding::of(DType::F16),
    Encoding::of(DType::U8),
    Encoding::of(DType::I32),
    Encoding::of(DType::I8),
    Encoding::of(DType::I64),
    Encoding::of(DType::Bool),
    Encoding::of(DType::I16),
    Encoding::unsigned(DType::I16),
    Encoding::unsigned(DType::I32),
    Encoding::unsigned(DType::I64),
    Encoding::of(DType::BF16),
];

/// What a file holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Params {
    /// Arrays without names.
    List(Vec<Array>),
    /// Named arrays, in the file's order.
    Dictionary(Arrays),
}

impl Params {
    /// The arrays by name. Those of a list are named `"0"`, `"1"` and so on.
    pub fn into_named(self) -> Arrays {
        match self {
            Self::List(arrays) => Arrays::numbered(arrays),
            Self::Dictionary(arrays) => arrays,
        }
    }
}

/// Reads a file.
///
/// # Errors
/// [`Parse`](tenuis_core::ErrorKind::Parse), with the file's name and an offset, if it is damaged;
/// [`Format`](tenuis_core::ErrorKind::Format) for an invalid sparse array;
/// [`Unsupported`](tenuis_core::ErrorKind::Unsupported) for an array that was saved before it had a
/// shape, or a `u64` that does not fit `i64`; [`Io`](tenuis_core::ErrorKind::Io) if reading fails.
pub fn read<'a>(source: impl Into<Source<'a>>) -> Result<Params> {
    source.into().binary(read::params)
}

/// Writes named arrays, from any device. Sparse formats that MXNet lacks become CSR.
///
/// A file with an array of no axes must be loaded under `mx.util.np_shape()`.
///
/// # Errors
/// For what MXNet cannot load: [`DType`](tenuis_core::ErrorKind::DType) for `i16` and complex
/// numbers; [`Shape`](tenuis_core::ErrorKind::Shape) for a CSR array that is not a matrix, or a
/// sparse array beside one of no axes. [`Value`](tenuis_core::ErrorKind::Value) if two arrays have
/// one name; [`Io`](tenuis_core::ErrorKind::Io) if writing fails.
pub fn write<'a>(
    sink: impl Into<Sink<'a>>,
    arrays: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Array>)>,
) -> Result<()> {
    let arrays = named(arrays);
    sink.into().binary(&mut |out| write::params(out, &arrays, true))
}

/// Writes arrays without names.
///
/// # Errors
/// As for [`write()`].
pub fn write_list<'a>(
    sink: impl Into<Sink<'a>>,
    arrays: impl IntoIterator<Item = impl Into<Array>>,
) -> Result<()> {
    let arrays = named(Arrays::numbered(arrays.into_iter().map(Into::into).collect()));
    sink.into().binary(&mut |out| write::params(out, &arrays, false))
}

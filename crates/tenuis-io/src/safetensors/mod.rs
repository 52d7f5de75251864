//! The safetensors format, which is also that of our checkpoints.
//!
//! A file of dense arrays is plain safetensors. A sparse array is stored as its parts, and `c128`,
//! which the format lacks, as pairs of `f64`; the metadata under `tenuis` says how to put them
//! together. [`save`] and [`load`] are [`write()`] and [`read`] without metadata of your own.

mod checkpoint;
mod stored;
mod tensors;

use std::collections::BTreeMap;

use tenuis_core::Result;
use tenuis_sparse::Array;

#[doc(hidden)]
pub use self::stored::{Stored, Unread, open};
use crate::arrays::named;
use crate::{Arrays, Sink, Source};

/// What a file holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Contents {
    /// The arrays, on the CPU and sorted by name.
    pub arrays: Arrays,
    /// The text that was saved beside them.
    pub metadata: BTreeMap<String, String>,
}

/// Saves named arrays of any format and dtype, from any device, as safetensors.
///
/// A failure or a kill midway leaves an old file at that path whole.
///
/// # Errors
/// [`Value`](tenuis_core::ErrorKind::Value) if two arrays have one name;
/// [`Shape`](tenuis_core::ErrorKind::Shape) if one has more than 64 axes;
/// [`Io`](tenuis_core::ErrorKind::Io) if writing fails.
pub fn save<'a>(
    sink: impl Into<Sink<'a>>,
    arrays: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Array>)>,
) -> Result<()> {
    write(sink, arrays, &BTreeMap::new())
}

/// Loads what [`save`] wrote, or any other safetensors file, to the CPU.
///
/// # Errors
/// As for [`read`].
pub fn load<'a>(source: impl Into<Source<'a>>) -> Result<Arrays> {
    read(source).map(|contents| contents.arrays)
}

/// Reads the arrays of a file, and its metadata.
///
/// # Errors
/// [`Parse`](tenuis_core::ErrorKind::Parse), with the file's name and an offset, if it is damaged;
/// [`Format`](tenuis_core::ErrorKind::Format) for an invalid sparse array;
/// [`Unsupported`](tenuis_core::ErrorKind::Unsupported) for a dtype that tenuis lacks, a pickle, or
/// a checkpoint of a later version; [`Io`](tenuis_core::ErrorKind::Io) if reading fails.
pub fn read<'a>(source: impl Into<Source<'a>>) -> Result<Contents> {
    source.into().binary(|bytes| {
        let (tensors, mut metadata) = tensors::read(bytes)?;
        let arrays = checkpoint::assemble(tensors, &mut metadata, &bytes.limits)?;
        Ok(Contents { arrays, metadata })
    })
}

/// Like [`save`], with text such as the epoch or the settings beside the arrays.
///
/// # Errors
/// As for [`save`], and [`Value`](tenuis_core::ErrorKind::Value) if the metadata has the key
/// `tenuis`, or if it and the names take more than the default
/// [`Limits::header_bytes`](crate::Limits::header_bytes).
pub fn write<'a>(
    sink: impl Into<Sink<'a>>,
    arrays: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Array>)>,
    metadata: &BTreeMap<String, String>,
) -> Result<()> {
    let arrays = named(arrays);
    sink.into().binary(&mut |out| {
        let (tensors, manifest) = checkpoint::take_apart(&arrays)?;
        tensors::write(out, tensors, checkpoint::with_manifest(metadata, manifest.as_deref())?)
    })
}

//! NumPy's `.npy` format: one dense array.
//!
//! All three versions of the header are read, in either byte order. An array in Fortran order
//! becomes a transposed view. The unsigned types that tenuis lacks are widened: `u16` to `i32`,
//! and `u32` and `u64` to `i64`.
//!
//! ```
//! use tenuis_dense::prelude::*;
//! use tenuis_io::{Sink, Source, npy};
//!
//! let (x, mut bytes) = (Dense::new([[1.5, 2.0]])?, Vec::new());
//! npy::write(Sink::writer(&mut bytes), &x)?;
//! assert_eq!(npy::read(Source::reader(&bytes[..]))?, x);
//! # Ok::<(), tenuis_core::Error>(())
//! ```

pub(crate) mod header;
mod literal;

use std::io::Write;

use tenuis_core::{Result, ensure};
use tenuis_dense::prelude::*;
use tenuis_sparse::Array;

use self::header::Header;
use crate::binary::{Bytes, write_elements};
use crate::convert::only_dense;
use crate::{Sink, Source};

/// Reads the first array of a file.
///
/// # Errors
/// [`Parse`](tenuis_core::ErrorKind::Parse), with the file's name and an offset, if it is damaged;
/// [`Unsupported`](tenuis_core::ErrorKind::Unsupported) if it holds text, dates, records, pickled
/// objects, floats of extended precision or a `u64` that does not fit `i64`;
/// [`Io`](tenuis_core::ErrorKind::Io) if reading fails.
pub fn read<'a>(source: impl Into<Source<'a>>) -> Result<Dense> {
    source.into().binary(|bytes| {
        let header = Header::read(bytes)?;
        let array = read_elements(bytes, &header)?;
        // `numpy.save` can append one array to another. Anything else means a wrong shape.
        if bytes.is_known_to_go_on() {
            let is_array = bytes.field().is_ok_and(|magic| magic == *header::MAGIC);
            ensure!(is_array, Parse, "the file goes on after the end that its header gives");
        }
        Ok(array)
    })
}

/// Writes a dense array, from any device.
///
/// # Errors
/// [`Format`](tenuis_core::ErrorKind::Format) if it is sparse;
/// [`DType`](tenuis_core::ErrorKind::DType) for `bf16`, which NumPy lacks;
/// [`Io`](tenuis_core::ErrorKind::Io) if writing fails.
pub fn write<'a>(sink: impl Into<Sink<'a>>, array: impl Into<Array>) -> Result<()> {
    let array = array.into();
    sink.into().binary(&mut |out| write_array(out, only_dense(&array)?))
}

pub(crate) fn read_elements(bytes: &mut Bytes<'_>, header: &Header) -> Result<Dense> {
    let encoding = header.encoding()?;
    if !header.fortran_order {
        return bytes.array(encoding, &header.shape);
    }
    let reversed: Vec<_> = header.shape.iter().rev().copied().collect();
    bytes.array(encoding, &reversed)?.permute(Vec::from_iter((0..reversed.len() as isize).rev()))
}

pub(crate) fn write_array(out: &mut dyn Write, array: &Dense) -> Result<()> {
    Header::of(array)?.write(out)?;
    write_elements(out, array)
}

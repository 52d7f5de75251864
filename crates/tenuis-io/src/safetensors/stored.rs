//! Opening a file without reading its arrays, so that a caller pays only for those that it wants.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use tenuis_core::{Result, ensure};
use tenuis_sparse::prelude::*;

use super::checkpoint;
use super::tensors::{self, Metadata};
use crate::binary::{Bytes, Encoding};
use crate::source::Blame;
use crate::{Limits, Source};

/// An array of a file.
#[derive(Debug)]
pub enum Stored {
    /// One that is in memory.
    Read(Array),
    /// A dense one that is still in the file.
    Unread(Unread),
}

/// Where a dense array lies in a file. The file stays open, so a newer one may take its name.
#[derive(Debug)]
pub struct Unread {
    file: Arc<OpenFile>,
    offset: u64,
    encoding: Encoding,
    shape: Vec<usize>,
}

#[derive(Debug)]
struct OpenFile {
    file: Mutex<File>,
    len: u64,
    limits: Limits,
    blame: Blame,
}

impl Stored {
    /// Its shape, dtype and format.
    pub fn describe(&self) -> (&[usize], DType, Format) {
        match self {
            Self::Read(array) => (array.shape(), array.dtype(), array.format()),
            Self::Unread(unread) => (&unread.shape, unread.encoding.dtype, Format::Dense),
        }
    }

    /// The array, on the CPU.
    pub fn read(&self) -> Result<Array> {
        match self {
            Self::Read(array) => Ok(array.clone()),
            Self::Unread(it) => {
                it.parse(|bytes| bytes.array(it.encoding, &it.shape)).map(Array::from)
            }
        }
    }
}

impl Unread {
    /// Fails if the file was cut short since it was opened.
    pub fn ensure_present(&self) -> Result<()> {
        self.parse(|_| Ok(()))
    }

    /// Overwrites an array on the CPU that has its shape and dtype.
    pub fn read_into(&self, target: &mut Dense) -> Result<()> {
        assert_eq!((target.shape(), target.dtype()), (&*self.shape, self.encoding.dtype));
        let target = target.storage_mut()?.as_mut_slice();
        self.parse(|bytes| bytes.elements(self.encoding, target))
    }

    fn parse<T>(&self, parse: impl FnOnce(&mut Bytes<'_>) -> Result<T>) -> Result<T> {
        let OpenFile { file, len, limits, blame } = &*self.file;
        let parsed = || {
            let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
            ensure!(file.metadata()?.len() == *len, Io, "the file has changed since it was opened");
            file.seek(SeekFrom::Start(self.offset))?;
            Bytes::parse(&mut *file, Some(*len), *limits, |bytes| {
                bytes.pass_over(self.offset as usize)?;
                parse(bytes)
            })
        };
        blame.on(parsed())
    }
}

/// The arrays and the metadata of a file, which is checked as by [`read`](super::read). Sparse
/// arrays are read at once, and so is all of a stream.
pub fn open(source: Source<'_>) -> Result<(BTreeMap<String, Stored>, Metadata)> {
    let blame = source.blame();
    let Some((file, limits)) = blame.on(source.file())? else {
        let contents = super::read(source)?;
        let arrays = contents.arrays.into_iter().map(|(name, array)| (name, Stored::Read(array)));
        return Ok((arrays.collect(), contents.metadata));
    };
    let len = blame.on(file.metadata().map_err(Into::into))?.len();
    let file = Arc::new(OpenFile { file: file.into(), len, limits, blame });
    let (mut unread, mut metadata) = file.blame.on(list(&file))?;

    let parts = file.blame.on(checkpoint::part_names(&metadata))?;
    let is_due = |name: &String, it: &mut Unread| it.encoding.unsigned || parts.contains(name);
    let read = |(name, it)| Ok((name, Stored::Unread(it).read()?.into_dense()?));
    let tensors = unread.extract_if(.., is_due).map(read).collect::<Result<_>>()?;
    let mut arrays = BTreeMap::from_iter(unread.into_iter().map(|(k, it)| (k, Stored::Unread(it))));
    let assembled = checkpoint::assemble(tensors, &mut metadata, &limits).and_then(|assembled| {
        assembled.into_iter().try_for_each(|(name, array)| {
            ensure!(!arrays.contains_key(&name), Parse, "two arrays are named {name:?}");
            arrays.insert(name, Stored::Read(array));
            Ok(())
        })
    });
    file.blame.on(assembled).map(|()| (arrays, metadata))
}

fn list(open: &Arc<OpenFile>) -> Result<(BTreeMap<String, Unread>, Metadata)> {
    let file = open.file.lock().unwrap_or_else(PoisonError::into_inner);
    Bytes::parse(&mut BufReader::new(&*file), Some(open.len), open.limits, |bytes| {
        let listed = tensors::read_with(bytes, |bytes, encoding, shape| {
            let offset = bytes.pass_over(encoding.byte_count(shape)?)?;
            Ok(Unread { file: Arc::clone(open), offset, encoding, shape: shape.into() })
        })?;
        bytes.end_by_length().map(|()| listed)
    })
}

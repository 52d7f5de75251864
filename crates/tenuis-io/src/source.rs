//! Where a reader's bytes come from.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use tenuis_core::{Error, ErrorKind, Result};

use crate::Limits;
use crate::binary::Bytes;
use crate::compression::Compression;
use crate::counted::ByteCount;
use crate::text::Text;

/// What every reader takes: a path, or any stream. A text file whose name ends in `.gz`, `.bz2` or
/// `.xz` is decompressed.
///
/// ```no_run
/// use tenuis_io::{Limits, Source, npy};
///
/// npy::read("x.npy")?;
/// npy::read(Source::reader(std::io::stdin()))?;
/// npy::read(Source::from("upload.npy").limits(Limits::new().rank(4)))?;
/// # Ok::<(), tenuis_core::Error>(())
/// ```
pub struct Source<'a> {
    origin: Origin<'a>,
    limits: Limits,
}

enum Origin<'a> {
    Path(PathBuf),
    Reader(Box<dyn Read + Send + 'a>),
}

pub(crate) trait Seekable: Read + Seek + Send {}

impl<T: Read + Seek + Send> Seekable for T {}

impl<'a> Source<'a> {
    /// A stream, such as standard input, a socket or a byte slice. It needs no buffer of its own.
    pub fn reader(reader: impl Read + Send + 'a) -> Self {
        Self { origin: Origin::Reader(Box::new(reader)), limits: Limits::new() }
    }

    /// The same source with other limits than the default ones.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// What puts the file's name, if it has one, before an error.
    pub(crate) fn blame(&self) -> Blame {
        Blame(match &self.origin {
            Origin::Path(path) => Some(path.clone()),
            Origin::Reader(_) => None,
        })
    }

    /// The path, if this is a file whose bytes can be read again just as they are.
    pub(crate) fn plain_file(&self) -> Option<PathBuf> {
        self.blame().0.filter(|path| path.is_file() && Compression::of(path).is_none())
    }

    /// Opens text, which a file's extension may say is compressed.
    pub(crate) fn text(self) -> Result<Text<'a>> {
        let compression = self.blame().0.and_then(|path| Compression::of(&path));
        let (reader, _) = self.origin.open()?;
        Ok(match compression {
            Some(compression) => {
                let compressed = ByteCount::default();
                let decoder = compression.decoder(compressed.watch(reader));
                Text::new(decoder, self.limits).expanded_from(compressed)
            }
            None => Text::new(reader, self.limits),
        })
    }

    /// Runs a parser on all of a text at once. Its errors get the name. A text that starts with
    /// `exempt` is not held to [`Limits::expansion`].
    #[doc(hidden)]
    pub fn whole_text<T>(
        self,
        exempt: Option<&str>,
        parse: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let blame = self.blame();
        blame.on(self.text().and_then(|text| parse(&text.into_bytes(exempt)?)))
    }

    /// Runs a parser of a binary format. Its errors get the name, and the offset that it reached.
    pub(crate) fn binary<T>(self, parse: impl FnOnce(&mut Bytes<'_>) -> Result<T>) -> Result<T> {
        let (blame, limits) = (self.blame(), self.limits);
        blame.on(self.origin.open().and_then(|(reader, len)| {
            Bytes::parse(&mut BufReader::new(reader), len, limits, parse)
        }))
    }

    /// Opens it, if it is a plain file.
    pub(crate) fn file(&self) -> Result<Option<(File, Limits)>> {
        match &self.origin {
            Origin::Path(path) if path.is_file() => Ok(Some((File::open(path)?, self.limits))),
            _ => Ok(None),
        }
    }

    /// Runs a parser that must seek, and tells it the length. A stream is read into memory for it.
    pub(crate) fn seekable<T>(
        self,
        parse: impl FnOnce(&mut dyn Seekable, u64, Limits) -> Result<T>,
    ) -> Result<T> {
        let (blame, limits) = (self.blame(), self.limits);
        blame.on(self
            .origin
            .open_seekable()
            .and_then(|(mut file, len)| parse(&mut file, len, limits)))
    }
}

impl<'a> Origin<'a> {
    /// The stream, and its length if it is a plain file.
    fn open(self) -> Result<(Box<dyn Read + Send + 'a>, Option<u64>)> {
        match self {
            Self::Reader(reader) => Ok((reader, None)),
            Self::Path(path) => {
                let file = File::open(path)?;
                let metadata = file.metadata()?;
                Ok((Box::new(file), metadata.is_file().then_some(metadata.len())))
            }
        }
    }

    fn open_seekable(self) -> Result<(Box<dyn Seekable>, u64)> {
        if let Self::Path(path) = &self
            && path.is_file()
        {
            let file = File::open(path)?;
            let len = file.metadata()?.len();
            return Ok((Box::new(BufReader::new(file)), len));
        }
        let mut bytes = Vec::new();
        let len = self.open()?.0.read_to_end(&mut bytes).map_err(read_error)?;
        Ok((Box::new(Cursor::new(bytes)), len as u64))
    }
}

impl<P: AsRef<Path>> From<P> for Source<'_> {
    fn from(path: P) -> Self {
        Self { origin: Origin::Path(path.as_ref().to_owned()), limits: Limits::new() }
    }
}

impl fmt::Debug for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("path", &self.blame().0).finish_non_exhaustive()
    }
}

/// The file, if any, that errors are about.
#[derive(Debug)]
pub(crate) struct Blame(pub(crate) Option<PathBuf>);

impl Blame {
    pub(crate) fn on<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| match &self.0 {
            Some(path) => error.context(path.display()),
            None => error,
        })
    }
}

/// Decompressors and checksums report damaged contents as errors of their stream.
pub(crate) fn read_error(error: io::Error) -> Error {
    use io::ErrorKind::{InvalidData, InvalidInput, OutOfMemory, UnexpectedEof};
    match error.kind() {
        InvalidData | InvalidInput | UnexpectedEof => {
            Error::caused_by(ErrorKind::Parse, error).context("the file is damaged or cut short")
        }
        OutOfMemory => Error::caused_by(ErrorKind::Memory, error),
        _ => error.into(),
    }
}

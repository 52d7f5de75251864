//! The compression that a text file's extension asks for.

use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use bzip2::{bufread::MultiBzDecoder, write::BzEncoder};
use flate2::{bufread::MultiGzDecoder, write::GzEncoder};
use lzma_rust2::{XzOptions, XzReader, XzWriter};
use tenuis_core::Result;

use crate::Limits;
use crate::counted::ByteCount;

/// An xz header names the memory to decode it in. The strongest preset of `xz` takes 65 MiB.
const XZ_MEMORY_KIB: u32 = 256 << 10;
const XZ_DEFAULT_PRESET: u32 = 6;
/// How much text is compressed between two looks at the expansion.
const STEP_BYTES: usize = 1 << 20;
/// How much more text one run of padding makes room for.
const PADDED_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Compression {
    Gzip,
    Bzip2,
    Xz,
}

impl Compression {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "gz" => Some(Self::Gzip),
            "bz2" => Some(Self::Bzip2),
            "xz" => Some(Self::Xz),
            _ => None,
        }
    }

    /// Reads all the streams of a file, of which `cat` and parallel compressors make several.
    pub(crate) fn decoder<'a>(self, file: impl Read + Send + 'a) -> Box<dyn Read + Send + 'a> {
        let file = BufReader::with_capacity(64 << 10, file);
        match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(file)),
            Self::Bzip2 => Box::new(MultiBzDecoder::new(file)),
            Self::Xz => Box::new(XzReader::new_mem_limit(file, true, XZ_MEMORY_KIB)),
        }
    }

    pub(crate) fn encode(
        self,
        out: &mut dyn Write,
        write: &mut dyn FnMut(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let compressed = ByteCount::default();
        let encoder = Some(Encoder::new(self, compressed.watch(out))?);
        let mut padded = Padded { compression: self, encoder, compressed, text_bytes: 0 };
        write(&mut padded)?;
        padded.take_encoder()?.finish()?;
        Ok(())
    }
}

/// One compressed stream.
enum Encoder<Out: Write> {
    Gzip(GzEncoder<Out>),
    Bzip2(BzEncoder<Out>),
    Xz(Box<XzWriter<Out>>),
}

impl<Out: Write> Encoder<Out> {
    fn new(compression: Compression, out: Out) -> io::Result<Self> {
        Ok(match compression {
            Compression::Gzip => Self::Gzip(GzEncoder::new(out, Default::default())),
            Compression::Bzip2 => Self::Bzip2(BzEncoder::new(out, Default::default())),
            Compression::Xz => {
                Self::Xz(Box::new(XzWriter::new(out, XzOptions::with_preset(XZ_DEFAULT_PRESET))?))
            }
        })
    }

    fn input(&mut self) -> &mut dyn Write {
        match self {
            Self::Gzip(encoder) => encoder,
            Self::Bzip2(encoder) => encoder,
            Self::Xz(encoder) => encoder,
        }
    }

    fn finish(self) -> io::Result<Out> {
        match self {
            Self::Gzip(encoder) => encoder.finish(),
            Self::Bzip2(encoder) => encoder.finish(),
            Self::Xz(encoder) => encoder.finish(),
        }
    }
}

/// Compresses text so that it can be read within [`Limits::expansion`]. Where the text shrinks
/// more, as a dense matrix of zeros does, it adds empty streams, which every decompressor skips.
struct Padded<Out: Write> {
    compression: Compression,
    /// `None` after a failure between two streams.
    encoder: Option<Encoder<Out>>,
    compressed: ByteCount,
    text_bytes: u64,
}

impl<Out: Write> Padded<Out> {
    fn take_encoder(&mut self) -> io::Result<Encoder<Out>> {
        self.encoder.take().ok_or_else(|| io::Error::other("an earlier write failed"))
    }

    fn has_room_for(&self, bytes: u64) -> bool {
        self.text_bytes + bytes <= Limits::new().text_from(self.compressed.get())
    }

    fn pad(&self, encoder: Encoder<Out>) -> io::Result<Encoder<Out>> {
        let mut out = encoder.finish()?;
        let empty = Encoder::new(self.compression, Vec::new())?.finish()?;
        while !self.has_room_for(PADDED_BYTES) {
            out.write_all(&empty)?;
        }
        Encoder::new(self.compression, out)
    }
}

impl<Out: Write> Write for Padded<Out> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let text = &text[..text.len().min(STEP_BYTES)];
        let mut encoder = self.take_encoder()?;
        if !self.has_room_for(text.len() as u64) {
            encoder = self.pad(encoder)?;
        }
        self.encoder.insert(encoder).input().write_all(text)?;
        self.text_bytes += text.len() as u64;
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.encoder.as_mut().map_or(Ok(()), |encoder| encoder.input().flush())
    }
}

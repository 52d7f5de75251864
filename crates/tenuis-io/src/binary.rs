//! The numbers and arrays of binary files.
//!
//! Nothing is allocated on a header's word. Where the file's length is known, a size is checked
//! against it first; elsewhere memory grows with the bytes that really arrive.

use std::io::{self, Read, Write};

use bytemuck::Pod;
use tenuis_core::backend::{Tuple, element_count};
use tenuis_core::kernel::Storage;
use tenuis_core::{DType, Device, Result, bail, ensure, error, with_type};
use tenuis_dense::prelude::*;

use crate::Limits;
use crate::fallible::ensure_room;
use crate::source::read_error;

/// Small enough to be in the cache still when a checksum or a byte swap passes over it.
const CHUNK_BYTES: usize = 256 << 10;
/// A buffer grows by this factor, ending at the full size, so its last move adds little to the
/// peak.
const GROWTH: usize = 8;
/// Bounds on what a parsed header takes: so many times its text, and so much for each item.
const HEADER_COPIES: usize = 4;
const ITEM_BYTES: usize = 192;

const GOES_ON: &str = "the file goes on after the end that its header gives";

/// How a file spells the elements of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Encoding {
    /// For the unsigned types that tenuis lacks, the signed one of their size.
    pub(crate) dtype: DType,
    pub(crate) unsigned: bool,
    pub(crate) big_endian: bool,
}

impl Encoding {
    pub(crate) const fn of(dtype: DType) -> Self {
        Self { dtype, unsigned: false, big_endian: false }
    }

    pub(crate) const fn unsigned(dtype: DType) -> Self {
        Self { unsigned: true, ..Self::of(dtype) }
    }

    /// The size of an array in the file.
    pub(crate) fn byte_count(self, shape: &[usize]) -> Result<usize> {
        // A checkpoint gives the parts of complex numbers an axis, even if there are none.
        let parts = 1 + usize::from(self.dtype.is_complex());
        let count = element_count(&[shape, &[parts]].concat()).ok();
        let bytes = count.and_then(|count| count.checked_mul(self.dtype.size() / parts));
        bytes.ok_or_else(|| error!(Parse, "shape {} is larger than any file", Tuple(shape)))
    }

    fn to_native(self, bytes: &mut [u8]) {
        if self.dtype == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        } else if self.big_endian != cfg!(target_endian = "big") {
            swap_bytes(bytes, self.dtype);
        }
    }
}

/// A stream that knows where it is, and perhaps where it ends.
pub(crate) struct Bytes<'a> {
    reader: &'a mut dyn Read,
    /// Where the latest item starts, which is where an error most likely lies.
    item: u64,
    offset: u64,
    len: Option<u64>,
    pub(crate) limits: Limits,
}

impl<'a> Bytes<'a> {
    /// Runs a parser, and puts the offset before its error.
    pub(crate) fn parse<T>(
        reader: &'a mut dyn Read,
        len: Option<u64>,
        limits: Limits,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut bytes = Self { reader, item: 0, offset: 0, len, limits };
        parse(&mut bytes).map_err(|error| error.context(format_args!("offset {}", bytes.item)))
    }

    /// Reads a field of fixed size.
    pub(crate) fn field<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut field = [0; N];
        self.begin(N)?;
        self.fill(&mut field, N)?;
        Ok(field)
    }

    /// Reads a header or a name of `len` bytes.
    pub(crate) fn header(&mut self, len: u64) -> Result<Vec<u8>> {
        let limit = self.limits.header_bytes;
        ensure!(
            len <= limit,
            Parse,
            "a header of {len} bytes is more than `Limits::header_bytes({limit})`"
        );
        let len = usize::try_from(len).unwrap_or(usize::MAX);
        self.begin(len)?;
        let header = self.growing(len, Encoding::of(DType::U8))?;
        // Its parser allocates without a check: copies of its text, and a record for each item.
        let items = memchr::memchr_iter(b',', &header).count();
        ensure_room(
            len.saturating_mul(HEADER_COPIES).saturating_add(items.saturating_mul(ITEM_BYTES)),
        )?;
        Ok(header)
    }

    /// Reads an array in row-major order.
    pub(crate) fn array(&mut self, encoding: Encoding, shape: &[usize]) -> Result<Dense> {
        self.limits.ensure_rank(shape.len())?;
        let (dtype, bytes) = (encoding.dtype, encoding.byte_count(shape)?);
        self.begin(bytes)?;
        let storage = match dtype {
            _ if self.len.is_some() => {
                let mut storage = Storage::scratch(dtype, bytes / dtype.size(), &Device::cpu())?;
                self.decode(storage.as_mut_slice(), bytes, encoding)?;
                storage
            }
            DType::Bool => {
                let bytes = self.growing::<u8>(bytes, encoding)?;
                Storage::from_vec(bytes.into_iter().map(|byte| byte != 0).collect())
            }
            _ => with_type!(dtype in [U8, I8, I16, I32, I64, F16, BF16, F32, F64, C64, C128], |T| {
                Storage::from_vec(self.growing::<T>(bytes, encoding)?)
            }),
        };
        let array = Dense::from_storage(storage, shape);
        if encoding.unsigned { widen(array) } else { Ok(array) }
    }

    /// Reads elements over others.
    pub(crate) fn elements(&mut self, encoding: Encoding, target: &mut [u8]) -> Result<()> {
        self.begin(target.len())?;
        self.decode(target, target.len(), encoding)
    }

    /// Counts so many bytes of a file as read, and gives where they start. The reader stays put.
    pub(crate) fn pass_over(&mut self, bytes: usize) -> Result<u64> {
        self.begin(bytes)?;
        self.offset += bytes as u64;
        Ok(self.item)
    }

    /// [`end`](Self::end) for a file that was [passed over](Self::pass_over).
    pub(crate) fn end_by_length(&mut self) -> Result<()> {
        self.item = self.offset;
        ensure!(!self.is_known_to_go_on(), Parse, "{GOES_ON}");
        Ok(())
    }

    /// Whether this is a file, of known length, with bytes left.
    pub(crate) fn is_known_to_go_on(&self) -> bool {
        self.len.is_some_and(|len| self.offset < len)
    }

    /// Checks that nothing is left. A stream that has a checksum verifies it now.
    pub(crate) fn end(&mut self) -> Result<()> {
        self.item = self.offset;
        let left = io::copy(&mut self.reader.take(1), &mut io::sink()).map_err(read_error)?;
        ensure!(left == 0, Parse, "{GOES_ON}");
        Ok(())
    }

    fn begin(&mut self, bytes: usize) -> Result<()> {
        self.item = self.offset;
        let left = self.len.map_or(u64::MAX, |len| len.saturating_sub(self.offset));
        ensure!(bytes as u64 <= left, Parse, "{}", cut_short(bytes, left));
        Ok(())
    }

    fn growing<T: Pod>(&mut self, bytes: usize, encoding: Encoding) -> Result<Vec<T>> {
        let (mut values, len) = (Vec::new(), bytes / size_of::<T>());
        while values.len() < len {
            let done = values.len();
            let step = (CHUNK_BYTES / size_of::<T>()).min(len - done);
            if values.capacity() < done + step {
                let mut room = len;
                while room / GROWTH >= done + step {
                    room /= GROWTH;
                }
                values.try_reserve_exact(room - done)?;
            }
            values.resize(done + step, T::zeroed());
            self.decode(bytemuck::cast_slice_mut(&mut values[done..]), bytes, encoding)?;
        }
        Ok(values)
    }

    fn decode(&mut self, part: &mut [u8], item_bytes: usize, encoding: Encoding) -> Result<()> {
        for chunk in part.chunks_mut(CHUNK_BYTES) {
            self.fill(chunk, item_bytes)?;
            encoding.to_native(chunk);
        }
        Ok(())
    }

    fn fill(&mut self, part: &mut [u8], item_bytes: usize) -> Result<()> {
        let filled = fill(self.reader, part)?;
        self.offset += filled as u64;
        ensure!(filled == part.len(), Parse, "{}", cut_short(item_bytes, self.offset - self.item));
        Ok(())
    }
}

fn cut_short(needed: usize, left: u64) -> String {
    format!("the file is cut short: {needed} bytes should follow, but only {left} do")
}

/// Reads until the buffer is full or the stream ends, and returns how far it got.
pub(crate) fn fill(reader: &mut dyn Read, buffer: &mut [u8]) -> Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match reader.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(read_error(error)),
        }
    }
    Ok(filled)
}

/// Turns the bits of unsigned integers into the next signed dtype.
fn widen(bits: Dense) -> Result<Dense> {
    match bits.dtype() {
        DType::I16 => bits.map(|bits: i16| i32::from(bits.cast_unsigned())),
        DType::I32 => bits.map(|bits: i32| i64::from(bits.cast_unsigned())),
        _ => {
            let too_large = bits.as_slice::<i64>()?.iter().find(|&&bits| bits < 0);
            if let Some(bits) = too_large {
                bail!(Unsupported, "the u64 value {} does not fit i64", bits.cast_unsigned());
            }
            Ok(bits)
        }
    }
}

fn swap_bytes(bytes: &mut [u8], dtype: DType) {
    match dtype.real().size() {
        2 => bytes.as_chunks_mut::<2>().0.iter_mut().for_each(|number| number.reverse()),
        4 => bytes.as_chunks_mut::<4>().0.iter_mut().for_each(|number| number.reverse()),
        8 => bytes.as_chunks_mut::<8>().0.iter_mut().for_each(|number| number.reverse()),
        _ => {}
    }
}

/// Writes the elements of an array on any device, in row-major order and little-endian.
pub(crate) fn write_elements(out: &mut dyn Write, array: &Dense) -> Result<()> {
    let mut host = array.to(&Device::cpu())?.contiguous()?;
    if cfg!(target_endian = "big") {
        swap_bytes(host.storage_mut()?.as_mut_slice(), array.dtype());
    }
    Ok(out.write_all(host.flat().as_slice())?)
}

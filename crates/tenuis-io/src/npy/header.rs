//! What stands before the elements: a magic string, a version, and a Python dictionary.

use std::io::Write;

use tenuis_core::{Result, bail, error};
use tenuis_dense::prelude::*;

use super::literal::Literal;
use crate::Limits;
use crate::binary::{Bytes, Encoding};

pub(super) const MAGIC: &[u8; 6] = b"\x93NUMPY";
/// The elements start at a multiple of this.
const ALIGNMENT: usize = 64;

/// NumPy's codes for a kind and a size.
const TYPES: &[(&str, Encoding)] = &[
    ("b1", Encoding::of(DType::Bool)),
    ("u1", Encoding::of(DType::U8)),
    ("i1", Encoding::of(DType::I8)),
    ("i2", Encoding::of(DType::I16)),
    ("i4", Encoding::of(DType::I32)),
    ("i8", Encoding::of(DType::I64)),
    ("u2", Encoding::unsigned(DType::I16)),
    ("u4", Encoding::unsigned(DType::I32)),
    ("u8", Encoding::unsigned(DType::I64)),
    ("f2", Encoding::of(DType::F16)),
    ("f4", Encoding::of(DType::F32)),
    ("f8", Encoding::of(DType::F64)),
    ("c8", Encoding::of(DType::C64)),
    ("c16", Encoding::of(DType::C128)),
];

#[derive(Debug)]
pub(crate) struct Header {
    /// The byte order, kind and size of an element, as in `<f4`.
    pub(crate) descr: String,
    pub(crate) fortran_order: bool,
    pub(crate) shape: Vec<usize>,
}

impl Header {
    pub(crate) fn of(array: &Dense) -> Result<Self> {
        Limits::ensure_writable_rank(array.ndim())?;
        let dtype = array.dtype();
        let known = TYPES.iter().find(|&&(_, encoding)| encoding == Encoding::of(dtype));
        let Some((code, _)) = known else { bail!(DType, "NumPy has no {dtype}; `cast` it to f32") };
        let descr = format!("{}{code}", if dtype.size() == 1 { '|' } else { '<' });
        Ok(Self { descr, fortran_order: false, shape: array.shape().to_vec() })
    }

    pub(crate) fn read(bytes: &mut Bytes<'_>) -> Result<Self> {
        match bytes.field::<6>()? {
            magic if magic == *MAGIC => {}
            [0x80, 2..=5, ..] => bail!(
                Unsupported,
                "this is a Python pickle, which can run code; save it with `numpy.save`"
            ),
            [b'P', b'K', ..] => bail!(Parse, "this is a zip archive; read it with `npz::read`"),
            _ => bail!(Parse, "this is not an .npy file, which starts with \\x93NUMPY"),
        }
        let len = match bytes.field()? {
            [1, 0] => u16::from_le_bytes(bytes.field()?).into(),
            [2 | 3, 0] => u32::from_le_bytes(bytes.field()?).into(),
            [major, minor] => bail!(Unsupported, "version {major}.{minor} of .npy is not known"),
        };
        Self::parse(&Literal::parse(&bytes.header(len)?, &bytes.limits)?)
    }

    fn parse(dictionary: &Literal) -> Result<Self> {
        let wrong = |key: &str, wanted: &str| error!(Parse, "the header's '{key}' is not {wanted}");
        let descr = match dictionary.get("descr") {
            Some(Literal::Text(descr)) => descr.clone(),
            Some(Literal::Sequence(_)) => bail!(
                Unsupported,
                "the array holds records; save each field as an array of its own"
            ),
            _ => return Err(wrong("descr", "a dtype")),
        };
        let Some(&Literal::Bool(fortran_order)) = dictionary.get("fortran_order") else {
            return Err(wrong("fortran_order", "True or False"));
        };
        let shape = match dictionary.get("shape") {
            Some(Literal::Sequence(lens)) => lens.iter().map(Literal::as_number).collect(),
            _ => None,
        };
        let shape = shape.ok_or_else(|| wrong("shape", "a tuple of lengths"))?;
        Ok(Self { descr, fortran_order, shape })
    }

    /// The kind and size of an element, and whether it is big-endian.
    pub(crate) fn code(&self) -> (&str, bool) {
        let code = self.descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(&self.descr);
        let is_native = !self.descr.starts_with(['<', '>']);
        (code, self.descr.starts_with('>') || (is_native && cfg!(target_endian = "big")))
    }

    pub(crate) fn encoding(&self) -> Result<Encoding> {
        let (code, big_endian) = self.code();
        if let Some(&(_, encoding)) = TYPES.iter().find(|&&(known, _)| known == code) {
            return Ok(Encoding { big_endian, ..encoding });
        }
        let contents = match code.as_bytes().first() {
            Some(b'O') => "pickled Python objects, which can run code when loaded",
            Some(b'U' | b'S' | b'a') => "text",
            Some(b'M' | b'm') => "dates or durations",
            Some(b'f' | b'c') => "floats of extended precision",
            _ => "elements of an unknown kind",
        };
        bail!(Unsupported, "the array holds {contents} ({:.20?}); save it as numbers", self.descr)
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> Result<()> {
        let lens: String = self.shape.iter().map(|len| format!("{len}, ")).collect();
        let order = if self.fortran_order { "True" } else { "False" };
        let (descr, lens) = (&self.descr, lens.trim_end());
        let text = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({lens}), }}");
        // The magic string, the version and the length come before the text, and a newline after.
        let before = MAGIC.len() + 4;
        let len = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before;
        out.write_all(&[&MAGIC[..], &[1, 0], &(len as u16).to_le_bytes()].concat())?;
        Ok(writeln!(out, "{text:width$}", width = len - 1)?)
    }
}

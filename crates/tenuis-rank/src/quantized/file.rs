//! A quantised table as named arrays, and as a file of them.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::{Tuple, named};
use tenuis_core::bail;
use tenuis_io::{Arrays, Sink, Source};

use super::{QuantizedTable, first_unbounded};

const VERSION: i64 = 1;

/// The name of a table that has a file to itself.
const ALONE: &str = "table";

impl QuantizedTable {
    /// Saves it as safetensors. A failure or a kill midway leaves an old file at that path whole.
    ///
    /// # Errors
    /// As for [`tenuis_io::save`].
    pub fn save<'a>(&self, sink: impl Into<Sink<'a>>) -> Result<()> {
        tenuis_io::save(sink, self.to_arrays(ALONE)?)
    }

    /// Loads what [`save`](Self::save) wrote, to the CPU.
    ///
    /// # Errors
    /// As for [`tenuis_io::load`] and [`from_arrays`](Self::from_arrays).
    pub fn load<'a>(source: impl Into<Source<'a>>) -> Result<Self> {
        Self::from_arrays(&tenuis_io::load(source)?, ALONE)
    }

    /// Its parts, without a copy, for a file that also holds other tables or weights.
    ///
    /// | Name | Holds |
    /// |---|---|
    /// | `NAME.quantized` | `i64`: the layout's version, the bits, and the columns |
    /// | `NAME.codes` | a row of `u8` for each row; in 4 bits, the first half of the columns is in the bytes' low halves |
    /// | `NAME.scalings` | `f32`: a scale and an offset for each row |
    pub fn to_arrays(&self, name: &str) -> Result<Vec<(String, Array)>> {
        let header = Dense::new([VERSION, self.bits.into(), self.width as i64])?;
        let parts = [("quantized", &header), ("codes", &self.codes), ("scalings", &self.scalings)];
        Ok(parts.map(|(part, array)| (format!("{name}.{part}"), array.into())).into())
    }

    /// The table whose parts [`to_arrays`](Self::to_arrays) named so.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if a part is missing,
    /// [`Parse`](tenuis_core::ErrorKind::Parse) if the parts do not fit, and
    /// [`Unsupported`](tenuis_core::ErrorKind::Unsupported) for a later version.
    pub fn from_arrays(arrays: &Arrays, name: &str) -> Result<Self> {
        let part = |part: &str, dtype: DType, fits: &dyn Fn(&[usize]) -> bool| {
            let array = arrays.get(&format!("{name}.{part}"))?;
            let (own, shape) = (array.dtype(), Tuple(array.shape()));
            match array.as_dense().filter(|_| own == dtype && fits(array.shape())) {
                Some(dense) => dense.contiguous(),
                None => {
                    bail!(Parse, "{name}.{part} is {own} {shape}, which does not fit the table")
                }
            }
        };
        named("QuantizedTable", || {
            let header = part("quantized", DType::I64, &|shape| shape.len() == 1)?;
            let (bits, width) = match *header.as_slice::<i64>()? {
                [VERSION, bits @ (4 | 8), width @ (1..)] => (bits as u32, width as usize),
                [version, ..] if version > VERSION => {
                    bail!(Unsupported, "{name} has version {version}, which a later tenuis wrote")
                }
                _ => bail!(Parse, "{name}.quantized is not a version, 8 or 4 bits, and a width"),
            };
            let bytes = width.div_ceil(8 / bits as usize);
            let codes = part("codes", DType::U8, &|shape| shape.get(1..) == Some(&[bytes]))?;
            let scalings = part("scalings", DType::F32, &|shape| shape == [codes.shape()[0], 2])?;
            let unbounded = first_unbounded(&scalings, bits)?;
            unbounded.map_or(Ok(Self { codes, scalings, bits, width }), |row| {
                bail!(Parse, "{name}.scalings is not finite in row {row}")
            })
        })
    }
}

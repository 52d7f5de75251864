//! Semi-structured matrices.

use tenuis_core::backend::{Tuple, element_count};
use tenuis_core::kernel::Storage;
use tenuis_core::{Result, Shape, bail, ensure};
use tenuis_dense::prelude::*;

use super::check::on_host;
use crate::Array;
use crate::format::{Format, Structure};
use crate::pattern::{GROUP, Grouped, PLACES_PER_BYTE, SLOTS_PER_BYTE, place_of};
use crate::sparse::Sparse;

/// A matrix that keeps two of every four elements along each row (2:4), or the transpose of one.
///
/// Its [`values`](Self::values) are `[rows, columns / 2]`, and its [`indices`](Self::indices) have
/// two bits for each, so one of `f16` takes 9/16 of its dense size. A matrix that is made from a
/// dtype of more than two bytes, such as `f32`, keeps one of every two. A short last group keeps as
/// many as a whole one, if it has them. The transpose has the same parts.
///
/// ```
/// use tenuis_sparse::prelude::*;
///
/// let weights = Dense::new([[1_i8, -7, 0, 4], [100, 100, 2, 3]])?;
/// let pruned = SemiStructured::prune(&weights)?;
/// assert_eq!(pruned.values(), &Dense::new([[-7_i8, 4], [100, 100]])?);
/// assert_eq!(pruned.matmul(&Dense::ones(4, DType::I8)?)?, Dense::new([-3_i32, 200])?);
/// # Ok::<(), tenuis_sparse::Error>(())
/// ```
#[derive(Clone)]
pub struct SemiStructured(pub(crate) Sparse);

impl SemiStructured {
    /// A matrix from its [`indices`](Self::indices) and [`values`](Self::values). Its transpose has
    /// the same, so the format says which way the groups go.
    ///
    /// # Errors
    /// [`Format`](crate::ErrorKind::Format) if the format is not semi-structured, the parts do not
    /// suit the shape, or the codes of a group do not ascend, and [`DType`](crate::ErrorKind::DType)
    /// unless the indices are `u8`.
    pub fn new(
        format: Format,
        indices: Dense,
        values: Dense,
        shape: impl Into<Shape>,
    ) -> Result<Self> {
        ensure_semi_structured(format)?;
        let shape = shape.into();
        let structure = Structure::plain(format, shape.len());
        structure.ensure_holds(&shape).map_err(|error| tenuis_core::error!(Format, "{error}"))?;
        let kept = values.shape().last().copied().unwrap_or(0);
        let pattern = Grouped::new(indices.contiguous()?, structure.lanes(&shape)[1], kept);
        let matrix = Self(Sparse::new(shape, structure, pattern, values));
        matrix.check_format(super::Check::Full).map(|()| matrix)
    }

    /// Keeps the elements of the largest magnitude in each group; see
    /// [`prune`](crate::Formats::prune).
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if it is not a matrix.
    pub fn prune(matrix: &Dense) -> Result<Self> {
        Array::from(matrix).prune(Format::SemiStructured)?.try_into()
    }

    /// The metadata: `u8`, of shape `[rows, columns.div_ceil(8)]`.
    ///
    /// A byte has the codes of four values, the first in its lowest two bits. Value `j` of a row is
    /// in column `j / 2 * 4 + code`. The two codes of a group ascend, and those after the last value
    /// name columns past the end.
    pub fn indices(&self) -> &Dense {
        self.0.pattern.indices()
    }

    /// The transpose, which shares both parts.
    ///
    /// # Errors
    /// None at present.
    pub fn t(&self) -> Result<Self> {
        self.0.transposed().map(Self)
    }

    /// One flat buffer on the host: the values row by row, in its byte order, and then the indices.
    ///
    /// # Errors
    /// [`Memory`](crate::ErrorKind::Memory) or [`Device`](crate::ErrorKind::Device).
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (values, indices) = (on_host(self.values())?, on_host(self.indices())?);
        Ok([values.flat().as_slice(), indices.flat().as_slice()].concat())
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote of a matrix with this format, dtype and shape.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn from_bytes(
        format: Format,
        bytes: &[u8],
        dtype: DType,
        [rows, columns]: [usize; 2],
    ) -> Result<Self> {
        ensure_semi_structured(format)?;
        let [lanes, places] = format.orient([rows, columns]);
        let shape = [lanes, places.div_ceil(PLACES_PER_BYTE)];
        let value_bytes = bytes.len().checked_sub(element_count(&shape)?);
        let fits = |&kept: &usize| element_count(&[lanes, kept, dtype.size()]).ok() == value_bytes;
        let (Some(kept), Some(split)) = (kept_choices(places).into_iter().find(fits), value_bytes)
        else {
            let len = bytes.len();
            bail!(Format, "{len} bytes are not a {rows} × {columns} {format} matrix of {dtype}")
        };
        // Any byte is a `u8`, but not a `bool`.
        let raw = if dtype == DType::Bool { DType::U8 } else { dtype };
        let mut values = Storage::zeros(raw, lanes * kept)?;
        values.as_mut_slice().copy_from_slice(&bytes[..split]);
        let values = Dense::from_storage(values, [lanes, kept]).cast(dtype)?;
        let indices = Dense::from_slice(&bytes[split..], shape)?;
        Self::new(format, indices, values, [rows, columns])
    }
}

fn ensure_semi_structured(format: Format) -> Result<()> {
    ensure!(format.is_semi_structured(), Format, "{format} is not a semi-structured format");
    Ok(())
}

/// How many values a lane has under either rule. They differ only by a short last group.
fn kept_choices(places: usize) -> [usize; 2] {
    [GROUP, 2].map(|run| Grouped::kept_of(places, run))
}

/// That the shapes, dtype and devices of the parts agree with the matrix's shape.
pub(super) fn check_parts(x: &Sparse, Grouped { codes, kept, .. }: &Grouped) -> Result<()> {
    let (values, [lanes, places]) = (x.values(), x.structure.lanes(&x.shape));
    codes.device().ensure_same(values.device(), "indices and values")?;
    ensure!(codes.dtype() == DType::U8, DType, "the indices are {}, not u8", codes.dtype());
    let wanted = [lanes, places.div_ceil(PLACES_PER_BYTE)];
    let (shape, given) = (&x.shape, Tuple(codes.shape()));
    ensure!(
        given.0 == wanted,
        Format,
        "shape {shape} needs indices of shape {wanted:?}, not {given}"
    );
    let (choices, given) = (kept_choices(places), Tuple(values.shape()));
    ensure!(
        given.0 == [lanes, *kept] && choices.contains(kept),
        Format,
        "shape {shape} needs values of shape [{lanes}, {}], not {given}",
        choices[usize::from(values.dtype().size() > 2)]
    );
    Ok(())
}

pub(super) fn check_codes(pattern: &Grouped, format: Format) -> Result<()> {
    let (codes, [lane_name, place_name]) =
        (on_host(&pattern.codes)?, format.orient(["row", "column"]));
    let lanes = codes.flat().as_slice::<u8>().chunks(codes.shape()[1].max(1));
    for (lane, codes) in lanes.enumerate() {
        for slot in (0..codes.len() * SLOTS_PER_BYTE).step_by(2) {
            let slots = [slot, slot + 1];
            let [first, second] = slots.map(|slot| place_of(slot, codes[slot / SLOTS_PER_BYTE]));
            let Grouped { places, kept, .. } = *pattern;
            ensure!(
                first < second
                    && [first < places, second < places] == slots.map(|slot| slot < kept),
                Format,
                "group {} of {lane_name} {lane} names {place_name}s {first} and {second}; they must \
                 ascend, and lie below {places} for the {kept} values alone",
                slot / 2
            );
        }
    }
    Ok(())
}

//! Embedding tables in 8 or 4 bits.

mod file;
mod pool;
mod rows;

use std::ops::Range;

use tenuis_autograd::nn::Bags;
use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;
use tenuis_core::kernel::parallel::ranges;
use tenuis_core::{Shape, bail, ensure};
use tenuis_dense::Indices;
use tenuis_dense::backend::{Backend, Primitive, iota};

use crate::check::{ensure_on, first_true, matrix_shape};

/// So many numbers are quantised at a time, which bounds the memory of the steps.
const NUMBERS_AT_ONCE: usize = 1 << 20;

/// A trained embedding table in 8 or 4 bits a number, for serving.
///
/// Each number is a whole *code*, and reads as the `f32` `code * scale + offset`. Each row has a
/// scale and an offset of its own, which spread the codes from its least number to its greatest. A
/// number is therefore off by at most a 510th of that range in 8 bits, and a 30th in 4.
///
/// ```
/// use tenuis_autograd::prelude::*;
/// use tenuis_rank::QuantizedTable;
///
/// let trained = Tensor::new([[0.0_f32, 7.2, 15.0], [-1.0, -1.0, -1.0]])?;
/// let table = QuantizedTable::new(&trained, 4)?;
/// assert_eq!(table.embedding([0], None)?, Tensor::new([[0.0_f32, 7.0, 15.0]])?);
///
/// let sum = table.embedding_bag(nn::Bags::new(&Tensor::new([0, 1])?), Aggregation::Sum)?;
/// assert_eq!(sum, Tensor::new([-1.0_f32, 6.0, 14.0])?);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct QuantizedTable {
    /// A contiguous row of bytes for each row. In 4 bits, their low halves hold the first half of
    /// the columns, and their high halves the rest.
    codes: Dense,
    /// Each row's scale and offset, as contiguous `f32`.
    scalings: Dense,
    bits: u32,
    width: usize,
}

impl QuantizedTable {
    /// Quantises a matrix of floats to 8 or 4 `bits`, on its device.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) for other `bits`, or for a row that holds NaN or ∞
    /// or whose range `f32` cannot hold; [`Shape`](tenuis_core::ErrorKind::Shape) unless it is a
    /// matrix with a column; and [`DType`](tenuis_core::ErrorKind::DType) unless it holds floats.
    pub fn new(table: impl Into<Array>, bits: u32) -> Result<Self> {
        let table: Array = table.into();
        named("QuantizedTable", || {
            let ([rows, width], dtype) = (matrix_shape("the table", table.shape())?, table.dtype());
            ensure!(matches!(bits, 4 | 8), Value, "there are tables of 8 and 4 bits, not {bits}");
            ensure!(dtype.is_float(), DType, "the table is {dtype}, not a float");
            ensure!(width > 0, Shape, "the table has no columns");
            let (mut codes, mut scalings) = (Vec::new(), Vec::new());
            // A table without rows is one empty block.
            for block in ranges(rows.max(1), NUMBERS_AT_ONCE.div_ceil(width)) {
                let numbers = table.narrow(block.start, block.len().min(rows), 0)?.to_dense()?;
                let parts = quantize(&numbers.into_dense()?.cast(DType::F32)?, bits, block.start)?;
                codes.push(parts.0);
                scalings.push(parts.1);
            }
            let [codes, scalings] = [codes, scalings].map(|x| Dense::concat(&x, 0)?.contiguous());
            Ok(Self { codes: codes?, scalings: scalings?, bits, width })
        })
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.codes.shape()[0], self.width]
    }

    /// The bits of a code: 8 or 4.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// The bytes that it takes: those of the codes, and 8 for each row.
    pub fn nbytes(&self) -> usize {
        self.codes.shape()[0] * (self.codes.shape()[1] + size_of::<[f32; 2]>())
    }

    /// Where it lives.
    pub fn device(&self) -> &Device {
        self.codes.device()
    }

    /// The table on a device.
    pub fn to(&self, device: &Device) -> Result<Self> {
        Ok(Self { codes: self.codes.to(device)?, scalings: self.scalings.to(device)?, ..*self })
    }

    /// The whole table as `f32`.
    pub fn dequantize(&self) -> Result<Tensor> {
        named("dequantize", || self.decode(Dense::contiguous).map(Tensor::from))
    }

    /// The `f32` row for each of `ids`, as [`nn::embedding`] gives it.
    ///
    /// # Errors
    /// [`Index`](tenuis_core::ErrorKind::Index) for an id that is neither a row nor `padding`, and
    /// [`DType`](tenuis_core::ErrorKind::DType) unless the ids are integers.
    pub fn embedding(&self, ids: impl Indices<Tensor>, padding: Option<i64>) -> Result<Tensor> {
        named("embedding", || {
            let ids = ids.into_array(self.device())?;
            let list = self.listed(&ids)?;
            let rows = match self.device().is_cpu() {
                true => rows::lookup(self, &list, padding)?,
                false => self.lookup_by_definition(&list, padding)?,
            };
            rows.reshape(Shape::from([ids.shape(), &[self.width]].concat())).map(Tensor::from)
        })
    }

    /// The sum, mean or extreme of the rows in each bag, as [`nn::embedding_bag`] gives it.
    ///
    /// # Errors
    /// As for [`embedding`](Self::embedding) and [`nn::embedding_bag`].
    pub fn embedding_bag(&self, bags: Bags<'_, Tensor>, how: Aggregation) -> Result<Tensor> {
        named("embedding_bag", || {
            let (ids, padding) = bags.ids();
            let (list, weights) = (self.listed(ids)?, bags.flat_weights(DType::F32)?);
            let adds = matches!(how, Aggregation::Sum | Aggregation::Mean);
            if !adds || !self.device().is_cpu() || weights.iter().any(Tensor::requires_grad) {
                return self.pool_by_definition(bags, how);
            }
            let (mut shape, offsets) = bags.layout()?;
            let offsets = offsets.elements()?.contiguous()?;
            let weights = weights.map(|weights| weights.elements()?.contiguous()).transpose()?;
            let bags = pool::Bags {
                ids: &list,
                offsets: offsets.as_slice()?,
                weights: weights.as_ref().map(Dense::as_slice).transpose()?,
                padding,
                averages: how == Aggregation::Mean,
            };
            shape.push(self.width);
            pool::pool(self, bags)?.reshape(Shape::from(shape)).map(Tensor::from)
        })
    }

    /// The numbers of some neighbouring rows.
    pub(crate) fn block(&self, rows: Range<usize>) -> Result<Dense> {
        match self.device().is_cpu() {
            true => rows::block(self, rows),
            false => self.decode(|part| part.narrow(rows.start, rows.len(), 0)),
        }
    }

    /// The ids as a contiguous vector of `i32` or `i64`.
    fn listed(&self, ids: &Tensor) -> Result<Dense> {
        ensure!(ids.dtype().is_integer(), DType, "the ids are {}; `cast` them", ids.dtype());
        ensure_on(self.device(), "the ids", ids.device())?;
        ids.elements()?.cast(ids.dtype().promote(DType::I32))?.flatten()?.contiguous()
    }

    /// The numbers of the rows that `pick` takes of each part.
    fn decode(&self, pick: impl Fn(&Dense) -> Result<Dense>) -> Result<Dense> {
        let (mut codes, scalings) = (pick(&self.codes)?, pick(&self.scalings)?);
        if self.bits == 4 {
            let halves = [codes.remainder(16)?, codes.floor_divide(16)?];
            codes = Dense::concat(&halves, 1)?.narrow(0, self.width, 1)?;
        }
        codes.try_mul(scalings.narrow(0, 1, 1)?)?.try_add(scalings.narrow(1, 1, 1)?)
    }

    fn lookup_by_definition(&self, ids: &Dense, padding: Option<i64>) -> Result<Dense> {
        let rows_at = |ids: &Dense| {
            let check = Primitive::Positions { op: "ids", len: self.shape()[0], wrap: false };
            let ids = Dense::apply(check, &[ids])?;
            self.decode(|part| part.take(&ids, 0))
        };
        let Some(padding) = padding else { return rows_at(ids) };
        let real = ids.cast(DType::I64)?.not_equal(padding)?.flat_nonzero()?;
        let zeros = Dense::zeros([ids.size()?, self.width], (DType::F32, self.device()))?;
        zeros.index_add(&real, &rows_at(&ids.take(&real, 0)?)?, 0)
    }

    /// Pools a table that has a decoded row for each id.
    fn pool_by_definition(&self, bags: Bags<'_, Tensor>, how: Aggregation) -> Result<Tensor> {
        let (ids, padding) = bags.ids();
        let rows = self.embedding(&ids.flatten()?, padding)?;
        let mut places = iota::<Tensor>(ids.size()?, ids.device())?.reshape(ids.shape())?;
        if let Some(padding) = padding {
            places = ids.densified()?.cast(DType::I64)?.equal(padding)?.if_else(-1, places)?;
        }
        nn::embedding_bag(&rows, bags.with_ids(&places, padding.map(|_| -1)), how)
    }
}

/// The codes and scalings of some rows, the first of which has the number `first`.
fn quantize(numbers: &Dense, bits: u32, first: usize) -> Result<(Dense, Dense)> {
    let (top, offsets) = ((1 << bits) - 1, numbers.min(keepdims(1))?);
    let scales = numbers.max(keepdims(1))?.try_sub(&offsets)?.try_div(top)?;
    let scalings = Dense::concat(&[&scales, &offsets], 1)?;
    if let Some(row) = first_unbounded(&scalings, bits)? {
        bail!(Value, "row {} holds NaN or ∞, or has a range past that of f32", first + row);
    }
    let steps = numbers.try_sub(offsets)?.try_div(scales.equal(0)?.if_else(1, &scales)?)?;
    let codes = steps.round()?.minimum(top)?.cast(DType::U8)?;
    if bits == 8 {
        return Ok((codes, scalings));
    }
    let (width, half) = (numbers.shape()[1], numbers.shape()[1].div_ceil(2));
    let high = codes.narrow(half, width - half, 1)?.pad([(0, 0), (0, width % 2)], 0)?;
    Ok((high.try_mul(16)?.try_add(codes.narrow(0, half, 1)?)?, scalings))
}

/// The first row whose greatest code is no finite number.
fn first_unbounded(scalings: &Dense, bits: u32) -> Result<Option<usize>> {
    let tops = scalings.select(0, 1)?.try_mul((1 << bits) - 1)?.try_add(scalings.select(1, 1)?)?;
    first_true(&tops.isfinite()?.logical_not()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoding_agrees_with_its_definition() -> Result<()> {
        let rng = &mut fastrand::Rng::with_seed(0);
        for (bits, padding) in [(4, None), (8, None), (4, Some(-7)), (8, Some(3))] {
            let table = QuantizedTable::new(Dense::from_fn([9, 37], |_| rng.f32())?, bits)?;
            let ids = Dense::new([8, 0, padding.unwrap_or(1), 8])?;
            assert_eq!(
                rows::lookup(&table, &ids, padding)?,
                table.lookup_by_definition(&ids, padding)?
            );
            assert_eq!(rows::block(&table, 2..9)?, table.decode(|part| part.narrow(2, 7, 0))?);
        }
        Ok(())
    }
}

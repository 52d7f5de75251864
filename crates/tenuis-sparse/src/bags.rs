//! Bags of rows of a table: lists of ids, which may repeat and come in any order.

use tenuis_core::{DType, Result, ensure};
use tenuis_dense::backend::{Type, runs_of};

use crate::format::{Signature, Structure};

/// An operation on bags. All but `Offsets` take a float matrix, a vector of integer ids, valid
/// offsets into that, and a weight for each id. They pass over ids that equal `padding`, refuse
/// others outside the table, and give the matrix's dtype widened.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the variants' docs explain their fields")]
pub enum BagOp {
    /// Integers as `i64`, or an error unless they rise from 0 to `len`.
    Offsets { len: usize },
    /// For each bag, the weighted sum of its rows of the table.
    Sum { padding: Option<i64> },
    /// The transpose of `Sum`: from a row for each bag to a row-sparse table with so many `rows`.
    Spread { rows: usize, padding: Option<i64> },
    /// For each id, the dot product of its row of the table and its bag's row of a matrix, which
    /// takes the place of the weights.
    Dots { padding: Option<i64> },
    /// The CSR matrix of bags by rows of the table, with a one wherever a bag has a row. It reads
    /// neither the table nor the weights.
    Members { padding: Option<i64> },
}

impl BagOp {
    pub(crate) fn result(self, inputs: &[Signature]) -> Result<(Type, Structure)> {
        let [first, ids, offsets, weights] = inputs else {
            let offsets = &inputs[0].ty;
            runs_of(&offsets.shape, offsets.dtype)?;
            return Ok((offsets.clone().with_dtype(DType::I64), Structure::DENSE));
        };
        let [matrix, ids, offsets, weights] = [first, ids, offsets, weights].map(|x| &x.ty);
        let bags = runs_of(&offsets.shape, offsets.dtype)?;
        let require = |holds: bool, Type { dtype, shape, .. }: &Type, due: &str| {
            ensure!(holds, Value, "{dtype} {shape} is not {due}");
            Ok(())
        };
        require(matrix.dtype.is_float() && matrix.shape.len() == 2, matrix, "a matrix of floats")?;
        require(ids.dtype.is_integer() && ids.shape.len() == 1, ids, "a vector of ids")?;
        if let Self::Dots { .. } = self {
            let has_rows = weights.dtype.is_float() && *weights.shape == [bags, matrix.shape[1]];
            require(has_rows, weights, "a row for each bag")?;
            return Ok((ids.clone().with_dtype(matrix.dtype.widened()), Structure::DENSE));
        }
        let has_weights = weights.dtype.is_float() && weights.shape == ids.shape;
        require(has_weights, weights, "a weight for each id")?;
        let (shape, structure) = match self {
            Self::Spread { rows, .. } => {
                require(matrix.shape[0] == bags, matrix, "a row for each bag")?;
                ([rows, matrix.shape[1]], Structure::ROWS)
            }
            Self::Members { .. } => ([bags, matrix.shape[0]], Structure::CSR),
            _ => ([bags, matrix.shape[1]], Structure::DENSE),
        };
        Ok((matrix.with_shape(shape).with_dtype(matrix.dtype.widened()), structure))
    }
}

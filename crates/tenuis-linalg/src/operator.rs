//! A checked matrix of any format, which solvers know only by its products with blocks.

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;
use tenuis_core::bail;

use crate::{block, check};

/// The caller's matrix is `matrix × scale`.
pub(crate) struct Operator {
    pub(crate) matrix: Array,
    /// 1, unless the squares of the elements are in danger of overflow or underflow.
    pub(crate) scale: f64,
}

impl Operator {
    /// Demands finite elements.
    pub(crate) fn new(name: &str, matrix: &Array, dtype: DType) -> Result<Self> {
        let matrix = matrix.coalesce()?.cast(dtype)?;
        let (magnitude, epsilon) = (check::magnitude(name, &matrix)?, block::epsilon(dtype));
        if magnitude == 0.0 || (epsilon..epsilon.recip()).contains(&magnitude) {
            return Ok(Self { matrix, scale: 1.0 });
        }
        // Dividing by a power of two rounds nothing.
        let scale = magnitude.log2().floor().min(f64::from(f64::MAX_EXP - 1)).exp2();
        Ok(Self { matrix: matrix.try_div(scale)?, scale })
    }

    /// Demands a symmetric matrix too.
    pub(crate) fn symmetric(name: &str, matrix: &Array, dtype: DType) -> Result<Self> {
        let side = check::square(name, matrix)?;
        let operator = Self::new(name, matrix, dtype)?;
        if side > 0
            && let Some([row, column]) = operator.asymmetry()?
        {
            let element = |at| matrix.cast(dtype)?.get::<f64>(at);
            let (here, there) = (element([row, column])?, element([column, row])?);
            bail!(
                Value,
                "{name} must be symmetric, but has {here:?} at [{row}, {column}] and {there:?} at \
                 [{column}, {row}]; if they are meant to be equal, use `(&a + a.t()?) / 2`"
            )
        }
        Ok(operator)
    }

    pub(crate) fn transposed(&self) -> Result<Self> {
        Ok(Self { matrix: self.matrix.t()?, scale: self.scale })
    }

    pub(crate) fn times(&self, x: &Dense) -> Result<Dense> {
        self.matrix.matmul(&x.clone().into())?.into_dense()
    }

    /// The diagonal, as a column.
    pub(crate) fn diagonal(&self) -> Result<Dense> {
        self.matrix.diagonal(0)?.into_dense()?.unsqueeze(1)
    }

    /// By how much it lengthens a random vector, and so a vector's rounding errors.
    ///
    /// It is kept near the size of a typical row: a few huge ones, such as penalties on the
    /// diagonal, must not pass every residual off as rounding.
    pub(crate) fn gain(&self, generator: &mut Generator) -> Result<f64> {
        let probe = block::random(generator, [self.matrix.shape()[1], 4], &self.matrix)?;
        let squares = self.times(&probe)?.square()?.mean(1)?;
        let sorted = squares.masked_select(&squares.greater(0)?)?.sort(0)?;
        let median = match sorted.shape()[0] {
            0 => 0.0,
            len => sorted.get::<f64>([len / 2])?,
        };
        Ok(squares.mean(..)?.item::<f64>()?.min(1e8 * median).sqrt())
    }

    /// A position whose mirror image differs by more than rounding explains.
    ///
    /// Each element is judged by the size of its own row and column, so that a few huge ones hide
    /// nothing elsewhere.
    fn asymmetry(&self) -> Result<Option<[usize; 2]>> {
        let tolerance = block::epsilon(self.matrix.dtype()).powf(2.0 / 3.0);
        // Two products cost far less than the comparison of elements, and mostly settle it.
        let probe =
            block::random(&mut Generator::new(0), [self.matrix.shape()[0], 1], &self.matrix)?;
        if self.times(&probe)?.allclose(&self.transposed()?.times(&probe)?, tolerance, 0.0)? {
            return Ok(None);
        }
        let a = match self.matrix.is_sparse() {
            true => self.matrix.to_hybrid(Format::Csr, 0)?,
            false => self.matrix.clone(),
        };
        let sizes = a.abs()?.max(1)?.maximum(a.abs()?.max(0)?)?.sqrt()?;
        let sizes = sizes.greater(0)?.if_else(&sizes, 1)?;
        let gaps = a.try_sub(a.t()?)?.abs()?.try_div(&sizes)?.try_div(sizes.unsqueeze(1)?)?;
        let differs = gaps.greater(tolerance)?;
        if !differs.any(..)?.item::<bool>()? {
            return Ok(None);
        }
        check::first_position(&differs).map(|at| Some([at[0], at[1]]))
    }
}

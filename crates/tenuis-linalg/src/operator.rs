//! A checked matrix of any format, which solvers know only by its products with blocks.

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;
use tenuis_core::bail;
use tenuis_sparse::kernel::noted;

use crate::{block, check};

/// What is asked of a matrix in some dtype. A sparse one keeps the answers.
#[derive(PartialEq)]
enum Question {
    Magnitude(DType),
    Symmetry(DType),
}

/// The caller's matrix is `matrix × scale`.
pub(crate) struct Operator {
    pub(crate) matrix: Array,
    /// 1, unless the squares of the elements are in danger of overflow or underflow.
    pub(crate) scale: f64,
}

impl Operator {
    /// Demands finite elements.
    pub(crate) fn new(name: &str, given: &Array, dtype: DType) -> Result<Self> {
        let (matrix, epsilon) = (given.coalesce()?.cast(dtype)?, block::epsilon(dtype));
        let magnitude =
            noted(given, Question::Magnitude(dtype), || check::magnitude(name, &matrix))?;
        if magnitude == 0.0 || (epsilon..epsilon.recip()).contains(&magnitude) {
            return Ok(Self { matrix, scale: 1.0 });
        }
        // Dividing by a power of two rounds nothing.
        let scale = magnitude.log2().floor().min(f64::from(f64::MAX_EXP - 1)).exp2();
        Ok(Self { matrix: matrix.try_div(scale)?, scale })
    }

    /// Demands a square matrix too.
    pub(crate) fn square(name: &str, matrix: &Array, dtype: DType) -> Result<Self> {
        check::square(name, matrix)?;
        Self::new(name, matrix, dtype)
    }

    /// Demands a symmetric matrix too.
    pub(crate) fn symmetric(name: &str, matrix: &Array, dtype: DType) -> Result<Self> {
        let operator = Self::square(name, matrix, dtype)?;
        // The transpose has the same gaps, so it may share the answer.
        if matrix.shape()[0] > 0
            && let Some([row, column]) =
                noted(matrix, Question::Symmetry(dtype), || operator.asymmetry())?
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
        let a = match self.matrix.is_sparse() {
            true => self.matrix.to_hybrid(Format::Csr, 0)?,
            false => self.matrix.clone(),
        };
        if self.is_plainly_symmetric(&a, tolerance)? {
            return Ok(None);
        }
        let sizes = a.abs()?.max(1)?.maximum(a.abs()?.max(0)?)?.sqrt()?;
        let sizes = sizes.greater(0)?.if_else(&sizes, 1)?;
        let gaps = a.try_sub(a.t()?)?.abs()?.try_div(&sizes)?.try_div(sizes.unsqueeze(1)?)?;
        let differs = gaps.greater(tolerance)?;
        if !differs.any(..)?.item::<bool>()? {
            return Ok(None);
        }
        check::first_position(&differs).map(|at| Some([at[0], at[1]]))
    }

    /// Whether two products show that no gap is beyond the tolerance. `a` is the matrix by rows.
    ///
    /// The probe is scaled as the gaps are, so each adds at least its own size to its row's
    /// difference. Those of a row could cancel only by chance.
    fn is_plainly_symmetric(&self, a: &Array, tolerance: f64) -> Result<bool> {
        let sizes = a.abs()?.max(keepdims(1))?.densified()?.into_dense()?.sqrt()?;
        let noise = block::random(&mut Generator::new(0), [a.shape()[0], 1], a)?;
        let probe = noise.try_add(noise.sign()?)?.try_div(sizes.greater(0)?.if_else(&sizes, 1)?)?;
        let gaps = self.times(&probe)?.try_sub(self.transposed()?.times(&probe)?)?;
        gaps.abs()?.less_equal(sizes.try_mul(tolerance)?)?.all(..)?.item()
    }
}

//! Cheap approximations of a matrix's inverse.

use std::fmt;
use std::sync::Arc;

use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::ensure;

use crate::check;
use crate::operator::Operator;

/// An approximation of a matrix's *inverse*. It must be symmetric and positive definite, except for
/// [`BiCgStab`](crate::BiCgStab).
///
/// It changes how soon a solver converges, not what to, so no gradient flows to it.
#[derive(Clone)]
pub struct Preconditioner(Kind);

#[derive(Clone)]
enum Kind {
    Jacobi,
    Matrix(Array),
    Function(Arc<Function>),
}

type Function = dyn Fn(&Tensor) -> Result<Tensor> + Send + Sync;

/// A preconditioner for one operator, as a map of blocks.
pub(crate) type Prepared<'a> = Box<dyn Fn(&Dense) -> Result<Dense> + 'a>;

const NAME: &str = "the preconditioner";

impl Preconditioner {
    /// Divides by the magnitudes of the matrix's diagonal. It helps when rows differ in scale.
    pub fn jacobi() -> Self {
        Self(Kind::Jacobi)
    }

    /// Multiplies by a matrix of any format.
    pub fn matrix(inverse: impl Into<Array>) -> Self {
        Self(Kind::Matrix(inverse.into()))
    }

    /// Calls a function with a dense matrix whose columns are residuals, in the solver's dtype and
    /// on its device. It must return the same shape.
    pub fn from_fn(apply: impl Fn(&Tensor) -> Result<Tensor> + Send + Sync + 'static) -> Self {
        Self(Kind::Function(Arc::new(apply)))
    }

    /// One for the transposed matrix. A function cannot be transposed, and serves as it is.
    pub(crate) fn transposed(self) -> Result<Self> {
        if let Kind::Matrix(inverse) = &self.0 { inverse.t().map(Self::matrix) } else { Ok(self) }
    }

    pub(crate) fn prepare<'a>(
        &'a self,
        a: &'a Operator,
        is_symmetric: bool,
    ) -> Result<Prepared<'a>> {
        Ok(match &self.0 {
            Kind::Jacobi => {
                let sizes = a.diagonal()?.abs()?;
                let inverse = sizes.greater(0)?.if_else(&sizes, 1)?.pow(-1)?;
                Box::new(move |x| x.try_mul(&inverse))
            }
            Kind::Matrix(inverse) => {
                check::companion(NAME, inverse, &a.matrix)?;
                check::working_dtype(inverse.dtype())?;
                let checked = if is_symmetric { Operator::symmetric } else { Operator::square };
                let inverse = checked(NAME, inverse, a.matrix.dtype())?;
                Box::new(move |x| inverse.times(x))
            }
            Kind::Function(apply) => Box::new(move |x| {
                let y =
                    no_grad(|| apply(&x.clone().into())).map_err(|error| error.context(NAME))?;
                let (given, got) = (Tuple(x.shape()), Tuple(y.shape()));
                ensure!(given.0 == got.0, Shape, "{NAME} turned shape {given} into {got}");
                let y = check::columns("the preconditioner's result", y.as_array(), &a.matrix)?;
                // The operator's inverse is that of the caller's matrix times the scale.
                if a.scale == 1.0 { Ok(y) } else { y.try_mul(a.scale) }
            }),
        })
    }
}

impl fmt::Debug for Preconditioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            Kind::Jacobi => "Preconditioner::jacobi()",
            Kind::Matrix(_) => "Preconditioner::matrix(..)",
            Kind::Function(_) => "Preconditioner::from_fn(..)",
        })
    }
}

//! Low-rank, eigenvalue and linear solvers.

use pyo3::prelude::*;
use pyo3::types::PyString;
use tenuis::linalg::{self as library, BiCgStab, Cg, Lobpcg, LowRank, Preconditioner, Which};

use crate::args::{argument, choice, hint, with};
use crate::call::{carry, raise, run};
use crate::convert::import;
use crate::operations::functions;
use crate::value::Value;

/// `"jacobi"`, a matrix that approximates the inverse, or a function that multiplies by one.
pub(crate) struct Inverse(Preconditioner);

argument!(Inverse, hint!("Preconditioner"), |object| {
    if let Ok(name) = object.cast::<PyString>() {
        choice("preconditioner", name.to_str()?, &[("jacobi", ())]).map_err(raise)?;
        return Ok(Self(Preconditioner::jacobi()));
    }
    if !object.is_callable() {
        return import(&object)?.tensor().map(|it| Self(Preconditioner::matrix(it))).map_err(raise);
    }
    let function = object.to_owned().unbind();
    Ok(Self(Preconditioner::from_fn(move |residuals| {
        let call =
            |py: Python<'_>| import(&function.bind(py).call1((Value::from(residuals.clone()),))?);
        Python::attach(call).map_err(carry)?.tensor()
    })))
});

/// The approximation `u @ diag(s) @ v.T` of a matrix.
#[pyclass(module = "tenuis.linalg", frozen, get_all, new = "from_fields")]
#[derive(Clone)]
pub(crate) struct Svd {
    /// Orthonormal left singular vectors, as columns.
    u: Value,
    /// The singular values, largest first.
    s: Value,
    /// Orthonormal right singular vectors, as columns.
    v: Value,
    /// How many power iterations ran.
    iterations: usize,
    /// Whether a tolerance was set and met.
    converged: bool,
}

impl From<library::Svd> for Svd {
    fn from(library::Svd { u, s, v, iterations, converged, .. }: library::Svd) -> Self {
        Self { u: u.into(), s: s.into(), v: v.into(), iterations, converged }
    }
}

/// Principal components.
#[pyclass(module = "tenuis.linalg", frozen)]
pub(crate) struct Pca(library::Pca);

#[pymethods]
impl Pca {
    /// The mean of the samples.
    #[getter]
    fn mean(&self) -> Value {
        self.0.mean.clone().into()
    }

    /// The samples' variance along each component.
    #[getter]
    fn variances(&self) -> Value {
        self.0.variances.clone().into()
    }

    /// That of the samples less their mean. The components are the columns of its `v`.
    #[getter]
    fn svd(&self) -> Svd {
        self.0.svd.clone().into()
    }

    /// The coordinates of samples along the components. Sparse ones are not made dense on the way.
    fn transform(&self, py: Python<'_>, samples: Value) -> PyResult<Value> {
        run(py, || self.0.transform(&samples.tensor()?).map(Value::from))
    }
}

/// Solutions of `a @ x == value * (mass @ x)`.
#[pyclass(module = "tenuis.linalg", frozen, get_all, new = "from_fields")]
pub(crate) struct Eigenpairs {
    /// The eigenvalues, the most extreme first.
    values: Value,
    /// The eigenvectors, as columns.
    vectors: Value,
    /// The norm of each pair's residual.
    residuals: Vec<f64>,
    /// How many iterations ran.
    iterations: usize,
    /// Whether every pair met the tolerance.
    converged: bool,
}

fn low_rank(
    oversampling: Option<usize>,
    iterations: Option<usize>,
    tolerance: Option<f64>,
    seed: u64,
) -> LowRank {
    with!(LowRank::new().seed(seed), oversampling, iterations, tolerance)
}

/// The settings that the two linear solvers share.
macro_rules! solve {
    ($solver:ty, $a:ident, $b:ident, $start:ident, $preconditioner:ident, $($setting:ident),+) => {{
        let start = $start.map(|start| start.tensor()).transpose()?;
        let (start, preconditioner) = (start.as_ref(), $preconditioner.map(|it| it.0));
        with!(<$solver>::new(), start, preconditioner, $($setting),+).solve(&$a, &$b)
    }};
}

functions! {
    /// Low-rank, eigenvalue and linear solvers for matrices of any format.
    mod linalg exports Eigenpairs, Pca, Svd;

    /// The `rank` largest singular values and their vectors, by a randomised search.
    ///
    /// It carries 10 more vectors and takes 4 iterations, or with a tolerance as many as that
    /// needs.
    fn svd_lowrank(
        a: Value,
        rank: usize,
        oversampling: Option<usize> = None,
        iterations: Option<usize> = None,
        tolerance: Option<f64> = None,
        seed: u64 = 0,
    ) -> Svd {
        low_rank(oversampling, iterations, tolerance, seed).svd(&*a.peek()?, rank).map(Svd::from)
    }

    /// The `rank` principal components of samples in rows; see `svd_lowrank`. Sparse ones stay
    /// sparse.
    fn pca_lowrank(
        samples: Value,
        rank: usize,
        oversampling: Option<usize> = None,
        iterations: Option<usize> = None,
        tolerance: Option<f64> = None,
        seed: u64 = 0,
    ) -> Pca {
        low_rank(oversampling, iterations, tolerance, seed).pca(&*samples.peek()?, rank).map(Pca)
    }

    /// `count` eigenpairs from the `"smallest"` or `"largest"` end of a symmetric matrix's
    /// spectrum.
    ///
    /// Running out of iterations is no error: look at the result's `converged`.
    fn lobpcg(
        a: Value,
        count: usize,
        which: &str,
        mass: Option<Value> = None,
        preconditioner: Option<Inverse> = None,
        start: Option<Value> = None,
        tolerance: Option<f64> = None,
        iterations: Option<usize> = None,
        seed: u64 = 0,
    ) -> Eigenpairs {
        let which =
            choice("which", which, &[("smallest", Which::Smallest), ("largest", Which::Largest)])?;
        let [mass, start] = [mass, start].map(|it| it.map(|it| it.tensor()).transpose());
        let (mass, start) = (mass?, start?);
        let (mass, start, preconditioner) =
            (mass.as_ref(), start.as_ref(), preconditioner.map(|it| it.0));
        let solver =
            with!(Lobpcg::new().seed(seed), mass, start, preconditioner, tolerance, iterations);
        let library::Eigenpairs { values, vectors, residuals, iterations, converged, .. } =
            solver.run(&*a.peek()?, count, which)?;
        Ok(Eigenpairs {
            values: values.into(),
            vectors: vectors.into(),
            residuals,
            iterations,
            converged,
        })
    }

    /// Solves `a @ x == b` for a symmetric, positive definite `a`, and a vector or each column of a
    /// matrix. It is differentiable. Not to converge is an error.
    fn cg(
        a: Value,
        b: Value,
        start: Option<Value> = None,
        preconditioner: Option<Inverse> = None,
        tolerance: Option<f64> = None,
        iterations: Option<usize> = None,
    ) -> Value {
        solve!(Cg, a, b, start, preconditioner, tolerance, iterations)
    }

    /// Like `cg`, for any square, regular `a`.
    fn bicgstab(
        a: Value,
        b: Value,
        start: Option<Value> = None,
        preconditioner: Option<Inverse> = None,
        tolerance: Option<f64> = None,
        iterations: Option<usize> = None,
    ) -> Value {
        solve!(BiCgStab, a, b, start, preconditioner, tolerance, iterations)
    }
}

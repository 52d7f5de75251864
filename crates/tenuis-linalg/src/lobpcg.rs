//! Extreme eigenpairs, by the locally optimal block preconditioned conjugate gradient method
//! (Knyazev, 2001).
//!
//! Each iteration finds the best vectors in the span of the current ones, their last steps and
//! their preconditioned residuals. The steps are made orthogonal to the vectors in the small
//! projected problem, which keeps that span well conditioned up to convergence (Duersch, Shao, Yang
//! and Gu, 2018). Products with the matrices are taken afresh each time, so that no error builds up.

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;
use tenuis_core::ensure;

use crate::basis::{Basis, Quality};
use crate::operator::Operator;
use crate::{Preconditioner, block, check, small};

/// `count` eigenpairs from one end of a symmetric matrix's spectrum, with the default [`Lobpcg`].
///
/// ```
/// use tenuis_autograd::prelude::*;
/// use tenuis_linalg::{Which, lobpcg};
///
/// let a = Tensor::arange(1, 101, 1, DType::F64)?.to_coo()?.diag(0)?;
/// let pairs = lobpcg(&a, 2, Which::Largest)?;
/// assert!(pairs.converged && pairs.values.allclose(&Tensor::new([100.0, 99.0])?, 1e-12, 0.0)?);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// As [`Lobpcg::run`].
pub fn lobpcg(a: &Tensor, count: usize, which: Which) -> Result<Eigenpairs> {
    Lobpcg::new().run(a, count, which)
}

/// An end of the spectrum. Signs count: -5 is smaller than 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Which {
    /// The smallest eigenvalues, ascending.
    Smallest,
    /// The largest eigenvalues, descending.
    Largest,
}

/// Solutions of `a x = λ b x`, where `b` is the [`mass`](Lobpcg::mass) or the identity.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "they may not have converged"]
pub struct Eigenpairs {
    /// The eigenvalues, the most extreme first.
    pub values: Tensor,
    /// The eigenvectors as columns, with `xᵀ b x = I`. The element of largest magnitude in each is
    /// positive.
    pub vectors: Tensor,
    /// `‖a x - λ b x‖` for each pair.
    pub residuals: Vec<f64>,
    /// How many iterations ran.
    pub iterations: usize,
    /// Whether every pair met the [`tolerance`](Lobpcg::tolerance).
    pub converged: bool,
}

/// The settings of the eigensolver.
#[derive(Clone, Debug)]
#[must_use]
pub struct Lobpcg {
    mass: Option<Tensor>,
    preconditioner: Option<Preconditioner>,
    start: Option<Tensor>,
    tolerance: Option<f64>,
    iterations: usize,
    seed: u64,
}

impl Default for Lobpcg {
    fn default() -> Self {
        let (mass, preconditioner, start) = (None, None, None);
        Self { mass, preconditioner, start, tolerance: None, iterations: 1000, seed: 0 }
    }
}

impl Lobpcg {
    /// The standard problem from a random start with the seed 0, in at most 1000 iterations.
    pub fn new() -> Self {
        Self::default()
    }

    /// Solves `a x = λ b x` for a symmetric, positive definite `b`.
    pub fn mass(self, b: &Tensor) -> Self {
        Self { mass: Some(b.clone()), ..self }
    }

    /// Speeds up the search. An approximate inverse of the matrix suits the smallest eigenvalues.
    pub fn preconditioner(self, preconditioner: Preconditioner) -> Self {
        Self { preconditioner: Some(preconditioner), ..self }
    }

    /// Starts from a vector, or the columns of a matrix. Random ones make up the number.
    pub fn start(self, vectors: &Tensor) -> Self {
        Self { start: Some(vectors.detach()), ..self }
    }

    /// Iterates until every pair has `‖a x - λ b x‖ ≤ tolerance × ‖λ b x‖`, or as little as
    /// rounding allows. The default is the square root of the dtype's epsilon.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// The most iterations to run.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    /// Seeds the random vectors. The default generators play no part.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// `count` eigenpairs from one end of a symmetric matrix's spectrum. Running out of iterations
    /// is no error: see [`Eigenpairs::converged`].
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) unless `count` is from 1 to the matrix's side, if a
    /// matrix is not symmetric, or if the mass turns out not to be positive definite; and
    /// [those of every solver](crate#errors).
    pub fn run(&self, a: &Tensor, count: usize, which: Which) -> Result<Eigenpairs> {
        let run = || self.iterate(&self.pencil(a, count)?, count, which);
        run().map_err(|error| error.context("lobpcg"))
    }

    fn pencil(&self, a: &Tensor, count: usize) -> Result<Pencil> {
        const MASS: &str = "the mass matrix";
        let a = check::constant("the matrix", a)?;
        let side = check::square("the matrix", a)?;
        ensure!(count > 0, Value, "the number of eigenpairs must be at least 1");
        ensure!(count <= side, Value, "a matrix of side {side} does not have {count} eigenpairs");
        check::tolerance(self.tolerance)?;
        let b = self.mass.as_ref().map(|b| check::constant(MASS, b)).transpose()?;
        b.map_or(Ok(()), |b| check::companion(MASS, b, a))?;
        let dtype = check::working_dtype(a.dtype().promote(b.unwrap_or(a).dtype()))?;
        Ok(Pencil {
            a: Operator::symmetric("the matrix", a, dtype)?,
            b: b.map(|b| Operator::symmetric(MASS, b, dtype)).transpose()?,
        })
    }

    fn first_vectors(&self, a: &Array, count: usize, generator: &mut Generator) -> Result<Dense> {
        let side = a.shape()[0];
        let given = match &self.start {
            Some(start) => check::columns("the start", start.as_array(), a)?,
            None => Dense::zeros([side, 0], (a.dtype(), a.device()))?,
        };
        // A few more than are wanted keep a close neighbour from slowing the last of those.
        let width = (count + 2 + count / 8).max(given.shape()[1]);
        if 3 * width > side {
            return Dense::eye(side, (a.dtype(), a.device()));
        }
        let random = block::random(generator, [side, width - given.shape()[1]], a)?;
        Dense::concat(&[given, random], 1)
    }

    fn iterate(&self, pencil: &Pencil, count: usize, which: Which) -> Result<Eigenpairs> {
        let (Pencil { a, b }, generator) = (pencil, &mut Generator::new(self.seed));
        let precondition = self.preconditioner.as_ref().map(|it| it.prepare(a)).transpose()?;
        let epsilon = block::epsilon(a.matrix.dtype());
        let goal = Goal {
            tolerance: self.tolerance.unwrap_or(epsilon.sqrt()),
            rounding: block::ROUNDINGS * epsilon,
            gains: [a.gain(generator)?, b.as_ref().map_or(Ok(1.0), |b| b.gain(generator))?],
        };
        let mut span = self.first_vectors(&a.matrix, count, generator)?;
        let (width, is_whole_space) = (span.shape()[1], span.shape()[0] == span.shape()[1]);
        let mut iterations = 0;
        loop {
            let basis = Basis::of(span, b.as_ref(), Quality::Fine, generator)?;
            let ritz = Ritz::within(basis, pencil, width, which)?;
            // A pair that has converged stays in the span, but adds no direction to it.
            let active = goal.unmet_by(&ritz)?;
            let converged = active.first().is_none_or(|&first| first >= count);
            if converged || is_whole_space || iterations == self.iterations {
                return ritz.finish(pencil, count, iterations, converged || is_whole_space);
            }
            let mut residuals = ritz.residuals.take(&active, 1)?;
            if let Some(precondition) = &precondition {
                residuals = precondition(&residuals)?;
            }
            let steps = ritz.steps(&active)?;
            span = Dense::concat(&[ritz.vectors, steps, residuals], 1)?;
            iterations += 1;
        }
    }
}

/// The matrices of `a x = λ b x`.
struct Pencil {
    a: Operator,
    b: Option<Operator>,
}

/// When a pair has converged.
struct Goal {
    tolerance: f64,
    rounding: f64,
    /// Those of `a` and `b`.
    gains: [f64; 2],
}

impl Goal {
    /// The pairs that have not, ascending.
    fn unmet_by(&self, ritz: &Ritz) -> Result<Vec<usize>> {
        let (values, residuals) = (ritz.values.to_vec::<f64>()?, block::norms(&ritz.residuals)?);
        let is_met = |pair: usize| {
            let (size, [plain, weighted]) = (values[pair].abs(), ritz.lengths[pair]);
            let rounding = self.rounding * (self.gains[0] + size * self.gains[1]) * plain;
            residuals[pair] <= rounding.max(self.tolerance * size * weighted)
        };
        Ok((0..values.len()).filter(|&pair| !is_met(pair)).collect())
    }
}

/// The best approximate eigenpairs within a subspace.
struct Ritz {
    basis: Basis,
    /// All the projected problem's eigenvectors, those that are kept first.
    coordinates: Dense,
    values: Dense,
    vectors: Dense,
    residuals: Dense,
    /// `‖x‖` and `‖b x‖` of each.
    lengths: Vec<[f64; 2]>,
}

impl Ritz {
    fn within(basis: Basis, pencil: &Pencil, width: usize, which: Which) -> Result<Self> {
        let images = pencil.a.times(&basis.spanning)?;
        let (mut values, mut coordinates) =
            small::eigen(&basis.inner(&images)?.matmul(&basis.mix)?)?;
        if which == Which::Largest {
            (values, coordinates) = (values.flip(0)?, coordinates.flip(1)?);
        }
        let values = values.narrow(0, width, 0)?;
        let weights = basis.mix.matmul(&coordinates.narrow(0, width, 1)?)?;
        let vectors = block::combine(&basis.spanning, &weights)?;
        let (weighted, lengths) = match pencil.b {
            None => (vectors.clone(), vec![[1.0; 2]; width]),
            Some(_) => {
                let weighted = block::combine(&basis.weighted, &weights)?;
                let lengths = block::norms(&vectors)?.into_iter().zip(block::norms(&weighted)?);
                (weighted, lengths.map(Into::into).collect())
            }
        };
        let mut residuals = block::combine(&images, &weights)?;
        residuals.try_sub_assign(block::scale(&weighted, &values)?)?;
        Ok(Self { basis, coordinates, values, vectors, residuals, lengths })
    }

    /// Orthonormal directions, orthogonal to the vectors, that span how some have just moved.
    fn steps(&self, pairs: &[usize]) -> Result<Dense> {
        let (kept, all) = (self.values.shape()[0], self.coordinates.shape()[0]);
        if kept == all {
            return self.vectors.narrow(0, 0, 1);
        }
        // The first coordinates are those of the vectors before, so the others are the moves.
        let moves = self.coordinates.slice(s![kept..])?;
        let overlaps = moves.slice(s![.., kept..])?.t()?.matmul(&moves.take(pairs, 1)?)?;
        let [directions, ..] = small::svd(&overlaps)?;
        self.basis.expand(&self.coordinates.slice(s![.., kept..])?.matmul(&directions)?)
    }

    fn finish(
        self,
        pencil: &Pencil,
        count: usize,
        iterations: usize,
        converged: bool,
    ) -> Result<Eigenpairs> {
        let (a, b) = (pencil.a.scale, pencil.b.as_ref().map_or(1.0, |b| b.scale));
        let vectors = self.vectors.narrow(0, count, 1)?;
        let values = self.values.narrow(0, count, 0)?.try_mul(a / b)?;
        let residuals = block::norms(&self.residuals)?.into_iter().take(count);
        Ok(Eigenpairs {
            values: block::beside(&vectors, &values)?.into(),
            vectors: block::scale(&vectors, &block::signs(&vectors)?.try_div(b.sqrt())?)?.into(),
            residuals: residuals.map(|residual| residual * a / b.sqrt()).collect(),
            iterations,
            converged,
        })
    }
}

//! Extreme eigenpairs, by the locally optimal block preconditioned conjugate gradient method
//! (Knyazev, 2001).
//!
//! Each iteration finds the best vectors in the span of the current ones, their last steps and
//! their preconditioned residuals. The steps are made orthogonal to the vectors in the small
//! projected problem, which keeps that span well conditioned up to convergence (Duersch, Shao, Yang
//! and Gu, 2018). Products with the matrices are taken afresh each time, so that no error builds
//! up.
//!
//! A small residual shows that a pair is an eigenpair, not that it is extreme: only a random start
//! makes that likely. So beside a given start, the first spare pair that came from random vectors,
//! the *scout*, must settle too.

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
    trusts_start: bool,
    tolerance: Option<f64>,
    iterations: usize,
    seed: u64,
}

impl Default for Lobpcg {
    fn default() -> Self {
        let (mass, preconditioner, start, tolerance) = (None, None, None, None);
        Self {
            mass,
            preconditioner,
            start,
            trusts_start: false,
            tolerance,
            iterations: 1000,
            seed: 0,
        }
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

    /// Starts from a vector, or the columns of a matrix. Random ones search beside them until it is
    /// clear that the start has missed nothing, which takes about as many iterations as no start.
    pub fn start(self, vectors: &Tensor) -> Self {
        Self { start: Some(vectors.detach()), trusts_start: false, ..self }
    }

    /// As [`start`](Self::start), but stops as soon as the wanted pairs have converged. It is for
    /// vectors known to be near the right ones: if they are other eigenvectors, so is the result.
    pub fn trusted_start(self, vectors: &Tensor) -> Self {
        Self { trusts_start: true, ..self.start(vectors) }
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
    /// If `count`, or the width of the start, reaches about a third of the side, the matrices are
    /// made dense and factored on the CPU.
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
        let a = check::constant("the matrix", a)?;
        let side = check::square("the matrix", a)?;
        ensure!(count > 0, Value, "the number of eigenpairs must be at least 1");
        ensure!(count <= side, Value, "a matrix of side {side} does not have {count} eigenpairs");
        check::tolerance(self.tolerance)?;
        let b = self.mass.as_ref().map(|b| check::constant(MASS, b)).transpose()?;
        b.map_or(Ok(()), |b| check::companion(MASS, b, a))?;
        let dtype = check::working_dtype(a.dtype().promote(b.unwrap_or(a).dtype()))?;
        let a = Operator::symmetric("the matrix", a, dtype)?;
        Pencil::new(a, b.map(|b| Operator::symmetric(MASS, b, dtype)).transpose()?)
    }

    fn iterate(&self, pencil: &Pencil, count: usize, which: Which) -> Result<Eigenpairs> {
        let (Pencil { a, b, .. }, generator) = (pencil, &mut Generator::new(self.seed));
        let precondition =
            self.preconditioner.as_ref().map(|it| it.prepare(a, true)).transpose()?;
        let epsilon = block::epsilon(a.matrix.dtype());
        let goal = Goal {
            tolerance: self.tolerance.unwrap_or(epsilon.sqrt()),
            rounding: block::ROUNDINGS * epsilon,
            gains: [a.gain(generator)?, b.as_ref().map_or(Ok(1.0), |b| b.gain(generator))?],
        };
        let (side, placement) = (a.matrix.shape()[0], (a.matrix.dtype(), a.matrix.device()));
        let given = match &self.start {
            Some(start) => check::columns("the start", start.as_array(), &a.matrix)?,
            None => Dense::zeros([side, 0], placement)?,
        };
        // A few more than are wanted keep a close neighbour from slowing the last of those.
        let spare = 2 + count / 8;
        let mut span = filled(&given, count.max(given.shape()[1]) + spare, generator)?;
        let mut width = span.shape()[1];
        let start = (given.shape()[1] > 0 && !self.trusts_start && width < side)
            .then(|| Basis::of(given, b.as_ref(), Quality::Fine, generator))
            .transpose()?;
        let mut iterations = 0;
        loop {
            let basis = Basis::of(span, b.as_ref(), Quality::Fine, generator)?;
            let ritz = Ritz::within(basis, pencil, width, which)?;
            pencil.ensure_mass_of(&ritz.vectors)?;
            // A pair that has converged stays in the span, but adds no direction to it.
            let active = goal.unmet_by(&ritz)?;
            let progress = match &start {
                _ if width == side => Progress::Done,
                _ if active.first().is_some_and(|&first| first < count) => Progress::Underway,
                Some(start) => ritz.progress_beside(start, count, &active)?,
                None => Progress::Done,
            };
            if progress == Progress::Done || iterations == self.iterations {
                return ritz.finish(pencil, count, iterations, progress == Progress::Done);
            }
            iterations += 1;
            if progress == Progress::NeedsScout {
                span = filled(&ritz.vectors, width + spare, generator)?;
                width = span.shape()[1];
                continue;
            }
            let mut residuals = ritz.residuals.take(&active, 1)?;
            if let Some(precondition) = &precondition {
                residuals = precondition(&residuals)?;
            }
            let steps = ritz.steps(&active)?;
            span = Dense::concat(&[ritz.vectors, steps, residuals], 1)?;
        }
    }
}

const MASS: &str = "the mass matrix";

/// Vectors with random ones up to a width, or the whole space if an iteration would outgrow that.
fn filled(vectors: &Dense, width: usize, generator: &mut Generator) -> Result<Dense> {
    let side = vectors.shape()[0];
    if 3 * width > side {
        return Dense::eye(side, (vectors.dtype(), vectors.device()));
    }
    let random = block::random(generator, [side, width - vectors.shape()[1]], vectors)?;
    Dense::concat(&[vectors, &random], 1)
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Underway,
    /// The random vectors are all among the wanted ones, so there may be more to find.
    NeedsScout,
    Done,
}

/// The matrices of `a x = λ b x`.
struct Pencil {
    a: Operator,
    b: Option<Operator>,
    /// The diagonal of `b`.
    masses: Option<Dense>,
}

impl Pencil {
    fn new(a: Operator, b: Option<Operator>) -> Result<Self> {
        let masses = b.as_ref().map(Operator::diagonal).transpose()?;
        if let Some((b, masses)) = b.as_ref().zip(masses.as_ref()) {
            let at = masses.argmin(..)?.item::<i64>()? as usize;
            let least = masses.get::<f64>([at, 0])? * b.scale;
            ensure!(
                least > 0.0,
                Value,
                "{MASS} is not positive definite: it has {least:?} at [{at}, {at}]"
            );
        }
        Ok(Self { a, b, masses })
    }

    /// Refuses vectors for which `xᵀ b x`, which is 1, is lost in rounding.
    fn ensure_mass_of(&self, vectors: &Dense) -> Result<()> {
        let Some(masses) = &self.masses else { return Ok(()) };
        let rounding = 2.0 * block::ROUNDINGS * block::epsilon(vectors.dtype());
        ensure!(
            block::diagonal_forms(vectors, masses)?.iter().all(|size| rounding * size < 1.0),
            Value,
            "{MASS} is not positive definite: it is singular to the precision of {}",
            vectors.dtype()
        );
        Ok(())
    }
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

    /// How far the scout has come, once the first `count` pairs have converged.
    fn progress_beside(&self, start: &Basis, count: usize, active: &[usize]) -> Result<Progress> {
        /// The most that the scout may hold of eigenvectors beyond the wanted ones. Each iteration
        /// favours those, so a share that has become this small was never there.
        const SHARE: f64 = 1e-3;
        let overlaps = start.mix.t()?.matmul(&block::inner(&start.weighted, &self.vectors)?)?;
        let overlaps = block::dots(&overlaps, &overlaps)?;
        let Some(scout) = (count..overlaps.len()).find(|&pair| overlaps[pair] < 0.5) else {
            return Ok(Progress::NeedsScout);
        };
        let (values, residuals) = (self.values.to_vec::<f64>()?, block::norms(&self.residuals)?);
        let gap = (values[scout] - values[count - 1]).abs() * self.lengths[scout][1];
        let has_moved = self.coordinates.shape()[0] > values.len();
        let has_settled =
            !active.contains(&scout) || (has_moved && residuals[scout] <= SHARE * gap);
        Ok(if has_settled { Progress::Done } else { Progress::Underway })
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
            values: check::result("an eigenvalue", block::beside(&vectors, &values)?)?,
            vectors: block::scale(&vectors, &block::signs(&vectors)?.try_div(b.sqrt())?)?.into(),
            residuals: residuals.map(|residual| residual * a / b.sqrt()).collect(),
            iterations,
            converged,
        })
    }
}

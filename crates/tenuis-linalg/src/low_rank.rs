//! The largest singular triplets and principal components: settings, checks and results.

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;
use tenuis_core::ensure;
use tenuis_core::internal::Tuple;

use crate::check;
use crate::operator::Operator;
use crate::subspace::{Centred, Search};

/// The `rank` largest singular values and their vectors, with the default [`LowRank`].
///
/// # Errors
/// As [`LowRank::svd`].
pub fn svd_lowrank(a: &Tensor, rank: usize) -> Result<Svd> {
    LowRank::new().svd(a, rank)
}

/// The `rank` principal components of samples in rows, with the default [`LowRank`].
///
/// # Errors
/// As [`LowRank::pca`].
pub fn pca_lowrank(samples: &Tensor, rank: usize) -> Result<Pca> {
    LowRank::new().pca(samples, rank)
}

/// The approximation `u diag(s) vᵀ` of a matrix.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Svd {
    /// Orthonormal left singular vectors, `[rows, rank]`.
    pub u: Tensor,
    /// The singular values, largest first.
    pub s: Tensor,
    /// Orthonormal right singular vectors, `[columns, rank]`. The element of largest magnitude in
    /// each is positive.
    pub v: Tensor,
    /// How many power iterations ran.
    pub iterations: usize,
    /// Whether a [`tolerance`](LowRank::tolerance) was set and met.
    pub converged: bool,
}

/// Principal components.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pca {
    /// The mean of the samples.
    pub mean: Tensor,
    /// The samples' variance along each component, `s² / (samples - 1)`.
    pub variances: Tensor,
    /// That of the samples less their mean. The components are the columns of `v`.
    pub svd: Svd,
}

impl Pca {
    /// The coordinates of samples along the components, `(samples - mean) v`. Sparse samples are
    /// not made dense on the way, and gradients flow to them.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if they have another number of features.
    pub fn transform(&self, samples: &Tensor) -> Result<Tensor> {
        let (mean, components) = (&self.mean, &self.svd.v);
        let (shape, features) = (Tuple(samples.shape()), mean.shape()[0]);
        ensure!(
            shape.0.last() == Some(&features),
            Shape,
            "transform: the samples have shape {shape}, but the components {features} features"
        );
        match samples.is_sparse() {
            true => samples.matmul(components)?.try_sub(mean.matmul(components)?),
            false => samples.try_sub(mean)?.matmul(components),
        }
    }
}

/// The settings of a randomised SVD.
///
/// The matrix multiplies `rank + oversampling` random vectors, then its transpose and it do so in
/// turn. Each such power iteration divides the error of a singular value by about the fourth power
/// of its ratio to the first that the vectors have no room for.
#[derive(Clone, Debug)]
#[must_use]
pub struct LowRank {
    oversampling: usize,
    iterations: Option<usize>,
    tolerance: Option<f64>,
    seed: u64,
}

impl Default for LowRank {
    fn default() -> Self {
        Self { oversampling: 10, iterations: None, tolerance: None, seed: 0 }
    }
}

impl LowRank {
    /// An oversampling of 10, 4 iterations, no tolerance, and the seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many vectors to carry beyond the rank, as far as the matrix has room.
    pub fn oversampling(self, oversampling: usize) -> Self {
        Self { oversampling, ..self }
    }

    /// How many power iterations to run. With a tolerance it is the most, and 1000 unless set.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations: Some(iterations), ..self }
    }

    /// Iterates until every triplet has `‖a v - s u‖ ≤ tolerance × s`, or as little as rounding
    /// allows. Such a search adapts to the spectrum, and gains much more from each iteration where
    /// that is flat.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Seeds the random vectors. The default generators play no part.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The `rank` largest singular values and their vectors.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) unless `rank` is from 1 to the shorter side, and
    /// [those of every solver](crate#errors).
    pub fn svd(&self, a: &Tensor, rank: usize) -> Result<Svd> {
        let run = || self.factor(&Centred::new(self.operator(a, rank)?, None)?, rank);
        run().map_err(|error| error.context("svd_lowrank"))
    }

    /// The `rank` principal components of samples in rows. Sparse samples stay sparse.
    ///
    /// # Errors
    /// As [`svd`](Self::svd), and [`Shape`](tenuis_core::ErrorKind::Shape) for a single sample.
    pub fn pca(&self, samples: &Tensor, rank: usize) -> Result<Pca> {
        self.components(samples, rank).map_err(|error| error.context("pca_lowrank"))
    }

    fn operator(&self, a: &Tensor, rank: usize) -> Result<Operator> {
        let a = check::constant("the matrix", a)?;
        let [rows, columns] = check::matrix("the matrix", a)?;
        let (most, shape) = (rows.min(columns), Tuple(a.shape()));
        ensure!(rank > 0, Value, "the rank must be at least 1");
        ensure!(rank <= most, Value, "the rank is {rank}, but shape {shape} allows at most {most}");
        check::tolerance(self.tolerance)?;
        Operator::new("the matrix", a, check::working_dtype(a.dtype())?)
    }

    fn components(&self, samples: &Tensor, rank: usize) -> Result<Pca> {
        let Operator { matrix, scale } = self.operator(samples, rank)?;
        let count = matrix.shape()[0];
        ensure!(count > 1, Shape, "one sample has no variance; samples are rows");
        // The sum of a long sparse column would drift in `f32`.
        let wide = if matrix.is_sparse() { matrix.cast(DType::F64)? } else { matrix.clone() };
        let mean = wide.mean(0)?.to_dense()?.cast(matrix.dtype())?;
        let centred = match matrix.is_sparse() {
            true => Centred::new(Operator { matrix, scale }, Some(mean.clone().into_dense()?))?,
            false => Centred::new(Operator { matrix: matrix.try_sub(&mean)?, scale }, None)?,
        };
        let svd = self.factor(&centred, rank)?;
        let variances = svd.s.try_div(((count - 1) as f64).sqrt())?.square()?;
        let variances = check::result("a variance", variances)?;
        Ok(Pca { mean: mean.try_mul(scale)?.into(), variances, svd })
    }

    fn factor(&self, a: &Centred, rank: usize) -> Result<Svd> {
        let (width, generator) =
            (rank.saturating_add(self.oversampling), Generator::new(self.seed));
        let search = Search { a, rank, width, generator };
        match self.tolerance {
            None => search.repeat(self.iterations.unwrap_or(4)),
            Some(tolerance) => search.converge(tolerance, self.iterations.unwrap_or(1000)),
        }
    }
}

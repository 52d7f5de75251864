//! The largest singular triplets and principal components: settings, checks and results.

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;
use tenuis_core::backend::Tuple;
use tenuis_core::ensure;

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
    /// For each feature, whether few samples lack it.
    is_common: Tensor,
    /// What rounding took from the mean, which can exceed the spread of such a feature.
    remainder: Tensor,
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
        let (is_common, remainder) =
            (self.is_common.to(mean.device())?, self.remainder.to(mean.device())?);
        let dtype = samples.dtype().promote(mean.dtype());
        let centred = |x: &Tensor, mean: &Tensor, remainder: &Tensor| {
            let exact = centring_dtype(x.dtype(), dtype);
            x.cast(exact)?.try_sub(mean)?.try_sub(remainder.cast(exact)?)?.cast(dtype)
        };
        if !samples.is_sparse() {
            return centred(samples, mean, &remainder)?.matmul(components);
        }
        let of_rare = is_common.unsqueeze(1)?.if_else(0, components)?;
        let rare = samples.matmul(&of_rare)?.try_sub(mean.matmul(&of_rare)?)?;
        let common = is_common.nonzero()?.flatten()?;
        let columns = samples.take(&common, -1)?.to_dense()?;
        let columns = centred(&columns, &mean.take(&common, 0)?, &remainder.take(&common, 0)?)?;
        rare.try_add(columns.matmul(&components.take(&common, 0)?)?)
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
        let run = || {
            let a = self.checked(a, rank)?;
            let a = Operator::new("the matrix", a, check::working_dtype(a.dtype())?)?;
            self.factor(&Centred::new(a, None)?, rank)
        };
        run().map_err(|error| error.context("svd_lowrank"))
    }

    /// The `rank` principal components of samples in rows. Sparse samples stay sparse.
    ///
    /// # Errors
    /// As [`svd`](Self::svd), and [`Shape`](tenuis_core::ErrorKind::Shape) for a single sample.
    pub fn pca(&self, samples: &Tensor, rank: usize) -> Result<Pca> {
        self.components(samples, rank).map_err(|error| error.context("pca_lowrank"))
    }

    fn checked<'a>(&self, a: &'a Tensor, rank: usize) -> Result<&'a Array> {
        let a = check::constant("the matrix", a)?;
        let [rows, columns] = check::matrix("the matrix", a)?;
        let (most, shape) = (rows.min(columns), Tuple(a.shape()));
        ensure!(rank > 0, Value, "the rank must be at least 1");
        ensure!(rank <= most, Value, "the rank is {rank}, but shape {shape} allows at most {most}");
        check::tolerance(self.tolerance)?;
        Ok(a)
    }

    fn components(&self, samples: &Tensor, rank: usize) -> Result<Pca> {
        let samples = self.checked(samples, rank)?;
        let (count, dtype) = (samples.shape()[0], check::working_dtype(samples.dtype())?);
        ensure!(count > 1, Shape, "one sample has no variance; samples are rows");
        let exact = centring_dtype(samples.dtype(), dtype);
        let samples = samples.coalesce()?.cast(exact)?;
        check::magnitude("the matrix", &samples)?;
        // Centring in each product cancels where a mean is far above its spread. That takes a
        // feature that few samples lack, so it costs little to centre those beforehand.
        let is_common = samples.count_nonzero(0)?.to_dense()?.greater(count - count.div_ceil(8))?;
        // A constant feature must become zero, however its mean is rounded.
        let (least, most) = (samples.min(0)?.to_dense()?, samples.max(0)?.to_dense()?);
        let offsets =
            is_common.if_else(column_means(&samples)?.cast(exact)?.clamp(least, most)?, 0)?;
        let shifted = Operator::new("the centred matrix", &shifted(&samples, &offsets)?, dtype)?;
        let rest = column_means(&shifted.matrix)?;
        let unscaled = rest.try_mul(shifted.scale)?;
        let mean = unscaled.try_add(&offsets)?.cast(dtype)?;
        let remainder = offsets.cast(DType::F64)?.try_sub(&mean)?.try_add(unscaled)?.into();
        let svd =
            self.factor(&Centred::new(shifted, Some(rest.cast(dtype)?.into_dense()?))?, rank)?;
        let variances = svd.s.try_div(((count - 1) as f64).sqrt())?.square()?;
        let variances = check::result("a variance", variances)?;
        Ok(Pca { mean: mean.into(), variances, svd, is_common: is_common.into(), remainder })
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

/// Integers such as time stamps fit the `working` dtype only once they are centred.
fn centring_dtype(given: DType, working: DType) -> DType {
    if matches!(given, DType::I32 | DType::I64) { DType::F64 } else { working }
}

/// In `f64`. Sparse samples are summed in that too, which costs only their entries.
fn column_means(samples: &Array) -> Result<Array> {
    let wide = if samples.is_sparse() { samples.cast(DType::F64)? } else { samples.clone() };
    wide.mean(0)?.to_dense()?.cast(DType::F64)
}

/// The samples less an offset for each feature. Sparse ones fill only where that is not zero.
fn shifted(samples: &Array, offsets: &Array) -> Result<Array> {
    if !samples.is_sparse() {
        return samples.try_sub(offsets);
    }
    if !offsets.any(..)?.item::<bool>()? {
        return Ok(samples.clone());
    }
    let ones = Array::ones([samples.shape()[0], 1], (samples.dtype(), samples.device()))?;
    let rows =
        ones.to_format(Format::Csr)?.matmul(&offsets.unsqueeze(0)?.to_format(Format::Csr)?)?;
    samples.to_hybrid(Format::Csr, 0)?.try_sub(rows)
}

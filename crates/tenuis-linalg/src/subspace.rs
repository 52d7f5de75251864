//! Randomised subspace iteration (Halko, Martinsson and Tropp, 2011).

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;

use crate::basis::{Basis, Quality};
use crate::operator::Operator;
use crate::{Svd, block, check, small};

/// A matrix with `mean` taken from each row, which is done to its products instead.
pub(crate) struct Centred {
    operator: Operator,
    transposed: Operator,
    mean: Option<Dense>,
}

impl Centred {
    pub(crate) fn new(operator: Operator, mean: Option<Dense>) -> Result<Self> {
        Ok(Self { transposed: operator.transposed()?, operator, mean })
    }

    fn times(&self, x: &Dense) -> Result<Dense> {
        let mut product = self.operator.times(x)?;
        if let Some(mean) = &self.mean {
            product.try_sub_assign(mean.matmul(x)?)?;
        }
        Ok(product)
    }

    fn transposed_times(&self, x: &Dense) -> Result<Dense> {
        let mut product = self.transposed.times(x)?;
        if let Some(mean) = &self.mean {
            product.try_sub_assign(mean.outer(&x.sum(0)?)?)?;
        }
        Ok(product)
    }

    /// The norm of what is taken away, which counts towards the products' rounding errors.
    fn offset(&self) -> Result<f64> {
        let Some(mean) = &self.mean else { return Ok(0.0) };
        let rows = self.operator.matrix.shape()[0] as f64;
        Ok(mean.norm(2.0, ..)?.item::<f64>()? * rows.sqrt())
    }
}

/// The search for the `rank` largest triplets among `width` vectors, if the matrix has room.
pub(crate) struct Search<'a> {
    pub(crate) a: &'a Centred,
    pub(crate) rank: usize,
    pub(crate) width: usize,
    pub(crate) generator: Generator,
}

/// Approximate singular triplets. The left vectors are `left × rotation`.
struct Triplets {
    left: Dense,
    rotation: Dense,
    s: Dense,
    v: Dense,
}

impl Search<'_> {
    /// Runs a fixed number of iterations.
    pub(crate) fn repeat(mut self, iterations: usize) -> Result<Svd> {
        let mut image = self.random_image()?;
        for _ in 0..iterations {
            let left = self.basis(image, Quality::Rough)?.vectors()?;
            let right = self.basis(self.a.transposed_times(&left)?, Quality::Rough)?.vectors()?;
            image = self.a.times(&right)?;
        }
        let triplets = self.triplets(image, self.rank)?;
        self.finish(triplets, iterations, false)
    }

    /// Iterates until the residuals meet the tolerance, or rounding halts all progress.
    ///
    /// A value at the level of the largest one's rounding may improve unseen by the residuals. In
    /// exact arithmetic values only rise, so the search goes on until they too have ceased to.
    pub(crate) fn converge(mut self, tolerance: f64, most: usize) -> Result<Svd> {
        let mut image = self.random_image()?;
        let (width, epsilon) = (image.shape()[1], block::epsilon(image.dtype()));
        // The errors of a sum grow with the root of its length.
        let longest = self.a.operator.matrix.shape().iter().fold(0, |x, &y| x.max(y));
        let roundings = block::ROUNDINGS + (longest as f64).sqrt();
        let (mut s_before, mut worst_before, mut iterations) = (vec![0.0; width], f64::INFINITY, 0);
        loop {
            let triplets = self.triplets(image, width)?;
            image = self.a.times(&triplets.v)?;
            let (s, residuals) = (triplets.s.to_vec::<f64>()?, self.residuals(&triplets, &image)?);
            let unmet = (0..self.rank).filter(|&i| residuals[i] > tolerance * s[i]);
            let worst = unmet.clone().map(|i| residuals[i]).fold(0.0, f64::max);
            let rise: f64 = unmet.map(|i| (s[i] - s_before[i]) / (s[i] + s_before[i])).sum();
            let is_rounding = worst <= roundings * epsilon * (s[0] + self.a.offset()?);
            let progresses = worst < worst_before || rise > block::ROUNDINGS * epsilon;
            if worst == 0.0 || (is_rounding && !progresses) || iterations == most {
                return self.finish(triplets, iterations, is_rounding);
            }
            // The values, which the filter is fitted to, are too rough at first to go far on.
            let room = iterations.min(most - iterations - 1);
            let filter = Filter::fitted(&s, self.rank, epsilon, room);
            image = filter.apply(self.a, triplets.v, image)?;
            (s_before, worst_before, iterations) = (s, worst, iterations + filter.degree + 1);
        }
    }

    fn random_image(&mut self) -> Result<Dense> {
        let matrix = &self.a.operator.matrix;
        let (rows, columns) = (matrix.shape()[0], matrix.shape()[1]);
        let shape = [columns, self.width.min(rows).min(columns)];
        self.a.times(&block::random(&mut self.generator, shape, matrix)?)
    }

    fn basis(&mut self, x: Dense, quality: Quality) -> Result<Basis> {
        Basis::of(x, None, quality, &mut self.generator)
    }

    /// The best `count` whose left vectors lie in the span of `image`.
    fn triplets(&mut self, image: Dense, count: usize) -> Result<Triplets> {
        let left = self.basis(image, Quality::Fine)?.vectors()?;
        let image = self.a.transposed_times(&left)?;
        let right = self.basis(image.clone(), Quality::Fine)?;
        let [v, s, u] = small::graded_svd(&right.inner(&image)?)?.map(|x| x.narrow(0, count, -1));
        Ok(Triplets { left, rotation: u?, s: s?, v: right.expand(&v?)? })
    }

    /// `‖a v - s u‖` for each wanted triplet, where `image` is `a v`.
    fn residuals(&self, triplets: &Triplets, image: &Dense) -> Result<Vec<f64>> {
        let weights = triplets.rotation.try_mul(&triplets.s)?.narrow(0, self.rank, 1)?;
        let fitted = block::combine(&triplets.left, &weights)?;
        block::norms(&image.narrow(0, self.rank, 1)?.try_sub(fitted)?)
    }

    fn finish(&self, triplets: Triplets, iterations: usize, converged: bool) -> Result<Svd> {
        let Triplets { left, rotation, s, v } = triplets;
        let [rotation, s, v] = [rotation, s, v].map(|x| x.narrow(0, self.rank, -1));
        let (v, s) = (v?, s?.try_mul(self.a.operator.scale)?);
        let signs = block::signs(&v)?;
        Ok(Svd {
            u: block::combine(&left, &rotation?.try_mul(&signs)?)?.into(),
            s: check::result("a singular value", block::beside(&v, &s)?)?,
            v: block::scale(&v, &signs)?.into(),
            iterations,
            converged,
        })
    }
}

/// A Chebyshev polynomial in `aᵀ a`, which grows faster above the squared values that it damps than
/// any other of its degree. Where the spectrum is flat it needs about the square root of the number
/// of plain iterations (Zhou and Saad, 2007).
struct Filter {
    degree: usize,
    /// It damps from 0 to this.
    edge: f64,
}

impl Filter {
    const MOST_DEGREE: usize = 16;

    /// One that damps what lies below the values `s`, with a degree of at most `room`.
    fn fitted(s: &[f64], rank: usize, epsilon: f64, room: usize) -> Self {
        // Without spare vectors, nothing is known of the values to damp.
        let room = if s.len() > rank { room } else { 0 };
        // The last wanted value must lie clear of the edge, even if the block ends in its equals.
        let edge = s[s.len() - 1].powi(2).min(0.995 * s[rank - 1].powi(2));
        // The largest value must not grow until it swamps the others.
        let growth = (2.0 * s[0].powi(2) / edge - 1.0).acosh();
        let safe_degree = (-0.4 * epsilon.ln() / growth) as usize;
        Self { degree: safe_degree.min(Self::MOST_DEGREE).min(room), edge }
    }

    /// The image of the filtered vectors, given that of `v`.
    fn apply(&self, a: &Centred, mut v: Dense, mut image: Dense) -> Result<Dense> {
        let mut before = None;
        for _ in 0..self.degree {
            let mut next = a.transposed_times(&image)?;
            next.try_mul_assign(2.0 / self.edge)?;
            next.try_sub_assign(&v)?;
            if let Some(before) = &before {
                next.try_mul_assign(2)?;
                next.try_sub_assign(before)?;
            }
            image = a.times(&next)?;
            (before, v) = (Some(v), next);
        }
        Ok(image)
    }
}

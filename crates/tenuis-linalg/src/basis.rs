//! Orthonormal bases, by matrix products alone.
//!
//! A pass factors the small Gram matrix of a block by Cholesky, and multiplies the block by the
//! inverse factor. That squares the condition number, so passes repeat until the Gram matrix is
//! well conditioned, and one that is singular to rounding gets a shift first (Fukaya, Kannan,
//! Nakatsukasa, Yamamoto and Yanagisawa, 2020). Columns that depend on each other exactly would
//! never part, so noise as small as rounding is added to them.
//!
//! The factor is triangular: the leading columns of a basis span those of its block.

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;
use tenuis_core::{bail, ensure};

use crate::operator::Operator;
use crate::{block, small};

/// Each pass gains at least a few digits, so only a metric that is not definite uses these up.
const PASSES: usize = 32;

/// How close to orthonormal a basis must be.
#[derive(Clone, Copy)]
pub(crate) enum Quality {
    /// Enough to keep its columns apart through another product.
    Rough,
    /// To rounding.
    Fine,
}

/// The orthonormal columns `spanning × mix`. The product is left to whoever has a second small
/// factor to fold into it.
pub(crate) struct Basis {
    pub(crate) spanning: Dense,
    /// The metric times `spanning`.
    pub(crate) weighted: Dense,
    pub(crate) mix: Dense,
}

impl Basis {
    /// A basis for the columns of `x`, filled up at random where they are dependent. It is
    /// orthonormal in the inner product of a positive definite `metric`, if there is one.
    pub(crate) fn of(
        mut x: Dense,
        metric: Option<&Operator>,
        quality: Quality,
        generator: &mut Generator,
    ) -> Result<Self> {
        let epsilon = block::epsilon(x.dtype());
        let most_growth = match quality {
            Quality::Rough => epsilon.sqrt().recip(),
            Quality::Fine => 16.0,
        };
        for pass in 0..PASSES {
            let weighted = metric.map_or_else(|| Ok(x.clone()), |metric| metric.times(&x))?;
            let gram = block::inner(&x, &weighted)?;
            ensure!(gram.isfinite()?.all(..)?.item()?, Value, "a product overflows {}", x.dtype());
            // The squares of such a column have lost digits to underflow.
            let has_vanished = gram.diagonal(0)?.abs()?.less(least_square(x.dtype()))?;
            if has_vanished.any(..)?.item()? {
                x = with_noise(&x, &has_vanished, generator)?;
                continue;
            }
            let Some(Factor { mix, growth, is_shifted }) = Factor::of(&gram, epsilon)? else {
                break;
            };
            if growth <= most_growth && !is_shifted {
                return Ok(Self { spanning: x, weighted, mix });
            }
            if is_shifted && pass > 0 {
                let roundings = epsilon / (x.shape()[0] as f64).sqrt();
                x = with_noise(&x, &Dense::from(block::norms(&x)?).try_mul(roundings)?, generator)?;
            }
            x = block::combine(&x, &mix)?;
        }
        ensure!(metric.is_none(), Value, "the mass matrix is not positive definite");
        bail!(Value, "{} cannot tell {} vectors apart; use f64", x.dtype(), x.shape()[1])
    }

    /// The orthonormal columns.
    pub(crate) fn vectors(&self) -> Result<Dense> {
        block::combine(&self.spanning, &self.mix)
    }

    /// The vectors with these small coordinates.
    pub(crate) fn expand(&self, coordinates: &Dense) -> Result<Dense> {
        block::combine(&self.spanning, &self.mix.matmul(coordinates)?)
    }

    /// The inner products of the orthonormal columns with those of a block.
    pub(crate) fn inner(&self, x: &Dense) -> Result<Dense> {
        self.mix.t()?.matmul(&block::inner(&self.spanning, x)?)
    }
}

/// The inverse Cholesky factor of a Gram matrix.
struct Factor {
    mix: Dense,
    /// By how much it magnifies the rounding errors of that matrix: 1 / sin² of the least angle
    /// between a column and all the others.
    growth: f64,
    is_shifted: bool,
}

impl Factor {
    /// `None` if the matrix is further from positive definite than rounding explains.
    fn of(gram: &Dense, epsilon: f64) -> Result<Option<Self>> {
        if gram.diagonal(0)?.less(0)?.any(..)?.item()? {
            return Ok(None);
        }
        let scales = gram.diagonal(0)?.rsqrt()?;
        let cosines = gram.try_mul(&scales)?.try_mul(scales.unsqueeze(1)?)?;
        let rounding = gram.shape()[0] as f64 * epsilon;
        let shifts = (0..).map(|tries| 4.0 * rounding * 16_f64.powi(tries));
        for shift in [0.0].into_iter().chain(shifts.take_while(|&shift| shift < 0.1)) {
            let Some(inverse) = small::inverse_cholesky(&cosines, shift)? else { continue };
            let growth: f64 = inverse.square()?.sum(1)?.max(..)?.item()?;
            if growth * rounding <= 1.0 {
                let mix = inverse.try_mul(scales.unsqueeze(1)?)?;
                return Ok(Some(Self { mix, growth, is_shifted: shift > 0.0 }));
            }
        }
        Ok(None)
    }
}

fn least_square(dtype: DType) -> f64 {
    let least = if dtype == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
    least / block::epsilon(dtype)
}

/// Adds normal noise, with a deviation for each column.
fn with_noise(x: &Dense, deviations: &Dense, generator: &mut Generator) -> Result<Dense> {
    let noise = block::random(generator, [x.shape()[0], x.shape()[1]], x)?;
    x.try_add(block::scale(&noise, deviations)?)
}

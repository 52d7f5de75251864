//! Every solver on semi-structured matrices, which need matrices of their own.

use tenuis_autograd::prelude::*;
use tenuis_linalg::{Cg, Lobpcg, LowRank, Preconditioner, Which, cg};

use crate::matrices::{diagonal, noise};
use crate::reference::{assert_leads, assert_pairs, eigenvalues, singular_values, size, wide};

/// A positive definite matrix with two of every four, in both formats and three dtypes, each with a
/// tolerance.
fn matrices() -> Result<Vec<(Tensor, f64)>> {
    let pairs = Tensor::from_fn([40, 40], |at| at[0] / 2 % 2 == at[1] / 2 % 2)?;
    let half = noise([40, 40], 1) * pairs / 8.0;
    let a = (&half + half.t()? + diagonal(&[3.0; 40])).cast(DType::F16)?;
    let mut all = Vec::new();
    for format in [Format::SemiStructured, Format::SemiStructuredT] {
        for (dtype, tolerance) in [(DType::F16, 2e-4), (DType::F32, 2e-4), (DType::F64, 1e-9)] {
            all.push((a.to_format(format)?.cast(dtype)?, tolerance));
        }
    }
    Ok(all)
}

#[test]
fn spectra_are_the_dense_ones() -> Result<()> {
    for (a, tolerance) in matrices()? {
        let (dense, settings) = (wide(&a.to_dense()?), LowRank::new().tolerance(1e-7));
        assert_leads(&settings.svd(&a, 3)?.s, &singular_values(&dense), tolerance);
        let centred = singular_values(&(&dense - dense.mean(0)?));
        assert_leads(&settings.pca(&a, 3)?.svd.s, &centred, tolerance);
        let pairs = Lobpcg::new().run(&a, 3, Which::Smallest)?;
        assert_pairs(&dense, None, &pairs);
        assert_leads(&pairs.values, &eigenvalues(&dense), tolerance);
    }
    Ok(())
}

#[test]
fn a_solve_has_the_dense_result_and_gradient() -> Result<()> {
    for (a, tolerance) in matrices()? {
        let (a, dense) = (Tensor::param(&a), Tensor::param(a.to_dense()?));
        let b = noise(40, 2).cast(a.dtype())?;
        let x = Cg::new().preconditioner(Preconditioner::jacobi()).solve(&a, &b)?;
        let expected = cg(&dense, &b)?;
        assert!(size(&(&x - &expected)) < tolerance);

        let found = grad(&x.sum(..)?, &[&a])?.remove(0);
        let expected = grad(&expected.sum(..)?, &[&dense])?[0].sparse_mask(&a)?;
        assert_eq!((found.format(), found.coordinates()?), (a.format(), a.coordinates()?));
        assert!(size(&(found - expected)) < 10.0 * tolerance);
    }
    Ok(())
}

//! The iterative solvers, which must leave the CPU's results on the device.

use tenuis_autograd::prelude::*;
use tenuis_linalg::{Cg, Lobpcg, LowRank, Preconditioner, Which, bicgstab};

use crate::compare::{Within, assert_matches, gpu};
use crate::formats::matrix;
use crate::inputs::fractions;

/// `within` counts roundings of 1, of which an iteration that stops at a tolerance leaves many.
fn check<const N: usize, const M: usize>(
    inputs: [Array; N],
    within: f64,
    solve: impl Fn([Tensor; N]) -> Result<[Tensor; M]>,
) -> Result<()> {
    let on = |device: Device| solve(inputs.each_ref().map(|x| x.to(&device).unwrap().into()));
    for (found, expected) in on(gpu())?.iter().zip(on(Device::cpu())?) {
        let [found, expected] = [found.elements()?, expected.elements()?];
        assert_matches("a result", Within::RoundingOf(within), &found, &expected);
    }
    Ok(())
}

/// Sparse, symmetric and positive definite, with a well separated diagonal.
fn stiffness(side: usize) -> Result<Array> {
    let links = matrix([side; 2], 2 * side, DType::F64).try_mul(0.02)?;
    let diagonal = [(0, Array::arange(1, side + 1, 1, DType::F64)?)];
    Ok(Array::from_diagonals(Format::Csr, &diagonal, [side; 2])? + &links + links.t()?)
}

#[test]
fn singular_triplets_and_components() -> Result<()> {
    for dtype in [DType::F32, DType::F64] {
        check([matrix([70, 40], 300, dtype)], 1e3, |[a]| {
            let settings = LowRank::new().oversampling(3).iterations(1);
            let (svd, pca) = (settings.svd(&a, 2)?, settings.pca(&a, 2)?);
            Ok([svd.u, svd.s, svd.v, pca.transform(&a)?, pca.variances])
        })?;
    }
    Ok(())
}

#[test]
fn a_rank_beyond_the_matrixs_own() -> Result<()> {
    check([matrix([30, 20], 2, DType::F64)], 10.0, |[a]| {
        let svd = LowRank::new().oversampling(0).tolerance(1e-9).svd(&a, 4)?;
        Ok([svd.s, svd.u.t()?.matmul(&svd.u)?, svd.v.t()?.matmul(&svd.v)?])
    })
}

#[test]
fn eigenpairs_with_a_mass_and_a_preconditioner() -> Result<()> {
    let mass = Array::eye_in(Format::Csr, 30, DType::F64)? * 2.0;
    check([stiffness(30)?, mass], 1e6, |[a, b]| {
        let settings = Lobpcg::new().mass(&b).preconditioner(Preconditioner::jacobi());
        let pairs = settings.run(&a, 2, Which::Smallest)?;
        assert!(pairs.converged);
        Ok([pairs.values, pairs.vectors])
    })
}

#[test]
fn a_solve_and_its_gradients() -> Result<()> {
    check([stiffness(30)?, fractions([30, 2], DType::F64).into()], 1e6, |operands| {
        let [a, b] = operands.map(Tensor::param);
        let x = Cg::new().preconditioner(Preconditioner::jacobi()).solve(&a, &b)?;
        let grads = grad(&x.square()?.sum(..)?, &[&a, &b])?;
        Ok([x, grads[0].values()?, grads[1].clone()])
    })
}

#[test]
fn an_unsymmetric_solve_and_its_gradients() -> Result<()> {
    check([stiffness(30)?.tril(0)?, fractions([30, 2], DType::F64).into()], 1e6, |operands| {
        let [a, b] = operands.map(Tensor::param);
        let x = bicgstab(&a, &b)?;
        let grads = grad(&x.square()?.sum(..)?, &[&a, &b])?;
        Ok([x, grads[0].values()?, grads[1].clone()])
    })
}

#[test]
fn errors_name_the_element() -> Result<()> {
    for (value, words) in [(f64::NAN, "NaN at [0, 1]"), (5.0, "5.0 at [0, 1] and 0.0 at [1, 0]")] {
        let a = Tensor::new([[1.0, value], [0.0, 1.0]])?.to_csr()?.to(&gpu())?;
        let error = Lobpcg::new().run(&a, 1, Which::Largest).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    Ok(())
}

//! Dense factorizations of whole matrices, and what a solver's results must satisfy.

use faer::{Mat, Side};
use tenuis_autograd::prelude::*;
use tenuis_linalg::{Eigenpairs, Svd};

fn to_faer(a: &Tensor) -> Mat<f64> {
    let (elements, shape) = (a.cast(DType::F64).unwrap().to_vec().unwrap(), a.shape());
    Mat::from_fn(shape[0], shape[1], |row, column| elements[row * shape[1] + column])
}

/// Descending.
pub(crate) fn singular_values(a: &Tensor) -> Vec<f64> {
    to_faer(a).singular_values().unwrap()
}

/// Ascending.
pub(crate) fn eigenvalues(a: &Tensor) -> Vec<f64> {
    to_faer(a).self_adjoint_eigenvalues(Side::Lower).unwrap()
}

pub(crate) fn orthonormal(a: &Tensor) -> Tensor {
    let u = to_faer(a).thin_svd().unwrap().U().to_owned();
    Tensor::from_fn(a.shape(), |at| u[(at[0], at[1])]).unwrap()
}

pub(crate) fn wide(x: &Tensor) -> Tensor {
    x.cast(DType::F64).unwrap()
}

/// The largest magnitude of an element.
pub(crate) fn size(x: &Tensor) -> f64 {
    x.to_dense().unwrap().norm(f64::INFINITY, ..).unwrap().item().unwrap()
}

/// The leading values must be within `tolerance` of those expected.
#[track_caller]
pub(crate) fn assert_leads(found: &Tensor, expected: &[f64], tolerance: f64) {
    let found = found.to_vec::<f64>().unwrap();
    let expected = &expected[..found.len()];
    let is_near = found.iter().zip(expected).all(|(x, y)| (x - y).abs() <= tolerance);
    assert!(is_near, "{found:?} is not within {tolerance:e} of {expected:?}");
}

#[track_caller]
fn assert_identity(x: &Tensor, tolerance: f64) {
    let error = size(&(x - Tensor::eye(x.shape()[0], DType::F64).unwrap()));
    assert!(error <= tolerance, "the vectors are {error:e} from orthonormal");
}

/// The vectors are orthonormal, and `a v = s u` and `aᵀ u = s v` within `tolerance × ‖a‖`.
#[track_caller]
pub(crate) fn assert_triplets(a: &Tensor, svd: &Svd, tolerance: f64) {
    let rounding = if svd.s.dtype() == DType::F64 { 1e-13 } else { 2e-5 };
    let [a, u, s, v] = [a, &svd.u, &svd.s, &svd.v].map(wide);
    for (a, from, to) in [(a.t().unwrap(), &u, &v), (a, &v, &u)] {
        assert_identity(&from.t().unwrap().matmul(from).unwrap(), rounding);
        let error = size(&(a.matmul(from).unwrap() - to * &s));
        assert!(error <= tolerance * size(&s), "the residual is {error:e}, for values {s}");
    }
}

/// The pairs have converged, are orthonormal, and have the residuals that they report.
#[track_caller]
pub(crate) fn assert_pairs(a: &Tensor, b: Option<&Tensor>, pairs: &Eigenpairs) {
    let Eigenpairs { values, vectors, residuals, iterations, converged, .. } = pairs;
    assert!(converged, "the residuals are {residuals:?} after {iterations} iterations");
    let rounding = if values.dtype() == DType::F64 { 1e-13 } else { 2e-5 };
    let [a, values, x] = [a, values, vectors].map(wide);
    let weighted = b.map_or(x.clone(), |b| wide(b).matmul(&x).unwrap());
    assert_identity(&x.t().unwrap().matmul(&weighted).unwrap(), rounding);
    let found = (a.matmul(&x).unwrap() - weighted * values).norm(2.0, 0).unwrap();
    assert_leads(&found, residuals, 10.0 * rounding * size(&a.values().unwrap()) * size(&x));
}

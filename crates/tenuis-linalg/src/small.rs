//! Factorizations of small `f64` matrices on the CPU. Only this file knows faer.
//!
//! They run on one thread whatever faer's global setting is, so that results repeat.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::svd::{ComputeSvdVectors, svd_scratch};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Mat, MatRef, Par};
use tenuis_autograd::prelude::*;
use tenuis_core::error;

/// The eigenvalues of a symmetric matrix, ascending, and its eigenvectors as columns.
pub(crate) fn eigen(a: &Dense) -> Result<(Dense, Dense)> {
    let (a, side) = (to_faer(a)?, a.shape()[0]);
    let (mut values, mut vectors) = (Diag::zeros(side), Mat::zeros(side, side));
    let (wanted, params) = (ComputeEigenvectors::Yes, Default::default());
    let mut buffer =
        MemBuffer::new(self_adjoint_evd_scratch::<f64>(side, wanted, Par::Seq, params));
    let stack = MemStack::new(&mut buffer);
    self_adjoint_evd(a.as_ref(), values.as_mut(), Some(vectors.as_mut()), Par::Seq, stack, params)
        .map_err(|_| error!(Value, "a projected eigenproblem of side {side} did not converge"))?;
    Ok((from_diagonal(&values)?, from_faer(vectors.as_ref())?))
}

/// The thin factors of `a = u diag(s) vᵀ` as `[u, s, v]`, with `s` descending.
pub(crate) fn svd(a: &Dense) -> Result<[Dense; 3]> {
    let a = to_faer(a)?;
    let (rows, columns, len) = (a.nrows(), a.ncols(), a.nrows().min(a.ncols()));
    let (mut u, mut s, mut v) = (Mat::zeros(rows, len), Diag::zeros(len), Mat::zeros(columns, len));
    let (thin, params) = (ComputeSvdVectors::Thin, Default::default());
    let mut buffer =
        MemBuffer::new(svd_scratch::<f64>(rows, columns, thin, thin, Par::Seq, params));
    let (left, right, stack) = (Some(u.as_mut()), Some(v.as_mut()), MemStack::new(&mut buffer));
    faer::linalg::svd::svd(a.as_ref(), s.as_mut(), left, right, Par::Seq, stack, params)
        .map_err(|_| error!(Value, "a projected SVD of side {len} did not converge"))?;
    Ok([from_faer(u.as_ref())?, from_diagonal(&s)?, from_faer(v.as_ref())?])
}

/// [`svd`] that factors what lies below a wide gap in the values again by itself.
///
/// Those values would otherwise drown in the rounding errors of the large ones, even where a few
/// huge elements, such as penalties on a diagonal, leave them well defined.
pub(crate) fn graded_svd(a: &Dense) -> Result<[Dense; 3]> {
    let [u, s, v] = svd(a)?;
    let values = s.to_vec::<f64>()?;
    let is_gap = |&[above, below]: &[f64; 2]| above > 1e-8 * values[0] && below < 1e-4 * above;
    let Some(gap) = values.array_windows().position(is_gap) else { return Ok([u, s, v]) };
    let (lower_u, lower_v) = (u.slice(s![.., gap + 1..])?, v.slice(s![.., gap + 1..])?);
    let [turn_u, lower_s, turn_v] = graded_svd(&lower_u.t()?.matmul(&a.matmul(&lower_v)?)?)?;
    Ok([
        Dense::concat(&[u.narrow(0, gap + 1, 1)?, lower_u.matmul(&turn_u)?], 1)?,
        Dense::concat(&[s.narrow(0, gap + 1, 0)?, lower_s], 0)?,
        Dense::concat(&[v.narrow(0, gap + 1, 1)?, lower_v.matmul(&turn_v)?], 1)?,
    ])
}

/// The upper triangular `t` with `tᵀ (a + shift I) t = I`, if that sum is positive definite.
pub(crate) fn inverse_cholesky(a: &Dense, shift: f64) -> Result<Option<Dense>> {
    let (mut lower, side) = (to_faer(a)?, a.shape()[0]);
    (0..side).for_each(|i| lower[(i, i)] += shift);
    let params = Default::default();
    let mut buffer = MemBuffer::new(cholesky_in_place_scratch::<f64>(side, Par::Seq, params));
    let stack = MemStack::new(&mut buffer);
    if cholesky_in_place(lower.as_mut(), Default::default(), Par::Seq, stack, params).is_err() {
        return Ok(None);
    }
    let mut inverse = Mat::zeros(side, side);
    invert_lower_triangular(inverse.as_mut(), lower.as_ref(), Par::Seq);
    from_faer(inverse.transpose()).map(Some)
}

fn to_faer(a: &Dense) -> Result<Mat<f64>> {
    let (elements, shape) = (a.to_vec()?, a.shape());
    Ok(Mat::from_fn(shape[0], shape[1], |row, column| elements[row * shape[1] + column]))
}

fn from_faer(a: MatRef<'_, f64>) -> Result<Dense> {
    Dense::from_fn([a.nrows(), a.ncols()], |at| a[(at[0], at[1])])
}

fn from_diagonal(values: &Diag<f64>) -> Result<Dense> {
    from_faer(values.column_vector().as_mat())?.flatten()
}

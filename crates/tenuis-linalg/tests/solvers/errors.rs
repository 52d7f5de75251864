//! What is refused, and how that is said.

use std::fmt::Debug;

use tenuis_autograd::ErrorKind::{self, DType as Type, Gradient, Shape, Value};
use tenuis_autograd::prelude::*;
use tenuis_linalg::Which::{Largest, Smallest};
use tenuis_linalg::{Cg, Lobpcg, LowRank, Preconditioner, cg, lobpcg, pca_lowrank, svd_lowrank};

use crate::matrices::{FORMATS, band, diagonal, noise, path};

#[track_caller]
fn assert_refused(result: Result<impl Debug>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

fn with_element(a: &Tensor, [row, column]: [usize; 2], value: f64) -> Result<Tensor> {
    let mut a = a.to_dense()?;
    a.assign(s![row, column], value)?;
    Ok(a)
}

#[test]
fn a_rank_that_the_matrix_cannot_have() {
    let (a, square) = (noise([9, 4], 1), band(5, 2.0, -1.0));
    let words = "svd_lowrank: the rank is 5, but shape [9, 4] allows at most 4";
    assert_refused(svd_lowrank(&a, 5), Value, words);
    assert_refused(svd_lowrank(&a, 0), Value, "at least 1");
    assert_refused(svd_lowrank(&noise([0, 4], 1), 1), Value, "at most 0");
    assert_refused(pca_lowrank(&a, usize::MAX), Value, "pca_lowrank: the rank is");
    assert_refused(lobpcg(&square, 6, Smallest), Value, "side 5 does not have 6 eigenpairs");
    assert_refused(lobpcg(&square, 0, Smallest), Value, "at least 1");
}

#[test]
fn an_element_that_is_not_finite() -> Result<()> {
    let (good, b) = (band(40, 2.0, -1.0), noise(40, 2));
    for value in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        for format in FORMATS {
            let bad = with_element(&good, [17, 3], value)?.to_format(format)?;
            let words = &format!("matrix has {value} at [17, 3]");
            assert_refused(svd_lowrank(&bad, 2), Value, words);
            assert_refused(pca_lowrank(&bad, 2), Value, words);
            assert_refused(lobpcg(&bad, 2, Smallest), Value, words);
            assert_refused(Lobpcg::new().mass(&bad).run(&good, 2, Smallest), Value, words);
            assert_refused(cg(&bad, &b), Value, words);
        }
        assert_refused(cg(&good, &(&b * value)), Value, "cg: the right-hand side has");
        assert_refused(Cg::new().start(&(&b * value)).solve(&good, &b), Value, "the start has");
        let spoiler = Preconditioner::from_fn(move |x| x.try_mul(value));
        let result = Lobpcg::new().preconditioner(spoiler).run(&good, 2, Smallest);
        assert_refused(result, Value, "the preconditioner's result has");
        assert_refused(LowRank::new().tolerance(value).svd(&good, 1), Value, "the tolerance is");
    }
    Ok(())
}

#[test]
fn an_unsymmetric_matrix_even_beside_a_huge_element() -> Result<()> {
    let good = with_element(&band(40, 2.0, -1.0), [0, 0], 1e20)?;
    for format in FORMATS {
        let bad = with_element(&good, [9, 30], 1e-6)?.to_format(format)?;
        let words = "must be symmetric, but has 1e-6 at [9, 30] and 0.0 at [30, 9]";
        assert_refused(lobpcg(&bad, 2, Smallest), Value, words);
        assert_refused(Lobpcg::new().mass(&bad).run(&good, 2, Smallest), Value, words);
        assert_refused(cg(&bad, &noise(40, 3)), Value, words);
    }
    let rounded = with_element(&band(40, 2.0, -1.0), [4, 5], -1.0 - 1e-13)?;
    assert!(lobpcg(&rounded, 2, Smallest)?.converged);
    Ok(())
}

#[test]
fn a_matrix_that_is_not_positive_definite() {
    let (good, b) = (band(40, 3.0, -1.0), noise(40, 4));
    for bad in [band(40, 0.5, -1.0), -&good, diagonal(&[0.0; 40])] {
        assert_refused(cg(&bad, &b), Value, "cg: the matrix is not positive definite");
        let result = Lobpcg::new().mass(&bad).run(&good, 2, Smallest);
        assert_refused(result, Value, "the mass matrix is not positive definite");
        let result = Cg::new().preconditioner(Preconditioner::matrix(&bad)).solve(&good, &b);
        assert_refused(result, Value, "the preconditioner is not positive definite");
    }
    assert_refused(Cg::new().iterations(2).solve(&good, &b), Value, "after 2 iterations");
}

#[test]
fn a_singular_mass_matrix() -> Result<()> {
    let words = "lobpcg: the mass matrix is not positive definite";
    for dtype in [DType::F64, DType::F32] {
        let a = band(40, 3.0, -1.0).cast(dtype)?;
        let lumped = with_element(&diagonal(&[1.0; 40]), [7, 7], 0.0)?.cast(dtype)?;
        let result = Lobpcg::new().mass(&lumped).run(&a, 2, Smallest);
        assert_refused(result, Value, &format!("{words}: it has 0.0 at [7, 7]"));
        let factor = noise([40, 37], 8);
        for mass in [path(40), factor.matmul(&factor.t()?)?, Tensor::ones([40, 40], dtype)?] {
            for (count, which) in [(1, Largest), (3, Largest), (30, Smallest)] {
                let result = Lobpcg::new().mass(&mass.cast(dtype)?).run(&a, count, which);
                assert_refused(result, Value, words);
            }
        }
    }
    Ok(())
}

#[test]
fn a_result_that_overflows() -> Result<()> {
    for (dtype, huge) in [(DType::F32, 1e38), (DType::F64, 1e308)] {
        let a = Tensor::full([12, 12], huge, dtype)?;
        let tiny = (band(12, 3.0, -1.0) * 1e-10).cast(dtype)?;
        assert_refused(cg(&tiny, &a), Value, &format!("cg: the solution overflows {dtype}"));
        assert_refused(lobpcg(&a, 1, Largest), Value, "an eigenvalue overflows");
        assert_refused(svd_lowrank(&a, 1), Value, "a singular value overflows");
        assert_refused(pca_lowrank(&(a.triu(0)? / 1e3), 1), Value, "a variance overflows");
    }
    Ok(())
}

#[test]
fn shapes_and_dtypes_that_do_not_fit() -> Result<()> {
    let (a, small, b) = (band(40, 2.0, -1.0), band(4, 2.0, -1.0), noise(40, 5));
    assert_refused(svd_lowrank(&noise([2, 3, 4], 6), 1), Shape, "two axes");
    assert_refused(pca_lowrank(&noise([1, 4], 6), 1), Shape, "one sample");
    assert_refused(pca_lowrank(&a, 1)?.transform(&small), Shape, "40 features");
    assert_refused(lobpcg(&noise([3, 4], 6), 1, Smallest), Shape, "square");
    assert_refused(Lobpcg::new().mass(&small).run(&a, 1, Smallest), Shape, "has shape [4, 4]");
    assert_refused(cg(&small, &b), Shape, "must have shape [4] or [4, k], but has [40]");
    assert_refused(Cg::new().start(&a).solve(&a, &b), Shape, "the start has shape [40, 40]");
    for preconditioner in [Preconditioner::matrix(&small), Preconditioner::from_fn(Tensor::t)] {
        let result = Cg::new().preconditioner(preconditioner).solve(&a, &b);
        assert_refused(result, Shape, "the preconditioner");
    }
    assert_refused(svd_lowrank(&a.cast(DType::C64)?, 1), Type, "c64 is complex");
    assert_refused(cg(&a, &b.cast(DType::C128)?), Type, "c128 is complex");
    Ok(())
}

#[test]
fn a_gradient_is_never_dropped_silently() -> Result<()> {
    let a = Tensor::param(band(5, 2.0, -1.0));
    assert_refused(svd_lowrank(&a, 1), Gradient, "use `detach`");
    assert_refused(lobpcg(&a, 1, Smallest), Gradient, "use `detach`");
    assert_refused(Cg::new().run(&a, &noise(5, 7)), Gradient, "use `detach`");
    assert_eq!(no_grad(|| svd_lowrank(&a, 1))?.s, svd_lowrank(&a.detach(), 1)?.s);
    Ok(())
}

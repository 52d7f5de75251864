//! The eigensolver.

use std::f64::consts::PI;

use tenuis_autograd::prelude::*;
use tenuis_linalg::{Lobpcg, Preconditioner, Which, cg, lobpcg};

use crate::matrices::{FORMATS, band, diagonal, path, sparse, with_eigenvalues};
use crate::reference::{assert_leads, assert_pairs, eigenvalues, wide};

/// Both ends of the spectrum must be the dense ones, within `tolerance`.
#[track_caller]
fn assert_both_ends(a: &Tensor, count: usize, tolerance: f64) {
    let mut expected = eigenvalues(a);
    for which in [Which::Smallest, Which::Largest] {
        let pairs = lobpcg(a, count, which).unwrap();
        assert_pairs(a, None, &pairs);
        assert_leads(&pairs.values, &expected, tolerance);
        expected.reverse();
    }
}

#[test]
fn every_format_gives_both_ends_of_an_indefinite_spectrum() -> Result<()> {
    let half = sparse([120, 120], 0.04, 1);
    let a = &half + half.t()?;
    for format in FORMATS {
        assert_both_ends(&a.to_format(format)?, 4, 1e-12);
        assert_both_ends(&a.cast(DType::F32)?.to_format(format)?, 4, 1e-4);
    }
    Ok(())
}

#[test]
fn any_count_up_to_the_side_can_be_had() {
    for (side, count) in [(1, 1), (2, 2), (8, 1), (9, 1), (10, 1), (30, 7), (30, 8), (30, 30)] {
        assert_both_ends(&band(side, 2.0, -1.0), count, 1e-12);
    }
}

#[test]
fn repeated_eigenvalues_are_each_found() -> Result<()> {
    let steps: Vec<_> = (0..90).map(|i| f64::from(i / 5)).collect();
    for a in
        [with_eigenvalues(&steps), diagonal(&steps), diagonal(&[3.0; 50]), diagonal(&[0.0; 50])]
    {
        assert_both_ends(&a, 7, 1e-11);
        assert_both_ends(&a.cast(DType::F32)?, 7, 1e-3);
    }
    Ok(())
}

#[test]
fn a_laplacian_has_a_zero_for_each_component() -> Result<()> {
    let a = Tensor::block_diag(Format::Csr, &[path(40), path(55), path(2), path(1), path(31)])?;
    assert_both_ends(&a, 7, 1e-12);
    assert_both_ends(&a.cast(DType::F32)?, 7, 1e-4);
    Ok(())
}

#[test]
fn a_matrix_of_low_rank_exhausts_the_search_space_harmlessly() -> Result<()> {
    let mut values = [0.0; 60];
    values[..3].copy_from_slice(&[5.0, -2.0, 1e-6]);
    for a in [with_eigenvalues(&values), diagonal(&values), Tensor::ones([60, 60], DType::F64)?] {
        assert_both_ends(&a, 5, 1e-12);
    }
    Ok(())
}

#[test]
fn a_string_of_linear_elements_has_its_known_modes() -> Result<()> {
    let side = 100;
    let mode = |j: usize| (j as f64 * PI / (side + 1) as f64).cos();
    let mut expected: Vec<_> = (1..=side).map(|j| (1.0 - mode(j)) / (2.0 + mode(j))).collect();
    for which in [Which::Smallest, Which::Largest] {
        let cases = [(DType::F64, 1.0, 1e-12), (DType::F32, 1.0, 1e-4), (DType::F32, 1e-25, 1e-4)];
        for (dtype, density, tolerance) in cases {
            let stiffness = band(side, 2.0, -1.0).cast(dtype)?;
            let mass = (band(side, 4.0, 1.0) * density).cast(dtype)?;
            let pairs = Lobpcg::new().mass(&mass).run(&stiffness, 3, which)?;
            assert_pairs(&stiffness, Some(&mass), &pairs);
            assert_leads(&(wide(&pairs.values) * density), &expected, tolerance);
        }
        expected.reverse();
    }
    Ok(())
}

#[test]
fn each_kind_of_preconditioner_saves_iterations() -> Result<()> {
    let sizes: Vec<_> = (1..=200).map(|i| f64::from(i * i)).collect();
    let a = diagonal(&sizes) + band(200, 0.0, 0.4);
    let (expected, plain) = (eigenvalues(&a), lobpcg(&a, 3, Which::Smallest)?);
    let (inverse, copy): (Vec<_>, _) = (sizes.iter().map(|size| size.recip()).collect(), a.clone());
    for preconditioner in [
        Preconditioner::jacobi(),
        Preconditioner::matrix(diagonal(&inverse)),
        Preconditioner::from_fn(move |residuals| cg(&copy, residuals)),
    ] {
        let pairs = Lobpcg::new().preconditioner(preconditioner).run(&a, 3, Which::Smallest)?;
        assert_pairs(&a, None, &pairs);
        assert_leads(&pairs.values, &expected, 1e-9);
        assert!(10 * pairs.iterations < plain.iterations, "{pairs:?} against {plain:?}");
    }
    Ok(())
}

#[test]
fn running_out_of_iterations_is_reported_and_can_be_resumed() -> Result<()> {
    let a = band(150, 2.0, -1.0);
    let early = Lobpcg::new().iterations(3).run(&a, 2, Which::Smallest)?;
    assert!(!early.converged && early.iterations == 3 && early.residuals[0] > 1e-3);
    let done = Lobpcg::new().start(&early.vectors).run(&a, 2, Which::Smallest)?;
    assert_pairs(&a, None, &done);
    let again = Lobpcg::new().trusted_start(&done.vectors).run(&a, 2, Which::Smallest)?;
    assert!(again.converged && again.iterations <= 1);
    Ok(())
}

#[test]
fn a_start_of_the_wrong_eigenvectors_is_left_behind() -> Result<()> {
    let values: Vec<_> = (1..=90).map(f64::from).collect();
    let eye = Tensor::eye(90, DType::F64)?;
    for (which, sign) in [(Which::Smallest, 1.0), (Which::Largest, -1.0)] {
        let (a, expected) = (diagonal(&values) * sign, values.iter().map(|x| sign * x));
        let expected: Vec<_> = expected.collect();
        for (wrong, count) in [(1..2, 1), (1..6, 1), (1..3, 4), (5..10, 5), (20..46, 26)] {
            let start = eye.narrow(wrong.start, wrong.len(), 1)?;
            let pairs = Lobpcg::new().start(&start).run(&a, count, which)?;
            assert_pairs(&a, None, &pairs);
            assert_leads(&pairs.values, &expected, 1e-10);
        }
        let hasty = Lobpcg::new().start(&eye.select(1, 1)?).mass(&eye).iterations(1);
        assert!(!hasty.run(&a, 1, which)?.converged);
    }
    Ok(())
}

#[test]
fn penalties_on_the_diagonal_do_not_pass_wrong_values_off_as_converged() -> Result<()> {
    let expected = eigenvalues(&band(59, 2.0, -1.0));
    let mut penalties = [0.0; 60];
    penalties[0] = 1e20;
    let a = band(60, 2.0, -1.0) + diagonal(&penalties);
    assert!(!Lobpcg::new().iterations(5).run(&a, 2, Which::Smallest)?.converged);
    let settings = Lobpcg::new().preconditioner(Preconditioner::jacobi()).tolerance(1e-3);
    let pairs = settings.run(&a, 2, Which::Smallest)?;
    assert!(pairs.converged, "{:?}", pairs.residuals);
    assert_leads(&pairs.values, &expected, 1e-7);
    Ok(())
}

#[test]
fn a_start_of_equal_or_zero_columns_is_filled_up() -> Result<()> {
    let a = path(60);
    for start in [Tensor::ones([60, 5], DType::F64)?, Tensor::zeros(60, DType::F64)?] {
        let pairs = Lobpcg::new().start(&start).run(&a, 3, Which::Smallest)?;
        assert_pairs(&a, None, &pairs);
        assert_leads(&pairs.values, &eigenvalues(&a), 1e-12);
    }
    Ok(())
}

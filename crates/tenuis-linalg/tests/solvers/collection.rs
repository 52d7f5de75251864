//! Matrices of the SuiteSparse collection.
//!
//! A large one would take minutes to factor densely. Its leading block is compared instead, and the
//! whole is judged by its residuals.

use std::path::PathBuf;
use std::{env, fs};

use tenuis_autograd::prelude::*;
use tenuis_linalg::{Cg, Lobpcg, LowRank, Preconditioner, Which};

use crate::matrices::noise;
use crate::reference::{
    assert_leads, assert_pairs, assert_triplets, eigenvalues, singular_values, size,
};

fn folder() -> PathBuf {
    PathBuf::from(env::var_os("TENUIS_DATA").expect("TENUIS_DATA names a folder")).join("mtx")
}

/// As `f64` CSR. A complex matrix gives the real one that has its singular values twice.
fn read(name: &str) -> Result<Tensor> {
    println!("{name}");
    let a = Tensor::from(tenuis_io::matrix_market::read(folder().join(name))?);
    if !a.dtype().is_complex() {
        return a.cast(DType::F64)?.to_csr();
    }
    let (re, im) = (a.real()?, a.imag()?);
    Tensor::vstack(&[Tensor::hstack(&[&re, &-&im])?, Tensor::hstack(&[&im, &re])?])?.to_csr()
}

/// All of a small matrix.
fn leading_block(a: &Tensor) -> Result<Tensor> {
    if a.shape()[0] <= 1200 { Ok(a.clone()) } else { a.slice(s![..500, ..500]) }
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn singular_values_are_the_dense_ones() -> Result<()> {
    let (settings, mut count) = (LowRank::new().tolerance(1e-7), 0);
    for file in fs::read_dir(folder())? {
        let a = read(&file?.file_name().to_string_lossy())?;
        assert_triplets(&a, &LowRank::new().tolerance(1e-4).svd(&a, 6)?, 1e-4);
        let block = leading_block(&a)?;
        let expected = singular_values(&block);
        assert_leads(&settings.svd(&block, 6)?.s, &expected, 1e-10 * expected[0]);
        let narrow = settings.svd(&block.cast(DType::F32)?, 6)?;
        assert_leads(&narrow.s, &expected, 1e-5 * expected[0]);
        count += 1;
    }
    assert_eq!(count, 15);
    Ok(())
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn components_are_the_dense_ones() -> Result<()> {
    for name in ["lp_e226.mtx", "email-Eu-core.mtx"] {
        let a = read(name)?;
        let expected = singular_values(&(a.to_dense()? - a.mean(0)?));
        let pca = LowRank::new().tolerance(1e-7).pca(&a, 6)?;
        assert_leads(&pca.svd.s, &expected, 1e-10 * expected[0]);
    }
    Ok(())
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn eigenvalues_are_the_dense_ones() -> Result<()> {
    for name in ["bcspwr10", "bcsstk13", "bcsstk21", "hep-th", "jagmesh7", "pubmed", "zenios"] {
        let a = read(&format!("{name}.mtx"))?;
        let block = leading_block(&a)?;
        let mut expected = eigenvalues(&block);
        assert_pairs(&a, None, &Lobpcg::new().tolerance(1e-4).run(&a, 4, Which::Largest)?);
        let norm = expected[0].abs().max(expected[expected.len() - 1]);
        for which in [Which::Smallest, Which::Largest] {
            let mut settings = Lobpcg::new().iterations(5000);
            if name.starts_with("bcsstk") && which == Which::Smallest {
                settings = settings.preconditioner(Preconditioner::jacobi());
            }
            assert_leads(&settings.run(&block, 4, which)?.values, &expected, 1e-13 * norm);
            expected.reverse();
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn stiffness_matrices_are_solved() -> Result<()> {
    for name in ["bcsstk13.mtx", "bcsstk21.mtx"] {
        let a = read(name)?;
        let x = noise(a.shape()[0], 1);
        let settings = Cg::new().preconditioner(Preconditioner::jacobi()).tolerance(1e-14);
        assert!(size(&(settings.solve(&a, &a.matmul(&x)?)? - x)) < 1e-5);
    }
    Ok(())
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn unsymmetric_matrices_are_refused() -> Result<()> {
    for name in ["adder_dcop_05", "bayer10", "bips98_606", "email-Eu-core", "rajat01"] {
        let error =
            Lobpcg::new().run(&read(&format!("{name}.mtx"))?, 1, Which::Largest).unwrap_err();
        assert!(error.to_string().contains("must be symmetric"), "{error}");
    }
    Ok(())
}

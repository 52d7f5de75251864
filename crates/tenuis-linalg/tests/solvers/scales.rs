//! Every solver on operands near the ends of their dtype's range.

use tenuis_autograd::prelude::*;
use tenuis_linalg::{Cg, Lobpcg, LowRank, Preconditioner, Which};

use crate::matrices::{band, noise};
use crate::reference::{size, wide};

/// Powers of two, by which a product rounds nothing.
fn scales() -> impl Iterator<Item = (DType, f64)> {
    let narrow = [-135, -120, -60, -22, 20, 60, 120].map(|power| (DType::F32, power));
    let wide = [-1015, -500, -50, 49, 500, 1015].map(|power| (DType::F64, power));
    narrow.into_iter().chain(wide).map(|(dtype, power)| (dtype, 2_f64.powi(power)))
}

#[track_caller]
fn assert_scaled(got: &Tensor, want: &Tensor, scale: f64) {
    let error = size(&(wide(got) / scale - want)) / size(want);
    assert!(error < 1e-3, "{} at {scale:e} is off by {error}", got.dtype());
}

#[test]
fn singular_values_and_eigenvalues_scale_with_the_matrix() -> Result<()> {
    let (a, settings) = (band(40, 3.0, -1.0), LowRank::new().tolerance(1e-4));
    let search = Lobpcg::new().preconditioner(Preconditioner::jacobi());
    let (s, least) = (settings.svd(&a, 2)?.s, search.run(&a, 2, Which::Smallest)?.values);
    for (dtype, scale) in scales() {
        let scaled = (&a * scale).cast(dtype)?;
        assert_scaled(&settings.svd(&scaled, 2)?.s, &s, scale);
        assert_scaled(&search.run(&scaled, 2, Which::Smallest)?.values, &least, scale);
        let mass = (band(40, 1.0, 0.0) * scale).cast(dtype)?;
        let pairs = Lobpcg::new().mass(&mass).run(&scaled, 2, Which::Smallest)?;
        assert_scaled(&pairs.values, &least, 1.0);
    }
    Ok(())
}

#[test]
fn a_solution_scales_with_both_sides() -> Result<()> {
    let (a, b) = (band(40, 3.0, -1.0), (noise([40], 1) * 4).round()?);
    let x = Cg::new().solve(&a, &b)?;
    for (dtype, scale) in scales() {
        let scaled = |x: &Tensor, scale: f64| (x * scale).cast(dtype);
        let started = Cg::new().start(&scaled(&x, 0.5)?).preconditioner(Preconditioner::jacobi());
        assert_scaled(&started.solve(&scaled(&a, scale)?, &scaled(&b, scale)?)?, &x, 1.0);
        let started = Cg::new().start(&scaled(&x, 0.5 * scale)?);
        assert_scaled(&started.solve(&a.cast(dtype)?, &scaled(&b, scale)?)?, &x, scale);
    }
    Ok(())
}

#[test]
fn a_vast_constant_feature_hides_no_tiny_one() -> Result<()> {
    let tiny = noise([50, 3], 2);
    let want = LowRank::new().pca(&tiny, 2)?.svd.s;
    let samples = Tensor::concat(&[&tiny * 1e-15, Tensor::full([50, 1], 1e37, DType::F64)?], 1)?;
    for format in [Format::Dense, Format::Csr] {
        let pca = LowRank::new().pca(&samples.cast(DType::F32)?.to_format(format)?, 2)?;
        assert_scaled(&pca.svd.s, &want, 1e-15);
    }
    Ok(())
}

//! `svd_lowrank` and `pca_lowrank`.

use tenuis_autograd::prelude::*;
use tenuis_linalg::{LowRank, svd_lowrank};

use crate::matrices::{FORMATS, band, diagonal, noise, sparse, with_singular_values};
use crate::reference::{assert_leads, assert_triplets, singular_values, size, wide};

/// Each dtype, with a small multiple of its rounding.
const PRECISIONS: [(DType, f64); 2] = [(DType::F64, 1e-13), (DType::F32, 2e-5)];

fn thorough() -> LowRank {
    LowRank::new().tolerance(0.0).iterations(200)
}

#[test]
fn every_format_gives_the_dense_values_tall_or_wide() -> Result<()> {
    for shape in [[120, 48], [48, 120]] {
        let a = sparse(shape, 0.1, 1);
        let (expected, first) = (singular_values(&a), thorough().svd(&a, 5)?);
        for format in FORMATS {
            for (dtype, rounding) in PRECISIONS {
                let svd = thorough().svd(&a.cast(dtype)?.to_format(format)?, 5)?;
                assert!(svd.converged && svd.v.dtype() == dtype, "{format} {dtype}");
                assert_leads(&svd.s, &expected, rounding * expected[0]);
                assert_triplets(&a, &svd, rounding);
                assert!(size(&(wide(&svd.v) - &first.v)) < 1e3 * rounding, "the signs differ");
            }
        }
    }
    Ok(())
}

#[test]
fn iterations_and_oversampling_each_bring_the_values_closer() -> Result<()> {
    let values: Vec<_> = (1..=80).map(|i| 1.0 / f64::from(i)).collect();
    let a = with_singular_values([150, 80], &values);
    let error = |oversampling, iterations| {
        let svd = LowRank::new().oversampling(oversampling).iterations(iterations).svd(&a, 6)?;
        assert_eq!((svd.iterations, svd.converged), (iterations, false));
        Ok(values[5] - svd.s.get::<f64>([5])?)
    };
    let errors =
        [(2, 0), (2, 2), (10, 2), (10, 4)].map(|(p, q)| Result::<f64>::unwrap(error(p, q)));
    assert!(errors.is_sorted_by(|x, y| x > y) && (0.0..1e-7).contains(&errors[3]), "{errors:?}");
    Ok(())
}

#[test]
fn a_tolerance_stops_early_or_is_reported_as_missed() -> Result<()> {
    let a = sparse([300, 200], 0.03, 2);
    let met = LowRank::new().tolerance(1e-4).svd(&a, 4)?;
    assert!(met.converged);
    assert_triplets(&a, &met, 1e-4);
    let missed = LowRank::new().tolerance(1e-4).iterations(met.iterations / 2).svd(&a, 4)?;
    assert_eq!((missed.iterations, missed.converged), (met.iterations / 2, false));
    Ok(())
}

#[test]
fn a_tolerance_is_met_soon_on_a_flat_spectrum_and_without_oversampling() -> Result<()> {
    let a = band(300, 2.0, -1.0);
    let (expected, settings) = (singular_values(&a), LowRank::new().iterations(150));
    assert!(expected[1] - settings.svd(&a, 2)?.s.get::<f64>([1])? > 1e-6);
    assert_leads(&settings.clone().tolerance(1e-7).svd(&a, 2)?.s, &expected, 1e-11);

    let svd = settings.oversampling(0).tolerance(1e-9).svd(&sparse([60, 40], 0.2, 11), 1)?;
    assert!(svd.converged && svd.iterations < 50);
    Ok(())
}

#[test]
fn the_seed_alone_decides_the_result() -> Result<()> {
    let a = sparse([90, 70], 0.1, 3);
    let [first, again, other] = [7, 7, 8].map(|seed| LowRank::new().seed(seed).svd(&a, 3).unwrap());
    assert!(first.u == again.u && first.s == again.s && first.s != other.s);
    Ok(())
}

#[test]
fn a_rank_beyond_the_matrixs_own_still_gives_orthonormal_vectors() -> Result<()> {
    let mut two_entries = vec![0.0; 60];
    (two_entries[7], two_entries[40]) = (-2.0, 5.0);
    let deficient = [
        with_singular_values([200, 60], &[9.0, 4.0, 4.0]),
        diagonal(&two_entries),
        Tensor::ones([1500, 60], DType::F64)?,
        Tensor::zeros_in(Format::Csr, [60, 70], DType::F64)?,
        noise([1, 60], 4).tile([60, 1])?,
    ];
    for a in deficient {
        let expected = singular_values(&a);
        for (dtype, rounding) in PRECISIONS {
            for (rank, settings) in [(8, LowRank::new()), (8, thorough()), (60, LowRank::new())] {
                let svd = settings.svd(&a.cast(dtype)?, rank)?;
                assert_leads(&svd.s, &expected, rounding * expected[0]);
                assert_triplets(&a, &svd, rounding);
                assert!(svd.iterations < 30, "{dtype} {:?}: {}", a.shape(), svd.s);
            }
        }
    }
    Ok(())
}

#[test]
fn values_far_below_the_largest_are_right_to_its_rounding() -> Result<()> {
    let values: Vec<_> = (0..40).map(|i| 0.1_f64.powf(f64::from(i) / 2.0)).collect();
    let a = with_singular_values([300, 100], &values);
    for (dtype, rounding) in PRECISIONS {
        for iterations in [0, 3] {
            let svd = LowRank::new().iterations(iterations).svd(&a.cast(dtype)?, 30)?;
            assert_leads(&svd.s, &values, rounding / 10.0);
            assert_triplets(&a, &svd, rounding);
        }
    }
    Ok(())
}

#[test]
fn penalties_on_the_diagonal_do_not_drown_the_other_values() -> Result<()> {
    // A huge diagonal element takes its row and column out of the rest.
    let a = sparse([200, 200], 0.03, 10);
    let expected = [vec![1.0; 3], singular_values(&a.slice(s![3.., 3..])?)].concat();
    let mut penalties = [0.0; 200];
    penalties[..3].fill(1e20);
    let svd = LowRank::new().tolerance(1e-7).svd(&(a + diagonal(&penalties)), 7)?;
    assert_leads(&(svd.s / Tensor::new([1e20, 1e20, 1e20, 1.0, 1.0, 1.0, 1.0])?), &expected, 1e-10);
    Ok(())
}

#[test]
fn repeated_values_are_each_found() -> Result<()> {
    let block = sparse([30, 20], 0.3, 5);
    let a = Tensor::block_diag(Format::Csr, &[&block; 4])?;
    for a in [a, diagonal(&[1.0; 200])] {
        let svd = thorough().svd(&a, 7)?;
        assert_leads(&svd.s, &singular_values(&a), 1e-12);
        assert_triplets(&a, &svd, 1e-13);
    }
    Ok(())
}

#[test]
fn elements_whose_squares_leave_the_dtype_do_no_harm() -> Result<()> {
    let a = sparse([40, 12], 0.4, 6);
    let expected = singular_values(&a);
    let cases =
        [(DType::F32, 1e30), (DType::F32, 1e-30), (DType::F64, 1e300), (DType::F64, 1e-300)];
    for (dtype, scale) in cases {
        let svd = svd_lowrank(&(&a * scale).cast(dtype)?, 3)?;
        assert_leads(&(wide(&svd.s) / scale), &expected, 1e-5);
    }
    Ok(())
}

#[test]
fn other_real_dtypes_are_computed_in_f32() -> Result<()> {
    let pattern = sparse([30, 12], 0.3, 7).greater(0)?;
    for dtype in [DType::Bool, DType::I8, DType::I64, DType::F16, DType::BF16] {
        let svd = svd_lowrank(&pattern.cast(dtype)?, 2)?;
        assert_eq!(svd.s.dtype(), DType::F32);
        assert_leads(&svd.s, &singular_values(&pattern), 1e-5);
    }
    Ok(())
}

#[test]
fn components_are_those_of_the_centred_samples() -> Result<()> {
    let (samples, fresh) = (sparse([100, 40], 0.3, 8), sparse([4, 40], 0.3, 9));
    let mean = samples.mean(0)?;
    let centred = samples.to_dense()? - &mean;
    let expected = singular_values(&centred);
    for format in FORMATS {
        for (dtype, rounding) in PRECISIONS {
            let pca = thorough().pca(&samples.cast(dtype)?.to_format(format)?, 4)?;
            assert!(pca.svd.converged, "{format} {dtype}");
            assert_leads(&pca.svd.s, &expected, rounding * expected[0]);
            assert_leads(&pca.mean, &mean.to_vec()?, rounding);
            assert_triplets(&centred, &pca.svd, 4.0 * rounding);

            let scores = pca.transform(&samples.to_format(format)?)?;
            assert_leads(&pca.variances, &scores.var(0, 1)?.to_vec()?, rounding);
            let plain = (fresh.to_dense()? - &mean).matmul(&pca.svd.v)?;
            assert!(size(&(pca.transform(&fresh.to_format(format)?)? - plain)) < rounding);
        }
    }
    Ok(())
}

#[test]
fn a_large_offset_costs_no_digits() -> Result<()> {
    let rare = sparse([200, 6], 0.3, 3);
    for (dtype, offset) in [(DType::F32, 1.6e7), (DType::F64, 4e15), (DType::I64, 1.7e12)] {
        // Whole numbers, which each dtype holds beside its offset.
        let plain = (Tensor::concat(&[noise([200, 2], 4), rare.to_dense()?], 1)? * 3).round()?;
        let samples = (&plain + Tensor::new([offset, 0., 0., 0., 0., 0., 0., 0.])?).cast(dtype)?;
        let reference = thorough().pca(&plain, 3)?;
        let (expected, scores) =
            (reference.variances.to_vec::<f64>()?, reference.transform(&plain)?);
        for format in FORMATS {
            let pca = thorough().pca(&samples.to_format(format)?, 3)?;
            assert_leads(&pca.variances, &expected, 1e-4);
            let error = size(&(pca.transform(&samples.to_format(format)?)? - &scores));
            assert!(error < 1e-3, "{format} {dtype}: {error}");
        }
    }
    Ok(())
}

#[test]
fn samples_too_many_to_make_dense_are_centred() -> Result<()> {
    // Dense, they would take 80 GB. The first feature is 1 in every other sample.
    let count = 100_000;
    let rows = Tensor::arange(0, count, 2, DType::I64)?;
    let cells = Tensor::stack(&[&rows, &rows.zeros_like()?], 0)?;
    let ones = Tensor::ones(count / 2, DType::F64)?;
    let samples = Tensor::from_coordinates(&cells, &ones, [count, count])?;
    let pca = LowRank::new().oversampling(1).iterations(0).pca(&samples, 1)?;
    assert_leads(&pca.variances, &[0.25 * count as f64 / (count - 1) as f64], 1e-12);
    assert_leads(&pca.svd.v.narrow(0, 2, 0)?, &[1.0, 0.0], 1e-12);
    Ok(())
}

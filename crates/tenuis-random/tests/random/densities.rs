//! The densities against statrs, and at the edges of their supports.

use statrs::distribution::{self as reference, Continuous, Discrete};
use statrs::function::erf::erfc;
use tenuis_dense::ErrorKind;
use tenuis_dense::prelude::*;
use tenuis_random::*;

use crate::cases::every_branch;
use crate::{array, values};

const NEVER: f64 = f64::NEG_INFINITY;

#[track_caller]
fn assert_log_density(distribution: &Distribution<Dense>, x: Dense, expected: &[f64]) {
    let found = distribution.log_density(&x).unwrap();
    let expected = Dense::from_slice(expected, found.shape()).unwrap();
    assert!(
        found.allclose(&expected, 1e-9, 1e-9).unwrap(),
        "{distribution:?}: {found}, not {expected}"
    );
    let density = distribution.density(&x).unwrap();
    assert!(density.allclose(&expected.exp().unwrap(), 1e-6, 0.0).unwrap());
}

#[track_caller]
fn agrees(distribution: Distribution<Dense>, reference: impl Fn(f64) -> f64) {
    let x = [-2.0, 1e-9, 0.3, 0.99, 2.0, 2.5, 7.0, 40.0];
    assert_log_density(&distribution, array(x), &x.map(reference));
}

#[track_caller]
fn agrees_on_counts(distribution: Distribution<Dense>, reference: impl Discrete<u64, f64>) {
    let x = [-1.0, 0.0, 1.0, 2.0, 2.5, 7.0, 40.0];
    let expected =
        x.map(|x| if x == f64::from(x as u32) { reference.ln_pmf(x as u64) } else { NEVER });
    assert_log_density(&distribution, array(x), &expected);
}

#[test]
fn densities_of_reals_agree_with_statrs() {
    agrees(uniform(0.1, 4), |x| reference::Uniform::new(0.1, 4.0).unwrap().ln_pdf(x));
    agrees(normal(1, 2), |x| reference::Normal::new(1.0, 2.0).unwrap().ln_pdf(x));
    agrees(log_normal(1, 2), |x| reference::LogNormal::new(1.0, 2.0).unwrap().ln_pdf(x));
    agrees(exponential(2), |x| reference::Exp::new(0.5).unwrap().ln_pdf(x));
    for shape in [0.3, 1.0, 20.0] {
        agrees(gamma(shape, 2), |x| reference::Gamma::new(shape, 0.5).unwrap().ln_pdf(x));
        agrees(beta(shape, 2), |x| reference::Beta::new(shape, 2.0).unwrap().ln_pdf(x));
    }
    for (mean, low, high) in
        [(0.0, -1.0, 2.2), (-3.9, 0.0, 3.0), (-4.1, 0.0, 3.0), (30.0, -1e300, 8.0)]
    {
        let tail =
            |x: f64| erfc((x - mean) * (low + high - 2.0 * mean).signum() / 2_f64.sqrt()) / 2.0;
        let log_mass = (tail(low) - tail(high)).abs().ln();
        let normal = reference::Normal::new(mean, 1.0).unwrap();
        agrees(truncated_normal(mean, 1, low, high), |x| {
            if (low..=high).contains(&x) { normal.ln_pdf(x) - log_mass } else { NEVER }
        });
    }
}

#[test]
fn probabilities_of_counts_agree_with_statrs() {
    agrees_on_counts(bernoulli(0.3), reference::Bernoulli::new(0.3).unwrap());
    for p in [0.0, 0.3, 1.0] {
        agrees_on_counts(binomial(7, p), reference::Binomial::new(p, 7).unwrap());
    }
    agrees_on_counts(poisson(3.5), reference::Poisson::new(3.5).unwrap());
    for (k, p) in [(2.5, 0.3), (999.0, 0.99), (1001.0, 0.99), (1e5, 0.99995)] {
        let reference = reference::NegativeBinomial::new(k, p).unwrap();
        agrees_on_counts(negative_binomial(k, p), reference);
        agrees_on_counts(generalized_negative_binomial(k * (1.0 - p) / p, 1.0 / k), reference);
    }
    for dispersion in [0.0, 1e-14] {
        let reference = reference::Poisson::new(3.5).unwrap();
        agrees_on_counts(generalized_negative_binomial(3.5, dispersion), reference);
    }
}

#[test]
fn probabilities_of_integers_classes_and_rows() {
    let p = array([0.2, 0.0, 0.8]);
    let classes = array([-1.0, 0.0, 0.5, 1.0, 2.0, 3.0]);
    let expected = [0.0, 0.2, 0.0, 0.0, 0.8, 0.0].map(f64::ln);
    assert_log_density(&multinomial(&p), classes.clone(), &expected);
    assert_log_density(&choice(&p * 7), classes.clone(), &expected);
    assert_log_density(&randint(0, 2), classes, &[0.0, 0.5, 0.0, 0.5, 0.0, 0.0].map(f64::ln));
    assert_log_density(&randint(i64::MIN, i64::MAX), array([0.0]), &[-64.0 * 2_f64.ln()]);

    let counts = array([[1, 0, 2], [1, 1, 1], [1, 0, 1], [-1, 0, 4]]);
    assert_log_density(&multinomial_counts(3, &p), counts, &[0.384, 0.0, 0.0, 0.0].map(f64::ln));
    let rows = array([[0.5, 0.25, 0.25], [0.0, 0.5, 0.5], [0.5, 0.5, 0.5], [-0.5, 1.0, 0.5]]);
    assert_log_density(
        &dirichlet(array([1.0, 2.0, 3.0])),
        rows,
        &[0.9375, 7.5, 0.0, 0.0].map(f64::ln),
    );
    let orders = permutation(3).density(&array([[2, 0, 1], [0, 0, 1]])).unwrap();
    assert!(orders.allclose(&array([1.0 / 6.0, 0.0]), 1e-6, 0.0).unwrap());
}

#[test]
fn the_ends_of_a_support_have_their_limits() {
    let ends = || array([0.0, f64::INFINITY]);
    assert_log_density(&gamma(1, 2), ends(), &[0.5_f64.ln(), NEVER]);
    assert_log_density(&gamma(2, 2), ends(), &[NEVER, NEVER]);
    assert_log_density(&gamma(0.5, 2), ends(), &[f64::INFINITY, NEVER]);
    assert_log_density(&poisson(0), array([0.0, 1.0, f64::INFINITY]), &[0.0, NEVER, NEVER]);
    assert_log_density(&beta(1, 1), array([0.0, 1.0]), &[0.0, 0.0]);
}

#[test]
fn arguments_that_f32_cannot_hold_keep_their_value() -> Result<()> {
    let (zero, ln_10) = (array(0.0_f32), 10_f64.ln());
    let peak = -0.5 * std::f64::consts::TAU.ln();
    for (distribution, x, want) in [
        (uniform(0, 1e300), &zero, -300.0 * ln_10),
        (uniform(-1e308, 1e308), &zero, -308.0 * ln_10 - 2_f64.ln()),
        (uniform(-3e38, 3e38), &zero, -(6e38_f64.ln())),
        (normal(0, 1e-60), &zero, peak + 60.0 * ln_10),
        (normal(0, 1), &array(2e19_f32), -2e38),
        (normal(1_700_000_000, 1), &array(1_700_000_002_i64), peak - 2.0),
        (bernoulli(1.0 - 0.5_f64.powi(40)), &zero, -40.0 * 2_f64.ln()),
        (choice(array([3e38_f32; 4])), &array(1), -(4_f64.ln())),
    ] {
        let found: f64 = distribution.log_density(x)?.item()?;
        assert!((found / want - 1.0).abs() < 1e-4, "{distribution:?}: {found}, not {want}");
    }
    Ok(())
}

#[test]
fn rows_of_large_counts_approach_the_normal_density() -> Result<()> {
    // In `f32` these shares miss a sum of 1, by which the count must not be multiplied.
    let shares = array([0.1_f32, 0.2, 0.7]);
    let exact = shares.cast(DType::F64)?;
    let n = 1e12;
    let counts = (&exact * n).round()?;
    let trials = counts.sum(..)?;
    let peak = -(std::f64::consts::TAU * n).ln() - 0.5 * 0.014_f64.ln();
    let found: f64 = multinomial_counts(&trials, &shares).log_density(&counts)?.item()?;
    assert!((found - peak).abs() < 1e-3, "{found}, not {peak}");
    let found: f64 = dirichlet(&counts).log_density(&shares)?.item()?;
    assert!((found - peak - 2.0 * n.ln()).abs() < 1e-3, "{found}");
    Ok(())
}

#[test]
fn every_draw_has_a_density() -> Result<()> {
    for (name, distribution) in every_branch() {
        let log_density =
            distribution.log_density(&Generator::new(1).sample(&distribution, 500)?)?;
        assert_eq!(log_density.shape(), [500], "{name}");
        assert!(values(&log_density).iter().all(|x| x.is_finite()), "{name}");
    }
    Ok(())
}

#[test]
fn parameters_match_the_leading_axes() -> Result<()> {
    let (scales, zeros) = (array([1.0_f32, 2.0]), Dense::zeros([2, 2], DType::F32)?);
    assert_eq!(exponential(&scales).density(&zeros)?, array([[1.0_f32, 1.0], [0.5, 0.5]]));
    assert_eq!(exponential(scales.unsqueeze(0)?).density(&zeros)?, array([[1.0_f32, 0.5]; 2]));
    assert_eq!(exponential(&scales).density(&array(0))?, array([1.0_f32, 0.5]));
    let error = exponential(&scales).density(&Dense::zeros([3, 2], DType::F32)?).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Shape);
    Ok(())
}

#[test]
fn a_bad_number_is_an_error_and_a_bad_element_gives_nan() -> Result<()> {
    let x = array(-1.0);
    let error = normal(0, -1).density(&x).unwrap_err();
    assert_eq!(error.to_string(), "density of normal: std is -1, but it must be above 0");
    assert_eq!(uniform(2, 1).density(&x).unwrap_err().kind(), ErrorKind::Value);
    let mixed = array([0.5, -1.0]);
    for distribution in [gamma(&mixed, 1), uniform(0, &mixed), poisson(&mixed), bernoulli(&mixed)] {
        assert_eq!(distribution.density(&x)?.isnan()?, array([false, true]), "{distribution:?}");
    }
    let weights = array([2.0, 3.0]);
    for distribution in
        [multinomial(&weights), multinomial_counts(2, &weights), binomial(array(2.5), 0.5)]
    {
        assert!(
            distribution.density(&array([1, 1]))?.isnan()?.all(..)?.item::<bool>()?,
            "{distribution:?}"
        );
    }
    assert!(uniform(0, 1).density(&array(f64::NAN))?.item::<f64>()?.is_nan());
    Ok(())
}

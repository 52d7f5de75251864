//! The gradients of densities, and dropout, initial weights and random sparse matrices.

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::{Distribution, Generator};
use tenuis_autograd::{ErrorKind, GradCheck, gradcheck};

type Family = fn(&[Tensor]) -> Distribution<Tensor>;

fn tensor<N: tenuis_dense::Nested>(values: N) -> Tensor {
    Tensor::new(values).unwrap()
}

/// Two parameters that suit every family below.
fn parameters() -> [Tensor; 2] {
    [tensor([0.4, 0.7]), tensor([2.5, 1.3])]
}

#[test]
fn densities_of_reals_are_differentiable_twice_in_everything() {
    let families: [Family; 9] = [
        |p| random::uniform(&p[0], &p[1]),
        |p| random::normal(&p[0], &p[1]),
        |p| random::log_normal(&p[0], &p[1]),
        |p| random::truncated_normal(&p[0], &p[1], &p[0] - 1, &p[1] * 2),
        |p| random::truncated_normal(&p[0] * -20, 1, &p[0], &p[1]),
        |p| random::truncated_normal(&p[0], &p[1], f64::MIN, 2),
        |p| random::exponential(&p[1]),
        |p| random::gamma(&p[0], &p[1]),
        |p| random::beta(&p[0], &p[1]),
    ];
    let [a, b] = parameters();
    // The last is outside most supports, where the gradient must be 0 and not NaN.
    let inputs = [a, b, tensor([[0.8, 0.9, -1.0], [0.75, 0.85, -1.0]])];
    for (case, family) in families.iter().enumerate() {
        let checked = GradCheck::new().order(2).run(|p| family(p).density(&p[2]), &inputs);
        checked.unwrap_or_else(|error| panic!("case {case}: {error}"));
    }
    let rows = [tensor([1.5, 0.5, 3.0]), tensor([[0.2, 0.1, -0.4]])];
    gradcheck(|p| random::dirichlet(&p[0]).log_density(&p[1].softmax(-1)?), &rows).unwrap();
}

#[test]
fn probabilities_of_counts_are_differentiable_in_their_parameters() {
    let families: [Family; 7] = [
        |p| random::bernoulli(&p[0]),
        |p| random::binomial(5, &p[0]),
        |p| random::poisson(&p[1]),
        |p| random::negative_binomial(&p[1], &p[0]),
        |p| random::generalized_negative_binomial(&p[1], &p[0]),
        |p| random::generalized_negative_binomial(&p[1], &p[0] * 1e-4),
        |p| random::choice(Tensor::stack(p, 1).unwrap()),
    ];
    let counts = tensor([[0, 1, 4, -1]; 2]);
    for (case, family) in families.iter().enumerate() {
        let checked = gradcheck(|p| family(p).density(&counts), &parameters());
        checked.unwrap_or_else(|error| panic!("case {case}: {error}"));
    }
    let counts = tensor([[2, 1], [0, 3]]);
    gradcheck(|p| random::multinomial_counts(3, &p[0]).log_density(&counts), &[tensor([0.4, 0.6])])
        .unwrap();
}

/// The values are mpmath's, from the textbook formulas at 120 digits.
#[test]
fn densities_and_their_gradients_keep_their_digits_at_extremes() -> Result<()> {
    #[track_caller]
    fn check<const N: usize>(
        family: Family,
        x: f64,
        at: [f64; N],
        value: f64,
        gradient: [f64; N],
    ) -> Result<()> {
        let parameters = at.map(|value| Tensor::param(tensor(value)));
        let found = family(&parameters).log_density(&tensor(x))?;
        assert!((found.item::<f64>()? - value).abs() < 1e-10 * value.abs().max(1.0), "{found}");
        for (found, want) in grad(&found, &parameters.each_ref())?.iter().zip(gradient) {
            assert!(
                (found.item::<f64>()? - want).abs() <= 1e-6 * want.abs(),
                "{found}, not {want}"
            );
        }
        Ok(())
    }
    check(|p| random::poisson(&p[0]), 1e15 + 6e7, [1e15], -1.998832672466e1, [6e-8])?;
    check(|p| random::poisson(&p[0]), 20.0, [17.0], -2.671349579629, [1.764705882353e-1])?;
    check(
        |p| random::binomial(&p[0], &p[1]),
        2.5e14 + 3e7,
        [1e15, 0.25],
        -1.975133848987e1,
        [4.000000063333e-8, 1.6e8],
    )?;
    check(|p| random::binomial(&p[0], &p[1]), 2.0, [1e15, 1e-15], -1.69314718056, [1e-15, 1e15])?;
    check(
        |p| random::negative_binomial(&p[0], &p[1]),
        1e15 + 9e7,
        [1e15, 0.5],
        -2.055990029731e1,
        [4.49999992375e-8, -1.8e8],
    )?;
    check(
        |p| random::negative_binomial(&p[0], &p[1]),
        0.0,
        [1e-30, 0.5],
        -6.931471805599e-31,
        [-std::f64::consts::LN_2, 2e-30],
    )?;
    check(
        |p| random::generalized_negative_binomial(&p[0], &p[1]),
        1e15 + 6e7,
        [1e15, 1e-18],
        -1.998702827306e1,
        [5.994005994006e-8, 1.296904863297e15],
    )?;
    check(
        |p| random::generalized_negative_binomial(&p[0], &p[1]),
        3e15,
        [1e15, 0.05],
        -5.309038162634e1,
        [4e-14, 3.50471772008e2],
    )?;
    check(
        |p| random::generalized_negative_binomial(&p[0], &p[1]),
        3e15,
        [1e15, 2.0],
        -3.750702107245e1,
        [1e-15, -9.22437835324e-2],
    )?;
    check(
        |p| random::gamma(&p[0], &p[1]),
        2e15 + 1e8,
        [1e15, 2.0],
        -2.013147391955e1,
        [4.999999925e-8, 2.5e7],
    )?;
    check(
        |p| random::gamma(&p[0], &p[1]),
        1e-200,
        [30.0, 1e200],
        -2.72417611363e4,
        [-9.244184753303e2, -3e-199],
    )?;
    check(|p| random::gamma(&p[0], &p[1]), 2.0, [1e-20, 1.0], -4.874484904044e1, [1e20, 2.0])?;
    check(
        |p| random::beta(&p[0], &p[1]),
        0.25,
        [1e15, 3e15 + 2e8],
        1.621391846808e1,
        [4.9999999125e-8, -1.666666565278e-8],
    )?;
    check(
        |p| random::beta(&p[0], &p[1]),
        3e-15,
        [2.0, 1e15],
        3.263738868358e1,
        [6.758279535696e-1, -1e-15],
    )?;
    check(
        |p| random::normal(&p[0], &p[1]),
        1e308,
        [-1e308, 1e307],
        -9.078125620824e2,
        [2e-306, 3.99e-305],
    )?;
    check(
        |p| random::truncated_normal(&p[0], &p[1], &p[2], &p[3]),
        1e-9,
        [-1e8, 1.0, 0.0, 1.0],
        1.832068074395e1,
        [-9e-9, -1.8, 1e8, 0.0],
    )?;
    check(
        |p| random::truncated_normal(&p[0], &p[1], &p[2], &p[3]),
        2e-21,
        [3.0, 1.0, 0.0, 1e-20],
        4.605170185988e1,
        [-3e-21, 1.8e-20, 1e20, -1e20],
    )?;
    Ok(())
}

#[test]
fn where_a_density_falls_to_zero_its_gradient_is_zero() -> Result<()> {
    let (edge, one) = (Tensor::param(tensor(0.0)), tensor(1.0));
    for density in [
        random::bernoulli(&edge).density(&one)?,
        random::poisson(&edge).density(&one)?,
        random::multinomial(Tensor::stack(&[&one, &edge], 0)?).density(&one)?,
        random::gamma(2, 1).density(&edge)?,
        random::gamma(50, 1).density(&edge)?,
        random::normal(&edge, &edge + 1).density(&tensor(f64::INFINITY))?,
        random::beta(2, 2).density(&(1.0 - &edge))?,
    ] {
        assert_eq!([density.item::<f64>()?, grad(&density, &[&edge])?[0].item()?], [0.0; 2]);
    }
    Ok(())
}

#[test]
fn the_gradient_at_no_dispersion_is_the_limit() -> Result<()> {
    let dispersion = Tensor::param(tensor(0.0));
    let log_density =
        random::generalized_negative_binomial(2.0, &dispersion).log_density(&tensor(7.0))?;
    // It is `((x - mean)² - x) / 2`.
    assert!((grad(&log_density, &[&dispersion])?[0].item::<f64>()? - 9.0).abs() < 1e-12);
    Ok(())
}

#[test]
fn the_log_likelihood_of_classes_has_the_gradient_of_reinforce() -> Result<()> {
    let p = Tensor::param(tensor([[0.25, 0.0, 0.75], [0.0, 1.0, 0.0]]));
    let policy = random::multinomial(&p);
    let draws = policy.sample(50)?;
    assert!(!draws.requires_grad());
    let found = grad(&policy.log_density(&draws)?.sum(..)?, &[&p])?.remove(0);
    let counts = draws.one_hot(3)?.sum(1)?.cast(DType::F64)?;
    assert_eq!(found.format(), Format::Dense);
    assert!(found.allclose(&(counts / p.maximum(0.1)?), 1e-12, 0.0)?);
    Ok(())
}

#[test]
fn a_parameter_is_filled_under_no_grad_and_stays_one() -> Result<()> {
    let mut weight = Tensor::param(Tensor::zeros([4, 3], DType::F32)?);
    assert_eq!(random::he_normal(4).fill(&mut weight).unwrap_err().kind(), ErrorKind::Gradient);
    no_grad(|| random::he_normal(4).fill(&mut weight))?;
    assert!(weight.is_param() && weight.all(..)?.item()?);
    Ok(())
}

#[test]
fn initial_weights_have_their_variance() -> Result<()> {
    for (distribution, variance) in [
        (random::glorot_uniform(300, 100), 0.005),
        (random::glorot_normal(300, 100), 0.005),
        (random::he_uniform(100), 0.02),
        (random::he_normal(100), 0.02),
    ] {
        let weights = Generator::new(1).sample(&distribution, [300, 100])?;
        let found: f64 = weights.square()?.mean(..)?.item()?;
        assert!((found / variance - 1.0).abs() < 0.03, "{distribution:?}: {found}");
    }
    assert_eq!(random::he_uniform(0).sample([0, 5])?.shape(), [0, 5]);
    Ok(())
}

#[test]
fn dropout_drops_stored_values_and_their_gradients_alike() -> Result<()> {
    let mut generator = Generator::new(1);
    let matrix =
        random::sparse_with(Format::Coo, [200, 100], 0.5, &random::uniform(1, 2), &mut generator)?;
    for format in [Format::Dense, Format::Coo, Format::Csr, Format::Bsc([2, 2]), Format::RowSparse]
    {
        let x = Tensor::param(matrix.to_format(format)?);
        let y = random::dropout_with(&x, 0.75, &mut generator)?;
        assert_eq!((y.format(), y.stored()?), (format, x.stored()?));
        let kept: i64 = y.values()?.count_nonzero(..)?.item()?;
        assert!((2350..2650).contains(&kept), "{kept} of 10000 in {format:?}");
        let slopes = grad(&y.sum(..)?, &[&x])?.remove(0).to_dense()?;
        assert_eq!(&slopes * matrix.to_dense()?, y.to_dense()?);
        assert_eq!(slopes.max(..)?.item::<f32>()?, 4.0);
    }
    Ok(())
}

#[test]
fn dropout_takes_the_ends_of_its_range_and_no_more() -> Result<()> {
    let x = tensor([1.0, f64::INFINITY]);
    assert_eq!(random::dropout(&x, 0.0)?, x);
    assert_eq!(random::dropout(&x, 1.0)?, x.zeros_like()?);
    for rate in [-0.1, 1.1, f64::NAN] {
        assert_eq!(random::dropout(&x, rate).unwrap_err().kind(), ErrorKind::Value);
    }
    assert_eq!(random::dropout(&tensor([1]), 0.5).unwrap_err().kind(), ErrorKind::DType);
    Ok(())
}

#[test]
fn a_sparse_matrix_has_exactly_its_share_of_distinct_cells() -> Result<()> {
    let values = random::randint(1, 9).dtype(DType::I16);
    for (shape, density, stored) in [
        ([1_000_000; 2], 0.0, 0),
        ([1_000_000; 2], 1e-9, 1000),
        ([1 << 40; 2], 0.5_f64.powi(75), 32),
        ([40, 30], 0.12, 144),
        ([40, 30], 0.7, 840),
        ([40, 30], 1.0, 1200),
        ([0, 30], 0.5, 0),
    ] {
        let matrix = random::sparse(Format::Coo, shape, density, &values)?;
        assert_eq!(
            (matrix.shape(), matrix.dtype(), matrix.stored()?),
            (&shape[..], DType::I16, stored)
        );
    }
    let kind = |density, values| {
        random::sparse(Format::Csr, [1 << 40; 2], density, values).unwrap_err().kind()
    };
    assert_eq!(
        [f64::NAN, 1.5, 0.5].map(|density| kind(density, &values)),
        [ErrorKind::Value, ErrorKind::Value, ErrorKind::Memory]
    );
    assert_eq!(kind(0.0, &random::permutation(3)), ErrorKind::Shape);
    Ok(())
}

#[test]
fn every_cell_of_a_sparse_matrix_is_as_likely() -> Result<()> {
    let (mut generator, one) = (Generator::new(1), random::bernoulli(1));
    for density in [0.1, 0.5] {
        let mut counts = Tensor::zeros([4, 5], DType::F32)?;
        for _ in 0..1000 {
            counts += random::sparse_with(Format::Csr, [4, 5], density, &one, &mut generator)?;
        }
        let deviation = (1000.0 * density * (1.0 - density)).sqrt();
        let worst: f64 = (counts - 1000.0 * density).abs()?.max(..)?.item()?;
        assert!(worst < 4.0 * deviation, "{worst} at density {density}");
    }
    Ok(())
}

#[test]
fn dropout_and_sparse_matrices_give_their_pinned_values() -> Result<()> {
    let (mut generator, digits) = (Generator::new(2026), random::randint(1, 10));
    let mut found =
        vec![random::dropout_with(&Tensor::ones(18, DType::F32)?, 0.5, &mut generator)?];
    for density in [0.12, 0.5] {
        found.push(
            random::sparse_with(Format::Dense, [3, 6], density, &digits, &mut generator)?
                .flatten()?,
        );
    }
    let expected = [
        [2, 2, 0, 0, 0, 2, 2, 2, 0, 0, 2, 0, 0, 2, 2, 2, 0, 0],
        [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0],
        [0, 2, 3, 9, 0, 2, 0, 5, 5, 6, 9, 0, 6, 0, 0, 0, 0, 0],
    ];
    assert_eq!(Tensor::stack(&found, 0)?.cast(DType::I32)?, tensor(expected));
    Ok(())
}

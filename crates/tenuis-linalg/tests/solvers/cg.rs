//! Conjugate gradients, and their derivatives.

use tenuis_autograd::GradCheck;
use tenuis_autograd::prelude::*;
use tenuis_graph::{Graph, Symbol};
use tenuis_linalg::{Cg, Preconditioner, cg};

use crate::matrices::{FORMATS, band, diagonal, laplacian, noise, path, with_eigenvalues};
use crate::reference::{assert_leads, size, wide};

#[test]
fn every_format_gives_back_what_was_multiplied() -> Result<()> {
    let a = band(80, 2.5, -1.0);
    for x in [noise(80, 1), noise([80, 3], 2)] {
        for format in FORMATS {
            for (dtype, tolerance) in [(DType::F64, 1e-8), (DType::F32, 1e-3)] {
                let found = cg(&a.cast(dtype)?.to_format(format)?, &a.matmul(&x)?.cast(dtype)?)?;
                assert_eq!((found.shape(), found.dtype()), (x.shape(), dtype));
                assert!(size(&(found - &x)) < tolerance, "{format} {dtype}");
            }
        }
    }
    Ok(())
}

#[test]
fn it_takes_an_iteration_for_each_distinct_eigenvalue() -> Result<()> {
    let a = with_eigenvalues(&[1.0, 2.0, 7.0].repeat(20));
    let solution = Cg::new().run(&a, &noise(60, 3))?;
    assert_eq!((solution.iterations, solution.converged), (3, true));
    Ok(())
}

#[test]
fn columns_of_any_size_are_each_solved_to_their_own() -> Result<()> {
    let (a, x) = (band(50, 3.0, -1.0), noise([50, 1], 4));
    for scale in [1.0, 1e-15, 1e15] {
        let sizes = Tensor::new([1e20, 0.0, 1e-20, 1.0])?;
        let b = (a.matmul(&x)? * &sizes).cast(DType::F32)?;
        let found = wide(&cg(&(&a * scale).cast(DType::F32)?, &b)?) * scale;
        let errors = (found - &x * &sizes).abs()?.max(0)?;
        assert!(errors.less_equal(sizes * 1e-3)?.all(..)?.item::<bool>()?, "{errors}");
    }
    Ok(())
}

#[test]
fn a_singular_system_is_solved_if_it_has_a_solution() -> Result<()> {
    let a = path(40);
    let b = a.matmul(&noise(40, 5))?;
    assert!(size(&(a.matmul(&cg(&a, &b)?)? - &b)) < 1e-8);
    assert!(cg(&a, &(b + 1.0)).is_err());
    Ok(())
}

#[test]
fn rounding_does_not_make_a_laplacian_indefinite() -> Result<()> {
    let graphs = (0..4).map(|seed| laplacian(150, 0.02, seed)).chain([path(200)]);
    for (seed, a) in (0..).zip(graphs) {
        // The offset cancels in the product, but its rounding errors are outside the range.
        let (a, x) =
            (a.cast(DType::F32)?, noise([a.shape()[0], 3], seed) + Tensor::new([0, 300, 1000])?);
        let b = a.matmul(&x.cast(DType::F32)?)?;
        for settings in [Cg::new(), Cg::new().preconditioner(Preconditioner::jacobi())] {
            let residual = wide(&a).matmul(&settings.solve(&a, &b)?)? - &b;
            assert!(size(&(residual.norm(2.0, 0)? / b.norm(2.0, 0)?)) < 3e-4, "{seed}");
            let utmost = settings.tolerance(0.0).run(&a, &b)?;
            assert!(!utmost.converged && utmost.residuals[0] < 1e-5, "{seed} {utmost:?}");
        }
    }
    Ok(())
}

#[test]
fn a_singular_system_has_a_gradient_if_the_loss_ignores_its_null_space() -> Result<()> {
    let (a, weights) = (path(20), noise(20, 1));
    let b = Tensor::param(a.matmul(&noise(20, 2))?);
    let x = cg(&a, &b)?;
    let found = grad(&((&x - x.mean(..)?) * &weights).sum(..)?, &[&b])?.remove(0);
    assert!(size(&(a.matmul(&found)? - (&weights - weights.mean(..)?))) < 1e-8);
    let error = grad(&x.sum(..)?, &[&b]).unwrap_err().to_string();
    assert!(error.contains("the derivative of cg") && error.contains("in its range"), "{error}");
    Ok(())
}

#[test]
fn the_report_has_the_true_residuals_and_a_start_resumes() -> Result<()> {
    let (a, b) = (band(200, 2.1, -1.0), noise([200, 2], 6));
    let early = Cg::new().iterations(10).run(&a, &b)?;
    assert_eq!((early.iterations, early.converged), (10, false));
    let residuals = (&b - a.matmul(&early.x)?).norm(2.0, 0)? / b.norm(2.0, 0)?;
    assert_leads(&residuals, &early.residuals, 1e-14);

    let done = Cg::new().tolerance(1e-13).start(&early.x).run(&a, &b)?;
    assert!(done.converged && done.residuals.iter().all(|&residual| residual <= 1e-13));
    assert_eq!(Cg::new().start(&done.x).run(&a, &b)?.iterations, 0);
    Ok(())
}

#[test]
fn only_the_default_tolerance_gives_way_to_rounding() -> Result<()> {
    let (a, b) = (band(300, 2.0, -1.0).cast(DType::F32)?, (noise(300, 7) + 3.0).cast(DType::F32)?);
    let [default, strict] =
        [Cg::new(), Cg::new().tolerance(1e-5)].map(|it| it.run(&a, &b).unwrap());
    assert!(default.converged && default.residuals[0] > 1e-5 && !strict.converged, "{default:?}");
    Ok(())
}

#[test]
fn each_kind_of_preconditioner_saves_iterations() -> Result<()> {
    let sizes: Vec<_> = (1..=200).map(|i| f64::from(i * i)).collect();
    let (a, b) = (diagonal(&sizes) + band(200, 0.0, 0.4), noise(200, 8));
    let (plain, column) = (Cg::new().run(&a, &b)?, Tensor::from_vec(sizes, [200, 1])?);
    for preconditioner in [
        Preconditioner::jacobi(),
        Preconditioner::matrix(diagonal(&column.pow(-1)?.to_vec()?)),
        Preconditioner::from_fn(move |residuals| residuals.try_div(&column)),
    ] {
        let solution = Cg::new().preconditioner(preconditioner).run(&a, &b)?;
        assert!(solution.converged && 10 * solution.iterations < plain.iterations);
        assert!(size(&(solution.x - &plain.x)) < 1e-8);
    }
    Ok(())
}

#[test]
fn derivatives_match_finite_differences_to_second_order() -> Result<()> {
    let settings = Cg::new().tolerance(1e-13).preconditioner(Preconditioner::jacobi());
    for (format, b) in FORMATS.into_iter().zip([noise(4, 9), noise([4, 2], 9)].iter().cycle()) {
        let settings = settings.clone().start(b);
        let solve = |inputs: &[Tensor]| {
            let a = (&inputs[0] + inputs[0].t()?).to_format(format)?;
            settings.solve(&a, &inputs[1])
        };
        GradCheck::new().order(2).run(solve, &[band(4, 1.5, -0.4), b.clone()])?;
    }
    Ok(())
}

#[test]
fn the_gradient_of_the_matrix_has_its_pattern_and_is_symmetric() -> Result<()> {
    let a = Tensor::param(band(30, 3.0, -1.0));
    let grads = (cg(&a, &noise(30, 10))? * noise(30, 11)).sum(..)?.backward()?;
    let grad = grads.get(&a).unwrap();
    assert_eq!((grad.format(), grad.coordinates()?), (Format::Csr, a.coordinates()?));
    assert_eq!(grad.to_dense()?, grad.t()?.to_dense()?);
    Ok(())
}

#[test]
fn a_graph_gives_the_same_solution_and_gradients() -> Result<()> {
    fn with_gradients<V: Ops>(a: &V, b: &V) -> Result<Vec<V>> {
        let x = cg(a, b)?;
        Ok([grad(&x.square()?.sum(..)?, &[a, b])?, vec![x]].concat())
    }
    let [a, b] = [band(20, 3.0, -1.0), noise(20, 12)].map(Tensor::param);
    let inputs = [&Symbol::variable_like("a", &a), &Symbol::variable_like("b", &b)];
    let outputs = with_gradients(inputs[0], inputs[1])?;
    let compiled = Graph::new(&inputs, &Vec::from_iter(&outputs))?.compile()?;
    for (found, expected) in compiled.run(&[&a, &b])?.iter().zip(with_gradients(&a, &b)?) {
        assert!(found.format() == expected.format() && size(&(found - expected)) < 1e-12);
    }
    Ok(())
}

#[test]
fn empty_systems_have_empty_solutions() -> Result<()> {
    for (side, shape) in [(0, &[0][..]), (3, &[3, 0])] {
        let a = Tensor::eye_in(Format::Csr, side, DType::F32)?;
        assert_eq!(cg(&a, &Tensor::zeros(shape, DType::F32)?)?.shape(), shape);
    }
    Ok(())
}

#[test]
fn the_verdict_on_a_matrix_ends_when_its_values_change() -> Result<()> {
    let (mut a, b) = (band(30, 3.0, -1.0).as_array().clone(), noise(30, 13));
    let first = cg(&a.clone().into(), &b)?;
    assert_eq!(cg(&a.clone().into(), &b)?, first);
    let factors = Dense::from_fn(a.stored()?, |at| if at == [1] { 2.0 } else { 1.0 })?;
    a.values_mut().try_mul_assign(factors)?;
    for a in [a.clone(), a.t()?] {
        assert!(cg(&a.into(), &b).unwrap_err().to_string().contains("must be symmetric"));
    }
    Ok(())
}

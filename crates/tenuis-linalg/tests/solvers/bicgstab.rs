//! BiCGSTAB, and its derivatives.

use tenuis_autograd::GradCheck;
use tenuis_autograd::prelude::*;
use tenuis_linalg::{BiCgStab, Preconditioner, bicgstab};

use crate::matrices::{FORMATS, diagonal, noise, path, sparse};
use crate::reference::size;

/// Diffusion with a drift, which is not symmetric.
fn drift(side: usize) -> Result<Tensor> {
    let bands = [(-1, Tensor::new(-1.6)?), (0, Tensor::new(2.5)?), (1, Tensor::new(-0.4)?)];
    Tensor::from_diagonals(Format::Csr, &bands, [side; 2])
}

#[test]
fn every_format_gives_back_what_was_multiplied() -> Result<()> {
    let a = drift(80)?;
    for x in [noise(80, 1), noise([80, 3], 2) * Tensor::new([1.0, 0.0, 1e-9])?] {
        for format in FORMATS {
            for (dtype, tolerance) in [(DType::F64, 1e-8), (DType::F32, 1e-3)] {
                let b = a.matmul(&x)?.cast(dtype)?;
                let found = bicgstab(&a.cast(dtype)?.to_format(format)?, &b)?;
                assert_eq!((found.shape(), found.dtype()), (x.shape(), dtype));
                assert!(size(&(found - &x)) < tolerance, "{format} {dtype}");
            }
        }
    }
    Ok(())
}

#[test]
fn pagerank_is_what_power_iteration_gives() -> Result<()> {
    let eye = Tensor::eye_in(Format::Csr, 300, DType::F64)?;
    let links = sparse([300; 2], 0.01, 3) + &eye;
    let walk = (&links / links.sum(keepdims(1))?).t()? * 0.85;
    let jumps = Tensor::ones(300, DType::F64)? * (0.15 / 300.0);
    let solution = BiCgStab::new().run(&(eye - &walk), &jumps)?;
    let ranks =
        (0..200).try_fold(jumps.clone(), |ranks, _| walk.matmul(&ranks)?.try_add(&jumps))?;
    assert!(solution.converged && solution.iterations < 50, "{solution:?}");
    assert!(size(&(solution.x - ranks)) < 1e-10);
    Ok(())
}

#[test]
fn rotations_and_multiples_of_the_identity_are_no_breakdown() -> Result<()> {
    for a in [[[0.0, 1.0], [-1.0, 0.0]], [[2.0, 0.0], [0.0, 2.0]], [[0.0, 1.0], [1.0, 0.0]]] {
        let (a, b) = (Tensor::new(a)?, Tensor::new([1.0, 0.0])?);
        assert!(size(&(a.matmul(&bicgstab(&a, &b)?)? - b)) < 1e-9, "{a}");
    }
    Ok(())
}

#[test]
fn preconditioners_save_iterations_and_need_no_symmetry() -> Result<()> {
    let sizes: Vec<_> = (1..=100).map(|i| f64::from(i * i)).collect();
    let (a, b) = (diagonal(&sizes) + drift(100)?, noise(100, 4));
    let inverse = bicgstab(&a, &Tensor::eye(100, DType::F64)?)?;
    let plain = BiCgStab::new().run(&a, &b)?;
    for preconditioner in [Preconditioner::jacobi(), Preconditioner::matrix(inverse)] {
        let solution = BiCgStab::new().preconditioner(preconditioner).run(&a, &b)?;
        assert!(solution.converged && 10 * solution.iterations < plain.iterations);
        assert!(size(&(solution.x - &plain.x)) < 1e-8);
    }
    Ok(())
}

#[test]
fn derivatives_match_finite_differences_to_second_order() -> Result<()> {
    let settings = BiCgStab::new().tolerance(1e-13);
    for (format, b) in FORMATS.into_iter().zip([noise(4, 9), noise([4, 2], 9)].iter().cycle()) {
        let solve = |inputs: &[Tensor]| settings.solve(&inputs[0].to_format(format)?, &inputs[1]);
        GradCheck::new().order(2).run(solve, &[drift(4)?, b.clone()])?;
    }
    Ok(())
}

#[test]
fn a_system_without_a_solution_is_an_error() -> Result<()> {
    let b = Tensor::ones(20, DType::F64)?;
    for a in [path(20), Tensor::zeros([20, 20], DType::F64)?] {
        let error = bicgstab(&a, &b).unwrap_err().to_string();
        assert!(error.contains("bicgstab") && error.contains("`BiCgStab::run`"), "{error}");
    }
    let error = bicgstab(&noise([20, 3], 5), &b).unwrap_err().to_string();
    assert!(error.contains("must be square"), "{error}");
    Ok(())
}

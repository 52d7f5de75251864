//! Prints the largest singular values of the matrix in a file.
//!
//!     cargo run --release --features linalg --example low_rank -- data/austen/austen.train.libsvm --rank 5

mod common;
mod files;
mod matrix;

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tenuis::linalg::LowRank;
use tenuis::prelude::*;

use self::matrix::MatrixFile;

/// Prints the largest singular values of a matrix, to nine digits.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    matrix: MatrixFile,
    /// How many values to find
    #[arg(long, value_name = "K")]
    rank: usize,
    /// The most power iterations to run; fewer do if the values settle
    #[arg(long, value_name = "N", default_value_t = 1000)]
    iterations: usize,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: String,
}

/// A value's error is about the square of its residual over the gap to the values left out.
const TOLERANCE: f64 = 1e-7;

fn main() -> ExitCode {
    files::exit_code(run(&Args::parse()))
}

fn run(args: &Args) -> Result<()> {
    let (file, rank) = (args.matrix.input.file.display(), args.rank);
    let matrix = args.matrix.read()?.to(&common::device(&args.device)?)?;
    let (rows, columns) = (matrix.shape()[0], matrix.shape()[1]);
    let most = rows.min(columns);
    ensure!(
        (1..=most).contains(&rank),
        "{file}: the rank is {rank}, but a {rows} × {columns} matrix allows from 1 to {most}"
    );
    let (real, copies) = as_real(&compacted(matrix, rank)?)?;
    let settings = LowRank::new().tolerance(TOLERANCE).iterations(args.iterations);
    let svd = settings.oversampling(copies * rank.max(40)).svd(&real, copies * rank);
    let svd = svd.with_context(|| file.to_string())?;
    let values: Vec<f64> = svd.s.to_vec()?.into_iter().step_by(copies).collect();

    let printed: Vec<_> = values.iter().map(|value| format!("{value:.8e}")).collect();
    writeln!(stdout(), "singular values {}", printed.join(" "))?;
    if !svd.converged {
        let iterations = svd.iterations;
        eprintln!(
            "warning: they had not settled after {iterations} iterations; raise --iterations"
        );
    }
    let rounding = values[0] * f64::EPSILON;
    if values[rank - 1] < 1e9 * rounding {
        eprintln!("warning: rounding may have moved each value by about {rounding:.0e}");
    }
    Ok(())
}

/// Leaves out empty rows and columns, which hashed features have by the million, down to `least`.
fn compacted(matrix: Tensor, least: usize) -> Result<Tensor> {
    if !matrix.is_sparse() {
        return Ok(matrix);
    }
    let matrix = matrix.to_hybrid(Format::Coo, 0)?;
    let cells = matrix.coordinates()?;
    let (rows, columns) = (cells.select(0, 0)?.unique()?, cells.select(1, 0)?.unique()?);
    let shape = [&rows, &columns].map(|used| used.values.shape()[0].max(least));
    let cells = Tensor::stack(&[rows.inverse, columns.inverse], 0)?;
    Ok(Tensor::from_coordinates(&cells, &matrix.values()?, shape)?.to_csr()?)
}

/// An `f64` matrix with the same singular values, and how often it has each.
fn as_real(matrix: &Tensor) -> Result<(Tensor, usize)> {
    if !matrix.dtype().is_complex() {
        return Ok((matrix.cast(DType::F64)?, 1));
    }
    let (re, im) = (matrix.real()?, matrix.imag()?);
    let halves = [Tensor::hstack(&[&re, &-&im])?, Tensor::hstack(&[&im, &re])?];
    Ok((Tensor::vstack(&halves)?.cast(DType::F64)?, 2))
}

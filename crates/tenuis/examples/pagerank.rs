//! PageRank, as a compiled `while_loop` over a sparse matrix.
//!
//! The entry in row `i` and column `j` of the file's matrix is the weight of a link from `i` to `j`.

mod common;
mod files;
mod matrix;

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tenuis::prelude::*;

use self::matrix::MatrixFile;

/// Prints the nodes of a graph that have the highest PageRank, numbered from 0.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    matrix: MatrixFile,
    /// How many nodes to print
    #[arg(long, value_name = "K", default_value_t = 10)]
    top: usize,
    /// The chance that a walker follows a link, rather than jump to any node
    #[arg(long, default_value_t = 0.85)]
    damping: f64,
    /// The most steps to take; fewer do if the ranks settle
    #[arg(long, value_name = "N", default_value_t = 1000)]
    steps: usize,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: String,
}

/// The ranks have settled once a step moves less than this in all.
const TOLERANCE: f64 = 1e-12;

/// The ranks, how much the last step moved them, and the number of steps.
fn pagerank<V: Ops>(links: &V, damping: f64, max_steps: usize) -> tenuis::Result<[V; 3]> {
    let (nodes, placement) = (links.shape()[0], (links.dtype(), links.device()));
    // A node without links stores nothing to divide.
    let walk = links / links.sum(keepdims(1))?;
    let even = V::full(nodes, 1.0 / nodes as f64, placement)?;
    let ((), (ranks, moved), steps) = while_loop(
        (&even, V::full([], f64::INFINITY, placement)?),
        max_steps,
        |(_, moved)| moved.greater_equal(TOLERANCE),
        |(ranks, _)| {
            let followed = damping * ranks.matmul(&walk)?;
            // Whoever has followed no link jumps, also for want of one.
            let next = (1.0 - followed.sum(..)?) * &even + followed;
            let moved = (&next - ranks).norm(1.0, ..)?;
            Ok(((), (next, moved)))
        },
    )?;
    Ok([ranks, moved, steps])
}

fn as_links(matrix: &Tensor) -> Result<Tensor> {
    let (rows, columns) = (matrix.shape()[0], matrix.shape()[1]);
    ensure!(rows == columns && rows > 0, "a {rows} × {columns} matrix is not that of a graph");
    ensure!(!matrix.dtype().is_complex(), "the weights are complex");
    let links = matrix.to_csr()?.cast(DType::F64)?.drop_zeros()?;
    let weights = links.values()?;
    let are_valid: bool = weights.greater(0)?.logical_and(weights.isfinite()?)?.all(..)?.item()?;
    ensure!(are_valid, "a weight is negative or not finite");
    Ok(links)
}

fn main() -> ExitCode {
    files::exit_code(run(&Args::parse()))
}

fn run(args: &Args) -> Result<()> {
    ensure!((0.0..=1.0).contains(&args.damping), "--damping must be from 0 to 1");
    let links = as_links(&args.matrix.read()?);
    let links = links.with_context(|| args.matrix.input.file.display().to_string())?;
    let links = links.to(&common::device(&args.device)?)?;

    let variable = Symbol::variable_like("links", &links);
    let outputs = pagerank(&variable, args.damping, args.steps)?;
    let outputs = Graph::of(&outputs.each_ref())?.compile()?.run(&[&links])?;
    let (ranks, moved, steps) = (&outputs[0], outputs[1].item::<f64>()?, &outputs[2]);

    let (highest, nodes) = ranks.top_k(args.top.min(ranks.size()?), 0)?;
    writeln!(stdout(), "{} nodes, {} links, {steps} steps", ranks.size()?, links.stored()?)?;
    for (node, rank) in nodes.to_vec::<i64>()?.into_iter().zip(highest.to_vec::<f64>()?) {
        writeln!(stdout(), "node {node}: {rank:.9}")?;
    }
    if moved >= TOLERANCE {
        eprintln!("warning: the ranks had not settled; raise --steps");
    }
    Ok(())
}

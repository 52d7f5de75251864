//! What the benchmark programs in `workloads/` share: the timing rule, operands and checks.

use std::env;
use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use criterion::{Criterion, SamplingMode};
use tenuis::Shape;
use tenuis::graph::Compiled;
use tenuis::prelude::*;

/// The benchmarks of one family, of which the command line picks some.
#[expect(missing_debug_implementations)]
pub struct Suite(Criterion);

impl Suite {
    /// Reads criterion's command line. The default times are those that the peers get.
    pub fn from_args() -> Self {
        let criterion = Criterion::default()
            .warm_up_time(Duration::from_millis(200))
            .measurement_time(Duration::from_millis(600))
            .sample_size(20)
            .nresamples(2000);
        Self(criterion.configure_from_args())
    }

    /// Times tenuis on a workload.
    ///
    /// `prepare` runs once, and only if the benchmark is picked. It makes the operands, checks the
    /// result, and returns the call to time. That call's result is dropped inside the timing.
    pub fn tenuis<Run, T>(&mut self, workload: &str, prepare: impl FnOnce() -> Result<Run>)
    where
        Run: FnMut() -> tenuis::Result<T>,
    {
        self.peer(workload, "tenuis", || {
            let mut run = prepare()?;
            Ok(move || or_stop(run()))
        });
    }

    /// Times another Rust library, as [`tenuis`](Self::tenuis) does ours.
    pub fn peer<Run, T>(
        &mut self,
        workload: &str,
        peer: &str,
        prepare: impl FnOnce() -> Result<Run>,
    ) where
        Run: FnMut() -> T,
    {
        let (mut prepare, mut run) = (Some(prepare), None);
        let mut group = self.0.benchmark_group(workload);
        group.sampling_mode(SamplingMode::Flat).bench_function(peer, |bencher| {
            let run = run.get_or_insert_with(|| or_stop(prepare.take().expect("runs once")()));
            bencher.iter(run);
        });
    }
}

fn or_stop<T>(result: Result<T, impl Debug>) -> T {
    result.unwrap_or_else(|error| panic!("{error:?}"))
}

/// The path of a file that `peers/inputs.py` wrote.
pub fn input(name: &str) -> Result<PathBuf> {
    let folder = env::var_os("TENUIS_INPUTS")
        .context("set TENUIS_INPUTS to the folder that benches/peers/inputs.py wrote")?;
    Ok(PathBuf::from(folder).join(name))
}

/// Uniform `f32` in [-1, 1), different at each call.
pub fn noise(shape: impl Into<Shape>) -> Result<Dense> {
    let mut generator = fastrand::Rng::new();
    Ok(Dense::from_fn(shape, |_| 2.0 * generator.f32() - 1.0)?)
}

/// Builds the graph of a model for `f32` inputs of these shapes, and compiles it.
pub fn compile<const N: usize>(
    shapes: [&[usize]; N],
    model: impl Fn([&Symbol; N]) -> tenuis::Result<Vec<Symbol>>,
) -> tenuis::Result<Compiled> {
    let variables =
        std::array::from_fn(|at| Symbol::variable(&format!("x{at}"), shapes[at], DType::F32));
    let outputs = model(variables.each_ref())?;
    Graph::new(&variables.each_ref(), &Vec::from_iter(&outputs))?.compile()
}

/// Checks that each of `got` is within `tolerance * (1 + |want|)` of a plain reference.
pub fn check(got: &[f32], want: impl IntoIterator<Item = f64>, tolerance: f64) -> Result<()> {
    let mut len = 0;
    for want in want {
        let got = f64::from(*got.get(len).context("the result is too short")?);
        let is_close = (got - want).abs() <= tolerance * (1.0 + want.abs());
        ensure!(is_close, "element {len} is {got}, not {want}");
        len += 1;
    }
    ensure!(len == got.len(), "the result has {} elements, not {len}", got.len());
    Ok(())
}

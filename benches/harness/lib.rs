//! What the benchmark programs in `workloads/` share: the timing rule, operands and checks.

use std::env;
use std::fmt::Debug;
use std::hint::black_box;
use std::io::stdin;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use criterion::{Criterion, SamplingMode};
use tenuis::Shape;
use tenuis::graph::Compiled;
use tenuis::prelude::*;
use tenuis_core::kernel::simd::for_each_level;
use tenuis_rounds::{TENUIS, median};

/// The benchmarks of one family, of which the command line picks some.
#[expect(missing_debug_implementations)]
pub struct Suite {
    criterion: Criterion,
    /// The one benchmark whose rounds `cargo xtask bench` asks for, in criterion's place.
    served: Option<String>,
}

impl Suite {
    /// Reads criterion's command line.
    pub fn from_args() -> Self {
        let criterion = Criterion::default()
            .warm_up_time(Duration::from_millis(200))
            .measurement_time(Duration::from_millis(600))
            .sample_size(20)
            .nresamples(2000);
        Self { criterion: criterion.configure_from_args(), served: env::var("TENUIS_SERVE").ok() }
    }

    /// Times tenuis on a workload.
    ///
    /// `prepare` runs once, and only if the benchmark is picked. It makes the operands, checks the
    /// result, and returns the call to time. That call's result is dropped inside the timing.
    pub fn tenuis<Run, T>(&mut self, workload: &str, prepare: impl FnOnce() -> Result<Run>)
    where
        Run: FnMut() -> tenuis::Result<T>,
    {
        self.peer(workload, TENUIS, || {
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
        match &self.served {
            Some(id) if *id != format!("{workload}/{peer}") => (),
            Some(_) => or_stop(at_chosen_level(|| serve(peer, prepare()?))),
            None => at_chosen_level(|| {
                let (mut prepare, mut run) = (Some(prepare), None);
                let mut prepared = || or_stop(prepare.take().expect("runs once")());
                let mut group = self.criterion.benchmark_group(workload);
                group.sampling_mode(SamplingMode::Flat).bench_function(peer, |bencher| {
                    bencher.iter(run.get_or_insert_with(&mut prepared));
                });
            }),
        }
    }
}

/// Answers each line of the input with the time of one round, as `peers/timing.py` does.
fn serve<T>(peer: &str, mut run: impl FnMut() -> T) -> Result<()> {
    const BUDGET: Duration = Duration::from_millis(100);
    let mut time = |calls: u32| {
        let start = Instant::now();
        (0..calls).for_each(|_| drop(black_box(run())));
        start.elapsed()
    };
    for _ in stdin().lines() {
        time(1);
        // Quick calls are timed together, since reading the clock is slow.
        let calls = (BUDGET / 50).div_duration_f64(time(1)).clamp(1.0, 1e6) as u32;
        let seconds = round(BUDGET, || Ok(time(calls)))? / f64::from(calls);
        println!("{{\"{peer}\": {seconds}}}");
    }
    Ok(())
}

/// The median seconds of the samples that fit a budget. Slow ones get five times that for three.
pub fn round(budget: Duration, mut sample: impl FnMut() -> Result<Duration>) -> Result<f64> {
    let (start, mut times) = (Instant::now(), vec![sample()?.as_secs_f64()]);
    while start.elapsed() < budget * if times.len() < 3 { 5 } else { 1 } {
        times.push(sample()?.as_secs_f64());
    }
    Ok(median(&times))
}

/// Calls `run` with our kernels held to AVX2, if `TENUIS_AVX2` is set.
pub fn at_chosen_level<T>(run: impl FnOnce() -> T) -> T {
    if env::var_os("TENUIS_AVX2").is_none() {
        return run();
    }
    let (mut run, mut result) = (Some(run), None);
    for_each_level(|level| {
        if format!("{level:?}").starts_with("Avx2") {
            result = run.take().map(|run| run());
        }
    });
    result.expect("this processor has no AVX2")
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

//! Seeded operands, and a runner that gathers what fails.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tenuis::prelude::*;
use tenuis_core::kernel::simd::for_each_level;

pub(crate) struct Draw {
    pub(crate) rng: fastrand::Rng,
    seed: u64,
    /// The first failure of each operation.
    failures: BTreeMap<&'static str, String>,
}

/// Runs `count` cases at each instruction-set level, each with a seed of its own.
pub(crate) fn cases(count: usize, mut case: impl FnMut(&mut Draw) -> Result<()>) {
    let rounds = std::env::var("TENUIS_ROUNDS").map_or(1, |text| text.parse().unwrap());
    let (mut seeds, mut failures) = (0.., BTreeMap::new());
    for_each_level(|_| {
        for seed in seeds.by_ref().take(count * rounds) {
            let rng = fastrand::Rng::with_seed(seed);
            let mut draw = Draw { rng, seed, failures: std::mem::take(&mut failures) };
            case(&mut draw).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            failures = draw.failures;
        }
    });
    assert!(failures.is_empty(), "{}", Vec::from_iter(failures.into_values()).join("\n"));
}

impl Draw {
    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub(crate) fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    /// Whole numbers so small that sums are exact in any order.
    pub(crate) fn whole(&mut self, shape: &[usize], dtype: DType) -> Result<Tensor> {
        Tensor::from_fn(shape, |_| self.rng.i8(-2..=2))?.cast(dtype)
    }

    /// The same as a parameter that may be a transposed or reversed view.
    pub(crate) fn param(&mut self, shape: &[usize], dtype: DType) -> Result<Tensor> {
        let x = self.whole(shape, dtype)?;
        Ok(Tensor::param(match self.rng.u8(..4) {
            0 => x.t()?.contiguous()?.t()?,
            1 => x.flip(..)?,
            _ => x,
        }))
    }

    /// Positions on an axis, of which there are none if it is empty.
    pub(crate) fn positions(&mut self, count: usize, len: usize) -> Result<Tensor> {
        let positions = Tensor::from_fn(count * len.min(1), |_| self.rng.i64(0..len as i64))?;
        positions.cast(self.pick(&[DType::I32, DType::I64]))
    }

    /// Notes it if `check` finds a difference, fails or panics.
    pub(crate) fn expect(
        &mut self,
        name: &'static str,
        operands: &str,
        check: impl FnOnce() -> Result<Option<String>>,
    ) {
        let fault = match catch_unwind(AssertUnwindSafe(check)) {
            Ok(Ok(None)) => return,
            Ok(Ok(Some(difference))) => difference,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it panicked".into(),
        };
        let seed = self.seed;
        self.failures.entry(name).or_insert(format!("{name}, seed {seed}, {operands}: {fault}"));
    }
}

/// How two arrays differ by more than rounding, if they do. NaN equals NaN.
fn difference(found: &Tensor, due: &Tensor) -> Result<Option<String>> {
    let [own, other] = [found, due].map(|x| format!("{} {:?}", x.dtype(), x.shape()));
    if own != other {
        return Ok(Some(format!("{own}, not {other}")));
    }
    let [own, other] = [found.to_dense()?, due.to_dense()?];
    if own.equal(&other)?.logical_or(own.isnan()?.logical_and(other.isnan()?)?)?.all(..)?.item()? {
        return Ok(None);
    }
    let tolerance = if due.dtype().size() == 2 && due.dtype().is_float() { 2e-2 } else { 1e-4 };
    let [found, due] = [found, due].map(|x| x.to_dense()?.cast(DType::F64)?.to_vec::<f64>());
    let is_near = |a: f64, b: f64| {
        a == b || a.is_nan() && b.is_nan() || (a - b).abs() < tolerance * a.abs().max(1.0)
    };
    let first = found?.into_iter().zip(due?).enumerate().find(|&(_, (a, b))| !is_near(a, b));
    Ok(first.map(|(at, (found, due))| format!("element {at} is {found}, not {due}")))
}

/// The first [`difference`] between two lists.
pub(crate) fn differences(found: &[Tensor], due: &[Tensor]) -> Result<Option<String>> {
    let pairs = found.iter().zip(due).enumerate().map(|(at, (found, due))| {
        Ok(difference(found, due)?.map(|how| format!("in result {at}, {how}")))
    });
    pairs.filter_map(Result::transpose).next().transpose()
}

/// A result, and the gradients of the inputs for some weights on it.
pub(crate) fn with_gradients(result: Tensor, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
    let weights = Tensor::arange(0, result.size()?, 1, DType::I64)?.remainder(5)?.try_sub(2)?;
    let loss = result.try_mul(weights.reshape(result.shape())?)?.sum(..)?;
    Ok([vec![result.detach()], grad(&loss, inputs)?].concat())
}

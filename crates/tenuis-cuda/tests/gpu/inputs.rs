//! Arrays to test with, on the CPU.

use std::sync::{Mutex, MutexGuard, PoisonError};

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};
use tenuis_core::{Shape, c128};
use tenuis_dense::prelude::*;

pub(crate) const FLOATS: [DType; 4] = [DType::F16, DType::BF16, DType::F32, DType::F64];

/// Around a pack, a warp, a block and a tile, and several tiles.
pub(crate) const LENS: [usize; 13] = [1, 3, 31, 32, 33, 65, 255, 256, 257, 1791, 1792, 1793, 7500];

pub(crate) fn reals() -> impl Iterator<Item = DType> {
    DType::ALL.iter().copied().filter(|dtype| !dtype.is_complex())
}

/// Held by every test that draws with the default generators, which all tests share.
pub(crate) fn turn_at_default_generators() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a property on the same seeded cases each time.
pub(crate) fn for_all<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value)) {
    let config = ProptestConfig { cases, failure_persistence: None, ..ProptestConfig::default() };
    let rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let outcome = TestRunner::new_with_rng(config, rng).run(&strategy, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// Scrambled numbers below `limit`, which differ with `seed`.
pub(crate) fn below(limit: u64, seed: u64) -> impl Iterator<Item = i64> {
    (seed << 32..).map(move |i| {
        let mixed = (0..3).fold(i + 1, |x, _| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        ((mixed >> 1) % limit) as i64
    })
}

/// Whole numbers from `-most` to `most`, whose sums are exact in any order.
pub(crate) fn whole(shape: impl Into<Shape>, dtype: DType, most: i64) -> Dense {
    let shape = shape.into();
    let len = shape.iter().product();
    let part = |seed| below(2 * most as u64 + 1, seed + len as u64).map(move |x| x - most);
    let values = if dtype.is_complex() {
        let pairs = part(0).zip(part(1)).map(|(re, im)| c128::new(re as f64, im as f64));
        Dense::from_vec(pairs.take(len).collect(), shape)
    } else {
        Dense::from_vec(part(0).take(len).collect(), shape)
    };
    values.and_then(|values| values.cast(dtype)).unwrap()
}

/// Floats from -4 to 4.
pub(crate) fn fractions(shape: impl Into<Shape>, dtype: DType) -> Dense {
    (whole(shape, DType::F64, 40_000) / 10_000.0).cast(dtype).unwrap()
}

/// The same values, one element past an address that suits vector loads.
pub(crate) fn misaligned(x: &Dense) -> Dense {
    let padded = x.flatten().and_then(|x| x.pad([(1, 0)], 0)).unwrap();
    padded.slice(s![1..]).and_then(|flat| flat.reshape(x.shape())).unwrap()
}

/// The values at which functions go wrong, and some at which they do not.
pub(crate) fn edges(dtype: DType) -> Dense {
    let both_signs = |x: f64| [x, -x];
    let values = if dtype.is_complex() {
        let parts = [0.0, 1e-5, 0.4, 1.0, 2.5].map(both_signs).concat();
        let pairs = parts.iter().flat_map(|&re| parts.iter().map(move |&im| c128::new(re, im)));
        Dense::from(pairs.collect::<Vec<_>>())
    } else if dtype.is_float() {
        let sizes = [0.0, 1e-40, 1e-7, 0.3, 0.5, 0.999, 1.0, 1.5, 2.0, 2.5, 7.25, 95.5, 3e38];
        let special = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        Dense::from([&sizes.map(both_signs).concat()[..], &special].concat())
    } else {
        let powers = [0, 1, 3, 7, 15, 31, 63].map(|bits| 1_i64 << bits);
        let around = powers.map(|power| [power, power.wrapping_sub(1), power.wrapping_neg()]);
        Dense::from(around.concat())
    };
    values.cast(dtype).unwrap()
}

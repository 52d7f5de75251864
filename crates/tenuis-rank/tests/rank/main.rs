//! The crate as its users see it.

mod negatives;
mod quantized;
mod retrieval;

use tenuis_autograd::prelude::*;
use tenuis_core::ErrorKind;

/// Uniform `f32` in [-1, 1).
fn noise(rng: &mut fastrand::Rng, shape: &[usize]) -> Result<Tensor> {
    Tensor::from_fn(shape, |_| 2.0 * rng.f32() - 1.0)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.expect_err(words);
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

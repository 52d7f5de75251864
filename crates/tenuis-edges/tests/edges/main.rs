//! Edge lists, and what is built on them.

mod batches;
mod everyday;
mod layers;
mod passing;
mod sampling;

use std::fmt::Debug;

use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;

#[track_caller]
fn assert_close(case: impl Debug, found: &Tensor, due: &Tensor, tolerance: f64) {
    assert_eq!(found.shape(), due.shape(), "{case:?}");
    let is_close = found.allclose(due, tolerance, tolerance).unwrap();
    assert!(is_close, "{case:?}: found\n{found}\nin place of\n{due}");
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

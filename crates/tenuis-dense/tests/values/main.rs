//! What each operation gives: against a plain definition on random operands, and on worked examples.

mod attention;
mod chains;
mod composites;
mod construction;
mod deferred;
mod edges;
mod einsum;
mod elementwise;
mod indexing;
mod layers;
mod long_sums;
mod matmul;
mod plain;
mod prepared;
mod printing;
mod random;
mod reductions;
mod scatter;
#[cfg(feature = "serde")]
mod serialization;
mod shortcuts;
mod sorting;
mod views;
mod windows;

use tenuis_dense::prelude::*;
use tenuis_dense::{ErrorKind, Nested};

fn array(values: impl Nested) -> Dense {
    Dense::new(values).unwrap()
}

/// 0, 1, 2, … as `i32`, in row-major order.
fn counting(shape: &[usize]) -> Dense {
    Dense::from_vec((0..shape.iter().product::<usize>() as i32).collect(), shape).unwrap()
}

#[track_caller]
fn assert_gives(result: Result<Dense>, expected: impl Nested) {
    assert_eq!(result.unwrap(), array(expected));
}

#[track_caller]
fn assert_near(result: Result<Dense>, expected: impl Nested) {
    plain::Plain::of(&array(expected)).assert_close(&result.unwrap());
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

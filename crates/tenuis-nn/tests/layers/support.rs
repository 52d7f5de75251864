//! What the tests share.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tenuis_autograd::prelude::*;
use tenuis_core::ErrorKind;
use tenuis_optim::Parameters;

/// Seeds the default generator, which layers draw with. Every test that draws holds the guard.
pub(crate) fn seeded(seed: u64) -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let guard = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    random::seed(seed);
    guard
}

#[track_caller]
pub(crate) fn assert_close(actual: &Tensor, expected: &Tensor) {
    assert_eq!((actual.shape(), actual.dtype()), (expected.shape(), expected.dtype()));
    assert!(actual.allclose(expected, 1e-4, 1e-5).unwrap(), "{actual}\nis not\n{expected}");
}

/// Checks that two outputs of a model agree, and so do the gradients that they give it.
#[track_caller]
pub(crate) fn assert_same_with_gradients(model: &impl Parameters, a: &Tensor, b: &Tensor) {
    assert_close(a, b);
    let weights = random::Generator::new(0).sample_like(&random::normal(0, 1), a).unwrap();
    let [ours, theirs] = [a, b].map(|y| (y * &weights).sum(..).unwrap().backward().unwrap());
    for param in model.parameters() {
        assert_close(ours.get(param).expect("it has a gradient"), theirs.get(param).unwrap());
    }
}

/// Checks the kind of an error and how its message starts.
#[track_caller]
pub(crate) fn assert_fails<T>(result: Result<T>, kind: ErrorKind, start: &str) {
    let error = result.err().expect("it fails");
    assert!(error.kind() == kind && error.to_string().starts_with(start), "{error:?}");
}

//! Trials: runs of some code that only learn the shapes of its results.
//!
//! In a trial no generator advances, and a draw whose parameters are invalid gives zeros.

use std::cell::Cell;

thread_local! {
    /// In a trial, how many draws it has made.
    static DRAWS: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Runs `work` as a trial on this thread.
pub fn run<R>(work: impl FnOnce() -> R) -> R {
    struct End;

    impl Drop for End {
        fn drop(&mut self) {
            end();
        }
    }

    if is_on() {
        return work();
    }
    DRAWS.set(Some(0));
    let _end = End;
    work()
}

/// Whether this thread is in a trial.
#[inline]
pub fn is_on() -> bool {
    DRAWS.get().is_some()
}

/// Ends this thread's trial early.
pub fn end() {
    DRAWS.set(None);
}

/// In a trial, counts a draw and gives the number of those before it.
pub(crate) fn count_draw() -> Option<u64> {
    let before = DRAWS.get()?;
    DRAWS.set(Some(before + 1));
    Some(before)
}

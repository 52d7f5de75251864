//! Errors and warnings name the call that the user made, not the operations it is composed of.

use std::cell::Cell;

use crate::Result;

thread_local! {
    static OUTERMOST: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// Runs the body of the public function `name`. Unless another such call encloses this one, an
/// error bears that name in place of its own. The body must not run a user's closure.
#[inline]
pub fn named<T>(name: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Leave(Option<&'static str>);

    impl Drop for Leave {
        #[inline]
        fn drop(&mut self) {
            OUTERMOST.set(self.0);
        }
    }

    let outer = Leave(OUTERMOST.get());
    OUTERMOST.set(outer.0.or(Some(name)));
    body().map_err(|error| if outer.0.is_none() { error.renamed(name) } else { error })
}

/// The name of the outermost [`named`] call that this thread is in.
pub fn current_call() -> Option<&'static str> {
    OUTERMOST.get()
}

//! The bodies that a user's closures are building, so that no symbol leaves one unnoticed.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::symbol::next_number;

thread_local! {
    static CURRENT: RefCell<Option<Arc<Scope>>> = const { RefCell::new(None) };
}

pub(crate) struct Scope {
    /// The function whose body it is.
    pub(crate) name: &'static str,
    number: u64,
    is_open: AtomicBool,
}

impl Scope {
    /// Runs `build`, whose new symbols cannot be used afterwards.
    pub(crate) fn enter<R>(name: &'static str, build: impl FnOnce() -> R) -> R {
        struct Leave(Option<Arc<Scope>>);

        impl Drop for Leave {
            fn drop(&mut self) {
                if let Some(scope) = CURRENT.replace(self.0.take()) {
                    scope.is_open.store(false, Ordering::Relaxed);
                }
            }
        }

        let scope = Self { name, number: next_number(), is_open: true.into() };
        let _leave = Leave(CURRENT.replace(Some(Arc::new(scope))));
        build()
    }

    /// The scope of a new node. Its operands' count too, since a body may use other threads.
    pub(crate) fn innermost<'a>(
        of_operands: impl Iterator<Item = &'a Arc<Self>>,
    ) -> Option<Arc<Self>> {
        let rank = |scope: &Self| (!scope.is_open(), scope.number);
        let inherited = of_operands.max_by_key(|scope| rank(scope)).cloned();
        inherited
            .into_iter()
            .chain(CURRENT.with_borrow(Clone::clone))
            .max_by_key(|scope| rank(scope))
    }

    pub(crate) fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Relaxed)
    }
}

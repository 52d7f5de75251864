//! The few things that were used last.

use std::sync::{Arc, Mutex, PoisonError};

use tenuis_core::Result;

/// Batches may have any number of sizes, and the program for one is soon made again.
const CAPACITY: usize = 64;

/// The latest comes last.
pub(crate) struct Cache<T>(Mutex<Vec<Arc<T>>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Cache<T> {
    pub(crate) fn find(&self, fits: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        let mut items = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let position = items.iter().rposition(|item| fits(item))?;
        items[position..].rotate_left(1);
        items.last().cloned()
    }

    pub(crate) fn insert(&self, item: T) -> Arc<T> {
        let (item, mut items) =
            (Arc::new(item), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if items.len() == CAPACITY {
            items.remove(0);
        }
        items.push(Arc::clone(&item));
        item
    }

    /// Forgets all but the latest.
    pub(crate) fn shorten(&self, len: usize) {
        let mut items = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = items.len().saturating_sub(len);
        items.drain(..spare);
    }

    /// No lock is held while `make` runs, as that may wait for threads that are here too.
    pub(crate) fn find_or_make(
        &self,
        fits: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        self.find(fits).map_or_else(|| Ok(self.insert(make()?)), Ok)
    }
}

//! Notices that SciPy has moved the values that a sparse tensor borrows.
//!
//! `eliminate_zeros` closes up a matrix's values in place, so they no longer belong to our copy of
//! its indices. It lowers the last of the matrix's offsets too, and that is quick to look at.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tenuis::prelude::*;
use tenuis_core::ensure;
use tenuis_core::kernel::Storage;

/// The matrix's own offsets, and their last as it was, by the [`address`] of the values.
type Watches = BTreeMap<usize, (Dense, i64)>;

fn watches() -> MutexGuard<'static, Watches> {
    static WATCHES: Mutex<Watches> = Mutex::new(BTreeMap::new());
    WATCHES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// It is the same for every view of an array.
fn address(values: &Dense) -> usize {
    std::ptr::from_ref(values.view().storage).addr()
}

/// The owner of watched values. The watch ends with their last view.
struct Watched {
    values: Dense,
    address: Arc<OnceLock<usize>>,
}

impl AsRef<[u8]> for Watched {
    fn as_ref(&self) -> &[u8] {
        self.values.view().storage.bytes()
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        // To let go of the offsets may run Python, so the lock is gone by then.
        let _ended = self.address.get().map(|address| watches().remove(address));
    }
}

fn last(offsets: &Dense) -> Result<i64> {
    offsets.get([offsets.shape()[0] - 1])
}

/// The same values, which [`ensure_unmoved`] checks by the offsets of their matrix.
pub(crate) fn watched(values: Dense, offsets: Dense) -> Result<Dense> {
    let are_borrowed = [&values, &offsets].iter().all(|it| it.view().storage.is_borrowed());
    if !(are_borrowed && matches!(offsets.shape(), [(1..)]) && offsets.dtype().is_integer()) {
        return Ok(values);
    }
    let (end, key) = (last(&offsets)?, Arc::<OnceLock<_>>::default());
    let (dtype, layout) = (values.dtype(), values.layout().clone());
    let storage = Storage::borrowed(dtype, Watched { values, address: Arc::clone(&key) });
    let len = storage.len();
    let values = Dense::from_storage(storage, len).with_layout(layout);
    watches().insert(*key.get_or_init(|| address(&values)), (offsets, end));
    Ok(values)
}

pub(super) fn ensure_unmoved(values: &Dense) -> Result<()> {
    let watches = watches();
    let Some((offsets, end)) = watches.get(&address(values)) else { return Ok(()) };
    // With no entry left, none has moved. Offsets that are no matrix's any more tell nothing.
    ensure!(
        !((1..*end).contains(&last(offsets)?) && offsets.get::<i64>([0])? == 0),
        Value,
        "entries have been removed from the SciPy matrix whose values this tensor shares, as by \
         `eliminate_zeros`; call `asarray` again, or with `copy=True` in the first place"
    );
    Ok(())
}

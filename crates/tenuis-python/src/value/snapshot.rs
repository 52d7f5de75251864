//! The copy of a borrowed sparse matrix that its products work on.
//!
//! A matrix keeps its values in a second order for some products, which borrowed ones would
//! outdate. To compare them with a copy takes a fraction of the time of reordering them.

use std::sync::{Arc, Mutex, PoisonError};

use tenuis::prelude::*;
use tenuis_core::kernel::parallel;
use tenuis_sparse::backend::Signature;
use tenuis_sparse::kernel::noted;

use super::Value;

/// A tensor with the values that `value` has now. It is the same one until they change.
pub(super) fn snapshot(value: &Value) -> Result<Tensor> {
    let array = value.eager()?.as_array();
    // The transpose shares the notes, and has a snapshot of its own.
    let kept = noted(array, Signature::of(array), || Ok(Arc::<Mutex<Option<Tensor>>>::default()))?;
    let lock = || kept.lock().unwrap_or_else(PoisonError::into_inner);
    let last = lock().clone();
    match last {
        Some(last)
            if are_same(
                value.eager()?.as_array().stored_values(),
                last.as_array().stored_values(),
            ) =>
        {
            Ok(last)
        }
        _ => value.tensor().inspect(|copy| *lock() = Some(copy.clone())),
    }
}

fn are_same(a: &Dense, b: &Dense) -> bool {
    const TASK_BYTES: usize = 1 << 18;
    if !(a.is_contiguous() && a.shape() == b.shape()) {
        return false;
    }
    let [a, b] = [a, b].map(|values| values.flat().as_slice::<u8>().chunks(TASK_BYTES));
    !parallel::map(a.zip(b), |(a, b)| a == b).contains(&false)
}

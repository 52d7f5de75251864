//! Counting how often each integer occurs.

use tenuis_core::device::Flat;
use tenuis_core::kernel::{Buffer, Index, Storage, parallel};
use tenuis_core::{DType, Result, with_index};

/// The `i64` counts, unless an id is out of range.
pub(crate) fn bincount(ids: Flat<'_>, bins: usize) -> Result<Option<Storage>> {
    let mut counts = Storage::zeros(DType::I64, bins)?;
    let is_done =
        with_index!(ids.dtype(), |I| add_counts::<I>(ids.as_slice(), counts.as_mut_slice())?);
    Ok(is_done.then_some(counts))
}

/// Each task has counts of its own, in half the room, and enough ids to repay adding those up.
/// Whole numbers add up exactly, so this cut may follow the number of threads.
fn add_counts<I: Index>(ids: &[I], counts: &mut [i64]) -> Result<bool> {
    let least = parallel::TASK_COST.max(counts.len().saturating_mul(2));
    let len = ids.len().div_ceil(parallel::threads()).max(least).min(u32::MAX as usize);
    let parts = parallel::map(ids.chunks(len), |ids| -> Result<_> {
        let mut part = Buffer::<u32>::zeros(counts.len())?;
        let own = &mut *part;
        let is_done =
            ids.iter().all(|id| own.get_mut(id.position()).map(|count| *count += 1).is_some());
        Ok(is_done.then_some(part))
    });
    for part in parts {
        let Some(part) = part? else { return Ok(false) };
        counts.iter_mut().zip(&*part).for_each(|(count, &more)| *count += i64::from(more));
    }
    Ok(true)
}

//! Gathering lanes, at the cost of what is gathered.

use tenuis_core::kernel::{Index, Storage, parallel};
use tenuis_core::{Result, with_index};
use tenuis_dense::prelude::*;

use super::{Lanes, Output, accumulate};
use crate::pattern::Compressed;

/// `picks` are `i64` positions of lanes.
pub(crate) fn take_lanes(
    pattern: &Compressed,
    values: &Dense,
    picks: &Dense,
) -> Result<Option<(Compressed, Dense)>> {
    if !values.device().is_cpu() || !values.is_contiguous() {
        return Ok(None);
    }
    let picks = picks.packed(DType::I64)?;
    with_index!(pattern.indices.dtype(), |I| gather::<I>(pattern, values, picks.flat().as_slice()))
}

fn gather<I: Index>(
    pattern: &Compressed,
    values: &Dense,
    picks: &[i64],
) -> Result<Option<(Compressed, Dense)>> {
    let source = Lanes::<I>::of(pattern);
    let lens = picks.iter().map(|pick| source.entries(pick.position()).len());
    let total = lens.clone().fold(0, usize::saturating_add);
    if DType::index_for(total.max(picks.len())).promote(I::DTYPE) != I::DTYPE {
        return Ok(None);
    }
    let mut indices = Output::<I>::new(total)?;
    let mut taken = Storage::scratch(values.dtype(), total, values.device())?;
    let mut indptr = Output::<I>::new(picks.len() + 1)?;
    indptr.slice()[1..].iter_mut().zip(lens).for_each(|(slot, len)| *slot = I::at(len));
    accumulate(indptr.slice());

    let target = Lanes { indptr: &*indptr.slice(), indices: &[] };
    let (tasks, size, bytes) =
        (target.tasks(2), values.dtype().size(), values.flat().as_slice::<u8>());
    let lens = tasks.iter().map(|lanes| target.entries_of(lanes).len());
    let index_parts = parallel::split_mut(indices.slice(), lens.clone());
    let value_parts = parallel::split_mut(taken.as_mut_slice::<u8>(), lens.map(|len| len * size));
    parallel::for_each(
        tasks.iter().zip(index_parts.zip(value_parts)),
        |(lanes, (indices, values))| {
            let mut at = 0;
            for pick in &picks[lanes.clone()] {
                let from = source.entries(pick.position());
                values[at * size..][..from.len() * size]
                    .copy_from_slice(&bytes[from.start * size..from.end * size]);
                indices[at..][..from.len()].copy_from_slice(&source.indices[from.clone()]);
                at += from.len();
            }
        },
    );
    let pattern = Compressed::new(indptr.finish(), indices.finish(), pattern.places);
    Ok(Some((pattern, Dense::from_storage(taken, total))))
}

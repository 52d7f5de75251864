//! Puts the results of the blocks together.

use tenuis_core::kernel::{Storage, parallel};
use tenuis_core::{Device, Element, Result};
use tenuis_dense::Dense;

use crate::fallible::try_collect;

/// A vector of the elements of all the parts, copied on all cores.
pub(crate) fn join<'a, T: Element>(parts: impl Iterator<Item = &'a [T]>) -> Result<Dense> {
    let parts = try_collect(parts)?;
    let len = parts.iter().map(|part| part.len()).sum();
    let mut storage = Storage::scratch(T::DTYPE, len, &Device::cpu())?;
    let places = parallel::split_mut(storage.as_mut_slice(), parts.iter().map(|part| part.len()));
    parallel::for_each(places.zip(&parts), |(place, part)| place.copy_from_slice(part));
    Ok(Dense::from_storage(storage, len))
}

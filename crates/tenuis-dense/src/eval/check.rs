//! Checks of elements that an accelerator makes without a wait.

use smallvec::SmallVec;
use tenuis_core::device::{Accelerator, Domain, Interval};
use tenuis_core::{DType, Result};

use super::packed_indices;
use crate::Dense;

/// The accelerator of an array that has elements.
#[expect(unsafe_code)]
fn checker(x: &Dense) -> Option<&'static dyn Accelerator> {
    // SAFETY: a check reads just the elements that it is given.
    unsafe { x.device().accelerator() }.filter(|_| x.layout().size() > 0)
}

/// Has an accelerator check real elements for `op`. Gives `false` if that is left to the host.
pub(crate) fn check_on_device(op: &'static str, x: &Dense, domain: Domain) -> Result<bool> {
    let Some(accelerator) = checker(x) else { return Ok(false) };
    accelerator.check(op, domain, x.packed(x.dtype())?.flat()).map(|()| true)
}

/// Positions or offsets on an accelerator, as `i64` that are safe to follow even if the check that
/// it makes for `op` is going to fail. `None` if that is left to the host.
pub fn confined_on_device(op: &'static str, x: &Dense, domain: Domain) -> Result<Option<Dense>> {
    let Some(accelerator) = checker(x) else { return Ok(None) };
    let packed = packed_indices(x)?;
    Ok(Some(match accelerator.confine(op, domain, packed.flat())? {
        Some(confined) => Dense::from_storage(confined, x.shape()),
        None => packed.cast(DType::I64)?,
    }))
}

/// To be called before an array that a user keeps is changed by `operands`, so that it takes in no
/// stand-in for an index that was out of range. Without a `target`, any open check is waited for.
///
/// A write with no operands needs it too, since its target then counts as younger than the checks.
#[inline]
pub fn close_checks_for(target: Option<&Dense>, operands: &[&Dense]) -> Result<()> {
    let mut arrays = operands.iter().copied().chain(target);
    let Some((accelerator, device)) = arrays.find_map(|x| checker(x).zip(Some(x.device()))) else {
        return Ok(());
    };
    let is_there = |x: &&Dense| x.device() == device;
    let operands: SmallVec<[_; 2]> =
        operands.iter().copied().filter(is_there).map(|x| x.view().storage).collect();
    accelerator.close_checks_for(target.filter(is_there).map(|x| x.view().storage), &operands)
}

/// Refuses an element that is NaN or outside the interval.
pub(crate) fn ensure_within(
    op: &'static str,
    x: &Dense,
    interval: &'static Interval,
) -> Result<()> {
    if check_on_device(op, x, Domain::Within(interval))? {
        return Ok(());
    }
    let is_inside = x.clamp(interval.low, interval.high)?.equal(x)?.logical_and(x.isfinite()?)?;
    if is_inside.all(..)?.item()? {
        return Ok(());
    }
    Err(interval.error(x.masked_select(&is_inside.logical_not()?)?.get([0])?))
}

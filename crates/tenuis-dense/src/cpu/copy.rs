//! A row-major copy of a strided view, written straight to its place.

use tenuis_core::device::View;
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::tuning::COPY_TASK_BYTES;

use super::strided::{StridedAxes, append_merged, gather, step};

/// The merged axes of a view, unless it is large and transposed, and so has to go in tiles.
pub(crate) fn direct_axes(view: View<'_>) -> Option<StridedAxes> {
    let (layout, mut steps) = (view.layout, StridedAxes::new());
    append_merged(layout.shape().iter().copied().zip(layout.strides().iter().copied()), &mut steps);
    let is_small = layout.size() <= COPY_TASK_BYTES / view.storage.dtype().size();
    let is_along = |step: &(usize, isize)| step.1.abs() == 1;
    let is_transposed =
        steps.last().is_some_and(|last| last.1.abs() > 1) && steps.iter().any(is_along);
    (is_small || !is_transposed).then_some(steps)
}

/// Copies a view that is not empty, given its [`direct_axes`].
pub(crate) fn copy(view: View<'_>, steps: &[(usize, isize)], out: &mut [u8]) {
    let (dtype, source, offset) =
        (view.storage.dtype(), view.storage.bytes(), view.layout.offset());
    if out.len() <= COPY_TASK_BYTES {
        return gather(dtype, source, offset, steps, out);
    }
    // Tasks cut the outermost axis whose slices fit one.
    let (mut axis, mut slice) = (steps.len() - 1, dtype.size());
    while slice * steps[axis].0 <= COPY_TASK_BYTES {
        (axis, slice) = (axis - 1, slice * steps[axis].0);
    }
    let (len, stride) = steps[axis];
    let (run, whole) = (len.div_ceil(len.div_ceil(COPY_TASK_BYTES / slice)), len * slice);
    let runs = len.div_ceil(run);
    let tasks = 0..out.len() / whole * runs;
    let parts =
        parallel::split_mut(out, tasks.map(|task| run.min(len - task % runs * run) * slice));
    parallel::for_each(parts.enumerate(), |(task, out)| {
        let (mut start, mut outer) = (step(offset, task % runs * run, stride), task / runs);
        for &(len, stride) in steps[..axis].iter().rev() {
            (start, outer) = (step(start, outer % len, stride), outer / len);
        }
        let mut own = StridedAxes::new();
        append_merged(
            [(out.len() / slice, stride)].iter().chain(&steps[axis + 1..]).copied(),
            &mut own,
        );
        gather(dtype, source, start, &own, out);
    });
}

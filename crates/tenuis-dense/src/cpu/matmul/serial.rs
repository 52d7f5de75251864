//! A product on the calling thread, for kernels that cut their own work to fit the cache.

use smallvec::SmallVec;
use tenuis_core::Result;
use tenuis_core::kernel::Workspace;
use tenuis_core::kernel::parallel::ranges;
use tenuis_core::kernel::sum::{LONGEST_RUN, in_runs};

use super::matrix::Matrix;
use super::registers::{self, Lane, VECTOR_BYTES};

/// The rows that one call of the innermost loops writes.
const BAND: usize = 72;

/// The length of a slice of the inner axis, and how many slices make a run.
const DEPTH: usize = LONGEST_RUN / 4;

/// Writes `a @ b` to the row-major `out`.
pub(crate) fn multiply<T: Lane>(a: Matrix<T>, b: Matrix<T>, out: &mut [T]) -> Result<()> {
    in_runs(0..a.columns, DEPTH * DEPTH, &mut [out], |run, out| {
        by_slices(a.block(0..a.rows, run.clone()), b.block(run, 0..b.columns), out[0], false);
        Ok(())
    })
}

/// Adds `a @ b` to `out` if `adds`, and writes it otherwise. The inner axis is one run at most.
pub(crate) fn by_slices<T: Lane>(a: Matrix<T>, b: Matrix<T>, out: &mut [T], adds: bool) {
    let (lanes, mut copy) = (VECTOR_BYTES / size_of::<T>(), Workspace::default());
    for inner in ranges(a.columns, DEPTH) {
        let (adds, mut panel) = (adds || inner.start > 0, b.block(inner.clone(), 0..b.columns));
        if !(panel.across == 1 && panel.is_readable_to(panel.columns.next_multiple_of(lanes))) {
            panel = panel.copied(&mut copy, lanes);
        }
        let mut rest = &mut *out;
        for rows in ranges(a.rows, BAND) {
            let mut band = SmallVec::<[_; BAND]>::new();
            band.extend(rows.clone().filter_map(|_| rest.split_off_mut(..b.columns)));
            registers::multiply(a.block(rows, inner.clone()), panel, &mut band, 0, adds);
        }
    }
}

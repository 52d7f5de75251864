//! Reductions of runs of rows.

use tenuis_core::backend::ReduceOp;
use tenuis_core::device::Flat;
use tenuis_core::kernel::tuning::COLUMN_STRIPE;
use tenuis_core::kernel::{Index, Storage, Workspace, parallel};
use tenuis_core::{Result, with_index};

use super::fold::Loops;

pub(super) fn segment_reduce(
    op: ReduceOp,
    input: Flat<'_>,
    width: usize,
    offsets: Flat<'_>,
    out: &mut Storage,
) -> Result<()> {
    let accumulator = op.promote(input.dtype())?.result.widened();
    let segment_cost = width + input.len / (offsets.len - 1);
    let offset =
        |at: usize| with_index!(offsets.dtype(), |I| offsets.as_slice::<I>()[at].position());
    let zero_if_empty = op.identity().is_none();
    let (row_bytes, result_bytes) = (width * input.dtype().size(), width * accumulator.size());
    let (leaves, branches) = (Loops::new(op, input.dtype()), Loops::new(op, accumulator));
    let (value_size, size, values) = (input.dtype().size(), accumulator.size(), input.as_slice());
    let tree = Tree { leaves, branches, width, row_bytes, size };
    super::through(accumulator, out, |out| {
        parallel::for_each_rows(out.as_mut_slice(), result_bytes, segment_cost, |first, out| {
            let mut start = offset(first);
            for (segment, result) in (first..).zip(out.chunks_exact_mut(result_bytes)) {
                let (rows, count) = (&values[start * row_bytes..], offset(segment + 1) - start);
                match count {
                    0 if zero_if_empty => result.fill(0),
                    1.. if width > COLUMN_STRIPE => {
                        for (number, stripe) in result.chunks_mut(COLUMN_STRIPE * size).enumerate()
                        {
                            tree.fold(&rows[number * COLUMN_STRIPE * value_size..], count, stripe);
                        }
                    }
                    _ => tree.fold(rows, count, result),
                }
                start += count;
            }
        });
        Ok(())
    })
}

/// Folds a long run by halves, so that rounding errors grow with the logarithm of its length.
struct Tree {
    /// The loops that read the input, and those that read partial results.
    leaves: Loops,
    branches: Loops,
    width: usize,
    row_bytes: usize,
    /// The bytes of one result.
    size: usize,
}

impl Tree {
    /// Folds as many of the first columns as `result` has.
    fn fold(&self, rows: &[u8], count: usize, result: &mut [u8]) {
        match (count, self.width) {
            (..=4096, 1) => (self.leaves.runs)(rows, count, result),
            (..=512, _) => (self.leaves.rows)(rows, count, self.width, result),
            _ => {
                let (half, mut both) = (count / 2, Workspace::new(2 * result.len()));
                let (first, second) = both.split_at_mut(result.len());
                self.fold(rows, half, first);
                self.fold(&rows[half * self.row_bytes..], count - half, second);
                (self.branches.rows)(&both, 2, result.len() / self.size, result);
            }
        }
    }
}

//! The pattern of whole diagonals.

use std::ops::Range;

use tenuis_core::kernel::Index;
use tenuis_core::{Result, with_index};
use tenuis_dense::kernel::counts_to_starts;
use tenuis_dense::prelude::*;

use crate::cpu::Output;
use crate::pattern::Compressed;

/// One diagonal of a matrix.
pub(crate) struct Diagonal {
    pub(crate) rows: Range<usize>,
    /// The column of its first entry, and the number that this entry is known by.
    pub(crate) column: usize,
    pub(crate) number: usize,
}

/// The rows of a matrix that has these diagonals, from the lowest up, and each entry's number.
pub(crate) fn band(diagonals: &[Diagonal], shape: [usize; 2]) -> Result<(Compressed, Dense)> {
    let len = diagonals.iter().map(|it| it.rows.len()).fold(0, usize::saturating_add);
    with_index!(DType::index_for(len.max(shape[0]).max(shape[1])), |I| {
        let (mut indptr, [mut indices, mut numbers]) =
            (Output::<I>::new(shape[0].saturating_add(1))?, [Output::new(len)?, Output::new(len)?]);
        let (offsets, columns, order) = (indptr.slice(), indices.slice(), numbers.slice());
        offsets.fill(0);
        // Each row's start moves on to its end, which is the start of the next.
        let (next, filled) = (&mut offsets[1..], diagonals.iter().filter(|it| !it.rows.is_empty()));
        for diagonal in filled.clone() {
            next[diagonal.rows.clone()].iter_mut().for_each(|count| *count += 1);
        }
        counts_to_starts(next);
        for &Diagonal { ref rows, column, number } in filled {
            for (step, next) in next[rows.clone()].iter_mut().enumerate() {
                columns[next.position()] = I::at(column + step);
                order[next.position()] = I::at(number + step);
                *next += 1;
            }
        }
        Ok((Compressed::new(indptr.finish(), indices.finish(), shape[1]), numbers.finish()))
    })
}

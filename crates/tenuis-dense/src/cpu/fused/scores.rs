//! The scores of a block of queries against all their keys, and their softmax.
//!
//! A key has a row and a query has a column. A softmax then runs down a column, and a vector takes
//! the same step in many of them at once, with no sum across its lanes. Only the few queries have to
//! be transposed for the product, and the keys are read where they lie.

use std::slice::ChunksExactMut;

use tenuis_core::Result;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::tuning::{PRODUCTS_PER_ADDITION, TRANSCENDENTAL_COST};
use tenuis_core::kernel::{Buffer, Workspace};

use super::Float;
use crate::cpu::matmul::{Lane, Matrix, serial};

/// `f32` or `f64`, with its products.
pub(super) trait Score: Float + Lane + Default {}

impl<T: Float + Lane + Default> Score for T {}

/// The most queries in a block.
pub(super) const BLOCK: usize = 64;

/// The columns that take a step together.
pub(super) const LANES: usize = 16;

/// A task adds up the gradients of the keys over at most so many queries.
pub(super) const LONGEST_PART: usize = BLOCK * LONGEST_RUN;

/// A number for each query of a block, in groups.
pub(super) type Columns<T> = [[T; LANES]; BLOCK / LANES];

/// The work for one score in additions, if its products have so many terms in all.
pub(super) fn score_cost(terms: usize) -> usize {
    terms / PRODUCTS_PER_ADDITION + TRANSCENDENTAL_COST / 2
}

/// The values, and zeros after them.
pub(super) fn columns<T: Copy + Default>(values: &[T]) -> Columns<T> {
    let mut columns = Columns::<T>::default();
    columns.as_flattened_mut()[..values.len()].copy_from_slice(values);
    columns
}

/// The rows are filled up to whole groups of columns, with numbers that mean nothing.
pub(super) struct Scores<T> {
    buffer: Buffer<T>,
    turned: Workspace,
    keys: usize,
    queries: usize,
}

/// The parts of a softmax: each column's largest score, and its sum of `exp(score - largest)`.
pub(super) struct Exponentials<T> {
    pub(super) peaks: Columns<T>,
    pub(super) totals: Columns<f64>,
}

impl<T: Score> Scores<T> {
    /// With room for so many keys and queries.
    pub(super) fn new(keys: usize, queries: usize) -> Result<Self> {
        let buffer = Buffer::scratch(keys * queries.min(BLOCK).next_multiple_of(LANES))?;
        Ok(Self { buffer, turned: Workspace::default(), keys: 0, queries: 0 })
    }

    /// Becomes `keys @ queriesᵀ`.
    pub(super) fn multiply(&mut self, keys: Matrix<T>, queries: Matrix<T>) -> Result<()> {
        (self.keys, self.queries) = (keys.rows, queries.rows);
        let columns = self.groups() * LANES;
        let turned = Matrix { columns, ..queries.transposed().copied(&mut self.turned, LANES) };
        serial::multiply(keys, turned, &mut self.buffer[..keys.rows * columns])
    }

    pub(super) fn matrix(&self) -> Matrix<'_, T> {
        let whole = Matrix::row_major(&self.buffer, self.keys, self.groups() * LANES);
        Matrix { columns: self.queries, ..whole }
    }

    #[inline(always)]
    pub(super) fn groups(&self) -> usize {
        self.queries.div_ceil(LANES)
    }

    /// The row of each key.
    #[inline(always)]
    pub(super) fn rows(&mut self) -> ChunksExactMut<'_, [T; LANES]> {
        let groups = self.groups();
        self.buffer.as_chunks_mut().0[..self.keys * groups].chunks_exact_mut(groups)
    }

    /// Lets `adjust(key, group, scores)` change the scores, and replaces them by their exponentials.
    /// No peak is below its floor.
    #[inline(always)]
    pub(super) fn exponentiate(
        &mut self,
        floors: &Columns<T>,
        adjust: impl Fn(usize, usize, [T; LANES]) -> [T; LANES],
    ) -> Exponentials<T> {
        let mut found = Exponentials { peaks: *floors, totals: Columns::default() };
        vectorize(
            #[inline(always)]
            |isa| {
                for group in 0..self.groups() {
                    let mut peaks = floors[group];
                    for (key, row) in self.rows().enumerate() {
                        let scores = adjust(key, group, row[group]);
                        // This passes over NaN, which reaches the total anyway.
                        for lane in 0..LANES {
                            let (peak, score) = (peaks[lane], scores[lane]);
                            peaks[lane] = if peak < score { score } else { peak };
                        }
                        row[group] = scores;
                    }
                    found.peaks[group] = peaks;
                    found.totals[group] = sum_down(
                        self.rows(),
                        #[inline(always)]
                        |row| {
                            let mut scores = row[group];
                            for lane in 0..LANES {
                                scores[lane] = T::fast_exp(isa, scores[lane] - peaks[lane]);
                            }
                            row[group] = scores;
                            scores
                        },
                    );
                }
            },
        );
        found
    }
}

/// The sum of the terms that the rows give, in each lane.
#[inline(always)]
pub(super) fn sum_down<T: Float, Row>(
    mut rows: impl ExactSizeIterator<Item = Row>,
    mut terms: impl FnMut(Row) -> [T; LANES],
) -> [f64; LANES] {
    let mut totals = [0.0; LANES];
    while rows.len() > 0 {
        let mut sums = [T::ZERO; LANES];
        for row in rows.by_ref().take(LONGEST_RUN / 4) {
            let terms = terms(row);
            for lane in 0..LANES {
                sums[lane] = sums[lane] + terms[lane];
            }
        }
        for lane in 0..LANES {
            totals[lane] += sums[lane].wide();
        }
    }
    totals
}

//! Gustavson's method: each row of the product is added up in a dense array.
//!
//! A bitmap marks the columns reached. Reading it back gives them in order with no sort, unless
//! the row has so few that a sort is cheaper. A first pass only counts, so the result is
//! allocated at its exact size.

use std::ops::Range;

use tenuis_core::Result;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::{Buffer, Index, parallel};
use tenuis_dense::prelude::*;

use super::Factors;
use crate::cpu::bits::list_bits;
use crate::cpu::{Output, Real, accumulate, cut};
use crate::pattern::Compressed;

/// Gives `None` if `I` cannot count the product's entries.
pub(super) fn product<T: Real, I: Index>(
    factors: &Factors<T, I>,
) -> Result<Option<(Compressed, Dense)>> {
    let Factors { a, places, .. } = *factors;
    let tasks = cut(a.count(), places.max(parallel::TASK_COST), |row| factors.terms_before(row));
    let mut indptr = Output::<I>::new(a.count() + 1)?;
    let lens = parallel::split_mut(&mut indptr.slice()[1..], tasks.iter().map(Range::len));
    let counts = parallel::map(tasks.iter().zip(lens), |(rows, lens)| factors.count(rows, lens));
    let counts = counts.into_iter().collect::<Result<Vec<_>>>()?;
    let total: usize = counts.iter().sum();
    if DType::index_for(total).promote(I::DTYPE) != I::DTYPE {
        return Ok(None);
    }
    accumulate(indptr.slice());

    let (mut indices, mut sums) = (Output::<I>::new(total)?, Output::<T>::new(total)?);
    let index_parts = parallel::split_mut(indices.slice(), counts.iter().copied());
    let parts = index_parts.zip(parallel::split_mut(sums.slice(), counts.iter().copied()));
    parallel::try_for_each(tasks.iter().zip(parts), |(rows, (indices, sums))| {
        // A sum has at most one term for each entry in its row of the left factor.
        match a.first_longer(LONGEST_RUN, rows.clone()) {
            None => factors.fill::<T>(rows, indices, sums),
            Some(_) => factors.fill::<f64>(rows, indices, sums),
        }
    })?;
    Ok(Some((Compressed::new(indptr.finish(), indices.finish(), places), sums.finish())))
}

impl<T: Real, I: Index> Factors<'_, T, I> {
    /// Whether a row has enough terms to pay for reading the whole bitmap.
    fn is_crowded(&self, row: usize) -> bool {
        self.terms(row) * 8 >= self.places / 64
    }

    fn count(&self, rows: &Range<usize>, lens: &mut [I]) -> Result<usize> {
        let (a, b) = (self.a, self.b);
        let mut last_row = Buffer::<I>::scratch(self.places)?;
        let last_row = &mut *last_row;
        last_row.fill(I::at(rows.end));
        for (row, len) in rows.clone().zip(&mut *lens) {
            let mut count = 0;
            for inner in &a.indices[a.entries(row)] {
                for column in &b.indices[b.entries(inner.position())] {
                    let seen = std::mem::replace(&mut last_row[column.position()], I::at(row));
                    count += usize::from(seen != I::at(row));
                }
            }
            *len = I::at(count);
        }
        Ok(lens.iter().map(|len| len.position()).sum())
    }

    /// Writes the entries of some rows, which it adds up as `A`.
    fn fill<A: Real>(
        &self,
        rows: &Range<usize>,
        indices: &mut [I],
        values: &mut [T],
    ) -> Result<()> {
        const SPARE: usize = 2;
        let listed = &mut *Buffer::<I>::scratch(self.places + SPARE)?;
        let (a, b, [a_values, b_values]) = (self.a, self.b, self.values);
        let sums = &mut *Buffer::<A>::zeros(self.places)?;
        let reached = &mut *Buffer::<u64>::zeros(self.places.div_ceil(64))?;
        vectorize(
            #[inline(always)]
            move |isa| {
                let mut count = 0;
                for row in rows.clone() {
                    let (start, is_crowded) = (count, self.is_crowded(row));
                    for entry in a.entries(row) {
                        let (terms, scale) =
                            (b.entries(a.indices[entry].position()), convert(a_values[entry]));
                        for (&column, &value) in
                            b.indices[terms.clone()].iter().zip(&b_values[terms])
                        {
                            let (at, bit) = (column.position(), 1 << (column.position() % 64));
                            sums[at] = isa.mul_add(scale, convert(value), sums[at]);
                            if !is_crowded && reached[at / 64] & bit == 0 {
                                indices[count] = column;
                                count += 1;
                            }
                            reached[at / 64] |= bit;
                        }
                    }
                    if is_crowded {
                        let found = list_bits::<I, SPARE>(reached, listed);
                        count += found.len();
                        indices[start..count].copy_from_slice(found);
                    } else {
                        indices[start..count].sort_unstable();
                    }
                    for (value, column) in
                        values[start..count].iter_mut().zip(&indices[start..count])
                    {
                        *value =
                            convert(std::mem::replace(&mut sums[column.position()], A::zero()));
                        reached[column.position() / 64] = 0;
                    }
                }
            },
        );
        Ok(())
    }
}

#[inline(always)]
fn convert<T: Real, U: Real>(value: T) -> U {
    U::from_total(value.to_total())
}

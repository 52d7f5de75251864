//! In a power-law graph a few columns have most of the entries, but lie all over the vector, one to
//! a cache line. Numbered by their counts, they share a few lines that stay in the cache.

use tenuis_core::Result;
use tenuis_core::kernel::tuning::SPMV_REORDER_FROM;
use tenuis_core::kernel::{Buffer, Index, parallel};
use tenuis_dense::kernel::radix_sort;
use tenuis_dense::prelude::*;

use crate::cpu::{Lanes, Output, Real};

pub(super) struct HotColumns {
    /// The columns that have entries, those with the most first.
    columns: Buffer<u32>,
    /// Where each entry's column is among them.
    indices: Dense,
}

impl HotColumns {
    /// Gives them if an eighth of the columns have half the entries.
    pub(super) fn find<I: Index>(lanes: Lanes<I>, places: usize) -> Result<Option<Self>> {
        let len = lanes.indices.len();
        if !(SPMV_REORDER_FROM..=len / 2).contains(&places) || u32::try_from(len).is_err() {
            return Ok(None);
        }
        let counts = &mut *Buffer::<u32>::zeros(places)?;
        lanes.indices.iter().for_each(|place| counts[place.position()] += 1);
        let used = || (0..places as u32).filter(|&column| counts[column as usize] > 0);
        let mut columns = Buffer::<u32>::scratch(used().count())?;
        let mut unsorted = Buffer::<u32>::scratch(columns.len())?;
        unsorted.iter_mut().zip(used()).for_each(|(slot, column)| *slot = column);
        // Columns with like counts stay in order, so that gathering them reads the vector in passes.
        // Four bits take one pass, which ends in `columns`.
        let rarity = |column: u32| u64::from(counts[column as usize].leading_zeros() / 2);
        radix_sort(&mut unsorted, &mut columns, 4, rarity);
        let hottest =
            columns.iter().take(places / 8).map(|&column| counts[column as usize] as usize);
        if hottest.sum::<usize>() < len / 2 {
            return Ok(None);
        }
        let numbers = counts;
        columns.iter().zip(0..).for_each(|(&column, number)| numbers[column as usize] = number);
        let mut indices = Output::<I>::new(len)?;
        for (index, place) in indices.slice().iter_mut().zip(lanes.indices) {
            *index = I::at(numbers[place.position()] as usize);
        }
        Ok(Some(Self { columns, indices: indices.finish() }))
    }

    pub(super) fn renumbered<'a, I: Index>(&'a self, lanes: Lanes<'a, I>) -> Lanes<'a, I> {
        Lanes { indices: self.indices.flat().as_slice(), ..lanes }
    }

    /// The vector in the columns' new order.
    pub(super) fn gather<T: Real>(&self, vector: &[T]) -> Result<Buffer<T>> {
        let mut gathered = Buffer::scratch(self.columns.len())?;
        parallel::for_each_rows(&mut gathered, 1, 4, |first, out: &mut [T]| {
            out.iter_mut()
                .zip(&self.columns[first..])
                .for_each(|(out, &at)| *out = vector[at as usize]);
        });
        Ok(gathered)
    }
}

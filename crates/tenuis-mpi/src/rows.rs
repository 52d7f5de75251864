//! Distributing rows over ranks, and adding up the rows that ranks send.

use std::ops::{AddAssign, Mul, Range};

use tenuis_core::kernel::{parallel, simd, try_collect};
use tenuis_core::{Element, Result};
use tenuis_sparse::kernel::distinct_positions;
use tenuis_sparse::prelude::*;

use crate::payload::{Payload, bytes_of, on_host, scratch};

/// A rank's run of `len` items that are cut into one for each rank.
pub(crate) fn run_of(rank: usize, ranks: usize, len: usize) -> Range<usize> {
    let start = |rank: usize| len / ranks * rank + rank.min(len % ranks);
    start(rank)..start(rank + 1)
}

/// A cyclic partition of rows: row `i` is row `i / ranks` of rank `i % ranks`. Ids are often given
/// by frequency, so runs of rows would put all the busy ones on rank 0.
#[derive(Clone, Copy)]
pub(crate) struct CyclicPartition {
    pub(crate) rows: usize,
    pub(crate) ranks: usize,
}

impl CyclicPartition {
    /// How many of the rows before `row` a rank holds.
    fn held_before(self, rank: usize, row: usize) -> usize {
        row / self.ranks + usize::from(rank < row % self.ranks)
    }

    /// How many rows a rank holds.
    pub(crate) fn held_by(self, rank: usize) -> usize {
        self.held_before(rank, self.rows)
    }

    /// Which of a rank's rows are among some rows of the whole.
    pub(crate) fn held_within(self, rank: usize, rows: &Range<usize>) -> Range<usize> {
        self.held_before(rank, rows.start)..self.held_before(rank, rows.end)
    }

    /// The row of the whole that is a rank's row.
    pub(crate) fn row(self, rank: usize, held: usize) -> usize {
        held * self.ranks + rank
    }

    /// The most rows that any rank holds.
    pub(crate) fn stride(self) -> usize {
        self.held_by(0)
    }

    /// How many [places](Self::place) there are.
    pub(crate) fn places(self) -> usize {
        self.stride().saturating_mul(self.ranks)
    }

    /// Where a row is if the ranks' rows follow each other, each rank's a [`stride`](Self::stride)
    /// on.
    pub(crate) fn place(self) -> impl Fn(usize) -> usize {
        let stride = self.stride();
        move |row| row % self.ranks * stride + row / self.ranks
    }

    /// For each rank, where its rows are among ascending places, and which of its rows they are.
    pub(crate) fn by_rank(self, places: &[i64]) -> Result<Vec<(Range<usize>, Dense)>> {
        let first = |rank: usize| (rank * self.stride()) as i64;
        let start = |rank: usize| places.partition_point(|&place| place < first(rank));
        let held = |rank: usize| {
            let run = start(rank)..start(rank + 1);
            let held =
                try_collect(places[run.clone()].iter().map(|place| Ok(place - first(rank))))?;
            Ok((run, Dense::from(held).cast(DType::index_for(self.stride()))?))
        };
        (0..self.ranks).map(held).collect()
    }
}

/// `take`, into bytes on the host that are part of a larger array.
pub(crate) fn take_into(matrix: &Dense, ids: &Dense, buffer: &mut [u8]) -> Result<()> {
    let width = matrix.shape()[1];
    if !(matrix.device().is_cpu() && matrix.is_contiguous()) || width == 0 {
        buffer.copy_from_slice(bytes_of(&on_host(&matrix.take(&ids.to(matrix.device())?, 0)?)?));
        return Ok(());
    }
    let (ids, source, len) =
        (ids.to_vec::<i64>()?, bytes_of(matrix), width * matrix.dtype().size());
    parallel::for_each_rows(buffer, len, width, |first, rows| {
        for (row, &id) in rows.chunks_exact_mut(len).zip(&ids[first..]) {
            row.copy_from_slice(&source[id as usize * len..][..len]);
        }
    });
    Ok(())
}

/// Some rows of an array of real floats.
pub(crate) struct Rows {
    /// Ascending and distinct.
    pub(crate) ids: Dense,
    pub(crate) values: Dense,
}

impl Rows {
    pub(crate) fn push_to(self, payload: &mut Payload) {
        payload.push(self.ids);
        payload.push(self.values);
    }

    /// Takes rows from each rank's payload, and adds them up in the order of the ranks, each times
    /// its rank's weight. The array has so many `rows`.
    pub(crate) fn merge(payloads: &mut [Payload], weights: &[f64], rows: usize) -> Result<Self> {
        let take = |payload: &mut Payload| Self { ids: payload.take(), values: payload.take() };
        let parts: Vec<_> = payloads.iter_mut().map(take).collect();
        let all = Dense::concat(&Vec::from_iter(parts.iter().map(|part| &part.ids)), 0)?;
        let (ids, targets) = distinct_positions(all.cast(DType::I64)?.as_slice()?, rows)?;
        let targets = targets.cast(DType::I64)?;
        let like = &parts[0].values;
        let shape = [ids.shape(), &like.shape()[1..]].concat();
        let mut sums = scratch(&shape, like.dtype().widened())?;
        match sums.dtype() {
            _ if sums.size()? == 0 => {}
            DType::F32 => add_up(&parts, weights.iter().map(|&w| w as f32), &targets, &mut sums)?,
            _ => add_up(&parts, weights.iter().copied(), &targets, &mut sums)?,
        }
        Ok(Self { ids: ids.cast(all.dtype())?, values: sums.cast(like.dtype())? })
    }
}

/// `targets` has the row of the sums for each row of each part.
fn add_up<T: Element + AddAssign + Mul<Output = T>>(
    parts: &[Rows],
    weights: impl Iterator<Item = T>,
    targets: &Dense,
    sums: &mut Dense,
) -> Result<()> {
    let widened =
        parts.iter().map(|part| part.values.cast(T::DTYPE)).collect::<Result<Vec<_>>>()?;
    let (mut rest, mut terms) = (targets.as_slice::<i64>()?, Vec::new());
    for (values, weight) in widened.iter().zip(weights) {
        let targets;
        (targets, rest) = rest.split_at(values.shape()[0]);
        terms.push((targets, values.as_slice::<T>()?, weight));
    }
    let width = sums.size()? / sums.shape()[0];
    // A task's sums stay in the cache while each part adds to them.
    parallel::for_each_rows(sums.as_mut_slice::<T>()?, width, width, |first, sums| {
        let mut is_begun = vec![false; sums.len() / width];
        for &(targets, values, weight) in &terms {
            let start = targets.partition_point(|&target| (target as usize) < first);
            let rows = targets[start..].iter().zip(values[start * width..].chunks_exact(width));
            simd::vectorize(
                #[inline(always)]
                |_| {
                    for (&target, row) in rows {
                        let at = target as usize - first;
                        let Some(is_begun) = is_begun.get_mut(at) else { break };
                        let pairs = sums[at * width..][..width].iter_mut().zip(row);
                        if std::mem::replace(is_begun, true) {
                            pairs.for_each(|(sum, &term)| *sum += weight * term);
                        } else {
                            pairs.for_each(|(sum, &term)| *sum = weight * term);
                        }
                    }
                },
            );
        }
    });
    Ok(())
}

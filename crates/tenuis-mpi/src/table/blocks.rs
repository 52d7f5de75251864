//! Between shards and blocks of consecutive rows, which do not depend on the number of ranks.
//!
//! Block `k` is handled by rank `k % n`. In each round every rank handles one block, so
//! none holds more than a few beside its shard.

use std::ops::Range;

use tenuis_autograd::prelude::*;
use tenuis_core::kernel::try_collect;

use super::{Sharding, Tables};
use crate::call::CollectiveCall;
use crate::payload::{Payload, bytes_mut, bytes_of};
use crate::rows::CyclicPartition;

/// How a table is cut. The methods take several arrays that have its rows, such as its weights and
/// an optimizer's states.
#[derive(Clone, Copy)]
pub(crate) struct Blocks {
    pub(crate) partition: CyclicPartition,
    /// The rows in each but the last.
    pub(crate) len: usize,
}

impl Blocks {
    pub(crate) fn of(table: &Sharding, tables: &Tables) -> Self {
        Self {
            partition: table.partition,
            len: (tables.block_elements.get() / table.width.max(1)).max(1),
        }
    }

    /// Fills shards on the host with the blocks that `make` gives, by their number and their rows.
    pub(crate) fn scatter(
        self,
        call: &mut CollectiveCall,
        shards: &mut [Dense],
        mut make: impl FnMut(usize, Range<usize>) -> Result<Vec<Dense>>,
    ) -> Result<()> {
        for first in self.rounds() {
            let (block, mut payloads) =
                (first + call.rank(), vec![Payload::default(); call.size()]);
            if let Some(rows) = self.rows(block) {
                for array in make(block, rows.clone())? {
                    for (rank, payload) in payloads.iter_mut().enumerate() {
                        payload.push(array.take(&self.offsets(rank, &rows)?, 0)?);
                    }
                }
            }
            for (block, mut payload) in (first..).zip(call.exchange(payloads)?) {
                let Some(rows) = self.rows(block) else { break };
                let start = self.partition.held_within(call.rank(), &rows).start;
                for shard in &mut *shards {
                    let row_bytes =
                        shard.shape()[1..].iter().product::<usize>() * shard.dtype().size();
                    let part = payload.take();
                    let bytes = bytes_of(&part);
                    bytes_mut(shard)?[start * row_bytes..][..bytes.len()].copy_from_slice(bytes);
                }
            }
        }
        Ok(())
    }

    /// The reverse of [`scatter`](Self::scatter): hands `keep` this rank's blocks, with their
    /// numbers.
    pub(crate) fn gather(
        self,
        call: &mut CollectiveCall,
        shards: &[Dense],
        mut keep: impl FnMut(usize, Vec<Dense>) -> Result<()>,
    ) -> Result<()> {
        for first in self.rounds() {
            let mut payloads = vec![Payload::default(); call.size()];
            for (block, payload) in (first..).zip(&mut payloads) {
                let Some(rows) = self.rows(block) else { break };
                let held = self.partition.held_within(call.rank(), &rows);
                for shard in shards {
                    payload.push(shard.narrow(held.start, held.len(), 0)?);
                }
            }
            let (block, mut payloads) = (first + call.rank(), call.exchange(payloads)?);
            let Some(rows) = self.rows(block) else { break };
            let offsets = (0..call.size()).map(|rank| self.offsets(rank, &rows));
            let order = Dense::concat(&offsets.collect::<Result<Vec<_>>>()?, 0)?.argsort(0)?;
            let interleave = |_| {
                let parts = Vec::from_iter(payloads.iter_mut().map(Payload::take));
                Dense::concat(&parts, 0)?.take(&order, 0)
            };
            keep(block, shards.iter().map(interleave).collect::<Result<_>>()?)?;
        }
        Ok(())
    }

    /// The first block of each round.
    fn rounds(self) -> impl Iterator<Item = usize> {
        (0..self.partition.rows.div_ceil(self.len)).step_by(self.partition.ranks)
    }

    /// The rows of a block, unless it is past the last.
    fn rows(self, block: usize) -> Option<Range<usize>> {
        let start = block.checked_mul(self.len).filter(|&start| start < self.partition.rows)?;
        Some(start..self.partition.rows.min(start.saturating_add(self.len)))
    }

    /// Where a rank's rows are in a block.
    fn offsets(self, rank: usize, rows: &Range<usize>) -> Result<Dense> {
        let offset = |held| Ok((self.partition.row(rank, held) - rows.start) as i64);
        try_collect(self.partition.held_within(rank, rows).map(offset)).map(Dense::from)
    }
}

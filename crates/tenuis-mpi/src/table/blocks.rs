//! Between shards and blocks of consecutive rows, which do not depend on the number of ranks.
//!
//! Block `k` is in the hands of rank `k % n`. In each round every rank deals with one block, so
//! none holds more than a few beside its shard.

use std::ops::Range;

use tenuis_autograd::prelude::*;
use tenuis_core::internal::try_collect;

use super::{Sharding, Tables};
use crate::call::Call;
use crate::letter::{Letter, bytes_of, room_in};
use crate::rows::Deal;

/// How a table is cut. The methods take several arrays that have its rows, such as its weights and
/// an optimizer's states.
#[derive(Clone, Copy)]
pub(crate) struct Blocks {
    pub(crate) deal: Deal,
    /// The rows in each but the last.
    pub(crate) len: usize,
}

impl Blocks {
    pub(crate) fn of(table: &Sharding, tables: &Tables) -> Self {
        Self { deal: table.deal, len: (tables.block_elements.get() / table.width.max(1)).max(1) }
    }

    /// Fills shards on the host with the blocks that `make` gives, by their number and their rows.
    pub(crate) fn scatter(
        self,
        call: &mut Call,
        shards: &mut [Dense],
        mut make: impl FnMut(usize, Range<usize>) -> Result<Vec<Dense>>,
    ) -> Result<()> {
        for first in self.rounds() {
            let (block, mut letters) = (first + call.rank(), vec![Letter::default(); call.size()]);
            if let Some(rows) = self.rows(block) {
                for array in make(block, rows.clone())? {
                    for (rank, letter) in letters.iter_mut().enumerate() {
                        letter.push(array.take(&self.offsets(rank, &rows)?, 0)?);
                    }
                }
            }
            for (block, mut letter) in (first..).zip(call.exchange(letters)?) {
                let Some(rows) = self.rows(block) else { break };
                let start = self.deal.held_within(call.rank(), &rows).start;
                for shard in &mut *shards {
                    let row_bytes =
                        shard.shape()[1..].iter().product::<usize>() * shard.dtype().size();
                    let part = letter.take();
                    let bytes = bytes_of(&part);
                    room_in(shard)?[start * row_bytes..][..bytes.len()].copy_from_slice(bytes);
                }
            }
        }
        Ok(())
    }

    /// The reverse of [`scatter`](Self::scatter): hands `keep` this rank's blocks, with their
    /// numbers.
    pub(crate) fn gather(
        self,
        call: &mut Call,
        shards: &[Dense],
        mut keep: impl FnMut(usize, Vec<Dense>) -> Result<()>,
    ) -> Result<()> {
        for first in self.rounds() {
            let mut letters = vec![Letter::default(); call.size()];
            for (block, letter) in (first..).zip(&mut letters) {
                let Some(rows) = self.rows(block) else { break };
                let held = self.deal.held_within(call.rank(), &rows);
                for shard in shards {
                    letter.push(shard.narrow(held.start, held.len(), 0)?);
                }
            }
            let (block, mut letters) = (first + call.rank(), call.exchange(letters)?);
            let Some(rows) = self.rows(block) else { break };
            let offsets = (0..call.size()).map(|rank| self.offsets(rank, &rows));
            let order = Dense::concat(&offsets.collect::<Result<Vec<_>>>()?, 0)?.argsort(0)?;
            let interleave = |_| {
                let parts = Vec::from_iter(letters.iter_mut().map(Letter::take));
                Dense::concat(&parts, 0)?.take(&order, 0)
            };
            keep(block, shards.iter().map(interleave).collect::<Result<_>>()?)?;
        }
        Ok(())
    }

    /// The first block of each round.
    fn rounds(self) -> impl Iterator<Item = usize> {
        (0..self.deal.rows.div_ceil(self.len)).step_by(self.deal.ranks)
    }

    /// The rows of a block, unless it is past the last.
    fn rows(self, block: usize) -> Option<Range<usize>> {
        let start = block.checked_mul(self.len).filter(|&start| start < self.deal.rows)?;
        Some(start..self.deal.rows.min(start.saturating_add(self.len)))
    }

    /// Where a rank's rows are in a block.
    fn offsets(self, rank: usize, rows: &Range<usize>) -> Result<Dense> {
        let offset = |held| Ok((self.deal.row(rank, held) - rows.start) as i64);
        try_collect(self.deal.held_within(rank, rows).map(offset)).map(Dense::from)
    }
}

//! The edges of each node, as the CPU kernels read them.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tenuis_autograd::prelude::*;
use tenuis_core::kernel::Buffer;
use tenuis_core::{bail, ensure};

/// The edges, sorted by one of their ends. Those of a node keep the order of the list.
#[derive(Debug)]
pub(crate) struct Sorted {
    /// Where each node's edges start, and then where the last node's end.
    pub(crate) offsets: Buffer<u32>,
    /// The node at the other end of each.
    pub(crate) neighbours: Buffer<u32>,
    /// The position of each in the list.
    pub(crate) ids: Buffer<u32>,
}

impl Sorted {
    /// A counting sort by `own`, whose ids are below `nodes`.
    fn new(own: &[i64], other: &[i64], nodes: usize) -> Result<Self> {
        let mut offsets = Buffer::<u32>::zeros(nodes + 1)?;
        let (mut neighbours, mut ids) = (Buffer::scratch(own.len())?, Buffer::scratch(own.len())?);
        // A node's slot has its count, then its start, and in the end the next node's start.
        let (next, sorted_neighbours, sorted_ids) =
            (&mut offsets[1..], &mut *neighbours, &mut *ids);
        own.iter().for_each(|&node| next[node as usize] += 1);
        tenuis_dense::kernel::counts_to_starts(next);
        for (id, (&node, &neighbour)) in own.iter().zip(other).enumerate() {
            let at = next[node as usize] as usize;
            (sorted_neighbours[at], sorted_ids[at]) = (neighbour as u32, id as u32);
            next[node as usize] += 1;
        }
        Ok(Self { offsets, neighbours, ids })
    }

    pub(crate) fn nodes(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Where a node's edges stand in `neighbours` and `ids`.
    #[inline]
    pub(crate) fn range(&self, node: usize) -> Range<usize> {
        self.offsets[node] as usize..self.offsets[node + 1] as usize
    }
}

/// Checked node ids on the CPU, and their sorted forms once those are asked for.
#[derive(Debug)]
pub(crate) struct Pattern {
    /// The arrays that it was made from. While it holds them, nobody can write to their memory.
    given: [Dense; 2],
    ends: [Dense; 2],
    counts: [usize; 2],
    sorted: [OnceLock<Sorted>; 2],
}

impl Pattern {
    fn new(given: [&Dense; 2], counts: [usize; 2]) -> Result<Self> {
        let most = counts[0].max(counts[1]).max(given[0].size()?);
        ensure!(most < u32::MAX as usize, Unsupported, "{most} nodes or edges are too many");
        let checked = |end: usize, role: &str| {
            let ids = given[end].to(&Device::cpu())?.packed(DType::I64)?.into_owned();
            let (list, count) = (ids.as_slice::<i64>()?, counts[end]);
            if let Some(edge) = list.iter().position(|&id| id as u64 >= count as u64) {
                bail!(
                    Index,
                    "the {role} of edge {edge} is {}, but there are {count} nodes",
                    list[edge]
                );
            }
            Ok(ids)
        };
        let ends = [checked(0, "source")?, checked(1, "target")?];
        Ok(Self { given: given.map(Dense::clone), ends, counts, sorted: Default::default() })
    }

    /// The node that each edge leaves, in the order of the list.
    pub(crate) fn sources(&self) -> &[i64] {
        self.ids(0)
    }

    /// The node that each edge enters.
    pub(crate) fn targets(&self) -> &[i64] {
        self.ids(1)
    }

    /// The edges out of each source.
    pub(crate) fn by_source(&self) -> Result<&Sorted> {
        self.sorted_by(0)
    }

    /// The edges into each target.
    pub(crate) fn by_target(&self) -> Result<&Sorted> {
        self.sorted_by(1)
    }

    fn ids(&self, end: usize) -> &[i64] {
        self.ends[end].flat().as_slice()
    }

    fn sorted_by(&self, end: usize) -> Result<&Sorted> {
        if let Some(sorted) = self.sorted[end].get() {
            return Ok(sorted);
        }
        let sorted = Sorted::new(self.ids(end), self.ids(1 - end), self.counts[end])?;
        Ok(self.sorted[end].get_or_init(|| sorted))
    }
}

/// The pattern of the ids that were seen last. Those of a compiled step change from run to run,
/// and all of its operations then share one sort.
#[derive(Debug)]
pub(crate) struct PatternCache {
    /// How many sources and targets there are.
    pub(crate) counts: [usize; 2],
    last: Mutex<Option<Arc<Pattern>>>,
}

impl PatternCache {
    pub(crate) fn new(counts: [usize; 2]) -> Arc<Self> {
        Arc::new(Self { counts, last: Mutex::default() })
    }

    /// The pattern of these sources and targets.
    pub(crate) fn of(&self, ends: [&Dense; 2]) -> Result<Arc<Pattern>> {
        let last = || self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same = |(a, b): (&Dense, &Dense)| a.shares_memory(b) && a.layout() == b.layout();
        let known = last().clone().filter(|known| known.given.iter().zip(ends).all(is_same));
        if let Some(known) = known {
            return Ok(known);
        }
        // The lock is not held meanwhile, as a thread that waits for a kernel may run other work.
        let pattern = Arc::new(Pattern::new(ends, self.counts)?);
        *last() = Some(Arc::clone(&pattern));
        Ok(pattern)
    }
}

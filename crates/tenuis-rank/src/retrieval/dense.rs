//! Dense queries against dense items: how the work is cut into tasks and blocks.
//!
//! A score's terms are added in one order, wherever it falls in a tile or a task. So equal items tie,
//! and the cuts may depend on the number of threads.

use std::ops::Range;

use tenuis_autograd::prelude::*;
use tenuis_core::kernel::parallel::{self, TASK_COST, ranges};
use tenuis_core::kernel::tuning::{L2_BYTES, PRODUCTS_PER_ADDITION};
use tenuis_core::with_vectors;

use super::score::Score;
use super::shortlist::{Rules, Shortlist};
use super::tiles::{Panel, WHOLE_TILES, by_dots};
use super::{Job, Lists, joined};

/// The queries of the widest panel, and the most of a task.
const TASK_QUERIES: (usize, usize) = (64, 256);

/// Up to so many queries take dot products.
const FEW_QUERIES: usize = 4;

/// So many tasks to a thread balance the load.
const TASKS_PER_THREAD: usize = 4;

/// A block of items stays in the cache while each panel of a task passes over it.
const BLOCK_BYTES: usize = L2_BYTES / 4;

pub(super) fn search(job: &Job<'_>, rules: Rules<'_>) -> Result<Lists> {
    let ([queries, items], (least, most)) = (job.shape, TASK_QUERIES);
    let products =
        queries.max(least / 4).saturating_mul(items).saturating_mul(job.queries.shape()[1]);
    let tasks = (products / PRODUCTS_PER_ADDITION / TASK_COST).max(1);
    let tasks = tasks.min(TASKS_PER_THREAD * parallel::threads());
    let groups = ranges(queries, queries.div_ceil(tasks).next_multiple_of(least).min(most));
    // Each part of the items has to find its floors anew, so they are cut only for want of queries.
    let parts = tasks.div_ceil(groups.len()).min(parallel::threads());
    let parts = ranges(items, items.div_ceil(parts));

    let scan = if job.dtype == DType::F32 { scan::<f32> } else { scan::<f64> };
    let found = parallel::map(groups, |group| -> Result<Lists> {
        let mut found = parallel::map(parts.clone(), |part| scan(job, rules, group.clone(), part));
        let mut lists = found.swap_remove(0)?;
        for others in found {
            lists.iter_mut().zip(others?).try_for_each(|(list, other)| list.absorb(&other))?;
        }
        Ok(lists.into_iter().map(Shortlist::finish).collect())
    });
    joined(found)
}

/// The shortlists of some queries among some items.
fn scan<'a, T: Score>(
    job: &Job<'_>,
    rules: Rules<'a>,
    queries: Range<usize>,
    items: Range<usize>,
) -> Result<Vec<Shortlist<'a>>> {
    let packed = |matrix: Array| matrix.into_dense()?.contiguous();
    let mut lists = Vec::from_iter(queries.clone().map(|query| rules.shortlist(query)));
    let queries = packed(job.queries.narrow(queries.start, queries.len(), 0)?.cast(T::DTYPE)?)?;
    let depth = queries.shape()[1];
    let step = BLOCK_BYTES.div_ceil(depth * size_of::<T>()).next_multiple_of(WHOLE_TILES);
    let blocks = ranges(items.len(), step).map(|block| -> Result<_> {
        let first = items.start + block.start;
        Ok((first, packed(job.items.block(first..first + block.len(), T::DTYPE)?)?))
    });
    if job.shape[0] <= FEW_QUERIES {
        for block in blocks {
            let (first, block) = block?;
            let block = block.as_slice()?;
            for (query, list) in queries.as_slice::<T>()?.chunks(depth).zip(&mut lists) {
                with_vectors!(|simd| by_dots(simd, query, block, first, list))?;
            }
        }
    } else {
        let queries = queries.as_slice()?;
        let mut panels = with_vectors!(|simd| Panel::<T>::pack(simd, queries, depth, &mut lists))?;
        for block in blocks {
            let (first, block) = block?;
            let block = block.as_slice()?;
            for panel in &mut panels {
                with_vectors!(|simd| panel.meet(simd, block, first))?;
            }
        }
    }
    Ok(lists)
}

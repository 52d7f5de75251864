//! Retrieval in array operations: a block of scores at a time, merged with the best so far.

use std::ops::Range;

use tenuis_autograd::prelude::*;
use tenuis_core::kernel::parallel::ranges;
use tenuis_core::kernel::reserve;

use super::shortlist::Candidate;
use super::{Items, Job, Lists};
use crate::entries::as_entries;

/// How many scores a block has on the CPU, within its last-level cache, and on a device.
const SCORES_AT_ONCE: (usize, usize) = (1 << 21, 1 << 25);

/// The most queries of a block. So many repay reading the items.
const QUERIES_AT_ONCE: usize = 256;

pub(super) fn search(job: &Job<'_>) -> Result<Lists> {
    let scores = if job.queries.device().is_cpu() { SCORES_AT_ONCE.0 } else { SCORES_AT_ONCE.1 };
    let queries = job.shape[0].clamp(1, QUERIES_AT_ONCE);
    // A block of dense items may be a decoded copy, which is held to the same size.
    let copied = if job.items.sparse().is_some() { 0 } else { job.queries.shape()[1] };
    in_blocks(job, [queries, scores.div_ceil(queries.max(copied)).max(job.k)])
}

/// Takes so many queries and items at a time.
pub(super) fn in_blocks(job: &Job<'_>, block: [usize; 2]) -> Result<Lists> {
    // Of the sparse formats, CSR is the one that gives up its rows cheaply.
    let by_rows =
        |x: &Array| if x.is_sparse() { x.to_hybrid(Format::Csr, 0) } else { Ok(x.clone()) };
    let (queries, sparse_items) =
        (by_rows(job.queries)?, job.items.sparse().map(by_rows).transpose()?);
    let items = sparse_items.as_ref().map_or(job.items, Items::from);
    let excluded = job.excluded.map(flags).transpose()?;

    let mut lists = Lists::new();
    reserve(&mut lists, job.shape[0])?;
    for rows in ranges(job.shape[0], block[0]) {
        let own = |matrix: &Array| matrix.narrow(rows.start, rows.len(), 0);
        let (queries, excluded) =
            (own(&queries)?.cast(job.dtype)?, excluded.as_ref().map(own).transpose()?);
        let nothing = |dtype| Dense::zeros([rows.len(), 0], (dtype, queries.device()));
        let mut best = [nothing(job.dtype)?, nothing(DType::I64)?];
        for columns in ranges(job.shape[1], block[1]) {
            let product = queries.matmul(&items.block(columns.clone(), job.dtype)?.t()?)?;
            let mut scores = product.to_dense()?;
            if job.skips_zeros {
                scores = scores.masked_fill(&scores.equal(0)?, f64::NEG_INFINITY)?;
            }
            if let Some(excluded) = &excluded {
                let is_excluded = excluded.narrow(columns.start, columns.len(), 1)?.to_dense()?;
                scores = scores.masked_fill(&is_excluded, f64::NEG_INFINITY)?;
            }
            best = merged(best, &scores.into_dense()?, columns, job.k)?;
        }
        let (scores, items, kept) =
            (best[0].to_vec::<f64>()?, best[1].to_vec()?, best[0].shape()[1]);
        lists.extend((0..rows.len()).map(|row| {
            let places =
                (row * kept..(row + 1) * kept).filter(|&at| scores[at] != f64::NEG_INFINITY);
            places.map(|at| Candidate::new(scores[at], items[at])).collect()
        }));
    }
    Ok(lists)
}

/// A CSR matrix that is true at the entries.
fn flags(matrix: &Array) -> Result<Array> {
    let entries = as_entries(matrix)?;
    entries.with_values(&Array::ones(entries.stored()?, (DType::Bool, matrix.device()))?)
}

/// The best `k` scores and their items, of those so far and those of some later `items`.
fn merged(so_far: [Dense; 2], scores: &Dense, items: Range<usize>, k: usize) -> Result<[Dense; 2]> {
    let (scores, places) = scores.top_k(k.min(items.len()), 1)?;
    let [earlier_scores, earlier_items] = so_far;
    let scores = Dense::concat(&[earlier_scores, scores], 1)?;
    let items = Dense::concat(&[earlier_items, places.try_add(items.start)?], 1)?;
    // `top_k` is stable, so the earlier item wins a tie.
    let (scores, places) = scores.top_k(k.min(scores.shape()[1]), 1)?;
    Ok([scores, items.gather(&places, 1)?])
}

//! Sparse queries against sparse items, through the lists of the items that have each column.
//!
//! A query's terms are added into a dense row of scores, which is read and cleared before the next.
//! A query with many terms sweeps the whole row, and one with few follows them again. Nothing marks
//! a place as untouched: it scores 0, as one whose terms cancel does.

use std::mem::replace;
use std::ops::Range;

use tenuis_autograd::prelude::*;
use tenuis_core::kernel::parallel::{self, TASK_COST};
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::{Buffer, Index, try_collect};
use tenuis_core::with_vectors;

use super::score::{Score, set_bits};
use super::shortlist::{Rules, Shortlist};
use super::{Job, Lists, joined};

/// Following a term again costs as much as sweeping so many scores.
const SCORES_PER_TERM: usize = 8;

/// So many tasks to a thread balance the load. Each has a row of scores of its own.
const TASKS_PER_THREAD: usize = 8;

/// With more columns for each entry, as hashed features have, only those in use get a list.
const COLUMNS_PER_ENTRY: usize = 64;

/// The most scores in a vector.
const WIDEST: usize = 16;

pub(super) fn search(job: &Job<'_>, items: &Array, rules: Rules<'_>) -> Result<Lists> {
    let by_rows = |matrix: &Array| matrix.to_hybrid(Format::Csr, 0);
    let (mut queries, mut items) = (by_rows(job.queries)?, items.clone());
    if items.format() != Format::Csc
        && items.shape()[1] / COLUMNS_PER_ENTRY > items.values()?.size()?
    {
        items = by_rows(&items)?;
        let in_use = items.indices()?.unique()?.values;
        (queries, items) = (queries.take(&in_use, 1)?, items.take(&in_use, 1)?);
    }
    let by_column = by_rows(&items.t()?)?;
    let offsets = queries.indptr()?.to_vec::<usize>()?;
    let would_drift = offsets.array_windows().any(|[start, end]| end - start > LONGEST_RUN);
    let dtype = if would_drift { DType::F64 } else { job.dtype };
    let index = queries.indices()?.dtype().promote(by_column.indices()?.dtype());
    let search = match (dtype, index) {
        (DType::F32, DType::I32) => search_as::<f32, i32>,
        (DType::F32, _) => search_as::<f32, i64>,
        (_, DType::I32) => search_as::<f64, i32>,
        _ => search_as::<f64, i64>,
    };
    search(&parts(&queries, dtype, index)?, &parts(&by_column, dtype, index)?, job.shape, rules)
}

/// The offsets, indices and values of a CSR matrix, contiguous and in these dtypes.
fn parts(matrix: &Array, dtype: DType, index: DType) -> Result<[Dense; 3]> {
    let part = |part: Array, dtype| part.into_dense()?.cast(dtype)?.contiguous();
    Ok([
        part(matrix.indptr()?, index)?,
        part(matrix.indices()?, index)?,
        part(matrix.values()?, dtype)?,
    ])
}

fn search_as<T: Score, I: Index>(
    queries: &[Dense; 3],
    by_column: &[Dense; 3],
    [count, items]: [usize; 2],
    rules: Rules<'_>,
) -> Result<Lists> {
    let product =
        Product::<T, I> { queries: Rows::of(queries)?, by_column: Rows::of(by_column)?, items };
    let terms = try_collect((0..count).map(|query| Ok(product.terms(query))))?;
    let found = parallel::map(tasks(&terms, items).into_iter(), |queries| {
        let mut scores = Buffer::zeros(items.next_multiple_of(WIDEST))?;
        try_collect(queries.map(|query| {
            let mut list = rules.shortlist(query);
            product.add_terms(query, &mut scores);
            match terms[query] >= items / SCORES_PER_TERM {
                true => product.sweep(&mut scores, &mut list)?,
                false => product.follow(query, &mut scores, &mut list)?,
            }
            Ok(list.finish())
        }))
    });
    joined(found)
}

/// Runs of queries with about as many terms each, and enough to repay clearing a row of scores.
fn tasks(terms: &[usize], items: usize) -> Vec<Range<usize>> {
    let cost = |query: usize| terms[query] + TASK_COST / 256;
    let share =
        (0..terms.len()).map(cost).sum::<usize>() / (TASKS_PER_THREAD * parallel::threads());
    let share = share.max(TASK_COST + items / SCORES_PER_TERM);
    let (mut tasks, mut start, mut so_far) = (Vec::new(), 0, 0);
    for query in 0..terms.len() {
        so_far += cost(query);
        if so_far >= share || query + 1 == terms.len() {
            tasks.push(start..query + 1);
            (start, so_far) = (query + 1, 0);
        }
    }
    tasks
}

#[derive(Clone, Copy)]
struct Rows<'a, T, I> {
    offsets: &'a [I],
    indices: &'a [I],
    values: &'a [T],
}

impl<'a, T: Score, I: Index> Rows<'a, T, I> {
    fn of([offsets, indices, values]: &'a [Dense; 3]) -> Result<Self> {
        Ok(Self {
            offsets: offsets.as_slice()?,
            indices: indices.as_slice()?,
            values: values.as_slice()?,
        })
    }

    /// The positions and values of a row's entries.
    #[inline]
    fn row(self, row: usize) -> impl ExactSizeIterator<Item = (usize, T)> {
        let entries = self.offsets[row].position()..self.offsets[row + 1].position();
        let entries = self.indices[entries.clone()].iter().zip(&self.values[entries]);
        entries.map(|(index, &value)| (index.position(), value))
    }
}

#[derive(Clone, Copy)]
struct Product<'a, T, I> {
    queries: Rows<'a, T, I>,
    by_column: Rows<'a, T, I>,
    items: usize,
}

impl<T: Score, I: Index> Product<'_, T, I> {
    fn terms(self, query: usize) -> usize {
        self.queries.row(query).map(|(column, _)| self.by_column.row(column).len()).sum()
    }

    #[inline(never)]
    fn add_terms(self, query: usize, scores: &mut [T]) {
        for (column, factor) in self.queries.row(query) {
            for (item, value) in self.by_column.row(column) {
                scores[item] += factor * value;
            }
        }
    }

    /// Offers and clears all scores.
    fn sweep(self, scores: &mut [T], list: &mut Shortlist<'_>) -> Result<()> {
        with_vectors!(|simd| {
            let mut floor = T::splat(simd, T::from_total(list.floor()));
            let lanes = size_of_val(&floor) / size_of::<T>();
            for (number, scores) in scores.chunks_exact_mut(lanes).enumerate() {
                let vector = bytemuck::pod_read_unaligned(bytemuck::cast_slice(scores));
                let passes = T::above(simd, vector, floor);
                if passes != 0 {
                    for lane in set_bits(passes).filter(|lane| number * lanes + lane < self.items) {
                        list.offer(scores[lane].to_total(), number * lanes + lane)?;
                    }
                    floor = T::splat(simd, T::from_total(list.floor()));
                }
                scores.fill(T::zeroed());
            }
            Ok(())
        })
    }

    /// Offers and clears the scores that a query's terms reach, and offers enough of the zeros.
    #[inline(never)]
    fn follow(self, query: usize, scores: &mut [T], list: &mut Shortlist<'_>) -> Result<()> {
        let zeros = (0..self.items).filter(|&item| scores[item] == T::zeroed());
        zeros.take(list.enough_zeros()).try_for_each(|item| list.offer(0.0, item))?;
        let mut floor = T::from_total(list.floor());
        for (column, _) in self.queries.row(query) {
            for (item, _) in self.by_column.row(column) {
                let score = replace(&mut scores[item], T::zeroed());
                if score < floor {
                    continue;
                }
                // An item that comes up again has been cleared.
                if score != T::zeroed() {
                    list.offer(score.to_total(), item)?;
                    floor = T::from_total(list.floor());
                }
            }
        }
        Ok(())
    }
}

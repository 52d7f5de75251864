//! The contrastive loss and its gradients, a block of queries at a time. The logits never leave the
//! cache.

use std::ops::Range;

use tenuis_core::Result;
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::simd::vectorize;

use super::scores::{BLOCK, Columns, LANES, LONGEST_PART, Score, Scores, columns, score_cost};
use super::{elements, for_float};
use crate::cpu::matmul::{Matrix, serial};
use crate::prelude::*;
use crate::primitive::Type;

/// Each part of the queries has its own sums for the candidates, so there are about so many at most.
const PARTS: usize = 16;

/// The operands, all contiguous.
struct Contrast<'a, T> {
    queries: Matrix<'a, T>,
    candidates: Matrix<'a, T>,
    own: &'a [T],
    biases: &'a [T],
    own_ids: &'a [i64],
    ids: &'a [i64],
}

/// The softmax of one query, whose exponentials are measured from `peak`.
struct Softmax {
    peak: f64,
    /// The sum of the candidates' exponentials.
    others: f64,
    /// The same, with the query's own.
    total: f64,
}

impl<'a, T: Score> Contrast<'a, T> {
    fn of([queries, candidates, own, biases, own_ids, ids]: &'a [Dense; 6]) -> Self {
        let matrix = |x: &'a Dense| Matrix::row_major(elements(x), x.shape()[0], x.shape()[1]);
        let (own, biases) = (elements(own), elements(biases));
        let (own_ids, ids) = (elements(own_ids), elements(ids));
        Self { queries: matrix(queries), candidates: matrix(candidates), own, biases, own_ids, ids }
    }

    fn queries(&self, rows: Range<usize>) -> Matrix<'a, T> {
        self.queries.block(rows, 0..self.queries.columns)
    }

    /// The fewest queries, in whole blocks, that are worth a task.
    fn task_len(&self) -> usize {
        let cost = self.candidates.rows * score_cost(self.queries.columns);
        parallel::task_len(cost).next_multiple_of(BLOCK)
    }

    /// Leaves the exponentials of a block of queries in `scores`.
    fn exponentiate(
        &self,
        rows: Range<usize>,
        scores: &mut Scores<T>,
    ) -> Result<impl Iterator<Item = Softmax> + use<'a, T>> {
        scores.multiply(self.candidates, self.queries(rows.clone()))?;
        let (own, own_ids) = (&self.own[rows.clone()], columns(&self.own_ids[rows]));
        let found = scores.exponentiate(
            &columns(own),
            #[inline(always)]
            |candidate, group, mut logits| {
                let (id, bias) = (self.ids[candidate], self.biases[candidate]);
                for lane in 0..LANES {
                    let is_hit = own_ids[group][lane] == id;
                    logits[lane] = if is_hit { T::LOWEST } else { logits[lane] + bias };
                }
                logits
            },
        );
        Ok(own.iter().enumerate().map(move |(at, own)| {
            let peak = found.peaks.as_flattened()[at].wide();
            let others = found.totals.as_flattened()[at];
            Softmax { peak, others, total: others + (own.wide() - peak).exp() }
        }))
    }
}

fn contiguous(operands: &[&Dense; 6]) -> Result<[Dense; 6]> {
    let [a, b, c, d, e, f] = operands.map(Dense::contiguous);
    Ok([a?, b?, c?, d?, e?, f?])
}

pub(crate) fn forward(operands: &[&Dense; 6]) -> Result<Dense> {
    fn run<T: Score>(operands: &[Dense; 6]) -> Result<Dense> {
        let it = Contrast::<T>::of(operands);
        Dense::compute(Type::of(&operands[2]), |out| {
            let tasks = out.as_mut_slice::<T>().chunks_mut(it.task_len()).enumerate();
            parallel::try_for_each(tasks, |(task, out)| {
                let mut scores = Scores::new(it.candidates.rows, out.len())?;
                for (top, out) in (task * it.task_len()..).step_by(BLOCK).zip(out.chunks_mut(BLOCK))
                {
                    let rows = it.exponentiate(top..top + out.len(), &mut scores)?;
                    for ((out, own), row) in out.iter_mut().zip(&it.own[top..]).zip(rows) {
                        *out = T::of(row.peak - own.wide() + row.total.ln());
                    }
                }
                Ok(())
            })
        })
    }
    for_float!(operands[0], run(&contiguous(operands)?))
}

pub(crate) fn gradients(operands: &[&Dense; 6], g: &Dense) -> Result<[Dense; 4]> {
    fn run<T: Score>(operands: &[Dense; 6], g: &Dense) -> Result<[Dense; 4]> {
        let (it, g) = (Contrast::<T>::of(operands), elements::<T>(g));
        let (n, m, depth) = (it.queries.rows, it.candidates.rows, it.queries.columns);
        let len = n.div_ceil(PARTS).max(it.task_len()).next_multiple_of(BLOCK).min(LONGEST_PART);
        let parts = n.div_ceil(len);
        let blank =
            |shape: &[usize]| Dense::compute(Type::of(&operands[0]).with_shape(shape), |_| Ok(()));
        let (mut of_queries, mut of_own) = (blank(&[n, depth])?, blank(&[n])?);
        let mut of_candidates = blank(&[parts, m, depth])?;
        let mut of_biases = Dense::zeros([parts, m], T::DTYPE)?;
        let tasks = (parallel::ranges(n, len))
            .zip(of_queries.storage_mut()?.as_mut_slice().chunks_mut(len * depth))
            .zip(of_candidates.storage_mut()?.as_mut_slice().chunks_mut(m * depth))
            .zip(of_own.storage_mut()?.as_mut_slice().chunks_mut(len))
            .zip(of_biases.storage_mut()?.as_mut_slice().chunks_mut(m));
        parallel::try_for_each(tasks, |((((rows, queries), candidates), own), biases)| {
            part_gradients(&it, rows, g, [queries, candidates, own, biases])
        })?;
        Ok([of_queries, of_candidates.sum(0)?, of_own, of_biases.sum(0)?])
    }
    for_float!(g, run(&contiguous(operands)?, &g.contiguous()?))
}

/// Writes the gradients of some queries and their own logits, and their shares of the others.
fn part_gradients<T: Score>(
    it: &Contrast<T>,
    part: Range<usize>,
    g: &[T],
    [of_queries, of_candidates, of_own, of_biases]: [&mut [T]; 4],
) -> Result<()> {
    let mut scores = Scores::new(it.candidates.rows, part.len())?;
    let blocks = of_queries.chunks_mut(BLOCK * it.queries.columns).zip(of_own.chunks_mut(BLOCK));
    for (top, (of_queries, of_own)) in part.clone().step_by(BLOCK).zip(blocks) {
        let (rows, mut factors) = (top..top + of_own.len(), Columns::<T>::default());
        for (at, row) in it.exponentiate(rows.clone(), &mut scores)?.enumerate() {
            let factor = g[top + at].wide() / row.total;
            factors.as_flattened_mut()[at] = T::of(factor);
            of_own[at] = T::of(-factor * row.others);
        }
        weigh(&mut scores, &factors, rows.len(), of_biases);
        serial::multiply(scores.matrix().transposed(), it.candidates, of_queries)?;
        serial::by_slices(scores.matrix(), it.queries(rows), of_candidates, top > part.start);
    }
    Ok(())
}

/// Multiplies each of the first `len` columns by its factor, and adds each row's sum to `sums`.
fn weigh<T: Score>(scores: &mut Scores<T>, factors: &Columns<T>, len: usize, sums: &mut [T]) {
    vectorize(
        #[inline(always)]
        |_| {
            for (row, sum) in scores.rows().zip(sums) {
                let mut terms = [T::ZERO; LANES];
                for (group, (out, factors)) in row.iter_mut().zip(factors).enumerate() {
                    let (mut weights, real) = (*out, (len - group * LANES) as u32);
                    for lane in 0..LANES {
                        let product = weights[lane] * factors[lane];
                        weights[lane] = if (lane as u32) < real { product } else { T::ZERO };
                        terms[lane] = terms[lane] + weights[lane];
                    }
                    *out = weights;
                }
                for half in [8, 4, 2, 1] {
                    for lane in 0..half {
                        terms[lane] = terms[lane] + terms[lane + half];
                    }
                }
                *sum = *sum + terms[0];
            }
        },
    );
}

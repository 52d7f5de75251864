//! Attention and its gradients for one block of queries.

use std::ops::Range;

use tenuis_core::Result;
use tenuis_core::kernel::simd::vectorize;

use crate::composite::Attention;
use crate::cpu::fused::scores::{Columns, LANES, Score, Scores, sum_down};
use crate::cpu::matmul::{Matrix, serial};

/// Some queries of one sequence, and the keys that any of them may see. It has at least one of each.
pub(super) struct Block<'a, T> {
    pub(super) op: &'a Attention,
    /// How many queries of the sequence come before these.
    pub(super) top: usize,
    pub(super) queries: Matrix<'a, T>,
    pub(super) keys: Matrix<'a, T>,
    pub(super) values: Matrix<'a, T>,
    /// A row for each key, whose columns lie side by side or are all the same.
    pub(super) mask: Option<Matrix<'a, u8>>,
    /// Those of the queries, and those of the keys.
    pub(super) seeds: Option<(Columns<i32>, &'a [i32])>,
}

impl<T: Score> Block<'_, T> {
    pub(super) fn forward(&self, scores: &mut Scores<T>, out: &mut [T]) -> Result<()> {
        let shares = self.exponentiate(scores)?;
        if self.seeds.is_some() {
            vectorize(
                #[inline(always)]
                |_| {
                    let dropout = self.dropout();
                    for (key, row) in scores.rows().enumerate() {
                        for (group, weights) in row.iter_mut().enumerate() {
                            *weights = dropout.apply(key, group, *weights);
                        }
                    }
                },
            );
        }
        serial::multiply(scores.matrix().transposed(), self.values, out)?;
        vectorize(
            #[inline(always)]
            |_| {
                for (row, &share) in out.chunks_mut(self.values.columns).zip(shares.as_flattened())
                {
                    row.iter_mut().for_each(|out| *out = *out * share);
                }
            },
        );
        Ok(())
    }

    /// Writes the gradient of the queries. Those of the keys and values are added if `adds`.
    pub(super) fn backward(
        &self,
        g: Matrix<T>,
        [weights, of_scores]: &mut [Scores<T>; 2],
        [of_queries, of_keys, of_values]: [&mut [T]; 3],
        adds: bool,
    ) -> Result<()> {
        let shares = self.exponentiate(weights)?;
        of_scores.multiply(self.values, g)?;
        self.through_softmax(&shares, weights, of_scores);
        serial::multiply(of_scores.matrix().transposed(), self.keys, of_queries)?;
        for (scores, factor, out) in [(of_scores, self.queries, of_keys), (weights, g, of_values)] {
            let (seen, unseen) = out.split_at_mut(self.keys.rows * factor.columns);
            serial::by_slices(scores.matrix(), factor, seen, adds);
            if !adds {
                unseen.fill(T::ZERO);
            }
        }
        Ok(())
    }

    /// Leaves the exponentials in `scores`, and gives one over each query's total, or 0.
    fn exponentiate(&self, scores: &mut Scores<T>) -> Result<Columns<T>> {
        scores.multiply(self.keys, self.queries)?;
        let (scale, mask) = (T::of(self.op.scale), self.mask);
        let top = if self.op.causal { self.top } else { self.keys.rows };
        // With a finite floor, a query that sees nothing gets zeros and no NaN.
        let found = scores.exponentiate(
            &[[T::min_value(); LANES]; _],
            #[inline(always)]
            |key, group, mut scores| {
                let too_early = key.saturating_sub(top + group * LANES).min(LANES) as u32;
                for (lane, score) in scores.iter_mut().enumerate() {
                    let scaled = *score * scale;
                    *score = if (lane as u32) < too_early { T::LOWEST } else { scaled };
                }
                if let Some(mask) = &mask {
                    let sees = flags(mask, key, group * LANES);
                    for lane in 0..LANES {
                        scores[lane] = if sees[lane] == 0 { T::LOWEST } else { scores[lane] };
                    }
                }
                scores
            },
        );
        let mut shares = Columns::<T>::default();
        let totals = &found.totals.as_flattened()[..self.queries.rows];
        for (share, &total) in shares.as_flattened_mut().iter_mut().zip(totals) {
            *share = if total == 0.0 { T::ZERO } else { T::of(total).recip() };
        }
        Ok(shares)
    }

    /// Turns the exponentials into the weights that the values got, and the gradient of those weights
    /// into that of the products of queries and keys.
    fn through_softmax(&self, shares: &Columns<T>, weights: &mut Scores<T>, g: &mut Scores<T>) {
        vectorize(
            #[inline(always)]
            |_| {
                let (dropout, scale) = (self.dropout(), T::of(self.op.scale));
                for (group, &shares) in shares[..weights.groups()].iter().enumerate() {
                    let sums = sum_down(
                        weights.rows().zip(g.rows()).enumerate(),
                        #[inline(always)]
                        |(key, (powers, g))| {
                            product(powers[group], dropout.apply(key, group, g[group]))
                        },
                    );
                    let means = product(sums.map(T::of), shares);
                    for (key, (row, g)) in weights.rows().zip(g.rows()).enumerate() {
                        let weights = product(row[group], shares);
                        let mut slopes = dropout.apply(key, group, g[group]);
                        for lane in 0..LANES {
                            slopes[lane] = weights[lane] * (slopes[lane] - means[lane]) * scale;
                        }
                        (row[group], g[group]) = (dropout.apply(key, group, weights), slopes);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn dropout(&self) -> Dropout<'_, T> {
        let seeds = self.seeds.as_ref().map(|(of_queries, of_keys)| (of_queries, *of_keys));
        Dropout { seeds, threshold: self.op.threshold(), gain: T::of(self.op.gain()) }
    }
}

struct Dropout<'a, T> {
    seeds: Option<(&'a Columns<i32>, &'a [i32])>,
    threshold: i32,
    gain: T,
}

impl<T: Score> Dropout<'_, T> {
    #[inline(always)]
    fn apply(&self, key: usize, group: usize, mut x: [T; LANES]) -> [T; LANES] {
        if let Some((of_queries, of_keys)) = self.seeds {
            let (of_queries, of_key) = (of_queries[group], (of_keys[key] << 1) | 1);
            for lane in 0..LANES {
                let draw = ((of_queries[lane] << 1) | 1).wrapping_mul(of_key);
                x[lane] = if draw < self.threshold { T::ZERO } else { x[lane] * self.gain };
            }
        }
        x
    }
}

#[inline(always)]
fn product<T: Score>(mut a: [T; LANES], b: [T; LANES]) -> [T; LANES] {
    for lane in 0..LANES {
        a[lane] = a[lane] * b[lane];
    }
    a
}

/// The flags of a key for the queries from `first` on.
#[inline(always)]
fn flags(mask: &Matrix<u8>, key: usize, first: usize) -> [u8; LANES] {
    let rest = &mask.elements[mask.place(key, first)..];
    match rest.first_chunk() {
        _ if mask.across == 0 => [rest[0]; LANES],
        Some(flags) => *flags,
        None => std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0)),
    }
}

/// The rows of a matrix.
pub(super) fn rows<'a, T: Score>(matrix: Matrix<'a, T>, rows: Range<usize>) -> Matrix<'a, T> {
    matrix.block(rows, 0..matrix.columns)
}

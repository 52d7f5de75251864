//! The weighted sum of each node's neighbours.

use tenuis_core::Result;
use tenuis_core::kernel::simd::{unrolled, vectorize};
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::{Buffer, parallel};

use super::Real;
use super::strips::{Start, Strips, Terms, cover};
use super::task::Task;

/// Writes a row for each node. With `chosen`, a term counts only where that has its edge's number.
pub(super) fn write<T: Real>(
    terms: Terms<'_, T>,
    chosen: Option<&[u32]>,
    out: &mut [T],
) -> Result<()> {
    if !terms.task.is_hub() {
        write_in_one_run(terms, chosen, out);
        return Ok(());
    }
    // Threads share a hub's runs, whose sums are then added in `f64`.
    let (edges, len) = (terms.task.edge_count(), out.len());
    let mut sums = Buffer::<T>::scratch(edges.div_ceil(LONGEST_RUN) * len)?;
    parallel::for_each_rows(&mut sums, len, LONGEST_RUN * terms.rows.cost(), |first, sums| {
        for (run, out) in parallel::ranges(edges, LONGEST_RUN).skip(first).zip(sums.chunks_mut(len))
        {
            terms.with_run(run, |terms| write_in_one_run(terms, chosen, out));
        }
    });
    for (column, out) in out.iter_mut().enumerate() {
        *out = T::from_total(sums[column..].iter().step_by(len).map(|sum| sum.to_total()).sum());
    }
    Ok(())
}

/// Turns each node's sums into means.
pub(super) fn divide<T: Real>(task: Task<'_>, len: usize, sums: &mut [T]) {
    vectorize(
        #[inline(always)]
        |_| {
            for (edges, sums) in task.nodes().zip(sums.chunks_exact_mut(len)) {
                let count = T::from_total(edges.len().max(1) as f64);
                sums.iter_mut().for_each(|sum| *sum = *sum / count);
            }
        },
    );
}

fn write_in_one_run<T: Real>(terms: Terms<'_, T>, chosen: Option<&[u32]>, out: &mut [T]) {
    match chosen {
        Some(chosen) => cover(terms.rows, &mut Sums::<T, true> { terms, chosen, out }),
        None => cover(terms.rows, &mut Sums::<T, false> { terms, chosen: &[], out }),
    }
}

struct Sums<'a, T, const CHOSEN: bool> {
    terms: Terms<'a, T>,
    chosen: &'a [u32],
    out: &'a mut [T],
}

impl<T: Real, const CHOSEN: bool> Strips for Sums<'_, T, CHOSEN> {
    const SPANS_HEADS: bool = !CHOSEN;

    fn write<const H: usize, const W: usize>(&mut self, start: Start) {
        let (terms, chosen, out) = (self.terms, self.chosen, &mut *self.out);
        let (rows, ids) = (terms.rows, terms.task.ids());
        vectorize(
            #[inline(always)]
            move |isa| {
                for (edges, out) in terms.task.nodes().zip(out.chunks_exact_mut(rows.len())) {
                    let mut sums = [[T::zero(); W]; H];
                    for edge in edges {
                        let weights = terms.weights::<H>(edge, start);
                        let row = terms.strip::<T, H, W>(rows.values, edge, start);
                        let mask = match CHOSEN {
                            true => {
                                Some((terms.strip::<u32, H, W>(chosen, edge, start), ids[edge]))
                            }
                            false => None,
                        };
                        for head in 0..H {
                            unrolled::<W>(
                                #[inline(always)]
                                |at| {
                                    let sum =
                                        isa.mul_add(weights[head], row[head][at], sums[head][at]);
                                    let counts =
                                        mask.is_none_or(|(chosen, id)| chosen[head][at] == id);
                                    sums[head][at] = if counts { sum } else { sums[head][at] };
                                },
                            );
                        }
                    }
                    out[start.column..][..H * W].copy_from_slice(sums.as_flattened());
                }
            },
        );
    }
}

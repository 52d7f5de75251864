//! The largest or the smallest weighted element among each node's neighbours.

use tenuis_core::kernel::simd::{unrolled, vectorize};

use super::Real;
use super::strips::{Start, Strips, Terms, cover};

/// Writes a row for each node, and unless `chosen` is empty, the first edge that has each extreme.
pub(super) fn write<T: Real>(
    terms: Terms<'_, T>,
    is_largest: bool,
    out: &mut [T],
    chosen: &mut [u32],
) {
    // The smallest term is the largest once all are negated.
    let sign = if is_largest { T::one() } else { -T::one() };
    match chosen.is_empty() {
        true => cover(terms.rows, &mut Largest::<T, false> { terms, sign, out, chosen }),
        false => cover(terms.rows, &mut Largest::<T, true> { terms, sign, out, chosen }),
    }
}

struct Largest<'a, T, const CHOOSES: bool> {
    terms: Terms<'a, T>,
    sign: T,
    out: &'a mut [T],
    chosen: &'a mut [u32],
}

impl<T: Real, const CHOOSES: bool> Strips for Largest<'_, T, CHOOSES> {
    const SPANS_HEADS: bool = false;

    fn write<const H: usize, const W: usize>(&mut self, start: Start) {
        let (terms, sign, out, chosen) = (self.terms, self.sign, &mut *self.out, &mut *self.chosen);
        let (rows, ids) = (terms.rows, terms.task.ids());
        vectorize(
            #[inline(always)]
            move |_| {
                for (node, edges) in terms.task.nodes().enumerate() {
                    let (floor, first) = match edges.is_empty() {
                        true => (T::zero(), 0),
                        false => (T::neg_infinity(), ids[edges.start]),
                    };
                    let (mut best, mut winners) = ([floor; W], [first; W]);
                    for edge in edges {
                        let (weight, id) = (sign * terms.weights::<1>(edge, start)[0], ids[edge]);
                        let [row] = terms.strip::<T, 1, W>(rows.values, edge, start);
                        unrolled::<W>(
                            #[inline(always)]
                            |at| {
                                let term = weight * row[at];
                                let stays = (term <= best[at]) | best[at].is_nan();
                                best[at] = if stays { best[at] } else { term };
                                winners[at] = if stays { winners[at] } else { id };
                            },
                        );
                    }
                    let place = node * rows.len() + start.column;
                    for (out, best) in out[place..][..W].iter_mut().zip(best) {
                        // As in a sum, no zero is negative.
                        *out = sign * best + T::zero();
                    }
                    if CHOOSES {
                        chosen[place..][..W].copy_from_slice(&winners);
                    }
                }
            },
        );
    }
}

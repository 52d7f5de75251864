//! The largest or the smallest term of each cell of CSR × dense, and the gradients of that.
//!
//! Of equal terms the first in its lane wins, and a NaN beats every number. Each kernel keeps a strip
//! of a row in registers while the lane's entries go by. Operands are contiguous, numbers are of one
//! tuned dtype, and patterns and places are `i32`.

use std::array::from_fn;
use std::ops::Range;

use bytemuck::Pod;
use tenuis_core::backend::ReduceOp;
use tenuis_core::kernel::simd::{Isa, unrolled, vectorize};
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::{Index, parallel};
use tenuis_core::{Element, Result, with_type};
use tenuis_dense::prelude::*;

use super::{Lanes, Lookahead, Output, Real};
use crate::pattern::Ragged;

/// The extreme terms, or 0 in an empty lane.
pub(crate) fn extreme_values(
    op: ReduceOp,
    pattern: &Ragged,
    factors: [&Dense; 2],
) -> Result<Dense> {
    let dtype = factors[1].dtype();
    with_type!(dtype in [F32, F64], |T| {
        let terms = Terms::<T>::of(pattern, factors);
        write_strips(terms, Largest(sign_of::<T>(op)))
    })
}

/// The places of the extreme terms, or 0 in an empty lane.
pub(crate) fn extreme_places(
    op: ReduceOp,
    pattern: &Ragged,
    factors: [&Dense; 2],
) -> Result<Dense> {
    let dtype = factors[1].dtype();
    with_type!(dtype in [F32, F64], |T| {
        let terms = Terms::<T>::of(pattern, factors);
        write_strips(terms, PlaceOfLargest(sign_of::<T>(op)))
    })
}

/// The product with only the terms whose element of the dense factor has the name of their lane
/// beside it in `chosen`.
pub(crate) fn chosen_sums(
    pattern: &Ragged,
    factors: [&Dense; 2],
    chosen: &Dense,
    names: &Dense,
) -> Result<Dense> {
    let (dtype, [chosen, names]) =
        (factors[1].dtype(), [chosen, names].map(|x| x.flat().as_slice()));
    with_type!(dtype in [F32, F64], |T| {
        write_strips(Terms::<T>::of(pattern, factors), ChosenSum { chosen, names })
    })
}

/// The smallest term is the largest once all are negated.
fn sign_of<T: Real>(op: ReduceOp) -> T {
    if op == ReduceOp::Max { T::one() } else { -T::one() }
}

/// For each entry, its value times its place's row of a dense factor.
#[derive(Clone, Copy)]
struct Terms<'a, T> {
    lanes: Lanes<'a, i32>,
    values: &'a [T],
    dense: &'a [T],
    width: usize,
}

impl<'a, T: Real> Terms<'a, T> {
    fn of(pattern: &'a Ragged, [values, dense]: [&'a Dense; 2]) -> Self {
        let (lanes, width) = (Lanes::of(pattern), dense.shape()[1]);
        Self { lanes, values: values.flat().as_slice(), dense: dense.flat().as_slice(), width }
    }

    /// An entry's strip of a table that is shaped like the dense factor.
    #[inline(always)]
    fn strip<U, const N: usize>(self, table: &[U], entry: usize, column: usize) -> &[U; N] {
        let (indices, rest) = (self.lanes.indices, &table[column..]);
        Lookahead::of::<U>(N).prefetch_for_entry(rest, self.width, indices, entry);
        rest[indices[entry].position() * self.width..].first_chunk().expect("a strip is whole")
    }
}

/// What becomes of the terms of a lane.
trait Fold<T>: Copy + Sync {
    type Output: Element + Pod;

    /// The `N` cells of a lane from `column` on.
    fn strip<const N: usize>(
        self,
        isa: Isa,
        terms: Terms<T>,
        lane: usize,
        column: usize,
    ) -> [Self::Output; N];
}

fn write_strips<T: Real, F: Fold<T>>(terms: Terms<T>, fold: F) -> Result<Dense> {
    let Terms { lanes, width, .. } = terms;
    let (mut out, tasks) = (Output::new([lanes.count(), width])?, lanes.tasks(2 + width / 4));
    let parts = parallel::split_mut(out.slice(), tasks.iter().map(|run| run.len() * width));
    parallel::for_each(tasks.iter().zip(parts), |(run, out)| {
        let mut done = 0;
        while done < width {
            // A strip may overlap the one before, which is quicker than several narrow ones.
            let fits = |len: usize| len <= width && len / 2 < width - done;
            done = match () {
                _ if fits(64) => write_strip::<T, F, 64>(terms, fold, run, done, out),
                _ if fits(32) => write_strip::<T, F, 32>(terms, fold, run, done, out),
                _ if width >= 16 => write_strip::<T, F, 16>(terms, fold, run, done, out),
                _ if width >= 4 => write_strip::<T, F, 4>(terms, fold, run, done, out),
                _ => write_strip::<T, F, 1>(terms, fold, run, done, out),
            };
        }
    });
    Ok(out.finish())
}

/// Writes `N` more columns of some lanes, or the last `N`, and returns how many are then done.
fn write_strip<T: Real, F: Fold<T>, const N: usize>(
    terms: Terms<T>,
    fold: F,
    lanes: &Range<usize>,
    done: usize,
    out: &mut [F::Output],
) -> usize {
    let column = done.min(terms.width - N);
    vectorize(
        #[inline(always)]
        move |isa| {
            for (lane, out) in lanes.clone().zip(out.chunks_exact_mut(terms.width)) {
                out[column..][..N].copy_from_slice(&fold.strip::<N>(isa, terms, lane, column));
            }
        },
    );
    column + N
}

/// Of the terms times a sign.
#[derive(Clone, Copy)]
struct Largest<T>(T);

impl<T: Real> Fold<T> for Largest<T> {
    type Output = T;

    #[inline(always)]
    fn strip<const N: usize>(self, _: Isa, terms: Terms<T>, lane: usize, column: usize) -> [T; N] {
        let (Self(sign), entries) = (self, terms.lanes.entries(lane));
        let mut best = [if entries.is_empty() { T::zero() } else { T::neg_infinity() }; N];
        for entry in entries {
            let (weight, row) =
                (sign * terms.values[entry], terms.strip::<T, N>(terms.dense, entry, column));
            unrolled::<N>(
                #[inline(always)]
                |at| {
                    let term = weight * row[at];
                    let larger = if term > best[at] { term } else { best[at] };
                    best[at] = if term.is_nan() { term } else { larger };
                },
            );
        }
        // As in a sum, no zero is negative.
        from_fn(|at| sign * best[at] + T::zero())
    }
}

/// Of the terms times a sign.
#[derive(Clone, Copy)]
struct PlaceOfLargest<T>(T);

impl<T: Real> Fold<T> for PlaceOfLargest<T> {
    type Output = i32;

    #[inline(always)]
    fn strip<const N: usize>(
        self,
        _: Isa,
        terms: Terms<T>,
        lane: usize,
        column: usize,
    ) -> [i32; N] {
        let (Self(sign), entries) = (self, terms.lanes.entries(lane));
        let first = terms.lanes.indices[entries.clone()].first().copied().unwrap_or(0);
        let (mut best, mut places) = ([T::neg_infinity(); N], [first; N]);
        for entry in entries {
            let (weight, row) =
                (sign * terms.values[entry], terms.strip::<T, N>(terms.dense, entry, column));
            let place = terms.lanes.indices[entry];
            unrolled::<N>(
                #[inline(always)]
                |at| {
                    let term = weight * row[at];
                    let stays = (term <= best[at]) | best[at].is_nan();
                    best[at] = if stays { best[at] } else { term };
                    places[at] = if stays { places[at] } else { place };
                },
            );
        }
        places
    }
}

#[derive(Clone, Copy)]
struct ChosenSum<'a> {
    chosen: &'a [i32],
    names: &'a [i32],
}

impl<T: Real> Fold<T> for ChosenSum<'_> {
    type Output = T;

    #[inline(always)]
    fn strip<const N: usize>(
        self,
        isa: Isa,
        terms: Terms<T>,
        lane: usize,
        column: usize,
    ) -> [T; N] {
        let (name, entries, mut totals) = (self.names[lane], terms.lanes.entries(lane), [0.0; N]);
        for start in entries.clone().step_by(LONGEST_RUN) {
            let mut sums = [T::zero(); N];
            for entry in start..entries.end.min(start + LONGEST_RUN) {
                let (weight, row) =
                    (terms.values[entry], terms.strip::<T, N>(terms.dense, entry, column));
                let chosen = terms.strip::<i32, N>(self.chosen, entry, column);
                unrolled::<N>(
                    #[inline(always)]
                    |at| {
                        let sum = isa.mul_add(weight, row[at], sums[at]);
                        sums[at] = if chosen[at] == name { sum } else { sums[at] };
                    },
                );
            }
            for at in 0..N {
                totals[at] += sums[at].to_total();
            }
        }
        from_fn(|at| T::from_total(totals[at]))
    }
}

/// For each entry, the dot product of its lane's row of `by_lane` and its place's of `by_place`,
/// over the columns where the lane's row of `chosen` has that place.
pub(crate) fn chosen_dots(pattern: &Ragged, factors: [&Dense; 2], chosen: &Dense) -> Result<Dense> {
    let dtype = factors[1].dtype();
    with_type!(dtype in [F32, F64], |T| dots::<T>(pattern, factors, chosen))
}

fn dots<T: Real>(pattern: &Ragged, factors: [&Dense; 2], chosen: &Dense) -> Result<Dense> {
    let (lanes, width) = (Lanes::<i32>::of(pattern), chosen.shape()[1]);
    let ([by_lane, by_place], chosen) =
        (factors.map(|x| x.flat().as_slice::<T>()), chosen.flat().as_slice::<i32>());
    let (mut out, tasks) = (Output::<T>::new(pattern.len())?, lanes.tasks(4 + width / 4));
    let parts =
        parallel::split_mut(out.slice(), tasks.iter().map(|run| lanes.entries_of(run).len()));
    parallel::for_each(tasks.iter().zip(parts), |(run, out)| {
        let (first, lookahead) = (lanes.entries_of(run).start, Lookahead::of::<T>(width));
        vectorize(
            #[inline(always)]
            move |_| {
                for lane in run.clone() {
                    let own = lane * width..(lane + 1) * width;
                    let (left, chosen) = (&by_lane[own.clone()], &chosen[own]);
                    for entry in lanes.entries(lane) {
                        lookahead.prefetch_for_entry(by_place, width, lanes.indices, entry);
                        let place = lanes.indices[entry];
                        let right = &by_place[place.position() * width..][..width];
                        out[entry - first] = chosen_dot([left, right], chosen, place);
                    }
                }
            },
        );
    });
    Ok(out.finish())
}

/// The sum is kept in `f64`, so it does not drift.
#[inline(always)]
fn chosen_dot<T: Real>([left, right]: [&[T]; 2], chosen: &[i32], place: i32) -> T {
    const PACK: usize = 16;
    let ([(lefts, left_rest), (rights, right_rest)], (packs, rest)) =
        ([left, right].map(<[T]>::as_chunks::<PACK>), chosen.as_chunks::<PACK>());
    let mut sums = [0.0; PACK];
    for ((left, right), chosen) in lefts.iter().zip(rights).zip(packs) {
        for at in 0..PACK {
            let term = left[at] * right[at];
            sums[at] += if chosen[at] == place { term } else { T::zero() }.to_total();
        }
    }
    for len in [8, 4, 2, 1] {
        for at in 0..len {
            sums[at] += sums[at + len];
        }
    }
    let terms = left_rest.iter().zip(right_rest).zip(rest);
    T::from_total(terms.fold(sums[0], |sum, ((&left, &right), &chosen)| {
        sum + std::hint::select_unpredictable(chosen == place, (left * right).to_total(), 0.0)
    }))
}

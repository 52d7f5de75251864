//! The sum or difference of two compressed matrices: a merge of each pair of lanes.

use std::hint::select_unpredictable;

use tenuis_core::kernel::{Index, parallel};
use tenuis_core::{BinaryOp, Result};
use tenuis_dense::prelude::*;

use super::pieces::{Piece, write_pieces};
use super::{Lanes, Real, cut, dispatch, is_tuned};
use crate::pattern::{Compressed, Pattern};
use crate::sparse::Sparse;

/// How many places are compared at once.
const RUN: usize = 32;

/// The operands have one shape and structure.
pub(crate) fn add(op: BinaryOp, lhs: &Sparse, rhs: &Sparse) -> Result<Option<Sparse>> {
    let (Pattern::Compressed(a), Pattern::Compressed(b)) = (&lhs.pattern, &rhs.pattern) else {
        return Ok(None);
    };
    let (dtype, index) = (lhs.values().dtype().promote(rhs.values().dtype()), a.indices.dtype());
    let fits =
        DType::index_for(a.len() + b.len()).promote(index) == index && b.indices.dtype() == index;
    let is_sum = matches!(op, BinaryOp::Add | BinaryOp::Sub) && lhs.values().ndim() == 1;
    if !is_sum || !fits || !is_tuned(dtype.widened(), a.indices.device()) {
        return Ok(None);
    }
    let (wide, [left, right]) = (dtype.widened(), [lhs, rhs].map(|x| x.values().cast(dtype)));
    let (left, right) = (left?, right?);
    let values = [&*left.packed(wide)?, &*right.packed(wide)?];
    let (pattern, values) = dispatch!(wide, index, merge([a, b], values, op == BinaryOp::Sub))?;
    Ok(Some(Sparse::new(&lhs.shape, lhs.structure, pattern, values.cast(dtype)?)))
}

fn merge<T: Real, I: Index>(
    patterns: [&Compressed; 2],
    values: [&Dense; 2],
    subtract: bool,
) -> Result<(Compressed, Dense)> {
    let [a, b] = patterns.map(|x| Lanes::<I>::of(x));
    let [a_values, b_values] = values.map(|values| values.flat().as_slice::<T>());
    let sign = if subtract { -T::one() } else { T::one() };
    let work_before = |lane: usize| a.indptr[lane].position() + b.indptr[lane].position() + lane;
    let tasks = cut(a.count(), parallel::task_len(2), work_before);
    let bounds: Vec<_> =
        tasks.iter().map(|lanes| a.entries_of(lanes).len() + b.entries_of(lanes).len()).collect();
    write_pieces(&tasks, &bounds, patterns[0].places, |piece: Piece<'_, T, I>| {
        let mut count = 0;
        for (lane, len) in piece.lanes.zip(piece.lens) {
            let left = (&a.indices[a.entries(lane)], &a_values[a.entries(lane)]);
            let right = (&b.indices[b.entries(lane)], &b_values[b.entries(lane)]);
            let written = merge_lane(
                left,
                right,
                sign,
                (&mut piece.indices[count..], &mut piece.values[count..]),
            );
            (*len, count) = (I::at(written), count + written);
        }
        Ok(count)
    })
}

/// Writes `left + sign * right`, and returns how many entries that has.
#[inline(always)]
fn merge_lane<T: Real, I: Index>(
    left: (&[I], &[T]),
    right: (&[I], &[T]),
    sign: T,
    out: (&mut [I], &mut [T]),
) -> usize {
    let (mut i, mut j, mut count, signs) = (0, 0, 0, [T::one(), sign]);
    macro_rules! step {
        () => {
            let (a, b) = (left.0[i], right.0[j]);
            // Choosing between addresses needs no branch, as choosing between floats does.
            let first = select_unpredictable(a < b, &left.1[i], &right.1[j]);
            out.0[count] = a.min(b);
            out.1[count] = if a == b {
                left.1[i] + sign * right.1[j]
            } else {
                signs[usize::from(b < a)] * *first
            };
            (i, j, count) = (i + usize::from(a <= b), j + usize::from(b <= a), count + 1);
        };
    }
    // Crowded lanes have runs of the same places, which need no merging.
    while let (Some(a), Some(b)) = (left.0[i..].first_chunk::<RUN>(), right.0[j..].first_chunk()) {
        if a[RUN - 1] == b[RUN - 1] && a == b {
            out.0[count..][..RUN].copy_from_slice(a);
            let terms = left.1[i..][..RUN].iter().zip(&right.1[j..][..RUN]);
            for (sum, (&a, &b)) in out.1[count..][..RUN].iter_mut().zip(terms) {
                *sum = a + sign * b;
            }
            (i, j, count) = (i + RUN, j + RUN, count + RUN);
        } else {
            for _ in 0..RUN {
                step!();
            }
        }
    }
    while i < left.0.len() && j < right.0.len() {
        step!();
    }
    let (indices, values, sign) = select_unpredictable(
        i < left.0.len(),
        (&left.0[i..], &left.1[i..], &signs[0]),
        (&right.0[j..], &right.1[j..], &signs[1]),
    );
    for ((index, value), (&from, &term)) in
        out.0[count..].iter_mut().zip(&mut out.1[count..]).zip(indices.iter().zip(values))
    {
        (*index, *value) = (from, *sign * term);
    }
    count + indices.len()
}

//! Writing out the terms of many rows, and then sorting each row's by column.
//!
//! A sort's comparisons are mispredicted half the time. So a short row is put in order by counting,
//! for each term, those with a smaller column. Terms of one column get the same count, and add up.

use std::hint::select_unpredictable;
use std::mem::{replace, take};
use std::ops::Range;

use bytemuck::{cast_slice, pod_read_unaligned};
use tenuis_core::kernel::simd::Simd;
use tenuis_core::kernel::tuning::SPGEMM_MOST_RANKED;
use tenuis_core::kernel::{Buffer, Index, parallel};
use tenuis_core::{Result, with_vectors};
use tenuis_dense::kernel::radix_sort;
use tenuis_dense::prelude::*;

use super::Factors;
use crate::cpu::pieces::{Piece, write_pieces};
use crate::cpu::{Real, cut};
use crate::pattern::Compressed;

/// Two vectors of terms are ranked side by side, so the buffers have this many to spare.
const SPARE: usize = 32;

/// Copying this many terms, wanted or not, saves a mispredicted loop.
const COPIED_AT_ONCE: usize = 8;

/// An `i32` can count the terms and the places.
pub(super) fn product<T: Real, I: Index>(factors: &Factors<T, I>) -> Result<(Compressed, Dense)> {
    let terms_before = |row: usize| factors.terms_before(row);
    let work_before = |row: usize| 4 * terms_before(row) + factors.a.indptr[row].position() + row;
    let tasks = cut(factors.a.count(), parallel::task_len(2), work_before);
    let bounds: Vec<_> =
        tasks.iter().map(|rows| terms_before(rows.end) - terms_before(rows.start)).collect();
    write_pieces(&tasks, &bounds, factors.places, |piece: Piece<'_, T, I>| {
        let room = piece.indices.len() + SPARE;
        let (mut columns, mut terms) = (Buffer::scratch(room)?, Buffer::scratch(room)?);
        with_vectors!(|simd| {
            expand(factors, &piece.lanes, &mut columns, &mut terms);
            merge_rows(simd, factors, &columns, &terms, piece)
        })
    })
}

/// Writes the column and the value of each term of some rows.
#[inline(always)]
fn expand<T: Real, I: Index>(
    factors: &Factors<T, I>,
    rows: &Range<usize>,
    columns: &mut [u32],
    terms: &mut [T],
) {
    let Factors { a, b, values: [a_values, b_values], .. } = *factors;
    let (entries, mut count) = (a.entries_of(rows), 0);
    for (inner, &scale) in a.indices[entries.clone()].iter().zip(&a_values[entries]) {
        let own = b.entries(inner.position());
        let (to, from) = ((&mut columns[count..], &mut terms[count..]), own.start);
        if own.len() <= COPIED_AT_ONCE && from + COPIED_AT_ONCE <= b.indices.len() {
            let own = from..from + COPIED_AT_ONCE;
            copy_scaled(scale, (&b.indices[own.clone()], &b_values[own]), to);
        } else {
            copy_scaled(scale, (&b.indices[own.clone()], &b_values[own.clone()]), to);
        }
        count += own.len();
    }
}

#[inline(always)]
fn copy_scaled<T: Real, I: Index>(scale: T, from: (&[I], &[T]), to: (&mut [u32], &mut [T])) {
    for (column, index) in to.0[..from.0.len()].iter_mut().zip(from.0) {
        *column = index.position() as u32;
    }
    for (term, &value) in to.1[..from.1.len()].iter_mut().zip(from.1) {
        *term = scale * value;
    }
}

/// Fills a piece from its terms, and returns how many entries they make.
#[inline(always)]
fn merge_rows<T: Real, I: Index>(
    simd: impl Simd,
    factors: &Factors<T, I>,
    columns: &[u32],
    terms: &[T],
    piece: Piece<'_, T, I>,
) -> Result<usize> {
    let (mut slots, mut start, mut count) = (Slots::new(), 0, 0);
    for (row, len) in piece.lanes.zip(piece.lens) {
        let own = start..start + factors.terms(row);
        if own.is_empty() {
            *len = I::at(0);
            continue;
        }
        let out = (&mut piece.indices[count..], &mut piece.values[count..]);
        let written = match &terms[own.clone()] {
            terms if terms.len() <= SPGEMM_MOST_RANKED => {
                slots.merge(simd, &columns[start..], terms, out)
            }
            terms => merge_by_radix(&columns[own.clone()], terms, factors.places, out)?,
        };
        (*len, start, count) = (I::at(written), own.end, count + written);
    }
    Ok(count)
}

/// A short row's entries by rank. Between rows no slot is taken, and all sums are zero.
struct Slots<T> {
    columns: [u32; SPGEMM_MOST_RANKED],
    sums: [T; SPGEMM_MOST_RANKED],
    is_taken: [bool; SPGEMM_MOST_RANKED],
}

impl<T: Real> Slots<T> {
    fn new() -> Self {
        Self {
            columns: [0; SPGEMM_MOST_RANKED],
            sums: [T::zero(); SPGEMM_MOST_RANKED],
            is_taken: [false; SPGEMM_MOST_RANKED],
        }
    }

    /// Writes a row's entries, and returns how many. `columns` goes on past the terms.
    #[inline(always)]
    fn merge<S: Simd, I: Index>(
        &mut self,
        simd: S,
        columns: &[u32],
        terms: &[T],
        out: (&mut [I], &mut [T]),
    ) -> usize {
        let (len, at_once) = (terms.len(), size_of::<[S::u32s; 2]>() / size_of::<u32>());
        for (group, terms) in columns.chunks_exact(at_once).zip(terms.chunks(at_once)) {
            let ranks = count_smaller(simd, pod_read_unaligned(cast_slice(group)), &columns[..len]);
            for ((&term, &column), &rank) in
                terms.iter().zip(group).zip(cast_slice::<_, u32>(&ranks))
            {
                let slot = rank as usize % SPGEMM_MOST_RANKED;
                (self.columns[slot], self.is_taken[slot]) = (column, true);
                self.sums[slot] += term;
            }
        }
        let mut count = 0;
        for slot in 0..len {
            out.0[count] = I::at(self.columns[slot] as usize);
            out.1[count] = replace(&mut self.sums[slot], T::zero());
            count += usize::from(take(&mut self.is_taken[slot]));
        }
        count
    }
}

/// For each of `columns`, how many of `others` are smaller.
#[inline(always)]
fn count_smaller<S: Simd>(simd: S, columns: [S::u32s; 2], others: &[u32]) -> [S::u32s; 2] {
    let (mut counts, one) = ([simd.splat_u32s(0); 2], simd.splat_u32s(1));
    for &other in others {
        for (count, &columns) in counts.iter_mut().zip(&columns) {
            let is_smaller = simd.less_than_u32s(simd.splat_u32s(other), columns);
            *count = simd.select_u32s(is_smaller, simd.add_u32s(*count, one), *count);
        }
    }
    counts
}

/// As [`Slots::merge`], for a row of any length.
#[inline(never)]
fn merge_by_radix<T: Real, I: Index>(
    columns: &[u32],
    terms: &[T],
    places: usize,
    out: (&mut [I], &mut [T]),
) -> Result<usize> {
    let mut workspace = Buffer::<[u32; 2]>::scratch(2 * terms.len())?;
    let (items, spare) = workspace.split_at_mut(terms.len());
    for ((item, &column), number) in items.iter_mut().zip(columns).zip(0..) {
        *item = [column, number];
    }
    let bits = usize::BITS - (places - 1).leading_zeros();
    let sorted = radix_sort(items, spare, bits, |[column, _]| column.into());
    let (mut count, mut last, mut total) = (0, u32::MAX, 0.0);
    for &[column, number] in &*sorted {
        let is_new = replace(&mut last, column) != column;
        count += usize::from(is_new);
        total = select_unpredictable(is_new, 0.0, total) + terms[number as usize].to_total();
        (out.0[count - 1], out.1[count - 1]) = (I::at(column as usize), T::from_total(total));
    }
    Ok(count)
}

//! CSR × CSR.
//!
//! Rows with many terms are added up in a dense workspace. Where most have few, or the workspace
//! would be far wider than there are terms, each row's terms are sorted instead.

mod blocks;
mod gustavson;
mod sorting;

pub(crate) use blocks::block_spgemm;
use tenuis_core::Result;
use tenuis_core::kernel::tuning::{SPGEMM_FEW_TERMS, SPGEMM_PLACES_PER_TERM};
use tenuis_core::kernel::{Buffer, Index};
use tenuis_dense::prelude::*;

use super::{Lanes, Real, dispatch};
use crate::format::Structure;
use crate::pattern::Compressed;
use crate::sparse::Sparse;

pub(crate) fn spgemm(lhs: &Sparse, rhs: &Sparse, dtype: DType) -> Result<Option<Sparse>> {
    let (Some(a), Some(b)) = (lhs.matrix_pattern(), rhs.matrix_pattern()) else { return Ok(None) };
    let product =
        lanes_product([a, b], [&*lhs.values().packed(dtype)?, &*rhs.values().packed(dtype)?])?;
    let shape = [a.lanes(), b.places];
    Ok(product.map(|(pattern, values)| Sparse::new(shape, Structure::CSR, pattern, values)))
}

/// The values are contiguous, of one tuned dtype.
fn lanes_product(
    [a, b]: [&Compressed; 2],
    values: [&Dense; 2],
) -> Result<Option<(Compressed, Dense)>> {
    let index = a.indices.dtype().promote(b.indices.dtype());
    let [a, b] = [a, b].map(|x| -> Result<_> {
        Ok(Compressed::new(x.indptr.cast(index)?, x.indices.cast(index)?, x.places))
    });
    dispatch!(values[0].dtype(), index, product([&a?, &b?], values))
}

fn product<T: Real, I: Index>(
    patterns: [&Compressed; 2],
    values: [&Dense; 2],
) -> Result<Option<(Compressed, Dense)>> {
    let ([a, b], places) = (patterns.map(|x| Lanes::<I>::of(x)), patterns[1].places);
    // One straight loop over the entries has no ends of rows to mispredict.
    let (mut running_terms, mut total) = (Buffer::<usize>::scratch(a.indices.len() + 1)?, 0_usize);
    running_terms[0] = 0;
    for (running, inner) in running_terms[1..].iter_mut().zip(a.indices) {
        total = total.saturating_add(b.entries(inner.position()).len());
        *running = total;
    }
    let values = values.map(|values| values.flat().as_slice::<T>());
    let factors = Factors { a, b, values, running_terms: &running_terms, places };
    if factors.suit_sorting() {
        sorting::product(&factors).map(Some)
    } else if places / SPGEMM_PLACES_PER_TERM > total {
        Ok(None)
    } else {
        gustavson::product(&factors)
    }
}

struct Factors<'a, T, I> {
    a: Lanes<'a, I>,
    b: Lanes<'a, I>,
    values: [&'a [T]; 2],
    /// How many terms the entries of `a` before each one give.
    running_terms: &'a [usize],
    places: usize,
}

impl<T, I: Index> Factors<'_, T, I> {
    #[inline(always)]
    fn terms_before(&self, row: usize) -> usize {
        self.running_terms[self.a.indptr[row].position()]
    }

    #[inline(always)]
    fn terms(&self, row: usize) -> usize {
        self.terms_before(row + 1) - self.terms_before(row)
    }

    /// Whether sorting loses less on the long rows than it saves on the others and the workspace.
    fn suit_sorting(&self) -> bool {
        let (rows, few) = (self.a.count(), SPGEMM_FEW_TERMS.min(self.places / 4));
        let (all, allowance) =
            (self.terms_before(rows), rows + self.places / SPGEMM_PLACES_PER_TERM);
        let in_long_rows =
            || (0..rows).map(|row| self.terms(row)).filter(|&terms| terms > few).sum::<usize>();
        DType::index_for(all.max(self.places)) == DType::I32
            && (all / 2 <= allowance || in_long_rows() <= all / 2 + allowance)
    }
}

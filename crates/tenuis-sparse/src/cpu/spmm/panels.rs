//! The product with a short, wide factor, a panel of its columns at a time.

use std::ops::Range;

use tenuis_core::kernel::simd::{Simd, prefetch};
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::tuning::{
    SPARSE_PREFETCH_ENTRIES, SPMM_PANEL_BYTES, SPMM_PANEL_REUSE, SPMM_PANEL_ROW_BYTES,
};
use tenuis_core::kernel::{Buffer, Index, parallel};
use tenuis_core::{Result, with_vectors};
use tenuis_dense::prelude::*;

use crate::cpu::strip::{add_strip, load_strip, store_strip};
use crate::cpu::{Lanes, Output, Real, cut, dispatch};
use crate::pattern::Ragged;

/// Whether to pack a factor with rows of so many bytes. If so, they are longer than a panel's.
pub(super) fn pay(pattern: &Ragged, row_bytes: usize) -> bool {
    pattern.places <= SPMM_PANEL_BYTES / SPMM_PANEL_ROW_BYTES
        && pattern.places.saturating_mul(row_bytes) > SPMM_PANEL_BYTES
        && pattern.len() >= SPMM_PANEL_REUSE * pattern.places
}

/// Values and `dense` are contiguous, of one tuned dtype.
pub(super) fn product(pattern: &Ragged, values: &Dense, dense: &Dense) -> Result<Dense> {
    dispatch!(dense.dtype(), pattern.indices.dtype(), by_panels(pattern, values, dense))
}

fn by_panels<T: Real, I: Index>(pattern: &Ragged, values: &Dense, dense: &Dense) -> Result<Dense> {
    let (lanes, width, places) = (Lanes::<I>::of(pattern), dense.shape()[1], pattern.places);
    let (values, dense): (&[T], &[T]) = (values.flat().as_slice(), dense.flat().as_slice());
    let stride = SPMM_PANEL_ROW_BYTES / size_of::<T>();
    // The last panel overlaps the one before, so that all are whole.
    let starts = (0..width).step_by(stride).map(|start| start.min(width - stride));
    // One buffer for all panels is on huge pages, so that a panel's lines do not evict each other.
    let mut panels = Buffer::<T>::scratch(starts.len() * places * stride)?;
    parallel::for_each(starts.clone().zip(panels.chunks_mut(places * stride)), |(start, panel)| {
        for (packed, row) in panel.chunks_exact_mut(stride).zip(dense.chunks_exact(width)) {
            packed.copy_from_slice(&row[start..][..packed.len()]);
        }
    });
    let mut out = Output::<T>::new([lanes.count(), width])?;
    let tasks = cut(lanes.count(), SPMM_PANEL_REUSE * places, |row| lanes.indptr[row].position());
    let parts = parallel::split_mut(out.slice(), tasks.iter().map(|rows| rows.len() * width));
    parallel::try_for_each(tasks.iter().zip(parts), |(rows, out)| {
        starts.clone().zip(panels.chunks(places * stride)).try_for_each(|(start, panel)| {
            let out = (&mut out[start..], stride, width);
            lanes.sum_in_runs(rows.clone(), LONGEST_RUN, out, |lanes, rows, out| {
                with_vectors!(|simd| Factors { lanes, values, panel }.write(simd, rows, out, width));
            })
        })
    })?;
    Ok(out.finish())
}

#[derive(Clone, Copy)]
struct Factors<'a, T, I> {
    lanes: Lanes<'a, I>,
    values: &'a [T],
    panel: &'a [T],
}

impl<T: Real, I: Index> Factors<'_, T, I> {
    /// Writes the panel's columns of some rows, which lie `width` apart in `out`.
    #[inline(always)]
    fn write<S: Simd>(self, simd: S, rows: Range<usize>, out: &mut [T], width: usize) {
        match const { SPMM_PANEL_ROW_BYTES / size_of::<T::Vector<S>>() } {
            2 => self.strip::<S, 2>(simd, rows, out, width),
            4 => self.strip::<S, 4>(simd, rows, out, width),
            _ => self.strip::<S, 8>(simd, rows, out, width),
        }
    }

    #[inline(always)]
    fn strip<S: Simd, const W: usize>(
        self,
        simd: S,
        rows: Range<usize>,
        out: &mut [T],
        width: usize,
    ) {
        let (Self { lanes, values, panel }, len) = (self, SPMM_PANEL_ROW_BYTES / size_of::<T>());
        for (row, out) in rows.zip(out.chunks_mut(width)) {
            // With one sum of two vectors, each step would wait for the one before.
            let (entries, mut sums) = (lanes.entries(row), [[T::splat(simd, T::zero()); W]; 2]);
            let (places, last_places) = lanes.indices[entries.clone()].as_chunks::<4>();
            let (values, last_values) = values[entries].as_chunks::<4>();
            let second = usize::from(W == 2);
            for (places, values) in places.iter().zip(values) {
                prefetch(places.as_ptr().wrapping_add(SPARSE_PREFETCH_ENTRIES));
                prefetch(values.as_ptr().wrapping_add(SPARSE_PREFETCH_ENTRIES));
                for at in 0..4 {
                    let terms =
                        load_strip::<T, S, W>(simd, &panel[places[at].position() * len..], len);
                    add_strip(simd, values[at], terms, &mut sums[at & second]);
                }
            }
            let [mut sums, others] = sums;
            add_strip(simd, T::one(), others, &mut sums);
            for (place, &value) in last_places.iter().zip(last_values) {
                let terms = load_strip::<T, S, W>(simd, &panel[place.position() * len..], len);
                add_strip(simd, value, terms, &mut sums);
            }
            store_strip(simd, out, len, sums);
        }
    }
}

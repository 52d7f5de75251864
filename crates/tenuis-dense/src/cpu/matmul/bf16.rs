//! Products of `bf16` by the instruction that multiplies pairs of them and adds in `f32`.
//!
//! It does twice the work of an `f32` multiply-add. It flushes subnormal numbers to zero, so factors
//! that hold one, or could give one in a sum, are left to the `f32` kernel.

use std::arch::x86_64::{__m512, __m512bh, _mm512_dpbf16_ps, _mm512_set1_epi32};
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::{Zeroable, cast, cast_slice, pod_read_unaligned};
use tenuis_core::device::View;
use tenuis_core::kernel::parallel::{self, ranges};
use tenuis_core::kernel::simd::{Level, level, vectorize};
use tenuis_core::kernel::tuning::{BF16_LONGEST_INNER, BF16_SMALLEST, BF16_TILE};
use tenuis_core::kernel::{Buffer, Storage, Workspace};
use tenuis_core::{DType, Result};

use super::blocked::{cost, tiles};
use super::matrix::Matrix;
use super::registers::ROWS;
use crate::cpu::through;

/// The bits of two neighbours along the inner axis.
type Pair = [i16; 2];

const FRACTION_BITS: i32 = 7;

/// The sums in a vector, and the columns of a panel.
const LANES: usize = 16;
const PANEL: usize = 4 * LANES;

/// Writes the product if this is the quicker way, and says whether it is.
pub(super) fn product(lhs: View<'_>, rhs: View<'_>, out: &mut Storage) -> Result<bool> {
    let (a, b) = (Matrix::<i16>::of_batch(lhs, 0), Matrix::<i16>::of_batch(rhs, 0));
    let (m, k, n) = (a.rows, a.columns, b.columns);
    let is_large =
        m > BF16_SMALLEST.0 && n >= BF16_SMALLEST.1 && cost(m, k, n) >= parallel::TASK_COST / 8;
    if out.len() != m * n || k % 2 != 0 || k > BF16_LONGEST_INNER || !is_large || !is_supported() {
        return Ok(false);
    }
    let (panels, panel_len) = (packed(b)?, k / 2 * PANEL);
    let least_of_b = parallel::map(panels.chunks(panel_len), |panel| {
        least_exponent(std::iter::once(panel.as_flattened()))
    });
    let may_flush = AtomicBool::new(false);
    through(DType::F32, out, |out| {
        parallel::for_each(
            tiles(out.as_mut_slice(), n, BF16_TILE.0, BF16_TILE.1),
            |(top, left, mut out)| {
                let (a, mut copy) = (a.block(top..top + out.len(), 0..k), Workspace::default());
                let a = if a.across == 1 { a } else { a.copied(&mut copy, 0) };
                let rows = (0..a.rows).map(|row| &a.elements[a.place(row, 0)..][..k]);
                let least_of_a = least_exponent(rows);
                let panels = panels[left / PANEL * panel_len..].chunks(panel_len);
                for (columns, panel) in ranges(out[0].len(), PANEL).zip(panels) {
                    if !stays_normal(least_of_a, least_of_b[(left + columns.start) / PANEL]) {
                        return may_flush.store(true, Ordering::Relaxed);
                    }
                    let multiply = [multiply::<1>, multiply::<2>, multiply::<3>, multiply::<4>];
                    #[expect(unsafe_code)]
                    // SAFETY: `is_supported` has found the instructions.
                    unsafe {
                        multiply[(columns.len() - 1) / LANES](a, panel, &mut out, columns.start);
                    }
                }
            },
        );
        Ok(())
    })?;
    Ok(!may_flush.into_inner())
}

/// The exponent of the smallest magnitude other than zero: -127 if that is subnormal, and above any
/// finite number's if there is none.
fn least_exponent<'a>(runs: impl Iterator<Item = &'a [i16]>) -> i32 {
    // Subtracting one wraps zero around to the top.
    let mut least = u16::MAX;
    vectorize(
        #[inline(always)]
        |_| {
            for run in runs {
                let keys = run.iter().map(|&bits| ((bits & i16::MAX) as u16).wrapping_sub(1));
                least = keys.fold(least, u16::min);
            }
        },
    );
    ((i32::from(least) + 1) >> FRACTION_BITS) - 127
}

/// Whether factors with these least exponents are normal, as are all sums of their products. Each
/// such sum is a multiple of the product of the smallest factors' last places.
fn stays_normal(a: i32, b: i32) -> bool {
    a.min(b).min(a + b - 2 * FRACTION_BITS) >= f32::MIN_EXP - 1
}

fn is_supported() -> bool {
    matches!(level(), Level::Avx512(_)) && is_x86_feature_detected!("avx512bf16")
}

/// Panels of the columns, in each of which two rows become one row of pairs, filled up with zeros.
fn packed(b: Matrix<i16>) -> Result<Buffer<Pair>> {
    let (cuts, panel_len) = (ranges(b.columns, PANEL), b.rows / 2 * PANEL);
    let mut panels = Buffer::<Pair>::scratch(cuts.len() * panel_len)?;
    parallel::for_each(cuts.zip(panels.chunks_mut(panel_len)), |(columns, panel)| {
        let (width, mut copy) = (columns.len(), Workspace::default());
        let rows = b.block(0..b.rows, columns).copied(&mut copy, 0).elements;
        for (out, rows) in panel.chunks_exact_mut(PANEL).zip(rows.chunks_exact(2 * width)) {
            for (out, (&upper, &lower)) in out.iter_mut().zip(rows.iter().zip(&rows[width..])) {
                *out = [upper, lower];
            }
            out[width..].fill([0; 2]);
        }
    });
    Ok(panels)
}

/// Writes the product with `WIDTH` vectors of a panel to the rows of `out`, from column `left` on.
#[target_feature(enable = "avx512f,avx512bf16")]
fn multiply<const WIDTH: usize>(
    a: Matrix<i16>,
    panel: &[Pair],
    out: &mut [&mut [f32]],
    left: usize,
) {
    let panel = panel.as_chunks::<PANEL>().0;
    for (top, out) in (0..).step_by(ROWS).zip(out.chunks_mut(ROWS)) {
        // The last row is repeated if they run out.
        let mut rows: [&[Pair]; ROWS] = [&[]; ROWS];
        for (line, row) in rows.iter_mut().enumerate() {
            let start = a.place((top + line).min(a.rows - 1), 0);
            *row = &a.elements[start..].as_chunks().0[..panel.len()];
        }
        let mut sums = [[__m512::zeroed(); WIDTH]; ROWS];
        for (inner, terms) in panel.iter().enumerate() {
            let terms: [__m512bh; WIDTH] = pod_read_unaligned(cast_slice(&terms[..WIDTH * LANES]));
            for line in 0..ROWS {
                let factor = cast(_mm512_set1_epi32(cast(rows[line][inner])));
                for at in 0..WIDTH {
                    sums[line][at] = _mm512_dpbf16_ps(sums[line][at], terms[at], factor);
                }
            }
        }
        for (out, sums) in out.iter_mut().zip(sums) {
            let len = (WIDTH * LANES).min(out.len() - left);
            out[left..][..len].copy_from_slice(&cast_slice(&sums)[..len]);
        }
    }
}

//! The largest of each window's runs in [`Patches`], and its gradient.

use tenuis_core::Result;
use tenuis_core::kernel::parallel::{self, ranges};
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::tuning::CONVOLUTION_TILE;

use super::patches::{GROUP, Patches, Slides, Tile};
use crate::cpu::matmul::{Lane, even_part, tiles};
use crate::cpu::number::{Ordered, convert};

/// The rows of a tile, which has whole ones.
fn tile_rows([down, across]: Slides) -> usize {
    even_part(down.output, (CONVOLUTION_TILE.0 / across.output).max(1), 1)
}

/// The patches of some rows of one plane at a time.
fn patches<T: Lane>(slides: Slides, rows: std::ops::Range<usize>) -> Result<Patches<T>> {
    let tile = Tile { images: 1, rows, columns: 0..slides[1].output };
    Patches::new(slides, &tile, 0, |_| 1, convert(f64::NEG_INFINITY))
}

/// The largest element of the windows from `first` on, and the first tap that has it.
#[inline(always)]
fn search<T: Lane + Ordered>(
    runs: &[T],
    taps: &[usize],
    first: usize,
) -> ([T; GROUP], [u32; GROUP]) {
    let (mut largest, mut winners) = ([convert::<f64, T>(f64::NEG_INFINITY); GROUP], [0; GROUP]);
    for (tap, &start) in (0..).zip(taps) {
        let values = &runs[start + first..][..GROUP];
        for at in 0..GROUP {
            let loses = (values[at] <= largest[at]) | largest[at].is_unordered();
            largest[at] = if loses { largest[at] } else { values[at] };
            winners[at] = if loses { winners[at] } else { tap };
        }
    }
    (largest, winners)
}

pub(super) fn forward<T: Lane + Ordered>(x: &[T], slides: Slides, out: &mut [T]) -> Result<()> {
    let ([down, across], rows) = (slides, tile_rows(slides));
    let width = across.output;
    let planes = parallel::task_len((rows * width).saturating_mul(down.taps * across.taps) / 2);
    parallel::try_for_each(
        tiles(out, down.output * width, planes, rows * width),
        |(top, left, out)| {
            let mut patches = patches(slides, left / width..(left + out[0].len()) / width)?;
            for (number, out) in (top..).zip(out) {
                patches.fill(x, number..number + 1);
                let (runs, taps) = (patches.from(0), &patches.taps[..]);
                vectorize(
                    #[inline(always)]
                    |_| {
                        let (groups, rest) = out.as_chunks_mut();
                        for (number, out) in groups.iter_mut().enumerate() {
                            *out = search(runs, taps, number * GROUP).0;
                        }
                        if !rest.is_empty() {
                            rest.copy_from_slice(
                                &search(runs, taps, groups.len() * GROUP).0[..rest.len()],
                            );
                        }
                    },
                );
            }
            Ok(())
        },
    )
}

/// Windows that overlap add to one element in turn, so each task has whole planes.
pub(super) fn gradient<T: Lane + Ordered>(
    x: &[T],
    g: &[T],
    slides: Slides,
    out: &mut [T],
) -> Result<()> {
    let [down, across] = slides;
    let (plane, outputs) = (down.input * across.input, down.output * across.output);
    let offset =
        |tap: usize| [tap / across.taps * down.dilation, tap % across.taps * across.dilation];
    let offsets = Vec::from_iter((0..down.taps * across.taps).map(offset));
    parallel::try_for_each_rows(
        out,
        plane,
        plane + outputs * (2 + offsets.len() / 2),
        |first, out| {
            out.fill(T::ZERO);
            let mut winners = Vec::new();
            for rows in ranges(down.output, tile_rows(slides)) {
                let mut patches = patches(slides, rows.clone())?;
                winners.resize((rows.len() * across.output).div_ceil(GROUP), [0; GROUP]);
                for (number, out) in (first..).zip(out.chunks_exact_mut(plane)) {
                    patches.fill(x, number..number + 1);
                    let (runs, taps) = (patches.from(0), &patches.taps[..]);
                    vectorize(
                        #[inline(always)]
                        |_| {
                            for (number, winners) in winners.iter_mut().enumerate() {
                                *winners = search(runs, taps, number * GROUP).1;
                            }
                        },
                    );
                    let g = &g[number * outputs..]
                        [rows.start * across.output..rows.end * across.output];
                    add_to_winners(slides, &offsets, rows.start, winners.as_flattened(), g, out);
                }
            }
            Ok(())
        },
    )
}

/// Adds the gradients of some rows of windows, from `top` on, to the plane `out`.
#[inline(never)]
fn add_to_winners<T: Lane>(
    [down, across]: Slides,
    offsets: &[[usize; 2]],
    top: usize,
    winners: &[u32],
    g: &[T],
    out: &mut [T],
) {
    let rows = winners.chunks(across.output).zip(g.chunks(across.output));
    for (row, (winners, g)) in (top..).zip(rows) {
        let (row, mut column) =
            ((row * down.stride).wrapping_add_signed(down.first), across.first as usize);
        for (&tap, &g) in winners.iter().zip(g) {
            let [below, beside] = offsets[tap as usize];
            let place = [row.wrapping_add(below), column.wrapping_add(beside)];
            // The padding wins only where the whole window is -∞.
            if place[0] < down.input && place[1] < across.input {
                let out = &mut out[place[0] * across.input + place[1]];
                *out = out.plus(g);
            }
            column = column.wrapping_add(across.stride);
        }
    }
}

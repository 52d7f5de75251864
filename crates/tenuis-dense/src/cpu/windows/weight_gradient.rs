//! The gradient of a convolution's weights: the products of the result's gradient with the runs of
//! [`Patches`], summed over all tiles.

use std::ops::Range;

use tenuis_core::Result;
use tenuis_core::kernel::Buffer;
use tenuis_core::kernel::parallel::{self, ranges};
use tenuis_core::kernel::sum::{LONGEST_RUN, in_runs};
use tenuis_core::kernel::tuning::{
    CONVOLUTION_BAND, CONVOLUTION_DOT_LEN, CONVOLUTION_PATCH_BYTES, CONVOLUTION_TASKS,
};

use super::patches::{Patches, Slides, Tile};
use super::tiling::{Sizes, Tiling};
use crate::composite::Slide;
use crate::cpu::fold::{Sum, fold_rows};
use crate::cpu::matmul::{Lane, Matrix, RowFor, add_dot_tiles, even_part, tiles};

/// The operands, which are row-major, and how their outputs are cut.
struct WeightGradient<'a, T> {
    x: &'a [T],
    g: &'a [T],
    sizes: Sizes,
    slides: Slides,
    tiling: Tiling,
    /// The number of tiles along the batch, down and across.
    counts: [usize; 3],
}

pub(super) fn run<T: Lane>(
    x: &[T],
    g: &[T],
    sizes: Sizes,
    slides: Slides,
    out: &mut [T],
) -> Result<()> {
    let (Sizes { images, inputs, outputs, .. }, [height, width]) =
        (sizes, slides.map(|slide| slide.output));
    let tiling = Tiling::new(images, [height, width], CONVOLUTION_DOT_LEN, true);
    let counts = [
        images.div_ceil(tiling.images),
        height.div_ceil(tiling.rows),
        width.div_ceil(tiling.columns),
    ];
    let this = WeightGradient { x, g, sizes, slides, tiling, counts };

    // A task has some input channels of whole groups. If those are few, tasks share the tiles too.
    let taps = slides[0].taps * slides[1].taps;
    let tile_bytes = tiling.images * tiling.rows * tiling.columns * size_of::<T>();
    let channels =
        even_part(inputs, (CONVOLUTION_PATCH_BYTES / (tile_bytes * slides[1].taps)).max(1), 1);
    let cost = (images * height * width).saturating_mul(outputs.div_ceil(4) * channels * taps) / 4;
    let groups = parallel::task_len(cost).max(if outputs < 4 { 16 } else { 1 });
    let tasks = sizes.groups.div_ceil(groups) * inputs.div_ceil(channels);
    let all_tiles: usize = counts.iter().product();
    let pieces = CONVOLUTION_TASKS
        .div_ceil(tasks)
        .min(cost.saturating_mul(groups.min(sizes.groups)) / parallel::TASK_COST);
    let pieces = ranges(all_tiles, all_tiles.div_ceil(pieces.max(1)));
    let write = |piece: Range<usize>, out: &mut [T]| {
        let tasks = tiles(out, inputs * taps, groups * outputs, channels * taps);
        parallel::try_for_each(tasks, |(top, left, mut out)| {
            in_runs(piece.clone(), LONGEST_RUN / 4, &mut out, |numbers, out| {
                out.iter_mut().for_each(|row| row.fill(T::ZERO));
                numbers
                    .into_iter()
                    .try_for_each(|number| this.add_tile(number, top / outputs, left / taps, out))
            })
        })
    };
    let (count, size) = (pieces.len(), out.len());
    if count == 1 {
        return write(0..all_tiles, out);
    }
    let mut partial = Buffer::<T>::scratch(count * size)?;
    parallel::try_for_each(pieces.zip(partial.chunks_exact_mut(size)), |(piece, out)| {
        write(piece, out)
    })?;
    fold_rows::<T, T, Sum>(&partial, count, size, out);
    Ok(())
}

impl<T: Lane> WeightGradient<'_, T> {
    /// A tile, and its first image.
    fn tile(&self, number: usize) -> (Tile, usize) {
        let part = |at: usize, len: usize, end: usize| at * len..end.min((at + 1) * len);
        let ([_, down, across], Tiling { images, rows, columns }) = (self.counts, self.tiling);
        let images = part(number / across / down, images, self.sizes.images);
        let rows = part(number / across % down, rows, self.slides[0].output);
        let columns = part(number % across, columns, self.slides[1].output);
        (Tile { images: images.len(), rows, columns }, images.start)
    }

    /// Adds a tile's share to the weights of some groups and input channels, from these on.
    fn add_tile(
        &self,
        number: usize,
        first_group: usize,
        first_channel: usize,
        out: &mut [&mut [T]],
    ) -> Result<()> {
        let (Sizes { groups, inputs, outputs, .. }, [down, across]) = (self.sizes, self.slides);
        let ((tile, image), channels) =
            (self.tile(number), out[0].len() / (down.taps * across.taps));
        let (x_plane, g_plane) = (down.input * across.input, down.output * across.output);
        let mut patches =
            Patches::new(self.slides, &tile, groups * inputs * x_plane, |_| channels, T::ZERO)?;
        let channel_starts = (0..channels).map(|channel| channel * patches.channel_len);
        let runs = Vec::from_iter(
            channel_starts.flat_map(|start| patches.taps.iter().map(move |tap| start + tap)),
        );

        // The gradient is put in the order of the runs, unless it lies so.
        let band = even_part(outputs, CONVOLUTION_BAND / 2, 4).min(outputs);
        let is_in_place =
            tile.images == 1 && (tile.rows.len() == 1 || tile.pitch() == across.output);
        let whole = [down.output, across.output].map(Slide::identity);
        let arranged = || Patches::new(whole, &tile, groups * outputs * g_plane, |_| band, T::ZERO);
        let mut arranged = (!is_in_place).then(arranged).transpose()?;

        for (unit, out) in (image * groups + first_group..).zip(out.chunks_mut(outputs)) {
            let first = unit * inputs + first_channel;
            patches.fill(self.x, first..first + channels);
            for (rows, out) in ranges(outputs, band).zip(out.chunks_mut(band)) {
                let g = &self.g[(unit * outputs + rows.start) * g_plane..];
                let (g, step) = match &mut arranged {
                    Some(arranged) => {
                        arranged.fill(g, 0..rows.len());
                        (arranged.from(0), arranged.channel_len)
                    }
                    None => (&g[tile.rows.start * across.output + tile.columns.start..], g_plane),
                };
                let g =
                    Matrix { down: step as isize, ..Matrix::row_major(g, rows.len(), tile.len()) };
                add_dot_tiles(g, patches.from(0), &runs, out, RowFor::EachRow);
            }
        }
        Ok(())
    }
}

//! How the outputs of a batch are cut into tiles.

use tenuis_core::kernel::tuning::CONVOLUTION_LONG_ROW;

use super::patches::Slides;
use crate::composite::Slide;
use crate::cpu::matmul::even_part;

/// The sizes of a batch, and of each group of channels.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub(super) images: usize,
    pub(super) groups: usize,
    pub(super) inputs: usize,
    pub(super) outputs: usize,
}

/// The most images, rows and columns of a tile. One with several images has their whole planes.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub(super) images: usize,
    pub(super) rows: usize,
    pub(super) columns: usize,
}

impl Tiling {
    /// Tiles of at most about `most` outputs. With `joins`, small planes share one.
    pub(super) fn new(
        images: usize,
        [height, width]: [usize; 2],
        most: usize,
        joins: bool,
    ) -> Self {
        let columns = if width <= most / 2 { width } else { even_part(width, most / 4, 16) };
        let rows = even_part(height, (most / columns).max(1), if width == 1 { 16 } else { 1 });
        let images = if joins && (width > 1 || height == 1) {
            even_part(images, (most / (height * width)).max(1), 1)
        } else {
            1
        };
        Self { images, rows: rows.min(height), columns }
    }
}

impl Slide {
    /// A window of one tap that visits every position.
    pub(super) fn identity(len: usize) -> Self {
        Self { input: len, output: len, taps: 1, stride: 1, dilation: 1, first: 0 }
    }

    fn is_identity(&self) -> bool {
        (self.taps, self.stride, self.first, self.output) == (1, 1, 0, self.input)
    }
}

/// The slides as two, and for each the axis whose taps it has.
///
/// A long line becomes a column, whose taps share their copies of it and whose rows make tasks. A
/// short one becomes a row, so that several images lie side by side in a tile.
pub(super) fn as_planes(slides: &[Slide]) -> (Slides, [usize; 2]) {
    let (line, axis) = match *slides {
        [line] => (line, 0),
        [down, across] if down.is_identity() && across.is_identity() => {
            (Slide::identity(down.input * across.input), 0)
        }
        [down, across] if down.is_identity() && down.input == 1 => (across, 1),
        [down, across] if across.is_identity() && across.input == 1 => (down, 0),
        _ => return ([slides[0], slides[1]], [0, 1]),
    };
    let unit = Slide::identity(1);
    (if line.output > CONVOLUTION_LONG_ROW { [line, unit] } else { [unit, line] }, [axis; 2])
}

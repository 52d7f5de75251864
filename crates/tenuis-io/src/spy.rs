//! A picture of where a matrix has its entries.

use std::fmt::{self, Write};

use tenuis_core::backend::Tuple;
use tenuis_core::{Result, bail};
use tenuis_sparse::prelude::*;

use crate::Sink;
use crate::convert::plain_coo;
use crate::fallible::try_collect;

/// The longer side of the matrix, in pixels.
const LONG_SIDE: f64 = 512.0;
/// The shorter side is stretched to this, so that a very flat matrix still shows.
const SHORTEST_SIDE: f64 = 48.0;
/// The side of a cell, in pixels, where there is no room for a cell to each element.
const SHADED_CELL: f64 = 2.0;
const MARGIN: f64 = 16.0;
const LINE_HEIGHT: f64 = 22.0;
/// From the sparsest cell that has an entry to the densest.
const SHADES: [&str; 8] =
    ["#a5c8e4", "#80b1d8", "#5d9acb", "#3f81bc", "#2868aa", "#174f92", "#0c3873", "#06224d"];

/// Draws where a matrix of any format has its stored entries, or a dense one its non-zero elements.
///
/// Up to 512 rows and columns, each entry is a square. In a larger matrix each square covers many
/// elements, and is darker the more of them are stored.
///
/// ```
/// use tenuis_sparse::prelude::*;
///
/// let picture = tenuis_io::spy(Dense::eye(3, DType::F32)?)?.title("identity");
/// assert!(picture.to_string().starts_with("<svg"));
/// # Ok::<(), tenuis_core::Error>(())
/// ```
///
/// # Errors
/// [`Shape`](tenuis_core::ErrorKind::Shape) unless it has two axes.
pub fn spy(matrix: impl Into<Array>) -> Result<Spy> {
    Spy::of(&matrix.into())
}

/// A picture from [`spy`]. It displays as SVG.
#[derive(Clone, Debug)]
#[must_use]
pub struct Spy {
    title: String,
    axes: [Axis; 2],
    stored: usize,
    /// For each cell, row by row, the share of its elements that are stored.
    densities: Vec<f64>,
}

/// How the rows or the columns are drawn.
#[derive(Clone, Copy, Debug)]
struct Axis {
    len: usize,
    cells: usize,
    pixels: f64,
}

impl Axis {
    fn new(len: usize, longest: usize) -> Self {
        let pixels = (LONG_SIDE * len as f64 / longest.max(1) as f64).max(SHORTEST_SIDE).round();
        let cells = if len as f64 <= pixels { len.max(1) } else { (pixels / SHADED_CELL) as usize };
        Self { len, cells, pixels }
    }

    fn cell_of(self, position: i64) -> usize {
        (position as u128 * self.cells as u128 / self.len as u128) as usize
    }

    /// How many positions fall in a cell. Ignoring that this varies would draw stripes.
    fn span(self, cell: usize) -> f64 {
        let start = |cell: usize| (cell as u128 * self.len as u128).div_ceil(self.cells as u128);
        (start(cell + 1) - start(cell)).max(1) as f64
    }
}

impl Spy {
    fn of(matrix: &Array) -> Result<Self> {
        let &[rows, columns] = matrix.shape() else {
            bail!(
                Shape,
                "spy: shape {} is not that of a matrix; `reshape` it",
                Tuple(matrix.shape())
            );
        };
        let axes @ [down, across] = [rows, columns].map(|len| Axis::new(len, rows.max(columns)));
        let indices = plain_coo(matrix)?.indices().to_vec::<i64>()?;
        let (rows, columns) = indices.split_at(indices.len() / 2);
        let mut densities = try_collect(std::iter::repeat_n(0.0, down.cells * across.cells))?;
        for (&row, &column) in rows.iter().zip(columns) {
            densities[down.cell_of(row) * across.cells + across.cell_of(column)] += 1.0;
        }
        for (cell, density) in densities.iter_mut().enumerate() {
            *density /= down.span(cell / across.cells) * across.span(cell % across.cells);
        }
        Ok(Self { title: String::new(), axes, stored: rows.len(), densities })
    }

    /// Puts a line of text above the picture.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Writes the SVG.
    ///
    /// # Errors
    /// [`Io`](tenuis_core::ErrorKind::Io) if writing fails.
    pub fn write<'a>(&self, sink: impl Into<Sink<'a>>) -> Result<()> {
        sink.into().text(&mut |out| Ok(write!(out, "{self}")?))
    }

    /// The least and the greatest density of the cells that have entries.
    fn density_range(&self) -> (f64, f64) {
        let filled = self.densities.iter().copied().filter(|&density| density > 0.0);
        (filled.clone().fold(1.0, f64::min), filled.fold(0.0, f64::max))
    }

    /// A path for each shade, of a rectangle for each run of cells. The scale is logarithmic.
    fn write_cells(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (least, most) = self.density_range();
        let shade = |&density: &f64| {
            let level =
                if most > least { (density / least).ln() / (most / least).ln() } else { 1.0 };
            (density > 0.0).then(|| ((level * SHADES.len() as f64) as usize).min(SHADES.len() - 1))
        };
        let mut paths = SHADES.map(|_| String::new());
        for (y, row) in self.densities.chunks(self.axes[1].cells).enumerate() {
            let mut x = 0;
            for run in row.chunk_by(|a, b| shade(a) == shade(b)) {
                if let Some(shade) = shade(&run[0]) {
                    write!(paths[shade], "M{x} {y}h{0}v1h-{0}z", run.len())?;
                }
                x += run.len();
            }
        }
        let mut drawn = SHADES.iter().zip(paths).filter(|(_, path)| !path.is_empty());
        drawn.try_for_each(|(colour, path)| writeln!(f, r#"<path fill="{colour}" d="{path}"/>"#))
    }

    fn write_legend(&self, f: &mut fmt::Formatter<'_>, y: f64) -> fmt::Result {
        let (least, most) = self.density_range();
        if most <= least {
            return Ok(());
        }
        for (step, colour) in SHADES.iter().enumerate() {
            let (x, y) = (MARGIN + 12.0 * step as f64, y - 11.0);
            writeln!(f, r#"<rect x="{x}" y="{y}" width="12" height="12" fill="{colour}"/>"#)?;
        }
        let (x, least, most) =
            (MARGIN + 12.0 * SHADES.len() as f64 + 8.0, percent(least), percent(most));
        writeln!(
            f,
            r#"<text x="{x}" y="{y}">{least} to {most} of a square's elements, on a log scale</text>"#
        )
    }
}

impl fmt::Display for Spy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [down, across] = self.axes;
        let top = MARGIN + if self.title.is_empty() { 0.0 } else { LINE_HEIGHT };
        let caption = top + down.pixels + LINE_HEIGHT;
        let (width, height) = (LONG_SIDE + 2.0 * MARGIN, caption + LINE_HEIGHT + MARGIN);
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13">"#
        )?;
        writeln!(f, r#"<rect width="{width}" height="{height}" fill="white"/>"#)?;
        if !self.title.is_empty() {
            let (y, title) = (MARGIN + 12.0, escaped(&self.title));
            writeln!(f, r#"<text x="{MARGIN}" y="{y}" font-weight="bold">{title}</text>"#)?;
        }
        let (x_scale, y_scale) =
            (across.pixels / across.cells as f64, down.pixels / down.cells as f64);
        writeln!(
            f,
            r#"<g transform="translate({MARGIN} {top}) scale({x_scale} {y_scale})" shape-rendering="crispEdges">"#
        )?;
        self.write_cells(f)?;
        writeln!(f, "</g>")?;
        let (x, y, width, height) =
            (MARGIN - 0.5, top - 0.5, across.pixels + 1.0, down.pixels + 1.0);
        writeln!(
            f,
            r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="none" stroke="gray"/>"#
        )?;
        let (rows, columns, stored) = (down.len, across.len, self.stored);
        let share = percent(stored as f64 / (rows as f64 * columns as f64).max(1.0));
        writeln!(
            f,
            r#"<text x="{MARGIN}" y="{caption}">{rows} × {columns}, {stored} stored ({share})</text>"#
        )?;
        self.write_legend(f, caption + LINE_HEIGHT)?;
        writeln!(f, "</svg>")
    }
}

/// A share with two significant digits.
fn percent(share: f64) -> String {
    match 100.0 * share {
        0.0 => "0%".to_owned(),
        tiny @ ..0.0001 => format!("{tiny:.1e}%"),
        percent => format!("{percent:.*}%", (1.0 - percent.log10().floor()).max(0.0) as usize),
    }
}

/// Text that stays text in XML, which has no way to write most control characters.
fn escaped(text: &str) -> String {
    let is_illegal = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(is_illegal, " ")
}

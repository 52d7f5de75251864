//! Keeps the scores of queries and keys from standing in memory all at once.

use std::ops::Range;

use tenuis_core::kernel::parallel::ranges;

/// So many scores keep a GPU busy.
const SCORES: usize = 1 << 24;

/// With fewer rows, a product would wait for its other factor.
const FEWEST_ROWS: usize = 32;

/// A graph gets nodes for each band, so their number is bounded.
const MOST_BANDS: usize = 1 << 12;

/// Cuts `len` queries, each of which has scores of some shape, into one band or more.
pub(super) fn bands(len: usize, scores: &[usize]) -> impl Iterator<Item = Range<usize>> + use<> {
    let rows = scores.iter().fold(SCORES, |rows, &len| rows / len.max(1));
    let rows = rows.max(FEWEST_ROWS).max(len.div_ceil(MOST_BANDS));
    ranges(len, rows).chain((len == 0).then_some(0..0))
}

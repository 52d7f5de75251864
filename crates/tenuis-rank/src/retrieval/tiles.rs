//! The innermost loops of dense retrieval, whose scores never leave the nearest cache.
//!
//! Queries are packed in *panels*, one to a lane. A few items, read where they lie, are multiplied by
//! a panel, and the sums are compared with each query's floor. Soon hardly any passes it. A few
//! queries would leave the lanes empty, and take a dot product with each item instead.

use std::ops::Range;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use tenuis_core::Result;
use tenuis_core::kernel::Buffer;
use tenuis_core::kernel::simd::prefetch;
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::tuning::CACHE_LINE;

use super::score::{Score, set_bits};
use super::shortlist::Shortlist;
use crate::vectors::Level;

/// How far ahead the items are prefetched.
const PREFETCH_BYTES: usize = 4096;

/// The items of a tile, whose sums fill the registers; and of one that is a single vector wide.
const ROWS: usize = 6;
const TALLEST: usize = 8;

/// So many items are a whole number of tiles, of either height.
pub(super) const WHOLE_TILES: usize = ROWS * TALLEST;

/// Some queries, each in a lane of 1, 2 or 4 vectors.
pub(super) struct Panel<'p, 'a, T> {
    /// Those vectors for each column. Spare lanes are 0.
    columns: Buffer<T>,
    floors: Vec<T>,
    /// The scores of the items at hand.
    tile: Buffer<T>,
    lists: &'p mut [Shortlist<'a>],
}

impl<'p, 'a, T: Score> Panel<'p, 'a, T> {
    pub(super) fn pack<S: Level>(
        _: S,
        queries: &[T],
        depth: usize,
        lists: &'p mut [Shortlist<'a>],
    ) -> Result<Vec<Self>> {
        let (lanes, vectors) = (T::lanes::<S>(), if S::REGISTER_COUNT >= 32 { 4 } else { 2 });
        let groups = queries.chunks(vectors * lanes * depth).zip(lists.chunks_mut(vectors * lanes));
        let pack = |(queries, lists): (&[T], &'p mut [Shortlist<'a>])| {
            let width = lists.len().next_power_of_two().max(lanes);
            let mut columns = Buffer::zeros(depth * width)?;
            for (lane, query) in queries.chunks(depth).enumerate() {
                columns[lane..].iter_mut().step_by(width).zip(query).for_each(|(out, &x)| *out = x);
            }
            let floors = vec![T::from_total(f64::NEG_INFINITY); width];
            Ok(Self { columns, floors, tile: Buffer::scratch(TALLEST * width)?, lists })
        };
        groups.map(pack).collect()
    }

    /// Offers the queries those of `items` that pass their floors. The first has the number `first`.
    #[inline(always)]
    pub(super) fn meet<S: Level>(&mut self, simd: S, items: &[T], first: usize) -> Result<()> {
        match self.floors.len() / T::lanes::<S>() {
            4 if S::REGISTER_COUNT >= 32 => self.in_tiles::<S, ROWS, 4>(simd, items, first),
            2 => self.in_tiles::<S, ROWS, 2>(simd, items, first),
            _ => self.in_tiles::<S, TALLEST, 1>(simd, items, first),
        }
    }

    /// Takes `HEIGHT` items at a time. The panel has `WIDTH` vectors.
    #[inline(always)]
    fn in_tiles<S: Level, const HEIGHT: usize, const WIDTH: usize>(
        &mut self,
        simd: S,
        items: &[T],
        first: usize,
    ) -> Result<()> {
        let (lanes, depth) = (T::lanes::<S>(), self.columns.len() / self.floors.len());
        let (count, in_use) = (items.len() / depth, u64::MAX >> (64 - self.lists.len()));
        for top in (0..count).step_by(HEIGHT) {
            // The last item is repeated if they run out.
            let mut rows = [items; HEIGHT];
            for (line, row) in rows.iter_mut().enumerate() {
                *row = &items[(top + line).min(count - 1) * depth..][..depth];
            }
            // The processor does not foresee reads that go across several rows.
            prefetch_after(&items[top * depth..count.min(top + HEIGHT) * depth]);
            let tile = cast_slice_mut::<T, T::Vector<S>>(&mut self.tile).as_chunks_mut::<WIDTH>().0;
            let tile = tile.first_chunk_mut::<HEIGHT>().expect("the tile has room");
            for start in (0..depth).step_by(LONGEST_RUN) {
                let terms = start..depth.min(start + LONGEST_RUN);
                let sums = products::<T, S, HEIGHT, WIDTH>(simd, &self.columns, rows, terms);
                for line in 0..HEIGHT {
                    for at in 0..WIDTH {
                        let (sum, total) = (sums[line][at], &mut tile[line][at]);
                        *total = if start == 0 { sum } else { T::vector_add(simd, *total, sum) };
                    }
                }
            }
            let mut passes = [0; HEIGHT];
            for (bits, scores) in passes.iter_mut().zip(tile) {
                for (at, &mut scores) in scores.iter_mut().enumerate() {
                    let floors = T::load::<S>(&self.floors[at * lanes..]);
                    *bits |= T::above(simd, scores, floors) << (at * lanes);
                }
                *bits &= in_use;
            }
            if passes.iter().fold(0, |any, bits| any | bits) != 0 {
                self.offer(&passes[..HEIGHT.min(count - top)], first + top)?;
            }
        }
        Ok(())
    }

    /// Offers the tile's scores, given which pass in each of its rows.
    #[inline(never)]
    fn offer(&mut self, passes: &[u64], first: usize) -> Result<()> {
        for (line, &bits) in passes.iter().enumerate() {
            for lane in set_bits(bits) {
                let list = &mut self.lists[lane];
                list.offer(self.tile[line * self.floors.len() + lane].to_total(), first + line)?;
                self.floors[lane] = T::from_total(list.floor());
            }
        }
        Ok(())
    }
}

/// The products of some rows with a panel, over some of the columns.
#[inline(always)]
fn products<T: Score, S: Level, const HEIGHT: usize, const WIDTH: usize>(
    simd: S,
    columns: &[T],
    mut rows: [&[T]; HEIGHT],
    terms: Range<usize>,
) -> [[T::Vector<S>; WIDTH]; HEIGHT] {
    let columns = &cast_slice::<T, T::Vector<S>>(columns).as_chunks::<WIDTH>().0[terms.clone()];
    for row in &mut rows {
        *row = &row[terms.start..][..columns.len()];
    }
    let mut sums = [[T::Vector::<S>::zeroed(); WIDTH]; HEIGHT];
    for term in 0..columns.len() {
        for line in 0..HEIGHT {
            let factor = T::splat(simd, rows[line][term]);
            for at in 0..WIDTH {
                sums[line][at] =
                    T::vector_mul_add(simd, [factor, columns[term][at]], sums[line][at]);
            }
        }
    }
    sums
}

/// Offers one query those of `items` that pass its floor. The first has the number `first`.
#[inline(always)]
pub(super) fn by_dots<T: Score, S: Level>(
    simd: S,
    query: &[T],
    items: &[T],
    first: usize,
    list: &mut Shortlist<'_>,
) -> Result<()> {
    let (lanes, mut floor) = (T::lanes::<S>(), list.floor());
    for (item, row) in (first..).zip(items.chunks_exact(query.len())) {
        prefetch_after(row);
        let mut score = T::zeroed();
        for (query, row) in query.chunks(LONGEST_RUN).zip(row.chunks(LONGEST_RUN)) {
            let (whole, mut sum) = (row.len() / lanes * lanes, T::Vector::<S>::zeroed());
            for (a, b) in query.chunks_exact(lanes).zip(row.chunks_exact(lanes)) {
                sum = T::vector_mul_add(simd, [T::load::<S>(a), T::load::<S>(b)], sum);
            }
            if whole < row.len() {
                let rest = [T::load_part(simd, &query[whole..]), T::load_part(simd, &row[whole..])];
                sum = T::vector_mul_add(simd, rest, sum);
            }
            score += T::total(simd, sum);
        }
        if score.to_total() <= floor {
            continue;
        }
        list.offer(score.to_total(), item)?;
        floor = list.floor();
    }
    Ok(())
}

/// Asks for as many numbers as these, some way further on.
#[inline(always)]
fn prefetch_after<T>(numbers: &[T]) {
    for line in 0..size_of_val(numbers).div_ceil(CACHE_LINE) {
        prefetch(numbers.as_ptr().wrapping_byte_add(PREFETCH_BYTES + line * CACHE_LINE));
    }
}

//! Choosing among one node's edges in proportion to their weights.
//!
//! A node's edges lie along a line, the lightest first, and a draw is a point on it. In that order
//! the running sums lose no edge to rounding, however much heavier the later ones are.

use std::ops::Range;

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;
use tenuis_core::bail;
use tenuis_core::kernel::tuning::SORT_COST;
use tenuis_core::kernel::{Buffer, parallel, reserve};

use super::choose::repays_a_pass;
use super::unit;
use crate::pattern::Sorted;

/// The lines of all nodes, laid out as their [`Sorted`] edges are.
#[derive(Debug)]
pub(super) struct Weights {
    /// Which of its node's edges stands at each place of a line.
    order: Buffer<u32>,
    /// Where on the line it ends.
    ends: Buffer<f64>,
}

impl Weights {
    /// `weights` is a real vector on the CPU, in the order of the list.
    pub(super) fn new(sorted: &Sorted, weights: &Dense) -> Result<Self> {
        let weights = weights.packed(DType::F64)?;
        let weights = weights.as_slice::<f64>()?;
        if let Some(id) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) {
            bail!(Value, "edge {id} weighs {}, but must be finite and at least 0", weights[id]);
        }
        let (mut order, mut ends) =
            (Buffer::scratch(weights.len())?, Buffer::scratch(weights.len())?);
        let step = parallel::task_len(SORT_COST * weights.len().div_ceil(sorted.nodes().max(1)));
        let runs = parallel::ranges(sorted.nodes(), step);
        let lens =
            runs.clone().map(|run| sorted.range(run.end - 1).end - sorted.range(run.start).start);
        let parts =
            parallel::split_mut(&mut order, lens.clone()).zip(parallel::split_mut(&mut ends, lens));
        parallel::try_for_each(runs.zip(parts), |(run, (order, ends))| {
            let (mut places, mut line) = (order.iter_mut().zip(ends), Vec::new());
            for ids in run.map(|node| &sorted.ids[sorted.range(node)]) {
                line.clear();
                reserve(&mut line, ids.len())?;
                // Floats without a sign are ordered as their bits are.
                line.extend(
                    ids.iter().map(|&id| weights[id as usize].abs().to_bits()).zip(0_u32..),
                );
                line.sort_unstable();
                // The heaviest takes a length of 1, so no sum overflows.
                let heaviest = line.last().map_or(0.0, |&(bits, _)| f64::from_bits(bits));
                let mut sum = 0.0;
                for (&(bits, edge), (order, end)) in line.iter().zip(&mut places) {
                    sum += f64::from_bits(bits) / heaviest.max(f64::MIN_POSITIVE);
                    (*order, *end) = (edge, sum);
                }
            }
            Ok(())
        })?;
        Ok(Self { order, ends })
    }

    /// The line of the node whose sorted edges these are, without those that weigh nothing.
    #[inline]
    pub(super) fn line(&self, edges: Range<usize>) -> Line<'_> {
        let (order, ends) = (&self.order[edges.clone()], &self.ends[edges]);
        let has_zeros = ends.first() == Some(&0.0);
        let zeros = if has_zeros { ends.partition_point(|&end| end == 0.0) } else { 0 };
        Line { order: &order[zeros..], ends: &ends[zeros..] }
    }
}

/// The edges of a node that can be drawn. Draws count among all of its edges, from 0.
pub(super) struct Line<'a> {
    pub(super) order: &'a [u32],
    ends: &'a [f64],
}

impl Line<'_> {
    /// One draw. The line must not be empty.
    #[inline]
    pub(super) fn one(&self, generator: &mut Generator) -> u32 {
        let all = 0..self.ends.len();
        self.order[self.place_in(&all, unit(generator) * self.length(&all))]
    }

    /// Fills `out`, which is shorter than the line, as drawing without putting back does.
    pub(super) fn distinct(&self, generator: &mut Generator, out: &mut [u32]) -> Result<()> {
        if repays_a_pass(out.len(), self.ends.len()) {
            self.by_race(generator, out)?;
        } else {
            self.by_gaps(generator, out);
        }
        out.iter_mut().for_each(|place| *place = self.order[*place as usize]);
        Ok(())
    }

    /// Each draw falls in one of the gaps between the places taken, which `out` keeps in order.
    fn by_gaps(&self, generator: &mut Generator, out: &mut [u32]) {
        for taken in 0..out.len() {
            let gap = |at: usize| {
                let start = if at == 0 { 0 } else { out[at - 1] as usize + 1 };
                start..if at == taken { self.ends.len() } else { out[at] as usize }
            };
            let total: f64 = (0..=taken).map(|at| self.length(&gap(at))).sum();
            let (mut point, mut found) = (unit(generator) * total, (0, 0.0));
            // If rounding carries the point past all gaps, it stays in the last.
            for at in (0..=taken).filter(|&at| !gap(at).is_empty()) {
                found = (at, point);
                point -= self.length(&gap(at));
                if point < 0.0 {
                    break;
                }
            }
            let (at, place) = (found.0, self.place_in(&gap(found.0), found.1));
            out.copy_within(at..taken, at + 1);
            out[at] = place as u32;
        }
    }

    /// Each edge waits an exponential time at the rate of its weight, and the first ones win
    /// (Efraimidis and Spirakis, 2006).
    fn by_race(&self, generator: &mut Generator, out: &mut [u32]) -> Result<()> {
        let mut times = Vec::new();
        reserve(&mut times, self.ends.len())?;
        times.extend((0..self.ends.len()).map(|at| {
            let time = -libm::log(1.0 - unit(generator)) / self.length(&(at..at + 1));
            (time.abs().to_bits(), at as u32)
        }));
        let (winners, ..) = times.select_nth_unstable(out.len());
        out.iter_mut().zip(winners).for_each(|(out, winner)| *out = winner.1);
        // The order of a selection may change with the standard library.
        out.sort_unstable();
        Ok(())
    }

    #[inline]
    fn start(&self, place: usize) -> f64 {
        place.checked_sub(1).map_or(0.0, |before| self.ends[before])
    }

    #[inline]
    fn length(&self, places: &Range<usize>) -> f64 {
        self.start(places.end) - self.start(places.start)
    }

    /// The one of some places that lies at a distance from their start.
    #[inline]
    fn place_in(&self, places: &Range<usize>, distance: f64) -> usize {
        let point = self.start(places.start) + distance;
        places.start + self.ends[places.start..places.end - 1].partition_point(|&end| end <= point)
    }
}

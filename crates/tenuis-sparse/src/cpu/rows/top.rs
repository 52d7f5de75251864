//! The largest or smallest few of each lane.

use std::ops::Range;

use tenuis_core::kernel::tuning::SORT_COST;
use tenuis_core::kernel::{Index, parallel, reserve};
use tenuis_core::{Result, with_index};
use tenuis_dense::prelude::*;

use super::{Rows, host};
use crate::cpu::{Lanes, Output};

impl Rows {
    /// `[lanes, keep]`: the first of the `i64` places that sort each lane, absent zeros among them.
    /// NaN is the largest, and the lower place wins a tie. The values are real and single.
    pub(crate) fn first_places(&self, descending: bool, keep: usize) -> Result<Dense> {
        let is_float = self.values.dtype().is_float();
        let values = self.values.packed(if is_float { DType::F64 } else { DType::I64 })?;
        let key = |bits: i64| {
            let key = if is_float { key_of(f64::from_bits(bits as u64)) } else { bits };
            if descending { !key } else { key }
        };
        let mut out = Output::<i64>::new([self.pattern.lanes(), keep])?;
        with_index!(self.index_dtype(), |I| {
            let (lanes, bits) = (Lanes::<I>::of(&self.pattern), host::<i64>(&values));
            let tasks = lanes.tasks(SORT_COST);
            let parts = parallel::split_mut(out.slice(), tasks.iter().map(|run| run.len() * keep));
            parallel::try_for_each(tasks.iter().zip(parts), |(run, out)| {
                let mut stored = Vec::new();
                for (lane, out) in Range::clone(run).zip(out.chunks_mut(keep.max(1))) {
                    let (places, bits) =
                        (&lanes.indices[lanes.entries(lane)], &bits[lanes.entries(lane)]);
                    stored.clear();
                    reserve(&mut stored, places.len())?;
                    stored.extend(
                        bits.iter().zip(places).map(|(&bits, at)| (key(bits), at.position())),
                    );
                    let absent = absent_places(places, self.pattern.places).map(|at| (key(0), at));
                    write_first(&mut stored, absent, out);
                }
                Ok(())
            })
        })?;
        Ok(out.finish())
    }
}

/// An integer that is ordered as the float is. Both zeros give 0.
fn key_of(value: f64) -> i64 {
    let magnitude = value.abs().to_bits() as i64;
    match value {
        _ if value.is_nan() => i64::MAX,
        _ if value < 0.0 => -magnitude,
        _ => magnitude,
    }
}

fn absent_places<I: Index>(stored: &[I], places: usize) -> impl Iterator<Item = usize> {
    let mut stored = stored.iter().map(|place| place.position()).peekable();
    (0..places).filter(move |place| stored.next_if_eq(place).is_none())
}

/// Fills `out` with the places of the lowest pairs of a key and a place. The `absent` ones ascend.
fn write_first(
    stored: &mut [(i64, usize)],
    absent: impl Iterator<Item = (i64, usize)>,
    out: &mut [i64],
) {
    let best =
        if out.len() < stored.len() { stored.select_nth_unstable(out.len()).0 } else { stored };
    best.sort_unstable();
    let (mut best, mut absent) = (best.iter().copied().peekable(), absent.peekable());
    for out in out {
        let next = best.next_if(|pair| absent.peek().is_none_or(|zero| pair < zero));
        *out = next.or_else(|| absent.next()).expect("a lane has enough places").1 as i64;
    }
}

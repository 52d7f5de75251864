//! Grouping the equal values of a vector.

use tenuis_core::{DType, Result};

use super::{added_to_zeros, iota, true_positions};
use crate::prelude::*;
use crate::primitive::Type;

/// The distinct values of an array, from [`Inspect::unique`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unique<V> {
    /// The distinct values, ascending.
    pub values: V,
    /// For each element of the array, the `i64` position of its value among them.
    pub inverse: V,
    /// How often each occurs, as `i64`.
    pub counts: V,
}

impl Unique<Dense> {
    /// Those of a vector. Floats have gradients, so in place of each value stands its first position.
    pub(super) fn of(x: &Dense) -> Result<Self> {
        let len = x.shape()[0];
        if !x.dtype().is_inexact() && len > 0 {
            let bound = |bound: Dense| bound.cast(DType::I64)?.item::<i64>();
            let (least, most) = (bound(x.min(..)?)?, bound(x.max(..)?)?);
            if most.abs_diff(least) / 2 < len as u64 {
                return Self::by_counting(x, least, most.abs_diff(least) as usize + 1);
            }
        }
        let Runs { order, starts, is_edge } = Runs::of(x)?;
        let (count, order) =
            (starts.shape()[0] - 1, order.map_or_else(|| iota(len, x.device()), Ok)?);
        let mut groups = is_edge.narrow(0, len, 0)?.cumsum(0)?;
        groups.try_sub_assign(1)?;
        let firsts = order.take(&starts.narrow(0, count, 0)?, 0)?;
        Ok(Self {
            values: if x.dtype().is_float() { firsts } else { x.take(&firsts, 0)? },
            inverse: added_to_zeros(Type::of(&groups), &order, &groups, 0)?,
            counts: starts.slice(s![1..])?.try_sub(starts.slice(s![..-1])?)?,
        })
    }

    /// Integers of a short `range`, from `least` on, need no sorting.
    fn by_counting(x: &Dense, least: i64, range: usize) -> Result<Self> {
        let places = x.cast(DType::I64)?;
        let places = if least == 0 { places } else { places.try_sub(least)? };
        let ones = Dense::ones([], (DType::I64, x.device()))?.broadcast_to(x.shape())?;
        let counts = added_to_zeros(Type::of(&places).with_shape(range), &places, &ones, 0)?;
        let occurs = counts.cast(DType::Bool)?;
        let (present, ranks) = (true_positions(&occurs)?, occurs.cumsum(0)?.try_sub(1)?);
        Ok(Self {
            values: present.try_add(least)?.cast(x.dtype())?,
            inverse: ranks.take(&places, 0)?,
            counts: counts.take(&present, 0)?,
        })
    }
}

/// The runs of equal values that a vector has once it is sorted.
#[derive(Debug)]
pub struct Runs {
    /// The stable order that sorts it, unless it is sorted.
    pub order: Option<Dense>,
    /// Where each run starts in that order, and where the last ends.
    pub starts: Dense,
    /// The same places, as a mask that is one longer than the vector.
    pub is_edge: Dense,
}

impl Runs {
    /// Sorts and groups a vector.
    pub fn of(keys: &Dense) -> Result<Self> {
        if keys.shape()[0] == 0 {
            let is_edge = Dense::ones(1, (DType::Bool, keys.device()))?;
            return Ok(Self { order: None, starts: iota(1, keys.device())?, is_edge });
        }
        let neighbours = |x: &Dense| x.slice(s![..-1]).and_then(|a| Ok((a, x.slice(s![1..])?)));
        let (mut before, mut after) = neighbours(keys)?;
        let is_sorted: bool = before.less_equal(&after)?.all(..)?.item()?;
        let order = (!is_sorted).then(|| keys.argsort(0)).transpose()?;
        if let Some(order) = &order {
            (before, after) = neighbours(&keys.take(order, 0)?)?;
        }
        let mut differs = before.not_equal(&after)?;
        if keys.dtype().is_float() {
            // NaNs sort last, so one is followed only by others.
            differs = differs.logical_and(before.equal(&before)?)?;
        }
        let is_edge = differs.pad([(1, 1)], true)?;
        Ok(Self { order, starts: true_positions(&is_edge)?, is_edge })
    }
}

//! Distances from a mean and the sums of their squares, in which nothing overflows, underflows or
//! cancels. The definitions of the variance, the norms and `layer_norm` share them.

use tenuis_core::backend::ReduceOp;
use tenuis_core::{BinaryOp, Result};

use super::ensure_wide;
use crate::Axes;
use crate::api::{OnPattern, detached};
use crate::prelude::*;
use crate::primitive::{Primitive, Type};

/// All are `f64`, which has room for the square of any `f32`. A sparse array costs its entries.
pub(super) struct Deviations<V> {
    /// Each element's distance in `unit`s, at the stored positions.
    pub(super) distances: V,
    /// The sum of their squares in each lane, absent zeros included.
    pub(super) squares: V,
    /// A power of two for each lane, which brings `f64` elements near to 1.
    pub(super) unit: V,
}

impl<V: ArrayOps> Deviations<V> {
    /// From each lane's mean if `centred`, else from 0. The unit is not far below `floor`.
    pub(super) fn of(x: &V, axes: &[usize], centred: bool, floor: f64) -> Result<Self> {
        let (lane, len) = (|| keepdims(Axes::resolved(axes)), lane_len(x.shape(), axes));
        let (entries, is_single) = (OnPattern::of(x), x.dtype() == DType::F32);
        let mut distances = entries(x).cast(DType::F64)?;
        let mut unit = V::ones([], (DType::F64, x.device()))?;
        if !is_single && len > 0.0 {
            let largest = detached(x)?.abs()?.max(lane())?;
            unit = power_near(OnPattern::of(&largest)(&largest).maximum(floor)?)?.into_inner();
            distances = distances.try_div(entries(&unit))?;
        }

        let stored = if centred { stored_counts(x, axes)? } else { None };
        let lanes = OnPattern::of(stored.as_ref().unwrap_or(&unit));
        let absent =
            stored.as_ref().map(|stored| lanes(stored).binary_reversed(BinaryOp::Sub, len));
        let absent = absent.transpose()?;
        // The sum of a lane, given the term of each absent element.
        let total = |terms: &OnPattern<V>, of_absent: &OnPattern<V>| {
            let (total, of_absent) = (lanes(&terms.inner().sum(lane())?), lanes(of_absent.inner()));
            absent.iter().try_fold(total, |total, absent| total.try_add(of_absent.try_mul(absent)?))
        };
        let mut of_zero = lanes(&V::zeros([], (DType::F64, x.device()))?);
        // A second round takes off the rounding error of an `f64` mean, so that equal elements
        // have no distance at all.
        for _ in 0..usize::from(centred) * (2 - usize::from(is_single)) {
            let mean = total(&distances, &of_zero)?.try_div(len)?;
            distances = distances.try_sub(entries(mean.inner()))?;
            of_zero = of_zero.try_sub(mean)?;
        }
        let squares = total(&distances.square()?, &of_zero.square()?)?.into_inner();
        Ok(Self { distances: distances.into_inner(), squares, unit })
    }

    /// The distances over `sqrt(variance + eps)`, and that divisor, for lanes of `len` elements.
    pub(super) fn standardised(self, len: f64, eps: f64) -> Result<(V, V)> {
        let Self { distances, squares, unit } = self;
        let padding = unit.reciprocal()?.try_mul(eps.sqrt())?.square()?;
        let variances = squares.try_div(len)?.try_add(padding)?;
        // Equal elements give zeros with an `eps` of 0 too, as they do with any other.
        let deviations = variances.equal(0)?.if_else(1, &variances)?.sqrt()?;
        Ok((distances.try_div(&deviations)?, deviations.try_mul(unit)?))
    }
}

/// A power of two within a factor of 2⁶⁴ of each magnitude, and 1 for all ordinary ones.
fn power_near<E: Elementwise>(magnitudes: E) -> Result<E> {
    const STEP: f64 = 64.0;
    let usable = magnitudes.greater(0)?.if_else(&magnitudes, 1)?;
    let steps = usable.log2()?.try_div(STEP)?.trunc()?.clamp(-15, 15)?;
    steps.try_mul(STEP)?.binary_reversed(BinaryOp::Pow, 2)
}

/// How many elements each lane of a sparse array stores, as `f64`. `None` for a dense array.
pub(super) fn stored_counts<V: ArrayOps>(x: &V, axes: &[usize]) -> Result<Option<V>> {
    if !x.has_pattern() {
        return Ok(None);
    }
    let ones = OnPattern::of(x)(&V::ones([], (DType::F64, x.device()))?).contiguous()?;
    ones.into_inner().sum(keepdims(Axes::resolved(axes))).map(Some)
}

/// How many elements go into each result. A sparse array can have more than any integer counts.
pub(super) fn lane_len(shape: &[usize], axes: &[usize]) -> f64 {
    axes.iter().map(|&axis| shape[axis] as f64).product()
}

/// The type of a reduction of floats that keeps its axes.
pub(super) fn kept_type(x: &Type, axes: &[usize]) -> Result<Type> {
    ensure_wide(x)?;
    let sum = Primitive::Reduce { op: ReduceOp::Sum, axes: axes.into(), keep: true };
    sum.result_type(std::slice::from_ref(x))
}

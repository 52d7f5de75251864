//! Quantiles, which lie between neighbours of the sorted elements.

use tenuis_core::backend::{Dims, Tuple, element_count};
use tenuis_core::{Result, Shape, bail, ensure};

use crate::args::Axes;
use crate::prelude::*;

pub(super) fn quantile<V: ArrayLike>(x: &V, q: &Dense, axes: &Axes) -> Result<V> {
    let (shape, chosen) = (x.shape(), axes.resolve("quantile", x.ndim())?);
    let fractions = q.cast(DType::F64)?.to_vec::<f64>()?;
    if let Some(odd) = fractions.iter().find(|q| !(0.0..=1.0).contains(*q)) {
        bail!(Value, "q is {odd}, not a number from 0 to 1");
    }
    let others: Dims = (0..x.ndim()).filter(|axis| !chosen.contains(axis)).collect();
    let size = |axes: &Dims| element_count(&axes.iter().map(|&axis| shape[axis]).collect::<Dims>());
    let len = size(&chosen)?;
    ensure!(len > 0, Empty, "shape {} has no elements along these axes", Tuple(shape));
    let order = Vec::from_iter(others.iter().chain(&chosen).map(|&axis| axis as isize));
    let sorted = x.densified()?.permute(order)?.reshape([size(&others)?, len])?.sort(1)?;

    // One gather takes the lower neighbours, the upper ones, and the last, which is NaN if any is.
    let places = Vec::from_iter(fractions.iter().map(|q| q * (len - 1) as f64));
    let lower = places.iter().map(|place| place.floor() as usize);
    let picks = lower.chain(places.iter().map(|place| place.ceil() as usize)).chain([len - 1]);
    let picked = sorted.take(Vec::from_iter(picks), 1)?.t()?.cast(DType::F64)?;
    let count = places.len();
    let (low, high, last) = (
        picked.narrow(0, count, 0)?,
        picked.narrow(count, count, 0)?,
        picked.narrow(2 * count, 1, 0)?,
    );
    let shares = V::from_vec(places.iter().map(|place| place.fract()).collect(), [count, 1])?
        .to(x.device())?;
    let lerp = |low: &V, high: &V| low.try_add(high.try_sub(low)?.try_mul(&shares)?);
    let between = lerp(&low, &high)?;
    // The gap may overflow where its half does not.
    let by_halves = lerp(&low.try_mul(0.5)?, &high.try_mul(0.5)?)?.try_mul(2.0)?;
    let between = between.isinf()?.if_else(by_halves, &between)?;
    let result = last.isnan()?.if_else(&last, low.isinf()?.if_else(&low, between)?)?;

    let len = |axis: usize| {
        if chosen.contains(&axis) { axes.keep.then_some(1) } else { Some(shape[axis]) }
    };
    let shape: Shape = q.shape().iter().copied().chain((0..x.ndim()).filter_map(len)).collect();
    result.cast(x.dtype().inexact())?.reshape(shape)
}

//! Shuffling.

use tenuis_core::{DType, Result, ensure};
use tenuis_dense::Inspect;
use tenuis_dense::backend::Type;

use crate::{Distribution, Draws, Generator};

/// A copy of `x` with its first axis in random order, by the device's default generator.
///
/// # Errors
/// [`Axis`](tenuis_core::ErrorKind::Axis) if `x` is 0-d.
pub fn shuffle<V: Draws>(x: &V) -> Result<V> {
    shuffled(x, Distribution::draw_fresh)
}

impl Generator {
    /// [`shuffle`] with this generator: the order is that which `permutation` would draw.
    pub fn shuffle<V: Inspect>(&mut self, x: &V) -> Result<V> {
        shuffled(x, |permutation, order| permutation.draw(self.next_key(), order))
    }
}

fn shuffled<V: Draws>(x: &V, draw: impl FnOnce(&Distribution<V>, Type) -> Result<V>) -> Result<V> {
    ensure!(x.ndim() > 0, Axis, "shuffle: a 0-d array has no first axis");
    let len = x.shape()[0];
    let order = Type { shape: len.into(), dtype: DType::I64, device: x.device().clone() };
    x.take(&draw(&Distribution::permutation(len), order)?, 0)
}

//! Dropout as a layer.

use std::fmt::Display;

use tenuis_autograd::MapTree;
use tenuis_autograd::backend::{Found, Visit, Visitor};
use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;
use tenuis_core::ensure;

use crate::Mode;

/// In training, zeroes stored values at random and scales the others up; see [`random::dropout`].
///
/// It holds no tensor, so `tree!` and `parameters!` take it in either list. The default drops
/// nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Dropout {
    rate: f64,
}

impl Dropout {
    /// With this probability of dropping a value.
    pub const fn new(rate: f64) -> Self {
        Self { rate }
    }

    /// `x` with values dropped, or as it is in evaluation.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) unless the rate is from 0 to 1, and
    /// [`DType`](tenuis_core::ErrorKind::DType) for integers.
    pub fn forward<V: Ops>(&self, x: &V, mode: Mode) -> Result<V> {
        named("Dropout", || random::dropout(x, self.rate_in(mode)?))
    }

    /// The rate that applies, which is 0 in evaluation.
    pub(crate) fn rate_in(&self, mode: Mode) -> Result<f64> {
        let rate = self.rate;
        ensure!((0.0..=1.0).contains(&rate), Value, "a dropout rate of {rate} is not from 0 to 1");
        Ok(if mode == Mode::Train { rate } else { 0.0 })
    }
}

impl<V> Visit<V> for Dropout {
    fn visit<'a>(&'a self, path: &dyn Display, visitor: Visitor<'_, 'a, V>) {
        visitor(path, Found::Setting(&self.rate));
    }

    fn list_mut<'a>(&'a mut self, _: &mut Vec<&'a mut V>) {}
}

impl<V, W> MapTree<V, W> for Dropout {
    type Output = Self;

    fn refill(&self, _: &mut dyn FnMut() -> W) -> Self {
        *self
    }
}

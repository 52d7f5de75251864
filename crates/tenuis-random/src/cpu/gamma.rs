//! Marsaglia and Tsang's "A simple method for generating gamma variables", with their letters.
//!
//! It needs a shape of at least 1. A smaller one is raised by 1, and the variate is then lowered by
//! a uniform to the power of `1 / shape`.

use tenuis_core::kernel::simd::Isa;
use tenuis_dense::kernel::math::Real;

use super::method::{Batch, Kernel, Method, Words, attempt_all};
use super::variates::{Variate, normal, polynomial};

pub(super) fn gamma_kernel<T: Variate>() -> Kernel<T> {
    let run = |mut batch: Batch<'_, T>| {
        if batch.all(|[shape]| shape >= T::one()) {
            attempt_all::<Gamma<T, false>>(&mut batch)
        } else {
            attempt_all::<Gamma<T, true>>(&mut batch)
        }
    };
    Kernel { words: Gamma::<T, true>::WORDS, run }
}

#[derive(Clone, Copy)]
struct Gamma<T, const MAY_LOWER: bool> {
    d: T,
    c: T,
    power: T,
    scale: T,
}

impl<T: Variate, const MAY_LOWER: bool> Gamma<T, MAY_LOWER> {
    /// Below this, six terms of a series beat the logarithm.
    const SMALL: f64 = if size_of::<T>() == 4 { 0.1 } else { 0.01 };

    /// A variate of the raised shape, the logarithm of what lowers it, and whether it is accepted.
    #[inline(always)]
    fn parts(self, isa: Isa, words: &mut Words<'_>) -> (T, T, bool) {
        let t = self.c * normal(isa, words);
        let root = T::one() + t;
        // The paper's `x²/2 + d (1 - v + ln v)` is `3d` times the series of `ln(1 + t)` from its
        // fourth term on. A large shape makes `t` small, and then only the series is accurate.
        let is_small = t.abs() < T::of(Self::SMALL);
        let series = polynomial(isa, t, [-0.25, 0.2, -1.0 / 6.0, 1.0 / 7.0, -0.125, 1.0 / 9.0]);
        let head = t * polynomial(isa, t, [1.0, -0.5, 1.0 / 3.0]);
        let direct = T::fast_log_unchecked(isa, root) - head;
        let rest = if is_small { (t * t) * (t * t) * series } else { direct };
        let is_under = T::log_of_unit(isa, words) <= self.d * (T::of(3.0) * rest);

        let near = isa.mul_add(self.d, t * polynomial(isa, t, [3.0, 3.0, 1.0]), self.d);
        let raised = if is_small { near } else { self.d * (root * root * root) };
        (raised, self.power * T::log_of_unit(isa, words), is_under & (root > T::zero()))
    }
}

impl<T: Variate, const MAY_LOWER: bool> Method for Gamma<T, MAY_LOWER> {
    type Value = T;
    const PARAMETERS: usize = 2;
    const WORDS: usize = 4 * T::WORDS;

    #[inline(always)]
    fn new(_: Isa, parameters: &[T]) -> Self {
        let (shape, scale) = (parameters[0], parameters[1]);
        let (d, power) = if shape < T::one() {
            (shape + T::of(2.0 / 3.0), shape.max(T::min_positive_value()).recip())
        } else {
            (shape - T::of(1.0 / 3.0), T::zero())
        };
        Self { d, c: (T::of(3.0) * d.sqrt()).recip(), power, scale }
    }

    #[inline(always)]
    fn attempt(self, isa: Isa, words: &mut Words<'_>) -> (T, bool) {
        let (raised, lowering, accepted) = self.parts(isa, words);
        let variate = if MAY_LOWER { raised * T::fast_exp(isa, lowering) } else { raised };
        (variate * self.scale, accepted)
    }
}

#[derive(Clone, Copy)]
pub(super) struct LogGamma(Gamma<f64, true>);

impl Method for LogGamma {
    type Value = f64;
    const PARAMETERS: usize = 1;
    const WORDS: usize = Gamma::<f64, true>::WORDS;

    #[inline(always)]
    fn new(isa: Isa, parameters: &[f64]) -> Self {
        Self(Gamma::new(isa, &[parameters[0], 1.0]))
    }

    #[inline(always)]
    fn attempt(self, isa: Isa, words: &mut Words<'_>) -> (f64, bool) {
        let (raised, lowering, accepted) = self.0.parts(isa, words);
        (f64::fast_log_unchecked(isa, raised) + lowering, accepted)
    }
}

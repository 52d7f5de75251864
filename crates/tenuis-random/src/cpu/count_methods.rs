//! The two ways to draw a count: inversion for a small mean, and transformed rejection for a large.

use tenuis_core::kernel::simd::{Isa, vectorize};

use super::method::{Batch, Kernel, Method, Words, attempt_all, with_setup};
use super::variates::Variate;
use crate::stream::{BLOCK, LANES};

/// Both ways are dealt alike, so an element does not depend on its neighbours' means.
pub(super) const WORDS: usize = 4;

/// The kernel of a distribution with `N` parameters.
pub(super) fn counts_kernel<C: Counts, const N: usize>() -> Kernel<f64> {
    Kernel { words: WORDS, run: attempt_counts::<C, N> }
}

/// A distribution of counts. As a [`Method`] it serves large means alone.
pub(super) trait Counts: Method<Value = f64> {
    fn is_large(parameters: &[f64]) -> bool;
    fn inversion(isa: Isa, parameters: &[f64]) -> Inversion;
}

/// A batch with both kinds of mean goes through both methods, so that each vectorises.
fn attempt_counts<C: Counts, const N: usize>(mut batch: Batch<'_, f64>) -> bool {
    let all_small = batch.all::<N>(|parameters| !C::is_large(&parameters));
    let all_large = batch.all::<N>(|parameters| C::is_large(&parameters));
    let any_rejected = !all_small && attempt_all::<C>(&mut batch);
    any_rejected | (!all_large && invert_small::<C>(&mut batch))
}

/// A distribution in which `P(k + 1) / P(k) = (top - slope k) / (k + 1)`.
#[derive(Clone, Copy)]
pub(super) struct Inversion {
    pub(super) at_zero: f64,
    pub(super) top: f64,
    pub(super) slope: f64,
    pub(super) counts_down_from: Option<f64>,
    /// If not, the element is left alone.
    pub(super) is_small: bool,
}

/// Takes probabilities off a uniform until it falls within one, for [`LANES`] elements in step.
///
/// It rejects the few uniforms that rounding leaves above the sum of all probabilities.
fn invert_small<C: Counts>(batch: &mut Batch<'_, f64>) -> bool {
    /// A small mean leaves less than 10⁻²⁹ beyond this.
    const MAX_COUNT: u32 = 64;
    let (len, parameters, planes) = (batch.len, batch.parameters, batch.planes);
    let (values, rejected) = (&mut *batch.values, &mut *batch.rejected);
    vectorize(
        #[inline(always)]
        move |isa| {
            let (planes, mut any_rejected) = (&planes[..WORDS], false);
            with_setup!(parameters, C::PARAMETERS, C::inversion, isa, |inversion| {
                for group in 0..len.div_ceil(LANES).min(BLOCK / LANES) {
                    let [mut rest, mut probability, mut count, mut top, mut slope] =
                        [[0.0; LANES]; 5];
                    for lane in 0..LANES {
                        let (at, own) = (group * LANES + lane, inversion(group * LANES + lane));
                        let unit = f64::unit(&mut Words::new(planes, at));
                        rest[lane] = if own.is_small { unit } else { -1.0 };
                        (probability[lane], top[lane], slope[lane]) =
                            (own.at_zero, own.top, own.slope);
                    }
                    for k in (0..=MAX_COUNT).map(f64::from) {
                        let (inverse, mut going_on) = ((k + 1.0).recip(), 0_u64);
                        for lane in 0..LANES {
                            rest[lane] -= probability[lane];
                            probability[lane] *= (top[lane] - slope[lane] * k) * inverse;
                            count[lane] += if rest[lane] >= 0.0 { 1.0 } else { 0.0 };
                            going_on |= u64::from(rest[lane] >= 0.0);
                        }
                        if going_on == 0 {
                            break;
                        }
                    }
                    for lane in 0..LANES {
                        let (at, own) = (group * LANES + lane, inversion(group * LANES + lane));
                        if own.is_small {
                            let count = count[lane];
                            values[at] = own.counts_down_from.map_or(count, |last| last - count);
                            rejected[at] = rest[lane] >= 0.0;
                            any_rejected |= rejected[at];
                        }
                    }
                }
            });
            any_rejected
        },
    )
}

/// The hat of transformed rejection, with Hörmann's letters.
#[derive(Clone, Copy)]
pub(super) struct Hat {
    pub(super) a: f64,
    pub(super) b: f64,
    pub(super) centre: f64,
    pub(super) height: f64,
}

impl Hat {
    /// A count, and a uniform height under the hat there.
    #[inline(always)]
    pub(super) fn propose(self, words: &mut Words<'_>) -> (f64, f64) {
        self.at(f64::unit(words) - 0.5, f64::positive_unit(words))
    }

    #[inline(always)]
    pub(super) fn at(self, u: f64, v: f64) -> (f64, f64) {
        let steepness = (0.5 - u.abs()).recip();
        let k = ((2.0 * self.a * steepness + self.b) * u + self.centre).floor();
        (k, v * self.height / (self.a * steepness * steepness + self.b))
    }
}

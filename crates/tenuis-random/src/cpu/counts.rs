//! The samplers of counts.
//!
//! A small mean is drawn by inversion, and a large one by Hörmann's transformed rejection, from
//! "The transformed rejection method for generating Poisson random variables" and "The generation
//! of binomial random variates". Their tests of acceptance are rewritten here in terms of the
//! distance from the mean: as differences of log-factorials they lose every digit at a mean of
//! 10¹⁴.

use std::f64::consts::TAU;

use tenuis_core::kernel::simd::Isa;
use tenuis_dense::kernel::math::Real;

use super::count_methods::{Counts, Hat, Inversion, WORDS};
use super::method::{Method, Words};
use super::variates::{Variate, polynomial};

/// The mean from which the hats of the rejection methods hold.
const LARGE_MEAN: f64 = 10.0;

#[derive(Clone, Copy)]
pub(super) struct Bernoulli(f64);

impl Method for Bernoulli {
    type Value = f64;
    const PARAMETERS: usize = 1;
    const WORDS: usize = 2;

    #[inline(always)]
    fn new(_: Isa, parameters: &[f64]) -> Self {
        Self(parameters[0])
    }

    #[inline(always)]
    fn attempt(self, _: Isa, words: &mut Words<'_>) -> (f64, bool) {
        (if f64::unit(words) < self.0 { 1.0 } else { 0.0 }, true)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Poisson {
    rate: f64,
    inverse_rate: f64,
    hat: Hat,
}

impl Counts for Poisson {
    #[inline(always)]
    fn is_large(parameters: &[f64]) -> bool {
        parameters[0] >= LARGE_MEAN
    }

    #[inline(always)]
    fn inversion(isa: Isa, parameters: &[f64]) -> Inversion {
        let (rate, is_small) = (parameters[0], !Self::is_large(parameters));
        let at_zero = f64::fast_exp(isa, -rate);
        Inversion { at_zero, top: rate, slope: 0.0, counts_down_from: None, is_small }
    }
}

impl Method for Poisson {
    type Value = f64;
    const PARAMETERS: usize = 1;
    const WORDS: usize = WORDS;

    #[inline(always)]
    fn new(_: Isa, parameters: &[f64]) -> Self {
        let rate = parameters[0];
        let b = 0.931 + 2.53 * rate.sqrt();
        // The paper's hat dips up to 0.6% below the probabilities at rates under 2,000.
        let height = 1.01 * (1.1239 + 1.1328 / (b - 3.4));
        let hat = Hat { a: -0.059 + 0.02483 * b, b, centre: rate + 0.43, height };
        Self { rate, inverse_rate: rate.recip(), hat }
    }

    #[inline(always)]
    fn attempt(self, isa: Isa, words: &mut Words<'_>) -> (f64, bool) {
        let (k, height) = self.hat.propose(words);
        // With `z = k + 1`, `ln P(k) = z - rate - k ln(z / rate) - stirling(z) - ln(2πz) / 2`.
        let (z, excess) = (k + 1.0, k + 1.0 - self.rate);
        let surplus = excess * self.inverse_rate;
        // The last term makes up for the rounding of `ratio`.
        let (ratio, inverse) = (1.0 + surplus, self.rate * z.recip());
        let log_ratio = f64::fast_log_unchecked(isa, ratio) + (surplus - (ratio - 1.0)) * inverse;
        let bound = excess - k * log_ratio - stirling(isa, z);
        let log_height = 0.5 * f64::fast_log_unchecked(isa, height * height * TAU * z);
        (k, (k >= 0.0) & (log_height <= bound))
    }
}

/// It counts the rarer of the two outcomes.
#[derive(Clone, Copy)]
pub(super) struct Binomial {
    trials: f64,
    odds: f64,
    mode: f64,
    stirling_at_mode: f64,
    hat: Hat,
    is_mirrored: bool,
}

impl Counts for Binomial {
    #[inline(always)]
    fn is_large(parameters: &[f64]) -> bool {
        parameters[0] * rarer(parameters[1]) >= LARGE_MEAN
    }

    #[inline(always)]
    fn inversion(isa: Isa, parameters: &[f64]) -> Inversion {
        let (trials, p) = (parameters[0], rarer(parameters[1]));
        let odds = p / (1.0 - p);
        Inversion {
            at_zero: f64::fast_exp(isa, trials * f64::fast_log1p(isa, -p)),
            top: trials * odds,
            slope: odds,
            counts_down_from: (parameters[1] > 0.5).then_some(trials),
            is_small: !Self::is_large(parameters),
        }
    }
}

impl Method for Binomial {
    type Value = f64;
    const PARAMETERS: usize = 2;
    const WORDS: usize = WORDS;

    #[inline(always)]
    fn new(isa: Isa, parameters: &[f64]) -> Self {
        let (trials, p) = (parameters[0], rarer(parameters[1]));
        let std = (trials * p * (1.0 - p)).sqrt();
        let b = 1.15 + 2.53 * std;
        let (a, height) = (-0.0873 + 0.0248 * b + 0.01 * p, (2.83 + 5.1 / b) * std);
        let mode = ((trials + 1.0) * p).floor();
        Self {
            trials,
            odds: p / (1.0 - p),
            mode,
            stirling_at_mode: stirling(isa, mode + 1.0) + stirling(isa, trials - mode + 1.0),
            hat: Hat { a, b, centre: trials * p + 0.5, height },
            is_mirrored: parameters[1] > 0.5,
        }
    }

    #[inline(always)]
    fn attempt(self, isa: Isa, words: &mut Words<'_>) -> (f64, bool) {
        let (k, height) = self.hat.propose(words);
        let (excess, others) = (k - self.mode, self.trials - k);
        let (below, above) = (self.mode + 1.0, self.trials - self.mode + 1.0);
        // `ln(P(k) / P(mode))`.
        let bound = excess * f64::fast_log(isa, self.odds * (others + 1.0) / (k + 1.0))
            - (below - 0.5) * f64::fast_log1p(isa, excess / below)
            - (above - 0.5) * f64::fast_log1p(isa, -excess / above)
            + (self.stirling_at_mode - stirling(isa, k + 1.0) - stirling(isa, others + 1.0));
        let accepted = (k >= 0.0) & (others >= 0.0) & (f64::fast_log(isa, height) <= bound);
        (if self.is_mirrored { others } else { k }, accepted)
    }
}

#[inline(always)]
fn rarer(p: f64) -> f64 {
    p.min(1.0 - p)
}

/// What Stirling's formula lacks of `ln Γ(z)`, within 2·10⁻¹⁴ for a whole `z ≥ 1`.
///
/// The polynomial interpolates at 1, 2, 3, 4, 5, 7, 11 and 30, so small counts need no table.
#[inline(always)]
fn stirling(isa: Isa, z: f64) -> f64 {
    const FIT: [f64; 8] = [
        0.08333333333328381,
        -0.002777777721843631,
        0.0007936397095018346,
        -0.0005944369423875534,
        0.000815151424334656,
        -0.0014637030314688362,
        0.0020507916816139495,
        -0.0010955316577069708,
    ];
    let inverse = z.recip();
    inverse * polynomial(isa, inverse * inverse, FIT)
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{self as reference, Discrete};
    use statrs::function::factorial::ln_factorial;
    use tenuis_core::kernel::simd::vectorize;

    use super::*;

    /// Rejection is exact only if this holds. A fit to draws is too blunt to see a small dip.
    fn covers(hat: Hat, density: impl Fn(u64) -> f64) -> bool {
        let tops = (-4999..5000).map(|step| hat.at(f64::from(step) * 1e-4, 1.0));
        tops.filter(|&(k, _)| k >= 0.0).all(|(k, top)| density(k as u64) <= top)
    }

    #[test]
    fn the_hats_cover_the_probabilities() {
        for mean in (0..60).map(|step| LARGE_MEAN * 1.002_f64.powi(step * step)).chain([14.05]) {
            let poisson = reference::Poisson::new(mean).unwrap();
            let hat = vectorize(|isa| Poisson::new(isa, &[mean])).hat;
            assert!(covers(hat, |k| poisson.pmf(k)), "rate {mean}");
            for p in [0.5, 0.01] {
                let trials = (mean / p).ceil();
                let binomial = reference::Binomial::new(p, trials as u64).unwrap();
                let method = vectorize(|isa| Binomial::new(isa, &[trials, p]));
                let at_mode = binomial.pmf(method.mode as u64);
                assert!(covers(method.hat, |k| binomial.pmf(k) / at_mode), "{trials} of {p}");
            }
        }
    }

    #[test]
    fn stirling_completes_the_formula() {
        for whole in 1..40_u32 {
            let z = f64::from(whole);
            let formula = (z - 0.5) * z.ln() - z + 0.5 * TAU.ln();
            let error =
                formula + vectorize(|isa| stirling(isa, z)) - ln_factorial((whole - 1).into());
            assert!(error.abs() < 1e-13, "{z}: {error}");
        }
    }
}

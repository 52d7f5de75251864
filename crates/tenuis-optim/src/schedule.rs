//! Learning rates that change as a run goes on.

use std::f64::consts::PI;
use std::fmt;
use std::sync::Arc;

/// A factor for the learning rates, by the number of steps that an optimizer has taken.
///
/// ```
/// use tenuis_optim::{Adam, Optimizer, Schedule};
///
/// let schedule = Schedule::cosine(1000, 0.0).after_warm_up(4);
/// assert_eq!([0, 3, 4, 1004].map(|steps| schedule.factor(steps)), [0.25, 1.0, 1.0, 0.0]);
/// let optimizer = Adam::new(1e-3).schedule(schedule);
/// ```
#[derive(Clone)]
pub struct Schedule(Arc<dyn Fn(u64) -> f64 + Send + Sync>);

impl Schedule {
    /// Any function of the steps taken so far. A step refuses a factor that is negative or not
    /// finite.
    pub fn from_fn(factor: impl Fn(u64) -> f64 + Send + Sync + 'static) -> Self {
        Self(Arc::new(factor))
    }

    /// Rises evenly from `1 / steps` to 1 in so many steps, and stays there.
    pub fn warm_up(steps: u64) -> Self {
        Self::from_fn(|_| 1.0).after_warm_up(steps)
    }

    /// Falls along half a cosine from 1 to `last` in so many steps, and stays there.
    pub fn cosine(steps: u64, last: f64) -> Self {
        Self::from_fn(move |taken| {
            let progress = (taken as f64 / steps as f64).min(1.0);
            last + (1.0 - last) * (1.0 + (PI * progress).cos()) / 2.0
        })
    }

    /// Starts at 1, and is multiplied by `factor` after each `period` of steps.
    pub fn step(period: u64, factor: f64) -> Self {
        Self::from_fn(move |taken| factor.powf((taken as f64 / period as f64).floor()))
    }

    /// Rises evenly to this schedule's first factor in so many steps, and then starts it.
    #[must_use]
    pub fn after_warm_up(self, steps: u64) -> Self {
        Self::from_fn(move |taken| match taken.checked_sub(steps) {
            Some(since) => self.factor(since),
            None => self.factor(0) * (taken + 1) as f64 / steps as f64,
        })
    }

    /// The factor of the step that follows so many.
    pub fn factor(&self, steps: u64) -> f64 {
        self.0(steps)
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schedule").finish_non_exhaustive()
    }
}

//! The distributions over rows of classes, in terms of the samplers.

use tenuis_core::Shape;
use tenuis_core::device::Sampler;
use tenuis_dense::prelude::*;

use super::check::ensure_all;
use super::job::{Job, Packed, between};
use crate::cpu::sorting_order;

fn last_len(shape: &[usize]) -> usize {
    shape[shape.len() - 1]
}

impl Job {
    /// A draw with the batch's axes, then `lens`.
    fn with_samples(mut self, lens: &[usize]) -> Self {
        self.result.shape = self.batch().iter().chain(lens).copied().collect();
        self
    }

    /// A parameter whose last axis is the result's, repeated along the axes of the samples.
    fn spread_rows(&self, rows: &Dense) -> Result<Dense> {
        let mut spread = rows.clone();
        for _ in self.batch_rank + 1..self.result.shape.len() {
            spread = spread.unsqueeze(-2)?;
        }
        Ok(spread)
    }

    /// A row of weights for each element of the batch.
    fn weights(&self, weights: &Dense) -> Result<Dense> {
        let shape: Shape = self.batch().iter().chain(weights.shape().last()).copied().collect();
        weights.broadcast_to(shape)
    }

    pub(super) fn dirichlet(&self, concentrations: &Dense) -> Result<Dense> {
        let logs =
            self.part(0, DType::F64).elementwise().log_gamma(&self.spread_rows(concentrations)?)?;
        self.finish(&logs.softmax(-1)?, self.range().least_positive, 1.0)
    }

    pub(super) fn choice(&self, weights: &Dense, sum_tolerance: f64) -> Result<Dense> {
        let compute =
            if weights.dtype().is_float() { weights.dtype().widened() } else { DType::F64 };
        let sampler = Sampler::Class { classes: last_len(weights.shape()), sum_tolerance };
        let weights = Packed::Array(self.weights(weights)?.packed(compute)?.into_owned());
        let classes = self.part(0, DType::I64);
        classes
            .run_packed(sampler, compute, &[weights], between(0, i64::MAX))?
            .cast(self.result.dtype)
    }

    /// Each class waits an exponential time at the rate of its weight, and the earliest win.
    pub(super) fn distinct_choice(&self, weights: &Dense) -> Result<Dense> {
        let (wanted, candidates) = (self.repeat(), weights.count_nonzero(-1)?);
        let given = [("the number of positive weights", &candidates)];
        ensure_all(&candidates.greater_equal(wanted)?, &given, |_| {
            format!("{wanted} distinct classes are to be drawn")
        })?;
        let classes = last_len(weights.shape());
        let waits =
            self.part(0, DType::F64).with_samples(&[classes]).exponential(&Dense::new(1.0)?)?;
        let earliness = weights.cast(DType::F64)?.log()?.try_sub(waits.log()?)?;
        let (_, winners) = earliness.top_k(wanted.min(classes), -1)?;
        winners.reshape(self.result.shape.clone())?.cast(self.result.dtype)
    }

    /// Shares the trials between two halves of the classes by a binomial draw, and so on down.
    pub(super) fn class_counts(&self, trials: &Dense, weights: &Dense) -> Result<Dense> {
        let (shape, classes) = (&self.result.shape, last_len(weights.shape()));
        let last = shape.len() - 1;
        let weights = self.spread_rows(&weights.cast(DType::F64)?)?;
        let mut padding = vec![(0, 0); weights.ndim()];
        padding[weights.ndim() - 1].1 = classes.next_power_of_two() - classes;
        let (mut totals, mut shares) = (weights.pad(padding, 0)?, Vec::new());
        while last_len(totals.shape()) > 1 {
            let halves = totals.chunk(2, -1)?;
            totals = halves[0].try_add(&halves[1])?;
            shares.push(totals.greater(0)?.if_else(halves[0].try_div(&totals)?, 0)?);
        }
        let trials = self.spread_rows(&trials.cast(DType::F64)?.unsqueeze(-1)?)?;
        let mut counts = trials.broadcast_to(shape.clone().with(last, 1))?;
        for (level, share) in (0..).zip(shares.iter().rev()) {
            let mut split = self.part(level, DType::F64).elementwise();
            split.result.shape = counts.shape().into();
            let first = split.binomial(&counts, share)?;
            counts = Dense::concat(&[&first, &counts.try_sub(&first)?], -1)?;
        }
        counts.narrow(0, classes, -1)?.copied(self.result.dtype)
    }

    /// The order that sorts 64-bit random keys.
    pub(super) fn permutation(&self) -> Result<Dense> {
        let (job, any) = (self.part(0, DType::I64), Dense::new(0_i64)?);
        let keys =
            job.run(Sampler::Integer, DType::I64, &[&any, &any], between(i64::MIN, i64::MAX))?;
        let order = if keys.device().is_cpu() && keys.ndim() == 1 {
            Dense::compute(job.result, |out| sorting_order(keys.as_slice()?, out.as_mut_slice()))?
        } else {
            keys.argsort(-1)?
        };
        order.cast(self.result.dtype)
    }
}

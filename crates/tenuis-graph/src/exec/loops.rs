//! Running a loop: as a flat program if it has one, and else step by step, on any device and
//! format.

use std::sync::Arc;

use tenuis_autograd::Tensor;
use tenuis_autograd::backend::{Accumulator, Contribution};
use tenuis_core::Result;
use tenuis_sparse::backend::Signature;
use tenuis_sparse::prelude::*;

use super::flat::{Flat, Outcome, Shares, StepRange};
use super::plan::{Plan, Values};
use super::profile::Clock;
use super::recompute::{Checkpoints, Recomputer};
use super::value::{Rows, Value, total};
use crate::ir::{Gather, Loop, LoopSchedule, Stop};
use crate::passes::only_outputs;
use crate::{Options, Pass};

pub(super) struct LoopPlan {
    pub(super) name: &'static str,
    schedule: LoopSchedule,
    carried: usize,
    /// The signature of a row of each scanned array.
    rows: Vec<Signature>,
    gathered: Vec<Gather>,
    code: Code,
}

enum Code {
    Flat(Box<Flat>),
    Shares(Shares),
    Stepwise(Arc<Stepwise>),
}

struct Stepwise {
    test: Option<Plan>,
    body: Plan,
}

/// What all steps of one run of a loop share.
pub(super) struct Run {
    plan: Arc<LoopPlan>,
    code: Arc<Stepwise>,
    scanned: Vec<Value>,
    captured: Vec<Value>,
    /// The most steps.
    limit: usize,
}

impl LoopPlan {
    pub(super) fn new(it: &Loop, options: Options) -> Result<Self> {
        let test = it.test().map(|test| only_outputs(&it.body, &[test]));
        let body = only_outputs(&it.body, &it.body.outputs[..it.carried + it.gathered.len()]);
        let flat = options.has(Pass::Flatten).then(|| Flat::new(it, test.as_ref(), &body, options));
        let code = match flat.transpose()?.flatten() {
            Some(flat) if let Some(shares) = Shares::new(it, &body, &flat, options)? => {
                Code::Shares(shares)
            }
            Some(flat) => Code::Flat(Box::new(flat)),
            None => {
                let test = test.map(|test| Plan::new(test, options)).transpose()?;
                Code::Stepwise(Arc::new(Stepwise { test, body: Plan::new(body, options)? }))
            }
        };
        Ok(Self {
            name: it.name(),
            schedule: it.schedule,
            carried: it.carried,
            rows: it.body.values[it.carried..][..it.scanned].to_vec(),
            gathered: it.gathered.clone(),
            code,
        })
    }

    /// Its name in a profile.
    pub(super) fn label(&self) -> &str {
        if matches!(self.code, Code::Shares(_)) { "shared foreach" } else { self.name }
    }

    pub(super) fn run(
        self: &Arc<Self>,
        operands: Values,
        results: &[Signature],
        clock: &mut Clock,
    ) -> Result<Values> {
        let mut operands = operands.into_iter();
        let state: Values = operands.by_ref().take(self.carried).collect();
        let scanned: Vec<_> = operands.by_ref().take(self.rows.len()).collect();
        let mut captured: Vec<_> = operands.collect();
        let count = captured.pop_if(|_| self.schedule.stop == Stop::Count);
        let count = count.map(|count| count.into_array()?.item::<i64>()).transpose()?;
        let limit =
            count.map_or(usize::MAX, |count| count.max(0) as usize).min(self.schedule.steps);
        let due = &results[1 + self.carried..];
        let (steps, state, gathered) = match &self.code {
            Code::Flat(flat) => {
                let range = StepRange { limit, has_test: self.schedule.stop == Stop::Test };
                self.sorted(flat.run(range, state, &scanned, captured)?, due)
            }
            Code::Shares(shares) => self.sorted(shares.run(limit, state, &scanned, captured)?, due),
            Code::Stepwise(code) => {
                let (plan, code) = (Arc::clone(self), Arc::clone(code));
                Run { plan, code, scanned, captured, limit }.finish(state, due, clock)?
            }
        };
        Ok([Value::Array(Array::new(steps as i64)?)]
            .into_iter()
            .chain(state)
            .chain(gathered)
            .collect())
    }

    /// What a flat program gave, in the order of the results.
    fn sorted(&self, outcome: Outcome, due: &[Signature]) -> (usize, Values, Values) {
        let mut states = outcome.states.into_iter().map(Value::Array);
        let (state, mut stacked) =
            (states.by_ref().take(self.carried).collect(), outcome.stacked.into_iter());
        let gathered = self.gathered.iter().zip(due).filter_map(|(how, due)| match how {
            Gather::Summed => states.next(),
            _ => stacked.next().map(|rows| Value::stack(due, Rows::Joined(rows))),
        });
        (outcome.steps, state, gathered.collect())
    }
}

impl Run {
    /// Turns the number of a step into that of its row, or back.
    pub(super) fn row_of(&self, step: usize) -> usize {
        if self.plan.schedule.is_reversed { self.limit - 1 - step } else { step }
    }

    fn inputs(&self, step: usize, mut inputs: Values) -> Result<Values> {
        for (whole, row) in self.scanned.iter().zip(&self.plan.rows) {
            inputs.push(whole.row(self.row_of(step), row)?);
        }
        inputs.extend(self.captured.iter().cloned());
        Ok(inputs)
    }

    /// Replaces the state by the next one, and gives the values to gather.
    pub(super) fn step(
        &self,
        step: usize,
        state: &mut Values,
        clock: &mut Clock,
    ) -> Result<Values> {
        *state = self.code.body.run(self.inputs(step, std::mem::take(state))?, clock)?;
        Ok(state.drain(self.plan.carried..).collect())
    }

    fn goes_on(&self, step: usize, state: &Values, clock: &mut Clock) -> Result<bool> {
        match &self.code.test {
            Some(test) if step < self.limit => {
                test.run(self.inputs(step, state.clone())?, clock)?.remove(0).into_array()?.item()
            }
            _ => Ok(step < self.limit),
        }
    }

    /// The number of steps, the last state, and what was gathered.
    fn finish(
        self,
        mut state: Values,
        due: &[Signature],
        clock: &mut Clock,
    ) -> Result<(usize, Values, Values)> {
        let plan = Arc::clone(&self.plan);
        let mut checkpoints =
            plan.gathered.contains(&Gather::Recomputed).then(Checkpoints::default);
        let mut piles: Vec<(Vec<Value>, Accumulator<Tensor>)> =
            plan.gathered.iter().map(|_| Default::default()).collect();
        let mut steps = 0;
        while self.goes_on(steps, &state, clock)? {
            checkpoints.iter_mut().for_each(|checkpoints| checkpoints.offer(steps, &state));
            let values = self.step(steps, &mut state, clock)?;
            for (((list, sum), how), value) in piles.iter_mut().zip(&plan.gathered).zip(values) {
                match how {
                    Gather::Stacked => list.try_reserve(1).map(|()| list.push(value))?,
                    Gather::Recomputed => {}
                    Gather::Summed => sum.add(Contribution::Whole(value.into_array()?.into()))?,
                }
            }
            steps += 1;
        }
        let recomputer =
            checkpoints.map(|checkpoints| Arc::new(Recomputer::new(self, checkpoints, steps)));
        let gathered = piles.into_iter().zip(due).enumerate().map(|(position, (pile, due))| {
            let (mut list, sum) = pile;
            Ok(match (plan.gathered[position], &recomputer) {
                (Gather::Summed, _) => Value::Array(total(sum, due)?),
                (Gather::Recomputed, Some(recomputer)) => {
                    Value::stack(due, Rows::Recomputed(Arc::clone(recomputer), position))
                }
                _ => {
                    if plan.schedule.is_reversed {
                        list.reverse();
                    }
                    Value::stack(due, Rows::Listed(list))
                }
            })
        });
        Ok((steps, state, gathered.collect::<Result<_>>()?))
    }
}

//! The values of a loop's steps, computed again from a few saved states when they are read.

use std::sync::{Mutex, PoisonError};

use tenuis_core::Result;

use super::loops::Run;
use super::plan::Values;
use super::profile::Clock;
use super::value::Value;

/// The state before every `2^spacing`th step. The spacing grows with the loop, whose length may be
/// unknown, so that both the gaps and the number of states stay near its square root.
#[derive(Default)]
pub(super) struct Checkpoints {
    spacing: u32,
    states: Vec<Values>,
}

impl Checkpoints {
    pub(super) fn offer(&mut self, step: usize, state: &Values) {
        if step.trailing_zeros() < self.spacing {
            return;
        }
        self.states.push(state.clone());
        if self.states.len() > 2 << self.spacing {
            self.states = std::mem::take(&mut self.states).into_iter().step_by(2).collect();
            self.spacing += 1;
        }
    }
}

/// Runs the steps between two checkpoints again, and keeps the values of the latest such segment.
pub(crate) struct Recomputer {
    run: Run,
    checkpoints: Checkpoints,
    steps: usize,
    /// The checkpoint that was last run from, and what each step up to the next one gave.
    segment: Mutex<(usize, Vec<Values>)>,
}

impl Recomputer {
    pub(super) fn new(run: Run, checkpoints: Checkpoints, steps: usize) -> Self {
        Self { run, checkpoints, steps, segment: Mutex::default() }
    }

    pub(super) fn steps(&self) -> usize {
        self.steps
    }

    /// A row of the value that is gathered at position `output`.
    pub(super) fn row(&self, row: usize, output: usize) -> Result<Value> {
        let (step, Checkpoints { spacing, states }) = (self.run.row_of(row), &self.checkpoints);
        let (checkpoint, first) = (step >> spacing, step >> spacing << spacing);
        let (held, values) = &mut *self.segment.lock().unwrap_or_else(PoisonError::into_inner);
        if *held != checkpoint || values.is_empty() {
            values.clear();
            let mut state = states[checkpoint].clone();
            let steps = (first..self.steps).take(1 << spacing);
            *values = steps
                .map(|step| self.run.step(step, &mut state, &mut Clock::off()))
                .collect::<Result<_>>()?;
            *held = checkpoint;
        }
        Ok(values[step - first][output].clone())
    }
}

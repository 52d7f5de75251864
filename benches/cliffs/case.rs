//! One row in one scene, forward or with its gradient, and our side of timing it.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tenuis::CustomOp;
use tenuis::prelude::*;

use crate::operands::{FIXED, Operands};
use crate::rows::{self, Output, Row, Table};
use crate::scene::{Scene, Variant};

#[derive(Clone, Copy)]
pub(crate) struct Case {
    pub(crate) table: &'static Table,
    pub(crate) row: &'static Row,
    pub(crate) scene: Scene,
    pub(crate) with_gradient: bool,
}

impl Case {
    pub(crate) fn all_in(scene: Scene) -> impl Iterator<Item = Self> {
        let tables = rows::tables().filter(move |table| table.formats.contains(&scene.format));
        let rows = tables.flat_map(|table| table.rows.iter().map(move |row| (table, row)));
        rows.filter(move |(_, row)| scene.is_met_by(row.name)).flat_map(move |(table, row)| {
            [false, true].map(|with_gradient| Self { table, row, scene, with_gradient })
        })
    }

    pub(crate) fn is_picked_by(&self, filters: &[String]) -> bool {
        let name = self.to_string();
        let has_word = |word| name.split(' ').any(|own| own == word);
        filters.is_empty() || filters.iter().any(|filter| filter.split_whitespace().all(has_word))
    }

    /// How long each side runs in one round.
    pub(crate) fn budget(&self) -> Duration {
        Duration::from_millis(if self.scene.is_large { 6 } else { 1 })
    }

    /// Whether each call gets its own copy of an operand, which has cached nothing.
    fn copies(&self, at: usize, operand: &Tensor) -> bool {
        operand.is_sparse() && !self.table.reuses_patterns && !(self.row.writes && at == 0)
    }

    /// Our call, unless this is the gradient of an operation that has none.
    pub(crate) fn prepare(&self, operands: &mut Operands) -> Result<Option<Call>> {
        let operands = self.row.operands.iter().map(|name| operands.get(name));
        let mut call = Call { case: *self, operands: operands.collect::<Result<_>>()? };
        if self.with_gradient && self.row.writes {
            return Ok(None);
        }
        call.renew(true)?;
        let is_idle = self.with_gradient
            && !(self.row.ours)(&mut call.operands)?.tensors().iter().any(Tensor::requires_grad);
        Ok((!is_idle).then_some(call))
    }

    /// Checks that a peer computes what we do, by the sums of the results' magnitudes.
    pub(crate) fn check(&self, ours: f64, theirs: f64, peer: &str) -> Result<()> {
        let is_half = matches!(self.scene.variant, Variant::F16 | Variant::Bf16);
        let tolerance = if is_half { 0.05 } else { 2e-3 } * (1.0 + theirs);
        let is_exempt = !self.table.is_checked || self.with_gradient;
        ensure!(is_exempt || (ours - theirs).abs() <= tolerance, "{ours}, but {peer} has {theirs}");
        Ok(())
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = if self.scene.is_large { "large" } else { "small" };
        let pass = if self.with_gradient { "gradient" } else { "forward" };
        write!(f, "{} {} {size} {pass}", self.row.name, self.scene.format.name())
    }
}

pub(crate) struct Call {
    case: Case,
    operands: Vec<Tensor>,
}

impl Call {
    /// The sum of the magnitudes of the results.
    pub(crate) fn total(&mut self) -> Result<f64> {
        let output = self.run()?;
        let results = if self.case.row.writes { &self.operands[..1] } else { output.tensors() };
        let mut total = if let Output::Number(number) = output { number.abs() } else { 0.0 };
        for result in results {
            let values =
                if result.is_sparse() { result.coalesce()?.values()? } else { result.clone() };
            total += values.abs()?.cast(DType::F64)?.sum(..)?.item::<f64>()?;
        }
        Ok(total)
    }

    /// The median seconds of a call in one round, whose results are dropped inside the timing. Quick
    /// calls are timed together, as the peers' are, since reading the clock is slow.
    pub(crate) fn time(&mut self) -> Result<f64> {
        let (budget, mut calls) = (self.case.budget(), 1);
        let is_renewed =
            (0..self.operands.len()).any(|at| self.case.copies(at, &self.operands[at]));
        tenuis_benches::round(budget, || {
            self.renew(false)?;
            let start = Instant::now();
            (0..calls).try_for_each(|_| self.run().map(drop))?;
            let each = start.elapsed() / calls;
            if !is_renewed {
                calls = (budget.div_duration_f64(each) / 20.0).clamp(1.0, 1000.0) as u32;
            }
            Ok(each)
        })
    }

    fn run(&mut self) -> Result<Output> {
        let output = (self.case.row.ours)(&mut self.operands)?;
        if self.case.with_gradient {
            let results = Vec::from_iter(output.tensors().iter().filter(|y| y.requires_grad()));
            let gradients = Tensor::custom(Seed, &results)?[0].backward()?;
            for operand in &self.operands {
                gradients.try_get(operand)?;
            }
        }
        Ok(output)
    }

    /// Makes parameters of the operands, and copies those that no earlier call may have touched.
    fn renew(&mut self, is_first: bool) -> Result<()> {
        let Case { row, with_gradient, .. } = self.case;
        for (at, (operand, name)) in self.operands.iter_mut().zip(row.operands).enumerate() {
            let is_target = is_first && row.writes && at == 0;
            let is_copied = is_target || self.case.copies(at, operand);
            if is_copied {
                *operand = operand.deep_copy()?;
            }
            let is_free = operand.dtype().is_float() && !name.starts_with(FIXED);
            if with_gradient && is_free && (is_first || is_copied) {
                *operand = Tensor::param(operand.detach());
            }
        }
        Ok(())
    }
}

/// Starts a backward pass with each result as its own gradient, so that no loss is timed.
struct Seed;

impl CustomOp for Seed {
    fn forward(&self, _: &[&Array]) -> tenuis::Result<Vec<Array>> {
        Ok(vec![Array::new(0.0_f32)?])
    }

    fn backward<V: Ops>(&self, results: &[V], _: &[V], _: &[V]) -> tenuis::Result<Vec<Option<V>>> {
        Ok(results.iter().map(|result| Some(result.detach())).collect())
    }
}

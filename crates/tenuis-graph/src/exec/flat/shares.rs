//! A flat loop whose batch is shared out: each thread takes its rows through all the steps.
//!
//! The threads then meet once and not at each product, and share the elementwise work too.

use std::ops::Range;

use tenuis_core::Result;
use tenuis_core::backend::element_count;
use tenuis_core::kernel::parallel::{self, TASK_COST};
use tenuis_core::kernel::tuning::{L2_BYTES, PRODUCTS_PER_ADDITION};
use tenuis_dense::backend::Type;
use tenuis_sparse::prelude::*;

use super::instruction::{Slot, packed};
use super::run::{Rows, room};
use super::{Flat, Outcome};
use crate::exec::Value;
use crate::exec::plan::Values;
use crate::ir::{Body, Gather, Loop, Op, Stop};
use crate::passes::Batch;
use crate::{Options, Pass};

/// A share has at least so many rows, which fill most of a product's register tile, and so many
/// elements in its largest output. Machine code is quicker for fewer.
const FEWEST_ROWS: usize = 4;
const FEWEST_ELEMENTS: usize = 256;

/// Each thread reads all the weights in each step. Larger ones are better shared out themselves.
const LARGEST_WEIGHTS: usize = 2 * L2_BYTES;

pub(in crate::exec) struct Shares {
    batch: Batch,
    shares: Vec<(Range<usize>, Flat)>,
    /// The type of a row of each stack.
    stacked: Vec<Type>,
}

impl Shares {
    /// The programs of a loop with this step, if its batch can be shared out and that gains.
    pub(in crate::exec) fn new(it: &Loop, step: &Body, options: Options) -> Result<Option<Self>> {
        let only_stacks = it.gathered.iter().all(|how| *how == Gather::Stacked);
        let is_plain = it.schedule.stop == Stop::Never && only_stacks;
        let Some(batch) = is_plain.then(|| Batch::of(step, it.carried)).flatten() else {
            return Ok(None);
        };
        let count = match most_shares(step, it.schedule.steps, batch.len) {
            most @ 2.. => most.min(parallel::threads()),
            _ => 1,
        };
        if count == 1 {
            return Ok(None);
        }
        let mut shares = Vec::new();
        for number in 0..count {
            let rows = batch.len * number / count..batch.len * (number + 1) / count;
            let own = batch.narrowed(step, rows.clone())?;
            let Some(flat) = Flat::new(it, None, &own, options.without(Pass::Jit))? else {
                return Ok(None);
            };
            shares.push((rows, flat));
        }
        let stacked = step.output_signatures().skip(it.carried).map(|row| row.ty.clone());
        Ok(Some(Self { batch, shares, stacked: stacked.collect() }))
    }

    pub(in crate::exec) fn run(
        &self,
        steps: usize,
        state: Values,
        scanned: &[Value],
        captured: Vec<Value>,
    ) -> Result<Outcome> {
        let (of_state, rest) = self.batch.is_cut.split_at(state.len());
        let (of_scanned, of_captured) = rest.split_at(scanned.len());
        let scanned = scanned.iter().map(|whole| packed(whole.head(steps)?));
        let scanned = scanned.collect::<Result<Vec<_>>>()?;
        let rooms = self.stacked.iter().map(|row| room(row, steps));
        let mut rooms = rooms.collect::<Result<Vec<_>>>()?;

        let mut pieces = Vec::from_iter(self.shares.iter().map(|_| Vec::new()));
        for (whole, &is_cut) in scanned.iter().zip(of_scanned) {
            let bytes = whole.flat().as_slice::<u8>();
            let step = bytes.len() / steps;
            for ((rows, _), pieces) in self.shares.iter().zip(&mut pieces) {
                let own = if is_cut { self.bytes(rows, step) } else { 0..step };
                let read = bytes.chunks(step).map(|all| Slot::Read(&all[own.clone()]));
                pieces.push(Vec::from_iter(read));
            }
        }
        for room in &mut rooms {
            let bytes = room.storage_mut()?.as_mut_slice::<u8>();
            let step = bytes.len() / steps;
            let mut rests = Vec::from_iter(bytes.chunks_mut(step));
            for ((rows, _), pieces) in self.shares.iter().zip(&mut pieces) {
                let len = self.bytes(rows, step).len();
                let written = rests.iter_mut().filter_map(|rest| rest.split_off_mut(..len));
                pieces.push(Vec::from_iter(written.map(Slot::Write)));
            }
        }

        let lasts = parallel::map(self.shares.iter().zip(pieces), |((rows, flat), pieces)| {
            let own = |values: &[Value], is_cut: &[bool]| -> Result<Vec<_>> {
                let part = |(x, &is_cut): (Value, &bool)| match is_cut {
                    true => x.into_array()?.narrow(rows.start, rows.len(), 0).map(Value::Array),
                    false => Ok(x),
                };
                values.iter().cloned().zip(is_cut).map(part).collect()
            };
            let (state, captured) = (own(&state, of_state)?, own(&captured, of_captured)?);
            let in_order = |mut list: Vec<_>| -> Rows<'_> {
                if flat.is_reversed {
                    list.reverse();
                }
                Box::new(list.into_iter())
            };
            let pieces = pieces.into_iter().map(in_order).collect();
            parallel::serially(|| flat.run_on(steps, state.into(), pieces, captured))
        });
        let lasts = lasts.into_iter().collect::<Result<Vec<_>>>()?;
        let joined = |(state, &is_cut): (usize, &bool)| match is_cut {
            true => Array::concat(&Vec::from_iter(lasts.iter().map(|last| &last[state])), 0),
            false => Ok(lasts[0][state].clone()),
        };
        let states = of_state.iter().enumerate().map(joined).collect::<Result<_>>()?;
        Ok(Outcome { steps, states, stacked: rooms.into_iter().map(Array::from).collect() })
    }

    /// Where some rows lie in a value of so many bytes.
    fn bytes(&self, rows: &Range<usize>, all: usize) -> Range<usize> {
        let row = all / self.batch.len;
        rows.start * row..rows.end * row
    }
}

/// How many shares would each have enough work.
fn most_shares(step: &Body, steps: usize, rows: usize) -> usize {
    let size = |value: usize| element_count(&step.values[value].ty.shape).unwrap_or(usize::MAX);
    let (mut work, mut weights) = (0_usize, 0_usize);
    for node in &step.nodes {
        let mut terms = 0;
        if let (Op::PanelProduct { .. }, &[_, panels]) = (&node.op, &node.operands[..]) {
            let Type { shape, dtype, .. } = &step.values[panels].ty;
            weights = weights.saturating_add(size(panels).saturating_mul(dtype.size()));
            terms = shape[1];
        }
        let cost = size(node.results.start).saturating_mul(1 + terms / PRODUCTS_PER_ADDITION);
        work = work.saturating_add(cost);
    }
    let largest = step.outputs.iter().map(|&output| size(output)).max().unwrap_or(0);
    let by_work = work.saturating_mul(steps) / (2 * TASK_COST);
    let most = by_work.min(rows / FEWEST_ROWS).min(largest / FEWEST_ELEMENTS);
    if weights <= LARGEST_WEIGHTS { most } else { 1 }
}

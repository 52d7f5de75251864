//! A flat loop whose batch is shared out: each thread takes its rows through all the steps.
//!
//! The threads then meet once and not at each product, and share the elementwise work too.

use std::ops::Range;

use tenuis_core::Result;
use tenuis_core::backend::element_count;
use tenuis_core::kernel::parallel::{self, TASK_COST};
use tenuis_core::kernel::tuning::{L2_BYTES, PRODUCTS_PER_ADDITION};
use tenuis_dense::backend::{Primitive, Type};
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
    /// The programs of a loop with this step, if its batch can be shared out, that gains, and they
    /// give the bits that the program of the `whole` batch gives on one thread.
    pub(in crate::exec) fn new(
        it: &Loop,
        step: &Body,
        whole: &Flat,
        options: Options,
    ) -> Result<Option<Self>> {
        let only_stacks = it.gathered.iter().all(|how| *how == Gather::Stacked);
        let is_plain = it.schedule.stop == Stop::Never && only_stacks;
        let Some(batch) = is_plain.then(|| Batch::of(step, it.carried)).flatten() else {
            return Ok(None);
        };
        let count = match most_shares(step, it.schedule.steps, &batch) {
            most @ 2.. => most.min(parallel::threads()),
            _ => 1,
        };
        if count == 1 || whole.reorders_sums(it.schedule.steps) {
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
        // A stack is joined here once, and not by each thread.
        let [state, captured] = [arrays(state)?, arrays(captured)?];

        let mut pieces = Vec::from_iter(self.shares.iter().map(|_| Vec::new()));
        for (whole, &is_cut) in scanned.iter().zip(of_scanned) {
            let bytes = whole.flat().as_slice::<u8>();
            let step = bytes.len() / steps;
            for ((rows, flat), pieces) in self.shares.iter().zip(&mut pieces) {
                let own = if is_cut { self.bytes(rows, step) } else { 0..step };
                let read = bytes.chunks(step).map(move |all| Slot::Read(&all[own.clone()]));
                pieces.push(in_order(flat, read));
            }
        }
        for room in &mut rooms {
            let bytes = room.storage_mut()?.as_mut_slice::<u8>();
            let step = bytes.len() / steps;
            let mut rests = Vec::from_iter(bytes.chunks_mut(step));
            for ((rows, flat), pieces) in self.shares.iter().zip(&mut pieces) {
                let len = self.bytes(rows, step).len();
                let written = rests.iter_mut().filter_map(|rest| rest.split_off_mut(..len));
                pieces.push(in_order(flat, Vec::from_iter(written).into_iter().map(Slot::Write)));
            }
        }

        let lasts = parallel::map(self.shares.iter().zip(pieces), |((rows, flat), pieces)| {
            let own = |values: &[Array], is_cut: &[bool]| -> Result<Vec<_>> {
                let part = |(x, &is_cut): (&Array, &bool)| match is_cut {
                    true => x.narrow(rows.start, rows.len(), 0).map(Value::Array),
                    false => Ok(Value::Array(x.clone())),
                };
                values.iter().zip(is_cut).map(part).collect()
            };
            let (state, captured) = (own(&state, of_state)?, own(&captured, of_captured)?);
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

fn arrays(values: impl IntoIterator<Item = Value>) -> Result<Vec<Array>> {
    values.into_iter().map(Value::into_array).collect()
}

/// Pieces, one for each step, in the order in which a program takes them.
fn in_order<'a>(
    flat: &Flat,
    pieces: impl DoubleEndedIterator<Item = Slot<'a>> + Send + 'a,
) -> Rows<'a> {
    if flat.is_reversed { Box::new(pieces.rev()) } else { Box::new(pieces) }
}

/// How many shares would each have enough work.
fn most_shares(step: &Body, steps: usize, batch: &Batch) -> usize {
    let size = |value: usize| element_count(&step.values[value].ty.shape).unwrap_or(usize::MAX);
    let (mut work, mut weights) = (0_usize, 0_usize);
    for node in &step.nodes {
        let mut terms = 0;
        if let (Op::PanelProduct { .. }, &[_, panels]) = (&node.op, &node.operands[..]) {
            let Type { shape, dtype, .. } = &step.values[panels].ty;
            weights = weights.saturating_add(size(panels).saturating_mul(dtype.size()));
            terms = shape[1];
        } else if node.op.as_primitive() == Some(&Primitive::MatMul) {
            terms = step.values[node.operands[0]].ty.shape.last().copied().unwrap_or(0);
        }
        let cost = size(node.results.start).saturating_mul(1 + terms / PRODUCTS_PER_ADDITION);
        if batch.is_cut[node.results.start] {
            work = work.saturating_add(cost);
        } else if cost >= 2 * TASK_COST {
            // Each share would repeat what the threads can do together.
            return 1;
        }
    }
    let largest = step.outputs.iter().map(|&output| size(output)).max().unwrap_or(0);
    let by_work = work.saturating_mul(steps) / (2 * TASK_COST);
    let most = by_work.min(batch.len / FEWEST_ROWS).min(largest / FEWEST_ELEMENTS);
    if weights <= LARGEST_WEIGHTS { most } else { 1 }
}

//! Running a flat program.

use std::ops::Range;

use tenuis_autograd::Tensor;
use tenuis_autograd::backend::{Accumulator, Contribution};
use tenuis_core::Result;
use tenuis_core::backend::element_count;
use tenuis_core::kernel::{Buffer, Storage, parallel};
use tenuis_dense::backend::Type;
use tenuis_sparse::prelude::*;

use super::Flat;
use super::arrays::Arrays;
use super::builder::Role;
use super::instruction::{Slot, array_of, execute, packed};
use super::jit::MachineCode;
use crate::exec::Value;
use crate::exec::plan::Values;

/// Each buffer of the arena starts at a cache line.
const LINE: usize = 64;

/// The rows that a loop with a test first makes room for. Each further round doubles them.
const FIRST_ROUND: usize = 16;

/// A sum in the arena takes so many terms, and then joins an [`Accumulator`]. Even in `f32` their
/// rounding errors stay below a relative 10⁻⁴.
const TERMS: usize = 1024;

/// A loop that cannot take this many steps is not worth compiling to machine code.
const LONG_RUN: usize = 32;

/// The steps to take.
#[derive(Clone, Copy)]
pub(in crate::exec) struct StepRange {
    pub(in crate::exec) limit: usize,
    pub(in crate::exec) has_test: bool,
}

/// What a run gives.
pub(in crate::exec) struct Outcome {
    pub(in crate::exec) steps: usize,
    /// The last states, and then the sums.
    pub(in crate::exec) states: Vec<Array>,
    /// Each has a row for each step.
    pub(in crate::exec) stacked: Vec<Array>,
}

/// The pieces of a scanned or a stacked array, in the order in which the steps take them.
pub(super) type Rows<'a> = Box<dyn Iterator<Item = Slot<'a>> + Send + 'a>;

/// The values from outside, as arrays and as the bytes that kernels read.
struct Given {
    captured: Vec<Value>,
    read: Vec<Dense>,
}

impl Flat {
    pub(in crate::exec) fn run(
        &self,
        range: StepRange,
        state: Values,
        scanned: &[Value],
        captured: Vec<Value>,
    ) -> Result<Outcome> {
        let scanned = scanned.iter().map(|whole| packed(whole.head(range.limit)?));
        let scanned = scanned.collect::<Result<Vec<_>>>()?;
        let code = (range.limit >= LONG_RUN)
            .then(|| self.machine_code.get_or_init(|| MachineCode::new(self)))
            .and_then(Option::as_ref);
        let (mut steps, mut pieces) = (0, vec![Vec::new(); self.stacked.len()]);
        let sums = &self.states[self.carried..];
        let mut totals = Vec::from_iter(sums.iter().map(|_| Accumulator::default()));
        let mut states = self.in_arena(state, captured, |memory, given| {
            loop {
                let grows = range.has_test && !self.stacked.is_empty();
                let most = if grows { steps.max(FIRST_ROUND) } else { usize::MAX };
                let round = most.min(range.limit - steps);
                let rooms = self.stacked.iter().map(|(_, row)| room(row, round));
                let mut rooms = rooms.collect::<Result<Vec<_>>>()?;
                let rows = self.rows(at_once(code), steps..steps + round, &scanned, &mut rooms)?;
                let taken = self.round(code, round, memory, given, rows, &mut totals)?;
                for (list, room) in pieces.iter_mut().zip(rooms) {
                    list.push(room.narrow(0, taken, 0)?);
                }
                self.hand_over(&mut self.slots(memory, given), &mut totals)?;
                steps += taken;
                if taken < round || steps == range.limit {
                    return Ok(());
                }
            }
        })?;
        for sum in totals {
            states.extend(sum.total()?.map(Array::from));
        }
        let joined = |mut list: Vec<Dense>| {
            if list.len() == 1 { Ok(list.remove(0)) } else { Dense::concat(&list, 0) }
        };
        let stacked = pieces.into_iter().map(|list| joined(list).map(Array::from));
        Ok(Outcome { steps, states, stacked: stacked.collect::<Result<_>>()? })
    }

    /// Whether a run of so many steps may round otherwise than the kernels do.
    pub(super) fn reorders_sums(&self, steps: usize) -> bool {
        let is_ruled_out = matches!(self.machine_code.get(), Some(None));
        steps >= LONG_RUN && !is_ruled_out && MachineCode::would_reorder_sums(self)
    }

    /// The last states of a loop with no test and no sums, whose steps each take a piece of the rows.
    pub(super) fn run_on(
        &self,
        steps: usize,
        state: Values,
        rows: Vec<Rows<'_>>,
        captured: Vec<Value>,
    ) -> Result<Vec<Array>> {
        self.in_arena(state, captured, |memory, given| {
            self.round(None, steps, memory, given, rows, &mut []).map(drop)
        })
    }

    /// Gets the buffers ready for the first step, and gives the states that the steps leave there.
    fn in_arena(
        &self,
        state: Values,
        mut captured: Vec<Value>,
        take_steps: impl FnOnce(&mut [&mut [u8]], &Given) -> Result<()>,
    ) -> Result<Vec<Array>> {
        captured.extend(self.constants.iter().cloned().map(Value::Array));
        let read = self.captured.iter().map(|&(_, at)| packed(captured[at].clone().into_array()?));
        let given = Given { read: read.collect::<Result<_>>()?, captured };

        let own = self.buffers.iter().map(|it| {
            if matches!(it.role, Role::Temporary | Role::Lasting) { it.bytes } else { 0 }
        });
        let spaced = own.clone().map(|bytes| bytes.next_multiple_of(LINE));
        let mut arena = Buffer::<u8>::scratch(spaced.clone().sum())?;
        let mut memory: Vec<_> = parallel::split_mut(&mut arena, spaced)
            .zip(own)
            .map(|(piece, len)| &mut piece[..len])
            .collect();
        let (states, sums) = self.states.split_at(self.carried);
        sums.iter().for_each(|sum| memory[sum.now].fill(0));
        for (state, first) in states.iter().zip(state) {
            memory[state.now].copy_from_slice(packed(first.into_array()?)?.flat().as_slice());
        }
        execute(
            &self.prologue,
            &mut self.slots(&mut memory, &given)[..],
            Arrays::OfLoop(&given.captured),
        )?;
        take_steps(&mut memory, &given)?;
        states.iter().map(|state| array_of(memory[state.now], &state.ty)).collect()
    }

    /// What these steps read and write, so many steps at once. A reversed loop has only one round.
    fn rows<'a>(
        &self,
        at_once: usize,
        steps: Range<usize>,
        scanned: &'a [Dense],
        rooms: &'a mut [Dense],
    ) -> Result<Vec<Rows<'a>>> {
        let mut all = Vec::<Rows>::new();
        for (&buffer, whole) in self.scanned.iter().zip(scanned) {
            let row = self.buffers[buffer].bytes;
            let bytes = &whole.flat().as_slice::<u8>()[steps.start * row..steps.end * row];
            all.push(match self.is_reversed {
                true => Box::new(bytes.rchunks(at_once * row).map(Slot::Read)),
                false => Box::new(bytes.chunks(at_once * row).map(Slot::Read)),
            });
        }
        for (&(buffer, _), room) in self.stacked.iter().zip(rooms) {
            let (row, bytes) = (self.buffers[buffer].bytes, room.storage_mut()?.as_mut_slice());
            all.push(match self.is_reversed {
                true => Box::new(bytes.rchunks_mut(at_once * row).map(Slot::Write)),
                false => Box::new(bytes.chunks_mut(at_once * row).map(Slot::Write)),
            });
        }
        Ok(all)
    }

    /// Adds the sums in the arena to their totals, and starts them anew.
    #[inline(never)]
    fn hand_over(&self, slots: &mut [Slot], totals: &mut [Accumulator<Tensor>]) -> Result<()> {
        for (sum, total) in self.states[self.carried..].iter().zip(totals) {
            let Slot::Write(bytes) = &mut slots[sum.now] else { unreachable!("a sum is a state") };
            total.add(Contribution::Whole(array_of(bytes, &sum.ty)?.into()))?;
            bytes.fill(0);
        }
        Ok(())
    }

    fn slots<'a>(&self, memory: &'a mut [&mut [u8]], given: &'a Given) -> Vec<Slot<'a>> {
        let mut slots: Vec<_> = memory.iter_mut().map(|piece| Slot::Write(piece)).collect();
        for (&(buffer, _), value) in self.captured.iter().zip(&given.read) {
            slots[buffer] = Slot::Read(value.flat().as_slice());
        }
        slots
    }

    /// Takes so many steps unless the test stops it, and says how many it took.
    #[inline(never)]
    fn round(
        &self,
        code: Option<&MachineCode>,
        steps: usize,
        memory: &mut [&mut [u8]],
        given: &Given,
        rows: Vec<Rows<'_>>,
        totals: &mut [Accumulator<Tensor>],
    ) -> Result<usize> {
        let buffers = self.scanned.iter().chain(self.stacked.iter().map(|(buffer, _)| buffer));
        let mut rows = Vec::from_iter(buffers.copied().zip(rows));
        let (mut slots, mut taken) = (self.slots(memory, given), 0);
        while taken < steps {
            let count = at_once(code).min(steps - taken);
            for (buffer, rows) in &mut rows {
                slots[*buffer] = rows.next().expect("there is a row for each step");
            }
            let done = match code {
                Some(code) => code.run(self, &mut slots, count, &given.captured)?,
                None => {
                    execute(&self.step, &mut slots[..], Arrays::OfLoop(&given.captured))?.into()
                }
            };
            if done % 2 == 1 {
                self.swap_states(&mut slots);
            }
            taken += done;
            if done < count {
                break;
            }
            if taken % TERMS == 0 {
                self.hand_over(&mut slots, totals)?;
            }
        }
        if taken % 2 == 1 {
            self.states.iter().for_each(|state| memory.swap(state.now, state.next));
        }
        Ok(taken)
    }

    #[inline(always)]
    fn swap_states(&self, slots: &mut [Slot]) {
        for state in &self.states {
            let Ok([Slot::Write(now), Slot::Write(next)]) =
                slots.get_disjoint_mut([state.now, state.next])
            else {
                unreachable!("a state has two buffers of its own")
            };
            std::mem::swap(now, next);
        }
    }
}

/// How many steps one call takes.
fn at_once(code: Option<&MachineCode>) -> usize {
    if code.is_some() { TERMS } else { 1 }
}

/// Memory for so many rows.
pub(super) fn room(row: &Type, rows: usize) -> Result<Dense> {
    let shape = [&[rows], &*row.shape].concat();
    Ok(Dense::from_storage(
        Storage::scratch(row.dtype, element_count(&shape)?, &row.device)?,
        shape,
    ))
}

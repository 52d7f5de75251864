//! A small dense loop on the CPU as a flat program over a fixed arena.
//!
//! A step chooses no kernel and allocates nothing, but for the nodes that become an
//! [`InterpretedNode`](instruction::InterpretedNode). Rows are read and written where they lie in
//! their arrays, and each state has two buffers that change places.

mod arena;
mod arrays;
mod builder;
mod instruction;
#[cfg_attr(not(feature = "jit"), path = "no_jit.rs")]
mod jit;
mod lower;
mod meaning;
mod run;
mod shares;
mod straight;

use std::sync::OnceLock;

use tenuis_core::{BinaryOp, Result};
use tenuis_dense::backend::{Primitive, Type};
use tenuis_dense::kernel::prepared;
use tenuis_sparse::Array;

use self::builder::{Buffer, Builder, Place, Role};
use self::instruction::Instruction;
use self::jit::MachineCode;
use self::lower::{LoweredValue, fits, is_small};
pub(super) use self::run::{Outcome, StepRange};
pub(super) use self::shares::Shares;
pub(crate) use self::straight::Straight;
use crate::ir::{Body, Gather, Loop};
use crate::{Options, Pass};

pub(super) struct Flat {
    buffers: Vec<Buffer>,
    prologue: Vec<Instruction>,
    step: Vec<Instruction>,
    constants: Vec<Array>,
    /// The position of the first of them among the captured values.
    #[cfg(feature = "jit")]
    first_constant: usize,
    /// The buffers of captured values that a kernel reads, with those values' positions.
    captured: Vec<(usize, usize)>,
    /// The states, and then the sums, which are states that start at zero.
    states: Vec<State>,
    /// How many are not sums.
    carried: usize,
    scanned: Vec<usize>,
    stacked: Vec<(usize, Type)>,
    is_reversed: bool,
    /// It is made for the first long run.
    machine_code: OnceLock<Option<MachineCode>>,
}

struct State {
    now: usize,
    next: usize,
    ty: Type,
}

impl Flat {
    /// The program of a loop with this test and this step, if it is small enough for one.
    pub(super) fn new(
        it: &Loop,
        test: Option<&Body>,
        step: &Body,
        options: Options,
    ) -> Result<Option<Self>> {
        let (varying, captured) = step.input_signatures().split_at(it.carried + it.scanned);
        let mut ends = varying.iter().chain(step.output_signatures());
        let is_plain = !it.schedule.saves_memory && !it.gathered.contains(&Gather::Recomputed);
        let ends_fit = ends.all(|end| fits(end) && !end.ty.shape.contains(&0));
        let is_on_host = captured.iter().all(|value| value.ty.device.is_cpu());
        if !(is_plain && ends_fit && is_on_host && is_small(step) && test.is_none_or(is_small)) {
            return Ok(None);
        }

        let mut builder = Builder { captured: captured.len(), ..Builder::default() };
        let role = |position: usize| if position < it.carried { Role::Lasting } else { Role::Row };
        let varying = varying
            .iter()
            .zip(0..)
            .map(|(x, at)| builder.allocate(&x.ty.shape, x.ty.dtype, role(at)));
        let mut states: Vec<_> = varying.collect();
        let mut inputs: Vec<_> = states.iter().cloned().map(LoweredValue::from).collect();
        inputs.extend(captured.iter().zip(0..).map(|(value, at)| builder.capture(at, value)));
        let scanned = states.drain(it.carried..).map(|row| row.buffer).collect();
        if let Some(test) = test {
            let flag = builder.lower(test, &inputs, options)?.remove(0);
            let flag = builder.packed(&flag).buffer;
            builder.step.push(Instruction::JumpUnless { flag, to: usize::MAX });
        }

        let (mut next, mut stacked) = (builder.lower(step, &inputs, options)?, Vec::new());
        for (each, how) in next.split_off(it.carried).into_iter().zip(&it.gathered) {
            if *how == Gather::Summed {
                let Some([sum, grown]) = builder.running_sum(each) else { return Ok(None) };
                states.push(sum);
                next.push(grown);
            } else {
                stacked.push((builder.delivered(&each, Role::Row), each.ty()));
            }
        }
        let state = |(now, next): (&Place, &Place)| State {
            now: now.buffer,
            next: builder.delivered(next, Role::Lasting),
            ty: now.ty(),
        };
        let states = states.iter().zip(&next).map(state).collect();

        let Builder { mut buffers, mut prologue, mut step, constants, .. } = builder;
        arena::share_buffers(&mut buffers, &mut step);
        let mut captured = Vec::new();
        for &mut buffer in prologue.iter_mut().chain(&mut step).flat_map(Instruction::buffers) {
            if let Role::Captured(position) = buffers[buffer].role {
                captured.push((buffer, position));
            }
        }
        captured.sort_unstable();
        captured.dedup();
        Ok(Some(Self {
            buffers,
            prologue,
            step,
            constants,
            #[cfg(feature = "jit")]
            first_constant: builder.captured,
            captured,
            states,
            carried: it.carried,
            scanned,
            stacked,
            is_reversed: it.schedule.is_reversed,
            machine_code: if options.has(Pass::Jit) { OnceLock::new() } else { None.into() },
        }))
    }
}

impl Builder {
    /// A new state, and that with `term` added. Halves cannot hold such a sum.
    fn running_sum(&mut self, term: Place) -> Option<[Place; 2]> {
        let Type { shape, dtype, .. } =
            Some(term.ty()).filter(|ty| ty.dtype == ty.dtype.widened())?;
        let sum = self.allocate(&shape, dtype, Role::Lasting);
        let add = prepared::map(&Primitive::Binary(BinaryOp::Add), &[dtype; 2])?;
        Some([sum.clone(), self.map(add, &[sum, term], &shape, dtype)?])
    }

    /// A buffer in this role that holds the value after each step: the one that it is computed in,
    /// if that is free to take.
    fn delivered(&mut self, value: &Place, role: Role) -> usize {
        if self.is_whole(value) && self.buffers[value.buffer].role == Role::Temporary {
            self.buffers[value.buffer].role = role;
            return value.buffer;
        }
        let copy = self.allocate(value.layout.shape(), value.dtype, role);
        self.copy(value, &copy);
        copy.buffer
    }
}

//! The instructions of a flat program, whose kernels were chosen when it was compiled.

use tenuis_core::Result;
use tenuis_dense::internal::Type;
use tenuis_dense::internal::prepared::{Kernel, Routine};
use tenuis_sparse::internal::Signature;
use tenuis_sparse::prelude::*;

use crate::exec::plan::Action;
use crate::exec::{Clock, Value};

/// Operands and results are the numbers of buffers. No instruction reads one that it writes.
pub(super) enum Instruction {
    /// An elementwise function of whole buffers.
    Map {
        kernel: Kernel,
        operands: [usize; 3],
        out: usize,
    },
    /// The same, for each `line` bytes of the result in turn.
    MapLines {
        kernel: Kernel,
        operands: Box<[Lines; 3]>,
        line: usize,
        out: usize,
    },
    Routine {
        name: &'static str,
        routine: Routine,
        operands: [usize; 2],
        out: usize,
    },
    Call(Box<Call>),
    /// Goes on at `to` if a flag is false. Going past the end stops the loop.
    JumpUnless {
        flag: usize,
        to: usize,
    },
    Jump {
        to: usize,
    },
}

/// Where an operand's part of each line is, in bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Lines {
    pub(super) buffer: usize,
    pub(super) start: usize,
    pub(super) stride: isize,
    pub(super) len: usize,
}

/// A node with no prepared kernel. It runs on arrays, which are copied from and to the buffers.
pub(super) struct Call {
    pub(super) action: Action,
    pub(super) operands: Vec<Argument>,
    pub(super) signatures: Vec<Signature>,
    pub(super) results: Vec<usize>,
}

pub(super) enum Argument {
    /// A captured value as it is.
    Captured(usize),
    Buffer(usize, Type),
}

/// The memory of one buffer during a step.
pub(super) enum Slot<'a> {
    Read(&'a [u8]),
    Write(&'a mut [u8]),
}

impl Slot<'_> {
    #[inline(always)]
    pub(super) fn bytes(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Write(bytes) => bytes,
        }
    }
}

/// Lends one slot for writing, beside all others for reading.
#[inline(always)]
fn write<R>(slots: &mut [Slot], out: usize, kernel: impl FnOnce(&[Slot], &mut [u8]) -> R) -> R {
    let Slot::Write(bytes) = &mut slots[out] else {
        unreachable!("a result has memory of its own")
    };
    let bytes = std::mem::take(bytes);
    let outcome = kernel(slots, bytes);
    slots[out] = Slot::Write(bytes);
    outcome
}

/// Runs the instructions, and says whether they came to their end.
#[inline(always)]
pub(super) fn execute(
    program: &[Instruction],
    slots: &mut [Slot],
    captured: &[Value],
) -> Result<bool> {
    let mut next = 0;
    while let Some(instruction) = program.get(next) {
        next += 1;
        match instruction {
            Instruction::Map { kernel, operands, out } => {
                write(slots, *out, |slots, out| kernel.run(|at| slots[operands[at]].bytes(), out));
            }
            Instruction::MapLines { kernel, operands, line, out } => {
                write(slots, *out, |slots, out| {
                    for (number, out) in (0..).zip(out.chunks_exact_mut(*line)) {
                        kernel.run(|at| operands[at].line(slots, number), out);
                    }
                })
            }
            Instruction::Routine { name, routine, operands, out } => {
                write(slots, *out, |slots, out| {
                    routine(&operands.map(|at| slots[at].bytes()), out)
                })
                .map_err(|error| error.context(name))?;
            }
            Instruction::Call(call) => call.run(slots, captured)?,
            Instruction::JumpUnless { flag, .. } if slots[*flag].bytes()[0] != 0 => {}
            Instruction::JumpUnless { to, .. } | Instruction::Jump { to } => next = *to,
        }
    }
    Ok(next == program.len())
}

impl Instruction {
    /// The buffers that it reads or writes.
    pub(super) fn buffers(&mut self) -> Vec<&mut usize> {
        match self {
            Self::Map { operands, out, .. } => operands.iter_mut().chain([out]).collect(),
            Self::MapLines { operands, out, .. } => {
                operands.iter_mut().map(|it| &mut it.buffer).chain([out]).collect()
            }
            Self::Routine { operands, out, .. } => operands.iter_mut().chain([out]).collect(),
            Self::Call(call) => {
                let read = call.operands.iter_mut().filter_map(|argument| match argument {
                    Argument::Buffer(buffer, _) => Some(buffer),
                    Argument::Captured(_) => None,
                });
                read.chain(&mut call.results).collect()
            }
            Self::JumpUnless { flag, .. } => vec![flag],
            Self::Jump { .. } => Vec::new(),
        }
    }
}

impl Lines {
    #[inline(always)]
    fn line<'a>(&self, slots: &'a [Slot], number: isize) -> &'a [u8] {
        &slots[self.buffer].bytes()[self.start.wrapping_add_signed(number * self.stride)..]
            [..self.len]
    }
}

impl Call {
    #[inline(never)]
    fn run(&self, slots: &mut [Slot], captured: &[Value]) -> Result<()> {
        let operand = |argument: &Argument| match argument {
            Argument::Captured(position) => Ok(captured[*position].clone()),
            Argument::Buffer(buffer, ty) => array_of(slots[*buffer].bytes(), ty).map(Value::Array),
        };
        let operands = self.operands.iter().map(operand).collect::<Result<_>>()?;
        let results = self.action.run(operands, &self.signatures, &mut Clock::off())?;
        for (&buffer, result) in self.results.iter().zip(results) {
            let result = packed(result.into_array()?)?;
            write(slots, buffer, |_, out| out.copy_from_slice(result.flat().as_slice()));
        }
        Ok(())
    }
}

pub(super) fn packed(array: Array) -> Result<Dense> {
    array.elements()?.contiguous()
}

pub(super) fn array_of(bytes: &[u8], ty: &Type) -> Result<Array> {
    let copy = Dense::compute(ty.clone(), |_, out| {
        out.as_mut_slice().copy_from_slice(bytes);
        Ok(())
    });
    copy.map(Array::from)
}

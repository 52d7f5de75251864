//! A chain of elementwise functions in one pass over memory.
//!
//! The links take turns on a block of elements so short that their results stay in the first-level
//! cache. Each runs the very loop that it would run alone, so fusing changes no bit of the result.

use bytemuck::bytes_of;
use smallvec::SmallVec;
use tenuis_core::internal::{
    Input, Layout, Link, MOST_CHAIN_INPUTS, MOST_LINKS, Storage, Stored, Term, Workspace, parallel,
};
use tenuis_core::{DType, Scalar, with_type};

use super::parts::fetch;
use super::traverse::{Loop, Operand, run_in_tiles};
use super::{Kernel, Map, cast, cost};
use crate::cpu::strided::repeat;

/// The bytes of a block in the widest dtype of the chain: so many for each step, within limits.
const BYTES_PER_STEP: usize = 512;
const BLOCK_BYTES: (usize, usize) = (1024, 2048);

/// An input of this many bytes is not expected in the cache.
const FAR: usize = 512 << 10;

/// How many elements ahead such an input is asked for.
const LOOKAHEAD: usize = 512;

pub(crate) fn chain(links: &[Link], inputs: &[Input], out: &mut Storage, layout: &Layout) {
    let dtype = |input: &Input| match input {
        Input::Array(view) => view.storage.dtype(),
        _ => out.dtype(),
    };
    let dtypes: SmallVec<[_; MOST_CHAIN_INPUTS]> = inputs.iter().map(dtype).collect();
    let inputs: SmallVec<[_; MOST_CHAIN_INPUTS]> = inputs.iter().map(Operand::from).collect();
    Program::new(links, &dtypes, layout.size()).traverse(&inputs, out.as_mut_slice(), layout);
}

/// Where a step finds a block.
#[derive(Clone, Copy, Debug)]
enum Place {
    Input(u8),
    Register(u8),
    Constant(u8),
}

/// One call of a loop. Each block goes with the size of its elements.
#[derive(Clone, Copy, Debug)]
struct Step {
    kernel: Kernel,
    operands: [(Place, u8); 3],
    target: (u8, u8),
}

/// The loops of a chain, with the conversions between them.
#[derive(Debug)]
pub(crate) struct Program {
    /// The last writes the output in place of its target.
    steps: SmallVec<[Step; 16]>,
    reads: SmallVec<[DType; MOST_CHAIN_INPUTS]>,
    writes: DType,
    cost: usize,
    /// The elements of a block, and the bytes that are set aside for one.
    block_len: usize,
    block_bytes: usize,
    /// The elements of a block for each step, in whole cache lines.
    share: usize,
    registers: usize,
    /// A block of each scalar.
    constants: Workspace,
}

impl Program {
    /// For inputs of these dtypes, and results of about `size` elements.
    pub(crate) fn new(links: &[Link], inputs: &[DType], size: usize) -> Self {
        let own_registers = links.iter().fold(0, |count, link| count.max(link.target + 1));
        let mut writer = Writer { own_registers, ..Writer::default() };
        let mut held = [DType::Bool; MOST_LINKS];
        for link in links {
            writer.write(link, inputs, &held);
            held[link.target] = link.result;
        }
        let Writer { steps, scalars, .. } = writer;

        let dtypes = links.iter().map(|link| link.compute).chain(inputs.iter().copied());
        let widest = dtypes.fold(1, |widest, dtype| widest.max(dtype.size()));
        let bytes = (steps.len() * BYTES_PER_STEP).clamp(BLOCK_BYTES.0, BLOCK_BYTES.1);
        let block_len = (bytes / widest).min(size.next_multiple_of(64));
        let block_bytes = block_len * widest;
        let mut constants = Workspace::new(scalars.len() * block_bytes);
        for (&(value, dtype), block) in scalars.iter().zip(constants.chunks_mut(block_bytes)) {
            with_type!(dtype, |T| repeat(bytes_of(&T::from_scalar(value)), block));
        }
        Self {
            reads: SmallVec::from_slice(inputs),
            writes: links.last().expect("a chain has a link").result,
            // A link works in the cache, at about half the cost of working in memory.
            cost: links.iter().map(|link| cost(link.function)).sum::<usize>().div_ceil(2),
            registers: steps
                .iter()
                .fold(0, |count, step| count.max(usize::from(step.target.0) + 1)),
            share: block_len.div_ceil(steps.len()).next_multiple_of(64 / widest),
            steps,
            block_len,
            block_bytes,
            constants,
        }
    }

    /// Writes the elements of `out` that `layout` covers, of which there are some.
    pub(crate) fn traverse(&self, inputs: &[Operand], out: &mut [u8], layout: &Layout) {
        if self.run_if_plain(inputs, out, layout).is_none() {
            let is_far = |&position: &usize| match inputs[position] {
                Operand::Array { dtype, layout: own, .. } => {
                    own.is_contiguous() && own.size() * dtype.size() >= FAR
                }
                _ => false,
            };
            let far: SmallVec<[_; MOST_CHAIN_INPUTS]> = (0..inputs.len()).filter(is_far).collect();
            let kernel = &|inputs: &[&[u8]], out: &mut [u8]| self.run(inputs, &far, out);
            let function =
                Loop { kernel, reads: &self.reads, writes: self.writes, cost: self.cost };
            run_in_tiles::<{ 1 + MOST_CHAIN_INPUTS }>(&function, inputs, self.writes, out, layout);
        }
    }

    /// Small contiguous operands of one size need no plan.
    fn run_if_plain(&self, inputs: &[Operand], out: &mut [u8], layout: &Layout) -> Option<()> {
        let size = layout.size();
        let run_of = |own: &Layout, dtype: DType| {
            let is_plain = own.is_contiguous() && own.size() == size;
            is_plain.then(|| own.offset() * dtype.size()..(own.offset() + size) * dtype.size())
        };
        if size.saturating_mul(self.cost) > parallel::TASK_COST {
            return None;
        }
        let mut slices = [&[][..]; MOST_CHAIN_INPUTS];
        for (slice, input) in slices.iter_mut().zip(inputs) {
            let Operand::Array { bytes, dtype, layout } = *input else { return None };
            *slice = &bytes[run_of(layout, dtype)?];
        }
        self.run(&slices, &[], &mut out[run_of(layout, self.writes)?]);
        Some(())
    }

    /// The chain as a loop over neighbouring elements. `far` lists the inputs that are in memory.
    fn run(&self, inputs: &[&[u8]], far: &[usize], out: &mut [u8]) {
        let (last, earlier) = self.steps.split_last().expect("a chain has a link");
        let (mut workspace, constants) =
            (Workspace::new(self.registers * self.block_bytes), &*self.constants);
        let (registers, size) = (&mut *workspace, self.writes.size());
        let (mut start, mut rest) = (0, out);
        while !rest.is_empty() {
            let len = self.block_len.min(rest.len() >> size.trailing_zeros());
            let block = Block { inputs, constants, start, len, bytes: self.block_bytes };
            // Memory would idle while the steps work in the cache, so each asks for a share of what
            // is to come.
            let mut shares = (0..len).step_by(self.share).map(|at| start + at + LOOKAHEAD);
            let mut fetch_share = || {
                let Some(first) = shares.next() else { return };
                for &input in far {
                    let size = self.reads[input].size();
                    fetch(inputs[input].as_ptr().wrapping_add(first * size), self.share * size);
                }
            };
            for step in earlier {
                fetch_share();
                let (target, size) = (usize::from(step.target.0), usize::from(step.target.1));
                let (below, from_target) = registers.split_at_mut(target * self.block_bytes);
                let (out, above) = from_target.split_at_mut(self.block_bytes);
                block.run(step, below, above, &mut out[..len * size]);
            }
            fetch_share();
            let out;
            (out, rest) = rest.split_at_mut(len * size);
            block.run(last, registers, &[], out);
            start += len;
        }
    }
}

/// The elements that the steps are at.
struct Block<'a> {
    inputs: &'a [&'a [u8]],
    constants: &'a [u8],
    start: usize,
    len: usize,
    /// The distance between registers, and between constants.
    bytes: usize,
}

impl Block<'_> {
    /// `below` and `above` are the registers on either side of the one that is written.
    #[inline(always)]
    fn run(&self, step: &Step, below: &[u8], above: &[u8], out: &mut [u8]) {
        step.kernel.run(
            #[inline(always)]
            |position| {
                let (place, size) = step.operands[position];
                let (bytes, start) = match place {
                    Place::Input(input) => {
                        (self.inputs[usize::from(input)], self.start * usize::from(size))
                    }
                    Place::Constant(constant) => {
                        (self.constants, usize::from(constant) * self.bytes)
                    }
                    Place::Register(register) => {
                        let start = usize::from(register) * self.bytes;
                        match start.checked_sub(below.len() + self.bytes) {
                            Some(start) => (above, start),
                            None => (below, start),
                        }
                    }
                };
                &bytes[start..][..self.len * usize::from(size)]
            },
            out,
        );
    }
}

/// Turns links into steps.
#[derive(Default)]
struct Writer {
    steps: SmallVec<[Step; 16]>,
    scalars: SmallVec<[(Scalar, DType); 4]>,
    /// How many the links name. The next ones hold values on their way to and from a loop's dtypes.
    own_registers: usize,
}

impl Writer {
    /// `held` has the dtype of each register.
    fn write(&mut self, link: &Link, inputs: &[DType], held: &[DType]) {
        let dtype = |term| match term {
            Term::Input(input) => inputs[input],
            Term::Register(register) => held[register],
            Term::Scalar(_) => link.compute,
        };
        let map = Map::new(link.function, link.compute, dtype(link.operands[0]));
        let (mut operands, mut spare) = ([(Place::Input(0), 0); 3], self.own_registers);
        for ((operand, &term), wanted) in operands.iter_mut().zip(&link.operands).zip(map.reads) {
            let mut place = match term {
                Term::Input(input) => Place::Input(input as u8),
                Term::Register(register) => Place::Register(register as u8),
                Term::Scalar(value) => {
                    self.scalars.push((value, wanted));
                    Place::Constant(self.scalars.len() as u8 - 1)
                }
            };
            if dtype(term) != wanted {
                self.convert(place, dtype(term), spare, wanted);
                (place, spare) = (Place::Register(spare as u8), spare + 1);
            }
            *operand = (place, wanted.size() as u8);
        }
        let is_final = map.writes == link.result;
        let target = (if is_final { link.target } else { spare } as u8, map.writes.size() as u8);
        self.steps.push(Step { kernel: map.kernel, operands, target });
        if !is_final {
            self.convert(Place::Register(target.0), map.writes, link.target, link.result);
        }
    }

    fn convert(&mut self, source: Place, from: DType, target: usize, to: DType) {
        self.steps.push(Step {
            kernel: Kernel::Unary(cast(from, to)),
            operands: [(source, from.size() as u8); 3],
            target: (target as u8, to.size() as u8),
        });
    }
}

//! A chain of elementwise functions in one pass over memory.
//!
//! Its calls take turns on a block of elements so short that their results stay in the first-level
//! cache. A call is one function's loop, or several links in the [`accumulator`]. Each link rounds
//! as it would alone, so fusing changes no bit of the result.

use std::ops::Range;
use std::ptr::null_mut;

use bytemuck::bytes_of;
use smallvec::SmallVec;
use tenuis_core::device::{Input, Link, MOST_CHAIN_INPUTS};
use tenuis_core::kernel::tuning::{
    CHAIN_BLOCK_BYTES, CHAIN_BYTES_PER_CALL, CHAIN_PREFETCH_ELEMENTS, CHAIN_UNCACHED_BLOCK_BYTES,
    CHAIN_UNCACHED_BYTES,
};
use tenuis_core::kernel::{Layout, Storage, Stored, Workspace, parallel};
use tenuis_core::{DType, with_type};

use super::accumulator::{Memory, TILE_BYTES};
use super::lower::{CONSTANTS, Call, KernelCall, Lowering, OUTPUT, Place, REGISTERS, Stretch};
use super::parts::prefetch_bytes;
use super::traverse::{HostInput, Loop, run_in_tiles};
use super::{TRANSCENDENTAL_COST, accumulator, cost};
use crate::cpu::strided::repeat;

pub(crate) fn chain(links: &[Link], inputs: &[Input], out: &mut Storage, layout: &Layout) {
    let dtype = |input: &Input| match input {
        Input::Array(view) => view.storage.dtype(),
        _ => out.dtype(),
    };
    let dtypes: SmallVec<[_; MOST_CHAIN_INPUTS]> = inputs.iter().map(dtype).collect();
    let inputs: SmallVec<[_; MOST_CHAIN_INPUTS]> = inputs.iter().map(HostInput::from).collect();
    Program::new(links, &dtypes, layout.size()).traverse(&inputs, out.as_mut_slice(), layout);
}

/// The loops of a chain, with the conversions between them.
#[derive(Debug)]
pub struct Program {
    /// The last writes the output.
    calls: SmallVec<[Call; 8]>,
    reads: SmallVec<[DType; MOST_CHAIN_INPUTS]>,
    writes: DType,
    /// The binary logarithms of the sizes of their elements, that of the output last.
    shifts: [u8; MOST_CHAIN_INPUTS + 1],
    cost: usize,
    /// The elements of a block, and the bytes that are set aside for one.
    block_len: usize,
    block_bytes: usize,
    /// The elements of a block for each addition's worth of work, in whole cache lines.
    share: usize,
    registers: usize,
    /// A block of each scalar.
    constants: Workspace,
}

impl Program {
    /// For inputs of these dtypes, and results of about `size` elements.
    pub(crate) fn new(links: &[Link], inputs: &[DType], size: usize) -> Self {
        let Lowering { calls, scalars, registers, .. } = Lowering::of(links, inputs);
        let work: usize = calls.iter().map(Call::cost).sum();
        let dtypes = links.iter().map(|link| link.compute).chain(inputs.iter().copied());
        let widest = dtypes.fold(1, |widest, dtype| widest.max(dtype.size()));
        let near =
            (calls.len() * CHAIN_BYTES_PER_CALL).clamp(CHAIN_BLOCK_BYTES.0, CHAIN_BLOCK_BYTES.1);
        let bytes = if size.saturating_mul(widest) >= CHAIN_UNCACHED_BYTES {
            CHAIN_UNCACHED_BLOCK_BYTES
        } else {
            near
        };
        let bytes = if matches!(calls[..], [Call::Stretch(_)]) { TILE_BYTES } else { bytes };
        let block_len = (bytes / widest).min(size.next_multiple_of(64).max(TILE_BYTES / widest));
        let block_bytes = block_len * widest;
        assert!(block_bytes >= TILE_BYTES, "the accumulator reads a whole tile of a constant");
        let mut constants = Workspace::new(scalars.len() * block_bytes);
        for (&(value, dtype), block) in scalars.iter().zip(constants.chunks_mut(block_bytes)) {
            with_type!(dtype, |T| repeat(bytes_of(&T::from_scalar(value)), block));
        }
        let writes = links.last().expect("a chain has a link").result;
        let shift = |at| inputs.get(at).unwrap_or(&writes).size().trailing_zeros() as u8;
        Self {
            reads: SmallVec::from_slice(inputs),
            writes,
            shifts: std::array::from_fn(shift),
            // A link works in the cache, at about half the cost of working in memory.
            cost: links.iter().map(|link| cost(link.function)).sum::<usize>().div_ceil(2),
            registers,
            share: block_len.div_ceil(work).next_multiple_of(64 / widest),
            calls,
            block_len,
            block_bytes,
            constants,
        }
    }

    /// Writes the elements of `out` that `layout` covers, of which there are some.
    pub(crate) fn traverse(&self, inputs: &[HostInput], out: &mut [u8], layout: &Layout) {
        if self.run_if_plain(inputs, out, layout).is_none() {
            let is_far = |&position: &usize| match inputs[position] {
                HostInput::Array { dtype, layout: own, .. } => {
                    own.is_contiguous() && own.size() * dtype.size() >= CHAIN_UNCACHED_BYTES
                }
                _ => false,
            };
            // A single call streams through memory anyway, and prefetching only slows it down.
            let candidates = if self.calls.len() > 1 { 0..inputs.len() } else { 0..0 };
            let far: SmallVec<[_; MOST_CHAIN_INPUTS]> = candidates.filter(is_far).collect();
            let kernel = &|inputs: &[&[u8]], out: &mut [u8]| self.run_on(inputs, &far, out);
            let function = Loop {
                kernel,
                in_place: None,
                reads: &self.reads,
                writes: self.writes,
                cost: self.cost,
            };
            run_in_tiles::<{ 1 + MOST_CHAIN_INPUTS }>(&function, inputs, self.writes, out, layout);
        }
    }

    /// Small contiguous operands of one size need no plan.
    fn run_if_plain(&self, inputs: &[HostInput], out: &mut [u8], layout: &Layout) -> Option<()> {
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
            let HostInput::Array { bytes, dtype, layout } = *input else { return None };
            *slice = &bytes[run_of(layout, dtype)?];
        }
        self.run(&slices, &mut out[run_of(layout, self.writes)?]);
        Some(())
    }

    /// Writes the results for neighbouring elements, of which all slices have equally many.
    #[inline]
    pub fn run(&self, inputs: &[&[u8]], out: &mut [u8]) {
        self.run_on(inputs, &[], out);
    }

    /// `far` lists the inputs that are not in the cache.
    fn run_on(&self, inputs: &[&[u8]], far: &[usize], out: &mut [u8]) {
        let mut registers = match self.registers {
            0 => Workspace::default(),
            count => Workspace::new(count * self.block_bytes),
        };
        match &self.calls[..] {
            // With no other call to wait for, it needs no blocks.
            [Call::Stretch(only)] => {
                let all = 0..out.len() >> self.shifts[OUTPUT];
                self.accumulate(only, inputs, 0, &mut registers, out, all);
            }
            _ => self.run_in_blocks(inputs, far, &mut registers, out),
        }
    }

    /// Runs a stretch on a piece of the block that starts at element `start` of the inputs.
    #[inline(always)]
    #[expect(unsafe_code)]
    fn accumulate(
        &self,
        stretch: &Stretch,
        inputs: &[&[u8]],
        start: usize,
        registers: &mut [u8],
        out: &mut [u8],
        piece: Range<usize>,
    ) {
        let is_alone = self.calls.len() == 1;
        let long = if is_alone { REGISTERS } else { CONSTANTS } as u8;
        let mut memory = Memory { areas: [null_mut(); _], long, block_bytes: self.block_bytes };
        for (at, input) in inputs[..self.reads.len()].iter().enumerate() {
            let bytes =
                (start + piece.start) << self.shifts[at]..(start + piece.end) << self.shifts[at];
            memory.areas[at] = input[bytes].as_ptr().cast_mut();
        }
        let shift = self.shifts[OUTPUT];
        memory.areas[OUTPUT] = out[piece.start << shift..piece.end << shift].as_mut_ptr();
        assert!(if is_alone { piece.start == 0 } else { piece.end <= self.block_len });
        assert!(registers.len() >= self.registers * self.block_bytes);
        let skipped = piece.start * if stretch.dtype == DType::F32 { 4 } else { 8 };
        memory.areas[REGISTERS] = registers.as_mut_ptr().wrapping_add(skipped);
        memory.areas[CONSTANTS] = self.constants.as_ptr().cast_mut();
        // SAFETY: the inputs and the output have been cut to the piece, and those that a stretch uses
        // have its dtype. Each register and constant has a block, which is a tile or more. Only the registers and the
        // output are written.
        unsafe {
            accumulator::run(&stretch.steps, stretch.result, stretch.dtype, &memory, piece.len());
        }
    }

    #[inline(never)]
    fn run_in_blocks(&self, inputs: &[&[u8]], far: &[usize], registers: &mut [u8], out: &mut [u8]) {
        let shift = self.shifts[OUTPUT];
        let mut block =
            Block { program: self, inputs, far, out: out.as_ptr(), start: 0, len: 0, fetched: 0 };
        for out in out.chunks_mut(self.block_len << shift) {
            (block.len, block.fetched) = (out.len() >> shift, 0);
            for call in &self.calls {
                match call {
                    Call::Stretch(stretch) => {
                        block.in_pieces(stretch.cost.into(), |block, piece| {
                            self.accumulate(stretch, inputs, block.start, registers, out, piece);
                        });
                    }
                    Call::Kernel(call @ KernelCall { target: (Place::Register(at), _), .. }) => {
                        let (below, rest) =
                            registers.split_at_mut(usize::from(*at) * self.block_bytes);
                        let (target, above) = rest.split_at_mut(self.block_bytes);
                        block.run(call, [below, above], target);
                    }
                    Call::Kernel(call) => block.run(call, [registers, &[]], out),
                }
            }
            block.start += block.len;
        }
    }
}

/// The elements that the calls are at.
struct Block<'a> {
    program: &'a Program,
    inputs: &'a [&'a [u8]],
    far: &'a [usize],
    /// Where the output starts, for prefetching.
    out: *const u8,
    start: usize,
    len: usize,
    /// For how many of them the elements further on have been prefetched.
    fetched: usize,
}

impl Block<'_> {
    /// Does a call's work in pieces, and prefetches a little of the next block before each. Memory
    /// then stays busy during the arithmetic, and never gets more requests than it can queue.
    #[inline(always)]
    fn in_pieces(&mut self, cost: usize, mut work: impl FnMut(&Self, Range<usize>)) {
        let is_whole = cost == 1 || self.far.is_empty();
        let piece = if is_whole { self.len } else { self.program.block_len / TRANSCENDENTAL_COST };
        let mut done = 0;
        while done < self.len {
            let end = self.len.min(done + piece);
            self.fetch_share();
            work(self, done..end);
            done = end;
        }
    }

    /// `registers` are those below and those above the one that is written.
    #[inline(always)]
    fn run(&mut self, call: &KernelCall, registers: [&[u8]; 2], out: &mut [u8]) {
        let size = usize::from(call.target.1);
        self.in_pieces(
            call.cost.into(),
            #[inline(always)]
            |block, Range { start: from, end }| {
                call.kernel.run(
                    #[inline(always)]
                    |position| {
                        let (place, size) = call.operands[position];
                        let size = usize::from(size);
                        let (bytes, start) = block.locate(place, size, registers);
                        &bytes[start + from * size..start + end * size]
                    },
                    &mut out[from * size..end * size],
                );
            },
        );
    }

    /// The bytes that hold the block of an operand, and where in them it starts.
    #[inline(always)]
    fn locate<'a>(
        &'a self,
        place: Place,
        size: usize,
        registers: [&'a [u8]; 2],
    ) -> (&'a [u8], usize) {
        let (bytes, [below, above]) = (self.program.block_bytes, registers);
        match place {
            Place::Input(input) => (self.inputs[usize::from(input)], self.start * size),
            Place::Constant(constant) => (&self.program.constants, usize::from(constant) * bytes),
            Place::Register(register) => {
                let start = usize::from(register) * bytes;
                start
                    .checked_sub(below.len() + bytes)
                    .map_or((below, start), |start| (above, start))
            }
            Place::Output => unreachable!("nothing reads the output"),
        }
    }

    #[inline(always)]
    fn fetch_share(&mut self) {
        if self.fetched >= self.len || self.far.is_empty() {
            return;
        }
        let Program { ref reads, writes, share, .. } = *self.program;
        let fetch = |bytes: *const u8, dtype: DType, first: usize| {
            prefetch_bytes(bytes.wrapping_add(first * dtype.size()), share * dtype.size());
        };
        let next = self.start + self.fetched;
        for &input in self.far {
            fetch(self.inputs[input].as_ptr(), reads[input], next + CHAIN_PREFETCH_ELEMENTS);
        }
        // A store first loads its cache line, which would hold up the block's last call.
        fetch(self.out, writes, next);
        self.fetched += share;
    }
}

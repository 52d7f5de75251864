//! A chain of elementwise functions in one pass over memory.
//!
//! The links take turns on a block of elements so short that their results stay in the first-level
//! cache. Each rounds as it would alone, so fusing changes no bit of the result.

use bytemuck::bytes_of;
use smallvec::SmallVec;
use tenuis_core::device::{Input, Link, MOST_CHAIN_INPUTS};
use tenuis_core::kernel::tuning::{
    CHAIN_BLOCK_BYTES, CHAIN_BYTES_PER_CALL, CHAIN_PREFETCH_ELEMENTS, CHAIN_UNCACHED_BLOCK_BYTES,
    CHAIN_UNCACHED_BYTES,
};
use tenuis_core::kernel::{Layout, Storage, Stored, Workspace, parallel};
use tenuis_core::{DType, with_type};

use super::TRANSCENDENTAL_COST;
use super::lower::{KernelCall, Lowering, Place};
use super::parts::prefetch_bytes;
use super::traverse::{HostInput, Loop, run_in_tiles};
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
pub(crate) struct Program {
    /// The last writes the output in place of its target.
    calls: SmallVec<[KernelCall; 16]>,
    reads: SmallVec<[DType; MOST_CHAIN_INPUTS]>,
    writes: DType,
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
        let Lowering { calls, scalars, .. } = Lowering::of(links, inputs);
        let work: usize = calls.iter().map(|call| usize::from(call.cost)).sum();
        let dtypes = links.iter().map(|link| link.compute).chain(inputs.iter().copied());
        let widest = dtypes.fold(1, |widest, dtype| widest.max(dtype.size()));
        let near =
            (calls.len() * CHAIN_BYTES_PER_CALL).clamp(CHAIN_BLOCK_BYTES.0, CHAIN_BLOCK_BYTES.1);
        let bytes = if size.saturating_mul(widest) >= CHAIN_UNCACHED_BYTES {
            CHAIN_UNCACHED_BLOCK_BYTES
        } else {
            near
        };
        let block_len = (bytes / widest).min(size.next_multiple_of(64));
        let block_bytes = block_len * widest;
        let mut constants = Workspace::new(scalars.len() * block_bytes);
        for (&(value, dtype), block) in scalars.iter().zip(constants.chunks_mut(block_bytes)) {
            with_type!(dtype, |T| repeat(bytes_of(&T::from_scalar(value)), block));
        }
        Self {
            reads: SmallVec::from_slice(inputs),
            writes: links.last().expect("a chain has a link").result,
            // A call works in the cache, at about half the cost of working in memory.
            cost: work.div_ceil(2),
            registers: calls
                .iter()
                .fold(0, |count, call| count.max(usize::from(call.target.0) + 1)),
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
            let kernel = &|inputs: &[&[u8]], out: &mut [u8]| self.run(inputs, &far, out);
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
        self.run(&slices, &[], &mut out[run_of(layout, self.writes)?]);
        Some(())
    }

    /// The chain as a loop over neighbouring elements. `far` lists the inputs that are in memory.
    fn run(&self, inputs: &[&[u8]], far: &[usize], out: &mut [u8]) {
        let (last, earlier) = self.calls.split_last().expect("a chain has a link");
        let mut registers = Workspace::new(self.registers * self.block_bytes);
        let (registers, size) = (&mut *registers, self.writes.size());
        let mut block =
            Block { program: self, inputs, far, out: out.as_ptr(), start: 0, len: 0, fetched: 0 };
        for out in out.chunks_mut(self.block_len * size) {
            (block.len, block.fetched) = (out.len() >> size.trailing_zeros(), 0);
            for call in earlier {
                let target = usize::from(call.target.0) * self.block_bytes;
                let (below, from_target) = registers.split_at_mut(target);
                let (out, above) = from_target.split_at_mut(self.block_bytes);
                block.run(call, [below, above], out);
            }
            block.run(last, [registers, &[]], out);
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
    /// Runs one call in pieces, and prefetches a little of the next block before each. Memory then
    /// stays busy during the arithmetic, and never gets more requests than it can queue.
    ///
    /// `registers` are those below and those above the one that is written.
    #[inline(always)]
    fn run(&mut self, call: &KernelCall, registers: [&[u8]; 2], out: &mut [u8]) {
        let is_whole = call.cost == 1 || self.far.is_empty();
        let piece = if is_whole { self.len } else { self.program.block_len / TRANSCENDENTAL_COST };
        let (size, mut done) = (usize::from(call.target.1), 0);
        while done < self.len {
            let end = self.len.min(done + piece);
            self.fetch_share();
            call.kernel.run(
                #[inline(always)]
                |position| {
                    let (place, size) = call.operands[position];
                    let size = usize::from(size);
                    let (bytes, start) = self.locate(place, size, registers);
                    &bytes[start + done * size..start + end * size]
                },
                &mut out[done * size..end * size],
            );
            done = end;
        }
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

//! The step of a flat loop as machine code, made by Cranelift.
//!
//! Small arithmetic, moves and jumps are inline, and their values stay in registers. For any other
//! instruction the code calls the interpreter. Both find the buffers in a table of addresses.

#![allow(unsafe_code)]

mod emit;
mod formulas;
mod step;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};
use std::{mem, slice, thread};

use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use tenuis_core::Result;

use super::Flat;
use super::arrays::Arrays;
use super::builder::{Buffer, Role};
use super::instruction::{Instruction, Memory, Slot, execute};
use super::meaning::Meaning;
use crate::exec::Value;

/// Takes up to so many steps, at least one, and says how many it took.
type Steps = unsafe extern "C" fn(frame: *mut Frame, table: *mut *mut u8, steps: usize) -> usize;

pub(super) struct MachineCode {
    steps: Steps,
    /// The buffers that it touches, and whether it writes them.
    touched: Vec<(usize, bool)>,
    _pages: Pages,
}

/// The owner of the executable memory. The lock only makes it `Sync`.
struct Pages(Mutex<Option<JITModule>>);

impl Drop for Pages {
    fn drop(&mut self) {
        if let Some(module) = self.0.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            // SAFETY: the only pointer into the module is in the `MachineCode` that is dropped too.
            unsafe { module.free_memory() }
        }
    }
}

impl MachineCode {
    /// The code of a loop, unless it gains nothing, or the processor or the system rules it out.
    pub(super) fn new(flat: &Flat) -> Option<Self> {
        let is_known = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"))
            && cfg!(all(target_endian = "little", target_pointer_width = "64"));
        if !is_known || !step::gains(flat) {
            return None;
        }
        let mut flags = settings::builder();
        flags.set("opt_level", "speed").ok()?;
        flags.set("enable_verifier", "false").ok()?;
        // A large frame must not reach past the guard page of the stack.
        flags.set("enable_probestack", "true").ok()?;
        flags.set("probestack_strategy", "inline").ok()?;
        let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        let module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        let mut pages = Pages(Mutex::new(Some(module)));
        let module = pages.0.get_mut().ok()?.as_mut()?;

        let mut context = module.make_context();
        step::write(flat, &mut context.func, interpret as *const () as i64)?;
        debug_assert_eq!(context.verify(module.isa()), Ok(()));
        let id = module.declare_anonymous_function(&context.func.signature).ok()?;
        module.define_function(id, &mut context).ok()?;
        // This is where a system refuses to make memory executable.
        module.finalize_definitions().ok()?;
        let start = module.get_finalized_function(id);
        // SAFETY: `step::write` gave the function this signature, in the platform's C convention.
        let steps = unsafe { mem::transmute::<*const u8, Steps>(start) };
        Some(Self { steps, touched: step::touched(flat), _pages: pages })
    }

    /// Whether a loop would get code with an inline product or sum, which has its own order of terms.
    pub(super) fn would_reorder_sums(flat: &Flat) -> bool {
        let is_sum = |it: &&Instruction| matches!(it.meaning(), Some(Meaning::Sum(..)));
        step::gains(flat) && flat.step.iter().filter(is_sum).any(|it| formulas::is_inline(flat, it))
    }

    /// Takes up to `steps` steps of the loop that it was made from, and says how many it took. The
    /// slot of a row holds the rows of all of them. After an odd number, each state is in its other
    /// buffer.
    pub(super) fn run(
        &self,
        flat: &Flat,
        slots: &mut [Slot],
        steps: usize,
        captured: &[Value],
    ) -> Result<usize> {
        assert!(steps > 0);
        let mut table = vec![std::ptr::null_mut::<u8>(); flat.buffers.len()];
        for &(buffer, is_written) in &self.touched {
            let Buffer { bytes, role, .. } = flat.buffers[buffer];
            let rows = if role == Role::Row { steps } else { 1 };
            assert_eq!(slots[buffer].bytes().len(), rows * bytes);
            let start = match &mut slots[buffer] {
                Slot::Write(own) => own.as_mut_ptr(),
                Slot::Read(_) if is_written => unreachable!("a result has memory of its own"),
                Slot::Read(shared) => shared.as_ptr().cast_mut(),
            };
            table[buffer] =
                start.wrapping_add(if flat.is_reversed { (rows - 1) * bytes } else { 0 });
        }
        let table = table.as_mut_ptr();
        let mut frame = Frame { flat, table, captured, outcome: Ok(Ok(())) };
        // SAFETY: the code stays within each buffer, as `Emitter::place` asserted, and moves a row
        // `steps - 1` times before its last use. The slots are that long, are borrowed until it
        // returns, and are exclusive where it writes.
        let taken = unsafe { (self.steps)(&raw mut frame, table, steps) };
        frame.outcome.unwrap_or_else(|panic| resume_unwind(panic)).map(|()| taken)
    }
}

/// What the interpreter needs when machine code calls it.
struct Frame<'a> {
    flat: &'a Flat,
    /// Where each buffer is in this step.
    table: *mut *mut u8,
    captured: &'a [Value],
    /// A panic cannot unwind through machine code, so it waits here.
    outcome: thread::Result<Result<()>>,
}

/// Runs one instruction, and says whether that went well.
extern "C" fn interpret(frame: &mut Frame, position: usize) -> bool {
    let (flat, captured) = (frame.flat, Arrays::OfLoop(frame.captured));
    let instruction = slice::from_ref(&flat.step[position]);
    match catch_unwind(AssertUnwindSafe(|| execute(instruction, frame, captured))) {
        Ok(Ok(_)) => true,
        failure => {
            frame.outcome = failure.map(|result| result.map(drop));
            false
        }
    }
}

impl Frame<'_> {
    #[inline(always)]
    fn memory(&self, buffer: usize) -> *mut [u8] {
        let bytes = self.flat.buffers[buffer].bytes;
        // SAFETY: the table has an entry for each buffer.
        std::ptr::slice_from_raw_parts_mut(unsafe { *self.table.add(buffer) }, bytes)
    }
}

impl Memory for Frame<'_> {
    #[inline(always)]
    fn bytes(&self, buffer: usize) -> &[u8] {
        // SAFETY: `run` has checked the memory of each buffer that an instruction mentions.
        unsafe { &*self.memory(buffer) }
    }

    #[inline(always)]
    fn lend<'a>(&'a mut self, out: usize) -> (impl Fn(usize) -> &'a [u8] + Copy, &'a mut [u8]) {
        let frame = &*self;
        let others = move |buffer| {
            assert_ne!(buffer, out);
            frame.bytes(buffer)
        };
        // SAFETY: `run` has checked that a result's memory is its own, and `others` does not give it.
        (others, unsafe { &mut *frame.memory(out) })
    }
}

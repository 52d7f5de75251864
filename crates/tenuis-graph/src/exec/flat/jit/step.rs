//! The function that takes a loop's steps: its blocks, its calls, and when values go to memory.

use std::collections::{BTreeMap, HashMap};
use std::mem;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AbiParam, Block, Function, InstBuilder, Signature, Value, types};
use tenuis_core::DType;

use super::emit::Emitter;
use super::formulas::{Formulas, Pack, is_inline};
use crate::exec::flat::Flat;
use crate::exec::flat::builder::Role;
use crate::exec::flat::instruction::Instruction;
use crate::exec::flat::meaning::Meaning;

/// A step of more instructions, ours or Cranelift's, would take long to compile.
const MOST_INSTRUCTIONS: usize = 1 << 12;
const MOST_EMITTED: usize = 1 << 15;

/// Values go to memory after so many instructions, which bounds the depth of a formula.
const LONGEST_STRETCH: usize = 256;

/// The steps that are taken as one where that can be done. After an odd number, as after one, each
/// state goes to its other buffer.
const STRIDE: usize = 5;

/// A step of more operations hides the states' way through memory by itself.
const MOST_REPEATED: usize = 128;

/// Whether enough of a step is inline to repay compiling it.
pub(super) fn gains(flat: &Flat) -> bool {
    let inline = flat.step.iter().filter(|it| is_inline(flat, it)).count();
    flat.step.len() <= MOST_INSTRUCTIONS.min(3 * inline)
}

/// The buffers that a step touches, and whether it writes them.
pub(super) fn touched(flat: &Flat) -> Vec<(usize, bool)> {
    let read = flat.step.iter().flat_map(Instruction::operands).map(|buffer| (buffer, false));
    let states = flat.states.iter().flat_map(|state| [state.now, state.next]);
    let written = flat.step.iter().flat_map(Instruction::results).copied().chain(states);
    let mut touched = BTreeMap::from_iter(read);
    touched.extend(written.map(|buffer| (buffer, true)));
    touched.into_iter().collect()
}

/// Writes a [`Steps`](super::Steps) that calls the interpreter at this address, unless it gets too
/// long.
pub(super) fn write(flat: &Flat, function: &mut Function, interpret: i64) -> Option<()> {
    let word = AbiParam::new(types::I64);
    (function.signature.params, function.signature.returns) = (vec![word; 3], vec![word]);
    let (params, returns) = (vec![word; 2], vec![AbiParam::new(types::I8)]);
    let call_conv = function.signature.call_conv;
    let signature = function.import_signature(Signature { params, returns, call_conv });
    let [entry, start, exit] = [(); 3].map(|()| function.dfg.make_block());
    let [frame, table, steps, taken, given] = [entry, entry, entry, start, exit]
        .map(|block| function.dfg.append_block_param(block, types::I64));
    let mut labels = HashMap::new();
    for instruction in &flat.step {
        if let Instruction::Jump { to } | Instruction::JumpUnless { to, .. } = *instruction {
            labels.entry(to).or_insert_with(|| function.dfg.make_block());
        }
    }

    let mut cursor = FuncCursor::new(function);
    cursor.insert_block(entry);
    let zero = cursor.ins().iconst(types::I64, 0);
    cursor.ins().jump(start, &[zero.into()]);
    cursor.insert_block(start);
    let code = Emitter::new(cursor, flat, table);
    let mut writer = Writer { flat, code, formulas: Formulas::new(flat) };
    let go_on = |writer: &mut Writer, count: usize| {
        writer.move_on();
        let cursor = &mut writer.code.cursor;
        let taken = cursor.ins().iadd_imm_u(taken, count as i64);
        let has_more = cursor.ins().icmp(IntCC::UnsignedLessThan, taken, steps);
        cursor.ins().brif(has_more, start, &[taken.into()], exit, &[taken.into()]);
    };
    if let Some((formulas, tests)) = stride(flat) {
        let cursor = &mut writer.code.cursor;
        let (singly, end) =
            (cursor.func.dfg.make_block(), cursor.ins().iadd_imm_u(taken, STRIDE as i64));
        let has_room = cursor.ins().icmp(IntCC::UnsignedLessThanOrEqual, end, steps);
        writer.leave_unless(has_room, singly, None);
        for test in &tests {
            let flag = writer.code.pack(test, &formulas.nodes);
            writer.leave_unless(flag, singly, None);
        }
        writer.formulas = formulas;
        writer.settle(flat.step.len());
        go_on(&mut writer, STRIDE);
        writer.code.cursor.insert_block(singly);
    }
    for position in 0..=flat.step.len() {
        if let Some(&label) = labels.get(&position) {
            writer.settle(position);
            writer.code.cursor.ins().jump(label, &[]);
            writer.code.cursor.insert_block(label);
        } else if position % LONGEST_STRETCH == 0 {
            writer.settle(position);
        }
        match flat.step.get(position) {
            None => writer.settle(position),
            Some(&Instruction::JumpUnless { flag, to }) => {
                let flag = writer.formulas.read(flag, DType::Bool, [0]);
                let flag = writer.code.pack(&flag, &writer.formulas.nodes);
                if to > flat.step.len() {
                    writer.leave_unless(flag, exit, Some(taken));
                } else {
                    writer.settle(position);
                    writer.leave_unless(flag, labels[&to], None);
                }
            }
            Some(Instruction::Jump { to }) => {
                writer.settle(position);
                let cursor = &mut writer.code.cursor;
                cursor.ins().jump(labels[to], &[]);
                let unreachable = cursor.func.dfg.make_block();
                cursor.insert_block(unreachable);
            }
            Some(instruction) if is_inline(flat, instruction) => writer.formulas.run(instruction),
            Some(_) => {
                writer.settle(position);
                let cursor = &mut writer.code.cursor;
                let [callee, position] =
                    [interpret, position as i64].map(|word| cursor.ins().iconst(types::I64, word));
                let call = cursor.ins().call_indirect(signature, callee, &[frame, position]);
                let went_well = cursor.func.dfg.first_result(call);
                writer.leave_unless(went_well, exit, Some(taken));
            }
        }
        if writer.code.cursor.func.dfg.num_insts() > MOST_EMITTED {
            return None;
        }
    }
    go_on(&mut writer, 1);
    writer.code.cursor.insert_block(exit);
    writer.code.cursor.ins().return_(&[given]);
    Some(())
}

/// The formulas of several steps, and their tests, for a short step that is all inline and has no
/// rows. Its states then pass through memory only once for all of them. Nothing is stored until
/// every test has held.
fn stride(flat: &Flat) -> Option<(Formulas<'_>, Vec<Pack>)> {
    let has_rows = !flat.scanned.is_empty() || !flat.stacked.is_empty();
    if has_rows || STRIDE * flat.step.len() > LONGEST_STRETCH {
        return None;
    }
    let (mut formulas, mut tests) = (Formulas::new(flat), Vec::new());
    for number in 0..STRIDE {
        for state in flat.states.iter().filter(|_| number > 0) {
            let value = formulas.pending.remove(&state.next)?;
            formulas.pending.insert(state.now, value);
        }
        for instruction in &flat.step {
            match *instruction {
                Instruction::JumpUnless { flag, to } if to > flat.step.len() => {
                    tests.push(formulas.read(flag, DType::Bool, [0]));
                }
                _ if is_inline(flat, instruction) => formulas.run(instruction),
                _ => return None,
            }
        }
    }
    formulas.pending.retain(|&buffer, _| flat.states.iter().any(|state| state.next == buffer));
    (formulas.nodes.len() <= STRIDE * MOST_REPEATED).then_some((formulas, tests))
}

struct Writer<'a> {
    flat: &'a Flat,
    code: Emitter<'a>,
    formulas: Formulas<'a>,
}

impl Writer<'_> {
    /// Stores what may still be read from this position on, and forgets the rest.
    fn settle(&mut self, position: usize) {
        let Formulas { nodes, pending, loaded, .. } =
            mem::replace(&mut self.formulas, Formulas::new(self.flat));
        // A buffer that has been reused keeps its old value until the last formula has read it.
        let mut postponed = Vec::new();
        for (&buffer, contents) in &pending {
            if !is_live(self.flat, buffer, position) {
                continue;
            }
            for (offset, pack) in contents.stores() {
                let value = self.code.pack(&pack, &nodes);
                if loaded.contains(&buffer) {
                    postponed.push((buffer, offset, value));
                } else {
                    self.code.store(buffer, offset, value);
                }
            }
        }
        postponed.into_iter().for_each(|(buffer, at, value)| self.code.store(buffer, at, value));
        self.code.forget();
    }

    fn leave_unless(&mut self, flag: Value, to: Block, argument: Option<Value>) {
        let (cursor, argument) = (&mut self.code.cursor, argument.map(Into::into));
        let next = cursor.func.dfg.make_block();
        cursor.ins().brif(flag, next, &[], to, &argument);
        cursor.insert_block(next);
    }

    /// Swaps the buffers of each state, and goes to the next rows.
    fn move_on(&mut self) {
        let Self { flat, code, .. } = self;
        for state in &flat.states {
            let (now, next) = (code.address(state.now), code.address(state.next));
            code.set_address(state.now, next);
            code.set_address(state.next, now);
        }
        for &buffer in flat.scanned.iter().chain(flat.stacked.iter().map(|(buffer, _)| buffer)) {
            let (row, bytes) = (code.address(buffer), flat.buffers[buffer].bytes as i64);
            let next =
                code.cursor.ins().iadd_imm_s(row, if flat.is_reversed { -bytes } else { bytes });
            code.set_address(buffer, next);
        }
        code.forget();
    }
}

/// Whether a buffer's contents may be read at this position or later. Past a jump they may.
fn is_live(flat: &Flat, buffer: usize, position: usize) -> bool {
    let verdict = |instruction: &Instruction| match *instruction {
        Instruction::Jump { .. } | Instruction::JumpUnless { .. } => Some(true),
        _ if instruction.operands().contains(&buffer) => Some(true),
        _ if instruction.results().contains(&buffer) => {
            Some(matches!(instruction.meaning(), Some(Meaning::Scatter(..))))
        }
        _ => None,
    };
    flat.buffers[buffer].role != Role::Temporary
        || flat.step[position..].iter().find_map(verdict).unwrap_or(false)
}

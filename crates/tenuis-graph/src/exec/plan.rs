//! A body that is ready to run: it knows when each value is read for the last time, so that its
//! memory is given to that reader or freed at once.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use tenuis_core::Result;
use tenuis_sparse::backend::Signature;

use super::loops::LoopPlan;
use super::profile::Clock;
use super::value::Value;
use crate::ir::{Body, Op};
use crate::passes::fuse;
use crate::{Options, Pass};

pub(super) type Values = SmallVec<[Value; 2]>;

pub(crate) struct Plan {
    pub(super) signatures: Vec<Signature>,
    is_read: Vec<bool>,
    pub(super) instructions: Vec<Instruction>,
    outputs: Vec<Read>,
}

pub(super) struct Instruction {
    pub(super) action: Action,
    operands: SmallVec<[Read; 3]>,
    pub(super) results: Range<usize>,
}

#[derive(Clone, Copy)]
struct Read {
    value: usize,
    is_last: bool,
}

#[expect(clippy::large_enum_variant, reason = "nearly all actions are plain")]
pub(super) enum Action {
    Plain(Op),
    Loop(Arc<LoopPlan>),
    Cond(Box<[Plan; 2]>),
}

impl Plan {
    pub(crate) fn new(body: Body, options: Options) -> Result<Self> {
        let body = if options.has(Pass::Fuse) { fuse(body)? } else { body };
        let mut is_read = vec![false; body.values.len()];
        let mut reads = |values: &[usize]| {
            let read = |&value: &usize| Read {
                value,
                is_last: !std::mem::replace(&mut is_read[value], true),
            };
            let mut reads: SmallVec<[_; 3]> = values.iter().rev().map(read).collect();
            reads.reverse();
            reads
        };
        let outputs = reads(&body.outputs).into_vec();
        let mut instructions = Vec::with_capacity(body.nodes.len());
        for node in body.nodes.into_iter().rev() {
            let operands = reads(&node.operands);
            instructions.push(Instruction {
                action: Action::new(node.op, options)?,
                operands,
                results: node.results,
            });
        }
        instructions.reverse();
        Ok(Self { signatures: body.values, is_read, instructions, outputs })
    }

    pub(crate) fn run(
        &self,
        inputs: impl IntoIterator<Item = Value>,
        clock: &mut Clock,
    ) -> Result<Values> {
        let mut slots: Vec<Option<Value>> = Vec::with_capacity(self.is_read.len());
        let keep =
            |slots: &mut Vec<_>, value| slots.push(self.is_read[slots.len()].then_some(value));
        inputs.into_iter().for_each(|input| keep(&mut slots, input));
        for instruction in &self.instructions {
            if instruction.action.joins_stacks() {
                for read in instruction.operands.iter().filter(|read| !read.is_last) {
                    slots[read.value].iter_mut().try_for_each(Value::join)?;
                }
            }
            let operands = instruction.operands.iter().map(|read| read.from(&mut slots)).collect();
            let signatures = &self.signatures[instruction.results.clone()];
            let action = &instruction.action;
            let results =
                clock.time(action, signatures, |clock| action.run(operands, signatures, clock))?;
            results.into_iter().for_each(|result| keep(&mut slots, result));
        }
        Ok(self.outputs.iter().map(|read| read.from(&mut slots)).collect())
    }
}

impl Read {
    fn from(self, slots: &mut [Option<Value>]) -> Value {
        let slot = &mut slots[self.value];
        if self.is_last { slot.take() } else { slot.clone() }
            .expect("a value lives until its last read")
    }
}

impl Action {
    pub(super) fn new(op: Op, options: Options) -> Result<Self> {
        Ok(match op {
            Op::Loop(it) => Self::Loop(Arc::new(LoopPlan::new(&it, options)?)),
            Op::Cond(branches) => {
                let [yes, no] =
                    Arc::unwrap_or_clone(branches).map(|branch| Plan::new(branch, options));
                Self::Cond(Box::new([yes?, no?]))
            }
            op => Self::Plain(op),
        })
    }

    pub(super) fn name(&self) -> &str {
        match self {
            Self::Plain(op) => op.name(),
            Self::Loop(it) => it.name,
            Self::Cond(_) => "cond",
        }
    }

    fn joins_stacks(&self) -> bool {
        matches!(self, Self::Plain(op) if !op.is_addition())
    }

    pub(super) fn run(
        &self,
        mut operands: Values,
        results: &[Signature],
        clock: &mut Clock,
    ) -> Result<Values> {
        match self {
            Self::Plain(op) => super::node::evaluate(op, operands, results),
            Self::Loop(it) => {
                it.run(operands, results, clock).map_err(|error| error.context(it.name))
            }
            Self::Cond(branches) => {
                let is_true: bool = operands.remove(0).into_array()?.item()?;
                branches[usize::from(!is_true)]
                    .run(operands, clock)
                    .map_err(|error| error.context("cond"))
            }
        }
    }
}

//! A body that is ready to run: it knows when each value is read for the last time, so that its
//! memory is given to that reader or freed at once.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use tenuis_core::Result;
use tenuis_sparse::Array;
use tenuis_sparse::backend::Signature;

use super::loops::LoopPlan;
use super::node;
use super::profile::Clock;
use super::value::Value;
use crate::ir::{Body, Op};
use crate::passes::{Executor, fuse};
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
        let body = if options.has(Pass::Fuse) { fuse(body, Executor::General)? } else { body };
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

    pub(crate) fn run<'a>(
        &'a self,
        inputs: impl IntoIterator<Item: Into<Slot<'a>>>,
        clock: &mut Clock,
    ) -> Result<Values> {
        let mut slots = Vec::with_capacity(self.is_read.len());
        slots.extend(inputs.into_iter().map(Into::into));
        self.finish(slots, clock)
    }

    /// Runs it, given the slots of the inputs.
    fn finish<'a>(&'a self, mut slots: Vec<Slot<'a>>, clock: &mut Clock) -> Result<Values> {
        self.drop_unread(&mut slots, 0);
        slots.resize_with(self.is_read.len(), || Slot::Empty);
        for instruction in &self.instructions {
            let Range { start, end } = instruction.results;
            let (earlier, results) = slots[..end].split_at_mut(start);
            let signatures = &self.signatures[start..end];
            clock.time(&instruction.action, signatures, |clock| {
                match instruction.run_on_arrays(earlier, results, signatures)? {
                    true => Ok(()),
                    false => instruction.run_on_values(earlier, results, signatures, clock),
                }
            })?;
            self.drop_unread(results, start);
        }
        Ok(self.outputs.iter().map(|read| read.from(&mut slots)).collect())
    }

    fn drop_unread(&self, slots: &mut [Slot<'_>], first: usize) {
        let unread = slots.iter_mut().zip(&self.is_read[first..]).filter(|(_, is_read)| !**is_read);
        unread.for_each(|(slot, _)| *slot = Slot::Empty);
    }
}

/// Where a value is during a run.
#[expect(clippy::large_enum_variant, reason = "most values are the run's own")]
pub(crate) enum Slot<'a> {
    Empty,
    /// An input or a constant.
    Lent(&'a Array),
    Own(Value),
}

impl From<Value> for Slot<'_> {
    fn from(value: Value) -> Self {
        Self::Own(value)
    }
}

impl Slot<'_> {
    fn array(&self) -> Option<&Array> {
        match self {
            Self::Lent(array) => Some(array),
            Self::Own(Value::Array(array)) => Some(array),
            _ => None,
        }
    }
}

impl Instruction {
    /// Runs a plain node on its operands where they lie, and says whether it could.
    fn run_on_arrays<'a>(
        &'a self,
        slots: &mut [Slot<'a>],
        results: &mut [Slot<'a>],
        signatures: &[Signature],
    ) -> Result<bool> {
        let Action::Plain(op) = &self.action else { return Ok(false) };
        let reads = &self.operands[usize::from(matches!(op, Op::Custom(_)))..];
        if !reads.iter().all(|read| slots[read.value].array().is_some()) {
            return Ok(false);
        }
        let is_spare = |&at: &usize| {
            let Read { value, is_last } = reads[at];
            matches!(&slots[value], Slot::Own(Value::Array(x))
                if is_last && node::can_overwrite(op, at, x, signatures))
                && reads[..at].iter().all(|earlier| earlier.value != value)
        };
        let spare = (0..reads.len()).find(is_spare).map(|at| (at, reads[at].from(slots)));
        let mut operands = node::Borrowed::new();
        reads.iter().filter_map(|read| slots[read.value].array()).for_each(|x| operands.push(x));

        let mut places = results.iter_mut();
        let mut give = |x| *places.next().expect("each has its place") = Slot::Own(Value::Array(x));
        match (op, spare) {
            (_, Some((at, spare))) => {
                give(node::apply_over(op, spare.into_array()?, at, &operands)?);
            }
            (Op::Constant(value), _) => results[0] = Slot::Lent(value),
            (Op::Custom(it), _) if let Slot::Own(key) = &slots[self.operands[0].value] => {
                node::custom(it, key, &operands)?.into_iter().for_each(give);
            }
            _ if node::takes_borrowed(op) => node::apply(op, &operands, signatures, give)?,
            _ => return Ok(false),
        }
        drop(operands);
        let done = self.operands.iter().filter(|read| read.is_last);
        done.for_each(|read| slots[read.value] = Slot::Empty);
        Ok(true)
    }

    fn run_on_values(
        &self,
        slots: &mut [Slot<'_>],
        results: &mut [Slot<'_>],
        signatures: &[Signature],
        clock: &mut Clock,
    ) -> Result<()> {
        if self.action.joins_stacks() {
            for read in self.operands.iter().filter(|read| !read.is_last) {
                if let Slot::Own(value) = &mut slots[read.value] {
                    value.join()?;
                }
            }
        }
        let operands = self.operands.iter().map(|read| read.from(slots)).collect();
        let values = self.action.run(operands, signatures, clock)?;
        results.iter_mut().zip(values).for_each(|(slot, value)| *slot = Slot::Own(value));
        Ok(())
    }
}

impl Read {
    fn from(self, slots: &mut [Slot<'_>]) -> Value {
        let slot = &mut slots[self.value];
        match slot {
            Slot::Lent(array) => Value::Array((*array).clone()),
            Slot::Own(value) if !self.is_last => value.clone(),
            _ => match std::mem::replace(slot, Slot::Empty) {
                Slot::Own(value) => value,
                _ => unreachable!("a value lives until its last read"),
            },
        }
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
            Self::Loop(it) => it.label(),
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
            Self::Plain(op) => node::evaluate(op, operands, results),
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

//! Running elementwise nodes as chains, each in one pass over memory.
//!
//! A node joins the chain of its readers if nothing else reads it and it is as large as the chain's
//! result. So no work is repeated, or spread over a broadcast, and a chain has one result. It runs
//! where its last node stood.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use tenuis_core::internal::element_count;
use tenuis_core::{DType, Result};
use tenuis_dense::internal::{Chain, Source};
use tenuis_sparse::internal::Signature;

use crate::ir::{Body, Fused, Op, Step};

pub(crate) fn fuse(old: Body) -> Result<Body> {
    let (groups, group_of) = group(&old);
    if groups.iter().all(|group| group.steps.len() == 1) {
        return Ok(old);
    }
    let mut new = Body::taking(old.input_signatures().iter().cloned());
    let mut renamed: Vec<_> = (0..old.values.len()).collect();
    for (position, step) in old.steps.iter().enumerate() {
        let group = group_of[position].map(|group| &groups[group]);
        let (op, operands) = match group.filter(|group| group.is_worth_fusing(&old)) {
            None => (step.op.clone(), &step.operands[..]),
            Some(group) if group.steps[0] == position => (group.fused(&old)?, &group.inputs[..]),
            Some(_) => continue,
        };
        let operands = operands.iter().map(|&value| renamed[value]);
        let results = new.push(op, operands, old.values[step.results.clone()].iter().cloned());
        step.results.clone().zip(results).for_each(|(old, new)| renamed[old] = new);
    }
    new.outputs = old.outputs.iter().map(|&value| renamed[value]).collect();
    Ok(new)
}

/// Who reads a value.
#[derive(Clone, Copy, PartialEq)]
enum Readers {
    Nobody,
    Group(usize),
    Others,
}

/// The groups, and the group of each step. Going backwards, a step is met after all its readers.
fn group(body: &Body) -> (Vec<Group>, Vec<Option<usize>>) {
    let (mut groups, mut group_of) = (Vec::<Group>::new(), vec![None; body.steps.len()]);
    let mut readers = vec![Readers::Nobody; body.values.len()];
    body.outputs.iter().for_each(|&output| readers[output] = Readers::Others);
    for (position, step) in body.steps.iter().enumerate().rev() {
        group_of[position] = Group::of(body, position).map(|alone| {
            let result = step.results.start;
            if let Readers::Group(group) = readers[result]
                && groups[group].take_in(&alone, result)
            {
                return group;
            }
            groups.push(alone);
            groups.len() - 1
        });
        let own = group_of[position].map_or(Readers::Others, Readers::Group);
        for &operand in &step.operands {
            let is_alone = [Readers::Nobody, own].contains(&readers[operand]);
            readers[operand] = if is_alone { own } else { Readers::Others };
        }
    }
    (groups, group_of)
}

/// Steps that can run as one chain.
struct Group {
    /// Their positions, from the last to the first.
    steps: SmallVec<[usize; 2]>,
    /// The values that they read and do not make.
    inputs: SmallVec<[usize; Chain::MOST_INPUTS]>,
    precision: DType,
    size: usize,
}

impl Group {
    /// One step, if it can be part of a chain.
    fn of(body: &Body, position: usize) -> Option<Self> {
        let step = &body.steps[position];
        let (op, result) = (step.op.as_primitive()?, &body.values[step.results.start]);
        let operands = step.operands.iter().map(|&value| &body.values[value]);
        if operands.clone().chain([result]).any(Signature::is_sparse) {
            return None;
        }
        let dtypes: SmallVec<[_; 3]> = operands.map(|operand| operand.ty.dtype).collect();
        let (precision, mut inputs) = (Chain::precision(op, &dtypes)?, SmallVec::new());
        add_new(&mut inputs, &step.operands);
        let size = element_count(&result.ty.shape).ok()?;
        Some(Self { steps: smallvec![position], inputs, precision, size })
    }

    /// Takes in the step that makes one of the inputs, if it fits.
    fn take_in(&mut self, maker: &Self, made: usize) -> bool {
        let mut inputs = self.inputs.iter().copied().filter(|&input| input != made).collect();
        add_new(&mut inputs, &maker.inputs);
        let has_room = inputs.len() <= Chain::MOST_INPUTS && self.steps.len() < Chain::MOST_STEPS;
        let precision = Chain::common_precision(self.precision, maker.precision);
        let Some(precision) = precision.filter(|_| has_room && maker.size == self.size) else {
            return false;
        };
        self.steps.extend_from_slice(&maker.steps);
        (self.inputs, self.precision) = (inputs, precision);
        true
    }

    /// A plain sum may be one of loops' stacks, which costs only their filled rows if it stays
    /// apart.
    fn is_worth_fusing(&self, body: &Body) -> bool {
        let result = &body.values[body.steps[self.steps[0]].results.start];
        let is_plain_sum = self.steps.iter().all(|&step| body.steps[step].op.is_addition())
            && self.inputs.iter().all(|&input| body.values[input] == *result);
        self.steps.len() > 1 && !is_plain_sum
    }

    fn fused(&self, body: &Body) -> Result<Op> {
        let steps = || self.steps.iter().rev().map(|&step| &body.steps[step]);
        let source = |value: &usize| {
            let input = self.inputs.iter().position(|input| input == value).map(Source::Input);
            let step = || steps().position(|step| step.results.start == *value).map(Source::Step);
            input.or_else(step).expect("a group makes what it is not given")
        };
        let link = |step: &Step| {
            let op = step.op.as_primitive().expect("a group has only primitives");
            (op.clone(), step.operands.iter().map(source).collect())
        };
        let dtypes: Vec<_> = self.inputs.iter().map(|&input| body.values[input].ty.dtype).collect();
        let chain = Chain::new(&dtypes, steps().map(link).collect())?;
        let names: Vec<_> = steps().map(|step| step.op.name()).collect();
        Ok(Op::Fused(Arc::new(Fused { chain, name: format!("fused({})", names.join(", ")) })))
    }
}

fn add_new(known: &mut SmallVec<[usize; Chain::MOST_INPUTS]>, values: &[usize]) {
    for value in values {
        if !known.contains(value) {
            known.push(*value);
        }
    }
}

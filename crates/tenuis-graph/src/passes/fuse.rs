//! Running elementwise nodes as chains, each in one pass over memory.
//!
//! A node joins the chain of its readers if nothing else reads it and it is as large as the chain's
//! result. So no work is repeated, or spread over a broadcast, and a chain has one result. It runs
//! where its last node stood. A large chain may end in a reduction.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use tenuis_core::backend::{ReduceOp, element_count};
use tenuis_core::kernel::parallel::TASK_COST;
use tenuis_core::{DType, Result};
use tenuis_dense::backend::Primitive;
use tenuis_dense::kernel::{Chain, ChainValue};
use tenuis_sparse::backend::Signature;

use crate::ir::{Body, BodyNode, Fused, Op, Reduction};

/// The elements of a chain's result that a reduction takes at a time.
const BAND: usize = TASK_COST / 2;

/// A result of fewer bands stays in the cache anyway.
const FEWEST_BANDS: usize = 16;

/// Thinner bands would have partial results nearly as large as themselves.
const FEWEST_FOLDED_ROWS: usize = 8;

pub(crate) fn fuse(old: Body) -> Result<Body> {
    let (groups, group_of) = group(&old);
    if groups.iter().all(|group| group.nodes.len() == 1) {
        return Ok(old);
    }
    let mut new = Body::taking(old.input_signatures().iter().cloned());
    new.reserve(old.nodes.len());
    let mut renamed: Vec<_> = (0..old.values.len()).collect();
    for (position, node) in old.nodes.iter().enumerate() {
        let group = group_of[position].map(|group| &groups[group]);
        let (op, operands) = match group.filter(|group| group.is_worth_fusing(&old)) {
            None => (node.op.clone(), &node.operands[..]),
            Some(group) if group.nodes[0] == position => (group.fused(&old)?, &group.inputs[..]),
            Some(_) => continue,
        };
        let operands = operands.iter().map(|&value| renamed[value]);
        let results = new.push(op, operands, old.values[node.results.clone()].iter().cloned());
        node.results.clone().zip(results).for_each(|(old, new)| renamed[old] = new);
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

/// The groups, and the group of each node. Going backwards, a node is met after all its readers.
fn group(body: &Body) -> (Vec<Group>, Vec<Option<usize>>) {
    let (mut groups, mut group_of) = (Vec::<Group>::new(), vec![None; body.nodes.len()]);
    let mut readers = vec![Readers::Nobody; body.values.len()];
    body.outputs.iter().for_each(|&output| readers[output] = Readers::Others);
    for (position, node) in body.nodes.iter().enumerate().rev() {
        group_of[position] = Group::of(body, position).map(|alone| {
            let result = node.results.start;
            if let Readers::Group(group) = readers[result]
                && alone.reduction.is_none()
                && groups[group].take_in(&alone, result)
            {
                return group;
            }
            groups.push(alone);
            groups.len() - 1
        });
        let own = group_of[position].map_or(Readers::Others, Readers::Group);
        for &operand in &node.operands {
            let is_alone = [Readers::Nobody, own].contains(&readers[operand]);
            readers[operand] = if is_alone { own } else { Readers::Others };
        }
    }
    (groups, group_of)
}

/// Nodes that can run as one chain.
struct Group {
    /// Their positions, from the last to the first.
    nodes: SmallVec<[usize; 2]>,
    /// The values that they read and do not make.
    inputs: SmallVec<[usize; Chain::MOST_INPUTS]>,
    precision: DType,
    size: usize,
    /// The last node, if that is no part of the chain.
    reduction: Option<Reduction>,
}

impl Group {
    /// One node, if it can be part of a chain.
    fn of(body: &Body, position: usize) -> Option<Self> {
        let node = &body.nodes[position];
        let (op, result) = (node.op.as_primitive()?, &body.values[node.results.start]);
        let operands = node.operands.iter().map(|&value| &body.values[value]);
        if operands.clone().chain([result]).any(Signature::is_sparse) {
            return None;
        }
        let dtypes: SmallVec<[_; 3]> = operands.map(|operand| operand.ty.dtype).collect();
        let reduction = reduction(body, node);
        let (precision, shape) = match &reduction {
            Some(reduction) => (DType::Bool, &reduction.shape),
            None => (Chain::precision(op, &dtypes)?, &result.ty.shape),
        };
        let (size, mut inputs) = (element_count(shape).ok()?, SmallVec::new());
        add_new(&mut inputs, &node.operands);
        Some(Self { nodes: smallvec![position], inputs, precision, size, reduction })
    }

    /// Takes in the node that makes one of the inputs, if it fits.
    fn take_in(&mut self, maker: &Self, made: usize) -> bool {
        let mut inputs = self.inputs.iter().copied().filter(|&input| input != made).collect();
        add_new(&mut inputs, &maker.inputs);
        let has_room = inputs.len() <= Chain::MOST_INPUTS && self.nodes.len() < Chain::MOST_NODES;
        let precision = Chain::common_precision(self.precision, maker.precision);
        let Some(precision) = precision.filter(|_| has_room && maker.size == self.size) else {
            return false;
        };
        self.nodes.extend_from_slice(&maker.nodes);
        (self.inputs, self.precision) = (inputs, precision);
        true
    }

    /// The elementwise nodes.
    fn chain(&self) -> &[usize] {
        &self.nodes[usize::from(self.reduction.is_some())..]
    }

    /// Additions alone are not fused: their operands may be loops' stacks, and an unfused sum of
    /// those costs only the rows that were filled.
    fn is_worth_fusing(&self, body: &Body) -> bool {
        let Some(&last) = self.chain().first() else { return false };
        let result = &body.values[body.nodes[last].results.start];
        let is_plain_sum = self.chain().iter().all(|&node| body.nodes[node].op.is_addition())
            && self.inputs.iter().all(|&input| body.values[input] == *result);
        self.nodes.len() > 1 && !is_plain_sum
    }

    fn fused(&self, body: &Body) -> Result<Op> {
        let nodes = || self.chain().iter().rev().map(|&node| &body.nodes[node]);
        let source = |value: &usize| {
            let input = self.inputs.iter().position(|input| input == value).map(ChainValue::Input);
            let node =
                || nodes().position(|node| node.results.start == *value).map(ChainValue::Node);
            input.or_else(node).expect("a group makes what it is not given")
        };
        let link = |node: &BodyNode| {
            let op = node.op.as_primitive().expect("a group has only primitives");
            (op.clone(), node.operands.iter().map(source).collect())
        };
        let dtypes: Vec<_> = self.inputs.iter().map(|&input| body.values[input].ty.dtype).collect();
        let chain = Chain::new(&dtypes, nodes().map(link).collect())?;
        let names: Vec<_> = self.nodes.iter().rev().map(|&at| body.nodes[at].op.name()).collect();
        let (reduction, name) = (self.reduction.clone(), format!("fused({})", names.join(", ")));
        Ok(Op::Fused(Arc::new(Fused { chain, reduction, name })))
    }
}

/// A node as a reduction in bands, if it is one that gains from them.
fn reduction(body: &Body, node: &BodyNode) -> Option<Reduction> {
    use ReduceOp::{Max, Min, Sum};
    let Primitive::Reduce { op: op @ (Sum | Max | Min), axes, .. } = node.op.as_primitive()? else {
        return None;
    };
    let (x, result) = (&body.values[node.operands[0]].ty, &body.values[node.results.start].ty);
    let size = element_count(&x.shape).ok().filter(|&size| size >= FEWEST_BANDS * BAND)?;
    let rows = BAND / (size / x.shape[0]);
    let gains = rows >= if axes.contains(&0) { FEWEST_FOLDED_ROWS } else { 1 };
    (gains && x.device.is_cpu() && matches!(x.dtype, DType::F32 | DType::F64)).then(|| Reduction {
        op: *op,
        axes: axes.clone(),
        shape: x.shape.clone(),
        rows,
        result: result.clone(),
    })
}

fn add_new(known: &mut SmallVec<[usize; Chain::MOST_INPUTS]>, values: &[usize]) {
    for value in values {
        if !known.contains(value) {
            known.push(*value);
        }
    }
}

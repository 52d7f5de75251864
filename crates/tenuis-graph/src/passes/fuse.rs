//! Running elementwise nodes as chains, each in one pass over memory.
//!
//! A node joins the chain of its readers if nothing else reads it and it is as large as the chain's
//! result. So no work is repeated, or spread over a broadcast, and a chain has one result. It runs
//! where its last node stood. A large chain may start with a product, or end in a reduction.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use tenuis_core::backend::element_count;
use tenuis_core::{DType, Result};
use tenuis_dense::kernel::{Chain, ChainValue};
use tenuis_sparse::backend::Signature;

use super::bands;
use crate::ir::{Bands, Body, BodyNode, Fused, Neighbour, Op};

/// In a flat program, shorter arrays go quicker through one kernel after another, or machine code.
const SHORTEST_FLAT_CHAIN: usize = 256;

/// What will run the body.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Executor {
    General,
    /// Its values are small arrays: none is worth cutting into bands, and none is a stack.
    Flat,
}

pub(crate) fn fuse(old: Body, executor: Executor) -> Result<Body> {
    let (groups, group_of) = group(&old, executor);
    if !groups.iter().any(|group| group.is_worth_fusing(&old, executor)) {
        return Ok(old);
    }
    let mut new = Body::taking(old.input_signatures().iter().cloned());
    new.reserve(old.nodes.len());
    let mut renamed: Vec<_> = (0..old.values.len()).collect();
    for (position, node) in old.nodes.iter().enumerate() {
        let group = group_of[position].map(|group| &groups[group]);
        let (op, operands) = match group.filter(|group| group.is_worth_fusing(&old, executor)) {
            None => (node.op.clone(), node.operands.clone()),
            Some(group) if group.last() == position => group.fused(&old)?,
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
fn group(body: &Body, executor: Executor) -> (Vec<Group>, Vec<Option<usize>>) {
    let (mut groups, mut group_of) = (Vec::<Group>::new(), vec![None; body.nodes.len()]);
    let mut readers = vec![Readers::Nobody; body.values.len()];
    body.outputs.iter().for_each(|&output| readers[output] = Readers::Others);
    for (position, node) in body.nodes.iter().enumerate().rev() {
        let result = node.results.start;
        let reader = match readers.get(result) {
            Some(&Readers::Group(group)) if node.results.len() == 1 => Some(group),
            _ => None,
        };
        group_of[position] = Group::of(body, position, executor).map(|alone| {
            reader.filter(|&group| groups[group].take_in(&alone, result)).unwrap_or_else(|| {
                groups.push(alone);
                groups.len() - 1
            })
        });
        let own = group_of[position].map_or(Readers::Others, Readers::Group);
        if group_of[position].is_none() && executor == Executor::General {
            group_of[position] = reader.filter(|&group| groups[group].start_with(body, position));
        }
        for &operand in &node.operands {
            let is_alone = [Readers::Nobody, own].contains(&readers[operand]);
            readers[operand] = if is_alone { own } else { Readers::Others };
        }
    }
    (groups, group_of)
}

/// Nodes that can run as one chain.
struct Group {
    /// The positions of the elementwise ones, from the last to the first.
    nodes: SmallVec<[usize; 2]>,
    /// The values that they read and do not make.
    inputs: SmallVec<[usize; Chain::MOST_INPUTS]>,
    precision: DType,
    size: usize,
    /// The position of a product or a reduction that runs with the chain.
    neighbour: Option<(usize, Bands)>,
}

impl Group {
    /// One node, if it can be part of a chain or read one.
    fn of(body: &Body, position: usize, executor: Executor) -> Option<Self> {
        let node = &body.nodes[position];
        let (op, result) = (node.op.as_primitive()?, &body.values[node.results.start]);
        let operands = node.operands.iter().map(|&value| &body.values[value]);
        if operands.clone().chain([result]).any(Signature::is_sparse) {
            return None;
        }
        let dtypes: SmallVec<[_; 3]> = operands.map(|operand| operand.ty.dtype).collect();
        let bands = bands::of_reduction(body, node).filter(|_| executor == Executor::General);
        let neighbour = bands.map(|bands| (position, bands));
        let (nodes, precision, shape) = match &neighbour {
            Some((_, bands)) => (SmallVec::new(), DType::Bool, &bands.shape),
            None => (smallvec![position], Chain::precision(op, &dtypes)?, &result.ty.shape),
        };
        let (size, mut inputs) = (element_count(shape).ok()?, SmallVec::new());
        add_new(&mut inputs, &node.operands);
        Some(Self { nodes, inputs, precision, size, neighbour })
    }

    /// Takes in the node that makes one of the inputs, if it fits.
    fn take_in(&mut self, maker: &Self, made: usize) -> bool {
        let mut inputs = self.inputs.iter().copied().filter(|&input| input != made).collect();
        add_new(&mut inputs, &maker.inputs);
        let has_room = inputs.len() <= Chain::MOST_INPUTS && self.nodes.len() < Chain::MOST_NODES;
        let precision = Chain::common_precision(self.precision, maker.precision);
        let fits = has_room && maker.size == self.size && maker.neighbour.is_none();
        let Some(precision) = precision.filter(|_| fits) else { return false };
        self.nodes.extend_from_slice(&maker.nodes);
        (self.inputs, self.precision) = (inputs, precision);
        true
    }

    /// Takes in the product that makes one of the inputs, if that gains.
    fn start_with(&mut self, body: &Body, position: usize) -> bool {
        if self.neighbour.is_some() {
            return false;
        }
        let result = &body.values[body.nodes[self.last()].results.start].ty;
        let bands = bands::of_product(body, &body.nodes[position], result);
        self.neighbour = bands.map(|bands| (position, bands));
        self.neighbour.is_some()
    }

    /// The positions of all its nodes, in their order.
    fn positions(&self) -> SmallVec<[usize; 8]> {
        let neighbour = self.neighbour.iter().map(|&(position, _)| position);
        let mut all: SmallVec<_> = self.nodes.iter().copied().chain(neighbour).collect();
        all.sort_unstable();
        all
    }

    fn last(&self) -> usize {
        self.positions().pop().expect("a group has a node")
    }

    /// Additions alone may be those of loops' stacks, and an unfused sum of those costs only the rows
    /// that were filled.
    fn is_worth_fusing(&self, body: &Body, executor: Executor) -> bool {
        let Some(&last) = self.nodes.first() else { return false };
        let result = &body.values[body.nodes[last].results.start];
        let gains = match executor {
            Executor::Flat => self.size >= SHORTEST_FLAT_CHAIN,
            Executor::General => {
                self.nodes.iter().any(|&node| !body.nodes[node].op.is_addition())
                    || self.inputs.iter().any(|&input| body.values[input] != *result)
            }
        };
        gains && (self.nodes.len() > 1 || self.neighbour.is_some())
    }

    /// The node that stands for it, and that node's operands.
    fn fused(&self, body: &Body) -> Result<(Op, SmallVec<[usize; 3]>)> {
        let nodes = || self.nodes.iter().rev().map(|&node| &body.nodes[node]);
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
        let names = Vec::from_iter(self.positions().iter().map(|&at| body.nodes[at].op.name()));
        let (mut operands, mut bands) = (SmallVec::from_slice(&self.inputs), None);
        if let Some((position, own)) = &self.neighbour
            && let Neighbour::Product(input) = &mut bands.insert(own.clone()).neighbour
        {
            let product = &body.nodes[*position];
            let ChainValue::Input(at) = source(&product.results.start) else {
                unreachable!("a product is no part of the chain")
            };
            (*input, operands[at]) = (at, product.operands[0]);
            operands.push(product.operands[1]);
        }
        let name = format!("fused({})", names.join(", "));
        Ok((Op::Fused(Arc::new(Fused { chain, bands, name })), operands))
    }
}

fn add_new(known: &mut SmallVec<[usize; Chain::MOST_INPUTS]>, values: &[usize]) {
    for value in values {
        if !known.contains(value) {
            known.push(*value);
        }
    }
}

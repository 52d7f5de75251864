//! A graph as a closed list of nodes.

use std::collections::HashMap;
use std::ops::Range;

use smallvec::SmallVec;
use tenuis_core::Result;
use tenuis_sparse::backend::Signature;

use super::{Op, Region};
use crate::symbol::{Id, Node, Symbol, Symbols};

/// Values are numbered: first the inputs, then the results of each node in turn.
#[derive(Clone, Default)]
pub(crate) struct Body {
    /// How many values are inputs.
    pub(crate) inputs: usize,
    /// The signature of each value.
    pub(crate) values: Vec<Signature>,
    /// The nodes, each after its operands.
    pub(crate) nodes: Vec<BodyNode>,
    pub(crate) outputs: Vec<usize>,
}

/// A node whose operands and results are the numbers of values.
#[derive(Clone)]
pub(crate) struct BodyNode {
    pub(crate) op: Op,
    pub(crate) operands: SmallVec<[usize; 3]>,
    pub(crate) results: Range<usize>,
}

impl Body {
    /// One with these inputs, and no nodes or outputs yet.
    pub(crate) fn taking(inputs: impl IntoIterator<Item = Signature>) -> Self {
        let values: Vec<_> = inputs.into_iter().collect();
        Self { inputs: values.len(), values, ..Self::default() }
    }

    /// Makes room for so many more nodes, which are large to move.
    pub(crate) fn reserve(&mut self, nodes: usize) {
        self.nodes.reserve(nodes);
        self.values.reserve(nodes + nodes / 2);
    }

    /// Appends a node whose results are known to have these signatures.
    pub(crate) fn push(
        &mut self,
        op: Op,
        operands: impl IntoIterator<Item = usize>,
        results: impl IntoIterator<Item = Signature>,
    ) -> Range<usize> {
        let first = self.values.len();
        self.values.extend(results);
        let results = first..self.values.len();
        self.nodes.push(BodyNode {
            op,
            operands: operands.into_iter().collect(),
            results: results.clone(),
        });
        results
    }

    /// A copy of all that lies between `inputs`, which cut off every variable, and `outputs`.
    pub(crate) fn between(inputs: &[Symbol], outputs: &[Symbol]) -> Self {
        let mut body = Self::taking(inputs.iter().map(|input| input.signature().clone()));
        let mut values: HashMap<Id, usize> = inputs.iter().map(Symbol::id).zip(0..).collect();
        let region = Region::of(outputs, |symbol| values.contains_key(&symbol.id()));
        let stand_ins = stand_ins(&region);
        body.reserve(region.nodes.len());
        values.reserve(region.nodes.len());
        let mut first_results = HashMap::new();
        for node in &region.nodes {
            let runs = stand_ins.get(&node.number).copied().unwrap_or(node);
            let mut push = || {
                let operands = runs.operands.iter().map(|operand| values[&operand.id()]);
                body.push(runs.op.clone(), operands, runs.results.iter().cloned()).start
            };
            let first = match runs.extends.is_empty() {
                true => push(),
                false => *first_results.entry(runs.number).or_insert_with(push),
            };
            for output in 0..node.results.len() {
                values.entry((node.number, output)).or_insert(first + output);
            }
        }
        body.outputs = outputs.iter().map(|output| values[&output.id()]).collect();
        body
    }

    pub(crate) fn input_signatures(&self) -> &[Signature] {
        &self.values[..self.inputs]
    }

    pub(crate) fn output_signatures(&self) -> impl ExactSizeIterator<Item = &Signature> {
        self.outputs.iter().map(|&output| &self.values[output])
    }

    /// The position of the node that gives a value, unless that is an input.
    pub(crate) fn source(&self, value: usize) -> Option<usize> {
        (value >= self.inputs).then(|| self.nodes.partition_point(|node| node.results.end <= value))
    }

    /// A symbol for each input.
    pub(crate) fn arguments(&self) -> Vec<Symbol> {
        self.input_signatures().iter().map(|input| Symbol::argument(input.clone(), true)).collect()
    }

    /// Records the nodes again on `inputs`, and gives the outputs.
    pub(crate) fn replay(&self, inputs: Vec<Symbol>) -> Result<Vec<Symbol>> {
        self.replay_by(inputs, |op, operands| Symbol::record(op.clone(), operands))
    }

    /// As [`replay`](Self::replay), with `record` in charge of each node.
    pub(crate) fn replay_by(
        &self,
        mut values: Vec<Symbol>,
        mut record: impl FnMut(&Op, Symbols) -> Result<Symbols>,
    ) -> Result<Vec<Symbol>> {
        for node in &self.nodes {
            let operands = node.operands.iter().map(|&operand| values[operand].clone()).collect();
            values.extend(record(&node.op, operands)?);
        }
        Ok(self.outputs.iter().map(|&output| values[output].clone()).collect())
    }
}

/// For each loop that its gradient extended to stack more values, the extended loop. That one runs
/// in place of the original, so the steps are taken only once.
fn stand_ins(region: &Region) -> HashMap<u64, &Node> {
    let mut stand_ins = HashMap::new();
    for node in region.nodes.iter().rev() {
        if !node.extends.is_empty() && !stand_ins.contains_key(&node.number) {
            for &extended in &node.extends {
                stand_ins.entry(extended).or_insert(&**node);
            }
        }
    }
    stand_ins
}

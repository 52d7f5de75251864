//! Recording the nodes of a file on symbols.
//!
//! Shapes flow forwards here, but MXNet also works them out backwards: the first state of a
//! recurrent cell is `zeros` with a batch length of 0. Such an *open* length starts as 1. When a later
//! node then fails, the lengths of that node's operands are tried in its place.

use std::collections::{BTreeMap, BTreeSet};

use tenuis_autograd::prelude::*;
use tenuis_core::{Error, ErrorKind, ensure, error};

use super::call::OperatorCall;
use super::file::{Entry, Network};
use super::{Custom, operators};
use crate::Symbol;

/// What all the nodes of a model share.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) device: &'a Device,
    pub(super) customs: &'a BTreeMap<String, Custom>,
}

/// A variable that has no value. That is an error only once an output depends on it.
#[derive(Clone, Copy)]
pub(super) struct Missing<'a>(pub(super) &'a str);

type Known<'a, T> = Result<T, Missing<'a>>;

impl Network {
    /// Its outputs, for a value of each of its variables.
    pub(super) fn outputs(
        &self,
        inputs: Vec<Known<'_, Symbol>>,
        context: Context<'_>,
    ) -> Result<Vec<Symbol>> {
        let (given, due) = (inputs.len(), self.variables().count());
        ensure!(given == due, Parse, "a subgraph takes {due} inputs, but is given {given}");
        let mut inputs = inputs.into_iter().map(|input| input.map(|symbol| vec![symbol]));
        let results =
            self.nodes.iter().map(|node| node.is_variable().then(|| inputs.next()).flatten());
        let mut readers = vec![0; self.nodes.len()];
        for entry in self.nodes.iter().flat_map(|node| &node.inputs).chain(&self.heads) {
            readers.get_mut(entry.0).into_iter().for_each(|count| *count += 1);
        }
        let (results, settled) = (results.collect(), BTreeMap::new());
        let mut walk = Walk { network: self, context, readers, results, settled };
        for at in (0..self.nodes.len()).filter(|&at| !self.nodes[at].is_variable()) {
            walk.record(at).or_else(|error| walk.settle(at, error))?;
        }
        walk.look_up(&self.heads)?.map_err(|Missing(name)| {
            error!(Value, "{name:?} is neither among the inputs nor among the weights")
        })
    }

    /// The nodes that these results depend on.
    pub(super) fn ancestors(&self, entries: &[Entry]) -> BTreeSet<usize> {
        let (mut found, mut unseen) = (BTreeSet::new(), entries.to_vec());
        while let Some(Entry(at, ..)) = unseen.pop() {
            if let Some(node) = self.nodes.get(at).filter(|_| found.insert(at)) {
                unseen.extend(
                    operators::find(&node.op).map_or(&[][..], |it| it.needed(&node.inputs)),
                );
            }
        }
        found
    }
}

struct Walk<'a, 'b> {
    network: &'a Network,
    context: Context<'a>,
    /// How often the results of each node are read.
    readers: Vec<usize>,
    /// The results of each node so far.
    results: Vec<Option<Known<'b, Vec<Symbol>>>>,
    /// The open lengths that have been found, by node.
    settled: BTreeMap<usize, usize>,
}

impl<'b> Walk<'_, 'b> {
    fn record(&mut self, at: usize) -> Result<()> {
        let node = &self.network.nodes[at];
        let blame = format_args!("node {at}, {:?} ({})", node.name, node.op);
        self.results[at] = Some(self.converted(at).map_err(|error| error.context(blame))?);
        Ok(())
    }

    fn converted(&self, at: usize) -> Result<Known<'b, Vec<Symbol>>> {
        let node = &self.network.nodes[at];
        let converter = operators::find(&node.op).expect("the operators were checked on reading");
        let operands = match self.look_up(converter.needed(&node.inputs))? {
            Ok(operands) => operands,
            missing => return Ok(missing),
        };
        let mut call = OperatorCall::new(node, operands, self.context);
        call.open_len = self.settled.get(&at).copied().unwrap_or(1);
        call.is_only_reader = node.inputs.first().is_some_and(|first| self.readers[first.0] == 1);
        let results = converter.apply(&call)?;
        call.finish()?;
        results.iter().map(with_an_axis).collect::<Result<_>>().map(Ok)
    }

    /// Looks for the open length with which a node that has failed can be recorded. It goes to as few
    /// of the latest open nodes as it can, since 1 may be right for earlier ones.
    ///
    /// If none serves, a complaint that is not of shapes is the cause, since no length could cure it.
    fn settle(&mut self, failed: usize, mut error: Error) -> Result<()> {
        let (network, inputs) = (self.network, &self.network.nodes[failed].inputs);
        let mut open = network.ancestors(inputs);
        open.retain(|at| network.nodes[*at].has_open_length() && !self.settled.contains_key(at));
        let Ok(Ok(operands)) = self.look_up(inputs) else { return Err(error) };
        let lens = BTreeSet::from_iter(operands.iter().flat_map(Symbol::shape));
        for &first in open.range(..failed).rev() {
            for &&len in &lens {
                self.settled.extend(open.range(first..).map(|&at| (at, len)));
                let mut again = (first..=failed).filter(|&at| !network.nodes[at].is_variable());
                let Err(later) = again.try_for_each(|at| self.record(at)) else { return Ok(()) };
                if error.kind() == ErrorKind::Shape && later.kind() != ErrorKind::Shape {
                    error = later;
                }
            }
        }
        Err(error)
    }

    fn look_up(&self, entries: &[Entry]) -> Result<Known<'b, Vec<Symbol>>> {
        let find = |&Entry(node, result, _): &Entry| {
            let found = match self.results.get(node).and_then(Option::as_ref) {
                Some(Ok(symbols)) => symbols.get(result).cloned().map(Ok),
                Some(Err(missing)) => Some(Err(*missing)),
                None => None,
            };
            found.ok_or_else(|| {
                error!(Parse, "result {result} of node {node} is used, but not made before")
            })
        };
        entries.iter().map(find).collect()
    }
}

/// MXNet has no 0-d arrays.
pub(super) fn with_an_axis(x: &Symbol) -> Result<Symbol> {
    if x.ndim() == 0 { x.reshape([1]) } else { Ok(x.clone()) }
}

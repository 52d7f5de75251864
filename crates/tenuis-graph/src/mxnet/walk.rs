//! Recording the nodes of a file on symbols.

use tenuis_autograd::prelude::*;
use tenuis_core::{ensure, error};

use super::call::OperatorCall;
use super::file::{Entry, Network, Node};
use super::operators;
use crate::Symbol;

/// A variable that has no value. That is an error only once an output depends on it.
#[derive(Clone, Copy)]
pub(super) struct Missing<'a>(pub(super) &'a str);

type Known<'a, T> = Result<T, Missing<'a>>;

impl Network {
    /// Its outputs, for a value of each of its variables.
    pub(super) fn outputs(
        &self,
        inputs: Vec<Known<'_, Symbol>>,
        device: &Device,
    ) -> Result<Vec<Symbol>> {
        let (given, due) = (inputs.len(), self.variables().count());
        ensure!(given == due, Parse, "a subgraph takes {due} inputs, but is given {given}");
        let mut inputs = inputs.into_iter().map(|input| input.map(|symbol| vec![symbol]));
        let mut results: Vec<_> = self
            .nodes
            .iter()
            .map(|node| node.is_variable().then(|| inputs.next()).flatten())
            .collect();
        for (at, node) in self.nodes.iter().enumerate().filter(|(_, node)| !node.is_variable()) {
            let blame = format_args!("node {at}, {:?} ({})", node.name, node.op);
            results[at] =
                Some(node.results(&results, device).map_err(|error| error.context(blame))?);
        }
        look_up(&self.heads, &results)?.map_err(|Missing(name)| {
            error!(Value, "{name:?} is neither among the inputs nor among the weights")
        })
    }
}

/// The results of each node so far.
type Results<'a> = [Option<Known<'a, Vec<Symbol>>>];

impl Node {
    fn results<'a>(
        &self,
        earlier: &Results<'a>,
        device: &Device,
    ) -> Result<Known<'a, Vec<Symbol>>> {
        let converter = operators::find(&self.op).expect("the operators were checked on reading");
        let operands = match look_up(converter.needed(&self.inputs), earlier)? {
            Ok(operands) => operands,
            missing => return Ok(missing),
        };
        let call = OperatorCall::new(self, operands, device);
        let results = converter.apply(&call)?;
        call.finish()?;
        results.iter().map(with_an_axis).collect::<Result<_>>().map(Ok)
    }
}

fn look_up<'a>(entries: &[Entry], results: &Results<'a>) -> Result<Known<'a, Vec<Symbol>>> {
    let find = |&Entry(node, result, _): &Entry| {
        let found = match results.get(node).and_then(Option::as_ref) {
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

/// MXNet has no 0-d arrays.
pub(super) fn with_an_axis(x: &Symbol) -> Result<Symbol> {
    if x.ndim() == 0 { x.reshape([1]) } else { Ok(x.clone()) }
}

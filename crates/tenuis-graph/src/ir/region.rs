//! The nodes that some symbols are computed from.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenuis_core::Result;

use crate::symbol::{Id, Node, Symbol};

pub(crate) struct Region {
    /// The oldest first, so that each comes after its operands.
    pub(crate) nodes: Vec<Arc<Node>>,
    /// The inputs and outside symbols at which the search stopped, the oldest first.
    pub(crate) frontier: Vec<Symbol>,
}

impl Region {
    pub(crate) fn of<'a>(
        outputs: impl IntoIterator<Item = &'a Symbol>,
        is_outside: impl Fn(&Symbol) -> bool,
    ) -> Self {
        let mut unseen: Vec<&Symbol> = outputs.into_iter().collect();
        let (mut seen, mut nodes, mut frontier) = (HashSet::new(), Vec::new(), Vec::new());
        while let Some(symbol) = unseen.pop() {
            if symbol.op().is_input() || is_outside(symbol) {
                frontier.push(symbol.clone());
            } else if seen.insert(symbol.node.number) {
                nodes.push(Arc::clone(&symbol.node));
                unseen.extend(&symbol.node.operands);
            }
        }
        nodes.sort_unstable_by_key(|node| node.number);
        frontier.sort_unstable_by_key(Symbol::id);
        frontier.dedup_by_key(|symbol| symbol.id());
        Self { nodes, frontier }
    }

    /// Records anew what is computed from the symbols that `swaps` replaces, and adds the results.
    pub(crate) fn swap(&self, swaps: &mut HashMap<Id, Symbol>) -> Result<()> {
        for node in &self.nodes {
            if node.operands.iter().any(|operand| swaps.contains_key(&operand.id())) {
                let operands =
                    node.operands.iter().map(|x| swaps.get(&x.id()).unwrap_or(x).clone());
                let results = Symbol::record(node.op.clone(), operands.collect())?;
                swaps.extend(
                    results.into_iter().map(|result| ((node.number, result.output), result)),
                );
            }
        }
        Ok(())
    }

    /// The numbers of the nodes that `allows` and that are computed from such nodes and from fixed
    /// symbols of the frontier alone.
    pub(crate) fn fixed(
        &self,
        is_fixed: impl Fn(&Symbol) -> bool,
        allows: impl Fn(&Node) -> bool,
    ) -> HashSet<u64> {
        let mut fixed = HashSet::new();
        for node in self.nodes.iter().filter(|node| allows(node)) {
            if node.operands.iter().all(|x| fixed.contains(&x.node.number) || is_fixed(x)) {
                fixed.insert(node.number);
            }
        }
        fixed
    }
}

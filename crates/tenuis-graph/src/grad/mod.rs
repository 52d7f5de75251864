//! Gradients of symbols. Ordinary operations have the derivatives that tensors use.

mod branch;
mod composite;
mod loops;
mod shares;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use tenuis_autograd::internal::{
    Input, Part, Parts, Step, composite_derivatives, conform, custom_derivatives, derivatives,
    seed_of, zeros,
};
use tenuis_core::{Result, ensure};
use tenuis_dense::prelude::*;

use self::shares::total;
use crate::ir::{Gather, Op, Region};
use crate::symbol::{Id, Node, Symbol};

/// As [`grad`](tenuis_autograd::grad), but loops compute their steps again rather than keep them.
///
/// A loop of `T` steps then holds about `√T` states and the values of `√T` steps, and runs forward
/// twice. Its own stacked outputs are kept as ever.
///
/// # Errors
/// [`Gradient`](tenuis_core::ErrorKind::Gradient) if `y` is not one real number, or one of `wrt` is
/// of integers or `bool`, and [`Value`](tenuis_core::ErrorKind::Value) for a symbol that has
/// escaped from a loop's or branch's body.
pub fn grad_recomputing(y: &Symbol, wrt: &[&Symbol]) -> Result<Vec<Symbol>> {
    grad(y, wrt, Gather::Recomputed)
}

/// `keeping` is how loops keep what their backward pass reads.
pub(crate) fn grad(y: &Symbol, wrt: &[&Symbol], keeping: Gather) -> Result<Vec<Symbol>> {
    let run = || {
        for (position, x) in wrt.iter().enumerate() {
            x.ensure_in_scope("an input")?;
            let is_inexact = x.dtype().is_inexact();
            ensure!(
                is_inexact,
                Gradient,
                "input {position}, {x}, has no gradient; `cast` it first"
            );
        }
        y.ensure_in_scope("the loss")?;
        let targets: Vec<_> = wrt.iter().copied().cloned().collect();
        let found = backpropagate(vec![(y.clone(), seed_of(y)?)], &targets, keeping)?;
        found
            .into_iter()
            .zip(wrt)
            .map(|(g, x)| g.map_or_else(|| x.zeros_like(), Ok))
            .collect::<Result<_>>()
    };
    run().map_err(|error| error.context("grad"))
}

fn or_zeros(gradient: Option<Symbol>, of: &Symbol) -> Result<Symbol> {
    gradient.map_or_else(|| zeros(of.signature()), Ok)
}

/// The gradient of each target, where it is not zero, given symbols with their own gradients.
pub(crate) fn backpropagate(
    seeds: Vec<(Symbol, Symbol)>,
    targets: &[Symbol],
    keeping: Gather,
) -> Result<Vec<Option<Symbol>>> {
    let oldest = targets.iter().map(|target| target.node.number).min().unwrap_or(u64::MAX);
    let region = Region::of(seeds.iter().map(|(y, _)| y), |x| x.node.number < oldest);
    let mut paths =
        Paths { targets: targets.iter().map(Symbol::id).collect(), nodes: HashSet::new() };
    for node in &region.nodes {
        if paths.wanted(node).contains(&true) {
            paths.nodes.insert(node.number);
        }
    }

    let mut shares: HashMap<Id, Vec<Part<Symbol>>> = HashMap::new();
    for (y, g) in seeds {
        shares.entry(y.id()).or_default().push(Part::Whole(g));
    }
    for node in region.nodes.iter().rev().filter(|node| paths.nodes.contains(&node.number)) {
        let mut grads = Vec::new();
        for id in (0..node.results.len()).map(|output| (node.number, output)) {
            let g = total(shares.remove(&id).unwrap_or_default())?;
            if paths.targets.contains(&id) {
                shares.insert(id, g.iter().cloned().map(Part::Whole).collect());
            }
            grads.push(g);
        }
        if grads.iter().any(Option::is_some) {
            let parts = send_back(node, &grads, &paths.wanted(node), keeping);
            let parts = parts.map_err(|error| {
                error.context(format_args!("the derivative of {}", node.op.name()))
            })?;
            for (position, part) in parts {
                shares.entry(node.operands[position].id()).or_default().push(part);
            }
        }
    }
    let totals =
        paths.targets.iter().map(|id| Ok((id, total(shares.remove(id).unwrap_or_default())?)));
    let totals: HashMap<_, _> = totals.collect::<Result<_>>()?;
    Ok(targets.iter().map(|target| totals[&target.id()].clone()).collect())
}

/// The targets, and the nodes from which a gradient flows to one.
struct Paths {
    targets: BTreeSet<Id>,
    nodes: HashSet<u64>,
}

impl Paths {
    /// For each operand, whether its gradient is needed.
    fn wanted(&self, node: &Node) -> Vec<bool> {
        let leads_on =
            |x: &Symbol| self.targets.contains(&x.id()) || self.nodes.contains(&x.node.number);
        let wants = |(position, x): (usize, &Symbol)| {
            x.dtype().is_inexact() && leads_on(x) && node.op.passes_gradient(position)
        };
        node.operands.iter().enumerate().map(wants).collect()
    }
}

/// What the gradients of a node's results add to those of its wanted operands.
fn send_back(
    node: &Arc<Node>,
    grads: &[Option<Symbol>],
    wanted: &[bool],
    keeping: Gather,
) -> Result<Parts<Symbol>> {
    let input = |x: &Symbol| Input {
        signature: x.signature().clone(),
        value: Some(x.clone()),
        takes_rows: x.takes_rows(),
    };
    let (inputs, mut results) =
        (node.operands.iter().map(input).collect::<Vec<_>>(), Node::symbols(node));
    let shares = match (&node.op, grads) {
        (Op::Basic(op), [Some(g)]) => {
            return derivatives(op, &Step { inputs: &inputs, output: results.pop() }, g, wanted);
        }
        (Op::Composite(op), _) if op.rules().saved().is_some() => {
            return composite_derivatives(op, &inputs, &results, grads, wanted);
        }
        (Op::Composite(op), _) => {
            composite::derivatives(op, &node.operands, grads, wanted, keeping)?
        }
        (Op::Custom(custom), _) => {
            return custom_derivatives(&*custom.op, &inputs, &results, grads, wanted);
        }
        (Op::Loop(it), _) => loops::derivatives(it, node, grads, wanted, keeping)?,
        (Op::Cond(branches), _) => {
            branch::derivatives(branches, &node.operands, grads, wanted, keeping)?
        }
        _ => unreachable!("no gradient flows through {}", node.op.name()),
    };
    // A subgraph's shares have their patterns already, but for semi-structured zeros. Masking a
    // stack again would join its rows.
    let fit = |at: usize, g: Symbol| {
        let due = &inputs[at].signature;
        let fits = g.signature() == due && !due.structure.is_semi_structured();
        if fits { Ok(g) } else { conform(g, &inputs[at]) }
    };
    shares.into_iter().map(|(at, g)| Ok((at, Part::Whole(fit(at, g)?)))).collect()
}

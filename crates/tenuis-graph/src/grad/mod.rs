//! Gradients of symbols. Ordinary operations have the derivatives that tensors use.

mod branch;
mod composite;
mod contributions;
mod loops;
mod presence;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use tenuis_autograd::backend::{
    BasicOp, Contribution, SavedInput, SavedValues, composite_derivatives, conform,
    custom_derivatives, derivatives, seed_of,
};
use tenuis_core::{Result, ensure};

use self::contributions::{MaybeContribution, before_masking, total};
pub(crate) use self::presence::Gradient;
use self::presence::Presence;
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
        let seed = Gradient::sure(seed_of(y)?);
        let found = backpropagate(vec![(y.clone(), seed)], &targets, keeping)?;
        found
            .into_iter()
            .zip(wrt)
            .map(|(g, x)| g.map_or_else(|| x.zeros_like(), Gradient::or_zeros))
            .collect::<Result<_>>()
    };
    run().map_err(|error| error.context("grad"))
}

/// The gradient of each target, where it can have one, given symbols with their own gradients.
pub(crate) fn backpropagate(
    seeds: Vec<(Symbol, Gradient)>,
    targets: &[Symbol],
    keeping: Gather,
) -> Result<Vec<Option<Gradient>>> {
    let found = unrounded(seeds, targets, keeping)?.into_iter().zip(targets);
    found.map(|(g, x)| g.map(|g| g.rounded_for(x)).transpose()).collect()
}

/// As [`backpropagate`], but a sum of halves stays in `f32`. That of a subgraph is only a part of a
/// gradient, and may overflow where the whole does not.
fn unrounded(
    seeds: Vec<(Symbol, Gradient)>,
    targets: &[Symbol],
    keeping: Gather,
) -> Result<Vec<Option<Gradient>>> {
    let oldest = targets.iter().map(|target| target.node.number).min().unwrap_or(u64::MAX);
    let region = Region::of(seeds.iter().map(|(y, _)| y), |x| x.node.number < oldest);
    let mut paths =
        Paths { targets: targets.iter().map(Symbol::id).collect(), nodes: HashSet::new() };
    for node in &region.nodes {
        if paths.wanted(node).contains(&true) {
            paths.nodes.insert(node.number);
        }
    }

    let mut contributions: HashMap<Id, Vec<MaybeContribution>> = HashMap::new();
    for (y, g) in seeds {
        contributions.entry(y.id()).or_default().push(whole(g)?);
    }
    for node in region.nodes.iter().rev().filter(|node| paths.nodes.contains(&node.number)) {
        let mut grads = Vec::new();
        for id in (0..node.results.len()).map(|output| (node.number, output)) {
            let g = total(
                contributions.remove(&id).unwrap_or_default(),
                Some(node.results[id.1].ty.dtype),
            )?;
            if paths.targets.contains(&id) {
                contributions.insert(id, Vec::from_iter(g.clone().map(whole).transpose()?));
            }
            grads.push(g);
        }
        if grads.iter().any(Option::is_some) {
            let found = send_back(node, grads, &paths.wanted(node), keeping);
            let found = found.map_err(|error| {
                error.context(format_args!("the derivative of {}", node.op.name()))
            })?;
            for (position, contribution) in found {
                contributions.entry(node.operands[position].id()).or_default().push(contribution);
            }
        }
    }
    let mut totals = HashMap::new();
    for target in targets {
        if let Some(terms) = contributions.remove(&target.id()) {
            let dtype = (terms.len() > 1).then(|| target.dtype().widened());
            totals.insert(target.id(), total(terms, dtype)?);
        }
    }
    Ok(targets.iter().map(|target| totals.get(&target.id()).cloned().flatten()).collect())
}

fn whole(g: Gradient) -> Result<MaybeContribution> {
    g.try_map(|value| Ok(Contribution::Whole(value)))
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
    mut grads: Vec<Option<Gradient>>,
    wanted: &[bool],
    keeping: Gather,
) -> Result<Vec<(usize, MaybeContribution)>> {
    // The derivative may take for granted that one of the gradients exists, as it counts only then.
    let any = Presence::any(grads.iter().flatten().map(|g| &g.presence))?;
    for g in grads.iter_mut().flatten().filter(|g| g.presence == any) {
        (g.presence, g.is_clean) = (Presence::SURE, true);
    }
    let operands = &node.operands[..];
    let contributions = match &node.op {
        Op::Loop(it) => conformed(loops::derivatives(it, node, &grads, wanted, keeping)?, operands),
        Op::Cond(branches) => {
            conformed(branch::derivatives(branches, operands, &grads, wanted, keeping)?, operands)
        }
        Op::Composite(op) if op.rules().saved().is_none() => {
            conformed(composite::derivatives(op, operands, &grads, wanted, keeping)?, operands)
        }
        _ => plain(node, &Vec::from_iter(operands.iter().map(saved)), grads, wanted),
    };
    contributions?.into_iter().map(|(at, g)| Ok((at, g.within(&any)?))).collect()
}

fn saved(x: &Symbol) -> SavedInput<Symbol> {
    SavedInput {
        signature: x.signature().clone(),
        value: Some(x.clone()),
        takes_rows: x.takes_rows(),
    }
}

/// As [`send_back`], for a node that has a derivative of its own.
fn plain(
    node: &Arc<Node>,
    inputs: &[SavedInput<Symbol>],
    grads: Vec<Option<Gradient>>,
    wanted: &[bool],
) -> Result<Vec<(usize, MaybeContribution)>> {
    let grads = grads.into_iter().map(|g| g.map(Gradient::or_zeros).transpose());
    let (grads, mut results) = (grads.collect::<Result<Vec<_>>>()?, Node::symbols(node));
    let (keys, found) = match (&node.op, &grads[..]) {
        (Op::Basic(op), [Some(g)]) => {
            (0, derivatives(op, &SavedValues { inputs, output: results.pop() }, g, wanted)?)
        }
        (Op::Stored(it), [Some(g)]) => {
            let saved = SavedValues { inputs, output: results.pop() };
            (0, derivatives(&BasicOp::Sparse(it.op()), &saved, g, wanted)?)
        }
        (Op::Composite(op), _) => (0, composite_derivatives(op, inputs, &results, &grads, wanted)?),
        (Op::Custom(custom), _) => {
            (1, custom_derivatives(&*custom.op, &inputs[1..], &results, &grads, &wanted[1..])?)
        }
        _ => unreachable!("no gradient flows through {}", node.op.name()),
    };
    Ok(found.into_iter().map(|(at, g)| (keys + at, Gradient::sure(g))).collect())
}

/// A subgraph's gradients have their patterns already, but for semi-structured zeros. Masking a
/// stack again would join its rows. They keep their dtype, which may be [`unrounded`].
fn conformed(
    contributions: Vec<(usize, Gradient)>,
    operands: &[Symbol],
) -> Result<Vec<(usize, MaybeContribution)>> {
    let fit = |at: usize, g: Symbol| {
        let (pattern, mut input) = (&operands[at], saved(&operands[at]));
        input.signature.ty.dtype = g.dtype();
        if let Some(entries) = before_masking(&g, pattern) {
            let grad = entries.cast(g.dtype())?;
            return Ok(Contribution::Unmasked { grad, pattern: pattern.clone() });
        }
        let due = &input.signature;
        let fits = g.signature() == due && !due.structure.is_semi_structured();
        if fits { Ok(g) } else { conform(g, &input) }.map(Contribution::Whole)
    };
    contributions.into_iter().map(|(at, g)| Ok((at, g.try_map(|value| fit(at, value))?))).collect()
}

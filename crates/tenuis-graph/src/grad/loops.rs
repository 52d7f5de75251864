//! The gradient of a loop is a loop that takes the same steps in the other direction.
//!
//! It carries the gradients of the states, stacks those of the rows and sums those of the captured
//! values. What it reads of a forward step, the forward loop is extended to stack.

use std::collections::{HashMap, HashSet};

use tenuis_core::Result;
use tenuis_sparse::prelude::*;

use super::{backpropagate, or_zeros};
use crate::ir::{Bound, Draft, Gather, Loop, Op, Reach, Region, Schedule, Stop};
use crate::symbol::{Id, Node, Symbol, next_number};

pub(super) fn derivatives(
    it: &Loop,
    node: &Node,
    grads: &[Option<Symbol>],
    wanted: &[bool],
    keeping: Gather,
) -> Result<Vec<(usize, Symbol)>> {
    let mut forward = it.open(&node.operands, true, |_, inputs| it.body.replay(inputs))?;
    forward.extends = node.extends.iter().copied().chain([node.number]).collect();
    let turn = next_number();
    let mut backward = Draft::new(Schedule {
        stop: if it.schedule.stop == Stop::Never { Stop::Never } else { Stop::Count },
        is_reversed: !it.schedule.is_reversed,
        is_frugal: it.schedule.is_frugal || keeping == Gather::Recomputed,
        ..it.schedule
    });
    backward.start = forward.start;

    // A state has a gradient if a result that has one depends on it, whatever its first value is.
    let mut reach = Reach::new(&it.body, true);
    (0..grads.len())
        .filter(|&result| grads[result].is_some())
        .for_each(|result| drop(reach.mark_result(it, result)));
    let states: Vec<_> = (0..it.carried).filter(|&state| reach.has(state)).collect();
    let seeds = seed(&forward, &mut backward, &states, &grads[1..])?;

    let others = (it.carried..it.body.inputs).filter(|&position| wanted[position]);
    let mut positions: Vec<_> = states.iter().copied().chain(others).collect();
    let arguments: Vec<_> = forward.bound().map(|bound| &bound.inner).collect();
    let targets: Vec<_> = positions.iter().map(|&position| arguments[position].clone()).collect();
    let mut found = backpropagate(seeds, &targets, keeping)?.into_iter().zip(&targets);
    backward.next = found
        .by_ref()
        .take(states.len())
        .map(|(g, state)| or_zeros(g, state))
        .collect::<Result<_>>()?;
    for (position, (g, _)) in positions.split_off(states.len()).into_iter().zip(found) {
        let how = if position < it.carried + it.scanned { Gather::Stacked } else { Gather::Summed };
        positions.extend(g.as_ref().map(|_| position));
        // Halves are added up in `f32`.
        let dtype =
            |g: &Symbol| if how == Gather::Summed { g.dtype().widened() } else { g.dtype() };
        backward.gathered.extend(g.map(|g| g.cast(dtype(&g))).transpose()?.map(|g| (how, g)));
    }

    connect(&mut forward, &mut backward, turn, keeping)?;
    let shares = positions.into_iter().zip(backward.finish()?.into_iter().skip(1));
    Ok(shares.filter(|&(position, _)| wanted[position]).collect())
}

/// Gives the backward loop the gradients of the forward one's results, and pairs what a step
/// sees of each with the output that it belongs to.
fn seed(
    forward: &Draft,
    backward: &mut Draft,
    states: &[usize],
    grads: &[Option<Symbol>],
) -> Result<Vec<(Symbol, Symbol)>> {
    let mut seeds = Vec::new();
    for &state in states {
        let next = &forward.next[state];
        let bound = Bound::whole(&or_zeros(grads[state].clone(), next)?);
        // Zeros that stand for a missing gradient do not know the state's groups.
        let is_grouped = next.signature().structure.is_semi_structured();
        let share = if is_grouped { bound.inner.sparse_mask(next)? } else { bound.inner.clone() };
        seeds.push((next.clone(), share));
        backward.carried.push(bound);
    }
    for ((how, each), g) in forward.gathered.iter().zip(&grads[forward.carried.len()..]) {
        let Some(g) = g else { continue };
        let share = if *how == Gather::Summed {
            g.clone()
        } else {
            let inner = Symbol::argument(each.signature().clone(), false);
            backward.scanned.push(Bound { outer: g.clone(), inner: inner.clone() });
            inner
        };
        seeds.push((each.clone(), if each.is_sparse() { share.sparse_mask(each)? } else { share }));
    }
    Ok(seeds)
}

/// Finishes the forward loop, and gives the backward one what it reads of the symbols made before
/// `turn`. Views and values that never change are made again, which is cheaper than keeping them.
fn connect(forward: &mut Draft, backward: &mut Draft, turn: u64, keeping: Gather) -> Result<()> {
    let captured: HashSet<Id> = forward.captured.iter().map(|bound| bound.inner.id()).collect();
    let fixed = forward.region().fixed(|x| captured.contains(&x.id()), |_| true);
    let is_own =
        |x: &Symbol| (forward.start..turn).contains(&x.node.number) && !captured.contains(&x.id());
    let is_remade = |x: &Symbol| {
        fixed.contains(&x.node.number) || (x.op().is_view() && !x.node.operands[0].is_sparse())
    };
    let is_kept = |x: &Symbol| is_own(x) && !is_remade(x) && !matches!(x.op(), Op::Constant(_));
    let mut read = Region::of(backward.outputs(), |x| forward.is_outside(x) || is_kept(x)).frontier;
    read.retain(is_kept);

    let rows: HashMap<_, _> =
        forward.scanned.iter().map(|it| (it.inner.id(), it.outer.clone())).collect();
    let mut stacked = Vec::new();
    for inner in read {
        match rows.get(&inner.id()) {
            Some(outer) => backward.scanned.push(Bound { outer: outer.clone(), inner }),
            None => stacked.push(inner),
        }
    }
    let stacked = forward.stack(keeping, &stacked).into_iter().zip(stacked);
    let results = forward.finish()?;
    backward.scanned.extend(stacked.map(|(at, inner)| Bound { outer: results[at].clone(), inner }));
    backward.captured.clone_from(&forward.captured);
    backward.count = (backward.schedule.stop == Stop::Count).then(|| results[0].clone());
    Ok(())
}

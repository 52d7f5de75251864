//! Doing the products of all the steps of a `foreach` at once.
//!
//! One that needs only the rows runs before the loop, and its result is scanned. One that no later
//! step needs, as in a weight's gradient, runs after it, on stacked operands. Looking rows up in a
//! table, and its gradient, go the same ways. The nodes that this leaves unused are pruned later.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenuis_core::backend::ReduceOp;
use tenuis_core::{BinaryOp, Result, Shape};
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_sparse::backend::SparseOp;
use tenuis_sparse::prelude::*;

use super::fold::{attempt, constant};
use crate::ir::{Bound, Gather, LoopDraft, Op, Region, Stop};
use crate::symbol::{Id, Symbol, Symbols};

/// The most elements of an array that exists only because of this pass.
const LARGEST: usize = 1 << 26;

/// How far a sum of products is looked into.
const DEEPEST: usize = 16;

pub(super) fn finish(mut draft: LoopDraft) -> Result<Symbols> {
    let schedule = draft.schedule;
    let recomputes = draft.gathered.iter().any(|(how, _)| *how == Gather::Recomputed);
    if schedule.stop != Stop::Never || schedule.steps < 2 || schedule.saves_memory || recomputes {
        return draft.finish();
    }
    let scanned = draft.scanned.iter().map(|bound| (bound.inner.id(), bound.outer.clone()));
    let mut stacks =
        Stacks { steps: schedule.steps, known: scanned.collect(), missing: Vec::new() };
    for node in &draft.region().nodes {
        let inner = &Symbol { node: Arc::clone(node), output: 0 };
        if let Some(outer) = before(&draft, &mut stacks, inner)? {
            stacks.known.insert(inner.id(), outer.clone());
            draft.scanned.push(Bound { outer, inner: inner.clone() });
        }
    }

    // A first round finds out what the loop must stack, and a second builds on its results.
    let recurrent = Region::of(&draft.next, |x| draft.is_outside(x))
        .nodes
        .iter()
        .map(|node| node.number)
        .collect();
    let gathered = draft.gathered.clone();
    for (how, each) in &gathered {
        after(&draft, &mut stacks, &recurrent, *how, each)?;
    }
    let missing = std::mem::take(&mut stacks.missing);
    let places = draft.stack(Gather::Stacked, &missing);
    let mut results = draft.finish()?;
    stacks
        .known
        .extend(missing.iter().zip(places).map(|(each, at)| (each.id(), results[at].clone())));
    results.truncate(1 + draft.carried.len() + gathered.len());
    for ((how, each), result) in gathered.iter().zip(&mut results[1 + draft.carried.len()..]) {
        stacks.missing.clear();
        // With more stacks this round may get further than the first, and ask for one that the loop
        // does not give. And a product of sparse rows can have another format than the whole's.
        if let Some(lifted) = after(&draft, &mut stacks, &recurrent, *how, each)?
            && stacks.missing.is_empty()
            && lifted.signature() == result.signature()
        {
            *result = lifted;
        }
    }
    Ok(results)
}

/// For values of the body, the arrays that hold them for all steps.
struct Stacks {
    steps: usize,
    known: HashMap<Id, Symbol>,
    /// Those that were asked for, and got a placeholder.
    missing: Vec<Symbol>,
}

impl Stacks {
    /// What `x` is a view of, and the views from there to `x`.
    fn root<'a>(&self, mut x: &'a Symbol) -> (&'a Symbol, Vec<&'a Symbol>) {
        let mut views = Vec::new();
        while !self.known.contains_key(&x.id())
            && matches!(x.op().as_primitive(), Some(Primitive::Reshape(_) | Primitive::Permute(_)))
            && !x.node.operands[0].is_sparse()
        {
            views.push(x);
            x = &x.node.operands[0];
        }
        views.reverse();
        (x, views)
    }

    fn has(&self, x: &Symbol) -> bool {
        self.known.contains_key(&self.root(x).0.id())
    }

    fn can_hold(&self, x: &Symbol) -> bool {
        !x.is_sparse()
            && x.size().is_ok_and(|size| size > 0 && size.saturating_mul(self.steps) <= LARGEST)
    }

    fn shape_of(&self, x: &Symbol) -> Shape {
        [self.steps].iter().chain(x.shape()).copied().collect()
    }

    fn of(&mut self, x: &Symbol) -> Result<Symbol> {
        let (root, views) = self.root(x);
        let mut whole = match self.known.get(&root.id()) {
            Some(whole) => whole.clone(),
            None => {
                self.missing.push(root.clone());
                Symbol::zeros(self.shape_of(root), (root.dtype(), root.device()))?
            }
        };
        for view in views {
            let op = match view.op().as_primitive() {
                Some(Primitive::Permute(order)) => Primitive::Permute(
                    [0].into_iter().chain(order.iter().map(|axis| 1 + axis)).collect(),
                ),
                _ => Primitive::Reshape(self.shape_of(view)),
            };
            whole = Symbol::apply(op, &[&whole])?;
        }
        Ok(whole)
    }
}

/// All steps' values of `x`, if they follow from what is scanned.
fn before(draft: &LoopDraft, stacks: &mut Stacks, x: &Symbol) -> Result<Option<Symbol>> {
    let Some(op) = x.op().as_primitive().filter(|_| stacks.can_hold(x)) else { return Ok(None) };
    let whole = match (op, &x.node.operands[..]) {
        (Primitive::MatMul, [rows, weights]) if is_weight(draft, weights) && stacks.has(rows) => {
            stacks.of(rows)?.matmul(weights)?
        }
        (Primitive::Positions { .. }, [ids]) if stacks.has(ids) => {
            Symbol::apply(op.clone(), &[&stacks.of(ids)?])?
        }
        (Primitive::Take { axis: 0 }, [table, ids])
            if draft.is_outside(table) && stacks.has(ids) =>
        {
            table.take(&stacks.of(ids)?, 0)?
        }
        _ => return Ok(None),
    };
    Ok(Some(whole).filter(|whole| !whole.is_sparse()))
}

fn is_weight(draft: &LoopDraft, x: &Symbol) -> bool {
    draft.is_outside(x) && x.ndim() == 2 && !x.is_sparse()
}

/// What gathering `each` gives, if it can be had from stacked operands.
fn after(
    draft: &LoopDraft,
    stacks: &mut Stacks,
    recurrent: &HashSet<u64>,
    how: Gather,
    each: &Symbol,
) -> Result<Option<Symbol>> {
    if draft.is_outside(each) || recurrent.contains(&each.node.number) {
        return Ok(None);
    }
    match (how, each.op().as_primitive(), &each.node.operands[..]) {
        (Gather::Summed, ..) => total(draft, stacks, each, None, each.dtype(), DEEPEST),
        _ if stacks.has(each) && !each.is_sparse() => stacks.of(each).map(Some),
        (_, Some(Primitive::MatMul), [rows, weights])
            if is_weight(draft, weights) && stacks.can_hold(rows) =>
        {
            stacks.of(rows)?.matmul(weights).map(Some)
        }
        _ => Ok(None),
    }
}

/// The sum of `x` in a dtype, over all steps or over those in which `flag` is true.
fn total(
    draft: &LoopDraft,
    stacks: &mut Stacks,
    x: &Symbol,
    flag: Option<&Symbol>,
    dtype: DType,
    depth: usize,
) -> Result<Option<Symbol>> {
    let (operands, steps) = (&x.node.operands[..], stacks.steps);
    let varies = |x: &Symbol| !draft.is_outside(x) && stacks.can_hold(x);
    let adds = matches!(x.op().as_sparse(), Some(SparseOp::AddAll))
        || matches!(
            x.op().as_primitive(),
            Some(Primitive::Binary(BinaryOp::Add) | Primitive::Reshape(_))
        );
    let is_term = |term: &Symbol| term.size().ok() == x.size().ok() && term.dtype() == x.dtype();
    Ok(match (x.op().as_primitive(), operands) {
        _ if depth == 0 || draft.is_outside(x) => None,
        (None, [flag_of_step, term]) if flag.is_none() && is_mask(x) && varies(flag_of_step) => {
            total(draft, stacks, term, Some(flag_of_step), dtype, depth - 1)?
        }
        (Some(Primitive::MatMul), [lhs, rhs])
            if operands.iter().all(|x| x.ndim() == 2 && varies(x)) =>
        {
            let inner = steps * rhs.shape()[0];
            let flags = flag.map(|flag| stacks.of(flag)?.reshape([steps, 1, 1])).transpose()?;
            let mut factor = |x: &Symbol| match &flags {
                Some(flags) => flags.if_else(stacks.of(x)?, 0)?.cast(dtype),
                None => stacks.of(x)?.cast(dtype),
            };
            let lhs = factor(lhs)?.transpose(0, 1)?.reshape([lhs.shape()[0], inner])?;
            Some(lhs.matmul(&factor(rhs)?.reshape([inner, rhs.shape()[1]])?)?)
        }
        (Some(Primitive::IndexAdd { axis: 0 }), [start, ids, rows])
            if flag.is_none() && is_empty(start) && varies(ids) && varies(rows) =>
        {
            Some(start.cast(dtype)?.index_add(
                &stacks.of(ids)?,
                &stacks.of(rows)?.cast(dtype)?,
                0,
            )?)
        }
        // A bias's gradient. In the loop, its sum across the batch would keep threads from sharing that.
        (Some(Primitive::Reduce { op: ReduceOp::Sum, axes, .. }), [term])
            if flag.is_none() && varies(term) && stacks.has(term) && term.dtype() == x.dtype() =>
        {
            let axes = [0].into_iter().chain(axes.iter().map(|axis| 1 + axis)).collect();
            let op = Primitive::Reduce { op: ReduceOp::Sum, axes, keep: false };
            Some(Symbol::apply(op, &[&stacks.of(term)?.cast(dtype)?])?.reshape(x.shape())?)
        }
        (Some(&Primitive::Cast(wide)), [term]) if wide == term.dtype().widened() => {
            total(draft, stacks, term, flag, dtype, depth - 1)?
        }
        _ if adds && operands.iter().all(is_term) => {
            let terms =
                operands.iter().map(|term| total(draft, stacks, term, flag, dtype, depth - 1));
            let terms = terms.collect::<Result<Option<Symbols>>>()?;
            terms
                .map(|terms| Symbol::record(x.op().clone(), terms))
                .transpose()?
                .and_then(|mut sum| sum.pop())
        }
        _ => None,
    })
}

/// Whether it is a `cond` between its only input and zeros, as for a gradient that may be missing.
fn is_mask(x: &Symbol) -> bool {
    let [yes, no] = x.op().bodies() else { return false };
    let is_zero = |op: &Op| match op {
        Op::Constant(value) => attempt(value.device(), || value.any(..)?.item()) == Some(false),
        op => op.gives_zeros(),
    };
    yes.outputs == [0] && no.source(no.outputs[0]).is_some_and(|at| is_zero(&no.nodes[at].op))
}

/// Whether it is a sparse array with no entries.
fn is_empty(x: &Symbol) -> bool {
    let stores_nothing =
        |value: &Array| value.is_sparse() && value.stored().is_ok_and(|stored| stored == 0);
    x.is_sparse() && (x.op().gives_zeros() || constant(x).is_some_and(stores_nothing))
}

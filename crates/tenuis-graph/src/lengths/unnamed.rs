//! Following lengths that have no name, in a graph that was made from symbols or read from a file.
//!
//! With no code to trace, nothing says what a number was worked out from. So there is one rule: a
//! node takes its new lengths from its operands, and is refused if it [holds](hold) an axis that
//! changes.

use std::sync::Arc;

use tenuis_autograd::backend::BasicOp;
use tenuis_core::backend::{ReduceOp, Span};
use tenuis_core::{Result, Shape, bail, ensure};
use tenuis_dense::backend::Primitive;
use tenuis_sparse::backend::{Signature, SparseOp};

use super::loose::{self, Changed};
use crate::ir::{Body, Key, Loop, Op, Stop, close_cond};
use crate::symbol::{Symbol, Symbols, next_number};
use crate::{Graph, Variable};

impl Graph {
    /// The graph for these shapes, as far as its nodes say what that is.
    pub(super) fn replayed_for(&self, shapes: &[(&str, &[usize])]) -> Result<Self> {
        let mut variables = self.variables.to_vec();
        for variable in &mut variables {
            if let Some(&(_, shape)) = shapes.iter().find(|(name, _)| *name == variable.name()) {
                variable.resize(shape.into())?;
            }
        }
        let keys = self.keys.iter().map(Key::fresh);
        let inputs: Vec<_> = variables.iter().map(Variable::to_symbol).chain(keys).collect();
        let mut changed = Changed::new();
        let body = Body::between(&inputs, &replay(&self.body, inputs.clone(), &mut changed)?);
        loose::ensure_all_tied(&self.body, &changed)?;
        Ok(Self { variables: variables.into(), body: Arc::new(body), ..self.clone() })
    }
}

impl Variable {
    fn resize(&mut self, new: Shape) -> Result<()> {
        let (name, Signature { ty, structure }) = (&self.name, &mut self.signature);
        ensure!(
            ty.shape.len() == new.len(),
            Shape,
            "{name:?} has shape {}, of another rank than {new}",
            ty.shape
        );
        ensure!(
            ty.shape.iter().zip(&*new).all(|(old, new)| old == new || *old > 1),
            Shape,
            "{name:?} has shape {}, and an axis shorter than 2 may have been stretched or dropped",
            ty.shape
        );
        ty.shape = new;
        if structure.is_sparse() {
            SparseOp::Zeros(ty.clone(), *structure).signature(&[])?;
        }
        Ok(())
    }
}

fn replay(body: &Body, inputs: Vec<Symbol>, changed: &mut Changed) -> Result<Vec<Symbol>> {
    body.values.iter().zip(&inputs).for_each(|(old, new)| note(changed, old, new));
    let mut nodes = body.nodes.iter();
    body.replay_by(inputs, |op, operands| {
        let node = nodes.next().expect("each node is replayed once");
        let old = Vec::from_iter(node.operands.iter().map(|&value| &*body.values[value].ty.shape));
        let results = record_resized(op, &old, operands, changed)?;
        let olds = body.values[node.results.clone()].iter();
        olds.zip(&results).for_each(|(old, new)| note(changed, old, new));
        Ok(results)
    })
}

fn note(changed: &mut Changed, old: &Signature, new: &Symbol) {
    let lens = old.ty.shape.iter().zip(new.shape());
    changed.extend(lens.filter(|(old, new)| old != new).map(|(old, _)| old));
}

/// Records a node whose operands had the shapes `old`.
fn record_resized(
    op: &Op,
    old: &[&[usize]],
    mut operands: Symbols,
    changed: &mut Changed,
) -> Result<Symbols> {
    if operands.iter().map(Symbol::shape).eq(old.iter().copied()) {
        return Symbol::record(op.clone(), operands);
    }
    match op {
        Op::Loop(it) => resized_loop(it, &operands, changed),
        Op::Cond(branches) => {
            let start = next_number();
            let [yes, no] =
                branches.each_ref().map(|branch| replay(branch, operands[1..].to_vec(), changed));
            close_cond(&operands[0], start, &[], [yes?, no?])
        }
        _ => {
            let op = resized(op, old, &mut operands).map_err(|error| error.context(op.name()))?;
            Symbol::record(op, operands)
        }
    }
}

fn resized_loop(it: &Loop, operands: &[Symbol], changed: &mut Changed) -> Result<Symbols> {
    let mut resized = Loop {
        body: Body::taking(it.body.input_signatures().to_vec()),
        gathered: it.gathered.clone(),
        ..*it
    };
    for (position, whole) in operands.iter().enumerate().skip(it.carried).take(it.scanned) {
        let (&rows, row) = whole.shape().split_first().expect("what is scanned has rows");
        resized.body.values[position].ty.shape = row.into();
        if it.schedule.stop == Stop::Never {
            resized.schedule.steps = rows;
        }
    }
    resized
        .open(operands, false, |_, inputs| replay(&it.body, inputs, changed))
        .and_then(|draft| draft.finish())
}

/// The operation for operands that had the shapes `old`, some of which have changed.
fn resized(op: &Op, old: &[&[usize]], operands: &mut [Symbol]) -> Result<Op> {
    use Primitive::{Binary, Broadcast, MatMul, Reshape, Select, Slice};
    let has_changed = |at: usize, axis: usize| old[at][axis] != operands[at].shape()[axis];
    for (at, shape) in old.iter().enumerate() {
        for axis in (0..shape.len()).filter(|&axis| has_changed(at, axis)) {
            let is_in_all = || (0..old.len()).all(|other| has_changed(other, axis));
            if let Some(verb) = hold(op, at, shape, axis, is_in_all) {
                bail!(Shape, "it {verb} axis {axis}, whose length changes");
            }
        }
    }
    match (op.as_primitive(), op.as_sparse()) {
        (Some(Binary(_) | Select), _) | (_, Some(SparseOp::Mask | SparseOp::AtStored(_))) => {
            align(old, operands, 0)?;
        }
        (Some(MatMul), _) | (_, Some(SparseOp::MatMul(_) | SparseOp::SampledMatMul)) => {
            align(old, operands, 2)?;
        }
        _ => {}
    }
    // Only these three spell out lengths of their operand.
    let (was, now) = (old[0], operands[0].shape());
    let changes = (0..was.len()).filter(|&axis| was[axis] != now[axis]);
    Ok(match op.as_primitive() {
        Some(Reshape(shape)) => Reshape(regrouped(was, now, shape)?).into(),
        Some(Broadcast(shape)) => {
            let follow = |new: Shape, axis| new.with(shape.len() - was.len() + axis, now[axis]);
            Broadcast(changes.fold(shape.clone(), follow)).into()
        }
        Some(Slice(spans)) => {
            let mut spans = spans.clone();
            changes.for_each(|axis| spans[axis] = Span::run(0, now[axis]));
            Slice(spans).into()
        }
        _ => op.clone(),
    })
}

/// What an operation does to an axis of its operand `at`, if the length may have gone into other
/// numbers, such as a mean's divisor or a position from the end. `is_in_all` says whether that axis
/// changes in every operand.
fn hold(
    op: &Op,
    at: usize,
    shape: &[usize],
    axis: usize,
    is_in_all: impl Fn() -> bool,
) -> Option<&'static str> {
    use {Primitive::*, SparseOp as S};
    const FIXES: Option<&str> = Some("was built for one length of");
    let is_last_of = |operand| at == operand && axis + 1 == shape.len();
    match op {
        Op::Basic(BasicOp::Primitive(op)) => match op {
            Reduce { op: ReduceOp::Sum, axes, .. } => axes.contains(&axis).then_some("sums"),
            MatMul => is_last_of(0).then_some("contracts"),
            Slice(spans) => (spans[axis] != Span::run(0, shape[axis])).then_some("cuts"),
            Take { axis: own } | IndexAdd { axis: own } => {
                (at == 0 && axis == *own).then_some("indexes")
            }
            Concat { axis: own } => {
                (axis == *own && !is_in_all()).then_some("joins a fixed array to")
            }
            ArgSort { .. } => is_last_of(0).then_some("sorts"),
            SetSlice(_) | Segment(_) => FIXES,
            Full(..) | Iota(_) | Detach | Contiguous | Cast(_) | Transfer(_) | Permute(_) => None,
            Unary(_) | Binary(_) | WithScalar { .. } | Select | Root(_) | Triangle { .. } => None,
            Reshape(_) | Broadcast(_) | Positions { .. } | SearchSorted(_) => None,
            Reduce { .. } | ArgReduce { .. } | Scan { .. } => None,
        },
        Op::Basic(BasicOp::Sparse(op)) => match op {
            S::MatMul(_) => is_last_of(0).then_some("contracts"),
            S::SampledMatMul => is_last_of(1).then_some("contracts"),
            S::Bags(_) => FIXES,
            S::Zeros(..) | S::Convert(_) | S::StoreAll(_) | S::StoreLike | S::Prune(_) => None,
            S::Mask | S::AtStored(_) | S::AddAll | S::Retain | S::Diagonal(_) | S::Kron => None,
            S::Extreme(_) | S::ExtremeTerm(_) | S::ChosenTerms(_) | S::Softmax { .. } => None,
            S::Values | S::WithValues | S::ValuesAt => None,
        },
        Op::Composite(_) | Op::DropoutMask(_) | Op::Update { .. } => None,
        _ => FIXES,
    }
}

/// Checks that the axes that broadcast together, which are all but the last `own`, change together.
/// An operand that only repeats one number is made to fit.
fn align(old: &[&[usize]], operands: &mut [Symbol], own: usize) -> Result<()> {
    for from_end in own + 1..=old.iter().map(|shape| shape.len()).max().unwrap_or(0) {
        let axis_of =
            |shape: &[usize]| shape.len().checked_sub(from_end).filter(|&axis| shape[axis] != 1);
        let lens = old
            .iter()
            .zip(&*operands)
            .filter_map(|(old, x)| axis_of(old).map(|axis| (old[axis], x.shape()[axis])));
        let Some((was, now)) = lens.into_iter().find(|(was, now)| was != now) else { continue };
        for (old, x) in old.iter().zip(&mut *operands) {
            let Some(axis) = axis_of(old).filter(|&axis| x.shape()[axis] != now) else { continue };
            ensure!(is_uniform(x), Shape, "an axis of {was} becomes {now}, but not in {x}");
            *x = x
                .narrow(0, 1, axis as isize)?
                .broadcast_to(Shape::from(x.shape()).with(axis, now))?;
        }
    }
    Ok(())
}

fn is_uniform(mut x: &Symbol) -> bool {
    while let Some(Primitive::Broadcast(_) | Primitive::Reshape(_) | Primitive::Detach) =
        x.op().as_primitive()
    {
        x = &x.node.operands[0];
    }
    matches!(x.op().as_primitive(), Some(Primitive::Full(..)))
}

/// What `target` becomes when the array that is reshaped to it goes from `was` to `now`.
fn regrouped(was: &[usize], now: &[usize], target: &Shape) -> Result<Shape> {
    let mut result = target.clone();
    let mut sources = was.iter().zip(now).filter(|&(&was, _)| was != 1);
    let mut axes = (0..target.len()).filter(|&axis| target[axis] != 1);
    while let Some(first) = axes.next() {
        // The fewest axes on both sides that hold the same elements.
        let (mut old, mut new, mut size, mut is_split) = (1_usize, 1_usize, target[first], false);
        while old != size {
            if old < size
                && let Some((&was, &now)) = sources.next()
            {
                (old, new) = (old.saturating_mul(was), new.saturating_mul(now));
            } else if let Some(axis) = axes.next() {
                (size, is_split) = (size.saturating_mul(target[axis]), true);
            } else {
                bail!(Shape, "it was built for one shape of an empty array");
            }
        }
        ensure!(old == new || !is_split, Shape, "it splits an axis whose length changes");
        result = if is_split { result } else { result.with(first, new) };
    }
    Ok(result)
}

//! The node of a loop, and the same loop while it is open for change.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenuis_core::{Result, Shape, bail, ensure};
use tenuis_dense::backend::{Primitive, Type};
use tenuis_sparse::backend::{Signature, primitive_signature};
use tenuis_sparse::prelude::*;

use super::op::dense;
use super::{Body, Described, Op, Region, Signatures};
use crate::symbol::{Id, Node, Symbol, Symbols, next_number};

/// | | In order |
/// |---|---|
/// | operands | first states, scanned arrays, captured values, the count if it has [`Stop::Count`] |
/// | the body's inputs | states, rows, captured values |
/// | the body's outputs | next states, gathered values, the test if it has [`Stop::Test`] |
/// | results | the number of steps run (on the host), last states, what was gathered |
#[derive(Clone)]
pub(crate) struct Loop {
    pub(crate) schedule: LoopSchedule,
    pub(crate) body: Body,
    /// The numbers of states and of scanned arrays.
    pub(crate) carried: usize,
    pub(crate) scanned: usize,
    pub(crate) gathered: Vec<Gather>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LoopSchedule {
    /// The most steps, and the rows of all that is scanned or stacked.
    pub(crate) steps: usize,
    pub(crate) stop: Stop,
    /// Whether it takes its rows from the last to the first. It then has no test.
    pub(crate) is_reversed: bool,
    /// Whether it scans [recomputed](Gather::Recomputed) rows, and so must never hold all of them.
    pub(crate) saves_memory: bool,
}

/// What ends a loop early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Never,
    /// A test that is false. It is worked out before all else in the step.
    Test,
    /// The number of steps that another loop ran.
    Count,
}

/// What becomes of a value that each step gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gather {
    /// A row for each step, and zeros past those.
    Stacked,
    /// The same, but the rows are computed again from a few saved states when they are read.
    Recomputed,
    Summed,
}

impl Loop {
    pub(crate) fn name(&self) -> &'static str {
        if self.schedule.stop == Stop::Never { "foreach" } else { "while_loop" }
    }

    /// The body's output that decides whether a step runs.
    pub(crate) fn test(&self) -> Option<usize> {
        self.body.outputs.last().copied().filter(|_| self.schedule.stop == Stop::Test)
    }

    /// The signature of the result that gathers value `position`.
    pub(crate) fn gathered_signature(&self, position: usize) -> Result<Signature> {
        let each = &self.body.values[self.body.outputs[self.carried + position]];
        match self.gathered[position] {
            Gather::Summed => Ok(each.clone()),
            _ => stacked(each, self.schedule.steps),
        }
    }

    pub(super) fn results(&self, operands: &[Signature]) -> Result<Signatures> {
        let (name, LoopSchedule { steps, stop, is_reversed, .. }, body) =
            (self.name(), self.schedule, &self.body);
        let count =
            dense(Type { shape: Shape::default(), dtype: DType::I64, device: Device::cpu() });
        let is_flag =
            |x: &Signature| !x.is_sparse() && x.ty.dtype == DType::Bool && x.ty.shape.is_empty();
        let is_well_formed = operands.len() == body.inputs + usize::from(stop == Stop::Count)
            && self.carried.saturating_add(self.scanned) <= body.inputs
            && body.outputs.len()
                == self.carried + self.gathered.len() + usize::from(stop == Stop::Test)
            && (stop != Stop::Count || operands.last() == Some(&count))
            && self.test().is_none_or(|test| is_flag(&body.values[test]) && !is_reversed);
        ensure!(is_well_formed, Value, "{name}: its operands and its body do not fit its settings");
        for (position, (given, due)) in operands.iter().zip(body.input_signatures()).enumerate() {
            let role = format_args!("{name}: operand {position}");
            if (self.carried..self.carried + self.scanned).contains(&position) {
                let whole = Signature { ty: stacked(due, steps)?.ty, structure: given.structure };
                Described(given).ensure_is(&whole, role)?;
            } else {
                Described(given).ensure_is(due, role)?;
            }
        }
        let states = &operands[..self.carried];
        for (position, (next, due)) in body.output_signatures().zip(states).enumerate() {
            Described(next).ensure_is(due, format_args!("{name}: the next state {position}"))?;
        }
        let gathered = (0..self.gathered.len()).map(|position| self.gathered_signature(position));
        [count].into_iter().chain(states.iter().cloned()).map(Ok).chain(gathered).collect()
    }

    /// The loop on these operands as a draft, whose body `replay` records. With `binds_captures`
    /// the body gets arguments for the captured values too, and else those values themselves.
    pub(crate) fn open(
        &self,
        operands: &[Symbol],
        binds_captures: bool,
        replay: impl FnOnce(u64, Vec<Symbol>) -> Result<Vec<Symbol>>,
    ) -> Result<LoopDraft> {
        let mut draft = LoopDraft::new(self.schedule);
        let (states, rest) = operands.split_at(self.carried);
        let (scanned, rest) = rest.split_at(self.scanned);
        let (captured, count) = rest.split_at(self.body.inputs - self.carried - self.scanned);
        let row = |(whole, row): (&Symbol, &Signature)| {
            let ty = Type { device: whole.device().clone(), ..row.ty.clone() };
            let inner = Symbol::argument(Signature { ty, structure: row.structure }, false);
            Bound { outer: whole.clone(), inner }
        };
        draft.carried = states.iter().map(Bound::whole).collect();
        draft.scanned = scanned.iter().zip(&self.body.values[self.carried..]).map(row).collect();
        let (bound, direct) =
            if binds_captures { (captured, &[][..]) } else { (&[][..], captured) };
        draft.captured = bound.iter().map(Bound::captured).collect();
        draft.count = count.first().cloned();

        let inputs = draft.bound().map(|bound| &bound.inner).chain(direct).cloned().collect();
        let mut outputs = replay(draft.start, inputs)?.into_iter();
        draft.next = outputs.by_ref().take(self.carried).collect();
        draft.gathered = self.gathered.iter().copied().zip(outputs.by_ref()).collect();
        draft.test = outputs.next();
        Ok(draft)
    }
}

/// The signature of so many rows, as `stack` gives it.
fn stacked(row: &Signature, rows: usize) -> Result<Signature> {
    let one: Shape = [1].iter().chain(&*row.ty.shape).copied().collect();
    let mut whole = primitive_signature(&Primitive::Reshape(one), std::slice::from_ref(row))?;
    whole.ty.shape = whole.ty.shape.with(0, rows);
    Ok(whole)
}

/// A symbol outside a body, and the one that stands for it, or for a row of it, inside.
#[derive(Clone)]
pub(crate) struct Bound {
    pub(crate) outer: Symbol,
    pub(crate) inner: Symbol,
}

impl Bound {
    pub(crate) fn whole(outer: &Symbol) -> Self {
        Self { outer: outer.clone(), inner: Symbol::argument(outer.signature().clone(), false) }
    }

    /// As [`whole`](Self::whole), for a captured value. A step's contribution to the gradient of a
    /// large one stays row-sparse even if the sum will not, so that it costs only its rows.
    pub(crate) fn captured(outer: &Symbol) -> Self {
        const SMALL: usize = 1024;
        let takes_rows = outer.takes_rows() || !outer.size().is_ok_and(|size| size <= SMALL);
        let inner = Symbol::argument(outer.signature().clone(), takes_rows);
        Self { outer: outer.clone(), inner }
    }

    pub(crate) fn row(outer: &Symbol) -> Result<Self> {
        let Signature { ty, structure } = outer.signature();
        if ty.shape.is_empty() {
            bail!(Shape, "{outer} has no rows");
        }
        let one =
            Signature { ty: ty.with_shape(ty.shape.clone().with(0, 1)), structure: *structure };
        let model = if ty.shape[0] == 0 { Symbol::argument(one, false) } else { outer.clone() };
        let inner = Symbol::argument(model.select(0, 0)?.signature().clone(), false);
        Ok(Self { outer: outer.clone(), inner })
    }

    /// What each of `symbols` stands for: itself, unless it is an inner one of `bound`.
    pub(super) fn outer_of(bound: &[Self], symbols: &[Symbol]) -> Vec<Symbol> {
        let outer: HashMap<_, _> = bound.iter().map(|it| (it.inner.id(), &it.outer)).collect();
        symbols
            .iter()
            .map(|symbol| outer.get(&symbol.id()).copied().unwrap_or(symbol).clone())
            .collect()
    }
}

/// A loop whose body is still symbols. Any that it reads from before `start` are captured.
#[derive(Clone)]
pub(crate) struct LoopDraft {
    pub(crate) start: u64,
    pub(crate) schedule: LoopSchedule,
    pub(crate) carried: Vec<Bound>,
    pub(crate) scanned: Vec<Bound>,
    pub(crate) captured: Vec<Bound>,
    pub(crate) count: Option<Symbol>,
    pub(crate) next: Vec<Symbol>,
    pub(crate) gathered: Vec<(Gather, Symbol)>,
    pub(crate) test: Option<Symbol>,
    /// Nodes that are newer than `start`, but run before the loop.
    pub(crate) hoisted: HashSet<u64>,
    /// See [`Node::extends`].
    pub(crate) extends: Vec<u64>,
}

impl LoopDraft {
    pub(crate) fn new(schedule: LoopSchedule) -> Self {
        Self {
            start: next_number(),
            schedule,
            carried: Vec::new(),
            scanned: Vec::new(),
            captured: Vec::new(),
            count: None,
            next: Vec::new(),
            gathered: Vec::new(),
            test: None,
            hoisted: HashSet::new(),
            extends: Vec::new(),
        }
    }

    pub(crate) fn bound(&self) -> impl Iterator<Item = &Bound> {
        self.carried.iter().chain(&self.scanned).chain(&self.captured)
    }

    pub(crate) fn outputs(&self) -> impl Iterator<Item = &Symbol> {
        self.next.iter().chain(self.gathered.iter().map(|(_, each)| each)).chain(&self.test)
    }

    /// Whether a symbol is computed before the loop.
    pub(crate) fn is_outside(&self, symbol: &Symbol) -> bool {
        symbol.node.number < self.start || self.hoisted.contains(&symbol.node.number)
    }

    /// The nodes of the body.
    pub(crate) fn region(&self) -> Region {
        let bound: HashSet<Id> = self.bound().map(|bound| bound.inner.id()).collect();
        Region::of(self.outputs(), |x| self.is_outside(x) || bound.contains(&x.id()))
    }

    /// Has each step stack these values, where it does not yet, and gives those results' positions.
    pub(crate) fn stack(&mut self, how: Gather, values: &[Symbol]) -> Vec<usize> {
        let serving = self
            .gathered
            .iter()
            .zip(0..)
            .filter(|((own, _), _)| [Gather::Stacked, how].contains(own));
        let mut positions: HashMap<Id, usize> =
            serving.map(|((_, each), at)| (each.id(), at)).collect();
        let position = |each: &Symbol| {
            let push = || {
                self.gathered.push((how, each.clone()));
                self.gathered.len() - 1
            };
            1 + self.carried.len() + *positions.entry(each.id()).or_insert_with(push)
        };
        values.iter().map(position).collect()
    }

    /// The same loop with some symbols of its region replaced.
    pub(crate) fn with_outputs_from(
        mut self,
        region: &Region,
        mut swaps: HashMap<Id, Symbol>,
    ) -> Result<Self> {
        region.swap(&mut swaps)?;
        let gathered = self.gathered.iter_mut().map(|(_, each)| each);
        for output in self.next.iter_mut().chain(gathered).chain(&mut self.test) {
            *output = swaps.get(&output.id()).unwrap_or(output).clone();
        }
        Ok(self)
    }

    /// The results of its node.
    pub(crate) fn finish(&self) -> Result<Symbols> {
        let varying = || self.carried.iter().chain(&self.scanned);
        let is_varying: HashSet<Id> = varying().map(|bound| bound.inner.id()).collect();
        let mut captured = self.region().frontier;
        captured.retain(|symbol| !is_varying.contains(&symbol.id()));

        let inputs = varying().map(|bound| &bound.inner).chain(&captured);
        let outputs: Vec<_> = self.outputs().cloned().collect();
        let it = Loop {
            schedule: self.schedule,
            body: Body::between(&inputs.cloned().collect::<Vec<_>>(), &outputs),
            carried: self.carried.len(),
            scanned: self.scanned.len(),
            gathered: self.gathered.iter().map(|&(how, _)| how).collect(),
        };
        let operands = varying().map(|bound| bound.outer.clone());
        let operands =
            operands.chain(Bound::outer_of(&self.captured, &captured)).chain(self.count.clone());
        let mut node = Node::checked(Op::Loop(Arc::new(it)), operands.collect())?;
        node.extends.clone_from(&self.extends);
        Ok(node.into_symbols())
    }
}

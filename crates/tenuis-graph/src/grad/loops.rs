//! The gradient of a loop is a loop that takes the same steps in the other direction.
//!
//! It carries the gradients of the states, stacks those of the rows and sums those of the captured
//! values. What it reads of a forward step, the forward loop is extended to stack.

use std::collections::{HashMap, HashSet};

use tenuis_autograd::backend::zeros;
use tenuis_core::Result;

use super::contributions::before_masking;
use super::presence::{Gradient, Presence, constant_flag, flag_of};
use super::unrounded;
use crate::ir::{Bound, Gather, Loop, LoopDraft, LoopSchedule, Op, Reach, Region, Stop};
use crate::symbol::{Id, Node, Symbol, next_number};

pub(super) fn derivatives(
    it: &Loop,
    node: &Node,
    grads: &[Option<Gradient>],
    wanted: &[bool],
    keeping: Gather,
) -> Result<Vec<(usize, Gradient)>> {
    let mut forward = it.open(&node.operands, true, |_, inputs| it.body.replay(inputs))?;
    forward.extends = node.extends.iter().copied().chain([node.number]).collect();
    let turn = next_number();
    let mut backward = Backward::of(&forward, keeping);

    // A state has a gradient if a result that has one depends on it, whatever its first value is.
    let mut reach = Reach::new(&it.body, true);
    (0..grads.len())
        .filter(|&result| grads[result].is_some())
        .for_each(|result| drop(reach.mark_result(it, result)));
    // A state that is only passed on counts as captured. Its gradient is then a summed output,
    // which is added up more accurately than a state.
    let varies = |position: usize| position < it.carried && it.body.outputs[position] != position;
    let states: Vec<_> = (0..it.carried).filter(|&at| varies(at) && reach.has(at)).collect();
    let others: Vec<_> = (0..it.body.inputs).filter(|&at| !varies(at) && wanted[at]).collect();
    let (of_last, of_gathered) = grads[1..].split_at(it.carried);

    let (mut seeds, mut flags) = (Vec::new(), Vec::new());
    for &state in &states {
        let (next, flag) = (&forward.next[state], Bound::whole(&flag_of(of_last[state].as_ref())?));
        let gradient = backward.carry(of_last[state].clone(), next)?;
        seeds.push((next.clone(), Gradient::clean(gradient, Presence::of(&flag.inner))));
        flags.push(flag);
    }
    for ((how, each), g) in forward.gathered.iter().zip(of_gathered) {
        let Some(g) = g.clone() else { continue };
        seeds.push((each.clone(), backward.gradient_in_step(*how, each, g)?));
    }
    let arguments: Vec<_> = forward.bound().map(|bound| &bound.inner).collect();
    let targets: Vec<_> = states.iter().chain(&others).map(|&at| arguments[at].clone()).collect();
    let mut of_states = unrounded(seeds, &targets, keeping)?;
    let mut of_others = of_states.split_off(states.len());

    let starts_sure =
        |&state: &usize| of_last[state].as_ref().is_some_and(|g| g.presence.is_sure());
    let sure = always_true(&flags, states.iter().map(starts_sure), &of_states);
    for g in of_states.iter_mut().chain(&mut of_others).flatten() {
        if g.presence.ids().any(|id| sure.contains(&id)) {
            g.presence = Presence::SURE;
        }
    }
    let mut gradients = Vec::new();
    for (at, (flag, g)) in flags.into_iter().zip(of_states).enumerate() {
        let is_sure = sure.contains(&flag.inner.id());
        let g = g.map(|g| g.rounded_for(arguments[states[at]])).transpose()?;
        gradients.extend(backward.pass_on(at, flag, is_sure, g)?.map(|g| (states[at], g)));
    }
    for (&position, g) in others.iter().zip(of_others) {
        let is_row = (it.carried..it.carried + it.scanned).contains(&position);
        let how = if is_row { Gather::Stacked } else { Gather::Summed };
        let Some(g) = g else { continue };
        let mut g = if is_row { g.rounded_for(arguments[position])? } else { g };
        let entries = before_masking(&g.value, arguments[position]).filter(|_| !is_row);
        let pattern = entries.is_some().then(|| node.operands[position].clone());
        g.value = entries.unwrap_or(g.value);
        gradients.push((position, Outcome { pattern, ..backward.gather(how, g)? }));
    }

    let mut backward = backward.draft.with_keys_carried()?;
    connect(&mut forward, &mut backward, turn, keeping)?;
    let results = backward.finish()?;
    let (last, gathered) = results[1..].split_at(backward.carried.len());
    let gradients = gradients.into_iter().map(|(at, g)| Ok((at, g.among(last, gathered)?)));
    let gradients = gradients.collect::<Result<Vec<_>>>()?.into_iter();
    let passed = (0..it.carried).filter(|&state| !varies(state));
    let passed = passed.filter_map(|state| Some((state, of_last[state].clone()?)));
    Ok(gradients.chain(passed).filter(|&(position, _)| wanted[position]).collect())
}

/// Of the states' flags, those that start true and stay so, given what a step finds for each state.
fn always_true(
    flags: &[Bound],
    starts_true: impl Iterator<Item = bool>,
    found: &[Option<Gradient>],
) -> HashSet<Id> {
    let ids = || flags.iter().map(|flag| flag.inner.id());
    let mut sure: HashSet<Id> = ids().zip(starts_true).filter(|it| it.1).map(|it| it.0).collect();
    loop {
        let before = sure.len();
        for (id, g) in ids().zip(found) {
            let follows = |it: &Presence| it.is_sure() || it.ids().any(|id| sure.contains(&id));
            if !g.as_ref().is_some_and(|g| follows(&g.presence)) {
                sure.remove(&id);
            }
        }
        if sure.len() == before {
            return sure;
        }
    }
}

/// The backward loop while it is being built.
struct Backward {
    draft: LoopDraft,
    /// For each presence within a step, the state that says whether it has held in any.
    seen: HashMap<Vec<Id>, usize>,
}

/// Where the backward loop gives a gradient, by positions among its states or what it gathers.
struct Outcome {
    value: Place,
    /// A state that says whether it exists, unless it always does.
    flag: Option<usize>,
    /// A stack that says so of each row.
    rows: Option<usize>,
    /// A sparse array whose pattern the value is yet to be given.
    pattern: Option<Symbol>,
}

enum Place {
    State(usize),
    Gathered(usize),
}

impl Outcome {
    fn among(self, last: &[Symbol], gathered: &[Symbol]) -> Result<Gradient> {
        let value = match self.value {
            Place::State(at) => last[at].clone(),
            Place::Gathered(at) => gathered[at].clone(),
        };
        let value = match &self.pattern {
            Some(pattern) => value.sparse_mask(pattern)?,
            None => value,
        };
        let presence = self.flag.map_or(Presence::SURE, |at| Presence::of(&last[at]));
        let rows = self.rows.map(|at| gathered[at].clone());
        Ok(Gradient { rows, ..Gradient::clean(value, presence) })
    }
}

impl Backward {
    fn of(forward: &LoopDraft, keeping: Gather) -> Self {
        let schedule = forward.schedule;
        let mut draft = LoopDraft::new(LoopSchedule {
            stop: if schedule.stop == Stop::Never { Stop::Never } else { Stop::Count },
            is_reversed: !schedule.is_reversed,
            saves_memory: schedule.saves_memory || keeping == Gather::Recomputed,
            ..schedule
        });
        draft.start = forward.start;
        Self { draft, seen: HashMap::new() }
    }

    fn takes_a_step(&self) -> bool {
        self.draft.schedule.stop == Stop::Never && self.draft.schedule.steps > 0
    }

    /// Adds a state, and gives its position.
    fn push(&mut self, state: Bound, next: Symbol) -> usize {
        self.draft.carried.push(state);
        self.draft.next.push(next);
        self.draft.next.len() - 1
    }

    /// Adds a state for the gradient of a forward state's `next` value, given that of its last one.
    fn carry(&mut self, of_last: Option<Gradient>, next: &Symbol) -> Result<Symbol> {
        let first = of_last.map_or_else(|| zeros(next.signature()), Gradient::or_zeros)?;
        let state = Bound::whole(&first);
        let gradient = state.inner.clone();
        self.push(state, gradient.clone());
        // Zeros that stand for a missing gradient do not know the state's groups.
        let is_grouped = next.signature().structure.is_semi_structured();
        if is_grouped { gradient.sparse_mask(next) } else { Ok(gradient) }
    }

    /// What a step sees of the gradient of a result that gathers `each`.
    fn gradient_in_step(
        &mut self,
        how: Gather,
        each: &Symbol,
        mut g: Gradient,
    ) -> Result<Gradient> {
        if let (Some(rows), true) = (g.rows.take(), how != Gather::Summed) {
            let flag = Bound::row(&rows)?;
            g.presence = g.presence.and(&Presence::of(&flag.inner))?;
            self.draft.scanned.push(flag);
        }
        g.try_map(|mut gradient| {
            if how != Gather::Summed {
                let inner = Symbol::argument(each.signature().clone(), false);
                let outer = std::mem::replace(&mut gradient, inner.clone());
                self.draft.scanned.push(Bound { outer, inner });
            }
            if each.is_sparse() { gradient.sparse_mask(each) } else { Ok(gradient) }
        })
    }

    /// Makes what a step `found` the next value of a [carried](Self::carry) gradient, and of its
    /// flag.
    fn pass_on(
        &mut self,
        state: usize,
        flag: Bound,
        is_always_true: bool,
        found: Option<Gradient>,
    ) -> Result<Option<Outcome>> {
        let flag = match is_always_true {
            true => {
                self.draft.captured.push(flag);
                None
            }
            false => Some(self.push(flag, flag_of(found.as_ref())?)),
        };
        let (value, runs) = (Place::State(state), self.takes_a_step());
        let outcome = match &found {
            None if runs => None,
            Some(g) if runs && g.presence.is_sure() => {
                Some(Outcome { value, flag: None, rows: None, pattern: None })
            }
            _ => Some(Outcome { value, flag, rows: None, pattern: None }),
        };
        let next = &mut self.draft.next[state];
        *next = found.map_or_else(|| zeros(next.signature()), Gradient::or_zeros)?;
        Ok(outcome)
    }

    /// Gathers a step's gradient of a row or of a captured value.
    fn gather(&mut self, how: Gather, g: Gradient) -> Result<Outcome> {
        let (presence, mut each) = (g.presence.clone(), g.or_zeros()?);
        if how == Gather::Summed {
            // Halves are added up in `f32`.
            each = each.cast(each.dtype().widened())?;
        }
        let value = Place::Gathered(self.draft.gathered.len());
        self.draft.gathered.push((how, each));
        let mut rows = None;
        if how == Gather::Stacked && !presence.is_sure() {
            rows = Some(self.draft.gathered.len());
            self.draft.gathered.push((how, presence.flag()?));
        }
        Ok(Outcome { value, flag: self.in_any_step(&presence)?, rows, pattern: None })
    }

    /// The state that says whether `presence` has held in any step, unless that is certain.
    fn in_any_step(&mut self, presence: &Presence) -> Result<Option<usize>> {
        if presence.is_sure() && self.takes_a_step() {
            return Ok(None);
        }
        let ids = Vec::from_iter(presence.ids());
        if !self.seen.contains_key(&ids) {
            let so_far = Bound::whole(&constant_flag(false)?);
            let next = Presence::any([presence, &Presence::of(&so_far.inner)])?.flag()?;
            let state = self.push(so_far, next);
            self.seen.insert(ids.clone(), state);
        }
        Ok(Some(self.seen[&ids]))
    }
}

/// Finishes the forward loop, and gives the backward one what it reads of the symbols made before
/// `turn`. Views and values that never change are made again, which is cheaper than keeping them.
fn connect(
    forward: &mut LoopDraft,
    backward: &mut LoopDraft,
    turn: u64,
    keeping: Gather,
) -> Result<()> {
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
    backward.captured.extend_from_slice(&forward.captured);
    backward.count = (backward.schedule.stop == Stop::Count).then(|| results[0].clone());
    Ok(())
}

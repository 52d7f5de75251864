//! The bookkeeping of every optimizer: its groups, and a state for each parameter.

use std::collections::HashMap;

use tenuis_autograd::backend::{Attached, ParamId};
use tenuis_autograd::prelude::*;
use tenuis_core::{bail, ensure};

use crate::optimizer::HasEngine;
use crate::rule::ensure_sizes;
use crate::state::State;
use crate::step::{Plan, Update};
use crate::{Optimizer, Rule, Schedule};

/// The optimizer that applies a [`Rule`] of your own.
#[derive(Clone, Debug)]
pub struct RuleOptimizer {
    /// The first has the parameters that were put in no other.
    pub(crate) groups: Vec<Group>,
    members: HashMap<ParamId, usize>,
    states: HashMap<ParamId, Attached<State>>,
    pub(crate) schedule: Option<Schedule>,
    pub(crate) steps: u64,
    /// A method that was given a tensor which is no parameter, and had no way to refuse it.
    misused: Option<&'static str>,
}

/// How some parameters are stepped.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// At a rate of 1.
    pub(crate) update: Update,
    pub(crate) lr: f64,
    pub(crate) is_lazy: bool,
    pub(crate) rounding_seed: Option<u64>,
    /// Those of the optimizers that it came from.
    schedules: Vec<Schedule>,
}

impl RuleOptimizer {
    /// With this rule and learning rate.
    pub fn new(rule: impl Rule, lr: f64) -> Self {
        Self::of(Update::new(rule), lr)
    }

    /// Each step first multiplies `w` by `1 - lr * weight_decay`, as [`AdamW`](crate::AdamW) does.
    /// The default is `0.0`.
    #[must_use]
    pub fn weight_decay(mut self, weight_decay: f64) -> Self {
        self.groups[0].update.decay = weight_decay;
        self
    }

    pub(crate) fn of(update: Update, lr: f64) -> Self {
        let group = Group { update, lr, is_lazy: false, rounding_seed: None, schedules: vec![] };
        let (members, states) = Default::default();
        Self { groups: vec![group], members, states, schedule: None, steps: 0, misused: None }
    }

    pub(crate) fn add_group(&mut self, params: Vec<&Tensor>, other: &Self) {
        let first = self.groups.len();
        let ids = params.into_iter().filter_map(|param| self.id_for("group", param));
        let mut members: HashMap<_, _> = ids.map(|id| (id, 0)).collect();
        members.extend(&other.members);
        for (id, group) in members {
            self.members.insert(id, first + group);
            self.states.extend(other.states.get(&id).map(|state| (id, state.clone())));
        }
        for mut group in other.groups.iter().cloned() {
            group.schedules.extend(other.schedule.clone());
            self.groups.push(group);
        }
        (self.steps, self.misused) = (self.steps.max(other.steps), self.misused.or(other.misused));
    }

    /// The identity of a tensor that was given to a method which returns no `Result`.
    pub(crate) fn id_for(&mut self, method: &'static str, param: &Tensor) -> Option<ParamId> {
        self.misused = self.misused.or((!param.is_param()).then_some(method));
        id_of(param)
    }

    pub(crate) fn ensure_well_made(&self) -> Result<()> {
        let Some(method) = self.misused else { return Ok(()) };
        bail!(
            Gradient,
            "`{method}` was given a tensor that is not a parameter; give it what \
             `Tensor::param` made, not a view or a copy of that"
        )
    }

    pub(crate) fn group_of(&self, param: &Tensor) -> usize {
        id_of(param).and_then(|id| self.members.get(&id).copied()).unwrap_or(0)
    }

    pub(crate) fn state(&self, param: &Tensor) -> Option<&Attached<State>> {
        self.states.get(&id_of(param)?)
    }

    /// The state of a parameter, which is empty at first.
    pub(crate) fn state_or_new(&mut self, id: ParamId, param: &Tensor) -> &Attached<State> {
        // A dead parameter's state is freed at once, and its entry here before the table grows.
        if self.states.len() == self.states.capacity() && !self.states.contains_key(&id) {
            self.states.retain(|_, state| state.is_alive());
            self.states.reserve(self.states.len());
        }
        self.states.entry(id).or_insert_with(|| Attached::new(param, State::default()))
    }

    /// First all that can fail, for all parameters, and then the writes.
    pub(crate) fn step_all(
        &mut self,
        mut params: Vec<&mut Tensor>,
        grads: &Gradients,
    ) -> Result<()> {
        let plans = self.plan_all(&mut params, grads).map_err(|error| error.context("step"))?;
        for (param, planned) in params.into_iter().zip(plans) {
            if let (Some((update, plan)), Some(state)) = (planned, self.state(param)) {
                state.lock().apply(param, update, plan)?;
            }
        }
        self.steps += 1;
        Ok(())
    }

    fn plan_all(
        &mut self,
        params: &mut [&mut Tensor],
        grads: &Gradients,
    ) -> Result<Vec<Option<(Update, Plan)>>> {
        self.ensure_well_made()?;
        ensure_distinct(params)?;
        let updates = self.groups.iter().map(|group| self.next_update(group));
        let updates = updates.collect::<Result<Vec<_>>>()?;
        let plan = |(position, param): (usize, &mut &mut Tensor)| {
            let planned = self.plan(&updates, param, grads);
            planned.map_err(|error| error.context(format_args!("parameter {position}")))
        };
        params.iter_mut().enumerate().map(plan).collect()
    }

    fn next_update(&self, group: &Group) -> Result<Update> {
        let Group { ref update, mut lr, rounding_seed, .. } = *group;
        ensure_sizes([("lr", lr), ("weight_decay", update.decay)])?;
        for schedule in group.schedules.iter().chain(&self.schedule) {
            let factor = schedule.factor(self.steps);
            ensure_sizes([("the schedule's factor", factor)])?;
            lr *= factor;
        }
        let update = Update { lr, decay: lr * update.decay, rounding_seed, ..update.clone() };
        update.check().map(|()| update)
    }

    fn plan(
        &mut self,
        updates: &[Update],
        param: &mut Tensor,
        grads: &Gradients,
    ) -> Result<Option<(Update, Plan)>> {
        let Some(version) = param.version() else {
            ensure!(
                !param.comes_from_a_param(),
                Gradient,
                "the tensor was made from a parameter, as by `cast` or `to`, and is none itself; \
                 pass it to `Tensor::param` to train it, or `detach` it to keep it as it is"
            );
            bail!(Gradient, "the tensor is not a parameter; make it with `Tensor::param`")
        };
        let Some(gradient) = grads.current(version)? else { return Ok(None) };
        let (group, dtype) = (self.group_of(param), param.dtype());
        ensure!(dtype.is_float(), DType, "optimizers take real floats, not {dtype}");
        let (update, is_lazy) = (updates[group].clone(), self.groups[group].is_lazy);
        let mut state = self.state_or_new(version.param, param).lock();
        state.plan(update, is_lazy, param, gradient.as_array()).map(Some)
    }
}

impl HasEngine for RuleOptimizer {
    fn engine(&self) -> &Self {
        self
    }

    fn engine_mut(&mut self) -> &mut Self {
        self
    }
}

impl Optimizer for RuleOptimizer {}

pub(crate) fn id_of(tensor: &Tensor) -> Option<ParamId> {
    tensor.version().map(|version| version.param)
}

/// Two clones of a parameter would each take a step, with one state, and drift apart.
fn ensure_distinct(params: &[&mut Tensor]) -> Result<()> {
    let id = |(position, param): (usize, &&mut Tensor)| Some((id_of(param)?, position));
    let mut ids: Vec<_> = params.iter().enumerate().filter_map(id).collect();
    ids.sort_unstable();
    for [(id, first), (next, second)] in ids.array_windows() {
        ensure!(id != next, Gradient, "parameters {first} and {second} are the same; keep one");
    }
    Ok(())
}

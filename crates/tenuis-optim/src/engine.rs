//! The step of every optimizer: first all that can fail, for all parameters, then the writes.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use tenuis_autograd::internal::ParamId;
use tenuis_autograd::prelude::*;
use tenuis_core::{ensure, error};

use crate::settings::Settings;
use crate::state::{Move, State};

/// The settings of each group of parameters, and the state of each parameter.
#[derive(Clone, Debug)]
pub struct Engine {
    /// The first are those of the parameters in no group.
    pub(crate) groups: Vec<Settings>,
    members: HashMap<ParamId, usize>,
    pub(crate) states: HashMap<ParamId, State>,
}

impl Engine {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { groups: vec![settings], members: HashMap::new(), states: HashMap::new() }
    }

    pub(crate) fn add_group<'a>(
        &mut self,
        params: impl IntoIterator<Item = &'a Tensor>,
        settings: Settings,
    ) {
        let versions = params.into_iter().filter_map(Tensor::version);
        self.members.extend(versions.map(|version| (version.param, self.groups.len())));
        self.groups.push(settings);
    }

    pub(crate) fn settings(&self, param: Option<&Tensor>) -> &Settings {
        &self.groups[self.group_of(param)]
    }

    pub(crate) fn settings_mut(&mut self, param: Option<&Tensor>) -> &mut Settings {
        let group = self.group_of(param);
        &mut self.groups[group]
    }

    fn group_of(&self, param: Option<&Tensor>) -> usize {
        let version = param.and_then(Tensor::version);
        version.and_then(|version| self.members.get(&version.param).copied()).unwrap_or(0)
    }

    pub(crate) fn step(&mut self, mut params: Vec<&mut Tensor>, grads: &Gradients) -> Result<()> {
        self.groups.iter().try_for_each(Settings::check).map_err(|error| error.context("step"))?;
        ensure_distinct(&params)?;
        let mut moves = Vec::with_capacity(params.len());
        for (position, param) in params.iter_mut().enumerate() {
            let in_context = |error: tenuis_core::Error| {
                error.context(format_args!("step: parameter {position}"))
            };
            moves.push(self.prepare(param, grads).map_err(in_context)?);
        }
        for (param, planned) in params.into_iter().zip(moves) {
            if let Some((id, planned)) = planned {
                self.states.get_mut(&id).expect("it was prepared").apply(param, &planned)?;
            }
        }
        Ok(())
    }

    fn prepare(
        &mut self,
        param: &mut Tensor,
        grads: &Gradients,
    ) -> Result<Option<(ParamId, Move)>> {
        let version = param.version().ok_or_else(|| {
            error!(Gradient, "the tensor is not a parameter; make it with `Tensor::param`")
        })?;
        let Some(gradient) = grads.current(version)? else { return Ok(None) };
        let (settings, dtype) = (*self.settings(Some(param)), param.dtype());
        ensure!(dtype.is_float(), DType, "optimizers take real floats, not {dtype}");
        param.coalesce_in_place()?;
        let state = match self.states.entry(version.param) {
            Entry::Occupied(state) => state.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert(State::new(&settings, param.arrays_mut().0.values_mut())?)
            }
        };
        Ok(Some((version.param, state.prepare(&settings, param, gradient.as_array())?)))
    }
}

/// Two clones of a parameter would each take a step, with one state, and drift apart.
fn ensure_distinct(params: &[&mut Tensor]) -> Result<()> {
    let id = |(position, param): (usize, &&mut Tensor)| Some((param.version()?.param, position));
    let mut ids: Vec<_> = params.iter().enumerate().filter_map(id).collect();
    ids.sort_unstable();
    for [(id, first), (next, second)] in ids.array_windows() {
        ensure!(
            id != next,
            Gradient,
            "step: parameters {first} and {second} are the same; keep one"
        );
    }
    Ok(())
}

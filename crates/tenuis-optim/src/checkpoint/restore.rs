//! Giving a model and its optimizer what was saved.

use std::collections::{BTreeMap, HashMap};

use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::{bail, ensure, error};
use tenuis_io::{Arrays, Source, safetensors};
use tenuis_random::Generator;

use super::{EXTRA, GENERATOR, OPTIMIZER, RATES, STEPS, VERSION, VERSION_KEY, state_name};
use crate::engine::id_of;
use crate::parameters::{assign, tensors_mut};
use crate::rule::AnyRule;
use crate::state::State;
use crate::{Optimizer, Parameters, RuleOptimizer};

type Named<'a> = [(String, &'a Tensor)];

/// What a [`Checkpoint`](crate::Checkpoint) saved.
#[derive(Debug)]
pub struct SavedRun {
    arrays: Arrays,
}

impl SavedRun {
    /// Reads a checkpoint. Any other safetensors file counts as one with a model alone.
    ///
    /// # Errors
    /// Those of [`tenuis_io::load`], and [`Unsupported`](tenuis_core::ErrorKind::Unsupported) for
    /// a later version of the format.
    pub fn load<'s>(source: impl Into<Source<'s>>) -> Result<Self> {
        let contents = safetensors::read(source)?;
        let version = contents.metadata.get(VERSION_KEY).map_or(VERSION, String::as_str);
        ensure!(
            ["1", VERSION].contains(&version),
            Unsupported,
            "checkpoint version {version} needs a newer tenuis"
        );
        Ok(Self { arrays: contents.arrays })
    }

    /// From arrays that are named as a file's are.
    #[doc(hidden)]
    pub fn from_arrays(arrays: Arrays) -> Self {
        Self { arrays }
    }

    /// The generator.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if none was saved.
    pub fn generator(&self) -> Result<Generator> {
        Generator::from_bytes(&self.arrays.get(GENERATOR)?.to_vec()?)
    }

    /// An array of your own, on the CPU.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if none has this name.
    pub fn extra(&self, name: &str) -> Result<Tensor> {
        Ok(self.arrays.get(&format!("{EXTRA}{name}"))?.clone().into())
    }

    /// Gives each tensor of a model its saved value. It keeps its device and its identity.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) unless the model and the file have the same names,
    /// and [`Shape`](tenuis_core::ErrorKind::Shape), [`DType`](tenuis_core::ErrorKind::DType) or
    /// [`Format`](tenuis_core::ErrorKind::Format) if a tensor differs in that. Nothing changes
    /// then.
    pub fn restore_model(self, model: &mut impl Parameters) -> Result<()> {
        let opened = self.take_values(&model.named_tensors());
        let (values, _) = opened.map_err(|error| error.context("restore"))?;
        assign(tensors_mut(model), values.into_iter().map(|value| (value, None)))
    }

    /// As [`restore_model`](Self::restore_model), and gives the optimizer its states, its learning
    /// rates and its count of steps, from which a schedule goes on. Its other settings are not
    /// saved: make it as the saved one was made, with its groups in any order.
    ///
    /// # Errors
    /// As [`restore_model`](Self::restore_model), also if no optimizer was saved, or this one keeps
    /// other states or groups the parameters in another way.
    pub fn restore(
        self,
        model: &mut impl Parameters,
        optimizer: &mut impl Optimizer,
    ) -> Result<()> {
        let values = self.resume(&model.named_tensors(), optimizer.engine_mut());
        assign(tensors_mut(model), values.map_err(|error| error.context("restore"))?)
    }

    /// Restores the optimizer, if all fits, and gives the tensors' values and master copies.
    fn resume(
        self,
        tensors: &Named,
        engine: &mut RuleOptimizer,
    ) -> Result<Vec<(Array, Option<Array>)>> {
        engine.ensure_well_made()?;
        let has_optimizer = self.arrays.contains(RATES);
        ensure!(has_optimizer, Value, "the file has no optimizer; use `restore_model`");
        let (values, mut rest) = self.take_values(tensors)?;
        let (saved_rates, steps) = (rest.remove(RATES)?.to_vec()?, rest.take_count(STEPS)?);
        let rates = match steps {
            Some(_) => rest.rates_by_members(&saved_rates, tensors, engine)?,
            None => rates_in_order(saved_rates, engine)?,
        };
        let (mut states, mut restored) = (Vec::new(), Vec::new());
        for ((name, tensor), value) in tensors.iter().zip(values) {
            let mut master = None;
            if let Some(id) = id_of(tensor) {
                let rule = &*engine.groups[engine.group_of(tensor)].update.rule;
                states.push((id, *tensor, rest.take_state(name, rule, &value)?));
                master = rest.take_master(name, &value)?;
            }
            restored.push((value, master));
        }
        if let Some(name) = rest.0.keys().find(|name| name.starts_with(OPTIMIZER)) {
            bail!(Value, "this optimizer keeps no {name:?}; make it as the saved one was made");
        }
        engine.groups.iter_mut().zip(rates).for_each(|(group, lr)| group.lr = lr);
        engine.steps = steps.or(states.iter().map(|(.., state)| state.steps).max()).unwrap_or(0);
        for (id, param, state) in states {
            *engine.state_or_new(id, param).lock() = state;
        }
        Ok(restored)
    }

    fn take_values(self, tensors: &Named) -> Result<(Vec<Array>, Unclaimed)> {
        // This error lists the file's names.
        tensors.iter().try_for_each(|(name, _)| self.arrays.get(name).map(drop))?;
        let mut rest = Unclaimed(self.arrays.into_iter().collect());
        let value = |(name, tensor): &(String, &Tensor)| {
            rest.take(name, tensor.shape(), tensor.dtype(), tensor.format())?.to(tensor.device())
        };
        let values = tensors.iter().map(value).collect::<Result<_>>()?;
        let is_models = |name: &&String| {
            ![OPTIMIZER, GENERATOR, EXTRA].iter().any(|start| name.starts_with(start))
        };
        if let Some(name) = rest.0.keys().find(is_models) {
            bail!(Value, "the model has no place for the file's {name:?}");
        }
        Ok((values, rest))
    }
}

/// The arrays of a file that have not been given a place yet.
struct Unclaimed(BTreeMap<String, Array>);

impl Unclaimed {
    /// The rate of each group: that of the saved group with the same parameters. One that has none
    /// of the model's keeps its own.
    fn rates_by_members(
        &mut self,
        saved_rates: &[f64],
        tensors: &Named,
        engine: &RuleOptimizer,
    ) -> Result<Vec<f64>> {
        let mut rates = Vec::from_iter(engine.groups.iter().map(|group| group.lr));
        rates[0] = saved_rates.first().copied().unwrap_or(rates[0]);
        let (mut by_own, mut by_saved) = (HashMap::new(), HashMap::new());
        for (name, param) in tensors.iter().filter(|(_, tensor)| tensor.is_param()) {
            let own = engine.group_of(param);
            let saved = self.take_count(&state_name(name, "group"))?.unwrap_or(0);
            let &mut (due, first) = by_own.entry(own).or_insert((saved, name));
            ensure!(
                due == saved,
                Value,
                "{first:?} and {name:?} share a group in the optimizer, but not in the file"
            );
            let &mut (due, first) = by_saved.entry(saved).or_insert((own, name));
            ensure!(
                due == own,
                Value,
                "{first:?} and {name:?} share a group in the file, but not in the optimizer"
            );
            let rate = saved_rates.get(saved as usize);
            rates[own] = *rate.ok_or_else(|| error!(Value, "the file has no rate for {name:?}"))?;
        }
        Ok(rates)
    }

    fn take_state(&mut self, name: &str, rule: &dyn AnyRule, value: &Array) -> Result<State> {
        let Some(steps) = self.take_count(&state_name(name, "step"))? else {
            return Ok(State::default());
        };
        State::new(rule, value, steps, |part, shape| self.take_wide(name, part, shape, value))
    }

    /// Without one, the next step of a half starts from its value.
    fn take_master(&mut self, name: &str, value: &Array) -> Result<Option<Array>> {
        let is_half = value.dtype() != value.dtype().widened();
        if !(is_half && self.0.contains_key(&state_name(name, "master"))) {
            return Ok(None);
        }
        let value = &value.coalesce()?;
        let master = self.take_wide(name, "master", value.values()?.shape(), value)?;
        value.with_values(&master.into()).map(Some)
    }

    /// An array that is kept beside a parameter with this value.
    fn take_wide(
        &mut self,
        name: &str,
        part: &str,
        shape: &[usize],
        value: &Array,
    ) -> Result<Dense> {
        let (name, dtype) = (state_name(name, part), value.dtype().widened());
        self.take(&name, shape, dtype, Format::Dense)?.into_dense()?.to(value.device())
    }

    fn take_count(&mut self, name: &str) -> Result<Option<u64>> {
        if !self.0.contains_key(name) {
            return Ok(None);
        }
        let count: i64 = self.take(name, &[], DType::I64, Format::Dense)?.item()?;
        ensure!(count >= 0, Value, "{name:?} is {count}, not a number from 0 up");
        Ok(Some(count as u64))
    }

    fn take(&mut self, name: &str, shape: &[usize], dtype: DType, format: Format) -> Result<Array> {
        let array = self.remove(name)?;
        let (saved, due) = (Tuple(array.shape()), Tuple(shape));
        ensure!(saved.0 == shape, Shape, "{name:?} is {saved} in the file, not {due}");
        let saved = array.dtype();
        ensure!(saved == dtype, DType, "{name:?} is {saved} in the file, not {dtype}");
        let saved = array.format();
        ensure!(saved == format, Format, "{name:?} is {saved} in the file, not {format}");
        Ok(array)
    }

    fn remove(&mut self, name: &str) -> Result<Array> {
        self.0.remove(name).ok_or_else(|| {
            error!(Value, "the file has no {name:?}; make the optimizer as the saved one was made")
        })
    }
}

/// The rate of each group, from a file of version 1, which knows groups by their order alone. If
/// the optimizer has those very rates in another order, that is how its groups were declared.
fn rates_in_order(saved: Vec<f64>, engine: &RuleOptimizer) -> Result<Vec<f64>> {
    let mut own = Vec::from_iter(engine.groups.iter().map(|group| group.lr));
    let (count, due) = (saved.len(), own.len());
    ensure!(count == due, Value, "the file has {count} learning rates, the optimizer {due}");
    let of_groups = |rates: &[f64]| {
        let mut rates = rates[1..].to_vec();
        rates.sort_by(f64::total_cmp);
        rates
    };
    own[0] = saved[0];
    Ok(if of_groups(&own) == of_groups(&saved) { own } else { saved })
}

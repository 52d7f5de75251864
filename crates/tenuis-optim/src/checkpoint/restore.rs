//! Giving a model and its optimizer what was saved.

use tenuis_autograd::prelude::*;
use tenuis_core::{bail, ensure};
use tenuis_io::safetensors::{self, Stored};
use tenuis_io::{Arrays, Source};
use tenuis_random::Generator;

use super::unclaimed::{Keys, Named, Unclaimed};
use super::{EXTRA, GENERATOR, OPTIMIZER, RATES, STEPS, VERSION, VERSION_KEY};
use crate::engine::id_of;
use crate::parameters::{assign, tensors_mut};
use crate::{Optimizer, Parameters, RuleOptimizer};

/// A tensor of this many bytes is read over its old value, so that memory need not hold both.
const LARGE: usize = 1 << 20;

/// A tensor's value, and its master copy.
type Value = (Array, Option<Array>);

/// What a [`Checkpoint`](crate::Checkpoint) saved.
#[derive(Debug)]
pub struct SavedRun {
    arrays: Unclaimed,
}

impl SavedRun {
    /// Opens a checkpoint. Any other safetensors file counts as one with a model alone.
    ///
    /// The dense arrays of a file are read when they are asked for. A stream is read whole.
    ///
    /// # Errors
    /// Those of [`tenuis_io::load`], and [`Unsupported`](tenuis_core::ErrorKind::Unsupported) for
    /// a later version of the format.
    pub fn load<'s>(source: impl Into<Source<'s>>) -> Result<Self> {
        let (arrays, metadata) = safetensors::open(source.into())?;
        let version = metadata.get(VERSION_KEY).map_or(VERSION, String::as_str);
        ensure!(
            ["1", VERSION].contains(&version),
            Unsupported,
            "checkpoint version {version} needs a newer tenuis"
        );
        Ok(Self { arrays: Unclaimed(arrays) })
    }

    /// From arrays that are named as a file's are.
    #[doc(hidden)]
    pub fn from_arrays(arrays: Arrays) -> Self {
        Self {
            arrays: Unclaimed(
                arrays.into_iter().map(|(name, x)| (name, Stored::Read(x))).collect(),
            ),
        }
    }

    /// The generator.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if none was saved.
    pub fn generator(&self) -> Result<Generator> {
        Generator::from_bytes(&self.arrays.get(GENERATOR)?.read()?.to_vec()?)
    }

    /// An array of your own, on the CPU.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if none has this name.
    pub fn extra(&self, name: &str) -> Result<Tensor> {
        Ok(self.arrays.get(&format!("{EXTRA}{name}"))?.read()?.into())
    }

    /// Gives each tensor of a model its saved value. It keeps its device and its identity. A
    /// table that grows takes the saved rows and their ids.
    ///
    /// Only the model is read from a file, and a large tensor straight into its place.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) unless the model and the file have the same names,
    /// and [`Shape`](tenuis_core::ErrorKind::Shape), [`DType`](tenuis_core::ErrorKind::DType) or
    /// [`Format`](tenuis_core::ErrorKind::Format) if a tensor differs in that. Nothing changes
    /// then. But a disk that fails midway leaves the model partly restored, as the error then says.
    pub fn restore_model(self, model: &mut impl Parameters) -> Result<()> {
        self.overwrite(model).map_err(|error| error.context("restore"))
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
        let engine = optimizer.engine_mut();
        let resumed = self.resume(&model.named_tensors(), engine);
        let (values, keys) = resumed.map_err(|error| error.context("restore"))?;
        install(tensors_mut(model), values, keys)?;
        for param in model.parameters() {
            engine.state(param).iter().for_each(|it| it.lock().arrangement = param.arrangement());
        }
        Ok(())
    }

    /// First all that may well fail, and then the writes.
    fn overwrite(mut self, model: &mut impl Parameters) -> Result<()> {
        let (stored, keys) = self.arrays.take_model(&model.named_tensors())?;
        let (mut tensors, mut values, mut in_place) = (tensors_mut(model), Vec::new(), Vec::new());
        for (at, (tensor, stored)) in tensors.iter().zip(stored).enumerate() {
            match stored {
                Stored::Unread(unread) if can_be_read_over(tensor) => {
                    unread.ensure_present()?;
                    in_place.push((at, unread));
                    values.push(None);
                }
                stored => values.push(Some(stored.read()?.to(tensor.device())?)),
            }
        }
        for (at, unread) in in_place {
            let read = tensors[at].update(|array| unread.read_into(array.values_mut()));
            read.map_err(|error| error.context("the model is left partly restored"))?;
        }
        let value = |(value, tensor): (Option<Array>, &&mut Tensor)| {
            (value.unwrap_or_else(|| tensor.as_array().clone()), None)
        };
        let values = values.into_iter().zip(&tensors).map(value).collect();
        install(tensors, values, keys)
    }

    /// Restores the optimizer, if all fits, and gives what the tensors are to get.
    fn resume(
        self,
        tensors: &Named,
        engine: &mut RuleOptimizer,
    ) -> Result<(Vec<Value>, Vec<Keys>)> {
        engine.ensure_well_made()?;
        let mut rest = self.arrays;
        let has_optimizer = rest.0.contains_key(RATES);
        ensure!(has_optimizer, Value, "the file has no optimizer; use `restore_model`");
        let (values, keys) = rest.take_model(tensors)?;
        let (saved_rates, steps) = (rest.remove(RATES)?.read()?.to_vec()?, rest.take_count(STEPS)?);
        let rates = match steps {
            Some(_) => rest.rates_by_members(&saved_rates, tensors, engine)?,
            None => rates_in_order(saved_rates, engine)?,
        };
        let (mut states, mut restored) = (Vec::new(), Vec::new());
        for ((name, tensor), value) in tensors.iter().zip(values) {
            let (value, mut master) = (value.read()?.to(tensor.device())?, None);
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
        Ok((restored, keys))
    }
}

fn can_be_read_over(tensor: &Tensor) -> bool {
    let is_alone = tensor.as_array().as_dense().is_some_and(Dense::owns_storage);
    let is_plain = tensor.device().is_cpu() && tensor.dtype() != DType::Bool;
    is_alone && is_plain && tensor.keys().is_none() && tensor.nbytes() >= LARGE
}

fn install(mut tensors: Vec<&mut Tensor>, values: Vec<Value>, keys: Vec<Keys>) -> Result<()> {
    for (tensor, keys) in tensors.iter_mut().zip(keys) {
        keys.into_iter().for_each(|keys| tensor.set_keys(keys));
    }
    assign(tensors, values)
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

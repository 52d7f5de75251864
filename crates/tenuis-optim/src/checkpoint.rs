//! Saving a run and resuming it. `docs/training.md` has the layout of the file.

use std::collections::BTreeMap;

use tenuis_autograd::internal::ParamId;
use tenuis_autograd::prelude::*;
use tenuis_core::internal::Tuple;
use tenuis_core::{bail, ensure, error};
use tenuis_io::{Arrays, Sink, Source, safetensors};
use tenuis_random::Generator;

use crate::engine::Engine;
use crate::parameters::{assign, tensors_mut};
use crate::state::{State, slots};
use crate::{Optimizer, Parameters};

const VERSION_KEY: &str = "tenuis.training";
const VERSION: &str = "1";

const OPTIMIZER: &str = "optimizer/";
const RATES: &str = "optimizer/lr";
const GENERATOR: &str = "generator/state";
const EXTRA: &str = "extra/";

/// A run as it stands, to be saved. One that is [resumed](SavedRun) goes on bit for bit the same.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_optim::*;
/// # let (folder, generator) = (tempfile::tempdir()?, tenuis_random::Generator::new(0));
/// # let path = folder.path().join("run.safetensors");
/// let mut model = vec![Tensor::param(Tensor::new([1.0, 2.0])?)];
/// let mut optimizer = Adam::new(0.01);
/// let checkpoint = Checkpoint::new(&model).optimizer(&optimizer).generator(&generator);
/// checkpoint.extra("epoch", Tensor::new(3)?).save(&path)?;
///
/// let saved = SavedRun::load(&path)?;
/// let (epoch, generator) = (saved.extra("epoch")?.item::<i64>()?, saved.generator()?);
/// saved.restore(&mut model, &mut optimizer)?;
/// assert_eq!(epoch, 3);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Checkpoint<'a> {
    tensors: Vec<(String, &'a Tensor)>,
    engine: Option<&'a Engine>,
    others: Vec<(String, Array)>,
}

impl<'a> Checkpoint<'a> {
    /// With the tensors of a model, by name.
    pub fn new(model: &'a impl Parameters) -> Self {
        Self { tensors: model.named_tensors(), engine: None, others: Vec::new() }
    }

    /// Adds an optimizer's learning rates, and its state for each of the model's parameters.
    pub fn optimizer(self, optimizer: &'a impl Optimizer) -> Self {
        Self { engine: Some(optimizer.engine()), ..self }
    }

    /// Adds the state of a generator.
    pub fn generator(mut self, generator: &Generator) -> Self {
        self.others.push((GENERATOR.into(), Dense::from(generator.to_bytes()).into()));
        self
    }

    /// Adds an array of your own, such as the number of the epoch.
    pub fn extra(mut self, name: &str, array: impl Into<Array>) -> Self {
        self.others.push((format!("{EXTRA}{name}"), array.into()));
        self
    }

    /// Writes a safetensors file. A failure or a kill midway leaves an old one at that path whole.
    ///
    /// # Errors
    /// Those of [`tenuis_io::save`].
    pub fn save<'s>(self, sink: impl Into<Sink<'s>>) -> Result<()> {
        let metadata = BTreeMap::from([(VERSION_KEY.into(), VERSION.into())]);
        let Entries { of_tensors, others } = self.into_entries()?;
        safetensors::write(sink, others.into_iter().chain(of_tensors.concat()), &metadata)
    }

    /// The model's tensors, by name.
    #[doc(hidden)]
    pub fn tensors(&self) -> &[(String, &'a Tensor)] {
        &self.tensors
    }

    /// What [`save`](Self::save) writes.
    #[doc(hidden)]
    pub fn into_entries(self) -> Result<Entries> {
        let Self { tensors, engine, mut others } = self;
        if let Some(engine) = engine {
            let rates: Vec<_> = engine.groups.iter().map(|settings| settings.lr).collect();
            others.push((RATES.into(), Dense::from(rates).into()));
        }
        let mut of_tensors = Vec::new();
        for (name, tensor) in tensors {
            let mut arrays = Vec::new();
            let state = engine.and_then(|engine| engine.states.get(&tensor.version()?.param));
            if let Some(state) = state.filter(|state| state.steps > 0) {
                let steps = ("step", Dense::new(state.steps as i64)?);
                let parts = state.arrays.named()?.into_iter().chain([steps]);
                arrays.extend(parts.map(|(part, array)| (state_name(&name, part), array.into())));
            }
            arrays.push((name, tensor.into()));
            of_tensors.push(arrays);
        }
        Ok(Entries { of_tensors, others })
    }
}

/// The arrays of a checkpoint, with their names in the file.
#[derive(Debug)]
pub struct Entries {
    /// For each of the model's tensors, its optimizer's state and itself.
    pub of_tensors: Vec<Vec<(String, Array)>>,
    /// Those that belong to no tensor.
    pub others: Vec<(String, Array)>,
}

fn state_name(param: &str, part: &str) -> String {
    format!("{OPTIMIZER}{param}/{part}")
}

/// What a [`Checkpoint`] saved.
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
            version == VERSION,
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
    pub fn restore_model(mut self, model: &mut impl Parameters) -> Result<()> {
        let values = self.take_values(&model.named_tensors());
        assign(tensors_mut(model), values.map_err(|error| error.context("restore"))?)
    }

    /// As [`restore_model`](Self::restore_model), and gives the optimizer its states and learning
    /// rates. Its other settings are not saved: make it as the saved one was made.
    ///
    /// # Errors
    /// As [`restore_model`](Self::restore_model), also if no optimizer was saved, or this one keeps
    /// other states or has another number of groups.
    pub fn restore(
        mut self,
        model: &mut impl Parameters,
        optimizer: &mut impl Optimizer,
    ) -> Result<()> {
        let values = self.resume(&model.named_tensors(), optimizer.engine_mut());
        assign(tensors_mut(model), values.map_err(|error| error.context("restore"))?)
    }

    /// Restores the optimizer, if all fits, and gives the tensors' values.
    fn resume(&mut self, tensors: &[(String, &Tensor)], engine: &mut Engine) -> Result<Vec<Array>> {
        ensure!(
            self.arrays.contains(RATES),
            Value,
            "the file has no optimizer; use `restore_model`"
        );
        let values = self.take_values(tensors)?;
        let rates: Vec<f64> = self.arrays.remove(RATES)?.to_vec()?;
        let (saved, own) = (rates.len(), engine.groups.len());
        ensure!(saved == own, Value, "the file has {saved} learning rates, the optimizer {own}");
        let mut states: Vec<(ParamId, Option<State>)> = Vec::new();
        for ((name, tensor), value) in tensors.iter().zip(&values) {
            if let Some(version) = tensor.version() {
                states.push((version.param, self.take_state(name, tensor, value, engine)?));
            }
        }
        if let Some(name) = self.arrays.names().find(|name| name.starts_with(OPTIMIZER)) {
            bail!(Value, "this optimizer keeps no {name:?}; make it as the saved one was made");
        }
        engine.groups.iter_mut().zip(rates).for_each(|(settings, lr)| settings.lr = lr);
        for (id, state) in states {
            engine.states.remove(&id);
            engine.states.extend(state.map(|state| (id, state)));
        }
        Ok(values)
    }

    fn take_values(&mut self, tensors: &[(String, &Tensor)]) -> Result<Vec<Array>> {
        // The error lists the file's names, so none may have been taken yet.
        tensors.iter().try_for_each(|(name, _)| self.arrays.get(name).map(drop))?;
        let value = |(name, tensor): &(String, &Tensor)| {
            self.take(name, tensor.shape(), tensor.dtype(), tensor.format())?.to(tensor.device())
        };
        let values = tensors.iter().map(value).collect::<Result<_>>()?;
        let is_models = |name: &&str| {
            ![OPTIMIZER, GENERATOR, EXTRA].iter().any(|start| name.starts_with(start))
        };
        match self.arrays.names().find(is_models) {
            Some(name) => Err(error!(Value, "the model has no place for the file's {name:?}")),
            None => Ok(values),
        }
    }

    /// The state of a parameter, unless it has never taken a step.
    fn take_state(
        &mut self,
        name: &str,
        param: &Tensor,
        value: &Array,
        engine: &Engine,
    ) -> Result<Option<State>> {
        let key = state_name(name, "step");
        if !self.arrays.contains(&key) {
            return Ok(None);
        }
        let steps: i64 = self.take(&key, &[], DType::I64, Format::Dense)?.item()?;
        ensure!(steps > 0, Value, "{key:?} is {steps}, not a number of steps");
        let (weight, dtype) = (value.values()?.into_dense()?, value.dtype().widened());
        let mut arrays = Vec::new();
        for (part, shape) in slots(engine.settings(Some(param)), &weight) {
            let array = self.take(&state_name(name, part), &shape, dtype, Format::Dense)?;
            arrays.push((part, array.into_dense()?.to(param.device())?));
        }
        Ok(Some(State::resumed(steps as u64, arrays)))
    }

    fn take(&mut self, name: &str, shape: &[usize], dtype: DType, format: Format) -> Result<Array> {
        let array = self.arrays.remove(name)?;
        let (saved, due) = (Tuple(array.shape()), Tuple(shape));
        ensure!(saved.0 == shape, Shape, "{name:?} is {saved} in the file, not {due}");
        ensure!(
            array.dtype() == dtype,
            DType,
            "{name:?} is {} in the file, not {dtype}",
            array.dtype()
        );
        ensure!(
            array.format() == format,
            Format,
            "{name:?} is {} in the file, not {format}",
            array.format()
        );
        Ok(array)
    }
}

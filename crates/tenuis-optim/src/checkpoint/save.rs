//! What a checkpoint holds.

use std::collections::BTreeMap;

use tenuis_autograd::prelude::*;
use tenuis_io::{Sink, safetensors};
use tenuis_random::Generator;

use super::{EXTRA, GENERATOR, RATES, STEPS, VERSION, VERSION_KEY, keys_name, state_name};
use crate::{Optimizer, Parameters, RuleOptimizer};

/// A run as it stands, to be saved. One that is [resumed](crate::SavedRun) goes on bit for bit the same.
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
    engine: Option<&'a RuleOptimizer>,
    others: Vec<(String, Array)>,
}

impl<'a> Checkpoint<'a> {
    /// With the tensors of a model, by name.
    pub fn new(model: &'a impl Parameters) -> Self {
        Self { tensors: model.named_tensors(), engine: None, others: Vec::new() }
    }

    /// Adds an optimizer's learning rates and count of steps, and the group, the state and the
    /// master copy of each of the model's parameters.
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
    /// Those of [`tenuis_io::save`], and [`Gradient`](tenuis_core::ErrorKind::Gradient) if one of
    /// the optimizer's groups was given a tensor that is not a parameter.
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
            engine.ensure_well_made()?;
            let rates = Vec::from_iter(engine.groups.iter().map(|group| group.lr));
            others.push((RATES.into(), rates.into()));
            others.push((STEPS.into(), Array::new(engine.steps as i64)?));
        }
        let of_tensor = |(name, tensor): (String, &Tensor)| {
            let engine = engine.filter(|_| tensor.is_param());
            let parts = engine.map_or(Ok(Vec::new()), |engine| parts_of(engine, tensor))?;
            let mut arrays =
                Vec::from_iter(parts.into_iter().map(|(part, x)| (state_name(&name, part), x)));
            arrays.push((name.clone(), tensor.into()));
            if let Some(keys) = tensor.keys() {
                for (_, array) in arrays.iter_mut().filter(|(_, array)| array.ndim() > 0) {
                    *array = array.narrow(0, keys.rows(), 0)?;
                }
                let parts = keys.to_arrays()?.into_iter();
                arrays.extend(parts.map(|(part, x)| (keys_name(&name, part), x.into())));
            }
            Ok(arrays)
        };
        let of_tensors = tensors.into_iter().map(of_tensor).collect::<Result<_>>()?;
        Ok(Entries { of_tensors, others })
    }
}

/// What the next step of a parameter depends on, beside its value.
fn parts_of(engine: &RuleOptimizer, param: &Tensor) -> Result<Vec<(&'static str, Array)>> {
    let (group, mut parts) = (engine.group_of(param), Vec::new());
    let rule = &*engine.groups[group].update.rule;
    let mut state = engine.state(param).map(|state| state.lock().clone()).unwrap_or_default();
    state.follow(param)?;
    if state.steps > 0 && state.fits(rule, param)? {
        let arrays = state.arrays.iter().cloned().map(Array::from);
        parts.extend(rule.states().iter().copied().zip(arrays));
        parts.push(("step", Array::new(state.steps as i64)?));
    }
    if let Some(master) = param.master()? {
        parts.push(("master", master.values()?));
    }
    if group > 0 {
        parts.push(("group", Array::new(group as i64)?));
    }
    Ok(parts)
}

/// The arrays of a checkpoint, with their names in the file.
#[derive(Debug)]
pub struct Entries {
    /// For each of the model's tensors, its optimizer's state, itself, and the keys of its rows.
    pub of_tensors: Vec<Vec<(String, Array)>>,
    /// Those that belong to no tensor.
    pub others: Vec<(String, Array)>,
}

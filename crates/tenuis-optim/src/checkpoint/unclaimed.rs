//! Handing out the arrays of a checkpoint, each once, and only to a place that it fits.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tenuis_autograd::backend::RowKeys;
use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::{bail, ensure, error};
use tenuis_io::safetensors::Stored;

use super::{EXTRA, GENERATOR, KEYS, OPTIMIZER, keys_name, state_name};
use crate::RuleOptimizer;
use crate::rule::AnyRule;
use crate::state::State;

/// How many of a file's names an error lists.
const LISTED_NAMES: usize = 20;

pub(super) type Named<'a> = [(String, &'a Tensor)];

/// The keys of a tensor's rows, if it is a table that grows.
pub(super) type Keys = Option<Arc<dyn RowKeys>>;

/// The arrays of a file that have not been given a place yet.
#[derive(Debug)]
pub(super) struct Unclaimed(pub(super) BTreeMap<String, Stored>);

impl Unclaimed {
    pub(super) fn get(&self, name: &str) -> Result<&Stored> {
        self.0.get(name).ok_or_else(|| {
            let names = Vec::from_iter(self.0.keys().take(LISTED_NAMES));
            let more = if self.0.len() > LISTED_NAMES { " and more" } else { "" };
            error!(Value, "no array is named {name:?}; there are {names:?}{more}")
        })
    }

    /// The value and the keys of each tensor. Nothing of a model may be left over.
    pub(super) fn take_model(&mut self, tensors: &Named) -> Result<(Vec<Stored>, Vec<Keys>)> {
        tensors.iter().try_for_each(|(name, _)| self.get(name).map(drop))?;
        let taken = tensors.iter().map(|(name, tensor)| self.take_tensor(name, tensor));
        let taken = taken.collect::<Result<_>>()?;
        let is_models = |name: &&String| {
            ![OPTIMIZER, GENERATOR, EXTRA].iter().any(|start| name.starts_with(start))
        };
        match self.0.keys().find(is_models) {
            Some(name) if name.starts_with(KEYS) => {
                bail!(Value, "the file's {name:?} is of a table that grows, which the model lacks")
            }
            Some(name) => bail!(Value, "the model has no place for the file's {name:?}"),
            None => Ok(taken),
        }
    }

    fn take_tensor(&mut self, name: &str, tensor: &Tensor) -> Result<(Stored, Keys)> {
        let (mut shape, mut keys) = (tensor.shape().to_vec(), None);
        if let (Some(own), Some(&rows)) = (tensor.keys(), self.get(name)?.describe().0.first()) {
            shape[0] = rows;
            let restored = own.restored(rows, &mut |part, shape, dtype| {
                let name = keys_name(name, part);
                ensure!(
                    self.0.contains_key(&name),
                    Value,
                    "it grows, but the file has no {name:?}"
                );
                self.take(&name, shape, dtype, Format::Dense)?.read()?.into_dense()
            });
            keys = Some(restored.map_err(|error| error.context(format_args!("{name:?}")))?);
        }
        Ok((self.take(name, &shape, tensor.dtype(), tensor.format())?, keys))
    }

    /// The rate of each group: that of the saved group with the same parameters. One that has none
    /// of the model's keeps its own.
    pub(super) fn rates_by_members(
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

    pub(super) fn take_state(
        &mut self,
        name: &str,
        rule: &dyn AnyRule,
        value: &Array,
    ) -> Result<State> {
        let Some(steps) = self.take_count(&state_name(name, "step"))? else {
            return Ok(State::default());
        };
        State::new(rule, value, steps, |part, shape| self.take_wide(name, part, shape, value))
    }

    /// Without one, the next step of a half starts from its value.
    pub(super) fn take_master(&mut self, name: &str, value: &Array) -> Result<Option<Array>> {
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
        self.take(&name, shape, dtype, Format::Dense)?.read()?.into_dense()?.to(value.device())
    }

    pub(super) fn take_count(&mut self, name: &str) -> Result<Option<u64>> {
        if !self.0.contains_key(name) {
            return Ok(None);
        }
        let count: i64 = self.take(name, &[], DType::I64, Format::Dense)?.read()?.item()?;
        ensure!(count >= 0, Value, "{name:?} is {count}, not a number from 0 up");
        Ok(Some(count as u64))
    }

    fn take(
        &mut self,
        name: &str,
        shape: &[usize],
        dtype: DType,
        format: Format,
    ) -> Result<Stored> {
        let array = self.remove(name)?;
        let (saved_shape, saved_dtype, saved_format) = array.describe();
        let (saved, due) = (Tuple(saved_shape), Tuple(shape));
        ensure!(saved.0 == shape, Shape, "{name:?} is {saved} in the file, not {due}");
        ensure!(saved_dtype == dtype, DType, "{name:?} is {saved_dtype} in the file, not {dtype}");
        ensure!(
            saved_format == format,
            Format,
            "{name:?} is {saved_format} in the file, not {format}"
        );
        Ok(array)
    }

    pub(super) fn remove(&mut self, name: &str) -> Result<Stored> {
        self.0.remove(name).ok_or_else(|| {
            error!(Value, "the file has no {name:?}; make the optimizer as the saved one was made")
        })
    }
}

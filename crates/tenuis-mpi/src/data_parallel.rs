//! One model on every rank, each with its part of a batch.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hasher};

use tenuis_autograd::backend::ParamId;
use tenuis_autograd::prelude::*;
use tenuis_core::{ErrorKind, ensure};
use tenuis_optim::Parameters;
use tenuis_optim::backend::{assign, tensors_mut};
use tenuis_sparse::backend::Components;

use crate::Group;
use crate::call::CollectiveCall;
use crate::collectives::broadcast;
use crate::payload::{Payload, bytes_of, on_host};
use crate::reduce::{Fold, all_reduce};
use crate::rows::Rows;

/// The forms of a gradient. Where ranks differ, as their batches may make them, the last counts.
const ABSENT: i64 = 0;
const ROWS: i64 = 1;
const DENSE: i64 = 2;

/// Data-parallel training. A model may hold [sharded tables](crate::ShardedTable) of this group;
/// each of its other tensors has a replica on every rank.
impl Group {
    /// Gives every tensor of a model its value on rank 0. It keeps its device and its identity.
    /// Clones of one parameter stay so, and sharded tables are left as they are.
    pub fn broadcast_parameters(&self, model: &mut impl Parameters) -> Result<()> {
        let values = self.values_of_first(&model.named_tensors())?;
        let mut replicas = tensors_mut(model);
        replicas.retain(|tensor| self.0.tables.of(tensor).is_none());
        // Rank 0 assigns too, so that older gradients are outdated on all ranks alike.
        assign(replicas, values.into_iter().map(|value| (value, None)))
    }

    /// Replaces the gradients of a model's parameters by their mean over the ranks, each weighted
    /// by its `batch_size`. If each rank's loss is a mean over its part of a batch, these are the
    /// gradients of the mean over all of it.
    ///
    /// Every rank gets the same bits, and row-sparse gradients stay so. The gradients of rows that
    /// were looked up in a sharded table go to the ranks that hold them.
    ///
    /// The gradients of a rank whose batch is empty are not read, and may be NaN or absent. If
    /// all are empty, no parameter has a gradient afterwards.
    ///
    /// # Errors
    /// Also [`Gradient`](ErrorKind::Gradient) if a parameter has changed since a gradient was
    /// taken, or a shard has one that no lookup gave it. An error leaves the gradients as they
    /// were.
    pub fn average_gradients(
        &self,
        model: &impl Parameters,
        grads: &mut Gradients,
        batch_size: usize,
    ) -> Result<()> {
        let (params, own) = (named_parameters(model), &*grads);
        *grads =
            self.call("average_gradients", |call| self.average(call, &params, own, batch_size))?;
        Ok(())
    }

    /// [`Gradients::clip_norm`] for the averaged gradients of a model with sharded tables, of whose
    /// norm each rank knows a part only.
    ///
    /// # Errors
    /// Also those of [`Gradients::clip_norm`]. An error leaves the gradients as they were.
    pub fn clip_norm(
        &self,
        model: &impl Parameters,
        grads: &mut Gradients,
        limit: f64,
    ) -> Result<f64> {
        let mut shards = model.parameters();
        shards.retain(|param| self.0.tables.of(param).is_some());
        let (norm, clipped) = self.call("clip_norm", |call| {
            call.require_same(ErrorKind::Value, "the limit", limit);
            ensure!(limit >= 0.0, Value, "the limit is {limit}, not a number from 0 up");
            let mut replicated = grads.clone();
            let sharded = replicated.split_off(shards).norm()?;
            let part = if call.rank() == 0 { sharded.hypot(replicated.norm()?) } else { sharded };
            let parts = call.gather([Dense::new(part)?].into())?;
            let norm = parts.into_iter().try_fold(0.0, |norm: f64, mut part| {
                part.take().item().map(|part| norm.hypot(part))
            })?;
            ensure!(norm.is_finite(), Gradient, "the norm is {norm}; skip this step");
            let mut clipped = grads.clone();
            if norm > limit {
                clipped.scale(limit / norm)?;
            }
            Ok((norm, clipped))
        })?;
        *grads = clipped;
        Ok(norm)
    }

    /// Requires that all ranks have the same model.
    pub(crate) fn require_same_model(
        &self,
        call: &mut CollectiveCall,
        tensors: &[(String, &Tensor)],
    ) -> Result<()> {
        call.require_same(ErrorKind::Value, "the number of tensors", tensors.len());
        let mut first_names = HashMap::new();
        for (at, (name, tensor)) in tensors.iter().enumerate() {
            let table = self.0.tables.of(tensor);
            ensure!(
                table.is_some() || tensor.keys().is_none() || !tensor.is_param(),
                Value,
                "{name:?} grows, so its rows would differ from rank to rank; make it a \
                 `ShardedGrowingTable`"
            );
            let role = match table {
                Some(_) => "the sharded table",
                None if tensor.is_param() => "the parameter",
                None => "the constant",
            };
            let title = match id_of(tensor).map(|id| *first_names.entry(id).or_insert(name)) {
                Some(first) if first != name => format!("{role} {name:?} (tied to {first:?})"),
                _ => format!("{role} {name:?}"),
            };
            call.require_same(ErrorKind::Value, format_args!("tensor {at}"), &title);
            match table {
                Some(table) => table.require_same(call),
                None => call.require_same_type(title, tensor.as_array(), 0),
            }
        }
        Ok(())
    }

    /// Rank 0's value of each replicated tensor.
    fn values_of_first(&self, tensors: &[(String, &Tensor)]) -> Result<Vec<Array>> {
        self.call("broadcast_parameters", |call| {
            self.require_same_model(call, tensors)?;
            let replicas = tensors.iter().filter(|(_, tensor)| self.0.tables.of(tensor).is_none());
            broadcast(call, &Vec::from_iter(replicas.map(|(_, tensor)| tensor.as_array())), 0)
        })
    }

    fn average(
        &self,
        call: &mut CollectiveCall,
        named: &[(String, &Tensor)],
        grads: &Gradients,
        batch_size: usize,
    ) -> Result<Gradients> {
        self.require_same_model(call, named)?;
        let (mut others, mut own) = (grads.clone(), Vec::new());
        for (name, param) in named {
            require_same_pattern(call, name, param)?;
            let stand_in =
                self.0.tables.of(param).map(|table| table.stand_in(param)).transpose()?;
            ensure!(
                stand_in.is_none() || grads.get(param).is_none(),
                Gradient,
                "the shard of {name:?} has a gradient already; average once, and let the loss reach \
                 a table through lookups alone"
            );
            let source = stand_in.as_ref().unwrap_or(param);
            let version = source.version().expect("it is a parameter");
            let gradient =
                grads.current(version).map_err(|e| e.context(format_args!("{name:?}")))?;
            own.push(gradient.filter(|_| batch_size > 0).map(Tensor::as_array));
            drop(others.split_off([source]));
        }
        let (weights, forms) = gather_weights_and_forms(call, &own, batch_size)?;

        let (mut replicas, mut contributions) = (Vec::new(), Vec::new());
        let (mut shards, mut payloads) = (Vec::new(), vec![Payload::default(); call.size()]);
        for ((&(_, param), gradient), form) in named.iter().zip(own).zip(forms) {
            match self.0.tables.of(param) {
                _ if form == ABSENT => {}
                Some(table) => {
                    table.push_gradient(gradient, &mut payloads)?;
                    shards.push(param);
                }
                None => {
                    contributions.push(contribution_of(param.as_array(), gradient, form)?);
                    replicas.push(param);
                }
            }
        }
        if !replicas.is_empty() {
            let means = all_reduce(call, &contributions, Fold::Weighted(&weights))?;
            for (param, mean) in replicas.into_iter().zip(means) {
                let mean = if param.is_sparse() {
                    param.as_array().coalesce()?.with_values(&mean)?
                } else {
                    mean
                };
                others.set(param, &mean.into())?;
            }
        }
        if !shards.is_empty() {
            let mut payloads = call.exchange(payloads)?;
            for shard in shards {
                let Rows { ids, values } = Rows::merge(&mut payloads, &weights, shard.shape()[0])?;
                let mean = Tensor::from(RowSparse::new(ids, values, shard.shape())?);
                others.set(shard, &mean.to(shard.device())?)?;
            }
        }
        Ok(others)
    }
}

/// Each parameter once, under the first of its names.
fn named_parameters(model: &impl Parameters) -> Vec<(String, &Tensor)> {
    let (mut named, mut seen) = (model.named_tensors(), HashSet::new());
    named.retain(|(_, tensor)| id_of(tensor).is_some_and(|id| seen.insert(id)));
    named
}

fn id_of(tensor: &Tensor) -> Option<ParamId> {
    tensor.version().map(|version| version.param)
}

/// Only the values of a sparse parameter's gradient are sent, so they must mean the same entries.
fn require_same_pattern(call: &mut CollectiveCall, name: &str, param: &Tensor) -> Result<()> {
    if param.is_sparse() {
        let Components { indptr, indices, .. } = Components::of(&param.as_array().coalesce()?);
        let mut digest = DefaultHasher::new();
        for part in indptr.into_iter().chain(indices) {
            digest.write(bytes_of(&on_host(&part.cast(DType::I64)?)?));
        }
        let subject = format_args!("the digest of the pattern of {name:?}");
        call.require_same(ErrorKind::Format, subject, format_args!("{:016x}", digest.finish()));
    }
    Ok(())
}

/// Each rank's weight, and the form that each parameter's gradient is to have.
fn gather_weights_and_forms(
    call: &mut CollectiveCall,
    gradients: &[Option<&Array>],
    batch_size: usize,
) -> Result<(Vec<f64>, Vec<i64>)> {
    let form = |gradient: &Option<&Array>| match gradient {
        None => ABSENT,
        Some(Array::RowSparse(_)) => ROWS,
        Some(_) => DENSE,
    };
    let mut forms = Vec::from_iter(gradients.iter().map(form));
    let own = [Dense::new(batch_size as f64)?, forms.clone().into()];
    let mut sizes = Vec::new();
    for mut payload in call.gather(own.into())? {
        sizes.push(payload.take().item::<f64>()?);
        let theirs = payload.take();
        forms
            .iter_mut()
            .zip(theirs.iter()?)
            .for_each(|(form, theirs)| *form = i64::max(*form, theirs));
    }
    let total: f64 = sizes.iter().sum();
    Ok((sizes.iter().map(|size| size / total).collect(), forms))
}

/// What this rank adds to a replicated parameter's gradient.
fn contribution_of(param: &Array, gradient: Option<&Array>, form: i64) -> Result<Array> {
    match gradient {
        Some(gradient) if param.is_sparse() => gradient.sparse_mask(param)?.values(),
        Some(gradient) if form == ROWS => Ok(gradient.clone()),
        Some(gradient) => gradient.to_dense(),
        None if form == ROWS && !param.is_sparse() => {
            Array::zeros_in(Format::RowSparse, param.shape(), (param.dtype(), param.device()))
        }
        None => param.values()?.zeros_like(),
    }
}

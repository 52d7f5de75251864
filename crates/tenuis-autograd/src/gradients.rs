//! What `backward` returns.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::OnceLock;

use tenuis_core::backend::Tuple;
use tenuis_core::{Result, ensure, error};
use tenuis_sparse::backend::Signature;
use tenuis_sparse::prelude::*;

use crate::Tensor;
use crate::derivative::{Accumulator, SavedInput, conform};
use crate::tape::{ParamId, Version};

/// The gradient of each parameter that a loss depends on.
///
/// Adding, scaling and clipping keep sparse gradients sparse, and change nothing if they fail.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let table = Tensor::param(Tensor::ones([1000], DType::F64)?);
/// let mut grads = Gradients::default();
/// for (id, factor) in [(7, 3.0), (42, 4.0)] {
///     grads.accumulate((table.take([id], 0)? * factor).backward()?)?;
/// }
/// assert_eq!(grads.clip_norm(2.5)?, 5.0);
/// assert_eq!(grads.get(&table).unwrap().values()?.to_vec::<f64>()?, [1.5, 2.0]);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Gradients {
    /// Ordered by the parameters' age, so that sums over them repeat exactly.
    by_param: BTreeMap<ParamId, Gradient>,
}

/// One parameter's gradient, as the sum of all that was accumulated.
#[derive(Clone, Debug)]
struct Gradient {
    taken_at: Version,
    /// The length of its first axis. A table may grow and keep its version.
    rows: usize,
    is_on_cpu: bool,
    sum: Accumulator<Tensor>,
    /// The sum in the parameter's dtype, once it was asked for.
    total: OnceLock<Tensor>,
}

impl Gradient {
    fn new(taken_at: Version, value: Tensor, dtype: DType) -> Self {
        let rows = value.shape().first().copied().unwrap_or(0);
        let (is_on_cpu, sum) = (value.device().is_cpu(), Accumulator::of(value, dtype));
        Self { taken_at, rows, is_on_cpu, sum, total: OnceLock::new() }
    }

    /// The sum with the range and the digits that the parameter's dtype may lack.
    fn wide(&self) -> Result<Tensor> {
        Ok(self.sum.clone().wide_total()?.expect("a gradient has a contribution"))
    }

    fn total(&self) -> Result<&Tensor> {
        if let Some(total) = self.total.get() {
            return Ok(total);
        }
        let total = self.wide()?.cast(self.sum.dtype())?;
        Ok(self.total.get_or_init(|| total))
    }

    fn grow_to(&mut self, rows: usize) -> Result<()> {
        if rows > self.rows {
            *self = Self::new(self.taken_at, self.wide()?.for_rows(rows)?, self.sum.dtype());
        }
        Ok(())
    }

    fn ensure_taken_at(&self, version: Version) -> Result<()> {
        ensure!(
            self.taken_at == version,
            Gradient,
            "the gradient was taken at another value of the parameter; compute the loss again"
        );
        Ok(())
    }
}

impl Gradients {
    /// A parameter's gradient, with its shape and dtype. That of a sparse parameter has its pattern;
    /// that of a dense one is dense or row-sparse.
    ///
    /// # Panics
    /// Where [`try_get`](Self::try_get) fails, so `None` always means that there is no gradient.
    #[track_caller]
    pub fn get(&self, param: &Tensor) -> Option<&Tensor> {
        match self.try_get(param) {
            Ok(gradient) => gradient,
            Err(error) => panic!("{error}"),
        }
    }

    /// [`get`](Self::get), returning its error.
    ///
    /// # Errors
    /// [`Memory`](crate::ErrorKind::Memory) if there is no room to add up what was
    /// [accumulated](Self::accumulate), which happens when it is first read.
    pub fn try_get(&self, param: &Tensor) -> Result<Option<&Tensor>> {
        let gradient = param.version().and_then(|version| self.by_param.get(&version.param));
        gradient.map(Gradient::total).transpose().map_err(|error| error.context("get"))
    }

    /// The number of parameters that have a gradient.
    pub fn len(&self) -> usize {
        self.by_param.len()
    }

    /// Whether no parameter has one.
    pub fn is_empty(&self) -> bool {
        self.by_param.is_empty()
    }

    /// Gives a parameter a gradient of your own, which gets its dtype and pattern.
    ///
    /// # Errors
    /// [`Gradient`](crate::ErrorKind::Gradient) if the tensor is not a parameter, and
    /// [`Shape`](crate::ErrorKind::Shape) or [`Device`](crate::ErrorKind::Device) if they differ.
    pub fn set(&mut self, param: &Tensor, gradient: &Tensor) -> Result<()> {
        let version = param.version().ok_or_else(|| {
            error!(Gradient, "set: the tensor is not a parameter; make it with `Tensor::param`")
        })?;
        let (own, due) = (Tuple(gradient.shape()), Tuple(param.shape()));
        ensure!(own.0 == due.0, Shape, "set: the gradient is {own}, the parameter {due}");
        param.device().ensure_same(gradient.device(), "set")?;
        let mut gradient = gradient.detach();
        if gradient.is_sparse() && !param.is_sparse() && param.ndim() > 0 {
            gradient = gradient.to_row_sparse()?;
        }
        let input = SavedInput {
            signature: Signature::of(param),
            value: Some(param.detach()),
            takes_rows: true,
        };
        let gradient = Gradient::new(version, conform(gradient, &input)?, param.dtype());
        self.by_param.insert(version.param, gradient);
        Ok(())
    }

    /// Takes out the gradients of some parameters, to be clipped or applied apart from the rest.
    /// [`accumulate`](Self::accumulate) puts them back.
    #[must_use]
    pub fn split_off<'a>(&mut self, params: impl IntoIterator<Item = &'a Tensor>) -> Self {
        let taken = |param: &Tensor| self.by_param.remove_entry(&param.version()?.param);
        Self { by_param: params.into_iter().filter_map(taken).collect() }
    }

    /// Adds the gradients of another loss, at the cost of their size. The sums are kept in a dtype
    /// that is wide enough for their number of terms.
    ///
    /// # Errors
    /// [`Gradient`](crate::ErrorKind::Gradient) if a parameter changed between the two losses.
    pub fn accumulate(&mut self, mut other: Self) -> Result<()> {
        for (param, added) in &mut other.by_param {
            if !added.is_on_cpu {
                Array::close_checks_for(None, &[added.wide()?.as_array()])?;
            }
            if let Some(own) = self.by_param.get_mut(param) {
                added.total.take();
                own.ensure_taken_at(added.taken_at)
                    .and_then(|()| own.grow_to(added.rows))
                    .and_then(|()| added.grow_to(own.rows))
                    .and_then(|()| own.sum.prepare_to_join(&mut added.sum))
                    .map_err(|error| error.context("accumulate"))?;
            }
        }
        for (param, added) in other.by_param {
            match self.by_param.entry(param) {
                Entry::Vacant(place) => {
                    place.insert(added);
                }
                Entry::Occupied(mut own) => {
                    own.get_mut().total.take();
                    own.get_mut().sum.join(added.sum);
                }
            }
        }
        Ok(())
    }

    /// Multiplies every gradient by a number.
    ///
    /// # Errors
    /// [`Value`](crate::ErrorKind::Value) if that is not finite.
    pub fn scale(&mut self, factor: f64) -> Result<()> {
        ensure!(factor.is_finite(), Value, "scale: the factor is {factor}");
        self.replace_each(|gradient| gradient.try_mul(factor))
    }

    /// Limits every element to the range from `-limit` to `limit`.
    ///
    /// # Errors
    /// [`Value`](crate::ErrorKind::Value) if the limit is negative or NaN.
    pub fn clip_value(&mut self, limit: f64) -> Result<()> {
        ensure!(limit >= 0.0, Value, "clip_value: the limit is {limit}, not a number from 0 up");
        self.replace_each(|gradient| {
            gradient.coalesce()?.with_values(&gradient.values()?.clamp(-limit, limit)?)
        })
    }

    /// The Euclidean norm of all gradients together. It is finite if they all are.
    ///
    /// # Errors
    /// Those of a device.
    pub fn norm(&self) -> Result<f64> {
        self.by_param.values().try_fold(0.0, |total: f64, gradient| {
            Ok(total.hypot(norm_of(&gradient.wide()?.values()?.elements()?)?))
        })
    }

    /// Scales the gradients down, if need be, so that their [`norm`](Self::norm) is at most
    /// `limit`. Gives the norm that they had.
    ///
    /// # Errors
    /// [`Value`](crate::ErrorKind::Value) if the limit is negative or NaN, and
    /// [`Gradient`](crate::ErrorKind::Gradient) if a gradient is not finite.
    pub fn clip_norm(&mut self, limit: f64) -> Result<f64> {
        ensure!(limit >= 0.0, Value, "clip_norm: the limit is {limit}, not a number from 0 up");
        let norm = self.norm()?;
        ensure!(norm.is_finite(), Gradient, "clip_norm: the norm is {norm}; skip this step");
        if norm > limit {
            self.scale(limit / norm)?;
        }
        Ok(norm)
    }

    /// [`get`](Self::get) for a step, which must not follow a gradient taken at another value.
    #[doc(hidden)]
    pub fn current(&self, version: Version) -> Result<Option<&Tensor>> {
        let Some(gradient) = self.by_param.get(&version.param) else { return Ok(None) };
        gradient.ensure_taken_at(version)?;
        gradient.total().map(Some)
    }

    /// Keeps the first gradient given for each parameter.
    pub(crate) fn insert(&mut self, version: Version, gradient: Tensor) {
        let dtype = gradient.dtype();
        self.by_param.entry(version.param).or_insert(Gradient::new(version, gradient, dtype));
    }

    fn replace_each(&mut self, change: impl Fn(&Tensor) -> Result<Tensor>) -> Result<()> {
        let changed = self.by_param.values().map(|gradient| change(&gradient.wide()?));
        let changed = changed.collect::<Result<Vec<_>>>()?;
        for (gradient, value) in self.by_param.values_mut().zip(changed) {
            *gradient = Gradient::new(gradient.taken_at, value, gradient.sum.dtype());
        }
        Ok(())
    }
}

/// The gradients that most need clipping are those whose squares overflow.
fn norm_of(values: &Dense) -> Result<f64> {
    let values = values.cast(values.dtype().widened())?;
    let norm: f64 = values.norm(2.0, ..)?.item()?;
    if !norm.is_infinite() {
        return Ok(norm);
    }
    let largest: f64 = values.abs()?.max(..)?.item()?;
    if largest.is_infinite() {
        return Ok(largest);
    }
    Ok(largest * values.try_div(largest)?.norm(2.0, ..)?.item::<f64>()?)
}

//! The call of a kernel, on the CPU or a device.

use tenuis_core::Scalar;
use tenuis_core::device::{Draw, Key, Parameter, Sampler};
use tenuis_dense::backend::Type;
use tenuis_dense::prelude::*;

use super::check::number;
use crate::cpu;
use crate::stream::{Purpose, derive};

/// An array to be drawn, from parameters that have been checked one by one.
#[derive(Clone)]
pub(super) struct Job {
    pub(super) key: Key,
    pub(super) result: Type,
    /// How many of the leading axes the parameters broadcast to.
    pub(super) batch_rank: usize,
}

/// A parameter or a limit, in the form that kernels take.
pub(super) enum Packed {
    Scalar(Scalar),
    Array(Dense),
}

impl Packed {
    fn as_parameter(&self) -> Parameter<'_> {
        match self {
            Self::Scalar(value) => Parameter::Scalar(*value),
            Self::Array(values) => Parameter::Array(values.flat()),
        }
    }
}

/// Limits that all elements share.
pub(super) fn between(least: impl Into<Scalar>, greatest: impl Into<Scalar>) -> [Packed; 2] {
    [Packed::Scalar(least.into()), Packed::Scalar(greatest.into())]
}

impl Job {
    /// An independent draw of the same shape, as one ingredient of this one.
    pub(super) fn part(&self, number: u64, dtype: DType) -> Self {
        let (key, result) = (derive(self.key, Purpose::Part, number), self.result.clone());
        Self { key, result: result.with_dtype(dtype), batch_rank: self.batch_rank }
    }

    /// The same draw, from parameters that broadcast to its whole shape.
    pub(super) fn elementwise(self) -> Self {
        Self { batch_rank: self.result.shape.len(), ..self }
    }

    pub(super) fn batch(&self) -> &[usize] {
        &self.result.shape[..self.batch_rank]
    }

    /// How many elements share their parameters.
    pub(super) fn repeat(&self) -> usize {
        self.result.shape[self.batch_rank..].iter().product()
    }

    pub(super) fn pack(&self, parameter: &Dense, compute: DType) -> Result<Packed> {
        let is_single = parameter.size()? == 1;
        if is_single && parameter.device().is_cpu() {
            let is_integer = compute.is_integer();
            let value = if is_integer {
                parameter.item::<i64>()?.into()
            } else {
                number(parameter)?.into()
            };
            return Ok(Packed::Scalar(value));
        }
        let parameter = parameter.to(&self.result.device)?;
        let spread = if is_single { parameter } else { parameter.broadcast_to(self.batch())? };
        Ok(Packed::Array(spread.packed(compute)?.into_owned()))
    }

    pub(super) fn run(
        &self,
        sampler: Sampler,
        compute: DType,
        parameters: &[&Dense],
        limits: [Packed; 2],
    ) -> Result<Dense> {
        let packed = parameters.iter().map(|parameter| self.pack(parameter, compute));
        self.run_packed(sampler, compute, &packed.collect::<Result<Vec<_>>>()?, limits)
    }

    pub(super) fn run_packed(
        &self,
        sampler: Sampler,
        compute: DType,
        parameters: &[Packed],
        limits: [Packed; 2],
    ) -> Result<Dense> {
        let parameters: &Vec<_> = &parameters.iter().map(Packed::as_parameter).collect();
        let limits = limits.each_ref().map(Packed::as_parameter);
        Dense::compute(self.result.clone(), |out| {
            let (key, repeat) = (self.key, self.repeat());
            let draw = Draw { sampler, key, compute, parameters, limits, repeat };
            #[expect(unsafe_code)]
            // SAFETY: the parameters and limits were packed for the shape of this result.
            let accelerator = unsafe { self.result.device.accelerator() };
            match accelerator {
                Some(accelerator) => accelerator.draw(&draw, out),
                None => cpu::draw(&draw, out),
            }
        })
    }

    /// The draw, from an array that was put together in a wider dtype.
    pub(super) fn finish(&self, wide: &Dense, least: f64, greatest: f64) -> Result<Dense> {
        wide.clamp(least, greatest)?.cast(self.result.dtype)
    }
}

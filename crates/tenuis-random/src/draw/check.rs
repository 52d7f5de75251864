//! Checks of the values of parameters.

use std::fmt::Display;

use tenuis_core::backend::Tuple;
use tenuis_core::kernel::Stored;
use tenuis_core::{Scalar, bail, ensure};
use tenuis_dense::prelude::*;

use crate::family::Domain;
use crate::range::Range;

/// Beyond this, `f64` no longer places a count to a fraction of one.
const MAX_COUNT: f64 = 1e15;

/// The largest Poisson rate whose draws pass the end of `dtype` less than once in 10²⁰.
pub(super) fn max_rate(dtype: DType) -> f64 {
    // This solves `rate + 10 √rate + 10 = greatest`.
    ((Range::of(dtype).greatest + 15.0).sqrt() - 5.0).powi(2).floor().min(MAX_COUNT)
}

/// The values that a domain allows in a draw of some dtype.
pub(crate) struct Allowed {
    pub(crate) least: f64,
    pub(crate) greatest: f64,
    domain: Domain,
    dtype: DType,
}

impl Allowed {
    pub(crate) fn new(domain: Domain, dtype: DType) -> Self {
        const TINY: f64 = f64::from_bits(1);
        let range = Range::of(dtype);
        let in_arithmetic = if dtype.widened() == DType::F32 { f32::MAX.into() } else { f64::MAX };
        let (least, greatest) = match domain {
            Domain::Finite | Domain::Integer => (f64::MIN, f64::MAX),
            Domain::Location => (range.least, range.greatest),
            Domain::NonNegative => (0.0, in_arithmetic),
            Domain::Positive => (TINY, in_arithmetic),
            Domain::Concentration | Domain::Concentrations => (1e-300, f64::MAX),
            Domain::Probability => (0.0, 1.0),
            Domain::PositiveProbability => (TINY, 1.0),
            Domain::Rate => (0.0, max_rate(dtype)),
            Domain::Trials => (0.0, range.greatest_whole().min(MAX_COUNT)),
            Domain::Probabilities | Domain::Weights => (0.0, f64::MAX),
        };
        Self { least, greatest, domain, dtype }
    }

    /// Refuses a parameter with a value outside the domain.
    pub(crate) fn check(&self, name: &str, parameter: &Dense) -> Result<()> {
        if parameter.size()? == 0 || self.domain == Domain::Integer {
            return Ok(());
        }
        let is_allowed = |x: f64| (self.least..=self.greatest).contains(&x);
        let all_allowed = if parameter.ndim() == 0 {
            is_allowed(number(parameter)?)
        } else {
            is_allowed(number(&parameter.min(..)?)?) && is_allowed(number(&parameter.max(..)?)?)
        };
        if !all_allowed {
            let values = parameter.to(&Device::cpu())?.cast(DType::F64)?;
            ensure_all(&values.map(is_allowed)?, &[(name, parameter)], |x| self.demand(x[0]))?;
        }
        if self.domain == Domain::Trials && parameter.dtype().is_float() {
            let is_whole = parameter.floor()?.equal(parameter)?;
            ensure_all(&is_whole, &[(name, parameter)], |_| "it must be a whole number")?;
        }
        Ok(())
    }

    /// What `x`, which is not allowed, falls short of.
    fn demand(&self, x: f64) -> String {
        let Self { least, greatest, domain, dtype } = *self;
        let is_probability = matches!(domain, Domain::Probability | Domain::PositiveProbability);
        match domain {
            _ if !x.is_finite() => "it must be finite".into(),
            _ if x <= 0.0 && least > 0.0 => "it must be above 0".into(),
            _ if x < 0.0 && least == 0.0 => "it must not be negative".into(),
            _ if x < least => {
                format!("it must be at least {} for a result of {dtype}", Short(least))
            }
            _ if is_probability => "it must be at most 1".into(),
            _ => format!("it must be at most {} for a result of {dtype}", Short(greatest)),
        }
    }
}

/// Refuses rows of weights that give no class a chance, or of probabilities that do not sum to 1.
pub(super) fn check_rows(name: &str, domain: Domain, rows: &Dense) -> Result<()> {
    let dtype = rows.dtype();
    match domain {
        Domain::Weights => {
            let largest = rows.max(-1)?;
            let name = format!("the largest of {name}");
            ensure_all(&largest.greater(0)?, &[(&name, &largest)], |_| "some class needs a weight")
        }
        Domain::Probabilities => {
            let sums = rows.cast(dtype.widened())?.sum(-1)?;
            let is_one = sums.try_sub(1)?.abs()?.less_equal(sum_tolerance(dtype))?;
            ensure_all(
                &is_one,
                &[(&format!("the sum of {name}"), &sums)],
                |_| "it must be 1; `choice` takes weights of any sum",
            )
        }
        _ => Ok(()),
    }
}

/// How far from 1 a sum of probabilities may be. Those of `f64` often began as `f32`.
pub(crate) fn sum_tolerance(dtype: DType) -> f64 {
    Range::of(dtype).epsilon.sqrt().max(1e-6)
}

/// Unless `holds` is all true, fails with the parameters at its first false element, and with what
/// `demand` says of their values. The parameters broadcast to its shape.
pub(crate) fn ensure_all<D: Display>(
    holds: &Dense,
    parameters: &[(&str, &Dense)],
    demand: impl FnOnce(&[f64]) -> D,
) -> Result<()> {
    if if holds.ndim() == 0 { holds.item()? } else { holds.all(..)?.item()? } {
        return Ok(());
    }
    let position =
        holds.logical_not()?.to(&Device::cpu())?.flatten()?.nonzero()?.get::<i64>([0, 0])?;
    let (mut values, mut clauses) = (Vec::new(), Vec::new());
    for (name, parameter) in parameters {
        let own = own_position(position as usize, holds.shape(), parameter.shape());
        let value: Scalar = if parameter.dtype().is_integer() {
            parameter.get::<i64>(&own)?.into()
        } else {
            parameter.cast(DType::F64)?.get::<f64>(&own)?.into()
        };
        let at = if own.is_empty() { String::new() } else { Tuple(&own).to_string() };
        clauses.push(match (value, parameter.dtype().widened()) {
            (Scalar::Float(value), DType::F32) => format!("{name}{at} is {:?}", value as f32),
            (Scalar::Float(value), _) => format!("{name}{at} is {value:?}"),
            _ => format!("{name}{at} is {value}"),
        });
        values.push(f64::from_scalar(value));
    }
    bail!(Value, "{}, but {}", clauses.join(" and "), demand(&values))
}

/// Where an array of `shape` has what its broadcast to `whole` has at a row-major position.
fn own_position(mut position: usize, whole: &[usize], shape: &[usize]) -> Vec<usize> {
    let mut own = vec![0; shape.len()];
    for ((at, &len), &whole_len) in own.iter_mut().zip(shape).rev().zip(whole.iter().rev()) {
        *at = position % whole_len % len;
        position /= whole_len;
    }
    own
}

/// Refuses a dtype in which some of so many classes have no exact number.
pub(super) fn check_classes_fit(classes: usize, dtype: DType) -> Result<()> {
    ensure!(
        classes.saturating_sub(1) as f64 <= Range::of(dtype).greatest_whole(),
        DType,
        "{dtype} cannot number {classes} classes; ask for a wider `dtype`"
    );
    Ok(())
}

/// The one element of a real array.
pub(crate) fn number(x: &Dense) -> Result<f64> {
    x.cast(DType::F64)?.item()
}

/// Prints a limit in full unless it is long.
struct Short(f64);

impl Display for Short {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            x if (1.0..1e10).contains(&x.abs()) => write!(f, "{x}"),
            x => write!(f, "{x:.1e}"),
        }
    }
}

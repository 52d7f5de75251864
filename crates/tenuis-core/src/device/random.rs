//! What the kernel family of random draws is given.
//!
//! The stream of words and each sampler's use of it are defined by the CPU kernels of
//! `tenuis-random`. A device follows them word for word.

use super::Flat;
use crate::{DType, Error, Scalar, error};

/// The 128 bits that decide a draw.
pub type Key = [u32; 4];

/// A way to turn random words into a number. Each doc ends with the parameters, in order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sampler {
    /// `f32` or `f64`: low, high.
    Uniform,
    /// `f32` or `f64`: mean, standard deviation.
    Normal,
    /// `f32` or `f64`: scale.
    Exponential,
    /// `f32` or `f64`: shape, scale.
    Gamma,
    /// The logarithm of a gamma variate, which does not underflow. `f64`: shape.
    LogGamma,
    /// `f64`: mean, standard deviation, low, high.
    TruncatedNormal,
    /// `f64`: probability.
    Bernoulli,
    /// `f64`: rate.
    Poisson,
    /// `f64`: trials, probability.
    Binomial,
    /// `i32` or `i64`: low, high. The span wraps, so equal bounds give every value.
    Integer,
    /// The `i64` position of a weight in its row. `f32` or `f64`: the rows.
    ///
    /// Reading the weights is most of its work, so it alone checks its parameters. It gives
    /// [`weights_error`] if one is negative or not finite, or if a row has only zeros.
    Class {
        /// The length of a row.
        classes: usize,
        /// How far from 1 a row's sum may be without that error. It may be infinite.
        sum_tolerance: f64,
    },
}

/// One parameter of a draw.
#[derive(Clone, Copy, Debug)]
pub enum Parameter<'a> {
    /// One value for all elements.
    Scalar(Scalar),
    /// One value for all elements, or one for each run of [`Draw::repeat`] elements.
    Array(Flat<'a>),
}

/// A request for random numbers, whose parameters are known to be valid.
#[derive(Clone, Copy, Debug)]
pub struct Draw<'a> {
    /// What to draw.
    pub sampler: Sampler,
    /// With the position of an element, it decides the element's words.
    pub key: Key,
    /// The dtype of the parameters, the limits and the arithmetic. The output may be narrower.
    pub compute: DType,
    /// The sampler's parameters.
    pub parameters: &'a [Parameter<'a>],
    /// The least and the greatest value to write. The output's dtype holds both exactly.
    pub limits: [Parameter<'a>; 2],
    /// How many neighbouring elements share their parameters.
    pub repeat: usize,
}

impl Draw<'_> {
    /// The draw of 64 random bits for each element, with which [`Sampler::Class`] begins.
    pub fn raw_words(&self) -> Draw<'static> {
        const ZERO: Parameter<'_> = Parameter::Scalar(Scalar::Int(0));
        Draw {
            sampler: Sampler::Integer,
            key: self.key,
            compute: DType::I64,
            parameters: &[ZERO, ZERO],
            limits: [i64::MIN, i64::MAX].map(|end| Parameter::Scalar(end.into())),
            repeat: self.repeat,
        }
    }
}

/// The integer to which [`Sampler::Class`] scales the largest weight, so that a row's sum fits.
pub fn largest_span(classes: usize) -> f64 {
    (1_u64 << (62 - classes.ilog2()).min(51)) as f64
}

/// The error of [`Sampler::Class`]. Its caller looks for the weight to blame.
#[cold]
pub fn weights_error() -> Error {
    error!(Value, "a row is not a distribution over its classes")
}

//! A distribution with its parameters, and the ways to draw from it.

use tenuis_core::device::Key;
use tenuis_core::{DType, Device, Result, Scalar, Shape, ensure};
use tenuis_dense::backend::{Arg, Type};
use tenuis_dense::{ArrayLike, Dense, Inspect, Operand};

use crate::Generator;
use crate::draw::shapes::Shapes;
use crate::family::{Family, Gives};
use crate::op::{DrawOp, Draws};

/// A distribution whose parameters are numbers or arrays of type `V`, in any mix that broadcasts.
///
/// A draw has the shape of the parameters, then the sample shape, and lies on the parameters'
/// device. Parameters are checked when they are used. No gradient flows through a draw.
///
/// ```
/// use tenuis_dense::prelude::*;
/// use tenuis_random::normal;
///
/// let means = Dense::new([0.0, 10.0, 20.0])?;
/// let draws = normal(&means, 0.5).dtype(DType::F64).sample([100])?;
/// assert_eq!(draws.shape(), [3, 100]);
/// assert_eq!(normal(&means, 0.5).log_density(&draws)?.shape(), [3, 100]);
/// # Ok::<(), tenuis_dense::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a distribution draws nothing until it is sampled"]
pub struct Distribution<V> {
    pub(crate) family: Family,
    pub(crate) parameters: Vec<Given<V>>,
    dtype: Option<DType>,
    device: Option<Device>,
}

/// A parameter as the user gave it.
#[derive(Clone, Debug)]
pub(crate) enum Given<V> {
    Number(Scalar),
    Array(V),
}

impl<V: ArrayLike> Given<V> {
    fn new(operand: impl Operand<V>) -> Self {
        match operand.into_arg() {
            Arg::Scalar(value) => Self::Number(value),
            Arg::Array(array) => Self::Array(array.into_owned()),
        }
    }

    pub(crate) fn to_type(&self) -> Type {
        self.type_by(Type::of)
    }
}

impl<V> Given<V> {
    /// A number counts as a 0-d array on the host, of the widest dtype of its kind.
    pub(crate) fn type_by(&self, of_array: impl FnOnce(&V) -> Type) -> Type {
        let dtype = match self {
            Self::Array(array) => return of_array(array),
            Self::Number(Scalar::Float(_)) => DType::F64,
            Self::Number(value) => value.default_dtype(),
        };
        Type { shape: Shape::default(), dtype, device: Device::cpu() }
    }
}

impl Given<Dense> {
    pub(crate) fn into_dense(self) -> Result<Dense> {
        match self {
            Self::Array(array) => Ok(array),
            Self::Number(value) => Dense::full([], value, self.to_type().dtype),
        }
    }
}

macro_rules! define_constructors {
    ([] $($(#[$doc:meta])* $variant:ident $name:ident($($parameter:ident: $domain:ident),+)
        -> $gives:ident;)*) => {
        /// For code that is generic over the array type. Other code calls the free functions.
        impl<V: ArrayLike> Distribution<V> {
            $($(#[$doc])*
            pub fn $name($($parameter: impl Operand<V>),+) -> Self {
                Self::new(Family::$variant, vec![$(Given::new($parameter)),+])
            })*

            /// Rows of the numbers below `len`, in random order. The sample shape `[]` gives one.
            pub fn permutation(len: usize) -> Self {
                Self::new(Family::Permutation(len), Vec::new())
            }
        }
    };
}

crate::distribution_table!(define_constructors,);

impl<V: ArrayLike> Distribution<V> {
    fn new(family: Family, parameters: Vec<Given<V>>) -> Self {
        Self { family, parameters, dtype: None, device: None }
    }

    /// Sets the dtype of the draws.
    ///
    /// Without it, classes and `randint` give `i32` if that holds them and no bound is an array of
    /// `i64`, and otherwise `i64`. All else gives `f32`, whatever the dtype of the parameters.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// Sets the device of the draws. Without it, that is the parameters' device or the CPU.
    pub fn on(self, device: &Device) -> Self {
        Self { device: Some(device.clone()), ..self }
    }

    pub(crate) fn types(&self) -> Vec<Type> {
        self.parameters.iter().map(Given::to_type).collect()
    }

    pub(crate) fn arrays(&self) -> impl Iterator<Item = &V> {
        self.parameters.iter().filter_map(|parameter| match parameter {
            Given::Array(array) => Some(array),
            Given::Number(_) => None,
        })
    }

    fn default_dtype(&self, classes: usize) -> DType {
        let needs_i64 = |(position, bound): (usize, &Given<V>)| match bound {
            // The upper bound itself is never drawn.
            Given::Number(Scalar::Int(bound)) => {
                i32::try_from(bound.saturating_sub(position as i64)).is_err()
            }
            _ => bound.to_type().dtype == DType::I64,
        };
        match self.family.gives() {
            Gives::Integers if self.parameters.iter().enumerate().any(needs_i64) => DType::I64,
            Gives::Integers | Gives::Classes => DType::index_for(classes),
            Gives::Reals | Gives::Flags | Gives::Counts => DType::F32,
        }
    }

    /// The type of a draw with a sample shape.
    #[doc(hidden)]
    pub fn result_type(&self, samples: &[usize]) -> Result<Type> {
        let shapes = Shapes::of(self.family, &self.types());
        let shapes = shapes.map_err(|error| error.context(self.family.name()))?;
        let device = self.device.as_ref().or(self.arrays().next().map(V::device));
        Ok(Type {
            shape: shapes.with_samples(samples),
            dtype: self.dtype.unwrap_or_else(|| self.default_dtype(shapes.classes)),
            device: device.cloned().unwrap_or_default(),
        })
    }

    /// The type of a draw that is like `model`, but for the options that were set.
    fn type_like(&self, model: &V) -> Type {
        let device = self.device.as_ref().unwrap_or(model.device()).clone();
        Type { shape: model.shape().into(), dtype: self.dtype.unwrap_or(model.dtype()), device }
    }

    /// The type of a draw that overwrites `target`, which keeps its own.
    fn type_filling(&self, target: &V) -> Result<Type> {
        let (result, name) = (self.type_like(target), self.family.name());
        ensure!(
            result.dtype == target.dtype(),
            DType,
            "{name}: `fill` cannot put draws of {} into an array of {}; leave `dtype` out, or use \
             `sample_like`",
            result.dtype,
            target.dtype()
        );
        ensure!(
            result.device == *target.device(),
            Device,
            "{name}: `fill` cannot put draws on {} into an array on {}; leave `on` out, or use \
             `sample_like`",
            result.device,
            target.device()
        );
        Ok(result)
    }

    /// The operation that draws an array of this type, and its operands.
    fn operation(&self, result: Type) -> (DrawOp, Vec<&V>) {
        let number = |parameter: &Given<V>| match parameter {
            Given::Number(value) => Some(*value),
            Given::Array(_) => None,
        };
        let numbers = self.parameters.iter().map(number).collect();
        (DrawOp::Sample { family: self.family, numbers, result }, self.arrays().collect())
    }
}

impl<V: Draws> Distribution<V> {
    /// Draws with the device's default generator, `shape` samples for each set of parameters.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) for a parameter that is NaN, infinite or out of
    /// range, [`Shape`](tenuis_core::ErrorKind::Shape) if the parameters do not broadcast,
    /// [`Device`](tenuis_core::ErrorKind::Device) if one is not on the device of the draws, and
    /// [`DType`](tenuis_core::ErrorKind::DType) for a dtype that cannot hold such draws, a complex
    /// parameter, or a bound of `randint` that is no integer.
    pub fn sample(&self, shape: impl Into<Shape>) -> Result<V> {
        self.draw_fresh(self.result_type(&shape.into())?)
    }

    /// Draws an array with the shape, dtype and device of `model`, with the default generator. A
    /// [`dtype`](Self::dtype) or a [device](Self::on) that was set overrules the model's.
    ///
    /// # Errors
    /// As [`sample`](Self::sample). The parameters must stretch to the leading axes of `model`.
    pub fn sample_like(&self, model: &V) -> Result<V> {
        self.draw_fresh(self.type_like(model))
    }

    /// Overwrites `target` with a draw of the default generator, in its dtype and on its device.
    ///
    /// # Errors
    /// As [`sample_like`](Self::sample_like). Also [`DType`](tenuis_core::ErrorKind::DType) or
    /// [`Device`](tenuis_core::ErrorKind::Device) if one was set that is not the target's. Then
    /// `target` is unchanged.
    pub fn fill(&self, target: &mut V) -> Result<()> {
        let draw = self.draw_fresh(self.type_filling(target)?)?;
        target.assign([], &draw)
    }

    pub(crate) fn draw_fresh(&self, result: Type) -> Result<V> {
        let (op, operands) = self.operation(result);
        Ok(V::draw_fresh(op, &operands)?.remove(0))
    }
}

impl<V: Inspect> Distribution<V> {
    /// The draw of a given type that a key decides.
    #[doc(hidden)]
    pub fn draw(&self, key: Key, result: Type) -> Result<V> {
        let (op, operands) = self.operation(result);
        Ok(op.evaluate(key, &operands)?.remove(0))
    }
}

/// Each of these counts as one draw, whatever its size, and fails as its namesake does.
impl Generator {
    /// [`Distribution::sample`] with this generator.
    pub fn sample<V: Inspect>(
        &mut self,
        distribution: &Distribution<V>,
        shape: impl Into<Shape>,
    ) -> Result<V> {
        let result = distribution.result_type(&shape.into())?;
        distribution.draw(self.next_key(), result)
    }

    /// [`Distribution::sample_like`] with this generator.
    pub fn sample_like<V: Inspect>(
        &mut self,
        distribution: &Distribution<V>,
        model: &V,
    ) -> Result<V> {
        distribution.draw(self.next_key(), distribution.type_like(model))
    }

    /// [`Distribution::fill`] with this generator.
    pub fn fill<V: Inspect>(
        &mut self,
        distribution: &Distribution<V>,
        target: &mut V,
    ) -> Result<()> {
        let result = distribution.type_filling(target)?;
        let draw = distribution.draw(self.next_key(), result)?;
        target.assign([], &draw)
    }
}

//! Arguments and results that are not plain Rust types, each with its type hint.

use std::borrow::Cow;
use std::str::FromStr;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::inspect::{PyStaticConstant, PyStaticExpr};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyTuple};
use smallvec::{SmallVec, smallvec};
use tenuis::args::Axes;
use tenuis::prelude::*;
use tenuis::{Error, Scalar, Shape, c128};
use tenuis_dense::backend::Arg;

use crate::call::{is_small, raise};
use crate::convert::{import, numpy};
use crate::tensor::PyTensor;
use crate::value::Value;

/// The hint that `tenuis/typing.py` defines under a name.
macro_rules! hint {
    ($name:literal) => {
        pyo3::type_hint_identifier!("tenuis.typing", $name)
    };
}
pub(crate) use hint;

/// Makes a type an argument: `argument!(Type, HINT, |object| conversion)`.
macro_rules! argument {
    ($type:ty, $hint:expr, |$object:ident| $conversion:expr) => {
        impl<'py> pyo3::FromPyObject<'_, 'py> for $type {
            type Error = pyo3::PyErr;

            const INPUT_TYPE: pyo3::inspect::PyStaticExpr = $hint;

            #[inline]
            fn extract($object: pyo3::Borrowed<'_, 'py, pyo3::PyAny>) -> pyo3::PyResult<Self> {
                $conversion
            }
        }
    };
}
pub(crate) use argument;

/// Gives a builder each of some settings that is not `None`, by the method of the same name.
macro_rules! with {
    ($builder:expr, $($setting:ident),+) => {{
        let builder = $builder;
        $(let builder = match $setting {
            Some(value) => builder.$setting(value),
            None => builder,
        };)+
        builder
    }};
}
pub(crate) use with;

argument!(Value, hint!("ArrayLike"), |object| import(&object));

/// A result never follows changes to an operand's borrowed memory, unless it is a [`View`].
impl<'py> IntoPyObject<'py> for Value {
    type Target = PyTensor;
    type Output = Bound<'py, PyTensor>;
    type Error = PyErr;

    const OUTPUT_TYPE: PyStaticExpr = <PyTensor as IntoPyObject>::OUTPUT_TYPE;

    #[inline]
    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self.is_borrowed() {
            true => Bound::new(py, PyTensor(self.copied().map_err(raise)?)),
            false => Bound::new(py, PyTensor(self)),
        }
    }
}

/// A result that shares what its operand borrows, as NumPy's views do.
pub(crate) type View = PyTensor;

/// A Python or NumPy number.
#[derive(Clone, Copy)]
pub(crate) struct Number(pub(crate) Scalar);

impl Number {
    pub(crate) const ZERO: Self = Self(Scalar::Int(0));
    pub(crate) const ONE: Self = Self(Scalar::Int(1));

    /// The dtype that NumPy would give it.
    pub(crate) fn dtype(self) -> DType {
        match self.0 {
            Scalar::Bool(_) => DType::Bool,
            Scalar::Int(_) => DType::I64,
            Scalar::Complex(_) => DType::C128,
            _ => DType::F64,
        }
    }
}

argument!(Number, hint!("Number"), |object| match number(&object)? {
    Some(number) => Ok(Self(number)),
    None => Err(PyTypeError::new_err(format!("{} is not a number", object.get_type().name()?))),
});

fn number(object: &Bound<'_, PyAny>) -> PyResult<Option<Scalar>> {
    Ok(Some(if let Ok(truth) = object.cast_exact::<PyBool>() {
        Scalar::Bool(truth.is_true())
    } else if object.is_instance_of::<PyInt>() {
        object.extract().map(Scalar::Int).or_else(|_| object.extract().map(Scalar::Float))?
    } else if let Ok(real) = object.cast::<PyFloat>() {
        Scalar::Float(real.value())
    } else if let Ok(complex) = object.cast::<PyComplex>() {
        Scalar::Complex(c128::new(complex.real(), complex.imag()))
    } else if object.is_instance(numpy(object.py())?.generic.bind(object.py()))? {
        // The item of a `longdouble` is itself.
        let item = object.call_method0("item")?;
        return if item.get_type().is(object.get_type()) { Ok(None) } else { number(&item) };
    } else {
        return Ok(None);
    }))
}

/// An array, or a number, which takes the dtype of the array beside it.
pub(crate) enum Operand<V = Value> {
    Array(V),
    Number(Scalar),
}

argument!(Operand, hint!("ArrayLike"), |object| {
    if let Ok(tensor) = object.cast_exact::<PyTensor>() {
        return Ok(Self::Array(tensor.try_borrow()?.0.clone()));
    }
    number(&object)?.map_or_else(|| import(&object).map(Self::Array), |it| Ok(Self::Number(it)))
});

impl Operand {
    pub(crate) fn is_small(&self) -> bool {
        !matches!(self, Self::Array(value) if !is_small(value))
    }
}

impl<V: Clone> tenuis::args::Operand<V> for &Operand<V> {
    #[inline]
    fn into_arg<'a>(self) -> Arg<'a, V>
    where
        Self: 'a,
    {
        match self {
            Operand::Array(value) => Arg::Array(Cow::Borrowed(value)),
            Operand::Number(number) => Arg::Scalar(*number),
        }
    }
}

/// An array as the Python object itself, which spares the quickest calls a clone of its value.
pub(crate) struct Object<'py>(pub(crate) Bound<'py, PyTensor>);

argument!(Object<'py>, hint!("ArrayLike"), |object| match object.cast_exact::<PyTensor>() {
    Ok(tensor) => Ok(Self(tensor.to_owned())),
    Err(_) => Bound::new(object.py(), PyTensor(import(&object)?)).map(Self),
});

/// [`Operand`], likewise.
pub(crate) enum Other<'py> {
    Array(Bound<'py, PyTensor>),
    Number(Scalar),
}

argument!(Other<'py>, hint!("ArrayLike"), |object| {
    if !object.is_exact_instance_of::<PyTensor>()
        && let Some(number) = number(&object)?
    {
        return Ok(Self::Number(number));
    }
    object.extract().map(|Object(tensor)| Self::Array(tensor))
});

/// One integer, or a sequence of them.
#[derive(Clone)]
pub(crate) struct Ints(pub(crate) SmallVec<[isize; 4]>);

argument!(Ints, hint!("Ints"), |object| {
    if object.is_instance_of::<PyInt>() {
        return Ok(Self(smallvec![object.extract()?]));
    }
    if let Ok(items) = object.cast_exact::<PyTuple>() {
        let mut ints = SmallVec::new();
        for item in items.iter_borrowed() {
            ints.push(item.extract()?);
        }
        return Ok(Self(ints));
    }
    match object.try_iter() {
        Ok(items) => items.map(|item| item?.extract()).collect::<PyResult<_>>().map(Self),
        Err(_) => Ok(Self(smallvec![object.extract()?])),
    }
});

/// The axes that NumPy's `axis` and `keepdims` name.
pub(crate) fn axes(axis: Option<Ints>, keeps: bool) -> Axes {
    let axes = axis.map_or(Axes::from(..), |axes| Axes::from(&axes.0[..]));
    if keeps { keepdims(axes) } else { axes }
}

/// A shape, or other lengths that may not be negative.
#[derive(Default)]
pub(crate) struct Lens(pub(crate) Shape);

argument!(Lens, hint!("Ints"), |object| {
    let Ints(lens) = object.extract()?;
    if lens.iter().any(|&len| len < 0) {
        return Err(PyValueError::new_err(format!("the lengths {lens:?} may not be negative")));
    }
    Ok(Self(lens.iter().map(|&len| len as usize).collect()))
});

/// What a string names, such as a format.
pub(crate) struct Named<T>(pub(crate) T);

impl<'py, T: FromStr<Err = Error>> FromPyObject<'_, 'py> for Named<T> {
    type Error = PyErr;

    const INPUT_TYPE: PyStaticExpr = pyo3::type_hint_identifier!("builtins", "str");

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        object.extract::<&str>()?.parse().map(Self).map_err(raise)
    }
}

/// What one of a few words stands for, or an error that lists them.
pub(crate) fn choice<T: Copy>(argument: &str, given: &str, options: &[(&str, T)]) -> Result<T> {
    let found = options.iter().find(|(word, _)| *word == given).map(|&(_, option)| option);
    found.ok_or_else(|| {
        let words = Vec::from_iter(options.iter().map(|(word, _)| word));
        tenuis_core::error!(Value, "{argument} is {given:?}, not one of {words:?}")
    })
}

/// A device by its name: `"cpu"`, `"cuda"` or `"cuda:1"`.
#[derive(Clone, Default)]
pub(crate) struct PyDevice(pub(crate) Device);

argument!(PyDevice, pyo3::type_hint_identifier!("builtins", "str"), |object| {
    let name = object.extract::<&str>()?;
    let gpu = if name == "cuda" {
        Some(0)
    } else {
        name.strip_prefix("cuda:").and_then(|it| it.parse::<usize>().ok())
    };
    match gpu {
        None if name == "cpu" => Ok(Self::default()),
        None => {
            Err(PyValueError::new_err(format!("the device {name:?} is not cpu, cuda or cuda:N")))
        }
        #[cfg(feature = "cuda")]
        Some(number) => Device::cuda(number).map(Self).map_err(raise),
        #[cfg(not(feature = "cuda"))]
        Some(_) => Err(PyValueError::new_err("this package was built without the feature `cuda`")),
    }
});

/// A result that is a tuple of any length.
pub(crate) struct Tuple<T>(pub(crate) SmallVec<[T; 4]>);

impl<'py, T: IntoPyObject<'py>> IntoPyObject<'py> for Tuple<T> {
    type Target = PyTuple;
    type Output = Bound<'py, PyTuple>;
    type Error = PyErr;

    const OUTPUT_TYPE: PyStaticExpr = pyo3::type_hint_subscript!(
        pyo3::type_hint_identifier!("builtins", "tuple"),
        T::OUTPUT_TYPE,
        PyStaticExpr::Constant { value: PyStaticConstant::Ellipsis }
    );

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        PyTuple::new(py, self.0)
    }
}

/// A list of arrays. One tensor is refused, though it can be iterated over.
pub(crate) struct Arrays(pub(crate) Vec<Value>);

argument!(Arrays, hint!("Arrays"), |object| {
    if object.is_instance_of::<PyTensor>() {
        return Err(PyTypeError::new_err("this takes a list of tensors, not one tensor"));
    }
    let mut arrays = Vec::new();
    for item in object.try_iter()? {
        arrays.push(import(&item?)?);
    }
    Ok(Self(arrays))
});

impl Arrays {
    pub(crate) fn are_small(&self) -> bool {
        self.0.len() <= 16 && self.0.iter().all(is_small)
    }

    pub(crate) fn tensors(&self) -> Result<Vec<Tensor>> {
        self.0.iter().map(Value::tensor).collect()
    }
}

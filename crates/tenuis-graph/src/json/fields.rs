//! The objects of a file, and the small values that many of them hold.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tenuis_core::{Result, Scalar, Shape, bail, c128, error};
use tenuis_dense::backend::Type;
use tenuis_sparse::backend::{Signature, SparseOp, Structure};
use tenuis_sparse::prelude::*;

/// An object that is being written. It keeps its fields in order.
#[derive(Default)]
#[must_use]
pub(super) struct JsonObject(Vec<(&'static str, Box<dyn fmt::Display>)>);

impl JsonObject {
    pub(super) fn with(self, key: &'static str, value: impl Into<Value>) -> Self {
        self.with_json(key, value.into())
    }

    /// Adds what shows itself as JSON.
    pub(super) fn with_json(
        mut self,
        key: &'static str,
        json: impl fmt::Display + 'static,
    ) -> Self {
        self.0.push((key, Box::new(json)));
        self
    }

    /// A flag is left out unless it is set.
    pub(super) fn flag(self, key: &'static str, is_set: bool) -> Self {
        if is_set { self.with(key, true) } else { self }
    }

    pub(super) fn real(self, key: &'static str, value: f64) -> Self {
        self.with(key, real(value))
    }

    pub(super) fn ty(self, ty: &Type) -> Self {
        self.with("dtype", ty.dtype.name()).with("shape", &ty.shape[..])
    }

    pub(super) fn structure(self, Structure { format, indexed }: Structure) -> Self {
        match format {
            Format::Dense => self,
            _ => self.with("format", format.to_string()).with("indexed_axes", indexed),
        }
    }

    pub(super) fn signature(self, signature: &Signature) -> Self {
        self.ty(&signature.ty).structure(signature.structure)
    }
}

impl fmt::Display for JsonObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{")?;
        for (position, (key, value)) in self.0.iter().enumerate() {
            write!(f, "{}\"{key}\": {value}", if position == 0 { "" } else { ", " })?;
        }
        f.write_str("}")
    }
}

/// An object that is being read. Reading takes a field out, and none may be left.
pub(super) struct Fields(Map<String, Value>);

impl Fields {
    pub(super) fn read<T>(object: Value, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let Value::Object(map) = object else { bail!(Parse, "it is no object") };
        let mut fields = Self(map);
        let result = read(&mut fields)?;
        match fields.0.keys().next() {
            Some(key) => bail!(Parse, "the field {key:?} does not belong here"),
            None => Ok(result),
        }
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(super) fn take_by<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(Value) -> Result<T>,
    ) -> Result<T> {
        let value =
            self.0.remove(key).ok_or_else(|| error!(Parse, "the field {key:?} is missing"))?;
        read(value).map_err(|error| error.context(format_args!("the field {key:?}")))
    }

    pub(super) fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<T> {
        self.take_by(key, typed)
    }

    /// One that may be absent.
    pub(super) fn or_default<T: DeserializeOwned + Default>(&mut self, key: &str) -> Result<T> {
        if self.has(key) { self.take(key) } else { Ok(T::default()) }
    }

    /// One whose value is the name of one of `choices`.
    pub(super) fn choice<T: Copy>(
        &mut self,
        key: &str,
        choices: &[T],
        name: fn(T) -> &'static str,
    ) -> Result<T> {
        self.take_by(key, |value| chosen(&value, choices, name))
    }

    pub(super) fn real(&mut self, key: &str) -> Result<f64> {
        self.take_by(key, |value| to_real(&value))
    }

    pub(super) fn shape(&mut self) -> Result<Shape> {
        self.take::<Vec<usize>>("shape").map(Shape::from)
    }

    pub(super) fn dtype(&mut self) -> Result<DType> {
        self.choice("dtype", DType::ALL, DType::name)
    }

    pub(super) fn ty(&mut self) -> Result<Type> {
        Ok(Type { dtype: self.dtype()?, shape: self.shape()?, device: Device::cpu() })
    }

    pub(super) fn structure(&mut self) -> Result<Structure> {
        if !self.has("format") {
            return Ok(Structure::DENSE);
        }
        Ok(Structure {
            format: self.take::<String>("format")?.parse()?,
            indexed: self.take("indexed_axes")?,
        })
    }

    pub(super) fn signature(&mut self) -> Result<Signature> {
        let signature = Signature { ty: self.ty()?, structure: self.structure()? };
        if signature.is_sparse() {
            // This refuses a shape that the format cannot hold.
            SparseOp::Zeros(signature.ty.clone(), signature.structure).signature(&[])?;
        }
        Ok(signature)
    }
}

pub(super) fn typed<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|cause| error!(Parse, "{cause}"))
}

pub(super) fn chosen<T: Copy>(
    value: &Value,
    choices: &[T],
    name: fn(T) -> &'static str,
) -> Result<T> {
    let names = || Vec::from_iter(choices.iter().copied().map(name));
    let found = choices.iter().copied().find(|&choice| *value == name(choice));
    found.ok_or_else(|| error!(Parse, "{value} is none of {:?}", names()))
}

/// A number, or a word for what JSON has no number for.
pub(super) fn real(value: f64) -> Value {
    match value {
        _ if value.is_finite() => value.into(),
        _ if value.is_nan() => if value.is_sign_negative() { "-nan" } else { "nan" }.into(),
        _ => value.to_string().into(),
    }
}

pub(super) fn to_real(value: &Value) -> Result<f64> {
    let word = || value.as_str()?.parse().ok().filter(|value: &f64| !value.is_finite());
    value.as_f64().or_else(word).ok_or_else(|| error!(Parse, "{value} is no number"))
}

pub(super) fn to_complex(value: &Value) -> Result<c128> {
    match value.as_array().map(Vec::as_slice) {
        Some([re, im]) => Ok(c128::new(to_real(re)?, to_real(im)?)),
        _ => bail!(Parse, "{value} is no pair of numbers"),
    }
}

/// Its kind decides dtypes, so it is spelled out: many tools would rewrite `1.0` as `1`.
pub(super) fn scalar(value: Scalar) -> Value {
    match value {
        Scalar::Bool(value) => json!({ "bool": value }),
        Scalar::Int(value) => json!({ "int": value }),
        Scalar::Float(value) => json!({ "float": real(value) }),
        Scalar::Complex(value) => json!({ "complex": [real(value.re), real(value.im)] }),
        _ => unreachable!("{value} is of a kind that files do not have"),
    }
}

pub(super) fn to_scalar(value: Value) -> Result<Scalar> {
    Fields::read(value, |it| {
        Ok(match () {
            () if it.has("bool") => Scalar::Bool(it.take("bool")?),
            () if it.has("int") => Scalar::Int(it.take("int")?),
            () if it.has("complex") => {
                Scalar::Complex(it.take_by("complex", |pair| to_complex(&pair))?)
            }
            () => Scalar::Float(it.real("float")?),
        })
    })
}

//! The inputs of a graph, and the lengths that they leave open.

use std::ops::{Add, Bound, Mul, RangeBounds};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tenuis_autograd::Tensor;
use tenuis_core::{Result, Shape};
use tenuis_dense::Placement;
use tenuis_sparse::backend::{Signature, Structure};
use tenuis_sparse::prelude::*;

use crate::Symbol;

/// One input of a [`Graph`](crate::Graph).
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub(crate) name: Arc<str>,
    pub(crate) signature: Signature,
    /// How many entries a sparse one stores, if that is known.
    pub(crate) entries: Option<usize>,
    pub(crate) varying: Vec<Varying>,
}

/// An axis that has a named length. With no axis, it is the number of stored entries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Varying {
    pub(crate) axis: Option<usize>,
    pub(crate) length: Length,
}

/// A length that is known only when a graph runs; see [`Graph::trace`](crate::Graph::trace).
///
/// A name alone will do for one. Offsets are `Length::new("batch") + 1` long, and rows that come in
/// pairs `Length::new("pairs") * 2`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Length {
    pub(crate) name: String,
    pub(crate) times: usize,
    pub(crate) plus: usize,
    pub(crate) least: usize,
    pub(crate) most: usize,
}

impl Length {
    /// One that may be anything from 1 to 2³⁰.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), times: 1, plus: 0, least: 1, most: 1 << 30 }
    }

    /// Gives the name other limits, as `2..` or `..=512`. An open end stays as it is.
    pub fn within(self, limits: impl RangeBounds<usize>) -> Self {
        let least = match limits.start_bound() {
            Bound::Included(&least) => least,
            Bound::Excluded(&below) => below.saturating_add(1),
            Bound::Unbounded => self.least,
        };
        let most = match limits.end_bound() {
            Bound::Included(&most) => most,
            Bound::Excluded(&above) => above.saturating_sub(1),
            Bound::Unbounded => self.most,
        };
        Self { least, most, ..self }
    }
}

impl From<&str> for Length {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl Add<usize> for Length {
    type Output = Self;

    fn add(self, more: usize) -> Self {
        Self { plus: self.plus.saturating_add(more), ..self }
    }
}

impl Mul<usize> for Length {
    type Output = Self;

    fn mul(self, factor: usize) -> Self {
        let [times, plus] = [self.times, self.plus].map(|it| it.saturating_mul(factor));
        Self { times, plus, ..self }
    }
}

impl Variable {
    /// A dense one.
    pub fn new(name: &str, shape: impl Into<Shape>, dtype: impl Into<Placement>) -> Self {
        let ty = dtype.into().with_shape(shape.into());
        Self::fixed(name.into(), Signature { ty, structure: Structure::DENSE })
    }

    /// One with the shape, dtype, format and device of an example. Its symbol also knows how many
    /// entries a sparse example stores, and so has [`values`](Symbol::values).
    ///
    /// # Errors
    /// [`Memory`](tenuis_core::ErrorKind::Memory) if there is no room to add up duplicates.
    pub fn like(name: &str, example: &Tensor) -> Result<Self> {
        let entries = example.is_sparse().then(|| example.stored()).transpose()?;
        Ok(Self { entries, ..Self::fixed(name.into(), Signature::of(example)) })
    }

    /// Gives an axis a named length. Its present length serves as an example.
    #[must_use]
    pub fn varying(mut self, axis: usize, length: impl Into<Length>) -> Self {
        self.varying.push(Varying { axis: Some(axis), length: length.into() });
        self
    }

    /// Names the number of its stored entries, which is the length of its `values`. A graph that
    /// does not read those takes any number as it is.
    #[must_use]
    pub fn varying_entries(mut self, length: impl Into<Length>) -> Self {
        self.varying.push(Varying { axis: None, length: length.into() });
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The shape that it takes, with an example for each named length.
    pub fn shape(&self) -> &[usize] {
        &self.signature.ty.shape
    }

    /// The name of an axis's length, if it has one.
    pub fn length_name(&self, axis: usize) -> Option<&str> {
        self.varying.iter().find(|it| it.axis == Some(axis)).map(|it| &*it.length.name)
    }

    /// The dtype that it takes.
    pub fn dtype(&self) -> DType {
        self.signature.ty.dtype
    }

    /// The format that it takes.
    pub fn format(&self) -> Format {
        self.signature.structure.format
    }

    /// The device that it takes its value on.
    pub fn device(&self) -> &Device {
        &self.signature.ty.device
    }

    /// A new symbol with its name and type. All of a symbol's lengths are fixed.
    pub fn to_symbol(&self) -> Symbol {
        Symbol::input(Arc::clone(&self.name), self.signature.clone(), self.entries)
    }

    pub(crate) fn fixed(name: Arc<str>, signature: Signature) -> Self {
        Self { name, signature, entries: None, varying: Vec::new() }
    }

    pub(crate) fn of(symbol: &Symbol) -> Option<Self> {
        let fixed = Self::fixed(symbol.name()?.into(), symbol.signature().clone());
        Some(Self { entries: symbol.entries(), ..fixed })
    }
}

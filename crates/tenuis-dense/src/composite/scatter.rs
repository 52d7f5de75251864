//! `scatter` and `index_assign`.

use smallvec::smallvec;
use tenuis_core::device::{Attribute, Attributes, Lanes};
use tenuis_core::{Result, Shape};

use super::gather::{flat_positions, lanes, picked_shape};
use super::{Few, Rules, Saved, apply_composite, exactly, one, only};
use crate::api::iota;
use crate::cpu::scatter::{assign_elements, assign_slices};
use crate::eval::packed_indices;
use crate::prelude::*;
use crate::primitive::{Primitive, Type};

/// The first operand, with the third written where the second names along an axis. Of several values
/// for one place the last is written, and it alone has a gradient.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scatter {
    /// The axis.
    pub axis: usize,
    /// Whether an index names a whole slice, as in `take`, or one element, as in `gather`.
    pub slices: bool,
}

impl Scatter {
    /// The type of what the indices name.
    fn picked(&self, x: &Type, indices: &Type) -> Result<Type> {
        match self.slices {
            true => Primitive::Take { axis: self.axis }.result_type(&[x.clone(), indices.clone()]),
            false => Ok(x.with_shape(picked_shape(self.key(), x, indices, self.axis)?)),
        }
    }

    fn pick<V: ArrayOps>(&self, x: &V, indices: &V) -> Result<V> {
        let axis = self.axis as isize;
        if self.slices { x.take(indices, axis) } else { x.gather(indices, axis) }
    }
}

/// The shape of a vector that broadcasts along one axis of `x`.
fn along(x: &[usize], axis: usize, len: usize) -> Shape {
    x.iter().map(|_| 1).collect::<Shape>().with(axis, len)
}

/// Writes the slices of `values` at a vector of positions. Clearing those and adding to them leaves
/// a sparse array sparse.
fn with_slices<V: ArrayOps>(x: &V, positions: &V, values: &V, axis: usize) -> Result<V> {
    let (count, at) = (positions.shape()[0], axis as isize);
    if count == 0 {
        return Ok(x.clone());
    }
    // The sort is stable, so the last of equal positions stays the last.
    let order = positions.argsort(0)?;
    let sorted = positions.take(&order, 0)?;
    let is_last = sorted.slice(s![1..])?.not_equal(sorted.slice(s![..-1])?)?.pad([(0, 1)], true)?;
    let is_last = is_last.reshape(along(x.shape(), axis, count))?;
    let values = values.take(&order, at)?.masked_fill(&is_last.logical_not()?, 0)?;
    let none = match x.has_pattern() && x.ndim() == 1 {
        true => x.zeros_beside(x.shape().into())?.cast(DType::Bool)?,
        false => V::zeros(along(x.shape(), axis, x.shape()[axis]), (DType::Bool, x.device()))?,
    };
    x.masked_fill(&none.index_add(&sorted, &is_last, at)?, 0)?.index_add(&sorted, &values, at)
}

impl Rules for Scatter {
    fn key(&self) -> &'static str {
        "scatter"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![
            ("axis", Attribute::Count(&mut self.axis)),
            ("slices", Attribute::Flag(&mut self.slices))
        ]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x, indices, values] = exactly(operands)?;
        let picked = self.picked(x, indices)?;
        let values =
            Primitive::Broadcast(picked.shape.clone()).result_type(std::slice::from_ref(values))?;
        picked.ensure_holds(self.key(), &values)?;
        one(x.clone())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let (&[x, indices, values], axis) = (exactly(operands)?, self.axis);
        let values = values
            .cast(x.dtype())?
            .broadcast_to(self.picked(&Type::of(x), &Type::of(indices))?.shape)?;
        if !self.slices {
            let positions = flat_positions(self.key(), x, indices, axis)?.flatten()?;
            return one(with_slices(&x.flatten()?, &positions, &values.flatten()?, 0)?
                .reshape(x.shape())?);
        }
        let positions = Primitive::Positions { op: self.key(), len: x.shape()[axis], wrap: true };
        let positions = V::apply(positions, &[indices])?.flatten()?;
        let values = values.reshape(Shape::from(x.shape()).with(axis, positions.shape()[0]))?;
        one(with_slices(x, &positions, &values, axis)?)
    }

    fn saved(&self) -> Option<Saved> {
        Some(Saved::Indices)
    }

    fn derivative<V: ArrayOps>(
        &self,
        saved: &[&V],
        grads: &[Option<V>],
        wanted: &[bool],
    ) -> Result<Few<Option<V>>> {
        let (indices, g, axis) = (saved[0], only(grads), self.axis);
        let write = |x: &V, values: &V| apply_composite(self.clone(), &[x, indices, values]);
        let of_x = || write(g, &V::zeros([], (g.dtype(), g.device()))?);
        // Writing its number in place of each value tells which ones are written last.
        let of_values = || {
            let (places, count, shape) = match self.slices {
                true => {
                    let places = along(g.shape(), axis, g.shape()[axis]);
                    (places.clone(), indices.size()?, places.splice(axis, indices.shape()))
                }
                false => (
                    g.shape().into(),
                    indices.shape()[axis],
                    along(g.shape(), axis, indices.shape()[axis]),
                ),
            };
            let dtype = DType::index_for(count);
            let numbers = iota::<V>(count, g.device())?.cast(dtype)?.reshape(shape)?;
            let last = write(&V::zeros(places, (dtype, g.device()))?, &numbers)?;
            self.pick(&last, indices)?.equal(numbers)?.if_else(self.pick(g, indices)?, 0)
        };
        Ok(smallvec![
            wanted[0].then(of_x).transpose()?,
            None,
            wanted[2].then(of_values).transpose()?
        ])
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        let (&[x, indices, values], dtype) = (exactly(operands)?, results[0].dtype);
        let picked = self.picked(&results[0], &Type::of(indices))?.shape;
        let Some(lanes) = (if self.slices {
            Some(Lanes::along(x.shape(), self.axis))
        } else {
            lanes(x, &picked, self.axis)
        }) else {
            return Ok(None);
        };
        let indices = if self.slices { indices.clone() } else { indices.broadcast_to(&picked)? };
        let (indices, values) = (packed_indices(&indices)?, values.broadcast_to(&picked)?);
        let (assign, mut result) =
            (if self.slices { assign_slices } else { assign_elements }, x.copied(dtype)?);
        assign(values.packed(dtype)?.flat(), lanes, indices.flat(), result.storage_mut()?)?;
        one(result).map(Some)
    }
}

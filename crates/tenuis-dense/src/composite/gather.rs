//! `gather` and `scatter_add`, each of which is the other's derivative.

use smallvec::smallvec;
use tenuis_core::backend::Tuple;
use tenuis_core::device::{Attribute, Attributes, Lanes};
use tenuis_core::{Result, Shape, ensure};

use super::{Few, Rules, Saved, exactly, one, only};
use crate::api::iota;
use crate::cpu::{gather, scatter_add};
use crate::eval::packed_indices;
use crate::prelude::*;
use crate::primitive::{Primitive, Type};

/// The elements of the first operand that the second names along an axis.
///
/// Its derivative is not among its rules. The backward pass collects the gradients of all gathers
/// from one array, and scatters them together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gather {
    /// The axis.
    pub axis: usize,
}

/// The first operand, with the third added where the second names along an axis.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ScatterAdd {
    pub(crate) axis: usize,
}

impl Rules for Gather {
    fn key(&self) -> &'static str {
        "gather"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![("axis", Attribute::Count(&mut self.axis))]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x, indices] = exactly(operands)?;
        one(x.with_shape(picked_shape(self.key(), x, indices, self.axis)?))
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[x, indices] = exactly(operands)?;
        let positions = flat_positions(self.key(), x, indices, self.axis)?;
        // Along axis 1 the gradient is added up in place, with no search for the rows it touches.
        one(x.reshape([1, x.size()?])?.take(&positions, 1)?.reshape(positions.shape())?)
    }

    fn saved(&self) -> Option<Saved> {
        Some(Saved::Indices)
    }

    fn is_inlined(&self) -> bool {
        true
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        let (&[x, indices], result) = (exactly(operands)?, &results[0]);
        let Some(lanes) = lanes(x, &result.shape, self.axis) else { return Ok(None) };
        let (x, indices) = (x.packed(x.dtype())?, indices.broadcast_to(&result.shape)?);
        let indices = packed_indices(&indices)?;
        one(Dense::compute(result.clone(), |out| gather(x.flat(), lanes, indices.flat(), out))?)
            .map(Some)
    }
}

impl Rules for ScatterAdd {
    fn key(&self) -> &'static str {
        "scatter_add"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![("axis", Attribute::Count(&mut self.axis))]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x, indices, values] = exactly(operands)?;
        let picked = x.with_shape(picked_shape(self.key(), x, indices, self.axis)?);
        let values =
            Primitive::Broadcast(picked.shape.clone()).result_type(std::slice::from_ref(values))?;
        picked.ensure_holds(self.key(), &values)?;
        one(x.clone())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[x, indices, values] = exactly(operands)?;
        let positions = flat_positions(self.key(), x, indices, self.axis)?;
        let values = values.broadcast_to(positions.shape())?;
        one(x.flatten()?.index_add(&positions, &values, 0)?.reshape(x.shape())?)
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
        let g = only(grads);
        let of_values = wanted[2].then(|| g.gather(saved[0], self.axis as isize)).transpose()?;
        Ok(smallvec![Some(g.clone()), None, of_values])
    }

    fn is_inlined(&self) -> bool {
        true
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        use DType::{F32, F64, I32, I64};
        let (&[x, indices, values], dtype) = (exactly(operands)?, results[0].dtype.widened());
        let picked = picked_shape(self.key(), &results[0], &Type::of(indices), self.axis)?;
        let (Some(lanes), I32 | I64 | F32 | F64) = (lanes(x, &picked, self.axis), dtype) else {
            return Ok(None);
        };
        let (indices, values) = (indices.broadcast_to(&picked)?, values.broadcast_to(&picked)?);
        let (indices, values, mut sum) =
            (packed_indices(&indices)?, values.packed(dtype)?, x.copied(dtype)?);
        scatter_add(values.flat(), lanes, indices.flat(), sum.storage_mut()?)?;
        one(sum.cast(x.dtype())?).map(Some)
    }
}

/// The shape of what the indices pick.
pub(super) fn picked_shape(
    op: &'static str,
    x: &Type,
    indices: &Type,
    axis: usize,
) -> Result<Shape> {
    ensure!(axis < x.shape.len(), Axis, "shape {} has no axis {axis}", x.shape);
    let picked = x.shape.clone().with(axis, 1).broadcast(&indices.shape);
    ensure!(
        indices.shape.len() == x.shape.len() && picked.is_ok(),
        Shape,
        "{op}: indices of shape {} do not match {} off axis {axis}",
        Tuple(&indices.shape),
        Tuple(&x.shape)
    );
    let positions = Primitive::Positions { op, len: x.shape[axis], wrap: true };
    positions.result_type(std::slice::from_ref(indices)).and(picked)
}

/// The lanes of an array, unless it has to be broadcast against its indices.
pub(super) fn lanes(x: &Dense, picked: &Shape, axis: usize) -> Option<Lanes> {
    let is_matched = |other: usize| other == axis || x.shape()[other] == picked[other];
    (0..x.ndim()).all(is_matched).then(|| Lanes::along(x.shape(), axis))
}

/// Where the elements that `indices` choose along an axis lie in the flattened array.
pub(super) fn flat_positions<V: ArrayOps>(
    op: &'static str,
    x: &V,
    indices: &V,
    axis: usize,
) -> Result<V> {
    let shape = x.shape();
    x.size()?;
    let Lanes { outer, len, inner } = Lanes::along(shape, axis);
    let blocks = iota::<V>(outer, x.device())?.try_mul(len * inner)?.unsqueeze(1)?;
    let lane_starts = blocks.try_add(iota::<V>(inner, x.device())?)?;
    let along = V::apply(Primitive::Positions { op, len, wrap: true }, &[indices])?;
    let lane_starts = lane_starts.reshape(Shape::from(shape).with(axis, 1))?;
    lane_starts.try_add(if inner == 1 { along } else { along.try_mul(inner)? })
}

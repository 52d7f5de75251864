//! The type rule of each primitive: the one place where its operands are checked.

use std::ops::RangeInclusive;

use tenuis_core::backend::{ReduceOp, Span, Tuple};
use tenuis_core::{DType, Device, Result, Shape, bail, broadcast_shapes, ensure};

use super::Primitive;
use crate::{ArrayLike, Dense};

/// What is known of an array without its elements.
#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    /// The length of each axis.
    pub shape: Shape,
    /// The type of the elements.
    pub dtype: DType,
    /// Where it lives.
    pub device: Device,
}

impl Type {
    /// The type of an array.
    pub fn of(array: &impl ArrayLike) -> Self {
        Self { shape: array.shape().into(), dtype: array.dtype(), device: array.device().clone() }
    }

    /// The same with another shape.
    #[must_use]
    pub fn with_shape(&self, shape: impl Into<Shape>) -> Self {
        Self { shape: shape.into(), dtype: self.dtype, device: self.device.clone() }
    }

    /// The same with another dtype.
    #[must_use]
    pub fn with_dtype(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }
}

/// What a type rule reads of an operand. A dense array lends its own, which saves a copy.
pub(crate) trait Typed {
    fn shape(&self) -> &Shape;
    fn dtype(&self) -> DType;
    fn device(&self) -> &Device;
}

impl Typed for Type {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.dtype
    }

    fn device(&self) -> &Device {
        &self.device
    }
}

impl Typed for &Dense {
    fn shape(&self) -> &Shape {
        self.layout().shape()
    }

    fn dtype(&self) -> DType {
        ArrayLike::dtype(*self)
    }

    fn device(&self) -> &Device {
        ArrayLike::device(*self)
    }
}

/// The dtype that the inputs promote to.
pub fn common_dtype(inputs: &[Type]) -> DType {
    promoted(inputs)
}

fn promoted(inputs: &[impl Typed]) -> DType {
    inputs.iter().fold(DType::Bool, |dtype, input| dtype.promote(input.dtype()))
}

impl Primitive {
    /// The type of the result, or why these inputs do not suit.
    pub fn result_type(&self, inputs: &[Type]) -> Result<Type> {
        self.type_for(inputs)
    }

    pub(crate) fn type_for(&self, inputs: &[impl Typed]) -> Result<Type> {
        let name = self.name();
        ensure_arity(name, inputs.len(), self.arity())?;
        let shape = self.result_shape(inputs).map_err(|error| error.context(name))?;
        if let Self::Full(result, _) | Self::Iota(result) = self {
            return Ok(result.clone());
        }
        let x = &inputs[0];
        for other in &inputs[1..] {
            x.device().ensure_same(other.device(), name)?;
        }
        let device = if let Self::Transfer(device) = self { device } else { x.device() };
        Ok(Type { shape, dtype: self.result_dtype(inputs)?, device: device.clone() })
    }

    /// How many inputs it takes.
    fn arity(&self) -> RangeInclusive<usize> {
        use Primitive::*;
        match self {
            Full(..) | Iota(_) => 0..=0,
            Detach | Contiguous | Cast(_) | Transfer(_) => 1..=1,
            Unary(_) | WithScalar { .. } | Root(_) | Triangle { .. } => 1..=1,
            Reshape(_) | Permute(_) | Broadcast(_) | Slice(_) | Positions { .. } => 1..=1,
            Reduce { .. } | ArgReduce { .. } | Scan { .. } => 1..=1,
            ArgSort { .. } => 1..=1,
            Binary(_) | SetSlice(_) | Segment(_) | SearchSorted(_) | Take { .. } | MatMul => 2..=2,
            Select | IndexAdd { .. } => 3..=3,
            Concat { .. } => 1..=usize::MAX,
        }
    }

    fn result_shape(&self, inputs: &[impl Typed]) -> Result<Shape> {
        let none = Shape::default();
        let shape = inputs.first().map_or(&none, Typed::shape);
        let has = |axis: usize| ensure_axis(axis, shape).map(|()| shape.clone());
        Ok(match self {
            Self::Full(result, _) => result.shape.clone(),
            Self::Iota(Type { shape, dtype, .. }) => {
                let fits =
                    matches!(**shape, [len] if dtype.promote(DType::index_for(len)) == *dtype);
                ensure!(fits && dtype.is_integer(), Value, "{dtype} {shape} cannot count");
                shape.clone()
            }
            Self::Detach | Self::Contiguous | Self::Cast(_) | Self::Transfer(_) => shape.clone(),
            Self::Unary(_) | Self::WithScalar { .. } | Self::Root(_) => shape.clone(),
            Self::Binary(_) => shape.broadcast(inputs[1].shape())?,
            Self::Select => broadcast_shapes(&[shape, inputs[1].shape(), inputs[2].shape()])?,
            Self::Triangle { .. } => {
                ensure!(shape.len() >= 2, Shape, "shape {shape} has fewer than two axes");
                shape.clone()
            }
            Self::Reshape(new) => self.ensure_view_of(shape).map(|()| new.clone())?,
            Self::Permute(order) => {
                self.ensure_view_of(shape)?;
                order.iter().map(|&axis| shape[axis]).collect()
            }
            Self::Broadcast(target) => ensure_stretches(shape, target).map(|()| target.clone())?,
            Self::Slice(spans) => sliced_shape(shape, spans)?,
            Self::SetSlice(spans) => {
                ensure_stretches(inputs[1].shape(), &sliced_shape(shape, spans)?)?;
                shape.clone()
            }
            Self::Concat { axis } => concat_shape(inputs, *axis)?,
            Self::Reduce { op, axes, keep } => reduced_shape(shape, *op, axes, *keep)?,
            Self::ArgReduce { op, axis } => reduced_shape(shape, *op, &[*axis], true)?,
            Self::Scan { axis, .. } => has(*axis)?,
            Self::Segment(_) => has(0)?.with(0, runs_of(inputs[1].shape(), inputs[1].dtype())?),
            Self::ArgSort { keep, .. } => {
                let has_enough = shape.last().is_some_and(|len| keep <= len);
                ensure!(has_enough, Shape, "the last axis of {shape} has no {keep} elements");
                shape.clone().with(shape.len() - 1, *keep)
            }
            Self::SearchSorted(_) => {
                ensure!(shape.len() == 1, Shape, "the sorted array is {shape}, not a vector");
                inputs[1].shape().clone()
            }
            Self::Positions { .. } => shape.clone(),
            Self::Take { axis } => has(*axis)?.splice(*axis, inputs[1].shape()),
            Self::IndexAdd { axis } => {
                let (indices, values) = (inputs[1].shape(), inputs[2].shape());
                let wanted = has(*axis)?.splice(*axis, indices);
                ensure!(
                    *values == wanted,
                    Shape,
                    "indices {indices} on axis {axis} of {shape} need values {wanted}, not {values}"
                );
                shape.clone()
            }
            Self::MatMul => matmul_shape(shape, inputs[1].shape())?,
        })
    }

    /// The checks of a `Reshape`, `Permute` or `Slice`.
    #[inline]
    pub(crate) fn ensure_view_of(&self, shape: &Shape) -> Result<()> {
        match self {
            Self::Reshape(new) => {
                ensure!(have_one_size(shape, new), Shape, "shape {shape} cannot become {new}");
            }
            Self::Permute(order) => {
                let has = |axis| order.contains(&axis);
                let is_order = order.len() == shape.len() && (0..shape.len()).all(has);
                ensure!(is_order, Axis, "{order:?} is no order of the axes of {shape}");
            }
            Self::Slice(spans) => ensure_spans(shape, spans)?,
            _ => {}
        }
        Ok(())
    }

    fn result_dtype(&self, inputs: &[impl Typed]) -> Result<DType> {
        let (name, dtype) = (self.name(), inputs[0].dtype());
        let real = |dtype: DType| {
            ensure!(!dtype.is_complex(), DType, "{name}: {dtype} values have no order");
            Ok(dtype)
        };
        Ok(match self {
            Self::Cast(dtype) => *dtype,
            Self::Unary(op) => op.promote(dtype)?.result,
            Self::Binary(op) => op.promote(promoted(inputs))?.result,
            Self::WithScalar { op, scalar, .. } => op.promote_with(dtype, *scalar)?.result,
            Self::Root(_) => dtype.inexact(),
            Self::Select => {
                ensure!(
                    dtype == DType::Bool,
                    DType,
                    "{name}: the condition is {dtype}, not bool; compare it, as in `not_equal(0)`"
                );
                promoted(inputs)
            }
            Self::SetSlice(_) => ensure_storable(name, inputs[1].dtype(), dtype)?,
            Self::Concat { .. } | Self::MatMul => promoted(inputs),
            Self::Reduce { op, .. } | Self::Scan { op, .. } => op.promote(dtype)?.result,
            Self::Segment(op) => op.promote(dtype)?.operands,
            Self::ArgReduce { .. } | Self::ArgSort { .. } | Self::SearchSorted(_) => {
                real(promoted(inputs)).map(|_| DType::I64)?
            }
            Self::Positions { .. } => ensure_indices(name, dtype).map(|()| DType::I64)?,
            Self::Take { .. } => ensure_indices(name, inputs[1].dtype()).map(|()| dtype)?,
            Self::IndexAdd { .. } => {
                ensure_indices(name, inputs[1].dtype())?;
                ensure_storable(name, inputs[2].dtype(), dtype)?
            }
            _ => dtype,
        })
    }
}

/// Checks the number of operands that `op` was given.
#[inline]
pub fn ensure_arity(op: &str, given: usize, due: RangeInclusive<usize>) -> Result<()> {
    let (least, most) = due.into_inner();
    let more = if most > least { " or more" } else { "" };
    ensure!(given >= least, Value, "{op}: it has {given} operands, not {least}{more}");
    ensure!(given <= most, Value, "{op}: it has {given} operands, but takes at most {most}");
    Ok(())
}

fn ensure_axis(axis: usize, shape: &Shape) -> Result<()> {
    ensure!(axis < shape.len(), Axis, "shape {shape} has no axis {axis}");
    Ok(())
}

fn ensure_stretches(shape: &Shape, target: &Shape) -> Result<()> {
    let fits = shape == target || shape.broadcast(target)? == *target;
    ensure!(fits, Shape, "shape {shape} does not stretch to {target}");
    Ok(())
}

/// The number of runs that offsets of this shape and dtype mark off.
pub fn runs_of(offsets: &Shape, dtype: DType) -> Result<usize> {
    ensure!(dtype.is_integer(), DType, "offsets are {dtype}, not integers");
    match **offsets {
        [len] if len > 0 => Ok(len - 1),
        _ => bail!(Shape, "offsets of shape {offsets} are not one for each bag and one more"),
    }
}

fn ensure_indices(op: &str, dtype: DType) -> Result<()> {
    let advice = if dtype == DType::Bool { "use `masked_select`" } else { "`cast` them" };
    ensure!(dtype.is_integer(), DType, "{op}: indices must be integers, not {dtype}; {advice}");
    Ok(())
}

/// Writing may round a value, but not drop its fraction or imaginary part.
fn ensure_storable(op: &str, value: DType, target: DType) -> Result<DType> {
    ensure!(
        value.kind() <= target.kind(),
        DType,
        "{op}: {value} values do not fit an array of {target}; `cast` one of them"
    );
    Ok(target)
}

impl Type {
    /// Checks that a result of type `value` can be written over an array of this type.
    pub fn ensure_holds(&self, op: &str, value: &Self) -> Result<()> {
        self.device.ensure_same(&value.device, op)?;
        ensure!(
            self.shape == value.shape,
            Shape,
            "{op}: the result has shape {}, but is to be written to {}",
            value.shape,
            self.shape
        );
        ensure_storable(op, value.dtype, self.dtype).map(drop)
    }
}

/// Whether two shapes have equally many elements.
fn have_one_size(old: &[usize], new: &[usize]) -> bool {
    let size = |shape: &[usize]| shape.iter().try_fold(1, |size, &len| len.checked_mul(size));
    if let (Some(old), Some(new)) = (size(old), size(new)) {
        return old == new;
    }
    if old.contains(&0) || new.contains(&0) {
        return old.contains(&0) && new.contains(&0);
    }
    // A sparse array or a loop's output can have more than an integer counts: cancel common factors.
    let mut rest = new.to_vec();
    let cancels = |&len: &usize| {
        rest.iter_mut().fold(len, |len, other| {
            let (mut common, mut remainder) = (len, *other);
            while remainder > 0 {
                (common, remainder) = (remainder, common % remainder);
            }
            *other /= common;
            len / common
        }) == 1
    };
    old.iter().all(cancels) && rest.iter().all(|&len| len == 1)
}

fn sliced_shape(shape: &Shape, spans: &[Span]) -> Result<Shape> {
    ensure_spans(shape, spans).map(|()| spans.iter().map(|span| span.len).collect())
}

fn ensure_spans(shape: &Shape, spans: &[Span]) -> Result<()> {
    ensure!(spans.len() == shape.len(), Shape, "{} spans do not suit shape {shape}", spans.len());
    for (axis, (&Span { start, step, len }, &whole)) in spans.iter().zip(&**shape).enumerate() {
        let last = || start as i128 + step as i128 * (len as i128 - 1);
        let fits = match len {
            0 => (start, step) == (0, 1),
            1 => start < whole && step == 1,
            _ => start < whole && len <= whole && step != 0 && (0..whole as i128).contains(&last()),
        };
        ensure!(fits, Index, "[{start}, {step}, {len}] is no span of axis {axis} of {shape}");
    }
    Ok(())
}

fn concat_shape(inputs: &[impl Typed], axis: usize) -> Result<Shape> {
    let first = inputs[0].shape();
    ensure_axis(axis, first)?;
    let mut len = 0_usize;
    for (position, shape) in inputs.iter().map(Typed::shape).enumerate() {
        ensure!(
            shape.len() == first.len() && first.clone().with(axis, shape[axis]) == *shape,
            Shape,
            "array {position} has shape {shape}, which differs from {first} off axis {axis}"
        );
        len = len.saturating_add(shape[axis]);
    }
    Ok(first.clone().with(axis, len))
}

fn reduced_shape(shape: &Shape, op: ReduceOp, axes: &[usize], keep: bool) -> Result<Shape> {
    ensure!(axes.is_sorted_by(|a, b| a < b), Axis, "the axes {axes:?} do not ascend");
    axes.last().map_or(Ok(()), |&last| ensure_axis(last, shape))?;
    if let (None, Some(axis)) = (op.identity(), axes.iter().find(|&&axis| shape[axis] == 0)) {
        bail!(Empty, "axis {axis} of shape {shape} has no elements to choose from");
    }
    let len = |(axis, &len)| if axes.contains(&axis) { keep.then_some(1) } else { Some(len) };
    Ok(shape.iter().enumerate().filter_map(len).collect())
}

/// The shape of a matrix product.
pub fn matmul_shape(lhs: &[usize], rhs: &[usize]) -> Result<Shape> {
    let shapes = format_args!("shapes {} and {}", Tuple(lhs), Tuple(rhs));
    let (lhs_batch, rows, inner) = match lhs {
        [] => bail!(Shape, "{shapes} include a 0-d array; use `*`"),
        [inner] => (&[][..], None, inner),
        [batch @ .., rows, inner] => (batch, Some(rows), inner),
    };
    let (rhs_batch, rhs_inner, columns) = match rhs {
        [] => bail!(Shape, "{shapes} include a 0-d array; use `*`"),
        [inner] => (&[][..], inner, None),
        [batch @ .., inner, columns] => (batch, inner, Some(columns)),
    };
    ensure!(inner == rhs_inner, Shape, "{shapes} have inner lengths {inner} and {rhs_inner}");
    let batch = broadcast_shapes(&[lhs_batch, rhs_batch])
        .map_err(|error| error.context(format_args!("the batches of {shapes}")))?;
    Ok(batch.iter().chain(rows).chain(columns).copied().collect())
}

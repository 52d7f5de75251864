//! Elementwise primitives, into a new array or over an existing one.

use smallvec::SmallVec;
use tenuis_core::backend::{Promotion, element_count};
use tenuis_core::device::{Domain, Input, Interval, MapFn};
use tenuis_core::kernel::{Layout, Storage, Stored};
use tenuis_core::{BinaryOp, DType, Device, Result, Scalar, UnaryOp};

use super::{check_on_device, close_checks_for};
use crate::Dense;
use crate::cpu::kernels;
use crate::cpu::map::{is_small_pair, small_pair};
use crate::primitive::{MapArgs, Primitive, Type, binary_compute};

/// Runs the map kernel into a new array.
#[inline]
pub(crate) fn map(
    function: MapFn,
    compute: DType,
    inputs: &[Input],
    result: Type,
) -> Result<Dense> {
    let mut out =
        Storage::scratch_bytes(result.dtype, element_count(&result.shape)?, &result.device)?;
    let layout = Layout::contiguous(result.shape);
    write(function, compute, inputs, &mut out, &layout)?;
    Ok(Dense::from_parts(out, layout))
}

/// Runs the map kernel over part of some storage.
#[inline]
pub(super) fn write(
    function: MapFn,
    compute: DType,
    inputs: &[Input],
    out: &mut Storage,
    layout: &Layout,
) -> Result<()> {
    if layout.size() == 0 {
        return Ok(());
    }
    kernels(out.device()).map(function, compute, inputs, out, layout)
}

pub(super) fn full(result: Type, value: Scalar) -> Result<Dense> {
    let is_all_zero_bits = value.is_zero() && f64::from_scalar(value).is_sign_positive();
    if is_all_zero_bits && result.device.is_cpu() {
        let zeros = Storage::zeros(result.dtype, element_count(&result.shape)?)?;
        return Ok(Dense::from_storage(zeros, result.shape));
    }
    map(MapFn::Identity, result.dtype, &[Input::Scalar(value)], result)
}

/// The most frequent operation of all. On small arrays the general bookkeeping would take longer
/// than the arithmetic.
pub(super) fn binary(op: BinaryOp, lhs: &Dense, rhs: &Dense) -> Result<Dense> {
    let (dtype, whole, row) = (lhs.dtype(), lhs.layout(), rhs.layout());
    let is_plain = dtype == rhs.dtype()
        && [lhs, rhs].iter().all(|x| x.is_contiguous() && x.device().is_cpu())
        && is_small_pair(whole.size() * dtype.size(), row.size() * dtype.size())
        && lhs.ndim() >= rhs.ndim()
        && lhs.shape().iter().rev().zip(rhs.shape().iter().rev()).all(|(a, b)| a == b);
    match op.promote(dtype) {
        Ok(Promotion { operands, result }) if is_plain && binary_compute(op, operands) == dtype => {
            let layout = whole.packed();
            let mut out = Storage::scratch(result, whole.size(), &Device::cpu())?;
            small_pair(op, dtype, lhs.flat().as_slice(), rhs.flat().as_slice(), out.as_mut_slice());
            Ok(Dense::from_parts(out, layout))
        }
        _ => super::evaluate(&Primitive::Binary(op), &[lhs, rhs]),
    }
}

pub(super) fn evaluate(op: &Primitive, inputs: &[&Dense], result: Type) -> Result<Dense> {
    use UnaryOp::{Conj, Real};
    if matches!(op, Primitive::Unary(Conj | Real)) && !inputs[0].dtype().is_complex() {
        return Ok(inputs[0].clone());
    }
    let args = checked_args(op, inputs)?;
    map(args.function, args.compute, &inputs_of(&args, as_inputs(inputs)), result)
}

/// Replaces `target` by the function of `before…, target, after…`, which has its shape.
pub(super) fn overwrite(
    target: &mut Dense,
    args: &MapArgs,
    before: &[&Dense],
    after: &[&Dense],
) -> Result<()> {
    let inputs = inputs_of(args, as_inputs(before).chain([Input::Output]).chain(as_inputs(after)));
    let (out, layout) = target.view_mut()?;
    write(args.function, args.compute, &inputs, out, layout)
}

impl Dense {
    /// Writes a function of `x` over this array, as NumPy's `out=` does, allocating nothing.
    ///
    /// # Errors
    /// As the function, and if the result has another shape or a higher kind of dtype.
    pub fn set_unary(&mut self, op: UnaryOp, x: &Self) -> Result<()> {
        self.set_result(&Primitive::Unary(op), &[x])
    }

    /// Writes a function of two arrays over this one, as NumPy's `out=` does, allocating nothing.
    ///
    /// ```
    /// # use tenuis_dense::{BinaryOp, prelude::*};
    /// let (column, row) = (Dense::new([[10], [20]])?, Dense::new([1, 2])?);
    /// let mut out = Dense::zeros([2, 2], DType::I32)?;
    /// out.set_binary(BinaryOp::Add, &column, &row)?;
    /// assert_eq!(out, Dense::new([[11, 12], [21, 22]])?);
    /// # Ok::<(), tenuis_dense::Error>(())
    /// ```
    ///
    /// # Errors
    /// As the function, and if the result has another shape or a higher kind of dtype.
    pub fn set_binary(&mut self, op: BinaryOp, lhs: &Self, rhs: &Self) -> Result<()> {
        self.set_result(&Primitive::Binary(op), &[lhs, rhs])
    }

    fn set_result(&mut self, op: &Primitive, inputs: &[&Self]) -> Result<()> {
        Type::of(self).ensure_holds(op.name(), &op.type_for(inputs)?)?;
        let args = checked_args(op, inputs).map_err(|error| error.context(op.name()))?;
        close_checks_for(Some(self), inputs)?;
        let inputs = inputs_of(&args, as_inputs(inputs));
        let (out, layout) = self.view_mut()?;
        write(args.function, args.compute, &inputs, out, layout)
    }
}

/// The call for a primitive that has passed its type rule, unless the operands' values forbid it.
pub(super) fn checked_args(op: &Primitive, operands: &[&Dense]) -> Result<MapArgs> {
    let dtypes: SmallVec<[_; 3]> = operands.iter().map(|x| x.dtype()).collect();
    let args = MapArgs::new(op, &dtypes)?;
    if args.is_integer_power() {
        const EXPONENTS: Interval = Interval {
            low: 0.0,
            high: f64::MAX,
            complaint: ["an integer to the power ", " is no integer; `cast` the base"],
        };
        let exponents = operands[operands.len() - 1];
        let least = match args.exponent() {
            Some(exponent) => exponent,
            None if check_on_device("pow", exponents, Domain::Within(&EXPONENTS))? => 0,
            None => least(exponents)?,
        };
        if least < 0 {
            return Err(EXPONENTS.error(least as f64));
        }
    }
    Ok(args)
}

fn least(integers: &Dense) -> Result<i64> {
    if integers.layout().size() == 0 { Ok(0) } else { integers.min(..)?.cast(DType::I64)?.item() }
}

/// The inputs of the map kernel: the arrays, with the call's scalar among them.
#[inline]
fn inputs_of<'a>(
    args: &MapArgs,
    arrays: impl Iterator<Item = Input<'a>>,
) -> SmallVec<[Input<'a>; 3]> {
    let mut inputs: SmallVec<_> = arrays.collect();
    if let Some((position, scalar)) = args.scalar {
        inputs.insert(position, Input::Scalar(scalar));
    }
    inputs
}

#[inline]
pub(crate) fn as_inputs<'a>(arrays: &[&'a Dense]) -> impl Iterator<Item = Input<'a>> {
    arrays.iter().map(|array| Input::Array(array.view()))
}

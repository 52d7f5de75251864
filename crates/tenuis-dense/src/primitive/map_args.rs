//! The arguments with which the map kernel computes an elementwise primitive.

use tenuis_core::device::MapFn;
use tenuis_core::kernel::Stored;
use tenuis_core::{BinaryOp, DType, Result, Scalar, UnaryOp};

use super::Primitive;

/// The arguments of the map kernel, less its arrays.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MapArgs {
    pub(crate) function: MapFn,
    pub(crate) compute: DType,
    /// A scalar operand, and its position among the inputs.
    pub(crate) scalar: Option<(usize, Scalar)>,
}

impl MapArgs {
    /// The arguments for an elementwise primitive that has passed its type rule on these dtypes.
    pub(crate) fn new(op: &Primitive, operands: &[DType]) -> Result<Self> {
        let dtype = operands.iter().copied().fold(DType::Bool, DType::promote);
        let args = |function, compute| Self { function, compute, scalar: None };
        Ok(match *op {
            Primitive::Cast(to) => args(MapFn::Identity, to),
            Primitive::Root(2.0) => Self::new(&Primitive::Unary(UnaryOp::Sqrt), operands)?,
            Primitive::Root(p) => {
                let (op, scalar) = (BinaryOp::Pow, p.recip().into());
                Self::new(&Primitive::WithScalar { op, scalar, reversed: false }, operands)?
            }
            // In `u8`, the seven other bits would be flipped too.
            Primitive::Unary(UnaryOp::BitwiseNot) if dtype == DType::Bool => {
                args(MapFn::Unary(UnaryOp::LogicalNot), dtype)
            }
            Primitive::Unary(op) => {
                let operands = op.promote(dtype)?.operands;
                args(MapFn::Unary(op), compute_dtype(operands, op == UnaryOp::LogicalNot))
            }
            // In `u8`, true + true would reach an output of another dtype as 2.
            Primitive::Binary(BinaryOp::Add) if dtype == DType::Bool => {
                args(MapFn::Binary(BinaryOp::LogicalOr), dtype)
            }
            Primitive::Binary(op) => {
                let compute = binary_compute(op, op.promote(dtype)?.operands);
                args(MapFn::Binary(op), holding_integers(op, compute, operands))
            }
            Primitive::WithScalar { op, scalar, reversed } => {
                let is_comparison = op.promote(DType::I64)?.result == DType::Bool;
                let scalar = match scalar {
                    // Not even `f64` tells large integers apart.
                    Scalar::Float(whole)
                        if is_comparison && dtype.is_integer() && scalar.fits(DType::I64) =>
                    {
                        Scalar::Int(whole as i64)
                    }
                    _ => scalar,
                };
                let promoted = op.promote_with(dtype, scalar)?.operands;
                // A short integer fits `f32`, but the number that it is compared with may not.
                let whole = if is_comparison && !dtype.is_inexact() { DType::I64 } else { dtype };
                let promoted = holding_integers(op, promoted, &[whole]);
                let compute = binary_compute(op, promoted);
                // `halves * 65536` needs the number whole, but `halves == 0.1` needs it rounded.
                let is_arithmetic = op.promote(promoted)?.result.is_float();
                let rounded = scalar.cast(if is_arithmetic { compute } else { promoted });
                match (op, reversed, simple_power(scalar, compute)) {
                    (BinaryOp::Pow, false, Some(function)) => args(function, compute),
                    _ => Self {
                        scalar: Some((usize::from(!reversed), rounded)),
                        ..args(MapFn::Binary(op), compute)
                    },
                }
            }
            _ => args(MapFn::Select, dtype),
        })
    }

    /// The arguments, if `op` is elementwise and has a result for any values of these dtypes.
    pub(crate) fn infallible(op: &Primitive, operands: &[DType]) -> Option<Self> {
        use Primitive::{Binary, Cast, Root, Select, Unary, WithScalar};
        if !matches!(op, Unary(_) | Binary(_) | WithScalar { .. } | Select | Root(_) | Cast(_)) {
            return None;
        }
        Self::new(op, operands).ok().filter(|args| {
            !args.is_integer_power() || args.exponent().is_some_and(|exponent| exponent >= 0)
        })
    }

    /// Whether a negative exponent is an error.
    pub(crate) fn is_integer_power(&self) -> bool {
        self.function == MapFn::Binary(BinaryOp::Pow) && self.compute.is_integer()
    }

    /// The exponent of an integer power, if it is a scalar.
    pub(crate) fn exponent(&self) -> Option<i64> {
        self.scalar.filter(|&(position, _)| position == 1).map(|(_, value)| i64::from_scalar(value))
    }
}

/// The function that a power is, as in NumPy and PyTorch.
fn simple_power(exponent: Scalar, compute: DType) -> Option<MapFn> {
    let Scalar::Complex(exponent) = exponent.cast(DType::C128) else { return None };
    Some(match (exponent.re, exponent.im, compute.is_float()) {
        (1.0, 0.0, true) => MapFn::Identity,
        (2.0, 0.0, _) => MapFn::Unary(UnaryOp::Square),
        (-1.0, 0.0, true) => MapFn::Unary(UnaryOp::Reciprocal),
        (0.5, 0.0, true) => MapFn::Unary(UnaryOp::Sqrt),
        (-0.5, 0.0, true) => MapFn::Unary(UnaryOp::Rsqrt),
        _ => return None,
    })
}

/// `compute`, or its double where rounding an integer operand first would change the result by more
/// than its last digit: two time stamps that are a minute apart are one `f32`.
fn holding_integers(op: BinaryOp, compute: DType, operands: &[DType]) -> DType {
    let is_relative = matches!(op, BinaryOp::Mul | BinaryOp::Div | BinaryOp::Atan2 | BinaryOp::Pow);
    let is_long = |dtype: &DType| matches!(dtype, DType::I32 | DType::I64);
    let rounds = compute.is_inexact() && !is_relative && operands.iter().any(is_long);
    if rounds { compute.promote(DType::F64) } else { compute }
}

/// A dtype that keeps the order of the values of both.
pub(crate) fn comparison_dtype(a: DType, b: DType) -> DType {
    let common = a.promote(b);
    if a == b { common } else { holding_integers(BinaryOp::Less, common.widened(), &[a, b]) }
}

#[inline]
pub(crate) fn binary_compute(op: BinaryOp, operands: DType) -> DType {
    use BinaryOp::{LogicalAnd, LogicalOr, LogicalXor};
    compute_dtype(operands, matches!(op, LogicalAnd | LogicalOr | LogicalXor))
}

/// Kernels do the arithmetic of halves in `f32`, and that of `bool` in `u8`.
#[inline]
fn compute_dtype(operands: DType, is_logical: bool) -> DType {
    if operands == DType::Bool && !is_logical { DType::U8 } else { operands.widened() }
}

//! Functions of each element. In MXNet all keep their operands' dtype, comparisons too.

use tenuis_autograd::prelude::*;
use tenuis_core::{BinaryOp, Scalar, UnaryOp, ensure};
use tenuis_dense::backend::{Backend, Primitive};

use super::Converter::{self, *};
use super::Table;
use crate::Symbol;
use crate::mxnet::call::{OperatorCall, ensure_shape};

/// What the second operand of a function is.
#[derive(Clone, Copy)]
pub(in crate::mxnet) enum Form {
    Alike,
    Broadcast,
    Number,
    /// A number that stands on the left.
    Reversed,
}

#[rustfmt::skip]
const UNARY: &[(&str, UnaryOp)] = {
    use UnaryOp::*;
    &[
        ("negative", Neg), ("abs", Abs), ("sign", Sign), ("square", Square), ("relu", Relu),
        ("ceil", Ceil), ("floor", Floor), ("trunc fix", Trunc), ("sqrt", Sqrt), ("rsqrt", Rsqrt),
        ("reciprocal", Reciprocal), ("exp", Exp), ("expm1", Expm1), ("log", Log), ("log1p", Log1p),
        ("log2", Log2), ("log10", Log10), ("sin", Sin), ("cos", Cos), ("tan", Tan),
        ("arcsin", Asin), ("arccos", Acos), ("arctan", Atan), ("sinh", Sinh), ("cosh", Cosh),
        ("tanh", Tanh), ("arcsinh", Asinh), ("arccosh", Acosh), ("arctanh", Atanh),
        ("degrees", Rad2Deg), ("radians", Deg2Rad), ("sigmoid", Sigmoid), ("erf", Erf),
        ("erfinv", Erfinv), ("gammaln", Lgamma), ("logical_not", LogicalNot),
    ]
};

/// The names of each form. Those with capitals are in files from before 0.9.
#[rustfmt::skip]
const BINARY: &[(BinaryOp, [&str; 4])] = {
    use BinaryOp::*;
    &[
        (Add, ["elemwise_add _plus _Plus", "broadcast_add broadcast_plus", "_plus_scalar _PlusScalar", ""]),
        (Sub, ["elemwise_sub _sub _minus _Minus", "broadcast_sub broadcast_minus", "_minus_scalar _MinusScalar", "_rminus_scalar _RMinusScalar"]),
        (Mul, ["elemwise_mul _mul _Mul", "broadcast_mul", "_mul_scalar _MulScalar", ""]),
        (Div, ["elemwise_div _div _Div", "broadcast_div", "_div_scalar _DivScalar", "_rdiv_scalar _RDivScalar"]),
        (Remainder, ["_mod", "broadcast_mod", "_mod_scalar", "_rmod_scalar"]),
        (Pow, ["_power _Power", "broadcast_power", "_power_scalar _PowerScalar", "_rpower_scalar _RPowerScalar"]),
        (Maximum, ["_maximum _Maximum", "broadcast_maximum", "_maximum_scalar _MaximumScalar", ""]),
        (Minimum, ["_minimum _Minimum", "broadcast_minimum", "_minimum_scalar _MinimumScalar", ""]),
        (Equal, ["_equal", "broadcast_equal", "_equal_scalar", ""]),
        (NotEqual, ["_not_equal", "broadcast_not_equal", "_not_equal_scalar", ""]),
        (Less, ["_lesser", "broadcast_lesser", "_lesser_scalar", ""]),
        (LessEqual, ["_lesser_equal", "broadcast_lesser_equal", "_lesser_equal_scalar", ""]),
        (Greater, ["_greater", "broadcast_greater", "_greater_scalar", ""]),
        (GreaterEqual, ["_greater_equal", "broadcast_greater_equal", "_greater_equal_scalar", ""]),
        (LogicalAnd, ["_logical_and", "broadcast_logical_and", "_logical_and_scalar", ""]),
        (LogicalOr, ["_logical_or", "broadcast_logical_or", "_logical_or_scalar", ""]),
        (LogicalXor, ["_logical_xor", "broadcast_logical_xor", "_logical_xor_scalar", ""]),
    ]
};

pub(super) fn functions() -> impl Iterator<Item = (&'static str, Converter)> {
    const FORMS: [Form; 4] = [Form::Alike, Form::Broadcast, Form::Number, Form::Reversed];
    let forms = |&(op, names): &(BinaryOp, [&'static str; 4])| {
        names.into_iter().zip(FORMS.map(|form| Binary(op, form)))
    };
    UNARY.iter().map(|&(names, op)| (names, Unary(op))).chain(BINARY.iter().flat_map(forms))
}

pub(super) const TABLE: Table = &[
    ("_copy identity", One(|c| c.x().cloned())),
    ("BlockGrad stop_gradient", One(|c| Ok(c.x()?.detach()))),
    ("Cast cast amp_cast", One(|c| c.x()?.cast(c.need("dtype")?))),
    ("cast_storage", One(|c| c.x()?.to_format(format(c, "stype")?.ok_or(c.refusal("stype"))?))),
    ("round", One(|c| rounded(c.x()?, Symbol::sign))),
    ("rint", One(|c| rounded(c.x()?, |x| x.sign()?.minimum(0)))),
    ("cbrt", One(|c| cube_root(c.x()?))),
    ("rcbrt", One(|c| cube_root(c.x()?)?.reciprocal())),
    ("softsign", One(|c| softsign(c.x()?))),
    (
        "hard_sigmoid",
        One(|c| c.x()?.try_mul(c.or("alpha", 0.2)?)?.try_add(c.or("beta", 0.5)?)?.clamp(0, 1)),
    ),
    ("smooth_l1", One(smooth_l1)),
    ("clip", One(|c| c.x()?.clamp(number(c, "a_min")?, number(c, "a_max")?))),
    (
        "_contrib_div_sqrt_dim",
        One(|c| {
            let x = c.x()?;
            let len = super::creation::counted(x.shape().last().copied().unwrap_or(1), x)?;
            x.try_div(len.cast(DType::F64)?.sqrt()?.cast(x.dtype().inexact())?)
        }),
    ),
    (
        "add_n ElementWiseSum",
        One(|c| {
            c.operands().iter().skip(1).try_fold(c.x()?.clone(), |sum, term| {
                ensure_shape("term", term, sum.shape())?;
                sum.try_add(term)
            })
        }),
    ),
    ("where", One(choose)),
];

/// A storage type.
pub(super) fn format(c: &OperatorCall<'_>, key: &str) -> Result<Option<Format>> {
    Ok(Some(match c.get(key)? {
        None => return Ok(None),
        Some("default") => Format::Dense,
        Some("csr") => Format::Csr,
        Some("row_sparse") => Format::RowSparse,
        Some(_) => return Err(c.refusal(key)),
    }))
}

/// An attribute that takes the dtype of the first operand.
fn number(c: &OperatorCall<'_>, key: &str) -> Result<Scalar> {
    let (value, dtype) = (Scalar::Float(c.need(key)?), c.x()?.dtype());
    Ok(if dtype.is_float() { value } else { value.cast(dtype) })
}

pub(super) fn binary(c: &OperatorCall<'_>, op: BinaryOp, form: Form) -> Result<Symbol> {
    let (x, dtype) = (c.x()?, c.x()?.dtype());
    let is_special = op == BinaryOp::Remainder || (op == BinaryOp::Div && dtype.is_integer());
    let result = if let Form::Alike | Form::Broadcast = form {
        let y = c.operand(1)?;
        ensure!(y.dtype() == dtype, DType, "its inputs are {dtype} and {}", y.dtype());
        if let Form::Alike = form {
            ensure_shape("second input", y, x.shape())?;
        }
        if is_special { divided(op, x, y) } else { x.binary(op, y) }
    } else {
        c.accept("is_int");
        let (value, is_reversed) = (number(c, "scalar")?, matches!(form, Form::Reversed));
        let y = || Symbol::full([], value, (dtype, c.device));
        match (is_special, is_reversed) {
            (false, false) => x.binary(op, value),
            (false, true) => x.binary_reversed(op, value),
            (true, false) => divided(op, x, &y()?),
            (true, true) => divided(op, &y()?, x),
        }
    };
    result?.cast(dtype)
}

/// MXNet's remainder by 0 is 0, and its quotient of integers rounds towards 0.
fn divided(op: BinaryOp, x: &Symbol, y: &Symbol) -> Result<Symbol> {
    if op == BinaryOp::Remainder {
        return y.equal(0)?.if_else(0, x.remainder(y)?);
    }
    x.abs()?.floor_divide(y.abs()?)?.try_mul(x.sign()?.try_mul(y.sign()?)?)
}

/// The nearest whole number. At a tie, `step` says how far it is from the one towards 0.
fn rounded(x: &Symbol, step: fn(&Symbol) -> Result<Symbol>) -> Result<Symbol> {
    let whole = x.trunc()?;
    x.try_sub(&whole)?.abs()?.equal(0.5)?.if_else(whole.try_add(step(x)?)?, x.round()?)
}

fn cube_root(x: &Symbol) -> Result<Symbol> {
    x.abs()?.pow(1.0 / 3.0)?.try_mul(x.sign()?)
}

pub(super) fn softsign(x: &Symbol) -> Result<Symbol> {
    x.try_div(x.abs()?.try_add(1)?)
}

fn smooth_l1(c: &OperatorCall<'_>) -> Result<Symbol> {
    let (size, curvature) = (c.x()?.abs()?, c.or("scalar", 1.0_f64)?.powi(2));
    let near = size.square()?.try_mul(0.5 * curvature)?;
    size.greater(curvature.recip())?.if_else(size.try_sub(0.5 / curvature)?, near)
}

/// A condition with one axis chooses whole rows.
fn choose(c: &OperatorCall<'_>) -> Result<Symbol> {
    let (mut flags, yes, no) = (c.x()?.not_equal(0)?, c.operand(1)?, c.operand(2)?);
    ensure_shape("third input", no, yes.shape())?;
    if flags.ndim() == 1 && yes.ndim() > 1 {
        flags = super::indexing::along(&flags, 0, yes)?;
    }
    // MXNet gives a dense result for any formats.
    Symbol::apply(Primitive::Select, &[&flags, yes, no])
}

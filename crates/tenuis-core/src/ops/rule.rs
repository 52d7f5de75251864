//! The dtype columns of the tables.

use std::fmt::Display;

use crate::{DType, Result, bail};

/// Which dtypes an operation takes.
#[derive(Clone, Copy)]
pub(super) enum Takes {
    Any,
    /// All but `bool`.
    Numbers,
    /// All but the complex ones.
    Reals,
    /// Integers and `bool`.
    Bits,
    Integers,
}

/// How the result's dtype follows from the operands' common one.
#[derive(Clone, Copy)]
pub(super) enum Gives {
    /// The same.
    Same,
    /// The same, but `f32` for integers and `bool`.
    Inexact,
    /// The same, but `i64` for integers and `bool`.
    Total,
    /// The same, but real for complex.
    Part,
    /// `Inexact`, then `Part`.
    InexactPart,
    /// `bool`, from the operands as they are.
    Comparison,
    /// `bool`, from the operands as floats.
    FloatTest,
    /// `bool`, from whether the operands are non-zero.
    Logic,
}

/// The dtypes of one elementwise operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Promotion {
    /// What the operands are converted to.
    pub operands: DType,
    /// What the result has.
    pub result: DType,
}

#[inline(always)]
pub(super) fn promote(
    op: &dyn Display,
    takes: Takes,
    gives: Gives,
    dtype: DType,
) -> Result<Promotion> {
    match takes {
        Takes::Numbers if dtype == DType::Bool => {
            bail!(DType, "{op} is not defined for bool; use the logical operations, or `cast`")
        }
        Takes::Reals if dtype.is_complex() => {
            bail!(DType, "{op} is not defined for {dtype}; take `real` or `abs` first")
        }
        Takes::Bits if dtype.is_inexact() => {
            bail!(DType, "{op} takes integers and bool, not {dtype}; `cast` first")
        }
        Takes::Integers if !dtype.is_integer() => {
            bail!(DType, "{op} takes integers, not {dtype}; `cast` first")
        }
        _ => {}
    }
    let (operands, result) = match gives {
        Gives::Same => (dtype, dtype),
        Gives::Inexact => (dtype.inexact(), dtype.inexact()),
        Gives::Total => (dtype, if dtype.is_inexact() { dtype } else { DType::I64 }),
        Gives::Part => (dtype, dtype.real()),
        Gives::InexactPart => (dtype.inexact(), dtype.inexact().real()),
        Gives::Comparison => (dtype, DType::Bool),
        Gives::FloatTest => (dtype.inexact(), DType::Bool),
        Gives::Logic => (DType::Bool, DType::Bool),
    };
    Ok(Promotion { operands, result })
}

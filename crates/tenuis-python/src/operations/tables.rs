//! The operations that are rows of the tables in core, with their docs.

use pyo3::prelude::*;
use tenuis::prelude::*;
use tenuis::{BinaryOp, UnaryOp};
use tenuis_core::{binary_table, ensure, reduce_table, unary_table};

use super::operations;
use crate::args::{Ints, Number, Object, Other, axes};
use crate::call::{is_small, run};
use crate::dtype::PyDType;
use crate::operators::{self, Made};
use crate::tensor::PyTensor;
use crate::value::Value;

/// Passes on each row's docs, variant and Python name, which may be one of its aliases. `real` and
/// `imag` are properties, and `round` has a setting.
macro_rules! with_python_names {
    ($define:ident [$($done:tt)*]) => { $define! { $($done)* } };
    (
        $define:ident [$($done:tt)*]
        $(#[doc $(= $doc:tt)? $((alias $($alias:tt)*))?])*
        $op:ident $name:ident $takes:ident $gives:ident $zero:tt; $($rest:tt)*
    ) => {
        with_python_names! { @$op $name $define [$($done)*] [$($(#[doc = $doc])?)* $op] $($rest)* }
    };
    (@Real $($rest:tt)*) => { with_python_names! { @Skipped $($rest)* } };
    (@Imag $($rest:tt)*) => { with_python_names! { @Skipped $($rest)* } };
    (@Round $($rest:tt)*) => { with_python_names! { @Skipped $($rest)* } };
    (@Skipped $name:ident $define:ident $done:tt $row:tt $($rest:tt)*) => {
        with_python_names! { $define $done $($rest)* }
    };
    (@Neg $name:ident $($rest:tt)*) => { with_python_names! { @Named negative $($rest)* } };
    (@Add $name:ident $($rest:tt)*) => { with_python_names! { @Named add $($rest)* } };
    (@Sub $name:ident $($rest:tt)*) => { with_python_names! { @Named subtract $($rest)* } };
    (@Mul $name:ident $($rest:tt)*) => { with_python_names! { @Named multiply $($rest)* } };
    (@Div $name:ident $($rest:tt)*) => { with_python_names! { @Named divide $($rest)* } };
    (@$op:ident $name:ident $define:ident [$($done:tt)*] [$($row:tt)*] $($rest:tt)*) => {
        with_python_names! { $define [$($done)* $($row)* $name;] $($rest)* }
    };
}

macro_rules! unary_operations {
    ($($(#[$doc:meta])* $op:ident $name:ident;)*) => {
        /// Functions of each element.
        #[pymodule(submodule)]
        pub(crate) mod unary {
            use super::*;

            $(
                #[pyfunction]
                $(#[$doc])*
                fn $name(x: Object<'_>) -> Made<'_> {
                    operators::unary(x.0.py(), &x.0.try_borrow()?.0, UnaryOp::$op)
                }
            )*
        }

        #[pymethods]
        impl PyTensor {$(
            $(#[$doc])*
            fn $name<'py>(&self, py: Python<'py>) -> Made<'py> {
                operators::unary(py, &self.0, UnaryOp::$op)
            }
        )*}
    };
    ($($rows:tt)*) => { with_python_names! { unary_operations [] $($rows)* } };
}

macro_rules! binary_operations {
    ($($(#[$doc:meta])* $op:ident $name:ident;)*) => {
        /// Functions of two operands, which broadcast. Either may be a number.
        #[pymodule(submodule)]
        pub(crate) mod binary {
            use super::*;

            $(
                #[pyfunction]
                $(#[$doc])*
                fn $name<'py>(py: Python<'py>, x1: Other<'_>, x2: Other<'_>) -> Made<'py> {
                    of_any_two(py, BinaryOp::$op, &x1, &x2)
                }
            )*
        }

        #[pymethods]
        impl PyTensor {$(
            $(#[$doc])*
            fn $name<'py>(&self, py: Python<'py>, other: Other<'_>) -> Made<'py> {
                operators::binary(py, &self.0, BinaryOp::$op, &other, false)
            }
        )*}
    };
    ($($rows:tt)*) => { with_python_names! { binary_operations [] $($rows)* } };
}

fn of_any_two<'py>(
    py: Python<'py>,
    op: BinaryOp,
    left: &Other<'_>,
    right: &Other<'_>,
) -> Made<'py> {
    match (left, right) {
        (Other::Array(x), _) => operators::binary(py, &x.try_borrow()?.0, op, right, false),
        (_, Other::Array(y)) => operators::binary(py, &y.try_borrow()?.0, op, left, true),
        (&Other::Number(x), &Other::Number(y)) => {
            let dtype = Number(x).dtype().promote(Number(y).dtype());
            operators::binary(py, &run(py, || Value::full([], x, dtype))?, op, right, false)
        }
    }
}

macro_rules! reduce_operations {
    ($($(#[$doc:meta])* $op:ident $name:ident $takes:ident $gives:ident $empty:expr;)*) => {
        operations! {
            /// Reductions over one axis, several, or with None all.
            mod reductions;
            $($(#[$doc])* fn $name(
                x,
                axis: Option<Ints> = None,
                dtype: Option<PyDType> = None,
                out: Option<Py<PyAny>> = None,
                keepdims: bool = false,
            ) -> Value, small if is_small(&x) => {
                reduced(&x, dtype, out.is_some(), |x| x.$name(axes(axis, keepdims)))
            })*
        }
    };
}

/// A reduction in NumPy's `dtype`. NumPy's own functions pass their `out` on, even if it is None.
pub(super) fn reduced(
    x: &Value,
    dtype: Option<PyDType>,
    has_out: bool,
    reduce: impl FnOnce(&Value) -> Result<Value>,
) -> Result<Value> {
    ensure!(!has_out, Value, "`out` must be None; assign the result instead");
    match dtype {
        Some(PyDType(dtype)) => reduce(&x.cast(dtype)?)?.cast(dtype),
        None => reduce(x),
    }
}

unary_table!(unary_operations);
binary_table!(binary_operations);
reduce_table!(reduce_operations);

//! The operations that are both a function and a method of `Tensor`, family by family.
//!
//! Names and keywords are those of the Array API standard, or else NumPy's, or else the crate's.

mod algebra;
mod arrangement;
mod numbers;
mod storage;
mod tables;

pub(crate) use algebra::{matrices, products};
pub(crate) use arrangement::{indexing, shapes, sorting};
pub(crate) use numbers::{elementwise, statistics};
pub(crate) use storage::formats;
pub(crate) use tables::{binary, reductions, unary};
use tenuis::prelude::*;

use crate::value::Value;

/// The array and the axis that NumPy's `axis` means: with None, that of the flattened array.
fn along(x: &Value, axis: Option<isize>) -> Result<(Value, isize)> {
    axis.map_or_else(|| Ok((x.flatten()?, 0)), |axis| Ok((x.clone(), axis)))
}

/// Indices, which are often a list, go to the device of the tensor that they index.
fn beside(x: &Value, indices: Value) -> Result<Value> {
    if indices.device() == x.device() { Ok(indices) } else { indices.to(x.device()) }
}

/// Calls a method of a value, and on its dense array if nothing records it. A method that takes
/// several steps then passes through the layers above once.
macro_rules! on_plain {
    ($x:ident.$($call:tt)*) => {
        match $x.as_plain() {
            Some($x) => $x.$($call)*.map(Value::from),
            None => $x.$($call)*,
        }
    };
}
pub(crate) use on_plain;

/// Defines a module of functions, each of which is one call of the library. The names after
/// `exports` are classes or modules that it holds too.
///
/// A function lists its Python arguments, and its body gives the library's `Result`. The GIL is
/// released, unless a condition follows `small if`. A default is one token, or stands in brackets:
/// the stubs would not show one that had been parsed as an expression.
macro_rules! functions {
    (
        $(#[$module_doc:meta])* mod $module:ident $(exports $($export:ident),+)?;
        $($(#[$attribute:meta])* fn $name:ident($($arg:ident: $type:ty $(= $default:tt)?),* $(,)?)
            -> $result:ty $(, small if $is_small:expr =>)? $body:block)*
    ) => {
        $(#[$module_doc])*
        #[pyo3::pymodule(submodule)]
        pub(crate) mod $module {
            use super::*;
            $(#[pymodule_export] use super::{$($export),+};)?

            $(
                #[pyfunction]
                $(#[$attribute])*
                #[pyo3(signature = ($($arg $(= $default)?),*))]
                #[allow(clippy::too_many_arguments)]
                pub(crate) fn $name(py: Python<'_>, $($arg: $type),*) -> PyResult<$result> {
                    $crate::call::run_if_small(py, false $(|| $is_small)?, || $body)
                }
            )*
        }
    };
}
pub(crate) use functions;

/// [`functions!`] whose first argument is an array, and which are methods of that too.
macro_rules! operations {
    (
        $(#[$module_doc:meta])* mod $module:ident;
        $($(#[$doc:meta])*
            fn $name:ident($x:ident $(, $arg:ident: $type:ty $(= $default:tt)?)* $(,)?)
            -> $result:ty $(, small if $is_small:expr =>)? $body:block)*
    ) => {
        $crate::operations::functions! {
            $(#[$module_doc])* mod $module;
            $($(#[$doc])* fn $name($x: Value $(, $arg: $type $(= $default)?)*)
                -> $result $(, small if $is_small =>)? $body)*
        }

        #[pymethods]
        impl PyTensor {$(
            $(#[$doc])*
            #[pyo3(signature = ($($arg $(= $default)?),*))]
            #[allow(clippy::too_many_arguments)]
            fn $name(slf: &Bound<'_, Self>, $($arg: $type),*) -> PyResult<$result> {
                $module::$name(slf.py(), $crate::convert::import(slf)?, $($arg),*)
            }
        )*}
    };
}
pub(crate) use operations;

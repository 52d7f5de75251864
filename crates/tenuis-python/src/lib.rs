//! The native module of the Python package, `tenuis._native`.
//!
//! It converts arguments, results and errors, and has no arithmetic of its own. Its docs are the
//! docstrings, and the example `stubs` writes the type stubs from it.

// The operation tables are walked row by row.
#![recursion_limit = "256"]
#![allow(unused_parens, reason = "`functions!` wants them around a default")]

mod advice;
mod args;
mod buffer;
mod call;
mod caller;
mod convert;
mod create;
mod dtype;
mod edges;
mod fork;
mod gradients;
mod graph;
mod index;
mod io;
mod layouts;
#[cfg(feature = "linalg")]
mod linalg;
mod methods;
mod model;
mod nn;
mod operations;
mod operators;
mod optim;
mod random;
mod ranking;
mod settings;
mod tables;
mod tensor;
mod value;

/// The compiled part of tenuis. Import its names from `tenuis`.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::convert::{asarray, from_bfloat16_bits, from_parts};
    #[pymodule_export]
    use crate::create::{create, join};
    #[pymodule_export]
    use crate::edges::{edges, graph_layers};
    #[pymodule_export]
    use crate::fork::{after_fork_in_child, after_fork_in_parent, before_fork};
    #[pymodule_export]
    use crate::gradients::{NoGrad, PyGradients, grad, param};
    #[pymodule_export]
    use crate::graph::{control::flow, function::programs, graph};
    #[pymodule_export]
    use crate::io::io;
    #[cfg(feature = "linalg")]
    #[pymodule_export]
    use crate::linalg::linalg;
    #[pymodule_export]
    use crate::model::models;
    #[pymodule_export]
    use crate::nn::{batches::batching, layer::layers, nn};
    #[pymodule_export]
    use crate::operations::{
        binary, elementwise, formats, indexing, matrices, products, reductions, shapes, sorting,
        statistics, unary,
    };
    #[pymodule_export]
    use crate::optim::optim;
    #[pymodule_export]
    use crate::random::random;
    #[pymodule_export]
    use crate::ranking::rank;
    #[pymodule_export]
    use crate::settings::{fallback, memory};
    #[pymodule_export]
    use crate::tables::tables;
    #[pymodule_export]
    use crate::tensor::{PyTensor, Rows};

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init() -> PyResult<()> {
        crate::call::catch_warnings();
        Ok(())
    }
}

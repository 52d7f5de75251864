//! Compiles the CUDA kernels of tenuis. The build script of `tenuis-cuda` and
//! `cargo xtask gpu-build` both come here, so they share one cache and give the same kernels.
//!
//! This crate is a part of `tenuis-cuda`, and has no stable interface of its own.
//!
//! ```no_run
//! use std::path::Path;
//! use tenuis_cuda_build::{Cache, Nvcc};
//!
//! let nvcc = Nvcc::find().expect("nvcc is installed");
//! let cache = Cache::open("target/kernels".into())?;
//! for compiled in nvcc.compile_all(Path::new("cuda"), &cache)? {
//!     println!("{}: {} kernels", compiled.fatbin.display(), compiled.kernels()?.len());
//! }
//! # Ok::<(), std::io::Error>(())
//! ```

mod cache;
mod nvcc;

pub use cache::{Cache, in_parallel, run};
pub use nvcc::{Compiled, Nvcc, WATCHED_VARIABLES, home, kernel_files};

//! Training across machines, with MPI doing the transport. The `tenuis` crate offers it as
//! `tenuis::mpi`.
//!
//! A `Group` is the processes of a job, its *ranks*. Its methods are the collectives, data-parallel
//! training and checkpoints. A `ShardedTable` spreads an embedding table over them, and a
//! `ShardedGrowingTable` one that grows.
//!
//! All of it is behind the feature `mpi`, which needs an MPI library and libclang to build.
//!
//! This fits one number to samples that the ranks share out. Start it with `mpirun -n 4`.
//!
//! ```no_run
//! # #[cfg(feature = "mpi")]
//! # {
//! use tenuis_autograd::prelude::*;
//! use tenuis_optim::{Optimizer, Sgd};
//!
//! let group = tenuis_mpi::Group::world()?;
//! let samples = [1.0_f64, 2.0, 3.0, 6.0];
//! let own = group.share(&samples);
//! let x = Tensor::from_slice(own, [own.len()])?;
//!
//! let mut centre = Tensor::param(Tensor::new([0.0_f64])?);
//! let mut grads = (&x - &centre).square()?.mean(..)?.backward()?;
//! group.average_gradients(&centre, &mut grads, own.len())?;
//! Sgd::new(0.5).step([&mut centre], &grads)?;
//! assert!((centre.get::<f64>([0])? - 3.0).abs() < 1e-12);
//! # }
//! # Ok::<(), tenuis_autograd::Error>(())
//! ```

#![cfg(feature = "mpi")]

mod call;
mod checkpoint;
mod collectives;
mod data_parallel;
mod group;
mod payload;
mod reduce;
mod rows;
mod table;
mod wire;

pub use group::Group;
pub use table::{ShardedGrowingTable, ShardedTable};

//! Training across machines, with MPI doing the transport. The `tenuis` crate offers it as
//! `tenuis::mpi`.
//!
//! A `Group` is the processes of a job, its *ranks*. Its methods are the collectives, data-parallel
//! training and checkpoints. A `ShardedTable` spreads an embedding table over them.
//!
//! All of it is behind the feature `mpi`, which needs an MPI library and libclang to build.

#![cfg(feature = "mpi")]

mod call;
mod checkpoint;
mod collectives;
mod data_parallel;
mod group;
mod letter;
mod reduce;
mod rows;
mod table;
mod wire;

pub use group::Group;
pub use table::ShardedTable;

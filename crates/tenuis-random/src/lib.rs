//! Random arrays that repeat on any number of threads and any device, and their densities.
//!
//! A function such as [`normal`] describes a [`Distribution`]. Its `sample` draws with the default
//! generator, which [`seed`] sets; a [`Generator`] of one's own draws without shared state.
//!
//! ```
//! use tenuis_dense::prelude::*;
//! use tenuis_random::{Generator, gamma, poisson};
//!
//! let mut generator = Generator::new(7);
//! let rates = generator.sample(&gamma(2.0, 1.5), [4])?;
//! let counts = generator.sample(&poisson(&rates).dtype(DType::I32), [10])?;
//! assert_eq!(counts.shape(), [4, 10]);
//! # Ok::<(), tenuis_dense::Error>(())
//! ```

pub mod backend;
mod cpu;
mod defaults;
mod density;
mod distribution;
mod draw;
mod family;
mod functions;
mod generator;
mod op;
mod range;
mod shuffle;
mod stream;
mod trial;
mod zipfian;

pub use defaults::{default_generator, seed, seed_device, set_default_generator};
pub use distribution::Distribution;
pub use generator::Generator;
pub use op::Draws;
pub use rand_core;
pub use shuffle::shuffle;
pub use zipfian::{Candidates, rand_zipfian, rand_zipfian_unique};

random_functions!(tenuis_dense::Dense);

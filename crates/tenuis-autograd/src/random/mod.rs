//! Random tensors, their densities, dropout, initial weights and random sparse matrices.
//!
//! A function such as [`normal`] describes a [`Distribution`]. Its `sample` draws with the default
//! generator, which [`seed`] sets; a [`Generator`] of one's own draws without shared state. A draw is
//! a constant, and a density has gradients.
//!
//! ```
//! use tenuis_autograd::prelude::*;
//!
//! random::seed(7);
//! let mean = Tensor::param(random::randn([3])?);
//! let policy = random::normal(&mean, 0.1);
//! let actions = policy.sample([100])?;
//! let grads = policy.log_density(&actions)?.mean(..)?.backward()?;
//! assert_eq!(grads.get(&mean).map(Tensor::shape), Some(&[3][..]));
//! # Ok::<(), tenuis_autograd::Error>(())
//! ```

pub(crate) mod dropout;
mod init;
mod sparse;

pub use dropout::{dropout, dropout_with};
pub use init::{glorot_normal, glorot_uniform, he_normal, he_uniform};
pub use sparse::{sparse, sparse_with};
pub use tenuis_random::{
    Candidates, Distribution, Generator, default_generator, rand_core, rand_zipfian,
    rand_zipfian_unique, seed, seed_device, set_default_generator, shuffle,
};

tenuis_random::random_functions!(crate::Tensor);

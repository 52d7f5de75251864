//! Layers that own their parameters, and the functions that they are made of.
//!
//! A model is a struct of layers. It is generic over its value type, so one `forward` runs at once
//! on tensors and builds a graph on symbols.
//!
//! ```
//! use tenuis_autograd::prelude::*;
//! use tenuis_nn::{Dropout, Embedding, Linear, Mode, cross_entropy};
//! use tenuis_optim::{Adam, Optimizer, Parameters};
//!
//! struct Model<V = Tensor> {
//!     table: Embedding<V>,
//!     head: Linear<V>,
//! }
//! tree!(Model { table, head });
//!
//! impl<V: Ops> Model<V> {
//!     fn logits(&self, ids: &V, mode: Mode) -> Result<V> {
//!         self.head.forward(&Dropout::new(0.1).forward(&self.table.forward(ids)?, mode)?)
//!     }
//! }
//!
//! let mut model = Model { table: Embedding::new(1000, 8)?, head: Linear::new(8, 3)? };
//! let logits = model.logits(&Tensor::new([7, 42])?, Mode::Train)?;
//! let grads = cross_entropy(&logits, &Tensor::new([2, 0])?)?.backward()?;
//! Adam::new(0.01).step(model.parameters_mut(), &grads)?;
//! assert_eq!(model.named_tensors()[1].0, "head.weight");
//! # Ok::<(), tenuis_autograd::Error>(())
//! ```
//!
//! A layer's `new` makes `f32` parameters on the CPU, and draws them as PyTorch does, with the
//! default generator. [`Parameters`](tenuis_optim::Parameters) moves, casts and prints a model.

mod attention;
mod batch_norm;
mod batches;
mod contrastive;
mod convolution;
mod dropout;
mod embedding;
mod layer;
mod linear;
pub mod metrics;
mod mode;
mod norm;
mod ragged;
mod read_ahead;
mod recurrent;
mod transformer;

pub use attention::{Attend, attention};
pub use batch_norm::BatchNorm;
pub use batches::{BatchIter, Batches};
pub use contrastive::{Negatives, contrastive_loss, contrastive_losses};
pub use convolution::{Conv1d, Conv2d};
pub use dropout::Dropout;
pub use embedding::{Embedding, EmbeddingBag};
pub use linear::{Linear, Mlp};
pub use mode::Mode;
pub use norm::{LayerNorm, RmsNorm};
pub use ragged::Ragged;
pub use read_ahead::{ReadAhead, read_ahead};
pub use recurrent::{Gru, Lstm};
pub use tenuis_autograd::nn::*;
pub use transformer::{MultiHeadAttention, TransformerLayer};

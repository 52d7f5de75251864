//! Building blocks of models, written over [`Ops`](crate::Ops).

mod convolution;
mod embedding;
mod layers;
mod loss;
mod pooling;
mod reduction;
mod sampled;

pub use convolution::{Conv, PerAxis, conv_transpose1d, conv_transpose2d, conv1d, conv2d};
pub use embedding::{Bags, embedding, embedding_bag};
pub use layers::{layer_norm, linear, rms_norm};
pub use loss::{
    binary_cross_entropy_with_logits, bpr_loss, cross_entropy, huber_loss, l1_loss, mse_loss,
    weighted_cross_entropy,
};
pub use pooling::{
    Pool, avg_pool1d, avg_pool2d, global_avg_pool, global_max_pool, max_pool1d, max_pool2d,
};
pub use reduction::Loss;
pub use sampled::sampled_softmax_loss;

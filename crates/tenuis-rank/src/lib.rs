//! What a recommender needs around its model. The `tenuis` crate offers it as `tenuis::rank`.
//!
//! A [`QuantizedTable`] holds trained embeddings in 8 or 4 bits.

mod check;
mod quantized;

pub use quantized::QuantizedTable;

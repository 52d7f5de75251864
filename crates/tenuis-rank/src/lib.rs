//! What a recommender needs around its model. The `tenuis` crate offers it as `tenuis::rank`.
//!
//! | Type | Job |
//! |---|---|
//! | [`NegativeSampler`] | draws items that a user has not had, for training |
//! | [`Retrieval`] | finds the best items for each query |
//! | [`QuantizedTable`] | holds trained embeddings in 8 or 4 bits |
//!
//! Each works on any device, where its results stay.

mod check;
mod entries;
mod negatives;
mod quantized;
mod retrieval;
mod vectors;

pub use negatives::NegativeSampler;
pub use quantized::QuantizedTable;
pub use retrieval::{Best, Items, Retrieval};

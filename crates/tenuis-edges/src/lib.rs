//! Learning on graphs of nodes and edges. The `tenuis` crate offers it as `tenuis::edges`.

mod batch;
mod edges;
mod layers;
mod passing;
mod pattern;

pub use batch::GraphBatch;
pub use edges::Edges;
pub use layers::{Gat, Gcn, Gin, Sage};

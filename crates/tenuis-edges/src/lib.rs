//! Learning on graphs of nodes and edges. The `tenuis` crate offers it as `tenuis::edges`.

mod batch;
mod components;
mod edges;
mod layers;
mod list;
mod matrices;
mod normalize;
mod passing;
mod pattern;
mod sample;
mod select;

pub use batch::GraphBatch;
pub use components::Components;
pub use edges::Edges;
pub use layers::{Gat, Gcn, Gin, Sage};
pub use normalize::Normalization;
pub use sample::{NegativeEdges, NeighborSampler, Neighborhood, RandomWalks, Subgraph};

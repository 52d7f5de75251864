//! Learning on graphs of nodes and edges. The `tenuis` crate offers it as `tenuis::edges`.

mod edges;
mod pattern;

pub use edges::Edges;

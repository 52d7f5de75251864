//! Many small graphs as one.

use std::borrow::Borrow;

use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;
use tenuis_core::ensure;
use tenuis_core::kernel::reserve;

use crate::Edges;

/// Graphs side by side as one, so that a layer treats all of them in one call.
///
/// The nodes of each graph follow those of the one before. So the batch's features are those of its
/// graphs, joined by `concat`.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_edges::{Edges, GraphBatch};
/// let graphs = [Edges::new([0], [1], 2)?, Edges::new([0, 1], [2, 2], 3)?];
/// let batch = GraphBatch::join(&graphs)?;
/// assert_eq!(batch.edges().targets().to_vec::<i64>()?, [1, 4, 4]);
///
/// let x = Tensor::new([1.0, 2.0, 3.0, 4.0, 5.0])?;
/// assert_eq!(batch.pool(&x, Aggregation::Mean)?, Tensor::new([1.5, 4.0])?);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GraphBatch<V = Tensor> {
    edges: Edges<V>,
    /// From each node to its graph.
    members: Edges<V>,
}
tree!(GraphBatch { edges, members });

impl GraphBatch {
    /// Joins graphs, whose edges keep their order and their values.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if a graph is bipartite or the values' rows differ,
    /// [`Value`](tenuis_core::ErrorKind::Value) if only some have values, and
    /// [`Device`](tenuis_core::ErrorKind::Device) unless all are on one.
    pub fn join(graphs: impl IntoIterator<Item: Borrow<Edges>>) -> Result<Self> {
        let graphs = Vec::from_iter(graphs);
        named("GraphBatch::join", || join(&Vec::from_iter(graphs.iter().map(Borrow::borrow))))
    }

    /// The batch on a device.
    pub fn to(&self, device: &Device) -> Result<Self> {
        Ok(Self { edges: self.edges.to(device)?, members: self.members.to(device)? })
    }
}

fn join(graphs: &[&Edges]) -> Result<GraphBatch> {
    let device = graphs.first().map(|graph| graph.device().clone()).unwrap_or_default();
    let [mut sources, mut targets, mut owners] = [const { Vec::new() }; 3];
    for (number, graph) in graphs.iter().enumerate() {
        let (nodes, others) = (graph.source_count(), graph.target_count());
        ensure!(nodes == others, Shape, "graph {number} has {nodes} sources and {others} targets");
        ensure!(
            graph.values().is_some() == graphs[0].values().is_some(),
            Value,
            "only one of the graphs 0 and {number} has values; give them to all or to none"
        );
        graph.device().ensure_same(&device, "GraphBatch::join")?;
        let (pattern, first) = (graph.pattern()?, owners.len() as i64);
        for (all, own) in [(&mut sources, pattern.sources()), (&mut targets, pattern.targets())] {
            reserve(all, own.len())?;
            all.extend(own.iter().map(|node| first + node));
        }
        reserve(&mut owners, nodes)?;
        owners.resize(owners.len() + nodes, number as i64);
    }
    let (nodes, placed) = (owners.len(), |ids: Vec<i64>| Tensor::from(ids).to(&device));
    let mut edges = Edges::from_parts(&placed(sources)?, &placed(targets)?, [nodes; 2])?;
    let values = Vec::from_iter(graphs.iter().filter_map(|graph| graph.values()));
    if !values.is_empty() {
        edges = edges.with_values(&Tensor::concat(&values, 0)?)?;
    }
    let all = tenuis_dense::backend::iota(nodes, &device)?;
    let members = Edges::from_parts(&all, &placed(owners)?, [nodes, graphs.len()])?;
    Ok(GraphBatch { edges, members })
}

impl<V: Ops> GraphBatch<V> {
    /// The edges of all the graphs, between the batch's nodes.
    pub fn edges(&self) -> &Edges<V> {
        &self.edges
    }

    /// The number of graphs.
    pub fn count(&self) -> usize {
        self.members.target_count()
    }

    /// The number of the graph that each node is in. `x.take(owners, 0)` spreads a row for each graph
    /// over its nodes.
    pub fn owners(&self) -> &V {
        self.members.targets()
    }

    /// Combines the rows of each graph's nodes, as [`Edges::aggregate`] does those of a node's
    /// neighbours: from `[nodes, …]` to `[graphs, …]`.
    pub fn pool(&self, x: &V, how: Aggregation) -> Result<V> {
        named("pool", || {
            self.members.ensure_rows("the features", x, self.members.len(), "nodes")?;
            self.members.aggregate(x, how)
        })
    }
}

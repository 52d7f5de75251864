//! Induced subgraphs.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;
use tenuis_core::bail;
use tenuis_core::kernel::tuning::SORT_COST;
use tenuis_core::kernel::{parallel, reserve};
use tenuis_dense::Indices;
use tenuis_dense::backend::iota;

use super::numbering::Numbering;
use super::{checked_nodes, ids_on};
use crate::Edges;

/// With one node in so many, a pass over the whole list is quicker than visiting each node's edges.
const LARGE_SHARE: usize = 16;

/// What [`Edges::subgraph`] gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Subgraph {
    /// The edges between the nodes, in their order and with their values.
    pub edges: Edges,
    /// Where in the graph's list each of them stands.
    pub edge_ids: Tensor,
}

impl Edges {
    /// The edges between some nodes, of which `nodes[i]` becomes node `i`. A few nodes cost only
    /// the edges into them.
    ///
    /// # Errors
    /// [`Index`](tenuis_core::ErrorKind::Index) for a node that the graph lacks,
    /// [`Value`](tenuis_core::ErrorKind::Value) for one that is repeated, and
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if the numbers of sources and targets differ.
    pub fn subgraph(&self, nodes: impl Indices<Tensor>) -> Result<Subgraph> {
        named("subgraph", || {
            let nodes = checked_nodes(nodes, self.node_count()?)?;
            let numbering = Numbering::new(&nodes, 0)?;
            let number = numbering.lookup();
            if let Some((_, node)) = (0..).zip(&nodes).find(|&(at, &node)| number(node) != Some(at))
            {
                bail!(Value, "node {node} is listed twice; use `unique`");
            }
            let is_large = nodes.len() * LARGE_SHARE > self.target_count();
            let [edge_ids, sources, targets] = match is_large {
                true => self.among_many(&ids_on(self.device(), &[&nodes])?)?,
                false => self.among_few(&numbering)?,
            };
            let edges = Self::of_valid(sources, targets, [nodes.len(); 2])?;
            Ok(Subgraph { edges: edges.holding(self.values_at(&edge_ids)?.as_ref())?, edge_ids })
        })
    }

    /// The ids of the edges, and the new numbers of their sources and of their targets.
    fn among_many(&self, nodes: &Tensor) -> Result<[Tensor; 3]> {
        let dtype = DType::index_for(self.target_count());
        let new = iota::<Tensor>(nodes.size()?, self.device())?.cast(dtype)?;
        let numbers = Tensor::full(self.target_count(), -1, (dtype, self.device()))?;
        let numbers = numbers.scatter(nodes, &new, 0)?;
        let (sources, targets) =
            (numbers.take(self.sources(), 0)?, numbers.take(self.targets(), 0)?);
        let ids = Tensor::from(sources.minimum(&targets)?.greater_equal(0)?.flat_nonzero()?);
        let kept = |ends: Tensor| ends.take(&ids, 0)?.cast(DType::I64);
        Ok([ids.clone(), kept(sources)?, kept(targets)?])
    }

    /// The same, without a look at any other node.
    fn among_few(&self, numbering: &Numbering) -> Result<[Tensor; 3]> {
        let (pattern, nodes, number) = (self.pattern()?, numbering.nodes(), numbering.lookup());
        let sorted = pattern.by_target()?;
        let step = parallel::task_len(SORT_COST * self.len().div_ceil(sorted.nodes().max(1)));
        let runs = parallel::map(parallel::ranges(nodes.len(), step), |targets| {
            let mut found = Vec::new();
            for target in targets {
                let span = sorted.range(nodes[target] as usize);
                for (&node, &id) in sorted.neighbours[span.clone()].iter().zip(&sorted.ids[span]) {
                    if let Some(source) = number(node) {
                        reserve(&mut found, 1)?;
                        found.push([id, source, target as u32]);
                    }
                }
            }
            Ok(found)
        });
        let mut found = runs.into_iter().collect::<Result<Vec<_>>>()?.concat();
        found.sort_unstable_by_key(|&[id, ..]| id);
        let table = ids_on(self.device(), &[found.as_flattened()])?.reshape([found.len(), 3])?;
        let column = |at: usize| table.select(at, 1)?.contiguous();
        Ok([column(0)?, column(1)?, column(2)?])
    }
}

//! Pairs of nodes that no edge joins.
//!
//! A draw is a rank among the empty cells of the graph's matrix, and a search tells how many full
//! cells come before that one. Nothing is rejected, so a nearly complete graph costs no more.

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::{Generator, randint};
use tenuis_core::backend::named;
use tenuis_core::ensure;
use tenuis_dense::backend::iota;

use crate::Edges;

/// Draws edges that a graph lacks, independently, and each as likely as the others.
///
/// A loop is such an edge too. To keep loops out, give it the graph
/// [`with_self_loops`](Edges::with_self_loops).
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_edges::{Edges, NegativeEdges};
/// let graph = Edges::new([0], [1], 2)?.with_self_loops()?;
/// let negatives = NegativeEdges::new(&graph)?.sample(3)?;
/// assert_eq!(negatives.sources().to_vec::<i64>()?, [1, 1, 1]);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct NegativeEdges {
    /// For each full cell in order, how many empty ones come before it.
    empty_before: Tensor,
    counts: [usize; 2],
}

impl NegativeEdges {
    /// Sorts the edges, which may be bipartite.
    pub fn new(graph: &Edges) -> Result<Self> {
        named("NegativeEdges", || {
            let cells = graph.cells()?.unique()?.values;
            let empty_before = cells.try_sub(iota::<Tensor>(cells.size()?, graph.device())?)?;
            Ok(Self { empty_before, counts: graph.counts() })
        })
    }

    /// Draws so many, with the device's default generator.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if the graph has every edge.
    pub fn sample(&self, count: usize) -> Result<Edges> {
        self.draw(count, &mut super::default_draw(self.empty_before.device())?)
    }

    /// [`sample`](Self::sample) with a generator of one's own. It counts as one draw.
    pub fn sample_with(&self, count: usize, generator: &mut Generator) -> Result<Edges> {
        self.draw(count, &mut generator.split())
    }

    fn draw(&self, count: usize, generator: &mut Generator) -> Result<Edges> {
        named("NegativeEdges", || {
            let empty = self.counts[0] * self.counts[1] - self.empty_before.size()?;
            ensure!(empty > 0 || count == 0, Value, "the graph has every edge that it could");
            let ranks = randint(0, empty.max(1)).dtype(DType::I64).on(self.empty_before.device());
            let ranks = generator.sample(&ranks, count)?;
            let cells = self.empty_before.searchsorted(&ranks, Side::Right)?.try_add(ranks)?;
            Edges::of_cells(&cells, self.counts)
        })
    }
}

//! Random walks.
//!
//! A step waits for memory twice, for the node's edges and for the one chosen. So a run of walks
//! moves in lockstep, and each asks for its next address long before it reads there.

use std::sync::Arc;

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;
use tenuis_core::backend::named;
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::simd::prefetch;
use tenuis_dense::Indices;
use tenuis_dense::backend::Type;

use super::weights::Weights;
use super::{RUN, below, checked_nodes, default_draw};
use crate::Edges;
use crate::pattern::{Pattern, Sorted};

/// Walks along edges from source to target. A walk stays at a node that no edge leaves.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_edges::{Edges, RandomWalks};
/// let path = Edges::new([0, 1], [1, 2], 3)?;
/// let walks = RandomWalks::uniform(&path)?.sample([0, 1], 3)?;
/// assert_eq!(walks, Tensor::new([[0_i64, 1, 2, 2], [1, 2, 2, 2]])?);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RandomWalks {
    pattern: Arc<Pattern>,
    weights: Option<Arc<Weights>>,
    device: Device,
}

impl RandomWalks {
    /// Each edge out of a node is as likely as the others.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if the numbers of sources and targets differ.
    pub fn uniform(graph: &Edges) -> Result<Self> {
        named("RandomWalks", || {
            graph.node_count()?;
            let pattern = graph.pattern()?;
            pattern.by_source()?;
            Ok(Self { pattern, weights: None, device: graph.device().clone() })
        })
    }

    /// Edges are taken in proportion to their values as those are now. One of 0 is never taken.
    ///
    /// # Errors
    /// As for [`NeighborSampler::weighted`](crate::NeighborSampler::weighted).
    pub fn weighted(graph: &Edges) -> Result<Self> {
        named("RandomWalks", || {
            let walks = Self::uniform(graph)?;
            let weights = Weights::new(walks.pattern.by_source()?, &graph.weights_on_cpu()?)?;
            Ok(Self { weights: Some(Arc::new(weights)), ..walks })
        })
    }

    /// A walk from each of a vector of nodes, with the device's default generator. The result is
    /// `[starts, steps + 1]` in `i64`, and its first column has the starts.
    ///
    /// # Errors
    /// [`Index`](tenuis_core::ErrorKind::Index) for a node that the graph lacks.
    pub fn sample(&self, starts: impl Indices<Tensor>, steps: usize) -> Result<Tensor> {
        named("RandomWalks", || {
            let starts = checked_nodes(starts, self.pattern.by_source()?.nodes())?;
            self.draw(&starts, steps, default_draw(&self.device)?)
        })
    }

    /// [`sample`](Self::sample) with a generator of one's own. It counts as one draw.
    pub fn sample_with(
        &self,
        starts: impl Indices<Tensor>,
        steps: usize,
        generator: &mut Generator,
    ) -> Result<Tensor> {
        named("RandomWalks", || {
            let starts = checked_nodes(starts, self.pattern.by_source()?.nodes())?;
            self.draw(&starts, steps, generator.split())
        })
    }

    fn draw(&self, starts: &[u32], steps: usize, mut generator: Generator) -> Result<Tensor> {
        let sorted = self.pattern.by_source()?;
        let len = steps.saturating_add(1);
        let shape = [starts.len(), len].into();
        let walks =
            Dense::compute(Type { shape, dtype: DType::I64, device: Device::cpu() }, |out| {
                let runs = starts.chunks(RUN).zip(out.as_mut_slice().chunks_mut(RUN * len));
                parallel::for_each(
                    runs.map(|run| (run, generator.split())),
                    |((starts, out), own)| {
                        self.walk(sorted, starts, own, out);
                    },
                );
                Ok(())
            });
        Ok(walks?.to(&self.device)?.into())
    }

    /// Fills a row of `out` for each start.
    fn walk(&self, sorted: &Sorted, starts: &[u32], mut generator: Generator, out: &mut [i64]) {
        let (offsets, neighbours) = (&*sorted.offsets, &*sorted.neighbours);
        let len = out.len() / starts.len();
        let (mut nodes, mut next) = ([0; RUN], [None; RUN]);
        let (nodes, next) = (&mut nodes[..starts.len()], &mut next[..starts.len()]);
        for ((node, &start), row) in nodes.iter_mut().zip(starts).zip(out.chunks_exact_mut(len)) {
            (*node, row[0]) = (start as usize, start.into());
        }
        for step in 1..len {
            for (&node, next) in nodes.iter().zip(&mut *next) {
                let span = offsets[node] as usize..offsets[node + 1] as usize;
                let edge = match &self.weights {
                    None => below(&mut generator, span.len()),
                    Some(weights) => match weights.line(span.clone()) {
                        line if line.order.is_empty() => span.len(),
                        line => line.one(&mut generator) as usize,
                    },
                };
                *next = neighbours[span].get(edge).inspect(|&target| prefetch(target));
            }
            for ((node, next), row) in nodes.iter_mut().zip(&*next).zip(out.chunks_exact_mut(len)) {
                *node = next.map_or(*node, |&target| target as usize);
                row[step] = *node as i64;
                prefetch(&offsets[*node]);
            }
        }
    }
}

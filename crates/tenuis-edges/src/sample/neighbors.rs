//! Neighbours over several hops, as GraphSAGE draws them.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;
use tenuis_core::backend::named;
use tenuis_core::ensure;
use tenuis_core::kernel::simd::prefetch;
use tenuis_core::kernel::{parallel, reserve, try_collect};
use tenuis_dense::Indices;

use super::numbering::Numbering;
use super::weights::Weights;
use super::{RUN, below, checked_nodes, choose, default_draw, ids_on};
use crate::Edges;
use crate::pattern::{Pattern, Sorted};

/// Draws some of the edges into each seed, then some of those into each node that they come from,
/// and so on. A node draws once, in the hop after the one that first reaches it.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_edges::{Edges, NeighborSampler};
/// let path = Edges::new([0, 1, 2, 3], [1, 2, 3, 4], 5)?;
/// let sample = NeighborSampler::uniform(&path, [10, 10])?.sample([4])?;
/// assert_eq!(sample.nodes.to_vec::<i64>()?, [4, 3, 2]);
/// assert_eq!((sample.blocks[0].source_count(), sample.blocks[0].target_count()), (3, 2));
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct NeighborSampler {
    graph: Edges,
    pattern: Arc<Pattern>,
    fanouts: Vec<usize>,
    weights: Option<Arc<Weights>>,
    replaces: bool,
}

/// What a [`NeighborSampler`] draws.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Neighborhood {
    /// The graph's node for each of the sample's: the seeds as they were given, then the others in
    /// the order in which they were reached.
    pub nodes: Tensor,
    /// The edges for each layer of a network, renumbered, with their values. The sources of the first
    /// are all of `nodes`, and the targets of the last are the seeds. A block's targets are its first
    /// sources, and the sources of the next.
    pub blocks: Vec<Edges>,
    /// Where in the graph's list each edge of the first block stands. The edges of a later block are
    /// the first of these.
    pub edge_ids: Tensor,
}

impl NeighborSampler {
    /// The fanout that takes each of a node's edges once.
    pub const ALL: usize = usize::MAX;

    /// Draws `fanouts[0]` distinct edges into each seed, `fanouts[1]` into each new node, and so on.
    /// A node with fewer gives them all.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if the numbers of sources and targets differ.
    pub fn uniform(graph: &Edges, fanouts: impl AsRef<[usize]>) -> Result<Self> {
        named("NeighborSampler", || {
            graph.node_count()?;
            let (pattern, fanouts) = (graph.pattern()?, fanouts.as_ref().to_vec());
            pattern.by_target()?;
            Ok(Self { graph: graph.clone(), pattern, fanouts, weights: None, replaces: false })
        })
    }

    /// Draws edges in proportion to their values as those are now. One of 0 is never drawn.
    ///
    /// # Errors
    /// As for [`uniform`](Self::uniform). [`Value`](tenuis_core::ErrorKind::Value) if there are no
    /// values, or one is negative or not finite, and [`Shape`](tenuis_core::ErrorKind::Shape) or
    /// [`DType`](tenuis_core::ErrorKind::DType) unless they are a real vector.
    pub fn weighted(graph: &Edges, fanouts: impl AsRef<[usize]>) -> Result<Self> {
        named("NeighborSampler", || {
            let sampler = Self::uniform(graph, fanouts)?;
            let weights = Weights::new(sampler.pattern.by_target()?, &graph.weights_on_cpu()?)?;
            Ok(Self { weights: Some(Arc::new(weights)), ..sampler })
        })
    }

    /// Draws independently, so that an edge may come again, and a node with any gets the whole fanout.
    #[must_use]
    pub fn with_replacement(self) -> Self {
        Self { replaces: true, ..self }
    }

    /// Draws around a vector of nodes, with the device's default generator.
    ///
    /// # Errors
    /// [`Index`](tenuis_core::ErrorKind::Index) for a node that the graph lacks.
    pub fn sample(&self, seeds: impl Indices<Tensor>) -> Result<Neighborhood> {
        named("NeighborSampler", || {
            let seeds = checked_nodes(seeds, self.graph.target_count())?;
            self.draw(&seeds, default_draw(self.graph.device())?)
        })
    }

    /// [`sample`](Self::sample) with a generator of one's own. It counts as one draw.
    pub fn sample_with(
        &self,
        seeds: impl Indices<Tensor>,
        generator: &mut Generator,
    ) -> Result<Neighborhood> {
        named("NeighborSampler", || {
            self.draw(&checked_nodes(seeds, self.graph.target_count())?, generator.split())
        })
    }

    fn draw(&self, seeds: &Dense, mut generator: Generator) -> Result<Neighborhood> {
        let (sorted, device) = (self.pattern.by_target()?, self.graph.device());
        let (mut numbering, mut drawn) = (Numbering::of(seeds.as_slice()?)?, Drawn::default());
        // After each hop: how many edges, sources and targets there are.
        let (mut sizes, mut done) = (Vec::new(), 0);
        for &fanout in &self.fanouts {
            let (known, before) = (numbering.nodes.len(), drawn.ids.len());
            let hop = Hop { sampler: self, sorted, fanout };
            hop.add(&numbering.nodes, done..known, &mut generator, &mut drawn)?;
            numbering.renumber(&mut drawn.sources[before..], sorted.nodes())?;
            sizes.push((drawn.ids.len(), [numbering.nodes.len(), known]));
            done = known;
        }
        let (sources, targets) = (ids_on(device, &drawn.sources)?, ids_on(device, &drawn.targets)?);
        let edge_ids = ids_on(device, &drawn.ids)?;
        let values = self.graph.values_at(&edge_ids)?;
        let blocks = try_collect(sizes.into_iter().rev().map(|(len, counts)| {
            let first = |x: &Tensor| x.narrow(0, len, 0);
            Edges::bipartite(&first(&sources)?, &first(&targets)?, counts)?
                .holding(values.as_ref().map(first).transpose()?.as_ref())
        }))?;
        Ok(Neighborhood { nodes: ids_on(device, &numbering.nodes)?, blocks, edge_ids })
    }
}

/// The edges that have been drawn.
#[derive(Default)]
struct Drawn {
    sources: Vec<u32>,
    targets: Vec<u32>,
    ids: Vec<u32>,
}

struct Hop<'a> {
    sampler: &'a NeighborSampler,
    sorted: &'a Sorted,
    fanout: usize,
}

impl Hop<'_> {
    /// Adds edges into the nodes with the numbers `frontier`. Their sources are not renumbered yet.
    fn add(
        &self,
        nodes: &[u32],
        frontier: Range<usize>,
        generator: &mut Generator,
        drawn: &mut Drawn,
    ) -> Result<()> {
        let nodes = &nodes[frontier.clone()];
        // Looking all of these up first lets the misses of the cache overlap.
        let spans = try_collect(nodes.iter().map(|&node| Ok(self.sorted.range(node as usize))))?;
        let counts = try_collect(spans.iter().map(|span| Ok(self.count(span))))?;
        let before = drawn.ids.len();
        let total = counts.iter().fold(before, |sum, &count| sum.saturating_add(count));
        ensure!(total < u32::MAX as usize, Unsupported, "{total} edges are too many for a sample");
        for list in [&mut drawn.sources, &mut drawn.targets, &mut drawn.ids] {
            reserve(list, total - before)?;
        }
        for (number, &count) in frontier.zip(&counts) {
            drawn.targets.extend(iter::repeat_n(number as u32, count));
        }
        drawn.sources.resize(total, 0);
        drawn.ids.resize(total, 0);

        let lens = counts.chunks(RUN).map(|counts| counts.iter().sum());
        let parts = parallel::split_mut(&mut drawn.sources[before..], lens.clone())
            .zip(parallel::split_mut(&mut drawn.ids[before..], lens));
        let runs = spans.chunks(RUN).zip(counts.chunks(RUN)).map(|run| (run, generator.split()));
        parallel::try_for_each(
            runs.zip(parts),
            |(((spans, counts), mut generator), (sources, ids))| {
                let (all_sources, all_ids) = (&*self.sorted.neighbours, &*self.sorted.ids);
                // Until all are chosen, `ids` has their places among the sorted edges.
                for (span, out) in
                    spans.iter().zip(parallel::split_mut(ids, counts.iter().copied()))
                {
                    self.choose(span, &mut generator, out)?;
                    for place in out {
                        *place += span.start as u32;
                        prefetch(&all_sources[*place as usize]);
                        prefetch(&all_ids[*place as usize]);
                    }
                }
                for (source, id) in sources.iter_mut().zip(ids) {
                    (*source, *id) = (all_sources[*id as usize], all_ids[*id as usize]);
                }
                Ok(())
            },
        )
    }

    fn replaces(&self) -> bool {
        self.sampler.replaces && self.fanout != NeighborSampler::ALL
    }

    /// How many edges a node gives.
    fn count(&self, span: &Range<usize>) -> usize {
        let weights = self.sampler.weights.as_ref();
        let degree = weights.map_or(span.len(), |weights| weights.line(span.clone()).order.len());
        if self.replaces() && degree > 0 { self.fanout } else { self.fanout.min(degree) }
    }

    /// Fills `out` with some of a node's edges, counted from its first.
    fn choose(
        &self,
        span: &Range<usize>,
        generator: &mut Generator,
        out: &mut [u32],
    ) -> Result<()> {
        match self.sampler.weights.as_ref().map(|weights| weights.line(span.clone())) {
            None if self.replaces() => out.fill_with(|| below(generator, span.len()) as u32),
            None if out.len() == span.len() => (0..).zip(out).for_each(|(edge, out)| *out = edge),
            None => choose::distinct(generator, span.len(), out),
            Some(line) if self.replaces() => out.fill_with(|| line.one(generator)),
            Some(line) if out.len() == line.order.len() => out.copy_from_slice(line.order),
            Some(line) => line.distinct(generator, out)?,
        }
        Ok(())
    }
}

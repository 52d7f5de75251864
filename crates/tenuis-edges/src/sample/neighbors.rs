//! Neighbours over several hops, as GraphSAGE draws them.

use std::ops::Range;
use std::sync::Arc;

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;
use tenuis_core::backend::named;
use tenuis_core::ensure;
use tenuis_core::kernel::simd::prefetch;
use tenuis_core::kernel::{Buffer, parallel, try_collect};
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

    fn draw(&self, seeds: &[u32], mut generator: Generator) -> Result<Neighborhood> {
        let (sorted, device) = (self.pattern.by_target()?, self.graph.device());
        let (mut numbering, mut hops) = (Numbering::new(seeds, 0)?, Vec::new());
        // After each hop: how many edges, sources and targets there are.
        let (mut sizes, mut len, mut done) = (Vec::new(), 0, 0);
        for &fanout in &self.fanouts {
            let known = numbering.nodes();
            let hop = Hop { sampler: self, sorted, fanout };
            let mut drawn = hop.draw(&known[done..], done, len, &mut generator)?;
            (len, done) = (len + drawn.ids.len(), known.len());
            numbering = Numbering::new(known, drawn.ids.len().min(sorted.nodes()))?;
            numbering.renumber(&mut drawn.sources);
            sizes.push((len, [numbering.nodes().len(), done]));
            hops.push(drawn);
        }
        let joined =
            |list: fn(&Drawn) -> &[u32]| ids_on(device, &Vec::from_iter(hops.iter().map(list)));
        let (sources, targets) = (joined(|hop| &hop.sources)?, joined(|hop| &hop.targets)?);
        let edge_ids = joined(|hop| &hop.ids)?;
        let values = self.graph.values_at(&edge_ids)?;
        let blocks = try_collect(sizes.into_iter().rev().map(|(len, counts)| {
            let first = |x: &Tensor| x.narrow(0, len, 0);
            Edges::of_valid(first(&sources)?, first(&targets)?, counts)?
                .holding(values.as_ref().map(first).transpose()?.as_ref())
        }))?;
        Ok(Neighborhood { nodes: ids_on(device, &[numbering.nodes()])?, blocks, edge_ids })
    }
}

/// The edges of one hop.
struct Drawn {
    sources: Buffer<u32>,
    targets: Buffer<u32>,
    ids: Buffer<u32>,
}

struct Hop<'a> {
    sampler: &'a NeighborSampler,
    sorted: &'a Sorted,
    fanout: usize,
}

impl Hop<'_> {
    /// Edges into some nodes, whose numbers start at `first`, for a sample that has `before` edges.
    /// Their sources are not renumbered yet.
    fn draw(
        &self,
        nodes: &[u32],
        first: usize,
        before: usize,
        generator: &mut Generator,
    ) -> Result<Drawn> {
        // Looking all of these up first lets the misses of the cache overlap.
        let spans = try_collect(nodes.iter().map(|&node| Ok(self.sorted.range(node as usize))))?;
        let counts = try_collect(spans.iter().map(|span| Ok(self.count(span))))?;
        let total = counts.iter().fold(before, |sum, &count| sum.saturating_add(count));
        ensure!(total < u32::MAX as usize, Unsupported, "{total} edges are too many for a sample");
        let list = || Buffer::scratch(total - before);
        let mut drawn = Drawn { sources: list()?, targets: list()?, ids: list()? };

        let lens = counts.chunks(RUN).map(|counts| counts.iter().sum());
        let [sources, targets, ids] = [&mut drawn.sources, &mut drawn.targets, &mut drawn.ids]
            .map(|list| parallel::split_mut(list, lens.clone()));
        let runs = parallel::ranges(nodes.len(), RUN).map(|run| (run, generator.split()));
        let tasks = runs.zip(sources.zip(targets).zip(ids));
        parallel::try_for_each(tasks, |((run, mut generator), ((sources, targets), ids))| {
            let (all_sources, all_ids) = (&*self.sorted.neighbours, &*self.sorted.ids);
            let mut start = 0;
            for node in run {
                let (span, out) = (&spans[node], start..start + counts[node]);
                start = out.end;
                // Until all are chosen, `ids` has their places among the sorted edges.
                self.choose(span, &mut generator, &mut ids[out.clone()])?;
                for (place, target) in ids[out.clone()].iter_mut().zip(&mut targets[out]) {
                    (*place, *target) = (*place + span.start as u32, (first + node) as u32);
                    prefetch(&all_sources[*place as usize]);
                    prefetch(&all_ids[*place as usize]);
                }
            }
            for (source, id) in sources.iter_mut().zip(ids) {
                (*source, *id) = (all_sources[*id as usize], all_ids[*id as usize]);
            }
            Ok(())
        })?;
        Ok(drawn)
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

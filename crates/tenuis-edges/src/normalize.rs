//! Degrees, self loops and normalised weights. These work on symbols too, and have gradients.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;
use tenuis_core::ensure;
use tenuis_dense::backend::iota;

use crate::Edges;

/// What [`Edges::normalized`] divides an edge's weight by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Normalization {
    /// Its target's in-degree, so that a sum over a node's neighbours is their mean.
    ByTarget,
    /// Its source's out-degree, which gives the chances of a random walk.
    BySource,
    /// The root of the product of those two. It suits bipartite graphs too.
    ByBoth,
    /// The root of the product of both ends' in-degrees: `D^-1/2 A D^-1/2`, as in GCN. On an
    /// undirected graph it is the same as `ByBoth`.
    Symmetric,
}

impl<V: Ops> Edges<V> {
    /// For each target, the sum of the values of the edges into it; or their number as `i64`, if
    /// there are no values.
    pub fn in_degrees(&self) -> Result<V> {
        named("in_degrees", || self.degrees(self.targets(), self.target_count()))
    }

    /// For each source, the same of the edges out of it.
    pub fn out_degrees(&self) -> Result<V> {
        named("out_degrees", || self.degrees(self.sources(), self.source_count()))
    }

    /// Each edge turned round, in the same order and with the same value.
    pub fn reversed(&self) -> Result<Self> {
        let counts = [self.target_count(), self.source_count()];
        Self::of_valid(self.targets().clone(), self.sources().clone(), counts)?
            .holding(self.values())
    }

    /// These edges and then a loop at each target, whose value is 1: `A + I`. Loops that were there
    /// stay, unless [`without_self_loops`](Edges::without_self_loops) comes first.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if there are fewer sources than targets. There may be
    /// more, as in a sampled block, whose targets are its first sources.
    pub fn with_self_loops(&self) -> Result<Self> {
        named("with_self_loops", || {
            let values = self.values().map(|values| {
                let mut shape = values.shape().to_vec();
                shape[0] = self.target_count();
                V::concat(&[values, &V::ones(shape, (values.dtype(), self.device()))?], 0)
            });
            self.and_loops()?.holding(values.transpose()?.as_ref())
        })
    }

    /// The same edges with their weights divided by degrees. Edges without values weigh 1, in `f32`.
    /// Where a degree is 0, the weight becomes 0.
    ///
    /// ```
    /// # use tenuis_autograd::prelude::*;
    /// # use tenuis_edges::{Edges, Normalization};
    /// let edges = Edges::new([0, 1, 2], [2, 2, 0], 3)?.normalized(Normalization::ByTarget)?;
    /// assert_eq!(edges.values(), Some(&Tensor::new([0.5_f32, 0.5, 1.0])?));
    /// # Ok::<(), tenuis_autograd::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) for [`Symmetric`](Normalization::Symmetric) if the
    /// numbers of sources and targets differ.
    pub fn normalized(&self, how: Normalization) -> Result<Self> {
        named("normalized", || {
            let dtype = self.values().map_or(DType::F32, |values| values.dtype().inexact());
            // The degree of a hub would overflow a half.
            let values = self.values().map(|values| values.cast(dtype.widened())).transpose()?;
            let wide = self.holding(values.as_ref())?;
            let (sources, targets) = (self.sources(), self.targets());
            let factors = match how {
                Normalization::ByTarget => inverse(&wide.in_degrees()?)?.take(targets, 0)?,
                Normalization::BySource => inverse(&wide.out_degrees()?)?.take(sources, 0)?,
                Normalization::ByBoth => {
                    let of_sources = inverse_root(&wide.out_degrees()?)?.take(sources, 0)?;
                    inverse_root(&wide.in_degrees()?)?.take(targets, 0)?.try_mul(of_sources)?
                }
                Normalization::Symmetric => {
                    self.node_count()?;
                    let roots = inverse_root(&wide.in_degrees()?)?;
                    roots.take(targets, 0)?.try_mul(roots.take(sources, 0)?)?
                }
            };
            let weights = values.map_or(Ok(factors.clone()), |values| values.try_mul(&factors))?;
            self.with_values(&weights.cast(dtype)?)
        })
    }

    /// These edges and then a loop at each target, without values.
    pub(crate) fn and_loops(&self) -> Result<Self> {
        let counts @ [sources, targets] = [self.source_count(), self.target_count()];
        ensure!(sources >= targets, Shape, "{targets} targets cannot be among {sources} sources");
        let nodes = iota::<V>(targets, self.device())?;
        let joined = |ends: &V| V::concat(&[ends, &nodes], 0);
        Self::of_valid(joined(self.sources())?, joined(self.targets())?, counts)
    }

    /// The same edges with these values, or with none.
    pub(crate) fn holding(&self, values: Option<&V>) -> Result<Self> {
        values.map_or_else(|| Ok(self.without_values()), |values| self.with_values(values))
    }

    /// The number of nodes, for what needs the sources and the targets to be the same nodes.
    pub(crate) fn node_count(&self) -> Result<usize> {
        let (sources, targets) = (self.source_count(), self.target_count());
        ensure!(
            sources == targets,
            Shape,
            "the graph is bipartite, with {sources} sources and {targets} targets; number all of \
             its nodes together"
        );
        Ok(sources)
    }

    fn degrees(&self, ends: &V, count: usize) -> Result<V> {
        self.values().map_or_else(|| ends.bincount(count), |values| values.segment_sum(ends, count))
    }
}

fn inverse<V: Ops>(degrees: &V) -> Result<V> {
    except_at_zero(degrees, V::reciprocal)
}

fn inverse_root<V: Ops>(degrees: &V) -> Result<V> {
    except_at_zero(degrees, V::rsqrt)
}

/// Zeros stay zeros. The function never sees one, which would make the gradient NaN.
fn except_at_zero<V: Ops>(x: &V, function: fn(&V) -> Result<V>) -> Result<V> {
    let is_zero = x.equal(0)?;
    is_zero.if_else(0, function(&is_zero.if_else(1, x)?)?)
}

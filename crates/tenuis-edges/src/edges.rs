//! The edge list.

use std::fmt::Display;
use std::sync::Arc;

use tenuis_autograd::backend::{Visit, Visitor};
use tenuis_autograd::prelude::*;
use tenuis_autograd::{MapTree, map_tree};
use tenuis_core::backend::{Tuple, named};
use tenuis_core::{bail, ensure};
use tenuis_dense::Indices;

use crate::pattern::{Pattern, PatternCache};

/// Directed edges from sources to targets, which keep their order. Two may join the same nodes.
///
/// The edges may have *values*, a row for each: weights, a weight for each head, or features. They
/// are sorted by node once, when that is first needed, and clones and
/// [`with_values`](Self::with_values) share the result.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_edges::Edges;
/// let edges = Edges::new([2, 0, 2], [1, 1, 1], 3)?.with_values(&Tensor::new([0.5, 1.0, 2.0])?)?;
/// assert_eq!((edges.len(), edges.target_count()), (3, 3));
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// It is a [`Tree`](tenuis_autograd::Tree), so it can be an input of a compiled graph.
#[derive(Clone, Debug)]
pub struct Edges<V = Tensor> {
    sources: V,
    targets: V,
    /// An empty array of `[sources, targets, 0]`. As lengths of an input, the numbers of nodes are
    /// known to a compiled graph.
    pub(crate) nodes: V,
    values: Option<V>,
    pub(crate) cache: Arc<PatternCache>,
}

impl Edges {
    /// Edge `i` goes from `sources[i]` to `targets[i]`, in a graph of so many nodes. Ids that are not
    /// tensors go to the CPU.
    ///
    /// # Errors
    /// As [`from_parts`](Self::from_parts).
    pub fn new(
        sources: impl Indices<Tensor>,
        targets: impl Indices<Tensor>,
        nodes: usize,
    ) -> Result<Self> {
        Self::bipartite(sources, targets, [nodes, nodes])
    }

    /// Edges from one set of nodes to another. `counts` has the number of sources, then of targets.
    ///
    /// # Errors
    /// As [`from_parts`](Self::from_parts).
    pub fn bipartite(
        sources: impl Indices<Tensor>,
        targets: impl Indices<Tensor>,
        counts: [usize; 2],
    ) -> Result<Self> {
        let sources = sources.into_array(&Device::cpu())?;
        Self::from_parts(&sources, &targets.into_array(sources.device())?, counts)
    }

    /// An edge from column `j` to row `i` for each entry of a matrix, with the entry as its value.
    /// Summing over these edges is then the product with the matrix. They are in the order of the
    /// rows, and duplicates are one entry, their sum.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if it is not a matrix.
    pub fn from_matrix(matrix: &Tensor) -> Result<Self> {
        named("Edges::from_matrix", || {
            let &[rows, columns] = matrix.shape() else {
                bail!(Shape, "shape {} is not that of a matrix", Tuple(matrix.shape()))
            };
            let entries = matrix.to_hybrid(Format::Coo, 0)?;
            let ends = entries.coordinates()?;
            Self::from_parts(&ends.slice(s![1])?, &ends.slice(s![0])?, [columns, rows])?
                .with_values(&entries.values()?)
        })
    }

    /// The same edges on a device.
    pub fn to(&self, device: &Device) -> Result<Self> {
        // A clone keeps the sorted pattern.
        if self.device() == device {
            return Ok(self.clone());
        }
        tenuis_autograd::map_tree(self, |part: &Tensor| part.to(device))
    }

    /// The ids on the CPU, and their sorted forms.
    pub(crate) fn pattern(&self) -> Result<Arc<Pattern>> {
        let counts = [self.source_count(), self.target_count()];
        self.cache.of([&self.sources.elements()?, &self.targets.elements()?], counts)
    }
}

impl<V: Ops> Edges<V> {
    /// From tensors or symbols, with the number of sources and of targets. The ids of symbols are
    /// checked when the graph runs.
    ///
    /// # Errors
    /// [`Index`](tenuis_core::ErrorKind::Index) for an id that is negative or not below its count,
    /// and [`Shape`](tenuis_core::ErrorKind::Shape) or [`DType`](tenuis_core::ErrorKind::DType)
    /// unless the ids are two vectors of integers of one length.
    pub fn from_parts(sources: &V, targets: &V, counts: [usize; 2]) -> Result<Self> {
        named("Edges", || {
            ensure!(
                sources.ndim() == 1 && sources.shape() == targets.shape(),
                Shape,
                "the sources {} and the targets {} must be vectors of one length",
                Tuple(sources.shape()),
                Tuple(targets.shape())
            );
            sources.device().ensure_same(targets.device(), "Edges")?;
            let edges = Self::of_valid(node_ids(sources)?, node_ids(targets)?, counts)?;
            if let [Some(sources), Some(targets)] =
                [&edges.sources, &edges.targets].map(V::as_plain)
            {
                edges.cache.of([sources, targets], counts)?;
            }
            Ok(edges)
        })
    }

    /// From vectors of `i64` that are known to be in range. They are not read until a kernel needs them.
    pub(crate) fn of_valid(sources: V, targets: V, counts: [usize; 2]) -> Result<Self> {
        let nodes = V::zeros([counts[0], counts[1], 0], (DType::Bool, sources.device()))?;
        Ok(Self { sources, targets, nodes, values: None, cache: Arc::default() })
    }

    /// The same edges with these values, whose row `i` belongs to edge `i`.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) unless there is one row for each edge.
    pub fn with_values(&self, values: &V) -> Result<Self> {
        named("with_values", || {
            self.ensure_rows("the values", values, self.len(), "edges")?;
            Ok(Self { values: Some(values.densified()?), ..self.clone() })
        })
    }

    /// The same edges with no values, so that each has the weight 1.
    #[must_use]
    pub fn without_values(&self) -> Self {
        Self { values: None, ..self.clone() }
    }

    /// The node that each edge leaves, as `i64`.
    pub fn sources(&self) -> &V {
        &self.sources
    }

    /// The node that each edge enters, as `i64`.
    pub fn targets(&self) -> &V {
        &self.targets
    }

    /// The values, with a row for each edge.
    pub fn values(&self) -> Option<&V> {
        self.values.as_ref()
    }

    /// The number of edges.
    pub fn len(&self) -> usize {
        self.sources.shape().first().copied().unwrap_or_default()
    }

    /// Whether there is no edge.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of nodes that edges may leave.
    pub fn source_count(&self) -> usize {
        self.nodes.shape()[0]
    }

    /// The number of nodes that edges may enter.
    pub fn target_count(&self) -> usize {
        self.nodes.shape()[1]
    }

    /// Where the ids and values are.
    pub fn device(&self) -> &Device {
        self.sources.device()
    }

    /// Checks that `x` is beside the edges, and has a row for each of `count` things.
    pub(crate) fn ensure_rows(&self, role: &str, x: &V, count: usize, things: &str) -> Result<()> {
        let (shape, own) = (x.shape(), self.device());
        ensure!(
            shape.first() == Some(&count),
            Shape,
            "{role} have shape {}, but must have a row for each of the {count} {things}",
            Tuple(shape)
        );
        let device = x.device();
        ensure!(device == own, Device, "{role} are on {device} and the edges on {own}; use `to`");
        Ok(())
    }
}

fn node_ids<V: Ops>(ids: &V) -> Result<V> {
    let dtype = ids.dtype();
    ensure!(dtype.is_integer(), DType, "node ids must be integers, not {dtype}");
    ids.densified()?.cast(DType::I64)
}

impl<V: Ops> Visit<V> for Edges<V> {
    fn visit<'a>(&'a self, path: &dyn Display, visitor: Visitor<'_, 'a, V>) {
        self.sources.visit(&format_args!("{path}.sources"), visitor);
        self.targets.visit(&format_args!("{path}.targets"), visitor);
        self.nodes.visit(&format_args!("{path}.nodes"), visitor);
        self.values.visit(&format_args!("{path}.values"), visitor);
    }

    fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut V>) {
        list.extend([&mut self.sources, &mut self.targets, &mut self.nodes]);
        list.extend(&mut self.values);
    }
}

#[doc(hidden)]
impl<V: Ops> Edges<V> {
    /// The same edges in another array type. Unlike `map_tree`'s, they share the sorted order.
    pub fn converted<W: Ops>(&self, convert: impl FnMut(&V) -> Result<W>) -> Result<Edges<W>> {
        Ok(Edges { cache: Arc::clone(&self.cache), ..map_tree(self, convert)? })
    }
}

impl<V: Ops, W: Ops> MapTree<V, W> for Edges<V> {
    type Output = Edges<W>;

    // Other ids get a cache of their own, so that neither list evicts the other's pattern.
    fn refill(&self, next: &mut dyn FnMut() -> W) -> Edges<W> {
        let (sources, targets, nodes) = (next(), next(), next());
        let values = self.values.as_ref().map(|_| next());
        Edges { sources, targets, nodes, values, cache: Arc::default() }
    }
}

//! Lists of edges, message passing along them, and batches of graphs.

use pyo3::inspect::PyStaticExpr;
use pyo3::prelude::*;
use tenuis::edges::{Edges, GraphBatch, Normalization};
use tenuis::prelude::*;
use tenuis::{MapTree, map_tree};

use crate::args::{Lens, PyDevice, argument, choice};
use crate::call::{raise, run};
use crate::methods::methods;
use crate::nn::args::aggregation;
use crate::tensor::PyTensor;
use crate::value::Value;

/// A tree of values, and an object for each. While a function is traced, those hold its symbols.
struct Held<T> {
    tree: T,
    parts: Vec<Py<PyTensor>>,
}

impl<T: MapTree<Value, Value, Output = T> + Clone> Held<T> {
    fn new(py: Python<'_>, tree: T) -> PyResult<Self> {
        let parts = tree.list().into_iter().map(|value| Py::new(py, PyTensor(value.clone())));
        Ok(Self { parts: parts.collect::<PyResult<_>>()?, tree })
    }

    /// Only a clone shares the sorted edges, so the tree is made anew for symbols alone.
    fn get(&self, py: Python<'_>) -> PyResult<T> {
        let parts = self.parts.iter().map(|part| Ok(part.try_borrow(py)?.0.clone()));
        let parts = parts.collect::<PyResult<Vec<_>>>()?;
        if !parts.iter().any(Value::is_traced) {
            return Ok(self.tree.clone());
        }
        let mut parts = parts.into_iter();
        Ok(self.tree.refill(&mut || parts.next().expect("each value has an object")))
    }

    fn parts(&self, py: Python<'_>) -> Vec<Py<PyTensor>> {
        self.parts.iter().map(|part| part.clone_ref(py)).collect()
    }
}

/// Directed edges from sources to targets, which keep their order. Two may join the same nodes.
///
/// `nodes` is their number, or the numbers of sources and of targets. `values` has a row for each
/// edge: a weight, a weight for each head, or features. Edges are sorted once, so keep them.
#[pyclass(name = "Edges", module = "tenuis.edges", frozen)]
pub(crate) struct PyEdges(Held<Edges<Value>>);

/// Edges as an argument or a result, which may be traced.
pub(crate) struct AnyEdges(pub(super) Edges<Value>);

/// Edges as an argument whose ids are read.
pub(crate) struct KnownEdges(pub(super) Edges);

const EDGES: PyStaticExpr = <PyEdges as IntoPyObject>::OUTPUT_TYPE;

argument!(AnyEdges, EDGES, |it| it.cast::<PyEdges>()?.get().0.get(it.py()).map(Self));

argument!(KnownEdges, EDGES, |object| {
    object.extract::<AnyEdges>()?.0.converted(Value::tensor).map(Self).map_err(raise)
});

impl<'py> IntoPyObject<'py> for AnyEdges {
    type Target = PyEdges;
    type Output = Bound<'py, PyEdges>;
    type Error = PyErr;

    const OUTPUT_TYPE: PyStaticExpr = EDGES;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Bound::new(py, PyEdges::of(py, self.0)?)
    }
}

pub(super) fn any(edges: Edges) -> Result<AnyEdges> {
    edges.converted(|tensor| Ok(Value::from(tensor.clone()))).map(AnyEdges)
}

fn normalization(how: &str) -> Result<Normalization> {
    use Normalization::{ByBoth, BySource, ByTarget, Symmetric};
    let sides = [("by_target", ByTarget), ("by_source", BySource), ("by_both", ByBoth)];
    choice("the normalization", how, &[&sides[..], &[("symmetric", Symmetric)]].concat())
}

impl PyEdges {
    fn of(py: Python<'_>, edges: Edges<Value>) -> PyResult<Self> {
        Held::new(py, edges).map(Self)
    }
}

type NewArgs = (Value, Value, (usize, usize), Option<Value>);

#[pymethods]
impl PyEdges {
    #[new]
    #[pyo3(signature = (sources, targets, nodes, values = None))]
    fn new(
        py: Python<'_>,
        sources: Value,
        targets: Value,
        nodes: Lens,
        values: Option<Value>,
    ) -> PyResult<Self> {
        let edges = run(py, || {
            let counts = match nodes.0[..] {
                [count] => [count; 2],
                [sources, targets] => [sources, targets],
                _ => tenuis_core::bail!(Value, "nodes is {}, not one number or two", nodes.0),
            };
            let edges = Edges::from_parts(&sources.owned()?, &targets.owned()?, counts)?;
            values.into_iter().try_fold(edges, |it, values| it.with_values(&values.owned()?))
        });
        Self::of(py, edges?)
    }

    /// An edge from column `j` to row `i` for each entry, so that summing over them is `matrix @ x`.
    #[staticmethod]
    fn from_matrix(py: Python<'_>, matrix: Value) -> PyResult<AnyEdges> {
        run(py, || any(Edges::from_matrix(&matrix.tensor()?)?))
    }

    /// The edges that `io.edge_list.read` found, with their weights as values.
    #[staticmethod]
    #[pyo3(signature = (list: "typing.Any"))]
    fn from_list(list: &Bound<'_, PyAny>) -> PyResult<Self> {
        use crate::nn::args::field;
        let (sources, targets) = (field!(list.sources), field!(list.targets));
        Self::new(list.py(), sources, targets, field!(list.nodes), field!(list.weights))
    }

    /// The node that each edge leaves.
    #[getter]
    fn sources(&self, py: Python<'_>) -> PyResult<Value> {
        Ok(self.0.get(py)?.sources().clone())
    }

    /// The node that each edge enters.
    #[getter]
    fn targets(&self, py: Python<'_>) -> PyResult<Value> {
        Ok(self.0.get(py)?.targets().clone())
    }

    /// The values, if it has any.
    #[getter]
    fn values(&self, py: Python<'_>) -> PyResult<Option<Value>> {
        Ok(self.0.get(py)?.values().cloned())
    }

    /// The number of nodes that edges may leave.
    #[getter]
    fn source_count(&self) -> usize {
        self.0.tree.source_count()
    }

    /// The number of nodes that edges may enter.
    #[getter]
    fn target_count(&self) -> usize {
        self.0.tree.target_count()
    }

    fn _reached(&self, py: Python<'_>) -> Vec<Py<PyTensor>> {
        self.0.parts(py)
    }

    fn __len__(&self) -> usize {
        self.0.tree.len()
    }

    fn __repr__(&self) -> String {
        let (sources, targets) = (self.source_count(), self.target_count());
        format!("Edges: {} from {sources} sources to {targets} targets", self.__len__())
    }

    fn __getnewargs__(&self, py: Python<'_>) -> PyResult<NewArgs> {
        let counts = (self.source_count(), self.target_count());
        Ok((self.sources(py)?, self.targets(py)?, counts, self.values(py)?))
    }
}

methods! {
    impl PyEdges, |slf| slf.extract::<AnyEdges>()?.0;

    /// The same edges with these values as they are now, whose row `i` belongs to edge `i`.
    fn with_values(edges, values: Value) -> AnyEdges {
        edges.with_values(&values.owned()?).map(AnyEdges)
    }

    /// The same edges with no values, so that each has the weight 1.
    fn without_values(edges) -> AnyEdges { Ok(AnyEdges(edges.without_values())) }

    /// For each target, the `"sum"`, `"mean"`, `"max"` or `"min"` of the rows of `x` at the sources
    /// of its edges, each times the edge's value. A target with no edge gets zeros.
    fn aggregate(edges, x: Value, how: &str) -> Value { edges.aggregate(&x, aggregation(how)?) }

    /// The same of a message for each edge. The edges' own values play no part.
    fn collect(edges, messages: Value, how: &str) -> Value {
        edges.collect(&messages, aggregation(how)?)
    }

    /// For each edge, the dot product of its source's row and its target's.
    fn dot(edges, at_sources: Value, at_targets: Value) -> Value {
        edges.dot(&at_sources, &at_targets)
    }

    /// The softmax of `[edges, …]` over the edges into each target.
    fn softmax(edges, scores: Value) -> Value { edges.softmax(&scores) }

    /// Each target attends to the sources of its edges. A score is `scale` times the dot product of
    /// key and query, plus the edge's value.
    fn attention(edges, queries: Value, keys: Value, messages: Value, scale: f64) -> Value {
        edges.attention(&queries, &keys, &messages, scale)
    }

    /// For each target, the sum of the values of the edges into it, or their number.
    fn in_degrees(edges) -> Value { edges.in_degrees() }

    /// For each source, the same of the edges out of it.
    fn out_degrees(edges) -> Value { edges.out_degrees() }

    /// Each edge turned round.
    fn reversed(edges) -> AnyEdges { edges.reversed().map(AnyEdges) }

    /// These edges and then a loop at each target, whose value is 1.
    fn with_self_loops(edges) -> AnyEdges { edges.with_self_loops().map(AnyEdges) }

    /// The weights divided by degrees: `"by_target"`, `"by_source"`, `"by_both"` or `"symmetric"`.
    fn normalized(edges, how: &str) -> AnyEdges {
        edges.normalized(normalization(how)?).map(AnyEdges)
    }
}

methods! {
    impl PyEdges, |slf| slf.extract::<KnownEdges>()?.0;

    /// The same edges on a device.
    fn to_device(edges, device: PyDevice) -> AnyEdges { any(edges.to(&device.0)?) }

    /// The edges at these positions of the list.
    fn take(edges, ids: Value) -> AnyEdges { any(edges.take(&ids.tensor()?)?) }

    /// The edges at which a `bool` vector is true.
    fn filter(edges, mask: Value) -> AnyEdges { any(edges.filter(&mask.tensor()?)?) }

    /// The edges whose two ends differ.
    fn without_self_loops(edges) -> AnyEdges { any(edges.without_self_loops()?) }

    /// The `k` edges into each target that have the largest values.
    fn top_k(edges, k: usize) -> AnyEdges { any(edges.top_k(k)?) }

    /// One edge for each set of parallel ones. `how` combines their values.
    fn coalesced(edges, how: &str) -> AnyEdges { any(edges.coalesced(aggregation(how)?)?) }

    /// The edges in both directions, coalesced.
    fn symmetrized(edges, how: &str) -> AnyEdges { any(edges.symmetrized(aggregation(how)?)?) }

    /// The CSR matrix with a row for each target. Parallel edges add up.
    fn to_matrix(edges) -> Value { edges.to_matrix().map(Value::from) }

    /// `D - A` as CSR, or `I - A` of the normalised edges. Loops are left out.
    fn laplacian(edges, how: Option<&str> = None) -> Value {
        edges.laplacian(how.map(normalization).transpose()?).map(Value::from)
    }

    /// The number of weakly connected components, and each node's.
    fn components(edges) -> (usize, Value) {
        edges.components().map(|found| (found.count, found.labels.into()))
    }

    /// The edges between some nodes, of which `nodes[i]` becomes node `i`, and their positions here.
    fn subgraph(edges, nodes: Value) -> (AnyEdges, Value) {
        let found = edges.subgraph(&nodes.tensor()?)?;
        Ok((any(found.edges)?, found.edge_ids.into()))
    }
}

/// Graphs side by side as one. The nodes of each follow those of the one before.
#[pyclass(name = "GraphBatch", module = "tenuis.edges", frozen)]
pub(crate) struct PyGraphBatch(Held<GraphBatch<Value>>);

#[pymethods]
impl PyGraphBatch {
    /// Joins graphs, whose edges keep their order and their values.
    #[staticmethod]
    fn join(py: Python<'_>, graphs: Vec<KnownEdges>) -> PyResult<Self> {
        let join = || GraphBatch::join(graphs.iter().map(|graph| &graph.0));
        let batch = run(py, || map_tree(&join()?, |tensor| Ok(Value::from(tensor.clone()))))?;
        Held::new(py, batch).map(Self)
    }

    /// The edges of all the graphs.
    #[getter]
    fn edges(&self, py: Python<'_>) -> PyResult<AnyEdges> {
        Ok(AnyEdges(self.0.get(py)?.edges().clone()))
    }

    /// The number of the graph that each node is in.
    #[getter]
    fn owners(&self, py: Python<'_>) -> PyResult<Value> {
        Ok(self.0.get(py)?.owners().clone())
    }

    /// Combines the rows of each graph's nodes: from `[nodes, …]` to `[graphs, …]`.
    fn pool(&self, py: Python<'_>, x: Value, how: &str) -> PyResult<Value> {
        let batch = self.0.get(py)?;
        run(py, || batch.pool(&x, aggregation(how)?))
    }

    fn _reached(&self, py: Python<'_>) -> Vec<Py<PyTensor>> {
        self.0.parts(py)
    }

    fn __len__(&self) -> usize {
        self.0.tree.count()
    }
}

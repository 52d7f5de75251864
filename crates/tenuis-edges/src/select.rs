//! Keeping some of the edges, and merging parallel ones. Gradients flow to the values.

use std::cmp::Ordering;

use tenuis_autograd::prelude::*;
use tenuis_core::backend::{Tuple, named};
use tenuis_core::kernel::tuning::SORT_COST;
use tenuis_core::kernel::{parallel, reserve};
use tenuis_core::{bail, ensure};
use tenuis_dense::{Indices, Unique};

use crate::Edges;
use crate::pattern::Sorted;

impl Edges {
    /// The edges at these positions of the list, with their values.
    ///
    /// # Errors
    /// [`Index`](tenuis_core::ErrorKind::Index) for a position that the list lacks.
    pub fn take(&self, ids: impl Indices<Tensor>) -> Result<Self> {
        named("take", || {
            let ids = ids.into_array(self.device())?;
            ensure!(ids.ndim() == 1, Shape, "the ids {} are not a vector", Tuple(ids.shape()));
            let (sources, targets) = (self.sources().take(&ids, 0)?, self.targets().take(&ids, 0)?);
            let taken = Self::of_valid(sources, targets, self.counts())?;
            taken.holding(self.values_at(&ids)?.as_ref())
        })
    }

    /// The edges at which a `bool` vector is true, in their order.
    ///
    /// # Errors
    /// [`DType`](tenuis_core::ErrorKind::DType) or [`Shape`](tenuis_core::ErrorKind::Shape) for
    /// another mask.
    pub fn filter(&self, mask: &Tensor) -> Result<Self> {
        named("filter", || {
            let (shape, dtype, len) = (Tuple(mask.shape()), mask.dtype(), self.len());
            ensure!(dtype == DType::Bool, DType, "the mask is {dtype}, not bool");
            ensure!(
                shape.0 == [len],
                Shape,
                "the mask has shape {shape}, but there are {len} edges"
            );
            self.take(&Tensor::from(mask.flat_nonzero()?))
        })
    }

    /// The edges whose two ends differ, in their order.
    pub fn without_self_loops(&self) -> Result<Self> {
        self.filter(&self.sources().not_equal(self.targets())?)
    }

    /// The `k` edges into each target that have the largest values, or all if it has fewer, in their
    /// order. NaN is the largest, and the earlier edge wins a tie.
    ///
    /// # Errors
    /// As for [`NeighborSampler::weighted`](crate::NeighborSampler::weighted), unless each edge's value
    /// is one real number.
    pub fn top_k(&self, k: usize) -> Result<Self> {
        named("top_k", || {
            let (pattern, values) = (self.pattern()?, self.weights_on_cpu()?);
            let sorted = pattern.by_target()?;
            let runs = match values.dtype().is_float() {
                true => largest(sorted, values.packed(DType::F64)?.as_slice::<f64>()?, k),
                false => largest(sorted, values.packed(DType::I64)?.as_slice::<i64>()?, k),
            };
            let mut is_kept = Dense::zeros(self.len(), DType::U8)?;
            let marks = is_kept.as_mut_slice::<u8>()?;
            for run in runs {
                run?.into_iter().for_each(|id| marks[id as usize] = 1);
            }
            self.filter(&is_kept.cast(DType::Bool)?.to(self.device())?.into())
        })
    }

    /// One edge for each set of parallel ones, sorted by target and then by source. `how` combines
    /// their values, if they have any.
    pub fn coalesced(&self, how: Aggregation) -> Result<Self> {
        named("coalesced", || {
            // Adding up duplicates is what sparse matrices have a kernel for.
            if self.values().is_none_or(|it| how == Aggregation::Sum && it.dtype().is_float()) {
                let matrix = self.entries()?.coalesce()?;
                let ends = matrix.coordinates()?;
                let merged = Self::of_valid(ends.select(1, 0)?, ends.select(0, 0)?, self.counts())?;
                return merged.holding(self.values().and(Some(&matrix.values()?)));
            }
            let Unique { values: cells, inverse, .. } = self.cells()?.unique()?;
            let count = cells.size()?;
            let values = self.values().map(|values| match how {
                Aggregation::Sum => values.segment_sum(&inverse, count),
                Aggregation::Mean => values.segment_mean(&inverse, count),
                Aggregation::Max => values.segment_max(&inverse, count),
                Aggregation::Min => values.segment_min(&inverse, count),
                _ => bail!(Unsupported, "{how:?} cannot combine parallel edges"),
            });
            Self::of_cells(&cells, self.counts())?.holding(values.transpose()?.as_ref())
        })
    }

    /// The edges in both directions, [`coalesced`](Self::coalesced). With `Sum` this is `A + Aᵀ`, and
    /// `Max` leaves the values of an undirected graph as they are.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if the numbers of sources and targets differ.
    pub fn symmetrized(&self, how: Aggregation) -> Result<Self> {
        named("symmetrized", || {
            let (nodes, joined) = (self.node_count()?, |a, b| Tensor::concat(&[a, b], 0));
            let (sources, targets) = (self.sources(), self.targets());
            let values = self.values().map(|values| joined(values, values)).transpose()?;
            Self::of_valid(joined(sources, targets)?, joined(targets, sources)?, [nodes; 2])?
                .holding(values.as_ref())?
                .coalesced(how)
        })
    }

    pub(crate) fn counts(&self) -> [usize; 2] {
        [self.source_count(), self.target_count()]
    }

    pub(crate) fn values_at(&self, ids: &Tensor) -> Result<Option<Tensor>> {
        self.values().map(|values| values.take(ids, 0)).transpose()
    }

    /// The values, which must be one real number for each edge.
    pub(crate) fn weights_on_cpu(&self) -> Result<Dense> {
        let Some(values) = self.values() else {
            bail!(Value, "the edges have no weights; use `with_values`")
        };
        let (shape, dtype) = (Tuple(values.shape()), values.dtype());
        ensure!(values.ndim() == 1, Shape, "the values have shape {shape}, but must be a vector");
        ensure!(!dtype.is_complex(), DType, "the values are {dtype}, but must be real");
        values.elements()?.to(&Device::cpu())
    }

    /// Each edge's position in the flattened matrix, which has a row for each target.
    pub(crate) fn cells(&self) -> Result<Tensor> {
        let [sources, targets] = self.counts();
        let fits = sources.checked_mul(targets).is_some_and(|cells| i64::try_from(cells).is_ok());
        ensure!(fits, Unsupported, "{sources} × {targets} pairs of nodes are too many");
        self.targets().try_mul(sources)?.try_add(self.sources())
    }

    pub(crate) fn of_cells(cells: &Tensor, counts: [usize; 2]) -> Result<Self> {
        let targets = cells.floor_divide(counts[0].max(1))?;
        Self::of_valid(cells.try_sub(targets.try_mul(counts[0])?)?, targets, counts)
    }
}

/// The ids of each node's `k` largest edges, for runs of nodes.
fn largest<T: PartialOrd + Sync>(sorted: &Sorted, values: &[T], k: usize) -> Vec<Result<Vec<u32>>> {
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    let largest_first = |a: &u32, b: &u32| -> Ordering {
        let (x, y) = (&values[*a as usize], &values[*b as usize]);
        y.partial_cmp(x).unwrap_or_else(|| is_nan(y).cmp(&is_nan(x))).then(a.cmp(b))
    };
    let step = parallel::task_len(SORT_COST * values.len().div_ceil(sorted.nodes().max(1)));
    parallel::map(parallel::ranges(sorted.nodes(), step), |nodes| {
        let mut kept = Vec::new();
        for ids in nodes.map(|node| &sorted.ids[sorted.range(node)]) {
            let start = kept.len();
            reserve(&mut kept, ids.len())?;
            kept.extend(ids);
            if ids.len() > k {
                kept[start..].select_nth_unstable_by(k, largest_first);
                kept.truncate(start + k);
            }
        }
        Ok(kept)
    })
}

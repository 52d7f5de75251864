//! Looking ids up in a table. Its gradient stores each row that was used once, and no other.

use tenuis_core::backend::{ReduceOp, Tuple, element_count, named};
use tenuis_core::{DType, Result, Shape, Side, bail, ensure};
use tenuis_dense::Indices;
use tenuis_dense::backend::{Primitive, iota};
use tenuis_sparse::backend::{BagOp, SparseOp};
use tenuis_sparse::{Aggregation, Format};

use crate::Ops;
use crate::derivative::rows_at;

/// The row of `table` for each of `ids`, which have any shape.
///
/// An id that equals `padding` gives zeros and reaches no row. It need not be in the table.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let table = Tensor::new([[1.0, 2.0], [3.0, 4.0]])?;
/// let rows = nn::embedding(&table, [1, -1], Some(-1))?;
/// assert_eq!(rows, Tensor::new([[3.0, 4.0], [0.0, 0.0]])?);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// [`Index`](crate::ErrorKind::Index) for any other id that is negative or past the table,
/// [`Shape`](crate::ErrorKind::Shape) unless the table is a matrix, and
/// [`DType`](crate::ErrorKind::DType) unless it holds floats and the ids are integers.
pub fn embedding<V: Ops>(table: &V, ids: impl Indices<V>, padding: Option<i64>) -> Result<V> {
    named("embedding", || {
        let ids = &ids.into_array(table.device())?;
        let [len, width] = table_shape("embedding", table, ids)?;
        if padding.is_none() {
            let ids = V::apply(Primitive::Positions { op: "embedding", len, wrap: false }, &[ids])?;
            return table.take(&ids, 0);
        }
        let shape = Shape::from([ids.shape(), &[width]].concat());
        rows_at(table, &ids.flatten()?, padding)?.cast(table.dtype())?.reshape(shape)
    })
}

/// Groups of ids, for [`embedding_bag`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Bags<'a, V> {
    ids: &'a V,
    offsets: Option<&'a V>,
    weights: Option<&'a V>,
    padding: Option<i64>,
}

impl<'a, V: Ops> Bags<'a, V> {
    /// Bags of one size: each is a line along the last axis of `ids`.
    pub fn new(ids: &'a V) -> Self {
        Self { ids, offsets: None, weights: None, padding: None }
    }

    /// Bags of any sizes: bag `b` is `ids[offsets[b]..offsets[b + 1]]`, as a row of a CSR matrix is.
    pub fn ragged(ids: &'a V, offsets: &'a V) -> Self {
        Self { offsets: Some(offsets), ..Self::new(ids) }
    }

    /// Multiplies each id's row by its weight. They have the shape of the ids, and get gradients.
    pub fn weights(self, weights: &'a V) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// Leaves this id out of every bag and its size. It need not be in the table.
    pub fn padding(self, id: i64) -> Self {
        Self { padding: Some(id), ..self }
    }

    /// The ids, and the one that is padding.
    #[doc(hidden)]
    pub fn ids(&self) -> (&'a V, Option<i64>) {
        (self.ids, self.padding)
    }

    /// The offsets, if the bags are ragged.
    #[doc(hidden)]
    pub fn offsets(&self) -> Option<&'a V> {
        self.offsets
    }

    /// The same bags, in a table that numbers its rows otherwise.
    #[doc(hidden)]
    pub fn with_ids(self, ids: &'a V, padding: Option<i64>) -> Self {
        Self { ids, padding, ..self }
    }

    /// The weights of the flattened ids, if there are any.
    #[doc(hidden)]
    pub fn flat_weights(&self, dtype: DType) -> Result<Option<V>> {
        let Some(weights) = self.weights else { return Ok(None) };
        let (own, due) = (Tuple(weights.shape()), Tuple(self.ids.shape()));
        ensure!(own.0 == due.0, Shape, "embedding_bag: the weights are {own}, the ids {due}");
        weights.densified()?.flatten()?.cast(dtype).map(Some)
    }

    /// The shape that the bags are laid out in, and their offsets into the flattened ids.
    #[doc(hidden)]
    pub fn layout(&self) -> Result<(Vec<usize>, V)> {
        match (self.ids.shape(), self.offsets) {
            (&[len], Some(offsets)) => {
                let offsets = V::apply_sparse(SparseOp::Bags(BagOp::Offsets { len }), &[offsets])?;
                Ok((vec![offsets.shape()[0] - 1], offsets))
            }
            ([shape @ .., size], None) => {
                let bags = iota::<V>(element_count(shape)?.saturating_add(1), self.ids.device())?;
                Ok((shape.to_vec(), bags.try_mul(*size)?))
            }
            ([], None) => bail!(Shape, "embedding_bag: 0-d ids have no axis to be a bag"),
            (shape, _) => {
                bail!(Shape, "embedding_bag: offsets take a vector of ids, not {}", Tuple(shape))
            }
        }
    }
}

/// The sum, mean or extreme of the rows of `table` in each bag. An empty bag gives zeros.
///
/// The rows are folded as they are read, without a copy of them. Of equal extremes, the row with the
/// lowest id gets the gradient.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let table = Tensor::new([[1.0], [2.0], [4.0]])?;
/// let (ids, offsets) = (Tensor::new([2, 0, 1])?, Tensor::new([0, 2, 2, 3])?);
/// let means = nn::embedding_bag(&table, nn::Bags::ragged(&ids, &offsets), Aggregation::Mean)?;
/// assert_eq!(means, Tensor::new([[2.5], [0.0], [2.0]])?);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// As [`embedding`]; [`Value`](crate::ErrorKind::Value) unless the offsets rise from 0 to the number
/// of ids; and [`Shape`](crate::ErrorKind::Shape) unless there is a weight for each id.
pub fn embedding_bag<V: Ops>(table: &V, bags: Bags<'_, V>, how: Aggregation) -> Result<V> {
    named("embedding_bag", || {
        let ([len, width], padding) =
            (table_shape("embedding_bag", table, bags.ids)?, bags.padding);
        let (mut shape, offsets) = bags.layout()?;
        let (ids, wide) = (bags.ids.flatten()?, table.dtype().widened());
        let weights = match bags.flat_weights(wide)? {
            Some(weights) => weights,
            None => V::ones(ids.shape(), (wide, table.device()))?,
        };
        let is_real = || match padding {
            Some(padding) => ids.cast(DType::I64)?.not_equal(padding),
            None => V::ones(ids.shape(), (DType::Bool, ids.device())),
        };
        let sizes = || {
            let counts = is_real()?.cast(DType::I64)?.unsqueeze(1)?;
            V::apply(Primitive::Segment(ReduceOp::Sum), &[&counts, &offsets])
        };
        let apply = |op| V::apply_sparse(SparseOp::Bags(op), &[table, &ids, &offsets, &weights]);
        let sums = || apply(BagOp::Sum { padding });
        let extremes = |keys: &V, fold: fn(&V, &V, usize) -> Result<V>| {
            let shape = [offsets.shape()[0] - 1, len];
            bag_matrix(keys, &weights, fold, shape)?.aggregate(table, how)
        };
        let pooled = match how {
            Aggregation::Sum => sums()?,
            Aggregation::Mean => sums()?.try_div(sizes()?.maximum(1)?)?,
            Aggregation::Max | Aggregation::Min if len == 0 => sums()?,
            Aggregation::Max | Aggregation::Min if bags.weights.is_none() => {
                apply(BagOp::Members { padding })?.aggregate(table, how)?
            }
            Aggregation::Max | Aggregation::Min => {
                let keys = cell_keys(&ids, &offsets, len, &is_real()?)?;
                // Of a repeated id, only the largest and the smallest weight can win.
                let of_largest = extremes(&keys, |x, ids, count| x.segment_max(ids, count))?;
                let of_smallest = extremes(&keys, |x, ids, count| x.segment_min(ids, count))?;
                match how {
                    Aggregation::Max => of_largest.maximum(of_smallest)?,
                    _ => of_largest.minimum(of_smallest)?,
                }
            }
            _ => bail!(Unsupported, "embedding_bag: it has no {how:?}"),
        };
        shape.push(width);
        pooled.cast(table.dtype())?.reshape(Shape::from(shape))
    })
}

/// Each id's row-major position in a matrix of bags by `rows`. Padding is just past its end.
fn cell_keys<V: Ops>(ids: &V, offsets: &V, rows: usize, is_real: &V) -> Result<V> {
    let check = Primitive::Positions { op: "ids", len: rows, wrap: false };
    let ids = V::apply(check, &[&is_real.if_else(ids, 0)?])?;
    let bags = offsets.searchsorted(&iota(ids.shape()[0], ids.device())?, Side::Right)?;
    let cells = element_count(&[offsets.shape()[0] - 1, rows])?;
    is_real.if_else(bags.try_sub(1)?.try_mul(rows)?.try_add(ids)?, cells)
}

/// The CSR matrix that holds the weights at their [`cell_keys`], folded where a key repeats.
fn bag_matrix<V: Ops>(
    keys: &V,
    weights: &V,
    fold: fn(&V, &V, usize) -> Result<V>,
    shape: [usize; 2],
) -> Result<V> {
    let (sorted, cells) = (keys.sort(0)?, element_count(&shape)?);
    // The first of equal keys gets their fold, and the others add zeros to it.
    let folded = fold(weights, &sorted.searchsorted(keys, Side::Left)?, keys.shape()[0])?;
    let empty = V::zeros_in(Format::Coo, cells + 1, (weights.dtype(), weights.device()))?;
    empty.index_add(&sorted, &folded, 0)?.narrow(0, cells, 0)?.reshape(shape)?.to_csr()
}

fn table_shape<V: Ops>(op: &str, table: &V, ids: &V) -> Result<[usize; 2]> {
    let &[len, width] = table.shape() else {
        bail!(Shape, "{op}: the table has shape {}, not that of a matrix", Tuple(table.shape()))
    };
    ensure!(table.dtype().is_float(), DType, "{op}: the table is {}, not a float", table.dtype());
    ensure!(ids.dtype().is_integer(), DType, "{op}: the ids are {}; `cast` them", ids.dtype());
    Ok([len, width])
}

//! Many tables of known sizes, in one matrix.

use tenuis_autograd::nn::Bags;
use tenuis_autograd::prelude::*;
use tenuis_core::backend::{Tuple, named};
use tenuis_core::{bail, ensure, error};
use tenuis_dense::Indices;
use tenuis_dense::backend::iota;

use crate::columns::{columns_in, ensure_columns, ensure_integers, join, join_bags};

/// Tables of one width, one for each column of a batch. They share a matrix, so they take one
/// lookup, one gradient and one update.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let tables = tenuis_tables::JoinedTables::new(&[1000, 24, 7], 8)?;
/// let features = tables.forward(&Tensor::new([[999, 0, 6], [3, 23, 0]])?)?;
/// assert_eq!(features.shape(), [2, 3 * 8]);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct JoinedTables<V = Tensor> {
    /// The tables, each below the one before.
    pub weight: V,
    /// The first row of each table, and the end of the last.
    offsets: V,
    padding: Option<i64>,
}
tree!(JoinedTables { weight, offsets } skip { padding });

impl JoinedTables {
    /// With standard normal rows, and so many in each table.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if there is no table.
    pub fn new(sizes: &[usize], width: usize) -> Result<Self> {
        named("JoinedTables", || {
            let rows = offsets_of(sizes)?[sizes.len()] as usize;
            Self::from_weight(Tensor::param(random::randn([rows, width])?), sizes)
        })
    }

    /// With a matrix of your own, which is trained if it is a [parameter](Tensor::param).
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if there is no table, or the sizes do not add up
    /// to the matrix's rows.
    pub fn from_weight(weight: Tensor, sizes: &[usize]) -> Result<Self> {
        named("JoinedTables", || {
            let (offsets, shape) = (offsets_of(sizes)?, Tuple(weight.shape()));
            let rows = offsets[sizes.len()] as usize;
            let fits = matches!(*shape.0, [len, _] if len == rows);
            ensure!(fits, Shape, "the weight is {shape}, but the tables have {rows} rows in all");
            Ok(Self { offsets: Tensor::from(offsets).to(weight.device())?, weight, padding: None })
        })
    }
}

impl<V: Ops> JoinedTables<V> {
    /// With an id that gives zeros and reaches no row, in every column.
    #[must_use]
    pub fn padding(self, id: i64) -> Self {
        Self { padding: Some(id), ..self }
    }

    /// From ids `[…, tables]` to their rows side by side, `[…, tables * width]`.
    ///
    /// # Errors
    /// [`Index`](tenuis_core::ErrorKind::Index) for an id that is outside its own table,
    /// [`Shape`](tenuis_core::ErrorKind::Shape) unless there is a column for each table, and
    /// [`DType`](tenuis_core::ErrorKind::DType) unless the ids are integers.
    pub fn forward(&self, ids: impl Indices<V>) -> Result<V> {
        named("JoinedTables", || {
            let ids = ids.into_array(self.weight.device())?;
            ensure_columns(ids.shape(), self.count())?;
            let columns = iota(self.count(), ids.device())?;
            let (rows, padding) = self.rows(&ids, &columns, None)?;
            join(nn::embedding(&self.weight, &rows, padding)?)
        })
    }

    /// From a bag for each table to the bags' rows side by side, `[…, tables * width]`.
    ///
    /// Bags of one size have ids `[…, tables, size]`. Ragged ones come example by example, so bag
    /// `b` is for table `b % tables`.
    ///
    /// # Errors
    /// As [`forward`](Self::forward), and those of [`nn::embedding_bag`].
    pub fn forward_bags(&self, bags: Bags<'_, V>, how: Aggregation) -> Result<V> {
        named("JoinedTables", || {
            let (ids, padding) = bags.ids();
            let columns = columns_in(&bags, &iota(self.count(), ids.device())?)?;
            let (rows, padding) = self.rows(ids, &columns, padding)?;
            let pooled =
                nn::embedding_bag(&self.weight, bags.clone().with_ids(&rows, padding), how)?;
            join_bags(pooled, &bags, self.count())
        })
    }

    fn count(&self) -> usize {
        self.offsets.shape().first().map_or(0, |len| len.saturating_sub(1))
    }

    /// Each id's row in the matrix, and the row that stands for padding.
    fn rows(&self, ids: &V, columns: &V, padding: Option<i64>) -> Result<(V, Option<i64>)> {
        const PADDING: i64 = -1;
        /// A graph or a device cannot be asked about its ids, but its lookup refuses this row.
        const OUTSIDE: i64 = i64::MAX;

        ensure_integers(ids)?;
        let ids = ids.densified()?.cast(DType::I64)?;
        let starts = self.offsets.take(columns, 0)?;
        let sizes = self.offsets.take(&columns.try_add(1)?, 0)?.try_sub(&starts)?;
        let is_inside = ids.greater_equal(0)?.logical_and(ids.less(&sizes)?)?;
        let mut rows = is_inside.if_else(ids.try_add(&starts)?, OUTSIDE)?;
        let paddings = Vec::from_iter(padding.into_iter().chain(self.padding));
        for &id in &paddings {
            rows = ids.equal(id)?.if_else(PADDING, &rows)?;
        }
        if let Some(rows) = rows.at_hand()
            && let Some(at) =
                rows.contiguous()?.as_slice()?.iter().position(|&row: &i64| row == OUTSIDE)
        {
            let pick = |x: &V| -> Result<i64> {
                let x = x.at_hand().expect("it is where the rows are");
                x.broadcast_to(rows.shape())?.flatten()?.get([at])
            };
            let (id, table, size) = (pick(&ids)?, pick(columns)?, pick(&sizes)?);
            bail!(Index, "id {id} is outside the {size} rows of table {table}");
        }
        Ok((rows, paddings.first().map(|_| PADDING)))
    }
}

fn offsets_of(sizes: &[usize]) -> Result<Vec<i64>> {
    ensure!(!sizes.is_empty(), Shape, "there must be a table");
    let mut offsets = vec![0_i64];
    for &size in sizes {
        let end = offsets[offsets.len() - 1].checked_add_unsigned(size as u64);
        offsets.push(end.ok_or_else(|| error!(Shape, "the tables have too many rows"))?);
    }
    Ok(offsets)
}

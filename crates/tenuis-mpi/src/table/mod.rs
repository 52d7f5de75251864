//! An embedding table whose rows are spread over the ranks.

pub(crate) mod blocks;
mod growing;
mod sharding;

use std::fmt::{self, Display};
use std::ops::Range;
use std::rc::Rc;

use tenuis_autograd::backend::{Visit, Visitor};
use tenuis_autograd::nn::Bags;
use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::{ErrorKind, Shape, ensure};
use tenuis_dense::{Indices, Placement};

use self::blocks::Blocks;
pub use self::growing::ShardedGrowingTable;
pub(crate) use self::sharding::{Sharding, Tables};
use crate::Group;
use crate::call::CollectiveCall;

/// A matrix of parameters of which each rank holds every n-th row, and the optimizer's state for
/// those rows alone. Row `i` is on rank `i % n`.
///
/// ```no_run
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_mpi::{Group, ShardedTable};
/// # use tenuis_optim::{Adagrad, Optimizer, Parameters};
/// let group = Group::world()?;
/// let mut table = ShardedTable::zeros(&group, [1_000_000, 16], DType::F32)?;
///
/// let rows = table.embedding([7, 42, 7], None)?;
/// let mut grads = (rows - 1).square()?.mean(..)?.backward()?;
/// group.average_gradients(&table, &mut grads, 3)?;
/// Adagrad::new(0.1).step(table.parameters_mut(), &grads)?;
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// It can be a field of a model in [`parameters!`](tenuis_optim::parameters). Lookups are
/// [collective](Group), and only the batch may differ between ranks: one with an empty batch looks
/// up no ids. They are differentiable, and `backward` sends nothing: [`Group::average_gradients`]
/// takes the rows' gradients to their ranks, and until then the table has none.
///
/// # Errors
/// A lookup fails as the function of [`nn`] with its name does, and as a [collective
/// call](Group#errors). So an id that is outside the table on one rank is an error on all.
pub struct ShardedTable {
    group: Group,
    sharding: Rc<Sharding>,
    shard: Tensor,
}

impl ShardedTable {
    /// A table of zeros with this shape, and a float dtype. Each rank may name its own device.
    ///
    /// # Errors
    /// Those of a [collective call](Group#errors), and [`DType`](ErrorKind::DType) for any other
    /// dtype.
    pub fn zeros(group: &Group, shape: [usize; 2], dtype: impl Into<Placement>) -> Result<Self> {
        Self::new(group, "ShardedTable::zeros", shape, dtype.into(), None)
    }

    /// A table whose rows `make` gives, a run at a time. Each run is asked of one rank, and the
    /// runs do not depend on the number of ranks. So neither does the table, if a generator is
    /// seeded by the run. `make` cannot make a collective call, such as a lookup in another table.
    ///
    /// ```no_run
    /// # use tenuis_autograd::prelude::*;
    /// # use tenuis_autograd::random::{Generator, normal};
    /// # let group = tenuis_mpi::Group::world()?;
    /// let table = tenuis_mpi::ShardedTable::from_fn(&group, [1000, 8], DType::F32, |rows| {
    ///     Generator::new(rows.start as u64).sample(&normal(0.0, 0.1), [rows.len(), 8])
    /// })?;
    /// # Ok::<(), tenuis_autograd::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`zeros`](Self::zeros), those of `make`, and [`Shape`](ErrorKind::Shape) if it gives a
    /// run another shape.
    pub fn from_fn<T: Into<Array>>(
        group: &Group,
        shape: [usize; 2],
        dtype: impl Into<Placement>,
        mut make: impl FnMut(Range<usize>) -> Result<T>,
    ) -> Result<Self> {
        let make = &mut |rows| make(rows)?.into().into_dense();
        Self::new(group, "ShardedTable::from_fn", shape, dtype.into(), Some(make))
    }

    fn new(
        group: &Group,
        op: &'static str,
        [rows, width]: [usize; 2],
        placement: Placement,
        make: Option<&mut dyn FnMut(Range<usize>) -> Result<Dense>>,
    ) -> Result<Self> {
        let (tables, ty) = (&group.0.tables, placement.with_shape(Shape::from([rows, width])));
        let (sharding, shard) = group.call(op, |call| {
            let sharding = Sharding::new(call, tables, &ty)?;
            let shape = [sharding.partition.held_by(call.rank()), width];
            let Some(make) = make else {
                return Ok((sharding, Dense::zeros(shape, (ty.dtype, &ty.device))?));
            };
            let mut shard = [Dense::zeros(shape, ty.dtype)?];
            Blocks::of(&sharding, tables).scatter(call, &mut shard, |_, rows| {
                let (block, due) = (make(rows.clone())?, [rows.len(), width]);
                let (given, due) = (Tuple(block.shape()), Tuple(&due));
                ensure!(given.0 == due.0, Shape, "rows {rows:?} were given as {given}, not {due}");
                Ok(vec![block.cast(ty.dtype)?])
            })?;
            Ok((sharding, shard[0].to(&ty.device)?))
        })?;
        let shard = Tensor::shard_param(shard.into());
        Ok(Self { group: group.clone(), sharding: tables.enrol(&shard, sharding), shard })
    }

    /// The shape of the whole table.
    pub fn shape(&self) -> [usize; 2] {
        [self.sharding.partition.rows, self.sharding.width]
    }

    /// The parameter that holds this rank's rows. Its gradient comes from
    /// [`Group::average_gradients`]; [`grad`] works on one rank, and refuses it.
    pub fn shard(&self) -> &Tensor {
        &self.shard
    }

    /// [`nn::embedding`] on this table. An id that repeats is sent once, and so is its row.
    pub fn embedding(&self, ids: impl Indices<Tensor>, padding: Option<i64>) -> Result<Tensor> {
        self.group.call("embedding", |call| {
            let (rows, ids) = self.fetch(call, &ids.into_array(self.shard.device())?, padding)?;
            nn::embedding(&rows, &ids, padding.map(|_| rows.shape()[0] as i64))
        })
    }

    /// [`nn::embedding_bag`] on this table.
    pub fn embedding_bag(&self, bags: Bags<'_, Tensor>, how: Aggregation) -> Result<Tensor> {
        self.group.call("embedding_bag", |call| self.pool(call, bags, how))
    }

    /// [`nn::linear`] with this table as the weight, for a matrix `x`. Only the rows for the
    /// columns that `x` stores are sent. The product has the table's dtype.
    pub fn linear(&self, x: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        self.group.call("linear", |call| {
            call.require_same(ErrorKind::Value, "the bias", bias.map_or("absent", |_| "given"));
            let ([rows, width], shape) = (self.shape(), Tuple(x.shape()));
            let fits = matches!(*shape.0, [_, columns] if columns == rows);
            ensure!(fits, Shape, "shape {shape} is not that of a matrix with {rows} columns");
            let x = x.to_hybrid(Format::Csr, 0)?;
            let (pattern, weights) = (Csr::try_from(Array::from(&x))?, x.values()?);
            let [ids, offsets] = [pattern.indices(), pattern.indptr()].map(|x| x.clone().into());
            let bags = Bags::ragged(&ids, &offsets).weights(&weights);
            let product = self.pool(call, bags, Aggregation::Sum)?;
            let Some(bias) = bias else { return Ok(product) };
            let shape = Tuple(bias.shape());
            ensure!(shape.0 == [width], Shape, "the bias is {shape}, for {width} outputs");
            product.try_add(bias)
        })
    }

    fn pool(
        &self,
        call: &mut CollectiveCall,
        bags: Bags<'_, Tensor>,
        how: Aggregation,
    ) -> Result<Tensor> {
        call.require_same(ErrorKind::Value, "the aggregation", format_args!("{how:?}"));
        let (ids, padding) = bags.ids();
        let (rows, ids) = self.fetch(call, ids, padding)?;
        nn::embedding_bag(&rows, bags.with_ids(&ids, padding.map(|_| rows.shape()[0] as i64)), how)
    }

    fn fetch(
        &self,
        call: &mut CollectiveCall,
        ids: &Tensor,
        padding: Option<i64>,
    ) -> Result<(Tensor, Tensor)> {
        let is_ours = self.group.0.tables.of(&self.shard).is_some();
        ensure!(is_ours, Value, "the table's shard was replaced; `copy_from` keeps its identity");
        self.sharding.fetch(call, &self.shard, ids, padding)
    }
}

impl Visit<Tensor> for ShardedTable {
    fn visit<'a>(&'a self, path: &dyn Display, visitor: Visitor<'_, 'a, Tensor>) {
        self.shard.visit(path, visitor);
    }

    fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut Tensor>) {
        self.shard.list_mut(list);
    }
}

impl fmt::Debug for ShardedTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shape, dtype) = (self.shape(), self.shard.dtype());
        write!(f, "ShardedTable({dtype} {} in {:?})", Tuple(&shape), self.group)
    }
}

//! Fetching rows from the ranks that hold them, and sending their gradients back.
//!
//! For `backward`, the fetched rows come from a *stand-in*: a parameter as large as the whole table
//! that takes no memory. It gets an ordinary row-sparse gradient, in which several lookups and
//! batches add up as they always do. Its rows are in the order of their
//! [places](CyclicPartition::place), so each rank's share of that gradient is one run, which is
//! sent without reordering.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use tenuis_autograd::CustomOp;
use tenuis_autograd::backend::{ParamId, Version};
use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::kernel::parallel;
use tenuis_core::{ErrorKind, bail, ensure};
use tenuis_dense::backend::Type;
use tenuis_sparse::backend::SparseOp;
use tenuis_sparse::kernel::distinct_positions;

use crate::call::CollectiveCall;
use crate::payload::{Payload, bytes_mut, bytes_of, on_host, scratch};
use crate::rows::{CyclicPartition, Rows, take_into};

/// A table is made and saved in blocks of about this many elements.
const BLOCK_ELEMENTS: usize = 1 << 22;

/// The tables of a group, by which it knows a shard among a model's tensors.
pub(crate) struct Tables {
    by_shard: RefCell<HashMap<ParamId, Weak<Sharding>>>,
    made: Cell<usize>,
    pub(crate) block_elements: Cell<usize>,
}

impl Default for Tables {
    fn default() -> Self {
        Self { by_shard: RefCell::default(), made: 0.into(), block_elements: BLOCK_ELEMENTS.into() }
    }
}

impl Tables {
    /// The table of which a tensor is the shard.
    pub(crate) fn of(&self, tensor: &Tensor) -> Option<Rc<Sharding>> {
        self.by_shard.borrow().get(&tensor.version()?.param)?.upgrade()
    }

    pub(super) fn enrol(&self, shard: &Tensor, sharding: Sharding) -> Rc<Sharding> {
        let (sharding, mut by_shard) = (Rc::new(sharding), self.by_shard.borrow_mut());
        by_shard.retain(|_, table| table.strong_count() > 0);
        by_shard.extend(shard.version().map(|version| (version.param, Rc::downgrade(&sharding))));
        self.made.update(|made| made + 1);
        sharding
    }
}

/// All of a table but its rows.
pub(crate) struct Sharding {
    /// How many tables the group made before it.
    number: usize,
    pub(crate) partition: CyclicPartition,
    pub(crate) width: usize,
    pub(crate) dtype: DType,
    /// With the value of the shard that it stands for.
    stand_in: RefCell<(Tensor, Option<Version>)>,
}

impl Sharding {
    pub(super) fn new(call: &mut CollectiveCall, tables: &Tables, ty: &Type) -> Result<Self> {
        let (rows, width, dtype) = (ty.shape[0], ty.shape[1], ty.dtype);
        call.require_same(ErrorKind::Shape, "the shape", &ty.shape);
        call.require_same(ErrorKind::DType, "the dtype", dtype);
        ensure!(dtype.is_float(), DType, "a table holds real floats, not {dtype}");
        let partition = CyclicPartition { rows, ranks: call.size() };
        ensure!(
            i64::try_from(partition.places()).is_ok(),
            Shape,
            "{rows} rows are too many for i64 ids"
        );
        let zeros =
            Dense::zeros([], (dtype, &ty.device))?.broadcast_to([partition.places(), width])?;
        let stand_in = (Tensor::param(zeros), None).into();
        Ok(Self { number: tables.made.get(), partition, width, dtype, stand_in })
    }

    /// Requires that all ranks mean this table, on whose shape and dtype they agreed in making it.
    pub(crate) fn require_same(&self, call: &mut CollectiveCall) {
        call.require_same(ErrorKind::Value, "the table", format_args!("number {}", self.number));
    }

    /// The stand-in changes whenever the shard has, so that an outdated gradient is refused.
    pub(crate) fn stand_in(&self, shard: &Tensor) -> Result<Tensor> {
        let (stand_in, version) = &mut *self.stand_in.borrow_mut();
        if std::mem::replace(version, shard.version()) != shard.version() {
            stand_in.update(|_| Ok(()))?;
        }
        Ok(stand_in.clone())
    }

    /// A small table of the distinct rows for some ids, and each id's position in it. A padding id
    /// gets the position past its end.
    pub(super) fn fetch(
        &self,
        call: &mut CollectiveCall,
        shard: &Tensor,
        ids: &Tensor,
        padding: Option<i64>,
    ) -> Result<(Tensor, Tensor)> {
        self.require_same(call);
        call.require_same(ErrorKind::Value, "the padding", format_args!("{padding:?}"));
        let device = shard.device();
        device.ensure_same(ids.device(), "the table and the ids")?;
        let (places, positions) = self.distinct_places(&ids.elements()?, padding)?;
        let rows = self.rows_at(call, self.checked(call, shard)?, places.as_slice()?)?;

        let stand_in = self.stand_in(shard)?;
        let fetched = Tensor::from(RowSparse::new(places, rows, stand_in.shape())?).to(device)?;
        let rows = Tensor::custom(Fetched, &[&stand_in, &fetched])?.remove(0);
        Ok((rows, positions.reshape(ids.shape())?.to(device)?.into()))
    }

    /// The rows at ascending places, on the host. Meanwhile it serves the other ranks' orders.
    fn rows_at(&self, call: &mut CollectiveCall, shard: &Dense, places: &[i64]) -> Result<Dense> {
        let (runs, wanted): (Vec<_>, Vec<_>) = self.partition.by_rank(places)?.into_iter().unzip();
        let requests = call.exchange(wanted.into_iter().map(|held| [held].into()).collect())?;

        let mut rows = scratch(&[places.len(), self.width], self.dtype)?;
        let lens = runs.iter().map(|run| run.len() * self.width * self.dtype.size());
        let (mut parts, mut buffers) = (Vec::new(), Vec::new());
        for (rank, (mut request, buffer)) in
            requests.into_iter().zip(parallel::split_mut(bytes_mut(&mut rows)?, lens)).enumerate()
        {
            let held = request.take();
            if rank == call.rank() {
                take_into(shard, &held, buffer)?;
            } else {
                parts.push((rank, on_host(&shard.take(&held.to(shard.device())?, 0)?)?));
                buffers.push((rank, buffer));
            }
        }
        call.transfer(
            parts.iter().map(|(rank, part)| (*rank, bytes_of(part))),
            buffers.into_iter(),
        )?;
        Ok(rows)
    }

    /// Writes each rank's share of the stand-in's gradient in its payload.
    pub(crate) fn push_gradient(
        &self,
        gradient: Option<&Array>,
        payloads: &mut [Payload],
    ) -> Result<()> {
        let (places, values) = match gradient {
            Some(Array::RowSparse(gradient)) => {
                (gradient.indices().to_vec()?, gradient.values().clone())
            }
            Some(_) => unreachable!("only lookups reach the stand-in"),
            None => (Vec::new(), Dense::zeros([0, self.width], self.dtype)?),
        };
        for ((run, ids), payload) in self.partition.by_rank(&places)?.into_iter().zip(payloads) {
            Rows { ids, values: values.narrow(run.start, run.len(), 0)? }.push_to(payload);
        }
        Ok(())
    }

    /// The shard's rows. Through `parameters_mut`, a user could have made it anything.
    pub(crate) fn checked<'a>(
        &self,
        call: &CollectiveCall,
        shard: &'a Tensor,
    ) -> Result<&'a Dense> {
        let grown = shard.keys().and(shard.shape().first().copied());
        let due = [grown.unwrap_or(self.partition.held_by(call.rank())), self.width];
        let fits = |rows: &&Dense| rows.shape() == due && rows.dtype() == self.dtype;
        let Some(rows) = shard.as_array().as_dense().filter(fits) else {
            bail!(Shape, "the table's shard is no longer dense {} {}", self.dtype, Tuple(&due))
        };
        Ok(rows)
    }

    /// The ascending places of the ids' rows, and for each id which of those is its own.
    fn distinct_places(&self, ids: &Dense, padding: Option<i64>) -> Result<(Dense, Dense)> {
        ensure!(ids.dtype().is_integer(), DType, "the ids are {}; `cast` them", ids.dtype());
        let (ids, partition) = (on_host(&ids.cast(DType::I64)?)?, self.partition);
        let is_outside = |&id: &i64| id as u64 >= partition.rows as u64 && Some(id) != padding;
        if let Some(id) = ids.as_slice()?.iter().copied().find(is_outside) {
            bail!(Index, "id {id} is outside the table's {} rows", partition.rows);
        }
        let (past, place) = (partition.places(), partition.place());
        let place = |id: i64| if Some(id) == padding { past } else { place(id as usize) } as i64;
        let (places, positions) = distinct_positions(ids.map(place)?.as_slice()?, past + 1)?;
        let real = places.as_slice::<i64>()?.partition_point(|&place| place < past as i64);
        Ok((places.narrow(0, real, 0)?, positions))
    }
}

/// From the stand-in and the rows fetched for it, which are row-sparse, to those rows alone.
struct Fetched;

impl CustomOp for Fetched {
    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        Ok(vec![inputs[1].values()?])
    }

    fn backward<V: Ops>(&self, inputs: &[V], _: &[V], grads: &[V]) -> Result<Vec<Option<V>>> {
        Ok(vec![Some(V::apply_sparse(SparseOp::WithValues, &[&inputs[1], &grads[0]])?), None])
    }
}

//! A model with every kind of parameter, in one process or in several.

use tenuis_autograd::prelude::*;
use tenuis_mpi::{Group, ShardedTable};
use tenuis_optim::{Optimizer, Parameters, parameters};

use crate::{assert_close, noise};

pub(crate) const TABLE: [usize; 2] = [23, 4];

pub(crate) struct Model {
    plain: Option<Tensor>,
    pub(crate) sharded: Option<ShardedTable>,
    pruned: Tensor,
    bias: Tensor,
    unused: Tensor,
}
parameters!(Model { plain, sharded, pruned, bias, unused });

/// A table with the rows of a matrix.
pub(crate) fn sharded(group: &Group, whole: &Tensor) -> Result<ShardedTable> {
    let shape = [whole.shape()[0], whole.shape()[1]];
    ShardedTable::from_fn(group, shape, whole.dtype(), |rows| {
        whole.narrow(rows.start, rows.len(), 0)
    })
}

pub(crate) fn whole(table: &ShardedTable) -> Result<Tensor> {
    Ok(table.embedding(&Tensor::arange(0, table.shape()[0], 1, DType::I64)?, None)?.detach())
}

/// The bags of a step: up to six, and in one step none.
fn batch(step: usize) -> Vec<[i64; 3]> {
    let id = |bag: usize, at: usize| ((step * 5 + bag * 2 + at * at * step) % TABLE[0]) as i64;
    (0..[5, 1, 6, 0, 2][step % 5]).map(|bag| [0, 1, 2].map(|at| id(bag, at))).collect()
}

impl Model {
    /// Its table is sharded if there is a group.
    pub(crate) fn new(seed: usize, group: Option<&Group>) -> Result<Self> {
        let pattern = Tensor::new([[1, 0], [1, 1], [0, 1], [1, 0]])?.to_csr()?;
        Ok(Self {
            plain: group.is_none().then(|| noise(seed, &TABLE).map(Tensor::param)).transpose()?,
            sharded: group.map(|group| sharded(group, &noise(0, &TABLE)?)).transpose()?,
            pruned: Tensor::param(pattern.with_values(&noise(seed + 1, &[5])?)?),
            bias: Tensor::param(noise(seed + 2, &[2])?),
            unused: Tensor::param(noise(seed + 3, &[])?),
        })
    }

    fn loss(&self, bags: &[[i64; 3]]) -> Result<Tensor> {
        let ids = Tensor::from_slice(bags.as_flattened(), [bags.len(), 3])?;
        let (first, bags) = (ids.select(0, 1)?, nn::Bags::new(&ids).padding(7));
        let (pooled, rows) = match (&self.plain, &self.sharded) {
            (Some(table), _) => (
                nn::embedding_bag(table, bags, Aggregation::Mean)?,
                nn::embedding(table, &first, None)?,
            ),
            (_, Some(table)) => {
                (table.embedding_bag(bags, Aggregation::Mean)?, table.embedding(&first, None)?)
            }
            _ => unreachable!(),
        };
        nn::linear(&(pooled * rows), &self.pruned, Some(&self.bias))?.square()?.mean(..)
    }

    /// A step on the whole batch, in this process alone.
    pub(crate) fn step_alone(&mut self, step: usize, optimizer: &mut impl Optimizer) -> Result<()> {
        if batch(step).is_empty() {
            return Ok(());
        }
        let mut grads = self.loss(&batch(step))?.backward()?;
        grads.clip_norm(0.5)?;
        optimizer.step(self.parameters_mut(), &grads)
    }

    /// The same step, with a share of the batch on each rank.
    pub(crate) fn step(
        &mut self,
        group: &Group,
        step: usize,
        optimizer: &mut impl Optimizer,
    ) -> Result<()> {
        let batch = batch(step);
        let mut grads = self.loss(group.share(&batch))?.backward()?;
        group.average_gradients(self, &mut grads, group.share(&batch).len())?;
        assert!(grads.get(&self.unused).is_none());
        group.clip_norm(self, &mut grads, 0.5)?;
        optimizer.step(self.parameters_mut(), &grads)
    }

    /// Every element, with the whole table first.
    pub(crate) fn elements(&self) -> Result<Tensor> {
        let table = self.sharded.as_ref().map(whole).transpose()?.or(self.plain.clone()).unwrap();
        let parts = [&table, &self.pruned, &self.bias, &self.unused];
        let parts = parts.map(|part| part.detach().to_dense()?.flatten());
        Tensor::concat(&parts.into_iter().collect::<Result<Vec<_>>>()?, 0)
    }

    /// Fails unless this is what so many steps in one process give.
    #[track_caller]
    pub(crate) fn assert_trained(&self, steps: usize, mut optimizer: impl Optimizer) {
        let mut alone = Self::new(0, None).unwrap();
        (0..steps).try_for_each(|step| alone.step_alone(step, &mut optimizer)).unwrap();
        assert_close(&self.elements().unwrap(), &alone.elements().unwrap());
    }
}

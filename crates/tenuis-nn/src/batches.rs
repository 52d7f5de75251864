//! The rows of a data set, a batch at a time.

use std::ops::Range;

use tenuis_autograd::backend::Found;
use tenuis_autograd::prelude::*;
use tenuis_autograd::{Tree, map_tree};
use tenuis_core::backend::named;
use tenuis_core::{bail, ensure};
use tenuis_optim::Parameters;
use tenuis_random::Generator;
use tenuis_random::rand_core::SeedableRng;

use crate::ragged::picked_sequences;

/// Batches of the same rows of every tensor in a [tree](Tree), dense or sparse. The rows of a
/// [`Ragged`](crate::Ragged) batch are its sequences.
///
/// It has no position of its own. A batch follows from the seed and its number alone, in later
/// releases too, so a run resumes mid-epoch from its count of [`steps`](Self::steps).
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_nn::Batches;
/// let (features, labels) = (Tensor::eye_in(Format::Csr, 10, DType::F32)?, random::rand(10)?);
/// let batches = Batches::new((&features, &labels), 4)?.shuffled(7);
/// for batch in batches.epoch(0) {
///     let (x, y) = batch?;
///     assert_eq!(x.matmul(&labels)?, y);
/// }
/// assert_eq!(batches.per_epoch(), 3);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Batches<T> {
    /// In formats that find a row at the cost of its entries.
    data: T,
    /// One for each tensor.
    roles: Vec<Role>,
    rows: usize,
    size: usize,
    seed: Option<u64>,
    keeps_remainder: bool,
}

/// What a tensor of the data is.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    /// Rows, which came in this format.
    Rows(Format),
    /// The values of a [`Ragged`](crate::Ragged) batch, whose offsets come next.
    Packed,
    Offsets,
}

impl<T: Tree<Tensor, Owned = T>> Batches<T> {
    /// Batches of `size` rows along axis 0, in their order. An epoch's last may be smaller.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) unless there are tensors, all with the same number
    /// of rows, and [`Value`](tenuis_core::ErrorKind::Value) for a size of 0.
    pub fn new(data: impl Tree<Tensor, Owned = T>, size: usize) -> Result<Self> {
        named("Batches", || {
            ensure!(size > 0, Value, "a batch cannot have 0 rows");
            let roles = roles(&data);
            let rows = common_rows(&data.named_tensors(), &roles)?;
            let data = map_tree(&data, by_rows)?;
            Ok(Self { data, roles, rows, size, seed: None, keeps_remainder: true })
        })
    }

    /// With the rows in another random order in each epoch.
    pub fn shuffled(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Without an epoch's last batch if that is smaller, so that one compiled graph takes them all.
    pub fn without_remainder(self) -> Self {
        Self { keeps_remainder: false, ..self }
    }

    /// How many batches an epoch has.
    pub fn per_epoch(&self) -> usize {
        if self.keeps_remainder { self.rows.div_ceil(self.size) } else { self.rows / self.size }
    }

    /// The batches of the epoch with this number.
    pub fn epoch(&self, number: usize) -> BatchIter<T> {
        self.iter(number, 0..self.per_epoch())
    }

    /// The batches with these numbers, which count from 0 through all epochs.
    ///
    /// A checkpoint keeps the optimizer's count of steps, so `optimizer.steps() as usize..end` is
    /// what a run has left. If an epoch has no batches, there are none.
    pub fn steps(&self, numbers: Range<usize>) -> BatchIter<T> {
        self.iter(0, if self.per_epoch() > 0 { numbers } else { 0..0 })
    }

    fn iter(&self, first_epoch: usize, numbers: Range<usize>) -> BatchIter<T> {
        let mut tensors = self.data.leaves().into_iter();
        let data = self.data.refill(&mut || tensors.next().expect("they are the tree's own"));
        let batches = Self { data, roles: self.roles.clone(), ..*self };
        BatchIter { batches, first_epoch, numbers, order: None }
    }
}

/// Some of the [`Batches`]. It shares their data, and may outlive them or go to another thread.
#[derive(Clone, Debug)]
#[must_use]
pub struct BatchIter<T> {
    batches: Batches<T>,
    first_epoch: usize,
    /// Counted from the start of that epoch.
    numbers: Range<usize>,
    /// The latest epoch, and the order of its rows.
    order: Option<(usize, Tensor)>,
}

impl<T: Tree<Tensor, Owned = T>> BatchIter<T> {
    fn batch(&mut self, number: usize) -> Result<T> {
        let (per_epoch, Batches { rows, size, .. }) = (self.batches.per_epoch(), &self.batches);
        let start = number % per_epoch * size;
        let len = (rows - start).min(*size);
        let order = self.order_in(self.first_epoch + number / per_epoch)?;
        let picked = order.map(|order| order.narrow(start, len, 0)).transpose()?;

        let pick = |x: &Tensor| match &picked {
            Some(rows) => x.take(&rows.to(x.device())?, 0),
            None => x.narrow(start, len, 0),
        };
        let (tensors, mut batch) = (self.batches.data.list(), Vec::new());
        for (at, (&x, &role)) in tensors.iter().zip(&self.batches.roles).enumerate() {
            match role {
                Role::Rows(format) if format == x.format() => batch.push(pick(x)?),
                Role::Rows(format) => batch.push(pick(x)?.to_format(format)?),
                Role::Packed => batch.extend(picked_sequences([x, tensors[at + 1]], pick)?),
                Role::Offsets => {}
            }
        }
        let mut batch = batch.into_iter();
        Ok(self.batches.data.refill(&mut || batch.next().expect("each tensor has a role")))
    }

    fn order_in(&mut self, epoch: usize) -> Result<Option<Tensor>> {
        let Some(seed) = self.batches.seed else { return Ok(None) };
        if self.order.as_ref().is_none_or(|(latest, _)| *latest != epoch) {
            let seed = (u128::from(epoch as u64) << 64 | u128::from(seed)).to_le_bytes();
            let orders = random::permutation(self.batches.rows);
            self.order = Some((epoch, Generator::from_seed(seed).sample(&orders, [])?));
        }
        Ok(self.order.as_ref().map(|(_, order)| order.clone()))
    }
}

impl<T: Tree<Tensor, Owned = T>> Iterator for BatchIter<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<Result<T>> {
        let number = self.numbers.nth(skipped)?;
        Some(named("Batches", || self.batch(number)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.numbers.size_hint()
    }
}

impl<T: Tree<Tensor, Owned = T>> ExactSizeIterator for BatchIter<T> {}

fn roles(data: &impl Tree<Tensor>) -> Vec<Role> {
    let (mut roles, mut met) = (Vec::new(), 0);
    data.visit(&"", &mut |_, found| match found {
        Found::Packed => roles.extend([Role::Packed, Role::Offsets]),
        Found::Value(x) => {
            met += 1;
            roles.resize(roles.len().max(met), Role::Rows(x.format()));
        }
        Found::List(_) | Found::Key | Found::Setting(_) | Found::Opaque => {}
    });
    roles
}

fn common_rows(tensors: &[(String, &Tensor)], roles: &[Role]) -> Result<usize> {
    let mut first = None;
    for ((name, x), role) in tensors.iter().zip(roles) {
        let own = match (role, x.shape()) {
            (_, []) => bail!(Shape, "the tensor {name:?} is 0-d, and has no rows"),
            (Role::Packed, _) => continue,
            (Role::Offsets, [offsets, ..]) => offsets.saturating_sub(1),
            (Role::Rows(_), [rows, ..]) => *rows,
        };
        let (other, due) = *first.get_or_insert((name, own));
        ensure!(own == due, Shape, "{name:?} has {own} rows, but {other:?} has {due}");
    }
    let Some((_, rows)) = first else { bail!(Shape, "the data has no tensor") };
    Ok(rows)
}

/// A COO or CSC matrix would be searched whole for each batch. One that is being trained stays, as
/// the first backward pass would free the record of its conversion.
fn by_rows(x: &Tensor) -> Result<Tensor> {
    let is_searched = matches!(x.format(), Format::Coo | Format::Csc);
    let is_matrix = x.ndim() == 2 && x.sparse_dim() == 2;
    if is_searched && is_matrix && !x.requires_grad() { x.to_csr() } else { Ok(x.clone()) }
}

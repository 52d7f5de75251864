//! Parameters whose rows come and go.
//!
//! What is kept beside a parameter's elements must move with them. But clones of a parameter share
//! an optimizer's state, and resizing one clone must not disturb another's. So a tensor only notes
//! its [`Move`]s, and a state repeats them when it is next used with that tensor.

use std::any::Any;
use std::sync::{Arc, Weak};

use tenuis_core::backend::Span;
use tenuis_core::{Result, Shape};
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_sparse::prelude::*;

use crate::Tensor;

/// A full table grows by this fraction. Steps that visit every row pay for the spare ones too.
const GROWTH_DIVISOR: usize = 4;
const LEAST_GROWTH: usize = 16;

/// What the first rows of a table stand for. Its other rows are spare, and are not saved.
pub trait RowKeys: Any + Send + Sync {
    /// How many rows are in use.
    fn rows(&self) -> usize;

    /// What a checkpoint keeps of them, by name. Each array is 0-d, or has an element for each row.
    fn to_arrays(&self) -> Result<Vec<(&'static str, Dense)>>;

    /// The keys of so many rows, from the arrays that `take` gives by their name, shape and dtype.
    fn restored(&self, rows: usize, take: TakeArray<'_>) -> Result<Arc<dyn RowKeys>>;
}

/// Gives a saved array that has this name, shape and dtype.
pub type TakeArray<'a> = &'a mut dyn FnMut(&str, &[usize], DType) -> Result<Dense>;

/// A change of where a dense parameter's elements are.
#[derive(Clone, Debug)]
pub enum Move {
    /// Elements keep their coordinates, and new ones are zero.
    Resize(Shape),
    /// Rows of zeros are added, up to so many in all.
    Grow(usize),
    /// Only the rows at these positions are left.
    Keep(Dense),
    /// Each row is the old one with this number, counted from 1, or else zeros.
    Pick(Dense),
}

impl Move {
    /// Moves an array that has the parameter's shape, or only its first axes.
    pub fn apply(&self, array: &Dense) -> Result<Dense> {
        match self {
            Self::Keep(rows) => array.take(&rows.to(array.device())?, 0)?.contiguous(),
            Self::Pick(numbers) => {
                let shape = Shape::from(array.shape()).with(0, 1);
                let zeros = Dense::zeros(shape, (array.dtype(), array.device()))?;
                Self::Keep(numbers.clone()).apply(&Dense::concat(&[zeros, array.clone()], 0)?)
            }
            Self::Grow(rows) => {
                Self::Resize(Shape::from(array.shape()).with(0, *rows)).apply(array)
            }
            Self::Resize(shape) => {
                let mut array = Array::from(array.clone());
                array.resize(&shape[..array.ndim()])?;
                array.into_dense()
            }
        }
    }

    /// This and the next as one move, where that saves a list of rows and there is memory for it.
    fn then(&self, next: &Self) -> Option<Self> {
        let numbers = match (self, next) {
            (Self::Resize(_) | Self::Grow(_), _) | (_, Self::Resize(_)) => return None,
            (Self::Keep(rows), _) => rows.try_add(1).ok()?,
            (Self::Pick(numbers), _) => numbers.clone(),
        };
        next.apply(&numbers).ok().map(Self::Pick)
    }
}

/// Stands for where a parameter's elements were at some time.
#[derive(Clone, Debug, Default)]
pub struct Arrangement(Arc<()>);

/// A parameter's arrangement, and the moves that led to it from those that somebody still holds.
#[derive(Clone, Default)]
pub(super) struct History {
    now: Arrangement,
    moves: Vec<(Weak<()>, Move)>,
}

impl History {
    fn push(&mut self, change: Move) {
        let before = Arc::downgrade(&std::mem::take(&mut self.now).0);
        self.moves.push((before, change));
        let forgotten = self.moves.iter().take_while(|(from, _)| from.strong_count() == 0).count();
        self.moves.drain(..forgotten);
        // An old clone would otherwise hold on to a list of rows for each eviction since.
        self.moves.dedup_by(|(from, next), (_, earlier)| {
            let merged = (from.strong_count() == 0).then(|| earlier.then(next)).flatten();
            merged.map(|merged| *earlier = merged).is_some()
        });
    }
}

/// What tables that grow need, and their optimizers.
#[doc(hidden)]
impl Tensor {
    /// Where its elements are now.
    pub fn arrangement(&self) -> Arrangement {
        self.training.as_ref().map(|it| it.history.now.clone()).unwrap_or_default()
    }

    /// The moves since then, unless that arrangement is not in this tensor's past.
    pub fn moves_since(&self, then: &Arrangement) -> Option<impl Iterator<Item = &Move> + use<'_>> {
        let History { now, moves } = &self.training.as_ref()?.history;
        let mut past = moves.iter().map(|(from, _)| from.as_ptr()).chain([Arc::as_ptr(&now.0)]);
        let first = past.position(|from| from == Arc::as_ptr(&then.0))?;
        Some(moves[first..].iter().map(|(_, change)| change))
    }

    /// The keys of its rows, if it is a table that grows.
    pub fn keys(&self) -> Option<&dyn RowKeys> {
        self.training.as_ref()?.keys.as_deref()
    }

    /// Those keys for writing, if they are a `K`. They are copied first if a clone shares them.
    pub fn keys_mut<K: RowKeys + Clone>(&mut self) -> Option<&mut K> {
        let keys = self.training_mut().keys.as_mut()?;
        if Arc::get_mut(keys).is_none() {
            *keys = Arc::new((&**keys as &dyn Any).downcast_ref::<K>()?.clone());
        }
        (Arc::get_mut(keys)? as &mut dyn Any).downcast_mut()
    }

    /// Gives the rows other meanings, so that no state from before applies to them.
    pub fn set_keys(&mut self, keys: Arc<dyn RowKeys>) {
        let training = self.training_mut();
        (training.keys, training.history) = (Some(keys), History::default());
    }

    /// Writes spare rows from `first` on, and makes room for them in amortised constant time.
    ///
    /// No result has read those rows, so the version stays: earlier lookups and their gradients
    /// are still good.
    pub fn put_spare_rows(&mut self, first: usize, rows: &Dense) -> Result<()> {
        let (room, end) = (self.shape()[0], first + rows.shape()[0]);
        if end > room {
            let room = end.max(room + (room / GROWTH_DIVISOR).max(LEAST_GROWTH));
            self.rearrange(Move::Grow(room))?;
            self.origin.iter().for_each(|origin| origin.grow_to(room));
        }
        let rows = rows.cast(self.dtype())?.to(self.device())?;
        let (array, master) = self.arrays_mut();
        [array].into_iter().chain(master).try_for_each(|array| {
            let mut spans = rows.shape().iter().map(|&len| Span::run(0, len)).collect::<Vec<_>>();
            spans[0].start = first;
            let op = Primitive::SetSlice(spans.into_iter().collect());
            array.apply_assign(op, &[&rows.cast(array.dtype())?.into()])
        })
    }

    /// Leaves only the rows at these positions, which `keys` describe.
    pub fn keep_rows(&mut self, rows: Dense, keys: Arc<dyn RowKeys>) -> Result<()> {
        self.rearrange(Move::Keep(rows))?;
        self.training_mut().keys = Some(keys);
        self.finish_step();
        Ok(())
    }
}

impl Tensor {
    fn rearrange(&mut self, change: Move) -> Result<()> {
        let array = change.apply(&self.array.clone().into_dense()?)?;
        self.finish_move(change, array.into())
    }

    /// Takes the array that a move gave, and moves the master copy too.
    pub(crate) fn finish_move(&mut self, change: Move, array: Array) -> Result<()> {
        let master =
            self.master()?.map(|master| change.apply(&master.into_dense()?)).transpose()?;
        self.array = array;
        self.set_master(master.map(Array::from));
        self.training_mut().history.push(change);
        Ok(())
    }

    /// This gradient of a table, for that table once it has grown to so many rows.
    #[doc(hidden)]
    pub fn for_rows(&self, rows: usize) -> Result<Self> {
        let shape = Shape::from(self.shape()).with(0, rows);
        if let Array::RowSparse(stored) = &self.array {
            let pattern = RowSparse::new(stored.indices(), stored.values().clone(), shape)?;
            return Self::from(pattern).with_values(&self.values()?);
        }
        let mut longer = self.clone();
        longer.resize(shape).map(|()| longer)
    }
}

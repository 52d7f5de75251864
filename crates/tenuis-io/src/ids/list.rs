//! Many short texts in one allocation.

use std::fmt;
use std::num::NonZeroUsize;

use tenuis_core::kernel::{Storage, parallel};
use tenuis_core::{DType, Device, Result, error};
use tenuis_dense::Dense;

use super::{bucket, key};
use crate::fallible::TryGrow;

/// What hashing an id costs, in elements of a copy.
const ID_COST: usize = 32;
const USUAL_BYTES: usize = 12;
/// How many ids `Debug` shows.
const SHOWN_IDS: usize = 20;

/// A list of ids, which are text: `007` is not `7`. A missing id is the empty text.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Ids {
    text: String,
    ends: Vec<usize>,
}

impl Ids {
    /// From any texts.
    pub fn new(ids: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let mut list = Self::default();
        ids.into_iter().try_for_each(|id| list.push(id.as_ref()))?;
        Ok(list)
    }

    /// Adds an id at the end.
    #[inline]
    pub fn push(&mut self, id: &str) -> Result<()> {
        self.text.try_reserve(id.len())?;
        self.ends.try_push(self.text.len() + id.len())?;
        self.text.push_str(id);
        Ok(())
    }

    /// The number of ids.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no ids.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The id at a position, unless that is past the end.
    pub fn get(&self, position: usize) -> Option<&str> {
        (position < self.len()).then(|| self.at(position))
    }

    /// The ids, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|position| self.at(position))
    }

    /// A vector of each id's [`key`], as `i64`.
    pub fn keys(&self) -> Result<Dense> {
        self.map(key)
    }

    /// A vector of each id's [`bucket`], as `i64`.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if there are no buckets, or more than `i64` counts.
    pub fn buckets(&self, buckets: usize, seed: u64) -> Result<Dense> {
        let count = NonZeroUsize::new(buckets).filter(|_| i64::try_from(buckets).is_ok());
        let count = count.ok_or_else(|| error!(Value, "ids cannot fall in {buckets} buckets"))?;
        self.map(|id| bucket(id, count, seed) as i64)
    }

    /// With room for so many ids of a usual length.
    pub(crate) fn with_room(count: usize) -> Result<Self> {
        let mut list = Self::default();
        list.text.try_reserve_exact(count.saturating_mul(USUAL_BYTES))?;
        list.ends.try_reserve_exact(count)?;
        Ok(list)
    }

    #[inline]
    pub(crate) fn at(&self, position: usize) -> &str {
        let start = position.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[position]]
    }

    #[cfg(feature = "parquet")]
    pub(crate) fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.ends[..])
    }

    pub(crate) fn join(mut parts: Vec<Self>) -> Result<Self> {
        if parts.len() == 1 {
            return Ok(parts.swap_remove(0));
        }
        let mut all = Self::default();
        all.text.try_reserve_exact(parts.iter().map(|part| part.text.len()).sum())?;
        all.ends.try_reserve_exact(parts.iter().map(Self::len).sum())?;
        for part in parts {
            all.ends.extend(part.ends.iter().map(|end| all.text.len() + end));
            all.text.push_str(&part.text);
        }
        Ok(all)
    }

    /// A vector with a number for each id, worked out on all cores.
    pub(crate) fn map(&self, number: impl Fn(&str) -> i64 + Sync) -> Result<Dense> {
        let mut storage = Storage::scratch(DType::I64, self.len(), &Device::cpu())?;
        let step = parallel::task_len(ID_COST);
        let tasks = storage.as_mut_slice::<i64>().chunks_mut(step);
        parallel::for_each(tasks.zip(parallel::ranges(self.len(), step)), |(out, positions)| {
            out.iter_mut().zip(positions).for_each(|(out, at)| *out = number(self.at(at)));
        });
        Ok(Dense::from_storage(storage, self.len()))
    }
}

impl fmt::Debug for Ids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut list = f.debug_list();
        list.entries(self.iter().take(SHOWN_IDS));
        if self.len() > SHOWN_IDS { list.finish_non_exhaustive() } else { list.finish() }
    }
}

//! A row for each id, and the way back.

use std::fmt;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize, Serializer};
use tenuis_core::{Result, ensure, error};
use tenuis_dense::prelude::*;
use tenuis_sparse::Array;

use super::Ids;
use crate::fallible::{TryGrow, TryWriter};

const VERSION: u32 = 1;

/// Gives each of some ids a row, from 0 in the order in which they first appeared. One more row,
/// the last, serves every other id and the missing ones.
///
/// ```
/// use tenuis_io::ids::{Ids, Vocabulary};
///
/// let vocabulary = Vocabulary::of(&Ids::new(["tea", "milk", "tea"])?)?;
/// assert_eq!(vocabulary.table_rows(), 3);
/// assert_eq!(vocabulary.rows(&Ids::new(["milk", "rum"])?)?.to_vec::<i64>()?, [1, 2]);
/// assert_eq!(Vocabulary::from_array(vocabulary.to_array()?)?, vocabulary);
/// # Ok::<(), tenuis_core::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Vocabulary {
    ids: Ids,
    /// Positions in `ids`. The hasher has a random seed, which no result depends on.
    rows: HashTable<usize>,
    hasher: DefaultHashBuilder,
}

/// The JSON that [`Vocabulary::to_array`] gives.
#[derive(Serialize, Deserialize)]
struct Saved<List> {
    version: u32,
    ids: List,
}

struct Listed<'a>(&'a Ids);

impl Serialize for Listed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter())
    }
}

impl Vocabulary {
    /// With a row for each of these ids. [`IdCounts`] leaves out the rare ones, and takes batches.
    pub fn of(ids: &Ids) -> Result<Self> {
        Self::of_each(ids.iter())
    }

    /// The ids that have a row of their own, in the order of their rows.
    pub fn ids(&self) -> &Ids {
        &self.ids
    }

    /// The row that unknown and missing ids share, which follows the others.
    pub fn unknown_row(&self) -> usize {
        self.ids.len()
    }

    /// How many rows a table needs, the unknown one included.
    pub fn table_rows(&self) -> usize {
        self.ids.len() + 1
    }

    /// The row of an id, if it has one of its own.
    #[inline]
    pub fn row(&self, id: &str) -> Option<usize> {
        self.find(id, self.hasher.hash_one(id))
    }

    /// A vector of each id's row as `i64`, which for some may be the unknown one.
    pub fn rows(&self, ids: &Ids) -> Result<Dense> {
        ids.map(|id| self.row(id).unwrap_or(self.unknown_row()) as i64)
    }

    /// The id of a row. The unknown row has none.
    pub fn id(&self, row: usize) -> Option<&str> {
        self.ids.get(row)
    }

    /// The vocabulary as a vector of `u8`, to be saved in the same file as the model's arrays.
    /// It is JSON text such as `{"version":1,"ids":["tea","milk"]}`.
    pub fn to_array(&self) -> Result<Dense> {
        let mut text = TryWriter(Vec::new());
        serde_json::to_writer(&mut text, &Saved { version: VERSION, ids: Listed(&self.ids) })
            .map_err(|_| error!(Memory, "there is no memory to save {} ids", self.ids.len()))?;
        Ok(text.0.into())
    }

    /// From what [`to_array`](Self::to_array) gave.
    ///
    /// # Errors
    /// [`Parse`](tenuis_core::ErrorKind::Parse) if it is something else, and
    /// [`Unsupported`](tenuis_core::ErrorKind::Unsupported) if it is of a later version.
    pub fn from_array(array: impl Into<Array>) -> Result<Self> {
        let array = array.into();
        let (dtype, rank) = (array.dtype(), array.ndim());
        ensure!(
            dtype == DType::U8 && rank == 1,
            Parse,
            "a saved vocabulary is a vector of u8, not an array of {dtype} with {rank} axes"
        );
        Self::from_json(&array.into_dense()?.to_vec::<u8>()?)
    }

    fn from_json(text: &[u8]) -> Result<Self> {
        let malformed = |cause| error!(Parse, "the array is not a saved vocabulary: {cause}");
        // A later version may list its ids in any way.
        let Saved { version, ids: IgnoredAny } = serde_json::from_slice(text).map_err(malformed)?;
        ensure!(
            version == VERSION,
            Unsupported,
            "vocabulary version {version} needs a newer tenuis"
        );
        let ids = serde_json::from_slice::<Saved<Vec<String>>>(text).map_err(malformed)?.ids;
        let vocabulary = Self::of_each(ids.iter().map(String::as_str))?;
        ensure!(
            vocabulary.ids.len() == ids.len(),
            Parse,
            "the saved vocabulary has an id twice, or an empty one"
        );
        Ok(vocabulary)
    }

    pub(crate) fn of_each<'a>(ids: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut vocabulary = Self::default();
        for id in ids.filter(|id| !id.is_empty()) {
            vocabulary.insert(id)?;
        }
        Ok(vocabulary)
    }

    #[inline]
    fn find(&self, id: &str, hash: u64) -> Option<usize> {
        self.rows.find(hash, |&row| self.ids.at(row) == id).copied()
    }

    /// The row of an id, which gets the next one if it is new.
    #[inline]
    fn insert(&mut self, id: &str) -> Result<usize> {
        let hash = self.hasher.hash_one(id);
        if let Some(row) = self.find(id, hash) {
            return Ok(row);
        }
        let Self { ids, rows, hasher } = self;
        let row = ids.len();
        rows.try_reserve(1, |&row| hasher.hash_one(ids.at(row)))
            .map_err(|_| error!(Memory, "there is no memory for more than {row} ids"))?;
        ids.push(id)?;
        rows.insert_unique(hash, row, |&row| hasher.hash_one(ids.at(row)));
        Ok(row)
    }
}

impl PartialEq for Vocabulary {
    fn eq(&self, other: &Self) -> bool {
        self.ids == other.ids
    }
}

impl Eq for Vocabulary {}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Vocabulary").field(&self.ids).finish()
    }
}

/// How often each id has appeared, for a [`Vocabulary`] of the frequent ones.
///
/// ```
/// use tenuis_io::ids::{IdCounts, Ids};
///
/// let mut counts = IdCounts::new();
/// counts.add(&Ids::new(["rum", "tea"])?)?;
/// counts.add(&Ids::new(["tea", "milk"])?)?;
/// assert_eq!(counts.vocabulary(2)?.ids(), &Ids::new(["tea"])?);
/// # Ok::<(), tenuis_core::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct IdCounts {
    seen: Vocabulary,
    counts: Vec<u64>,
}

impl IdCounts {
    /// With nothing counted.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts some more ids, other than the missing ones.
    pub fn add(&mut self, ids: &Ids) -> Result<()> {
        for id in ids.iter().filter(|id| !id.is_empty()) {
            self.counts.try_reserve(1)?;
            match self.counts.get_mut(self.seen.insert(id)?) {
                Some(count) => *count += 1,
                None => self.counts.try_push(1)?,
            }
        }
        Ok(())
    }

    /// Each id with its count, in the order in which they first appeared.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, u64)> {
        self.seen.ids.iter().zip(self.counts.iter().copied())
    }

    /// With a row for each id that has appeared at least `min_count` times.
    pub fn vocabulary(&self, min_count: u64) -> Result<Vocabulary> {
        Vocabulary::of_each(self.iter().filter(|&(_, count)| count >= min_count).map(|(id, _)| id))
    }
}

impl fmt::Debug for IdCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IdCounts").field("ids", &self.seen.ids).finish_non_exhaustive()
    }
}

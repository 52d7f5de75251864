//! The named arrays of a file.

use std::collections::HashSet;

use indexmap::IndexMap;
use tenuis_core::{Result, ensure, error};
use tenuis_sparse::Array;

/// How many of a file's names an error lists.
const LISTED_NAMES: usize = 20;

/// The arrays of a file, by name. A reference to them can be given to any writer of named arrays.
#[derive(Clone, Debug, Default)]
pub struct Arrays {
    /// Each array with its place in the order, so that taking one out need not move the others.
    by_name: IndexMap<String, (usize, Array)>,
    next_place: usize,
}

impl Arrays {
    /// The array of this name.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value), with the names that there are, if there is none.
    pub fn get(&self, name: &str) -> Result<&Array> {
        self.by_name.get(name).map(|(_, array)| array).ok_or_else(|| {
            let names: Vec<_> = self.names().take(LISTED_NAMES).collect();
            let more = if self.len() > LISTED_NAMES { " and more" } else { "" };
            error!(Value, "no array is named {name:?}; there are {names:?}{more}")
        })
    }

    /// Takes an array out, so that its new owner can update it in place without a copy.
    ///
    /// # Errors
    /// As for [`get`](Self::get).
    pub fn remove(&mut self, name: &str) -> Result<Array> {
        match self.by_name.swap_remove(name) {
            Some((_, array)) => Ok(array),
            None => self.get(name).cloned(),
        }
    }

    /// Whether there is an array of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// The names, in order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.iter().map(|(name, _)| name)
    }

    /// The names and the arrays, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Array)> {
        self.into_iter()
    }

    /// The number of arrays.
    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    /// Whether there are no arrays.
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// Names each array by its position.
    pub(crate) fn numbered(arrays: Vec<Array>) -> Self {
        let next_place = arrays.len();
        let by_name =
            arrays.into_iter().enumerate().map(|(at, array)| (at.to_string(), (at, array)));
        Self { by_name: by_name.collect(), next_place }
    }

    /// Adds an array that a file holds.
    #[doc(hidden)]
    pub fn push(&mut self, name: String, array: Array) -> Result<()> {
        ensure!(!self.contains(&name), Parse, "two arrays are named {name:?}");
        self.by_name.try_reserve(1).map_err(|cause| error!(Memory, "{cause}"))?;
        self.by_name.insert(name, (self.next_place, array));
        self.next_place += 1;
        Ok(())
    }

    pub(crate) fn sort(&mut self) {
        self.by_name.sort_unstable_keys();
        self.by_name.values_mut().enumerate().for_each(|(at, (place, _))| *place = at);
    }
}

impl IntoIterator for Arrays {
    type Item = (String, Array);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        let sorted = self.by_name.sorted_unstable_by(|_, (a, _), _, (b, _)| a.cmp(b));
        Vec::from_iter(sorted.map(|(name, (_, array))| (name, array))).into_iter()
    }
}

impl<'a> IntoIterator for &'a Arrays {
    type Item = (&'a str, &'a Array);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        let mut sorted = Vec::from_iter(&self.by_name);
        sorted.sort_unstable_by_key(|(_, (place, _))| *place);
        Vec::from_iter(sorted.into_iter().map(|(name, (_, array))| (name.as_str(), array)))
            .into_iter()
    }
}

/// What a writer was given, in the one form that its code is compiled for.
pub(crate) fn named(
    arrays: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Array>)>,
) -> Vec<(String, Array)> {
    arrays.into_iter().map(|(name, array)| (name.as_ref().to_owned(), array.into())).collect()
}

/// One array would hide another of its name from every reader.
pub(crate) fn ensure_distinct<T>(arrays: &[(String, T)]) -> Result<()> {
    let mut seen = HashSet::new();
    seen.try_reserve(arrays.len())?;
    for (name, _) in arrays {
        ensure!(seen.insert(name), Value, "two arrays are named {name:?}");
    }
    Ok(())
}

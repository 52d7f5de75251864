//! The named arrays of a file.

use std::collections::HashSet;

use indexmap::IndexMap;
use tenuis_core::{Result, ensure, error};
use tenuis_sparse::Array;

/// How many of a file's names an error lists.
const LISTED_NAMES: usize = 20;

/// The arrays of a file, by name. A reference to them can be given to any writer of named arrays.
#[derive(Clone, Debug, Default)]
pub struct Arrays(IndexMap<String, Array>);

impl Arrays {
    /// The array of this name.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value), with the names that there are, if there is none.
    pub fn get(&self, name: &str) -> Result<&Array> {
        self.0.get(name).ok_or_else(|| {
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
        self.0.shift_remove(name).map_or_else(|| self.get(name).cloned(), Ok)
    }

    /// Whether there is an array of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The names, in order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The names and the arrays, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Array)> {
        self.0.iter().map(|(name, array)| (name.as_str(), array))
    }

    /// The number of arrays.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no arrays.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Names each array by its position.
    pub(crate) fn numbered(arrays: Vec<Array>) -> Self {
        Self(arrays.into_iter().enumerate().map(|(at, array)| (at.to_string(), array)).collect())
    }

    /// Adds an array that a file holds.
    #[doc(hidden)]
    pub fn push(&mut self, name: String, array: Array) -> Result<()> {
        ensure!(!self.contains(&name), Parse, "two arrays are named {name:?}");
        self.0.insert(name, array);
        Ok(())
    }

    pub(crate) fn sort(&mut self) {
        self.0.sort_keys();
    }
}

impl IntoIterator for Arrays {
    type Item = (String, Array);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from_iter(self.0).into_iter()
    }
}

impl<'a> IntoIterator for &'a Arrays {
    type Item = (&'a str, &'a Array);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from_iter(self.iter()).into_iter()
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
    for (name, _) in arrays {
        ensure!(seen.insert(name), Value, "two arrays are named {name:?}");
    }
    Ok(())
}

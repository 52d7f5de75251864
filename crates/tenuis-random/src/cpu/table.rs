//! Lays out a draw's parameters for a batch of elements.

use tenuis_core::device::Parameter;

use super::blocks::Value;
use super::method::Parameters;
use crate::stream::BLOCK;

pub(super) struct Table<'a, T> {
    sources: &'a [Parameter<'a>],
    repeat: usize,
    /// One value of each source: all there is to know of a batch that lies within one run.
    shared: Vec<T>,
    /// A row for each source, once a batch has needed them.
    rows: Vec<[T; BLOCK]>,
    is_shared: bool,
}

impl<'a, T: Value> Table<'a, T> {
    pub(super) fn new(sources: &'a [Parameter<'a>], repeat: usize) -> Self {
        Self { sources, repeat, shared: Vec::new(), rows: Vec::new(), is_shared: true }
    }

    /// The parameters of `len` elements from `first` on.
    pub(super) fn load(&mut self, first: usize, len: usize) -> Parameters<'_, T> {
        let (run, into_run) = (first / self.repeat, first % self.repeat);
        self.shared.clear();
        self.shared.extend(self.sources.iter().map(|source| match (*source, varying(source)) {
            (_, Some(values)) => values[run],
            (Parameter::Array(value), None) => value.as_slice()[0],
            (Parameter::Scalar(value), None) => T::from_scalar(value),
        }));
        self.is_shared = into_run + len <= self.repeat
            || self.sources.iter().all(|source| varying::<T>(source).is_none());
        if self.is_shared {
            return Parameters::Shared(&self.shared);
        }
        if self.rows.is_empty() {
            self.rows.extend(self.shared.iter().map(|&value| [value; BLOCK]));
        }
        for (row, source) in self.rows.iter_mut().zip(self.sources) {
            let Some(values) = varying(source) else { continue };
            if self.repeat == 1 {
                row[..len].copy_from_slice(&values[first..][..len]);
                continue;
            }
            let (head, rest) = row[..len].split_at_mut(self.repeat - into_run);
            let runs = std::iter::once(head).chain(rest.chunks_mut(self.repeat));
            runs.zip(&values[run..]).for_each(|(part, &value)| part.fill(value));
        }
        Parameters::Each(&self.rows)
    }

    /// The parameters of some elements of the batch that was loaded from `first`.
    pub(super) fn gather(&mut self, first: usize, offsets: &[u16]) -> Parameters<'_, T> {
        if self.is_shared {
            return Parameters::Shared(&self.shared);
        }
        for (row, source) in self.rows.iter_mut().zip(self.sources) {
            let Some(values) = varying(source) else { continue };
            for (slot, &offset) in row.iter_mut().zip(offsets) {
                *slot = values[(first + usize::from(offset)) / self.repeat];
            }
        }
        Parameters::Each(&self.rows)
    }
}

/// The values of a parameter that has more than one.
fn varying<'a, T: Value>(parameter: &Parameter<'a>) -> Option<&'a [T]> {
    match parameter {
        Parameter::Array(values) if values.len > 1 => Some(values.as_slice()),
        _ => None,
    }
}

//! Where the entries of a sparse array are, apart from what they hold.
//!
//! A pattern is valid once it is made, never changes, and is shared by all arrays that have it, so
//! what is worked out from it is kept with it. Its arrays are contiguous, and indices are `i32`
//! or `i64`.

mod compressed;
mod grouped;
mod listed;
mod merge;
mod ragged;

use std::sync::{Arc, OnceLock};

pub(crate) use compressed::Compressed;
pub(crate) use grouped::{GROUP, Grouped, PLACES_PER_BYTE, SLOTS_PER_BYTE, place_of};
pub(crate) use listed::Listed;
pub(crate) use merge::Merge;
pub(crate) use ragged::Ragged;
use tenuis_core::Result;
use tenuis_dense::prelude::*;

#[derive(Clone)]
pub(crate) enum Pattern {
    /// That of COO and row-sparse arrays.
    Listed(Arc<Listed>),
    /// That of CSR, CSC, BSR and BSC arrays.
    Compressed(Arc<Compressed>),
    /// That of semi-structured matrices.
    Grouped(Arc<Grouped>),
}

impl Pattern {
    pub(crate) fn indices(&self) -> &Dense {
        match self {
            Self::Listed(listed) => &listed.indices,
            Self::Compressed(compressed) => &compressed.indices,
            Self::Grouped(grouped) => &grouped.codes,
        }
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Listed(a), Self::Listed(b)) => Arc::ptr_eq(a, b),
            (Self::Compressed(a), Self::Compressed(b)) => Arc::ptr_eq(a, b),
            (Self::Grouped(a), Self::Grouped(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// The same positions, with each index array moved, cast or copied.
    pub(crate) fn map_arrays(&self, change: impl Fn(&Dense) -> Result<Dense>) -> Result<Self> {
        Ok(match self {
            Self::Listed(old) => Listed::new(change(&old.indices)?, old.is_coalesced).into(),
            Self::Compressed(old) => {
                Compressed::new(change(&old.indptr)?, change(&old.indices)?, old.places).into()
            }
            Self::Grouped(old) => Grouped::new(change(&old.codes)?, old.places, old.kept).into(),
        })
    }
}

impl From<Listed> for Pattern {
    fn from(listed: Listed) -> Self {
        Self::Listed(Arc::new(listed))
    }
}

impl From<Compressed> for Pattern {
    fn from(compressed: Compressed) -> Self {
        Self::Compressed(Arc::new(compressed))
    }
}

impl From<Grouped> for Pattern {
    fn from(grouped: Grouped) -> Self {
        Self::Grouped(Arc::new(grouped))
    }
}

/// The cell's value, computed now if it is not there. Racing threads compute equal values.
pub(crate) fn cached<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => compute().map(|value| cell.get_or_init(|| value)),
    }
}

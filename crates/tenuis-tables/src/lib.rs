//! Embedding tables for recommenders. The `tenuis` crate offers them as `tenuis::tables`.
//!
//! A [`GrowingTable`] takes any 64-bit id, and adds a row when training first meets it.
//! [`JoinedTables`] are many tables of known sizes that are looked up and stepped as one.
//!
//! ```
//! use tenuis_autograd::prelude::*;
//! use tenuis_nn::Mode;
//! use tenuis_optim::{Adagrad, Optimizer, Parameters};
//! use tenuis_tables::GrowingTable;
//!
//! let mut table = GrowingTable::new(16, 0)?;
//! let rows = table.forward([7, u64::MAX, 7], Mode::Train)?;
//! Adagrad::new(0.1).step(table.parameters_mut(), &rows.square()?.sum(..)?.backward()?)?;
//! assert_eq!((table.len(), table.evaluate([7, 8])?.shape()), (2, &[2, 16][..]));
//! # Ok::<(), tenuis_autograd::Error>(())
//! ```

mod columns;
mod growing;
mod joined;

pub use growing::{GrowingTable, IdIndex, Ids, Usage};
pub use joined::JoinedTables;

/// What a table that is spread over processes is made of.
///
/// This is an interface between the tenuis crates. It may change in any release.
#[doc(hidden)]
pub mod backend {
    pub use crate::growing::{COLUMNS, IDS, Keys, MOST_ROWS, NO_ROW, Scheme};
}

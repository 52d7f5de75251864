//! Ids that are text, and the two ways from them to the rows of a table.
//!
//! A [`Vocabulary`] gives each id a row of its own, and knows the way back. A hash needs no memory
//! and no pass over the data: [`key`] for a table that grows, and [`bucket`] for one of fixed size.
//!
//! ```
//! use tenuis_io::ids::{self, Ids, Vocabulary};
//!
//! let items = Ids::new(["007", "7", "007"])?;
//! let vocabulary = Vocabulary::of(&items)?;
//! assert_eq!(vocabulary.rows(&items)?.to_vec::<i64>()?, [0, 1, 0]);
//! assert_eq!(vocabulary.id(1), Some("7"));
//! assert_eq!(items.keys()?.to_vec::<i64>()?[1], ids::key("7"));
//! # Ok::<(), tenuis_core::Error>(())
//! ```

mod hash;
mod list;
mod vocabulary;

pub use self::hash::{bucket, key};
pub use self::list::Ids;
pub use self::vocabulary::{IdCounts, Vocabulary};

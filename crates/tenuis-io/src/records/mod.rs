//! Tables of records: CSV, TSV and their like, and Parquet with the feature `parquet`.
//!
//! No column's type is guessed. A column becomes [numbers](Records::numbers), [ids](Records::ids),
//! [their keys](Records::keys) or [bags of ids](Records::bags) when you ask for that.
//!
//! ```
//! use tenuis_dense::prelude::*;
//! use tenuis_io::{Source, records};
//!
//! let file = "user;age;tags\n007;41,5;tea|rum\n7;;milk\n";
//! let table = records::read(Source::reader(file.as_bytes()))?;
//! assert_eq!(table.ids("user")?.get(0), Some("007"));
//! assert_eq!(table.numbers_or("age", DType::F32, 0)?.to_vec::<f32>()?, [41.5, 0.0]);
//! assert_eq!(table.bags(2, '|')?.offsets.to_vec::<i64>()?, [0, 2, 3]);
//! # Ok::<(), tenuis_core::Error>(())
//! ```

mod batches;
mod cell;
mod chunk;
mod columns;
mod delimited;
mod number;
#[cfg(feature = "parquet")]
mod parquet;
mod read;
mod table;

pub use self::batches::Batches;
pub use self::columns::{Column, Columns};
pub use self::read::{ReadOptions, read};
pub use self::table::{IdBags, Records};

//! The rows that were read together.

use std::ops::Range;
use std::sync::Arc;

use tenuis_core::Result;

use super::cell::Cell;
use super::delimited::Rows;

/// Some thousands of rows, as their kind of file has them.
pub(super) enum Chunk {
    Text(Rows),
    #[cfg(feature = "parquet")]
    Parquet(super::parquet::Decoded),
}

/// The chunks of a file, in order. They need not end after an error.
pub(super) type Chunks<'a> = Box<dyn Iterator<Item = Result<Chunk>> + Send + 'a>;

impl Chunk {
    #[inline(always)]
    pub(super) fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        match self {
            Self::Text(rows) => Cell::of(rows.field(row, column)),
            #[cfg(feature = "parquet")]
            Self::Parquet(decoded) => decoded.columns[column].get(row),
        }
    }

    /// Where in the file a row is.
    pub(super) fn place(&self, row: usize) -> String {
        match self {
            Self::Text(rows) => format!("line {}", rows.line(row)),
            #[cfg(feature = "parquet")]
            Self::Parquet(decoded) => format!("row {}", decoded.rows.start + row + 1),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Text(rows) => rows.len(),
            #[cfg(feature = "parquet")]
            Self::Parquet(decoded) => decoded.rows.len(),
        }
    }
}

/// Some rows of a chunk, which neighbouring batches may share.
#[derive(Clone)]
pub(super) struct Part {
    pub(super) chunk: Arc<Chunk>,
    pub(super) rows: Range<usize>,
}

impl Part {
    /// Cuts off the first rows, as many as there are.
    pub(super) fn take(&mut self, count: usize) -> Self {
        let start = self.rows.start;
        self.rows.start += count.min(self.rows.len());
        Self { chunk: self.chunk.clone(), rows: start..self.rows.start }
    }
}

impl From<Chunk> for Part {
    fn from(chunk: Chunk) -> Self {
        Self { rows: 0..chunk.len(), chunk: Arc::new(chunk) }
    }
}

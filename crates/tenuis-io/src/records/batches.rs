//! A table, some rows at a time.

use std::fmt;
use std::sync::Arc;

use tenuis_core::Result;

use super::Records;
use super::chunk::{Chunks, Part};
use super::table::Layout;
use crate::fallible::TryGrow;

/// The batches of a file, from [`ReadOptions::batches`](super::ReadOptions::batches). The last may
/// be short. An error ends them.
pub struct Batches<'a> {
    pub(super) layout: Arc<Layout>,
    /// `None` once they have ended or failed.
    pub(super) chunks: Option<Chunks<'a>>,
    /// What the batch before left of its last chunk.
    pub(super) left: Option<Part>,
    pub(super) rows: usize,
}

impl Batches<'_> {
    /// The name of each column, as in [`Records::names`].
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.layout.schema.names()
    }

    /// The next batch, which is empty at the end.
    pub(super) fn read(&mut self) -> Result<Records> {
        let parts = self.read_parts();
        Ok(Records { parts: self.layout.blame.on(parts)?, layout: self.layout.clone() })
    }

    fn read_parts(&mut self) -> Result<Vec<Part>> {
        let (mut parts, mut due) = (Vec::new(), self.rows);
        let Some(mut chunks) = self.chunks.take() else { return Ok(parts) };
        while due > 0 {
            let next = self.left.take().map(Ok).or_else(|| Some(chunks.next()?.map(Part::from)));
            let Some(mut left) = next.transpose()? else { return Ok(parts) };
            if !left.rows.is_empty() {
                let part = left.take(due);
                due -= part.rows.len();
                parts.try_push(part)?;
                self.left = Some(left);
            }
        }
        self.chunks = Some(chunks);
        Ok(parts)
    }
}

impl Iterator for Batches<'_> {
    type Item = Result<Records>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map(|batch| (!batch.is_empty()).then_some(batch)).transpose()
    }
}

impl fmt::Debug for Batches<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("rows", &self.rows).finish_non_exhaustive()
    }
}

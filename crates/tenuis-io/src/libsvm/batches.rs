//! A file, some rows at a time.

use std::fmt;

use tenuis_core::Result;
use tenuis_dense::Dense;

use super::grammar::COMMENT;
use super::joins::Order;
use super::{Dataset, ReadOptions};
use crate::source::Blame;
use crate::text::Text;

/// The batches of a file, from [`ReadOptions::batches`]. The last may be short. An error ends them.
pub struct Batches<'a, Labels = Dense> {
    pub(super) text: Option<Text<'a>>,
    pub(super) options: ReadOptions<Labels>,
    pub(super) rows: usize,
    pub(super) query_ids: bool,
    pub(super) order: Order,
    pub(super) blame: Blame,
}

impl<Labels> Batches<'_, Labels> {
    fn read(&mut self) -> Result<Option<Dataset<Labels>>> {
        let Some(mut text) = self.text.take() else { return Ok(None) };
        if text.peek_record(COMMENT)?.is_none() {
            return Ok(None);
        }
        let rows = text.split_off(self.rows, COMMENT)?;
        let batch = self.options.parse(rows, self.query_ids, &mut self.order)?;
        self.text = Some(text);
        Ok(Some(batch))
    }
}

impl<Labels> Iterator for Batches<'_, Labels> {
    type Item = Result<Dataset<Labels>>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.read();
        self.blame.on(batch).transpose()
    }
}

impl<Labels> fmt::Debug for Batches<'_, Labels> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("rows", &self.rows).finish_non_exhaustive()
    }
}

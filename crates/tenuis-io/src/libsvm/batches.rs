//! A file, some rows at a time.

use std::{fmt, iter, vec};

use tenuis_core::Result;
use tenuis_dense::Dense;

use super::grammar::COMMENT;
use super::joins::Order;
use super::{Dataset, ReadOptions};
use crate::source::Blame;
use crate::text::{Excerpt, Text, in_turn};

/// How much text is read ahead, so that each thread has batches of its own to parse.
const AHEAD_BYTES: usize = 4 << 20;
/// As many batches at most, however short they are.
const AHEAD_BATCHES: usize = 256;
/// A longer batch is itself parsed by all threads.
const LONG_BYTES: usize = AHEAD_BYTES / 8;

type Parsed<Labels> = Result<(Dataset<Labels>, Order)>;

/// The batches of a file, from [`ReadOptions::batches`]. The last may be short. An error ends them.
pub struct Batches<'a, Labels = Dense> {
    /// `None` once it has ended or failed.
    pub(super) text: Option<Text<'a>>,
    pub(super) ready: vec::IntoIter<Parsed<Labels>>,
    pub(super) options: ReadOptions<Labels>,
    pub(super) rows: usize,
    pub(super) query_ids: bool,
    pub(super) order: Order,
    pub(super) blame: Blame,
}

impl<Labels: Send> Batches<'_, Labels> {
    fn read(&mut self) -> Result<Option<Dataset<Labels>>> {
        let Some(mut text) = self.text.take() else { return Ok(None) };
        if self.ready.len() == 0 {
            self.ready = self.read_ahead(&mut text)?.into_iter();
        }
        let Some((batch, order)) = self.ready.next().transpose()? else { return Ok(None) };
        self.order.add_without_join(&order)?;
        self.text = Some(text);
        Ok(Some(batch))
    }

    fn read_ahead(&self, text: &mut Text<'_>) -> Result<Vec<Parsed<Labels>>> {
        let &Self { ref options, rows, query_ids, .. } = self;
        let Some(first) = text.split_off(rows, COMMENT)? else { return Ok(Vec::new()) };
        let mut bytes = first.bytes();
        if bytes > LONG_BYTES {
            return Ok(vec![options.parse(first.in_blocks(), query_ids)]);
        }
        let count = AHEAD_BATCHES.min(AHEAD_BYTES / bytes);
        let more = iter::from_fn(|| {
            let next = (bytes < AHEAD_BYTES).then(|| text.split_off(rows, COMMENT))?.transpose()?;
            bytes += next.as_ref().map_or(AHEAD_BYTES, Excerpt::bytes);
            Some(next)
        });
        let parse = |batch: Result<Excerpt>| options.parse(batch?.in_one_block(), query_ids);
        Ok(in_turn(iter::once(Ok(first)).chain(more), count, parse))
    }
}

impl<Labels: Send> Iterator for Batches<'_, Labels> {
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

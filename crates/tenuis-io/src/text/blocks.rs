//! Cuts a stream of text into blocks of whole lines, which threads parse independently.

use std::io::Read;
use std::mem;
use std::sync::{Mutex, PoisonError};

use memchr::memrchr;
use tenuis_core::kernel::parallel;
use tenuis_core::{Result, ensure};

use crate::Limits;
use crate::binary::fill;
use crate::counted::ByteCount;
use crate::fallible::try_collect;

/// Small enough for a block to stay in its core's cache between reading and parsing.
const BLOCK_BYTES: usize = 128 << 10;
/// A stream's length is not known, so the threads are called together for this many blocks at once.
const BLOCKS_PER_ROUND: usize = 64;

/// How far a compressed file has expanded.
pub(super) struct Expansion {
    pub(super) compressed: ByteCount,
    pub(super) text_bytes: u64,
    /// The text since the start of the latest batch, or all of it.
    pub(super) held_bytes: u64,
}

impl Expansion {
    fn add(&mut self, bytes: u64, limits: &Limits) -> Result<()> {
        self.text_bytes += bytes;
        self.held_bytes += bytes;
        let (compressed, text) = (self.compressed.get(), self.text_bytes);
        let &Limits { decompressed_bytes, expansion, .. } = limits;
        ensure!(
            self.held_bytes <= decompressed_bytes,
            Parse,
            "the text is longer than `Limits::decompressed_bytes({decompressed_bytes})`"
        );
        ensure!(
            text <= limits.text_from(compressed),
            Parse,
            "{compressed} compressed bytes expand to {text}, which is more than \
             `Limits::expansion({expansion})` allows; raise that limit if you trust the file"
        );
        Ok(())
    }
}

/// Yields blocks of about [`BLOCK_BYTES`], or longer where one line is.
pub(crate) struct Blocks<'a> {
    /// `None` once the stream has ended or failed.
    reader: Option<Box<dyn Read + Send + 'a>>,
    /// The start of a line whose end is yet to be read.
    unfinished: Vec<u8>,
    /// `None` unless the text is compressed.
    pub(super) expansion: Option<Expansion>,
    pub(crate) limits: Limits,
    /// Whether the blocks are let go as they are read, so that their number costs no memory.
    pub(crate) is_streamed: bool,
}

impl<'a> Blocks<'a> {
    pub(super) fn new(reader: Option<Box<dyn Read + Send + 'a>>, limits: Limits) -> Self {
        Self { reader, unfinished: Vec::new(), expansion: None, limits, is_streamed: false }
    }

    /// Parses the next blocks in parallel and returns the results in order, or none at the end.
    ///
    /// A thread parses each block that it has read, so it holds only one at a time.
    pub(crate) fn parse_round<T: Send>(
        &mut self,
        parse: impl Fn(Vec<u8>) -> T + Sync,
    ) -> Vec<Result<T>> {
        let tasks = if self.reader.is_some() { BLOCKS_PER_ROUND } else { 0 };
        in_turn(self, tasks, |block| block.map(&parse))
    }

    fn read(&mut self, mut reader: Box<dyn Read + Send + 'a>) -> Result<Vec<u8>> {
        let mut block = mem::take(&mut self.unfinished);
        loop {
            let start = block.len();
            block.try_reserve(BLOCK_BYTES)?;
            block.resize(start + BLOCK_BYTES, 0);
            let filled = fill(&mut reader, &mut block[start..])?;
            if let Some(expansion) = &mut self.expansion {
                if self.is_streamed {
                    expansion.held_bytes = start as u64;
                }
                expansion.add(filled as u64, &self.limits)?;
            }
            if filled < BLOCK_BYTES {
                block.truncate(start + filled);
                return Ok(block);
            }
            if let Some(end) = last_line_end(&block[start..]) {
                self.unfinished = try_collect(block.drain(start + end + 1..))?;
                self.reader = Some(reader);
                return Ok(block);
            }
            let limit = self.limits.line_bytes;
            ensure!(
                block.len() <= limit,
                Parse,
                "a line is longer than `Limits::line_bytes({limit})`"
            );
        }
    }
}

impl Iterator for Blocks<'_> {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.reader.take().map(|reader| self.read(reader))
    }
}

/// Works on the next `count` items on all cores, and gives the results in order. The threads take
/// turns at the iterator, so one reads while the others work.
pub(crate) fn in_turn<Item, T: Send>(
    items: impl Iterator<Item = Item> + Send,
    count: usize,
    work: impl Fn(Item) -> T + Sync,
) -> Vec<T> {
    let items = Mutex::new(items.fuse().enumerate());
    let results = parallel::map(0..count, |_| {
        let (number, item) = items.lock().unwrap_or_else(PoisonError::into_inner).next()?;
        Some((number, work(item)))
    });
    let mut results: Vec<_> = results.into_iter().flatten().collect();
    results.sort_by_key(|&(number, _)| number);
    results.into_iter().map(|(_, result)| result).collect()
}

/// A final CR does not count, since it may be the first half of a CRLF.
fn last_line_end(text: &[u8]) -> Option<usize> {
    memrchr(b'\n', text).or_else(|| memrchr(b'\r', text.split_last()?.1))
}

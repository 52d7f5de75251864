//! What the text formats share: a file of records, one to a line, parsed on all cores.

mod blocks;
mod decimal;
mod digits;
mod fields;
mod join;
mod print;

use std::io::{Cursor, Read};
use std::iter;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memchr2;
use tenuis_core::{Error, Result};

use self::blocks::Expansion;
pub(crate) use self::blocks::{Blocks, in_turn};
pub(crate) use self::decimal::Float;
pub(crate) use self::fields::Fields;
pub(crate) use self::join::join;
pub(crate) use self::print::{Line, write_lines};
use crate::Limits;
use crate::counted::ByteCount;
use crate::fallible::TryGrow;

/// The unread part of a text file.
pub(crate) struct Text<'a> {
    blocks: Blocks<'a>,
    /// The block that is being read line by line, and how much of it has been.
    block: Vec<u8>,
    at: usize,
    lines_read: usize,
}

impl<'a> Text<'a> {
    pub(crate) fn new(reader: Box<dyn Read + Send + 'a>, limits: Limits) -> Self {
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
        let blocks = Blocks::new(Some(Box::new(decoded)), limits);
        Self { blocks, block: Vec::new(), at: 0, lines_read: 0 }
    }

    /// Holds the text to the limits on a compressed file, of which so many bytes have been read.
    pub(crate) fn expanded_from(mut self, compressed: ByteCount) -> Self {
        self.blocks.expansion = Some(Expansion { compressed, text_bytes: 0, held_bytes: 0 });
        self
    }

    /// All of a text that is not made of lines, and of which nothing was read yet.
    /// If it starts with `exempt`, it may expand any number of times.
    pub(crate) fn into_bytes(mut self, exempt: Option<&str>) -> Result<Vec<u8>> {
        self.blocks.limits.line_bytes = usize::MAX;
        let mut all = Vec::new();
        while let Some(block) = self.blocks.next() {
            all.try_extend(block?)?;
            if exempt.is_some_and(|start| all.starts_with(start.as_bytes())) {
                self.blocks.limits.expansion = u64::MAX;
            }
        }
        Ok(all)
    }

    /// The blocks of a text of which nothing was read yet, for a format that counts its own lines.
    pub(crate) fn into_blocks(self) -> Blocks<'a> {
        self.blocks
    }

    /// The number of the next line, from 1.
    pub(crate) fn line_number(&self) -> usize {
        self.lines_read + 1
    }

    /// Skips the lines that are blank or start with `comment`, and shows the next one.
    pub(crate) fn peek_record(&mut self, comment: u8) -> Result<Option<Fields<'_>>> {
        loop {
            let mut fields = Fields::new(&self.block[self.at..], comment);
            let found = fields.find_record();
            self.lines_read += fields.lines_passed();
            self.at = self.block.len() - fields.rest().len();
            if found {
                return Ok(Some(Fields::new(&self.block[self.at..], comment)));
            }
            let Some(block) = self.blocks.next() else { return Ok(None) };
            (self.block, self.at) = (block.map_err(|error| self.after_last_line(error))?, 0);
        }
    }

    /// Passes the line that [`peek_record`](Self::peek_record) showed, and returns it.
    pub(crate) fn take_line(&mut self) -> &[u8] {
        let rest = &self.block[self.at..];
        let len = memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        let mut end = Fields::new(&rest[len..], b'\n');
        end.next_line();
        self.lines_read += 1;
        self.at = self.block.len() - end.rest().len();
        &rest[..len]
    }

    /// Cuts off the next `count` records, unless there are none.
    pub(crate) fn split_off(&mut self, count: usize, comment: u8) -> Result<Option<Excerpt>> {
        // `Limits::decompressed_bytes` guards memory, and each part has that to itself.
        if let Some(expansion) = &mut self.blocks.expansion {
            expansion.held_bytes = 0;
        }
        let (mut text, lines_before) = (Vec::new(), self.lines_read);
        for _ in 0..count {
            let before = self.lines_read;
            if self.peek_record(comment)?.is_none() {
                break;
            }
            text.try_extend(iter::repeat_n(b'\n', self.lines_read - before))?;
            let line = self.take_line();
            text.try_reserve(line.len() + 1)?;
            text.extend_from_slice(line);
            text.push(b'\n');
        }
        Ok((!text.is_empty()).then_some(Excerpt { text, lines_before, limits: self.blocks.limits }))
    }

    /// Parses all that is left, a block at a time on each thread, and hands the results to `accept`
    /// in order, some at a time. `parse` reads its block to the end, or stops at the field at
    /// fault.
    pub(crate) fn parse<T: Send>(
        mut self,
        comment: u8,
        parse: impl Fn(&mut Fields<'_>) -> Result<T> + Sync,
        mut accept: impl FnMut(Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let parse = |block: &[u8]| {
            let mut fields = Fields::new(block, comment);
            let part = parse(&mut fields);
            (part, fields.lines_passed())
        };
        let mut round = vec![Ok(parse(&self.block[self.at..]))];
        while !round.is_empty() {
            let mut parts = Vec::new();
            for block in round {
                let (part, lines) = block.map_err(|error| self.after_last_line(error))?;
                self.lines_read += lines;
                let line = self.line_number();
                parts.push(part.map_err(|error| error.context(format_args!("line {line}")))?);
            }
            accept(parts)?;
            round = self.blocks.parse_round(|block| parse(&block));
        }
        Ok(())
    }

    fn after_last_line(&self, error: Error) -> Error {
        error.context(format_args!("line {} or later", self.line_number()))
    }
}

/// Some records that were cut from a text, and keep their line numbers.
pub(crate) struct Excerpt {
    text: Vec<u8>,
    lines_before: usize,
    limits: Limits,
}

impl Excerpt {
    pub(crate) fn bytes(&self) -> usize {
        self.text.len()
    }

    /// As a text of one block, which one thread parses.
    pub(crate) fn in_one_block(self) -> Text<'static> {
        let blocks = Blocks::new(None, self.limits);
        Text { blocks, block: self.text, at: 0, lines_read: self.lines_before }
    }

    /// As a text that all threads parse.
    pub(crate) fn in_blocks(self) -> Text<'static> {
        let blocks = Blocks::new(Some(Box::new(Cursor::new(self.text))), self.limits);
        Text { blocks, block: Vec::new(), at: 0, lines_read: self.lines_before }
    }
}

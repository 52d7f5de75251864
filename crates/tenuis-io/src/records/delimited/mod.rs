//! CSV, TSV and their like, split on all cores.
//!
//! Blocks end at line ends, and a thread takes its block to start with a row. Where a quotation
//! that spans lines proves that wrong, the block is split again with the start of that row.

mod dialect;
mod lists;
mod rows;
mod split;

use std::collections::VecDeque;
use std::{mem, vec};

use tenuis_core::{Error, Result, error};

pub(super) use self::rows::Rows;
use self::split::{End, QUOTES_HINT, Split, Syntax};
use super::ReadOptions;
use super::chunk::{Chunk, Chunks};
use super::columns::Schema;
use crate::fallible::TryGrow;
use crate::text::Blocks;

/// So many rows are enough to tell a header from data.
const FIRST_ROWS: usize = 8;

/// Starts on a file, of which `start` is the first block.
pub(super) fn open<'a>(
    mut start: Vec<u8>,
    mut blocks: Blocks<'a>,
    options: &ReadOptions,
) -> Result<(Schema, Chunks<'a>)> {
    let (syntax, mut first) = loop {
        let syntax = dialect::syntax(&start, options)?;
        let first = syntax.split(&start);
        let is_enough = first.rows.len() >= FIRST_ROWS || matches!(first.end, End::Fault(_));
        if is_enough || start.len() > blocks.limits.line_bytes || !double(&mut start, &mut blocks)?
        {
            break (syntax, first);
        }
    };
    // Too few rows to tell a header by are explained by what cut them short.
    if first.rows.len() < 2 && !matches!(first.end, End::Whole) {
        let error = if let End::Fault(error) = first.end { error } else { unclosed() };
        return Err(on_line(first.lines, error));
    }
    let head = dialect::head(&first.rows, &syntax, options)?;
    if syntax.comments && options.comments.is_none() {
        lists::check_comments(&start, first.rows.len() > head.rows)?;
    }
    let schema = options.columns.as_ref().map(|columns| head.schema.select(columns)).transpose()?;
    let names = Vec::from_iter(head.schema.names().map(str::to_owned));
    let named = names.iter().rposition(|name| !name.is_empty());
    let form = Form {
        syntax,
        width: names.len(),
        least_width: named.map_or(names.len(), |last| last + 1),
        header: head.may_repeat.then_some(names),
        kept: schema.as_ref().map(|kept| kept.0.iter().map(|field| field.position).collect()),
    };
    first.rows.retain(|_, row| row >= head.rows);
    let first = form.check(first);
    let (round, ready) = Default::default();
    let mut reader = Reader { blocks, form, round, ready, lines: 0, open: Vec::new(), tried: 0 };
    reader.accept(first);
    Ok((schema.unwrap_or(head.schema), Box::new(reader)))
}

/// Reads on until the text is twice as long, and says whether there was more.
fn double(text: &mut Vec<u8>, blocks: &mut Blocks<'_>) -> Result<bool> {
    let before = text.len();
    while text.len() <= 2 * before
        && let Some(block) = blocks.next()
    {
        text.try_extend(block?)?;
    }
    Ok(text.len() > before)
}

fn unclosed() -> Error {
    error!(Parse, "a quotation is not closed; {QUOTES_HINT}")
}

fn on_line(lines_before: usize, error: Error) -> Error {
    error.context(format_args!("line {}", lines_before + 1))
}

/// What the rows of a file must be like, and what is kept of them.
struct Form {
    syntax: Syntax,
    width: usize,
    /// The width without the header's empty fields at its end.
    least_width: usize,
    /// The header, if it is to be skipped where it comes again.
    header: Option<Vec<String>>,
    /// The columns to keep, unless that is all.
    kept: Option<Vec<usize>>,
}

impl Form {
    fn parse(&self, block: &[u8]) -> Split {
        self.check(self.syntax.split(block))
    }

    fn check(&self, Split { mut rows, mut lines, mut end }: Split) -> Split {
        if let Some(header) = &self.header
            && header.iter().all(|name| rows.text.contains(name.as_str()))
        {
            rows.retain(|rows, row| !rows.fields(row).eq(header));
        }
        let is_odd = |&row: &usize| {
            let width = rows.width(row);
            width < self.least_width || width > self.width && rows.filled_width(row) > self.width
        };
        if let Some(odd) = (0..rows.len()).find(is_odd).filter(|_| !self.syntax.is_informal()) {
            let (found, due, delimiter) = (rows.width(odd), self.width, &self.syntax.delimiter);
            let column = found.min(due) + 1;
            let fault = if found < due { "is not there" } else { "is one too many" };
            end = End::Fault(error!(
                Parse,
                "column {column} {fault}: the first row has {due} fields with {delimiter:?} between \
                 them, and this has {found}"
            ));
            lines = rows.line(odd) - 1;
            rows.rows.truncate(odd);
        }
        match self.kept.as_ref().map(|kept| rows.select(kept)) {
            None => Split { rows, lines, end },
            Some(Ok(rows)) => Split { rows, lines, end },
            Some(Err(error)) => Split { rows: Rows::default(), lines: 0, end: End::Fault(error) },
        }
    }
}

struct Reader<'a> {
    blocks: Blocks<'a>,
    form: Form,
    /// Blocks that have been split as if each started with a row.
    round: vec::IntoIter<Result<(Split, Vec<u8>)>>,
    ready: VecDeque<Result<Chunk>>,
    lines: usize,
    /// The text from the start of a row whose quotation was still open at its first `tried` bytes.
    open: Vec<u8>,
    tried: usize,
}

impl Reader<'_> {
    fn accept(&mut self, Split { mut rows, lines, end }: Split) {
        rows.lines_before = self.lines;
        self.lines += lines;
        self.ready.push_back(Ok(Chunk::Text(rows)));
        match end {
            End::Whole => {}
            End::Open(row) => (self.tried, self.open) = (row.len(), row),
            End::Fault(error) => self.ready.push_back(Err(on_line(self.lines, error))),
        }
    }

    /// Takes in one more block, and says whether there was anything left to do.
    fn advance(&mut self) -> Result<bool> {
        if self.round.len() == 0 {
            let parse = |block: Vec<u8>| (self.form.parse(&block), block);
            self.round = self.blocks.parse_round(parse).into_iter();
        }
        let after = |error: Error| error.context(format_args!("line {} or later", self.lines + 1));
        match self.round.next().transpose().map_err(after)? {
            None if self.open.is_empty() => return Ok(false),
            None if self.tried == self.open.len() => {
                return Err(on_line(self.lines, unclosed()));
            }
            None => self.split_open()?,
            Some((split, _)) if self.open.is_empty() => self.accept(split),
            Some((_, block)) => {
                self.open.try_extend(block)?;
                // Trying after each block would take quadratic time.
                if self.open.len() >= 2 * self.tried {
                    self.split_open()?;
                }
            }
        }
        Ok(true)
    }

    fn split_open(&mut self) -> Result<()> {
        let limit = self.blocks.limits.line_bytes;
        if self.tried > limit {
            let error = error!(
                Parse,
                "a quotation is longer than `Limits::line_bytes({limit})`; {QUOTES_HINT}"
            );
            return Err(on_line(self.lines, error));
        }
        let split = self.form.parse(&mem::take(&mut self.open));
        self.accept(split);
        Ok(())
    }
}

impl Iterator for Reader<'_> {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            match self.advance() {
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.pop_front()
    }
}

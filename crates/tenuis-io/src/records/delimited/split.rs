//! Cuts a block of text into rows and fields.
//!
//! A row with a quote in it is left to `csv_core`. Any other only needs its delimiters found, and
//! is not copied.

use std::mem;

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};
use memchr::{memchr_iter, memchr2_iter};
use tenuis_core::{Error, Result, bail, ensure, error};

use super::lists;
use super::rows::{Row, Rows, offset};
use crate::fallible::{TryGrow, try_collect};

pub(super) const QUOTES_HINT: &str =
    "if quotes are ordinary text in this file, set `ReadOptions::quotes(false)`";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// ASCII's own separator of fields, which takes the place of a delimiter of several bytes.
const UNIT_SEPARATOR: &str = "\x1f";

/// How fields are told apart.
#[derive(Clone, Debug)]
pub(super) struct Syntax {
    pub(super) delimiter: String,
    pub(super) quotes: bool,
    /// Whether any run of spaces and tabs counts as the delimiter.
    pub(super) blanks: bool,
    pub(super) comments: bool,
}

/// The rows at the start of a block, and why there are no more.
pub(super) struct Split {
    pub(super) rows: Rows,
    /// How many lines those rows take.
    pub(super) lines: usize,
    pub(super) end: End,
}

pub(super) enum End {
    /// The block has no more.
    Whole,
    /// The block ends in a quotation, and this is the row so far.
    Open(Vec<u8>),
    /// The next row is bad.
    Fault(Error),
}

impl Syntax {
    /// Whether this is like the `::` of rating files, which keep to none of the rules of CSV.
    pub(super) fn is_informal(&self) -> bool {
        self.delimiter.len() > 1
    }

    /// Splits a block that starts with a row. Rows without any text are left out.
    pub(super) fn split(&self, block: &[u8]) -> Split {
        let mut splitter = Splitter::default();
        let end = self.run(block, &mut splitter).unwrap_or_else(End::Fault);
        let Splitter { rows, lines, .. } = splitter;
        Split { rows, lines: lines as usize, end }
    }

    fn run(&self, block: &[u8], splitter: &mut Splitter) -> Result<End> {
        let (valid, is_cut) = valid_lines(block);
        // Unquoted rows may double the text.
        offset(valid.len().saturating_mul(2).saturating_add(2))?;
        let valid = &*lists::tidied(valid, self)?;
        let joined = self.is_informal().then(|| valid.replace(&self.delimiter, UNIT_SEPARATOR));
        let (text, delimiter) = match &joined {
            Some(text) => (text.as_str(), UNIT_SEPARATOR.as_bytes()[0]),
            None => (valid, self.delimiter.as_bytes()[0]),
        };
        let open = splitter.split(text, delimiter, self.quotes && !self.is_informal())?;
        ensure!(
            !is_cut,
            Parse,
            "this is not UTF-8 text; save the table as CSV in UTF-8, and if it is compressed, end \
             its name in .gz, .bz2 or .xz"
        );
        Ok(match open {
            Some(start) => End::Open(try_collect(text[start..].bytes())?),
            None => End::Whole,
        })
    }
}

/// The lines before the first that is not text, and whether there is such a one.
fn valid_lines(block: &[u8]) -> (&str, bool) {
    let valid = str::from_utf8(block)
        .unwrap_or_else(|_| block.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
    let valid = &valid[..memchr::memchr(0, valid.as_bytes()).unwrap_or(valid.len())];
    if valid.len() == block.len() {
        return (valid, false);
    }
    (&valid[..valid.rfind(['\n', '\r']).map_or(0, |end| end + 1)], true)
}

#[derive(Default)]
struct Splitter {
    rows: Rows,
    lines: u32,
    /// Made for the first row with a quote.
    unquoter: Option<Unquoter>,
}

impl Splitter {
    /// Gives the start of the last row if a quotation in it is still open.
    fn split(&mut self, text: &str, delimiter: u8, quotes: bool) -> Result<Option<usize>> {
        let bytes = text.as_bytes();
        let marks =
            positions_of([delimiter, b'\n', b'\r', if quotes { b'"' } else { b'\n' }], bytes)?;
        self.rows.text.try_reserve_exact(text.len() + 1)?;
        self.rows.text.extend([text, "\n"]);
        self.rows.starts.try_reserve_exact(marks.len() + marks.len() / 2)?;
        let (mut start, mut marks) = (0, &marks[..]);
        while start < bytes.len() {
            // Files that were joined have a mark in the middle.
            if bytes[start..].starts_with(BYTE_ORDER_MARK) {
                start += BYTE_ORDER_MARK.len();
            }
            let is_delimiter = |&&mark: &&u32| bytes.get(mark as usize) == Some(&delimiter);
            let count = marks.iter().take_while(is_delimiter).count();
            let (first, line) = (self.rows.starts.len() as u32, self.lines);
            let mut end = marks[count] as usize;
            if bytes.get(end) == Some(&b'"') {
                let unquoter = self.unquoter.get_or_insert_with(|| Unquoter::new(delimiter));
                let Some(len) = unquoter.read(&bytes[start..], &mut self.rows)? else {
                    return Ok(Some(start));
                };
                end = start + len;
                self.lines += lines_within(&bytes[start..end], delimiter)?;
                marks = &marks[marks.iter().take_while(|&&mark| (mark as usize) < end).count()..];
            } else {
                self.rows.starts.try_reserve(count + 2)?;
                self.rows.starts.push(start as u32);
                marks[..=count].iter().for_each(|mark| self.rows.starts.push(mark + 1));
                marks = &marks[count..];
            }
            self.rows
                .rows
                .try_push(Row { fields: first..self.rows.starts.len() as u32 - 1, line })?;
            let row = self.rows.len() - 1;
            if !bytes
                .get(start)
                .is_some_and(|&byte| byte.is_ascii_alphanumeric() && byte != delimiter)
                && self.rows.fields(row).all(str::is_empty)
            {
                self.rows.rows.pop();
            }
            let line_end = if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 };
            (start, marks) = (end + line_end, &marks[line_end..]);
            self.lines += 1;
        }
        Ok(None)
    }
}

/// Where any of four bytes stands, and then the length of the text.
fn positions_of(wanted: [u8; 4], text: &[u8]) -> Result<Vec<u32>> {
    const STEP: usize = 256;
    let mut is_wanted = [false; 256];
    wanted.into_iter().for_each(|byte| is_wanted[usize::from(byte)] = true);
    let (mut positions, mut found) = (Vec::new(), [0; STEP]);
    for (step, bytes) in text.chunks(STEP).enumerate() {
        let mut count = 0;
        // No branch depends on the text, since the lengths of fields cannot be predicted.
        for (at, &byte) in bytes.iter().enumerate() {
            found[count % STEP] = (step * STEP + at) as u32;
            count += usize::from(is_wanted[usize::from(byte)]);
        }
        positions.try_extend(found[..count].iter().copied())?;
    }
    positions.try_push(text.len() as u32)?;
    Ok(positions)
}

/// How many line ends the quotations of a row have.
///
/// A stray quote takes in all the rows up to the next one, so a row of several lines must have its
/// quotes around whole fields.
fn lines_within(row: &[u8], delimiter: u8) -> Result<u32> {
    let ends =
        memchr2_iter(b'\n', b'\r', row).filter(|&at| !row[at..].starts_with(b"\r\n")).count();
    if ends == 0 {
        return Ok(0);
    }
    let ends_field = |at: usize| {
        let next = row[at + 1..].iter().find(|&&byte| byte != b' ' || byte == delimiter);
        next.is_none_or(|&byte| byte == delimiter || byte == b'"')
    };
    if !memchr_iter(b'"', row).skip(1).step_by(2).all(ends_field) {
        bail!(
            Parse,
            "a quotation runs over {} lines and ends inside a field; {QUOTES_HINT}",
            ends + 1
        );
    }
    Ok(ends as u32)
}

/// Reads the rows that have quotes.
struct Unquoter {
    reader: Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Unquoter {
    fn new(delimiter: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(delimiter).build();
        Self { reader, text: vec![0; 1024], ends: vec![0; 64] }
    }

    /// Adds the fields of the first row of `input` to the text and the starts of `rows`. Gives the
    /// row's length without its line end, unless the input ends in a quotation.
    fn read(&mut self, input: &[u8], rows: &mut Rows) -> Result<Option<usize>> {
        self.reader.reset();
        let (mut rest, mut read, mut written, mut fields) = (input, 0, 0, 0);
        // The last line may lack its end.
        let mut line_end: &[u8] = b"\n";
        loop {
            let (result, bytes_in, bytes_out, ended) =
                self.reader.read_record(rest, &mut self.text[written..], &mut self.ends[fields..]);
            (rest, read) = (&rest[bytes_in..], read + bytes_in);
            (written, fields) = (written + bytes_out, fields + ended);
            match result {
                ReadRecordResult::Record | ReadRecordResult::End => break,
                ReadRecordResult::OutputFull => double(&mut self.text)?,
                ReadRecordResult::OutputEndsFull => double(&mut self.ends)?,
                ReadRecordResult::InputEmpty if line_end.is_empty() => return Ok(None),
                ReadRecordResult::InputEmpty => rest = mem::take(&mut line_end),
            }
        }
        // Only ASCII was taken out of valid text.
        let text =
            str::from_utf8(&self.text[..written]).map_err(|cause| error!(Parse, "{cause}"))?;
        rows.text.try_reserve(written + fields)?;
        let mut start = 0;
        for &end in &self.ends[..fields] {
            rows.starts.try_push(rows.text.len() as u32)?;
            rows.text.extend([&text[mem::replace(&mut start, end)..end], "\n"]);
        }
        rows.starts.try_push(rows.text.len() as u32)?;
        Ok(Some(read - 1))
    }
}

fn double<T: Copy + Default>(buffer: &mut Vec<T>) -> Result<()> {
    buffer.try_extend(std::iter::repeat_n(T::default(), buffer.len()))
}

//! A cursor over lines of fields with blanks between them, which says what is wrong with a bad one.

use std::str::FromStr;

use memchr::memchr2;
use tenuis_core::{Error, error};

use super::decimal::{Float, leading_float};
use super::digits::leading_digits;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// How much of a bad field an error quotes.
const QUOTED_BYTES: usize = 40;

/// Text that is yet to be read. Lines end in LF, CRLF or CR.
///
/// A method that looks at a number returns its length too, and only [`skip`](Self::skip) passes it,
/// so an error can still quote the field that is at fault.
#[derive(Clone)]
pub(crate) struct Fields<'a> {
    rest: &'a [u8],
    /// What starts a comment, which runs to the end of its line.
    comment: u8,
    lines_passed: usize,
}

impl<'a> Fields<'a> {
    pub(crate) fn new(text: &'a [u8], comment: u8) -> Self {
        Self { rest: text, comment, lines_passed: 0 }
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub(crate) fn lines_passed(&self) -> usize {
        self.lines_passed
    }

    /// From the start of a line, moves to the next field that there is, if there is one.
    #[inline(always)]
    pub(crate) fn find_record(&mut self) -> bool {
        self.rest.first().is_some_and(u8::is_ascii_digit) || self.search_for_record()
    }

    fn search_for_record(&mut self) -> bool {
        while !self.rest.is_empty() {
            // Files that were joined have a mark in the middle.
            self.skip(if self.rest.starts_with(BYTE_ORDER_MARK) {
                BYTE_ORDER_MARK.len()
            } else {
                0
            });
            if !self.at_line_end() {
                return true;
            }
            self.next_line();
        }
        false
    }

    /// Whether this line has no more fields.
    #[inline(always)]
    pub(crate) fn at_line_end(&self) -> bool {
        self.rest.first().is_none_or(|&byte| matches!(byte, b'\n' | b'\r') || byte == self.comment)
    }

    /// Moves to the start of the next line.
    #[inline(always)]
    pub(crate) fn next_line(&mut self) {
        self.lines_passed += 1;
        self.rest = match self.rest {
            [b'\n', rest @ ..] => rest,
            line => match &line[memchr2(b'\n', b'\r', line).unwrap_or(line.len())..] {
                [b'\r', b'\n', rest @ ..] | [_, rest @ ..] | rest => rest,
            },
        };
    }

    /// Passes `len` bytes and the blanks after them.
    #[inline(always)]
    pub(crate) fn skip(&mut self, len: usize) {
        self.rest = &self.rest[len..];
        while let [b' ' | b'\t' | b'\x0c', rest @ ..] = self.rest {
            self.rest = rest;
        }
    }

    /// Whether the field ends `len` bytes from here.
    #[inline(always)]
    pub(crate) fn ends_after(&self, len: usize) -> bool {
        self.rest.get(len).is_none_or(|&byte| byte.is_ascii_whitespace() || byte == self.comment)
    }

    /// The field that starts here. It is empty at the end of a line.
    pub(crate) fn field(&self) -> &'a [u8] {
        let len = (0..self.rest.len()).find(|&len| self.ends_after(len));
        &self.rest[..len.unwrap_or(self.rest.len())]
    }

    /// The field without its first `start` bytes, as Rust parses it.
    pub(crate) fn parse<T: FromStr>(&self, start: usize) -> Option<T> {
        str::from_utf8(self.field().get(start..)?).ok()?.parse().ok()
    }

    /// The number that the digits here spell, and how many they are, if there are some and it fits.
    #[inline(always)]
    pub(crate) fn digits(&self) -> Option<(u64, usize)> {
        if let Some(short @ (_, 1..8)) = self.rest.first_chunk().map(|&word| leading_digits(word)) {
            return Some(short);
        }
        let len = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        Some((str::from_utf8(&self.rest[..len]).ok()?.parse().ok()?, len))
    }

    /// The float that runs from `start` to the end of the field, and the length of the field.
    #[inline(always)]
    pub(crate) fn float<T: Float>(&self, start: usize) -> Option<(T, usize)> {
        let (value, len) = leading_float(&self.rest[start..])?;
        self.ends_after(start + len).then_some((value, start + len))
    }

    /// Whether the field has no digit after its first `start` bytes, as `inf` has none.
    pub(crate) fn is_a_word(&self, start: usize) -> bool {
        !self.field()[start..].iter().any(u8::is_ascii_digit)
    }

    /// An error that quotes the field that starts here.
    #[cold]
    pub(crate) fn bad(&self, problem: &str) -> Error {
        let field = self.field();
        let quoted = String::from_utf8_lossy(&field[..field.len().min(QUOTED_BYTES)]);
        let more = if field.len() > QUOTED_BYTES { "..." } else { "" };
        if field.is_empty() {
            error!(Parse, "the end of the line {problem}")
        } else if str::from_utf8(field).is_err() || field.contains(&0) {
            error!(
                Parse,
                "{quoted:?}{more} is not UTF-8 text; a compressed file's name must end in .gz, \
                 .bz2 or .xz"
            )
        } else {
            error!(Parse, "{quoted:?}{more} {problem}")
        }
    }
}

//! Text that has been cut into rows and fields.

use std::ops::Range;

use tenuis_core::{Result, ensure};

use crate::fallible::TryGrow;

/// The rows of a block. Their fields stay where they were read, with a byte between each two.
#[derive(Default)]
pub(in crate::records) struct Rows {
    pub(super) text: String,
    /// For each row, where each of its fields starts, and where one more would.
    pub(super) starts: Vec<u32>,
    pub(super) rows: Vec<Row>,
    /// How many lines of the file come before the block.
    pub(super) lines_before: usize,
}

#[derive(Clone)]
pub(super) struct Row {
    /// Its fields, in `starts`.
    pub(super) fields: Range<u32>,
    /// How many lines of the block come before it.
    pub(super) line: u32,
}

impl Rows {
    pub(in crate::records) fn len(&self) -> usize {
        self.rows.len()
    }

    /// The line on which a row starts, from 1.
    pub(in crate::records) fn line(&self, row: usize) -> usize {
        self.lines_before + self.rows[row].line as usize + 1
    }

    /// A field without the blanks around it. It is empty if the row is too short.
    #[inline(always)]
    pub(in crate::records) fn field(&self, row: usize, column: usize) -> &str {
        let fields = &self.rows[row].fields;
        if column >= fields.len() {
            return "";
        }
        let at = fields.start as usize + column;
        let field = &self.text[self.starts[at] as usize..self.starts[at + 1] as usize - 1];
        let is_plain = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_graphic);
        if is_plain(field.as_bytes().first()) && is_plain(field.as_bytes().last()) {
            field
        } else {
            field.trim()
        }
    }

    pub(super) fn fields(&self, row: usize) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.width(row)).map(move |column| self.field(row, column))
    }

    pub(super) fn width(&self, row: usize) -> usize {
        self.rows[row].fields.len()
    }

    /// The width of a row without the empty fields at its end.
    pub(super) fn filled_width(&self, row: usize) -> usize {
        let last = (0..self.width(row)).rfind(|&column| !self.field(row, column).is_empty());
        last.map_or(0, |last| last + 1)
    }

    /// Keeps the rows of which a test holds.
    pub(super) fn retain(&mut self, keeps: impl Fn(&Self, usize) -> bool) {
        let mut kept = 0;
        for row in 0..self.len() {
            if keeps(self, row) {
                self.rows.swap(kept, row);
                kept += 1;
            }
        }
        self.rows.truncate(kept);
    }

    /// A copy of some columns.
    pub(super) fn select(&self, columns: &[usize]) -> Result<Self> {
        let mut copy = Self { lines_before: self.lines_before, ..Self::default() };
        for row in 0..self.len() {
            let first = copy.starts.len();
            for &column in columns {
                let field = self.field(row, column);
                copy.starts.try_push(copy.text.len() as u32)?;
                copy.text.try_reserve(field.len() + 1)?;
                copy.text.extend([field, "\n"]);
            }
            copy.starts.try_push(offset(copy.text.len())?)?;
            let fields = first as u32..offset(first + columns.len())?;
            copy.rows.try_push(Row { fields, line: self.rows[row].line })?;
        }
        Ok(copy)
    }
}

/// A position in a block, which is long only if one of its rows is.
pub(super) fn offset(position: usize) -> Result<u32> {
    ensure!(position < u32::MAX as usize, Parse, "a row takes more than 4 GiB");
    Ok(position as u32)
}

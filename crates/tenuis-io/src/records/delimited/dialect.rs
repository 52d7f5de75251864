//! What the start of a file tells of the rest: its delimiter, its header, its decimal mark.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use tenuis_core::{Result, bail, ensure};

use super::lists;
use super::rows::Rows;
use super::split::Syntax;
use crate::records::cell::Cell;
use crate::records::columns::{Field, Schema};
use crate::records::{Columns, ReadOptions, number};

/// Where several fit equally well, the first counts: commas are also found in numbers, and bars in
/// bags.
const DELIMITERS: [&str; 5] = ["\t", "::", ";", ",", "|"];
/// How many rows are looked at.
const SAMPLE_ROWS: usize = 1000;

/// The syntax of a file that starts so.
pub(super) fn syntax(start: &[u8], options: &ReadOptions) -> Result<Syntax> {
    let with = |delimiter: &str| Syntax {
        delimiter: delimiter.into(),
        quotes: !options.no_quotes,
        blanks: options.is_edge_list && delimiter == " ",
        comments: options.is_edge_list && options.comments != Some(false),
    };
    if let Some(delimiter) = &options.delimiter {
        ensure!(
            !delimiter.is_empty() && !delimiter.contains(['\n', '\r', '"']),
            Value,
            "{delimiter:?} cannot be a delimiter"
        );
        return Ok(with(delimiter));
    }
    let is_used = |delimiter: &&str| memchr::memmem::find(start, delimiter.as_bytes()).is_some();
    let fits = DELIMITERS
        .into_iter()
        .filter(is_used)
        .map(with)
        .filter_map(|syntax| Some((fit(&syntax, &syntax.split(start).rows)?, syntax)));
    let best = fits.min_by_key(|&(fit, _)| Reverse(fit)).map(|(_, syntax)| syntax);
    if !options.is_edge_list {
        return Ok(best.unwrap_or_else(|| with(",")));
    }
    // Names may have blanks in them, so only numbers tell that blanks fit better.
    let numeric = |syntax: &Syntax| numeric_rows(&syntax.split(start).rows);
    Ok(best.filter(|best| numeric(best) >= numeric(&with(" "))).unwrap_or_else(|| with(" ")))
}

/// How many rows have two numbers or more, and no words.
fn numeric_rows(rows: &Rows) -> usize {
    let is_numeric = |&row: &usize| rows.filled_width(row) > 1 && !rows.fields(row).any(is_word);
    sample_from(rows, 0).filter(is_numeric).count()
}

/// How many rows agree on their width and whether they have numbers, unless most have one field.
fn fit(syntax: &Syntax, rows: &Rows) -> Option<(usize, bool)> {
    let sample = sample_from(rows, 0);
    let mut counts = BTreeMap::<_, usize>::new();
    for width in sample.clone().map(|row| rows.width(row)).filter(|&width| width > 1) {
        *counts.entry(if syntax.is_informal() { 0 } else { width }).or_default() += 1;
    }
    let has_numbers = sample.clone().any(|row| rows.fields(row).any(is_number));
    let is_usual = 2 * counts.values().sum::<usize>() >= sample.len();
    counts.into_values().max().filter(|_| is_usual).map(|count| (count, has_numbers))
}

fn sample_from(rows: &Rows, first: usize) -> Range<usize> {
    first..rows.len().min(first + SAMPLE_ROWS)
}

pub(super) fn is_number(field: &str) -> bool {
    [false, true].into_iter().any(|comma| matches!(number::parse(field, false, comma), Ok(Some(_))))
}

fn is_word(field: &str) -> bool {
    !field.is_empty() && number::parse(field, false, false) != Ok(None) && !is_number(field)
}

/// The top of a table.
pub(super) struct Head {
    pub(super) schema: Schema,
    /// How many rows are no data: the header, and any title above it.
    pub(super) rows: usize,
    /// Whether a row that equals the header is certain to be no data, but from joining files.
    pub(super) may_repeat: bool,
}

/// Reads the first rows of a file.
pub(super) fn head(rows: &Rows, syntax: &Syntax, options: &ReadOptions) -> Result<Head> {
    if rows.len() == 0 {
        return Ok(Head { schema: Schema::default(), rows: 0, may_repeat: false });
    }
    let is_named = options.columns.as_ref().is_some_and(Columns::has_a_name);
    let stated = options.header.or(is_named.then_some(true));
    let mut first = if stated == Some(false) { 0 } else { title_rows(rows) };
    let mut verdict = judge(rows, first);
    if options.is_edge_list && stated != Some(false) && matches!(verdict, Verdict::Header) {
        first += usize::from(lists::is_second_header(rows, first + 1));
    }
    if options.is_edge_list && matches!(verdict, Verdict::Doubt(_)) {
        let below = Vec::from_iter(sample_from(rows, first + 1));
        let is_header = lists::is_header(rows, first, &below, syntax);
        verdict = is_header.map_or(verdict, |is| if is { Verdict::Header } else { Verdict::Data });
    }
    let is_ragged = rows.len() > first + 1 && rows.filled_width(first + 1) > rows.width(first);
    let has_header = match (stated, &verdict) {
        (Some(stated), _) => stated,
        (None, Verdict::Doubt(_))
            if rows.width(first) == 1 && rows.field(first, 0).contains(' ') =>
        {
            bail!(
                Parse,
                "line {} has no tab, comma, semicolon or bar; if spaces part its fields, give \
                 `ReadOptions::delimiter`, and if it is one field, `ReadOptions::header`",
                rows.line(first)
            )
        }
        // A row of another width is the graver fault, and is reported with the rest.
        (None, Verdict::Doubt(why)) if !syntax.is_informal() && !is_ragged => bail!(
            Parse,
            "line {} could be a header or data, since {why}; say which with `ReadOptions::header`",
            rows.line(first)
        ),
        (None, verdict) => matches!(verdict, Verdict::Header),
    };
    let data = first + usize::from(has_header);
    let field = |(position, name): (usize, &str)| {
        let mut cells = sample_from(rows, data).map(|row| rows.field(row, position));
        let decimal_comma =
            options.decimal_comma.unwrap_or_else(|| cells.any(number::has_decimal_comma));
        Field {
            name: if has_header { name.into() } else { String::new() },
            position,
            decimal_comma,
        }
    };
    let schema = Schema(rows.fields(first).enumerate().map(field).collect());
    let may_repeat = has_header && matches!(verdict, Verdict::Header);
    Ok(Head { schema, rows: data, may_repeat })
}

/// How many rows of a single field stand above a header of several, as a title or a comment does.
fn title_rows(rows: &Rows) -> usize {
    let is_title =
        |&row: &usize| rows.filled_width(row) == 1 || rows.field(row, 0).starts_with('#');
    let count = sample_from(rows, 0).take_while(is_title).count();
    let is_above_header = count < rows.len() && matches!(judge(rows, count), Verdict::Header);
    if is_above_header { count } else { 0 }
}

enum Verdict {
    Header,
    Data,
    /// With the reason.
    Doubt(String),
}

/// Compares a row with those below it.
fn judge(rows: &Rows, first: usize) -> Verdict {
    let top = Vec::from_iter(rows.fields(first));
    // Files that were joined repeat their header.
    let is_all_words = !top.iter().any(|field| is_number(field));
    let is_copy = |row| is_all_words && rows.fields(row).eq(top.iter().copied());
    let below = Vec::from_iter(sample_from(rows, first + 1).filter(|&row| !is_copy(row)));
    if top.len() > 2 && top.iter().enumerate().all(|(at, field)| *field == at.to_string()) {
        return Verdict::Doubt("it counts from 0, as pandas does for columns without names".into());
    }
    // What the row has above the columns that are mostly numbers, and a word above nothing else.
    let (mut has_number, mut has_word, mut odd_word) = (false, false, None);
    let mut recurs = false;
    for (column, &field) in top.iter().enumerate() {
        let cells = || below.iter().map(|&row| rows.field(row, column));
        recurs |= is_word(field) && cells().any(|cell| cell == field);
        let numbers = cells().filter(|cell| is_number(cell)).count();
        let words = cells().filter(|cell| is_word(cell)).count();
        if numbers > 0 && numbers >= words {
            has_number |= !field.is_empty() && !is_word(field);
            has_word |= is_word(field);
            odd_word = odd_word.or((is_word(field) && words == 0).then_some(column));
        }
    }
    match (has_number, odd_word) {
        (true, Some(column)) if !recurs => Verdict::Doubt(format!(
            "it has numbers, but {} in column {} stands above numbers",
            Cell::Text(top[column]),
            column + 1
        )),
        (true, _) => Verdict::Data,
        _ if recurs && has_word => Verdict::Doubt(
            "it has a word or a bad number above numbers, but also a word that recurs below".into(),
        ),
        _ if has_word => Verdict::Header,
        _ if !is_all_words => Verdict::Data,
        _ => Verdict::Doubt("no column has numbers below a word".into()),
    }
}

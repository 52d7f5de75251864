//! How edge lists differ from tables: they have comments, blanks may stand between their fields,
//! and their first row is data more often than not.

use std::borrow::Cow;

use memchr::memchr2;
use tenuis_core::{Result, ensure};

use super::dialect::is_number;
use super::rows::Rows;
use super::split::Syntax;
use crate::edge_list::{COMMENT_MARKS, COMMENTS_HINT, named_ends};

const BLANKS: [char; 2] = [' ', '\t'];
const LINE_ENDS: [char; 2] = ['\n', '\r'];

/// The text with its comments emptied, and one space between fields that blanks part. Each line
/// keeps its number.
pub(super) fn tidied<'a>(text: &'a str, syntax: &Syntax) -> Result<Cow<'a, str>> {
    let [first, second] = COMMENT_MARKS.map(|mark| mark as u8);
    let has_comments = syntax.comments && memchr2(first, second, text.as_bytes()).is_some();
    if !has_comments && !syntax.blanks {
        return Ok(text.into());
    }
    let mut tidy = String::new();
    tidy.try_reserve_exact(text.len())?;
    for whole in text.split_inclusive(LINE_ENDS) {
        let (line, end) = whole.split_at(whole.trim_end_matches(LINE_ENDS).len());
        let kept = if has_comments { without_comment(line, syntax.blanks) } else { line };
        match syntax.blanks {
            true => push_fields(&mut tidy, kept),
            false => tidy.push_str(kept),
        }
        tidy.push_str(end);
    }
    Ok(tidy.into())
}

/// A `#` between blanks starts a comment too, unless it could be part of a name.
fn without_comment(line: &str, ids_lack_blanks: bool) -> &str {
    if after_mark(line).is_some() {
        return "";
    }
    let is_mark = |&at: &usize| {
        let (before, after) = (&line[..at], &line[at + 1..]);
        let is_in_name = match ids_lack_blanks {
            true => before.matches('"').count() % 2 == 1,
            false => before.contains(char::is_alphabetic),
        };
        before.ends_with(BLANKS) && (after.is_empty() || after.starts_with(BLANKS)) && !is_in_name
    };
    &line[..line.find('#').filter(is_mark).unwrap_or(line.len())]
}

fn after_mark(line: &str) -> Option<&str> {
    line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix(COMMENT_MARKS)
}

fn push_fields(tidy: &mut String, line: &str) {
    let (mut is_quoted, mut is_after_blank) = (false, false);
    for char in line.trim_matches(BLANKS).chars() {
        is_quoted ^= char == '"';
        let is_blank = !is_quoted && BLANKS.contains(&char);
        if !(is_blank && is_after_blank) {
            tidy.push(if is_blank { ' ' } else { char });
        }
        is_after_blank = is_blank;
    }
}

/// Whether a row that could be a header or data is the header, if anything tells.
pub(super) fn is_header(
    rows: &Rows,
    first: usize,
    below: &[usize],
    syntax: &Syntax,
) -> Option<bool> {
    if named_ends(rows.fields(first)).is_some() {
        return Some(true);
    }
    let ids = |row: usize| rows.fields(row).take(2);
    let recurs = |field: &str| below.iter().flat_map(|&row| ids(row)).any(|id| id == field);
    let has_known_word = ids(first).any(|field| !is_number(field) && recurs(field));
    // pandas does not put blanks between its columns' numbers, and one column is a graver fault.
    let are_numbers = syntax.blanks && rows.fields(first).all(is_number);
    (has_known_word || are_numbers || rows.width(first) == 1).then_some(false)
}

/// Whether the row below a header has the names that count, as under a row of headings for groups.
pub(super) fn is_second_header(rows: &Rows, row: usize) -> bool {
    row < rows.len() && named_ends(rows.fields(row)).is_some() && !rows.fields(row).any(is_number)
}

/// Refuses a file whose comments at its `start` would hide what it says.
pub(super) fn check_comments(start: &[u8], has_data: bool) -> Result<()> {
    let banner = b"%%MatrixMarket";
    ensure!(
        !start.get(..banner.len()).is_some_and(|start| start.eq_ignore_ascii_case(banner)),
        Parse,
        "this is a Matrix Market file; use `matrix_market::read`"
    );
    if has_data {
        return Ok(());
    }
    let is_like_id = |rest: &str| rest.starts_with(char::is_alphanumeric);
    ensure!(
        !String::from_utf8_lossy(start).split(LINE_ENDS).filter_map(after_mark).any(is_like_id),
        Parse,
        "there are no edges, but lines that could be comments or edges; {COMMENTS_HINT}"
    );
    Ok(())
}

//! Notices two rows on one line, as `cat` makes of a file that lacks its last line end.
//!
//! `1 3:2` and `0 1:5` become `1 3:20 1:5`, which is also a valid row with features out of order.
//! Only the rest of the file tells the two apart. Such a line is refused if its features start
//! again once, after a value that ends like a label, and the file is otherwise in order.

use tenuis_core::{Result, bail};

use crate::fallible::{TryGrow, try_collect};
use crate::text::Fields;

/// No longer label is looked for at the end of a value.
const LONGEST_LABEL: usize = 24;
/// Joins are rare: there are at least so many other rows for each but the first.
const ROWS_PER_JOIN: usize = 4;

/// What some rows show about the order of a file's features.
#[derive(Debug, Default)]
pub(super) struct Order {
    /// Whether a row is out of order in a way that no join explains.
    is_free: bool,
    rows: usize,
    joins: usize,
    /// The line of the first join, and the message about it.
    first_join: Option<(usize, String)>,
}

impl Order {
    /// The order of a file that is known to have features in any.
    pub(super) fn free() -> Self {
        Self { is_free: true, ..Self::default() }
    }

    /// Adds later rows, whose lines were counted from `first_line`.
    pub(super) fn add(&mut self, later: &Self, first_line: usize) {
        self.is_free |= later.is_free;
        self.rows += later.rows;
        self.joins += later.joins;
        if let (None, Some((line, message))) = (&self.first_join, &later.first_join) {
            self.first_join = Some((first_line + line, message.clone()));
        }
    }

    /// Adds the rows of a batch or a file, which must not show a join.
    pub(super) fn add_without_join(&mut self, later: &Self) -> Result<()> {
        self.add(later, 0);
        let are_rare = self.joins <= 1 + self.rows / ROWS_PER_JOIN;
        match &self.first_join {
            Some((line, message)) if are_rare && !self.is_free => {
                bail!(Parse, "line {line}: {message}")
            }
            _ => Ok(()),
        }
    }
}

/// The rows of one block whose features are out of order.
#[derive(Default)]
pub(super) struct Unordered<'a> {
    is_free: bool,
    /// For each row, the feature after which its indices start again.
    seams: Vec<Fields<'a>>,
}

impl<'a> Unordered<'a> {
    /// Notes a valid row that is out of order, from its first feature.
    #[cold]
    pub(super) fn push(&mut self, mut fields: Fields<'a>) -> Result<()> {
        let index = |feature: &Fields<'_>| feature.digits().map(|(index, _)| index);
        let mut seam = None;
        while !self.is_free && !fields.at_line_end() {
            let feature = fields.clone();
            fields.skip(fields.field().len());
            if !fields.at_line_end() && index(&fields) <= index(&feature) {
                self.is_free = seam.replace(feature).is_some();
            }
        }
        self.seams.try_extend(seam)
    }

    /// The order of a block of so many rows, which have these labels.
    pub(super) fn order(self, rows: usize, labels: impl Iterator<Item = f64>) -> Result<Order> {
        if self.is_free || self.seams.is_empty() {
            return Ok(Order { is_free: self.is_free, rows, ..Order::default() });
        }
        let mut labels = try_collect(labels.chain([0.0, 1.0]))?;
        labels.sort_unstable_by(f64::total_cmp);
        let is_regression = labels.iter().any(|label| label.fract() != 0.0);
        let is_label = |number: f64| {
            labels.binary_search_by(|label| label.total_cmp(&number)).is_ok()
                || (is_regression && number.fract() != 0.0)
        };
        if !self.seams.iter().all(|seam| last_numbers(seam.field()).any(is_label)) {
            return Ok(Order::free());
        }
        let first = &self.seams[0];
        let message = first.bad(
            "ends like a label, and the features start again after it, as if two files were joined \
             without a line end; add one, or set `ReadOptions::any_order(true)` if this is one row",
        );
        let first_join = Some((first.lines_passed(), message.to_string()));
        Ok(Order { is_free: false, rows, joins: self.seams.len(), first_join })
    }
}

/// The numbers that are left when a feature is cut between two digits of its value.
fn last_numbers(feature: &[u8]) -> impl Iterator<Item = f64> {
    (feature.len().saturating_sub(LONGEST_LABEL).max(1)..feature.len())
        .filter(|&cut| feature[cut - 1].is_ascii_digit() && feature[cut].is_ascii_digit())
        .filter_map(|cut| fast_float2::parse(&feature[cut..]).ok())
}

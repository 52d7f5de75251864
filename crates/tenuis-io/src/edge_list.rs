//! Lists of a graph's edges, as SNAP, KONECT, NetworkX and spreadsheets write them.
//!
//! A line has a source, a target and perhaps a weight, with blanks or any delimiter of
//! [tables](crate::records) between them. Lines that start with `#` or `%` are comments.
//!
//! ```
//! use tenuis_dense::prelude::*;
//! use tenuis_io::{Source, edge_list};
//!
//! let file = "# Who calls whom\nann  bob 2.5\nbob  cy  1\n";
//! let list = edge_list::read(Source::reader(file.as_bytes()))?;
//! assert_eq!(list.targets.to_vec::<i64>()?, [1, 2]);
//! assert_eq!((list.nodes, list.ids.and_then(|ids| ids.row("cy"))), (3, Some(2)));
//! # Ok::<(), tenuis_core::Error>(())
//! ```

use tenuis_core::{Result, bail, ensure};
use tenuis_dense::Unique;
use tenuis_dense::prelude::*;

use crate::Source;
use crate::ids::{Ids, Vocabulary};
use crate::records::{self, Column, Records};

pub(crate) const COMMENT_MARKS: [char; 2] = ['#', '%'];
pub(crate) const COMMENTS_HINT: &str = "say which with `ReadOptions::comments`";
const SOURCE_NAMES: [&str; 4] = ["source", "src", "from", "node1"];
const TARGET_NAMES: [&str; 5] = ["target", "dst", "destination", "to", "node2"];
const WEIGHT_NAMES: [&str; 4] = ["weight", "weights", "w", "value"];
/// Seconds since 1970, from 1973 on. In finer units they are larger still.
const EARLIEST_TIME: f64 = 1e8;

/// The edges of a file, in its order. Parallel edges and loops stay.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EdgeList {
    /// The node that each edge leaves, as `i64`.
    pub sources: Dense,
    /// The node that each edge enters, as `i64`.
    pub targets: Dense,
    /// The weight of each edge, if the file has those.
    pub weights: Option<Dense>,
    /// The number of nodes.
    pub nodes: usize,
    /// Each node's id in the file, unless [`ReadOptions::nodes`] says that those are the nodes. Whole
    /// numbers are in ascending order, and any other ids in the order in which they first appear.
    pub ids: Option<Vocabulary>,
}

/// Reads an edge list, and tells its form from its start.
///
/// # Errors
/// As for [`ReadOptions::read`].
pub fn read<'a>(source: impl Into<Source<'a>>) -> Result<EdgeList> {
    ReadOptions::new().read(source)
}

/// How to read an edge list.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ReadOptions {
    table: records::ReadOptions,
    comments: Option<bool>,
    ends: Option<[Column; 2]>,
    /// `Some(None)` leaves the weights out.
    weights: Option<Option<Column>>,
    dtype: Option<DType>,
    nodes: Option<usize>,
}

impl ReadOptions {
    /// With everything told from the start of the file.
    pub fn new() -> Self {
        Self::default()
    }

    /// The columns of the sources and the targets. Without this they are those with names like `source`
    /// and `target`, `src` and `dst` or `from` and `to`, or else the first two.
    pub fn ends(self, sources: impl Into<Column>, targets: impl Into<Column>) -> Self {
        Self { ends: Some([sources.into(), targets.into()]), ..self }
    }

    /// The column of the weights. Without this it is the one named `weight`, `w` or `value`, or the
    /// third if there is no header and it has any digit, or NetworkX's attribute `weight`. A third
    /// column that could be times is an error.
    pub fn weights(self, column: impl Into<Column>) -> Self {
        Self { weights: Some(Some(column.into())), ..self }
    }

    /// Reads no weights, as for a third column of times.
    pub fn unweighted(self) -> Self {
        Self { weights: Some(None), ..self }
    }

    /// The dtype of the weights, instead of `f32`.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// Takes the ids as the numbers of so many nodes, from 0, of which some may have no edges.
    pub fn nodes(self, count: usize) -> Self {
        Self { nodes: Some(count), ..self }
    }

    /// Whether `#` and `%` start comments. Without this they do, and a file with ids that start so is
    /// an error.
    pub fn comments(self, comments: bool) -> Self {
        Self { comments: Some(comments), ..self }
    }

    /// What stands between fields. `" "` is any run of spaces and tabs.
    pub fn delimiter(self, delimiter: impl Into<String>) -> Self {
        Self { table: self.table.delimiter(delimiter), ..self }
    }

    /// Whether the first row names the columns.
    pub fn header(self, header: bool) -> Self {
        Self { table: self.table.header(header), ..self }
    }

    /// As [for tables](records::ReadOptions::quotes).
    pub fn quotes(self, quotes: bool) -> Self {
        Self { table: self.table.quotes(quotes), ..self }
    }

    /// As [for tables](records::ReadOptions::decimal_comma).
    pub fn decimal_comma(self, decimal_comma: bool) -> Self {
        Self { table: self.table.decimal_comma(decimal_comma), ..self }
    }

    /// Reads a whole file.
    ///
    /// # Errors
    /// As [for tables](records::ReadOptions::read), and [`Parse`](tenuis_core::ErrorKind::Parse) with
    /// the line and the column if an id or a weight is missing or bad.
    pub fn read<'a>(&self, source: impl Into<Source<'a>>) -> Result<EdgeList> {
        let (source, mut options) = (source.into(), self.table.clone().of_edges(self.comments));
        let blame = source.blame();
        let chosen = self.ends.iter().flatten().chain(self.weights.iter().flatten());
        if chosen.into_iter().any(Column::is_name) {
            options = options.header(true);
        }
        let table = options.read(source)?;
        if table.is_empty() {
            let none = Dense::zeros(0, DType::I64)?;
            let (nodes, ids) =
                (self.nodes.unwrap_or(0), self.nodes.is_none().then(Vocabulary::default));
            return Ok(EdgeList {
                sources: none.clone(),
                targets: none,
                weights: None,
                nodes,
                ids,
            });
        }
        let columns = match &self.ends {
            Some([sources, targets]) => [table.position(sources)?, table.position(targets)?],
            None => blame.on(usual_ends(&table))?,
        };
        let (pairs, ids) = match self.nodes {
            Some(count) => {
                let pairs = table.numbers(columns, DType::I64)?;
                blame.on(check_range(&table, columns, &pairs, count))?;
                (pairs, None)
            }
            None => {
                let texts = [table.ids(columns[0])?, table.ids(columns[1])?];
                blame.on(check_present(&table, columns, &texts))?;
                let (pairs, ids) = numbered(&texts)?;
                blame.on(self.check_marks(&ids))?;
                (pairs, Some(ids))
            }
        };
        let end = |at: usize| pairs.select(at, 1)?.contiguous();
        Ok(EdgeList {
            sources: end(0)?,
            targets: end(1)?,
            weights: self.read_weights(&table, columns)?,
            nodes: self.nodes.or(ids.as_ref().map(|ids| ids.ids().len())).unwrap_or(0),
            ids,
        })
    }

    fn read_weights(&self, table: &Records, ends: [usize; 2]) -> Result<Option<Dense>> {
        let column = match &self.weights {
            Some(column) => column.as_ref().map(|column| table.position(column)).transpose()?,
            None if has_header(table) => find_name(table.names(), &WEIGHT_NAMES),
            None => (table.names().len() > 2 && !ends.contains(&2)).then_some(2),
        };
        let Some(column) = column else { return Ok(None) };
        let is_guess = self.weights.is_none();
        if is_guess && ends.contains(&column) {
            bail!(
                Parse,
                "column {} is named like weights, but would hold nodes; use `unweighted` if it does",
                column + 1
            );
        }
        let dtype = self.dtype.unwrap_or(DType::F32);
        let weights = match is_guess && !has_header(table) {
            true => unnamed_weights(table, column, dtype),
            false => table.numbers(column, dtype).map(Some),
        };
        let hint = "reading weights, which `unweighted` skips";
        weights.map_err(|error| if is_guess { error.context(hint) } else { error })
    }

    fn check_marks(&self, ids: &Vocabulary) -> Result<()> {
        if let Some(id) = ids.ids().iter().find(|id| id.contains(" {'")) {
            bail!(Parse, "the id {id:?} holds NetworkX's attributes; use `delimiter(\" \")`");
        }
        let marked = ids.ids().iter().find(|id| id.starts_with(COMMENT_MARKS));
        match marked.filter(|_| self.comments.is_none()) {
            Some(id) => bail!(
                Parse,
                "there is an id {id:?}, so a line that starts like it could be a comment or an edge; \
                 {COMMENTS_HINT}"
            ),
            None => Ok(()),
        }
    }
}

/// The weights in the column after the ends, which could be something else.
fn unnamed_weights(table: &Records, column: usize, dtype: DType) -> Result<Option<Dense>> {
    let weights = table.numbers(column, dtype);
    if let Ok(weights) = &weights {
        ensure!(
            weights.min(..)?.cast(DType::F64)?.item::<f64>()? < EARLIEST_TIME,
            Parse,
            "column {} could be times or weights; for weights, use `weights({column})`",
            column + 1
        );
    } else if !table.ids(column)?.iter().any(|text| text.contains(char::is_numeric)) {
        // Labels, or attributes.
        return weight_attributes(table, column)?.map(|weights| weights.cast(dtype)).transpose();
    }
    weights.map(Some)
}

/// The weights among attributes like `{'weight': 2.5}`, as NetworkX's `write_edgelist` has them.
fn weight_attributes(table: &Records, first: usize) -> Result<Option<Dense>> {
    let is_key = |text: &str| text.ends_with("'weight':");
    for column in first + 1..table.names().len() {
        let keys = table.ids(column - 1)?;
        if keys.iter().any(is_key) {
            let mut weights = Vec::new();
            for (key, text) in keys.iter().zip(table.ids(column)?.iter()) {
                match text.trim_end_matches([',', '}']).parse::<f64>() {
                    Ok(weight) if is_key(key) => weights.push(weight),
                    _ => bail!(Parse, "{}: it is no weight", table.place(weights.len(), column)?),
                }
            }
            return Ok(Some(Dense::from(weights)));
        }
    }
    Ok(None)
}

fn has_header(table: &Records) -> bool {
    table.names().any(|name| !name.is_empty())
}

/// The first column with one of some names, in any case, and perhaps with `node` or `id` after it.
fn find_name<'a>(mut names: impl Iterator<Item = &'a str>, known: &[&str]) -> Option<usize> {
    names.position(|name| {
        let name = name.to_ascii_lowercase().replace(['_', '-', ' '], "");
        known.contains(&name.trim_end_matches("id").trim_end_matches("node"))
    })
}

/// The columns that a header calls the sources and the targets.
pub(crate) fn named_ends<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Option<[usize; 2]> {
    Some([find_name(names.clone(), &SOURCE_NAMES)?, find_name(names, &TARGET_NAMES)?])
}

fn usual_ends(table: &Records) -> Result<[usize; 2]> {
    let names = Vec::from_iter(table.names());
    // pandas and R write their row numbers first, without a name.
    let first = usize::from(has_header(table) && names[0].is_empty());
    ensure!(
        names.len() >= first + 2,
        Parse,
        "an edge needs two columns, but there is one; if the lines have a delimiter, name it with \
         `ReadOptions::delimiter`"
    );
    Ok(named_ends(names.into_iter()).unwrap_or([first, first + 1]))
}

fn check_range(table: &Records, columns: [usize; 2], pairs: &Dense, count: usize) -> Result<()> {
    let pairs = pairs.as_slice::<i64>()?;
    let Some(at) = pairs.iter().position(|&id| id as u64 >= count as u64) else { return Ok(()) };
    let place = table.place(at / 2, columns[at % 2])?;
    bail!(Parse, "{place}: there is no node {}, as {count} nodes count from 0", pairs[at])
}

fn check_present(table: &Records, columns: [usize; 2], texts: &[Ids; 2]) -> Result<()> {
    let first_gap = |end: usize| Some((texts[end].iter().position(str::is_empty)?, columns[end]));
    let Some((row, column)) = [0, 1].into_iter().filter_map(first_gap).min() else { return Ok(()) };
    bail!(Parse, "{}: the id is missing", table.place(row, column)?)
}

/// The nodes of the sources and the targets as two columns, and the nodes' ids.
fn numbered(texts @ [sources, targets]: &[Ids; 2]) -> Result<(Dense, Vocabulary)> {
    let numbers = Dense::stack(&[sources.map(whole_number)?, targets.map(whole_number)?], 1)?;
    if numbers.min(..)?.item::<i64>()? >= 0 {
        let Unique { values, inverse, .. } = numbers.unique()?;
        let (mut ids, mut digits) = (Ids::default(), itoa::Buffer::new());
        values.as_slice::<i64>()?.iter().try_for_each(|&id| ids.push(digits.format(id)))?;
        return Ok((inverse, Vocabulary::of(&ids)?));
    }
    let ids = Vocabulary::of_each(sources.iter().zip(targets.iter()).flat_map(<[_; 2]>::from))?;
    Ok((Dense::stack(&[ids.rows(&texts[0])?, ids.rows(&texts[1])?], 1)?, ids))
}

/// The number that prints as this id, or -1. `007` is not 7, but `7.0` from a column of floats is.
fn whole_number(id: &str) -> i64 {
    let id = id.strip_suffix(".0").unwrap_or(id);
    let is_plain = id == "0" || id.starts_with(|first| matches!(first, '1'..='9'));
    id.parse().ok().filter(|_| is_plain).unwrap_or(-1)
}

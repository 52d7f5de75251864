//! The reader and its options.

use std::path::PathBuf;
use std::sync::Arc;

use tenuis_core::{Result, ensure};

use super::chunk::Chunks;
use super::columns::Schema;
use super::table::Layout;
use super::{Batches, Columns, Records, delimited};
use crate::Source;
use crate::text::Blocks;

/// Reads a whole table, and tells its kind, its delimiter and whether it has a header from its start.
///
/// # Errors
/// As for [`ReadOptions::read`].
pub fn read<'a>(source: impl Into<Source<'a>>) -> Result<Records> {
    ReadOptions::new().read(source)
}

/// How to read a table. Only [`columns`](Self::columns) and [`missing`](Self::missing) apply to
/// Parquet.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ReadOptions {
    pub(super) columns: Option<Columns>,
    pub(super) delimiter: Option<String>,
    pub(super) header: Option<bool>,
    pub(super) no_quotes: bool,
    pub(super) decimal_comma: Option<bool>,
    missing: Vec<String>,
    pub(super) is_edge_list: bool,
    /// Whether an edge list has comments, if the caller has said.
    pub(super) comments: Option<bool>,
}

impl ReadOptions {
    /// All columns, with the rest told from the start of the file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps these columns alone, which saves memory, and with Parquet time. Positions then count
    /// among them. A name among them says that the file has a header.
    pub fn columns(self, columns: impl Into<Columns>) -> Self {
        Self { columns: Some(columns.into()), ..self }
    }

    /// What stands between fields, instead of the one of tab, `::`, `;`, `,` and `|` that gives the
    /// first lines equally many. With a delimiter of several bytes, quotes are ordinary text and
    /// lines may differ in their number of fields.
    pub fn delimiter(self, delimiter: impl Into<String>) -> Self {
        Self { delimiter: Some(delimiter.into()), ..self }
    }

    /// Whether the first row names the columns.
    ///
    /// Without this, it does if it has words where the rows below have numbers. Where that leaves a
    /// doubt, as when no column has numbers, reading is an error.
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    /// Whether a `"` at the start of a field opens a quotation, as it does by default.
    pub fn quotes(self, quotes: bool) -> Self {
        Self { no_quotes: !quotes, ..self }
    }

    /// Whether `1,234` is a little more than one.
    ///
    /// Without this, it is so in a column that has a number like `3,5` in its first rows, and an
    /// error elsewhere, since it could be thousands. `3,5` itself is always read.
    pub fn decimal_comma(self, decimal_comma: bool) -> Self {
        Self { decimal_comma: Some(decimal_comma), ..self }
    }

    /// Texts that stand for a missing value in any column, as an empty field does.
    pub fn missing(self, texts: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { missing: texts.into_iter().map(Into::into).collect(), ..self }
    }

    pub(crate) fn of_edges(self, comments: Option<bool>) -> Self {
        Self { is_edge_list: true, comments, ..self }
    }

    /// Reads a whole file, on all cores.
    ///
    /// # Errors
    /// - [`Parse`](tenuis_core::ErrorKind::Parse), with the file's name and the line, if a row has
    ///   too many or too few fields, a quotation is not closed, or the header is in doubt.
    /// - [`Value`](tenuis_core::ErrorKind::Value) or [`Index`](tenuis_core::ErrorKind::Index) if
    ///   one of the [`columns`](Self::columns) is not there.
    /// - [`Unsupported`](tenuis_core::ErrorKind::Unsupported) for Parquet without its feature.
    /// - [`Memory`](tenuis_core::ErrorKind::Memory) if the rows do not fit.
    /// - [`Io`](tenuis_core::ErrorKind::Io) if reading fails.
    pub fn read<'a>(&self, source: impl Into<Source<'a>>) -> Result<Records> {
        self.start(source.into(), None)?.read()
    }

    /// Reads a file `rows` at a time, in memory that does not grow with its length.
    ///
    /// ```no_run
    /// # use tenuis_core::DType;
    /// # use tenuis_io::records::ReadOptions;
    /// for batch in ReadOptions::new().header(false).batches("clicks.tsv.gz", 4096)? {
    ///     let batch = batch?;
    ///     let labels = batch.numbers(0, DType::F32)?;
    ///     let counts = batch.numbers_or(1..14, DType::F32, 0)?;
    ///     let keys = batch.keys(14..)?;
    /// }
    /// # Ok::<(), tenuis_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`read`](Self::read), from the batch that has the fault.
    /// [`Value`](tenuis_core::ErrorKind::Value) if `rows` is 0.
    pub fn batches<'a>(&self, source: impl Into<Source<'a>>, rows: usize) -> Result<Batches<'a>> {
        ensure!(rows > 0, Value, "a batch needs at least one row");
        self.start(source.into(), Some(rows))
    }

    fn start<'a>(&self, source: Source<'a>, rows: Option<usize>) -> Result<Batches<'a>> {
        let blame = source.blame();
        let (schema, chunks) = blame.on(self.open(source, rows.is_some()))?;
        let layout = Arc::new(Layout { schema, missing: self.missing.clone(), blame });
        Ok(Batches { layout, chunks: Some(chunks), left: None, rows: rows.unwrap_or(usize::MAX) })
    }

    fn open<'a>(&self, source: Source<'a>, in_batches: bool) -> Result<(Schema, Chunks<'a>)> {
        let path = source.plain_file();
        let mut blocks = source.text()?.into_blocks();
        let start = blocks.next().transpose()?.unwrap_or_default();
        if is_parquet(&start) {
            return self.open_parquet(path, start, blocks, in_batches);
        }
        blocks.is_streamed = in_batches;
        delimited::open(start, blocks, self)
    }

    /// A stream is read into memory, since the format's directory is at its end.
    #[cfg(feature = "parquet")]
    fn open_parquet(
        &self,
        path: Option<PathBuf>,
        mut start: Vec<u8>,
        mut rest: Blocks<'_>,
        in_batches: bool,
    ) -> Result<(Schema, Chunks<'static>)> {
        use crate::fallible::TryGrow;

        let most_bytes = if in_batches { u64::MAX } else { rest.limits.decompressed_bytes };
        let columns = self.columns.as_ref();
        if let Some(path) = path {
            return super::parquet::open(Box::new(std::fs::File::open(path)?), columns, most_bytes);
        }
        rest.try_for_each(|block| start.try_extend(block?))?;
        super::parquet::open(Box::new(std::io::Cursor::new(start)), columns, most_bytes)
    }

    #[cfg(not(feature = "parquet"))]
    fn open_parquet(
        &self,
        _: Option<PathBuf>,
        _: Vec<u8>,
        _: Blocks<'_>,
        _: bool,
    ) -> Result<(Schema, Chunks<'static>)> {
        tenuis_core::bail!(
            Unsupported,
            "this is a Parquet file, and reading those needs the feature `parquet`"
        )
    }
}

/// Binary data follows the format's mark, whereas a header could start with the same letters.
fn is_parquet(start: &[u8]) -> bool {
    let after = start.strip_prefix(b"PAR1").and_then(<[u8]>::first);
    after.is_some_and(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
}

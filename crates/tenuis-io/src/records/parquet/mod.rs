//! Parquet, decoded by the `parquet` crate a column on each thread.

mod file;
mod leaf;
mod values;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use tenuis_core::kernel::parallel;
use tenuis_core::{Error, ErrorKind, Result, ensure, error};

use self::file::SharedFile;
use self::leaf::Leaf;
pub(super) use self::values::{Cells, Values};
use super::Columns;
use super::chunk::{Chunk, Chunks};
use super::columns::{Field, Schema};
use crate::source::Seekable;

/// About so many cells are decoded at once.
const CHUNK_CELLS: usize = 1 << 19;
const LEAST_CHUNK_ROWS: usize = 256;

/// Some rows, column by column.
pub(super) struct Decoded {
    pub(super) columns: Vec<Cells>,
    /// Which rows of the file they are.
    pub(super) rows: Range<usize>,
}

/// Starts on a file whose values may take `most_bytes` in all.
pub(super) fn open(
    file: Box<dyn Seekable>,
    columns: Option<&Columns>,
    most_bytes: u64,
) -> Result<(Schema, Chunks<'static>)> {
    let file = SharedFile::new(file)?;
    let file = guarded(|| SerializedFileReader::new(file))?;
    let leaves = file.metadata().file_metadata().schema_descr().columns();
    let fields = leaves.iter().enumerate().map(|(position, leaf)| Field {
        name: leaf::name(leaf),
        position,
        decimal_comma: false,
    });
    let schema = Schema(fields.collect()).select(columns.unwrap_or(&(..).into()))?;
    let groups = 0..file.num_row_groups();
    let reader = Reader {
        file,
        schema: schema.clone(),
        groups,
        leaves: Vec::new(),
        rows: 0..0,
        bytes: 0,
        most_bytes,
    };
    Ok((schema, Box::new(reader)))
}

/// Runs the library, whose decoders panic on some damaged files.
fn guarded<T>(run: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    const DAMAGED: &str = "the file is damaged or cut short";
    match catch_unwind(AssertUnwindSafe(run)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(cause @ ParquetError::NYI(_))) => {
            Err(Error::caused_by(ErrorKind::Unsupported, cause))
        }
        Ok(Err(cause)) => Err(Error::caused_by(ErrorKind::Parse, cause).context(DAMAGED)),
        Err(_) => Err(error!(Parse, "{DAMAGED}")),
    }
}

struct Reader {
    file: SerializedFileReader<SharedFile>,
    schema: Schema,
    /// The row groups that are yet to be started.
    groups: Range<usize>,
    /// The chosen columns of the current group, and its rows that are yet to be read.
    leaves: Vec<Leaf>,
    rows: Range<usize>,
    bytes: u64,
    most_bytes: u64,
}

impl Reader {
    fn start(&mut self, group: usize) -> Result<()> {
        let group = guarded(|| self.file.get_row_group(group))?;
        let count = group.metadata().num_rows();
        let end = usize::try_from(count).ok().and_then(|count| self.rows.end.checked_add(count));
        self.rows.end = end.ok_or_else(|| error!(Parse, "a row group claims {count} rows"))?;
        let leaf = |field: &Field| {
            Leaf::new(&*group, field.position).map_err(|error| error.context(field))
        };
        self.leaves = self.schema.0.iter().map(leaf).collect::<Result<_>>()?;
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Chunk>> {
        while self.rows.is_empty() {
            let Some(group) = self.groups.next() else { return Ok(None) };
            self.start(group)?;
        }
        let step = (CHUNK_CELLS / self.leaves.len().max(1)).max(LEAST_CHUNK_ROWS);
        let rows = self.rows.start..self.rows.start + step.min(self.rows.len());
        self.rows.start = rows.end;
        let columns = parallel::map(self.leaves.iter_mut().zip(&self.schema.0), |(leaf, field)| {
            let place = |error: Error| {
                error.context(format_args!("row {} or later, {field}", rows.start + 1))
            };
            leaf.read(rows.len()).map_err(place)
        });
        let columns = columns.into_iter().collect::<Result<Vec<_>>>()?;
        self.bytes += columns.iter().map(Cells::bytes).sum::<usize>() as u64;
        let limit = self.most_bytes;
        ensure!(
            self.bytes <= limit,
            Parse,
            "the values take more than `Limits::decompressed_bytes({limit})`"
        );
        Ok(Some(Chunk::Parquet(Decoded { columns, rows })))
    }
}

impl Iterator for Reader {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

//! One column of a row group, and what its type means to a table.

use parquet::basic::{Compression, ConvertedType, LogicalType};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType, Int96};
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use tenuis_core::{Result, ensure, f16};

use super::guarded;
use super::values::{Cells, Values};
use crate::fallible::{TryGrow, try_collect};
use crate::ids::Ids;

/// The column's path with dots, without the two levels that only spell a list.
pub(super) fn name(column: &ColumnDescriptor) -> String {
    let mut path = Vec::from_iter(column.path().parts().iter().map(String::as_str));
    let is_list = |pair: &[&str]| matches!(pair, ["list", _] | ["bag", "array" | "array_element"]);
    if column.max_rep_level() > 0 {
        while let Some(at) = path.windows(2).skip(1).position(is_list) {
            path.drain(at + 1..at + 3);
        }
    }
    path.join(".")
}

pub(super) struct Leaf {
    reader: ColumnReader,
    levels: Levels,
}

/// Parquet's account of which values are null, and which of them start a row.
struct Levels {
    column: ColumnDescPtr,
    definition: Vec<i16>,
    repetition: Vec<i16>,
    values: usize,
}

impl Leaf {
    pub(super) fn new(group: &dyn RowGroupReader, position: usize) -> Result<Self> {
        let metadata = group.metadata().column(position);
        ensure!(
            !matches!(metadata.compression(), Compression::BROTLI(_) | Compression::LZO),
            Unsupported,
            "Brotli and LZO are not read; save the file with Snappy, Zstandard, gzip or LZ4"
        );
        let (column, definition, repetition) =
            (metadata.column_descr_ptr(), Vec::new(), Vec::new());
        let levels = Levels { column, definition, repetition, values: 0 };
        Ok(Self { reader: guarded(|| group.get_column_reader(position))?, levels })
    }

    /// Decodes the next rows.
    pub(super) fn read(&mut self, rows: usize) -> Result<Cells> {
        let (column, levels) = (self.levels.column.clone(), &mut self.levels);
        let values = match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => {
                Values::Integers(converted(levels.read(reader, rows)?, i64::from)?)
            }
            ColumnReader::Int32ColumnReader(reader) => {
                let is_unsigned = column.converted_type() == ConvertedType::UINT_32;
                let widen = |x: i32| if is_unsigned { x.cast_unsigned().into() } else { x.into() };
                integers(converted(levels.read(reader, rows)?, widen)?, &column)?
            }
            ColumnReader::Int64ColumnReader(reader) => {
                integers(levels.read(reader, rows)?, &column)?
            }
            ColumnReader::Int96ColumnReader(reader) => {
                let nanoseconds = |time: Int96| time.to_nanos();
                Values::Integers(converted(levels.read(reader, rows)?, nanoseconds)?)
            }
            ColumnReader::FloatColumnReader(reader) => {
                Values::Floats(converted(levels.read(reader, rows)?, f64::from)?)
            }
            ColumnReader::DoubleColumnReader(reader) => Values::Floats(levels.read(reader, rows)?),
            ColumnReader::ByteArrayColumnReader(reader) => {
                strings(levels.read(reader, rows)?.iter().map(ByteArray::data), &column)?
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                strings(levels.read(reader, rows)?.iter().map(|bytes| bytes.data()), &column)?
            }
        };
        let depth = column.max_rep_level();
        let values = if depth > 1 { Values::Unreadable("a list within a list") } else { values };
        Ok(Cells { values, starts: levels.starts(rows)?, are_lists: depth > 0 })
    }
}

impl Levels {
    /// The values of some rows, whose levels take the place of these.
    fn read<Type: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<Type>,
        rows: usize,
    ) -> Result<Vec<Type::T>> {
        let mut values = Vec::new();
        values.try_reserve_exact(rows)?;
        self.definition.clear();
        self.repetition.clear();
        let (definition, repetition) = (Some(&mut self.definition), Some(&mut self.repetition));
        let (found, ..) =
            guarded(|| reader.read_records(rows, definition, repetition, &mut values))?;
        ensure!(found == rows, Parse, "the file is damaged: the column has too few rows");
        self.values = values.len();
        Ok(values)
    }

    /// As in [`Cells`].
    fn starts(&self, rows: usize) -> Result<Vec<usize>> {
        let mut starts = Vec::new();
        if self.column.max_rep_level() == 0 && self.values == rows {
            return Ok(starts);
        }
        starts.try_reserve_exact(rows + 1)?;
        let (defined, mut values) = (self.column.max_def_level(), 0);
        for (at, &level) in self.definition.iter().enumerate() {
            if self.repetition.get(at).is_none_or(|&level| level == 0) {
                starts.try_push(values)?;
            }
            values += usize::from(level == defined);
        }
        ensure!(
            starts.len() == rows && values == self.values,
            Parse,
            "the file is damaged: the column's levels do not fit its values"
        );
        starts.push(values);
        Ok(starts)
    }
}

fn converted<From, To>(values: Vec<From>, convert: impl Fn(From) -> To) -> Result<Vec<To>> {
    try_collect(values.into_iter().map(convert))
}

/// Dates and times are left as the counts that they are stored as.
fn integers(values: Vec<i64>, column: &ColumnDescriptor) -> Result<Values> {
    match column.converted_type() {
        ConvertedType::UINT_64 => Ok(Values::Unsigned(converted(values, i64::cast_unsigned)?)),
        ConvertedType::DECIMAL => {
            let decimal = |digits: i64| Some(decimal(digits.into(), column));
            texts(values.into_iter().map(decimal), "a decimal")
        }
        _ => Ok(Values::Integers(values)),
    }
}

fn strings<'a>(
    values: impl Iterator<Item = &'a [u8]>,
    column: &ColumnDescriptor,
) -> Result<Values> {
    match (column.converted_type(), column.logical_type_ref()) {
        (ConvertedType::DECIMAL, _) => {
            let decimal = |bytes| Some(decimal(big_endian(bytes)?, column));
            texts(values.map(decimal), "a decimal of more than 38 digits")
        }
        (_, Some(LogicalType::Float16)) => {
            let half = |bytes: &[u8]| bytes.try_into().map_or(f16::NAN, f16::from_le_bytes).into();
            Ok(Values::Floats(try_collect(values.map(half))?))
        }
        (_, Some(LogicalType::Uuid)) => texts(values.map(uuid), "a damaged UUID"),
        _ => texts(values.map(|bytes| str::from_utf8(bytes).ok()), "data that is not UTF-8 text"),
    }
}

/// `otherwise` says what the column holds if one of them is no text.
fn texts(
    values: impl Iterator<Item = Option<impl AsRef<str>>>,
    otherwise: &'static str,
) -> Result<Values> {
    let mut texts = Ids::with_room(values.size_hint().0)?;
    for text in values {
        let Some(text) = text else { return Ok(Values::Unreadable(otherwise)) };
        texts.push(text.as_ref())?;
    }
    Ok(Values::Texts(texts))
}

/// As text, a decimal is exact, and serves as a number and as an id.
fn decimal(digits: i128, column: &ColumnDescriptor) -> String {
    match column.type_scale() {
        0 => digits.to_string(),
        scale => format!("{digits}e{}", -i64::from(scale)),
    }
}

fn big_endian(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first()?;
    let append = |high: i128, &low: &u8| Some(high.checked_mul(256)? + i128::from(low));
    rest.iter().try_fold(first.cast_signed().into(), append)
}

fn uuid(bytes: &[u8]) -> Option<String> {
    let digits = format!("{:032x}", u128::from_be_bytes(bytes.try_into().ok()?));
    Some([0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-"))
}

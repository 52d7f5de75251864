//! What is known of an array's storage without its entries.

use std::fmt;
use std::str::FromStr;

use tenuis_core::backend::Tuple;
use tenuis_core::{Error, Result, ensure, error};
use tenuis_dense::backend::Type;

use crate::Formats;

/// How an array stores its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Every element.
    Dense,
    /// Entries with their coordinates; see [`Coo`](crate::Coo).
    Coo,
    /// Entries row by row; see [`Csr`](crate::Csr).
    Csr,
    /// Entries column by column; see [`Csc`](crate::Csc).
    Csc,
    /// Blocks of so many rows and columns, row by row; see [`Bsr`](crate::Bsr).
    Bsr([usize; 2]),
    /// Blocks of so many rows and columns, column by column; see [`Bsc`](crate::Bsc).
    Bsc([usize; 2]),
    /// Whole slices along axis 0; see [`RowSparse`](crate::RowSparse).
    RowSparse,
    /// Two of every four elements along each row; see [`SemiStructured`](crate::SemiStructured).
    SemiStructured,
    /// The transpose of that: two of every four along each column, as a right factor should have.
    SemiStructuredT,
}

impl Format {
    /// The name without a block size, as in `"csr"` or `"row_sparse"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dense => "dense",
            Self::Coo => "coo",
            Self::Csr => "csr",
            Self::Csc => "csc",
            Self::Bsr(_) => "bsr",
            Self::Bsc(_) => "bsc",
            Self::RowSparse => "row_sparse",
            Self::SemiStructured => "semi_structured",
            Self::SemiStructuredT => "semi_structured_t",
        }
    }

    pub(crate) fn is_compressed(self) -> bool {
        matches!(self, Self::Csr | Self::Csc | Self::Bsr(_) | Self::Bsc(_))
    }

    pub(crate) fn is_semi_structured(self) -> bool {
        matches!(self, Self::SemiStructured | Self::SemiStructuredT)
    }

    pub(crate) fn block(self) -> Option<[usize; 2]> {
        if let Self::Bsr(block) | Self::Bsc(block) = self { Some(block) } else { None }
    }

    /// Turns (row, column) into (major, minor), or back.
    pub(crate) fn orient<T>(self, [row, column]: [T; 2]) -> [T; 2] {
        if matches!(self, Self::Csc | Self::Bsc(_) | Self::SemiStructuredT) {
            [column, row]
        } else {
            [row, column]
        }
    }

    /// The format in which the same parts are the transposed matrix.
    pub(crate) fn transposed(self) -> Self {
        match self {
            Self::Csr => Self::Csc,
            Self::Csc => Self::Csr,
            Self::Bsr([rows, columns]) => Self::Bsc([columns, rows]),
            Self::Bsc([rows, columns]) => Self::Bsr([columns, rows]),
            Self::SemiStructured => Self::SemiStructuredT,
            Self::SemiStructuredT => Self::SemiStructured,
            other => other,
        }
    }

    /// The compressed format with the same blocks, and lanes that run the other way.
    pub(crate) fn regrouped(self) -> Self {
        match self {
            Self::Bsr(block) => Self::Bsc(block),
            Self::Bsc(block) => Self::Bsr(block),
            other => other.transposed(),
        }
    }

    /// The format that holds the same values in the same order, under any pattern.
    pub(crate) fn ungrouped(self) -> Self {
        match self {
            Self::SemiStructured => Self::Csr,
            Self::SemiStructuredT => Self::Csc,
            other => other,
        }
    }

    pub(crate) fn unblocked(self) -> Self {
        match self {
            Self::Bsr(_) => Self::Csr,
            Self::Bsc(_) => Self::Csc,
            other => other,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.block().map_or(Ok(()), |[rows, columns]| write!(f, " {rows}x{columns}"))
    }
}

/// Reads what `Display` writes: `csr`, or `bsr 2x4` with the block size.
impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, block) = text.split_once(' ').unwrap_or((text, ""));
        let sides = block.split_once('x').map(|(rows, columns)| (rows.parse(), columns.parse()));
        let formats = match sides {
            Some((Ok(rows), Ok(columns))) => {
                vec![Self::Bsr([rows, columns]), Self::Bsc([rows, columns])]
            }
            _ if block.is_empty() => {
                vec![
                    Self::Dense,
                    Self::Coo,
                    Self::Csr,
                    Self::Csc,
                    Self::RowSparse,
                    Self::SemiStructured,
                    Self::SemiStructuredT,
                ]
            }
            _ => Vec::new(),
        };
        formats.into_iter().find(|format| format.name() == name).ok_or_else(|| {
            error!(
                Format,
                "{text:?} is none of dense, coo, csr, csc, bsr RxC, bsc RxC, row_sparse, \
                 semi_structured and semi_structured_t"
            )
        })
    }
}

/// A format, and which axes its pattern covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Structure {
    /// The format.
    pub format: Format,
    /// How many leading axes the pattern indexes, batch axes included. The others are dense.
    pub indexed: usize,
}

impl Structure {
    /// That of a dense array.
    pub const DENSE: Self = Self { format: Format::Dense, indexed: 0 };
    /// That of a row-sparse array.
    pub const ROWS: Self = Self { format: Format::RowSparse, indexed: 1 };
    pub(crate) const CSR: Self = Self { format: Format::Csr, indexed: 2 };
    pub(crate) const CSC: Self = Self { format: Format::Csc, indexed: 2 };

    /// A format with as few dense axes as it can have at this rank.
    pub fn plain(format: Format, rank: usize) -> Self {
        match format {
            Format::Dense => Self::DENSE,
            Format::RowSparse => Self::ROWS,
            _ => Self { format, indexed: rank },
        }
    }

    /// Whether the format is any but dense.
    pub fn is_sparse(self) -> bool {
        self.format != Format::Dense
    }

    /// Whether the format is one of the two whose zeros have entries too, and so a pattern.
    pub fn is_semi_structured(self) -> bool {
        self.format.is_semi_structured()
    }

    /// What `to_format` makes of it. Dense axes are kept, unless row-sparse forced them on it or
    /// the new format has no room for them.
    pub(crate) fn converted(self, format: Format, rank: usize) -> Self {
        let has_choice = |format| !matches!(format, Format::Dense | Format::RowSparse);
        if has_choice(self.format)
            && has_choice(format)
            && !format.is_semi_structured()
            && (format == Format::Coo || self.indexed >= 2)
        {
            return Self { format, ..self };
        }
        Self::plain(format, rank)
    }

    pub(crate) fn ungrouped(self) -> Self {
        Self { format: self.format.ungrouped(), ..self }
    }

    pub(crate) fn batch_dim(self) -> usize {
        if self.format.is_compressed() { self.indexed - 2 } else { 0 }
    }

    /// Checks that an array of this shape can be stored so.
    pub(crate) fn ensure_holds(self, shape: &[usize]) -> Result<()> {
        let (Self { format, indexed }, rank) = (self, shape.len());
        let fits = match format {
            Format::Dense => indexed == 0,
            Format::Coo => true,
            Format::RowSparse => indexed == 1,
            Format::SemiStructured | Format::SemiStructuredT => [indexed, rank] == [2, 2],
            _ => indexed >= 2,
        };
        ensure!(
            fits && indexed <= rank,
            Shape,
            "{format} cannot hold shape {} with {} dense axes",
            Tuple(shape),
            rank.saturating_sub(indexed)
        );
        ensure!(
            shape.iter().all(|&len| i64::try_from(len).is_ok()),
            Shape,
            "shape {} has an axis too long for i64 indices",
            Tuple(shape)
        );
        ensure!(
            self.blocks_divide(shape),
            Shape,
            "the blocks of {format} do not divide shape {}",
            Tuple(shape)
        );
        Ok(())
    }

    /// The nearest to `format` that can hold a result of this shape.
    pub(crate) fn nearest(format: Format, indexed: usize, shape: &[usize]) -> Self {
        let format = format.ungrouped();
        let format = match format {
            _ if indexed == 0 => Format::Dense,
            Format::RowSparse if indexed > 1 => Format::Coo,
            _ if format.is_compressed() && indexed < 2 => Format::Coo,
            _ if !(Self { format, indexed }).blocks_divide(shape) => format.unblocked(),
            _ => format,
        };
        Self { format, indexed }
    }

    fn blocks_divide(self, shape: &[usize]) -> bool {
        self.format.block().is_none_or(|block| {
            let sides = block.iter().zip(&shape[self.indexed - 2..]);
            sides.into_iter().all(|(&side, len)| side > 0 && len % side == 0)
        })
    }

    /// How many lanes one matrix of a compressed format has, and how many places each lane has.
    pub(crate) fn lanes(self, shape: &[usize]) -> [usize; 2] {
        let [rows, columns] = self.format.block().unwrap_or([1, 1]);
        self.format.orient([shape[self.indexed - 2] / rows, shape[self.indexed - 1] / columns])
    }
}

/// All that is known of an array without its entries.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    /// The shape, dtype and device.
    pub ty: Type,
    /// The format and its dense axes.
    pub structure: Structure,
}

impl Signature {
    /// The signature of an array.
    pub fn of(array: &impl Formats) -> Self {
        Self { ty: Type::of(array), structure: array.structure() }
    }

    /// Whether the format is any but dense.
    pub fn is_sparse(&self) -> bool {
        self.structure.is_sparse()
    }
}

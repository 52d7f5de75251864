//! The reader and its options.

use tenuis_core::{DType, Result, ensure};
use tenuis_dense::Dense;
use tenuis_sparse::Csr;

use super::joins::Order;
use super::rows::{self, ParsedBlock, Settings};
use super::{Batches, Dataset, assemble};
use crate::Source;
use crate::text::Text;

/// Reads a file whose indices start at 1, as `f32`. [`ReadOptions`] reads the other kinds.
///
/// # Errors
/// As for [`ReadOptions::read`].
pub fn read<'a>(source: impl Into<Source<'a>>) -> Result<Dataset> {
    ReadOptions::new().read(source)
}

/// How to read a file.
#[derive(Clone, Debug)]
#[must_use]
pub struct ReadOptions<Labels = Dense> {
    settings: Settings,
    assemble_labels: fn(&[ParsedBlock], &Settings) -> Result<Labels>,
}

impl ReadOptions {
    /// Indices from 1, `f32` values, one label for each row, and the width that the file shows.
    pub fn new() -> Self {
        let settings = Settings {
            zero_based: false,
            any_order: false,
            dtype: DType::F32,
            width: None,
            multilabel: false,
            classes: None,
        };
        Self { settings, assemble_labels: assemble::label_vector }
    }

    /// Reads any number of labels for each row, written like `0,3,4`.
    ///
    /// The labels become a matrix with a one in column `c` of each row that lists the class `c`.
    /// Classes count from 0, whatever the features do.
    pub fn multilabel(self) -> ReadOptions<Csr> {
        let settings = Settings { multilabel: true, ..self.settings };
        ReadOptions { settings, assemble_labels: assemble::label_matrix }
    }
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl ReadOptions<Csr> {
    /// The number of columns of the labels, instead of one more than the file's largest class.
    /// A class beyond them is an error.
    pub fn classes(mut self, classes: usize) -> Self {
        self.settings.classes = Some(classes);
        self
    }
}

impl<Labels> ReadOptions<Labels> {
    /// Whether the first feature has index 0 rather than 1.
    ///
    /// This is never guessed: a file that happens not to use feature 0 would have all its columns
    /// shifted against its siblings.
    pub fn zero_based(mut self, zero_based: bool) -> Self {
        self.settings.zero_based = zero_based;
        self
    }

    /// Whether a line is one row for certain, whatever the order of its features.
    ///
    /// Features may come in any order without this too. But in a file that is otherwise in order,
    /// a line like `1 3:20 1:5` is refused, since that is what becomes of `1 3:2` and `0 1:5` when
    /// two files are joined without a line end.
    pub fn any_order(mut self, any_order: bool) -> Self {
        self.settings.any_order = any_order;
        self
    }

    /// The float dtype to which values are rounded.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.settings.dtype = dtype;
        self
    }

    /// The number of columns, instead of just enough for the file's largest index.
    ///
    /// Entries beyond them are left out, and counted in [`Dataset::dropped_entries`].
    pub fn width(mut self, width: usize) -> Self {
        self.settings.width = Some(width);
        self
    }

    /// Reads a whole file, on all cores.
    ///
    /// # Errors
    /// - [`Parse`](tenuis_core::ErrorKind::Parse), with the file's name, and the number and text of
    ///   the first line that is malformed or has a value too large for the dtype.
    /// - [`Memory`](tenuis_core::ErrorKind::Memory) if the rows do not fit.
    /// - [`Io`](tenuis_core::ErrorKind::Io) if reading fails.
    /// - [`DType`](tenuis_core::ErrorKind::DType) if the dtype is not a float.
    pub fn read<'a>(&self, source: impl Into<Source<'a>>) -> Result<Dataset<Labels>> {
        let source = source.into();
        let blame = source.blame();
        let (text, query_ids) = blame.on(self.open(source))?;
        let (data, order) = blame.on(self.parse(text, query_ids))?;
        blame.on(self.order().add_without_join(&order))?;
        Ok(data)
    }

    /// Reads a file `rows` at a time, so that it need not fit in memory.
    ///
    /// ```no_run
    /// # use tenuis_io::libsvm::ReadOptions;
    /// for batch in ReadOptions::new().width(1 << 24).batches("clicks.libsvm.gz", 4096)? {
    ///     let batch = batch?;
    /// }
    /// # Ok::<(), tenuis_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`read`](Self::read), from the batch that has the fault.
    /// [`Value`](tenuis_core::ErrorKind::Value) if `rows` is 0, or if the batches could differ in
    /// width: [`width`](Self::width) must be set, and for multilabel files `classes`.
    pub fn batches<'a>(
        &self,
        source: impl Into<Source<'a>>,
        rows: usize,
    ) -> Result<Batches<'a, Labels>> {
        let Settings { width, multilabel, classes, .. } = self.settings;
        ensure!(rows > 0, Value, "a batch needs at least one row");
        ensure!(width.is_some(), Value, "batches need one width; set `ReadOptions::width`");
        ensure!(
            !multilabel || classes.is_some(),
            Value,
            "multilabel batches need one number of classes; set `ReadOptions::classes`"
        );
        let source = source.into();
        let blame = source.blame();
        let (text, query_ids) = blame.on(self.open(source))?;
        let options = Self { settings: self.settings.clone(), ..*self };
        let (ready, order) = (Default::default(), self.order());
        Ok(Batches { text: Some(text), ready, options, rows, query_ids, order, blame })
    }

    fn order(&self) -> Order {
        if self.settings.any_order { Order::free() } else { Order::default() }
    }

    /// The text, and whether its rows have query ids.
    fn open<'a>(&self, source: Source<'a>) -> Result<(Text<'a>, bool)> {
        let dtype = self.settings.dtype;
        ensure!(
            dtype.is_float(),
            DType,
            "LibSVM values cannot be read as {dtype}; read them as a float, then `cast`"
        );
        let mut text = source.text()?;
        let query_ids = rows::have_query_ids(&mut text)?;
        Ok((text, query_ids))
    }

    /// The rows of a text, and the order of their features.
    pub(super) fn parse(
        &self,
        text: Text<'_>,
        query_ids: bool,
    ) -> Result<(Dataset<Labels>, Order)> {
        let (parts, order) = rows::read(text, &self.settings, query_ids)?;
        let data = Dataset {
            features: assemble::features(&parts, &self.settings)?,
            labels: (self.assemble_labels)(&parts, &self.settings)?,
            query_ids: query_ids.then(|| assemble::query_ids(&parts)).transpose()?,
            dropped_entries: parts.iter().map(|part| part.dropped_entries).sum(),
        };
        Ok((data, order))
    }
}

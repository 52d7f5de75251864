//! An array of any format as plain dense arrays, which is how files hold it.

use tenuis_core::backend::Tuple;
use tenuis_core::{Result, bail, ensure};
use tenuis_dense::prelude::*;

use crate::{Array, Bsc, Bsr, Coo, Csc, Csr, Format, RowSparse, SemiStructured};

/// The arrays that a format's constructor takes. Nothing about them is known to be valid.
#[derive(Debug)]
pub struct Components {
    /// The [name](crate::Format::name) of the format. A block size shows in the values' shape.
    pub format: String,
    /// The shape of the whole.
    pub shape: Vec<usize>,
    /// That of a compressed format.
    pub indptr: Option<Dense>,
    /// The indices of a sparse format, or the rows of a row-sparse array.
    pub indices: Option<Dense>,
    /// The stored values.
    pub values: Dense,
}

impl Components {
    /// Shares the parts of an array as they are, duplicates included.
    pub fn of(array: &Array) -> Self {
        let (indptr, indices, values) = match array {
            Array::Dense(x) => (None, None, x),
            Array::Coo(x) => (None, Some(x.indices().clone()), x.values()),
            Array::SemiStructured(x) => (None, Some(x.indices().clone()), x.values()),
            Array::RowSparse(x) => (None, Some(x.indices()), x.values()),
            Array::Csr(x) => (Some(x.indptr()), Some(x.indices().clone()), x.values()),
            Array::Csc(x) => (Some(x.indptr()), Some(x.indices().clone()), x.values()),
            Array::Bsr(x) => (Some(x.indptr()), Some(x.indices().clone()), x.values()),
            Array::Bsc(x) => (Some(x.indptr()), Some(x.indices().clone()), x.values()),
        };
        let (format, shape) = (array.format().name().to_owned(), array.shape().to_vec());
        Self { format, shape, indptr: indptr.cloned(), indices, values: values.clone() }
    }

    /// The array, if the parts keep every invariant of the format.
    pub fn assemble(self) -> Result<Array> {
        self.construct(false)
    }

    /// Like [`assemble`](Self::assemble), but sorts the indices and adds up repeated ones.
    pub fn assemble_unsorted(self) -> Result<Array> {
        self.construct(true)
    }

    fn construct(self, sorts: bool) -> Result<Array> {
        let Self { format, shape, indptr, indices, values } = self;
        macro_rules! construct {
            ($type:ident, $($part:ident),+) => {
                if sorts {
                    $type::from_unsorted($($part,)+ values, shape)?.into()
                } else {
                    $type::new($($part,)+ values, shape)?.into()
                }
            };
        }
        Ok(match (&*format, indptr, indices) {
            ("dense", None, None) => {
                let (given, wanted) = (Tuple(values.shape()), Tuple(&shape));
                ensure!(given.0 == wanted.0, Format, "values of shape {given} are not {wanted}");
                values.into()
            }
            ("coo", None, Some(indices)) => Coo::new(indices, values, shape)?.into(),
            ("row_sparse", None, Some(rows)) => construct!(RowSparse, rows),
            ("csr", Some(indptr), Some(indices)) => construct!(Csr, indptr, indices),
            ("csc", Some(indptr), Some(indices)) => construct!(Csc, indptr, indices),
            ("bsr", Some(indptr), Some(indices)) => construct!(Bsr, indptr, indices),
            ("bsc", Some(indptr), Some(indices)) => construct!(Bsc, indptr, indices),
            (name, None, Some(indices))
                if let Ok(format @ (Format::SemiStructured | Format::SemiStructuredT)) =
                    name.parse() =>
            {
                SemiStructured::new(format, indices, values, shape)?.into()
            }
            _ => bail!(Format, "{format:?} is not a format that has these parts"),
        })
    }
}

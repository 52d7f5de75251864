//! Which items each row of a matrix has.

use tenuis_autograd::prelude::*;

/// The positions of a matrix's entries, as contiguous `i64` in the manner of CSR.
pub(crate) struct Entries {
    pub(crate) offsets: Dense,
    pub(crate) columns: Dense,
}

impl Entries {
    pub(crate) fn of(matrix: &Array) -> Result<Self> {
        let matrix = as_entries(matrix)?;
        let wide = |part: Array| part.into_dense()?.cast(DType::I64)?.contiguous();
        Ok(Self { offsets: wide(matrix.indptr()?)?, columns: wide(matrix.indices()?)? })
    }

    /// The columns of each row, which ascend. They must be on the CPU.
    pub(crate) fn rows(&self) -> Result<Vec<&[i64]>> {
        let (offsets, columns) = (self.offsets.as_slice::<i64>()?, self.columns.as_slice()?);
        let rows =
            offsets.array_windows().map(|&[start, end]| &columns[start as usize..end as usize]);
        Ok(rows.collect())
    }
}

/// The matrix as CSR. A zero that was stored by itself, such as a rating of 0, is an entry. One that
/// only fills up a block or a dense row is none.
pub(crate) fn as_entries(matrix: &Array) -> Result<Array> {
    match matrix.format() {
        Format::Csr | Format::Csc | Format::Coo if matrix.dense_dim() == 0 => matrix.to_csr(),
        _ => matrix.to_hybrid(Format::Csr, 0)?.drop_zeros(),
    }
}

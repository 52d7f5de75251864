//! Joins the parts of a data set into its arrays.

use std::iter;

use tenuis_core::kernel::Stored;
use tenuis_core::{DType, Result, Scalar, with_index, with_type};
use tenuis_dense::prelude::*;
use tenuis_sparse::Csr;

use super::rows::{ParsedBlock, Pattern, Settings};
use crate::fallible::{TryGrow, try_collect};
use crate::text::join;

pub(super) fn features(parts: &[ParsedBlock], settings: &Settings) -> Result<Csr> {
    let dtype = settings.dtype;
    let values = with_type!(dtype in [F16, BF16, F32, F64], |T| {
        join(parts.iter().map(|part| part.values.flat().as_slice::<T>()))?
    });
    matrix(&try_collect(parts.iter().map(|part| &part.features))?, values, settings.width)
}

pub(super) fn label_vector(parts: &[ParsedBlock], settings: &Settings) -> Result<Dense> {
    let labels = join(parts.iter().map(|part| &part.labels[..]))?;
    let would_change = |&label: &f64| {
        let rounded = f64::from_scalar(Scalar::Float(label).cast(settings.dtype));
        (label.fract() == 0.0 || rounded.is_infinite()) && rounded != label
    };
    if labels.as_slice()?.iter().any(would_change) {
        Ok(labels)
    } else {
        labels.cast(settings.dtype)
    }
}

pub(super) fn label_matrix(parts: &[ParsedBlock], settings: &Settings) -> Result<Csr> {
    let patterns = try_collect(parts.iter().map(|part| &part.classes))?;
    let stored: usize = patterns.iter().map(|pattern| pattern.columns.shape()[0]).sum();
    matrix(&patterns, Dense::ones([stored], settings.dtype)?, settings.classes)
}

pub(super) fn query_ids(parts: &[ParsedBlock]) -> Result<Dense> {
    join(parts.iter().map(|part| &part.query_ids[..]))
}

fn matrix(patterns: &[&Pattern], values: Dense, width: Option<usize>) -> Result<Csr> {
    let rows: usize = patterns.iter().map(|pattern| pattern.row_ends.len()).sum();
    let widest = patterns.iter().map(|pattern| pattern.width).max();
    let width = width.or(widest).unwrap_or(0);
    let index = DType::index_for(rows.max(width).max(values.shape()[0]));
    let mut columns = Vec::new();
    patterns.iter().try_for_each(|pattern| columns.try_push(pattern.columns.cast(index)?))?;
    let mut stored = 0;
    let row_ends = patterns.iter().flat_map(|pattern| {
        let before = stored;
        stored += pattern.columns.shape()[0];
        pattern.row_ends.iter().map(move |end| before + end)
    });
    let (indptr, indices) = with_index!(index, |I| {
        let mut indptr = Vec::new();
        indptr.try_reserve_exact(rows + 1)?;
        indptr.extend(iter::once(0).chain(row_ends).map(|end| end as I));
        (Dense::from(indptr), join(columns.iter().map(|part| part.flat().as_slice::<I>()))?)
    });
    Csr::new(indptr, indices, values, [rows, width])
}

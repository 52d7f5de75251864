//! What semi-structured matrices have of their own: choosing the pattern, and products.
//!
//! Other operations either keep the pattern and work on the values, or see the matrix as CSR or CSC.

use std::borrow::Cow;

use tenuis_core::internal::element_count;
use tenuis_core::{Result, bail};
use tenuis_dense::internal::true_positions;
use tenuis_dense::prelude::*;

use super::convert::to_dense;
use super::elementwise::values_at;
use super::matmul::dense_product;
use crate::entries::Entries;
use crate::format::{Format, Structure};
use crate::pattern::{GROUP, Grouped};
use crate::sparse::Sparse;
use crate::{Array, Formats, StoredValues, cpu, device};

/// A new pattern keeps half of each run of this many elements.
fn run_len(dtype: DType) -> usize {
    if dtype.size() <= 2 { GROUP } else { 2 }
}

/// The matrix with its lanes as rows.
fn by_lanes(x: &Dense, format: Format) -> Result<Dense> {
    if format == Format::SemiStructured { Ok(x.clone()) } else { x.t() }
}

/// Keeps the elements of the largest magnitude.
pub(super) fn prune(x: &Dense, structure: Structure) -> Result<Sparse> {
    // The lowest integer has no magnitude in its own type.
    let signed = if x.dtype().is_inexact() { x.clone() } else { x.cast(DType::F64)? };
    keep_highest(x, &signed.abs()?, structure)
}

/// Refuses a matrix that would lose an element.
pub(super) fn from_dense(x: &Dense, structure: Structure) -> Result<Sparse> {
    keep_highest(x, &nonzero_marks(x, structure.format)?, structure)
}

/// As [`from_dense`]. Where a group has room, it keeps the zeros that are entries.
pub(crate) fn from_entries(entries: Entries, structure: Structure) -> Result<Sparse> {
    let ones = Dense::ones(entries.values.shape(), (DType::I8, entries.values.device()))?;
    let is_entry = Entries::new(entries.cells.clone(), ones).build(Structure::DENSE)?;
    let x = entries.build(Structure::DENSE)?.into_dense()?;
    let marks = nonzero_marks(&x, structure.format)?;
    keep_highest(&x, &marks.try_add(is_entry.into_dense()?.cast(DType::Bool)?)?, structure)
}

/// An `i8` 1 for each element that is not zero, or an error that names the first crowded run.
fn nonzero_marks(x: &Dense, format: Format) -> Result<Dense> {
    let (marks, run) = (x.cast(DType::Bool)?.cast(DType::I8)?, run_len(x.dtype()));
    let [lanes, places] = format.orient([x.shape()[0], x.shape()[1]]);
    let runs = places.div_ceil(run);
    let padded = by_lanes(&marks, format)?.pad([(0, 0), (0, runs * run - places)], 0)?;
    let counts = padded.reshape([lanes * runs, run])?.sum(1)?;
    let crowded = true_positions(&counts.greater(run / 2)?)?;
    if crowded.shape()[0] == 0 {
        return Ok(marks);
    }
    let at = crowded.get::<i64>([0])? as usize;
    let ([lane, place], start) = (format.orient(["row", "column"]), at % runs * run);
    bail!(
        Format,
        "{lane} {} has {} non-zero elements in {place}s {start} to {}, but {format} keeps {} of \
         every {run} in {}; use `prune`",
        at / runs,
        counts.get::<i64>([at])?,
        places.min(start + run) - 1,
        run / 2,
        x.dtype()
    )
}

fn keep_highest(x: &Dense, scores: &Dense, structure: Structure) -> Result<Sparse> {
    let pattern = Grouped::highest(&by_lanes(scores, structure.format)?, run_len(x.dtype()))?;
    let blank = Dense::zeros([], (x.dtype(), x.device()))?;
    let blank = blank.broadcast_to([pattern.lanes(), pattern.kept])?;
    let blank = Sparse::new(x.shape(), structure, pattern, blank);
    Ok(blank.holding(values_at(&blank, &x.into())?))
}

/// The values of `x`, which broadcasts, at a semi-structured pattern on the host.
pub(super) fn gather(matrix: &Sparse, x: &Dense) -> Result<Option<Dense>> {
    let Some(pattern) = matrix.groups().filter(|_| x.device().is_cpu()) else { return Ok(None) };
    let lanes = by_lanes(&x.broadcast_to(matrix.shape.clone())?, matrix.format())?;
    cpu::semi::gather(pattern, &lanes.contiguous()?).map(Some)
}

/// A semi-structured matrix on the host with its zeros filled in.
pub(super) fn spread(matrix: &Sparse) -> Result<Option<Dense>> {
    let values = matrix.values();
    let Some(pattern) = matrix.groups().filter(|_| values.device().is_cpu()) else {
        return Ok(None);
    };
    let lanes = cpu::semi::spread(pattern, &values.contiguous()?)?;
    by_lanes(&lanes, matrix.format())?.contiguous().map(Some)
}

/// The sum of matrices that have one pattern, but for those that are all zero.
pub(super) fn add_all(parts: &[&Array]) -> Result<Array> {
    let mut sum = parts[0].clone();
    for &part in &parts[1..] {
        let is_aligned =
            sum.as_sparse().zip(part.as_sparse()).is_some_and(|(a, b)| a.aligns_with(b));
        if is_aligned || sum.values()?.any(..)?.item()? {
            sum.try_add_assign(part.sparse_mask(&sum)?)?;
        } else if part.values()?.any(..)?.item()? {
            sum = part.clone();
        }
    }
    Ok(sum)
}

/// `matrix @ x`, where `x` may be a batch.
pub(super) fn times_dense(matrix: &Sparse, x: &Dense, dtype: DType) -> Result<Dense> {
    let columns = x.moveaxis(-2, 0)?;
    let (inner, others) = (columns.shape()[0], &columns.shape()[1..]);
    let product =
        product(matrix, &columns.reshape([inner, element_count(others)?])?, dtype, false)?;
    product.reshape([&matrix.shape[..1], others].concat())?.moveaxis(0, -2)?.contiguous()
}

/// `x @ matrix`, where `x` may be a batch.
pub(super) fn dense_times(x: &Dense, matrix: &Sparse, dtype: DType) -> Result<Dense> {
    let others = &x.shape()[..x.ndim() - 1];
    let rows = x.reshape([element_count(others)?, matrix.shape[0]])?;
    let product = product(&matrix.transposed()?, &rows.t()?, dtype, true)?;
    product.reshape([others, &matrix.shape[1..]].concat())
}

/// `matrix @ x` of two matrices, or its transpose if `transposes`. Either is contiguous.
fn product(matrix: &Sparse, x: &Dense, dtype: DType, transposes: bool) -> Result<Dense> {
    let finish = |product: Dense| {
        let product = if transposes { product.t()? } else { product };
        product.packed(dtype).map(Cow::into_owned)
    };
    let (values, has_terms) = (matrix.values(), !matrix.shape.contains(&0) && x.shape()[1] > 0);
    let is_tuned = match dtype {
        DType::I32 => [values.dtype(), x.dtype()] == [DType::I8; 2],
        _ => dtype.widened() == DType::F32,
    };
    // The kernels sum along the groups.
    if let Some(pattern) = matrix.groups()
        && (matrix.format() == Format::SemiStructured && is_tuned && has_terms)
    {
        if x.device().is_cpu() {
            return finish(cpu::semi::matmul(pattern, values, x, dtype)?);
        }
        if let Some(product) = device::semi_matmul(pattern, values, x, dtype, transposes)? {
            return Ok(product);
        }
    }
    // Half the elements are there, so the dense product is the quicker. But its zeros make NaN of ∞.
    if !x.isfinite()?.all(..)?.item::<bool>()? {
        return finish(dense_product(&*matrix.ungrouped()?, x, dtype)?);
    }
    let filled = match matrix.format() {
        Format::SemiStructured => to_dense(matrix)?,
        _ => to_dense(&matrix.transposed()?)?.t()?,
    };
    let (filled, x) = (filled.cast(dtype)?, x.cast(dtype)?);
    if transposes { x.t()?.matmul(&filled.t()?) } else { filled.matmul(&x) }
}

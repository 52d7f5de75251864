//! What semi-structured matrices have of their own: choosing the pattern, and products.
//!
//! Other operations either keep the pattern and work on the values, or see the matrix as CSR or CSC.

use std::borrow::Cow;

use tenuis_core::backend::element_count;
use tenuis_core::{Result, bail};
use tenuis_dense::prelude::*;

use super::convert::to_dense;
use super::elementwise::values_at;
use super::matmul::dense_product;
use crate::entries::Entries;
use crate::format::{Format, Structure};
use crate::pattern::{GROUP, Grouped};
use crate::sparse::Sparse;
use crate::{Array, cpu, device};

/// A pattern keeps half of each run of so many elements. The first length is that of a new matrix
/// of this dtype, and the second one that it can have from a cast.
fn run_lens(dtype: DType) -> [usize; 2] {
    if dtype.size() <= 2 { [GROUP, 2] } else { [2, GROUP] }
}

/// The matrix with its lanes as rows.
fn by_lanes(x: &Dense, format: Format) -> Result<Dense> {
    if format == Format::SemiStructured { Ok(x.clone()) } else { x.t() }
}

/// Keeps the elements of the largest magnitude.
pub(super) fn prune(x: &Dense, structure: Structure) -> Result<Sparse> {
    // The lowest integer has no magnitude in its own type.
    let signed = if x.dtype().is_inexact() { x.clone() } else { x.cast(DType::F64)? };
    keep_highest(x, &signed.abs()?, run_lens(x.dtype())[0], structure)
}

/// Refuses a matrix that would lose an element.
pub(super) fn from_dense(x: &Dense, structure: Structure) -> Result<Sparse> {
    pack(x, &[], structure)
}

/// As [`from_dense`]. Entries that make up a whole pattern stay that pattern, whatever the dtype.
pub(crate) fn from_entries(entries: Entries, structure: Structure) -> Result<Sparse> {
    let given = positions(&entries)?;
    pack(&entries.build(Structure::DENSE)?.into_dense()?, &[given], structure)
}

/// As [`from_entries`], but with the pattern of `model` wherever that loses nothing.
pub(super) fn store_like(model: &Sparse, x: &Array) -> Result<Sparse> {
    let patterns = [Some(model), x.as_sparse()].into_iter().flatten();
    let patterns = patterns.map(|x| positions(&x.entries()?)).collect::<Result<Vec<_>>>()?;
    // The format that was asked for stores half of all elements.
    let packed = pack(&x.clone().into_dense()?, &patterns, model.structure)?;
    let is_unchanged = packed.pattern.indices() == model.pattern.indices();
    let shares = is_unchanged && packed.shape == model.shape;
    Ok(if shares { model.holding(packed.values().clone()) } else { packed })
}

/// A mask of where there are entries.
fn positions(entries: &Entries) -> Result<Dense> {
    let ones = Dense::ones(entries.values.shape(), (DType::Bool, entries.values.device()))?;
    Entries::new(entries.cells.clone(), ones).build(Structure::DENSE)?.into_dense()
}

/// Keeps all that is not zero. The masks of earlier `patterns`, the foremost first, say which zeros
/// to keep too, and lend their rule before the dtype does.
fn pack(x: &Dense, patterns: &[Dense], structure: Structure) -> Result<Sparse> {
    let (format, dtype, nonzero) = (structure.format, x.dtype(), x.cast(DType::Bool)?);
    let mut runs = Vec::new();
    for pattern in patterns {
        runs.extend(run_filled_by(pattern, format, dtype)?);
    }
    runs.push(run_lens(dtype)[0]);
    let run = first_with_room(&runs, &nonzero, format, dtype)?;
    let mut scores = nonzero.cast(DType::I8)?;
    for pattern in patterns.iter().filter(|pattern| pattern.shape() == x.shape()) {
        scores = scores.try_mul(2)?.try_add(pattern)?;
    }
    keep_highest(x, &scores, run, structure)
}

/// How many elements of each run a mask marks, as `[lanes, runs]`.
fn counts(mask: &Dense, run: usize, format: Format) -> Result<Dense> {
    let [lanes, places] = format.orient([mask.shape()[0], mask.shape()[1]]);
    let runs = places.div_ceil(run);
    let marks = by_lanes(&mask.cast(DType::I8)?, format)?;
    let marks = marks.pad([(0, 0), (0, runs * run - places)], 0)?.reshape([lanes, runs, run])?;
    (1..run).try_fold(marks.select(0, 2)?, |counts, at| counts.try_add(marks.select(at, 2)?))
}

/// The length of the runs of which a mask marks just what a pattern keeps, if there is one.
fn run_filled_by(mask: &Dense, format: Format, dtype: DType) -> Result<Option<usize>> {
    let [lanes, places] = format.orient([mask.shape()[0], mask.shape()[1]]);
    let marked: usize = mask.sum(..)?.item::<i64>()? as usize;
    for run in run_lens(dtype) {
        if marked == lanes * Grouped::kept_of(places, run)
            && !counts(mask, run, format)?.greater(run / 2)?.any(..)?.item::<bool>()?
        {
            return Ok(Some(run));
        }
    }
    Ok(None)
}

/// The first length whose runs are at most half marked, or an error that names a crowded run of
/// the longest.
fn first_with_room(runs: &[usize], mask: &Dense, format: Format, dtype: DType) -> Result<usize> {
    for &run in runs {
        if !counts(mask, run, format)?.greater(run / 2)?.any(..)?.item::<bool>()? {
            return Ok(run);
        }
    }
    let run = if runs.contains(&GROUP) { GROUP } else { 2 };
    let counts = counts(mask, run, format)?;
    let crowded = counts.greater(run / 2)?.nonzero()?;
    let at = [crowded.get::<i64>([0, 0])? as usize, crowded.get::<i64>([0, 1])? as usize];
    let ([lane, place], start) = (format.orient(["row", "column"]), at[1] * run);
    let [_, places] = format.orient([mask.shape()[0], mask.shape()[1]]);
    bail!(
        Format,
        "{lane} {} has {} non-zero elements in {place}s {start} to {}, but {format} keeps {} of \
         every {run} in {dtype}; use `prune`",
        at[0],
        counts.get::<i64>(at)?,
        places.min(start + run) - 1,
        run / 2,
    )
}

fn keep_highest(x: &Dense, scores: &Dense, run: usize, structure: Structure) -> Result<Sparse> {
    let pattern = Grouped::highest(&by_lanes(scores, structure.format)?, run)?;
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

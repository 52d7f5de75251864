//! Matrix products with a sparse factor.
//!
//! Vectors become matrices, a dense left factor is turned to the right by transposing, and a batch
//! becomes one block-diagonal matrix. What is left is CSR × dense, or sparse × sparse.

use tenuis_core::backend::{ReduceOp, element_count};
use tenuis_core::kernel::tuning::TRANSPOSE_FROM_TERMS;
use tenuis_core::{Result, Shape, broadcast_shapes};
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_dense::prelude::*;

use super::convert::{convert, restructure, store_all};
use super::semi;
use crate::api::SparseBackend;
use crate::array::{Array, ArrayRef};
use crate::entries::{Cells, Entries, Groups, Pairs, unravel};
use crate::format::{Format, Signature, Structure};
use crate::pattern::{Compressed, Ragged};
use crate::sparse::Sparse;
use crate::{cpu, device, fallback};

/// A product with a hybrid factor is dense, though it has only the rows or columns that its sparse
/// factors give it. A dense left factor gives it all.
pub(super) fn permit_dense_result(lhs: &Array, rhs: &Array, result: &Signature) -> Result<()> {
    let is_hybrid = |x: &&Array| x.is_sparse() && x.dense_dim() > 0;
    match [lhs, rhs].into_iter().find(is_hybrid) {
        Some(hybrid) if lhs.is_sparse() && !result.is_sparse() => {
            let held = |x: &Array| match x.to_ref() {
                ArrayRef::Dense(x) => x.size(),
                ArrayRef::Sparse(x) => x.values().size(),
            };
            let product = Signature { structure: hybrid.structure(), ty: result.ty.clone() };
            fallback::permit(&product, held(lhs)?.saturating_add(held(rhs)?))
        }
        _ => Ok(()),
    }
}

pub(super) fn matmul(lhs: &Array, rhs: &Array, result: &Signature) -> Result<Array> {
    let Signature { ty, structure } = result;
    let is_sparse = structure.is_sparse();
    let lhs = if lhs.ndim() == 1 { &lhs.unsqueeze(0)? } else { lhs };
    let rhs = if rhs.ndim() == 1 { &rhs.unsqueeze(1)? } else { rhs };
    let whole = |product: Dense| {
        let product = product.reshape(ty.shape.clone())?;
        if is_sparse { store_all(&product, *structure) } else { Ok(product.into()) }
    };
    let product = match (lhs.to_ref(), rhs.to_ref()) {
        (ArrayRef::Dense(a), ArrayRef::Dense(b)) => return whole(a.matmul(b)?),
        (ArrayRef::Sparse(a), ArrayRef::Dense(b)) if a.groups().is_some() => {
            return whole(semi::times_dense(a, b, ty.dtype)?);
        }
        (ArrayRef::Dense(a), ArrayRef::Sparse(b)) if b.groups().is_some() => {
            return whole(semi::dense_times(a, b, ty.dtype)?);
        }
        (ArrayRef::Sparse(_), ArrayRef::Dense(b)) => {
            by_dense(lhs, b, ty.dtype, is_sparse)?.contiguous()?
        }
        (ArrayRef::Dense(a), ArrayRef::Sparse(b))
            if b.structure == Structure::ROWS && rhs.ndim() == 2 && !is_sparse =>
        {
            return whole(a.take(&b.pattern.indices().flatten()?, -1)?.matmul(b.values())?);
        }
        (ArrayRef::Dense(a), ArrayRef::Sparse(_)) => {
            by_dense(&rhs.t()?, &a.t()?, ty.dtype, is_sparse)?.t()?.contiguous()?
        }
        // Only the columns that meet a stored row matter.
        (ArrayRef::Sparse(_), ArrayRef::Sparse(b))
            if b.structure == Structure::ROWS && rhs.ndim() == 2 =>
        {
            let columns = lhs.take(&Array::from(b.pattern.indices().flatten()?), -1)?;
            by_dense(&columns, b.values(), ty.dtype, is_sparse)?.contiguous()?
        }
        (ArrayRef::Sparse(a), ArrayRef::Sparse(b)) => {
            by_sparse(&*a.ungrouped()?, &*b.ungrouped()?, ty.dtype)?
        }
    };
    let had_vector = product.ndim() > ty.shape.len();
    convert(&if had_vector { product.reshape(ty.shape.clone())? } else { product }, *structure)
}

/// Sparse × dense. If `rows_only`, rows of the product that no entry reaches are left out.
/// Otherwise it may be a view in any order.
fn by_dense(lhs: &Array, rhs: &Dense, dtype: DType, rows_only: bool) -> Result<Array> {
    let (&[ref lhs_batch @ .., rows, inner], &[ref rhs_batch @ .., _, width]) =
        (lhs.shape(), rhs.shape())
    else {
        unreachable!("vectors have become matrices")
    };
    let batch = broadcast_shapes(&[lhs_batch, rhs_batch])?;
    let with_batch = |matrix: [usize; 2]| Shape::from([&batch[..], &matrix].concat());
    let shape = with_batch([rows, width]);
    let (matrix, rhs) = match lhs.as_sparse() {
        Some(matrix) if batch.is_empty() => (matrix.clone(), rhs.clone()),
        // A matrix that the batch shares multiplies the others side by side.
        Some(matrix) if lhs_batch.is_empty() && !rows_only => {
            let all = [&batch[..], &[width]].concat();
            let side_by_side = rhs.moveaxis(-2, 0)?.reshape([inner, element_count(&all)?])?;
            let product = dense_product(matrix, &side_by_side, dtype)?;
            return product.reshape([&[rows], &all[..]].concat())?.moveaxis(0, -2).map(Array::from);
        }
        _ => {
            let rhs = if rhs_batch.is_empty() {
                rhs.clone()
            } else {
                rhs.broadcast_to(with_batch([inner, width]))?
            };
            let depth = element_count(&rhs.shape()[..rhs.ndim() - 1])?;
            let matrix = as_one_matrix(lhs, &with_batch([rows, inner]), !rhs_batch.is_empty())?;
            (matrix, rhs.reshape([depth, width])?)
        }
    };
    if !rows_only {
        return dense_product(&matrix, &rhs, dtype)?.reshape(shape).map(Array::from);
    }
    let (rows, values) = occupied_rows(&matrix, &rhs, dtype)?;
    if batch.is_empty() {
        return Sparse::from_rows(shape, &rows, values).map(Array::from);
    }
    let coords = unravel(&rows.cast(DType::I64)?, &shape[..=batch.len()])?;
    let structure = Structure { format: Format::Coo, indexed: coords.len() };
    let cells = Cells { shape, coords, len: rows.shape()[0], device: rows.device().clone() };
    Entries::new(cells, values).build(structure)
}

/// Whether it has this shape, some cells and no dense axes, and CSR suits it.
fn is_plain(x: &Sparse, shape: &[usize]) -> bool {
    let is_modest = x.format().unblocked() == Format::Csr || x.suits(Format::Csr);
    *x.shape == *shape && x.structure.indexed == shape.len() && !shape.contains(&0) && is_modest
}

/// A batch of matrices in a shape that it broadcasts to: one below another, and also one right of
/// another if `is_diagonal`.
fn as_one_matrix(x: &Array, shape: &[usize], is_diagonal: bool) -> Result<Sparse> {
    if let Some(x) = x.as_sparse().filter(|x| is_plain(x, shape)) {
        let format = match x.format() {
            format if format.is_compressed() && is_diagonal => format,
            format => format.block().map_or(Format::Csr, Format::Bsr),
        };
        let x = restructure(x, Structure { format, ..x.structure })?;
        return if is_diagonal { x.block_diagonal() } else { x.stacked() };
    }
    let entries = Entries::of(x, x.ndim())?.broadcast(shape)?;
    let batch = entries.cells.indexed() - 2;
    let rows = entries.cells.project(0..=batch);
    let columns = entries.cells.project((0..batch).filter(|_| is_diagonal).chain([batch + 1]));
    let shape = [element_count(rows.lens())?, element_count(columns.lens())?].into();
    let cells = Cells { shape, coords: vec![rows.ravel()?, columns.ravel()?], ..rows };
    Entries { cells, ..entries }.build_sparse(Structure { format: Format::Coo, indexed: 2 })
}

pub(super) fn dense_product(matrix: &Sparse, rhs: &Dense, dtype: DType) -> Result<Dense> {
    let by_rows = match matrix.format() {
        // Most rows of a tall CSC matrix are empty, as are the features of a batch.
        format
            if format == Format::RowSparse
                || (format == Format::Csc && !matrix.suits(Format::Csr)) =>
        {
            let (rows, values) = occupied_rows(matrix, rhs, dtype)?;
            let shape = [matrix.shape[0], rhs.shape()[1]];
            return super::to_dense(&Sparse::from_rows(shape, &rows, values)?);
        }
        Format::Bsr(block) | Format::Bsc(block)
            if let Some(product) = block_product(matrix, block, rhs, dtype)? =>
        {
            return Ok(product);
        }
        _ => restructure(matrix, Structure::CSR)?,
    };
    spmm(lanes_of(&by_rows), by_rows.values(), rhs, dtype)
}

fn block_product(
    matrix: &Sparse,
    block: [usize; 2],
    rhs: &Dense,
    dtype: DType,
) -> Result<Option<Dense>> {
    let on_device = device::is_tuned(dtype, rhs.device());
    if !on_device && !cpu::is_tuned(dtype, rhs.device()) {
        return Ok(None);
    }
    let by_rows = restructure(matrix, Structure { format: Format::Bsr(block), indexed: 2 })?;
    let (pattern, blocks) = (lanes_of(&by_rows), by_rows.values());
    if on_device {
        return device::matmul(pattern, blocks, rhs, dtype);
    }
    cpu::bsr_matmul(pattern, &*blocks.packed(dtype)?, &*rhs.packed(dtype)?).map(Some)
}

pub(super) fn lanes_of(matrix: &Sparse) -> &Compressed {
    matrix.matrix_pattern().expect("the matrix is compressed")
}

/// Whether a product is so large that it gains by the transposed pattern, which is then kept.
fn repays_transposing(pattern: &Ragged, rhs: &Dense) -> bool {
    let vectors = pattern.len().saturating_mul(rhs.shape()[1].div_ceil(8));
    rhs.device().is_cpu() && vectors >= TRANSPOSE_FROM_TERMS && pattern.places <= pattern.len()
}

/// The rows that have entries, and their rows of the product, at a cost free of the others.
fn occupied_rows(matrix: &Sparse, rhs: &Dense, dtype: DType) -> Result<(Dense, Dense)> {
    match matrix.format() {
        Format::RowSparse => {
            return Ok((matrix.pattern.indices().flatten()?, matrix.values().matmul(rhs)?));
        }
        Format::Csc if !repays_transposing(lanes_of(matrix), rhs) => {
            let tuned =
                if rhs.device().is_cpu() { cpu::scatter_matmul } else { device::scatter_matmul };
            if let Some(found) = tuned(lanes_of(matrix), matrix.values(), rhs, dtype)? {
                return Ok(found);
            }
        }
        _ => {}
    }
    let (rows, pattern, values) = occupied_lanes(matrix)?;
    Ok((rows, spmm(&pattern, &values, rhs, dtype)?))
}

/// The rows that have entries, and the lanes and values of just those.
pub(super) fn occupied_lanes(matrix: &Sparse) -> Result<(Dense, Ragged, Dense)> {
    let (rows, pattern, values) = match matrix.matrix_pattern() {
        Some(pattern) if matrix.format() == Format::Csc && matrix.shape[0] > pattern.len() => {
            pattern.by_occupied_places(matrix.values())?
        }
        _ if matrix.structure.indexed == 2 && is_modest(matrix) => {
            let by_rows = restructure(matrix, Structure::CSR)?;
            let (rows, pattern) = lanes_of(&by_rows).without_empty_lanes()?;
            (rows, pattern, by_rows.values().clone())
        }
        _ => compact_rows(matrix)?,
    };
    let rows = rows.cast(DType::index_for(matrix.shape[0]).promote(matrix.index_dtype()))?;
    Ok((rows, pattern, values))
}

/// The general definition of [`occupied_lanes`].
pub(super) fn compact_rows(matrix: &Sparse) -> Result<(Dense, Ragged, Dense)> {
    let Entries { cells, values, .. } = matrix.entries()?.deepen(2)?;
    let groups = Groups::of(&cells.coords[0])?;
    let rows = groups.distinct(&cells.project(0..1))?.coords.remove(0);
    let columns = groups.sorted(&cells.coords[1])?.contiguous()?;
    let pattern = Ragged::new(groups.starts.clone(), columns, matrix.shape[1]);
    Ok((rows, pattern, groups.sorted(&values)?))
}

/// CSR × dense.
pub(super) fn spmm(pattern: &Ragged, values: &Dense, rhs: &Dense, dtype: DType) -> Result<Dense> {
    let is_cpu = rhs.device().is_cpu();
    // Converting or packing a table costs more than gathering a few rows of it.
    let is_ready = cpu::is_readable(rhs, dtype) && (is_cpu || rhs.dtype() == dtype);
    if dtype.is_float() && pattern.len() > 0 && (is_ready || pattern.len() >= pattern.places) {
        if is_cpu {
            return cpu::spmm(pattern, values, rhs, dtype);
        }
        if let Some(product) = device::matmul(pattern, values, rhs, dtype)? {
            return Ok(product);
        }
    }
    spmm_by_segments(pattern, values, rhs, dtype)
}

pub(super) fn spmm_by_segments(
    pattern: &Ragged,
    values: &Dense,
    rhs: &Dense,
    dtype: DType,
) -> Result<Dense> {
    let rows = rhs.take(&pattern.indices, 0)?.cast(dtype.widened())?;
    let terms = values.cast(dtype.widened())?.unsqueeze(1)?.try_mul(rows)?;
    Dense::apply(Primitive::Segment(ReduceOp::Sum), &[&terms, &pattern.indptr])?.cast(dtype)
}

/// Whether it is a matrix whose offsets as CSR cost no more than what it holds now.
pub(super) fn is_modest(x: &Sparse) -> bool {
    match *x.shape {
        [rows, _] => x.format() == Format::Csr || rows <= x.values().layout().size(),
        _ => false,
    }
}

fn by_sparse(lhs: &Sparse, rhs: &Sparse, dtype: DType) -> Result<Array> {
    let (wide, rank) = (dtype.widened(), lhs.shape.len());
    let [(batch, _), (rhs_batch, rhs_matrix)] =
        [lhs, rhs].map(|x| x.shape.split_at(x.shape.len() - 2));
    let is_served = match (batch, rhs_batch) {
        ([], []) => is_modest(lhs) && is_modest(rhs),
        (_, []) => is_plain(lhs, &lhs.shape) && is_modest(rhs),
        _ => is_plain(lhs, &lhs.shape) && is_plain(rhs, &[batch, rhs_matrix].concat()),
    };
    if is_served && cpu::is_tuned(wide, lhs.values().device()) {
        if let (Some(left), Some(right), 2) = (lhs.format().block(), rhs.format().block(), rank) {
            let by_rows = |x, block| restructure(x, Structure::plain(Format::Bsr(block), 2));
            if let Some(product) =
                cpu::block_spgemm(&by_rows(lhs, left)?, &by_rows(rhs, right)?, wide)?
            {
                return Array::from(product).cast(dtype);
            }
        }
        let [a, b] =
            [lhs, rhs].map(|x| restructure(x, Structure::plain(Format::Csr, x.shape.len())));
        let a = if rhs_batch.is_empty() { a?.stacked()? } else { a?.block_diagonal()? };
        if let Some(product) = cpu::spgemm(&a, &b?.stacked()?, wide)? {
            let (shape, values) =
                (lhs.shape.clone().with(rank - 1, rhs_matrix[1]), product.values().cast(dtype)?);
            let structure = Structure::plain(Format::Csr, rank);
            return Ok(Sparse::new(shape, structure, product.pattern.clone(), values).into());
        }
    }
    by_sparse_entries(lhs, rhs, dtype)
}

/// Writes out every term, then sorts and adds them.
pub(super) fn by_sparse_entries(lhs: &Sparse, rhs: &Sparse, dtype: DType) -> Result<Array> {
    let [lhs_batch, rhs_batch] = [lhs, rhs].map(|x| x.shape.split_at(x.shape.len() - 2));
    let batch = broadcast_shapes(&[lhs_batch.0, rhs_batch.0])?;
    let spread = |x: &Sparse, matrix: &[usize]| {
        x.entries()?.deepen(x.shape.len())?.broadcast(&[&batch[..], matrix].concat())
    };
    let (a, b, rank) = (spread(lhs, lhs_batch.1)?, spread(rhs, rhs_batch.1)?, batch.len() + 2);
    let inner = |x: &Entries, axis: usize| x.cells.project((0..batch.len()).chain([axis]));
    let [probes, table] = inner(&a, rank - 1).joint_keys(&inner(&b, rank - 2))?;
    let pairs = Pairs::matching(&table, &probes)?;
    let (mut terms, b) = (a.take(&pairs.probes)?, b.take(&pairs.items)?);
    terms.cells.coords[rank - 1] = b.cells.coords[rank - 1].clone();
    terms.cells.shape[rank - 1] = b.cells.shape[rank - 1];
    terms.values = terms.values.cast(dtype.widened())?.try_mul(b.values.cast(dtype.widened())?)?;
    terms.build(Structure { format: Format::Coo, indexed: rank })?.cast(dtype)
}

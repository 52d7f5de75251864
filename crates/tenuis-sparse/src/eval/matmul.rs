//! Matrix products with a sparse factor.
//!
//! Vectors become matrices, a dense left factor is turned to the right by transposing, and a batch
//! becomes one block-diagonal matrix. What is left is CSR × dense, or sparse × sparse.

use tenuis_core::backend::{ReduceOp, element_count};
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
        (ArrayRef::Sparse(_), ArrayRef::Dense(b)) => by_dense(lhs, b, ty.dtype, is_sparse)?,
        (ArrayRef::Dense(a), ArrayRef::Sparse(_)) => {
            by_dense(&rhs.t()?, &a.t()?, ty.dtype, is_sparse)?.t()?.contiguous()?
        }
        // Only the columns that meet a stored row matter.
        (ArrayRef::Sparse(_), ArrayRef::Sparse(b))
            if b.structure == Structure::ROWS && rhs.ndim() == 2 =>
        {
            let columns = lhs.take(&Array::from(b.pattern.indices().flatten()?), -1)?;
            by_dense(&columns, b.values(), ty.dtype, is_sparse)?
        }
        (ArrayRef::Sparse(a), ArrayRef::Sparse(b)) => {
            by_sparse(&*a.ungrouped()?, &*b.ungrouped()?, ty.dtype)?
        }
    };
    let had_vector = product.ndim() > ty.shape.len();
    convert(&if had_vector { product.reshape(ty.shape.clone())? } else { product }, *structure)
}

/// Sparse × dense. If `rows_only`, rows of the product that no entry reaches are left out.
fn by_dense(lhs: &Array, rhs: &Dense, dtype: DType, rows_only: bool) -> Result<Array> {
    let (&[ref lhs_batch @ .., rows, inner], &[ref rhs_batch @ .., _, width]) =
        (lhs.shape(), rhs.shape())
    else {
        unreachable!("vectors have become matrices")
    };
    let batch = broadcast_shapes(&[lhs_batch, rhs_batch])?;
    let with_batch = |matrix: [usize; 2]| Shape::from([&batch[..], &matrix].concat());
    let (matrix, rhs) = match (lhs.as_sparse(), batch.is_empty()) {
        (Some(matrix), true) => (matrix.clone(), rhs.clone()),
        _ => {
            let rhs = if rhs_batch.is_empty() {
                rhs.clone()
            } else {
                rhs.broadcast_to(with_batch([inner, width]))?
            };
            let depth = element_count(&rhs.shape()[..rhs.ndim() - 1])?;
            let entries = Entries::of(lhs, lhs.ndim())?.broadcast(&with_batch([rows, inner]))?;
            (as_one_matrix(entries, !rhs_batch.is_empty())?, rhs.reshape([depth, width])?)
        }
    };
    let shape = with_batch([rows, width]);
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

/// A batch of matrices one below another, and also one right of another if `is_diagonal`.
fn as_one_matrix(entries: Entries, is_diagonal: bool) -> Result<Sparse> {
    let batch = entries.cells.indexed() - 2;
    let rows = entries.cells.project(0..=batch);
    let columns = entries.cells.project((0..batch).filter(|_| is_diagonal).chain([batch + 1]));
    let shape = [element_count(rows.lens())?, element_count(columns.lens())?].into();
    let cells = Cells { shape, coords: vec![rows.ravel()?, columns.ravel()?], ..rows };
    Entries { cells, ..entries }.build_sparse(Structure { format: Format::Coo, indexed: 2 })
}

pub(super) fn dense_product(matrix: &Sparse, rhs: &Dense, dtype: DType) -> Result<Dense> {
    let by_rows = match matrix.format() {
        Format::RowSparse => {
            let (rows, values) = occupied_rows(matrix, rhs, dtype)?;
            return super::to_dense(&Sparse::from_rows(
                [matrix.shape[0], rhs.shape()[1]],
                &rows,
                values,
            )?);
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

/// The rows that have entries, and their rows of the product, at a cost free of the others.
fn occupied_rows(matrix: &Sparse, rhs: &Dense, dtype: DType) -> Result<(Dense, Dense)> {
    match matrix.format() {
        Format::RowSparse => {
            return Ok((matrix.pattern.indices().flatten()?, matrix.values().matmul(rhs)?));
        }
        Format::Csc => {
            let tuned =
                if rhs.device().is_cpu() { cpu::scatter_matmul } else { device::scatter_matmul };
            if let Some(found) = tuned(lanes_of(matrix), matrix.values(), rhs, dtype)? {
                return Ok(found);
            }
        }
        _ => {}
    }
    let (rows, pattern, values) = match matrix.matrix_pattern() {
        Some(pattern) if matrix.shape[0] <= pattern.len() => {
            let by_rows = restructure(matrix, Structure::CSR)?;
            let (rows, pattern) = lanes_of(&by_rows).without_empty_lanes()?;
            (rows, pattern, by_rows.values().clone())
        }
        _ => compact_rows(matrix)?,
    };
    let rows = rows.cast(DType::index_for(matrix.shape[0]).promote(matrix.index_dtype()))?;
    Ok((rows, spmm(&pattern, &values, rhs, dtype)?))
}

/// The rows that have entries, and the lanes and values of just those.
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
    if is_modest(lhs) && is_modest(rhs) && cpu::is_tuned(dtype.widened(), lhs.values().device()) {
        let (a, b) = (restructure(lhs, Structure::CSR)?, restructure(rhs, Structure::CSR)?);
        if let Some(product) = cpu::spgemm(&a, &b, dtype.widened())? {
            return Array::from(product).cast(dtype);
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

//! Functions of two sparse operands, and reading any array at the entries of another.

use tenuis_core::backend::{BinaryZeros, Dims, element_count};
use tenuis_core::kernel::Layout;
use tenuis_core::{BinaryOp, Result, Shape};
use tenuis_dense::kernel::add_to_rows;
use tenuis_dense::prelude::*;

use super::{finished, restructure, served, stored_axis};
use crate::array::{Array, ArrayRef};
use crate::cpu::rows::{List, Marks, Rows, is_affordable};
use crate::entries::compact;
use crate::eval::to_dense;
use crate::format::Signature;
use crate::sparse::Sparse;

pub(super) fn binary(
    op: BinaryOp,
    a: &Sparse,
    b: &Sparse,
    result: &Signature,
) -> Result<Option<Sparse>> {
    let (Signature { ty, structure }, is_union) = (result, op.zeros() == BinaryZeros::Both);
    if a.shape != ty.shape || b.shape != ty.shape {
        return if is_union { Ok(None) } else { stretched_intersection(op, [a, b], result) };
    }
    // The zeros that fill up a block would be factors, where absent ones are not.
    let gains_zeros =
        |x: &Sparse| structure.format.block().is_some_and(|it| Some(it) != x.format().block());
    if a.coalesced()?.aligns_with(&*b.coalesced()?)
        || !is_union && (gains_zeros(a) || gains_zeros(b))
    {
        return Ok(None);
    }
    let [a, b] = served!(Rows::pair(&restructure(a, *structure)?, &restructure(b, *structure)?)?);
    finished(if is_union { a.union(&b, op)? } else { a.intersection(&b, op)? }, result)
}

/// The intersection with an operand that broadcasts, and is small enough to be made dense.
fn stretched_intersection(
    op: BinaryOp,
    [a, b]: [&Sparse; 2],
    result: &Signature,
) -> Result<Option<Sparse>> {
    let is_reversed = a.shape != result.ty.shape;
    let (whole, small) = if is_reversed { (b, a) } else { (a, b) };
    if (whole.structure, &whole.shape) != (result.structure, &result.ty.shape)
        || whole.values().ndim() > 1
        || !is_small(small, whole)
    {
        return Ok(None);
    }
    let (rows, small) = (served!(Rows::of(whole)?), small.coalesced()?);
    let is_stored = to_dense(&small.holding(Dense::ones(small.values().shape(), DType::Bool)?))?;
    let rows = rows.kept(&Marks::of(&sample(&rows, whole, &is_stored)?)?)?;
    let others = sample(&rows, whole, &to_dense(&small)?)?;
    let [left, right] = if is_reversed { [&others, &rows.values] } else { [&rows.values, &others] };
    finished(rows.holding(left.binary(op, right)?), result)
}

fn is_small(x: &Sparse, beside: &Sparse) -> bool {
    element_count(&x.shape).is_ok_and(|size| is_affordable(size, beside.stored() + x.stored()))
}

/// Adds the entries to a dense array of their shape and dtype.
pub(in crate::eval) fn add_to(x: &Sparse, target: &mut Dense) -> Result<Option<()>> {
    let (x, dtype) = (&*x.coalesced()?, target.dtype());
    let (structure, lens) = (x.structure, &x.shape[..x.structure.indexed]);
    if dtype == DType::Bool || dtype != dtype.widened() || x.values().layout().size() == 0 {
        return Ok(None);
    }
    if let Some(list) = List::of(x)? {
        return add_to_rows(target, element_count(lens)?, &list.positions(lens)?, &list.values)
            .map(Some);
    }
    // The target is taken as runs of elements, each as long as a row of a block.
    let (rows, [height, width]) = (served!(Rows::of(x)?), x.format().block().unwrap_or([1, 1]));
    let last = lens.len() - 1;
    let runs = Layout::contiguous(Shape::from(lens).with(last, lens[last] / width));
    let weight = |axis| match stored_axis(structure, axis) {
        own if own + 1 == last => runs.strides()[own] * height as isize,
        own => runs.strides()[own],
    };
    let index = DType::index_for(runs.size());
    let mut firsts = rows.weighted(&Vec::from_iter((0..=last).map(weight)), 0, index)?;
    if height > 1 {
        let below = Dense::arange(0, height, 1, index)?.try_mul(runs.strides()[last - 1] as i64)?;
        firsts = firsts.unsqueeze(1)?.try_add(below)?;
    }
    add_to_rows(target, runs.size(), &firsts, &rows.values).map(Some)
}

/// The cell values that `x`, which broadcasts, has at the positions of a pattern.
pub(in crate::eval) fn read(pattern: &Sparse, x: &Array) -> Result<Option<Dense>> {
    if !pattern.is_coalesced() || !x.device().is_cpu() || pattern.values().layout().size() == 0 {
        return Ok(None);
    }
    let pattern = &*pattern.ungrouped()?;
    let values = match x.to_ref() {
        ArrayRef::Sparse(x) if x.shape == pattern.shape => {
            // Filling up blocks or slices could take far more memory than either array has.
            let block = pattern.format().block();
            if x.structure.indexed > pattern.structure.indexed
                || block.is_some() && block != x.format().block()
            {
                return Ok(None);
            }
            let [rows, others] = served!(Rows::pair(pattern, &restructure(x, pattern.structure)?)?);
            rows.read(&others)?
        }
        ArrayRef::Sparse(x) if is_small(x, pattern) => {
            return read(pattern, &to_dense(x)?.into());
        }
        ArrayRef::Dense(x) if pattern.values().ndim() == 1 => {
            sample(&served!(Rows::of(pattern)?), pattern, x)?
        }
        ArrayRef::Dense(x) if pattern.format().block().is_some() => {
            served!(sample_blocks(&served!(Rows::of(pattern)?), pattern, x)?)
        }
        _ => return Ok(None),
    };
    pattern.holding(values).cell_values().map(Some)
}

/// The elements of a dense array at the entries of rows that have single values, and the shape and
/// structure of `like`.
fn sample(rows: &Rows, like: &Sparse, x: &Dense) -> Result<Dense> {
    let (rank, layout) = (like.shape.len(), x.layout());
    let stride = |axis| layout.broadcast_stride(stored_axis(like.structure, axis), rank);
    let strides = Vec::from_iter((0..rank).map(stride));
    let view = |lens: &[usize], strides: &[isize]| {
        x.with_layout(Layout::strided(
            lens.into(),
            strides.iter().copied().collect(),
            layout.offset(),
        ))
    };
    let (of_grid, of_places) = strides.split_at(rank - 1);
    if of_places == [0] {
        return rows.spread(&view(&rows.grid, of_grid).flatten()?);
    }
    if of_grid.iter().all(|&stride| stride == 0) {
        return view(&[rows.pattern.places], of_places).take(&rows.pattern.indices, 0);
    }
    let len = x.view().storage.len();
    let positions = rows.weighted(&strides, layout.offset(), DType::index_for(len))?;
    x.with_layout(Layout::contiguous(len.into())).take(&positions, 0)
}

/// As [`sample`] for blocks, if cutting the dense array into those costs about what they hold.
fn sample_blocks(rows: &Rows, like: &Sparse, x: &Dense) -> Result<Option<Dense>> {
    let (block, indexed) = (served!(like.format().block()), like.structure.indexed);
    let x = compact(x)?;
    if indexed < like.shape.len() || !is_affordable(x.size()? / 4, rows.values.size()?) {
        return Ok(None);
    }
    let mut lens: Dims =
        std::iter::repeat_n(1, indexed - x.ndim()).chain(x.shape().to_vec()).collect();
    for (axis, side) in [(indexed - 1, block[1]), (indexed - 2, block[0])] {
        let side = side.min(lens[axis]);
        lens[axis] /= side;
        lens.insert(axis + 1, side);
    }
    let tiles = x.reshape(&lens[..])?.transpose(-3, -2)?.contiguous()?;
    let (counts, tile) = tiles.shape().split_at(indexed);
    let numbers = Layout::contiguous(counts.into());
    let weight = |axis| numbers.broadcast_stride(stored_axis(like.structure, axis), indexed);
    let picks = rows.weighted(&Vec::from_iter((0..indexed).map(weight)), 0, DType::I64)?;
    let picked = tiles.reshape([numbers.size(), tile[0], tile[1]])?.take(&picks, 0)?;
    picked.broadcast_to(rows.values.shape()).map(Some)
}

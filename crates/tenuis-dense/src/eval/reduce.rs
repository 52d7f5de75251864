//! Primitives that run along an axis.

use tenuis_core::backend::ReduceOp;
use tenuis_core::device::Lanes;
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::tuning::REDUCE_SLAB;
use tenuis_core::{DType, Result, Shape};

use super::elementwise::full;
use super::layout::{concat, in_memory_order, in_natural_order, reshape, turned_back};
use crate::Dense;
use crate::primitive::Type;

pub(super) fn reduce(op: ReduceOp, x: &Dense, axes: &[usize], result: Type) -> Result<Dense> {
    if x.layout().size() == 0 {
        return full(result, op.identity().unwrap_or(0.into()));
    }
    // Along a broadcast axis that stays, all results are the same one.
    let repeats =
        |&axis: &usize| x.strides()[axis] == 0 && x.shape()[axis] > 1 && !axes.contains(&axis);
    if let Some(axis) = (0..x.ndim()).find(repeats) {
        let kept = |shape: &[usize]| -> Shape {
            shape
                .iter()
                .enumerate()
                .map(|(axis, &len)| if axes.contains(&axis) { 1 } else { len })
                .collect()
        };
        let once = x.narrow(0, 1, axis as isize)?;
        let once = reduce(op, &once, axes, result.with_shape(kept(once.shape())))?;
        return reshape(&once.broadcast_to(kept(x.shape()))?.contiguous()?, result.shape);
    }
    let operands = op.promote(x.dtype())?.operands;
    let is_ready = x.is_contiguous() && x.dtype() == operands && operands == operands.widened();
    if let (true, Some(&first), Some(&last)) = (is_ready, axes.first(), axes.last())
        && last - first < axes.len()
    {
        let lanes = Lanes::over(x.shape(), first..=last);
        return Dense::by_kernel(result, |kernels, out| kernels.reduce(op, x.flat(), lanes, out));
    }
    if let Some(rows) = slab_rows(x, axes) {
        let parts = parallel::map(parallel::ranges(x.shape()[0], rows), |rows| {
            let part = result.with_shape(result.shape.clone().with(0, rows.len()));
            reduce(op, &x.narrow(rows.start, rows.len(), 0)?.contiguous()?, axes, part)
        });
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
        return concat(&parts.iter().collect::<Vec<_>>(), 0, result);
    }
    let (mut x, order) = in_memory_order(&x.cast(operands)?)?;
    // Neighbouring axes are one long axis to the kernel. Each pass takes the last such group.
    let is_due = |x: &Dense, axis: usize| axes.contains(&order[axis]) && x.shape()[axis] > 1;
    while let Some(last) = (0..x.ndim()).rfind(|&axis| is_due(&x, axis)) {
        let shape = x.shape();
        let joins = |&axis: &usize| is_due(&x, axis) || shape[axis] == 1;
        let first = (0..=last).rev().take_while(joins).last().unwrap_or(last);
        let lanes = Lanes::over(shape, first..=last);
        let mut partial = Type::of(&x).with_dtype(result.dtype.widened());
        partial.shape[first..=last].fill(1);
        x = Dense::by_kernel(partial, |kernels, out| kernels.reduce(op, x.flat(), lanes, out))?;
    }
    reshape(&in_natural_order(&x, &order).cast(result.dtype)?.contiguous()?, result.shape)
}

/// The length of a slab along the first axis, if that stays, lies outermost and has several.
fn slab_rows(x: &Dense, axes: &[usize]) -> Option<usize> {
    let (&len, &stride) = (x.shape().first()?, x.strides().first()?);
    let rows = REDUCE_SLAB.div_ceil(x.layout().size() / len);
    let is_outermost = x.strides().iter().all(|other| other.abs() <= stride.abs());
    let can_be_cut = x.device().is_cpu() && !axes.contains(&0) && is_outermost && len > 2 * rows;
    (can_be_cut && turned_back(x).is_none()).then_some(rows)
}

pub(super) fn arg_reduce(op: ReduceOp, x: &Dense, axis: usize, result: Type) -> Result<Dense> {
    let (x, lanes) = (x.packed(x.dtype())?, Lanes::along(x.shape(), axis));
    Dense::by_kernel(result, |kernels, out| kernels.arg_reduce(op, x.flat(), lanes, out))
}

pub(super) fn scan(op: ReduceOp, x: &Dense, axis: usize, result: Type) -> Result<Dense> {
    let (x, lanes) = (x.packed(result.dtype.widened())?, Lanes::along(x.shape(), axis));
    Dense::by_kernel(Type::of(&*x), |kernels, out| kernels.scan(op, x.flat(), lanes, out))?
        .cast(result.dtype)
}

pub(super) fn segment(op: ReduceOp, x: &Dense, offsets: &Dense, result: Type) -> Result<Dense> {
    let dtype = result.dtype;
    // For `bool`, sums are "any" and products "all", as with `+` and `*`.
    let (op, x) = match (op, dtype) {
        (ReduceOp::Sum, DType::Bool) => (ReduceOp::Max, x.packed(DType::U8)?),
        (_, DType::Bool) => (op, x.packed(DType::U8)?),
        _ => (op, x.packed(dtype)?),
    };
    let (offsets, width) = (offsets.packed(offsets.dtype())?, Lanes::along(x.shape(), 0).inner);
    Dense::by_kernel(result.with_dtype(x.dtype()), |kernels, out| {
        kernels.segment_reduce(op, x.flat(), width, offsets.flat(), out)
    })?
    .cast(dtype)
}

//! The CPU kernels of message passing.
//!
//! Each is a function of a [`Task`], some neighbouring nodes, and sees the values of their edges in
//! sorted order. Attention runs three of them on a task while its scores are in the cache.

mod dots;
mod extremes;
mod softmax;
mod strips;
mod sums;
mod task;

use bytemuck::Pod;
use tenuis_autograd::prelude::*;
use tenuis_core::Element;
use tenuis_core::backend::element_count;
use tenuis_core::kernel::simd::{Vectors, prefetch};
use tenuis_core::kernel::sum::Summand;
use tenuis_core::kernel::tuning::CACHE_LINE;
use tenuis_core::kernel::{Buffer, Storage, parallel};
use tenuis_dense::backend::Type;
use tenuis_dense::kernel::math;

use self::strips::Terms;
use self::task::{Task, edge_parts, in_list_order, node_parts, tasks};
use crate::pattern::Sorted;

/// The types that the kernels are compiled for.
pub(super) trait Real: Element + math::Real + Summand + Vectors {
    /// The weights of an edge that has none.
    const ONE: &[Self];
}

impl Real for f32 {
    const ONE: &[Self] = &[1.0];
}

impl Real for f64 {
    const ONE: &[Self] = &[1.0];
}

pub(super) fn elements<T: Pod>(x: &Dense) -> &[T] {
    x.flat().as_slice()
}

fn scratch(ty: &Type) -> Result<Storage> {
    Storage::scratch(ty.dtype, element_count(&ty.shape)?, &ty.device)
}

/// A table of `[nodes, heads, width]`.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a, T> {
    values: &'a [T],
    heads: usize,
    width: usize,
}

impl<'a, T: Pod> Rows<'a, T> {
    pub(super) fn of(x: &'a Dense, [heads, width]: [usize; 2]) -> Self {
        Self { values: elements(x), heads, width }
    }

    /// The elements of a row.
    #[inline(always)]
    fn len(self) -> usize {
        self.heads * self.width
    }

    /// What reading a row at random costs.
    fn cost(self) -> usize {
        4 + self.len() / 4
    }
}

/// Asks for the `len` elements of `table` that a later edge will read.
#[inline(always)]
fn look_ahead<T>(table: &[T], stride: usize, len: usize, rows: &[u32], edge: usize) {
    // About 64 lines ahead, so that other loads go on while one waits for memory.
    let lines = (len * size_of::<T>()).div_ceil(CACHE_LINE).clamp(1, 16);
    if let Some(&row) = rows.get(edge + (64 / lines).min(24)) {
        let start = table.as_ptr().wrapping_add(row as usize * stride);
        for line in 0..lines {
            prefetch(start.wrapping_byte_add(line * CACHE_LINE));
        }
        // An unaligned row ends in one more.
        prefetch(start.wrapping_add(len - 1));
    }
}

/// The number of each node's edges.
pub(super) fn degrees(sorted: &Sorted) -> Result<Dense> {
    let ty = Type { shape: sorted.nodes().into(), dtype: DType::I64, device: Device::cpu() };
    Dense::compute(ty, |out| {
        for (degree, [start, end]) in
            out.as_mut_slice().iter_mut().zip(sorted.offsets.array_windows())
        {
            *degree = i64::from(end - start);
        }
        Ok(())
    })
}

/// For each node, the weighted sum or mean of its neighbours' rows. With `chosen`, which is shaped
/// like the rows, an element counts only for the edge whose number it has there.
pub(super) fn sums<T: Real>(
    sorted: &Sorted,
    weights: Option<&[T]>,
    rows: Rows<'_, T>,
    chosen: Option<&[u32]>,
    is_mean: bool,
    result: Type,
) -> Result<Dense> {
    let tasks = tasks(sorted, rows.cost());
    Dense::compute(result, |out| {
        let parts = node_parts(&tasks, out.as_mut_slice(), rows.len());
        parallel::try_for_each(tasks.iter().zip(parts), |(&task, out)| {
            let weights = weights.map(|all| task.values(all, rows.heads)).transpose()?;
            sums::write(Terms::new(task, weights.as_deref(), rows), chosen, out)?;
            if is_mean {
                sums::divide(task, rows.len(), out);
            }
            Ok(())
        })
    })
}

/// For each node, the extremes of its neighbours' weighted rows. A second result has their edges.
pub(super) fn extremes<T: Real>(
    sorted: &Sorted,
    weights: Option<&[T]>,
    rows: Rows<'_, T>,
    is_largest: bool,
    results: &[Type],
) -> Result<Vec<Dense>> {
    let (tasks, mut out) = (tasks(sorted, 2 * rows.cost()), scratch(&results[0])?);
    let mut chosen = results.get(1).map(scratch).transpose()?;
    let (all_chosen, len) =
        chosen.as_mut().map_or((&mut [][..], 0), |it| (it.as_mut_slice(), rows.len()));
    let parts = node_parts(&tasks, out.as_mut_slice(), rows.len());
    let parts = parts.zip(node_parts(&tasks, all_chosen, len));
    parallel::try_for_each(tasks.iter().zip(parts), |(&task, (out, chosen))| {
        let weights = weights.map(|all| task.values(all, rows.heads)).transpose()?;
        extremes::write(Terms::new(task, weights.as_deref(), rows), is_largest, out, chosen);
        Ok(())
    })?;
    let shaped = |(storage, ty): (_, &Type)| Dense::from_storage(storage, &ty.shape);
    Ok([out].into_iter().chain(chosen).zip(results).map(shaped).collect())
}

/// For each edge and head, the dot product of the neighbour's row of the first table and the node's
/// of the second. With `chosen`, which is shaped like that, an element counts only for its edge.
pub(super) fn dots<T: Real>(
    sorted: &Sorted,
    rows: [Rows<'_, T>; 2],
    chosen: Option<&[u32]>,
    result: Type,
) -> Result<Dense> {
    on_edges(sorted, 2 * rows[0].cost(), result, |task, out| dots::write(task, rows, chosen, out))
}

pub(super) fn softmax<T: Real>(sorted: &Sorted, scores: &[T], result: Type) -> Result<Dense> {
    let heads = scores.len() / sorted.ids.len();
    on_edges(sorted, 8 + heads, result, |task, out| {
        task.gather(scores, heads, out);
        softmax::normalise(task, heads, out);
        Ok(())
    })
}

pub(super) fn softmax_gradient<T: Real>(
    sorted: &Sorted,
    [weights, gradient]: [&[T]; 2],
    result: Type,
) -> Result<Dense> {
    let heads = weights.len() / sorted.ids.len();
    on_edges(sorted, 8 + heads, result, |task, out| {
        task.gather(gradient, heads, out);
        softmax::differentiate(task, heads, &task.values(weights, heads)?, out);
        Ok(())
    })
}

/// The weighted messages, and if there is a second result, the weights.
pub(super) fn attention<T: Real>(
    sorted: &Sorted,
    [queries, keys, messages]: [Rows<'_, T>; 3],
    scale: f64,
    bias: Option<&[T]>,
    results: &[Type],
) -> Result<Vec<Dense>> {
    let (heads, scale) = (keys.heads, T::from_total(scale));
    let tasks = tasks(sorted, 2 * keys.cost() + heads + messages.cost());
    let (mut out, mut kept) = (scratch(&results[0])?, results.get(1).map(scratch).transpose()?);
    let (all_kept, len) = kept.as_mut().map_or((&mut [][..], 0), |it| (it.as_mut_slice(), heads));
    let parts = node_parts(&tasks, out.as_mut_slice(), messages.len());
    let parts = parts.zip(edge_parts(&tasks, all_kept, len));
    parallel::try_for_each(tasks.iter().zip(parts), |(&task, (out, kept))| {
        let scores = if kept.is_empty() {
            &mut Buffer::scratch(task.edge_count() * heads)?[..]
        } else {
            kept
        };
        dots::write(task, [keys, queries], None, scores)?;
        if let Some(bias) = bias {
            let bias = task.values(bias, heads)?;
            scores.iter_mut().zip(&*bias).for_each(|(score, &bias)| *score = *score * scale + bias);
        } else if scale != T::one() {
            scores.iter_mut().for_each(|score| *score = *score * scale);
        }
        softmax::normalise(task, heads, scores);
        sums::write(Terms::new(task, Some(scores), messages), None, out)
    })?;
    let weights = kept.map(|kept| in_list_order::<T>(sorted, kept, results[1].clone()));
    [Ok(Dense::from_storage(out, &results[0].shape))].into_iter().chain(weights).collect()
}

/// A result with a row for each edge, of which `write` makes a task's in sorted order.
fn on_edges<T: Real>(
    sorted: &Sorted,
    edge_cost: usize,
    result: Type,
    write: impl Fn(Task<'_>, &mut [T]) -> Result<()> + Sync,
) -> Result<Dense> {
    let (tasks, mut out) = (tasks(sorted, edge_cost), scratch(&result)?);
    let parts = edge_parts(&tasks, out.as_mut_slice(), result.shape[1..].iter().product());
    parallel::try_for_each(tasks.iter().zip(parts), |(&task, out)| write(task, out))?;
    in_list_order::<T>(sorted, out, result)
}

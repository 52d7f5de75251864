//! Cutting the nodes into tasks, and moving the edges' values between their two orders.

use std::ops::{Deref, Range};

use bytemuck::Pod;
use tenuis_autograd::prelude::*;
use tenuis_core::kernel::{Buffer, Storage, parallel};
use tenuis_dense::backend::Type;

use super::look_ahead;
use crate::pattern::Sorted;

/// Neighbouring nodes. Their edges are counted from the first of them.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    sorted: &'a Sorted,
    pub(super) first_node: usize,
    /// Where each node's edges start among all that are sorted, and where the last node's end.
    offsets: &'a [u32],
}

/// Tasks of about equal cost, a node costing as much as an edge. A hub is a task of its own.
pub(super) fn tasks(sorted: &Sorted, edge_cost: usize) -> Vec<Task<'_>> {
    let (offsets, work) = (&*sorted.offsets, parallel::task_len(edge_cost));
    let work_before = |node: usize| offsets[node] as usize + node;
    let (mut tasks, mut start) = (Vec::new(), 0);
    for bound in sorted.hubs.iter().flat_map(|&hub| [hub, hub + 1]).chain([sorted.nodes()]) {
        while start < bound {
            let (goal, mut end, mut limit) = (work_before(start) + work, start + 1, bound);
            while end < limit {
                let middle = end.midpoint(limit);
                if work_before(middle) < goal { end = middle + 1 } else { limit = middle }
            }
            tasks.push(Task { sorted, first_node: start, offsets: &offsets[start..=end] });
            start = end;
        }
    }
    tasks
}

/// Each task's part of an array with `len` elements for each node.
pub(super) fn node_parts<'a, T>(
    tasks: &[Task<'_>],
    all: &'a mut [T],
    len: usize,
) -> impl ExactSizeIterator<Item = &'a mut [T]> {
    parallel::split_mut(all, tasks.iter().map(move |task| (task.offsets.len() - 1) * len))
}

/// Each task's part of an array with `len` elements for each edge, in sorted order.
pub(super) fn edge_parts<'a, T>(
    tasks: &[Task<'_>],
    all: &'a mut [T],
    len: usize,
) -> impl ExactSizeIterator<Item = &'a mut [T]> {
    parallel::split_mut(all, tasks.iter().map(move |task| task.edge_count() * len))
}

impl<'a> Task<'a> {
    #[inline(always)]
    fn first_edge(self) -> usize {
        self.offsets[0] as usize
    }

    pub(super) fn edge_count(self) -> usize {
        self.offsets[self.offsets.len() - 1] as usize - self.first_edge()
    }

    /// The edges of each node.
    #[inline(always)]
    pub(super) fn nodes(self) -> impl Iterator<Item = Range<usize>> {
        let first = self.first_edge();
        self.offsets
            .array_windows()
            .map(move |&[from, to]| from as usize - first..to as usize - first)
    }

    /// The other end of each edge, and of those of later tasks.
    #[inline(always)]
    pub(super) fn neighbours(self) -> &'a [u32] {
        &self.sorted.neighbours[self.first_edge()..]
    }

    /// The position of each edge in the list, and of those of later tasks.
    #[inline(always)]
    pub(super) fn ids(self) -> &'a [u32] {
        &self.sorted.ids[self.first_edge()..]
    }

    /// Whether it is one node with too many edges to add up in one run.
    pub(super) fn is_hub(self) -> bool {
        self.sorted.hubs.binary_search(&self.first_node).is_ok()
    }

    /// Lets `work` see some of its edges as all that its one node has.
    pub(super) fn with_run(self, edges: Range<usize>, work: impl FnOnce(Task<'_>)) {
        let offsets = &[edges.start, edges.end].map(|edge| (self.first_edge() + edge) as u32);
        work(Task { offsets, ..self });
    }

    /// Copies its edges' rows of `len` elements out of those of the list.
    pub(super) fn gather<T: Pod>(self, all: &[T], len: usize, out: &mut [T]) {
        match self.sorted.is_list_order {
            true => out.copy_from_slice(&all[self.first_edge() * len..][..out.len()]),
            false => gather(all, len, self.ids(), out),
        }
    }

    /// Those rows, with no copy if the list is sorted.
    pub(super) fn values<T: Pod>(self, all: &[T], len: usize) -> Result<Values<'_, T>> {
        let count = self.edge_count() * len;
        if self.sorted.is_list_order {
            return Ok(Values::InPlace(&all[self.first_edge() * len..][..count]));
        }
        let mut values = Buffer::scratch(count)?;
        self.gather(all, len, &mut values);
        Ok(Values::Gathered(values))
    }
}

/// The values of a task's edges.
pub(super) enum Values<'a, T: Pod> {
    InPlace(&'a [T]),
    Gathered(Buffer<T>),
}

impl<T: Pod> Deref for Values<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::InPlace(values) => values,
            Self::Gathered(values) => values,
        }
    }
}

/// An array of the rows for each edge that `values` has in sorted order.
pub(super) fn in_list_order<T: Pod + Send + Sync>(
    sorted: &Sorted,
    mut values: Storage,
    result: Type,
) -> Result<Dense> {
    if sorted.is_list_order {
        return Ok(Dense::from_storage(values, result.shape));
    }
    let (places, values) = (sorted.places()?, &*values.as_mut_slice::<T>());
    let len = values.len() / places.len();
    Dense::compute(result, |out| {
        parallel::for_each_rows(out.as_mut_slice(), len, 4 + len / 4, |first, out| {
            gather(values, len, &places[first..], out);
        });
        Ok(())
    })
}

/// Fills `out` with the first of these rows of a table.
fn gather<T: Pod>(table: &[T], len: usize, rows: &[u32], out: &mut [T]) {
    #[inline(always)]
    fn copy<T: Pod>(table: &[T], len: usize, rows: &[u32], out: &mut [T]) {
        for (at, (out, &row)) in out.chunks_exact_mut(len).zip(rows).enumerate() {
            if len > 1 {
                look_ahead(table, len, len, rows, at);
            }
            out.copy_from_slice(&table[row as usize * len..][..len]);
        }
    }
    // A copy of a known length is no call.
    match len {
        1 => copy(table, 1, rows, out),
        2 => copy(table, 2, rows, out),
        4 => copy(table, 4, rows, out),
        8 => copy(table, 8, rows, out),
        _ => copy(table, len, rows, out),
    }
}

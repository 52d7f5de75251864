//! A strip is a part of a node's row that stays in registers while the node's edges go by. It is `W`
//! columns of one head, or all the `W` columns of each of `H` heads.

use std::ops::Range;

use super::task::Task;
use super::{Real, Rows, look_ahead};

/// For each edge of a task, its neighbour's row and its weights.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a, T> {
    pub(super) task: Task<'a>,
    pub(super) rows: Rows<'a, T>,
    neighbours: &'a [u32],
    weights: &'a [T],
    /// From one edge's weights to the next one's. It is 0 if all have the weight 1.
    stride: usize,
}

/// The first column of a strip within the row, and its first head.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub(super) column: usize,
    head: usize,
}

impl<'a, T: Real> Terms<'a, T> {
    /// Rows with no weights have one head.
    pub(super) fn new(task: Task<'a>, weights: Option<&'a [T]>, rows: Rows<'a, T>) -> Self {
        let (weights, stride) = weights.map_or((T::ONE, 0), |weights| (weights, rows.heads));
        Self { task, rows, neighbours: task.neighbours(), weights, stride }
    }

    /// Lets `work` see some of the terms of a task's one node as all that it has.
    pub(super) fn with_run(self, edges: Range<usize>, work: impl FnOnce(Terms<'_, T>)) {
        let weights = &self.weights[edges.start * self.stride..];
        self.task.with_run(edges, |task| {
            work(Terms { task, neighbours: task.neighbours(), weights, ..self });
        });
    }

    #[inline(always)]
    pub(super) fn weights<const H: usize>(self, edge: usize, start: Start) -> &'a [T; H] {
        self.weights[edge * self.stride + start.head..].first_chunk().expect("a strip is whole")
    }

    /// An edge's strip of a table that is shaped like the rows.
    #[inline(always)]
    pub(super) fn strip<U, const H: usize, const W: usize>(
        self,
        table: &[U],
        edge: usize,
        start: Start,
    ) -> &[[U; W]; H] {
        let (table, len) = (&table[start.column..], self.rows.len());
        look_ahead(table, len, H * W, self.neighbours, edge);
        let strip = &table[self.neighbours[edge] as usize * len..][..H * W];
        strip.as_chunks().0.first_chunk().expect("a strip is whole")
    }
}

/// A kernel that writes one strip of all the nodes of a task.
pub(super) trait Strips {
    /// Whether it is compiled for strips of several heads too.
    const SPANS_HEADS: bool;

    fn write<const H: usize, const W: usize>(&mut self, start: Start);
}

/// Has a kernel write whole rows. The last strip is moved back to overlap the one before, which is
/// quicker than several narrow ones.
pub(super) fn cover<T, S: Strips>(Rows { heads, width, .. }: Rows<'_, T>, kernel: &mut S) {
    if S::SPANS_HEADS {
        match (width, heads) {
            (1, 8..) => return across_heads::<S, 8, 1>(heads, kernel),
            (4, 4..) => return across_heads::<S, 4, 4>(heads, kernel),
            (8, 8..) => return across_heads::<S, 8, 8>(heads, kernel),
            (8, 4..) => return across_heads::<S, 4, 8>(heads, kernel),
            (16, 4..) => return across_heads::<S, 4, 16>(heads, kernel),
            (32, 2..) => return across_heads::<S, 2, 32>(heads, kernel),
            _ => (),
        }
    }
    for head in 0..heads {
        let mut done = 0;
        while done < width {
            let fits = |len: usize| len <= width && len / 2 < width - done;
            done = match () {
                _ if fits(64) => within_head::<S, 64>([head, width], done, kernel),
                _ if fits(32) => within_head::<S, 32>([head, width], done, kernel),
                _ if fits(16) => within_head::<S, 16>([head, width], done, kernel),
                _ if width >= 8 => within_head::<S, 8>([head, width], done, kernel),
                _ if width >= 4 => within_head::<S, 4>([head, width], done, kernel),
                _ => within_head::<S, 1>([head, width], done, kernel),
            };
        }
    }
}

fn across_heads<S: Strips, const H: usize, const W: usize>(heads: usize, kernel: &mut S) {
    for head in (0..heads).step_by(H).map(|head| head.min(heads - H)) {
        kernel.write::<H, W>(Start { column: head * W, head });
    }
}

/// Writes `W` more columns of a head, or its last `W`, and returns how many are then done.
fn within_head<S: Strips, const W: usize>(
    [head, width]: [usize; 2],
    done: usize,
    kernel: &mut S,
) -> usize {
    let column = done.min(width - W);
    kernel.write::<1, W>(Start { column: head * width + column, head });
    column + W
}

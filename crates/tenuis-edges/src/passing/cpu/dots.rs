//! The dot products of the rows at both ends of each edge.

use tenuis_core::kernel::simd::{Isa, vectorize};
use tenuis_core::kernel::sum::LONGEST_RUN;

use super::task::Task;
use super::{Real, Rows, look_ahead};

/// So many sums share the terms of a dot product.
const LANES: usize = 8;

/// Writes a product for each edge and head. The neighbours' table comes first, then the nodes' own.
pub(super) fn write<T: Real>(
    task: Task<'_>,
    rows: [Rows<'_, T>; 2],
    chosen: Option<&[u32]>,
    out: &mut [T],
) {
    // With the width known, the loops unroll.
    match (rows[0].width, chosen) {
        (_, Some(chosen)) => write_as::<T, 0, true>(task, rows, chosen, out),
        (1, _) => write_as::<T, 1, false>(task, rows, &[], out),
        (4, _) => write_as::<T, 4, false>(task, rows, &[], out),
        (8, _) => write_as::<T, 8, false>(task, rows, &[], out),
        (16, _) => write_as::<T, 16, false>(task, rows, &[], out),
        (32, _) => write_as::<T, 32, false>(task, rows, &[], out),
        (64, _) => write_as::<T, 64, false>(task, rows, &[], out),
        _ => write_as::<T, 0, false>(task, rows, &[], out),
    }
}

/// A `W` of 0 stands for any width.
fn write_as<T: Real, const W: usize, const CHOSEN: bool>(
    task: Task<'_>,
    [theirs, own]: [Rows<'_, T>; 2],
    chosen: &[u32],
    out: &mut [T],
) {
    let (neighbours, ids, heads, len) = (task.neighbours(), task.ids(), own.heads, own.len());
    vectorize(
        #[inline(always)]
        move |isa| {
            let width = if W == 0 { own.width } else { W };
            for (node, edges) in (task.first_node..).zip(task.nodes()) {
                let left = &own.values[node * len..][..len];
                for edge in edges {
                    look_ahead(theirs.values, len, len, neighbours, edge);
                    let right = &theirs.values[neighbours[edge] as usize * len..][..len];
                    let pairs = left.chunks_exact(width).zip(right.chunks_exact(width));
                    for (head, (out, pair)) in
                        out[edge * heads..][..heads].iter_mut().zip(pairs).enumerate()
                    {
                        let mask = match CHOSEN {
                            true => {
                                Some((&chosen[node * len + head * width..][..width], ids[edge]))
                            }
                            false => None,
                        };
                        *out = dot(isa, pair, mask);
                    }
                }
            }
        },
    );
}

/// Over the elements where the mask has the given number, if there is one.
#[inline(always)]
fn dot<T: Real>(isa: Isa, (left, right): (&[T], &[T]), mask: Option<(&[u32], u32)>) -> T {
    const RUN: usize = LANES * LONGEST_RUN;
    if left.len() <= RUN {
        return short_dot(isa, (left, right), mask);
    }
    let mut total = 0.0;
    for (run, pair) in left.chunks(RUN).zip(right.chunks(RUN)).enumerate() {
        total += short_dot(isa, pair, mask.map(|(all, id)| (&all[run * RUN..], id))).to_total();
    }
    T::from_total(total)
}

#[inline(always)]
fn short_dot<T: Real>(isa: Isa, (left, right): (&[T], &[T]), mask: Option<(&[u32], u32)>) -> T {
    let ((lefts, left_rest), (rights, right_rest)) =
        (left.as_chunks::<LANES>(), right[..left.len()].as_chunks::<LANES>());
    let mut sums = [T::zero(); LANES];
    for (pack, (left, right)) in lefts.iter().zip(rights).enumerate() {
        let mask = mask.map(|(all, id)| (&all[pack * LANES..][..LANES], id));
        for at in 0..LANES {
            let sum = isa.mul_add(left[at], right[at], sums[at]);
            sums[at] = if mask.is_none_or(|(all, id)| all[at] == id) { sum } else { sums[at] };
        }
    }
    for half in [4, 2, 1] {
        for at in 0..half {
            sums[at] = sums[at] + sums[at + half];
        }
    }
    let mut total = sums[0];
    for (at, (&left, &right)) in (lefts.len() * LANES..).zip(left_rest.iter().zip(right_rest)) {
        let sum = isa.mul_add(left, right, total);
        total = if mask.is_none_or(|(all, id)| all[at] == id) { sum } else { total };
    }
    total
}

//! The dot products of the rows at both ends of each edge.

use bytemuck::Zeroable;
use tenuis_core::kernel::Buffer;
use tenuis_core::kernel::simd::Simd;
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::{Result, with_vectors};

use super::task::Task;
use super::{Real, Rows, look_ahead};

/// Writes a product for each edge and head. The neighbours' table comes first, then the nodes' own.
/// With `chosen`, which is shaped like that, an element counts only for the edge that it names.
pub(super) fn write<T: Real>(
    task: Task<'_>,
    [theirs, own]: [Rows<'_, T>; 2],
    chosen: Option<&[u32]>,
    out: &mut [T],
) -> Result<()> {
    let spare = &mut Buffer::scratch(chosen.map_or(0, |_| 2 * own.len()))?;
    let dots = Dots { task, theirs, own, chosen, spare, out };
    // With the lengths known, the loops unroll.
    match (own.heads, own.width) {
        _ if chosen.is_some() => dots.write::<0, 0, true>(),
        (1, 16) => dots.write::<1, 16, false>(),
        (1, 32) => dots.write::<1, 32, false>(),
        (1, 64) => dots.write::<1, 64, false>(),
        (1, _) => dots.write::<1, 0, false>(),
        (8, 8) => dots.write::<8, 8, false>(),
        (_, 1) => dots.write::<0, 1, false>(),
        (_, 8) => dots.write::<0, 8, false>(),
        (_, 16) => dots.write::<0, 16, false>(),
        (_, 32) => dots.write::<0, 32, false>(),
        _ => dots.write::<0, 0, false>(),
    }
    Ok(())
}

struct Dots<'a, T> {
    task: Task<'a>,
    theirs: Rows<'a, T>,
    own: Rows<'a, T>,
    chosen: Option<&'a [u32]>,
    /// Room for the chosen elements of two rows.
    spare: &'a mut [T],
    out: &'a mut [T],
}

impl<T: Real> Dots<'_, T> {
    /// For `H` heads of the width `W`, where 0 stands for any number.
    fn write<const H: usize, const W: usize, const CHOSEN: bool>(self) {
        let Self { task, theirs, own, chosen, spare, out } = self;
        with_vectors!(|simd| {
            let heads = if H == 0 { own.heads } else { H };
            let width = if W == 0 { own.width } else { W };
            let (neighbours, len) = (task.neighbours(), heads * width);
            for (node, edges) in task.nodes().enumerate() {
                let start = (task.first_node + node) * len;
                let left = &own.values[start..][..len];
                for edge in edges {
                    look_ahead(theirs.values, len, len, neighbours, edge);
                    let mut rows = [left, &theirs.values[neighbours[edge] as usize * len..][..len]];
                    if let Some(chosen) = chosen.filter(|_| CHOSEN) {
                        rows = only_chosen(rows, &chosen[start..], task.ids()[edge], spare);
                    }
                    for (head, out) in out[edge * heads..][..heads].iter_mut().enumerate() {
                        let (left, right) = (&rows[0][head * width..], &rows[1][head * width..]);
                        *out = dot(simd, &left[..width], &right[..width]);
                    }
                }
            }
        });
    }
}

/// Copies of both rows with zeros where another edge is chosen, even in place of an infinity.
#[inline(always)]
fn only_chosen<'a, T: Real>(
    rows: [&[T]; 2],
    chosen: &[u32],
    id: u32,
    spare: &'a mut [T],
) -> [&'a [T]; 2] {
    let (left, right) = spare.split_at_mut(rows[0].len());
    for (copy, row) in [(&mut *left, rows[0]), (&mut *right, rows[1])] {
        for ((copy, &value), &chosen) in copy.iter_mut().zip(row).zip(chosen) {
            *copy = if chosen == id { value } else { T::zero() };
        }
    }
    [left, right]
}

#[inline(always)]
fn dot<T: Real, S: Simd>(simd: S, left: &[T], right: &[T]) -> T {
    let run = T::lanes::<S>() * LONGEST_RUN;
    match left.len() {
        // A sum starts at a positive zero.
        1 => T::zero() + left[0] * right[0],
        len if len <= run => short_dot(simd, left, right),
        _ => {
            let mut total = 0.0;
            for (number, left) in left.chunks(run).enumerate() {
                total += short_dot(simd, left, &right[number * run..]).to_total();
            }
            T::from_total(total)
        }
    }
}

#[inline(always)]
fn short_dot<T: Real, S: Simd>(simd: S, left: &[T], right: &[T]) -> T {
    let (lanes, mut sums) = (T::lanes::<S>(), Zeroable::zeroed());
    let (whole, right) = (left.len() / lanes, &right[..left.len()]);
    for vector in 0..whole {
        let (left, right) = (&left[vector * lanes..], &right[vector * lanes..]);
        sums = T::vector_mul_add(simd, [T::load::<S>(left), T::load::<S>(right)], sums);
    }
    let (left, right) = (&left[whole * lanes..], &right[whole * lanes..]);
    if !left.is_empty() {
        sums = T::vector_mul_add(simd, [T::load_part(simd, left), T::load_part(simd, right)], sums);
    }
    T::total(simd, sums)
}

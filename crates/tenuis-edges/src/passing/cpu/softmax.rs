//! The softmax over each node's edges, in place on `[edges, heads]`. Sums are kept in `f64`.

use std::ops::Range;

use tenuis_core::kernel::simd::vectorize;

use super::Real;
use super::task::Task;

/// Turns scores into weights.
pub(super) fn normalise<T: Real>(task: Task<'_>, heads: usize, scores: &mut [T]) {
    by_groups(task, heads, Shift, scores);
    vectorize(
        #[inline(always)]
        |isa| {
            for score in &mut *scores {
                *score = T::fast_exp(isa, *score);
            }
        },
    );
    by_groups(task, heads, Divide, scores);
}

/// Turns the gradient of the weights into that of the scores.
pub(super) fn differentiate<T: Real>(
    task: Task<'_>,
    heads: usize,
    weights: &[T],
    gradient: &mut [T],
) {
    by_groups(task, heads, Centre(weights), gradient);
}

/// A change to the values of one node's edges.
trait Change<T>: Copy {
    /// Changes `H` heads, which stand at these places.
    fn apply<const H: usize>(self, places: Places, values: &mut [T]);
}

/// Where a group of heads starts, for each edge of a node.
#[derive(Clone)]
struct Places {
    edges: Range<usize>,
    heads: usize,
    first: usize,
}

impl Iterator for Places {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        self.edges.next().map(|edge| edge * self.heads + self.first)
    }
}

fn by_groups<T: Real>(task: Task<'_>, heads: usize, change: impl Change<T>, values: &mut [T]) {
    let mut done = 0;
    while done < heads {
        done += match heads - done {
            8.. => group::<T, 8>(task, [done, heads], change, values),
            4.. => group::<T, 4>(task, [done, heads], change, values),
            _ => group::<T, 1>(task, [done, heads], change, values),
        };
    }
}

/// Changes `H` heads of each node, and returns that number.
fn group<T: Real, const H: usize>(
    task: Task<'_>,
    [first, heads]: [usize; 2],
    change: impl Change<T>,
    values: &mut [T],
) -> usize {
    vectorize(
        #[inline(always)]
        move |_| {
            for edges in task.nodes() {
                if !edges.is_empty() {
                    change.apply::<H>(Places { edges, heads, first }, values);
                }
            }
        },
    );
    H
}

#[inline(always)]
fn load<T: Real, const H: usize>(values: &[T], place: usize) -> [T; H] {
    *values[place..].first_chunk().expect("a group is whole")
}

/// Replaces the value of each head by `new(head, value)`.
#[inline(always)]
fn update<T: Real, const H: usize>(values: &mut [T], place: usize, new: impl Fn(usize, T) -> T) {
    let mut group = load::<T, H>(values, place);
    for (head, value) in group.iter_mut().enumerate() {
        *value = new(head, *value);
    }
    values[place..][..H].copy_from_slice(&group);
}

/// Subtracts the largest, unless all are -∞. A NaN reaches the others through their sum.
#[derive(Clone, Copy)]
struct Shift;

impl<T: Real> Change<T> for Shift {
    #[inline(always)]
    fn apply<const H: usize>(self, places: Places, values: &mut [T]) {
        let mut largest = [<T as num_traits::Float>::min_value(); H];
        for place in places.clone() {
            for (largest, score) in largest.iter_mut().zip(load::<T, H>(values, place)) {
                *largest = if score > *largest { score } else { *largest };
            }
        }
        for place in places {
            update::<T, H>(values, place, |head, score| score - largest[head]);
        }
    }
}

/// Divides by the sum. That is 0 if all scores were -∞, and otherwise at least 1.
#[derive(Clone, Copy)]
struct Divide;

impl<T: Real> Change<T> for Divide {
    #[inline(always)]
    fn apply<const H: usize>(self, places: Places, values: &mut [T]) {
        let mut totals = [0.0; H];
        for place in places.clone() {
            for (total, weight) in totals.iter_mut().zip(load::<T, H>(values, place)) {
                *total += weight.to_total();
            }
        }
        let shares = totals.map(|sum| T::from_total(if sum == 0.0 { 1.0 } else { sum }).recip());
        for place in places {
            update::<T, H>(values, place, |head, weight| weight * shares[head]);
        }
    }
}

/// Subtracts the mean under these weights, and multiplies by them.
#[derive(Clone, Copy)]
struct Centre<'a, T>(&'a [T]);

impl<T: Real> Change<T> for Centre<'_, T> {
    #[inline(always)]
    fn apply<const H: usize>(self, places: Places, values: &mut [T]) {
        let mut totals = [0.0; H];
        for place in places.clone() {
            let (weights, group) = (load::<T, H>(self.0, place), load::<T, H>(values, place));
            for head in 0..H {
                totals[head] += (weights[head] * group[head]).to_total();
            }
        }
        let means = totals.map(T::from_total);
        for place in places {
            let weights = load::<T, H>(self.0, place);
            update::<T, H>(values, place, |head, value| (value - means[head]) * weights[head]);
        }
    }
}

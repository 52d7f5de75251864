//! Passes over one row, which read and write whole vectors and add some of them up.

use std::ops::{Add, Mul, Sub};

use tenuis_core::kernel::simd::Simd;

use super::Float;

/// The values in one register.
pub(super) struct Vector<S: Simd, T: Float>(S, T::Vector<S>);

impl<S: Simd, T: Float> Copy for Vector<S, T> {}

impl<S: Simd, T: Float> Clone for Vector<S, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Simd, T: Float> Vector<S, T> {
    #[inline(always)]
    pub(super) fn splat(simd: S, value: T) -> Self {
        Self(simd, T::splat(simd, value))
    }

    /// `self * factor + term`.
    #[inline(always)]
    pub(super) fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, T::vector_mul_add(self.0, [self.1, factor.1], term.1))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $instruction:ident;)*) => {$(
        impl<S: Simd, T: Float> $trait for Vector<S, T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, T::$instruction(self.0, self.1, other.1))
            }
        }
    )*};
}

operators! {
    Add add vector_add;
    Sub sub vector_sub;
    Mul mul vector_mul;
}

/// Where a pass stands in its row.
#[derive(Clone, Copy)]
pub(super) struct Cursor<S> {
    simd: S,
    start: usize,
    /// How many elements are left, if they do not fill a vector.
    rest: Option<usize>,
}

impl<S: Simd> Cursor<S> {
    /// The elements here, and zeros past the row's end.
    #[inline(always)]
    pub(super) fn load<T: Float>(self, row: &[T]) -> Vector<S, T> {
        let (simd, rest) = (self.simd, &row[self.start..]);
        Vector(
            simd,
            if self.rest.is_some() { T::load_part(simd, rest) } else { T::load::<S>(rest) },
        )
    }

    #[inline(always)]
    pub(super) fn store<T: Float>(self, row: &mut [T], vector: Vector<S, T>) {
        match self.rest {
            Some(_) => T::store_part(self.simd, &mut row[self.start..], vector.1),
            None => T::store::<S>(&mut row[self.start..], vector.1),
        }
    }

    #[inline(always)]
    pub(super) fn splat<T: Float>(self, value: T) -> Vector<S, T> {
        Vector::splat(self.simd, value)
    }

    /// One value, and zeros past the row's end.
    #[inline(always)]
    pub(super) fn fill<T: Float>(self, value: T) -> Vector<S, T> {
        match self.rest {
            Some(len) => Vector(self.simd, T::load_part(self.simd, &[value; 16][..len])),
            None => Vector::splat(self.simd, value),
        }
    }
}

/// Calls `step` for each vector of a row of `len`, and gives the sums of the terms that it returns.
#[inline(always)]
pub(super) fn pass<S: Simd, T: Float, const SUMS: usize>(
    simd: S,
    len: usize,
    mut step: impl FnMut(Cursor<S>) -> [Vector<S, T>; SUMS],
) -> [f64; SUMS] {
    /// So many terms are added in `T` before their sum moves on to an `f64`.
    const RUN: usize = 256;
    let (lanes, mut totals, mut start) = (T::lanes::<S>(), [0.0; SUMS], 0);
    while start < len {
        let (end, mut sums) = (len.min(start + RUN * lanes), [Vector::splat(simd, T::ZERO); SUMS]);
        while start + lanes <= end {
            add(&mut sums, step(Cursor { simd, start, rest: None }));
            start += lanes;
        }
        if start < end {
            add(&mut sums, step(Cursor { simd, start, rest: Some(end - start) }));
            start = end;
        }
        for at in 0..SUMS {
            totals[at] += T::total(simd, sums[at].1).wide();
        }
    }
    totals
}

/// Replaces a row by a function of it and of the first of `values`.
#[inline(always)]
pub(super) fn update<S: Simd, T: Float>(
    simd: S,
    row: &mut [T],
    values: &[T],
    function: impl Fn(Vector<S, T>, Vector<S, T>) -> Vector<S, T>,
) {
    let values = &values[..row.len()];
    overwrite(
        simd,
        row,
        #[inline(always)]
        |at, own| function(own, at.load(values)),
    );
}

/// Replaces each vector of a row by a function of its place and its value. The last overlaps the one
/// before it, which is quicker than a partial one.
#[inline(always)]
pub(super) fn overwrite<S: Simd, T: Float>(
    simd: S,
    row: &mut [T],
    function: impl Fn(Cursor<S>, Vector<S, T>) -> Vector<S, T>,
) {
    let (len, lanes) = (row.len(), T::lanes::<S>());
    let last =
        Cursor { simd, start: len.saturating_sub(lanes), rest: (len < lanes).then_some(len) };
    let end = function(last, last.load(row));
    for start in (0..last.start).step_by(lanes) {
        let at = Cursor { simd, start, rest: None };
        at.store(row, function(at, at.load(row)));
    }
    last.store(row, end);
}

#[inline(always)]
fn add<S: Simd, T: Float, const N: usize>(sums: &mut [Vector<S, T>; N], terms: [Vector<S, T>; N]) {
    for at in 0..N {
        sums[at] = sums[at] + terms[at];
    }
}

/// The mean of a row, rounded. It is measured from the first value, so that of equal ones is exact.
#[inline(always)]
pub(super) fn rough_mean<S: Simd, T: Float>(simd: S, row: &[T]) -> T {
    let first = row[0];
    let [sum] = pass(
        simd,
        row.len(),
        #[inline(always)]
        |at| [at.load(row) - at.fill(first)],
    );
    T::of(first.wide() + sum * (1.0 / row.len() as f64))
}

/// The mean of some values, and the sum of their squared distances from it.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Spread {
    pub(super) mean: f64,
    /// It is not finite if it overflowed or underflowed.
    pub(super) squares: f64,
}

impl Spread {
    /// That of a row, given its [`rough_mean`]. Without one, the mean counts as 0.
    #[inline(always)]
    pub(super) fn of<S: Simd, T: Float>(simd: S, row: &[T], mean: Option<T>) -> Self {
        let (len, pivot, centred) = (row.len(), mean.unwrap_or(T::ZERO), mean.is_some());
        let sums = pass(
            simd,
            len,
            #[inline(always)]
            |at| {
                let distances = if centred { at.load(row) - at.fill(pivot) } else { at.load(row) };
                [distances, distances * distances]
            },
        );
        let is_flat = || row.iter().fold(true, |all, &x| all & (x == pivot));
        Self::around(pivot, sums, len, centred, is_flat)
    }

    /// From the sums of `len` distances from `pivot` and of their squares. `is_flat` tells whether
    /// all the distances are 0.
    #[inline(always)]
    pub(super) fn around<T: Float>(
        pivot: T,
        [sum, squares]: [f64; 2],
        len: usize,
        centred: bool,
        is_flat: impl FnOnce() -> bool,
    ) -> Self {
        let least = (T::min_positive_value() / T::epsilon()).wide() * len as f64;
        let squares = if squares < least && !is_flat() { f64::NAN } else { squares };
        let offset = if centred { sum * (1.0 / len as f64) } else { 0.0 };
        let squares = squares - offset * sum;
        Self { mean: pivot.wide() + offset, squares: if squares < 0.0 { 0.0 } else { squares } }
    }

    /// The mean in two parts, since rounding it could be as large as a distance.
    #[inline(always)]
    pub(super) fn split_mean<T: Float>(self) -> (T, T) {
        let high = T::of(self.mean);
        (high, T::of(self.mean - high.wide()))
    }
}

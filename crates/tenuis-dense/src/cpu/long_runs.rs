//! The inner loop of a long fold of floats, in explicit vectors.
//!
//! Left to itself the compiler keeps the totals in vectors of odd widths, or in none.

use bytemuck::Zeroable;
use tenuis_core::backend::ReduceOp;
use tenuis_core::kernel::simd::{Simd, Vectors};
use tenuis_core::with_vectors;

use super::fold::LANES;

/// A float whose vectors can be compared.
pub(super) trait Compared: Vectors {
    /// NaN where `value` is, or else `value` where `high > low`, and `total` elsewhere.
    fn pick<S: Simd>(
        simd: S,
        high_and_low: [Self::Vector<S>; 2],
        value_and_total: [Self::Vector<S>; 2],
    ) -> Self::Vector<S>;
}

macro_rules! compared {
    ($($type:ty: $greater:ident, $equal:ident, $select:ident;)*) => {$(
        impl Compared for $type {
            #[inline(always)]
            fn pick<S: Simd>(
                simd: S,
                [high, low]: [Self::Vector<S>; 2],
                [value, total]: [Self::Vector<S>; 2],
            ) -> Self::Vector<S> {
                let extreme = simd.$select(simd.$greater(high, low), value, total);
                simd.$select(simd.$equal(value, value), extreme, Self::splat(simd, Self::NAN))
            }
        }
    )*};
}

compared! {
    f32: greater_than_f32s, equal_f32s, select_f32s;
    f64: greater_than_f64s, equal_f64s, select_f64s;
}

/// Combines each run's [`LANES`] totals with each group of so many of its first `len` values.
pub(super) fn fold_groups<T: Compared, const N: usize>(
    op: ReduceOp,
    runs: [&[T]; N],
    len: usize,
    totals: &mut [T],
) {
    macro_rules! fold {
        (|$simd:ident, $total:ident, $value:ident| $body:expr) => {
            with_vectors!(|$simd| {
                by_vectors(
                    $simd,
                    runs,
                    len,
                    totals,
                    #[inline(always)]
                    |$total, $value| $body,
                )
            })
        };
    }
    match op {
        ReduceOp::Sum => fold!(|simd, total, value| T::vector_add(simd, total, value)),
        ReduceOp::Prod => fold!(|simd, total, value| T::vector_mul(simd, total, value)),
        ReduceOp::Max => fold!(|simd, total, value| T::pick(simd, [value, total], [value, total])),
        _ => fold!(|simd, total, value| T::pick(simd, [total, value], [value, total])),
    }
}

#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "such loops unroll, so the totals stay in registers"
)]
fn by_vectors<S: Simd, T: Compared, const N: usize>(
    _: S,
    runs: [&[T]; N],
    len: usize,
    totals: &mut [T],
    combine: impl Fn(T::Vector<S>, T::Vector<S>) -> T::Vector<S>,
) {
    let (span, totals) = (T::lanes::<S>(), &mut totals[..N * LANES]);
    let runs = runs.map(|run| &run.as_chunks::<LANES>().0[..len / LANES]);
    // Only the first of these are used, as many as hold the lanes.
    let mut vectors = [[T::Vector::<S>::zeroed(); LANES]; N];
    for run in 0..N {
        for at in 0..LANES / span {
            vectors[run][at] = T::load::<S>(&totals[run * LANES + at * span..]);
        }
    }
    for group in 0..len / LANES {
        for run in 0..N {
            for at in 0..LANES / span {
                let values = T::load::<S>(&runs[run][group][at * span..]);
                vectors[run][at] = combine(vectors[run][at], values);
            }
        }
    }
    for run in 0..N {
        for at in 0..LANES / span {
            T::store::<S>(&mut totals[run * LANES + at * span..], vectors[run][at]);
        }
    }
}

//! The partial results of runs of floats, in explicit vectors.
//!
//! Left to itself the compiler keeps the totals in vectors of odd widths, or in none.

use bytemuck::Zeroable;
use tenuis_core::backend::ReduceOp;
use tenuis_core::kernel::simd::{Simd, Vectors};
use tenuis_core::with_vectors;

use super::fold::{HALF, LANES, LONG_RUN, last_few};

/// So many long runs are read together, which keeps more loads from memory under way.
const STREAMS: usize = 4;

/// A float whose vectors can be compared.
pub(super) trait Compared: Vectors {
    /// From position `HALF - n` on, the first `n` are above zero.
    const STEP: [Self; LANES];

    /// `then` where `high > low`, and `otherwise` elsewhere.
    fn where_greater<S: Simd>(
        simd: S,
        high_and_low: [Self::Vector<S>; 2],
        then_and_otherwise: [Self::Vector<S>; 2],
    ) -> Self::Vector<S>;

    /// NaN where `value` is, and `extreme` elsewhere.
    fn unless_nan<S: Simd>(
        simd: S,
        value: Self::Vector<S>,
        extreme: Self::Vector<S>,
    ) -> Self::Vector<S>;
}

macro_rules! compared {
    ($($type:ty: $greater:ident, $equal:ident, $select:ident;)*) => {$(
        impl Compared for $type {
            const STEP: [Self; LANES] = {
                let (mut step, mut at) = ([0.0; LANES], 0);
                while at < HALF {
                    step[at] = 1.0;
                    at += 1;
                }
                step
            };

            #[inline(always)]
            fn where_greater<S: Simd>(
                simd: S,
                [high, low]: [Self::Vector<S>; 2],
                [then, otherwise]: [Self::Vector<S>; 2],
            ) -> Self::Vector<S> {
                simd.$select(simd.$greater(high, low), then, otherwise)
            }

            #[inline(always)]
            fn unless_nan<S: Simd>(
                simd: S,
                value: Self::Vector<S>,
                extreme: Self::Vector<S>,
            ) -> Self::Vector<S> {
                simd.$select(simd.$equal(value, value), extreme, Self::splat(simd, Self::NAN))
            }
        }
    )*};
}

compared! {
    f32: greater_than_f32s, equal_f32s, select_f32s;
    f64: greater_than_f64s, equal_f64s, select_f64s;
}

/// Writes the partial results of each run of `len` values, from `start`, which changes no total.
pub(super) fn partial_results<T: Compared>(
    op: ReduceOp,
    start: T,
    values: &[T],
    len: usize,
    lanes: &mut [[T; HALF]],
) {
    macro_rules! fold {
        (|$simd:ident, $total:ident, $value:ident| $body:expr) => {
            with_vectors!(|$simd| {
                each_run(
                    $simd,
                    start,
                    values,
                    len,
                    lanes,
                    #[inline(always)]
                    |$total, $value| $body,
                )
            })
        };
    }
    match op {
        ReduceOp::Sum => fold!(|simd, total, value| T::vector_add(simd, total, value)),
        ReduceOp::Prod => fold!(|simd, total, value| T::vector_mul(simd, total, value)),
        ReduceOp::Max => fold!(|simd, total, value| {
            T::unless_nan(simd, value, T::where_greater(simd, [value, total], [value, total]))
        }),
        _ => fold!(|simd, total, value| {
            T::unless_nan(simd, value, T::where_greater(simd, [total, value], [value, total]))
        }),
    }
}

#[inline(always)]
fn each_run<S: Simd, T: Compared>(
    simd: S,
    start: T,
    values: &[T],
    len: usize,
    lanes: &mut [[T; HALF]],
    combine: impl Fn(T::Vector<S>, T::Vector<S>) -> T::Vector<S> + Copy,
) {
    let apart = if len >= LONG_RUN { lanes.len() / STREAMS } else { 0 };
    for first in 0..apart {
        let numbers: [_; STREAMS] = std::array::from_fn(|stream| first + stream * apart);
        some_runs(simd, start, values, len, numbers, lanes, combine);
    }
    for number in STREAMS * apart..lanes.len() {
        some_runs(simd, start, values, len, [number], lanes, combine);
    }
}

#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "such loops unroll, so the totals stay in registers"
)]
fn some_runs<S: Simd, T: Compared, const N: usize>(
    simd: S,
    start: T,
    values: &[T],
    len: usize,
    numbers: [usize; N],
    lanes: &mut [[T; HALF]],
    combine: impl Fn(T::Vector<S>, T::Vector<S>) -> T::Vector<S>,
) {
    let (span, start, few) = (T::lanes::<S>(), T::splat(simd, start), len % HALF);
    let mut groups: [&[[T; LANES]]; N] = [&[]; N];
    for run in 0..N {
        groups[run] = &values[numbers[run] * len..].as_chunks().0[..len / LANES];
    }
    // Only the first of these are used, as many as hold the lanes.
    let mut totals = [[start; LANES]; N];
    for group in 0..len / LANES {
        for run in 0..N {
            for at in 0..LANES / span {
                let values = T::load::<S>(&groups[run][group][at * span..]);
                totals[run][at] = combine(totals[run][at], values);
            }
        }
    }
    let step = &T::STEP;
    for run in 0..N {
        let rest = &values[(numbers[run] + 1) * len - len % LANES..];
        let mut spare = None;
        let last = last_few(&rest[len % LANES - few..], few, &mut spare);
        for at in 0..HALF / span {
            let mut total = combine(totals[run][at], totals[run][at + HALF / span]);
            if len % LANES >= HALF {
                total = combine(total, T::load::<S>(&rest[at * span..]));
            }
            if let Some(last) = last {
                let is_own = [T::load::<S>(&step[HALF - few + at * span..]), Zeroable::zeroed()];
                let own = T::where_greater(simd, is_own, [T::load::<S>(&last[at * span..]), start]);
                total = combine(total, own);
            }
            T::store::<S>(&mut lanes[numbers[run]][at * span..], total);
        }
    }
}

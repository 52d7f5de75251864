//! Sums of squares along axes, in one pass over memory.
//!
//! A lane is cut into blocks that fit the cache. The spread of each is found in two passes, and the
//! spreads are merged in `f64` (Chan et al., 1979).

use tenuis_core::backend::Dims;
use tenuis_core::device::Lanes;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::tuning::{MOMENT_COLUMN_BLOCK, MOMENT_ROW_BLOCK};
use tenuis_core::kernel::{Buffer, parallel};
use tenuis_core::{Result, with_vectors};

use super::row::{Spread, rough_mean};
use super::{Float, elements, for_float, written};
use crate::Dense;
use crate::api::Backend;
use crate::composite::Moment;
use crate::eval::inverse_permutation;
use crate::primitive::{Primitive, Type};

pub(crate) fn forward(op: &Moment, x: &Dense, result: &Type) -> Result<Option<Dense>> {
    fn run<T: Float>(op: &Moment, x: &Dense, result: Type) -> Result<Option<Dense>> {
        let (divisor, (x, lanes, _)) = (op.divisor(x.shape()), in_lanes(x, &op.axes)?);
        let Some(spreads) = spreads::<T>(elements(&x), lanes, op.centred)? else { return Ok(None) };
        let write = |out: &mut [T]| {
            parallel::for_each_rows(out, 1, 8, |first, out| {
                for (out, spread) in out.iter_mut().zip(&spreads[first..]) {
                    let mean = spread.squares / divisor;
                    *out = T::of(if op.root { mean.sqrt() } else { mean });
                }
            });
        };
        written(result, write).map(Some)
    }
    for_float!(x, run(op, x, result.clone()))
}

pub(crate) fn gradient(op: &Moment, x: &Dense, g: &Dense) -> Result<Option<Dense>> {
    fn run<T: Float>(op: &Moment, x: &Dense, g: &Dense) -> Result<Option<Dense>> {
        let (divisor, (x, lanes, order)) = (op.divisor(x.shape()), in_lanes(x, &op.axes)?);
        let Some(spreads) = spreads::<T>(elements(&x), lanes, op.centred)? else { return Ok(None) };
        let mut parts = Buffer::<T>::scratch(3 * spreads.len())?;
        let (high, rest) = parts.split_at_mut(spreads.len());
        let (low, factors) = rest.split_at_mut(spreads.len());
        for (lane, (spread, g)) in spreads.iter().zip(elements::<T>(g)).enumerate() {
            (high[lane], low[lane]) = spread.split_mean();
            factors[lane] = T::of(match op.root {
                true if spread.squares == 0.0 => 0.0,
                true => g.wide() / (spread.squares.sqrt() * divisor.sqrt()),
                false => g.wide() * 2.0 / divisor,
            });
        }
        let of_x = written(Type::of(&x), |out| {
            scaled_distances(elements(&x), lanes, [high, low, factors], out);
        })?;
        let order = Primitive::Permute(inverse_permutation(&order));
        Dense::apply(order, &[&of_x])?.contiguous().map(Some)
    }
    for_float!(x, run(op, x, &g.contiguous()?))
}

/// A contiguous array in which `axes` are neighbours, and the order that it has the axes of `x` in.
fn in_lanes(x: &Dense, axes: &[usize]) -> Result<(Dense, Lanes, Dims)> {
    let mut order: Dims = (0..x.ndim()).collect();
    let start = axes.last().map_or(0, |last| last + 1 - axes.len());
    order[..start + axes.len()].sort_by_key(|axis| axes.contains(axis));
    let x = Dense::apply(Primitive::Permute(order.clone()), &[x])?.contiguous()?;
    let (outer, rest) = x.shape().split_at(start);
    let (len, inner) = rest.split_at(axes.len());
    let [outer, len, inner] = [outer, len, inner].map(|lens| lens.iter().product());
    Ok((x, Lanes { outer, len, inner }, order))
}

/// Cuts the elements from position `first` on wherever a multiple of `period` falls.
fn runs<T>(
    mut first: usize,
    mut rest: &mut [T],
    period: usize,
) -> impl Iterator<Item = (usize, &mut [T])> {
    std::iter::from_fn(move || {
        let run = rest.split_off_mut(..rest.len().min(period - first % period))?;
        first += run.len();
        (!run.is_empty()).then(|| (first - run.len(), run))
    })
}

/// The spread of each lane, unless one is out of range.
fn spreads<T: Float>(x: &[T], lanes: Lanes, centred: bool) -> Result<Option<Buffer<Spread>>> {
    let Lanes { outer, len, inner } = lanes;
    let block = len.min(if inner == 1 { MOMENT_ROW_BLOCK } else { MOMENT_COLUMN_BLOCK });
    let blocks = len.div_ceil(block);
    let mut parts = Buffer::<Spread>::scratch(outer * blocks * inner)?;
    // The elements of the block with this number, from its first row on, and its length.
    let block_at = |number: usize| {
        let (lane, start) = (number / blocks, number % blocks * block);
        (&x[(lane * len + start) * inner..], block.min(len - start))
    };
    parallel::for_each_rows(&mut parts, 1, block.max(16), |first, parts| {
        if inner == 1 {
            return with_vectors!(|simd| {
                for (number, part) in (first..).zip(parts) {
                    let (x, len) = block_at(number);
                    let mean = if centred { Some(rough_mean(simd, &x[..len])) } else { None };
                    *part = Spread::of(simd, &x[..len], mean);
                }
            });
        }
        for (first, parts) in runs(first, parts, inner) {
            let (x, rows) = block_at(first / inner);
            for (column, parts) in runs(0, parts, MOMENT_COLUMN_BLOCK) {
                of_columns(&x[first % inner + column..], rows, inner, centred, parts);
            }
        }
    });
    if blocks > 1 {
        let mut whole = Buffer::<Spread>::scratch(outer * inner)?;
        parallel::for_each_rows(&mut whole, 1, 8 * blocks, |first, whole| {
            for (lane, whole) in (first..).zip(whole) {
                let own = &parts[lane / inner * blocks * inner + lane % inner..];
                *whole = merged(own.iter().step_by(inner), parallel::ranges(len, block));
            }
        });
        parts = whole;
    }
    Ok(parts.iter().all(|spread| spread.squares.is_finite()).then_some(parts))
}

/// The spread of a lane, from those of the blocks that cover these positions.
fn merged<'a>(
    parts: impl Iterator<Item = &'a Spread>,
    blocks: impl Iterator<Item = std::ops::Range<usize>>,
) -> Spread {
    let merge = |whole: Spread, (block, part): (std::ops::Range<usize>, &Spread)| {
        let (distance, share) = (part.mean - whole.mean, block.len() as f64 / block.end as f64);
        let between = distance * block.start as f64 * share * distance;
        // A square that underflows here could be all that there is.
        let is_lost = block.start > 0 && distance != 0.0 && between < f64::MIN_POSITIVE;
        let squares = if is_lost { f64::NAN } else { whole.squares + part.squares + between };
        Spread { mean: whole.mean + distance * share, squares }
    };
    blocks.zip(parts).fold(Spread { mean: 0.0, squares: 0.0 }, merge)
}

/// The spreads of neighbouring columns, whose rows start `stride` apart.
fn of_columns<T: Float>(x: &[T], rows: usize, stride: usize, centred: bool, out: &mut [Spread]) {
    let (width, mut memory) = (out.len(), [T::ZERO; 4 * MOMENT_COLUMN_BLOCK]);
    let (pivots, rest) = memory.split_at_mut(width);
    let (sums, rest) = rest.split_at_mut(width);
    let (squares, sizes) = rest[..2 * width].split_at_mut(width);
    let row = |number: usize| &x[number * stride..][..width];
    vectorize(
        #[inline(always)]
        |isa| {
            if centred {
                for number in 1..rows {
                    for ((sum, &x), &first) in pivots.iter_mut().zip(row(number)).zip(row(0)) {
                        *sum = *sum + (x - first);
                    }
                }
                for (pivot, &first) in pivots.iter_mut().zip(row(0)) {
                    *pivot = first + *pivot / T::of(rows as f64);
                }
            }
            for row in (0..rows).map(row) {
                for at in 0..width {
                    let distance = row[at] - pivots[at];
                    sums[at] = sums[at] + distance;
                    squares[at] = isa.mul_add(distance, distance, squares[at]);
                    sizes[at] = sizes[at] + distance.abs();
                }
            }
        },
    );
    for (at, out) in out.iter_mut().enumerate() {
        let totals = [sums[at].wide(), squares[at].wide()];
        *out = Spread::around(pivots[at], totals, rows, centred, || sizes[at] == T::ZERO);
    }
}

/// Writes `(x - high - low) * factor`, with those three of each element's lane.
fn scaled_distances<T: Float>(
    x: &[T],
    Lanes { len, inner, .. }: Lanes,
    [high, low, factors]: [&[T]; 3],
    out: &mut [T],
) {
    parallel::for_each_rows(out, 1, 1, |first, out| {
        vectorize(
            #[inline(always)]
            |_| {
                for (first, out) in runs(first, out, if inner == 1 { len } else { inner }) {
                    let (x, lane) = (&x[first..], first / (len * inner) * inner + first % inner);
                    if inner == 1 {
                        let (high, low, factor) = (high[lane], low[lane], factors[lane]);
                        for (out, &x) in out.iter_mut().zip(x) {
                            *out = (x - high - low) * factor;
                        }
                        continue;
                    }
                    let means = high[lane..].iter().zip(&low[lane..]);
                    let of_lanes = means.zip(&factors[lane..]);
                    for ((out, &x), ((&high, &low), &factor)) in out.iter_mut().zip(x).zip(of_lanes)
                    {
                        *out = (x - high - low) * factor;
                    }
                }
            },
        );
    });
}

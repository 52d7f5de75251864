//! Batch normalisation and its gradient, each in two passes: sums for each channel, and then an
//! affine function of each element.
//!
//! The sums are in `f64`, and of the distances from the channel's first element. So one pass gives a
//! variance that has lost no more than a factor of the count to cancellation.

use std::array::from_fn;
use std::ops::{Range, RangeInclusive};

use tenuis_core::Result;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::{Buffer, parallel, try_collect};

use super::{Float, elements, for_float, written};
use crate::prelude::*;
use crate::primitive::Type;

/// The sums of so many columns stay in the first cache.
const TILE: usize = 256;

/// A task sums at least so many elements into each of those columns, if there are.
const LEAST_DEPTH: usize = 64;

/// A channel's runs are at least this long where each gets a loop of its own.
const LONG_RUN: usize = 32;

/// The divisors whose cubes are within the range of `f32`.
const ORDINARY: RangeInclusive<f64> = 1e-12..=1e12;

/// An array as a matrix, each of whose rows has a run of elements for each channel.
#[derive(Clone, Copy)]
struct Channels {
    rows: usize,
    count: usize,
    run: usize,
}

impl Channels {
    fn of(x: &Dense) -> Self {
        Self { rows: x.shape()[0], count: x.shape()[1], run: x.shape()[2..].iter().product() }
    }

    fn width(self) -> usize {
        self.count * self.run
    }

    /// How many narrow rows a loop takes as one, since a short loop is slow.
    fn rows_at_once(self) -> usize {
        (TILE / self.width()).clamp(1, self.rows)
    }

    /// How many elements each channel has.
    fn len(self) -> f64 {
        (self.rows * self.run) as f64
    }
}

/// What standardises a channel.
#[derive(Clone, Copy)]
struct Standard {
    first: f64,
    /// From the first element to the mean.
    offset: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
    divisor: f64,
}

impl Standard {
    /// From the [`sums`], unless a divisor is out of range.
    fn of_all<T: Float, const N: usize>(
        x: &[T],
        channels: Channels,
        sums: &[[f64; N]],
        eps: f64,
    ) -> Result<Option<Vec<Self>>> {
        let all = try_collect(sums.iter().enumerate().map(|(channel, sums)| {
            let (first, offset) = (x[channel * channels.run].wide(), sums[0] / channels.len());
            let squares = (sums[1] - offset * sums[0]).abs();
            Ok(Self { first, offset, squares, divisor: (squares / channels.len() + eps).sqrt() })
        }))?;
        Ok(all.iter().all(|it| ORDINARY.contains(&it.divisor)).then_some(all))
    }

    /// The [`combine`]d form of `(x - mean) * slope + constant + g * weight`. What rounding takes
    /// from the mean goes into the constant.
    fn coefficients<T: Float>(self, slope: f64, constant: f64, weight: f64) -> [T; 4] {
        let centre = T::of(self.first + self.offset);
        let rest = self.first - centre.wide() + self.offset;
        [centre, T::of(slope), T::of(constant - rest * slope), T::of(weight)]
    }
}

pub(crate) fn forward([x, scale, shift]: [&Dense; 3], eps: f64) -> Result<Option<[Dense; 3]>> {
    fn run<T: Float>(operands: [&Dense; 3], eps: f64) -> Result<Option<[Dense; 3]>> {
        let (channels, [x, scale, shift]) =
            (Channels::of(operands[0]), operands.map(elements::<T>));
        let sums = sums::<T, 2>(x, x, channels)?;
        let Some(standards) = Standard::of_all(x, channels, &sums, eps)? else { return Ok(None) };
        let y = combine::<T, false>(operands[0], x, |at| {
            let slope = scale[at].wide() / standards[at].divisor;
            standards[at].coefficients(slope, shift[at].wide(), 0.0)
        })?;
        let means = vector::<T>(operands[1], |at| standards[at].first + standards[at].offset)?;
        let variances =
            vector::<T>(operands[1], |at| standards[at].squares / (channels.len() - 1.0))?;
        Ok(Some([y, means, variances]))
    }
    for_float!(x, run([&x.contiguous()?, &scale.contiguous()?, &shift.contiguous()?], eps))
}

pub(crate) fn gradient([x, scale, g]: [&Dense; 3], eps: f64) -> Result<Option<[Dense; 3]>> {
    fn run<T: Float>(operands: [&Dense; 3], eps: f64) -> Result<Option<[Dense; 3]>> {
        let (channels, [x, scale, g]) = (Channels::of(operands[0]), operands.map(elements::<T>));
        let sums = sums::<T, 4>(x, g, channels)?;
        let Some(standards) = Standard::of_all(x, channels, &sums, eps)? else { return Ok(None) };
        let of_shift = |at: usize| sums[at][2];
        let of_scale =
            |at: usize| (sums[at][3] - standards[at].offset * sums[at][2]) / standards[at].divisor;
        let of_x = combine::<T, true>(operands[0], g, |at| {
            let (standard, weight) = (standards[at], scale[at].wide() / standards[at].divisor);
            let share = -weight / channels.len();
            standard.coefficients(
                share * of_scale(at) / standard.divisor,
                share * of_shift(at),
                weight,
            )
        })?;
        Ok(Some([of_x, vector::<T>(operands[1], of_scale)?, vector::<T>(operands[1], of_shift)?]))
    }
    for_float!(x, run([&x.contiguous()?, &scale.contiguous()?, &g.contiguous()?], eps))
}

pub(crate) fn affine([x, scale, shift]: [&Dense; 3]) -> Result<Dense> {
    fn run<T: Float>(operands: [&Dense; 3]) -> Result<Dense> {
        let [x, scale, shift] = operands.map(elements::<T>);
        combine::<T, false>(operands[0], x, |at| [T::ZERO, scale[at], shift[at], T::ZERO])
    }
    for_float!(x, run([&x.contiguous()?, &scale.contiguous()?, &shift.contiguous()?]))
}

fn vector<T: Float>(like: &Dense, value: impl Fn(usize) -> f64) -> Result<Dense> {
    written(Type::of(like), |out| (0..).zip(out).for_each(|(at, out)| *out = T::of(value(at))))
}

/// For each channel, the sums of the first `N` of `d`, `d²`, `g` and `g d`, where `d` is the distance
/// of `x` from the channel's first element.
fn sums<T: Float, const N: usize>(
    x: &[T],
    g: &[T],
    channels: Channels,
) -> Result<Buffer<[f64; N]>> {
    // A task takes one long run, or a tile of short ones, down some rows.
    let columns = channels.run.max(TILE).min(channels.width());
    let rows = parallel::task_len(columns).max(LEAST_DEPTH * TILE / columns);
    let across = channels.width().div_ceil(columns);
    let task = |number: usize| {
        let (top, left) = (number / across * rows, number % across * columns);
        (top..channels.rows.min(top + rows), left..channels.width().min(left + columns))
    };
    let tasks = 0..channels.rows.div_ceil(rows) * across;
    let parts = parallel::map(tasks, |number| task_sums::<T, N>(x, g, channels, task(number)));
    let mut totals = Buffer::<[f64; N]>::zeros(channels.count)?;
    for (number, part) in parts.iter().enumerate() {
        for (total, sums) in totals[task(number).1.start / channels.run..].iter_mut().zip(part) {
            *total = from_fn(|term| total[term] + sums[term]);
        }
    }
    Ok(totals)
}

/// The [`sums`] over a block, for each channel that it has.
fn task_sums<T: Float, const N: usize>(
    x: &[T],
    g: &[T],
    channels: Channels,
    (rows, columns): (Range<usize>, Range<usize>),
) -> Vec<[f64; N]> {
    let (run, lanes) = (channels.run, columns.len().min(TILE));
    // Each channel of the block, and which of the lanes sum it.
    let owners = (columns.start / run..columns.end.div_ceil(run)).map(|channel| {
        let lane = |channel: usize| (channel * run).saturating_sub(columns.start).min(lanes);
        (channel, lane(channel)..lane(channel + 1))
    });
    let (mut firsts, mut sums) = ([0.0; TILE], [[0.0; TILE]; N]);
    owners.clone().for_each(|(channel, lanes)| firsts[lanes].fill(x[channel * run].wide()));
    let (width, at_once) = (channels.width(), channels.rows_at_once());
    (1..at_once).for_each(|row| firsts.copy_within(..width, row * width));
    vectorize(
        #[inline(always)]
        |isa| {
            for top in rows.clone().step_by(at_once) {
                let bottom = rows.end.min(top + at_once) - 1;
                let part = top * width + columns.start..bottom * width + columns.end;
                for (x, g) in x[part.clone()].chunks(TILE).zip(g[part].chunks(TILE)) {
                    for (lane, (x, g)) in (0..TILE).zip(x.iter().zip(g)) {
                        let (d, g) = (x.wide() - firsts[lane], g.wide());
                        let factors = [(d, 1.0), (d, d), (g, 1.0), (g, d)];
                        for term in 0..N {
                            let (a, b) = factors[term];
                            sums[term][lane] = isa.mul_add(a, b, sums[term][lane]);
                        }
                    }
                }
            }
        },
    );
    for sums in &mut sums {
        (width..at_once * width).for_each(|lane| sums[lane % width] += sums[lane]);
    }
    owners.map(|(_, lanes)| from_fn(|term| sums[term][lanes.clone()].iter().sum())).collect()
}

/// `(x - centre) * slope + constant`, plus `g * weight` if `WITH_G`, with those four coefficients
/// of each element's channel.
fn combine<T: Float, const WITH_G: bool>(
    x: &Dense,
    g: &[T],
    coefficients: impl Fn(usize) -> [T; 4],
) -> Result<Dense> {
    let channels = Channels::of(x);
    // Short runs have their coefficients repeated, so that one loop takes whole rows.
    let [repeats, rows] =
        if channels.run < LONG_RUN { [channels.run, channels.rows_at_once()] } else { [1, 1] };
    let width = channels.count * repeats;
    let len = rows * width;
    let mut table = Buffer::<T>::scratch(4 * len)?;
    for channel in 0..channels.count {
        for (line, value) in table.chunks_mut(len).zip(coefficients(channel)) {
            line[channel * repeats..][..repeats].fill(value);
        }
    }
    for line in table.chunks_mut(len) {
        (1..rows).for_each(|row| line.copy_within(..width, row * width));
    }
    let lines = from_fn(|line| &table[line * len..][..len]);
    written(Type::of(x), |out| apply_table::<T, WITH_G>(elements(x), g, channels, lines, out))
}

fn apply_table<T: Float, const WITH_G: bool>(
    x: &[T],
    g: &[T],
    channels: Channels,
    lines: [&[T]; 4],
    out: &mut [T],
) {
    let is_short = channels.run < LONG_RUN;
    let len = if is_short { lines[0].len() } else { channels.run };
    parallel::for_each_rows(out, len, len, |first, out| {
        vectorize(
            #[inline(always)]
            |isa| {
                let value = |x: T, g: T, [centre, slope, constant, weight]: [T; 4]| {
                    let constant = if WITH_G { isa.mul_add(g, weight, constant) } else { constant };
                    isa.mul_add(x - centre, slope, constant)
                };
                for (number, out) in (first..).zip(out.chunks_mut(len)) {
                    let (start, len) = (number * len, out.len());
                    let (x, g) = (&x[start..][..len], &g[start..][..len]);
                    if is_short {
                        let [a, b, c, d] = lines;
                        let (a, b, c, d) = (&a[..len], &b[..len], &c[..len], &d[..len]);
                        for at in 0..len {
                            out[at] = value(x[at], g[at], [a[at], b[at], c[at], d[at]]);
                        }
                    } else {
                        let of_run = lines.map(|line| line[number % channels.count]);
                        for ((out, &x), &g) in out.iter_mut().zip(x).zip(g) {
                            *out = value(x, g, of_run);
                        }
                    }
                }
            },
        );
    });
}

//! Sums that stay accurate at any length.
//!
//! Each addition in `f32` can be off by 2⁻²⁴ of the sum so far, so a long sum drifts, and at 2²⁴
//! terms it stalls. Kernels therefore add in `f32` only within a *run* of bounded length, and add
//! the runs' sums in `f64`. [`in_runs`] serves those that take one sum's terms together, and
//! [`scatter`] those that meet the terms of many sums in any order.

use std::collections::HashMap;
use std::ops::Range;

use bytemuck::Pod;

use crate::buffer::{Buffer, reserve};
use crate::parallel::ranges;
use crate::simd::vectorize;
use crate::{Result, error};

/// How many terms may be added one after another in `f32`. The error is then at most 6.2·10⁻⁵ of
/// the sum of their magnitudes.
pub const LONGEST_RUN: usize = 1024;

/// A float that kernels add in.
pub trait Summand: Pod {
    /// The same value, as the sums of runs are added.
    fn to_total(self) -> f64;

    /// The nearest value.
    fn from_total(total: f64) -> Self;
}

macro_rules! summands {
    ($($type:ty),*) => {$(
        impl Summand for $type {
            #[inline(always)]
            fn to_total(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn from_total(total: f64) -> Self {
                total as Self
            }
        }
    )*};
}

summands!(f32, f64);

/// Writes sums over all `terms` to the rows of `out`, given `sum_run`, which writes them over at
/// most `run_len` terms.
#[inline]
pub fn in_runs<T: Summand>(
    terms: Range<usize>,
    run_len: usize,
    out: &mut [&mut [T]],
    mut sum_run: impl FnMut(Range<usize>, &mut [&mut [T]]) -> Result<()>,
) -> Result<()> {
    if terms.len() <= run_len {
        return sum_run(terms, out);
    }
    in_many_runs(terms, run_len, out, &mut sum_run)
}

type SumRun<'a, T> = &'a mut dyn FnMut(Range<usize>, &mut [&mut [T]]) -> Result<()>;

fn in_many_runs<T: Summand>(
    terms: Range<usize>,
    run_len: usize,
    out: &mut [&mut [T]],
    sum_run: SumRun<'_, T>,
) -> Result<()> {
    let width = out[0].len();
    let mut totals = Buffer::<f64>::zeros(out.len() * width)?;
    for run in ranges(terms.len(), run_len) {
        sum_run(terms.start + run.start..terms.start + run.end, out)?;
        totals.chunks_mut(width.max(1)).zip(&*out).for_each(|(totals, sums)| add(totals, sums));
    }
    totals.chunks(width.max(1)).zip(out).for_each(|(totals, sums)| round(totals, sums));
    Ok(())
}

/// Whether no position can occur more than [`LONGEST_RUN`] times, by a test that vectorises: none
/// occurs twice in a stretch that ascends.
#[inline]
pub fn has_few_descents<I: Copy, P: Ord>(indices: &[I], position: impl Fn(I) -> P) -> bool {
    let (mut descents, pairs) = (0, indices.len().saturating_sub(1));
    vectorize(
        #[inline(always)]
        |_| {
            for part in ranges(pairs, 4 * LONGEST_RUN) {
                let neighbours = indices[part.start + 1..].iter().zip(&indices[part]);
                descents +=
                    neighbours.map(|(&b, &a)| u32::from(position(a) >= position(b))).sum::<u32>();
                if descents as usize >= LONGEST_RUN {
                    return false;
                }
            }
            true
        },
    )
}

/// Lets `add_terms` add to the rows of the matrix `out`. It reports each term to the counter,
/// which ends a row's run after 256.
#[inline(always)]
pub fn scatter<T: Summand>(
    out: &mut [T],
    [rows, width]: [usize; 2],
    add_terms: impl FnOnce(&mut [T], Counter<'_>) -> Result<()>,
) -> Result<()> {
    let (mut counts, mut carries) = (Buffer::zeros(rows)?, Carries::default());
    add_terms(out, Counter { counts: &mut counts, carries: &mut carries })?;
    for (row, start) in carries.starts {
        let (totals, sums) = (&mut carries.totals[start..], &mut out[row * width..][..width]);
        add(totals, sums);
        round(totals, sums);
    }
    Ok(())
}

/// The sums of the finished runs of some rows.
#[derive(Debug, Default)]
struct Carries {
    /// Where the totals of a row start, once it has any.
    starts: HashMap<usize, usize>,
    totals: Vec<f64>,
}

impl Carries {
    #[cold]
    fn carry<T: Summand>(&mut self, row: usize, sums: &mut [T]) -> Result<()> {
        self.starts.try_reserve(1).map_err(|cause| error!(Memory, "{cause}"))?;
        let start = *self.starts.entry(row).or_insert(self.totals.len());
        if start == self.totals.len() {
            reserve(&mut self.totals, sums.len())?;
            self.totals.resize(start + sums.len(), 0.0);
        }
        add(&mut self.totals[start..], sums);
        sums.fill(T::zeroed());
        Ok(())
    }
}

/// What a kernel under [`scatter`] reports each term to.
#[derive(Debug)]
pub struct Counter<'a> {
    counts: &'a mut [u8],
    carries: &'a mut Carries,
}

impl Counter<'_> {
    /// Notes that a term has been added to `sums`, which are row number `row`.
    #[inline(always)]
    pub fn count<T: Summand>(&mut self, row: usize, sums: &mut [T]) -> Result<()> {
        let count = &mut self.counts[row];
        *count = count.wrapping_add(1);
        if *count == 0 { self.carries.carry(row, sums) } else { Ok(()) }
    }
}

fn add<T: Summand>(totals: &mut [f64], sums: &[T]) {
    totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum.to_total());
}

fn round<T: Summand>(totals: &[f64], sums: &mut [T]) {
    sums.iter_mut().zip(totals).for_each(|(sum, &total)| *sum = T::from_total(total));
}

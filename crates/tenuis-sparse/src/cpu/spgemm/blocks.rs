//! BSR × BSR: the product of the patterns says which blocks there are, and each is then a sum of
//! small dense products.

use std::ops::Range;

use tenuis_core::backend::element_count;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::{Buffer, Index, parallel};
use tenuis_core::{Result, with_type};
use tenuis_dense::prelude::*;

use crate::cpu::{Lanes, Output, Real, cut};
use crate::format::{Format, Structure};
use crate::pattern::{Compressed, Ragged};
use crate::sparse::Sparse;

/// The product of two BSR matrices in a tuned dtype, if their blocks fit each other.
pub(crate) fn block_spgemm(lhs: &Sparse, rhs: &Sparse, dtype: DType) -> Result<Option<Sparse>> {
    let (Format::Bsr([height, depth]), Format::Bsr([inner, width]), Some(a), Some(b)) =
        (lhs.format(), rhs.format(), lhs.matrix_pattern(), rhs.matrix_pattern())
    else {
        return Ok(None);
    };
    let (Some(left), Some(right), true) = (a.narrowed()?, b.narrowed()?, depth == inner) else {
        return Ok(None);
    };
    // Long sums would drift, and each task has a table with a slot for each place.
    let longest = Lanes::<i32>::of(&left).first_longer(LONGEST_RUN / depth, 0..a.lanes());
    if longest.is_some() || b.places > rhs.values().layout().size() + b.lanes() {
        return Ok(None);
    }
    let ones = |pattern: &Compressed| Dense::ones(pattern.len(), DType::F32);
    let Some((pattern, _)) = super::lanes_product([a, b], [&ones(a)?, &ones(b)?])? else {
        return Ok(None);
    };
    let Some(product) = pattern.narrowed()? else { return Ok(None) };
    let values = [&*lhs.values().packed(dtype)?, &*rhs.values().packed(dtype)?];
    let blocks = with_type!(dtype in [F32, F64], |T| {
        blocks::<T>([&left, &right, &product], values, [height, depth, width])
    })?;
    let structure = Structure { format: Format::Bsr([height, width]), indexed: 2 };
    Ok(Some(Sparse::new([lhs.shape[0], rhs.shape[1]], structure, pattern, blocks)))
}

fn blocks<T: Real>(
    patterns: [&Ragged; 3],
    values: [&Dense; 2],
    sides: [usize; 3],
) -> Result<Dense> {
    let (lanes, places) = (patterns.map(Lanes::<i32>::of), patterns[2].places);
    let (product, values) = (lanes[2], values.map(|x| x.flat().as_slice::<T>()));
    let size = element_count(&[sides[0], sides[2]])?;
    let mut out = Output::<T>::new([patterns[2].len(), sides[0], sides[2]])?;
    let work = parallel::task_len(size.saturating_mul(sides[1]) / 4 + 8).max(places / 16);
    let tasks = cut(product.count(), work, |lane| product.indptr[lane].position() + lane);
    let lens = tasks.iter().map(|run| product.entries_of(run).len() * size);
    parallel::try_for_each(
        tasks.iter().zip(parallel::split_mut(out.slice(), lens)),
        |(run, out)| {
            let numbers = &mut *Buffer::<u32>::scratch(places)?;
            out.fill(T::zero());
            vectorize(
                #[inline(always)]
                // A loop over so few columns would cost more than its body, unless their number is known.
                move |_| match sides {
                    [2, 2, 2] => add_terms(lanes, values, [2; 3], run, numbers, out),
                    [4, 4, 4] => add_terms(lanes, values, [4; 3], run, numbers, out),
                    _ => add_terms(lanes, values, sides, run, numbers, out),
                },
            );
            Ok(())
        },
    )?;
    Ok(out.finish())
}

#[inline(always)]
fn add_terms<T: Real>(
    [a, b, product]: [Lanes<i32>; 3],
    [left, right]: [&[T]; 2],
    [height, depth, width]: [usize; 3],
    run: &Range<usize>,
    numbers: &mut [u32],
    out: &mut [T],
) {
    let mut number = 0;
    for lane in run.clone() {
        for place in &product.indices[product.entries(lane)] {
            (numbers[place.position()], number) = (number, number + 1);
        }
        for entry in a.entries(lane) {
            let left = &left[entry * height * depth..][..height * depth];
            for other in b.entries(a.indices[entry].position()) {
                let right = &right[other * depth * width..][..depth * width];
                let start = numbers[b.indices[other].position()] as usize * height * width;
                add_product([left, right], [depth, width], &mut out[start..][..height * width]);
            }
        }
    }
}

#[inline(always)]
fn add_product<T: Real>([left, right]: [&[T]; 2], [depth, width]: [usize; 2], out: &mut [T]) {
    for (scales, sums) in left.chunks_exact(depth).zip(out.chunks_exact_mut(width)) {
        for (&scale, terms) in scales.iter().zip(right.chunks_exact(width)) {
            sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += scale * term);
        }
    }
}

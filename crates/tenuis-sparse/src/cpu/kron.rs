//! The Kronecker product of compressed matrices. Each lane of it pairs a lane of each, and comes out
//! in order.

use tenuis_core::kernel::{Index, parallel};
use tenuis_core::{DType, Result};
use tenuis_dense::prelude::*;

use super::{Lanes, Output, Real, cut, dispatch, is_tuned};
use crate::pattern::{Compressed, Ragged};

/// The values have one dtype, and the result's lengths and entries are known to fit `usize`.
pub(crate) fn kron(
    patterns: [&Compressed; 2],
    values: [&Dense; 2],
) -> Result<Option<(Compressed, Dense)>> {
    let ([a, b], dtype) = (patterns, values[0].dtype());
    if !is_tuned(dtype, values[0].device()) {
        return Ok(None);
    }
    let most = (a.lanes() * b.lanes()).max(a.places * b.places).max(a.len() * b.len());
    let index = DType::index_for(most).promote(a.indices.dtype()).promote(b.indices.dtype());
    let widened = |x: &Ragged| -> Result<_> {
        Ok(Ragged::new(x.indptr.cast(index)?, x.indices.cast(index)?, x.places))
    };
    let values = [values[0].contiguous()?, values[1].contiguous()?];
    dispatch!(dtype, index, run(&widened(a)?, &widened(b)?, &values)).map(Some)
}

fn run<T: Real, I: Index>(
    a: &Ragged,
    b: &Ragged,
    values: &[Dense; 2],
) -> Result<(Compressed, Dense)> {
    let (left, right) = (Lanes::<I>::of(a), Lanes::<I>::of(b));
    let [xs, ys] = values.each_ref().map(|values| values.flat().as_slice::<T>());
    let (lanes, entries) = (left.count() * right.count(), a.len() * b.len());
    let start_of = |lane: usize| match lane {
        _ if lane == lanes => entries,
        _ => {
            let outer = left.entries(lane / right.count());
            outer.start * b.len() + outer.len() * right.entries(lane % right.count()).start
        }
    };
    let (mut indptr, mut indices) = (Output::<I>::new(lanes + 1)?, Output::<I>::new(entries)?);
    let (mut products, tasks) =
        (Output::<T>::new(entries)?, cut(lanes, parallel::TASK_COST, |lane| start_of(lane) + lane));
    let lens = || tasks.iter().map(|lanes| start_of(lanes.end) - start_of(lanes.start));
    indptr.slice()[lanes] = I::at(entries);
    let starts = parallel::split_mut(indptr.slice(), tasks.iter().map(ExactSizeIterator::len));
    let parts = parallel::split_mut(indices.slice(), lens())
        .zip(parallel::split_mut(products.slice(), lens()));
    parallel::for_each(
        tasks.iter().zip(starts).zip(parts),
        |((lanes, starts), (indices, products))| {
            let (first, mut done) = (start_of(lanes.start), 0);
            let (mut outer, mut inner) = (lanes.start / right.count(), lanes.start % right.count());
            for start in starts {
                *start = I::at(first + done);
                let (places, ys) =
                    (&right.indices[right.entries(inner)], &ys[right.entries(inner)]);
                for entry in left.entries(outer).take_while(|_| !places.is_empty()) {
                    let (corner, x) = (left.indices[entry].position() * b.places, xs[entry]);
                    let out = indices[done..].iter_mut().zip(&mut products[done..]);
                    for ((index, product), (place, &y)) in out.zip(places.iter().zip(ys)) {
                        (*index, *product) = (I::at(corner + place.position()), x * y);
                    }
                    done += places.len();
                }
                (outer, inner) =
                    if inner + 1 == right.count() { (outer + 1, 0) } else { (outer, inner + 1) };
            }
        },
    );
    Ok((Compressed::new(indptr.finish(), indices.finish(), a.places * b.places), products.finish()))
}

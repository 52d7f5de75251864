//! BSR × vector for small square blocks. A row of one would leave most of a vector empty, so each
//! cell of a block has a sum of its own.

use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::{Index, parallel};

use crate::cpu::{Lanes, Real};

/// The sides of the blocks that it serves.
pub(super) const SIDES: [usize; 4] = [2, 3, 4, 8];

pub(super) fn product<T: Real, I: Index>(
    lanes: Lanes<I>,
    side: usize,
    factors: [&[T]; 2],
    out: &mut [T],
) {
    let tasks = lanes.tasks(1 + side * side / 4);
    let parts = parallel::split_mut(out, tasks.iter().map(|run| run.len() * side));
    parallel::for_each(tasks.iter().zip(parts), |(run, out)| match side {
        2 => write::<T, I, 2>(lanes, run.start, factors, out),
        3 => write::<T, I, 3>(lanes, run.start, factors, out),
        4 => write::<T, I, 4>(lanes, run.start, factors, out),
        _ => write::<T, I, 8>(lanes, run.start, factors, out),
    });
}

fn write<T: Real, I: Index, const N: usize>(
    lanes: Lanes<I>,
    first: usize,
    [blocks, vector]: [&[T]; 2],
    out: &mut [T],
) {
    let (blocks, vector) =
        (blocks.as_chunks::<N>().0.as_chunks::<N>().0, vector.as_chunks::<N>().0);
    vectorize(
        #[inline(always)]
        move |isa| {
            for (lane, out) in (first..).zip(out.as_chunks_mut::<N>().0) {
                let (own, mut totals) = (lanes.entries(lane), [0.0; N]);
                let (blocks, places) = (&blocks[own.clone()], &lanes.indices[own]);
                for (blocks, places) in blocks.chunks(LONGEST_RUN).zip(places.chunks(LONGEST_RUN)) {
                    let mut sums = [[T::zero(); N]; N];
                    for (block, place) in blocks.iter().zip(places) {
                        let terms = vector[place.position()];
                        for row in 0..N {
                            for at in 0..N {
                                sums[row][at] =
                                    isa.mul_add(block[row][at], terms[at], sums[row][at]);
                            }
                        }
                    }
                    // Seeing how they are added up, the compiler would lay the sums out for that.
                    for (total, sums) in totals.iter_mut().zip(std::hint::black_box(sums)) {
                        *total += sums[1..].iter().fold(sums[0], |all, &sum| all + sum).to_total();
                    }
                }
                *out = totals.map(T::from_total);
            }
        },
    );
}

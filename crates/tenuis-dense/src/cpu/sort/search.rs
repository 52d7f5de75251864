//! Binary searches, many at a time.

use std::hint::select_unpredictable;

use tenuis_core::device::Flat;
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::tuning::{SEARCHES_AT_ONCE, SORT_COST};
use tenuis_core::{DType, Side, with_type};

pub(in crate::cpu) fn search_sorted(sorted: Flat, needles: Flat, side: Side, out: &mut [i64]) {
    let dtype = if sorted.dtype() == DType::Bool { DType::U8 } else { sorted.dtype() };
    parallel::for_each_rows(out, 1, SORT_COST, |first, out| {
        with_type!(dtype in [U8, I8, I16, I32, I64, F16, BF16, F32, F64], |T| {
            search::<T>(sorted.as_slice(), &needles.as_slice()[first..][..out.len()], side, out);
        });
    });
}

fn search<T: Copy + PartialOrd>(sorted: &[T], needles: &[T], side: Side, out: &mut [i64]) {
    match side {
        Side::Left => count_before(sorted, needles, out, |value, needle| value < needle),
        _ => count_before(sorted, needles, out, |value, needle| value <= needle),
    }
    let is_nan = |value: &T| value.partial_cmp(value).is_none();
    for (out, _) in out.iter_mut().zip(needles).filter(|(_, needle)| is_nan(needle)) {
        *out = sorted.partition_point(|value| side == Side::Right || !is_nan(value)) as i64;
    }
}

/// All searches take equally many steps. They take each together, so their loads overlap.
fn count_before<T: Copy>(
    sorted: &[T],
    needles: &[T],
    out: &mut [i64],
    is_before: impl Fn(T, T) -> bool,
) {
    out.fill(0);
    for (counts, needles) in out.chunks_mut(SEARCHES_AT_ONCE).zip(needles.chunks(SEARCHES_AT_ONCE))
    {
        // Each answer is one of so many, from the count so far on.
        let mut answers = sorted.len() + 1;
        while answers > 1 {
            let half = answers / 2;
            let probes = &sorted[half - 1..];
            for (count, &needle) in counts.iter_mut().zip(needles) {
                let is_later = is_before(probes[*count as usize], needle);
                *count = select_unpredictable(is_later, *count + half as i64, *count);
            }
            answers -= half;
        }
    }
}

//! Sorting and searching.

use tenuis_dense::prelude::*;
use tenuis_dense::{ErrorKind, c64};

use crate::plain::{Plain, for_each_position, order};
use crate::random::{Random, Values, cases};
use crate::{array, assert_fails, assert_gives, assert_near, counting};

/// For each place along `axis`, the position that a stable sort puts there.
fn sorting_positions(x: &Plain, axis: usize, descending: bool) -> Plain {
    let mut positions = Plain::from_fn(&x.shape, DType::I64, |_| 0.into());
    let step: usize = x.shape[axis + 1..].iter().product();
    for_each_position(&x.shape, |at| {
        if at[axis] == 0 {
            let mut lane: Vec<_> = x.lane(at, axis).into_iter().enumerate().collect();
            lane.sort_by(|a, b| if descending { order(b.1, a.1) } else { order(a.1, b.1) });
            for (place, (position, _)) in (x.place(at)..).step_by(step).zip(lane) {
                positions.values[place] = position.into();
            }
        }
    });
    positions
}

#[test]
fn sorts_are_stable_with_nan_last() {
    cases(30, |random| {
        let (shape, dtype) = (random.shape(1), random.real_dtype());
        let (x, axis) = (random.array(&shape, dtype, Values::Awkward), random.below(shape.len()));
        let (plain, positions) = (Plain::of(&x), x.argsort(axis as isize).unwrap());
        sorting_positions(&plain, axis, false).assert_equals(&positions);
        Plain::of(&x.gather(&positions, axis as isize).unwrap())
            .assert_equals(&x.sort(axis as isize).unwrap());
    });
}

#[test]
fn top_k_is_the_start_of_a_descending_sort() {
    cases(30, |random| {
        let (mut shape, dtype) = (random.shape(1), random.real_dtype());
        let (x, axis) = (random.array(&shape, dtype, Values::Awkward), random.below(shape.len()));
        let all = sorting_positions(&Plain::of(&x), axis, true);
        shape[axis] = random.len(shape[axis]);
        let (values, positions) = x.top_k(shape[axis], axis as isize).unwrap();
        Plain::from_fn(&shape, DType::I64, |at| all.at(at)).assert_equals(&positions);
        Plain::of(&x.gather(&positions, axis as isize).unwrap()).assert_equals(&values);
    });
}

#[test]
fn wide_keys_sort_by_all_their_bits() {
    let keys: Vec<i64> = (0..2000_i64).map(|n| n.wrapping_mul(0x5851_f42d_4c95_7f2d)).collect();
    let mut sorted = keys.clone();
    sorted.sort_unstable();
    assert_gives(array(keys).sort(0), sorted);
}

/// Floats that are all alike, few, sorted, wide apart, or so close that a packed key cannot tell
/// them apart. Some are zeros and NaNs of both signs.
fn hard_floats(random: &mut Random, len: usize) -> Vec<f64> {
    let (kind, has_odd_ones) = (random.below(6), random.one_in(2));
    let value = |at: usize| match kind {
        _ if has_odd_ones && random.one_in(50) => {
            random.pick(&[0.0, -0.0, f64::NAN, -f64::NAN, -1e300])
        }
        0 => 7.0,
        1 => random.below(3) as f64,
        2 => at.min(len - at) as f64,
        3 => 1.0 + random.below(len) as f64 * f64::EPSILON,
        _ => random.below(1 << 40) as f64 - 1e11,
    };
    (0..len).map(value).collect()
}

#[test]
fn rows_of_any_length_and_distribution_sort_as_the_standard_library_does() {
    cases(100, |random| {
        let longest = random.pick(&[40, 600, 600, 30_000]);
        let len = 1 + random.below(longest);
        let dtype = random.pick(&[DType::F32, DType::F64, DType::I32, DType::I64]);
        let x = array(hard_floats(random, len)).cast(dtype).unwrap();
        let plain = Plain::of(&x);
        let positions = x.argsort(0).unwrap();
        sorting_positions(&plain, 0, false).assert_equals(&positions);
        let bytes = |x: Result<Dense>| x.unwrap().flat().as_slice::<u8>().to_vec();
        assert!(bytes(x.sort(0)) == bytes(x.take(&positions, 0)));

        let (k, all) = (1 + random.len(len - 1), sorting_positions(&plain, 0, true));
        Plain::from_fn(&[k], DType::I64, |at| all.at(at)).assert_equals(&x.top_k(k, 0).unwrap().1);
    });
}

#[test]
fn unique_lists_and_counts_each_value() {
    cases(20, |random| {
        let (len, dtype) = (random.len(5000), random.real_dtype());
        let x = random.array(&[len], dtype, Values::Whole);
        let x = if dtype == DType::I64 && random.one_in(2) { &x * (1_i64 << 61) } else { x };
        let mut sorted = Plain::of(&x).values;
        sorted.sort_by(|&a, &b| order(a, b));
        let runs: Vec<_> = sorted.chunk_by(|&a, &b| order(a, b).is_eq()).collect();
        let unique = x.unique().unwrap();
        Plain::from_fn(&[runs.len()], dtype, |at| runs[at[0]][0]).assert_equals(&unique.values);
        Plain::from_fn(&[runs.len()], DType::I64, |at| runs[at[0]].len().into())
            .assert_equals(&unique.counts);
        assert_eq!(unique.values.take(&unique.inverse, 0).unwrap(), x);
    });
}

#[test]
fn searchsorted_counts_what_comes_before() {
    cases(20, |random| {
        let (len, count, dtype) = (random.len(100), random.len(3000), random.real_dtype());
        let sorted = random.array(&[len], dtype, Values::Awkward).sort(0).unwrap();
        let needles = random.array(&[count], dtype, Values::Awkward);
        let (haystack, wanted) = (Plain::of(&sorted), Plain::of(&needles));
        let side = random.pick(&[Side::Left, Side::Right]);
        let before = |at: &[usize]| {
            let orders = haystack.values.iter().map(|&value| order(value, wanted.at(at)));
            orders.filter(|o| o.is_lt() || (o.is_eq() && side == Side::Right)).count().into()
        };
        Plain::from_fn(&[count], DType::I64, before)
            .assert_equals(&sorted.searchsorted(&needles, side).unwrap());
    });
}

#[test]
fn unique_counts_all_nans_as_one() {
    let unique = array([[2.0, f64::NAN, 1.0], [2.0, f64::NAN, 2.0]]).unique().unwrap();
    assert_near(Ok(unique.values), [1.0, 2.0, f64::NAN]);
    assert_eq!(unique.inverse, array([[1_i64, 2, 0], [1, 2, 1]]));
    assert_eq!(unique.counts, array([1_i64, 3, 2]));
    assert_eq!(counting(&[0]).unique().unwrap().counts.shape(), [0]);
    assert_gives(Ok(array(7).unique().unwrap().values), [7]);
}

#[test]
fn what_cannot_be_sorted() {
    assert_fails(array([c64::I]).sort(0), ErrorKind::DType, "no order");
    assert_fails(counting(&[2]).top_k(3, 0), ErrorKind::Value, "k is 3");
    let matrix = counting(&[2, 2]);
    assert_fails(matrix.searchsorted(&matrix, Side::Left), ErrorKind::Shape, "not a vector");
}

#[test]
fn a_quantile_spans_a_gap_that_overflows() {
    let ends = array(vec![-f64::MAX, f64::MAX]);
    assert_gives(ends.quantile([0.0, 0.5, 1.0], 0), vec![-f64::MAX, 0.0, f64::MAX]);
}

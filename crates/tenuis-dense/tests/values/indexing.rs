//! Reading and writing at positions that arrays give.

use tenuis_dense::prelude::*;
use tenuis_dense::{ErrorKind, Scalar};

use crate::plain::{Plain, for_each_position, int, order, plus};
use crate::random::{Values, cases};
use crate::{array, assert_fails, assert_gives, counting};

/// `position` with an index, which may count from the end, on `axis`.
fn with_index(position: &[usize], axis: usize, index: Scalar, len: usize) -> Vec<usize> {
    let mut position = position.to_vec();
    position[axis] = int(index).rem_euclid(len as i64) as usize;
    position
}

#[test]
fn take_and_index_add_along_any_axis() {
    cases(60, |random| {
        let (taken_shape, dtype) = (random.shape(1), random.dtype());
        let (axis, mut shape) = (random.below(taken_shape.len()), taken_shape.clone());
        shape[axis] = 1 + random.len(taken_shape[axis]);
        let x = random.array(&shape, dtype, Values::Whole);
        let indices = random.indices(&[taken_shape[axis]], shape[axis]);
        let (mut plain, listed) = (Plain::of(&x), Plain::of(&indices).values);
        let source = |at: &[usize]| with_index(at, axis, listed[at[axis]], shape[axis]);
        Plain::from_fn(&taken_shape, dtype, |at| plain.at(&source(at)))
            .assert_equals(&x.take(&indices, axis as isize).unwrap());

        let values = random.array(&taken_shape, dtype, Values::Whole);
        let added = Plain::of(&values);
        for_each_position(&taken_shape, |at| {
            let place = plain.place(&source(at));
            plain.values[place] = plus(plain.values[place], added.at(at));
        });
        Plain::from_fn(&shape, dtype, |at| plain.at(at))
            .assert_equals(&x.index_add(&indices, &values, axis as isize).unwrap());
    });
}

#[test]
fn wide_rows_are_added_by_several_tasks() {
    cases(1, |random| {
        let (indices, values) = (
            random.indices(&[9000], 101),
            random.contiguous(&[9000, 17], DType::F32, Values::Whole),
        );
        let (mut totals, added) =
            (Plain::from_fn(&[101, 17], DType::F32, |_| 0.into()), Plain::of(&values));
        let listed = Plain::of(&indices).values;
        for_each_position(&added.shape, |at| {
            let place = totals.place(&with_index(at, 0, listed[at[0]], 101));
            totals.values[place] = plus(totals.values[place], added.at(at));
        });
        let zeros = Dense::zeros([101, 17], DType::F32).unwrap();
        totals.assert_equals(&zeros.index_add(&indices, &values, 0).unwrap());
    });
}

#[test]
fn gather_and_scatter_add_along_any_axis() {
    cases(25, |random| {
        let (gathered_shape, dtype) = (random.shape(1), random.dtype());
        let (axis, mut shape) = (random.below(gathered_shape.len()), gathered_shape.clone());
        shape[axis] = 1 + random.len(gathered_shape[axis]);
        let x = random.array(&shape, dtype, Values::Whole);
        let indices = random.indices(&gathered_shape, shape[axis]);
        let (mut plain, listed) = (Plain::of(&x), Plain::of(&indices));
        let source = |at: &[usize]| with_index(at, axis, listed.at(at), shape[axis]);
        let gathered = Plain::from_fn(&gathered_shape, dtype, |at| plain.at(&source(at)));
        let values = x.gather(&indices, axis as isize).unwrap();
        gathered.assert_equals(&values);

        for_each_position(&gathered_shape, |at| {
            let place = plain.place(&source(at));
            plain.values[place] = plus(plain.values[place], gathered.at(at));
        });
        Plain::from_fn(&shape, dtype, |at| plain.at(at))
            .assert_equals(&x.scatter_add(&indices, &values, axis as isize).unwrap());
    });
}

#[test]
fn segments_in_any_order() {
    cases(30, |random| {
        let (rows, width, count) = (random.len(1100), random.len(70), 1 + random.len(40));
        let dtype = random.real_dtype();
        let x = random.array(&[rows, width], dtype, Values::Whole);
        let ids: Vec<usize> = (0..rows).map(|_| random.below(count)).collect();
        let plain = Plain::of(&x);
        let group = |at: &[usize]| -> Vec<Scalar> {
            (0..rows).filter(|&row| ids[row] == at[0]).map(|row| plain.at(&[row, at[1]])).collect()
        };
        let expect = |dtype, fold: &dyn Fn(Scalar, Scalar) -> Scalar| {
            let folded = |at: &[usize]| group(at).into_iter().reduce(fold).unwrap_or(0.into());
            Plain::from_fn(&[count, width], dtype, folded)
        };
        expect(if dtype.is_float() { dtype } else { DType::I64 }, &plus)
            .assert_equals(&x.segment_sum(&ids, count).unwrap());
        expect(dtype, &|a, b| std::cmp::max_by(a, b, |&a, &b| order(a, b)))
            .assert_equals(&x.segment_max(&ids, count).unwrap());
        expect(dtype, &|a, b| std::cmp::min_by(a, b, |&a, &b| order(a, b)))
            .assert_equals(&x.segment_min(&ids, count).unwrap());
    });
}

#[test]
fn the_mean_of_an_empty_segment_is_zero() {
    let rows = array([[1.0, 2.0], [3.0, 6.0], [5.0, 5.0]]);
    assert_gives(rows.segment_mean([0, 0, 2], 4), [[2.0, 4.0], [0.0, 0.0], [5.0, 5.0], [0.0, 0.0]]);
}

#[test]
fn nonzero_lists_positions_in_row_major_order() {
    cases(20, |random| {
        let (shape, dtype) = (random.shape(0), random.dtype());
        let x = random.array(&shape, dtype, Values::Awkward);
        let (plain, mut found) = (Plain::of(&x), Vec::new());
        for_each_position(&shape, |at| {
            found.extend((!plain.at(at).is_zero()).then(|| at.to_vec()));
        });
        Plain::from_fn(&[found.len(), shape.len()], DType::I64, |at| found[at[0]][at[1]].into())
            .assert_equals(&x.nonzero().unwrap());
    });
}

#[test]
fn nonzero_at_any_density() {
    cases(8, |random| {
        let (len, spacing) = (random.below(150_000), random.pick(&[2, 12, 300]));
        let flags: Vec<_> = (0..len).map(|_| random.one_in(spacing)).collect();
        let found: Vec<_> = (0..len as i64).filter(|&at| flags[at as usize]).collect();
        assert_eq!(Dense::from(flags).nonzero().unwrap().to_vec::<i64>().unwrap(), found);
    });
}

#[test]
fn masks() {
    let x = counting(&[2, 2]);
    assert_gives(x.masked_select(&x.greater(0).unwrap()), [1, 2, 3]);
    assert_gives(x.masked_select(&array([false, true])), [[2, 3]]);
    assert_gives(x.compress(&array([false, true]), 1), [[1], [3]]);
    assert_fails(x.compress(&array([true]), 1), ErrorKind::Shape, "not [2]");
    assert_gives(x.masked_fill(&array([false, true]), -1), [[0, -1], [2, -1]]);
    assert_fails(x.masked_select(&array([true])), ErrorKind::Shape, "leading axes");
    assert_fails(x.take(&array([true]), 0), ErrorKind::DType, "masked_select");
}

#[test]
fn one_hot_and_indices_of_several_axes() {
    assert_gives(array([2, 0]).one_hot(3), [[false, false, true], [true, false, false]]);
    assert_gives(array([10, 20, 30]).take(&array([[0_u8], [2]]), 0), [[10], [30]]);
    assert_gives(counting(&[2, 2]).take(&array(-1), 1), [1, 3]);
}

#[test]
fn indices_out_of_range() {
    let (x, index) = (counting(&[3, 2]), ErrorKind::Index);
    assert_fails(x.take([0, 3], 0), index, "take: index 3 is out of range for an axis of length 3");
    assert_fails(x.take([i64::MIN], 0), index, "index -9223372036854775808");
    assert_fails(x.take([-2, 1, -3, 2], 1), index, "index -3");
    assert_fails(counting(&[0]).take([0], 0), index, "length 0");
    assert_fails(counting(&[0, 2]).take([2], 1), index, "index 2");
    assert_fails(counting(&[0, 2]).take([0], 0), index, "length 0");
    assert_fails(counting(&[3, 0]).take([3], 0), index, "index 3");
    assert_fails(x.index_add([-4], &counting(&[1, 2]), 0), index, "index -4");
    assert_fails(x.gather(&array([[2]]), 1), index, "gather: index 2");
    assert_fails(x.segment_sum([0, -1, 0], 2), index, "segment_sum: index -1");
    assert_fails(array([3]).one_hot(3), index, "one_hot: index 3");
}

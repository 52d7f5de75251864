//! Reductions, scans and softmax.

use tenuis_core::backend::ReduceOp;
use tenuis_dense::prelude::*;
use tenuis_dense::{ErrorKind, Scalar, c128, f16};

use crate::plain::{Plain, float, for_each_position, order, plus, times};
use crate::random::{Values, cases};
use crate::{array, assert_fails, assert_gives, assert_near, counting};

fn combine(op: ReduceOp, total: Option<Scalar>, value: Scalar) -> Scalar {
    let Some(total) = total.or(op.identity()) else { return value };
    match op {
        ReduceOp::Sum => plus(total, value),
        ReduceOp::Prod => times(total, value),
        ReduceOp::Any => (!total.is_zero() || !value.is_zero()).into(),
        ReduceOp::All => (!total.is_zero() && !value.is_zero()).into(),
        _ if float(total).is_nan() => total,
        ReduceOp::Max if float(value) <= float(total) => total,
        ReduceOp::Min if float(value) >= float(total) => total,
        _ => value,
    }
}

#[test]
fn every_reduction_over_any_axes() {
    cases(250, |random| {
        let op = if random.one_in(3) { ReduceOp::Sum } else { random.pick(ReduceOp::ALL) };
        let (shape, dtype) = (random.shape(0), random.dtype());
        let Ok(promotion) = op.promote(dtype) else { return };
        let values = match op {
            ReduceOp::Sum => Values::Whole,
            ReduceOp::Prod => Values::Units,
            _ => Values::Awkward,
        };
        let x = random.array(&shape, dtype, values);
        let axes: Vec<isize> = (0..shape.len() as isize).filter(|_| random.one_in(2)).collect();
        let mut kept = shape.clone();
        axes.iter().for_each(|&axis| kept[axis as usize] = 1);

        let is_impossible = op.identity().is_none() && axes.iter().any(|&a| shape[a as usize] == 0);
        let axes = keepdims(axes);
        let got = match op {
            ReduceOp::Sum => x.sum(axes),
            ReduceOp::Prod => x.prod(axes),
            ReduceOp::Max => x.max(axes),
            ReduceOp::Min => x.min(axes),
            ReduceOp::Any => x.any(axes),
            ReduceOp::All => x.all(axes),
        };
        if is_impossible {
            return assert_fails(got, ErrorKind::Empty, "no elements");
        }
        let (plain, results) = (Plain::of(&x), Plain::from_fn(&kept, dtype, |_| 0.into()));
        let mut totals = vec![op.identity(); results.values.len()];
        for_each_position(&shape, |at| {
            let total = &mut totals[results.place(at)];
            *total = Some(combine(op, *total, plain.at(at)));
        });
        Plain::from_fn(&kept, promotion.result, |at| totals[results.place(at)].unwrap())
            .assert_equals(&got.unwrap());
    });
}

#[test]
fn a_row_has_the_same_sum_among_others_as_alone() {
    cases(12, |random| {
        let (rows, len) = (random.pick(&[7, 8, 65, 130]), random.pick(&[1, 31, 32, 64, 300]));
        let dtype = random.pick(&[DType::F16, DType::BF16, DType::F32, DType::F64]);
        let x = random.contiguous(&[rows, len], dtype, Values::Whole).sin().unwrap();
        let alone: Vec<_> =
            (0..rows).map(|row| x.select(row, 0).unwrap().sum(0).unwrap()).collect();
        assert_eq!(x.sum(1).unwrap(), Dense::stack(&alone, 0).unwrap());
    });
}

#[test]
fn a_large_view_with_gaps_is_reduced_as_its_copy_is() {
    cases(3, |random| {
        let dtype = random.pick(&[DType::BF16, DType::F32, DType::I16]);
        let x = random.contiguous(&[1001, 5, 66], dtype, Values::Whole);
        let x = x.slice(s![..;-1, .., ..;2]).unwrap();
        let copy = x.contiguous().unwrap();
        assert_eq!(x.sum(2).unwrap(), copy.sum(2).unwrap());
        assert_eq!(x.sum([1, 2]).unwrap(), copy.sum([1, 2]).unwrap());
        assert_eq!(x.max(keepdims(1)).unwrap(), copy.max(keepdims(1)).unwrap());
    });
}

#[test]
fn extremes_are_found_wherever_they_lie() {
    cases(60, |random| {
        let (shape, dtype) = (random.shape(1), random.real_dtype());
        let axis = random.below(shape.len());
        let values = random.pick(&[Values::Whole, Values::Awkward]);
        let x = random.array(&shape, dtype, values);
        if shape[axis] == 0 {
            return assert_fails(x.argmax(axis as isize), ErrorKind::Empty, "argmax");
        }
        let (plain, mut kept) = (Plain::of(&x), shape.clone());
        kept[axis] = 1;
        for (sign, got) in
            [(1.0, x.argmax(keepdims(axis as isize))), (-1.0, x.argmin(keepdims(axis as isize)))]
        {
            let first_extreme = |at: &[usize]| {
                let lane = plain.lane(at, axis);
                let signed = |position: usize| Scalar::from(sign * float(lane[position]));
                (0..lane.len()).rev().max_by(|&a, &b| order(signed(a), signed(b))).unwrap().into()
            };
            Plain::from_fn(&kept, DType::I64, first_extreme).assert_equals(&got.unwrap());
        }
    });
}

#[test]
fn running_sums_and_products() {
    cases(60, |random| {
        let (shape, dtype) = (random.shape(1), random.dtype());
        let (axis, op) = (random.below(shape.len()), random.pick(&[ReduceOp::Sum, ReduceOp::Prod]));
        let x = random.array(&shape, dtype, Values::Units);
        let mut totals = Plain::of(&x);
        let step: usize = shape[axis + 1..].iter().product();
        for_each_position(&shape, |at| {
            let place = totals.place(at);
            let before = (at[axis] > 0).then(|| totals.values[place - step]);
            totals.values[place] = combine(op, before, totals.values[place]);
        });
        let got =
            if op == ReduceOp::Sum { x.cumsum(axis as isize) } else { x.cumprod(axis as isize) };
        Plain::from_fn(&shape, op.promote(dtype).unwrap().result, |at| totals.at(at))
            .assert_equals(&got.unwrap());
    });
}

#[test]
fn softmax_along_any_axis() {
    cases(60, |random| {
        let (shape, dtype) = (random.shape(1), random.real_dtype());
        let axis = if random.one_in(2) { shape.len() - 1 } else { random.below(shape.len()) };
        let values = random.pick(&[Values::Whole, Values::Awkward]);
        let x = random.array(&shape, dtype, values);
        let (plain, mut kept) = (Plain::of(&x), shape.clone());
        kept[axis] = 1;
        let log_totals = Plain::from_fn(&kept, DType::F64, |at| {
            let total: f64 = plain.lane(at, axis).into_iter().map(|x| float(x).exp()).sum();
            if total.is_finite() { total.ln() } else { f64::NAN }.into()
        });
        let log = |at: &[usize]| float(plain.at(at)) - float(log_totals.at(at));
        Plain::from_fn(&shape, dtype.inexact(), |at| log(at).into())
            .assert_close(&x.log_softmax(axis as isize).unwrap());
        Plain::from_fn(&shape, dtype.inexact(), |at| log(at).exp().into())
            .assert_close(&x.softmax(axis as isize).unwrap());
    });
}

#[test]
fn rolling_sums_of_any_window() {
    cases(30, |random| {
        let (shape, dtype) = ([random.len(4), 1 + random.len(60), random.len(4)], random.dtype());
        let (x, window) = (random.array(&shape, dtype, Values::Whole), 1 + random.below(shape[1]));
        let (plain, dtype) = (Plain::of(&x), ReduceOp::Sum.promote(dtype).unwrap().result);
        let sum = |at: &[usize]| {
            plain.lane(at, 1)[at[1]..][..window].iter().fold(0.into(), |a, &b| plus(a, b))
        };
        Plain::from_fn(&[shape[0], shape[1] - window + 1, shape[2]], dtype, sum)
            .assert_equals(&x.rolling_sum(window, 1).unwrap());
    });
}

#[test]
fn a_huge_value_leaves_no_trace_in_later_windows() {
    assert_near(
        array([1e20, 1.0, 3.0, f64::NAN, 5.0, 7.0]).rolling_mean(2, 0),
        [5e19, 2.0, f64::NAN, f64::NAN, 6.0],
    );
    assert_fails(counting(&[3]).rolling_sum(4, 0), ErrorKind::Value, "not 1 to 3");
}

#[test]
fn sums_are_pairwise() {
    const COUNT: usize = 1 << 25;
    let ones = Dense::ones([COUNT], DType::F32).unwrap();
    assert_gives(ones.sum(..), COUNT as f32);
    assert_gives(ones.mean(..), 1.0_f32);
    let tenths = Dense::full([1 << 21, 2], 0.1, DType::F32).unwrap();
    assert_near(tenths.sum(0), [209_715.2_f32; 2]);
}

#[test]
fn halves_accumulate_in_f32() {
    let ones = Dense::ones([4096], DType::F16).unwrap();
    assert_gives(ones.sum(..), f16::from_f32(4096.0));
    assert_gives((ones * 100).mean(..), f16::from_f32(100.0));
}

#[test]
fn statistics() {
    let x = array([[1.0, 2.0, 6.0], [3.0, 3.0, 3.0]]);
    assert_near(x.mean(1), [3.0, 3.0]);
    assert_near(x.var(1, 0), [14.0 / 3.0, 0.0]);
    assert_near(x.std(keepdims(1), 1), [[7.0_f64.sqrt()], [0.0]]);
    assert_near((&x + 1e8).var(1, 1), [7.0, 0.0]);
    assert_near(array([1, 2]).mean(..), 1.5_f32);
    assert_near(array([c128::I, -c128::I]).var(.., 0), 1.0);
    assert_near(counting(&[0]).mean(..), f32::NAN);
    assert_near(array([1.0]).var(.., 1), f64::NAN);
    assert_gives(array([[0, 5], [2, 1]]).count_nonzero(0), [1_i64, 2]);
}

#[test]
fn norms() {
    let x = array([3.0, 0.0, -4.0]);
    let norms = [(0.0, 2.0), (1.0, 7.0), (2.0, 5.0), (3.0, 91.0_f64.cbrt()), (-1.0, 0.0)];
    for (p, norm) in norms.into_iter().chain([(f64::INFINITY, 4.0), (f64::NEG_INFINITY, 0.0)]) {
        assert_near(x.norm(p, ..), norm);
    }
    assert_near(array([[c128::new(3.0, 4.0)], [c128::ZERO]]).norm(2.0, 1), [5.0, 0.0]);
}

#[test]
fn logsumexp_neither_overflows_nor_invents_nan() {
    let never = f64::NEG_INFINITY;
    let x = array([[1000.0, 1000.0], [never, never], [f64::INFINITY, 0.0]]);
    assert_near(x.logsumexp(1), [1000.0 + 2.0_f64.ln(), never, f64::INFINITY]);
    assert_near(counting(&[0]).logsumexp(..), never as f32);
}

#[test]
fn the_first_of_equal_extremes_wins() {
    assert_gives(array([0, -2, 0, 0]).argmax(..), 0_i64);
    assert_gives(array([[7, 2], [5, 0]]).argmin(..), 3_i64);
}

#[test]
fn bad_axes() {
    let x = counting(&[2, 3]);
    assert_fails(x.sum(2), ErrorKind::Axis, "sum: axis 2 is out of range for 2 axes");
    assert_fails(x.mean([1, -1]), ErrorKind::Axis, "twice");
    assert_fails(x.argmax([0, 1]), ErrorKind::Axis, "one axis");
    assert_fails(array(1.0).softmax(0), ErrorKind::Axis, "softmax");
}

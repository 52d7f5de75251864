//! Each fused kernel against the definition of its composite.

use tenuis_dense::UnaryOp;
use tenuis_dense::backend::composite::{Attribute, Composite};
use tenuis_dense::prelude::*;

use crate::plain::Plain;
use crate::random::{Random, Values, cases};

/// The composite with this key, and with random attributes for an operand of this rank.
fn composite(key: &str, rank: usize, random: &mut Random) -> Composite {
    use UnaryOp::{Gelu, Relu, Sigmoid, Silu, Softplus, Tanh};
    let mut op = Composite::with_key(key).unwrap();
    for (_, attribute) in op.attributes() {
        match attribute {
            Attribute::Flag(flag) => *flag = random.one_in(2),
            Attribute::Count(count) => *count = random.below(2),
            Attribute::Real(delta) if key.starts_with("distance") => {
                *delta = random.pick(&[0.0, 1.5]);
            }
            Attribute::Real(eps) => *eps = random.pick(&[1e-5, 0.5]),
            Attribute::Axes(axes) if key == "logsumexp" => axes.push(rank - 1),
            Attribute::Axes(axes) => axes.extend((0..rank).filter(|_| random.one_in(2))),
            Attribute::Function(function) => {
                *function = random.pick(&[Relu, Sigmoid, Tanh, Softplus, Silu, Gelu]);
            }
        }
    }
    op
}

/// An array of any layout, whose values are not round.
fn operand(shape: &[usize], dtype: DType, random: &mut Random) -> Dense {
    let whole = random.array(shape, dtype, Values::Whole);
    if random.one_in(3) { whole } else { whole * 0.7 + 0.1 }
}

/// `operands` makes the rest from the first. Gives up only on values that a kernel may decline.
fn check(key: &str, operands: impl Fn(&Composite, &Dense, &mut Random) -> Vec<Dense>) {
    let mut fused_cases = 0;
    cases(25, |random| {
        let (shape, dtype) = (random.shape(1), random.pick(&[DType::F32, DType::F64]));
        let (mut op, mut x) = (composite(key, shape.len(), random), operand(&shape, dtype, random));
        let is_awkward = random.one_in(5);
        if is_awkward {
            x = random.array(&shape, dtype, Values::Awkward);
        }
        let all = [vec![x.clone()], operands(&op, &x, random)].concat();
        let all = Vec::from_iter(&all);
        let Some(fused) = op.fused(&all).unwrap() else {
            return assert!(is_awkward || shape.contains(&0), "{:?} declines", op.attributes());
        };
        fused_cases += 1;
        let tolerance = if dtype == DType::F32 { 2e-5 } else { 1e-12 };
        for (got, due) in fused.iter().zip(op.define(&all).unwrap()) {
            assert_eq!((got.shape(), got.dtype()), (due.shape(), due.dtype()), "{op:?}");
            let [got, due] = [got, &due].map(|x| x.to_vec::<f64>().unwrap());
            let size = due.iter().filter(|x| x.is_finite()).fold(1.0, |size, x| x.abs().max(size));
            // A sum of many terms of either sign is only as exact as they are.
            let slack = tolerance * size * (x.size().unwrap() as f64).sqrt().max(30.0) / 30.0;
            for (got, due) in got.into_iter().zip(due) {
                let is_near = got == due || (got - due).abs() <= slack;
                assert!(is_near || (got.is_nan() && due.is_nan()), "{op:?}: {got} is not {due}");
            }
        }
    });
    assert!(fused_cases >= 10, "the kernel of {key} ran {fused_cases} times");
}

fn like(x: &Dense, shape: &[usize], random: &mut Random) -> Dense {
    operand(shape, x.dtype(), random)
}

fn rows(x: &Dense) -> &[usize] {
    &x.shape()[..x.ndim() - 1]
}

fn row(x: &Dense) -> &[usize] {
    &x.shape()[x.ndim() - 1..]
}

fn labels(x: &Dense, random: &mut Random) -> Dense {
    Dense::from_fn(rows(x), |_| random.below(row(x)[0].max(1)) as i64).unwrap()
}

fn targets(x: &Dense, random: &mut Random) -> Dense {
    (random.array(x.shape(), x.dtype(), Values::Whole) / 2).clamp(0, 1).unwrap()
}

#[test]
fn softmax() {
    check("softmax", |_, _, _| vec![]);
    check("logsumexp", |_, _, _| vec![]);
    check("softmax_gradient", |_, x, random| vec![like(x, x.shape(), random)]);
}

#[test]
fn moments() {
    check("moment", |_, _, _| vec![]);
    check("moment_gradient", |op, x, random| {
        let (mut op, mut shape) = (op.clone(), x.shape().to_vec());
        for (_, attribute) in op.attributes() {
            if let Attribute::Axes(axes) = attribute {
                axes.iter().for_each(|&axis| shape[axis] = 1);
            }
        }
        vec![like(x, &shape, random)]
    });
}

#[test]
fn layer_norm() {
    check("layer_norm", |_, x, random| vec![like(x, row(x), random), like(x, row(x), random)]);
    check("layer_norm_gradient", |_, x, random| {
        vec![like(x, row(x), random), like(x, x.shape(), random)]
    });
}

#[test]
fn cross_entropies() {
    check("cross_entropy", |_, x, random| vec![labels(x, random)]);
    check("cross_entropy_gradient", |_, x, random| {
        vec![labels(x, random), like(x, rows(x), random)]
    });
    check("binary_cross_entropy_with_logits", |_, x, random| vec![targets(x, random)]);
    check("binary_cross_entropy_gradient", |op, x, random| {
        let is_each = matches!(op.clone().attributes()[0].1, Attribute::Flag(true));
        vec![targets(x, random), like(x, if is_each { x.shape() } else { &[] }, random)]
    });
}

#[test]
fn distances() {
    check("distance", |_, x, random| vec![like(x, x.shape(), random)]);
    check("distance_gradient", |op, x, random| {
        let is_each = matches!(op.clone().attributes()[2].1, Attribute::Flag(true));
        vec![like(x, x.shape(), random), like(x, if is_each { x.shape() } else { &[] }, random)]
    });
}

#[test]
fn activations() {
    check("activation_gradient", |_, g, random| {
        vec![random.array(g.shape(), g.dtype(), Values::Awkward)]
    });
}

/// For operands whose results are exact.
fn assert_as_defined(key: &str, counts: &[usize], operands: &[&Dense], random: &mut Random) {
    let (mut op, mut counts) = (composite(key, 0, random), counts.iter());
    for (_, attribute) in op.attributes() {
        if let Attribute::Count(count) = attribute {
            *count = *counts.next().unwrap();
        }
    }
    let fused = op.fused(operands).unwrap().expect("the kernel takes these");
    Plain::of(&op.define(operands).unwrap()[0]).assert_equals(&fused[0]);
}

#[test]
fn rolling_sums_and_segment_extremes() {
    cases(40, |random| {
        let shape: Vec<_> = random.shape(1).into_iter().map(|len| len.max(1)).collect();
        let (axis, dtype) = (random.below(shape.len()), random.pick(&[DType::F32, DType::F64]));
        let (x, window) =
            (random.array(&shape, dtype, Values::Awkward), 1 + random.len(shape[axis] - 1));
        assert_as_defined("rolling_sum", &[window, axis], &[&x], random);

        let count = 1 + random.len(shape[0]);
        let ids = Dense::from_fn(shape[0], |_| random.below(count) as i64).unwrap();
        assert_as_defined("segment_extreme", &[count], &[&x, &ids], random);
    });
}

//! The kernels of attention and of the contrastive loss against their definitions.

use tenuis_dense::ErrorKind;
use tenuis_dense::backend::composite::{Attention, Composite};
use tenuis_dense::prelude::*;

use crate::assert_fails;
use crate::random::{Random, Values, cases};

fn operand(shape: &[usize], dtype: DType, random: &mut Random) -> Dense {
    let whole = random.array(shape, dtype, Values::Whole);
    if random.one_in(2) { whole } else { whole * 0.3 + 0.1 }
}

/// The composite that gives the gradients of `op`.
fn gradient_of(op: &Composite) -> Composite {
    use tenuis_dense::backend::composite::Attribute::{Count, Flag, Real};
    let mut gradient = Composite::with_key(&format!("{}_gradient", op.rules().key())).unwrap();
    for pair in gradient.attributes().into_iter().zip(op.clone().attributes()) {
        match (pair.0.1, pair.1.1) {
            (Flag(to), Flag(from)) => *to = *from,
            (Count(to), Count(from)) => *to = *from,
            (Real(to), Real(from)) => *to = *from,
            _ => unreachable!("they have the same attributes"),
        }
    }
    gradient
}

/// Compares the kernel with the definition in `f64`, and gives the first result.
fn compare(op: &Composite, operands: &[Dense], tolerance: f64) -> Dense {
    let given = Vec::from_iter(operands);
    let results = match op.fused(&given).unwrap() {
        Some(results) => results,
        None if operands.iter().any(|x| x.shape().contains(&0)) => op.define(&given).unwrap(),
        None => panic!("{op:?} declines"),
    };
    let wide =
        |x: &Dense| if x.dtype().is_float() { x.cast(DType::F64).unwrap() } else { x.clone() };
    let wide = Vec::from_iter(operands.iter().map(wide));
    for (got, due) in results.iter().zip(op.define(&Vec::from_iter(&wide)).unwrap()) {
        assert_eq!((got.shape(), got.dtype()), (due.shape(), operands[0].dtype()), "{op:?}");
        let [got, due] = [got, &due].map(|x| x.to_vec::<f64>().unwrap());
        let slack = tolerance * due.iter().fold(1.0, |size, x| x.abs().max(size));
        for (got, due) in got.into_iter().zip(due) {
            assert!((got - due).abs() <= slack, "{op:?}: {got} is not {due}");
        }
    }
    results[0].clone()
}

fn compare_both_ways(op: Composite, mut operands: Vec<Dense>, random: &mut Random) {
    let dtype = operands[0].dtype();
    let tolerance = if dtype == DType::F32 { 1e-4 } else { 1e-11 };
    let result = compare(&op, &operands, tolerance);
    operands.push(operand(result.shape(), dtype, random));
    compare(&gradient_of(&op), &operands, tolerance);
}

fn offsets(lens: &[usize]) -> Dense {
    let lens = Vec::from_iter([0].iter().chain(lens).map(|&len| len as i64));
    Dense::from(lens).cumsum(0).unwrap()
}

#[test]
fn attention() {
    cases(40, |random| {
        let (dtype, packed) = (random.pick(&[DType::F32, DType::F64]), random.one_in(3));
        let batch = Vec::from_iter((0..random.below(3)).map(|_| 1 + random.below(2)));
        let count = if packed { random.below(5) } else { 1 };
        let lens = [128, 256].map(|most| Vec::from_iter((0..count).map(|_| random.len(most))));
        let [n, m] = lens.each_ref().map(|lens| lens.iter().sum());
        let (depth, width) = (random.len(32), random.len(64));
        let op = Attention {
            scale: random.pick(&[0.1, -0.05, 0.0]),
            causal: random.one_in(2),
            masked: !packed && random.one_in(2),
            packed,
            longest: lens.each_ref().map(|lens| lens.iter().copied().max().unwrap_or(0)),
            dropout: random.pick(&[0.0, 0.0, 0.3, 0.6, 1.0]),
        };
        let shape = |last: &[usize]| [&batch, last].concat();
        let mut operands = Vec::from(
            [[n, depth], [m, depth], [m, width]].map(|it| operand(&shape(&it), dtype, random)),
        );
        if op.masked {
            let some = shape(&[n, m]).into_iter().map(|len| if random.one_in(3) { 1 } else { len });
            let some = Vec::from_iter(some);
            operands.push(random.array(&some, DType::Bool, Values::Whole));
        }
        if packed {
            operands.extend(lens.iter().map(|lens| offsets(lens)));
        }
        if op.dropout > 0.0 {
            let mut seeds =
                |len| Dense::from_fn(shape(&[len]), |_| random.below(usize::MAX) as i32);
            operands.extend([seeds(n).unwrap(), seeds(m).unwrap()]);
        }
        compare_both_ways(op.into(), operands, random);
    });
}

#[test]
fn contrastive_loss() {
    cases(25, |random| {
        let dtype = random.pick(&[DType::F32, DType::F64]);
        let (n, m, depth) = (random.len(256), random.len(1024), random.len(32));
        let shapes: [&[usize]; 4] = [&[n, depth], &[m, depth], &[n], &[m]];
        let mut operands = Vec::from(shapes.map(|shape| operand(shape, dtype, random)));
        operands[0] = &operands[0] * 0.1;
        operands.extend([n, m].map(|len| random.array(&[len], DType::I64, Values::Whole)));
        compare_both_ways(Composite::with_key("contrastive_loss").unwrap(), operands, random);
    });
}

#[test]
fn sums_over_many_keys_or_queries_do_not_drift() {
    let op = Composite::from(Attention { scale: 1.0, ..Attention::default() });
    let rows = |len: usize| Dense::full([len, 1], 0.1, DType::F32).unwrap();
    let (few, many) = (rows(1), rows(300_000));
    compare(&op, &[few.clone(), many.clone(), &many * 11], 1e-5);
    compare(&gradient_of(&op), &[many.clone(), few.clone(), few, many], 1e-5);
}

#[test]
fn offsets_are_checked() {
    let op = Attention { packed: true, longest: [2, 2], ..Attention::default() };
    let (x, right) = (Dense::ones([4, 2], DType::F32).unwrap(), offsets(&[2, 1, 1]));
    for wrong in [[0, 3, 4, 4], [0, 2, 1, 4], [1, 2, 3, 4], [0, 1, 2, 3], [0, i64::MIN, -1, 4]] {
        let operands = [&x, &x, &x, &right, &Dense::new(wrong).unwrap()];
        let result = tenuis_dense::backend::apply_composite(op.clone(), &operands);
        assert_fails(result, ErrorKind::Value, "do not rise from 0 to 4 in steps of at most 2");
    }
}

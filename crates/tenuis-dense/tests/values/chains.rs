//! Fused chains, against their primitives run one by one.

use tenuis_dense::internal::{Backend, Chain, Primitive, Source, Step};
use tenuis_dense::prelude::*;
use tenuis_dense::{BinaryOp, ErrorKind, UnaryOp};

use crate::assert_fails;
use crate::plain::Plain;
use crate::prepared::{elementwise, run};
use crate::random::{Random, Values, cases};

/// Random steps over the inputs, and the result of the last.
fn steps(random: &mut Random, inputs: &[Dense]) -> Option<(Vec<Step>, Dense)> {
    let (mut steps, mut results) = (Vec::<Step>::new(), Vec::<Dense>::new());
    let (mut precision, most) = (DType::Bool, 1 + random.below(Chain::MOST_STEPS));
    for _ in 0..4 * most {
        let (op, count) = elementwise(random);
        let source = |_| match random.below(3) {
            0 if !steps.is_empty() => Source::Step(steps.len() - 1),
            1 if !steps.is_empty() => Source::Step(random.below(steps.len())),
            _ => Source::Input(random.below(inputs.len())),
        };
        let sources: Vec<_> = (0..count).map(source).collect();
        let value = |source: &Source| match *source {
            Source::Input(input) => &inputs[input],
            Source::Step(step) => &results[step],
        };
        let operands: Vec<_> = sources.iter().map(value).collect();
        let dtypes: Vec<_> = operands.iter().map(|x| x.dtype()).collect();
        let own = Chain::precision(&op, &dtypes);
        let Some(common) = own.and_then(|own| Chain::common_precision(precision, own)) else {
            continue;
        };
        if let (true, Ok(result)) = (steps.len() < most, Dense::apply(op.clone(), &operands)) {
            precision = common;
            steps.push((op, sources.into()));
            results.push(result);
        }
    }
    Some((steps, results.pop()?))
}

#[test]
fn a_chain_gives_what_its_steps_give() {
    let mut tried = 0;
    cases(50, |random| {
        let (shape, usual) = (random.shape(0), random.real_dtype().inexact());
        let input = |position| {
            let shape = if position == 0 { shape.clone() } else { random.part_of(&shape) };
            let dtype = if random.one_in(3) { random.real_dtype() } else { usual };
            random.array(&shape, dtype, Values::Awkward)
        };
        let inputs: Vec<_> = (0..1 + shape.iter().sum::<usize>() % 8).map(input).collect();
        let Some((steps, expected)) = steps(random, &inputs) else { return };
        let expected = Plain::of(&expected.broadcast_to(&shape[..]).unwrap());
        let dtypes: Vec<_> = inputs.iter().map(Dense::dtype).collect();
        let (chain, inputs) = (Chain::new(&dtypes, steps).unwrap(), Vec::from_iter(&inputs));

        let result = chain.apply(&inputs).unwrap();
        expected.assert_equals(&result);
        let own = inputs[0].copied(dtypes[0]).unwrap();
        expected.assert_equals(&chain.apply_owned(own, &[], &inputs[1..]).unwrap());
        if !shape.contains(&0) {
            let layouts: Vec<_> = inputs.iter().map(|x| x.layout().clone()).collect();
            let routine = chain.routine(shape[..].into(), &layouts);
            expected.assert_equals(&run(&routine, &inputs, &result).unwrap());
        }
        tried += 1;
    });
    assert!(tried >= 40, "only {tried} chains were made");
}

/// Such inputs are fetched ahead, and such a result is streamed.
#[test]
fn a_chain_over_more_than_the_cache_holds() -> Result<()> {
    let x = Dense::linspace(-3.0, 3.0, 3 * 700_001, DType::F32)?.reshape([3, 700_001])?;
    let shift = Dense::new([[0.1_f32], [0.2], [0.3]])?;
    let tanh = |source| (Primitive::Unary(UnaryOp::Tanh), [source][..].into());
    let binary = |op, a, b| (Primitive::Binary(op), [a, b][..].into());
    let steps = vec![
        tanh(Source::Input(0)),
        binary(BinaryOp::Mul, Source::Step(0), Source::Input(0)),
        binary(BinaryOp::Sub, Source::Input(1), Source::Step(1)),
        tanh(Source::Step(2)),
    ];
    let result = Chain::new(&[DType::F32; 2], steps)?.apply(&[&x, &shift])?;
    assert!(result.allclose(&(&shift - x.tanh()? * &x).tanh()?, 1e-6, 1e-6)?);
    Ok(())
}

#[test]
fn a_chain_takes_over_the_buffer_of_an_input_given_by_value() {
    let square = (Primitive::Unary(UnaryOp::Square), [Source::Input(0)][..].into());
    let chain = Chain::new(&[DType::F32], vec![square]).unwrap();
    let x = Dense::new([2.0_f32, 3.0]).unwrap();
    let address = x.as_slice::<f32>().unwrap().as_ptr();
    let squares = chain.apply_owned(x, &[], &[]).unwrap();
    assert_eq!(squares.as_slice::<f32>().unwrap(), [4.0, 9.0]);
    assert_eq!(squares.as_slice::<f32>().unwrap().as_ptr(), address);
}

#[test]
fn a_chain_holds_only_what_one_float_type_can() {
    use DType::*;
    let add = Primitive::Binary(BinaryOp::Add);
    assert_eq!(Chain::precision(&add, &[F16, I16]), Some(F32));
    assert_eq!(Chain::precision(&add, &[F16, I64]), Some(F64));
    assert_eq!(Chain::precision(&add, &[F32, F64]), Some(F64));
    assert_eq!(Chain::precision(&add, &[Bool, Bool]), Some(Bool));
    assert_eq!(Chain::precision(&add, &[I64, I64]), None);
    assert_eq!(Chain::precision(&add, &[C64, F32]), None);
    assert_eq!(Chain::precision(&Primitive::Cast(F16), &[F64]), None);
    assert_eq!(Chain::precision(&Primitive::MatMul, &[F32, F32]), None);

    let step = |a, b| (add.clone(), [a, b][..].into());
    let steps =
        vec![step(Source::Input(0), Source::Input(0)), step(Source::Step(0), Source::Input(1))];
    assert_fails(Chain::new(&[F32, F64], steps), ErrorKind::DType, "cannot join a chain of f32");
}

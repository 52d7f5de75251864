//! Fused chains, which must give on the GPU what their steps give there one by one.

use tenuis_core::{BinaryOp, UnaryOp};
use tenuis_dense::internal::{Backend, Chain, Primitive, Source, Step};
use tenuis_dense::prelude::*;

use crate::compare::{Within, assert_matches, on_gpu};
use crate::inputs::{FLOATS, LENS, edges, fractions, misaligned, reals, whole};

fn step(op: Primitive, sources: &[Source]) -> Step {
    (op, sources.into())
}

fn binary(op: BinaryOp, lhs: Source, rhs: Source) -> Step {
    step(Primitive::Binary(op), &[lhs, rhs])
}

#[track_caller]
fn check(steps: Vec<Step>, inputs: &[&Dense]) -> Result<()> {
    let dtypes: Vec<_> = inputs.iter().map(|x| x.dtype()).collect();
    let case = format!("{steps:?} of {dtypes:?} {:?}", inputs[0].shape());
    let moved: Vec<_> = inputs.iter().map(|x| on_gpu(x)).collect();
    let (inputs, mut results) = (Vec::from_iter(&moved), Vec::new());
    for (op, sources) in &steps {
        let operands = sources.iter().map(|source| match *source {
            Source::Input(input) => inputs[input],
            Source::Step(step) => &results[step],
        });
        results.push(Dense::apply(op.clone(), &operands.collect::<Vec<_>>())?);
    }
    let expected = results[steps.len() - 1].to(&Device::cpu())?;
    let chain = Chain::new(&dtypes, steps)?;
    assert_matches(&case, Within::Nothing, &chain.apply(&inputs)?, &expected);
    let in_place = chain.apply_owned(inputs[0].copied(dtypes[0])?, &[], &inputs[1..])?;
    assert_matches(&case, Within::Nothing, &in_place, &expected);
    Ok(())
}

/// The step alone, and with its result read by another, which shows how it was rounded.
fn check_link(op: Primitive, inputs: &[&Dense]) -> Result<()> {
    let sources: Vec<_> = (0..inputs.len()).map(Source::Input).collect();
    let precision = inputs.iter().fold(DType::F32, |dtype, x| dtype.promote(x.dtype()));
    let widen = step(Primitive::Cast(precision), &[Source::Step(0)]);
    check(vec![step(op.clone(), &sources)], inputs)?;
    check(vec![step(op, &sources), widen], inputs)
}

#[test]
fn every_function_as_a_link() -> Result<()> {
    for dtype in FLOATS {
        let (x, column) = (edges(dtype), edges(dtype).unsqueeze(1)?);
        for &op in UnaryOp::ALL {
            check_link(Primitive::Unary(op), &[&x])?;
        }
        for &op in BinaryOp::ALL {
            check_link(Primitive::Binary(op), &[&x, &column])?;
            for reversed in [false, true] {
                check_link(Primitive::WithScalar { op, scalar: 0.3.into(), reversed }, &[&x])?;
            }
        }
        check_link(Primitive::Select, &[&x.greater(1)?, &x, &column])?;
        check_link(Primitive::Cast(DType::Bool), &[&x])?;
    }
    check_link(Primitive::Cast(DType::BF16), &[&edges(DType::F32)])?;
    reals().try_for_each(|dtype| {
        check(vec![step(Primitive::Cast(DType::F32), &[Source::Input(0)])], &[&edges(dtype)])
    })
}

#[test]
fn the_most_inputs_in_any_layouts_and_the_most_registers() -> Result<()> {
    for (len, dtype) in LENS.into_iter().zip(FLOATS.into_iter().cycle()) {
        let inputs = [
            fractions([3, len], dtype),
            misaligned(&fractions([3, len], dtype)),
            fractions([len, 3], dtype).t()?,
            fractions([3, 1], dtype),
            fractions([len], dtype).slice(s![..;-1])?,
            fractions([], dtype),
            whole([3, len], DType::I16, 3),
            whole([len], DType::Bool, 1),
        ];
        // Sixteen products, which are all alive before the first is added.
        let product = |k: usize| binary(BinaryOp::Mul, Source::Input(k % 8), Source::Input(k / 8));
        let sum = |k| binary(BinaryOp::Add, Source::Step(k), Source::Step(15 + k));
        check((0..16).map(product).chain((0..16).map(sum)).collect(), &inputs.each_ref())?;
    }
    Ok(())
}

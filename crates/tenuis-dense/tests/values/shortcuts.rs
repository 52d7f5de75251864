//! Elementwise loops that take a shortcut while all of a slice allows it, against the long way.

use tenuis_dense::BinaryOp;
use tenuis_dense::backend::composite::{Composite, Piecewise};
use tenuis_dense::prelude::*;

use crate::random::{Values, cases};

/// Applies a function to vectors with a last element that forces the long way, and drops that.
fn the_long_way(operands: &[(&Dense, f64)], function: impl Fn(&[Dense]) -> Result<Dense>) -> Dense {
    let longer = operands.iter().map(|(x, last)| x.pad([(0, 1)], *last).unwrap());
    function(&Vec::from_iter(longer)).unwrap().slice(s![..-1]).unwrap()
}

fn bits(x: &Dense) -> Vec<u64> {
    let values = x.cast(DType::F64).unwrap().to_vec::<f64>().unwrap();
    values.into_iter().map(|x| if x.is_nan() { 0x7ff8 } else { x.to_bits() }).collect()
}

#[test]
fn short_quotients_are_exact() {
    cases(30, |random| {
        let dtype = random.pick(&[DType::F32, DType::F64, DType::I64]);
        // Multiples of 0.1 put many quotients just beside a whole number.
        let unit = if dtype == DType::I64 { 12_345.0 } else { random.pick(&[0.1, 1e-30]) };
        let mut draw = |most: usize, least: f64| {
            let number = |_: &[usize]| (random.below(2 * most) as f64 - most as f64 + least) * unit;
            Dense::from_fn(150, number).unwrap().cast(dtype).unwrap()
        };
        let (a, b) = (draw(500, 0.0), draw(4, if dtype == DType::I64 { 0.0 } else { 0.5 }));
        for op in [BinaryOp::FloorDivide, BinaryOp::Remainder] {
            let due = the_long_way(&[(&a, 1e18), (&b, 1.0)], |x| x[0].binary(op, &x[1]));
            assert_eq!(bits(&a.binary(op, &b).unwrap()), bits(&due), "{op} of {dtype}");
        }
    });
}

#[test]
fn floats_are_truncated_and_saturate_as_they_do_one_by_one() {
    let values = [0.0, -0.0, 0.99, -0.99, 127.5, -128.5, 255.9, 4e4, -3e9, 2_147_483_648.0, 1e15];
    for from in [DType::F32, DType::F64] {
        let x = Dense::from(values.repeat(7)).cast(from).unwrap();
        for to in [DType::U8, DType::I8, DType::I16, DType::I32, DType::I64] {
            let due = the_long_way(&[(&x, f64::NAN)], |x| x[0].cast(to));
            assert_eq!(x.cast(to).unwrap(), due, "{from} to {to}");
        }
    }
}

#[test]
fn a_cube_has_the_same_bits_beside_other_powers() {
    let x = Dense::linspace(-3.0, 7.0, 100, DType::F32).unwrap();
    let due = the_long_way(&[(&x, 1.0), (&x.full_like(3).unwrap(), 2.5)], |x| x[0].pow(&x[1]));
    assert_eq!(x.pow(3).unwrap(), due);
}

#[test]
fn piecewise_kernels_agree_with_their_definitions() {
    use Piecewise::{Clamp, Elu, LeakyRelu};
    cases(25, |random| {
        let (shape, dtype) = (random.shape(1), random.pick(&[DType::F32, DType::F64]));
        let x = random.array(&shape, dtype, Values::Awkward);
        for function in [LeakyRelu(-0.3), Elu(1.5), Clamp(-0.7, 2.0), Clamp(1.0, -1.0)] {
            let op = Composite::from(function);
            if let Some(fused) = op.fused(&[&x]).unwrap() {
                assert!(bits(&fused[0]) == bits(&op.define(&[&x]).unwrap()[0]), "{op:?} of {x}");
            }
        }
    });
}

//! Functions of each element, casts, and the traversal that they share.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use tenuis_dense::prelude::*;
use tenuis_dense::{BinaryOp, ErrorKind, Scalar, UnaryOp, broadcast_shapes, c64, c128, f16};

use crate::plain::{Plain, complex, float, int, plus, times};
use crate::random::{Values, cases};
use crate::{array, assert_fails, assert_gives, assert_near, counting};

fn unary(op: UnaryOp, x: Scalar) -> Scalar {
    use UnaryOp::*;
    match (op, x) {
        (LogicalNot, _) | (BitwiseNot, Scalar::Bool(_)) => x.is_zero().into(),
        (BitwiseNot, _) => (!int(x)).into(),
        (_, Scalar::Complex(z)) => complex_unary(op, z),
        (Neg, Scalar::Int(x)) => (-x).into(),
        (Square, _) => times(x, x),
        (Signbit, _) => float(x).is_sign_negative().into(),
        (IsNan, _) => float(x).is_nan().into(),
        (IsInf, _) => float(x).is_infinite().into(),
        (IsFinite, _) => float(x).is_finite().into(),
        (IsPosInf, _) => (float(x) == f64::INFINITY).into(),
        (IsNegInf, _) => (float(x) == f64::NEG_INFINITY).into(),
        _ => real_unary(op, float(x)).into(),
    }
}

fn real_unary(op: UnaryOp, x: f64) -> f64 {
    use UnaryOp::*;
    match op {
        Neg => -x,
        Abs => x.abs(),
        Sign if x == 0.0 => 0.0,
        Sign => x.signum(),
        Relu if x < 0.0 => 0.0,
        Relu | Conj | Real => x,
        Ceil => x.ceil(),
        Floor => x.floor(),
        Trunc => x.trunc(),
        Round => x.round_ties_even(),
        Imag => 0.0,
        Angle => 0.0_f64.atan2(x),
        Sqrt => x.sqrt(),
        Rsqrt => 1.0 / x.sqrt(),
        Reciprocal => 1.0 / x,
        Exp => x.exp(),
        Expm1 => x.exp_m1(),
        Log => x.ln(),
        Log1p => x.ln_1p(),
        Log2 => x.log2(),
        Log10 => x.log10(),
        Sin => x.sin(),
        Cos => x.cos(),
        Tan => x.tan(),
        Asin => x.asin(),
        Acos => x.acos(),
        Atan => x.atan(),
        Sinh => x.sinh(),
        Cosh => x.cosh(),
        Tanh => x.tanh(),
        Asinh => x.asinh(),
        Acosh => x.acosh(),
        Atanh => x.atanh(),
        Rad2Deg => x * 180.0 / PI,
        Deg2Rad => x * PI / 180.0,
        Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Softplus => x.exp().ln_1p(),
        Silu => x.max(f64::MIN) / (1.0 + (-x).exp()),
        Gelu => 0.5 * x.max(f64::MIN) * libm::erfc(-x * FRAC_1_SQRT_2),
        Erf => libm::erf(x),
        // In `f64` these are checked against known values, in the crate's own tests.
        Erfinv | Lgamma | Digamma | Trigamma => {
            Dense::new(x).and_then(|x| x.unary(op)?.item()).unwrap()
        }
        _ => unreachable!("{op} has no plain definition"),
    }
}

fn complex_unary(op: UnaryOp, z: c128) -> Scalar {
    use UnaryOp::*;
    Scalar::from(match op {
        IsNan | IsInf => 0.0.into(),
        IsFinite => 1.0.into(),
        Abs => z.norm().into(),
        Real => z.re.into(),
        Imag => z.im.into(),
        Angle => z.arg().into(),
        Neg => -z,
        Sign => z / z.norm(),
        Square => z * z,
        Conj => z.conj(),
        Sqrt => z.sqrt(),
        Rsqrt => z.sqrt().inv(),
        Reciprocal => z.inv(),
        Exp => z.exp(),
        Expm1 => z.exp() - 1.0,
        Log => z.ln(),
        Log1p => (z + 1.0).ln(),
        Log2 => z.log2(),
        Log10 => z.log10(),
        Sin => z.sin(),
        Cos => z.cos(),
        Tan => z.tan(),
        Asin => z.asin(),
        Acos => z.acos(),
        Atan => z.atan(),
        Sinh => z.sinh(),
        Cosh => z.cosh(),
        Tanh => z.tanh(),
        Asinh => z.asinh(),
        Acosh => z.acosh(),
        Atanh => z.atanh(),
        _ => unreachable!("{op} has no plain definition"),
    })
}

/// `a` and `b` have one dtype.
fn binary(op: BinaryOp, a: Scalar, b: Scalar) -> Scalar {
    use BinaryOp::*;
    let (x, y) = (float(a), float(b));
    match (op, a) {
        (Add, _) => plus(a, b),
        (Mul, _) => times(a, b),
        (Equal, _) => (a == b).into(),
        (NotEqual, _) => (a != b).into(),
        (Less, _) => (x < y).into(),
        (LessEqual, _) => (x <= y).into(),
        (Greater, _) => (x > y).into(),
        (GreaterEqual, _) => (x >= y).into(),
        (LogicalAnd, _) => (!a.is_zero() && !b.is_zero()).into(),
        (LogicalOr, _) => (!a.is_zero() || !b.is_zero()).into(),
        (LogicalXor, _) => (a.is_zero() != b.is_zero()).into(),
        (BitwiseAnd, _) => (int(a) & int(b)).into(),
        (BitwiseOr, _) => (int(a) | int(b)).into(),
        (BitwiseXor, _) => (int(a) ^ int(b)).into(),
        (LeftShift, _) => int(a).unbounded_shl(int(b) as u32).into(),
        (RightShift, _) => int(a).unbounded_shr(int(b) as u32).into(),
        (Maximum, _) => Scalar::from(if x > y || x.is_nan() { x } else { y }),
        (Minimum, _) => Scalar::from(if x < y || x.is_nan() { x } else { y }),
        (Atan2, _) => x.atan2(y).into(),
        (Sub, Scalar::Complex(a)) => (a - complex(b)).into(),
        (Div, Scalar::Complex(a)) => (a / complex(b)).into(),
        (Pow, Scalar::Complex(a)) => a.powc(complex(b)).into(),
        (Sub, Scalar::Float(_)) => (x - y).into(),
        (Pow, Scalar::Float(_)) => x.powf(y).into(),
        (Sub, _) => (int(a) - int(b)).into(),
        (Pow, _) => int(a).wrapping_pow(int(b) as u32).into(),
        (Div, _) => (x / y).into(),
        (FloorDivide | Remainder, Scalar::Int(_) | Scalar::Bool(_)) if y == 0.0 => 0.into(),
        (FloorDivide, _) => (x / y).floor().into(),
        (Remainder, _) => (x - y * (x / y).floor()).into(),
        _ => unreachable!("{op} has no plain definition"),
    }
}

/// Every quarter from -6 to 6, as `dtype` holds it. Complex numbers keep off the axes.
fn quarters(dtype: DType) -> Dense {
    let value = |at: &[usize]| at[0] as f64 / 4.0 - 6.0;
    let values = match dtype {
        _ if dtype.is_complex() => {
            Dense::from_fn([49], |at| c128::new(value(at) / 2.0 + 0.0625, [0.5, -1.25][at[0] % 2]))
        }
        _ if dtype.is_float() => Dense::from_fn([49], value),
        _ => Dense::from_fn([49], |at| value(at) as i64),
    };
    values.unwrap().cast(dtype).unwrap()
}

#[test]
fn every_unary_function_in_every_dtype() {
    cases(1, |_| {
        for &dtype in DType::ALL {
            let mut x = quarters(dtype);
            if dtype.is_float() {
                let specials = array([f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0]);
                x = Dense::concat(&[specials.cast(dtype).unwrap(), x], 0).unwrap();
            }
            let plain = Plain::of(&x);
            for &op in UnaryOp::ALL {
                let Ok(promotion) = op.promote(dtype) else {
                    assert_fails(x.unary(op), ErrorKind::DType, op.name());
                    continue;
                };
                println!("{op} of {dtype}");
                let element = |at: &[usize]| unary(op, plain.at(at));
                Plain::from_fn(x.shape(), promotion.result, element)
                    .assert_close(&x.unary(op).unwrap());
            }
        }
    });
}

#[test]
fn every_binary_function_in_every_dtype() {
    cases(1, |_| {
        for &dtype in DType::ALL {
            for &op in BinaryOp::ALL {
                let (a, mut b) = (quarters(dtype).unsqueeze(1).unwrap(), quarters(dtype));
                let Ok(promotion) = op.promote(dtype) else {
                    assert_fails(a.binary(op, &b), ErrorKind::DType, op.name());
                    continue;
                };
                if op == BinaryOp::Pow && dtype.is_integer() {
                    b = b.abs().unwrap();
                }
                println!("{op} of {dtype}");
                let (x, y) = (Plain::of(&a), Plain::of(&b));
                Plain::from_fn(&[49, 49], promotion.result, |at| binary(op, x.at(at), y.at(at)))
                    .assert_close(&a.binary(op, &b).unwrap());
            }
        }
    });
}

#[test]
fn every_cast() {
    cases(1, |random| {
        for &from in DType::ALL {
            let x = random.contiguous(&[300], from, Values::Awkward);
            let plain = Plain::of(&x);
            for &to in DType::ALL {
                Plain::from_fn(&[300], to, |at| plain.at(at)).assert_equals(&x.cast(to).unwrap());
            }
        }
    });
}

#[test]
fn casts_round_once_wrap_and_saturate() {
    let just_past_a_tie = array(1.0 + 2.0_f64.powi(-11) + 2.0_f64.powi(-40));
    assert_gives(just_past_a_tie.cast(DType::F16), f16::from_f32(1.0 + 2.0_f32.powi(-10)));
    assert_gives(array([300, -1]).cast(DType::U8), [44_u8, 255]);
    assert_gives(array([1e9, -1.9, f64::NAN]).cast(DType::I8), [127_i8, -1, 0]);
    assert_gives(array([0.0, f64::NAN, -0.5]).cast(DType::Bool), [false, true, true]);
}

#[test]
fn one_operand_in_any_layout() {
    cases(80, |random| {
        let (shape, from, to) = (random.shape(0), random.dtype(), random.dtype());
        let x = random.array(&shape, from, Values::Awkward);
        let plain = Plain::of(&x);
        plain.assert_equals(&x.contiguous().unwrap());
        Plain::from_fn(&shape, to, |at| plain.at(at)).assert_equals(&x.cast(to).unwrap());
        Plain::from_fn(&shape, from, |at| unary(UnaryOp::Square, plain.at(at)))
            .assert_close(&x.square().unwrap());
    });
}

#[test]
fn two_operands_in_any_layouts() {
    cases(150, |random| {
        let (shape, dtype) = (random.shape(0), random.dtype());
        let [a, b] = [(); 2].map(|()| {
            let (part, other) = (random.part_of(&shape), random.dtype());
            let dtype = random.pick(&[dtype, dtype, other]);
            random.array(&part, dtype, Values::Whole)
        });
        let op = random.pick(&[BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul, BinaryOp::Less]);
        let Ok(promotion) = op.promote(a.dtype().promote(b.dtype())) else { return };
        let (x, y, common) = (Plain::of(&a), Plain::of(&b), promotion.operands);
        let shape = broadcast_shapes(&[a.shape(), b.shape()]).unwrap();
        let element = |at: &[usize]| binary(op, x.at(at).cast(common), y.at(at).cast(common));
        let expected = Plain::from_fn(&shape, promotion.result, element);

        expected.assert_equals(&a.binary(op, &b).unwrap());
        let mut out = random.array(&shape, promotion.result, Values::Whole);
        out.set_binary(op, &a, &b).unwrap();
        expected.assert_equals(&out);
        expected.assert_equals(&a.binary(op, b).unwrap());
    });
}

#[test]
fn a_scalar_on_either_side() {
    cases(60, |random| {
        let (shape, dtype) = (random.shape(0), random.dtype().promote(DType::I8));
        let (x, k) =
            (random.array(&shape, dtype, Values::Awkward), random.scalar(dtype, Values::Whole));
        let plain = Plain::of(&x);
        let difference = Plain::from_fn(&shape, dtype, |at| binary(BinaryOp::Sub, plain.at(at), k));
        difference.assert_equals(&(&x - k));
        Plain::from_fn(&shape, dtype, |at| binary(BinaryOp::Sub, k, plain.at(at)))
            .assert_equals(&x.binary_reversed(BinaryOp::Sub, k).unwrap());
        difference.assert_equals(&(x - k));
    });
}

#[test]
fn assigning_operators_in_any_layouts() {
    cases(80, |random| {
        let (shape, dtype) = (random.shape(0), random.dtype().promote(DType::I8));
        let part = random.part_of(&shape);
        let mut target = random.array(&shape, dtype, Values::Whole);
        let other = random.array(&part, dtype, Values::Whole);
        let (before, subtracted) = (Plain::of(&target), Plain::of(&other));
        let witness = random.one_in(3).then(|| target.clone());
        target -= &other;
        Plain::from_fn(&shape, dtype, |at| binary(BinaryOp::Sub, before.at(at), subtracted.at(at)))
            .assert_equals(&target);
        witness.inspect(|witness| before.assert_equals(witness));
    });
}

#[test]
fn selection_in_any_layouts() {
    cases(50, |random| {
        let shape = random.shape(0);
        let condition = random.array(&shape, DType::Bool, Values::Whole);
        let [yes, no] = [(); 2].map(|()| {
            let (part, dtype) = (random.part_of(&shape), random.dtype());
            random.array(&part, dtype, Values::Awkward)
        });
        let [c, y, n] = [&condition, &yes, &no].map(Plain::of);
        let element = |at: &[usize]| if c.at(at).is_zero() { n.at(at) } else { y.at(at) };
        Plain::from_fn(&shape, yes.dtype().promote(no.dtype()), element)
            .assert_equals(&condition.if_else(&yes, &no).unwrap());
    });
}

#[test]
fn scalars_take_the_dtype_of_the_array_unless_their_kind_is_higher() {
    assert_eq!(array([1_u8, 200]) * 2, array([2_u8, 144]));
    assert_eq!(array([1, 3]) * 0.5, array([0.5_f32, 1.5]));
    assert_eq!(1.0 / array([2.0_f32]), array([0.5_f32]));
    assert_eq!(array([true]) + 1, array([2_i64]));
    assert_eq!(array([2.0_f32]) * c128::I, array([c64::new(0.0, 2.0)]));
    assert_eq!(array([1, 2]) / array([2, 2]), array([0.5_f32, 1.0]));
    assert_gives(array([200_u8]).less(300), [true]);
    assert_fails(array([200_u8]).try_add(300), ErrorKind::Value, "300 does not fit u8");
}

#[test]
fn size_zero_broadcasts_against_size_one() {
    let (none, one) = (counting(&[0]), counting(&[1]));
    assert_eq!((&none * &one).shape(), [0]);
    assert_eq!((&one * &none).shape(), [0]);
    assert_eq!((counting(&[3, 0]) + counting(&[3, 1])).shape(), [3, 0]);
}

#[test]
fn a_mismatch_names_both_shapes_and_the_axis() {
    let sum = counting(&[2, 3, 4]).try_add(counting(&[5, 4]));
    assert_fails(
        sum,
        ErrorKind::Shape,
        "add: shapes [2, 3, 4] and [5, 4] do not broadcast: axis -2",
    );
}

#[test]
#[should_panic(expected = "mul: shapes [2] and [3] do not broadcast")]
fn an_operator_panics_with_the_message_of_its_twin() {
    let _ = counting(&[2]) * counting(&[3]);
}

#[test]
fn a_refused_assignment_changes_nothing() {
    let mut x = array([1, 2]);
    assert_fails(x.try_add_assign(0.5), ErrorKind::DType, "do not fit an array of i32");
    assert_fails(x.try_add_assign(counting(&[3, 2])), ErrorKind::Shape, "[3, 2]");
    assert_fails(x.set_unary(UnaryOp::Neg, &counting(&[3])), ErrorKind::Shape, "[3]");
    assert_eq!(x, array([1, 2]));
}

#[test]
fn an_existing_output_gets_the_values_of_the_new_array() {
    let (mut out, yes) = (array([0, 0]), array([true, true]));
    out.set_binary(BinaryOp::Add, &yes, &yes).unwrap();
    assert_eq!(out, array([1, 1]));
}

#[test]
fn integer_edges() {
    assert_gives(array([i64::MIN, 7]).floor_divide(array([-1_i64, 0])), [i64::MIN, 0]);
    assert_gives(array([i64::MAX]).try_add(1), [i64::MIN]);
    assert_gives(array([(1_i64 << 53) + 1]).equal(1_i64 << 53), [false]);
    assert_fails(array([2]).pow(-1), ErrorKind::Value, "power -1");
    assert_fails(array([2]).pow(array([-1])), ErrorKind::Value, "power -1");
}

#[test]
fn powers_of_f32_are_those_of_the_library() {
    let sizes =
        [0.0, 1e-42, 0.3, 0.999_999, 1.0, 2.0, 3.0, 127.5, 16_777_215.0, 1e30, f32::INFINITY];
    let values: Vec<f32> = sizes.iter().flat_map(|&x| [x, -x]).chain([f32::NAN]).collect();
    cases(1, |_| {
        let powers = array(&values).unsqueeze(1).unwrap().pow(array(&values)).unwrap();
        for (place, got) in powers.iter::<f32>().unwrap().enumerate() {
            let (base, exponent) = (values[place / values.len()], values[place % values.len()]);
            let want = libm::pow(base.into(), exponent.into()) as f32;
            let ulps = if want.is_nan() {
                u32::from(!got.is_nan()) * 2
            } else {
                got.to_bits().abs_diff(want.to_bits())
            };
            assert!(ulps <= 1, "{base}^{exponent} is {got}, not {want}");
        }
    });
}

#[test]
fn floor_division_agrees_with_the_remainder() {
    assert_gives(
        array([1.0, -1.0, 1.0]).floor_divide(array([0.1, f64::INFINITY, 0.0])),
        [9.0, -1.0, f64::INFINITY],
    );
    assert_gives(array([-1.0, 5.5]).remainder(array([f64::INFINITY, -2.0])), [f64::INFINITY, -0.5]);
}

#[test]
fn clamp_and_closeness() {
    assert_near(array([-2.0, 0.5, 9.0, f64::NAN]).clamp(0, 1), [0.0, 0.5, 1.0, f64::NAN]);
    let x = array([1.0, f64::INFINITY, f64::NAN, 1.0]);
    let y = array([1.0 + 1e-9, f64::INFINITY, f64::NAN, f64::INFINITY]);
    assert_gives(x.isclose(&y, 1e-5, 0.0), [true, true, false, false]);
    assert!(array([1, 2]).allclose(&array([1.0, 2.001]), 0.0, 0.01).unwrap());
    assert!(!array([1, 2]).allclose(&array([1.0, 2.1]), 0.0, 0.01).unwrap());
}

#[test]
fn selection_between_scalars() {
    let condition = array([true, false]);
    assert_gives(condition.if_else(1, 0.5), [1.0_f32, 0.5]);
    assert_gives(condition.if_else(array([1_u8, 2]), 9), [1_u8, 9]);
    assert_fails(array([1, 0]).if_else(1, 0), ErrorKind::DType, "not bool");
}

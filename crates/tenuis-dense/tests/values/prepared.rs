//! Kernels that are called on bytes, against the operations on arrays.

use tenuis_core::backend::ReduceOp;
use tenuis_core::kernel::Layout;
use tenuis_dense::backend::{Backend, Primitive, Type};
use tenuis_dense::kernel::prepared::{self, Routine};
use tenuis_dense::prelude::*;
use tenuis_dense::{BinaryOp, ErrorKind, UnaryOp};

use crate::plain::Plain;
use crate::random::{Random, Values, cases};
use crate::{array, assert_fails};

/// Any elementwise primitive, and the number of its operands.
pub(crate) fn elementwise(random: &mut Random) -> (Primitive, usize) {
    let arithmetic = [BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul];
    let op = if random.one_in(2) { random.pick(&arithmetic) } else { random.pick(BinaryOp::ALL) };
    match random.below(12) {
        0..3 => (Primitive::Unary(random.pick(UnaryOp::ALL)), 1),
        3..7 => (Primitive::Binary(op), 2),
        7 | 8 => {
            let dtype = random.dtype();
            let (scalar, reversed) = (random.scalar(dtype, Values::Awkward), random.one_in(2));
            (Primitive::WithScalar { op, scalar, reversed }, 1)
        }
        9 => (Primitive::Select, 3),
        10 => (Primitive::Root(random.pick(&[2.0, 3.0])), 1),
        _ => (Primitive::Cast(random.dtype()), 1),
    }
}

fn buffer(x: &Dense) -> &[u8] {
    x.view().storage.bytes()
}

/// What a routine makes of the whole buffers of some arrays, as an array of the type of `like`.
pub(crate) fn run(routine: &Routine, inputs: &[&Dense], like: &Dense) -> Result<Dense> {
    let buffers: Vec<_> = inputs.iter().map(|x| buffer(x)).collect();
    Dense::compute(Type::of(like), |out| routine(&buffers, out.as_mut_slice()))
}

fn filled_shape(random: &mut Random, least_rank: usize) -> Vec<usize> {
    random.shape(least_rank).into_iter().map(|len| len.max(1)).collect()
}

#[test]
fn maps_give_the_results_of_arrays() {
    let mut tried = 0;
    cases(1000, |random| {
        let ((op, count), len) = (elementwise(random), 1 + random.below(70));
        let operand = |position| {
            let is_condition = count == 3 && position == 0;
            let dtype = if is_condition { DType::Bool } else { random.dtype() };
            random.contiguous(&[len], dtype, Values::Awkward)
        };
        let mut operands: Vec<_> = (0..count).map(operand).collect();
        let Ok(expected) = Dense::apply(op.clone(), &Vec::from_iter(&operands)) else { return };
        let dtypes: Vec<_> = operands.iter().map(Dense::dtype).collect();
        let Some(map) = prepared::map(&op, &dtypes) else {
            return assert_eq!((op.name(), expected.dtype().is_inexact()), ("pow", false));
        };
        if let Some((position, value)) = map.scalar {
            operands.insert(position, Dense::full([len], value, map.reads[position]).unwrap());
        }
        let written = |dtype, write: &dyn Fn(&mut [u8])| {
            let result = Type::of(&expected).with_dtype(dtype);
            Dense::compute(result, |out| {
                write(out.as_mut_slice());
                Ok(())
            })
            .unwrap()
        };
        let cast =
            |x: &Dense, to| written(to, &|out| prepared::cast(x.dtype(), to)(buffer(x), out));
        let operands: Vec<_> = operands.iter().zip(map.reads).map(|(x, to)| cast(x, to)).collect();
        let result = written(map.writes, &|out| map.kernel.run(|at| buffer(&operands[at]), out));
        Plain::of(&expected).assert_equals(&cast(&result, expected.dtype()));
        tried += 1;
    });
    assert!(tried >= 700, "only {tried} functions were run");
    assert!(prepared::map(&Primitive::Binary(BinaryOp::Pow), &[DType::I32; 2]).is_none());
    assert!(prepared::map(&Primitive::MatMul, &[DType::F32; 2]).is_none());
}

#[test]
fn a_view_is_gathered_and_scattered() {
    cases(60, |random| {
        let (shape, dtype) = (filled_shape(random, 0), random.dtype());
        let view = random.array(&shape, dtype, Values::Whole);
        let gather = prepared::gather(dtype, view.layout());
        assert_eq!(run(&gather, &[&view], &view).unwrap(), view);

        if !view.layout().is_broadcast() {
            let values = random.contiguous(&shape, dtype, Values::Whole);
            let whole = Layout::contiguous(view.view().storage.len().into());
            let mut target = view.with_layout(whole).copied(dtype).unwrap();
            let bytes = target.storage_mut().unwrap().as_mut_slice();
            prepared::scatter(dtype, view.layout())(&[buffer(&values)], bytes).unwrap();
            let mut expected = view.clone();
            drop(view);
            expected.assign(s![], &values).unwrap();
            assert_eq!(buffer(&target), buffer(&expected));
        }
    });
}

#[test]
fn routines_give_the_results_of_arrays() {
    let mut tried = 0;
    cases(120, |random| {
        let (shape, dtype) = (filled_shape(random, 1), random.dtype());
        let (axis, mut operands) =
            (random.below(shape.len()), vec![random.contiguous(&shape, dtype, Values::Whole)]);
        let op = match random.below(3) {
            0 => {
                operands.push(random.indices(&[2, 3], shape[axis]));
                Primitive::Take { axis }
            }
            _ => {
                let axes = (axis..shape.len()).filter(|_| !random.one_in(4)).collect();
                Primitive::Reduce { op: random.pick(ReduceOp::ALL), axes, keep: false }
            }
        };
        let (types, operands) =
            (Vec::from_iter(operands.iter().map(Type::of)), Vec::from_iter(&operands));
        if let Some(routine) = prepared::routine(&op, &types) {
            let expected = Dense::apply(op, &operands).unwrap();
            Plain::of(&expected).assert_equals(&run(&routine, &operands, &expected).unwrap());
            tried += 1;
        }
    });
    assert!(tried >= 50, "only {tried} routines were run");
}

#[test]
fn a_prepared_take_names_an_index_out_of_range() {
    let (table, indices) = (array([1, 2, 3]), array([0, 7]));
    let take = prepared::routine(&Primitive::Take { axis: 0 }, &[&table, &indices].map(Type::of));
    let taken = run(&take.unwrap(), &[&table, &indices], &indices);
    assert_fails(taken, ErrorKind::Index, "index 7 is out of range for an axis of length 3");
}

#[test]
fn products_of_vectors_matrices_and_batches() {
    cases(100, |random| {
        let batch: Vec<_> = (0..random.below(3)).map(|_| 1 + random.below(3)).collect();
        let [m, k, n] = [(); 3].map(|()| random.len(40).max(1));
        let dtype = random.pick(&[DType::F32, DType::F64]);
        let [a, b] = [[m, k], [k, n]].map(|matrix| {
            let matrices = [&random.part_of(&batch)[..], &matrix].concat();
            let shape = if random.one_in(4) { vec![k] } else { matrices };
            random.array(&shape, dtype, Values::Whole)
        });
        let expected = a.matmul(&b).unwrap();
        let product = prepared::product(dtype, a.layout(), b.layout()).unwrap();
        assert_eq!(run(&product, &[&a, &b], &expected).unwrap(), expected);

        let [a, b] = [a, b].map(|factor| factor.copied(dtype).unwrap());
        let product = prepared::routine(&Primitive::MatMul, &[&a, &b].map(Type::of)).unwrap();
        assert_eq!(run(&product, &[&a, &b], &expected).unwrap(), expected);
    });
}

#[test]
fn products_with_packed_panels() {
    cases(80, |random| {
        let mut shape: Vec<_> = (0..random.below(3)).map(|_| random.len(17).max(1)).collect();
        if random.one_in(8) {
            shape = vec![129 + random.below(500)];
        }
        let [k, n] = [(); 2].map(|()| if random.one_in(2) { 600 } else { 70 });
        let [k, n] = [k, n].map(|most| 1 + random.below(most));
        shape.push(k);
        let dtype = random.pick(&[DType::F32, DType::F64]);
        let a = random.contiguous(&shape, dtype, Values::Whole);
        let b = random.array(&[k, n], dtype, Values::Whole);
        let (panels, expected) = (prepared::pack(&b).unwrap(), a.matmul(&b).unwrap());
        let product = prepared::panel_product(&Type::of(&a), &Type::of(&panels), n);
        assert_eq!(run(&product, &[&a, &panels], &expected).unwrap(), expected);
    });
}

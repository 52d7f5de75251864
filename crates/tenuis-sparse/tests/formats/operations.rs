//! Operation × format × dtype.

use tenuis_dense::{BinaryOp, UnaryOp};
use tenuis_sparse::prelude::*;

use crate::samples::{Random, assert_as_dense, assert_valid};

type Operation = fn(&Array) -> Result<Array>;

macro_rules! operations {
    ($x:ident: $($body:expr),* $(,)?) => {
        [$((stringify!($body), (|$x| $body) as Operation)),*]
    };
}

const SHAPES: [&[usize]; 6] = [&[5], &[4, 6], &[2, 4, 6], &[2, 2, 6, 3], &[0, 6], &[4, 0]];

fn holds_any_pattern(x: &Array) -> bool {
    !matches!(x, Array::SemiStructured(_))
}

/// Every dtype on a matrix, and two on every shape.
fn for_each_array(mut check: impl FnMut(&Array)) {
    let mut random = Random(1);
    let matrices = DType::ALL.iter().map(|&dtype| (SHAPES[1], dtype));
    let shapes = SHAPES.iter().flat_map(|&shape| [(shape, DType::F32), (shape, DType::I16)]);
    for (shape, dtype) in matrices.chain(shapes) {
        random.sparse(shape, dtype).iter().for_each(&mut check);
    }
}

#[test]
fn unary_functions_keep_the_format_if_they_keep_zero() {
    for_each_array(|x| {
        for &op in UnaryOp::ALL {
            if let Some(result) = assert_as_dense(op.name(), [x], |[x]| x.unary(op)) {
                assert_eq!(
                    result.format(),
                    if op.keeps_zero() { x.format() } else { Format::Dense }
                );
            }
        }
    });
}

#[test]
fn scalars_on_either_side() {
    for_each_array(|x| {
        for &op in BinaryOp::ALL {
            assert_as_dense(op.name(), [x], |[x]| x.binary(op, 2));
            assert_as_dense(op.name(), [x], |[x]| x.binary_reversed(op, 0.5));
        }
        assert_eq!(x.try_add(0).unwrap().format(), x.format());
        assert_eq!(x.pow(2).unwrap().format(), x.format());
    });
}

#[test]
fn any_two_formats_broadcast() {
    use BinaryOp::*;
    let mut random = Random(2);
    let shapes: [[&[usize]; 2]; 6] = [
        [&[4, 6], &[4, 6]],
        [&[4, 6], &[6]],
        [&[4, 1], &[1, 6]],
        [&[2, 1, 6], &[4, 6]],
        [&[2, 6, 3], &[2, 6, 3]],
        [&[0, 6], &[1, 6]],
    ];
    for [left, right] in shapes {
        let (lefts, rights) = (random.any(left, DType::F32), random.any(right, DType::I32));
        for (a, b) in lefts.iter().flat_map(|a| rights.iter().flat_map(move |b| [(a, b), (b, a)])) {
            for op in [Sub, Mul, Maximum, Less, Equal, LogicalAnd] {
                let result = assert_as_dense(op.name(), [a, b], |[a, b]| a.binary(op, b)).unwrap();
                let stays_sparse = match op {
                    Mul | LogicalAnd => a.is_sparse() || b.is_sparse(),
                    _ => a.is_sparse() && b.is_sparse() && op != Equal,
                };
                assert_eq!(result.is_sparse(), stays_sparse, "{op} of {a:?} and {b:?}");
            }
            let divisor = b.to_dense().unwrap() * 2 + 1;
            assert_as_dense("div", [a, &divisor], |[a, b]| a.try_div(b));
        }
    }
}

#[test]
fn assigning_keeps_the_format() {
    let mut random = Random(3);
    let arrays = random.any(&[4, 6], DType::F32);
    for (a, b) in arrays
        .iter()
        .filter(|a| holds_any_pattern(a))
        .flat_map(|a| arrays.iter().map(move |b| (a, b)))
    {
        let result = assert_as_dense("+= and *=", [a, b], |[a, b]| {
            let mut a = a.clone();
            a.try_add_assign(b)?;
            a.try_mul_assign(b)?;
            a.assign(s![1..3, ..;-2], b.slice(s![0, ..3])?)?;
            a.assign(s![0], 7)?;
            Ok(a)
        });
        assert_eq!(result.unwrap().format(), a.format());
    }
}

#[test]
fn rearrangements_stay_sparse() {
    let operations = operations!(x:
        x.t(), x.flatten(), x.reshape([2, -1]), x.reshape([-1, 3]), x.unsqueeze(0), x.unsqueeze(1), x.unsqueeze(-1),
        x.moveaxis(0, -1), x.moveaxis(-1, 0), x.transpose(0, 1), x.transpose(1, 2), x.flip(..),
        x.narrow(2, 2, 0), x.narrow(1, 3, -1), x.narrow(0, 0, 0), x.slice(s![..;-2]), x.slice(s![1.., 1..;2]),
        x.unsqueeze(1)?.squeeze(1), x.repeat(2, 0), x.tile([2, 1]), x.roll(1, -1),
        x.broadcast_to([&[3], x.shape()].concat()), x.take([1, -1, 1], -1), x.take([0_i64; 0], -1), x.take([9], -1),
        x.take(&Array::new([[1, 0], [0, 0]])?, 1), x.tril(1), x.triu(-1), x.diagonal(1),
        Array::concat(&[x, x], 0), Array::concat(&[x, &x.to_coo()?], -1), Array::stack(&[x, x], 1), Array::dstack(&[x, x]),
        x.index_add([1, 1], &x.take([0, 1], 0)?, 0), x.index_add([1, 0], &x.take([0, 1], -1)?.to_dense()?, -1),
        x.cast(DType::Bool), x.contiguous(), x.zeros_like(), x.pad(vec![(1, 2); x.ndim()], 0), x.slice(s![3..0;-2, ..3]), x.compress(&Array::from_fn(x.shape()[0], |at| at[0] != 1)?, 0)?.to_format(x.format().name().parse().ok().filter(|_| holds_any_pattern(x)).unwrap_or(Format::Coo)),
    );
    for_each_array(|x| {
        for (name, operation) in operations {
            let result = assert_as_dense(name, [x], |[x]| operation(x));
            let is_lookup =
                x.format() == Format::RowSparse && x.ndim() == 1 && name.contains("take");
            assert!(is_lookup || result.is_none_or(|result| result.is_sparse()), "{name} of {x:?}");
        }
    });
}

#[test]
fn selections_and_reductions() {
    let operations = operations!(x:
        x.select(-1, 0), x.select(1, -1), x.slice(s![1, 2]), x.take([1, 1, 0], 0), x.take(&Array::new(1)?, 0),
        x.sum(..), x.sum(0), x.sum(-1), x.sum(keepdims(1)), x.sum([0, -1]), x.sum([0; 0]), x.mean(0), x.mean(keepdims(-1)),
        x.prod(0), x.prod(keepdims(-1)), x.max(..), x.max(0), x.max(keepdims(1)), x.min(-1), x.min([0, 1]),
        x.any(0), x.any(-1), x.all(0), x.all(keepdims(-1)), x.count_nonzero(1), x.norm(2.0, -1), x.norm(f64::INFINITY, 0),
        x.argmax(..), x.argmax(0), x.argmin(-1), x.argmin(keepdims(1)), x.abs()?.argmin(0), x.trace(),
        x.cumsum(0), x.sort(-1), x.softmax(0), x.var(0, 0), x.nonzero(),
    );
    for_each_array(|x| {
        for (name, operation) in operations {
            assert_as_dense(name, [x], |[x]| operation(x));
        }
    });
}

#[test]
fn every_pair_of_structures_converts() {
    let mut random = Random(4);
    for_each_array(|x| {
        for like in random.any(x.shape(), DType::Bool).into_iter().filter(holds_any_pattern) {
            let converted = x.to_hybrid(like.format(), like.dense_dim()).unwrap();
            assert_valid(&converted);
            assert_eq!(
                (converted.format(), converted.dense_dim()),
                (like.format(), like.dense_dim())
            );
            assert_eq!(converted.elements().unwrap(), x.elements().unwrap());
        }
    });
}

#[test]
fn patterns_mask_retain_and_normalise() -> Result<()> {
    let mut random = Random(5);
    for shape in SHAPES {
        for x in random.sparse(shape, DType::F64) {
            let stored = x
                .coalesce()?
                .with_values(&x.values()?.ones_like()?)?
                .cast(DType::Bool)?
                .to_dense()?;
            for y in random.any(shape, DType::F64) {
                let masked = y.sparse_mask(&x)?;
                assert_eq!(
                    (masked.format(), masked.coordinates()?),
                    (x.format(), x.coordinates()?)
                );
                assert_eq!(masked, stored.if_else(y.to_dense()?, 0)?);
            }
            for axis in (0..shape.len() as isize).filter(|_| !shape.contains(&0)) {
                let want = stored.if_else(x.to_dense()?, f64::NEG_INFINITY)?.softmax(axis)?;
                assert!(x.sparse_softmax(axis)?.allclose(
                    &stored.if_else(&want, 0)?,
                    1e-12,
                    0.0
                )?);
                assert!(x.sparse_log_softmax(axis)?.allclose(
                    &stored.if_else(want.log()?, 0)?,
                    1e-12,
                    1e-12
                )?);
            }
            if shape[0] > 0 {
                let mut want = x.zeros_like()?;
                want.assign(s![1], x.select(1, 0)?)?;
                assert_eq!(x.retain([1, 1])?, want);
            }
            let pruned = x.drop_zeros()?;
            assert_eq!(pruned, x);
            assert_eq!(
                pruned.stored()?,
                x.to_dense()?.to_hybrid(x.format(), x.dense_dim())?.stored()?
            );
        }
    }
    Ok(())
}

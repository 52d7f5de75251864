//! The operations in the general kernels against their general definitions, on arrays large enough
//! to cross words, runs and tasks. Values are small whole numbers, so the order of a sum does not
//! matter.

use tenuis_core::BinaryOp;
use tenuis_core::backend::{BinaryZeros, ReduceOp, Span};
use tenuis_core::kernel::simd::for_each_level;
use tenuis_dense::backend::{Spans, sliced_diagonal};

use super::*;
use crate::components::Components;
use crate::entries::{Cells, Entries};
use crate::eval::{self, define, signatures};
use crate::rule::primitive_signature;

/// A structure, a shape, a number of entries, and the dtypes of values and indices.
type Kind = (Format, usize, &'static [usize], usize, [DType; 2]);

const KINDS: [Kind; 15] = {
    use DType::*;
    use Format::*;
    [
        (Csr, 2, &[700, 900], 45_000, [F32, I32]),
        (Csr, 2, &[40_000, 70], 300, [F64, I64]),
        (Csr, 2, &[6, 10], 400, [I32, I32]),
        (Csr, 2, &[90, 1 << 24], 3000, [F32, I32]),
        (Csr, 2, &[90, 1 << 40], 3000, [F16, I64]),
        (Csr, 2, &[4, 6], 0, [F32, I32]),
        (Csc, 2, &[60, 50], 900, [Bool, I32]),
        (Csc, 4, &[2, 3, 20, 30], 900, [F32, I32]),
        (Csr, 3, &[3, 20, 30, 3], 500, [F64, I32]),
        (Bsr([2, 3]), 2, &[60, 90], 300, [F32, I32]),
        (Bsc([4, 2]), 3, &[2, 40, 30], 100, [F64, I64]),
        (Coo, 2, &[300, 200], 9000, [F32, I64]),
        (Coo, 3, &[9, 8, 70], 2000, [C128, I32]),
        (Coo, 1, &[9000], 3000, [F32, I32]),
        (RowSparse, 1, &[300, 40], 90, [BF16, I32]),
    ]
};

struct Random(fastrand::Rng);

impl Random {
    /// Low positions are crowded, and high ones mostly empty.
    fn positions(&mut self, count: usize, len: usize) -> Dense {
        let mut draw = || self.0.f64();
        Dense::from_fn(count, |_| (draw() * draw() * len as f64) as i64).unwrap()
    }

    fn dense(&mut self, shape: &[usize], dtype: DType) -> Dense {
        Dense::from_fn(shape, |_| self.0.i32(-2..3)).unwrap().cast(dtype).unwrap()
    }

    fn array(&mut self, (format, indexed, _, len, [dtype, index]): Kind, shape: &[usize]) -> Array {
        let coords = shape[..indexed].iter().map(|&axis| self.positions(len, axis)).collect();
        let cells = Cells { shape: shape.into(), coords, len, device: Device::cpu() };
        let values = self.dense(&cells.values_shape(), dtype);
        let entries = Entries { cells, values, least_index: index };
        entries.build_by_sorting(Structure::nearest(format, indexed, shape)).unwrap().into()
    }

    fn span(&mut self, len: usize) -> Span {
        let (start, step) = (self.0.usize(..len), [1, 1, 1, 2, 3, -1, -2][self.0.usize(..7)]);
        let most = if step > 0 { len - 1 - start } else { start } / isize::unsigned_abs(step) + 1;
        match self.0.usize(..4) {
            0 => Span::run(0, len),
            _ if most == 1 => Span::run(start, 1),
            _ => Span { start, step, len: self.0.usize(2..=most) },
        }
    }
}

fn for_each_array(mut check: impl FnMut(&mut Random, Kind, &Array)) {
    let mut random = Random(fastrand::Rng::with_seed(1));
    for kind in KINDS {
        let x = random.array(kind, kind.2);
        check(&mut random, kind, &x);
    }
}

#[track_caller]
fn assert_same(got: &Array, want: &Array, case: &dyn std::fmt::Debug) {
    let parts = |x: &Array| {
        let Components { format, shape, indptr, indices, values } = Components::of(x);
        let values = values.isnan().unwrap().if_else(77, &values).unwrap();
        (format, shape, indptr, indices, values, x.dtype())
    };
    assert_eq!(parts(got), parts(want), "{case:?}");
}

/// Compares a primitive with its definition at every level, and tells whether the kernels served it.
#[track_caller]
fn is_served(op: Primitive, inputs: &[&Array]) -> bool {
    let (mut is_served, case) = (false, (&op, signatures(inputs)));
    let Ok(result) = primitive_signature(&op, &case.1) else { return true };
    let mut want = None;
    for_each_level(|_| {
        if let Some(got) = primitive(&op, inputs, &result).unwrap() {
            let want = want.get_or_insert_with(|| define(&op, inputs, result.clone()).unwrap());
            assert_same(&got, want, &case);
            is_served = true;
        }
    });
    is_served
}

fn sparse(x: &Array) -> &Sparse {
    x.as_sparse().unwrap()
}

fn is_modest(x: &Array) -> bool {
    x.shape().iter().all(|&len| len < 1 << 20)
}

#[test]
fn unions_and_intersections() {
    use BinaryOp::*;
    for_each_array(|random, kind, x| {
        let (y, copy) = (random.array(kind, kind.2), x.deep_copy().unwrap());
        let others = [y.to_coo().unwrap(), y.cast(DType::I8).unwrap(), copy, y];
        for (y, op) in others.iter().flat_map(|y| [Sub, Mul, Maximum, Less].map(|op| (y, op))) {
            let gains_zeros = op.zeros() == BinaryZeros::Either && x.format().block().is_some();
            let is_empty = x.stored().unwrap() == 0;
            assert!(is_served(Primitive::Binary(op), &[x, y]) || gains_zeros || is_empty);
        }
        for axis in (0..kind.1).filter(|_| is_modest(x)) {
            let stretched = x.narrow(1, 1, axis as isize).unwrap();
            is_served(Primitive::Binary(Mul), &[&stretched, x]);
        }
    });
}

#[test]
fn coordinates_of_a_vast_shape_are_merged_as_one_lane() {
    let mut random = Random(fastrand::Rng::with_seed(2));
    let kind: Kind = (Format::Coo, 3, &[1 << 20, 9, 1 << 21], 900, [DType::F32, DType::I32]);
    let x = random.array(kind, kind.2);
    let y = random.array(kind, kind.2).try_add(x.triu(0).unwrap()).unwrap();
    assert!(
        [BinaryOp::Add, BinaryOp::Mul]
            .iter()
            .all(|&op| is_served(Primitive::Binary(op), &[&x, &y]))
    );
}

#[test]
fn reading_at_a_pattern() {
    for_each_array(|random, kind, x| {
        let (mut operands, rank) = (vec![random.array(kind, kind.2)], x.ndim());
        if is_modest(x) {
            let dense = random.dense(x.shape(), DType::F32);
            let backwards =
                random.dense(&Vec::from_iter(x.shape().iter().copied().rev()), DType::U8);
            let reversed = backwards.permute(Vec::from_iter((0..rank as isize).rev())).unwrap();
            operands
                .extend((0..rank as isize).map(|axis| dense.narrow(1, 1, axis).unwrap().into()));
            operands.extend([dense.flip(..).unwrap().into(), reversed.into()]);
        }
        for y in &operands {
            let want = crate::entries::sample(y, &sparse(x).cells().unwrap()).unwrap().values;
            for_each_level(|_| match read(sparse(x), y).unwrap() {
                Some(got) => assert_eq!(got, want.broadcast_to(got.shape()).unwrap(), "{kind:?}"),
                None => assert!(kind.3 == 0 || x.dense_dim() > 0 || rank == 2 && kind.3 == 300),
            });
        }
    });
}

#[test]
fn slices_are_read_and_written() {
    for_each_array(|random, kind, x| {
        for _ in 0..12 {
            let spans: Spans = x.shape().iter().map(|&len| random.span(len)).collect();
            assert!(is_served(Primitive::Slice(spans.clone()), &[x]), "{kind:?}");
            let lens = Vec::from_iter(spans.iter().map(|span| span.len));
            let value = random.array((kind.0, kind.1, kind.2, kind.3 / 4, kind.4), &lens);
            let is_set = is_served(Primitive::SetSlice(spans), &[x, &value]);
            assert!(is_set || x.dense_dim() > 0, "{kind:?}");
        }
    });
}

#[test]
fn gathers_and_their_reverse() {
    for_each_array(|random, kind, x| {
        for (axis, &len) in x.shape()[..kind.1].iter().enumerate() {
            let mut order = Vec::from_iter(0..len.min(50_000) as i64);
            random.0.shuffle(&mut order);
            let repeats = random.positions(36, len);
            let grid = repeats.reshape([4, 9]).unwrap();
            let single = repeats.select(0, 0).unwrap();
            for picks in [order.into(), repeats.sort(0).unwrap(), repeats, grid, single] {
                let (picks, is_plain) = (Array::from(picks), kind.0 != Format::RowSparse);
                let is_due = is_plain && picks.ndim() == 1 && kind.1 > 1 && is_modest(x);
                assert!(is_served(Primitive::Take { axis }, &[x, &picks]) || !is_due, "{kind:?}");
                let taken = x.take(&picks, axis as isize).unwrap();
                let is_added = is_served(Primitive::IndexAdd { axis }, &[x, &picks, &taken]);
                assert!(is_added || !is_due, "{kind:?}");
            }
        }
        let rows = random.positions(9, x.shape()[0]);
        if let Some(got) = retain(sparse(x), &rows).unwrap() {
            let want = eval::index::retain_by_entries(sparse(x), &rows).unwrap();
            assert_same(&got.into(), &want, &kind);
        }
    });
}

#[test]
fn joins_and_rearrangements() {
    for_each_array(|random, kind, x| {
        let (y, shape) = (random.array(kind, kind.2).cast(DType::I8).unwrap(), x.shape());
        for axis in 0..kind.1 {
            assert!(is_served(Primitive::Concat { axis }, &[x, &y, x]), "{kind:?}");
        }
        let (size, rank) = (x.size().unwrap(), x.ndim());
        let dense_size: usize = shape[kind.1..].iter().product();
        for lens in [vec![size / dense_size], vec![2, 1, size / dense_size / 2]] {
            let shape = [&lens, &shape[kind.1..]].concat();
            let is_due = kind.0 != Format::RowSparse || lens.len() > 1;
            assert!(is_served(Primitive::Reshape(shape.into()), &[x]) || !is_due, "{kind:?}");
        }
        is_served(Primitive::Broadcast([&[2, 1], shape].concat().into()), &[x]);
        is_served(Primitive::Broadcast(shape.into()), &[&x.narrow(1, 1, 0).unwrap()]);
        is_served(Primitive::Permute([1, 0].into_iter().chain(2..rank).collect()), &[x]);
    });
}

#[test]
fn entries_that_a_test_keeps() -> Result<()> {
    for_each_array(|_, kind, x| {
        for offset in [isize::MIN, -3, 0, 1, 50, isize::MAX].into_iter().filter(|_| x.ndim() > 1) {
            for upper in [false, true] {
                assert!(is_served(Primitive::Triangle { upper, offset }, &[x]), "{kind:?}");
            }
            let want = sliced_diagonal(x, offset).unwrap();
            assert_same(&x.diagonal(offset).unwrap(), &want, &(kind, offset));
        }
        let pruned = without_zeros(sparse(x)).unwrap().unwrap();
        assert_eq!(Array::from(pruned.clone()), *x);
        let due = eval::layout::without_zero_entries(sparse(x)).unwrap();
        assert_eq!(pruned.pattern.indices(), due.pattern.indices());
        let entries = Entries::of(x, x.ndim()).unwrap();
        let want = entries.filter(&entries.values).unwrap().cells.ravel().unwrap().sort(0).unwrap();
        assert_eq!(nonzero_positions(sparse(x)).unwrap(), Some(want));
    });
    Ok(())
}

#[test]
fn reductions() {
    for_each_array(|_, kind, x| {
        let (indexed, rank) = (kind.1, x.ndim());
        let with_nan = x.values().unwrap().try_div(x.values().unwrap().flip(0).unwrap()).unwrap();
        let with_nan = x.coalesce().unwrap().with_values(&with_nan).unwrap();
        let across = (0..indexed.saturating_sub(1)).filter(|_| is_modest(x));
        let runs = (0..indexed).map(|first| first..indexed).chain(across.map(|at| at..indexed - 1));
        for axes in runs.chain(std::iter::once(indexed - 1..rank)) {
            for &op in ReduceOp::ALL {
                let x = if matches!(op, ReduceOp::Max | ReduceOp::Min) {
                    &[x, &with_nan][..]
                } else {
                    &[x]
                };
                let op =
                    Primitive::Reduce { op, axes: axes.clone().collect(), keep: axes.start == 0 };
                let is_due = kind.0 == Format::Csr && rank == 2 && op.name() != "prod";
                let is_large = op.name() == "prod" && kind.3 > 500;
                assert!(is_large || x.iter().all(|x| is_served(op.clone(), &[x]) || !is_due));
            }
        }
        for axis in (rank.saturating_sub(2)..rank).filter(|_| rank == indexed && is_modest(x)) {
            for (op, x) in [(ReduceOp::Max, x), (ReduceOp::Min, x), (ReduceOp::Max, &with_nan)] {
                assert!(is_served(Primitive::ArgReduce { op, axis }, &[x]), "{kind:?}");
            }
            for (descending, keep) in [(true, 0), (true, 3), (false, 5)] {
                let lanes = with_nan.moveaxis(axis as isize, -1).unwrap();
                let is_whole = keep >= x.shape()[axis];
                assert!(is_served(Primitive::ArgSort { descending, keep }, &[&lanes]) || is_whole);
            }
            let x = x.real().unwrap().cast(DType::F64).unwrap();
            for log in [false, true] {
                let want = eval::reduce::softmax_by_groups(sparse(&x), axis, log).unwrap();
                let Some(got) = softmax(sparse(&x), axis, log).unwrap() else { continue };
                assert!(got.values().allclose(want.values(), 1e-12, 1e-12).unwrap(), "{kind:?}");
            }
        }
    });
}

#[test]
fn an_axis_that_is_searched_often_gets_an_index() -> Result<()> {
    let kind: Kind = (Format::Csr, 2, &[900, 9000], 280_000, [DType::F32, DType::I32]);
    let x = Random(fastrand::Rng::with_seed(3)).array(kind, kind.2);
    let first = x.select(5, 1)?;
    for _ in 0..140 {
        assert_same(&x.select(5, 1)?, &first, &());
    }
    assert!(sparse(&x).is_searched_often(1, 9000) && !sparse(&x).is_searched_often(900, 9000));
    Ok(())
}

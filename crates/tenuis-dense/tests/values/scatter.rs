//! Writing and counting by index.

use tenuis_dense::ErrorKind;
use tenuis_dense::backend::composite::{BinCount, Composite, Scatter};

use crate::random::{Values, cases};
use crate::{array, assert_fails, assert_gives, counting};

#[test]
fn the_kernels_write_what_the_definition_does() {
    cases(60, |random| {
        let (shape, dtype) = (random.shape(1), random.dtype());
        let (axis, slices, count) = (random.below(shape.len()), random.one_in(2), random.len(30));
        if shape.contains(&0) {
            return;
        }
        let mut picked = shape.clone();
        picked[axis] = count;
        let indices =
            random.indices(if slices { &picked[axis..=axis] } else { &picked }, shape[axis]);
        let part = random.part_of(&picked);
        let [x, values] = [&shape, &part].map(|shape| random.array(shape, dtype, Values::Whole));
        let (op, operands) = (Composite::from(Scatter { axis, slices }), [&x, &indices, &values]);
        let written = op.fused(&operands).unwrap().map_or(x.clone(), |mut all| all.remove(0));
        assert_eq!(written, op.define(&operands).unwrap()[0], "{op:?} of {shape:?}");
    });
}

#[test]
fn the_last_of_repeated_indices_wins() {
    let x = counting(&[2, 3]);
    assert_gives(x.scatter(&array([[2, -1], [0, 1]]), array([[7, 8]]), 1), [[0, 1, 8], [7, 8, 5]]);
    assert_gives(x.index_assign([1, 1], array([[7], [8]]), 0), [[0, 1, 2], [8, 8, 8]]);
    assert_gives(x.index_assign([0, 2], -1, 1), [[-1, 1, -1], [-1, 4, -1]]);
    assert_fails(x.scatter(&array([[3]]), 0, 1), ErrorKind::Index, "scatter: ");
    assert_fails(x.index_assign([2], 0, 0), ErrorKind::Index, "index_assign: ");
    assert_fails(x.index_assign([0], array(0.5), 0), ErrorKind::DType, "index_assign: ");
}

#[test]
fn counts() {
    cases(10, |random| {
        let (len, bins) = (1 + random.len(300_000), 1 + random.len(5000));
        let (ids, op) = (random.indices(&[len], bins).remainder(bins).unwrap(), BinCount { bins });
        assert_eq!(ids.bincount(bins).unwrap(), Composite::from(op).define(&[&ids]).unwrap()[0]);
    });
    assert_gives(array([[3_u8, 1], [3, 3]]).bincount(5), [0_i64, 1, 0, 3, 0]);
    assert_gives(counting(&[0]).bincount(2), [0_i64, 0]);
    assert_fails(array([0, 5]).bincount(5), ErrorKind::Index, "bincount: ");
    assert_fails(array([-1]).bincount(5), ErrorKind::Index, "bincount: ");
    assert_fails(array([0.5]).bincount(5), ErrorKind::DType, "bincount: ");
}

//! Products and the other operations on matrices.

use tenuis_dense::prelude::*;
use tenuis_dense::{ErrorKind, Scalar, broadcast_shapes};

use crate::plain::{Plain, plus, times};
use crate::random::{Values, cases};
use crate::{array, assert_fails, assert_gives, counting};

#[test]
fn batches_of_any_dtype_and_layout() {
    cases(100, |random| {
        let batch: Vec<_> = (0..random.below(3)).map(|_| random.len(3)).collect();
        let (m, k, n, dtype) = (random.len(20), random.len(20), random.len(20), random.dtype());
        let mut operand = |rows, columns| {
            let shape = [random.part_of(&batch), vec![rows, columns]].concat();
            random.array(&shape, dtype, Values::Whole)
        };
        let (a, b) = (operand(m, k), operand(k, n));
        let (x, y) = (Plain::of(&a), Plain::of(&b));
        let batches = [&x, &y].map(|matrices| &matrices.shape[..matrices.shape.len() - 2]);
        let shape = [&broadcast_shapes(&batches).unwrap()[..], &[m, n]].concat();
        let dot = |at: &[usize]| {
            let (row, column) = (x.lane_from_end(at, 1), y.lane_from_end(at, 2));
            row.into_iter().zip(column).fold(Scalar::Int(0), |sum, (x, y)| plus(sum, times(x, y)))
        };
        Plain::from_fn(&shape, dtype, dot).assert_equals(&a.matmul(&b).unwrap());
    });
}

impl Plain {
    fn lane_from_end(&self, position: &[usize], from_end: usize) -> Vec<Scalar> {
        self.lane(&position[position.len() - self.shape.len()..], self.shape.len() - from_end)
    }
}

fn plain_product(a: &Dense, b: &Dense) -> Plain {
    let k = a.shape()[1];
    let (x, y) = (a.to_vec::<f64>().unwrap(), b.t().unwrap().to_vec::<f64>().unwrap());
    let dot = |at: &[usize]| {
        let pairs = x[at[0] * k..][..k].iter().zip(&y[at[1] * k..]);
        pairs.map(|(x, y)| x * y).sum::<f64>().into()
    };
    Plain::from_fn(&[a.shape()[0], b.shape()[1]], a.dtype(), dot)
}

#[test]
fn large_matrices_of_any_proportions() {
    cases(40, |random| {
        let mut room = 4_000_000;
        let mut lens = [0; 3];
        for side in random.permutation(3) {
            lens[side] = random.len(room.min(1100)).max(1);
            room /= lens[side];
        }
        let ([m, k, n], dtype) = (lens, random.pick(&[DType::F32, DType::F64]));
        let [a, b] = [[m, k], [k, n]].map(|shape| random.array(&shape, dtype, Values::Whole));
        plain_product(&a, &b).assert_equals(&a.matmul(&b).unwrap());
    });
}

#[test]
fn each_way_of_cutting_a_product_with_either_factor_transposed() {
    let (tiles, inner_slices, inner_pieces) = ([540, 50, 270], [20, 1100, 70], [9, 9000, 70]);
    let (few_rows, row, column) = ([7, 50, 4200], [1, 4200, 300], [300, 4200, 1]);
    cases(1, |random| {
        for [m, k, n] in [tiles, inner_slices, inner_pieces, few_rows, row, column] {
            let [a, b] =
                [[m, k], [k, n]].map(|shape| random.contiguous(&shape, DType::F32, Values::Whole));
            let by_columns = |x: &Dense| x.t().unwrap().contiguous().unwrap().t().unwrap();
            let expected = plain_product(&a, &b);
            expected.assert_equals(&a.matmul(&b).unwrap());
            expected.assert_equals(&by_columns(&a).matmul(&b).unwrap());
            expected.assert_equals(&a.matmul(&by_columns(&b)).unwrap());
        }
    });
}

#[test]
fn thin_products_of_halves_with_either_factor_transposed() {
    let shapes = [[1, 300, 1100], [1100, 300, 1], [7, 1100, 70], [90, 9000, 3], [1, 70_000, 1]];
    cases(2, |random| {
        for [m, k, n] in shapes.into_iter().chain([[70_000, 1, 2], [2, 1, 70_000]]) {
            let dtype = random.pick(&[DType::F16, DType::BF16]);
            let [a, b] =
                [[m, k], [k, n]].map(|shape| random.contiguous(&shape, dtype, Values::Whole));
            let by_columns = |x: &Dense| x.t().unwrap().contiguous().unwrap().t().unwrap();
            let expected = plain_product(&a, &b);
            expected.assert_equals(&a.matmul(&b).unwrap());
            expected.assert_equals(&by_columns(&a).matmul(&by_columns(&b)).unwrap());
        }
    });
}

#[test]
fn wider_products_of_halves_in_any_layout() {
    cases(16, |random| {
        let (m, k) = (33 + random.below(200), random.pick(&[64, 301, 500]));
        let n = random.pick(&[8, 17, 40, 64, 100, 300]);
        let dtype = random.pick(&[DType::F16, DType::BF16, DType::BF16]);
        let [a, b] = [[m, k], [k, n]].map(|shape| random.array(&shape, dtype, Values::Whole));
        plain_product(&a, &b).assert_equals(&a.matmul(&b).unwrap());
    });
}

#[test]
fn products_of_bf16_keep_subnormal_factors_and_sums() -> Result<()> {
    let power = |shape: [usize; 2], exponent| Dense::full(shape, 2_f64.powi(exponent), DType::BF16);
    for [left, right] in [[-130, 100], [100, -130], [-68, -68], [-50, -50]] {
        let product = power([100, 64], left)?.matmul(&power([64, 300], right)?)?;
        assert_eq!(product, power([100, 300], left + right + 6)?);
    }
    Ok(())
}

#[test]
fn vectors_count_as_a_row_or_a_column() {
    let (matrix, vector) = (counting(&[2, 3]), array([1, 0, 2]));
    assert_gives(matrix.matmul(&vector), [4, 13]);
    assert_gives(array([1, 1]).matmul(&matrix), [3, 5, 7]);
    assert_gives(vector.matmul(&array([0.5, 0.5, 0.5])), 1.5);
    assert_gives(counting(&[2, 1, 3]).matmul(&vector), [[4], [13]]);
}

#[test]
fn a_transposed_view_is_read_through_its_strides() {
    let view = array([[1.0, 2.0], [3.0, 4.0]]).t().unwrap();
    assert_gives(array([[2.0, 0.0], [5.0, 7.0]]).matmul(&view), [[2.0, 6.0], [19.0, 43.0]]);
}

#[test]
fn an_empty_inner_axis_gives_zeros_in_a_used_buffer() {
    drop(Dense::full([200, 200], f32::NAN, DType::F32));
    let none = Dense::zeros([200, 0], DType::F32).unwrap();
    assert_gives(none.matmul(&none.t().unwrap()).unwrap().any(..), false);
}

#[test]
fn mismatched_products() {
    let x = counting(&[2, 3]);
    assert_fails(x.matmul(&x), ErrorKind::Shape, "[2, 3] and [2, 3] have inner lengths 3 and 2");
    assert_fails(x.matmul(&array(1)), ErrorKind::Shape, "0-d");
    assert_fails(counting(&[2, 1, 1]).matmul(&counting(&[3, 1, 1])), ErrorKind::Shape, "batches");
}

#[test]
fn diagonals_and_triangles() {
    let x = counting(&[2, 3]) + 1;
    assert_gives(x.diagonal(1), [2, 6]);
    assert_gives(x.t().unwrap().diag(-1), [2, 6]);
    assert_eq!(x.diagonal(9).unwrap().shape(), [0]);
    assert_gives(array([1, 2]).diag(-1), [[0, 0, 0], [1, 0, 0], [0, 2, 0]]);
    assert_gives(counting(&[2, 2, 2]).trace(), [3_i64, 11]);
    assert_gives(x.tril(0), [[1, 0, 0], [4, 5, 0]]);
    assert_gives(x.triu(1), [[0, 2, 3], [0, 0, 6]]);
    assert_eq!(x.triu(isize::MIN).unwrap(), x);
    assert_gives(array([1, 2]).outer(&array([3, 4])), [[3, 4], [6, 8]]);
    assert_fails(counting(&[3]).tril(0), ErrorKind::Shape, "fewer than two axes");
}

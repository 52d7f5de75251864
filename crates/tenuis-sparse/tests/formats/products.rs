//! Products of every pair of formats.

use tenuis_core::kernel::simd::for_each_level;
use tenuis_sparse::prelude::*;

use crate::samples::{Random, assert_as_dense};

const SHAPES: [[&[usize]; 2]; 12] = [
    [&[4, 6], &[6, 3]],
    [&[4, 6], &[6]],
    [&[6], &[6, 3]],
    [&[6], &[6]],
    [&[2, 4, 6], &[6, 3]],
    [&[4, 6], &[2, 6, 3]],
    [&[2, 1, 2, 6], &[2, 6, 3]],
    [&[4, 0], &[0, 3]],
    [&[0, 6], &[6, 0]],
    [&[4, 6], &[4, 3]],
    [&[3, 4, 6], &[3, 6, 3]],
    [&[1, 4, 6], &[1, 6, 3]],
];

fn for_each_pair(
    shapes: &[[&[usize]; 2]],
    dtypes: [DType; 2],
    mut check: impl FnMut(&Array, &Array),
) {
    let mut random = Random(1);
    for [left, right] in shapes {
        let rights = random.any(right, dtypes[1]);
        for a in random.any(left, dtypes[0]) {
            rights.iter().for_each(|b| check(&a, b));
        }
    }
}

#[test]
fn any_two_formats_multiply_into_any_third() {
    for_each_pair(&SHAPES, [DType::F32, DType::F64], |a, b| {
        assert_as_dense("matmul", [a, b], |[a, b]| a.matmul(b));
        for format in [Format::Coo, Format::Csr, Format::RowSparse] {
            let product = assert_as_dense("matmul_as", [a, b], |[a, b]| a.matmul_as(b, format));
            assert!(product.is_none_or(|product| product.format() == format));
        }
    });
}

#[test]
fn every_dtype_multiplies() {
    for &dtype in DType::ALL {
        for_each_pair(&SHAPES[..2], [dtype; 2], |a, b| {
            // That product is `i32`, and has its own test.
            if dtype == DType::I8 && [a, b].iter().any(|x| matches!(x, Array::SemiStructured(_))) {
                return;
            }
            assert_as_dense("matmul", [a, b], |[a, b]| a.matmul(b));
            assert_as_dense("transposed", [a, b], |[a, b]| a.t()?.transposed_matmul(b));
        });
    }
}

#[test]
fn sampled_products_are_masked_ones() {
    let mut random = Random(2);
    for_each_pair(&[SHAPES[0], SHAPES[5], SHAPES[7], SHAPES[10]], [DType::F32; 2], |a, b| {
        let product = a.matmul(b).unwrap();
        for pattern in random.sparse(product.shape(), DType::F32) {
            let sampled = pattern.sampled_matmul(a, b).unwrap();
            assert_eq!(
                sampled.values().unwrap(),
                product.sparse_mask(&pattern).unwrap().values().unwrap()
            );
            let sum =
                assert_as_dense("addmm", [&pattern, a, b], |[c, a, b]| c.addmm(a, b, 2, -0.5));
            assert_eq!(sum.unwrap().is_sparse(), a.is_sparse() || b.is_sparse());
        }
    });
}

#[test]
fn rows_aggregate_over_their_stored_entries() -> Result<()> {
    let graph = Array::new([[2.0, 0.0, -1.0], [0.0, 0.0, 0.0], [0.0, 3.0, 0.0], [0.0, 0.0, 0.0]])?;
    let nodes = Array::new([[1.0, -1.0], [-2.0, 2.0], [4.0, f64::INFINITY]])?;
    let infinity = f64::INFINITY;
    for format in [Format::Coo, Format::Csr, Format::Csc, Format::Bsr([1, 1])] {
        for (how, first) in [
            (Aggregation::Sum, [-2.0, -infinity]),
            (Aggregation::Mean, [-1.0, -infinity]),
            (Aggregation::Max, [2.0, -2.0]),
            (Aggregation::Min, [-4.0, -infinity]),
        ] {
            let want = Array::new([first, [0.0; 2], [-6.0, 6.0], [0.0; 2]])?;
            assert_eq!(graph.to_format(format)?.aggregate(&nodes, how)?, want);
        }
    }
    Ok(())
}

#[test]
fn blocks_of_every_side_multiply_vectors_and_each_other() -> Result<()> {
    let mut random = Random(3);
    // A block row of the second has several runs of blocks.
    for (rows, inner) in [(48, 72), (24, 8400)] {
        let [a, b, vector] = [&[rows, inner][..], &[inner, 24], &[inner]]
            .map(|shape| random.dense(shape, DType::F32));
        // Whole blocks are absent too.
        let a = a.triu(-9)?;
        let (by_matrix, by_vector) = (a.matmul(&b)?, a.matmul(&vector)?);
        for [height, depth, width] in [[2; 3], [3; 3], [4; 3], [8; 3], [3, 2, 8]] {
            let (left, right) = (a.to_bsr([height, depth])?, b.to_bsc([depth, width])?);
            for_each_level(|_| {
                assert_eq!(left.matmul(&vector).unwrap(), by_vector);
                assert_eq!(left.matmul(&right).unwrap(), by_matrix);
            });
        }
    }
    Ok(())
}

#[test]
fn a_masked_product_of_sparse_factors_is_the_whole_one_at_the_mask() -> Result<()> {
    let random = &mut Random(21);
    for (side, one_in) in [(150, 2), (150, 30), (300, 40_000)] {
        // Every tenth row and column is full, so that both sides have hubs.
        let mut factor = || {
            let is_hub = |at: &[usize]| at.iter().any(|at| at % 10 == 3);
            Array::from_fn([side; 2], |at| match is_hub(at) || random.below(60) == 0 {
                true => random.below(5) as f32 - 2.0,
                false => 0.0,
            })
        };
        let (a, b) = (factor()?, factor()?);
        let mask = Array::from_fn([side; 2], |at| at == [4, 3] || random.below(one_in) == 0)?;
        for format in [Format::Csr, Format::Csc, Format::Coo] {
            let found = mask.to_format(format)?.sampled_matmul(&a.to_csr()?, &b.to_csr()?)?;
            assert_eq!(found.to_dense()?, mask.if_else(a.matmul(&b)?, 0)?, "{format} {one_in}");
        }
    }
    Ok(())
}

#[test]
fn a_masked_product_keeps_absent_entries_zero_against_infinity() -> Result<()> {
    let a = Array::new([[2.0, 0.0], [0.0, 1.0]])?.to_csr()?;
    let b = Array::new([[3.0], [f64::INFINITY]])?.to_csr()?;
    let found = Array::new([[1], [1]])?.to_csr()?.sampled_matmul(&a, &b)?;
    assert_eq!(found.values()?.to_vec::<f64>()?, [6.0, f64::INFINITY]);
    Ok(())
}

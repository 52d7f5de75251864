//! `kron`, `einsum` and writing by index, which keep sparse arrays sparse.

use tenuis_sparse::prelude::*;

use crate::samples::{Random, assert_as_dense};

#[test]
fn products_of_any_two_formats() {
    let mut random = Random(1);
    let shapes: [[&[usize]; 2]; 4] =
        [[&[4, 6], &[2, 4]], [&[5], &[4, 6]], [&[2, 4, 2], &[2, 2]], [&[0, 6], &[2, 4]]];
    for ([left, right], dtype) in
        shapes.into_iter().zip([DType::F32, DType::I16].into_iter().cycle())
    {
        let (lefts, rights) = (random.any(left, dtype), random.any(right, DType::I16));
        for (a, b) in lefts.iter().flat_map(|a| rights.iter().flat_map(move |b| [(a, b), (b, a)])) {
            let product = assert_as_dense("kron", [a, b], |[a, b]| a.kron(b)).unwrap();
            assert_eq!(product.is_sparse(), a.is_sparse() || b.is_sparse());
        }
    }
}

#[test]
fn a_product_costs_its_entries() -> Result<()> {
    for format in [Format::Csr, Format::Csc, Format::Coo] {
        let line = Array::from_diagonals(
            format,
            &[(0, Array::new(2.0)?), (1, Array::new(-1.0)?)],
            [700; 2],
        )?;
        let grid = line.kron(&line)?;
        assert_eq!((grid.format(), grid.stored()?), (format, 1399 * 1399));
        let ones = Array::ones(490_000, DType::F64)?;
        let sums = line.sum(1)?.to_dense()?;
        assert_eq!(grid.matmul(&ones)?, sums.kron(&sums)?);
    }
    let corner = Array::from_coordinates(
        &Array::new([[999_999], [5]])?,
        &Array::new([3.0])?,
        [1_000_000; 2],
    )?;
    assert_eq!(corner.kron(&corner)?.get::<f64>([999_999_999_999, 5_000_005])?, 9.0);
    Ok(())
}

#[test]
fn sums_of_products_and_assignments() -> Result<()> {
    let mut random = Random(2);
    let (ids, picks) = (Array::new([3, 0, 3])?, Array::new([[1, 1], [0, 5], [2, 3], [5, 5]])?);
    let rows = Array::arange(0, 18, 1, DType::F32)?.reshape([3, 6])?;
    for x in random.sparse(&[4, 6], DType::F32) {
        assert_as_dense("a product", [&x], |[x]| Array::einsum("ij,kj->ki", &[x, &rows])).unwrap();
        assert_as_dense("rows", [&x], |[x]| Array::einsum("ij,ij->i", &[x, x])).unwrap();
        assert_as_dense("quantile", [&x], |[x]| x.quantile(0.7, 1)).unwrap();
        let slices = assert_as_dense("index_assign", [&x], |[x]| x.index_assign(&ids, &rows, 0));
        let elements =
            assert_as_dense("scatter", [&x], |[x]| x.scatter(&picks, rows.slice(s![0, ..2])?, 1));
        assert!(slices.unwrap().is_sparse() && elements.unwrap().is_sparse(), "{x:?}");
    }
    Ok(())
}

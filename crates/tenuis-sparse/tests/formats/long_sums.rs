//! No sum drifts with its length, in any format. Equal terms are the hard case, as they all round
//! the same way; terms that differ show that the runs of a sum cover it.

use tenuis_sparse::backend::{BagOp, SparseBackend, SparseOp};
use tenuis_sparse::prelude::*;

const LONG: usize = 100_000;

const FORMATS: [Format; 6] = [
    Format::Csr,
    Format::Csc,
    Format::Coo,
    Format::Bsr([2, 2]),
    Format::Bsc([2, 2]),
    Format::RowSparse,
];

/// Equal terms, and then rising ones, in `f32`.
fn terms(shape: &[usize]) -> Result<[Array; 2]> {
    let rising = Array::linspace(0.1, 0.2, shape.iter().product(), DType::F32)?;
    Ok([Array::full(shape, 0.1, DType::F32)?.contiguous()?, rising.reshape(shape)?])
}

fn exact(x: &Array) -> Result<Array> {
    x.to_dense()?.cast(DType::F64)
}

#[track_caller]
fn assert_near(found: &Array, expected: &Array, case: impl std::fmt::Display) {
    let found = exact(found).unwrap();
    assert!(found.allclose(expected, 1e-4, 0.0).unwrap(), "{case}: {found}, not {expected}");
}

#[test]
fn sums_along_either_axis_do_not_drift() -> Result<()> {
    for x in terms(&[LONG, 2])? {
        for format in FORMATS {
            assert_near(&x.to_format(format)?.sum(0)?, &exact(&x)?.sum(0)?, format);
            assert_near(&x.t()?.to_format(format)?.mean(1)?, &exact(&x)?.mean(0)?, format);
        }
    }
    Ok(())
}

#[test]
fn products_with_long_rows_among_short_ones_do_not_drift() -> Result<()> {
    let lens = Array::new([[3], [LONG], [0], [1025], [LONG], [5]])?;
    let is_kept = Array::arange(0, LONG as i64, 1, DType::I64)?.less(&lens)?;
    for width in [1, 3, 20] {
        for (a, b) in terms(&[6, LONG])?.into_iter().zip(terms(&[LONG, width])?) {
            let a = is_kept.if_else(a, 0)?;
            let expected = exact(&a)?.matmul(&exact(&b)?)?;
            for format in FORMATS {
                let a = a.to_format(format)?;
                assert_near(&a.matmul(&b)?, &expected, format);
                assert_near(&a.matmul_as(&b, Format::RowSparse)?, &expected, format);
            }
            assert_near(&a.to_csr()?.matmul(&b.to_csr()?)?, &expected, "two sparse factors");
        }
    }
    Ok(())
}

#[test]
fn each_kernel_for_a_special_shape_covers_its_long_rows() -> Result<()> {
    let cases = [
        ("panels", Format::Csr, [20, 2500, 70]),
        ("deep blocks", Format::Bsr([2, 2500]), [4, 5000, 5]),
        ("2:4 by dots", Format::SemiStructured, [3, 400_004, 2]),
        ("2:4 by panels", Format::SemiStructured, [3, 40_004, 17]),
    ];
    for (case, format, [m, k, n]) in cases {
        for (a, b) in terms(&[m, k])?.into_iter().zip(terms(&[k, n])?) {
            let is_kept = Array::arange(0, k as i64, 1, DType::I64)?.remainder(2)?.equal(0)?;
            let a = if format == Format::SemiStructured { is_kept.if_else(a, 0)? } else { a };
            assert_near(&a.to_format(format)?.matmul(&b)?, &exact(&a)?.matmul(&exact(&b)?)?, case);
        }
    }
    Ok(())
}

#[test]
fn a_long_row_beside_a_stencil_does_not_drift() -> Result<()> {
    let band = Dense::arange(0, 4 * LONG as i64, 1, DType::I64)?;
    let (rows, last) = (band.floor_divide(4)?, Dense::arange(0, LONG as i64, 1, DType::I64)?);
    let columns = Dense::concat(&[&rows + band.remainder(4)?, last.clone()], 0)?;
    let rows = Dense::concat(&[rows, last.full_like(LONG)?], 0)?;
    let values = Dense::full(5 * LONG, 0.1, DType::F32)?;
    let a = Array::from(Csr::from_triplets(&rows, &columns, &values, [LONG + 1, LONG + 3])?);
    let sums = a.matmul(&Array::ones(LONG + 3, DType::F32)?)?;
    assert_near(&sums, &a.cast(DType::F64)?.sum(1)?, "stencil");
    Ok(())
}

#[test]
fn a_sampled_product_of_long_rows_does_not_drift() -> Result<()> {
    let pattern = Array::ones([2, 2], DType::F32)?.to_csr()?;
    for a in terms(&[2, 10 * LONG])? {
        let found = pattern.sampled_matmul(&a, &a.t()?)?;
        assert_near(&found, &exact(&a)?.matmul(&exact(&a)?.t()?)?, "sampled");
    }
    Ok(())
}

#[test]
fn duplicates_do_not_drift() -> Result<()> {
    let (zeros, values) = (Dense::zeros(LONG, DType::I32)?, Dense::full(LONG, 0.1, DType::F32)?);
    let expected = Array::new([[0.1 * LONG as f64]])?;
    assert_near(&Csr::from_triplets(&zeros, &zeros, &values, [1, 1])?.into(), &expected, "CSR");
    assert_near(&Coo::from_triplets(&zeros, &zeros, &values, [1, 1])?.into(), &expected, "COO");
    let ones = Dense::ones(1000, DType::BF16)?;
    let zeros = zeros.narrow(0, 1000, 0)?;
    let halves = Csr::from_triplets(&zeros, &zeros, &ones, [1, 1])?;
    assert_near(&halves.into(), &Array::new([[1000.0]])?, "halves");
    Ok(())
}

#[test]
fn a_frequent_row_of_a_table_does_not_drift() -> Result<()> {
    let (ids, offsets) = (Array::zeros(LONG, DType::I64)?, Array::new([0, LONG])?);
    for width in [1, 4, 20] {
        let [rows, _] = terms(&[LONG, width])?;
        let expected = exact(&rows)?.sum(keepdims(0))?;
        let table = rows.narrow(0, 1, 0)?;
        let bag = [&table, &ids, &offsets, &Array::ones(LONG, DType::F32)?];
        let sum = Array::apply_sparse(SparseOp::Bags(BagOp::Sum { padding: None }), &bag)?;
        assert_near(&sum, &expected, "a bag");
        let gradient = Array::zeros_in(Format::RowSparse, [1, width], DType::F32)?;
        assert_near(&gradient.index_add(&ids, &rows, 0)?, &expected, "a gradient");
    }
    Ok(())
}

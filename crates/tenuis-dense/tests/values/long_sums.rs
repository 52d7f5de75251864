//! No sum drifts with its length. Equal terms are the hard case, as they all round the same way.

use tenuis_dense::prelude::*;

/// Contiguous terms of 0.1, or as near to that as the dtype has.
fn tenths(shape: &[usize], dtype: DType) -> Result<Dense> {
    Dense::full([], 0.1, dtype)?.broadcast_to(shape)?.contiguous()
}

/// Terms that differ along every axis, so that a misplaced run shows.
fn ramp(shape: &[usize]) -> Result<Dense> {
    Dense::linspace(0.1, 0.2, shape.iter().product(), DType::F32)?.reshape(shape)
}

/// Compares `operation` on `inputs` with the same in double precision.
#[track_caller]
fn check<const N: usize>(inputs: [&Dense; N], operation: impl Fn([Dense; N]) -> Result<Dense>) {
    let dtype = inputs[0].dtype();
    let expected = operation(inputs.map(|x| x.cast(dtype.promote(DType::F64)).unwrap())).unwrap();
    let found = operation(inputs.map(Dense::clone)).unwrap().cast(expected.dtype()).unwrap();
    let tolerance = if dtype == DType::F16 { 1e-3 } else { 1e-4 };
    let shapes = inputs.map(ArrayLike::shape);
    assert!(found.allclose(&expected, tolerance, 0.0).unwrap(), "{dtype} {shapes:?}: {found}");
}

#[test]
fn running_sums_do_not_drift() -> Result<()> {
    for dtype in [DType::F32, DType::C64, DType::F16] {
        for shape in [&[200_000][..], &[100_000, 3]] {
            check([&tenths(shape, dtype)?], |[x]| x.cumsum(0));
            check([&tenths(shape, dtype)?], |[x]| x.rolling_sum(90_000, 0));
        }
    }
    let wide = ramp(&[3, 5000])?.cumsum(0)?.select(-1, 0)?;
    assert!(wide.allclose(&ramp(&[3, 5000])?.sum(0)?, 1e-6, 0.0)?);
    Ok(())
}

#[test]
fn running_sums_carry_over_from_block_to_block() -> Result<()> {
    for len in [1031, 1 << 16, (1 << 17) + 5] {
        let terms = Dense::from_fn([2, len], |at| ((at[0] + at[1]) % 7) as i64 - 2)?;
        for dtype in [DType::F32, DType::C64] {
            assert_eq!(terms.cast(dtype)?.cumsum(1)?, terms.cumsum(1)?.cast(dtype)?);
        }
    }
    Ok(())
}

#[test]
fn one_frequent_index_among_rare_ones_does_not_drift() -> Result<()> {
    const COUNT: usize = 100_000;
    // The frequent position is named from both ends.
    let id = |at: usize| [at as i64 / 10, 7, 7 - COUNT as i64][(at % 10).min(1 + at % 2)];
    let ids: Vec<i64> = (0..COUNT).map(id).collect();
    for dtype in [DType::F32, DType::C64, DType::F16] {
        for (shape, axis) in [(&[COUNT][..], 0), (&[COUNT, 17], 0), (&[2, COUNT], 1)] {
            check([&tenths(shape, dtype)?], |[x]| x.index_add(&ids, &x, axis));
        }
    }
    let (x, groups) = (tenths(&[COUNT], DType::F32)?, Dense::from(ids).maximum(0)?);
    check([&x], |[x]| x.scatter_add(&groups, &x, 0));
    check([&x], |[x]| x.segment_sum(&groups, COUNT));
    check([&x], |[x]| x.segment_mean(&groups, COUNT));
    Ok(())
}

#[test]
fn each_frequent_index_keeps_its_own_terms() -> Result<()> {
    let (x, ids) = (ramp(&[9000, 20])?, Vec::from_iter((0..9000).map(|row| row / 2500)));
    let expected = x.split([2500, 2500, 2500, 1500], 0)?;
    let expected = expected.iter().map(|rows| rows.sum(0)).collect::<Result<Vec<_>>>()?;
    assert!(x.segment_sum(&ids, 4)?.allclose(&Dense::stack(&expected, 0)?, 1e-5, 0.0)?);
    Ok(())
}

#[test]
fn very_wide_segments_are_folded_whole() -> Result<()> {
    for dtype in [DType::F32, DType::F16] {
        let x = ramp(&[600, 4100])?.cast(dtype)?;
        let largest = x.segment_max(vec![1; 600], 2)?;
        assert_eq!(largest, Dense::stack(&[x.max(0)?.zeros_like()?, x.max(0)?], 0)?);
    }
    Ok(())
}

#[test]
fn products_over_a_long_inner_axis_do_not_drift() -> Result<()> {
    // Each product of a batch is summed by one task. Rows that lie far apart go in short slices.
    for (k, n) in [(5_000_000, 1), (600_000, 2), (150_000, 260)] {
        let a = tenths(&[k], DType::F32)?.broadcast_to([2, 1, k])?;
        let product = a.matmul(&tenths(&[k, n], DType::F32)?.broadcast_to([2, k, n])?)?;
        assert!(product.allclose(&product.full_like(k as f64 * 0.01)?, 1e-4, 0.0)?, "{product}");
    }
    Ok(())
}

#[test]
fn the_runs_of_a_long_product_cover_its_inner_axis() -> Result<()> {
    let cases = [(1, 9000, 300), (70, 17_000, 2), (3, 17_000, 40), (1, 1_100_000, 1)];
    for (dtype, tolerance, batch) in [(DType::F32, 1e-4, 2), (DType::F16, 1e-3, 1)] {
        for (m, k, n) in cases {
            let (a, b) = (ramp(&[m, k])?.cast(dtype)?, ramp(&[k, n])?.cast(dtype)?);
            let expected = (a.cast(DType::F64)?.unsqueeze(2)? * &b).sum(1)?;
            let found = a.matmul(&b.broadcast_to([batch, k, n])?)?.cast(DType::F64)?;
            assert!(found.allclose(&expected, tolerance, 0.0)?, "{dtype} {m} × {k} × {n}");
        }
    }
    Ok(())
}

//! Choosing among elements, and comparing them, at the cost of the entries.

use tenuis_dense::Subscript;
use tenuis_sparse::prelude::*;

use crate::samples::{Random, assert_as_dense};

#[test]
fn a_choice_is_sparse_where_patterns_confine_it() {
    let mut random = Random(31);
    let values = random.any(&[4, 6], DType::F32);
    let masks = [random.any(&[4, 6], DType::Bool), random.any(&[4, 1], DType::Bool)].concat();
    let row = random.dense(&[6], DType::F32);
    for (x, mask) in values.iter().flat_map(|x| masks.iter().map(move |mask| (x, mask))) {
        let is_sparse = |name, operation: fn([&Array; 3]) -> Result<Array>| {
            assert_as_dense(name, [x, mask, &row], operation).unwrap().is_sparse()
        };
        let (own, masked) = (x.is_sparse(), mask.is_sparse());
        assert_eq!(is_sparse("fill 0", |[x, mask, _]| x.masked_fill(mask, 0)), own);
        assert_eq!(is_sparse("fill 2", |[x, mask, _]| x.masked_fill(mask, 2)), own && masked);
        assert_eq!(is_sparse("x or 0", |[x, mask, _]| mask.if_else(x, 0)), own || masked);
        assert_eq!(is_sparse("row or 0", |[_, mask, row]| mask.if_else(row, 0)), masked);
        assert_eq!(is_sparse("x or -x", |[x, mask, _]| mask.if_else(x, x.flip(0)?)), own);
        assert!(!is_sparse("x or row", |[x, mask, row]| mask.if_else(x, row)));
    }
}

#[test]
fn top_k_counts_absent_zeros_in_their_order() {
    let mut random = Random(32);
    for shape in [&[7][..], &[4, 6], &[2, 4, 6], &[0, 6]] {
        for x in [DType::F32, DType::I8, DType::Bool].map(|it| random.sparse(shape, it)).concat() {
            for (k, axis) in [(0, -1), (1, 0), (2, -1), (5, -1)] {
                assert_as_dense("top_k", [&x], |[x]| Ok(x.top_k(k, axis)?.0));
                assert_as_dense("its positions", [&x], |[x]| Ok(x.top_k(k, axis)?.1));
            }
        }
    }
}

#[test]
fn allclose_sees_stored_and_absent_elements() -> Result<()> {
    let mut random = Random(33);
    let others = [&[4, 6][..], &[6], &[4, 1]].map(|shape| random.any(shape, DType::F32)).concat();
    for x in random.sparse(&[4, 6], DType::F32) {
        for y in others.iter().chain([&x, &x.to_dense()?]) {
            for ((a, b), atol) in [(&x, y), (y, &x), (&x, y), (y, &x)].into_iter().zip([0, 2, 3, 4])
            {
                let due = a.to_dense()?.allclose(&b.to_dense()?, 0.1, atol.into())?;
                assert_eq!(a.allclose(b, 0.1, atol.into())?, due, "{a:?} and {b:?}");
            }
        }
    }
    let (ones, one) = (Array::ones([2, 2], DType::F32)?, Array::new(1.0_f32)?);
    assert!(ones.to_csr()?.allclose(&one, 0.0, 0.0)?);
    assert!(!ones.triu(0)?.to_csr()?.allclose(&one, 0.0, 0.0)?);
    Ok(())
}

#[test]
fn a_matrix_too_large_to_fill_in_is_searched_and_compared() -> Result<()> {
    let x = Array::eye_in(Format::Csr, 50_000, DType::F32)?;
    assert_eq!(x.top_k(2, 1)?.1.select(7, 0)?.to_vec::<i64>()?, [7, 0]);
    assert!(x.allclose(&x.to_coo()?, 0.0, 0.0)? && !x.allclose(&x.try_mul(2)?, 0.1, 0.1)?);
    assert_eq!(x.masked_fill(&x.isnan()?, 0)?.format(), Format::Csr);
    Ok(())
}

#[test]
fn an_error_names_the_call_that_was_made() -> Result<()> {
    for x in Random(34).any(&[4, 6], DType::F32) {
        let short = Array::ones(5, DType::F32)?;
        let failures = [
            ("clamp", x.clamp(&short, 1)),
            ("select", x.select(9, 0)),
            ("hstack", Array::hstack(&[&x, &x.t()?])),
            ("masked_fill", x.masked_fill(&short.greater(0)?, 0)),
            ("addmm", x.addmm(&x, &x, 1, 1)),
            ("trace", x.flatten()?.trace()),
            ("argsort", x.argsort(2)),
            ("to_bsr", x.to_bsr([3, 3])),
        ];
        for (name, result) in failures {
            let message = result.unwrap_err().to_string();
            assert!(message.starts_with(&format!("{name}: ")), "{name}: {message}");
            assert!(message.split(": ").skip(1).all(|part| part.contains(' ')), "{message}");
        }
    }
    Ok(())
}

#[test]
fn repeated_slices_and_gathers_give_what_the_first_does() {
    let mut random = Random(35);
    for x in [&[16, 18][..], &[8, 8, 6]].map(|shape| random.sparse(shape, DType::F32)).concat() {
        for (axis, at) in (0..x.ndim() as isize).flat_map(|axis| (0..4).map(move |at| (axis, at))) {
            let mut backwards = vec![Subscript::from(..); axis as usize];
            backwards.push(Subscript::from(at..).step(-2));
            assert_as_dense("select", [&x], |[x]| x.select(at, axis));
            assert_as_dense("narrow", [&x], |[x]| x.narrow(at, 2, axis));
            assert_as_dense("slice", [&x], |[x]| x.slice(&backwards));
            assert_as_dense("take", [&x], |[x]| x.take([-1, at as i64], axis));
            assert_as_dense("the transpose's", [&x], |[x]| x.t()?.select(at, axis));
        }
    }
}

#[test]
fn a_lane_that_stores_only_minus_infinity_counts_as_empty() -> Result<()> {
    let low = f64::NEG_INFINITY;
    let x = Array::new([[1.0, 1.0], [low, low]])?;
    for format in [Format::Csr, Format::Csc, Format::Coo, Format::RowSparse, Format::Dense] {
        let x = x.to_format(format)?;
        assert_eq!(x.sparse_softmax(1)?.to_vec::<f64>()?, [0.5, 0.5, 0.0, 0.0]);
        assert_eq!(x.sparse_log_softmax(1)?.to_vec::<f64>()?[2..], [low, low]);
    }
    Ok(())
}

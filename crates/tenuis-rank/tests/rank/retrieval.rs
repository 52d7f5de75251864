use tenuis_autograd::prelude::*;
use tenuis_core::ErrorKind;
use tenuis_rank::{QuantizedTable, Retrieval};

use crate::{assert_refused, noise};

const FORMATS: [Format; 5] =
    [Format::Dense, Format::Csr, Format::Csc, Format::Coo, Format::RowSparse];

/// Runs a check on both matrices in each pair of formats.
fn in_all_formats(
    queries: &Tensor,
    items: &Tensor,
    check: impl Fn(&Tensor, &Tensor) -> Result<()>,
) -> Result<()> {
    for (left, right) in FORMATS.iter().flat_map(|&left| FORMATS.map(|right| (left, right))) {
        check(&queries.to_format(left)?, &items.to_format(right)?)?;
    }
    Ok(())
}

#[test]
fn every_format_gives_the_top_of_all_scores() -> Result<()> {
    let rng = &mut fastrand::Rng::with_seed(3);
    let mut whole = |shape: &[usize]| (noise(rng, shape)? * 1.3).trunc();
    let (queries, items, seen) = (whole(&[21, 6])?, whole(&[90, 6])?, whole(&[21, 90])?);
    let all = queries.matmul(&items.t()?)?.masked_fill(&seen.not_equal(0)?, f32::NEG_INFINITY)?;
    let (scores, ranked) = all.top_k(12, 1)?;
    let (others, places) = all.masked_fill(&all.equal(0)?, f32::NEG_INFINITY)?.top_k(12, 1)?;
    let neighbors =
        all.zeros_like()?.scatter(&places, &others.isfinite()?.if_else(&others, 0)?, 1)?;
    in_all_formats(&queries, &items, |queries, items| {
        let retrieval = Retrieval::top(12).excluding(&seen.to_format(items.format())?);
        let best = retrieval.search(queries, items)?;
        assert_eq!((&best.items, &best.scores), (&ranked, &scores));
        let found = retrieval.neighbors(queries, items)?;
        assert_eq!((found.format(), found.stored()?), (Format::Csr, neighbors.to_csr()?.stored()?));
        assert_eq!(found.to_dense()?, neighbors);
        Ok(())
    })
}

#[test]
fn a_query_that_runs_out_of_items_is_padded() -> Result<()> {
    let (queries, items) =
        (Tensor::ones([3, 1], DType::F64)?, Tensor::new([[1.0], [f64::NEG_INFINITY], [2.0]])?);
    // The last row has a stored zero, which is an entry too.
    let places = Tensor::new([[1, 1, 1, 2], [0, 1, 2, 2]])?;
    let seen = Tensor::from_coordinates(&places, &Tensor::new([1, 1, 1, 0])?, [3, 3])?;
    in_all_formats(&queries, &items, |queries, items| {
        let best = Retrieval::top(usize::MAX).excluding(&seen).search(queries, items)?;
        assert_eq!(best.items, Tensor::new([[2_i64, 0, -1], [-1, -1, -1], [0, -1, -1]])?);
        assert_eq!(best.scores.equal(f64::NEG_INFINITY)?, best.items.equal(-1)?);
        Ok(())
    })
}

#[test]
fn empty_operands_give_empty_results() -> Result<()> {
    for (k, [count, len, depth]) in [(0, [2, 3, 4]), (5, [0, 3, 4]), (5, [2, 0, 4]), (2, [2, 3, 0])]
    {
        let [queries, items] = [count, len].map(|rows| Tensor::ones([rows, depth], DType::F32));
        in_all_formats(&queries?, &items?, |queries, items| {
            assert_eq!(
                Retrieval::top(k).search(queries, items)?.items.shape(),
                [count, k.min(len)]
            );
            assert_eq!(Retrieval::top(k).neighbors(queries, items)?.stored()?, 0);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn nan_is_an_error_unless_it_is_excluded() -> Result<()> {
    let queries = Tensor::ones([2, 1], DType::F32)?;
    let items =
        Tensor::from_fn(
            [500, 1],
            |at| if at[0] % 200 == 199 { -f32::NAN } else { -(at[0] as f32) },
        )?;
    let is_odd = items.t()?.isnan()?.broadcast_to([2, 500])?;
    let for_the_first = is_odd.logical_and(Tensor::new([[true], [false]])?)?;
    in_all_formats(&queries, &items, |queries, items| {
        let some = Retrieval::top(2).excluding(&for_the_first).search(queries, items);
        assert_refused(some, ErrorKind::Value, "query 1 scores NaN with item 199");
        let best = Retrieval::top(2).excluding(&is_odd).search(queries, items)?;
        assert_eq!(best.items.to_vec::<i64>()?, [0, 1, 0, 1]);
        Ok(())
    })
}

#[test]
fn a_quantized_table_ranks_as_its_numbers_do() -> Result<()> {
    let rng = &mut fastrand::Rng::with_seed(4);
    let queries = Tensor::param(noise(rng, &[5, 33])?);
    for bits in [4, 8] {
        let table = QuantizedTable::new(noise(rng, &[3000, 33])?, bits)?;
        let (best, due) = (
            Retrieval::top(7).search(&queries, &table)?,
            Retrieval::top(7).search(&queries, &table.dequantize()?)?,
        );
        assert!(best.items == due.items && best.scores.allclose(&due.scores, 1e-5, 0.0)?);
    }
    Ok(())
}

#[test]
fn a_long_query_does_not_drift() -> Result<()> {
    let (query, item) =
        (Tensor::ones([1, 300_000], DType::F32)?, Tensor::full([1, 300_000], 0.1, DType::F32)?);
    for format in [Format::Dense, Format::Csr] {
        let best = Retrieval::top(1).search(&query.to_format(format)?, &item.to_format(format)?)?;
        assert!((best.scores.item::<f32>()? / 30_000.0 - 1.0).abs() < 1e-4, "{best:?}");
    }
    Ok(())
}

#[test]
fn columns_without_entries_cost_nothing() -> Result<()> {
    let places = Tensor::new([[0, 0, 1, 2, 2], [5, 1_i64 << 39, 1 << 39, 5, 77]])?;
    let x = Tensor::from_coordinates(&places, &Tensor::new([1, 2, 3, 4, 5])?, [3, 1 << 40])?;
    for items in [x.narrow(0, 2, 0)?, x.to_csr()?.narrow(0, 2, 0)?] {
        let scores = Retrieval::top(2).neighbors(&x, &items)?.to_vec::<f64>()?;
        assert_eq!(scores, [5.0, 6.0, 6.0, 9.0, 4.0, 0.0]);
        let nothing = Tensor::zeros_in(items.format(), items.shape(), DType::F32)?;
        assert_eq!(Retrieval::top(1).search(&x, &nothing)?.items.to_vec::<i64>()?, [0; 3]);
    }
    Ok(())
}

#[test]
fn blocks_and_groups_rank_as_their_numbers_do() -> Result<()> {
    let rng = &mut fastrand::Rng::with_seed(6);
    let x = (noise(rng, &[8, 8])? * 2.5).trunc()?.prune(Format::SemiStructured)?.to_dense()?;
    let search = |x: &Tensor| Retrieval::top(3).excluding(x).search(x, x);
    let hybrid = x.to_hybrid(Format::Coo, 1)?;
    for same in [x.to_bsr([2, 4])?, x.to_bsc([4, 2])?, x.to_semi_structured()?, hybrid] {
        assert_eq!(search(&same)?, search(&x)?);
    }
    Ok(())
}

#[test]
fn operands_that_do_not_fit_are_refused() -> Result<()> {
    let (x, top) = (Tensor::ones([2, 3], DType::F32)?, Retrieval::top(1));
    assert_refused(top.search(&x, &x.t()?), ErrorKind::Shape, "3 columns, but the items 2");
    assert_refused(top.search(&x.flatten()?, &x), ErrorKind::Shape, "queries must be a matrix");
    assert_refused(top.search(&x, &x.cast(DType::C64)?), ErrorKind::DType, "no order");
    assert_refused(top.excluding(&x).search(&x, &x), ErrorKind::Shape, "excluded is [2, 3]");
    Ok(())
}

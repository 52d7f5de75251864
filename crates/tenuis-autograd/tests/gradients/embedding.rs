//! Lookups and bags, against plain definitions.

use tenuis_autograd::nn::{Bags, embedding, embedding_bag};
use tenuis_autograd::prelude::*;
use tenuis_autograd::random::{Generator, randint, uniform};
use tenuis_autograd::{ErrorKind, GradCheck};

const FOLDS: [Aggregation; 4] =
    [Aggregation::Sum, Aggregation::Mean, Aggregation::Max, Aggregation::Min];

fn noise(shape: &[usize]) -> Result<Tensor> {
    Generator::new(shape.len() as u64).sample(&uniform(-1.0, 1.0).dtype(DType::F64), shape)
}

#[test]
fn every_fold_of_ragged_bags_with_weights_and_padding() -> Result<()> {
    // Empty bags in the middle and at the end, a repeated id, and a bag of padding alone.
    let (ids, offsets) = ([4, 0, 4, 2, 2, 1, 2, 3], [0, 3, 3, 5, 8, 8]);
    let (table, weights) = (noise(&[6, 3])?, noise(&[8])?);
    for how in FOLDS {
        let pool = |x: &[Tensor]| {
            let (ids, offsets) = (Tensor::new(ids)?, Tensor::new(offsets)?);
            embedding_bag(&x[0], Bags::ragged(&ids, &offsets).weights(&x[1]).padding(2), how)
        };
        let inputs = [table.clone(), weights.clone()];
        let pooled = pool(&inputs)?;
        for (bag, kept) in [(0, &[0, 1, 2][..]), (3, &[5, 7])] {
            let terms = (table.take(ids, 0)? * weights.unsqueeze(1)?).take(kept, 0)?;
            let want = match how {
                Aggregation::Sum => terms.sum(0)?,
                Aggregation::Mean => terms.mean(0)?,
                Aggregation::Max => terms.max(0)?,
                _ => terms.min(0)?,
            };
            assert!(pooled.select(bag, 0)?.allclose(&want, 1e-14, 1e-14)?, "{how:?}");
        }
        assert_eq!(pooled.take([1, 2, 4], 0)?, Tensor::zeros([3, 3], DType::F64)?);
        GradCheck::new().order(2).run(|x| pool(x)?.square(), &inputs)?;

        let table = Tensor::param(&table);
        let grads = pool(&[table.clone(), weights.clone()])?.sum(..)?.backward()?;
        assert_eq!(grads.get(&table).unwrap().coordinates()?.to_vec::<i64>()?, [0, 1, 3, 4]);
    }
    Ok(())
}

#[test]
fn a_repeated_id_wins_with_either_of_its_weights() -> Result<()> {
    let table = Tensor::new([[1.0, -1.0], [f64::INFINITY, 0.0]])?;
    let (ids, weights) = (Tensor::new([0, 1, 0, 0])?, Tensor::new([2.0, f64::NAN, -3.0, 1.0])?);
    let pool = |how| embedding_bag(&table, Bags::new(&ids).weights(&weights).padding(1), how);
    assert_eq!(pool(Aggregation::Max)?, Tensor::new([2.0, 3.0])?);
    assert_eq!(pool(Aggregation::Min)?, Tensor::new([-3.0, -2.0])?);
    Ok(())
}

#[test]
fn gradients_are_merged_rows_at_every_size_and_dtype() -> Result<()> {
    let cases = [(0, 4), (5, 1), (40, 19), (1200, 64)];
    for ((count, width), dtype) in cases
        .into_iter()
        .flat_map(|case| [DType::F32, DType::F16, DType::BF16].map(|dtype| (case, dtype)))
    {
        // Small whole numbers add up exactly in any order.
        let mut generator = Generator::new(count as u64);
        let ids = generator.sample(&randint(0, 3000), [count, 7])?;
        let table = Tensor::param(generator.sample(&randint(-3, 4), [3000, width])?.cast(dtype)?);
        let slopes = generator.sample(&randint(-3, 4), [count, width])?.cast(dtype)?;
        let terms = slopes.unsqueeze(1)?.broadcast_to([count, 7, width])?;
        let want = table.detach().zeros_like()?.index_add(&ids, &terms, 0)?;
        for sums in [
            embedding_bag(&table, Bags::new(&ids), Aggregation::Sum)?,
            embedding(&table, &ids, None)?.sum(1)?,
            (embedding(&table, &ids, None)? * table.narrow(0, 7, 0)?.detach().ones_like()?)
                .sum(1)?,
            embedding(&table, &ids, Some(-1))?.sum(1)?,
        ] {
            assert_eq!(sums, table.take(&ids, 0)?.sum(1)?);
            let grads = (sums * &slopes).sum(..)?.backward()?;
            let gradient = grads.get(&table).unwrap();
            assert_eq!(
                (gradient.format(), gradient.stored()?),
                (Format::RowSparse, ids.unique()?.values.size()?)
            );
            assert_eq!(gradient, &want);
        }
    }
    Ok(())
}

#[test]
fn bags_with_no_ids_at_all_are_zeros() -> Result<()> {
    let (table, ids) = (Tensor::param(noise(&[6, 3])?), Tensor::zeros([2, 4, 0], DType::I32)?);
    for how in FOLDS {
        let pooled = embedding_bag(&table, Bags::new(&ids), how)?;
        assert_eq!(pooled, Tensor::zeros([2, 4, 3], DType::F64)?);
        assert_eq!(pooled.sum(..)?.backward()?.get(&table).unwrap().stored()?, 0);
    }
    Ok(())
}

#[test]
fn bad_ids_and_offsets_are_refused() -> Result<()> {
    let (table, kind) = (noise(&[6, 3])?, |result: Result<Tensor>| result.unwrap_err().kind());
    for ids in [Tensor::new([0, 6])?, Tensor::new([-1, 0])?] {
        assert_eq!(kind(embedding(&table, &ids, None)), ErrorKind::Index);
        assert_eq!(kind(embedding(&table, &ids, Some(0))), ErrorKind::Index);
        for how in FOLDS {
            assert_eq!(kind(embedding_bag(&table, Bags::new(&ids), how)), ErrorKind::Index);
        }
    }
    let ids = Tensor::new([1, 2, 3])?;
    let pool = |offsets: Vec<i32>| {
        embedding_bag(&table, Bags::ragged(&ids, &Dense::from(offsets).into()), Aggregation::Sum)
    };
    for offsets in [vec![0, 2], vec![1, 3], vec![0, 2, 1, 3], vec![0, 9, 3]] {
        assert_eq!(kind(pool(offsets)), ErrorKind::Value);
    }
    assert_eq!(kind(pool(vec![])), ErrorKind::Shape);
    assert_eq!(kind(embedding(&table, &table, None)), ErrorKind::DType);
    assert_eq!(
        kind(embedding_bag(&table, Bags::new(&ids).weights(&table), FOLDS[0])),
        ErrorKind::Shape
    );
    Ok(())
}

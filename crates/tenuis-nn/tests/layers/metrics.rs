//! Metrics at their edges. The conformance suite compares their values with scikit-learn's.

use tenuis_autograd::prelude::*;
use tenuis_core::ErrorKind::{DType as WrongType, Empty, Index, Shape, Value};
use tenuis_nn::metrics::{Accuracy, LogLoss, Ranking, Rmse, RocAuc};

use crate::support::assert_fails;

fn all_four(ranking: &Ranking) -> Result<[f64; 4]> {
    Ok([ranking.recall()?, ranking.hit_rate()?, ranking.ndcg()?, ranking.mrr()?])
}

#[test]
fn accuracy_takes_logits_and_guesses() -> Result<()> {
    let (labels, mut accuracy) = (Tensor::new([1, 0])?, Accuracy::new());
    accuracy.add(&Tensor::new([[0.0, 1.0], [0.0, 1.0]])?, &labels)?;
    accuracy.add(&Tensor::param(Tensor::new([0.1, 0.0])?), &labels)?;
    accuracy.add(&Tensor::new([1, 7])?, &labels)?;
    accuracy.merge(&accuracy.clone());
    assert_eq!((accuracy.value()?, accuracy.count()), (4.0 / 6.0, 12));
    Ok(())
}

#[test]
fn a_refused_or_empty_batch_adds_nothing() -> Result<()> {
    let (scores, nan) = (Tensor::new([0.5, 1.0])?, Tensor::new([0.5, f64::NAN])?);
    let (labels, signs, none) =
        (Tensor::new([1, 0])?, Tensor::new([1, -1])?, Tensor::new([0.0; 0])?);
    let mut accuracy = Accuracy::new();
    assert_fails(accuracy.add(&nan, &labels), Value, "Accuracy: a score is NaN");
    assert_fails(accuracy.add(&scores, &signs), Value, "Accuracy: a label is neither");
    assert_fails(accuracy.add(&scores.unsqueeze(1)?, &labels), Shape, "Accuracy: ");
    assert_fails(accuracy.add(&scores.tile([2, 1])?, &signs), Index, "Accuracy: ");
    assert_fails(accuracy.value(), Empty, "Accuracy: ");

    let (mut loss, mut rmse, mut auc) = (LogLoss::new(), Rmse::new(), RocAuc::new());
    assert_fails(loss.add(&scores, &signs), Value, "LogLoss: ");
    assert_fails(rmse.add(&scores.unsqueeze(1)?, &labels), Shape, "Rmse: ");
    assert_fails(auc.add(&nan, &labels), Value, "RocAuc: ");
    assert_fails(auc.add(&scores, &signs), Value, "RocAuc: ");
    for (x, y) in [(&none, &none), (&Tensor::new([0.0])?, &Tensor::new([1.0])?)] {
        loss.add(x, y)?;
        rmse.add(x, y)?;
        auc.add(x, y)?;
    }
    assert_eq!((loss.value()?, rmse.value()?), (2.0_f64.ln(), 1.0));
    assert_fails(auc.value(), Empty, "RocAuc: it needs both labels");
    Ok(())
}

#[test]
fn equal_scores_are_no_better_than_chance() -> Result<()> {
    let (mut auc, mut other) = (RocAuc::new(), RocAuc::new());
    auc.add(&Tensor::new([0.0, -0.0])?, &Tensor::new([true, true])?)?;
    other.add(&Tensor::new([-0.0, 0.0])?, &Tensor::new([false, false])?)?;
    auc.merge(&other)?;
    assert_eq!(auc.value()?, 0.5);

    let mut ranking = Ranking::at(2);
    ranking.add(&Tensor::zeros([10, 10], DType::F32)?, &Tensor::arange(0, 10, 1, DType::I64)?)?;
    assert_eq!(ranking.hit_rate()?, 0.2);
    Ok(())
}

#[test]
fn a_ranking_is_the_same_from_scores_and_from_items() -> Result<()> {
    let scores = Tensor::new([[4.0, 3.0, 2.0, 1.0]])?.tile([3, 1])?;
    let relevant = Tensor::new([[0, 0, 5, 1], [0, -1, 0, 0], [1, 0, 0, 0]])?;
    let seen = Tensor::new([[1, 0, 0, 0], [0, 0, 0, 0], [1, 1, 1, 0]])?;
    let gain = 3.0_f64.log2().recip();
    let expected = [0.25, 0.5, gain / (1.0 + gain) / 2.0, 0.25];
    for format in [Format::Dense, Format::Csr, Format::Coo] {
        let mut ranking = Ranking::at(2);
        ranking.add_excluding(&scores, &relevant.to_format(format)?, &seen.to_format(format)?)?;
        assert_eq!((all_four(&ranking)?, ranking.count()), (expected, 2));
    }
    let (mut ranking, mut merged) = (Ranking::at(2), Ranking::at(2));
    ranking.add_ranked(&Tensor::new([[1, 2, 3], [0, 1, 2], [3, -1, -1]])?, &relevant)?;
    merged.merge(&ranking)?;
    assert_eq!(all_four(&merged)?, expected);

    let mut repeated = Ranking::at(usize::MAX);
    repeated.add_ranked(&Tensor::new([[7, 7]])?, &Tensor::new([7])?)?;
    assert_eq!(all_four(&repeated)?, [1.0; 4]);
    assert_fails(repeated.merge(&ranking), Value, "Ranking: ");
    Ok(())
}

#[test]
fn a_ranking_refuses_what_does_not_fit() -> Result<()> {
    let (scores, first) = (Tensor::new([[1.0, 2.0]])?, Tensor::new([0])?);
    let mut ranking = Ranking::at(1);
    for nan in [f32::NAN, -f32::NAN] {
        assert_fails(ranking.add(&Tensor::new([[1.0, nan]])?, &first), Value, "Ranking: ");
    }
    assert_fails(ranking.add(&scores, &Tensor::new([2])?), Index, "Ranking: ");
    assert_fails(ranking.add(&scores, &Tensor::new([[1]])?), Shape, "Ranking: ");
    assert_fails(ranking.add_excluding(&scores, &first, &first), Shape, "Ranking: ");
    assert_fails(ranking.add_ranked(&scores, &first), WrongType, "Ranking: ");
    assert_fails(Ranking::at(0).add(&scores, &first), Value, "Ranking: ");
    assert_fails(ranking.ndcg(), Empty, "Ranking: ");
    Ok(())
}

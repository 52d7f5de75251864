//! Models of layers, with their batches and metrics, which must give what they give on the CPU.

use tenuis_autograd::prelude::*;
use tenuis_graph::CompiledModel;
use tenuis_nn::metrics::{Accuracy, LogLoss, Ranking, Rmse, RocAuc};
use tenuis_nn::{
    Attend, BatchNorm, Batches, Conv, Conv1d, Conv2d, Embedding, EmbeddingBag, Gru, Loss, Lstm,
    Mlp, Mode, Negatives, Pool, Ragged, RmsNorm, TransformerLayer, contrastive_loss, read_ahead,
};
use tenuis_optim::{Optimizer, Parameters, Sgd};
use tenuis_tables::{GrowingTable, JoinedTables};

use crate::compare::{Within, assert_matches, gpu};
use crate::inputs::{fractions, turn_at_default_generators, whole};

/// Runs `results` on either device from the same seed.
pub(crate) fn check(results: impl Fn(&Device) -> Result<Vec<Tensor>>) -> Result<()> {
    let _turn = turn_at_default_generators();
    let [found, expected] = [gpu(), Device::cpu()].map(|device| {
        random::seed(0);
        results(&device)
    });
    for (number, (found, expected)) in found?.iter().zip(expected?).enumerate() {
        let (case, within) = (format!("result {number}"), Within::RoundingOf(1000.0));
        assert_matches(case, within, &found.elements()?, &expected.elements()?);
    }
    Ok(())
}

/// A model's tensors after two steps on a device.
pub(crate) fn trained<M: Parameters>(
    mut model: M,
    device: &Device,
    loss: impl Fn(&mut M) -> Result<Tensor>,
) -> Result<Vec<Tensor>> {
    model.cast_to(DType::F64)?;
    model.move_to(device)?;
    let mut optimizer = Sgd::new(0.1);
    for _ in 0..2 {
        let grads = loss(&mut model)?.backward()?;
        optimizer.step(model.parameters_mut(), &grads)?;
    }
    Ok(Vec::from_iter(model.named_tensors().into_iter().map(|(_, x)| x.clone())))
}

pub(crate) fn reals(shape: &[usize], device: &Device) -> Result<Tensor> {
    Tensor::from(fractions(shape, DType::F64)).to(device)
}

pub(crate) fn ids(len: usize, count: i64, device: &Device) -> Result<Tensor> {
    Tensor::from(whole(len, DType::I64, count - 1).abs()?).to(device)
}

/// Trains eagerly, and then a compiled graph of the same loss.
macro_rules! both_ways {
    ($new:expr, $inputs:expr, $device:expr, $loss:ident) => {{
        let eager = trained($new, $device, |model| $loss(model, $inputs.clone()))?;
        let compiled = trained($new, $device, |model| {
            CompiledModel::new(&*model, &$inputs, $loss)?.run_mut(model, &$inputs)
        })?;
        Ok([eager, compiled].concat())
    }};
}
pub(crate) use both_ways;

#[test]
fn a_transformer_on_packed_sequences() -> Result<()> {
    type Model<V> = (Embedding<V>, EmbeddingBag<V>, TransformerLayer<V>);
    fn loss<V: Ops>((table, bags, layer): &mut Model<V>, ids: Ragged<V>) -> Result<V> {
        let x = table.forward(ids.values())?;
        let packed = layer.forward(&x, Attend::causal().within(&ids), Mode::Train)?;
        let (states, is_real) = (ids.with_values(packed)?, ids.is_real()?);
        let padded =
            layer.forward(&states.to_padded(0)?, Attend::all().real_keys(&is_real), Mode::Train)?;
        let queries = padded.mean(1)? + states.last()? + states.pool(Aggregation::Max)?;
        contrastive_loss(&queries, &bags.forward(ids.bags())?, Negatives::in_batch())
    }
    check(|device| {
        let ids = Ragged::new(ids(45, 30, device)?, [0, 3, 3, 40, 41, 45])?;
        let new = || -> Result<Model<Tensor>> {
            let (table, bags) =
                (Embedding::new(30, 4)?, EmbeddingBag::new(30, 4, Aggregation::Max)?);
            Ok((table.padding(0), bags, TransformerLayer::new(4, 2, 8)?))
        };
        both_ways!(new()?, ids, device, loss)
    })
}

#[test]
fn tables_that_grow_or_are_joined() -> Result<()> {
    check(|device| {
        let mut model = (GrowingTable::new(3, 0)?.columns(2), JoinedTables::new(&[90, 99], 3)?);
        model.cast_to(DType::F64)?;
        model.move_to(device)?;
        let mut optimizer = Sgd::new(0.1).momentum(0.5);
        let offsets = Tensor::new([0, 3, 3, 39, 40])?.to(device)?;
        for count in [5, 30, 90] {
            let ids = ids(40, count, device)?;
            let (pairs, bags) = (ids.reshape([20, 2])?, nn::Bags::ragged(&ids, &offsets));
            let rows = model.0.forward(&pairs, Mode::Train)? * model.1.forward(&pairs)?;
            let means = model.0.forward_bags(bags.clone(), Aggregation::Mean, Mode::Train)?
                * model.1.forward_bags(bags, Aggregation::Mean)?;
            optimizer
                .step(model.parameters_mut(), &(rows.sum(..)? + means.sum(..)?).backward()?)?;
            model.0.keep_most_frequent(20)?;
        }
        Ok(vec![model.0.values()?, model.1.weight])
    })
}

#[test]
fn convolutions_with_batch_normalisation() -> Result<()> {
    type Model<V> = (Conv2d<V>, BatchNorm<V>, Conv1d<V>, Mlp<V>);
    fn loss<V: Ops>((first, norm, second, head): &mut Model<V>, (x, y): (V, V)) -> Result<V> {
        let x = norm.forward(&first.forward(&x)?, Mode::Train)?;
        let x = nn::max_pool2d(&x, Pool::new(3).stride(2).padding(1))?.reshape([3, 4, -1])?;
        let x = nn::avg_pool1d(&second.forward(&x)?, Pool::new(2).ceil())?;
        let logits = head.forward(&nn::global_avg_pool(&x)?, Mode::Train)?;
        Loss::CrossEntropy { smoothing: 0.1 }.mean(&logits, &y)
    }
    check(|device| {
        let inputs = (reals(&[3, 2, 9, 7], device)?, ids(3, 3, device)?);
        let new = || -> Result<Model<Tensor>> {
            let first = Conv2d::new(2, 4, 3, Conv::new().groups(2).same_padding())?;
            let second = Conv1d::new(4, 5, 2, Conv::new().stride(2).dilation(3))?;
            Ok((first, BatchNorm::new(4)?, second, Mlp::new([5, 6, 3])?))
        };
        both_ways!(new()?, inputs, device, loss)
    })
}

#[test]
fn recurrent_layers() -> Result<()> {
    type Model<V> = (Lstm<V>, Gru<V>, RmsNorm<V>);
    fn loss<V: Ops>((lstm, gru, norm): &mut Model<V>, xs: V) -> Result<V> {
        let (_, last) = gru.forward(&lstm.forward(&xs, None)?.0, None)?;
        nn::huber_loss(&norm.forward(&last)?, &xs.select(0, 0)?, 1.0)
    }
    check(|device| {
        let xs = reals(&[4, 2, 3], device)?;
        both_ways!((Lstm::new(3, 5)?, Gru::new(5, 3)?, RmsNorm::new(3)?), xs, device, loss)
    })
}

#[test]
fn attention_drops_the_same_weights() -> Result<()> {
    check(|device| {
        let x = Tensor::param(reals(&[2, 70, 3], device)?);
        let y = tenuis_nn::attention(&x, &x, &x, Attend::causal(), 0.3)?;
        Ok(vec![grad(&y.square()?.mean(..)?, &[&x])?.remove(0), y])
    })
}

#[test]
fn batches_that_are_read_ahead() -> Result<()> {
    check(|device| {
        let sequences = Ragged::new(ids(45, 30, device)?, [0, 3, 3, 40, 41, 45])?;
        let data = (reals(&[5, 4], device)?.relu()?.to_csc()?, sequences);
        let mut tensors = Vec::new();
        for batch in read_ahead(Batches::new(data, 2)?.shuffled(1).steps(1..5), 2)? {
            let (features, sequences) = batch?;
            tensors.extend([features, sequences.to_padded(-1)?]);
        }
        Ok(tensors)
    })
}

#[test]
fn metrics() -> Result<()> {
    check(|device| {
        let (scores, labels) = (reals(&[40, 6], device)?.round()?, ids(40, 6, device)?);
        let (first, flags) = (scores.select(0, 1)?, labels.greater(2)?);
        let (mut accuracy, mut log_loss) = (Accuracy::new(), LogLoss::new());
        let (mut auc, mut rmse, mut ranking) = (RocAuc::new(), Rmse::new(), Ranking::at(3));
        accuracy.add(&scores, &labels)?;
        log_loss.add(&scores, &labels)?;
        auc.add(&first, &flags)?;
        rmse.add(&first, &labels)?;
        ranking.add_excluding(&scores, &labels, &scores.equal(1)?.to_csr()?)?;
        let means = [accuracy.value()?, log_loss.value()?, rmse.value()?];
        let ranks = [auc.value()?, ranking.ndcg()?, ranking.mrr()?];
        Ok(vec![Tensor::new([means, ranks])?.to(device)?])
    })
}

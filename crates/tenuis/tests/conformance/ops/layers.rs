//! Layers, losses and metrics.

use tenuis::graph::CompiledModel;
use tenuis::nn::metrics::{Accuracy, LogLoss, Ranking, Rmse, RocAuc};
use tenuis::nn::{
    Bags, BatchNorm, Embedding, EmbeddingBag, Gru, LayerNorm, Linear, Loss, Lstm, Mlp, Mode,
    RmsNorm,
};
use tenuis::prelude::*;

use super::general::unary_op;
use crate::arrays::device;
use crate::case::{Case, Outcome, Stop};

/// The list that `$body` makes of a layer and some inputs: at once, or as a graph.
macro_rules! forward {
    ($case:expr, $made:expr, $given:expr, |$layer:pat_param, $inputs:pat_param| $body:expr) => {{
        let (mut made, given) = ($made, $given);
        if $case.is_compiled {
            let compiled = CompiledModel::new(&made, &given, |$layer, $inputs| Ok($body))?;
            compiled.run_mut(&mut made, given)?
        } else {
            let ($layer, $inputs) = (&mut made, given);
            $body
        }
    }};
}

pub(crate) fn run(case: &Case, inputs: &[Tensor]) -> Outcome<Vec<Tensor>> {
    match case.id.split('.').next() {
        Some("layers") => layer(case, inputs),
        Some("metrics") => metric(case, inputs),
        _ => Err(Stop::Unmapped),
    }
}

/// A layer whose tensors are the first of these, in the order of its fields.
fn filled<L: tenuis::Tree<Tensor>>(layer: L, tensors: &[Tensor]) -> Result<L::Owned> {
    let mut tensors = tensors.iter().cloned();
    tenuis::map_tree(&layer, |_| Ok(tensors.next().unwrap()))
}

fn layer(case: &Case, inputs: &[Tensor]) -> Outcome<Vec<Tensor>> {
    let (x, rest) = (inputs[0].clone(), &inputs[1..]);
    let linear = |parts: &[Tensor]| Linear::from_parts(parts[0].clone(), parts.get(1).cloned());
    Ok(match &*case.op {
        "linear" => forward!(case, linear(rest), x, |layer, x| vec![layer.forward(&x)?]),
        "mlp" => {
            let activation = unary_op(&case.attr::<String>("activation")).unwrap();
            let mlp = Mlp::from_layers(rest.chunks(2).map(linear).collect()).activation(activation);
            forward!(case, mlp, x, |mlp, x| vec![mlp.forward(&x, Mode::Train)?])
        }
        "layer_norm" => {
            let norm = filled(LayerNorm::new(1)?.eps(case.attr("eps")), rest)?;
            forward!(case, norm, x, |norm, x| vec![norm.forward(&x)?])
        }
        "rms_norm" => {
            let norm = filled(RmsNorm::new(1)?.eps(case.attr("eps")), rest)?;
            forward!(case, norm, x, |norm, x| vec![norm.forward(&x)?])
        }
        "batch_norm" => {
            let norm = BatchNorm::new(1)?.eps(case.attr("eps")).momentum(case.attr("momentum"));
            let mode = if case.attr("training") { Mode::Train } else { Mode::Eval };
            forward!(case, filled(norm, rest)?, x, |norm, x| {
                vec![norm.forward(&x, mode)?, norm.running_mean.clone(), norm.running_var.clone()]
            })
        }
        "embedding" => {
            forward!(case, Embedding::from_weight(x), rest, |table, ids| vec![
                table.forward(&ids[0])?
            ])
        }
        "embedding_bag" => {
            let is_sum = case.attr::<String>("how") == "sum";
            let how = if is_sum { Aggregation::Sum } else { Aggregation::Mean };
            forward!(case, EmbeddingBag::from_weight(x, how), rest, |table, bags| {
                vec![table.forward(Bags::ragged(&bags[0], &bags[1]))?]
            })
        }
        "lstm" => {
            let first = rest.get(4).cloned().zip(rest.get(5).cloned());
            forward!(case, filled(Lstm::new(1, 1)?, rest)?, (x, first), |lstm, (x, first)| {
                let (outputs, (hidden, cell)) = lstm.forward(&x, first.as_ref())?;
                vec![outputs, hidden, cell]
            })
        }
        "gru" => {
            let first = rest.get(4).cloned();
            forward!(case, filled(Gru::new(1, 1)?, rest)?, (x, first), |gru, (x, first)| {
                let (outputs, hidden) = gru.forward(&x, first.as_ref())?;
                vec![outputs, hidden]
            })
        }
        "loss" => forward!(case, (), inputs, |_, pair| vec![loss(case, &pair[0], &pair[1])?]),
        _ => return Err(Stop::Unmapped),
    })
}

fn loss<V: Ops>(case: &Case, x: &V, y: &V) -> Result<V> {
    let loss = match &*case.attr::<String>("kind") {
        "mse" => Loss::Mse,
        "l1" => Loss::L1,
        "huber" => Loss::Huber { delta: case.attr("delta") },
        "binary_cross_entropy" => Loss::BinaryCrossEntropy,
        "cross_entropy" => Loss::CrossEntropy { smoothing: case.attr("smoothing") },
        "bpr" => Loss::Bpr,
        kind => panic!("{kind:?} is not a loss"),
    };
    match &*case.attr::<String>("reduction") {
        "mean" => loss.mean(x, y),
        "sum" => loss.sum(x, y),
        _ => loss.each(x, y),
    }
}

fn metric(case: &Case, inputs: &[Tensor]) -> Outcome<Vec<Tensor>> {
    /// The metric after batches of four examples.
    macro_rules! measured {
        ($metric:expr) => {{
            let mut metric = $metric;
            for batch in nn::Batches::new(inputs, 4)?.epoch(0) {
                let batch = batch?;
                metric.add(&batch[0], &batch[1])?;
            }
            metric
        }};
    }
    let values = match &*case.op {
        "accuracy" => vec![measured!(Accuracy::new()).value()?],
        "log_loss" => vec![measured!(LogLoss::new()).value()?],
        "roc_auc" => vec![measured!(RocAuc::new()).value()?],
        "rmse" => vec![measured!(Rmse::new()).value()?],
        "ranking" => {
            let at_k = measured!(Ranking::at(case.attr("k")));
            vec![at_k.recall()?, at_k.hit_rate()?, at_k.ndcg()?, at_k.mrr()?]
        }
        _ => return Err(Stop::Unmapped),
    };
    Ok(values.into_iter().map(|value| Tensor::new(value)?.to(device())).collect::<Result<_>>()?)
}

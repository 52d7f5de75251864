//! Attention, the layers of a transformer, and the contrastive loss.

use tenuis::nn::{Attend, Mode, MultiHeadAttention, Negatives, Ragged, TransformerLayer};
use tenuis::prelude::*;
use tenuis::{MapTree, map_tree};

use super::general::unary_op;
use crate::case::{Case, Outcome, Stop};

pub(crate) fn run(case: &Case, inputs: &[Tensor]) -> Outcome<Vec<Tensor>> {
    let attend = || {
        let attend = if case.attr("causal") { Attend::causal() } else { Attend::all() };
        case.attr::<Option<f64>>("scale").map_or(attend, |scale| attend.scale(scale))
    };
    let output = match (&*case.op, inputs) {
        ("attention", [q, k, v]) => nn::attention(q, k, v, attend(), 0.0),
        ("attention", [q, k, v, mask]) => nn::attention(q, k, v, attend().mask(mask), 0.0),
        ("packed_attention", [q, k, v, of_queries, of_keys]) => {
            let queries = Ragged::new(q.moveaxis(-2, 0)?, of_queries)?;
            let keys = Ragged::new(k.moveaxis(-2, 0)?, of_keys)?;
            nn::attention(q, k, v, attend().between(&queries, &keys), 0.0)
        }
        ("multi_head_attention", [x, memory, mask, params @ ..]) => {
            let layer = MultiHeadAttention::new(params[0].shape()[0], case.attr("heads"))?;
            with_params(&layer, params)?.cross(x, memory, Attend::all().mask(mask), Mode::Train)
        }
        ("transformer_layer", [x, cut, params @ ..]) => {
            let &[width, hidden] = params[8].shape() else { unreachable!("it is a weight") };
            let activation = unary_op(&case.attr::<String>("activation")).unwrap();
            let layer = TransformerLayer::new(width, case.attr("heads"), hidden)?;
            let layer = with_params(&layer, params)?.activation(activation);
            let layer = if case.attr("norm_first") { layer.norm_first() } else { layer };
            match cut.dtype() {
                DType::Bool => layer.forward(x, attend().real_keys(cut), Mode::Train),
                _ => layer.forward(x, attend().within(&Ragged::new(x.clone(), cut)?), Mode::Train),
            }
        }
        ("given_negatives", [q, positives, rows]) => {
            nn::contrastive_losses(q, positives, Negatives::given(rows))
        }
        ("given_negatives", [q, positives, rows, own_ids, ids, own_biases, biases]) => {
            let negatives = Negatives::given(rows).ids(own_ids, ids).biases(own_biases, biases);
            nn::contrastive_losses(q, positives, negatives)
        }
        ("in_batch_negatives", [q, positives]) => {
            nn::contrastive_loss(q, positives, Negatives::in_batch())
        }
        ("in_batch_negatives", [q, positives, ids]) => {
            nn::contrastive_loss(q, positives, Negatives::in_batch().ids(ids, ids))
        }
        _ => return Err(Stop::Unmapped),
    };
    Ok(vec![output?])
}

/// The layer with these tensors, in the order of its fields.
fn with_params<T: MapTree<Tensor, Tensor>>(layer: &T, params: &[Tensor]) -> Result<T::Output> {
    let mut params = params.iter();
    map_tree(layer, |_| Ok(params.next().expect("the case has them all").clone()))
}

//! A graph with every kind of node, and the files that each version of the format made of them.

use tenuis_autograd::nn::{Conv, Pool};
use tenuis_autograd::prelude::*;
use tenuis_dense::backend::apply_composite;
use tenuis_dense::backend::composite::{Attention, BatchNorm, ContrastiveLoss};
use tenuis_graph::{Graph, Symbol, grad_recomputing};
use tenuis_optim::update::{
    Moments, Step, adagrad_update, adamw_update, ftrl_update, sgd_mom_update, sgd_update,
};
use tenuis_random::{Distribution, Generator};

use crate::compare::{noise, refs, sparse_noise};

pub(crate) const SAVED: &str = include_str!("../samples/every-node-v1.json");

pub(crate) const COMPOSITES: &str = include_str!("../samples/composites-v2.json");

pub(crate) const PRODUCTS: &str = include_str!("../samples/products-v2.json");

pub(crate) const LAYERS: &str = include_str!("../samples/layers-v2.json");

pub(crate) fn inputs() -> Vec<Tensor> {
    let ids = Tensor::new([2_i64, 0, 2, 1]).unwrap();
    vec![noise(0, &[4, 4]), sparse_noise(1, &[4, 4], Format::Csr), ids]
}

/// The outputs for [`inputs`], with the same draws each time.
pub(crate) fn outputs(graph: &Graph) -> Result<Vec<Tensor>> {
    graph.compile()?.run_with(&refs(&inputs()), &mut Generator::new(7))
}

pub(crate) fn graph() -> Result<Graph> {
    let inputs = crate::compare::variables(&inputs());
    let [x, links, ids] = &inputs[..] else { unreachable!("there are three") };
    let parts = [dense(x, ids)?, sparse(x, links, ids)?, draws(x, ids)?, updates(x)?, loops(x)?];
    Graph::new(&refs(&inputs), &refs(&parts.concat()))
}

/// Every composite operation, forward and backward.
pub(crate) fn composites() -> Result<Graph> {
    let inputs = crate::compare::variables(&inputs());
    let [x, _, ids] = &inputs[..] else { unreachable!("there are three") };
    let row = x.select(0, 0)?;
    let loss = nn::layer_norm(x, Some(&row), None, 1e-3)?.gelu()?.logsumexp(1)?.std(0, 1)?
        + nn::binary_cross_entropy_with_logits(x, &x.softmax(1)?)?
        + nn::weighted_cross_entropy(x, ids, &row.abs()?)?;
    let slope = grad(&loss, &[x])?.remove(0);
    Graph::new(&refs(&inputs), &[&loss, &slope])
}

/// The extremes of an aggregate and of a bag, a bag's weights, and their gradients; and more of sparse
/// matrices.
pub(crate) fn products() -> Result<Graph> {
    let inputs = crate::compare::variables(&inputs());
    let [x, links, ids] = &inputs[..] else { unreachable!("there are three") };
    let weights = x.select(0, 0)?;
    let bags = nn::Bags::new(ids).weights(&weights).padding(1);
    let loss = links.aggregate(x, Aggregation::Min)?.square()?.sum(..)?
        + nn::embedding_bag(x, nn::Bags::new(ids), Aggregation::Max)?.sum(..)?
        + nn::embedding_bag(x, bags, Aggregation::Sum)?.square()?.sum(..)?;
    let mut outputs = grad(&loss, &[x, links])?;
    outputs.extend([loss, links.diagonal(-1)?, links.kron(links)?]);
    outputs.push(links.aggregate(x, Aggregation::Max)?);
    Graph::new(&refs(&inputs), &refs(&outputs))
}

/// The operations of the layers, forward and backward.
pub(crate) fn layers() -> Result<Graph> {
    let inputs = crate::compare::variables(&inputs());
    let [x, _, ids] = &inputs[..] else { unreachable!("there are three") };
    let (row, image) = (x.select(0, 0)?, x.reshape([1, 1, 4, 4])?);
    let features = nn::conv2d(&image, &image, None, Conv::new().padding(2))?;
    let attention = Attention { scale: 0.5, causal: true, ..Attention::default() };
    let parts = [
        nn::max_pool2d(&features, Pool::new(2))?,
        nn::avg_pool2d(&features, Pool::new(2).ceil())?,
        apply_composite(attention, &[x, x, x])?,
        apply_composite(ContrastiveLoss, &[x, x, &row, &row, ids, ids])?,
        apply_composite(BatchNorm { eps: 1e-3 }, &[x, &row, &row])?.tanh()?,
        nn::rms_norm(x, Some(&row), 1e-3)?,
        x.index_assign(ids, x.tanh()?, 0)?.rolling_sum(2, 1)?,
    ];
    let mut loss = row.sum(..)?;
    for part in parts {
        loss += part.square()?.sum(..)?;
    }
    Graph::new(&refs(&inputs), &[&loss, &grad(&loss, &[x])?[0], &ids.bincount(3)?])
}

fn dense(x: &Symbol, ids: &Symbol) -> Result<Vec<Symbol>> {
    let mut edited = x.t()?.contiguous()?.detach();
    edited.assign(s![1..3, ..;-2], 0.5)?;
    Ok(vec![
        Symbol::concat(&[edited.triu(1)?, x.tril(0)?.matmul(x)?], 0)?.slice(s![..;3])?.cumsum(0)?,
        x.greater(0)?.if_else(x.tanh()?, 1.0 - x)?.cumprod(1)?.norm(3.0, keepdims(0))?,
        x.log_softmax(0)?.cast(DType::F32)?.argmax(1)? + x.argmin(0)?,
        x.top_k(2, 1)?.0,
        x.segment_max(ids, 3)?,
        x.index_add(ids, &Symbol::from(noise(2, &[40])).narrow(0, 16, 0)?.reshape([4, 4])?, 0)?,
    ])
}

fn sparse(x: &Symbol, links: &Symbol, ids: &Symbol) -> Result<Vec<Symbol>> {
    let blocks = Symbol::from(sparse_noise(3, &[4, 4], Format::Bsr([2, 2])));
    let mut edited = Symbol::zeros_in(Format::Coo, [4, 4], DType::F64)?;
    edited.assign(s![0], x.select(0, 0)?)?;
    let offsets = Symbol::new([0, 1, 4])?;
    let bags = nn::Bags::ragged(ids, &offsets).padding(1);
    let loss = nn::embedding_bag(x, bags, Aggregation::Sum)?.square()?.sum(..)?
        + nn::embedding(x, ids, None)?.sum(..)?
        + links.sin()?.sum(..)?;
    let mut outputs = grad(&loss, &[x, links])?;
    outputs.extend([
        edited,
        x.sparse_mask(&blocks)?.to_csc()?.sparse_softmax(1)?.retain(ids)?,
        links.sampled_matmul(x, x)?.transposed_matmul(x)?,
        links.aggregate(x, Aggregation::Max)?,
    ]);
    Ok(outputs)
}

fn draws(x: &Symbol, ids: &Symbol) -> Result<Vec<Symbol>> {
    Ok(vec![
        Distribution::normal(x, 2.0).sample([])?,
        random::shuffle(&random::dropout(x, 0.5)?)?,
        random::rand_zipfian(ids, 3, 10)?.classes,
        foreach(x, (), |row, ()| Ok((random::dropout(&row, 0.25)?, ())))?.0,
    ])
}

fn updates(x: &Symbol) -> Result<Vec<Symbol>> {
    let ([mut w, mut m, mut v], step) = ([x.clone(), x.clone(), x.abs()?], Step::new(0.1).wd(0.01));
    sgd_update(&mut w, x, step.clip_gradient(0.5))?;
    sgd_mom_update(&mut w, x, &mut m, 0.9, step.lazy())?;
    adagrad_update(&mut w, x, &mut v, 1e-7, step)?;
    adamw_update(&mut w, x, [&mut m, &mut v], &Symbol::new(0.5)?, 1.0, Moments::default(), step)?;
    let mut other = w.clone();
    ftrl_update(&mut other, x, [&mut m, &mut v], 0.01, 1.0, step)?;
    Ok(vec![w, other])
}

fn loops(x: &Symbol) -> Result<Vec<Symbol>> {
    let step = |s: Symbol| Ok(((), cond(&s.sum(..)?.greater(0)?, || s.matmul(x), || s.try_neg())?));
    let ((), last, steps) = while_loop(x.select(0, 0)?, 3, |s| s.max(..)?.less(9), step)?;
    let slope = grad_recomputing(&last.sum(..)?, &[x])?.remove(0);
    Ok(vec![last, steps, slope])
}

//! The layers, against the results in `pyg.jsonl`, which `tests/interop/pyg_samples.py` wrote.

use serde::Deserialize;
use serde_json::Value;
use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_edges::{Edges, Gat, Gcn, Gin, Normalization, Sage};
use tenuis_graph::CompiledModel;
use tenuis_nn::Mode;
use tenuis_optim::Parameters;

use crate::{assert_close, assert_fails};

fn list<T: serde::de::DeserializeOwned>(json: &Value) -> Vec<T> {
    Vec::deserialize(json).unwrap()
}

fn tensor(json: &Value) -> Result<Tensor> {
    Tensor::from(list::<f64>(&json["values"])).reshape(list::<usize>(&json["shape"]))
}

/// Gives a layer the parameters of a case.
fn loaded<L: Parameters>(mut layer: L, case: &Value) -> Result<L> {
    layer.cast_to(DType::F64)?;
    let names = Vec::from_iter(layer.named_tensors().into_iter().map(|(name, _)| name));
    for (name, own) in names.iter().zip(tenuis_optim::backend::tensors_mut(&mut layer)) {
        if own.is_param() {
            *own = Tensor::param(tensor(&case["parameters"][name])?);
        }
    }
    Ok(layer)
}

fn compare(case: &Value, layer: &impl Parameters, x: &Tensor, y: &Tensor) -> Result<()> {
    let (name, grads) = (&case["layer"], y.sin()?.sum(..)?.backward()?);
    assert_close(name, y, &tensor(&case["y"])?, 1e-7);
    let params = layer.named_tensors().into_iter().filter(|(_, own)| own.is_param());
    let mut due = Vec::from_iter(params.map(|(name, own)| (own, &case["gradients"][name])));
    due.extend(x.is_param().then_some((x, &case["x gradient"])));
    for (own, due) in due {
        assert_close(name, &grads.get(own).unwrap().to_dense()?, &tensor(due)?, 1e-7);
    }
    Ok(())
}

/// Runs a layer at once, compiled, and on sparse features.
macro_rules! check {
    ($case:expr, $edges:expr, $layer:expr $(, $mode:expr)?) => {{
        let (mut layer, edges) = (loaded($layer, $case)?, $edges);
        let x = Tensor::param(tensor(&$case["x"])?);
        let compiled = CompiledModel::new(&layer, (&x, &edges), |layer, (x, edges)| {
            layer.forward(&x, &edges $(, $mode)?)
        })?;
        let y = compiled.run_mut(&mut layer, (&x, &edges))?;
        compare($case, &layer, &x, &y)?;
        for x in [&x, &x.detach().to_csr()?] {
            let y = layer.forward(x, &edges $(, $mode)?)?;
            compare($case, &layer, x, &y)?;
        }
    }};
}

#[test]
fn layers_give_the_values_and_gradients_of_pyg() -> Result<()> {
    for line in include_str!("pyg.jsonl").lines() {
        let case: &Value = &serde_json::from_str(line).unwrap();
        let ([sources, targets], counts) =
            ([0, 1].map(|end| list::<i64>(&case["edges"][end])), list(&case["counts"]));
        let edges = Edges::bipartite(sources, targets, [counts[0], counts[1]])?;
        match case["layer"].as_str().unwrap() {
            "gcn" => {
                let ones = || Tensor::ones(edges.len(), DType::F64);
                let weights =
                    if case["weights"].is_null() { ones() } else { tensor(&case["weights"]) };
                let edges = edges.with_values(&weights?)?.with_self_loops()?;
                check!(case, edges.normalized(Normalization::Symmetric)?, Gcn::new(1, 1)?);
            }
            "sage mean" => check!(case, edges, Sage::new(1, 1)?),
            "sage max" => check!(case, edges, Sage::new(1, 1)?.aggregation(Aggregation::Max)),
            "gat" => check!(case, edges.with_self_loops()?, Gat::new(1, 1, 1)?, Mode::Train),
            "gin" => check!(case, edges, Gin::new(3, 4)?.trained_eps(0.0)?, Mode::Train),
            other => panic!("no layer is named {other}"),
        }
    }
    Ok(())
}

#[test]
fn gat_adds_the_values_to_its_scores_and_drops_weights_in_training() -> Result<()> {
    let edges = Edges::new([1, 1, 1], [0, 0, 0], 2)?;
    let edges = edges.with_values(&Tensor::new([1.0_f32, 3.0, 0.0])?.log()?)?;
    let (layer, x) = (Gat::new(4, 2, 3)?.dropout(1.0), Tensor::ones([2, 4], DType::F32)?);
    let due = Tensor::new([[0.25_f32; 2], [0.75; 2], [0.0; 2]])?;
    assert_close("weights", &layer.attention(&x, &edges)?, &due, 1e-6);
    assert!(layer.forward(&x, &edges, Mode::Eval)?.any(..)?.item::<bool>()?);
    assert!(!layer.forward(&x, &edges, Mode::Train)?.any(..)?.item::<bool>()?);
    Ok(())
}

#[test]
fn sparse_features_are_never_made_dense() -> Result<()> {
    // Dense, they would take 800 GB.
    let (nodes, inputs) = (100_000, 2_000_000);
    let ids = Tensor::from(Vec::from_iter(0..nodes as i64));
    let (cells, ones) = (Tensor::stack(&[&ids, &ids], 0)?, Tensor::ones(nodes, DType::F32)?);
    let x = Tensor::from_coordinates(&cells, &ones, [nodes, inputs])?.to_csr()?;
    let edges = Edges::new(&ids, &ids, nodes)?.with_values(&ones)?;
    for y in [
        Gcn::new(inputs, 1)?.forward(&x, &edges)?,
        Sage::new(inputs, 1)?.forward(&x, &edges)?,
        Gat::new(inputs, 1, 1)?.forward(&x, &edges, Mode::Train)?,
        Gin::new(inputs, 1)?.forward(&x, &edges, Mode::Train)?,
    ] {
        assert_eq!(y.shape(), [nodes, 1]);
        y.sum(..)?.backward()?;
    }
    Ok(())
}

#[test]
fn mistakes_name_the_layer() -> Result<()> {
    let (edges, x) = (Edges::bipartite([0], [2], [2, 3])?, Tensor::ones([2, 4], DType::F32)?);
    assert_fails(
        Gcn::new(4, 1)?.forward(&x, &edges),
        ErrorKind::Value,
        "Gcn: the edges have no weights",
    );
    assert_fails(
        Sage::new(4, 1)?.forward(&x, &edges),
        ErrorKind::Shape,
        "Sage: the 3 targets must be",
    );
    let layer = Gat::new(4, 1, 1)?;
    assert_fails(layer.forward(&x.t()?, &edges, Mode::Eval), ErrorKind::Shape, "Gat: the features");
    Ok(())
}

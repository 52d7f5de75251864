//! Importing from MXNet. The conformance corpus checks each operator's values.

use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_graph::mxnet::Model;
use tenuis_graph::{Graph, Symbol};
use tenuis_io::{Sink, Source};

use crate::compare::{assert_close, refs};
use crate::saving::{damaged, places};

fn corpus(name: &str) -> PathBuf {
    Path::new("../../tests/conformance").join(name)
}

fn parsed(text: impl ToString) -> Result<Model> {
    Model::read(Source::reader(text.to_string().as_bytes()))
}

fn variable(name: &str) -> Value {
    json!({"op": "null", "name": name, "inputs": []})
}

#[test]
fn a_weight_that_is_listed_can_be_trained() -> Result<()> {
    let model = Model::read(corpus("files/mlp-symbol.json"))?;
    let (data, x) =
        (Symbol::variable("data", [2, 3], DType::F32), Tensor::ones([2, 3], DType::F32)?);
    let error = model.graph(&[&data]).unwrap_err().to_string();
    assert!(error.contains("\"fc1_weight\" is neither among the inputs nor"), "{error}");

    let model = model.with_params(corpus("files/mlp-0000.params"))?;
    let scores = model.graph(&[&data])?.compile()?.run(&[&x])?;
    let (name, bias) = model.weights().find(|(name, _)| *name == "fc2_bias").unwrap();
    let (graph, bias) =
        (model.graph(&[&data, &Symbol::variable_like(name, bias)])?, Tensor::param(bias));
    let trained = graph.compile()?.run(&[&x, &bias])?;
    assert_close(&trained, &scores, "the same weights");
    // The gradient of the log of a softmax's first element.
    let slope = grad(&trained[0].slice(s![0, 0])?.log()?, &[&bias])?;
    assert_close(
        &slope,
        &[Tensor::new([1.0_f32, 0.0, 0.0, 0.0])? - scores[0].select(0, 0)?],
        "slope",
    );

    let typo = Symbol::variable("fc2_bais", [4], DType::F32);
    assert!(model.graph(&[&data, &typo]).unwrap_err().to_string().contains("fc2_bais"));
    Ok(())
}

#[test]
fn files_of_old_releases_are_read() -> Result<()> {
    let text = json!({"heads": [[5, 0], [6, 0]], "nodes": [
        variable("data"), variable("bn_gamma"), variable("bn_beta"),
        {"op": "BatchNorm", "name": "bn", "param": {"eps": "0"}, "attr": {"mood": "fine"},
            "inputs": [[0, 0], [1, 0], [2, 0]], "backward_source_id": -1},
        variable("label"),
        {"op": "LinearRegressionOutput", "name": "out", "attr": {"lr_mult": "2"}, "inputs": [[3, 0], [4, 0]]},
        {"op": "argmax", "name": "best", "param": {"axis": "-1"}, "inputs": [[0, 0]]},
    ]});
    let names = ["arg:bn_gamma", "arg:bn_beta", "aux:bn_moving_mean", "aux:bn_moving_var"];
    let (weights, mut params) = ([9.0, 10.0, 1.0, 4.0].map(|x| Dense::from(vec![x])), Vec::new());
    tenuis_io::mxnet::write(Sink::writer(&mut params), names.into_iter().zip(weights))?;
    let model = parsed(format!("\u{feff}{text:#}").replace('\n', "\r\n"))?;
    let x = Tensor::new([[3.0], [7.0]])?;
    let graph = model
        .with_params(Source::reader(&params[..]))?
        .graph(&[&Symbol::variable_like("data", &x)])?;
    assert_close(
        &graph.eval(&[("data", &x)])?,
        &[Tensor::new([[11.0], [13.0]])?, Tensor::new([1.0])?],
        "old",
    );
    Ok(())
}

#[test]
fn a_length_that_an_operator_reads_is_not_resized() -> Result<()> {
    for (op, takes_other_batches) in
        [("_contrib_div_sqrt_dim", true), ("shape_array", false), ("size_array", false)]
    {
        let nodes = json!([variable("x"), {"op": op, "name": "y", "inputs": [[0, 0]]}]);
        let model = parsed(json!({"nodes": nodes, "heads": [[1, 0]]}))?;
        let graph = model.graph(&[&Symbol::variable("x", [2, 4], DType::F32)])?;
        assert!(graph.resized(&[("x", &[2, 9])]).is_err(), "{op}");
        assert_eq!(graph.resized(&[("x", &[3, 4])]).is_ok(), takes_other_batches, "{op}");
    }
    Ok(())
}

#[test]
fn a_length_that_an_operator_reads_follows_the_input() -> Result<()> {
    for (op, due) in [("_contrib_div_sqrt_dim", 6.0), ("shape_array", 11.0), ("size_array", 18.0)] {
        let nodes = json!([variable("x"), {"op": op, "name": "y", "inputs": [[0, 0]]}]);
        let model = parsed(json!({"nodes": nodes, "heads": [[1, 0]]}))?;
        let x = tenuis_graph::Variable::new("x", [2, 4], DType::F32).varying(1, "width");
        let graph = Graph::trace(&[x], |x| model.graph(&[&x[0]])?.call(&[&x[0]]))?;
        let y = graph.eval(&[("x", &Tensor::ones([2, 9], DType::F32)?)])?.remove(0);
        assert!((y.cast(DType::F64)?.sum(..)?.item::<f64>()? - due).abs() < 1e-5, "{op}");
    }
    Ok(())
}

#[test]
fn one_error_lists_every_operator_that_is_lacking() {
    let node = |op: &str| json!({"op": op, "name": "n", "inputs": []});
    let mut outer = node("_foreach");
    outer["subgraphs"] =
        json!([{"nodes": [node("_contrib_box_nms"), node("ROIPooling")], "heads": []}]);
    let error = parsed(
        json!({"nodes": [node("ROIPooling"), outer, node("_contrib_ROIAlign")], "heads": []}),
    )
    .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(
        error.to_string().ends_with(": ROIPooling, _contrib_ROIAlign, _contrib_box_nms"),
        "{error}"
    );
}

#[test]
fn an_attribute_that_is_not_honoured_is_an_error() -> Result<()> {
    for (op, key, value) in [
        ("relu", "slope", "2"),
        ("Dropout", "mode", "never"),
        ("sum", "axis", "one"),
        ("LRN", "nsize", "2"),
    ] {
        let node = json!({"op": op, "name": "it", "attrs": {key: value}, "inputs": [[0, 0, 0]]});
        let model = parsed(json!({"nodes": [variable("x"), node], "heads": [[1, 0, 0]]}))?;
        let error = model.graph(&[&Symbol::variable("x", [2, 2], DType::F32)]).unwrap_err();
        let due = format!("node 1, \"it\" ({op}): the attribute {key} = {value} is not supported");
        assert!(error.to_string().ends_with(&due), "{error}");
    }
    Ok(())
}

/// A model of one node, which reads a variable of each name.
fn one_node(op: &str, attrs: Value, names: &[&str]) -> Result<Model> {
    let inputs = Vec::from_iter((0..names.len()).map(|at| [at, 0]));
    let mut nodes = Vec::from_iter(names.iter().map(|name| variable(name)));
    nodes.push(json!({"op": op, "name": "it", "attrs": attrs, "inputs": inputs}));
    parsed(json!({"nodes": nodes, "heads": [[names.len(), 0]]}))
}

fn run(model: &Model, values: &[&Tensor]) -> Result<Vec<Tensor>> {
    let like = |(name, value): (_, &&Tensor)| Symbol::variable_like(name, *value);
    let inputs = Vec::from_iter(model.variables().zip(values).map(like));
    model.graph(&refs(&inputs))?.compile()?.run(values)
}

#[test]
fn a_custom_operator_is_the_function_of_its_name() -> Result<()> {
    let model = one_node("Custom", json!({"op_type": "scale", "by": "2.5"}), &["x"])?;
    let x = Tensor::new([2.0])?;
    let error = run(&model, &[&x]).unwrap_err().to_string();
    assert!(error.ends_with("`with_custom` must give a function for scale"), "{error}");
    let model = model.with_custom("scale", |x, attributes| {
        Ok(vec![x[0].try_mul(attributes["by"].parse::<f64>().unwrap())?])
    });
    assert_eq!(run(&model, &[&x])?, [Tensor::new([5.0])?]);
    Ok(())
}

#[test]
fn attention_takes_any_number_of_steps() -> Result<()> {
    let model = one_node("_contrib_interleaved_matmul_selfatt_qk", json!({"heads": "4"}), &["x"])?;
    let x = tenuis_graph::Variable::new("x", [2, 1, 12], DType::F32);
    let graph = model.trace(&[x.varying(0, "steps").varying(1, "batch")])?;
    let scores = graph.eval(&[("x", &Tensor::ones([5, 3, 12], DType::F32)?)])?;
    assert_eq!(scores, [Tensor::ones([12, 5, 5], DType::F32)?]);
    Ok(())
}

#[test]
fn the_last_planes_of_a_detector_take_any_size() -> Result<()> {
    let pooling = json!({"kernel": "(1,)", "stride": "(64,)"});
    let nodes = json!([
        variable("x"),
        {"op": "Pooling", "name": "small", "attrs": pooling, "inputs": [[0, 0]]},
        {"op": "slice_axis", "name": "first", "attrs": {"axis": "1", "begin": "0", "end": "1"},
            "inputs": [[1, 0]]},
    ]);
    let x = tenuis_graph::Variable::new("x", [1, 2, 100], DType::F32).varying(2, "width");
    let graph = parsed(json!({"nodes": nodes, "heads": [[2, 0]]}))?.trace(&[x])?;
    let scores = graph.eval(&[("x", &Tensor::ones([1, 2, 640], DType::F32)?)])?;
    assert_eq!(scores, [Tensor::ones([1, 1, 10], DType::F32)?]);
    Ok(())
}

#[test]
fn the_states_of_an_update_can_be_outputs() -> Result<()> {
    let settings = json!({"lr": "1", "eta": "1", "beta1": "0.5", "beta2": "0.75", "epsilon": "0"});
    let model = one_node("_adamw_update", settings, &["w", "g", "m", "v", "factor"])?;
    let values = [5.0, 2.0, 0.0, 0.0, 2.0].map(|x| Tensor::new([x]).unwrap());
    let due = [4.0, 2.0, 4.0].map(|x| Tensor::new([x]).unwrap());
    assert_close(&run(&model.with_state_outputs(), &refs(&values))?, &due, "w, m and v");
    Ok(())
}

/// The elements as text, in which NaN equals itself.
fn printed(x: &Tensor) -> Result<String> {
    Ok(format!("{:?}", x.cast(DType::F64)?.to_vec::<f64>()?))
}

// The values of the next two tests are those of MXNet 1.9.1.

#[test]
fn resizing_to_the_same_size_copies_an_infinity() -> Result<()> {
    let x = Tensor::new([1.0, f32::INFINITY, 3.0, 4.0, 5.0, f32::NEG_INFINITY])?;
    let x = x.reshape([1, 1, 2, 3])?;
    for (height, aligns, due) in [
        ("2", "1", "[1.0, inf, 3.0, 4.0, 5.0, -inf]"),
        ("2", "0", "[1.0, inf, 3.0, 4.0, 5.0, -inf]"),
        ("3", "1", "[NaN, NaN, NaN, NaN, NaN, NaN, 4.0, NaN, NaN]"),
    ] {
        let settings = json!({"height": height, "width": "3", "align_corners": aligns});
        let model = one_node("_contrib_BilinearResize2D", settings, &["x"])?;
        assert_eq!(printed(&run(&model, &[&x])?[0])?, due);
        let any_height = tenuis_graph::Variable::new("x", [1, 1, 7, 3], DType::F32);
        let graph = model.trace(&[any_height.varying(2, "height")])?;
        assert_eq!(printed(&graph.eval(&[("x", &x)])?[0])?, due);
    }
    Ok(())
}

#[test]
fn a_slope_of_zero_meets_minus_infinity() -> Result<()> {
    let x = Tensor::new([f64::NEG_INFINITY, 3.0, f64::INFINITY])?;
    for (kind, dtype, due) in [
        ("leaky", DType::F64, "[NaN, 3.0, inf]"),
        ("leaky", DType::F16, "[NaN, 3.0, inf]"),
        ("leaky", DType::F32, "[0.0, 3.0, inf]"),
        ("rrelu", DType::F32, "[NaN, 3.0, inf]"),
    ] {
        let flat = json!({"act_type": kind, "slope": "0", "lower_bound": "0", "upper_bound": "0"});
        let y = run(&one_node("LeakyReLU", flat, &["x"])?, &[&x.cast(dtype)?])?;
        assert_eq!(printed(&y[0])?, due, "{kind} of {dtype}");
    }
    Ok(())
}

#[test]
fn an_open_length_hides_no_other_mistake() -> Result<()> {
    let settings = json!({"mode": "gru", "state_size": "1", "num_layers": "1"});
    let nodes = json!([
        variable("xs"), variable("weights"),
        {"op": "_zeros", "name": "first", "attrs": {"shape": "(1, 0, 1)", "dtype": "float32"},
            "inputs": []},
        {"op": "RNN", "name": "it", "attrs": settings, "inputs": [[0, 0], [1, 0], [2, 0]]},
    ]);
    let model = parsed(json!({"nodes": nodes, "heads": [[3, 0]]}))?;
    for batch in [1, 3] {
        let with =
            |dtype| run(&model, &[&Tensor::ones([5, batch, 1], dtype)?, &Tensor::ones(12, dtype)?]);
        with(DType::F32)?;
        let error = with(DType::F64).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::DType, "{error}");
        assert!(["f32", "f64"].iter().all(|dtype| error.to_string().contains(dtype)), "{error}");
    }
    Ok(())
}

// MXNet honours the attributes of the next three tests only on a GPU, so the corpus lacks them.

#[test]
fn channels_may_come_last() -> Result<()> {
    let settings = json!({"kernel": "(2, 1)", "num_filter": "3", "no_bias": "1", "layout": "NHWC"});
    let (x, weight) = (random::randn([2, 4, 5, 6])?, random::randn([3, 4, 2, 1])?);
    let due = nn::conv2d(&x, &weight, None, nn::Conv::new())?.moveaxis(1, -1)?;
    let model = one_node("Convolution", settings, &["x", "weight"])?;
    assert_close(&run(&model, &[&x.moveaxis(1, -1)?, &weight.moveaxis(1, -1)?])?, &[due], "NHWC");
    Ok(())
}

#[test]
fn a_sequence_gives_what_it_would_without_its_padding() -> Result<()> {
    let mut settings = json!({"mode": "gru", "state_size": "2", "num_layers": "2",
        "bidirectional": "1", "state_outputs": "1"});
    let both = |settings: &Value, names: &[&str]| {
        let mut nodes = Vec::from_iter(names.iter().map(|name| variable(name)));
        let inputs = Vec::from_iter((0..names.len()).map(|at| [at, 0]));
        nodes.push(json!({"op": "RNN", "name": "it", "attrs": settings, "inputs": inputs}));
        parsed(json!({"nodes": nodes, "heads": [[names.len(), 0], [names.len(), 1]]}))
    };
    let (xs, weights, first) =
        (random::randn([5, 1, 1])?, random::randn([156])?, random::randn([4, 1, 2])?);
    let model = both(&settings, &["xs", "weights", "first"])?;
    let mut due = run(&model, &[&xs.narrow(0, 3, 0)?, &weights, &first])?;
    due[0] = due[0].pad([(0, 2), (0, 0), (0, 0)], 0)?;
    settings["use_sequence_length"] = "1".into();
    let model = both(&settings, &["xs", "weights", "first", "lens"])?;
    assert_close(&run(&model, &[&xs, &weights, &first, &Tensor::new([3])?])?, &due, "3 of 5");
    Ok(())
}

#[test]
fn the_cell_of_an_lstm_can_be_limited() -> Result<()> {
    let settings = json!({"mode": "lstm", "state_size": "1", "num_layers": "1",
        "lstm_state_clip_min": "-0.25", "lstm_state_clip_max": "0.25"});
    let model = one_node("RNN", settings, &["xs", "weights", "hidden", "cell"])?;
    // With no weights, each gate is a half.
    let (ones, weights) = (Tensor::ones([1, 1, 1], DType::F64)?, Tensor::zeros(16, DType::F64)?);
    let due = &ones * (0.5 * 0.25_f64.tanh());
    assert_close(&run(&model, &[&ones, &weights, &ones, &ones])?, &[due], "limited");
    Ok(())
}

#[test]
fn a_damaged_symbol_never_panics() -> Result<()> {
    let (file, mut all) = (std::fs::read(corpus("files/while_cond-symbol.json"))?, Vec::new());
    let file = serde_json::from_slice(&file).unwrap();
    places(&file, "", &mut all);
    let run = |text: &str| {
        let values = [1, 3, 3].map(|len| Tensor::ones(len, DType::F32).unwrap());
        let inputs = [0, 1, 2].map(|at| Symbol::variable_like(["i", "v", "w"][at], &values[at]));
        parsed(text)?.graph(&refs(&inputs))?.compile()?.run(&refs(&values))
    };
    let refused = (0..1000).map(|seed| damaged(&file, &all, seed)).filter(|(text, change)| {
        catch_unwind(|| run(text)).unwrap_or_else(|_| panic!("{change}")).is_err()
    });
    assert!((200..900).contains(&refused.count()));
    Ok(())
}

#[test]
#[ignore = "it reads TENUIS_DATA"]
fn a_graph_of_release_0_8_is_imported() -> Result<()> {
    let folder = PathBuf::from(std::env::var_os("TENUIS_DATA").expect("TENUIS_DATA")).join("mxnet");
    let layer = |name: &str, [outputs, inputs]: [usize; 2]| {
        [(format!("{name}_weight"), vec![outputs, inputs]), (format!("{name}_bias"), vec![outputs])]
    };
    let norm = ["gamma", "beta", "moving_mean", "moving_var"]
        .map(|it| (format!("batchnorm0_{it}"), vec![10]));
    let layers = [layer("fc1", [128, 5]), layer("fc2", [64, 128]), layer("fc3", [10, 64])].concat();
    let shapes = layers.into_iter().chain(norm).chain([("data".to_owned(), vec![1, 5])]);
    let inputs =
        Vec::from_iter(shapes.map(|(name, shape)| Symbol::variable(&name, shape, DType::F64)));
    let graph: Graph = Model::read(folder.join("save_000800.json"))?.graph(&refs(&inputs))?;
    let ones =
        inputs.iter().map(|x| Tensor::ones(x.shape(), DType::F64)).collect::<Result<Vec<_>>>()?;
    assert_close(
        &graph.compile()?.run(&refs(&ones))?,
        &[Tensor::full([1, 10], 0.1, DType::F64)?],
        "0.8",
    );
    Ok(())
}

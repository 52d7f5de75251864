//! Saving and loading. `Model::check` also sends each of its graphs through a file.

use std::panic::catch_unwind;

use serde_json::{Value, json};
use tenuis_autograd::prelude::*;
use tenuis_autograd::{CustomOp, ErrorKind};
use tenuis_graph::{Graph, Symbol};
use tenuis_sparse::backend::Components;

use crate::compare::{assert_close, noise, sparse_noise};
use crate::sample::{self, SAVED};

fn reloaded(output: &Symbol) -> Result<Graph> {
    Graph::from_json(&Graph::of(&[output])?.to_json()?)
}

#[test]
fn the_sample_and_a_new_file_give_what_the_graph_gives() -> Result<()> {
    let (graph, folder) = (sample::graph()?, tempfile::tempdir()?);
    let (due, path) = (sample::outputs(&graph)?, folder.path().join("graph.json.gz"));
    graph.save(&path)?;
    let as_on_windows = format!("\u{feff}{}", SAVED.replace('\n', "\r\n"));
    let with_sorted_keys = serde_json::from_str::<Value>(SAVED).unwrap().to_string();
    let texts = [SAVED, &as_on_windows, &with_sorted_keys].map(Graph::from_json);
    for (case, loaded) in texts.into_iter().chain([Graph::load(&path)]).enumerate() {
        let (loaded, formats) =
            (loaded?, |x: &[Tensor]| Vec::from_iter(x.iter().map(Tensor::format)));
        let (given, text) = (sample::outputs(&loaded)?, loaded.to_json()?);
        assert_close(&given, &due, case);
        assert_eq!((formats(&given), loaded.inputs()), (formats(&due), graph.inputs()));
        assert_eq!(Graph::from_json(&text)?.to_json()?, text);
    }
    Ok(())
}

#[test]
fn the_samples_of_version_2_give_what_their_graphs_give() -> Result<()> {
    let samples = [
        (sample::COMPOSITES, sample::composites()?),
        (sample::PRODUCTS, sample::products()?),
        (sample::LAYERS, sample::layers()?),
    ];
    for (saved, graph) in samples {
        for (case, text) in [saved, &graph.to_json()?].into_iter().enumerate() {
            assert_close(
                &sample::outputs(&Graph::from_json(text)?)?,
                &sample::outputs(&graph)?,
                case,
            );
        }
    }
    Ok(())
}

#[test]
fn version_1_opens_however_far_it_expands() -> Result<()> {
    use std::io::Write;
    let gzip = |text: &str| {
        let mut stream = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        stream.write_all(text.as_bytes()).and_then(|()| stream.finish())
    };
    let (folder, blank) = (tempfile::tempdir()?, gzip(&format!("{}\n", " ".repeat(1 << 20)))?);
    let load = |graph: &str| {
        let path = folder.path().join("graph.json.gz");
        std::fs::write(&path, [gzip(graph)?, blank.repeat(140)].concat())?;
        Graph::load(&path)
    };
    assert_eq!(load(SAVED)?.inputs(), sample::graph()?.inputs());
    assert!(load(sample::COMPOSITES).unwrap_err().to_string().contains("Limits::expansion"));
    Ok(())
}

#[test]
fn the_sample_has_every_operation_that_the_manual_lists() {
    let manual = include_str!("../../../../docs/graph-files.md");
    let table = manual.lines().skip_while(|line| !line.starts_with("| `op` |")).skip(2);
    let cells = table.map_while(|row| row.split('|').nth(1));
    let names = Vec::from_iter(cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)));
    assert!(names.len() > 40, "{names:?}");
    for name in names {
        let node = format!("\"op\": \"{name}\"");
        let samples =
            [SAVED, sample::COMPOSITES, sample::PRODUCTS, sample::LAYERS, crate::lengths::SAMPLE];
        assert!(samples.iter().any(|sample| sample.contains(&node)), "{name}");
    }
}

#[test]
fn constants_come_back_bit_for_bit() -> Result<()> {
    let bits = |x: &Array| -> Result<_> {
        let Components { format, shape, indptr, indices, values } = Components::of(x);
        let bytes = values.contiguous()?.flat().as_slice::<u8>().to_vec();
        Ok((format, shape, indptr, indices, values.dtype(), bytes))
    };
    let special = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.1, 5e-324, 3.0];
    let mut arrays = vec![
        Array::new([i64::MIN, i64::MAX, (1 << 53) + 1])?,
        Array::new(f32::from_bits(0x7fc0_1234))?,
        Array::new([tenuis_core::c128::new(-0.0, f64::NAN)])?,
        Array::zeros([0, 3], DType::F16)?,
        Coo::new(Dense::new([[1, 0, 1]])?, Dense::new([1.0, 2.0, 0.0])?, [1_usize << 40])?.into(),
        noise(0, &[2, 4, 4, 3]).relu()?.to_hybrid(Format::Csc, 1)?.into(),
    ];
    for &dtype in DType::ALL {
        let few = Array::new(special)?.cast(dtype)?;
        arrays.extend([few.tile([5])?.reshape([5, 8])?.t()?, few]);
    }
    for format in
        [Format::Coo, Format::Csr, Format::Bsr([2, 4]), Format::Bsc([4, 2]), Format::RowSparse]
    {
        arrays.push(sparse_noise(1, &[8, 12], format).into());
    }
    for format in [Format::SemiStructured, Format::SemiStructuredT] {
        arrays.push(noise(2, &[8, 12]).prune(format)?.into());
    }
    for array in arrays {
        let back = reloaded(&array.clone().into())?.eval(&[])?.remove(0);
        assert_eq!((back.format(), bits(back.as_array())?), (array.format(), bits(&array)?));
    }
    let large = Graph::of(&[&noise(0, &[3000]).into()])?.to_json()?;
    assert!(large.len() < 3000 * 11, "{}", large.len());
    Ok(())
}

#[test]
fn pruning_is_saved() -> Result<()> {
    let (x, format) = (noise(0, &[4, 8]), Format::SemiStructured);
    let given = reloaded(&Symbol::variable_like("x", &x).prune(format)?)?.eval(&[("x", &x)])?;
    assert_eq!(given[0].format(), format);
    assert_close(&given, &[x.prune(format)?], "pruned");
    Ok(())
}

#[test]
fn an_assignment_to_a_pruned_matrix_is_saved() -> Result<()> {
    let x = noise(0, &[4, 8]).prune(Format::SemiStructured)?;
    let mut doubled = Symbol::variable_like("x", &x);
    doubled.try_add_assign(doubled.to_dense()?)?;
    let graph = reloaded(&doubled)?;
    assert!(graph.to_json()?.contains("store_like"));
    assert_close(&graph.eval(&[("x", &x)])?, &[&x * 2], "assigned");
    Ok(())
}

#[test]
fn a_custom_operation_is_refused_by_name_and_the_old_file_stays() -> Result<()> {
    struct Secret;

    impl CustomOp for Secret {
        fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
            Ok(vec![inputs[0].clone()])
        }

        fn backward<V: Ops>(&self, _: &[V], _: &[V], _: &[V]) -> Result<Vec<Option<V>>> {
            Ok(vec![None])
        }
    }

    let (x, file) = (Symbol::variable("x", [2], DType::F32), tempfile::NamedTempFile::new()?);
    let (y, ()) = foreach(&x, (), |row, ()| Ok((Symbol::custom(Secret, &[&row])?.remove(0), ())))?;
    std::fs::write(&file, "old")?;
    let error = Graph::of(&[&y])?.save(&file).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Unsupported && error.to_string().contains("Secret"),
        "{error}"
    );
    assert_eq!(std::fs::read_to_string(&file)?, "old");
    Ok(())
}

#[test]
fn errors_name_the_file_the_node_and_the_cause() -> Result<()> {
    let (x, file) = (Symbol::variable("x", [2, 3], DType::F32), tempfile::NamedTempFile::new()?);
    let text =
        Graph::of(&[&foreach(x.t()?, (), |row, ()| Ok((row.flip(0)?, ())))?.0])?.to_json()?;
    for (old, new, message) in [
        ("\"version\": 2", "\"version\": 3", "graph version 3 needs a newer tenuis"),
        ("[1,0]", "[1,1]", "node 0 (permute): permute: [1, 1] is no order of the axes of [2, 3]"),
        ("[1,0]", "[1,0], \"axis\": 1", "node 0 (permute): the field \"axis\" does not belong"),
        ("permute", "juggle", "node 0 (juggle): there is no such operation"),
        ("\"in\": [1]", "\"in\": [2]", "node 1 (loop): value 2 is used, but not made before"),
        ("[1,-1,2]", "[2,-1,2]", "body 0: node 0 (slice): slice: [2, -1, 2] is no span"),
        ("\"body\": 0", "\"body\": 1", "node 1 (loop): body 1 is not an earlier one"),
        ("\"bodies\"", "bodies", "line 9"),
    ] {
        std::fs::write(&file, text.replacen(old, new, 1))?;
        let error = Graph::load(&file).unwrap_err().to_string();
        assert!(
            error.starts_with(file.path().to_str().unwrap()) && error.contains(message),
            "{error}"
        );
    }
    Ok(())
}

#[test]
fn offsets_are_checked_before_a_kernel_reads_them() -> Result<()> {
    let graph = Graph::from_json(
        r#"{"format": "tenuis graph", "version": 1, "keys": [], "bodies": [], "outputs": [2],
        "inputs": [{"id": 0, "name": "x", "dtype": "f64", "shape": [3]},
                   {"id": 1, "name": "at", "dtype": "i32", "shape": [3]}],
        "nodes": [{"op": "segment", "fold": "sum", "in": [0, 1], "out": [2]}]}"#,
    )?;
    let x = Tensor::new([1.0, 2.0, 4.0])?;
    let run = |offsets: [i32; 3]| graph.eval(&[("x", &x), ("at", &Tensor::new(offsets)?)]);
    assert_eq!(run([0, 1, 3])?[0].to_vec::<f64>()?, [1.0, 6.0]);
    for offsets in [[0, 1, 9], [0, 4, 3], [-1, 1, 3]] {
        assert_eq!(run(offsets).unwrap_err().kind(), ErrorKind::Value);
    }
    Ok(())
}

#[test]
fn bodies_nest_64_deep_and_no_deeper() -> Result<()> {
    fn nested(x: &Symbol, levels: usize) -> Result<Symbol> {
        if levels == 0 { x.try_neg() } else { cond(x, || nested(x, levels - 1), || Ok(x.clone())) }
    }
    let x = Symbol::variable("x", [], DType::F64);
    let deepest = reloaded(&nested(&x, 64)?)?;
    assert_eq!(deepest.eval(&[("x", &Tensor::new(2.0)?)])?[0].item::<f64>()?, -2.0);
    assert_eq!(reloaded(&nested(&x, 65)?).unwrap_err().kind(), ErrorKind::Unsupported);

    let flag = json!({"id": 0, "dtype": "bool", "shape": []});
    let once = |body: usize| {
        json!([{"op": "loop", "steps": 1, "stop": "never", "states": 0, "scanned": 0, "gather": [],
            "body": body, "in": [0], "out": [1]}])
    };
    let body = |at: usize| json!({"inputs": [flag], "nodes": if at == 0 { json!([]) } else { once(at - 1) }, "outputs": []});
    let file = json!({"format": "tenuis graph", "version": 1, "inputs": [], "keys": [], "nodes": [],
        "outputs": [], "bodies": Value::from_iter((0..100).map(body))});
    assert!(Graph::from_json(&file.to_string()).unwrap_err().to_string().contains("64 deep"));
    Ok(())
}

/// Where each value within `value` is, as a JSON pointer.
pub(crate) fn places(value: &Value, here: &str, all: &mut Vec<String>) {
    all.push(here.to_owned());
    let items =
        value.as_array().into_iter().flatten().enumerate().map(|(at, it)| (at.to_string(), it));
    let fields = value.as_object().into_iter().flatten().map(|(key, it)| (key.clone(), it));
    items.chain(fields).for_each(|(key, inner)| places(inner, &format!("{here}/{key}"), all));
}

/// Changes one value of a file, mostly to one that it might have had.
pub(crate) fn damaged(file: &Value, places: &[String], seed: u64) -> (String, String) {
    let (mut random, mut copy) = (fastrand::Rng::with_seed(seed), file.clone());
    let place = random.choice(places).unwrap();
    let key = |place: &str| place.rsplit('/').next().map(str::to_owned);
    let cousins = Vec::from_iter(places.iter().filter(|other| key(other) == key(place)));
    let cousin = file.pointer(random.choice(cousins).unwrap()).unwrap().clone();
    let value = copy.pointer_mut(place).unwrap();
    match (random.u8(..4), &mut *value) {
        (0, Value::Number(_)) => *value = random.choice([0, 1, -1, 1 << 62, i64::MAX]).into(),
        (1, Value::Number(old)) => *value = (old.as_i64().unwrap_or(0) + random.i64(-2..=2)).into(),
        (0, Value::Array(list)) => drop(list.pop()),
        (1, Value::Array(list)) => list.extend(list.last().cloned()),
        (0, Value::Object(fields)) => fields.retain(|_, _| random.u8(..4) > 0),
        (_, Value::Bool(flag)) => *flag ^= true,
        _ => *value = cousin,
    }
    let change = format!("seed {seed}: {place} = {:.200}", value.to_string());
    (copy.to_string(), change)
}

fn damage_the_sample(seeds: std::ops::Range<u64>) {
    let (file, mut all) = (serde_json::from_str(SAVED).unwrap(), Vec::new());
    places(&file, "", &mut all);
    let (mut refused, mut panics) = (0, Vec::new());
    for (text, change) in seeds.clone().map(|seed| damaged(&file, &all, seed)) {
        match catch_unwind(|| sample::outputs(&Graph::from_json(&text)?)) {
            Ok(outcome) => refused += u64::from(outcome.is_err()),
            Err(_) => panics.push(change),
        }
    }
    assert!(panics.is_empty(), "{panics:#?}");
    let count = seeds.end - seeds.start;
    assert!((count / 4..count * 9 / 10).contains(&refused), "{refused} of {count} were refused");
}

#[test]
fn a_damaged_file_never_panics() {
    damage_the_sample(2600..3100);
    for cut in (0..SAVED.trim_end().len()).step_by(97) {
        assert_eq!(Graph::from_json(&SAVED[..cut]).unwrap_err().kind(), ErrorKind::Parse);
    }
}

#[test]
#[ignore = "it takes a minute"]
fn exhaustive_damage() {
    damage_the_sample(0..10_000);
}

#[test]
fn a_million_nodes_are_saved_and_loaded_on_a_small_stack() {
    let work = || {
        let y = (0..1_000_000).fold(Symbol::variable("x", [], DType::F64), |y, _| -y);
        reloaded(&y).map(|graph| format!("{graph:?}"))
    };
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap();
    assert_eq!(thread.join().unwrap().unwrap(), "Graph of 1000000 nodes: [x: f64 []] -> [f64 []]");
}

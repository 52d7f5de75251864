//! Files that NumPy, SciPy, scikit-learn, safetensors and MXNet wrote.

use std::collections::BTreeMap;
use std::path::Path;

use tenuis::graph::mxnet::Model;
use tenuis::io::libsvm::{Dataset, ReadOptions};
use tenuis::io::mxnet::Params;
use tenuis::io::{Arrays, Source, matrix_market, mxnet, npy, npz, safetensors};
use tenuis::prelude::*;

use super::control_flow::without_undefined_rows;
use crate::arrays::device;
use crate::case::{Case, Outcome, Stop, require};

pub(crate) fn run(case: &Case, inputs: &[Tensor]) -> Outcome<Vec<Tensor>> {
    let path = || crate::corpus().join(case.attr::<String>("path"));
    let arrays = match &*case.op {
        "load_npy" => vec![npy::read(path())?.into()],
        "load_npz" => named(case, npz::read(path())?)?,
        "load_scipy_npz" => vec![npz::read_sparse(path())?],
        "load_mtx" => vec![matrix_market::read(path())?.coalesce()?],
        "load_svmlight" => libsvm(case, &path())?,
        "load_safetensors" => {
            let contents = safetensors::read(path())?;
            let metadata = case.field::<Option<BTreeMap<_, _>>>("metadata").unwrap_or_default();
            require!(contents.metadata == metadata, "the metadata is {:?}", contents.metadata);
            named(case, contents.arrays)?
        }
        "load_params" => match (mxnet::read(path())?, case.field::<Option<Vec<String>>>("names")) {
            (Params::List(arrays), None) => arrays,
            (params, _) => named(case, params.into_named())?,
        },
        "run_symbol" => return without_undefined_rows(case, symbol(case, inputs)?),
        _ => return Err(Stop::Unmapped),
    };
    Ok(arrays.iter().map(|array| array.to(device()).map(Tensor::from)).collect::<Result<_>>()?)
}

/// The symbol is a file, or stands in the case.
fn symbol(case: &Case, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let mut model = match case.attr("symbol") {
        serde_json::Value::String(path) => Model::read(crate::corpus().join(path))?,
        symbol => Model::read(Source::reader(symbol.to_string().as_bytes()))?,
    };
    if let Some(params) = case.attr::<Option<String>>("params") {
        model = model.with_params(crate::corpus().join(params))?;
    }
    let names: Vec<String> = case.attr("input_names");
    let variables = names.iter().zip(inputs).map(|(name, x)| Symbol::variable_like(name, x));
    let graph = model.graph(&Vec::from_iter(&Vec::from_iter(variables)))?;
    // With no input to name a device, the graph is on the CPU.
    let graph = if inputs.is_empty() { graph.to(device())? } else { graph };
    graph.compile()?.run(&Vec::from_iter(inputs))
}

fn named(case: &Case, arrays: Arrays) -> Outcome<Vec<Array>> {
    let (names, arrays): (Vec<_>, _) = arrays.into_iter().unzip();
    require!(
        case.field::<Option<Vec<String>>>("names").as_ref() == Some(&names),
        "the names are {names:?}"
    );
    Ok(arrays)
}

fn libsvm(case: &Case, path: &Path) -> Result<Vec<Array>> {
    fn outputs(data: Dataset<impl Into<Array>>) -> Vec<Array> {
        [data.features.into(), data.labels.into()]
            .into_iter()
            .chain(data.query_ids.map(Array::from))
            .collect()
    }
    let options = ReadOptions::new().dtype(DType::F64).zero_based(case.attr("zero_based"));
    let options = options.width(case.attr("n_features"));
    if case.attr("multilabel") {
        options.multilabel().read(path).map(outputs)
    } else {
        options.read(path).map(outputs)
    }
}

//! Files from other projects, against what SciPy, scikit-learn, NumPy and MXNet read in them.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use tenuis_core::c128;
use tenuis_io::libsvm::ReadOptions;
use tenuis_io::npz::Contents;
use tenuis_io::{Arrays, matrix_market, mxnet, npy, npz};
use tenuis_sparse::prelude::*;

fn expectations(folder: &str) -> Result<(PathBuf, Map<String, Value>)> {
    let folder = Path::new(&std::env::var_os("TENUIS_DATA").expect("TENUIS_DATA")).join(folder);
    let expected = serde_json::from_slice(&std::fs::read(folder.join("expected.json"))?).unwrap();
    Ok((folder, expected))
}

fn sum(array: &Array) -> Result<c128> {
    array.cast(DType::C128)?.sum(..)?.item()
}

fn check(name: &str, array: &Array, want: &Value) -> Result<()> {
    let dtype = match array.dtype() {
        DType::C128 => "complex128".to_owned(),
        dtype => dtype.name().replace('f', "float").replace('i', "int"),
    };
    assert_eq!(
        (json!(array.shape()), json!(dtype)),
        (want["shape"].clone(), want["dtype"].clone()),
        "{name}"
    );
    assert_eq!(array.format() == Format::Dense, want["stored"].is_null(), "{name}");
    if let Some(stored) = want["stored"].as_u64() {
        assert_eq!(array.coalesce()?.stored()? as u64, stored, "{name}");
    }
    let part = |value: &Value| value.as_f64().unwrap_or(0.0);
    let total = c128::new(part(&want["sum"]) + part(&want["sum"][0]), part(&want["sum"][1]));
    let magnitude = sum(&array.abs()?)?.re;
    let tolerance = magnitude * if array.dtype() == DType::F32 { 1e-6 } else { 1e-12 };
    assert!((sum(array)? - total).norm() <= tolerance, "{name}: the sum is {}", sum(array)?);
    assert!(
        want["abs_sum"].as_f64().is_none_or(|want| (magnitude - want).abs() <= tolerance),
        "{name}"
    );
    Ok(())
}

fn check_named(name: &str, arrays: &Arrays, want: &Value) -> Result<()> {
    assert_eq!(arrays.len(), want.as_object().unwrap().len(), "{name}");
    arrays.iter().try_for_each(|(key, array)| check(&format!("{name}: {key}"), array, &want[key]))
}

fn check_libsvm(name: &str, path: &Path, want: &Value) -> Result<()> {
    let options = ReadOptions::new().dtype(DType::F64);
    let Some(classes) = want["labels"].as_array() else {
        let data = options.read(path)?;
        assert_eq!(data.labels.sum(..)?.item::<f64>()?, want["label_sum"], "{name}");
        assert_eq!(data.labels.unique()?.values.size()?, want["distinct_labels"], "{name}");
        return check(name, &data.features.into(), want);
    };
    let data = options.multilabel().read(path)?;
    for (row, want) in classes.iter().enumerate() {
        let got = Array::from(&data.labels).select(row, 0)?.nonzero()?;
        assert_eq!(json!(got.cast(DType::F64)?.to_vec::<f64>()?), *want, "{name}");
    }
    check(name, &data.features.into(), want)
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn matrices_read_as_their_own_libraries_read_them() -> Result<()> {
    let (folder, expected) = expectations("")?;
    assert!(!expected.is_empty());
    for (name, want) in &expected {
        let path = folder.join(name);
        match name.rsplit('.').next() {
            _ if want.get("reader_error").is_some() => assert!(matrix_market::read(path).is_err()),
            Some("mtx" | "mm") => check(name, &matrix_market::read(path)?, want)?,
            Some("npy") => check(name, &npy::read(path)?.into(), want)?,
            Some("npz") => match npz::read_any(path)? {
                Contents::Arrays(arrays) => check_named(name, &arrays, want)?,
                Contents::Sparse(array) => check(name, &array, want)?,
                other => panic!("{other:?}"),
            },
            _ => check_libsvm(name, &path, want)?,
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn published_models_read_as_mxnet_reads_them() -> Result<()> {
    let (folder, mut expected) = expectations("mxnet")?;
    expected.retain(|name, _| !name.ends_with(".json"));
    assert!(!expected.is_empty());
    for (name, want) in &expected {
        check_named(name, &mxnet::read(folder.join(name))?.into_named(), want)?;
    }
    Ok(())
}

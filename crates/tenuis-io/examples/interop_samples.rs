//! Writes every kind of file for `tests/interop/check.py` to open with other libraries.
//!
//! `FOLDER/LIBRARY/FILE` is for that library to read, and `FILE.json` has the arrays it must find.

#[path = "../tests/files/samples.rs"]
mod samples;

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use tenuis_io::matrix_market::{self, Symmetry};
use tenuis_io::{libsvm, mxnet, npy, npz};
use tenuis_sparse::prelude::*;

use self::samples::{FORMATS, HARD_FLOATS, every_kind, matrix};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let root = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: interop_samples FOLDER")?);
    for_numpy(&root.join("numpy"))?;
    for_scipy(&root.join("scipy"))?;
    for_sklearn(&root.join("sklearn"))?;
    for_mxnet(&root.join("mxnet"))?;
    let arrays = every_kind()?;
    Ok(tenuis_io::save(expect(&root.join("safetensors"), "all.safetensors", &arrays)?, arrays)?)
}

/// Records what a file will hold, and returns its path.
fn expect(folder: &Path, file: &str, arrays: &[(impl AsRef<str>, Array)]) -> Outcome<PathBuf> {
    let mut records = BTreeMap::new();
    for (name, array) in arrays {
        records.insert(name.as_ref(), array.clone().into_dense()?);
    }
    fs::create_dir_all(folder)?;
    fs::write(folder.join(format!("{file}.json")), serde_json::to_string(&records)?)?;
    Ok(folder.join(file))
}

fn dtypes_but(lacking: &[DType]) -> impl Iterator<Item = DType> {
    DType::ALL.iter().copied().filter(|dtype| !lacking.contains(dtype))
}

fn for_numpy(folder: &Path) -> Outcome {
    let mut arrays = vec![
        ("hard".to_owned(), Array::new(HARD_FLOATS)?),
        ("层 0".to_owned(), Array::new(i64::MAX)?),
        ("empty".to_owned(), Array::zeros([3, 0], DType::F32)?),
    ];
    for dtype in dtypes_but(&[DType::BF16]) {
        arrays.push((dtype.to_string(), matrix(Format::Dense, dtype)?.t()?));
    }
    for (name, x) in &arrays {
        npy::write(expect(folder, &format!("{name}.npy"), &[("x", x.clone())])?, x)?;
    }
    for compress in [false, true] {
        let path = expect(folder, &format!("{compress}.npz"), &arrays)?;
        npz::WriteOptions::new().compress(compress).write(path, arrays.clone())?;
    }
    Ok(())
}

fn for_scipy(folder: &Path) -> Outcome {
    let path = |file: String, x: &Array| expect(folder, &file, &[("x", x.clone())]);
    for format in FORMATS {
        for dtype in dtypes_but(&[]) {
            let x = matrix(format, dtype)?;
            matrix_market::write(path(format!("{format} {dtype}.mtx"), &x)?, &x)?;
            if !matches!(dtype, DType::F16 | DType::BF16) {
                npz::write_sparse(path(format!("{format} {dtype}.npz"), &x)?, &x)?;
            }
        }
        let cube = Array::stack(&vec![matrix(format, DType::F32)?; 2], 0)?;
        let compressed = npz::WriteOptions::new().compress(true);
        compressed.write_sparse(path(format!("{format} cube.npz"), &cube)?, &cube)?;
    }
    let hard = Array::new([HARD_FLOATS])?;
    for extension in ["mtx", "mtx.gz", "mtx.bz2"] {
        matrix_market::write(path(format!("hard.{extension}"), &hard)?, &hard)?;
    }
    for format in [Format::Dense, Format::Csr] {
        let x = matrix(format, DType::C128)?.narrow(2, 4, 1)?;
        for (symmetry, x) in [
            (Symmetry::Symmetric, &x + x.t()?),
            (Symmetry::SkewSymmetric, &x - x.t()?),
            (Symmetry::Hermitian, &x + x.t()?.conj()?),
        ] {
            let options = matrix_market::WriteOptions::new().symmetry(symmetry).comment("a\nb");
            options.write(path(format!("{format} {symmetry}.mtx"), &x)?, &x)?;
        }
    }
    let pattern = matrix(Format::Coo, DType::Bool)?;
    let options = matrix_market::WriteOptions::new().pattern(true);
    Ok(options.write(path("pattern.mtx".into(), &pattern)?, &pattern)?)
}

fn for_sklearn(folder: &Path) -> Outcome {
    let (x, y) = (matrix(Format::Csr, DType::F32)?, Array::new([0.1, -1.0, 3.0, 1e300])?);
    let (classes, ids) = (matrix(Format::Csr, DType::Bool)?, Dense::new([1, 1, 2, i64::MAX])?);
    let plain = libsvm::WriteOptions::new;
    for (file, options, y) in [
        ("plain.libsvm", plain(), &y),
        ("plain.libsvm.gz", plain(), &y),
        ("plain.libsvm.bz2", plain(), &y),
        ("zero_based.libsvm", plain().zero_based(true), &y),
        ("multilabel.libsvm", plain(), &classes),
    ] {
        options.write(expect(folder, file, &[("x", x.clone()), ("y", y.clone())])?, &x, y)?;
    }
    let arrays = [("x", x.clone()), ("y", y.clone()), ("qid", ids.clone().into())];
    Ok(plain().query_ids(ids).write(expect(folder, "qid.libsvm", &arrays)?, &x, &y)?)
}

fn for_mxnet(folder: &Path) -> Outcome {
    let mut arrays = vec![("aux:层".to_owned(), Array::new(HARD_FLOATS)?)];
    for format in FORMATS {
        arrays.push((format!("zeros {format}"), matrix(format, DType::F32)?.zeros_like()?));
        // MXNet's Python side cannot convert `bf16`, or a sparse `bool`, to compare it.
        for dtype in dtypes_but(&[DType::Bool, DType::I16, DType::BF16, DType::C64, DType::C128]) {
            arrays.push((format!("arg:{format} {dtype}"), matrix(format, dtype)?));
        }
    }
    mxnet::write(expect(folder, "named.params", &arrays)?, arrays)?;
    for (file, first) in
        [("list.params", Array::new([true, false])?), ("scalar.params", Array::new(1.5)?)]
    {
        let list = [("0", first), ("1", Array::zeros([0, 2], DType::F32)?)];
        mxnet::write_list(expect(folder, file, &list)?, list.map(|(_, array)| array))?;
    }
    Ok(())
}

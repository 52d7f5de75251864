//! Shows what is in a file of arrays, converts it, or draws its pattern.
//!
//!     cargo run --release --example inspect -- data/austen/austen.test.libsvm --spy words.svg

mod files;

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use serde_json::{Value, json};
use tenuis::io::{libsvm, matrix_market, mxnet, npy, npz};
use tenuis::prelude::*;
use tenuis::{c128, io};

use self::files::{Input, Kind, Named};

/// Shows what is in a file of arrays.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    input: Input,
    /// Write the arrays to another kind of file
    #[arg(long, value_name = "OUT")]
    to: Option<PathBuf>,
    /// Draw where the first matrix has its entries
    #[arg(long, value_name = "OUT.svg")]
    spy: Option<PathBuf>,
    /// Print a line of JSON for each array
    #[arg(long)]
    json: bool,
    /// Keep only the array of this name; may be given several times
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
}

const LIBSVM_PARTS: [&str; 3] = ["features", "labels", "query_ids"];

fn main() -> ExitCode {
    files::exit_code(run(&Args::parse(), &mut stdout()))
}

fn run(args: &Args, report: &mut dyn Write) -> Result<()> {
    let (file, mut arrays) = (args.input.file.display(), args.input.read()?);
    for name in &args.only {
        ensure!(
            arrays.iter().any(|(other, _)| other == name),
            "{file}: no array is named {name:?}"
        );
    }
    arrays.retain(|(name, _)| args.only.is_empty() || args.only.contains(name));
    for (name, array) in &arrays {
        let line = describe(name, array, args.json).with_context(|| format!("{file}: {name:?}"))?;
        writeln!(report, "{line}")?;
    }
    if let Some(out) = &args.spy {
        let matrix = arrays.iter().find(|(_, array)| array.ndim() == 2);
        let (name, matrix) =
            matrix.with_context(|| format!("{file}: there is no matrix to draw"))?;
        let file = args.input.file.file_name().unwrap_or_default().display();
        io::spy(matrix)?.title(format!("{file}: {name}")).write(out)?;
    }
    args.to.as_ref().map_or(Ok(()), |out| write(out, arrays))
}

fn write(path: &Path, arrays: Named) -> Result<()> {
    let find =
        |wanted: &str| arrays.iter().find(|(name, _)| name == wanted).map(|(_, array)| array);
    match (Kind::of(path)?, &arrays[..]) {
        (Kind::MatrixMarket, [(_, vector)]) if vector.ndim() == 1 => {
            matrix_market::write(path, vector.unsqueeze(1)?)?;
        }
        (Kind::MatrixMarket, [(_, matrix)]) => matrix_market::write(path, matrix)?,
        (Kind::Npy, [(_, array)]) => npy::write(path, array.to_dense()?)?,
        (Kind::Npz, [(_, array)]) if array.is_sparse() => npz::write_sparse(path, array)?,
        (Kind::Npz, _) if !arrays.iter().any(|(_, array)| array.is_sparse()) => {
            npz::write(path, arrays)?;
        }
        (Kind::MxNet, _) => mxnet::write(path, arrays)?,
        (Kind::Safetensors, _) => io::save(path, arrays)?,
        (Kind::LibSvm, _) if arrays.iter().all(|(name, _)| LIBSVM_PARTS.contains(&&**name)) => {
            let (Some(features), Some(labels)) = (find("features"), find("labels")) else {
                bail!("{}: LibSVM needs arrays named features and labels", path.display());
            };
            let mut options = libsvm::WriteOptions::new();
            if let Some(ids) = find("query_ids") {
                options = options.query_ids(ids.clone().into_dense()?);
            }
            options.write(path, features, labels)?;
        }
        _ => bail!(
            "{}: this kind of file cannot hold these {} arrays; pick one with --only, or write .safetensors",
            path.display(),
            arrays.len()
        ),
    }
    Ok(())
}

fn describe(name: &str, array: &Array, json: bool) -> Result<String> {
    let array = array.coalesce()?;
    let (format, dtype, shape, stored) =
        (array.format(), array.dtype(), array.shape(), array.values()?.size()?);
    let wide = if dtype.is_complex() { DType::C128 } else { DType::F64 };
    let sum: c128 = array.values()?.cast(wide)?.sum(..)?.cast(DType::C128)?.item()?;
    if !json {
        let sum = if dtype.is_complex() {
            format!("{:?}{:+?}i", sum.re, sum.im)
        } else {
            format!("{:?}", sum.re)
        };
        return Ok(format!(
            "{}: {format} {dtype} {shape:?}, {stored} stored, sum {sum}",
            name.escape_debug()
        ));
    }
    // JSON has no NaN or infinity.
    let number =
        |x: f64| if x.is_finite() { json!(x) } else { json!(x.to_string().to_lowercase()) };
    let sum: Value =
        if dtype.is_complex() { json!([number(sum.re), number(sum.im)]) } else { number(sum.re) };
    let (name, format, shape) = (json!(name), format.name(), json!(shape));
    Ok(format!(
        r#"{{"name":{name},"format":"{format}","dtype":"{dtype}","shape":{shape},"stored":{stored},"sum":{sum}}}"#
    ))
}

#[test]
fn a_file_converted_through_every_kind_keeps_its_matrix() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let inspect = |words: &[&str]| {
        let paths = words
            .iter()
            .map(|word| if word.contains('.') { folder.path().join(word) } else { word.into() });
        let mut report = Vec::new();
        run(
            &Args::try_parse_from(["inspect".into(), "--json".into()].into_iter().chain(paths))?,
            &mut report,
        )?;
        anyhow::Ok(String::from_utf8(report)?)
    };
    std::fs::write(folder.path().join("x.svm"), "1 qid:2 3:0.1\nnan qid:2 1:2\n")?;
    let report = inspect(&["x.svm", "--to", "x.safetensors", "--spy", "x.svg"])?;
    let features =
        r#"{"name":"features","format":"csr","dtype":"f64","shape":[2,3],"stored":2,"sum":2.1}"#;
    assert!(report.starts_with(features) && report.contains(r#""sum":"nan""#), "{report}");
    assert!(std::fs::read_to_string(folder.path().join("x.svg"))?.contains("x.svm: features"));

    std::fs::write(folder.path().join("classes.svm"), "0,2 1:1\n")?;
    assert!(inspect(&["classes.svm"])?.contains(r#""name":"labels","format":"csr""#));
    for text in ["0,2 1:1\n1 1:x\n", "-1 1:1\n1:x\n", "-1 1:1\n1 1:x\n"] {
        std::fs::write(folder.path().join("bad.svm"), text)?;
        let complaint = format!("{:#}", inspect(&["bad.svm"]).unwrap_err());
        assert!(complaint.contains(r#"line 2: "1:x""#), "{complaint}");
    }

    inspect(&["x.safetensors", "--to", "x.params"])?;
    inspect(&["x.params", "--to", "x.libsvm.xz"])?;
    assert_eq!(inspect(&["x.libsvm.xz", "--to", "x.libsvm"])?, report);
    assert!(inspect(&["x.libsvm", "--to", "x.mtx"]).unwrap_err().to_string().contains("--only"));
    inspect(&["x.libsvm", "--only", "features", "--to", "x.mtx"])?;
    inspect(&["x.mtx", "--to", "x.npz"])?;
    inspect(&["x.npz", "--to", "x.npy"])?;
    assert!(inspect(&["x.npy"])?.ends_with("\"shape\":[2,3],\"stored\":6,\"sum\":2.1}\n"));
    Ok(())
}

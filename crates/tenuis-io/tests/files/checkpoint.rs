use std::collections::BTreeMap;

use tenuis_core::ErrorKind::{Format as WrongFormat, Parse, Unsupported, Value};
use tenuis_io::{Arrays, load, safetensors, save};
use tenuis_sparse::prelude::*;

use crate::samples::{every_kind, matrix};
use crate::{assert_refused, assert_same, source, written};

fn file(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

fn assert_has(loaded: &Arrays, arrays: Vec<(String, Array)>) -> Result<()> {
    assert_eq!(loaded.len(), arrays.len());
    assert!(loaded.names().is_sorted());
    for (name, want) in &arrays {
        let describe = |x: &Array| (x.format(), x.dense_dim(), x.stored().ok(), x.nbytes());
        assert_eq!(describe(loaded.get(name)?), describe(want), "{name}");
        assert_same(loaded.get(name)?, want);
    }
    Ok(())
}

/// Both semi-structured formats. A second committed checkpoint holds these.
fn semi_structured() -> Result<Vec<(String, Array)>> {
    let mut arrays = Vec::new();
    for format in [Format::SemiStructured, Format::SemiStructuredT] {
        for dtype in [DType::I8, DType::F16, DType::BF16, DType::F32, DType::C128] {
            arrays
                .push((format!("{format}/{dtype}"), matrix(Format::Dense, dtype)?.prune(format)?));
        }
        arrays.push((format!("{format}/empty"), Array::zeros_in(format, [0, 6], DType::F16)?));
    }
    Ok(arrays)
}

#[test]
fn every_format_and_dtype_comes_back_as_it_was() -> Result<()> {
    let arrays = [every_kind()?, semi_structured()?].concat();
    assert_has(&load(source(&written(|sink| save(sink, arrays.clone()))?))?, arrays)
}

#[test]
fn a_checkpoint_of_version_1_opens() -> Result<()> {
    assert_has(&load(source(include_bytes!("../samples/version-1.safetensors")))?, every_kind()?)?;
    let sample = include_bytes!("../samples/version-1-semi-structured.safetensors");
    assert_has(&load(source(sample))?, semi_structured()?)
}

#[test]
fn metadata_is_the_users_own() -> Result<()> {
    let mut metadata = BTreeMap::from([("epoch".to_owned(), "\"3\"\n".to_owned())]);
    let bytes = written(|sink| safetensors::write(sink, every_kind()?, &metadata))?;
    assert_eq!(safetensors::read(source(&bytes))?.metadata, metadata);
    metadata.insert("tenuis".to_owned(), String::new());
    assert_refused(
        written(|sink| safetensors::write(sink, every_kind()?, &metadata)),
        Value,
        &["\"tenuis\""],
    );
    Ok(())
}

#[test]
fn no_array_hides_another() -> Result<()> {
    let x = Dense::new(1)?;
    assert_refused(written(|sink| save(sink, [("w", &x), ("w", &x)])), Value, &["\"w\""]);
    let entry =
        |at: u8| format!(r#""w":{{"dtype":"U8","shape":[],"data_offsets":[{at},{}]}}"#, at + 1);
    let twice = file(&format!("{{{},{}}}", entry(0), entry(1)), &[1, 2]);
    assert_refused(load(source(&twice)), Parse, &["two tensors", "\"w\""]);
    Ok(())
}

#[test]
fn a_lying_table_is_refused() {
    let read = |dtype: &str, shape: &str, offsets: &str| {
        let header =
            format!(r#"{{"w":{{"dtype":"{dtype}","shape":{shape},"data_offsets":{offsets}}}}}"#);
        load(source(&file(&header, &[0; 4])))
    };
    assert_refused(read("U8", "[3]", "[0,4]"), Parse, &["\"w\"", "[0, 3]"]);
    assert_refused(read("U8", "[3]", "[1,4]"), Parse, &["\"w\"", "[0, 3]"]);
    assert_refused(read("U8", "[3]", "[0,3]"), Parse, &["goes on"]);
    assert_refused(read("U8", "[1000000000000]", "[0,1000000000000]"), Parse, &["cut short"]);
    assert_refused(read("U8", &"[".repeat(100_000), "[0,4]"), Parse, &["malformed"]);
    assert_refused(read("F8_E4M3", "[4]", "[0,4]"), Unsupported, &["F8_E4M3"]);
    assert_refused(load(source("version https://")), Parse, &["LFS"]);
    assert_refused(load(source(&[0xff; 8])), Parse, &["header_bytes"]);
}

#[test]
fn countless_entries_of_no_bytes_cost_nothing() -> Result<()> {
    let (indices, values) =
        (Dense::zeros([0, 1 << 55], DType::I64)?, Dense::zeros([1 << 55, 0], DType::F32)?);
    let bytes = written(|sink| save(sink, [("w", Coo::new(indices, values, [0])?)]))?;
    assert_eq!(load(source(&bytes))?.get("w")?.shape(), [0]);
    Ok(())
}

#[test]
fn a_sparse_array_is_validated_and_a_later_version_is_named() -> Result<()> {
    let csr = Array::new([[0, 0, 0, 0, 0, 0, 0, 1]])?.to_format(Format::Csr)?;
    let bytes = written(|sink| save(sink, [("w", &csr)]))?;
    let load_with = |old: &str, new: &str| {
        let at = bytes.windows(old.len()).position(|text| text == old.as_bytes()).unwrap();
        load(source(&[&bytes[..at], new.as_bytes(), &bytes[at + old.len()..]].concat()))
    };
    assert_refused(load_with("[1,8]", "[1,7]"), WrongFormat, &["\"w\""]);
    assert_refused(
        load_with(r#"version\":1"#, r#"version\":2"#),
        Unsupported,
        &["version 2", "newer"],
    );
    Ok(())
}

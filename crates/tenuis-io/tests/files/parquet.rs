//! Parquet files of another writer, from `tests/interop/parquet_samples.py`.

use std::fs;

use tenuis_core::ErrorKind;
use tenuis_io::ids::Ids;
use tenuis_io::records::{self, ReadOptions};
use tenuis_io::{Limits, Source};
use tenuis_sparse::prelude::*;

use crate::{assert_refused, source};

fn sample(name: &str) -> String {
    format!("{}/tests/samples/{name}.parquet", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn each_compression_gives_what_the_same_text_does() -> Result<()> {
    let line = |n: usize| format!("{},{},{}.5\n", ["007", "7", "ann"][n % 3], n % 11, n % 5);
    let text = records::read(source(&String::from_iter((0..60).map(line))))?;
    for codec in ["snappy", "zstd", "gzip", "lz4"] {
        let path = sample(&format!("ratings-{codec}"));
        for table in [records::read(&path)?, records::read(source(&fs::read(&path)?))?] {
            assert!(table.names().eq(["user", "item", "rating"]));
            assert_eq!(table.keys(..2)?, text.keys(..2)?);
            assert_eq!(table.numbers(1.., DType::F32)?, text.numbers(1.., DType::F32)?);
            assert_eq!(table.place(59, 1)?, "row 60, column 2 (\"item\")");
        }
        let batches = ReadOptions::new().columns(["rating", "user"]).batches(&path, 7)?;
        let keys = batches.map(|batch| batch?.keys(1)).collect::<Result<Vec<_>>>()?;
        assert_eq!((keys.len(), Dense::concat(&keys, 0)?), (9, text.keys(0)?));
    }
    assert_refused(records::read(sample("ratings-brotli")), ErrorKind::Unsupported, &["Brotli"]);
    let limited =
        Source::from(sample("ratings-zstd")).limits(Limits::new().decompressed_bytes(999));
    assert_refused(records::read(limited), ErrorKind::Parse, &["decompressed_bytes(999)"]);
    Ok(())
}

#[test]
fn every_type_has_its_meaning() -> Result<()> {
    let table = records::read(sample("types"))?;
    let numbers = [
        ("flag", [1.0, 99.0, 0.0]),
        ("i8", [-8.0, 8.0, 99.0]),
        ("u32", [u32::MAX.into(), 0.0, 1.0]),
        ("u64", [u64::MAX as f64, 0.0, 1.0]),
        ("f16", [0.5, 99.0, -2.0]),
        ("f32", [7.0, 99.0, 0.5]),
        ("price", [-3.5, 99.0, 1.25]),
        ("day", [2.0, 99.0, 99.0]),
        ("user.age", [41.0, 99.0, 99.0]),
    ];
    for (name, want) in numbers {
        assert_eq!(table.numbers_or(name, DType::F64, 99)?.to_vec::<f64>()?, want, "{name}");
    }
    assert_eq!(table.ids("u64")?, Ids::new(["18446744073709551615", "0", "1"])?);
    assert_eq!(table.ids("uuid")?, Ids::new(["00000000-0000-0000-0000-0000000000ff", "", ""])?);
    assert_eq!(table.ids("category")?, Ids::new(["é", "", ""])?);
    for (name, ids, offsets) in
        [("tags", ["a|b", "c", "d"], [0, 2, 2, 3]), ("seen", ["7", "8", "9"], [0, 0, 2, 3])]
    {
        let bags = table.bags(name, '|')?;
        assert_eq!((bags.ids, bags.offsets.to_vec::<i64>()?), (Ids::new(ids)?, offsets.to_vec()));
    }

    let parse = ErrorKind::Parse;
    assert_refused(table.numbers("u64", DType::I64), parse, &["row 1, column 4", "does not fit"]);
    assert_refused(table.numbers("i8", DType::I8), parse, &["row 3, column 2", "missing"]);
    assert_refused(table.ids("f32"), parse, &["row 3", "0.5 is not an id"]);
    assert_refused(table.keys("tags"), parse, &["`Records::bags`"]);
    assert_refused(table.bags("nested", '|'), parse, &["a list within a list"]);
    assert_refused(table.ids("image"), parse, &["not UTF-8"]);
    Ok(())
}

#[test]
fn a_damaged_file_is_read_or_refused() -> Result<()> {
    let bytes = fs::read(sample("types"))?;
    for len in 5..bytes.len() {
        assert_refused(records::read(source(&bytes[..len])), ErrorKind::Parse, &["cut short"]);
    }
    for (at, byte) in (5..bytes.len()).flat_map(|at| [0, 0x7f].map(|byte| (at, byte))) {
        let mut damaged = bytes.clone();
        damaged[at] = byte;
        if let Ok(table) = records::read(source(&damaged)) {
            assert_eq!(table.is_missing(..)?.shape()[0], table.len());
        }
    }
    Ok(())
}

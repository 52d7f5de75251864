//! CSV, TSV and their like.

use std::fmt::Write as _;

use proptest::prelude::*;
use tenuis_core::ErrorKind;
use tenuis_io::ids::{self, Ids};
use tenuis_io::records::{self, ReadOptions, Records};
use tenuis_io::{Limits, Sink};
use tenuis_sparse::prelude::*;

use crate::{assert_refused, cases, source};

fn read(text: &str) -> Result<Records> {
    records::read(source(text))
}

/// The text of every cell, row by row.
pub(crate) fn cells(table: &Records) -> Result<Vec<Vec<String>>> {
    let mut rows = vec![Vec::new(); table.len()];
    for column in 0..table.names().len() {
        rows.iter_mut().zip(table.ids(column)?.iter()).for_each(|(row, id)| row.push(id.into()));
    }
    Ok(rows)
}

#[test]
fn files_as_people_save_them_read_like_a_clean_one() -> Result<()> {
    let files = [
        "user,item,rating\n007,tea,3.5\n7,café,4\n",
        "007,tea,3.5\n7,café,4",
        "\u{feff}user;item;rating\r\n007;tea;3,5\r\n;;\r\n7;café;4\r\n\r\n",
        "007;tea;3,5\r7;café;4\r",
        "\n \nuser\titem\trating\n007\ttea\t3.5\r7\tcafé\t4\r\n",
        "\"user\",\"item\",\"rating\"\r\n\"007\",\"tea\",\"3,5\"\r\n\"7\",\"café\",\"4\"",
        "user, item, rating\n007, tea , 3.5\n7,\u{a0}café, 4\n",
        "user,item,rating,\n007,tea,3.5\n7,café,4,,\n",
        "sep=;\nuser;item;rating\n007;tea;3.5\n7;café;4\n",
        "Ratings,,\n# saved, by hand\n\nuser,item,rating\n007,tea,3.5\n7,café,4\n",
        "user,item,rating\n007,tea,3.5\n\u{feff}user,item,rating\n7,café,4\n",
        "007|tea|35e-1\n7|café|+4.0\n",
        "007::tea::3.5::\"a, b\n7::café::4\n",
    ];
    for file in files {
        let utf16 = format!("\u{feff}{}", file.trim_start_matches('\u{feff}'));
        let utf16 = Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes));
        for table in [read(file)?, records::read(source(&utf16))?] {
            assert_eq!(table.ids(0)?, Ids::new(["007", "7"])?, "{file:?}");
            assert_eq!(table.ids(1)?, Ids::new(["tea", "café"])?, "{file:?}");
            assert_eq!(table.numbers(2, DType::F32)?.to_vec::<f32>()?, [3.5, 4.0], "{file:?}");
            assert_eq!(table.position("item").is_ok(), file.contains("item"), "{file:?}");
        }
    }
    Ok(())
}

#[test]
fn a_header_is_not_guessed_where_there_is_doubt() -> Result<()> {
    for file in ["user,tag\nann,tea\n", "0,1,2\n5,6,7\n", "1,2,x\n3,4,5\n", "a,b,x\na,c,5\n"] {
        assert_refused(read(file), ErrorKind::Parse, &["line 1", "`ReadOptions::header`"]);
        assert_eq!(ReadOptions::new().header(true).read(source(file))?.len(), 1);
        assert_eq!(ReadOptions::new().header(false).read(source(file))?.len(), 2);
    }
    assert_eq!(ReadOptions::new().columns(["tag"]).read(source("user,tag\nann,tea\n"))?.len(), 1);
    // An id with a letter, among others that are mostly digits.
    assert_eq!(read("12X,5\n34,4\n56X,3\n78,2\n90,1\n")?.len(), 5);
    assert_eq!(read("ann,NA\nbob,4\n")?.len(), 2);
    assert!(read("")?.is_empty() && read("\r\n\n")?.is_empty());
    Ok(())
}

#[test]
fn columns_become_vectors_matrices_keys_and_bags() -> Result<()> {
    let file = "y,a,b,id,tags\n1,,2,NA,x| y\ntrue,NaN,-3.0,,\n0,7,\\N,?,|z\n";
    let table = ReadOptions::new().missing(["?"]).read(source(file))?;
    assert_eq!(table.numbers("y", DType::Bool)?, Dense::new([true, true, false])?);
    assert_eq!(table.numbers_or(1..3, DType::I32, -1)?, Dense::new([[-1, 2], [-1, -3], [7, -1]])?);
    assert_eq!(table.numbers_or(["b"], DType::F16, 0)?.shape(), [3, 1]);
    assert_eq!(table.is_missing("id")?, Dense::new([false, true, true])?);
    assert_eq!(table.keys("id")?.to_vec::<i64>()?, ["NA", "", ""].map(ids::key));
    assert_eq!(table.keys(3..)?.shape(), [3, 2]);
    let bags = table.bags("tags", '|')?;
    assert_eq!(
        (bags.ids, bags.offsets.to_vec::<i64>()?),
        (Ids::new(["x", "y", "z"])?, vec![0, 2, 2, 3])
    );

    let chosen = ReadOptions::new().columns(["tags", "a"]).read(source(file))?;
    assert_eq!(cells(&chosen)?, [["x| y", ""], ["", "NaN"], ["|z", "7"]]);
    assert_refused(
        chosen.numbers(1, DType::F32),
        ErrorKind::Parse,
        &["line 2, column 2 (\"a\")", "missing"],
    );
    assert_refused(table.ids("Y"), ErrorKind::Value, &["\"Y\"", "[\"y\", \"a\""]);
    assert_refused(table.keys(4..=5), ErrorKind::Index, &["position 5", "5 columns"]);
    assert_refused(read("a,a\n1,2\n")?.ids("a"), ErrorKind::Value, &["several"]);
    assert_refused(table.numbers_or(1, DType::I64, f32::NAN), ErrorKind::Value, &["fill"]);
    Ok(())
}

#[test]
fn no_number_is_changed_silently() -> Result<()> {
    let number = |text: &str, dtype| read(&format!("n;x\n1;1\n{text};2\n"))?.numbers("n", dtype);
    let exact = number("9007199254740993", DType::I64)?.to_vec::<i64>()?;
    assert_eq!(exact, [1, 9_007_199_254_740_993]);
    assert_eq!(number("-inf", DType::F32)?.to_vec::<f32>()?, [1.0, f32::NEG_INFINITY]);
    let refused = [
        ("1.5", DType::I64, "does not fit i64"),
        ("9223372036854775808", DType::I64, "does not fit i64"),
        ("256", DType::U8, "does not fit u8"),
        ("2", DType::Bool, "does not fit bool"),
        ("1e39", DType::F32, "does not fit f32"),
        ("70000", DType::F16, "does not fit f16"),
        ("1e999", DType::F64, "too large"),
        ("1,234", DType::F32, "thousands"),
        ("1,234.5", DType::F32, "not a number"),
        ("4 stars", DType::F32, "not a number"),
    ];
    for (text, dtype, problem) in refused {
        assert_refused(number(text, dtype), ErrorKind::Parse, &["line 3, column 1", text, problem]);
    }
    let commas = read("a;b\n0,5;1.250\n1,250;2\n")?.numbers(.., DType::F64)?;
    assert_eq!(commas, Dense::new([[0.5, 1.25], [1.25, 2.0]])?);
    assert_refused(
        read("a;b\n0,5;1\n1.250;2\n")?.numbers(0, DType::F64),
        ErrorKind::Parse,
        &["thousands"],
    );
    let stated = ReadOptions::new().decimal_comma(true).read(source("a;b\n1,250;2\n"))?;
    assert_eq!(stated.numbers(0, DType::F64)?.to_vec::<f64>()?, [1.25]);
    Ok(())
}

#[test]
fn a_bad_row_is_refused_by_its_line() -> Result<()> {
    let faults: [(&[u8], &str); 6] = [
        (b"1,2\n", "column 3 is not there"),
        (b"1,2,3,4\n", "column 4 is one too many"),
        (b"1,\"2,3\n4,5,6\n", "not closed"),
        (b"1,\"2,3\n4,\"5,6\n", "ends inside a field"),
        (b"1,caf\xe9,3\n", "not UTF-8"),
        (b"\0\0\0\0", "not UTF-8"),
    ];
    for before in [3, 40_000] {
        for (fault, problem) in faults {
            let file = ["1,\"a\r\nb\",3\r\n".repeat(before).as_bytes(), fault].concat();
            let line = format!("line {}:", 2 * before + 1);
            assert_refused(records::read(source(&file)), ErrorKind::Parse, &[&line, problem]);
            let batches = Vec::from_iter(ReadOptions::new().batches(source(&file), before)?);
            assert!(matches!(&batches[..], [Ok(good), Err(_)] if good.len() == before));
        }
    }
    let stray = ReadOptions::new().quotes(false).read(source("1\t\"2\n3\t4\"\n"))?;
    assert_eq!(cells(&stray)?, [["1", "\"2"], ["3", "4\""]]);
    Ok(())
}

#[test]
fn a_quotation_may_span_many_blocks_within_the_limit() -> Result<()> {
    let long = "1,\"2\"\n".repeat(200_000) + "end";
    let file = format!("{}5,\"{}\"\n6,x\n", "4,x\n".repeat(9), long.replace('"', "\"\""));
    let table = read(&file)?;
    assert!(table.len() == 11 && table.ids(1)?.get(9) == Some(&long));
    assert_eq!(table.place(10, 1)?, "line 200011, column 2");
    let limited = source(&file).limits(Limits::new().line_bytes(200_000));
    assert_refused(records::read(limited), ErrorKind::Parse, &["line 10:", "line_bytes"]);
    Ok(())
}

#[test]
fn a_compressed_file_may_be_longer_in_batches_than_whole() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("log.tsv.gz");
    Sink::from(&path)
        .text(&mut |out| Ok((0..100_000).try_for_each(|n| writeln!(out, "{n}\tx"))?))?;
    let limited =
        || tenuis_io::Source::from(&path).limits(Limits::new().decompressed_bytes(300_000));
    assert_refused(
        records::read(limited()),
        ErrorKind::Parse,
        &["log.tsv.gz", "decompressed_bytes"],
    );
    let mut numbers = Vec::new();
    for batch in ReadOptions::new().batches(limited(), 999)? {
        numbers.extend(batch?.numbers(0, DType::I64)?.to_vec::<i64>()?);
    }
    assert!(numbers.into_iter().eq(0..100_000));
    Ok(())
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn what_was_written_comes_back_whole_and_in_batches(
        seed: u64,
        rows in prop_oneof![1..30_usize, 10_000..30_000_usize],
        batch_rows in 1..5000_usize,
    ) {
        let mut random = fastrand::Rng::with_seed(seed);
        let delimiter = random.choice([",", ";", "\t"]).unwrap();
        let pieces = ["a", "0", "é", "xyz", "b c", ",", ";", "\t", "\"", "\n", "\r\n", "\r"];
        let pieces = &pieces[..random.choice([5, 9, 12]).unwrap()];
        let (mut file, mut want, mut last_line) = (String::new(), Vec::new(), 0);
        for row in 0..rows {
            let mut fields = vec![row.to_string()];
            last_line = file.len();
            file += &fields[0];
            for _ in 0..3 {
                let field = String::from_iter((0..random.usize(..5)).map(|_| *random.choice(pieces).unwrap()));
                if field.contains([',', ';', '\t', '"', '\n', '\r']) || random.u8(..) < 9 {
                    write!(file, "{delimiter}\"{}\"", field.replace('"', "\"\""))?;
                } else {
                    write!(file, "{delimiter}{field}")?;
                }
                fields.push(field.trim().into());
            }
            file += random.choice(["\n", "\r\n", "\r", "\n\n"]).unwrap();
            want.push(fields);
        }
        let file = if random.bool() { file.trim_end_matches(['\n', '\r']) } else { &file };
        let options = ReadOptions::new().header(false);
        let table = options.read(source(file))?;
        prop_assert!(cells(&table)? == want);
        let line = file[..last_line].replace("\r\n", "\n").matches(['\n', '\r']).count() + 1;
        prop_assert_eq!(table.place(rows - 1, 0)?, format!("line {line}, column 1"));
        let batches = options.batches(source(file), batch_rows)?.map(|batch| cells(&batch?));
        prop_assert!(batches.collect::<Result<Vec<_>>>()?.iter().eq(want.chunks(batch_rows)));
    }
}

#[test]
fn spaces_are_a_delimiter_only_on_request() -> Result<()> {
    let text = "007 tea 3.5\n7 café 4\n";
    assert!(read(text).unwrap_err().to_string().contains("`ReadOptions::delimiter`"));
    let table = ReadOptions::new().delimiter(" ").read(source(text))?;
    assert_eq!(cells(&table)?, [["007", "tea", "3.5"], ["7", "café", "4"]]);
    Ok(())
}

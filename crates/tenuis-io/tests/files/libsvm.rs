use std::error::Error as _;
use std::fmt::Write;
use std::io;

use proptest::prelude::*;
use tenuis_core::ErrorKind::{DType as WrongDType, Io, Parse, Shape, Value};
use tenuis_io::Limits;
use tenuis_io::libsvm::{self, ReadOptions, WriteOptions};
use tenuis_sparse::prelude::*;

use crate::samples::{FORMATS, HARD_FLOATS, matrix};
use crate::{assert_refused, assert_same, cases, source, written};

fn dense(csr: &Csr) -> Result<Vec<f64>> {
    Array::from(csr).to_vec()
}

#[test]
fn labels_that_a_file_would_lose_are_refused_or_widened() -> Result<()> {
    let x = Dense::new([[1]])?;
    let write = |labels: Dense| written(|sink| libsvm::write(sink, &x, labels));
    assert_refused(write(Dense::new([[1]])?), Shape, &["reshape"]);
    assert_refused(write(Dense::new([[1.0, 2.5]])?), Value, &["0 and 1"]);
    let half = ReadOptions::new().dtype(DType::F16).read(source("70000.5"))?;
    assert_eq!(half.labels.as_slice::<f64>()?, [70000.5]);
    Ok(())
}

#[test]
fn files_as_people_save_them_read_like_the_tidy_one() -> Result<()> {
    let utf16 = "\u{feff}1 1:0.5 3:2\r\n-1\r\n2 2:1\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    let texts = [
        "1 1:0.5 3:2\n-1\n2 2:1\n",
        "1 1:0.5 3:2\n-1\n2 2:1",
        "\u{feff}1 1:0.5 3:2\r\n-1 \r\n\u{feff}2 2:1\r\n",
        "1 1:0.5 3:2\r-1\r2 2:1\r",
        "# title\n\n  +1\t1:.5   3:2e0 # note\n \t\n-1.0#x\n2 2:+1.#\n\n# end",
        "1 3:2 1:0.5\n-1\n2 0000000002:1\n",
        "1 3:1.5 1:0.5 3:0.5\n-1\n2 2:1\n",
    ];
    for text in texts.map(Vec::from).into_iter().chain([utf16.collect()]) {
        let data = libsvm::read(source(&text))?;
        assert_eq!(dense(&data.features)?, [0.5, 0.0, 2.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
        assert_eq!(data.features.indices().as_slice::<i32>()?, [0, 2, 1]);
        assert_eq!(data.labels.as_slice::<f32>()?, [1.0, -1.0, 2.0]);
        assert!(data.query_ids.is_none());
    }
    Ok(())
}

#[test]
fn a_file_without_rows_is_an_empty_matrix() -> Result<()> {
    for text in ["", "\n", "# nothing\n"] {
        let data = libsvm::read(source(text))?;
        assert_eq!((data.features.shape(), data.labels.shape()), (&[0, 0][..], &[0][..]));
    }
    Ok(())
}

#[test]
fn the_base_is_never_guessed() -> Result<()> {
    let options = ReadOptions::new().zero_based(true);
    assert_eq!(dense(&options.read(source("1 0:7 2:1"))?.features)?, [7.0, 0.0, 1.0]);
    assert_eq!(dense(&options.read(source("1 2:1"))?.features)?, [0.0, 0.0, 1.0]);
    assert_refused(
        libsvm::read(source("1 1:1\n1 0:7")),
        Parse,
        &["line 2", "\"0:7\"", "zero_based"],
    );
    Ok(())
}

#[test]
fn a_width_pads_or_cuts() -> Result<()> {
    let read = |width| ReadOptions::new().width(width).read(source("1 1:1 3:2"));
    assert_eq!(
        (dense(&read(4)?.features)?, read(4)?.dropped_entries),
        (vec![1.0, 0.0, 2.0, 0.0], 0)
    );
    assert_eq!((dense(&read(2)?.features)?, read(2)?.dropped_entries), (vec![1.0, 0.0], 1));
    Ok(())
}

#[test]
fn indices_widen_when_they_must() -> Result<()> {
    let features = libsvm::read(source("1 1:1 5000000000:2"))?.features;
    assert_eq!(features.shape(), [1, 5_000_000_000]);
    assert_eq!(features.indices().as_slice::<i64>()?, [0, 4_999_999_999]);
    Ok(())
}

#[test]
fn values_are_rounded_once_and_labels_never_merge() -> Result<()> {
    let data = libsvm::read(source("16777217 1:1.00000005960464477539062500001\n16777216"))?;
    assert_eq!(data.features.values().as_slice::<f32>()?, [1.0 + f32::EPSILON]);
    assert_eq!(data.labels.as_slice::<f64>()?, [16_777_217.0, 16_777_216.0]);
    let half = ReadOptions::new().dtype(DType::F16);
    assert_eq!(half.read(source("1 1:0.5"))?.features.dtype(), DType::F16);
    assert_refused(half.read(source("1 1:70000")), Parse, &["too large for f16"]);
    assert_refused(half.dtype(DType::I32).read(source("")), WrongDType, &["cast"]);
    Ok(())
}

#[test]
fn repeated_features_cannot_add_up_to_infinity() -> Result<()> {
    let limits = [(DType::F16, 6e4), (DType::BF16, 3e38), (DType::F32, 3e38), (DType::F64, 1e308)];
    for (dtype, large) in limits {
        let read = |text: String| ReadOptions::new().dtype(dtype).read(source(&text));
        for large in [large, -large] {
            let refused = read(format!("1 1:1\n1 7:{large:e} 2:1 7:{large:e}\n"));
            assert_refused(refused, Parse, &["line 2", "feature 7", dtype.name()]);
        }
        let data = read(format!("1 1:{large:e} 1:-{large:e} 2:inf 2:1"))?;
        assert_eq!(dense(&data.features)?, [0.0, f64::INFINITY]);
    }
    Ok(())
}

#[test]
fn query_ids_and_classes_are_kept() -> Result<()> {
    let text = "qid:9007199254740993 1:1\n2,0,2 qid:-4\n";
    let data = ReadOptions::new().multilabel().read(source(text))?;
    assert_eq!(dense(&data.labels)?, [0.0, 0.0, 0.0, 1.0, 0.0, 1.0]);
    assert_eq!(data.query_ids.unwrap().as_slice::<i64>()?, [9_007_199_254_740_993, -4]);
    let two = ReadOptions::new().multilabel().classes(2);
    assert_refused(two.read(source(text)), Parse, &["line 2", "classes(2)"]);
    Ok(())
}

#[test]
fn an_error_names_the_file_the_line_and_the_text() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("bad.libsvm");
    assert_refused(libsvm::read(&path), Io, &["bad.libsvm"]);
    let missing = libsvm::read(&path).unwrap_err();
    let cause = missing.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    assert_eq!(cause.map(io::Error::kind), Some(io::ErrorKind::NotFound));
    // Enough lines before it for several blocks, with both kinds of ending.
    let before = "1 1:1\r\n\n# note\n".repeat(30_000);
    for (line, mentions) in [
        ("cat 1:1", ["\"cat\"", "label"]),
        ("1:1", ["\"1:1\"", "label is missing"]),
        ("spam:yes 1:1", ["\"spam:yes\"", "must be a number"]),
        ("-1,5 1:1", ["\"-1,5\"", "such as -1 or 0.5"]),
        ("1,05 1:1", ["\"1,05\"", "such as -1 or 0.5"]),
        ("1,5 1:1", ["\"1,5\"", "needs a point"]),
        ("1,1:1,2:1", ["\"1,1:1,2:1\"", "blanks"]),
        ("1,2 1:1", ["\"1,2\"", "multilabel"]),
        ("1 2:0,5", ["\"2:0,5\"", "not a number"]),
        ("1 2:", ["\"2:\"", "not a number"]),
        ("1 2", ["\"2\"", "index:value"]),
        ("1 -2:1", ["\"-2:1\"", "index:value"]),
        ("1 2:1e39", ["\"2:1e39\"", "too large for f32"]),
        ("1 99999999999999999999:1", ["999:1", "too large"]),
        ("1 qid:3", ["\"qid:3\"", "have none"]),
        ("9007199254740993", ["993", "neighbours"]),
        ("\u{1f}\0", ["not UTF-8", ".gz"]),
    ] {
        std::fs::write(&path, format!("{before}{line}\nalso bad\n"))?;
        assert_refused(
            libsvm::read(&path),
            Parse,
            &["bad.libsvm: line 90001: ", mentions[0], mentions[1]],
        );
    }
    Ok(())
}

#[test]
fn files_that_were_joined_without_a_line_end_are_refused() -> Result<()> {
    let before = "7 1:1 2:1\n".repeat(20_000);
    for (last, first) in [
        ("1 1:1 3:2", "0 1:5 2:1"),
        ("1 1:1 9:0.25", "7 2:1"),
        ("1 1:1", "1 1:1"),
        ("0.5 3:1", "2.25 1:1"),
        ("1 3:2", "-1 4:1"),
        ("1 3:0.5", "0.5 4:1"),
        ("1 3:2 ", "1 4:1"),
    ] {
        let (text, mentions) = (format!("{before}{last}{first}\n"), ["line 20001", "joined"]);
        assert_refused(libsvm::read(source(&text)), Parse, &mentions);
        let mut batches = ReadOptions::new().width(2).batches(source(&text), 15_000)?;
        assert_refused(batches.nth(1).unwrap(), Parse, &mentions);
    }
    let classes = ReadOptions::new().multilabel().read(source("4 2:1\n2 3:14 1:1"));
    assert_refused(classes, Parse, &["line 2", "\"3:14\"", "any_order"]);
    Ok(())
}

#[test]
fn features_in_any_order_are_not_taken_for_a_join() -> Result<()> {
    for (text, rows) in [("1 3:20 1:5\n0 2:1 1:1", 2), ("1 3:0.25 1:5", 1), ("1 3:20 2:10 1:5", 1)]
    {
        assert_eq!(libsvm::read(source(text))?.labels.shape(), [rows]);
    }
    assert_eq!(libsvm::read(source(&"1 3:20 1:5\n".repeat(3)))?.labels.shape(), [3]);
    let certain = ReadOptions::new().any_order(true).read(source("1 3:20 1:5"))?;
    assert_eq!(dense(&certain.features)?, [5.0, 0.0, 20.0]);
    Ok(())
}

#[test]
fn a_line_may_be_longer_than_a_block() -> Result<()> {
    let mut text = "1".to_owned();
    (1..=60_000).for_each(|index| write!(text, " {index}:1").unwrap());
    assert_eq!(libsvm::read(source(&text))?.features.values().shape(), [60_000]);
    let limited = source(&text).limits(Limits::new().line_bytes(1000));
    assert_refused(libsvm::read(limited), Parse, &["line 1", "line_bytes(1000)"]);
    Ok(())
}

#[test]
fn batches_add_up_to_the_file() -> Result<()> {
    let mut text = String::new();
    (0..25_000).for_each(|row| {
        writeln!(text, "{row} qid:{} {}:{row}\n# note", row / 9, row % 7 + 1).unwrap();
    });
    let options = ReadOptions::new().width(5);
    let (whole, mut start, mut dropped) = (options.read(source(&text))?, 0, 0);
    for batch in options.batches(source(&text), 11_000)? {
        let (batch, len) = (batch?, 11_000.min(25_000 - start));
        assert_eq!(
            Array::from(batch.features),
            Array::from(&whole.features).narrow(start, len, 0)?
        );
        assert_eq!(batch.labels, whole.labels.narrow(start, len, 0)?);
        assert_eq!(
            batch.query_ids.unwrap(),
            whole.query_ids.as_ref().unwrap().narrow(start, len, 0)?
        );
        (start, dropped) = (start + len, dropped + batch.dropped_entries);
    }
    assert_eq!((start, dropped), (25_000, whole.dropped_entries));
    Ok(())
}

#[test]
fn batches_end_at_the_first_fault() -> Result<()> {
    let mut batches = ReadOptions::new().width(1).batches(source("1\n\n2\n3\n#\nx\n5\n"), 2)?;
    assert_eq!(batches.next().unwrap()?.labels.as_slice::<f32>()?, [1.0, 2.0]);
    assert_refused(batches.next().unwrap(), Parse, &["line 6"]);
    assert!(batches.next().is_none());
    assert_refused(ReadOptions::new().batches(source(""), 2), Value, &["width"]);
    Ok(())
}

#[test]
fn every_format_is_written_exactly() -> Result<()> {
    let labels = Dense::new([0.1, -1.0, 3.0, 1e300])?;
    for format in FORMATS {
        let features = matrix(format, DType::F32)?;
        let text = written(|sink| libsvm::write(sink, &features, &labels))?;
        let data = ReadOptions::new().dtype(DType::F64).read(source(&text))?;
        assert_same(&data.features.into(), &features.cast(DType::F64)?);
        assert_eq!(data.labels, labels);
    }
    let hard = Csr::new(
        Dense::new([0, 12])?,
        Dense::arange(0, 12, 1, DType::I32)?,
        Dense::new(HARD_FLOATS)?,
        [1, 12],
    )?;
    let text = written(|sink| libsvm::write(sink, &hard, Dense::new([true])?))?;
    let back = ReadOptions::new().dtype(DType::F64).read(source(&text))?.features;
    assert_same(&back.values().into(), &hard.values().into());
    Ok(())
}

#[test]
fn the_writer_keeps_every_row() -> Result<()> {
    let (features, classes) = (Dense::new([[0, 5], [0, 0]])?, Dense::new([[1, 0, 1], [0, 0, 0]])?);
    assert_eq!(written(|sink| libsvm::write(sink, &features, &classes))?, b"0,2 2:5\n 1:0\n");
    let options = WriteOptions::new().zero_based(true).query_ids(Dense::new([7, 8])?);
    assert_eq!(
        written(|sink| options.write(sink, &features, &classes))?,
        b"0,2 qid:7 1:5\n qid:8\n"
    );
    assert_refused(
        written(|sink| libsvm::write(sink, &features, Dense::new([1])?)),
        Shape,
        &["2 rows"],
    );
    Ok(())
}

/// Any digits, and those at or next to halfway between two floats, where rounding is hardest.
fn decimal(random: &mut fastrand::Rng) -> String {
    let digits = |most: usize, random: &mut fastrand::Rng| -> String {
        (0..random.usize(1..=most)).map(|_| random.digit(10)).collect()
    };
    let magnitude = match random.u8(..6) {
        0 => digits(9, random),
        1 => format!("{}.{}", digits(1, random), digits(26, random)),
        2 => format!("{}.{}E{:+03}", digits(8, random), digits(12, random), random.i32(-40..30)),
        3 => format!("{}e{}", ["0", "0.0", "1.", ".5"][random.usize(..4)], random.i32(-30..30)),
        kind => {
            let bits = if kind == 4 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
            let (odd, places) =
                (random.u64(1 << bits..2 << bits) | 1, random.u32(..=(62 - bits) * 3 / 7));
            let digits = (odd * 5_u64.pow(places) + random.u64(..3) - 1).to_string();
            let exponent = digits.len() as i32 - 1 - places as i32;
            format!("{}.{}e{exponent}", &digits[..1], &digits[1..])
        }
    };
    format!("{}{magnitude}", ["", "", "-", "+"][random.usize(..4)])
}

#[test]
fn values_are_rounded_as_rust_rounds_them() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let decimals = Vec::from_iter((0..200_000).map(|_| decimal(&mut random)));
    let text = String::from_iter(decimals.iter().map(|value| format!("0 1:{value}\n")));
    let read = |dtype| {
        ReadOptions::new().dtype(dtype).read(source(&text))?.features.values().to_vec::<f64>()
    };
    for ((text, single), double) in decimals.iter().zip(read(DType::F32)?).zip(read(DType::F64)?) {
        let want = [text.parse::<f32>().unwrap().into(), text.parse::<f64>().unwrap()];
        assert_eq!([single, double].map(f64::to_bits), want.map(f64::to_bits), "{text}");
    }
    Ok(())
}

#[test]
fn short_batches_that_are_read_ahead_keep_their_order_and_their_faults() -> Result<()> {
    let text = String::from_iter((0..3000).map(|row| format!("{row} 1:1\n"))) + "x\n7\n";
    let mut batches = ReadOptions::new().width(1).batches(source(&text), 3)?;
    for first in (0..3000).step_by(3) {
        let labels = batches.next().unwrap()?.labels.to_vec::<f32>()?;
        assert_eq!(labels, [0, 1, 2].map(|row| (first + row) as f32));
    }
    assert_refused(batches.next().unwrap(), Parse, &["line 3001"]);
    assert!(batches.next().is_none());
    Ok(())
}

proptest! {
    #![proptest_config(cases(200))]

    #[test]
    fn indices_of_any_length_parse_as_rust_parses_them(index in "[0-9]{1,18}", value: f32, end in "[ \n#]?") {
        let text = format!("1 {index}:{value:e}{end}");
        let features = ReadOptions::new().zero_based(true).read(source(&text))?.features;
        prop_assert_eq!(features.indices().to_vec::<i64>()?, [index.parse::<i64>()?]);
        prop_assert_eq!(features.values().to_vec::<f32>()?, [value]);
    }
}

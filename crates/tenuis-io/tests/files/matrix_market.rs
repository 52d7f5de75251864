use std::fmt::Write;

use tenuis_core::ErrorKind::{Parse, Shape, Unsupported, Value};
use tenuis_core::c128;
use tenuis_io::matrix_market::{self, Symmetry, WriteOptions};
use tenuis_sparse::prelude::*;

use crate::samples::{FORMATS, HARD_FLOATS, matrix};
use crate::{assert_refused, assert_same, source, written};

fn read(kind: &str, body: &str) -> Result<Array> {
    matrix_market::read(source(&format!("%%MatrixMarket matrix {kind}\n{body}")))
}

#[test]
fn untidy_files_read_like_the_tidy_one() -> Result<()> {
    for text in [
        "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 7\n2 1 -300\n",
        "\n  %%matrixmarket  MATRIX Coordinate REAL General\n  % a\n\n 2\t2 2 \n\n 1 1 7.\n 2 1 -3E2",
        "\u{feff}%MatrixMarket matrix coordinate double general\r\n2 2 2\r\n2 1 -3D+02\r\n1 1 +7\r\n",
        "%%MatrixMarket matrix coordinate real general\r2 2 3\r1 1 3 % a\r%b\r1 1 4 1999\r2 1 -300\r",
        "%%MatrixMarket matrix coordinate real general\n2 2 2\n1.0e+00 1.0e+00 7\n2. +1 -300\n",
        "%%MatrixMarket matrix array real general\n2 2\n7\n-300\n\n0\n0\n",
    ] {
        assert_eq!(matrix_market::read(source(text))?.to_vec::<f64>()?, [7.0, 0.0, -300.0, 0.0]);
    }
    Ok(())
}

#[test]
fn symmetries_are_filled_in_and_diagonals_stay_as_written() -> Result<()> {
    let integers = |kind, body| read(kind, body)?.to_vec::<i64>();
    assert_eq!(integers("coordinate integer symmetric", "2 2 2\n1 1 5\n1 2 3")?, [5, 3, 3, 0]);
    assert_eq!(
        integers("coordinate integer skew-symmetric", "2 2 2\n1 1 5\n2 1 3.0")?,
        [5, -3, 3, 0]
    );
    assert_eq!(integers("array integer symmetric", "2 2\n1\n2\n3")?, [1, 2, 2, 3]);
    assert_eq!(integers("array integer skew-symmetric", "2 2\n4")?, [0, -4, 4, 0]);
    assert_eq!(
        read("coordinate pattern symmetric", "2 2 1\n2 1")?.to_vec::<f64>()?,
        [0.0, 1.0, 1.0, 0.0]
    );
    let hermitian = read("coordinate complex hermitian", "2 2 2\n1 1 4 1\n2 1 2 3")?;
    let want = [(4.0, 1.0), (2.0, -3.0), (2.0, 3.0), (0.0, 0.0)].map(|(re, im)| c128::new(re, im));
    assert_eq!(hermitian.to_vec::<c128>()?, want);
    Ok(())
}

#[test]
fn a_file_with_a_symmetry_lists_each_pair_once() -> Result<()> {
    let mixed = read("coordinate integer symmetric", "3 3 4\n2 1 5\n2 2 1\n1 3 7\n1 3 1")?;
    assert_eq!(mixed.to_vec::<i64>()?, [0, 5, 8, 5, 1, 0, 8, 0, 0]);
    // The two are in different blocks.
    let body = format!("3 3 40002\n1 2 5 0\n{}2 1 5 0", "3 3 1 0\n".repeat(40_000));
    for kind in
        ["real symmetric", "pattern symmetric", "integer skew-symmetric", "complex hermitian"]
    {
        let both = read(&format!("coordinate {kind}"), &body);
        assert_refused(both, Parse, &["(2, 1) and (1, 2)", "general"]);
    }
    Ok(())
}

#[test]
fn a_vast_shape_costs_nothing() -> Result<()> {
    let vast = read("coordinate real general", "9000000000000 9000000000000 1\n9000000000000 1 2")?;
    let Array::Coo(vast) = vast else { panic!("{vast}") };
    assert_eq!(vast.indices().to_vec::<i64>()?, [8_999_999_999_999, 0]);
    assert_eq!(read("array real general", "0 9000000000000")?.shape(), [0, 9_000_000_000_000]);
    Ok(())
}

#[test]
fn faults_are_named_with_their_line() {
    let real = "coordinate real general";
    for (kind, body, mentions) in [
        ("coordinate real", "1 1 0", ["line 1", "general or symmetric"]),
        ("array pattern general", "1 1", ["line 1", "pattern"]),
        (real, "% only\n", ["line 3", "size line"]),
        (real, "2 2\n", ["line 2", "number of entries"]),
        (real, "2 -2 0\n", ["line 2", "\"-2\""]),
        (real, "2 2 1\n\n3 1 1", ["line 4", "\"3\" is not a row from 1 to 2"]),
        (real, "2 2 1\n1 0 1", ["line 3", "\"0\" is not a column"]),
        (real, "2 2 1\n1 1", ["line 3", "end of the line"]),
        (real, "2 2 1\n1 1 1,5", ["line 3", "\"1,5\""]),
        (real, "2 2 1\n1.5 1 1", ["line 3", "\"1.5\" is not a row"]),
        (real, "2 2 1\n1 1 -1e999", ["line 3", "too large"]),
        ("array real general", "2 2\n1 2\n3 4", ["line 3", "one on each line"]),
        ("array integer skew-symmetric", "2 2\n-9223372036854775808", ["negative", "i64"]),
        (real, "2 2 1\n1 1 1\n2 2 1", ["line 2", "more follow"]),
        (real, "2 2 9000000000000000000\n1 1 1", ["line 2", "cut short after 1"]),
        ("coordinate integer general", "2 2 1\n1 1 1.5", ["line 3", "\"1.5\""]),
        ("coordinate real symmetric", "2 3 0", ["line 2", "square"]),
        ("array real symmetric", "3000000000 3000000000\n1", ["line 2", "cut short"]),
        ("array real general", "9000000000000 9000000000000", ["line 2", "larger than any file"]),
        ("array complex general", "8020010069231475600 0", ["line 2", "larger than any file"]),
    ] {
        assert_refused(read(kind, body), Parse, &mentions);
    }
    assert_refused(matrix_market::read(source("")), Parse, &["line 1", "banner"]);
    assert_refused(matrix_market::read(source("2 2 0")), Parse, &["%%MatrixMarket"]);
    let vector = matrix_market::read(source("%%MatrixMarket vector array real general\n1\n1"));
    assert_refused(vector, Unsupported, &["one column"]);
}

#[test]
fn entries_keep_their_order_across_blocks() -> Result<()> {
    let mut body = "100000 7 100000\n".to_owned();
    (0..100_000).for_each(|at| writeln!(body, "{} {} {at}", 100_000 - at, at % 7 + 1).unwrap());
    let Array::Coo(coo) = read("coordinate integer general", &body)? else { panic!() };
    assert!(coo.values().iter::<i64>()?.eq(0..100_000));
    assert!(
        coo.indices().iter::<i32>()?.eq((0..100_000).rev().chain((0..100_000).map(|at| at % 7)))
    );
    Ok(())
}

#[test]
fn decimals_of_every_shape_parse_as_rust_parses_them() -> Result<()> {
    let (mut random, mut texts) = (fastrand::Rng::with_seed(1), Vec::new());
    for _ in 0..50_000 {
        let mut digits =
            |least| String::from_iter((0..random.usize(least..11)).map(|_| random.digit(10)));
        let (whole, fraction, power) = (digits(1), digits(0), random.u32(0..35));
        let (sign, point) = (["", "-", "+"][random.usize(..3)], ["", ".", "."][random.usize(..3)]);
        let exponent = random.choice(["e", "E-", "e+0", "e-0000000"]).filter(|_| random.bool());
        let exponent = exponent.map_or(String::new(), |start| format!("{start}{power}"));
        texts.push(format!("{sign}{whole}{point}{fraction}{exponent}"));
    }
    let column = read("array real general", &format!("{} 1\n{}", texts.len(), texts.join("\n")))?;
    for (got, text) in column.to_vec::<f64>()?.into_iter().zip(texts) {
        assert_eq!(got.to_bits(), text.parse::<f64>().unwrap().to_bits(), "{text}");
    }
    for text in ["1e", "1e+", "-", "1.5x", "1..2", "--1", "-+1", "1e1.5"] {
        assert_refused(read("array real general", &format!("1 1\n{text:40}")), Parse, &[text]);
    }
    Ok(())
}

#[test]
fn every_format_and_dtype_survives() -> Result<()> {
    for (format, &dtype) in
        FORMATS.into_iter().flat_map(|format| DType::ALL.iter().map(move |dtype| (format, dtype)))
    {
        let matrix = matrix(format, dtype)?;
        let back =
            matrix_market::read(source(&written(|sink| matrix_market::write(sink, &matrix))?))?;
        assert_eq!(back.format() == Format::Dense, format == Format::Dense);
        assert_same(&back, &matrix.cast(back.dtype())?);
    }
    for matrix in [Array::new([HARD_FLOATS])?, Array::new([[i64::MIN, i64::MAX]])?] {
        let text = written(|sink| matrix_market::write(sink, &matrix))?;
        assert_same(&matrix_market::read(source(&text))?, &matrix);
    }
    assert_refused(written(|sink| matrix_market::write(sink, Dense::new([1])?)), Shape, &["[1]"]);
    Ok(())
}

#[test]
fn a_symmetry_is_checked_before_half_is_left_out() -> Result<()> {
    let x = matrix(Format::Dense, DType::C128)?.narrow(2, 4, 1)?;
    for (symmetry, matrix) in [
        (Symmetry::Symmetric, &x + x.t()?),
        (Symmetry::SkewSymmetric, &x - x.t()?),
        (Symmetry::Hermitian, &x + x.t()?.conj()?),
    ] {
        for format in [Format::Dense, Format::Csc] {
            let options = WriteOptions::new().symmetry(symmetry);
            let text = written(|sink| options.write(sink, matrix.to_format(format)?))?;
            assert_eq!(matrix_market::read(source(&text))?, matrix);
            let lopsided = written(|sink| options.write(sink, x.to_format(format)?));
            assert_refused(lopsided, Value, &[&format!("not {symmetry}"), "element ["]);
        }
    }
    Ok(())
}

#[test]
fn the_diagonal_must_have_the_symmetry_too() -> Result<()> {
    let write =
        |symmetry, x: Array| written(|sink| WriteOptions::new().symmetry(symmetry).write(sink, x));
    for format in [Format::Dense, Format::Coo] {
        for (symmetry, element) in [
            (Symmetry::SkewSymmetric, Array::new([[1.0]])?),
            (Symmetry::SkewSymmetric, Array::new([[f64::NAN]])?),
            (Symmetry::Hermitian, Array::new([[c128::new(1.0, 2.0)]])?),
        ] {
            assert_refused(
                write(symmetry, element.to_format(format)?),
                Value,
                &["on the diagonal"],
            );
        }
    }
    let stored_zero = Array::new([[1]])?.to_format(Format::Coo)?.try_mul(0)?;
    assert!(write(Symmetry::SkewSymmetric, stored_zero)?.ends_with(b"\n1 1 0\n"));
    Ok(())
}

#[test]
fn only_lines_that_the_format_allows_are_written() -> Result<()> {
    let (even, odd) = (Array::new([[0.0, 1.0], [1.0, 0.0]])?, Array::new([[0, 1], [-1, 0]])?);
    for (symmetry, pattern, x, banner) in [
        (Symmetry::Hermitian, false, &even, "array real symmetric\n"),
        (Symmetry::Hermitian, true, &even, "coordinate pattern symmetric\n"),
        (Symmetry::SkewSymmetric, true, &odd, "coordinate pattern symmetric\n"),
    ] {
        let options =
            WriteOptions::new().symmetry(symmetry).pattern(pattern).comment("é".repeat(2000));
        let text = String::from_utf8(written(|sink| options.write(sink, x))?).unwrap();
        assert!(text.contains(banner) && text.lines().all(|line| line.len() <= 1024), "{text}");
        assert_eq!(matrix_market::read(source(&text))?, even);
    }
    Ok(())
}

#[test]
fn a_comment_stays_a_comment() -> Result<()> {
    let options =
        WriteOptions::new().pattern(true).symmetry(Symmetry::Symmetric).comment("a\n1 1 1\r2");
    let text = written(|sink| options.write(sink, Dense::new([[0, 2], [3, 0]])?))?;
    let want =
        "%%MatrixMarket matrix coordinate pattern symmetric\n% a\n% 1 1 1\n% 2\n2 2 1\n2 1\n";
    assert_eq!(String::from_utf8_lossy(&text), want);
    Ok(())
}

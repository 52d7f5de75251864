use std::io::{Cursor, Write};

use tenuis_core::ErrorKind::{
    DType as WrongDType, Format as WrongFormat, Parse, Unsupported, Value,
};
use tenuis_io::npz::WriteOptions;
use tenuis_io::{Limits, npy, npz};
use tenuis_sparse::prelude::*;

use crate::samples::{FORMATS, HARD_FLOATS, matrix};
use crate::{assert_refused, assert_same, source, written};

fn with_header(header: &str, elements: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x02\0", &(header.len() as u32).to_le_bytes()[..], header.as_bytes(), elements]
        .concat()
}

fn file(descr: &str, shape: &str, elements: &[u8]) -> Vec<u8> {
    with_header(
        &format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"),
        elements,
    )
}

fn archive(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn scipy(format: &str, parts: &[(&str, Dense)]) -> Result<Array> {
    let mut members = vec![("format.npy", file("'|S3'", "()", format.as_bytes()))];
    for (name, part) in parts {
        members.push((name, written(|sink| npy::write(sink, part))?));
    }
    npz::read_sparse(source(&archive(&members)))
}

#[test]
fn only_another_array_may_follow_the_first() -> Result<()> {
    let (path, one) = (tempfile::NamedTempFile::new()?, file("'|u1'", "(1,)", &[7]));
    std::fs::write(&path, one.repeat(2))?;
    assert_eq!(npy::read(&path)?.as_slice::<u8>()?, [7]);
    std::fs::write(&path, [one, vec![8]].concat())?;
    assert_refused(npy::read(&path), Parse, &["goes on"]);
    Ok(())
}

#[test]
fn every_dtype_and_layout_survives() -> Result<()> {
    let mut arrays =
        vec![Array::new(HARD_FLOATS)?, Array::new(7)?, Array::zeros([3, 0], DType::F32)?];
    // Larger than the pieces that a stream is read in.
    arrays.push(Array::arange(0, 200_000, 1, DType::I32)?);
    for &dtype in DType::ALL.iter().filter(|&&dtype| dtype != DType::BF16) {
        arrays.push(matrix(Format::Dense, dtype)?.t()?.flip(0)?);
    }
    for array in arrays {
        let bytes = written(|sink| npy::write(sink, &array))?;
        assert_eq!((bytes.len() - array.nbytes()) % 64, 0);
        assert_same(&npy::read(source(&bytes))?.into(), &array);
    }
    Ok(())
}

#[test]
fn the_types_that_tenuis_lacks_keep_their_values() -> Result<()> {
    let read = |descr, elements: &[u8]| npy::read(source(&file(descr, "(1L,)", elements)));
    assert_eq!(read("'>u2'", &[0xff, 0xfe])?.as_slice::<i32>()?, [0xfffe]);
    assert_eq!(read("'<u4'", &[0xff; 4])?.as_slice::<i64>()?, [0xffff_ffff]);
    assert_eq!(read("\"<u8\"", &i64::MAX.to_le_bytes())?.as_slice::<i64>()?, [i64::MAX]);
    assert_eq!(read("'|b1'", &[2])?.as_slice::<bool>()?, [true]);
    assert_refused(read("'<u8'", &[0xff; 8]), Unsupported, &["18446744073709551615"]);
    Ok(())
}

#[test]
fn what_is_not_numbers_is_refused_by_name() {
    for (descr, name) in [
        ("'|O'", "pickled"),
        ("'<U3'", "text"),
        ("'<M8[s]'", "dates"),
        ("[('a', '<f4')]", "records"),
    ] {
        assert_refused(npy::read(source(&file(descr, "(1,)", &[0; 16]))), Unsupported, &[name]);
    }
    assert_refused(npy::read(source(b"\x80\x04\x95\x10\0\0\0")), Unsupported, &["pickle"]);
    let torch = archive(&[("model/data.pkl", vec![0x80, 2])]);
    assert_refused(npz::read(source(&torch)), Unsupported, &["pickle", "safetensors"]);
    assert_refused(tenuis_io::load(source(&torch)), Unsupported, &["pickle"]);
}

#[test]
fn a_lying_header_allocates_nothing() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (path, lie) = (folder.path().join("lie.npy"), file("'<f8'", "(1000000, 1000000)", &[0; 8]));
    std::fs::write(&path, &lie)?;
    let cut_short = "8000000000000 bytes should follow, but only 8 do";
    assert_refused(npy::read(&path), Parse, &["lie.npy: offset 81", cut_short]);
    assert_refused(npy::read(source(&lie)), Parse, &["offset 81", cut_short]);
    assert_refused(
        npz::read(source(&archive(&[("x.npy", lie)]))),
        Parse,
        &["\"x.npy\"", cut_short],
    );
    let overflow = file("'<f8'", "(0, 4294967296, 4294967296)", &[]);
    assert_refused(npy::read(source(&overflow)), Parse, &["larger than any file"]);
    // It could not be saved again, with an axis for its parts.
    let complex = file("'<c16'", "(0, 4, 2, 21244, 2, 4244, 4444444444)", &[]);
    assert_refused(npy::read(source(&complex)), Parse, &["larger than any file"]);
    Ok(())
}

#[test]
fn each_limit_is_named_and_can_be_raised() -> Result<()> {
    let tall = file("'|u1'", &format!("({})", "1,".repeat(65)), &[9]);
    assert_refused(npy::read(source(&tall)), Parse, &["Limits::rank(64)"]);
    assert_eq!(npy::read(source(&tall).limits(Limits::new().rank(65)))?.ndim(), 65);
    let short = source(&tall).limits(Limits::new().header_bytes(100));
    assert_refused(npy::read(short), Parse, &["Limits::header_bytes(100)"]);
    let deep = with_header(&"[".repeat(100_000), &[]);
    assert_refused(npy::read(source(&deep)), Parse, &["Limits::nesting(32)"]);

    let zeros = [("x", Dense::zeros([100_000], DType::U8)?)];
    let bomb = written(|sink| WriteOptions::new().compress(true).write(sink, zeros))?;
    let limited = source(&bomb).limits(Limits::new().decompressed_bytes(50_000));
    assert_refused(npz::read(limited), Parse, &["Limits::decompressed_bytes(50000)"]);
    Ok(())
}

#[test]
fn archives_keep_names_and_order() -> Result<()> {
    let names = ["z", "层/0", "a.npy", "", "..", "w:0", "folder/", "format", "__MACOSX/a", "a\\b"];
    let x = matrix(Format::Dense, DType::F32)?;
    for compress in [false, true] {
        let options = WriteOptions::new().compress(compress);
        let back =
            npz::read(source(&written(|sink| options.write(sink, names.map(|name| (name, &x))))?))?;
        assert!(back.names().eq(names));
        assert!(back.iter().all(|(_, array)| *array == x));
        assert_refused(back.get("y"), Value, &["\"y\"", "\"z\""]);
    }
    Ok(())
}

#[test]
fn names_that_would_be_lost_or_leave_the_folder_are_refused() -> Result<()> {
    let (x, long) = (Dense::new(1)?, "n".repeat(65_001));
    for name in ["../up", "a/../../up", "..\\up", "/root", "C:\\x", "__MACOSX/._a", "a\0b", &long] {
        assert_refused(written(|sink| npz::write(sink, [(name, &x)])), Value, &["the name"]);
    }
    let longest = written(|sink| npz::write(sink, [(&long[1..], &x)]))?;
    assert!(npz::read(source(&longest))?.contains(&long[1..]));
    Ok(())
}

#[test]
fn taking_an_array_out_keeps_the_order_of_the_others() -> Result<()> {
    let arrays = ["d", "a", "c", "b"].map(|name| (name, Dense::from(vec![1])));
    let mut arrays = npz::read(source(&written(|sink| npz::write(sink, arrays))?))?;
    arrays.remove("d")?;
    assert!(arrays.names().eq(["a", "c", "b"]));
    assert!(arrays.into_iter().map(|(name, _)| name).eq(["a", "c", "b"]));
    Ok(())
}

#[test]
fn writers_refuse_what_numpy_could_not_read() -> Result<()> {
    let (x, csr) = (matrix(Format::Dense, DType::BF16)?, matrix(Format::Csr, DType::F32)?);
    assert_refused(written(|sink| npz::write(sink, [("w", &x)])), WrongDType, &["\"w\"", "bf16"]);
    assert_refused(written(|sink| npz::write(sink, [("w", &x), ("w", &x)])), Value, &["\"w\""]);
    assert_refused(written(|sink| npy::write(sink, &csr)), WrongFormat, &["csr", "write_sparse"]);
    Ok(())
}

#[test]
fn a_changed_byte_fails_the_checksum() -> Result<()> {
    let mut bytes = written(|sink| npz::write(sink, [("x", Dense::full([64], 7, DType::U8)?)]))?;
    let at = bytes.windows(64).position(|run| run == [7; 64]).unwrap();
    bytes[at] = 8;
    assert_refused(npz::read(source(&bytes)), Parse, &["\"x.npy\"", "checksum"]);
    Ok(())
}

#[test]
fn sparse_arrays_survive() -> Result<()> {
    for format in FORMATS {
        for array in [matrix(format, DType::C64)?, Array::stack(&[matrix(format, DType::I8)?], 0)?]
        {
            let bytes = written(|sink| npz::write_sparse(sink, &array))?;
            let back = npz::read_sparse(source(&bytes))?;
            let is_kept =
                array.ndim() == 2 && matches!(format, Format::Csr | Format::Csc | Format::Bsr(_));
            assert_eq!(back.format(), if is_kept { format } else { Format::Coo });
            assert_same(&back, &array);
            assert_refused(npz::read(source(&bytes)), WrongFormat, &["read_sparse"]);
        }
    }
    Ok(())
}

#[test]
fn what_scipy_allows_is_put_in_order() -> Result<()> {
    let (indices, data) =
        (("indices", Dense::new([2, 0, 2, 99])?), ("data", Dense::new([1, 2, 4, 8])?));
    let parts = |indptr: &[i32], shape: &[i64]| {
        [
            ("indptr", indptr.to_vec().into()),
            ("shape", shape.to_vec().into()),
            indices.clone(),
            data.clone(),
        ]
    };
    assert_eq!(scipy("csr", &parts(&[0, 3, 3], &[2, 3]))?, Array::new([[2, 0, 5], [0, 0, 0]])?);
    assert_eq!(scipy("csr", &parts(&[0, 3], &[3]))?, Array::new([2, 0, 5])?);
    assert_refused(scipy("csr", &parts(&[0, 3, 4], &[2, 3])), WrongFormat, &["99"]);
    assert_refused(scipy("csr", &parts(&[0, 3], &[1 << 60, 3])), WrongFormat, &["indptr"]);

    let diagonals = [
        ("offsets", Dense::new([1, -1, i64::MIN])?),
        ("data", Dense::new([[9, 1, 2, 9], [3, 9, 9, 9], [9, 9, 9, 9]])?),
        ("shape", Dense::new([2, 3])?),
    ];
    assert_eq!(scipy("dia", &diagonals)?, Array::new([[0, 1, 0], [3, 0, 2]])?);
    Ok(())
}

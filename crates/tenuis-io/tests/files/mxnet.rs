use tenuis_core::ErrorKind::{DType as WrongDType, Parse, Shape};
use tenuis_io::mxnet::{self, Params};
use tenuis_sparse::prelude::*;

use crate::samples::{FORMATS, matrix};
use crate::{assert_refused, assert_same, source, written};

/// A list of one array, from its 32-bit words.
fn file(words: &[u32]) -> Vec<u8> {
    [&[0x112, 0, 0, 0, 1, 0], words, &[0, 0]]
        .concat()
        .into_iter()
        .flat_map(u32::to_le_bytes)
        .collect()
}

#[test]
fn a_matrix_without_row_pointers_costs_nothing() -> Result<()> {
    let (none, rows) = ([1, 0, 0], [2, 0, 1 << 8, 3, 0]);
    let words = [&[0xf993_fac9, 2][..], &none, &rows, &[1, 0, 0, 6], &none, &[6], &none].concat();
    let matrix = mxnet::read(source(&file(&words)))?.into_named().remove("0")?;
    assert_eq!((matrix.shape(), matrix.nbytes()), (&[1 << 40, 3][..], 0));
    Ok(())
}

#[test]
fn the_indices_say_how_many_values_there_are() -> Result<()> {
    // Saved straight after `tostype`, the values have a shape of no rows.
    let (no_rows, shape, cpu_and_i32) = ([2, 0, 0, 2, 0], [2, 3, 0, 2, 0], [1, 0, 4]);
    let (two_i64, values, rows) = ([6, 1, 2, 0], [5, 6, 7, 8], [0, 0, 2, 0]);
    let words = [&[0xf993_fac9, 1][..], &no_rows, &shape, &cpu_and_i32, &two_i64, &values, &rows];
    let table = mxnet::read(source(&file(&words.concat())))?.into_named().remove("0")?;
    assert_eq!(
        (table.format(), table.to_vec::<i32>()?),
        (Format::RowSparse, vec![5, 6, 0, 0, 7, 8])
    );

    let (none, four_i64, indptr) = ([1, 0, 0], [6, 1, 4, 0], [0, 0, 1, 0, 1, 0, 2, 0]);
    let header = [&[0xf993_fac9, 2][..], &none, &shape, &cpu_and_i32, &four_i64, &two_i64].concat();
    let words = [&header[..], &[5, 6], &indptr, &[1, 0, 0, 0]].concat();
    let matrix = mxnet::read(source(&file(&words)))?.into_named().remove("0")?;
    assert_eq!(matrix.to_vec::<i32>()?, [0, 5, 0, 0, 6, 0]);
    Ok(())
}

#[test]
fn every_format_and_dtype_survives() -> Result<()> {
    for &dtype in DType::ALL.iter().filter(|dtype| !dtype.is_complex() && **dtype != DType::I16) {
        let arrays =
            FORMATS.map(|format| (format!("arg:{format}"), matrix(format, dtype).unwrap()));
        let back = mxnet::read(source(&written(|sink| mxnet::write(sink, arrays.clone()))?))?;
        assert_eq!(back.clone().into_named().len(), arrays.len());
        for ((name, got), (want_name, want)) in back.into_named().iter().zip(&arrays) {
            let is_kept = matches!(want.format(), Format::Dense | Format::RowSparse);
            assert_eq!(
                (name, got.format()),
                (&**want_name, if is_kept { want.format() } else { Format::Csr })
            );
            assert_same(got, want);
        }
    }
    Ok(())
}

#[test]
fn a_list_stays_a_list() -> Result<()> {
    let arrays = [Array::new(1.5)?, Array::zeros([0, 2], DType::F32)?];
    let back = mxnet::read(source(&written(|sink| mxnet::write_list(sink, &arrays))?))?;
    assert!(matches!(&back, Params::List(list) if *list == arrays));
    assert!(back.into_named().names().eq(["0", "1"]));
    Ok(())
}

#[test]
fn the_legacy_layouts_are_read() -> Result<()> {
    // The shape, then a GPU as the device, the flag of `i32`, and the values.
    for words in [&[1, 2, 2, 0, 4, 7, 8][..], &[0xf993_fac8, 1, 2, 0, 2, 0, 4, 7, 8]] {
        assert_eq!(mxnet::read(source(&file(words)))?.into_named().get("0")?, &Array::new([7, 8])?);
    }
    Ok(())
}

#[test]
fn lies_are_caught_at_their_offset() {
    let read = |words| mxnet::read(source(&file(words)));
    assert_refused(read(&[1 << 30]), Parse, &["offset 24", "array 0", "Limits::rank"]);
    assert_refused(read(&[2, 1 << 20, 1 << 20, 1, 0, 0]), Parse, &["offset 48", "cut short"]);
    assert_refused(read(&[1, 1, 1, 0, 77]), Parse, &["offset 40", "77"]);
    assert_refused(mxnet::read(source("not a file of MXNet")), Parse, &["offset 0", "0x112"]);
}

#[test]
fn the_writer_refuses_what_mxnet_could_not_load() -> Result<()> {
    let complex = [("z", matrix(Format::Dense, DType::C64)?)];
    assert_refused(written(|sink| mxnet::write(sink, complex)), WrongDType, &["\"z\"", "c64"]);
    let mixed = [Array::new(1.0)?, matrix(Format::Csr, DType::F32)?];
    assert_refused(written(|sink| mxnet::write_list(sink, mixed)), Shape, &["no axes"]);
    Ok(())
}

//! Files that are cut short or have a byte changed. Readers may accept some, but never panic.

use tenuis_io::{Source, libsvm, matrix_market, mxnet, npy, npz, records};
use tenuis_sparse::prelude::*;

use crate::samples::{FORMATS, matrix};
use crate::{source, written};

type Reader = fn(Source<'_>) -> Result<()>;

fn binary_files() -> Result<Vec<(Vec<u8>, Reader)>> {
    let arrays = FORMATS.map(|format| (format.name(), matrix(format, DType::I8).unwrap()));
    let (dense, compressed) = (&arrays[0].1, npz::WriteOptions::new().compress(true));
    Ok(vec![
        (written(|sink| npy::write(sink, dense))?, |file| npy::read(file).map(drop)),
        (written(|sink| npz::write_sparse(sink, &arrays[4].1))?, |file| {
            npz::read_any(file).map(drop)
        }),
        (written(|sink| compressed.write(sink, [("x", dense)]))?, |file| npz::read(file).map(drop)),
        (written(|sink| mxnet::write(sink, arrays.clone()))?, |file| mxnet::read(file).map(drop)),
        (written(|sink| tenuis_io::save(sink, arrays.clone()))?, |file| {
            tenuis_io::load(file).map(drop)
        }),
    ])
}

#[test]
fn every_cut_of_a_binary_file_is_refused_with_an_offset() -> Result<()> {
    for (bytes, read) in binary_files()? {
        read(source(&bytes))?;
        for len in 0..bytes.len() {
            let error = read(source(&bytes[..len])).unwrap_err();
            assert!(error.to_string().contains("offset"), "{error}");
        }
    }
    Ok(())
}

#[test]
fn a_changed_byte_is_read_or_refused_without_running_out_of_memory() -> Result<()> {
    let (x, labels) = (matrix(Format::Csr, DType::F32)?, Dense::new([1, 2, 3, 4])?);
    let mut files = binary_files()?;
    files.push((written(|sink| matrix_market::write(sink, &x))?, |file| {
        matrix_market::read(file).map(drop)
    }));
    files.push((written(|sink| libsvm::write(sink, &x, &labels))?, |file| {
        libsvm::read(file).map(drop)
    }));
    files.push(("a;b\r\n\"x\n\"\"é\";1,5\r\ny;2".into(), |file| {
        records::read(file)?.keys(..).map(drop)
    }));
    for (bytes, read) in files {
        for (at, byte) in (0..bytes.len()).flat_map(|at| [0, b'9', 0xff].map(|byte| (at, byte))) {
            let mut damaged = bytes.clone();
            damaged[at] = byte;
            if let Err(error) = read(source(&damaged)) {
                assert_ne!(error.kind(), tenuis_core::ErrorKind::Memory, "{error}");
            }
        }
    }
    Ok(())
}

//! What happens on the disk: atomic replacement, compression, and the limits of readers.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};

use tenuis_core::ErrorKind::{DType as WrongDType, Io, Parse, Shape, Value};
use tenuis_io::{Limits, Sink, Source, libsvm, matrix_market, mxnet, npy, npz, safetensors};
use tenuis_sparse::prelude::*;

use crate::samples::matrix;
use crate::{assert_refused, written};

#[test]
fn a_failure_midway_leaves_the_old_file_and_nothing_else() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model.npz");
    fs::write(&path, "old")?;
    let arrays =
        [("large", Dense::ones([100_000], DType::F32)?), ("bad", Dense::ones([1], DType::BF16)?)];
    assert_refused(npz::write(&path, arrays), WrongDType, &["model.npz", "\"bad\""]);
    assert_eq!(fs::read(&path)?, b"old");
    assert_eq!(fs::read_dir(&folder)?.count(), 1);
    assert_refused(npy::write(path.join("x.npy"), Dense::new(1)?), Io, &["x.npy"]);
    Ok(())
}

/// A kill leaves what the path holds at that moment, so at every moment that must be a whole file.
#[test]
fn the_path_always_holds_a_whole_file() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model.safetensors");
    let save =
        |step: i32| tenuis_io::save(&path, [("w", Dense::full([200_000], step, DType::I32)?)]);
    save(0)?;
    std::thread::scope(|scope| {
        let saver = scope.spawn(|| (1..10).try_for_each(save));
        while !saver.is_finished() {
            let w = tenuis_io::load(&path)?.remove("w")?;
            assert_eq!(w.min(..)?, w.max(..)?);
        }
        saver.join().unwrap()
    })
}

#[test]
#[cfg(unix)]
fn links_and_permissions_are_kept() -> Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir()?;
    let [plain, file, link] = ["plain", "file", "link"].map(|name| folder.path().join(name));
    let mode = |path| fs::metadata(path).map(|file| file.permissions().mode() & 0o777);
    fs::write(&plain, "")?;
    symlink("file", &link)?;
    npy::write(&link, Dense::new(1)?)?;
    assert_eq!(mode(&file)?, mode(&plain)?);

    fs::set_permissions(&file, fs::Permissions::from_mode(0o640))?;
    npy::write(&link, Dense::new(2)?)?;
    assert!(link.is_symlink());
    assert_eq!((npy::read(&file)?.item::<i32>()?, mode(&file)?), (2, 0o640));

    fs::set_permissions(&file, fs::Permissions::from_mode(0o440))?;
    assert_refused(npy::write(&file, Dense::new(3)?), Io, &["read-only"]);
    Ok(())
}

#[test]
fn a_full_disk_is_an_error() -> Result<()> {
    struct Full;
    impl Write for Full {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::StorageFull.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let x = Dense::new([[1]])?;
    assert_refused(tenuis_io::save(Sink::writer(Full), [("x", &x)]), Io, &["storage"]);
    assert_refused(npz::write(Sink::writer(Full), [("x", &x)]), Io, &["storage"]);
    assert_refused(matrix_market::write(Sink::writer(Full), &x), Io, &["storage"]);
    Ok(())
}

#[test]
fn text_is_compressed_by_its_extension() -> Result<()> {
    let (folder, x) = (tempfile::tempdir()?, matrix(Format::Csr, DType::F32)?);
    for (extension, magic) in [("gz", &b"\x1f\x8b"[..]), ("BZ2", b"BZh"), ("xz", b"\xfd7zXZ")] {
        let path = folder.path().join(format!("x.libsvm.{extension}"));
        libsvm::write(&path, &x, Dense::new([1, 2, 3, 4])?)?;
        let bytes = fs::read(&path)?;
        assert!(bytes.starts_with(magic));

        fs::write(&path, bytes.repeat(2))?;
        assert_eq!(Array::from(libsvm::read(&path)?.features), Array::concat(&[&x, &x], 0)?);
        let limited = Source::from(&path).limits(Limits::new().decompressed_bytes(100));
        assert_refused(libsvm::read(limited), Parse, &["decompressed_bytes(100)"]);

        for len in [bytes.len() / 2, bytes.len() - 1] {
            fs::write(&path, &bytes[..len])?;
            assert_refused(libsvm::read(&path), Parse, &[extension, "line 1", "cut short"]);
        }
    }
    Ok(())
}

#[test]
fn a_file_that_expands_too_far_is_refused_early() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("comments.libsvm.gz");
    let mut stream = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    stream.write_all(format!("{}\n", "#".repeat(1 << 20)).as_bytes())?;
    let mebibyte = stream.finish()?;
    // The damage at the end is never reached.
    fs::write(&path, [mebibyte.repeat(200), b"damage".into()].concat())?;
    assert_refused(libsvm::read(&path), Parse, &["Limits::expansion(200)"]);
    let batches = libsvm::ReadOptions::new().width(1).batches(&path, 1);
    assert_refused(batches, Parse, &["Limits::expansion(200)"]);
    let trusted = Source::from(&path).limits(Limits::new().expansion(2000));
    assert_refused(libsvm::read(trusted), Parse, &["damaged"]);
    Ok(())
}

#[test]
fn text_that_shrinks_beyond_the_limit_is_written_so_that_it_reads() -> Result<()> {
    let (folder, comment) = (tempfile::tempdir()?, format!("{}\n", "#".repeat(1 << 20)));
    for extension in ["gz", "bz2"] {
        let path = folder.path().join(format!("x.libsvm.{extension}"));
        Sink::from(&path).text(&mut |out| {
            (0..150).try_for_each(|_| out.write_all(comment.as_bytes()))?;
            Ok(out.write_all(b"7 1:1")?)
        })?;
        assert!(fs::metadata(&path)?.len() < 1 << 20);
        assert_eq!(libsvm::read(&path)?.labels.item::<f32>()?, 7.0);
    }
    Ok(())
}

#[test]
fn writers_refuse_what_readers_would() -> Result<()> {
    let tall = [("x", Array::ones(vec![1; 65], DType::F32)?)];
    for file in [
        written(|sink| npy::write(sink, &tall[0].1)),
        written(|sink| npz::write(sink, tall.clone())),
        written(|sink| npz::write_sparse(sink, &tall[0].1)),
        written(|sink| mxnet::write(sink, tall.clone())),
        written(|sink| tenuis_io::save(sink, tall.clone())),
    ] {
        assert_refused(file, Shape, &["64 axes"]);
    }
    let (x, long) = (Dense::new([1])?, "w".repeat((100 << 20) + 1));
    assert_refused(written(|sink| mxnet::write(sink, [(&long, &x)])), Value, &["a name"]);
    let metadata = BTreeMap::from([("vocabulary".to_owned(), long)]);
    let file = written(|sink| safetensors::write(sink, [("x", &x)], &metadata));
    assert_refused(file, Value, &["metadata", "array of u8"]);
    Ok(())
}

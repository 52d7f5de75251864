//! How much memory files take, and what happens without it. The tests watch the whole process, so
//! they take turns.

use std::alloc::{GlobalAlloc, Layout};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::io::Read;
use std::sync::Mutex;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::{fs, io, ptr};

use peak_alloc::PeakAlloc;
use tenuis_core::{ErrorKind, memory};
use tenuis_io::ids::Vocabulary;
use tenuis_io::{Sink, Source, libsvm, matrix_market, mxnet, npy, npz, records, safetensors};
use tenuis_sparse::prelude::*;

static TURN: Mutex<()> = Mutex::new(());
static HEAP: PeakAlloc = PeakAlloc;
/// How many more large allocations succeed.
static RATION: AtomicIsize = AtomicIsize::new(isize::MAX);
/// Above every buffer of a fixed size.
const LARGE: usize = 512 << 10;

struct Rationed;

#[global_allocator]
static ALLOCATOR: Rationed = Rationed;

#[expect(unsafe_code)]
// SAFETY: every call goes on to `HEAP` unchanged, or fails as any allocation may.
unsafe impl GlobalAlloc for Rationed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= LARGE && RATION.fetch_sub(1, Relaxed) <= 0 {
            return ptr::null_mut();
        }
        // SAFETY: the caller's promises are those that `HEAP` needs.
        unsafe { HEAP.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `HEAP`.
        unsafe { HEAP.dealloc(block, layout) }
    }
}

/// Lets each large allocation of `run` in turn be the first to fail. An unchecked one aborts.
fn starve(name: &str, run: &dyn Fn() -> Result<()>) {
    println!("{name}");
    for ration in 0.. {
        RATION.store(ration, Relaxed);
        let result = run();
        RATION.store(isize::MAX, Relaxed);
        match result {
            Ok(()) => return,
            Err(error) => assert_eq!(error.kind(), ErrorKind::Memory, "{name}: {error}"),
        }
    }
}

#[test]
fn memory_that_cannot_be_had_is_an_error() -> Result<()> {
    const COUNT: usize = 80_000;
    let _turn = TURN.lock();
    let source = |text: &'static [u8]| Source::reader(text);
    let keep = |text: String| text.leak().as_bytes();
    let options = libsvm::ReadOptions::new().width(2);
    for text in ["1 qid:1 1:1\n".repeat(COUNT), format!("1{}", " 2:1 1:1".repeat(COUNT))].map(keep)
    {
        starve("libsvm", &|| options.read(source(text)).map(drop));
        starve("batches", &|| {
            options.batches(source(text), COUNT)?.try_for_each(|it| it.map(drop))
        });
    }
    let classes = keep("1,".repeat(COUNT) + "2");
    starve("classes", &|| options.clone().multilabel().read(source(classes)).map(drop));
    for text in [
        format!("coordinate pattern symmetric\n3 3 {}\n{}", 2 * COUNT, "2 1\n1 3\n".repeat(COUNT)),
        format!("array real general\n{COUNT} 2\n{}", "1\n".repeat(2 * COUNT)),
    ] {
        let text = keep(format!("%%MatrixMarket matrix {text}"));
        starve("mtx", &|| matrix_market::read(source(text)).map(drop));
    }
    let table = keep((0..COUNT).map(|n| format!("{n},\"a|{n}\"\n")).collect());
    starve("records", &|| {
        let table = records::read(source(table))?;
        table.keys(..)?;
        Vocabulary::of(&table.bags(1, '|')?.ids)?.to_array().map(drop)
    });

    let nowhere = || Sink::writer(io::sink());
    let (row, label) =
        (Array::ones([1, COUNT], DType::F64)?.try_div(3)?.to_csr()?, Dense::new([1])?);
    starve("writing libsvm", &|| libsvm::write(nowhere(), &row, &label));
    let symmetric = matrix_market::WriteOptions::new().symmetry(matrix_market::Symmetry::Symmetric);
    for format in [Format::Dense, Format::Csr] {
        let square = Array::ones([400, 400], DType::F64)?.to_format(format)?;
        starve("writing mtx", &|| symmetric.write(nowhere(), &square));
        starve("writing params", &|| mxnet::write(nowhere(), [("x", &square)]));
    }
    starve("writing npz", &|| npz::write_sparse(nowhere(), &row));
    starve("spy", &|| tenuis_io::spy(&row)?.write(nowhere()));
    let metadata = BTreeMap::from([("words".to_owned(), "w".repeat(LARGE))]);
    starve("metadata", &|| safetensors::write(nowhere(), [("x", &row)], &metadata));
    let mut file = Vec::new();
    tenuis_io::save(Sink::writer(&mut file), [("x", &row)])?;
    starve("checkpoint", &|| tenuis_io::load(Source::reader(&file[..])).map(drop));
    Ok(())
}

/// The peak of the heap plus that of the pool, over the size of the array that `read` returns.
fn peak_ratio(read: impl FnOnce() -> Result<Array>) -> Result<f64> {
    HEAP.reset_peak_usage();
    memory::reset_peak();
    let before = HEAP.current_usage() + memory::usage().live;
    let array = read()?;
    Ok((HEAP.peak_usage() + memory::usage().peak - before) as f64 / array.nbytes() as f64)
}

/// Like the benchmark's click log: 40 of a million features in a row, with values of 16 digits.
fn clicks(rows: usize) -> String {
    let mut text = String::new();
    for row in 0..rows {
        text.push('1');
        for entry in 0..40 {
            write!(text, " {}:0.{:016}", 25_000 * entry + row % 25_000 + 1, row * 7919).unwrap();
        }
        text.push('\n');
    }
    text
}

#[test]
fn reading_takes_little_more_than_the_result() -> Result<()> {
    let _turn = TURN.lock();
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("file");
    let check = |name: &str, bound: f64, read: &dyn Fn() -> Result<Array>| {
        let ratio = peak_ratio(read)?;
        println!("{name}: {ratio:.2}");
        assert!(ratio <= bound, "{name} peaks at {ratio:.2} times its array");
        Result::<()>::Ok(())
    };

    fs::write(&path, clicks(50_000))?;
    check("libsvm", 3.0, &|| Ok(libsvm::read(&path)?.features.into()))?;
    let csr = Array::from(libsvm::read(&path)?.features);
    let dense = Array::ones([3_000_001], DType::F32)?;

    npy::write(&path, &dense)?;
    check("npy", 1.2, &|| Ok(npy::read(&path)?.into()))?;
    for compress in [false, true] {
        npz::WriteOptions::new().compress(compress).write(&path, [("x", &dense)])?;
        check("npz", 1.2, &|| npz::read(&path)?.remove("x"))?;
    }
    npz::write_sparse(&path, &csr)?;
    check("sparse npz", 1.2, &|| npz::read_sparse(&path))?;
    for array in [&dense, &csr, &dense.cast(DType::C128)?] {
        tenuis_io::save(&path, [("x", array)])?;
        check("checkpoint", 1.2, &|| tenuis_io::load(&path)?.remove("x"))?;
        check("checkpoint stream", 1.2, &|| {
            tenuis_io::load(Source::reader(fs::File::open(&path)?))?.remove("x")
        })?;
    }
    for array in [&dense, &csr] {
        mxnet::write(&path, [("x", array)])?;
        check("params", 1.2, &|| mxnet::read(&path)?.into_named().remove("x"))?;
    }
    Ok(())
}

#[test]
fn the_memory_of_batches_does_not_grow_with_the_table() -> Result<()> {
    let _turn = TURN.lock();
    let text = "1\t\t68fd1e64\t80e26c9b\tfb936136\t7b4723c4\t25c83c98\n".repeat(20_000);
    let peak = |copies| -> Result<usize> {
        let start: Box<dyn Read + Send> = Box::new(io::empty());
        let file = (0..copies).fold(start, |file, _| Box::new(file.chain(text.as_bytes())));
        HEAP.reset_peak_usage();
        let batches = records::ReadOptions::new().batches(Source::reader(file), 1000)?;
        let rows: usize = batches.map(|batch| Ok(batch?.len())).sum::<Result<_>>()?;
        assert_eq!(rows, copies * 20_000);
        Ok(HEAP.peak_usage())
    };
    let (short, long) = (peak(20)?, peak(60)?);
    assert!(long < short + short / 10, "{short} and {long} bytes");
    Ok(())
}
